"""The forest plot of a Breakdown."""

import math
from typing import TYPE_CHECKING

from foldwise._records import BreakdownRow
from foldwise._report import breakdown, methods, numbers
from foldwise._report.plots import canvas
from foldwise._report.plots.bars import Bar, draw_bars
from foldwise._report.plots.canvas import GREY, Canvas
from foldwise._report.table import visible
from foldwise._verdict import BrokenDown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PANELS = 8


def forest(found: BrokenDown, on: Canvas) -> "Axes":
    """Draw each row's difference with its interval, in a panel for each variable."""
    panels = {
        name: breakdown.most_telling(
            [r for r in found.rows if r.variable == name], canvas.MOST_MODELS
        )
        for name in found.varies
        if name in sorted(found.varies, key=found.varies.__getitem__)[:_MOST_PANELS]
    }
    shown = [row for rows in panels.values() for row in rows]
    names_models = not found.is_of_parameters and len({row.a for row in shown}) > 1
    models = {row.a: f", {row.a}" if names_models else "" for row in shown}
    texts = {id(r): f"{r.level}{models[r.a]} (n = {r.n:,})" for r in shown}
    labels = canvas.labels(texts.values())
    heights = [0.27 * len(rows) + 0.1 for rows in panels.values()]
    axes = on.panels(
        heights,
        6 + canvas.room_for(labels.values()),
        sum(heights) + 0.6 * len(panels) + 0.5,
    )
    # All the panels show the same range, so that their bars can be compared.
    in_view = [0, *(end for row in shown for end in _bar(found, row)[:3])]
    for ax, (name, rows) in zip(axes, panels.items(), strict=True):
        canvas.name_rows(ax, [labels[texts[id(row)]] for row in rows])
        ax.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
        draw_bars(ax, [_bar(found, row) for row in rows], in_view)
        p = numbers.p_statement(found.varies[name], found.alpha)
        claim = "the values differ" if found.is_of_parameters else "the gap varies"
        title = f"{visible(name)} (test of whether {claim}: {p})"
        ax.set_title(title, fontsize="small", loc="left", **canvas.literal())
    subject = (
        "Difference from the best value"
        if found.is_of_parameters
        else (
            f"{'Each model' if names_models else visible(shown[0].a)} minus "
            f"{visible(shown[0].b)}"
        )
    )
    part = f"Showing {len(shown)} of {len(found.rows):,} rows."
    on.describe_panels(
        axes,
        f"{subject} in {methods.directed(found.metric, found.greater_is_better)}",
        methods.sentences(
            f"Bars are {methods.interval_name(found.alpha)}s.",
            found.method,
            part if len(shown) < len(found.rows) else "",
        ),
    )
    return axes[0]


def _bar(found: BrokenDown, row: BreakdownRow) -> Bar:
    word = breakdown.word(row, found)
    if row.difference is None:
        return Bar(math.nan, math.nan, math.nan, "undecided", word)
    mark = (
        "anchor"
        if row.a == row.b
        else "undecided"
        if row.winner is None
        else "better"
        if row.winner == row.a
        else "worse"
    )
    return Bar(row.ci_low or 0, row.difference, row.ci_high or 0, mark, word)
