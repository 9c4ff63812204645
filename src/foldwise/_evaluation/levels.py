"""What the subgroups of a test set and those of splits have in common."""

import math
import warnings
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from foldwise._evaluation.test_rows import Holdout
from foldwise._evaluation.variables import Levels
from foldwise._evaluation.variances import MeasuredMetric
from foldwise._records.score_table import Level, Variable
from foldwise._scoring.closed_forms import basis_of
from foldwise._stats.evidence import RowVariances
from foldwise._stats.heterogeneity import p_of_equal_means
from foldwise._stats.rounding import ratio_or_limit
from foldwise._stats.units import Units
from foldwise._utils.typing import Floats, Ints

UNDEFINED = "the metric is undefined"
_FEWEST_ROWS = 5


class Part(NamedTuple):
    """A tested level, and the independent sources of its models' errors.

    `errors` has a row per model, and a column for each of the `sources`. A source is a
    group, a block of time or a training run, and may be shared with other levels.
    `extent` is the level's share of the weight that a total sums over, and 1 for any
    other metric.
    `shared` is the part of each pair's variance that comes from those sources.
    """

    scores: Floats
    found: RowVariances
    n_rows: int
    sources: Ints
    errors: Floats
    extent: float = 1
    shared: Floats | None = None


def variables(
    by: Levels, counted: Ints, n_models: int, measure: Callable[[Ints], Part]
) -> tuple[Variable, ...]:
    """Return the comparison within each level, on those rows that are `counted`.

    `measure` tests some rows, or raises ValueError with the reason why it cannot.
    """
    found = []
    for variable, (labels, codes) in by.items():
        order = counted[np.argsort(codes[counted], kind="stable")]
        levels, parts = [], []
        ends = np.cumsum(np.bincount(codes[counted], minlength=len(labels)))
        for label, rows in zip(labels, np.split(order, ends[:-1]), strict=True):
            try:
                # A level on which the metric fails records why, so warnings are noise.
                with warnings.catch_warnings(action="ignore"):
                    part = measure(rows)
            except ValueError as error:
                levels.append(Level(label, len(rows), reason=str(error)))
            else:
                levels.append(
                    Level(
                        label,
                        len(rows),
                        part.scores,
                        part.found,
                        share=float(part.extent),
                    )
                )
                parts.append(part)
        found.append(Variable(variable, tuple(levels), _p_varies(parts, n_models)))
    return tuple(found)


def check_size(units: Units, rows: Ints) -> None:
    """Refuse a level with too few of these units."""
    if len(rows) < _FEWEST_ROWS:
        raise ValueError("too few rows")
    own = units.subset(rows)
    if own.count < 2 * (own.horizon if isinstance(own.horizon, int) else 1):
        raise ValueError(f"too few {own.kind}s")


def check_defined(measured: MeasuredMetric, holdout: Holdout) -> None:
    """Refuse a level on which the metric means nothing."""
    metric = measured.metric
    is_defined = all(math.isfinite(m.score) for m in measured.measurements.values())
    needs_classes = not is_defined or basis_of(metric, holdout.y) != "all rows"
    is_for_classes = metric is not None and metric.is_for_classes
    if needs_classes and is_for_classes and len(holdout.class_sizes) == 1:
        raise ValueError("only one class")
    if not is_defined:
        raise ValueError(UNDEFINED)


def _p_varies(parts: Sequence[Part], n_models: int) -> Floats:
    """Return each pair's p-value that its difference is the same in all the levels.

    A total is compared per row, since a larger level would have a larger total anyway.
    """
    p_values = np.ones((n_models, n_models))
    for i, j in combinations(range(n_models), 2):
        usable = [part for part in parts if part.found.df[i, j] > 0]
        if len(usable) < 2:
            continue
        gaps, variances, df, sizes = np.transpose(
            [
                (
                    (p.scores[i] - p.scores[j]) / p.extent,
                    p.found.variances[i, j] / p.extent**2,
                    min(p.found.df[i, j], p.n_rows - 1),
                    p.n_rows,
                )
                for p in usable
            ]
        )
        p_values[i, j] = p_values[j, i] = p_of_equal_means(
            gaps, variances, df, sizes, _correlations(usable, i, j)
        )
    return p_values


def _correlations(parts: Sequence[Part], i: int, j: int) -> Floats | None:
    """Return how model i minus j correlates between levels, or None if it cannot."""
    sources = np.concatenate([part.sources for part in parts])
    if not len(sources) or np.bincount(sources).max() == 1:
        return None
    levels = np.repeat(np.arange(len(parts)), [len(part.sources) for part in parts])
    errors = np.concatenate([part.errors[i] - part.errors[j] for part in parts])
    matrix = sparse.csr_array((errors, (levels, sources)))
    products = (matrix @ matrix.T).toarray()
    sizes = np.sqrt(np.diag(products))
    correlations = ratio_or_limit(products, np.outer(sizes, sizes))
    roots = np.sqrt([1 if p.shared is None else p.shared[i, j] for p in parts])
    correlations *= np.outer(roots, roots)
    np.fill_diagonal(correlations, 1)
    return correlations
