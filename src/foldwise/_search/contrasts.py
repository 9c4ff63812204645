"""Weights that turn candidates' scores into a score for each value of one parameter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from foldwise._stats.pair_variances import pair_squares
from foldwise._utils.typing import Floats, Ints

_FEWEST_RESIDUAL_DF = 3
# It takes this many candidates for the other parameters' effects to pass for noise.
_FEWEST_UNADJUSTED = 10


class Contrasts(NamedTuple):
    """A row of weights for each value, with a column for each candidate.

    In a sampled grid, a value may have been drawn with good values of other parameters.
    `variances` are the pair variances from that luck, on `df` degrees of freedom.
    """

    weights: Floats
    variances: Floats
    df: float


def is_balanced(values: Ints, others: Sequence[Ints]) -> bool:
    """Tell whether every value meets the same settings of the others equally often."""
    settings = np.zeros(len(values), dtype=np.intp)
    for codes in others:
        settings = np.unique(
            settings * (codes.max() + 2) + codes + 1, return_inverse=True
        )[1]
    n_settings = settings.max() + 1
    cells, counts = np.unique(values * n_settings + settings, return_counts=True)
    expected = (
        np.bincount(values)[cells // n_settings]
        * np.bincount(settings)[cells % n_settings]
    )
    return bool((counts * len(values) == expected).all())


def plain_means(values: Ints) -> Contrasts:
    """Return the weights of each value's mean, which suit a balanced grid."""
    has_value = _indicators(values)
    weights = has_value / has_value.sum(axis=1, keepdims=True)
    return Contrasts(weights, np.zeros((len(weights),) * 2), np.inf)


def adjusted_means(
    values: Ints, others: Sequence[Ints], means: Floats, is_drawn: bool
) -> Contrasts | None:
    """Return the weights of an additive least-squares fit, or None if none is possible.

    The other parameters are left out of the fit, and count as noise, in two cases:
    there are too few candidates to fit them, or this parameter was drawn at random and
    its ranges happen to coincide with those of another.
    """
    own, n = _indicators(values), len(values)
    design = np.vstack([own, *map(_indicators, others)]).T
    has_room = n - np.linalg.matrix_rank(design) >= _FEWEST_RESIDUAL_DF
    found = _least_squares(design, len(own), means) if has_room else None
    may_ignore_others = (is_drawn or not has_room) and n >= _FEWEST_UNADJUSTED
    if found is None and may_ignore_others and n > len(own):
        return _least_squares(own.T, len(own), means)
    return found


def _least_squares(design: Floats, n_values: int, means: Floats) -> Contrasts | None:
    """Return the contrasts of the first columns, unless the others confound them."""
    inverse = np.linalg.pinv(design.T @ design, 1e-10, hermitian=True) @ design.T
    leverages = np.einsum("ij,ji->i", design, inverse)
    weights, df = inverse[:n_values], round(len(means) - leverages.sum())
    picked_up = weights @ design[:, n_values:]
    if not np.allclose(picked_up, picked_up[0], atol=1e-6):
        return None
    residuals = means - design @ (inverse @ means)
    each = residuals / np.sqrt(np.maximum(1 - leverages, 1e-9))
    pooled = pair_squares(weights) * np.sum(residuals**2) / df
    # The first estimate allows for uneven noise, and the second is steadier.
    return Contrasts(weights, np.maximum(pair_squares(weights * each), pooled), df)


def _indicators(codes: Ints) -> Floats:
    return np.asarray(np.unique(codes)[:, None] == codes, dtype=float)
