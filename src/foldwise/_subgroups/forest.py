"""The forest plot of a Breakdown."""

import math
from typing import TYPE_CHECKING

from foldwise._display import canvas, numbers
from foldwise._display.canvas import Canvas
from foldwise._display.table import visible
from foldwise._records.public import BreakdownRow
from foldwise._report import methods
from foldwise._report.answer import word_of_test
from foldwise._report.bars import Bar, draw_differences
from foldwise._subgroups import words as breakdown

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from foldwise._subgroups.breakdown import Breakdown

_MOST_PANELS = 8


def forest(found: "Breakdown", on: Canvas) -> "Axes":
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
    margin = None if found._shares_margin else found.margin
    # All the panels show the same range, so that their bars can be compared.
    in_view = [end for row in shown for end in _bar(found, row)[:3]]
    for ax, (name, rows) in zip(axes, panels.items(), strict=True):
        canvas.name_rows(ax, [labels[texts[id(row)]] for row in rows])
        draw_differences(ax, [_bar(found, row) for row in rows], margin, in_view)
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
            f"Bars are {breakdown.interval_name(found)}s.",
            f"The margin of {margin:g} is shaded." if margin else "",
            found.method,
            part if len(shown) < len(found.rows) else "",
        ),
    )
    return axes[0]


def _bar(found: "Breakdown", row: BreakdownRow) -> Bar:
    word = breakdown.word(row, found)
    if row.difference is None:
        return Bar(math.nan, math.nan, math.nan, "undecided", word)
    mark = "anchor" if row.a == row.b else row.margin_verdict or word_of_test(row)
    low, high = breakdown.interval(row)
    return Bar(low, row.difference, high, mark, word)
