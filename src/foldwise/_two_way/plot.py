"""The plot of all pairs."""

from typing import TYPE_CHECKING

from foldwise._display import canvas, numbers
from foldwise._display.canvas import Canvas
from foldwise._report import methods
from foldwise._report.bars import Bar, draw_differences
from foldwise._two_way import two_way

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from foldwise._two_way.tukey import TukeyResult


def tukey_plot(found: "TukeyResult", on: Canvas) -> "Axes":
    """Draw a row for each pair of models, a minus b."""
    a, b, remark = two_way.largest_pairs(found, canvas.MOST_MODELS)
    ends = found.ci_low[a, b], found.differences[a, b], found.ci_high[a, b]
    p_values = found.p_values[a, b].tolist()
    marks = ["own" if p < found.alpha else "undecided" for p in p_values]
    remarks = [numbers.p_statement(p, found.alpha) for p in p_values]
    pairs = [(found.names[i], found.names[j]) for i, j in zip(a, b, strict=True)]
    labels = canvas.labels(name for pair in pairs for name in pair)
    gap = " " if max(map(len, labels.values())) < 24 else "\n"
    ax = on.rows([f"{labels[x]}{gap}\N{MINUS SIGN} {labels[y]}" for x, y in pairs], 6)
    draw_differences(ax, list(map(Bar, *ends, marks, remarks)), None)
    method = (
        f"{two_way.tukey_title(found)} Bars are {methods.interval_name(found.alpha)}s "
        "that hold for all pairs at once. Filled marks are significant."
    )
    on.describe(ax, "Differences of the means", method, remark)
    return ax
