"""Covariances between models, held as the variance of each pair's difference.

In such a matrix of *pair variances*, entry [i, j] is the variance of model i minus
model j, and [i, i] that of model i alone. In an ordinary covariance matrix, the
variance between two near-copies would be lost to cancellation.
"""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.distance import pdist, squareform

from foldwise._stats.rounding import CHUNK
from foldwise._utils.typing import Floats


def pair_squares(pieces: Floats) -> Floats:
    """Return the sums of squares of the rows of `pieces`, and of their differences."""
    squares: Floats = squareform(pdist(pieces, "sqeuclidean"))
    np.fill_diagonal(squares, np.einsum("ij,ij->i", pieces, pieces))
    return squares


def pair_differences(pieces: Floats) -> Iterator[tuple[int, slice, Floats]]:
    """Yield i, some j >= i, and row i minus those rows. For j = i, it is row i."""
    step = max(1, CHUNK // (8 * pieces.shape[1]))  # A chunk then fits a core's cache.
    for i, row in enumerate(pieces):
        for start in range(i, len(pieces), step):
            values = row - pieces[start : start + step]
            if start == i:
                values[0] = row
            yield i, slice(start, start + step), values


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
