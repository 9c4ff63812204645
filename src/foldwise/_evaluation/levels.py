"""What the subgroups of a test set and those of splits have in common."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from foldwise._stats.evidence import RowVariances
from foldwise._stats.heterogeneity import p_of_equal_means
from foldwise._stats.rounding import ratio_or_limit
from foldwise._utils.typing import Floats, Ints


class Part(NamedTuple):
    """A tested level, and the independent sources of its models' errors.

    `errors` has a row per model, and a column for each of the `sources`. A source is a
    group, a block of time or a training run, and may be shared with other levels.
    """

    scores: Floats
    found: RowVariances
    n_rows: int
    sources: Ints
    errors: Floats


def p_varies(parts: Sequence[Part], n_models: int) -> Floats:
    """Return each pair's p-value that its difference is the same in all the levels."""
    p_values = np.ones((n_models, n_models))
    for i, j in combinations(range(n_models), 2):
        usable = [part for part in parts if part.found.df[i, j] > 0]
        if len(usable) < 2:
            continue
        gaps, variances, df, sizes = np.transpose(
            [
                (
                    p.scores[i] - p.scores[j],
                    p.found.variances[i, j],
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
    np.fill_diagonal(correlations, 1)
    return correlations
