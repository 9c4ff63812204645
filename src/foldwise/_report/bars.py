"""Plots with a row per model: its difference, its own score, or all its scores."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from foldwise._display import canvas
from foldwise._display.canvas import (
    BLUE,
    GREY,
    Bar,
    Canvas,
    draw_bars,
    draw_differences,
)
from foldwise._report import methods
from foldwise._report.answer import word_of
from foldwise._report.tables import several_metrics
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
        word, place = word_of(verdict, finding), origin + finding.difference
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
    draw_differences(ax, bars, verdict.options.margin)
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
        draw_differences(ax, bars, verdict.options.margin)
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
            if (own := verdict.analysis.intervals.get(finding.name)) is not None:
                ends = own.ci_low, own.estimate, own.ci_high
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
    draw_bars(ax, bars)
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
