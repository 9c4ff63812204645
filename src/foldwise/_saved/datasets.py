"""A comparison over data sets as a document of plain values, and back."""

from typing import cast, get_args

import numpy as np

from foldwise._datasets import DatasetTable, RankTest
from foldwise._options import Options, checked_options
from foldwise._saved import documents
from foldwise._saved.documents import (
    Document,
    entry,
    items,
    matrix,
    optional,
    with_nulls,
)
from foldwise._utils.checks import check_choice, check_names

FORMAT = "foldwise.datasets"


def to_document(table: DatasetTable, options: Options, test: RankTest) -> Document:
    """Return the table and the options, from which all else follows."""
    return {
        "format": FORMAT,
        "format_version": documents.VERSION,
        "versions": dict(table.versions),
        "names": list(table.names),
        "datasets": list(table.datasets),
        "metric": table.metric,
        "greater_is_better": table.greater_is_better,
        "options": {
            key: getattr(options, key) for key in ("reference", "alpha", "adjust")
        },
        "test": test,
        "scores": with_nulls(table.scores),
        "own_wins": with_nulls(table.own_wins),
        "eps": table.eps,
        "run_notes": [note._asdict() for note in table.notes],
    }


def from_document(document: Document) -> tuple[DatasetTable, Options, RankTest]:
    """Read a document back, checking all of it."""
    names = check_names("names", items(document, "names", str))
    datasets, k = tuple(items(document, "datasets", str)), len(names)
    own_wins = optional(matrix, document, "own_wins", k, k)
    if own_wins is not None and not np.isin(own_wins, range(len(datasets) + 1)).all():
        raise ValueError("its own_wins are not counts of its data sets.")
    table = DatasetTable(
        names=names,
        datasets=datasets,
        scores=matrix(document, "scores", k, len(datasets)),
        metric=entry(document, "metric", str),
        greater_is_better=entry(document, "greater_is_better", bool),
        eps=documents.machine_epsilon(document),
        own_wins=None if own_wins is None else own_wins.astype(np.intp),
        notes=documents.notes(document, "run_notes"),
        versions=documents.versions(document),
    )
    check_choice("test", document["test"], get_args(RankTest))
    given = entry(document, "options", dict)
    options = checked_options(
        names, given["reference"], given["alpha"], adjust=given["adjust"]
    )
    return table, options, cast(RankTest, document["test"])
