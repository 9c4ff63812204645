"""The variance of a method's mean over training runs, on one test set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._stats.evidence import Evidence, Resamples, RowVariances
from foldwise._stats.few_units import Support
from foldwise._stats.rounding import ratio_or_limit
from foldwise._utils.typing import Floats, Ints


def mean_over_runs(values: Floats, owners: Ints) -> Floats:
    """Average the rows of `values` that have the same owner."""
    return np.array([values[owners == i].mean(axis=0) for i in range(owners.max() + 1)])


def spread_over_runs(evidence: Evidence, scores: Floats, owners: Ints) -> RowVariances:
    """Return the methods' pair variances, from the evidence and scores of their runs.

    The test rows and the runs each add a variance. Both parts hold the noise of single
    cells, a run's luck on one row, which must be counted once only.
    """
    n_runs = np.bincount(owners)
    rows = _of_methods(evidence, owners).spread()
    residuals = replace(evidence, influences=_residuals(evidence.influences, owners))
    if (resamples := evidence.resamples) is not None:
        resamples = resamples._replace(scores=_residuals(resamples.scores, owners))
    own = replace(residuals, resamples=resamples).at_the_estimate().variances
    divisor = np.maximum(n_runs * (n_runs - 1), 1)
    cells = np.bincount(owners, np.diag(own)) / divisor
    runs = np.bincount(owners, _residuals(scores, owners) ** 2) / divisor
    variances = rows.variances + _of_pairs(np.maximum(runs - cells, 0))
    # Satterthwaite's degrees of freedom, at most those of all the parts together.
    doubt = ratio_or_limit(rows.variances**2, rows.df) + _of_pairs(
        runs**2 / np.maximum(n_runs - 1, 1)
    )
    df = np.clip(
        ratio_or_limit(variances**2, doubt), 1, rows.df + _of_pairs(n_runs - 1)
    )
    is_plain = (_of_pairs(runs) == 0) | (rows.df == 0)
    df = np.where(is_plain, rows.df, df)
    terms = rows.terms and rows.terms.where_needed(variances)
    return replace(rows, variances=variances, df=df, terms=terms)


def _residuals(values: Floats, owners: Ints) -> Floats:
    return np.asarray(values - mean_over_runs(values, owners)[owners])


def _of_methods(evidence: Evidence, owners: Ints) -> Evidence:
    """Average each method's runs. The run with the fewest units behind it counts."""

    def weakest(supports: Sequence[Support]) -> list[Support]:
        runs = (np.flatnonzero(owners == i).tolist() for i in range(owners.max() + 1))
        return [min((supports[r] for r in own), key=lambda s: s.df) for own in runs]

    if (resamples := evidence.resamples) is not None:
        scores, units, supports = resamples
        resamples = Resamples(mean_over_runs(scores, owners), units, weakest(supports))
    return replace(
        evidence,
        influences=mean_over_runs(evidence.influences, owners),
        supports=weakest(evidence.supports),
        span=np.max(evidence.span),
        resamples=resamples,
    )


def _of_pairs(values: Any) -> Floats:
    """Return each pair's sum of two values, with a model's own on the diagonal."""
    return np.asarray(np.add.outer(values, values) - np.diag(values))
