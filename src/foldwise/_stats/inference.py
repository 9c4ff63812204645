"""What every test provides: estimates with p-values, intervals and posteriors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from foldwise._stats.arithmetic import ratio_or_limit
from foldwise._utils.typing import Alternative, Array, Bools, Floats, Ints


def critical_value(
    df: Floats | float, alpha: Floats | float, alternative: Alternative
) -> Any:
    """Return the t at which the test starts to reject; negative for "less"."""
    upper = stats.t.isf(alpha / 2 if alternative == "two-sided" else alpha, df)
    return -upper if alternative == "less" else upper


def plain_df(df: Floats) -> Array:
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

    @property
    def named(self) -> "Differences":
        """The tests whose own numbers are reported."""
        return self

    @property
    def each(self) -> "list[Differences]":
        """The tests that must all reject a value."""
        return [self]

    @property
    def for_margins(self) -> "Differences":
        """The same tests, for null values other than zero."""
        return self

    @property
    def is_widened(self) -> bool:
        """Whether some variance is raised because few units carry it."""
        return False

    def statistic(self, null: Floats | float = 0.0) -> Floats:
        """Return the statistics for the hypothesis that the difference is `null`."""
        return ratio_or_limit(self.mean - null, self.std_error_at(null - self.mean))

    def std_error_at(self, gap: Floats | float) -> Floats:
        """Return the standard errors if the truth is the estimate plus `gap`."""
        return self.std_error

    @property
    def is_constant(self) -> Bools:
        """Where the test is certain, because a difference never varies."""
        return np.asarray((self.std_error == 0) & (self.p_value("two-sided") == 0))

    def p_value(self, alternative: Alternative, null: Floats | float = 0.0) -> Floats:
        """Return the p-values. Identical scores give 1 under every alternative."""
        t = self.statistic(null)
        tail = stats.t.sf({"greater": t, "less": -t}.get(alternative, abs(t)), self.df)
        p_value = 2 * tail if alternative == "two-sided" else tail
        return np.where((self.mean == null) & (self.std_error == 0), 1.0, p_value)

    def interval(
        self, alpha: Floats | float, alternative: Alternative
    ) -> tuple[Floats, Floats]:
        """Return the 1 - alpha intervals, open-ended for a one-sided test."""
        critical = critical_value(self.df, alpha, alternative)
        endless = np.full_like(self.mean, np.inf)
        if alternative == "greater":
            return self.limit(critical), endless
        if alternative == "less":
            return -endless, self.limit(critical)
        return self.limit(critical), self.limit(-critical)

    def limit(self, critical: Floats | float) -> Floats:
        """Return the null value at which the statistic is `critical`."""
        limit: Floats = np.clip(self.mean - critical * self.std_error, *self.bounds)
        return limit


@dataclass(frozen=True, kw_only=True)
class WiderOfTwo(Differences):
    """Two tests of the same differences, which reject a value only if both do.

    This is an intersection-union test, so it is valid if either of the two is.
    """

    first: Differences
    second: Differences

    @classmethod
    def of(cls, first: Differences, second: Differences) -> "WiderOfTwo":
        """Widen the first test, whose standard errors are reported, by the second."""
        return cls(first.mean, first.std_error, first.df, first=first, second=second)

    @property
    def named(self) -> Differences:
        """The first test."""
        return self.first.named

    @property
    def is_widened(self) -> bool:
        """Whether few units widen the first test."""
        return self.first.is_widened

    @property
    def each(self) -> list[Differences]:
        """Both tests."""
        return [self.first, self.second]

    @property
    def for_margins(self) -> Differences:
        """The same tests, for null values other than zero."""
        return self.of(self.first.for_margins, self.second.for_margins)

    def p_value(self, alternative: Alternative, null: Floats | float = 0.0) -> Floats:
        """Return the larger of the two p-values."""
        return np.maximum(*(test.p_value(alternative, null) for test in self.each))

    def interval(
        self, alpha: Floats | float, alternative: Alternative
    ) -> tuple[Floats, Floats]:
        """Return the intervals that cover those of both tests."""
        first, second = (test.interval(alpha, alternative) for test in self.each)
        return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])


@dataclass(frozen=True, kw_only=True)
class Stacked(Differences):
    """Several sets of tests as one, in which each keeps its own statistic."""

    parts: Sequence[Differences]

    @classmethod
    def of(cls, parts: Sequence[Differences]) -> "Stacked":
        """Join the sets, in this order."""
        mean, std_error = np.hstack([[part.mean, part.std_error] for part in parts])
        return cls(mean, std_error, None, parts=parts)

    @property
    def named(self) -> Differences:
        """The tests whose own numbers are reported."""
        return self.of([part.named for part in self.parts])

    @property
    def for_margins(self) -> Differences:
        """The same tests, for null values other than zero."""
        return self.of([part.for_margins for part in self.parts])

    def p_value(self, alternative: Alternative, null: Floats | float = 0.0) -> Floats:
        """Return the p-values of all the sets."""
        pieces = zip(self.parts, self._divided(null), strict=True)
        return np.hstack([part.p_value(alternative, value) for part, value in pieces])

    def _divided(self, values: Floats | float) -> list[Floats]:
        ends = np.cumsum([len(part.mean) for part in self.parts])
        return np.split(np.broadcast_to(values, ends[-1]), ends[:-1])

    def interval(
        self, alpha: Floats | float, alternative: Alternative
    ) -> tuple[Floats, Floats]:
        """Return the intervals of all the sets."""
        pieces = zip(self.parts, self._divided(alpha), strict=True)
        low, high = np.hstack(
            [part.interval(level, alternative) for part, level in pieces]
        )
        return low, high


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
        """About one standard deviation, on the wider side."""
        ends = np.array(self.test.interval(2 * stats.norm.sf(1), "two-sided"))
        return float(abs(ends - self.mean).max())

    def masses(self, rope: float) -> tuple[float, float, float]:
        """Return the probabilities below -rope, within the region, and above rope."""
        if self.scale == 0:
            reach = rope + self.noise
            below, above = self.mean < -reach, self.mean > reach
            return float(below), float(not (below or above)), float(above)
        # Working from the tails keeps small masses from being lost to rounding.
        low, high = self._tails(np.array([-rope, rope])).tolist()
        if self.mean < -rope:
            return 1 - low, low - high, high
        if self.mean > rope:
            return low, high - low, 1 - high
        return low, 1 - low - high, high

    def density(self, points: Floats) -> Floats:
        """Return the density at `points`. The scale must be positive."""
        step = np.where(points < self.mean, -1e-4, 1e-4) * self.scale
        return (self._tails(points) - self._tails(points + step)) / abs(step)

    def _tails(self, points: Floats) -> Floats:
        """Return the mass beyond each point, on its side of the estimate."""
        return self.test.p_value("two-sided", points) / 2


FEW_ROWS_STEP = "an allowance for estimates that rest on few rows"


class Description(NamedTuple):
    """A test, as reports state it."""

    name: str  # As in Comparison.method.
    title: str
    short_title: str  # For the one line that a printout has.
    source: str
    df: float
    posterior: str = "Flat prior, with the test's standard error"
    widened_by: "Description | None" = None
    unpublished: tuple[str, ...] = ()  # The steps that rest on simulation alone.


class Inference(ABC):
    """The means of some models, and how sure their differences are.

    Models are given by position, and `a` and `b` are arrays of one length.
    """

    description: Description

    @abstractmethod
    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the tests of a minus b."""

    @property
    @abstractmethod
    def coordinates(self) -> Floats:
        """A point per model.

        The correlation between two pairs' differences is the cosine of the angle
        between the lines that join each pair's points.
        """

    def own_scores(self, models: Ints) -> Differences | None:
        """Return the models' own means, or None if the test cannot bound them."""
        return None

    def limit_with_more_splits(self, a: Ints, b: Ints) -> Differences:
        """Return the tests with the standard errors of infinitely many splits."""
        return self.differences(a, b)

    def directions(self, a: Ints, b: Ints) -> Floats:
        """Return R, a row per pair, with R @ R.T proportional to their covariance."""
        return self.coordinates[a] - self.coordinates[b]


class WidenedInference(Inference):
    """A named test, widened wherever a second test is less sure."""

    def __init__(self, named: Inference, second: Inference) -> None:
        self._named, self._second = named, second
        self.description = named.description._replace(widened_by=second.description)

    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the wider of the two tests of a minus b."""
        return WiderOfTwo.of(
            self._named.differences(a, b), self._second.differences(a, b)
        )

    def limit_with_more_splits(self, a: Ints, b: Ints) -> Differences:
        """Return the tests with the standard errors of infinitely many splits."""
        both = self._named, self._second
        return WiderOfTwo.of(*(test.limit_with_more_splits(a, b) for test in both))

    def own_scores(self, models: Ints) -> Differences | None:
        """Return the models' own means, by whichever of the tests can bound them."""
        named, second = self._named.own_scores(models), self._second.own_scores(models)
        return WiderOfTwo.of(named, second) if named and second else named or second

    @property
    def coordinates(self) -> Floats:
        """The named test's point for each model."""
        return self._named.coordinates
