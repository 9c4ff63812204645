"""Scores from the user, read into one row per model."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from foldwise._stats.ttest import mean_ratio, precision_of
from foldwise._utils.checks import (
    as_sizes,
    as_vector,
    check_finite,
    check_flag,
    check_names,
)
from foldwise._utils.typing import Floats


class NamedScores(NamedTuple):
    """Scores of shape (models, splits), and the precision that they came in."""

    names: tuple[str, ...]
    scores: Floats
    eps: float


def has_named_columns(table: object) -> bool:
    """Tell whether `table` is a dict or a data frame."""
    return isinstance(table, Mapping) or hasattr(table, "columns")


def column_labels(table: Any) -> list[Any]:
    """Return the keys of a dict or the columns of a data frame."""
    return list(table if isinstance(table, Mapping) else table.columns)


def read_columns(table: Any, unit: str = "split") -> NamedScores:
    """Read a dict of columns or a data frame. Scores may be NaN."""
    labels = column_labels(table)
    names = check_names("scores", labels)
    columns = [table[label] for label in labels]
    rows = [
        as_vector(f"scores[{name!r}]", column)
        for name, column in zip(names, columns, strict=True)
    ]
    for name, row in zip(names, rows, strict=True):
        if len(row) != len(rows[0]):
            raise ValueError(
                f"scores has columns of unequal length: {len(rows[0])} for "
                f"{names[0]!r} and {len(row)} for {name!r}. Score every model on the "
                f"same {unit}s."
            )
    if len(rows[0]) < 2:
        raise ValueError(f"scores must cover at least two {unit}s; got {len(rows[0])}.")
    return NamedScores(names, np.array(rows), precision_of(*columns))


def read_blocks(table: Any) -> NamedScores:
    """Read finite scores with a row per block and a column per model."""
    if not has_named_columns(table):
        table = _columns_by_position(table)
    read = read_columns(table, "block")
    for name, row in zip(read.names, read.scores, strict=True):
        check_finite(f"scores[{name!r}]", row, "block")
    return read


def _columns_by_position(table: Any) -> dict[int, Any]:
    is_nested = isinstance(table, Sequence | np.ndarray) and np.iterable(table)
    if not (is_nested and all(np.ndim(row) == 1 for row in table)):
        raise ValueError(
            "scores must be a two-dimensional table, with a row per block and a column "
            "per model: an array, nested lists, a data frame or a dict of columns."
        )
    for position, row in enumerate(table):
        if len(row) != len(table[0]):
            raise ValueError(
                f"scores is ragged: row {position} has {len(row)} scores and row 0 has "
                f"{len(table[0])}. Every block needs one score per model."
            )
    return dict(enumerate(np.asanyarray(table).T))


def overlap_ratio(n_train: Any, n_test: Any, independent: bool, n_blocks: int) -> float:
    """Return r_bar for overlapping splits, and 0 for independent blocks."""
    n_given = (n_train is not None) + (n_test is not None)
    if check_flag("independent", independent):
        if n_given:
            raise ValueError(
                "Pass either n_train and n_test, or independent=True, not both."
            )
        return 0.0
    if n_given < 2:
        raise ValueError(
            "Say how the blocks relate. If they are cross-validation splits of one "
            "data set, their training sets overlap: pass both n_train and n_test, and "
            "the test is corrected for that. If they share no data, as separate "
            "queries or data sets do, pass independent=True for the textbook test."
        )
    return mean_ratio(
        as_sizes("n_train", n_train, n_blocks), as_sizes("n_test", n_test, n_blocks)
    )
