"""A table of scores, or a comparison on each data set, as a DatasetTable."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foldwise._datasets.rank_tests import DatasetTable
from foldwise._score_tables.assemble import directions_of, unknown_direction
from foldwise._score_tables.scores import read_scores
from foldwise._utils.messages import Note, listing, quoted, warn_of, warn_of_cautions
from foldwise._utils.typing import Ints
from foldwise._verdict.analysis import Analysis


def table_of_scores(
    results: Any, columns: Any, metric: str | None, greater_is_better: bool | None
) -> DatasetTable:
    """Read a wide or a long table."""
    sheet = read_scores(results, "data set", "results", metric, columns)
    if greater_is_better is None:
        greater_is_better = sheet.greater_is_better
    if metric is None and len(sheet.metrics) > 1:
        raise ValueError(
            f"results holds {quoted(sheet.metrics)}. Choose one with metric=."
        )
    metric, scores = next(iter(sheet.metrics.items()))
    is_greater, notes = directions_of((), {metric: scores}, greater_is_better)[metric]
    if is_greater is None:
        raise ValueError(unknown_direction(metric))
    warn_of_cautions(notes)
    return DatasetTable(
        sheet.names,
        tuple(sheet.row_names),
        scores,
        metric,
        is_greater,
        sheet.eps,
        notes=(*sheet.notes, *notes),
    )


def table_of_analyses(
    analyses: Mapping[str, Analysis], greater_is_better: bool | None
) -> DatasetTable:
    """Take each model's mean, and its significant wins, from each data set."""
    kinds: dict[tuple[str, bool], list[str]] = {}
    for dataset, analysis in analyses.items():
        kinds.setdefault((analysis.metric, analysis.sample.sign > 0), []).append(
            dataset
        )
    if len(kinds) > 1:
        uses = listing(
            f"{name} ({'higher' if is_greater else 'lower'} is better) for "
            f"{quoted(where, 3)}"
            for (name, is_greater), where in kinds.items()
        )
        raise ValueError(
            f"results mixes metrics: {uses}. Choose one that all have, with metric=."
        )
    ((metric, is_greater),) = kinds
    if greater_is_better not in (None, is_greater):
        raise ValueError(
            f"greater_is_better={greater_is_better!r} contradicts the comparisons, "
            "which know their own direction. Leave it out."
        )
    names = tuple(
        dict.fromkeys(name for a in analyses.values() for name in a.table.names)
    )
    scores = np.full((len(names), len(analyses)), np.nan)
    own_wins = np.zeros((len(names),) * 2, dtype=np.intp)
    for column, analysis in enumerate(analyses.values()):
        rows = np.array([names.index(name) for name in analysis.sample.names])
        scores[rows, column] = analysis.standings.comparable_means
        own_wins[np.ix_(rows, rows)] += _wins(analysis)
    eps = max(analysis.table.eps for analysis in analyses.values())
    return DatasetTable(
        names,
        tuple(analyses),
        scores,
        metric,
        is_greater,
        eps,
        own_wins,
        _inherited(analyses),
    )


def _wins(analysis: Analysis) -> Ints:
    tests, k = analysis.pair_tests, len(analysis.sample.names)
    wins, a, b = np.zeros((k, k), dtype=np.intp), tests.layout.a, tests.layout.b
    wins[a, b] = tests.columns["winner"] == tests.columns["a"]
    wins[b, a] = tests.columns["winner"] == tests.columns["b"]
    return wins


def _inherited(analyses: Mapping[str, Analysis]) -> tuple[Note, ...]:
    """Return what a reader should know of the data sets' own comparisons."""
    notes = []
    if raced := [
        name for name, analysis in analyses.items() if analysis.sample.stopped
    ]:
        finding = (
            f"A race stopped some models on {quoted(raced)}, so their scores there "
            "rest on a few splits."
        )
        advice = "Each is the best mean plus its gap. For a benchmark, use race=False."
        notes += warn_of([Note("caution", finding, advice)])
    if doubtful := [
        n for n, a in analyses.items() if any(x.kind != "remark" for x in a.notes)
    ]:
        finding = f"The comparisons on {quoted(doubtful)} have notes of their own."
        notes.append(Note("remark", finding))
    return tuple(notes)
