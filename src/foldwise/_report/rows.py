"""The running sum of the rows' contributions to one pair's difference."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from foldwise._display import canvas
from foldwise._display.canvas import BLUE, GREY, Canvas
from foldwise._display.table import visible
from foldwise._records.verdict import Verdict
from foldwise._report import methods, prose
from foldwise._utils.typing import Floats, Ints
from foldwise._utils.wording import count, elide

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
        f"{methods.metric(verdict)} is {prose.digits(verdict).signed(total)}. This "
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
