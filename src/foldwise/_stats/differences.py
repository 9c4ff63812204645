"""Estimates with standard errors, and their p-values, intervals and posteriors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from foldwise._stats.rounding import ratio_or_limit
from foldwise._utils.typing import Alternative, Bools, Floats


def critical_value(df: Any, alpha: Any, alternative: Alternative) -> Any:
    """Return the t at which the test starts to reject; negative for "less"."""
    upper = stats.t.isf(alpha / 2 if alternative == "two-sided" else alpha, df)
    return -upper if alternative == "less" else upper


def toward_alternative(values: Floats, alternative: Alternative) -> Floats:
    """Orient statistics so that larger always means more evidence."""
    if alternative == "two-sided":
        return np.abs(values)
    return values if alternative == "greater" else -values


def plain_df(df: Floats) -> Any:
    """Return degrees of freedom as integers, if they are all whole numbers."""
    is_whole = np.isfinite(df).all() and not (df % 1).any()
    return df.astype(np.intp) if is_whole else df


def with_df(
    mean: Floats, std_error: Floats, df: Floats, bounds: tuple[float, float]
) -> "Differences":
    """Return tests in which 0 degrees of freedom mean that nothing can be said."""
    is_unknown = df == 0
    std_error = np.where(is_unknown, np.inf, std_error)
    return Differences(mean, std_error, plain_df(np.where(is_unknown, 1, df)), bounds)


def least_df(df: Floats) -> float:
    """Return the fewest degrees of freedom of any test that can be made, or else 1."""
    least: float = plain_df(np.min(df[df > 0], keepdims=True, initial=np.inf)).item()
    return least if df.any() else 1


@dataclass(frozen=True)
class Differences:
    """Mean differences of pairs of models, referred to Student's t.

    `df` is one number or one per pair. No interval reaches beyond `bounds`.
    """

    mean: Floats
    std_error: Floats
    df: Any
    bounds: tuple[float, float] = (-np.inf, np.inf)

    def statistic(self, null: Any = 0.0) -> Floats:
        """Return the statistics for the hypothesis that the difference is `null`."""
        return ratio_or_limit(self.mean - null, self.std_error_at(null - self.mean))

    def std_error_at(self, gap: Any) -> Floats:
        """Return the standard errors if the truth is the estimate plus `gap`."""
        return self.std_error

    @property
    def is_constant(self) -> Bools:
        """Where the test is certain, because a difference never varies."""
        return np.asarray((self.std_error == 0) & np.isinf(self.statistic()))

    def p_value(self, alternative: Alternative, null: float = 0.0) -> Floats:
        """Return the p-values. Identical scores give 1 under every alternative."""
        evidence = toward_alternative(self.statistic(null), alternative)
        tail = stats.t.sf(evidence, self.df)
        p_value = 2 * tail if alternative == "two-sided" else tail
        return np.where((self.mean == null) & (self.std_error == 0), 1.0, p_value)

    def interval(self, alpha: Any, alternative: Alternative) -> tuple[Floats, Floats]:
        """Return the 1 - alpha intervals, open-ended for a one-sided test."""
        critical = critical_value(self.df, alpha, alternative)
        endless = np.full_like(self.mean, np.inf)
        if alternative == "greater":
            return self._limit(critical), endless
        if alternative == "less":
            return -endless, self._limit(critical)
        return self._limit(critical), self._limit(-critical)

    def _limit(self, critical: Any) -> Floats:
        """Return the null value at which the statistic is `critical`."""
        limit: Floats = np.clip(self.mean - critical * self.std_error, *self.bounds)
        return limit


@dataclass(frozen=True, kw_only=True)
class Stacked(Differences):
    """Several sets of tests as one, in which each keeps its own statistic."""

    parts: Sequence[Differences]

    @classmethod
    def of(cls, parts: Sequence[Differences]) -> "Stacked":
        """Join sets of equally many tests."""
        columns = (
            [p.mean, p.std_error, np.broadcast_to(p.df, len(p.mean))] for p in parts
        )
        mean, std_error, df = np.hstack(list(columns))
        return cls(mean, std_error, df, parts=parts)

    def statistic(self, null: Any = 0.0) -> Floats:
        """Return the statistics for the hypothesis that the difference is `null`."""
        return np.concatenate([part.statistic(null) for part in self.parts])

    def _limit(self, critical: Any) -> Floats:
        pieces = zip(self.parts, np.split(critical, len(self.parts)), strict=True)
        return np.concatenate([part._limit(own) for part, own in pieces])


@dataclass(frozen=True)
class Posterior:
    """The distribution whose tails are the one-sided p-values of one test.

    For a t-test it is Student's t around the mean. Without any variance it is a point.
    """

    test: Differences
    noise: float

    @property
    def mean(self) -> float:
        """The estimate, which is the median."""
        return self.test.mean.item()

    @property
    def scale(self) -> float:
        """The distance at which the statistic is 1, on the wider side."""
        reach = (abs(self.test._limit(side).item() - self.mean) for side in (1, -1))
        return max(self.test.std_error.item(), *reach)

    def masses(self, rope: float) -> tuple[float, float, float]:
        """Return the probabilities below -rope, within the region, and above rope."""
        if self.scale == 0:
            reach = rope + self.noise
            below, above = self.mean < -reach, self.mean > reach
            return float(below), float(not (below or above)), float(above)
        low, high = -self.test.statistic(np.array([-rope, rope]))
        tail = stats.t(np.asarray(self.test.df).item()).sf
        # Subtract in the tail that holds the region, where small masses survive.
        near, far = (low, high) if self.mean < 0 else (-high, -low)
        return float(tail(-low)), float(tail(near) - tail(far)), float(tail(high))

    def density(self, points: Floats) -> Floats:
        """Return the density at `points`. The scale must be positive."""
        step = 1e-4 * self.scale
        left, right = (self.test.statistic(points + s) for s in (-step, step))
        mass = stats.t.cdf(left, self.test.df) - stats.t.cdf(right, self.test.df)
        return np.asarray(mass / (2 * step))
