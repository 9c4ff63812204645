"""The test that some recorded scores get."""

from dataclasses import replace

import numpy as np

from foldwise._records.score_table import Design
from foldwise._stats.by_row import ByRow
from foldwise._stats.corrected import CorrectedT
from foldwise._stats.differences import least_df
from foldwise._stats.evidence import RowVariances
from foldwise._stats.inference import Inference, Widened
from foldwise._stats.mcnemar import McNemar
from foldwise._stats.paired_rows import DeLong, PairedRows, describe
from foldwise._stats.standings import Standings
from foldwise._utils.typing import Method


def inference_for(
    standings: Standings,
    design: Design,
    found: RowVariances | None,
    method: Method,
    in_time: RowVariances | None = None,
) -> Inference:
    """Return the test of these scores. `in_time` is for a test set that has dates."""
    if not design.has_splits:
        assert found is not None
        named = _on_one_test_set(standings, design, found)
        if in_time is None:
            return named
        dated = replace(design, horizon="auto")
        return Widened(named, _on_one_test_set(standings, dated, in_time))
    scores, eps = standings.scores, standings.eps
    corrected = CorrectedT(scores, design.ratios, eps)
    if found is None and method == "by-row":
        raise ValueError(
            "The by-row test needs a score for each row, and these were recorded per "
            'split. Pass method="by-row" to compare_estimators or compare_search.'
        )
    if found is None or method == "corrected":
        return corrected
    found, is_forward = found.of_models(standings.models), design.horizon is not None
    by_row = ByRow(scores, design.ratios, found, eps, is_forward)
    if method == "by-row" or design.prefers_rows:
        return by_row
    return Widened(corrected, by_row)


def _on_one_test_set(
    standings: Standings, design: Design, found: RowVariances
) -> Inference:
    found, is_adaptive = found.of_models(standings.models), design.horizon == "auto"
    by_group = design.n_groups is not None
    description = describe(found.test, least_df(found.df), by_group, is_adaptive)
    if found.test == "mcnemar":
        return McNemar(standings.means, found, design.size or 0, description)
    kind = DeLong if found.test == "delong" and np.isinf(found.df).all() else PairedRows
    return kind(standings.means, found, standings.eps, description)
