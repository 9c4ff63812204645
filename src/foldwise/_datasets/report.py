"""The words and tables of a comparison over many data sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from foldwise._datasets.rank_tests import DatasetAnalysis, DatasetPair, MeanRank
from foldwise._display import numbers
from foldwise._display.labels import MOST_IN_DETAIL, Naming
from foldwise._display.numbers import Digits
from foldwise._display.table import Column, Page, Table, left_out
from foldwise._report import methods
from foldwise._report.answer import about_a_reference, about_the_best, word
from foldwise._report.printout import MOST_ROWS
from foldwise._utils.immutable import columns_of
from foldwise._utils.wording import count, listing
from foldwise._verdict.verdict import Standing


def subject(analysis: DatasetAnalysis) -> str:
    """Return the metric and the number of data sets."""
    metric = methods.directed(analysis.metric, analysis.greater_is_better)
    return f"{metric} over {count(len(analysis.datasets), 'data set')}"


def test(analysis: DatasetAnalysis) -> str:
    """Return the test of the pairs, as a caption states it."""
    options, k = analysis.options, len(analysis.names)
    level = f"two-sided, alpha = {options.alpha:g}"
    if analysis.critical_difference is not None:
        return (
            f"Nemenyi test, {level}, which allows for "
            f"{methods.family_of_pairs(k, False)}; the critical difference in mean "
            f"rank is {analysis.critical_difference:.2f}."
        )
    how = methods.pair_adjustment(options.adjust, k, options.reference is not None)
    return f"Wilcoxon signed-rank test, {level}" + ("." if k == 2 else f", {how}.")


def _friedman(analysis: DatasetAnalysis) -> str:
    found, k, n = analysis.friedman, len(analysis.names), len(analysis.datasets)
    return (
        f"Friedman's chi-squared is {found.chi2:.2f}, and Iman and Davenport's "
        f"F({k - 1}, {(k - 1) * (n - 1)}) is {found.f_stat:.2f} "
        f"({numbers.p_statement(found.p_value, analysis.options.alpha)})."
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
        f"We compared {count(len(analysis.names), 'model')} on {subject(analysis)} by "
        f"their ranks (Demšar, 2006), in foldwise {version}.",
        f"The mean ranks were {listing(places, MOST_IN_DETAIL + 1)}.",
        _friedman(analysis),
        f"Pairs were tested with the {test(analysis)}",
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
        has_reference = (
            analysis.options.reference is not None and analysis.test == "wilcoxon"
        )
        family = methods.family_of_pairs(k, has_reference)
        method += f", {'not adjusted' if is_raw else 'adjusted'} for {family}"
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
    about, method = f"Comparison on {subject(analysis)}.", test(analysis)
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
        Column("p", [numbers.p_value(p.p_adjusted, alpha) if p else "" for p in pairs]),
    ]


def _ranking_columns(
    analysis: DatasetAnalysis, shown: Sequence[MeanRank]
) -> list[Column]:
    pairs = [analysis.versus_anchor.get(model.name) for model in shown]
    role = "best" if analysis.options.reference is None else "reference"
    return [
        Column("model", [model.name for model in shown], False),
        Column("mean rank", [f"{model.mean_rank:.2f}" for model in shown]),
        *_result_columns(analysis, pairs),
        Column(
            "verdict", [word(_standing(p), role) for p in pairs], False, is_verdict=True
        ),
    ]


def _pair_columns(analysis: DatasetAnalysis) -> list[Column]:
    pairs = analysis.pairs
    return [
        Column("a", [pair.a for pair in pairs], False),
        Column("b", [pair.b for pair in pairs], False),
        *_result_columns(analysis, pairs),
        Column(
            "verdict on a",
            [word(_standing(pair), "reference") for pair in pairs],
            False,
        ),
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
