"""The scores that the published tests take: two lists, a table or a comparison."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foldwise._records.score_table import Design
from foldwise._score_tables import summary_rows
from foldwise._score_tables.assemble import ScoreSheet, assemble
from foldwise._score_tables.columns import RawColumn, index_columns
from foldwise._score_tables.roles import Roles, check_splits
from foldwise._score_tables.scores import read_scores
from foldwise._utils.checks import check_finite, check_flag
from foldwise._utils.frames import aligned
from foldwise._verdict.analysis import Analysis


def read_two(first: tuple[str, Any], second: tuple[str, Any]) -> ScoreSheet:
    """Read two models' scores, each given with the name of its argument."""
    values, notes = aligned([first, second])
    a, b = (
        RawColumn.read(n, n, v)
        for (n, _), v in zip((first, second), values, strict=True)
    )
    if len(a.numbers) != len(b.numbers):
        raise ValueError(
            f"{a.name} and {b.name} must have the same length, one score per split; "
            f"got {len(a.numbers)} and {len(b.numbers)}."
        )
    index = index_columns(values[0]) or index_columns(values[1])
    kept, by_label = summary_rows.by_label([a, b], index, "split", Roles([]))
    if np.count_nonzero(kept) < 2:
        raise ValueError(
            f"{a.name} and {b.name} must cover at least two splits, to estimate a "
            f"variance; got {np.count_nonzero(kept)}."
        )
    scores = [a.on_rows(kept), b.on_rows(kept)]
    roles = Roles(scores, kept=kept, notes=[*notes, *by_label])
    if index:  # Plain lists are never inspected.
        check_splits(roles, [level.on_rows(kept) for level in index])
        numbers = np.array([column.numbers for column in scores])
        summary_rows.check_unlabelled(numbers, "split")
    return assemble(roles, "split", None, are_guessed=False)


def read_blocks(
    table: Any, n_train: ArrayLike | None, n_test: ArrayLike | None, independent: bool
) -> tuple[ScoreSheet, float]:
    """Read a table with a row per block, and return it with their r_bar."""
    sheet = read_scores(table, "block")
    scores = sheet.only("scores")
    for name, row in zip(sheet.names, scores, strict=True):
        check_finite(f"scores[{name!r}]", row, "block")
    n_given = (n_train is not None) + (n_test is not None)
    if check_flag("independent", independent):
        if n_given:
            raise ValueError(
                "Pass either n_train and n_test, or independent=True, not both."
            )
        return sheet, 0.0
    if n_given < 2:
        raise ValueError(
            "Say how the blocks relate. If they are cross-validation splits of one "
            "data set, their training sets overlap: pass both n_train and n_test, and "
            "the test is corrected for that. If they share no data, as separate "
            "queries or data sets do, pass independent=True for the textbook test."
        )
    sizes = sheet.sizes(n_train), sheet.sizes(n_test)
    return sheet, Design.from_sizes(*sizes, scores.shape[1]).r_bar


def blocks_of(analysis: Analysis, member: str) -> ScoreSheet:
    """Return a comparison's scores, if they suit the test that `member` names."""
    sample, standings = analysis.sample, analysis.standings
    if not sample.design.has_splits:
        raise ValueError(
            f"{member}() needs scores on several splits, and these models were scored "
            'on one test set. Read pairs, best with adjust="max-t".'
        )
    if sample.stopped:
        raise ValueError(
            f"{member}() needs every model on every split, and a race stopped some. "
            "Read pairs, or compare with race=False."
        )
    scores = {analysis.metric: standings.scores}
    splits = list(map(str, standings.splits))
    return ScoreSheet(sample.names, scores, splits, standings.eps, ())


def about_blocks(n_models: int, n_blocks: int, r_bar: float) -> str:
    """Return what was tested, as in "3 models on 4 independent blocks"."""
    blocks = "splits, corrected for their overlap" if r_bar else "independent blocks"
    return f"{n_models:,} models on {n_blocks:,} {blocks}"
