"""Plots with a row per model: its difference, its own score, or all its scores."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foldwise._report import methods
from foldwise._report.plots import canvas
from foldwise._report.plots.canvas import BLUE, GREY, VERMILION, Canvas
from foldwise._report.tables import margin_caption, standing_label
from foldwise._utils.typing import Floats
from foldwise._verdict import Finding, Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MARKS: dict[str, dict[str, Any]] = {
    "anchor": {"marker": "D", "color": GREY},
    "better": {"marker": "^", "color": BLUE},
    "worse": {"marker": "v", "color": VERMILION},
    "undecided": {"marker": "o", "color": GREY, "markerfacecolor": "white"},
    "own": {"marker": "D", "color": BLUE},
    "stopped": {"marker": "D", "color": GREY, "markerfacecolor": "white"},
}


class Bar(NamedTuple):
    """An estimate with its interval, and a remark for the margin of the plot."""

    low: float
    estimate: float
    high: float
    mark: str
    remark: str = ""
    sets_scale: bool = True


def draw_bars(ax: "Axes", bars: Sequence[Bar], in_view: Sequence[float] = ()) -> None:
    """Draw a bar per row. One that runs off the axis ends in an arrow."""
    ends = [end for bar in bars if bar.sets_scale for end in (bar.low, bar.high)]
    points = np.array([*ends, *in_view, *(bar.estimate for bar in bars)])
    finite = points[np.isfinite(points)]
    padding = 0.08 * (np.ptp(finite) or 1)
    left, right = finite.min() - padding, finite.max() + padding
    for row, bar in enumerate(bars):
        mark = _MARKS[bar.mark]
        interval = np.clip([bar.low, bar.high], left, right)
        ax.plot(interval, [row, row], color=mark["color"], linewidth=1.6)
        for is_cut, edge, arrow in (
            (bar.low < left, left, 8),
            (bar.high > right, right, 9),
        ):
            if is_cut:
                ax.plot(edge, row, marker=arrow, color=mark["color"], clip_on=False)
        ax.plot(bar.estimate, row, markersize=7, **mark)
        canvas.remark(ax, row, bar.remark)
    ax.set_xlim(left, right)
    ax.locator_params(axis="x", nbins=6)


def _stop(verdict: Verdict, name: str) -> str:
    return f"stopped after {verdict.stopped[name]}" if name in verdict.stopped else ""


def _remark(verdict: Verdict, finding: Finding) -> str:
    closeness = verdict.closeness(finding.p_noninferior, finding.p_equivalent)
    parts = standing_label(verdict, finding), closeness, _stop(verdict, finding.name)
    return ", ".join(part for part in parts if part not in ("", "not shown"))


def differences(verdict: Verdict, on: Canvas) -> "Axes":
    """Draw each model's difference from the anchor, with its interval and verdict."""
    findings, margin = verdict.leading(canvas.MOST_MODELS), verdict.options.margin
    bars = [
        Bar(
            f.low,
            f.difference,
            f.high,
            f.standing,
            _remark(verdict, f),
            f.name not in verdict.stopped,
        )
        for f in findings
    ]
    labels = canvas.labels(finding.name for finding in findings)
    width = 5.3 + 0.07 * max(len(bar.remark) for bar in bars)
    ax = on.rows(list(labels.values()), width)
    ax.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    if margin is not None:
        ax.axvspan(-margin, margin, color=GREY, alpha=0.15, linewidth=0)
    draw_bars(ax, bars, () if margin is None else (-margin, margin))
    on.describe(
        ax,
        f"Difference from {canvas.one_line(labels[verdict.anchor])} in "
        f"{methods.metric(verdict)}",
        method=methods.sentences(
            f"Bars are {methods.interval_name(verdict.options.alpha)}s.",
            methods.test(verdict, verdict.from_pairs),
            margin_caption(verdict)
            and f"The margin is shaded. {margin_caption(verdict)}",
            methods.race(verdict),
        ),
        remark=canvas.truncation(len(findings), len(verdict.findings)),
    )
    return ax


def means(verdict: Verdict, on: Canvas) -> "Axes":
    """Draw each model's own score, with its interval where it has one."""
    findings, bars = verdict.leading(canvas.MOST_MODELS), []
    for finding in findings:
        mean, own = finding.model.mean, verdict.intervals.get(finding.name)
        low, high = (mean, mean) if own is None else (own.ci_low, own.ci_high)
        stop = _stop(verdict, finding.name)
        bars.append(Bar(low, mean, high, "stopped" if stop else "own", stop))
    ax = on.rows(list(canvas.labels(finding.name for finding in findings).values()), 6)
    draw_bars(ax, bars)
    ax.grid(axis="x", color=GREY, alpha=0.2)
    method = (
        f"Bars are each model's own {methods.interval_name(verdict.options.alpha)}, "
        f"over {methods.data(verdict)}. Models whose bars overlap may still "
        "differ significantly."
        if verdict.intervals
        else f"Means over {methods.data(verdict)}. The {verdict.method.title} "
        "gives no interval for one model."
    )
    on.describe(
        ax,
        f"Each model's {methods.metric(verdict)}",
        method=method,
        remark=canvas.truncation(len(findings), len(verdict.findings)),
    )
    return ax


def scores(verdict: Verdict, by_model: Mapping[str, Floats], on: Canvas) -> "Axes":
    """Draw every score, with a line through the scores of each split."""
    models = [finding.model for finding in verdict.leading(canvas.MOST_MODELS)]
    ax = on.rows(list(canvas.labels(model.name for model in models).values()), 6)
    rows, n_splits = np.arange(len(models)), len(verdict.design.ratios)
    values = np.full((len(models), n_splits), np.nan)
    for row, model in enumerate(models):
        values[row, : len(by_model[model.name])] = by_model[model.name]
        if stop := _stop(verdict, model.name):
            canvas.remark(ax, row, stop)
    # Each split keeps a small offset, so that tied scores do not hide each other.
    heights = rows[:, None] + np.linspace(-0.1, 0.1, n_splits)
    ax.plot(values, heights, ".-", color=GREY, alpha=0.4, linewidth=0.6, markersize=4)
    centres = [model.mean for model in models]
    ax.plot(centres, rows, "D", color=BLUE, markeredgecolor="white", markersize=8)
    on.describe(
        ax,
        f"Each split's {methods.metric(verdict)}",
        method=f"Each line is one of the {n_splits} splits. Diamonds are means.",
        remark=canvas.truncation(len(models), len(verdict.findings)),
    )
    return ax


def pairs(
    bars: Mapping[tuple[str, str], Bar], method: str, remark: str, on: Canvas
) -> "Axes":
    """Draw a row for each pair of models, a minus b."""
    labels = canvas.labels(name for pair in bars for name in pair)
    minus = (
        " \N{MINUS SIGN} "
        if max(map(len, labels.values())) < 24
        else "\n\N{MINUS SIGN} "
    )
    ax = on.rows([f"{labels[a]}{minus}{labels[b]}" for a, b in bars], 6)
    ax.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    draw_bars(ax, list(bars.values()), [0])
    on.describe(ax, "Differences of the means", method, remark)
    return ax
