"""What all the plots share: axes, colours, and names that stay literal text."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from foldwise._display.cells import distinct_labels
from foldwise._utils.checks import check_flag, import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_MODELS = 30
_LABEL_WIDTH = 48
_FOOTER_WIDTH = 76

# From Okabe and Ito's palette. Shape or pattern repeats whatever a colour says.
BLUE, VERMILION, GREY = "#0072B2", "#D55E00", "#707070"

# Matplotlib's default font has no Chinese, Japanese or Korean.
_FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Hiragino Sans",
    "Arial Unicode MS",
)


@dataclass(frozen=True)
class Canvas:
    """Where to draw, and whether to state the method and the cautions."""

    ax: "Axes | None"
    caption: bool
    cautions: str = ""

    def __post_init__(self) -> None:
        check_flag("caption", self.caption)

    def axes(self, width: float, height: float) -> "Axes":
        """Return the caller's axes, or new ones in a figure of this size in inches."""
        if self.ax is not None:
            return self.ax
        pyplot = import_extra("matplotlib.pyplot", "plot")
        new: Axes = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
        return new

    def rows(
        self, names: Sequence[str], width: float, row_height: float = 0.3
    ) -> "Axes":
        """Return axes with rows 0, 1, ... from the top, `width` beside the labels."""
        height = len(names) * max(row_height, 0.1 + 0.17 * n_lines(names))
        ax = self.axes(width + room_for(names), height + 1.1)
        name_rows(ax, names)
        return ax

    def panels(
        self, sizes: Sequence[float], width: float, height: float
    ) -> "list[Axes]":
        """Return axes of these relative sizes, one below the other."""
        first = self.axes(width, height)
        figure: Any = first.figure
        spec = first.get_subplotspec()
        if spec is None:
            raise ValueError(
                "ax must be a subplot, so that it can be divided into panels."
            )
        grid = spec.subgridspec(len(sizes), 1, height_ratios=sizes)
        first.set_subplotspec(grid[0])
        return [first, *(figure.add_subplot(grid[i]) for i in range(1, len(sizes)))]

    def _footer(self, method: str) -> str:
        cautions = f" Caution: {self.cautions}" if self.cautions else ""
        return method + cautions if self.caption else ""

    def describe_panels(self, axes: "Sequence[Axes]", title: str, method: str) -> None:
        """Set a title above several panels, and sentences below them."""
        figure: Any = axes[0].figure
        lines = textwrap.wrap(self._footer(method), int(13 * figure.get_figwidth()))
        if self.ax is not None:  # The rest of the figure is the caller's.
            axes[-1].set_xlabel("\n".join(lines), fontsize="small", **literal())
            return
        figure.suptitle(textwrap.fill(title, 70), fontsize="medium", **literal())
        figure.supxlabel("\n".join(lines), fontsize="small", **literal())
        figure.set_figheight(figure.get_figheight() + 0.15 * len(lines))

    def describe(self, ax: "Axes", title: str, method: str, remark: str = "") -> None:
        """Set the title, and sentences below the x axis."""
        lines = [
            line
            for text in (remark, self._footer(method))
            for line in textwrap.wrap(text, _FOOTER_WIDTH)
        ]
        heading = textwrap.wrap(title, _FOOTER_WIDTH - 12)
        ax.set_title("\n".join(heading), fontsize="medium", **literal())
        ax.set_xlabel("\n".join(lines), fontsize="small", **literal())
        if self.ax is None:
            figure: Any = ax.figure
            figure.set_figheight(
                figure.get_figheight() + 0.15 * (len(lines) + len(heading) - 1)
            )


def literal() -> dict[str, Any]:
    """Return the text properties under which users' names are drawn as they are."""
    from matplotlib import font_manager, rcParams

    installed = font_manager.get_font_names()
    fallbacks = [font for font in _FALLBACK_FONTS if font in installed]
    families = [*rcParams["font.family"], *fallbacks]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def name_rows(ax: "Axes", names: Sequence[str]) -> None:
    """Label the rows 0, 1, ... from the top."""
    ax.set_yticks(range(len(names)), names, **literal())
    ax.set_ylim(len(names) - 0.5, -0.5)


def labels(names: Iterable[str], width: int = _LABEL_WIDTH) -> dict[str, str]:
    """Return a distinct label for each name, in lines short enough for an axis."""

    def wrapped(label: str) -> str:
        return "\n".join(textwrap.wrap(label.replace(", ...", ",..."), width))

    return {
        name: wrapped(label) if len(label) > width else label
        for name, label in distinct_labels(names, _LABEL_WIDTH).items()
    }


def one_line(label: str) -> str:
    """Return a label for use in a sentence."""
    return label.replace("\n", " ")


def n_lines(texts: Iterable[str]) -> int:
    """Return the number of lines of the tallest label."""
    return max(text.count("\n") for text in texts) + 1


def room_for(texts: Iterable[str]) -> float:
    """Return about how many inches the widest label takes."""
    return 0.08 * max(len(line) for text in texts for line in text.split("\n"))


def remark(ax: "Axes", row: int, text: str) -> None:
    """Write to the right of a row."""
    ax.annotate(
        text,
        (1, row),
        xycoords=ax.get_yaxis_transform(),
        xytext=(9, 0),
        textcoords="offset points",
        verticalalignment="center",
        fontsize="small",
        usetex=False,
    )


def truncation(n_shown: int, n_models: int) -> str:
    """Return a note if some models are left out."""
    if n_shown == n_models:
        return ""
    return f"Showing {n_shown} of {n_models:,} models, from the top of the ranking."


_MARKS: dict[str, dict[str, Any]] = {
    "anchor": {"marker": "D", "color": GREY},
    "better": {"marker": "^", "color": BLUE},
    "worse": {"marker": "v", "color": VERMILION},
    "undecided": {"marker": "o", "color": GREY, "markerfacecolor": "white"},
    "own": {"marker": "D", "color": BLUE},
}

_MARKS |= {"equivalent": _MARKS["own"], "non-inferior": _MARKS["own"]}
_MARKS |= {"inferior": _MARKS["worse"]}
_MARKS |= {"inconclusive": _MARKS["undecided"], "not shown": _MARKS["undecided"]}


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
    ends = [end for bar in bars if bar.sets_scale for end in bar[:3]]
    points = np.array([*ends, *in_view])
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
        is_off = bar.estimate < left or bar.estimate > right
        value = f" ({bar.estimate:.3g})" if is_off else ""
        remark(ax, row, bar.remark + value)
    ax.set_xlim(left, right)
    ax.locator_params(axis="x", nbins=6)


def draw_differences(
    ax: "Axes", bars: Sequence[Bar], margin: float | None, in_view: Sequence[float] = ()
) -> None:
    """Draw bars beside a line at zero, and shade any margin."""
    ax.axvline(0, color=GREY, linewidth=0.8, linestyle=":")
    if margin is not None:
        ax.axvspan(-margin, margin, color=GREY, alpha=0.15, linewidth=0)
    draw_bars(ax, bars, [-(margin or 0), margin or 0, *in_view])
