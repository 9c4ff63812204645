"""The words and tables of a comparison over many data sets."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from foldwise._datasets.records import DatasetPair, DatasetVerdict, MeanRank
from foldwise._display import numbers
from foldwise._display.labels import MOST_IN_DETAIL, Naming
from foldwise._display.numbers import Digits
from foldwise._display.table import Column, Page, Table, left_out
from foldwise._records.verdict import Standing
from foldwise._report import methods
from foldwise._report.answer import about_a_reference, about_the_best, word
from foldwise._report.printout import MOST_ROWS
from foldwise._utils.wording import count, listing


def subject(verdict: DatasetVerdict) -> str:
    """Return the metric and the number of data sets."""
    metric = methods.directed(verdict.metric, verdict.greater_is_better)
    return f"{metric} over {count(len(verdict.datasets), 'data set')}"


def test(verdict: DatasetVerdict) -> str:
    """Return the test of the pairs, as a caption states it."""
    options, k = verdict.options, len(verdict.names)
    level = f"two-sided, alpha = {options.alpha:g}"
    if verdict.critical_difference is not None:
        return (
            f"Nemenyi test, {level}, which allows for "
            f"{methods.family_of_pairs(k, False)}; the critical difference in mean "
            f"rank is {verdict.critical_difference:.2f}."
        )
    how = methods.pair_adjustment(options.adjust, k, options.reference is not None)
    return f"Wilcoxon signed-rank test, {level}" + ("." if k == 2 else f", {how}.")


def _friedman(verdict: DatasetVerdict) -> str:
    found, k, n = verdict.friedman, len(verdict.names), len(verdict.datasets)
    return (
        f"Friedman's chi-squared is {found.chi2:.2f}, and Iman and Davenport's "
        f"F({k - 1}, {(k - 1) * (n - 1)}) is {found.f_stat:.2f} "
        f"({numbers.p_statement(found.p_value, verdict.options.alpha)})."
    )


def _conclusion(verdict: DatasetVerdict) -> str:
    naming, anchor, best = Naming(verdict.names), verdict.anchor, verdict.ranking[0]
    leaders = [
        model.name for model in verdict.ranking if model.mean_rank == best.mean_rank
    ]
    rivals = verdict.versus_anchor.values()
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


def summary(verdict: DatasetVerdict) -> str:
    """Return a paragraph for a methods and results section."""
    naming = Naming(verdict.names)
    places = [f"{m.mean_rank:.2f} for {naming.one(m.name)}" for m in verdict.ranking]
    return methods.sentences(
        f"We compared {count(len(verdict.names), 'model')} on {subject(verdict)} by "
        f"their ranks (Demšar, 2006), in foldwise {verdict.version}.",
        f"The mean ranks were {listing(places, MOST_IN_DETAIL + 1)}.",
        _friedman(verdict),
        f"Pairs were tested with the {test(verdict)}",
        _conclusion(verdict),
        *methods.findings_of(verdict.notes),
    )


def page(verdict: DatasetVerdict) -> Page:
    """Return the overview."""
    shown, k = verdict.leading(MOST_ROWS), len(verdict.names)
    standings = {
        m.name: _standing(verdict.versus_anchor.get(m.name)) for m in verdict.ranking
    }
    if verdict.options.reference is None:
        what = f"the best mean rank on {verdict.metric}"
        first = about_the_best(standings, verdict.anchor, what)
    else:
        first = about_a_reference(standings, verdict.anchor, verdict.metric)
    method = (
        f"{verdict.test.title()} test on {count(len(verdict.datasets), 'data set')}"
    )
    if k > 2:
        is_raw = verdict.options.adjust == "none" and verdict.test == "wilcoxon"
        has_reference = (
            verdict.options.reference is not None and verdict.test == "wilcoxon"
        )
        family = methods.family_of_pairs(k, has_reference)
        method += f", {'not adjusted' if is_raw else 'adjusted'} for {family}"
    anchor = Naming(verdict.names, always_quoted=False).one(verdict.anchor)
    method = methods.sentences(
        f"{method}.", f"Wins are against {anchor}.", _own_tests(verdict)
    )
    table = Table(_ranking_columns(verdict, shown), left_out(k - len(shown)))
    return Page([first], table, [method], verdict.notes)


def _standing(pair: DatasetPair | None) -> Standing:
    if pair is None:
        return "anchor"
    if pair.winner is None:
        return "undecided"
    return "better" if pair.winner == pair.a else "worse"


def table(verdict: DatasetVerdict, kind: str) -> Table:
    """Return a whole table, with a caption that lets it stand alone."""
    about, method = f"Comparison on {subject(verdict)}.", test(verdict)
    if kind == "ranking":
        columns = _ranking_columns(verdict, verdict.ranking)
        anchor = Naming(verdict.names).labels[verdict.anchor]
        notes = [f"Wins and losses are each model's against {anchor}."]
        notes += [_own_tests(verdict), _friedman(verdict)]
    elif kind == "pairs":
        columns = _pair_columns(verdict)
        notes = ["Wins and losses are those of a.", _own_tests(verdict)]
    else:
        columns, notes = _score_columns(verdict), []
        method = "The best of each row is in bold."
    note = methods.sentences(*notes, *methods.findings_of(verdict.notes))
    return Table(columns, f"{about} {method}", note)


def frame_columns(verdict: DatasetVerdict, kind: str) -> dict[str, Any]:
    """Return a row per model, per pair, or per model and data set."""
    if kind == "scores":
        return {
            "name": [name for name in verdict.names for _ in verdict.datasets],
            "dataset": list(verdict.datasets) * len(verdict.names),
            "score": verdict.scores.ravel(),
        } | ({} if verdict.greater_is_better else {"greater_is_better": False})
    records = verdict.ranking if kind == "ranking" else verdict.pairs
    return {
        f.name: [getattr(record, f.name) for record in records]
        for f in fields(records[0])
    }


def _own_tests(verdict: DatasetVerdict) -> str:
    if verdict.pairs[0].significant_wins is None:
        return ""
    return "Brackets count those that a data set's own test finds significant."


def _result_columns(
    verdict: DatasetVerdict, pairs: Sequence[DatasetPair | None]
) -> list[Column]:
    def counted(total: int, significant: int | None) -> str:
        return str(total) if significant is None else f"{total} ({significant})"

    alpha = verdict.options.alpha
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
    verdict: DatasetVerdict, shown: Sequence[MeanRank]
) -> list[Column]:
    pairs = [verdict.versus_anchor.get(model.name) for model in shown]
    role = "best" if verdict.options.reference is None else "reference"
    return [
        Column("model", [model.name for model in shown], False),
        Column("mean rank", [f"{model.mean_rank:.2f}" for model in shown]),
        *_result_columns(verdict, pairs),
        Column(
            "verdict", [word(_standing(p), role) for p in pairs], False, is_verdict=True
        ),
    ]


def _pair_columns(verdict: DatasetVerdict) -> list[Column]:
    pairs = verdict.pairs
    return [
        Column("a", [pair.a for pair in pairs], False),
        Column("b", [pair.b for pair in pairs], False),
        *_result_columns(verdict, pairs),
        Column(
            "verdict on a",
            [word(_standing(pair), "reference") for pair in pairs],
            False,
        ),
    ]


def _score_columns(verdict: DatasetVerdict) -> list[Column]:
    """Return a row per data set, each with its own digits, and one of mean ranks."""
    digits = [
        Digits.fitting(float(np.median(scores)), [float(np.ptp(scores))])
        for scores in verdict.scores.T
    ]
    mean_ranks = {model.name: model.mean_rank for model in verdict.ranking}
    columns = [Column("data set", [*verdict.datasets, "mean rank"], False)]
    for name, scores, is_best in zip(
        verdict.names, verdict.scores, verdict.is_best, strict=True
    ):
        cells = [*map(Digits.plain, digits, scores.tolist()), f"{mean_ranks[name]:.2f}"]
        leads = mean_ranks[name] == verdict.ranking[0].mean_rank
        columns.append(
            Column(name, cells, bold=set(np.flatnonzero([*is_best, leads]).tolist()))
        )
    return columns
