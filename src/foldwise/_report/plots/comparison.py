"""The four plots of a comparison."""

from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise._analysis.analysis import Analysis
from foldwise._report import methods, numbers
from foldwise._report.plots import canvas
from foldwise._report.plots.canvas import BLUE, GREY, VERMILION, label
from foldwise._report.tables import outcome_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKS: dict[str, dict[str, Any]] = {
    "anchor": {"marker": "D", "color": GREY},
    "better": {"marker": "^", "color": BLUE},
    "worse": {"marker": "v", "color": VERMILION},
    "undecided": {"marker": "o", "color": GREY, "markerfacecolor": "white"},
}
_MOST_WITH_FULL_P_VALUES = 12
_QUARTER_OPAQUE = "40"  # The alpha of a hexadecimal colour.


def differences(analysis: Analysis, ax: "Axes | None") -> "Axes":
    """Draw each model's difference from the anchor, with its interval and verdict."""
    verdict = analysis.verdict
    findings = verdict.leading(canvas.MOST_MODELS)
    names = [finding.model.name for finding in findings]
    ax = canvas.axes(ax, 6.5 + canvas.room_for(names), 1.9 + 0.27 * len(names))
    ends = np.array([(f.low, f.difference, f.high) for f in findings])
    finite = ends[np.isfinite(ends)]
    padding = 0.08 * (np.ptp(finite) or 1)
    left, right = finite.min() - padding, finite.max() + padding

    ax.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    for row, finding in enumerate(findings):
        mark = _MARKS[finding.outcome]
        interval = np.clip([finding.low, finding.high], left, right)
        ax.plot(interval, [row, row], color=mark["color"], linewidth=1.6)
        for end, edge, arrow in ((finding.low, left, 8), (finding.high, right, 9)):
            if np.isinf(end):
                ax.plot(edge, row, marker=arrow, color=mark["color"], clip_on=False)
        ax.plot(finding.difference, row, markersize=7, **mark)
        ax.annotate(
            outcome_label(analysis, finding),
            (1, row),
            xycoords=ax.get_yaxis_transform(),
            xytext=(9, 0),
            textcoords="offset points",
            verticalalignment="center",
            fontsize="small",
        )
    ax.set_xlim(left, right)
    ax.locator_params(axis="x", nbins=6)
    canvas.name_rows(ax, names)
    canvas.describe(
        ax,
        f"Difference from {label(verdict.anchor)} in {methods.metric(analysis)}",
        f"Bars are {methods.interval_name(analysis)}s. "
        + methods.test(analysis, verdict.from_pairs),
        canvas.truncation(len(findings), len(analysis.ranking)),
    )
    return ax


def scores(analysis: Analysis, ax: "Axes | None") -> "Axes":
    """Draw every score, with a line through the scores of each split."""
    sample = analysis.sample
    models = [finding.model for finding in analysis.verdict.leading(canvas.MOST_MODELS)]
    names = [model.name for model in models]
    ax = canvas.axes(ax, 6 + canvas.room_for(names), 2.4 + 0.27 * len(names))
    rows = np.arange(len(models))
    values = sample.scores[[sample.position(name) for name in names]]
    # Each split keeps a small offset, so that tied scores do not hide each other.
    heights = rows[:, None] + np.linspace(-0.1, 0.1, values.shape[1])
    ax.plot(values, heights, ".-", color=GREY, alpha=0.4, linewidth=0.6, markersize=4)
    means = [model.mean for model in models]
    ax.plot(means, rows, "D", color=BLUE, markeredgecolor="white", markersize=8)
    canvas.name_rows(ax, names)
    canvas.describe(
        ax,
        f"Each split's {methods.metric(analysis)}",
        f"Each line is one of the {values.shape[1]} splits. Diamonds are means.",
        canvas.truncation(len(models), len(analysis.ranking)),
    )
    return ax


def matrix(analysis: Analysis, ax: "Axes | None") -> "Axes":
    """Draw the adjusted p-value of each tested pair, darker where it is smaller."""
    family, alpha = analysis.pair_tests, analysis.options.alpha
    names = [f.model.name for f in analysis.verdict.leading(canvas.MOST_MODELS)]
    k = len(names)
    is_roomy = k <= _MOST_WITH_FULL_P_VALUES
    side = k * (0.62 if is_roomy else 0.32)
    ax = canvas.axes(ax, max(side, 3.6) + 1.4 + canvas.room_for(names), side + 2.1)

    shades = np.full((k, k), np.nan)
    for i, j in np.ndindex(k, k):
        if not family.includes(names[i], names[j]):
            continue
        pair = family.pair(names[i], names[j])
        # The jump at alpha keeps the verdict visible in greyscale.
        strength = np.log(max(pair.p_adjusted, alpha / 100)) / np.log(alpha / 100)
        shades[i, j] = (
            0.55 + 0.45 * strength if pair.significant else 0.08 + 0.4 * strength
        )
        arrow = {None: "", pair.a: "▲", pair.b: "▼"}[pair.winner]
        p_text = numbers.p_value(pair.p_adjusted, alpha)
        ax.text(
            j,
            i,
            f"{arrow}\n{p_text if is_roomy else _compact(p_text)}".strip(),
            color="white" if pair.significant else "black",
            fontsize="small" if is_roomy else "xx-small",
            horizontalalignment="center",
            verticalalignment="center",
            usetex=False,
        )
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    numbering = [str(position + 1) for position in range(k)]
    ax.set_xticks(range(k), numbering)
    canvas.name_rows(
        ax, (f"{name} ({n})" for n, name in zip(numbering, names, strict=True))
    )
    canvas.describe(
        ax,
        f"P-values of the pairs on {methods.metric(analysis)}",
        "Dark cells are significant: the row is better (▲) or worse (▼) than the "
        "column. Blank cells were not tested. " + methods.test(analysis, True),
        canvas.truncation(k, len(analysis.ranking)),
        width=max(62, int(13 * side)),
    )
    return ax


def _compact(p_text: str) -> str:
    return "1" if p_text == "1.000" else p_text.replace("0.", ".", 1)


def posterior(
    analysis: Analysis, ax: "Axes | None", pair: tuple[str, str] | None, rope: float
) -> "Axes":
    """Draw the density of one pair's difference, split at the region of equivalence."""
    a, b = map(str, pair or _leading_pair(analysis))
    belief, chances = analysis.posterior(a, b), analysis.probabilities(a, b, rope)
    ax = canvas.axes(ax, 8, 4)
    spread = 4.5 * belief.scale
    left, right = min(belief.mean - spread, -rope), max(belief.mean + spread, rope)
    padding = 0.05 * (right - left or 1)
    left, right = left - padding, right + padding

    sides = [("worse", VERMILION, "\\\\"), ("better", BLUE, "//")]
    below, above = sides[:: analysis.sample.sign]
    regions = [
        (left, -rope, *below),
        (-rope, rope, "equivalent", GREY, ""),
        (rope, right, *above),
    ]
    # A narrow peak far from zero needs points of its own.
    peak = np.linspace(belief.mean - spread, belief.mean + spread, 200)
    for start, stop, word, color, hatch in regions:
        points = np.union1d(np.linspace(start, stop, 100), peak.clip(start, stop))
        ax.fill_between(
            points,
            belief.density(points) if belief.scale else 0,
            facecolor=color + _QUARTER_OPAQUE,
            edgecolor=color,
            hatch=hatch,
            label=f"{word}: {_percent(getattr(chances, word))}",
        )
    if not belief.scale:
        ax.vlines(belief.mean, 0, 1, color=GREY, linewidth=3)
    for edge in {-rope, rope}:
        ax.axvline(edge, color=GREY, linewidth=0.8, linestyle=":")
    ax.set(xlim=(left, right), ylim=(0, None), yticks=[], ylabel="posterior density")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small")
    canvas.describe(
        ax,
        f"Is {label(a)} better than {label(b)}?",
        f"{label(a)} minus {label(b)} in {methods.metric(analysis)}.",
        f"Bayesian correlated t-test; within ±{rope:g} counts as equivalent.",
    )
    return ax


def _leading_pair(analysis: Analysis) -> tuple[str, str]:
    verdict = analysis.verdict
    rival = verdict.rivals[0].model.name
    return (rival, verdict.anchor) if verdict.from_pairs else (verdict.anchor, rival)


def _percent(probability: float) -> str:
    """Format a probability so that rounding does not claim certainty."""
    if 0 < probability < 0.001:
        return "under 0.1%"
    return "over 99.9%" if probability > 0.999 else f"{probability:.1%}"
