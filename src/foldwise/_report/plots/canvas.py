"""What all the plots share: axes, colours, and names that stay literal text."""

import textwrap
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from foldwise._report.table import visible
from foldwise._utils.extras import import_extra
from foldwise._utils.wording import elide

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_MODELS = 30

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


def axes(ax: "Axes | None", width: float, height: float) -> "Axes":
    """Return the caller's axes, or new ones in a figure of this size in inches."""
    if ax is not None:
        return ax
    pyplot = import_extra("matplotlib.pyplot", "plot")
    new: Axes = pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    return new


def literal() -> dict[str, Any]:
    """Return the text properties under which users' names are drawn as they are."""
    from matplotlib import font_manager, rcParams

    installed = font_manager.get_font_names()
    fallbacks = [font for font in _FALLBACK_FONTS if font in installed]
    families = [*rcParams["font.family"], *fallbacks]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def label(name: str) -> str:
    """Return a name on one line that is short enough for an axis."""
    return elide(visible(name), 44)


def room_for(names: Iterable[str]) -> float:
    """Return about how many inches the widest label takes."""
    return 0.08 * max(len(label(name)) for name in names)


def name_rows(ax: "Axes", names: Iterable[str]) -> None:
    """Label rows 0, 1, ... from the top."""
    labels = [label(name) for name in names]
    ax.set_yticks(range(len(labels)), labels, **literal())
    ax.set_ylim(len(labels) - 0.5, -0.5)


def describe(ax: "Axes", title: str, *footer: str, width: int = 72) -> None:
    """Set the title, and sentences below the x axis."""
    ax.set_title(textwrap.fill(title, width - 8), fontsize="medium", **literal())
    lines = [textwrap.fill(text, width) for text in footer if text]
    ax.set_xlabel("\n".join(lines), fontsize="small", **literal())


def truncation(n_shown: int, n_models: int) -> str:
    """Return a note if some models are left out."""
    if n_shown == n_models:
        return ""
    return f"Showing {n_shown} of {n_models:,} models, from the top of the ranking."
