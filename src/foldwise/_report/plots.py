"""The plots of a comparison: of each model, of all the pairs, and of one pair."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from foldwise._display import canvas
from foldwise._display.canvas import BLUE, GREY, VERMILION, Bar, Canvas
from foldwise._display.cells import p_text, visible
from foldwise._records.public import Pair
from foldwise._report import methods
from foldwise._report.tables import several_metrics
from foldwise._utils.messages import count, elide
from foldwise._utils.typing import Floats, Ints
from foldwise._verdict.verdict import Finding, Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A model is drawn off the scale if it trails the others by this many times their range.
_FAR_BEHIND = 1.5
_MOST_STOPPED = 10


def _stop(verdict: Verdict, name: str) -> str:
    return f"stopped after {verdict.stopped[name]}" if name in verdict.stopped else ""


def _far_behind(verdict: Verdict) -> set[str]:
    """Return the models, such as a dummy, that would squash the others in a plot."""
    ranked = sorted(verdict.findings, key=lambda finding: -verdict.sign * finding.score)
    for n_ahead in range(2, min(len(ranked), canvas.MOST_MODELS)):
        ends = [end for f in ranked[:n_ahead] for end in (f.low, f.difference, f.high)]
        ends = list(filter(math.isfinite, ends))
        gap = min(abs(ranked[n_ahead].difference - end) for end in ends)
        if gap > _FAR_BEHIND * (max(ends) - min(ends)) > 0:
            return {finding.name for finding in ranked[n_ahead:]}
    return set()


def _bars(
    verdict: Verdict, findings: Sequence[Finding], origin: float = 0
) -> list[Bar]:
    """Return the models' differences from the anchor, which is drawn at `origin`."""
    bars, off_scale = [], _far_behind(verdict)
    if len(verdict.findings) - len(verdict.stopped) >= 3:
        off_scale.update(verdict.stopped)
    for finding in findings:
        word, place = methods.word_of(verdict, finding), origin + finding.difference
        low, high = origin + finding.low, origin + finding.high
        if verdict.is_rough(finding.name):
            low = high = place
        if stop := _stop(verdict, finding.name):
            word = stop if word == "stopped early" else f"{word}, {stop}"
        mark = finding.margin_verdict or finding.standing
        bars.append(Bar(low, place, high, mark, word, finding.name not in off_scale))
    return bars


def differences(verdict: Verdict, on: Canvas) -> "Axes":
    """Draw each model's difference from the anchor, with its interval and verdict."""
    findings = _worth_drawing(verdict)
    bars = _bars(verdict, findings)
    labels = canvas.labels(finding.name for finding in findings)
    ax = on.rows(list(labels.values()), 5.3 + 0.07 * max(len(b.remark) for b in bars))
    canvas.draw_differences(ax, bars, verdict.options.margin)
    on.describe(
        ax,
        f"Difference from {canvas.one_line(labels[verdict.anchor])} in "
        f"{methods.metric(verdict)}",
        method=methods.sentences(
            f"Bars are {methods.interval_name(verdict.interval_alpha)}s.",
            methods.brief(verdict),
            methods.margin(verdict, "shaded margin"),
            "Models that a race stopped have no bar."
            if any(map(verdict.is_rough, verdict.stopped))
            else "",
        ),
        remark=canvas.truncation(len(findings), len(verdict.findings)),
    )
    return ax


def _worth_drawing(verdict: Verdict) -> list[Finding]:
    """Return the finished models, and a few of those that a race stopped."""
    n_finished = len(verdict.findings) - len(verdict.stopped)
    return verdict.leading(min(canvas.MOST_MODELS, n_finished + _MOST_STOPPED))


def metrics(verdicts: Sequence[Verdict], on: Canvas) -> "Axes":
    """Draw the differences from one anchor, in a panel for each metric."""
    judged = verdicts[0]
    labels = canvas.labels(finding.name for finding in _worth_drawing(judged))
    names = list(labels.values())
    height = (0.1 + 0.17 * canvas.n_lines(names)) * len(names) + 0.7
    axes = on.panels(
        [1] * len(verdicts),
        6.3 + canvas.room_for(names),
        height * len(verdicts) + 0.4,
    )
    for ax, verdict in zip(axes, verdicts, strict=True):
        shown = [finding for finding in verdict.findings if finding.name in labels]
        bars = _bars(verdict, shown)
        if verdict.anchor_role != judged.anchor_role:
            bars = [b._replace(remark="") if b.mark == "anchor" else b for b in bars]
        canvas.name_rows(ax, [labels[finding.name] for finding in shown])
        canvas.draw_differences(ax, bars, verdict.options.margin)
        level = methods.interval_name(verdict.interval_alpha)
        title = f"{methods.metric(verdict)}, {level}s"
        ax.set_title(title, fontsize="small", **canvas.literal())
    method = methods.sentences(
        several_metrics(verdicts) if len(verdicts) > 1 else "",
        "Margins are shaded." if any(v.options.margin for v in verdicts) else "",
        canvas.truncation(len(labels), len(judged.findings)),
    )
    on.describe_panels(
        axes, f"Difference from {canvas.one_line(labels[judged.anchor])}", method
    )
    return axes[0]


def means(verdict: Verdict, on: Canvas) -> "Axes":
    """Draw each model's score, with its own interval or else that of its difference."""
    findings, (anchor,) = _worth_drawing(verdict), verdict.having("anchor")
    bars = _bars(verdict, findings, anchor.score)
    labels = canvas.labels(finding.name for finding in findings)
    ax = on.rows(list(labels.values()), 6.5)
    if verdict.analysis.intervals:
        for row, finding in enumerate(findings):
            if (bounds := verdict.analysis.intervals.get(finding.name)) is not None:
                ends = bounds.ci_low, bounds.estimate, bounds.ci_high
                bars[row] = Bar(*ends, "own", bars[row].remark, bars[row].sets_scale)
        method = (
            "Bars are each model's own "
            f"{methods.interval_name(verdict.options.alpha)}, over "
            f"{methods.data(verdict)}. Models whose bars overlap may still differ "
            "significantly."
        )
    else:
        ax.axvline(anchor.score, color=GREY, linewidth=0.8, linestyle=":")
        method = (
            f"Each bar is the {methods.interval_name(verdict.interval_alpha)} of the "
            f"difference from {canvas.one_line(labels[anchor.name])}, drawn around the "
            f"mean. {methods.brief(verdict)}"
        )
    canvas.draw_bars(ax, bars)
    if verdict.stopped:
        method += " A stopped model is drawn at the best mean plus its gap."
    on.describe(
        ax,
        f"Each model's {methods.metric(verdict)}",
        method=method,
        remark=canvas.truncation(len(findings), len(verdict.findings)),
    )
    return ax


def scores(verdict: Verdict, on: Canvas) -> "Axes":
    """Draw every score, with a line through the scores of each split."""
    models, by_model = _worth_drawing(verdict), verdict.analysis.scores_by_model
    ax = on.rows(list(canvas.labels(model.name for model in models).values()), 6)
    rows, n_splits = np.arange(len(models)), len(verdict.design.ratios)
    values, far = np.full((len(models), n_splits), np.nan), _far_behind(verdict)
    for row, model in enumerate(models):
        values[row, : len(by_model[model.name])] = by_model[model.name]
        off_scale = f"mean {model.mean:.3g}" if model.name in far else ""
        canvas.remark(ax, row, _stop(verdict, model.name) or off_scale)
    # Each split keeps a small offset, so that tied scores do not hide each other.
    heights = rows[:, None] + np.linspace(-0.1, 0.1, n_splits)
    ax.plot(values, heights, ".-", color=GREY, alpha=0.4, linewidth=0.6, markersize=4)
    if far:
        near = values[[model.name not in far for model in models]]
        padding = 0.08 * (np.nanmax(near) - np.nanmin(near))
        ax.set_xlim(np.nanmin(near) - padding, np.nanmax(near) + padding)
    centres = [model.mean for model in models]
    ax.plot(centres, rows, "D", color=BLUE, markeredgecolor="white", markersize=8)
    on.describe(
        ax,
        f"Each split's {methods.metric(verdict)}",
        method=f"Each line is one of the {n_splits} splits. Diamonds are means.",
        remark=canvas.truncation(len(models), len(verdict.findings)),
    )
    return ax


_MOST_WITH_P_VALUES = 12
_ARROWS = "The row is significantly better (▲) or worse (▼) than the column."


def matrix(verdict: Verdict, on: Canvas) -> "Axes":
    """Draw each pair's adjusted p-value, or for many models its difference."""
    names = [finding.name for finding in verdict.leading(canvas.MOST_MODELS)]
    k, places = len(names), {name: place for place, name in enumerate(names)}
    pairs = verdict.analysis.pair_tests.among(names)
    cells = {(places[a], places[b]): pair for (a, b), pair in pairs.items()}
    is_roomy = k <= _MOST_WITH_P_VALUES
    stops = {name: f", {n} splits" for name, n in verdict.stopped.items()}
    labels = [
        f"{label}{stops.get(name, '')} ({n})"
        for n, (name, label) in enumerate(canvas.labels(names).items(), 1)
    ]
    cell = 0.62 if is_roomy else 0.24
    ax = on.rows(labels, max(k * cell, 3.6) + 1.4, cell)
    legend = (_p_values if is_roomy else _differences)(ax, verdict, cells, k)
    ax.set_xticks(
        range(k),
        [str(place + 1) for place in range(k)],
        fontsize=None if is_roomy else "small",
    )
    n_significant = sum(pair.significant for pair in cells.values()) // 2
    on.describe(
        ax,
        f"{'P-values' if is_roomy else 'Differences'} of the pairs on "
        f"{methods.metric(verdict)}",
        method=methods.sentences(
            legend,
            _ARROWS if n_significant else "",
            "Blank cells were not tested." if len(cells) < k * (k - 1) else "",
            methods.test(verdict, of_pairs=True),
            ""
            if verdict.analysis.reports_pairs
            else "The ranking's p-values are another family.",
        ),
        remark=methods.sentences(
            "" if n_significant else "None of these pairs differs significantly.",
            canvas.truncation(k, len(verdict.findings)),
        ),
    )
    return ax


def _arrow(pair: Pair) -> str:
    return {"better": "▲", "worse": "▼"}.get(methods.word_of_test(pair), "")


def _write(
    ax: "Axes", place: tuple[int, int], text: str, is_dark: bool, size: str
) -> None:
    ax.text(
        place[1],
        place[0],
        text,
        color="white" if is_dark else "black",
        fontsize=size,
        horizontalalignment="center",
        verticalalignment="center",
        usetex=False,
    )


def _p_values(
    ax: "Axes", verdict: Verdict, cells: Mapping[tuple[int, int], Pair], k: int
) -> str:
    alpha, shades = verdict.options.alpha, np.full((k, k), np.nan)
    for place, pair in cells.items():
        # The jump at alpha keeps the verdict visible in greyscale.
        strength = np.log(max(pair.p_adjusted, alpha / 100)) / np.log(alpha / 100)
        shades[place] = (
            0.55 + 0.45 * strength if pair.significant else 0.08 + 0.4 * strength
        )
        text = f"{_arrow(pair)}\n{p_text(pair.p_adjusted, alpha)}"
        _write(ax, place, text.strip(), pair.significant, "small")
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    return "Darker cells have smaller p-values."


def _differences(
    ax: "Axes", verdict: Verdict, cells: Mapping[tuple[int, int], Pair], k: int
) -> str:
    gains = np.full((k, k), np.nan)
    reach = max(abs(pair.difference) for pair in cells.values())
    for place, pair in cells.items():
        gains[place] = verdict.sign * pair.difference / (reach or 1)
        if arrow := _arrow(pair):
            _write(ax, place, arrow, abs(gains[place]) > 0.6, "x-small")
    ax.imshow(gains, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    return (
        "The row is ahead of the column in blue and behind it in red, by "
        f"{verdict.digits.plain(reach)} in the darkest cells."
    )


_QUARTER_OPAQUE = "40"  # The alpha of a hexadecimal colour.


def posterior(
    verdict: Verdict, pair: tuple[str, str], rope: float, on: Canvas
) -> "Axes":
    """Draw the density, split at the region of equivalence."""
    belief = verdict.analysis.posterior(*pair)
    chances = verdict.analysis.probabilities(*pair, rope)
    ax = on.axes(8, 4 if on.caption else 3.7)
    spread = 4.5 * belief.scale
    left, right = min(belief.mean - spread, -rope), max(belief.mean + spread, rope)
    padding = 0.05 * (right - left or 1)
    left, right = left - padding, right + padding

    sides = [("worse", VERMILION, "\\\\"), ("better", BLUE, "//")]
    below, above = sides[:: verdict.sign]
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
    legend = ax.legend(
        loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
    )
    for text in legend.get_texts():
        text.set_usetex(False)  # To TeX, a percent sign starts a comment.
    a, b = map(canvas.one_line, canvas.labels(pair).values())
    stops = [
        f"{label} was stopped after {verdict.stopped[name]} splits."
        for name, label in zip(pair, (a, b), strict=True)
        if name in verdict.stopped
    ]
    on.describe(
        ax,
        f"Is {a} better than {b}?",
        method=f"{verdict.method.posterior}; within ±{rope:g} counts as equivalent.",
        remark=methods.sentences(
            f"{a} minus {b} in {methods.metric(verdict)}.", *stops
        ),
    )
    return ax


def drawn_pair(verdict: Verdict, pair: tuple[str, str] | None) -> tuple[str, str]:
    """Return the user's pair, else a rival and the reference, else the two best."""
    if pair is None:
        rival, anchor = verdict.rivals[0].name, verdict.anchor
        return (
            (rival, anchor) if verdict.anchor_role == "reference" else (anchor, rival)
        )
    if isinstance(pair, str) or len(set(pair)) != 2:
        raise ValueError(f"pair must be two model names, (a, b); got {pair!r}.")
    a, b = map(str, pair)
    return a, b


def _percent(probability: float) -> str:
    """Format a probability so that rounding does not claim certainty."""
    if 0 < probability < 0.001:
        return "under 0.1%"
    return "over 99.9%" if probability > 0.999 else f"{probability:.1%}"


_N_MARKED = 10
_N_TICKS = 5
_MIDNIGHT_AND_ZONE = re.compile(r"( 00:00:00)?([-+]\d\d:\d\d)?$")


def rows(
    verdict: Verdict,
    pair: Sequence[str],
    values: Floats,
    periods: tuple[list[str], Ints] | None,
    on: Canvas,
) -> "Axes":
    """Draw contributions that are sorted by size, or their sums for each period."""
    ax = on.axes(8, 3.8)
    a, b = (canvas.one_line(label) for label in canvas.labels(pair).values())
    if periods is None:
        _by_size(ax, values)
        title = f"Which rows make the difference between {a} and {b}?"
        order = f"The {count(len(values), 'row')}, largest contribution first."
    else:
        _in_time(ax, values, *periods)
        title = f"When did {a} and {b} differ?"
        order = f"The {count(len(periods[0]), 'period')}, in the order of time."
    total = float(values.sum())
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.axhline(total, color=GREY, linewidth=0.8, linestyle=":")
    ax.set_ylabel("running sum of contributions")
    rising, falling = (a, b)[:: verdict.sign]
    on.describe(
        ax,
        title,
        method=f"The curve ends at the dotted line: {a} minus {b} in "
        f"{methods.metric(verdict)} is {verdict.digits.signed(total)}. This "
        "plot describes the rows, and is no test.",
        remark=f"{order} A rise counts for {rising}, and a fall for {falling}.",
    )
    return ax


def _by_size(ax: "Axes", values: Floats) -> None:
    """Use a logarithmic axis, on which the first few of many rows stay visible."""
    ranks, marked = np.arange(1, len(values) + 1), slice(_N_MARKED)
    ax.plot(ranks, values.cumsum(), "o-", color=BLUE, markersize=4, markevery=marked)
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.tick_params(axis="x", which="minor", labelbottom=False)


def _in_time(ax: "Axes", values: Floats, names: Sequence[str], places: Ints) -> None:
    ax.plot(np.bincount(places, values).cumsum(), color=BLUE)
    ticks = np.unique(np.linspace(0, len(names) - 1, _N_TICKS).round().astype(int))
    texts = [
        elide(visible(_MIDNIGHT_AND_ZONE.sub("", names[tick])), 20) for tick in ticks
    ]
    ax.set_xticks(ticks, texts, fontsize="small", **canvas.literal())
