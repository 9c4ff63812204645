"""The rule of a race by row, against the formula in docs/methods.md."""

import numpy as np
import pytest
from scipy import stats

from foldwise._search.race import Gaps, StoppingRule
from foldwise._stats.inference import Differences


@pytest.mark.parametrize(("factor", "stops"), [(0.98, False), (1.02, True)])
@pytest.mark.parametrize(("of_splits", "of_rows"), [(0.02, 0.01), (0.001, 0.02)])
def test_a_model_stops_once_it_cannot_lead(factor, stops, of_splits, of_rows):
    reach = stats.norm.isf(0.2 / 2) * max(of_splits, of_rows) * np.sqrt(1 / 2 - 1 / 30)
    gaps = factor * reach + of_splits / np.sqrt(2) * np.array([1, -1])
    scores = np.array([[1, 1], 1 - gaps])
    undecided = Differences(np.array([0, gaps.mean()]), np.array([0, 1.0]), 99)

    def behind(anchor):
        observed = Gaps.corrected(scores, anchor, 0.25, 1e-16)
        return observed.by_row(undecided, np.array([0, of_rows**2]))

    rule = StoppingRule(n_models=10, n_splits=30, r_bar=0.25, alpha=0.05)
    _, found = rule.stops(scores, behind, None, np.ones(2, dtype=bool))
    assert list(found) == [False, stops]
