"""The variance of a method's mean over training runs, on one test set."""

from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._stats.evidence import Evidence, Spread
from foldwise._stats.rounding import ratio_or_limit
from foldwise._utils.typing import Floats, Ints


def mean_over_runs(values: Floats, owners: Ints) -> Floats:
    """Average the rows of `values` that have the same owner."""
    return np.array([values[owners == i].mean(axis=0) for i in range(owners.max() + 1)])


def spread_over_runs(evidence: Evidence, scores: Floats, owners: Ints) -> Spread:
    """Return the methods' pair variances, from the evidence and scores of their runs.

    The test rows and the runs each add a variance. Both parts hold the noise of single
    cells, a run's luck on one row, which must be counted once only.
    """
    n_runs, means = np.bincount(owners), mean_over_runs(evidence.deviations, owners)
    weakest = [
        min(
            (evidence.supports[run] for run in np.flatnonzero(owners == i).tolist()),
            key=lambda s: s.df,
        )
        for i in range(len(n_runs))
    ]
    rates = None if evidence.hit_rates is None else mean_over_runs(scores, owners)
    rows = replace(
        evidence, deviations=means, supports=weakest, hit_rates=rates
    ).spread()
    residuals = replace(
        evidence, deviations=evidence.deviations - means[owners], hit_rates=None
    )
    divisor = np.maximum(n_runs * (n_runs - 1), 1)
    cells = np.bincount(owners, np.diag(residuals.spread().variances)) / divisor
    runs = (
        np.bincount(owners, (scores - mean_over_runs(scores, owners)[owners]) ** 2)
        / divisor
    )
    variances = rows.variances + _of_pairs(np.maximum(runs - cells, 0))
    # Satterthwaite's degrees of freedom, at most those of all the parts together.
    doubt = ratio_or_limit(rows.variances**2, rows.df) + _of_pairs(
        runs**2 / np.maximum(n_runs - 1, 1)
    )
    df = np.clip(
        ratio_or_limit(variances**2, doubt), 1, rows.df + _of_pairs(n_runs - 1)
    )
    is_plain = (_of_pairs(runs) == 0) | (rows.df == 0)
    return Spread(variances, np.where(is_plain, rows.df, df), rows.is_replaced)


def _of_pairs(values: Any) -> Floats:
    """Return each pair's sum of two values, with a model's own on the diagonal."""
    return np.asarray(np.add.outer(values, values) - np.diag(values))
