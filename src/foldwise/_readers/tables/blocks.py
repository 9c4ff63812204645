"""Finite scores on shared blocks, for ANOVA and Tukey's test."""

from typing import Any, NamedTuple

import numpy as np

from foldwise._notes import Note
from foldwise._readers.tables.scores import read_scores
from foldwise._utils.checks import as_sizes, check_finite, check_flag
from foldwise._utils.typing import Floats


class Blocks(NamedTuple):
    """Scores of shape (models, blocks). `r_bar` is 0 for independent blocks."""

    names: tuple[str, ...]
    scores: Floats
    eps: float
    r_bar: float
    notes: tuple[Note, ...] = ()


def read_blocks(table: Any, n_train: Any, n_test: Any, independent: bool) -> Blocks:
    """Read a table with a row per block, and how the blocks relate."""
    sheet = read_scores(table, "block")
    scores = sheet.only("scores")
    for name, row in zip(sheet.names, scores, strict=True):
        check_finite(f"scores[{name!r}]", row, "block")
    r_bar = _overlap(
        sheet.sizes(n_train), sheet.sizes(n_test), independent, scores.shape[1]
    )
    return Blocks(sheet.names, scores, sheet.eps, r_bar, sheet.notes)


def _overlap(n_train: Any, n_test: Any, independent: bool, n_blocks: int) -> float:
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
    train, test = (
        as_sizes("n_train", n_train, n_blocks),
        as_sizes("n_test", n_test, n_blocks),
    )
    return float(np.mean(test / train))
