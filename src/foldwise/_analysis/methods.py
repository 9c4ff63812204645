"""The one place where a test is chosen."""

import numpy as np

from foldwise._metrics.closed_forms import FormKind
from foldwise._score_table import Design, RowTest, RowVariances
from foldwise._stats.evidence import Units
from foldwise._stats.methods.by_row import ByRow
from foldwise._stats.methods.corrected import CorrectedT
from foldwise._stats.methods.inference import Inference
from foldwise._stats.methods.mcnemar import McNemar
from foldwise._stats.methods.paired_rows import PairedRows, describe
from foldwise._stats.standings import Standings
from foldwise._utils.typing import Method


def choose_row_test(form: FormKind | None, units: Units) -> RowTest:
    """Return the test on one test set, for a metric with this kind of formula."""
    if form is None:
        return "bootstrap"
    if units.horizon is not None:
        return "diebold-mariano"
    if form == "share of hits" and units.are_rows and units.weights is None:
        return "mcnemar"
    if form == "ranking":
        return "delong"
    return "delta" if form == "function of means" else "paired-t"


def has_normal_reference(test: RowTest, units: Units) -> bool:
    """Tell whether the published test refers its statistic to the normal."""
    return test in ("mcnemar", "delong") and units.are_rows


def inference_for(
    standings: Standings, design: Design, found: RowVariances | None, method: Method
) -> Inference:
    """Return the test of these scores."""
    scores, eps = standings.scores, standings.eps
    if method == "corrected" and design.has_splits:
        return CorrectedT(scores, design.ratios, eps)
    if found is None:
        raise ValueError(
            "The by-row test needs scores per row, and these were recorded per split. "
            'Run compare_estimators with method="by-row".'
        )
    variances = found.variances[np.ix_(standings.models, standings.models)]
    is_adaptive = design.horizon == "auto"
    if design.has_splits:
        return ByRow(
            scores, design.ratios, variances, found.df, found.bounds, eps, is_adaptive
        )
    by_group = design.n_groups is not None
    description = describe(found.test, found.df, by_group, is_adaptive)
    if found.test == "mcnemar":
        return McNemar(standings.means, variances, design.size or 0, description)
    return PairedRows(standings.means, variances, found.bounds, eps, description)
