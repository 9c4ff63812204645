"""The critical difference diagram: models on an axis of mean rank."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations, groupby, pairwise
from typing import TYPE_CHECKING

from foldwise._datasets import report
from foldwise._datasets.rank_tests import DatasetAnalysis, MeanRank
from foldwise._display import canvas
from foldwise._display.canvas import BLUE, GREY, VERMILION, Canvas
from foldwise._report import methods

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Link = tuple[MeanRank, MeanRank]

# The y axis is in inches, downward from the axis of ranks.
_BAR_STEP = 0.1
_LINE_HEIGHT = 0.17
_OVERHANG = 0.012  # How far a bar extends past its models, as a share of the axis.
_MOST_LINKS = 12
_LABEL_WIDTH = 28  # There are labels on both sides.


def joins(
    ranking: Sequence[MeanRank], differ: Collection[frozenset[str]]
) -> tuple[list[Link], list[Link]]:
    """Return the bars, and the pairs that do not differ but share no bar.

    A bar covers every model in its range of ranks, and no two of them differ. Under
    Wilcoxon's test, two models may not differ while one between them does.
    """
    places = [
        list(tied) for _, tied in groupby(ranking, key=lambda model: model.mean_rank)
    ]
    bars: list[list[MeanRank]] = []
    for start in range(len(places)):
        members: list[MeanRank] = []
        for tied in places[start:]:
            if any(_names(pair) in differ for pair in combinations(members + tied, 2)):
                break
            members += tied
        if len(members) > 1 and not (bars and members[-1] in bars[-1]):
            bars.append(members)
    settled = {_names(pair) for bar in bars for pair in combinations(bar, 2)}.union(
        differ
    )
    links = [pair for pair in combinations(ranking, 2) if _names(pair) not in settled]
    return [(bar[0], bar[-1]) for bar in bars], links


def _names(pair: Link) -> frozenset[str]:
    return frozenset(model.name for model in pair)


def diagram(analysis: DatasetAnalysis, on: Canvas) -> "Axes":
    """Draw the ranks, and join the models that do not differ significantly."""
    shown, k = analysis.leading(canvas.MOST_MODELS), len(analysis.ranking)
    has_reference = analysis.options.reference is not None
    differ = {
        frozenset((pair.a, pair.b)) for pair in analysis.pairs if pair.significant
    }
    bars, links = ([], []) if has_reference else joins(shown, differ)
    labels = canvas.labels((model.name for model in shown), _LABEL_WIDTH)
    n_joins = len(bars) + len(links[:_MOST_LINKS])
    first_row = 0.25 + _BAR_STEP * n_joins
    row_height = 0.08 + _LINE_HEIGHT * canvas.n_lines(labels.values())
    depth = first_row + row_height * (math.ceil(len(shown) / 2) - 0.5)
    headroom = 0.3 if analysis.critical_difference is None else 0.65
    room = 2 * (canvas.room_for(labels.values()) + 0.6)
    ax = on.axes(max(6.0, min(3.5 + 0.12 * k, 6.5) + room), depth + headroom + 0.5)

    reach = max(k, 1 + (analysis.critical_difference or 0))
    pad = 0.04 * (reach - 1)
    ax.set(xlim=(1 - pad, reach + pad), ylim=(depth, -headroom), yticks=[])
    _draw_axis(ax, k, analysis.critical_difference)
    for position, model in enumerate(shown):
        is_left = position < len(shown) / 2
        height = first_row + row_height * (
            position if is_left else len(shown) - 1 - position
        )
        _draw_model(ax, model, labels[model.name], height, is_left)
        if has_reference:
            _mark(ax, analysis, model)
    overhang = _overhang(shown, reach)
    for level, (first, last) in enumerate([*bars, *links[:_MOST_LINKS]]):
        ends, heights = (
            [first.mean_rank, last.mean_rank],
            [0.14 + _BAR_STEP * level] * 2,
        )
        if level < len(bars):
            ends = [ends[0] - overhang, ends[1] + overhang]
            ax.plot(
                ends,
                heights,
                color="black",
                linewidth=3.2,
                solid_capstyle="butt",
                gid="bar",
            )
        else:
            ax.plot(
                ends,
                heights,
                "o:",
                color="black",
                linewidth=1,
                markersize=3.5,
                gid="link",
            )
    n_undrawn = len(links) - _MOST_LINKS
    undrawn = f"{n_undrawn} more pairs that share no bar do not differ either."
    on.describe(
        ax,
        f"Mean rank on {report.subject(analysis)}",
        method=methods.sentences(
            _legend(has_reference, bool(links)), report.test(analysis)
        ),
        remark=methods.sentences(
            canvas.truncation(len(shown), k), undrawn if n_undrawn > 0 else ""
        ),
    )
    return ax


def _overhang(shown: Sequence[MeanRank], reach: float) -> float:
    """Return how far a bar may stick out without touching the next model."""
    places = sorted({model.mean_rank for model in shown})
    gaps = [(b - a) / 2 for a, b in pairwise(places)]
    return min([_OVERHANG * (reach - 1), *gaps])


def _draw_axis(ax: "Axes", k: int, critical_difference: float | None) -> None:
    for side in ("left", "right", "bottom"):
        ax.spines[side].set_visible(False)
    ax.spines["top"].set_position(("data", 0))
    ax.spines["top"].set_bounds(1, k)
    ax.xaxis.set_ticks_position("top")
    step = 1 if k <= 15 else 5 * math.ceil(k / 60)
    ax.set_xticks(sorted({1, *range(step, k + 1, step)}))
    if critical_difference is not None:
        ax.plot(
            [1, 1 + critical_difference], [-0.4] * 2, "|-", color="black", linewidth=1.2
        )
        middle, text = 1 + critical_difference / 2, f"CD = {critical_difference:.2f}"
        ax.text(
            middle,
            -0.45,
            text,
            horizontalalignment="center",
            fontsize="small",
            usetex=False,
        )


def _draw_model(
    ax: "Axes", model: MeanRank, label: str, height: float, is_left: bool
) -> None:
    edge, rank = ax.get_xlim()[not is_left], model.mean_rank
    ax.plot([rank, rank, edge], [0, height, height], color=GREY, linewidth=0.8)
    ax.annotate(
        f"{label} ({rank:.2f})" if is_left else f"({rank:.2f}) {label}",
        (edge, height),
        xytext=(-4 if is_left else 4, 0),
        textcoords="offset points",
        horizontalalignment="right" if is_left else "left",
        verticalalignment="center",
        annotation_clip=False,
        **canvas.literal(),
    )


def _mark(ax: "Axes", analysis: DatasetAnalysis, model: MeanRank) -> None:
    """Mark a model's verdict. Only its pair with the reference was tested."""
    pair = analysis.versus_anchor.get(model.name)
    marks = {
        None: ("o", "white"),
        model.name: ("^", BLUE),
        analysis.anchor: ("v", VERMILION),
    }
    marker, color = ("D", "black") if pair is None else marks[pair.winner]
    ax.plot(
        model.mean_rank,
        0.12,
        marker,
        markerfacecolor=color,
        markeredgecolor=GREY,
        markersize=7,
    )


def _legend(has_reference: bool, has_links: bool) -> str:
    if has_reference:
        return (
            "A model is significantly better (▲) or worse (▼) than the reference "
            "(◆), or neither (○)."
        )
    dotted = ", and neither do the two ends of a dotted line" if has_links else ""
    return f"Models under one bar do not differ significantly{dotted}."
