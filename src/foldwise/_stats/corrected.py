"""Nadeau and Bengio's corrected t-test, for many pairs of models at once."""

from functools import cached_property

import numpy as np

from foldwise._stats.arithmetic import (
    CHUNK,
    binary_scale,
    pair_squares,
    ratio_or_limit,
    rounding_noise,
    without_noise,
)
from foldwise._stats.inference import Description, Differences, Inference
from foldwise._utils.typing import Bools, Floats, Ints


def variance_factor(n_splits: Ints | int, r_bar: Floats | float) -> Floats:
    """Return the variance of a mean over splits, per unit of variance between them.

    This is the whole correction. Independent splits would give ``1 / n_splits``.
    """
    return np.asarray(1 / n_splits + r_bar)


def paired_moments(
    scores: Floats, a: Ints, b: Ints, eps: float
) -> tuple[Floats, Floats]:
    """Return the mean and the spread of rows `a` minus rows `b`, in bounded memory."""
    largest = np.abs(scores).max(axis=1)
    mean, std = np.empty(len(a)), np.empty(len(a))
    step = max(1, CHUNK // scores.shape[1])
    for start in range(0, len(a), step):
        part = slice(start, start + step)
        size = np.maximum(largest[a[part]], largest[b[part]])
        unit, noise = binary_scale(size), rounding_noise(size, eps)
        differences = (scores[a[part]] - scores[b[part]]) / unit[:, None]
        mean[part] = without_noise(differences.mean(axis=1) * unit, noise)
        std[part] = without_noise(differences.std(axis=1, ddof=1) * unit, noise)
    return mean, std


def variances_of_sums(
    weights: Floats, deviations: Floats, n_splits: Ints, r_bar: float
) -> tuple[Floats, Floats]:
    """Return the corrected pair variances of weighted sums of models, and their df.

    A model has `n_splits` deviations, and zeros for the splits that it did not get.
    If all have every split, this is the corrected t-test of each sum.
    """

    def corrected(some: Bools) -> Floats:
        m = n_splits[some]
        spread = weights[:, some] / np.sqrt(m - 1)
        of_mean = pair_squares(spread / np.sqrt(m) @ deviations[some])
        return of_mean + r_bar * pair_squares(spread @ deviations[some])

    counts = np.unique(n_splits)
    parts = np.array([corrected(n_splits == m) for m in counts])
    # Satterthwaite's rule, with a part for the models of each number of splits.
    shares = ratio_or_limit(parts, parts.sum(axis=0))
    df = ratio_or_limit(1, np.tensordot(1 / (counts - 1), shares**2, 1))
    return corrected(n_splits > 0), np.minimum(df, counts.max() - 1)


class CorrectedT(Inference):
    """The test on scores of shape (models, splits).

    A model that a race stopped has NaN for its later splits, and a pair is tested on
    the splits that both models have.
    """

    def __init__(self, scores: Floats, ratios: Floats, eps: float) -> None:
        self._scores, self._ratios, self._eps = scores, ratios, eps
        self._n_splits = np.isfinite(scores).sum(axis=1)
        self.description = Description(
            "corrected",
            "corrected resampled t-test",
            "corrected t-test",
            "Nadeau and Bengio, 2003",
            len(ratios) - 1,
            "Bayesian correlated t-test",
        )

    def moments(self, a: Ints, b: Ints) -> tuple[Floats, Floats, Ints | int, Floats]:
        """Return each pair's mean, spread, number of splits and r_bar."""
        if self._n_splits.min() == len(self._ratios):
            mean, std = paired_moments(self._scores, a, b, self._eps)
            return mean, std, len(self._ratios), self._ratios.mean()
        shared = np.minimum(self._n_splits[a], self._n_splits[b])
        mean, std, r_bar = np.empty((3, len(a)))
        for m in np.unique(shared):
            some = shared == m
            mean[some], std[some] = paired_moments(
                self._scores[:, :m], a[some], b[some], self._eps
            )
            r_bar[some] = self._ratios[:m].mean()
        return mean, std, shared, r_bar

    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the tests of a minus b."""
        mean, std, m, r_bar = self.moments(a, b)
        return Differences(mean, std * np.sqrt(variance_factor(m, r_bar)), m - 1)

    def limit_with_more_splits(self, a: Ints, b: Ints) -> Differences:
        """Return the tests with only the part of the variance that overlap causes."""
        mean, std, _, r_bar = self.moments(a, b)
        return Differences(mean, std * np.sqrt(r_bar), np.inf)

    @cached_property
    def coordinates(self) -> Floats:
        """Each model's deviations from its mean."""
        centres = np.nanmean(self._scores, axis=1, keepdims=True)
        return np.asarray(np.nan_to_num(self._scores - centres))
