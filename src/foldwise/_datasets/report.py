"""The words, tables and diagram of a comparison over many data sets."""

import math
from collections.abc import Collection, Sequence
from itertools import combinations, groupby, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise._datasets.rank_tests import DatasetAnalysis, DatasetPair, MeanRank
from foldwise._display import canvas
from foldwise._display.canvas import BLUE, GREY, VERMILION, Canvas
from foldwise._display.cells import (
    MOST_IN_DETAIL,
    Column,
    Digits,
    Naming,
    Page,
    Table,
    left_out,
    p_statement,
    p_text,
)
from foldwise._report import methods
from foldwise._report.printout import MOST_ROWS, about_a_reference, about_the_best
from foldwise._utils.immutable import columns_of
from foldwise._utils.messages import count, listing
from foldwise._verdict.verdict import Standing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _subject(analysis: DatasetAnalysis) -> str:
    """Return the metric and the number of data sets."""
    metric = methods.directed(analysis.metric, analysis.greater_is_better)
    return f"{metric} over {count(len(analysis.datasets), 'data set')}"


def _test(analysis: DatasetAnalysis) -> str:
    """Return the test of the pairs, as a caption states it."""
    options, k = analysis.options, len(analysis.names)
    level, family = f"two-sided, alpha = {options.alpha:g}", _family(analysis)
    if analysis.critical_difference is not None:
        return (
            f"Nemenyi test, {level}, which allows for {family}; the critical "
            f"difference in mean rank is {analysis.critical_difference:.2f}."
        )
    how = methods.adjusted_for(options.adjust, family)
    return f"Wilcoxon signed-rank test, {level}" + ("." if k == 2 else f", {how}.")


def _family(analysis: DatasetAnalysis) -> str:
    """Return the pairs that a p-value allows for. Nemenyi's test allows for all."""
    has_reference = analysis.anchor_role == "reference" and analysis.test == "wilcoxon"
    return methods.family_of_pairs(len(analysis.names), has_reference)


def _friedman(analysis: DatasetAnalysis) -> str:
    test, k, n = analysis.friedman, len(analysis.names), len(analysis.datasets)
    return (
        f"Friedman's chi-squared is {test.chi2:.2f}, and Iman and Davenport's "
        f"F({k - 1}, {(k - 1) * (n - 1)}) is {test.f_stat:.2f} "
        f"({p_statement(test.p_value, analysis.options.alpha)})."
    )


def _conclusion(analysis: DatasetAnalysis) -> str:
    naming, anchor, best = Naming(analysis.names), analysis.anchor, analysis.ranking[0]
    leaders = [
        model.name for model in analysis.ranking if model.mean_rank == best.mean_rank
    ]
    rivals = analysis.versus_anchor.values()
    undecided = [pair.a for pair in rivals if not pair.significant]
    return methods.sentences(
        f"{naming.some(leaders)} {'has' if len(leaders) == 1 else 'share'} the best "
        "mean rank.",
        *naming.against(
            anchor,
            [pair.a for pair in rivals if pair.winner == pair.a],
            [pair.a for pair in rivals if pair.winner == anchor],
        ),
        naming.undecided(anchor, undecided) if undecided else "",
        "That does not show that they perform alike." if undecided else "",
    )


def summary(analysis: DatasetAnalysis) -> str:
    """Return a paragraph for a methods and results section."""
    naming, version = Naming(analysis.names), analysis.table.versions["foldwise"]
    places = [f"{m.mean_rank:.2f} for {naming.one(m.name)}" for m in analysis.ranking]
    return methods.sentences(
        f"We compared {count(len(analysis.names), 'model')} on {_subject(analysis)} by "
        f"their ranks (Demšar, 2006), in foldwise {version}.",
        f"The mean ranks were {listing(places, MOST_IN_DETAIL + 1)}.",
        _friedman(analysis),
        f"Pairs were tested with the {_test(analysis)}",
        _conclusion(analysis),
        *methods.findings_of(analysis.notes),
    )


def page(analysis: DatasetAnalysis) -> Page:
    """Return the overview."""
    shown, k = analysis.leading(MOST_ROWS), len(analysis.names)
    standings = {
        m.name: _standing(analysis.versus_anchor.get(m.name)) for m in analysis.ranking
    }
    if analysis.options.reference is None:
        what = f"the best mean rank on {analysis.metric}"
        first = about_the_best(standings, analysis.anchor, what)
    else:
        first = about_a_reference(standings, analysis.anchor, analysis.metric)
    method = (
        f"{analysis.test.title()} test on {count(len(analysis.datasets), 'data set')}"
    )
    if k > 2:
        is_raw = analysis.options.adjust == "none" and analysis.test == "wilcoxon"
        how = "not adjusted" if is_raw else "adjusted"
        method += f", {how} for {_family(analysis)}"
    anchor = Naming(analysis.names, always_quoted=False).one(analysis.anchor)
    method = methods.sentences(
        f"{method}.", f"Wins are against {anchor}.", _own_tests(analysis)
    )
    table = Table(_ranking_columns(analysis, shown), left_out(k - len(shown)))
    return Page([first], table, [method], analysis.notes)


def _standing(pair: DatasetPair | None) -> Standing:
    if pair is None:
        return "anchor"
    if pair.winner is None:
        return "undecided"
    return "better" if pair.winner == pair.a else "worse"


def table(analysis: DatasetAnalysis, kind: str) -> Table:
    """Return a whole table, with a caption that lets it stand alone."""
    about, method = f"Comparison on {_subject(analysis)}.", _test(analysis)
    if kind == "ranking":
        columns = _ranking_columns(analysis, analysis.ranking)
        anchor = Naming(analysis.names).labels[analysis.anchor]
        notes = [f"Wins and losses are each model's against {anchor}."]
        notes += [_own_tests(analysis), _friedman(analysis)]
    elif kind == "pairs":
        columns = _pair_columns(analysis)
        notes = ["Wins and losses are those of a.", _own_tests(analysis)]
    else:
        columns, notes = _score_columns(analysis), []
        method = "The best of each row is in bold."
    note = methods.sentences(*notes, *methods.findings_of(analysis.notes))
    return Table(columns, f"{about} {method}", note)


def frame_columns(analysis: DatasetAnalysis, kind: str) -> dict[str, Any]:
    """Return a row per model, per pair, or per model and data set."""
    if kind == "scores":
        return {
            "name": [name for name in analysis.names for _ in analysis.datasets],
            "dataset": list(analysis.datasets) * len(analysis.names),
            "score": analysis.scores.ravel(),
        } | ({} if analysis.greater_is_better else {"greater_is_better": False})
    records = analysis.ranking if kind == "ranking" else analysis.pairs
    return columns_of(records[0], records)


def _own_tests(analysis: DatasetAnalysis) -> str:
    if analysis.pairs[0].significant_wins is None:
        return ""
    return "Brackets count those that a data set's own test finds significant."


def _result_columns(
    analysis: DatasetAnalysis, pairs: Sequence[DatasetPair | None]
) -> list[Column]:
    def counted(total: int, significant: int | None) -> str:
        return str(total) if significant is None else f"{total} ({significant})"

    alpha = analysis.options.alpha
    return [
        Column(
            "wins", [counted(p.wins, p.significant_wins) if p else "" for p in pairs]
        ),
        Column("ties", [str(p.ties) if p else "" for p in pairs]),
        Column(
            "losses",
            [counted(p.losses, p.significant_losses) if p else "" for p in pairs],
        ),
        Column("p", [p_text(p.p_adjusted, alpha) if p else "" for p in pairs]),
    ]


def _ranking_columns(
    analysis: DatasetAnalysis, shown: Sequence[MeanRank]
) -> list[Column]:
    pairs = [analysis.versus_anchor.get(model.name) for model in shown]
    words = [methods.word(_standing(pair), analysis.anchor_role) for pair in pairs]
    return [
        Column("model", [model.name for model in shown], False),
        Column("mean rank", [f"{model.mean_rank:.2f}" for model in shown]),
        *_result_columns(analysis, pairs),
        Column("verdict", words, False, is_verdict=True),
    ]


def _pair_columns(analysis: DatasetAnalysis) -> list[Column]:
    pairs = analysis.pairs
    words = [methods.word(_standing(pair), "reference") for pair in pairs]
    return [
        Column("a", [pair.a for pair in pairs], False),
        Column("b", [pair.b for pair in pairs], False),
        *_result_columns(analysis, pairs),
        Column("verdict on a", words, False),
    ]


def _score_columns(analysis: DatasetAnalysis) -> list[Column]:
    """Return a row per data set, each with its own digits, and one of mean ranks."""
    digits = [
        Digits.fitting(float(np.median(scores)), [float(np.ptp(scores))])
        for scores in analysis.scores.T
    ]
    mean_ranks = {model.name: model.mean_rank for model in analysis.ranking}
    columns = [Column("data set", [*analysis.datasets, "mean rank"], False)]
    for name, scores, is_best in zip(
        analysis.names, analysis.scores, analysis.is_best, strict=True
    ):
        cells = [*map(Digits.plain, digits, scores.tolist()), f"{mean_ranks[name]:.2f}"]
        leads = mean_ranks[name] == analysis.ranking[0].mean_rank
        columns.append(
            Column(name, cells, bold=set(np.flatnonzero([*is_best, leads]).tolist()))
        )
    return columns


Link = tuple[MeanRank, MeanRank]

# The y axis is in inches, downward from the axis of ranks.
_BAR_STEP = 0.1
_LINE_HEIGHT = 0.17
_OVERHANG = 0.012  # How far a bar extends past its models, as a share of the axis.
_MOST_LINKS = 12
_LABEL_WIDTH = 28  # There are labels on both sides.

_BAR: Any = {"color": "k", "linewidth": 3.2, "solid_capstyle": "butt", "gid": "bar"}
_LINK: Any = {"color": "k", "linewidth": 1, "markersize": 3.5, "gid": "link"}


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
        ends = [first.mean_rank, last.mean_rank]
        heights = [0.14 + _BAR_STEP * level] * 2
        if level < len(bars):
            ax.plot([ends[0] - overhang, ends[1] + overhang], heights, **_BAR)
        else:
            ax.plot(ends, heights, "o:", **_LINK)
    n_undrawn = len(links) - _MOST_LINKS
    undrawn = f"{n_undrawn} more pairs that share no bar do not differ either."
    on.describe(
        ax,
        f"Mean rank on {_subject(analysis)}",
        method=methods.sentences(_legend(has_reference, bool(links)), _test(analysis)),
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
