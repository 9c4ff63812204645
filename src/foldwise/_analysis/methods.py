"""The one place where a test is chosen."""

import numpy as np

from foldwise._analysis.screening import Sample
from foldwise._score_table import RowVariances
from foldwise._stats.methods.by_row import ByRow
from foldwise._stats.methods.corrected import CorrectedT
from foldwise._stats.methods.inference import Inference
from foldwise._stats.methods.mcnemar import McNemar
from foldwise._stats.methods.paired_rows import PairedRows, describe
from foldwise._utils.typing import Method


def inference_for(
    sample: Sample, rows: RowVariances | None, method: Method
) -> Inference:
    """Return the test of these scores."""
    design, eps = sample.design, sample.eps
    if method == "corrected" and design.has_splits:
        return CorrectedT(sample.scores, design.ratios, eps)
    if rows is None:
        raise ValueError(
            "The by-row test needs scores per row, and these were recorded per split. "
            'Run compare_estimators with method="by-row".'
        )
    variances = rows.variances[np.ix_(sample.models, sample.models)]
    is_adaptive = design.horizon == "auto"
    if design.has_splits:
        return ByRow(
            sample.scores,
            design.ratios,
            variances,
            rows.df,
            rows.bounds,
            eps,
            is_adaptive,
        )
    description = describe(rows.test, rows.df, design.n_groups is not None, is_adaptive)
    if rows.test == "mcnemar":
        return McNemar(sample.means, variances, design.size or 0, description)
    return PairedRows(sample.means, variances, rows.bounds, eps, description)
