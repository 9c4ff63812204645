"""Arithmetic that loses no digits to rounding, overflow or cancellation.

Covariances between models are held as *pair variances*. In such a matrix, entry [i, j]
is the variance of model i minus model j, and [i, i] that of model i alone. In an
ordinary covariance matrix, the variance between two near-copies would be lost.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import pdist, squareform

from foldwise._utils.typing import Floats

EPS = float(np.finfo(np.float64).eps)

# Rounding alone moves a difference by up to about 2.4 eps times the largest score.
# Left in, that noise can reach any t, so everything below this multiple counts as 0.
_ROUNDING_MARGIN = 16

# The most numbers that one temporary array may hold: 8 MB.
CHUNK = 2**20


def precision(is_single: bool) -> float:
    """Return the machine epsilon of float32 or of float64."""
    return float(np.finfo(np.float32).eps) if is_single else EPS


def rounding_noise(largest_score: Floats | float, eps: float) -> Any:
    """Return the size below which a difference of such scores means nothing."""
    return _ROUNDING_MARGIN * eps * largest_score


def without_noise(values: Floats | float, noise: Floats | float) -> Floats:
    """Set values to zero where rounding can explain them."""
    return np.where(np.abs(values) <= noise, 0.0, values)


def binary_scale(largest_score: Floats | float) -> Any:
    """Return a power of two near the scores: an exact unit in which squares fit.

    The error of a model that diverged can be too large to square.
    """
    return np.ldexp(1.0, np.frexp(largest_score)[1] - 1)


def sample_std(scores: Floats) -> Floats:
    """Return the sample standard deviation of each row's scores, ignoring NaN."""
    unit = binary_scale(np.nanmax(np.abs(scores), axis=1))
    std: Floats = np.nanstd(scores / unit[:, None], axis=1, ddof=1) * unit
    return std


def ratio_or_limit(numerator: ArrayLike, denominator: ArrayLike) -> Floats:
    """Divide, taking 0 / 0 as 0 and any other x / 0 as a signed infinity."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(numerator == 0, 0.0, np.divide(numerator, denominator))


# With more rows than this, matrix products are quicker than subtracting every pair.
_MOST_SUBTRACTED = 32
# Expanding a power of a - b loses digits if a and b are close, compared with their
# distance from the origin. At this ratio of squares, a fourth power keeps eight digits.
_CLOSEST = 1e-4


def pair_squares(pieces: Floats) -> Floats:
    """Return the sums of squares of the rows of `pieces`, and of their differences."""
    if len(pieces) <= _MOST_SUBTRACTED:
        squares: Floats = squareform(pdist(pieces, "sqeuclidean"))
    else:
        (squares,) = _by_expansion(pieces, lambda _, __, squares: [squares])
    np.fill_diagonal(squares, np.einsum("ij,ij->i", pieces, pieces))
    return squares


def pair_shapes(pieces: Floats) -> Floats:
    """Return S = sum(x^2), sum(x^3) / S^1.5 and sum(x^4) / S^2 in the same way."""
    shapes = _by_expansion(pieces, _expanded_shapes)
    for i, row in enumerate(pieces):
        unit = ratio_or_limit(row, np.linalg.norm(row))
        shapes[:, i, i] = row @ row, unit**2 @ unit, unit**2 @ unit**2
    return shapes


def _by_expansion(pieces: Floats, sums_of: Callable[..., list[Floats]]) -> Floats:
    """Return matrices of sums over each pair's differences, from products of rows.

    One row serves as the origin, which is exact for its own pairs. Pairs that are too
    close for that origin are taken again, around one of their own rows.
    """
    matrices, is_open = None, np.ones((len(pieces),) * 2, dtype=bool)
    while is_open.any():
        origin = is_open.sum(axis=1).argmax()
        near = np.union1d(np.flatnonzero(is_open[origin]), [origin])
        rows, cells = pieces[near], np.ix_(near, near)
        rows -= pieces[origin]
        norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        rows /= np.where(norms, norms, 1)[:, None]
        apart = np.add.outer(norms**2, norms**2)
        squares = np.maximum(apart - 2 * np.outer(norms, norms) * (rows @ rows.T), 0)
        is_done = (squares >= _CLOSEST * apart) | np.eye(len(near), dtype=bool)
        is_done[near == origin] = is_done[:, near == origin] = True
        sums = sums_of(rows, norms, squares)
        if matrices is None:
            matrices = np.zeros((len(sums), *is_open.shape))
        for matrix, new in zip(matrices, sums, strict=True):
            matrix[cells] = np.where(is_open[cells], new, matrix[cells])
        is_open[cells] &= ~is_done
    return np.asarray(matrices)


def _expanded_shapes(units: Floats, norms: Floats, squares: Floats) -> list[Floats]:
    """Apply the binomial theorem to rows that are given as `norms` times `units`."""
    a = norms[:, None] / np.sqrt(np.where(squares, squares, np.inf))
    b, powers = a.T, units * units
    two_one, two_two = powers @ units.T, powers @ powers.T
    powers *= units
    thirds = a**2 * (a * np.diag(two_one)[:, None] - 3 * b * two_one)
    fourths = a**3 * (a * np.diag(two_two)[:, None] - 4 * b * (powers @ units.T))
    fourths += fourths.T + 6 * (a * b) ** 2 * two_two
    return [squares, thirds - thirds.T, fourths]


def points_at_distances(variances: Floats) -> Floats:
    """Return a point per model, whose squared distances are nearest to `variances`."""
    squares = np.where(np.isfinite(variances), variances, 0.0)
    np.fill_diagonal(squares, 0)
    centres = squares.mean(axis=0)
    products = (centres + centres[:, None] - squares - centres.mean()) / 2
    values, vectors = np.linalg.eigh(products)
    # Unlike the eigenvectors, the symmetric root is the same with every LAPACK.
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
    # Each axis gets its own random draws, which must not follow the models' order.
    axes = np.lexsort((np.diag(variances), np.sort(squares).sum(axis=1)))
    return np.asarray(root[:, axes])
