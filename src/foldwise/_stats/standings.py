"""Where models stand, when some have failed or were stopped by a race."""

from functools import cached_property

import numpy as np

from foldwise._stats.rounding import EPS, rounding_noise, without_noise
from foldwise._utils.immutable import read_only
from foldwise._utils.typing import Bools, Floats, Ints


def was_tried(shape: tuple[int, ...], n_tried: Ints | None) -> Bools:
    """Return which cells of a table of shape (models, splits) were attempted."""
    if n_tried is None:
        return np.ones(shape, dtype=bool)
    return np.arange(shape[1]) < n_tried[:, None]


def until_stopped(values: Floats, n_tried: Ints | None) -> Floats:
    """Return the values without those of any fits beyond a model's stop."""
    return np.where(was_tried(values.shape, n_tried), values, np.nan)


def finite_mean(values: Floats) -> Floats:
    """Return the mean of each row's finite values, or NaN if it has none."""
    is_finite = np.isfinite(values)
    counts = is_finite.sum(axis=1)
    return np.asarray(
        values.sum(axis=1, where=is_finite) / np.where(counts, counts, np.nan)
    )


class Standings:
    """The usable part of a table of scores: who finished, who leads, and by how much.

    A split is usable if some model has a score on it. A model is usable if it has a
    score on every usable split that it was tried on.

    Parameters
    ----------
    recorded
        Scores of shape (models, splits), in which a missing score is not finite.
    n_tried
        After a race, the number of splits that each model was tried on.
    sign
        1 if greater is better, else -1.
    eps
        The machine epsilon of the scores.
    tie_order
        Each model's priority among equal means, lowest first.

    Attributes
    ----------
    models, splits
        The positions of the usable models and splits in `recorded`. All the other
        attributes count among the usable ones only.
    scores
        Their scores, with NaN for the splits that a stopped model did not get.
    """

    def __init__(
        self,
        recorded: Floats,
        n_tried: Ints | None = None,
        sign: int = 1,
        eps: float = EPS,
        tie_order: Ints | None = None,
    ) -> None:
        finite = np.isfinite(recorded)
        # If no split has a score, all are kept, so that every model shows its error.
        is_kept = finite.any(axis=0) | ~finite.any()
        has_no_gap = (finite | ~was_tried(recorded.shape, n_tried))[:, is_kept].all(
            axis=1
        )
        is_usable = has_no_gap & (finite.sum(axis=1) >= min(2, is_kept.sum()))
        self.models, self.splits = np.flatnonzero(is_usable), np.flatnonzero(is_kept)
        self.failed = np.flatnonzero(~is_usable)
        self.scores = read_only(recorded[np.ix_(self.models, self.splits)])
        self.n_scores: Ints = np.isfinite(self.scores).sum(axis=1)
        self.is_finished: Bools = self.n_scores == len(self.splits)
        self.sign, self.eps = sign, eps
        self._priority = self.models if tie_order is None else tie_order[self.models]

    @cached_property
    def means(self) -> Floats:
        """Each model's mean over its own splits."""
        return np.asarray(np.nanmean(self.scores, axis=1))

    @cached_property
    def comparable_means(self) -> Floats:
        """The means, in which a stopped model gains nothing from easy splits.

        It gets the best model's mean, plus its gap on the splits that both have.
        """
        best = self._finished_best_first[0]
        gaps = np.nanmean(self.scores - self.scores[best], axis=1)
        return np.where(self.is_finished, self.means, self.means[best] + gaps)

    @cached_property
    def order(self) -> Ints:
        """The models from best to worst, with the stopped after all the finished."""
        stopped = np.flatnonzero(~self.is_finished)
        if not len(stopped):
            return self._finished_best_first
        rest = self._best_first(stopped, self.comparable_means)
        return np.concatenate([self._finished_best_first, rest])

    def gap_deviations(self) -> Floats:
        """Return how each split moves a model's gap to the best, or 0 if not run."""
        best = self.order[0]
        gaps = self.scores - self.scores[best]
        deviations = np.nan_to_num(gaps - np.nanmean(gaps, axis=1, keepdims=True))
        return without_noise(
            deviations, self.noise(np.arange(len(gaps)), best)[:, None]
        )

    def stopped_ahead(self) -> Ints:
        """Return the stopped models that beat the best on the splits that they had."""
        if self.is_finished.all() or not self.is_finished.any():
            return self.models[:0]
        best, everyone = self.order[0], np.arange(len(self.models))
        lead = self.sign * (self.comparable_means - self.means[best])
        is_ahead: Bools = ~self.is_finished & (lead > self.noise(everyone, best))
        return self.models[is_ahead]

    @cached_property
    def largest(self) -> Floats:
        """Each model's largest absolute score."""
        return np.asarray(np.nanmax(np.abs(self.scores), axis=1))

    def noise(self, a: Ints | int, b: Ints | int) -> Floats:
        """Return how far rounding may move the differences of models `a` and `b`."""
        size = np.maximum(self.largest[a], self.largest[b])
        return np.asarray(rounding_noise(size, self.eps))

    @cached_property
    def _finished_best_first(self) -> Ints:
        return self._best_first(np.flatnonzero(self.is_finished), self.means)

    def _best_first(self, models: Ints, means: Floats) -> Ints:
        """Sort by mean, and by priority where the means differ by rounding at most."""
        merit = self.sign * means
        order = models[np.argsort(-merit[models])]
        is_step = -np.diff(merit[order]) > self.noise(order[:-1], order[1:])
        level = np.concatenate([[0], np.cumsum(is_step)])
        return order[np.lexsort((self._priority[order], level))]
