"""Tests on one test set, from the variances that its rows give."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foldwise._stats.arithmetic import (
    EPS,
    points_at_distances,
    ratio_or_limit,
    rounding_noise,
    without_noise,
)
from foldwise._stats.evidence import RowVariances
from foldwise._stats.few_units import AtTheNull, at_the_null
from foldwise._stats.inference import Description, Differences, Inference, with_df
from foldwise._utils.typing import Alternative, Floats, Ints

ADAPTIVE_SOURCE = (
    "Diebold and Mariano, 1995, with the variance of Lazarus, Lewis, Stock and Watson, "
    "2018"
)
ADAPTIVE_STEP = "the rule for how far in time errors count as correlated"
_DESCRIPTIONS = {
    "mcnemar": ("McNemar test", "McNemar, 1947, with the interval of Tango, 1998"),
    "delong": ("DeLong test", "DeLong, DeLong and Clarke-Pearson, 1988"),
    "paired-t": ("paired t-test", "on each row's score"),
    "delta": ("paired t-test", "on each row's influence, by the delta method"),
    "bootstrap": ("paired bootstrap", "for the standard error of a t-test"),
    "diebold-mariano": (
        "Diebold-Mariano test",
        "Diebold and Mariano, 1995, as corrected by Harvey, Leybourne and Newbold, "
        "1997",
    ),
}


def describe_row_test(
    test: str, df: float, by_group: bool, is_adaptive: bool
) -> Description:
    """Return the words for a test. An adaptive one estimates the autocorrelation."""
    title, source = _DESCRIPTIONS[test]
    if is_adaptive and test == "diebold-mariano":
        source = ADAPTIVE_SOURCE
    full_title = f"group-clustered {title}" if by_group else title
    if by_group and test != "bootstrap":
        source += ", with the variance of Bell and McCaffrey, 2002"
    steps = (ADAPTIVE_STEP,) if is_adaptive else ()
    return Description(test, full_title, title, source, df, unpublished=steps)


class PairedRows(Inference):
    """Differences of single estimates, whose variances are given."""

    def __init__(
        self,
        estimates: Floats,
        from_rows: RowVariances,
        eps: float,
        description: Description,
    ) -> None:
        self._estimates, self._from_rows, self._eps = estimates, from_rows, eps
        self.description = description

    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the tests of a minus b."""
        first, second = self._estimates[a], self._estimates[b]
        noise = rounding_noise(np.maximum(np.abs(first), np.abs(second)), self._eps)
        from_rows = self._from_rows
        std_error = np.sqrt(np.where(a == b, 0, from_rows.variances[a, b]))
        width = from_rows.bounds[1] - from_rows.bounds[0]
        tests = with_df(
            without_noise(first - second, noise),
            without_noise(std_error, noise),
            from_rows.df[a, b],
            (-width, width),
        )
        return at_the_null(tests, from_rows.terms, a, b)

    def own_scores(self, models: Ints) -> Differences:
        """Return the models' own scores."""
        return self._from_rows.own_scores(models, self._estimates[models])

    @cached_property
    def coordinates(self) -> Floats:
        """A point per model."""
        return points_at_distances(self._from_rows.variances)


@dataclass(frozen=True, kw_only=True)
class _Published(AtTheNull):
    """Tests that report a published p-value, and test margins by `cautious`."""

    cautious: Differences

    @property
    def named(self) -> Differences:
        return Differences(self.mean, self.std_error, self.df, self.bounds)

    @property
    def for_margins(self) -> Differences:
        return self.cautious

    def std_error_at(self, gap: Floats | float) -> Floats:
        # The rows that a sample lacks are like the few that it has, so they lie on the
        # side of the skew. Widening the other side would only cost power. If no row
        # differs, there is no skew, and they may lie on either side.
        return np.where(
            gap * self.slope >= 0, super().std_error_at(gap), self.std_error
        )

    def limit(self, critical: Floats | float) -> Floats:
        is_skewed_side = critical * self.slope <= 0
        plain = self.named.limit(critical)
        return np.where(is_skewed_side, super().limit(critical), plain)

    def p_value(self, alternative: Alternative, null: Floats | float = 0.0) -> Floats:
        # A wider variance would lower a one-sided p-value that is above a half.
        published = self.named.p_value(alternative, null)
        return np.maximum(super().p_value(alternative, null), published)


class DeLong(PairedRows):
    """ROC AUC on enough equal rows, as published unless few rows carry a difference."""

    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the tests of a minus b."""
        tests = super().differences(a, b)
        if not isinstance(tests, AtTheNull):
            return tests
        return _Published(**vars(tests.only_where_skewed()), cautious=tests)


@dataclass(frozen=True, kw_only=True)
class _Tango(Differences):
    """Tango's score statistic (Statistics in Medicine 17, 1998). At 0, McNemar's."""

    only_a: Floats
    only_b: Floats
    n_rows: int

    def statistic(self, null: Floats | float = 0.0) -> Floats:
        null = np.clip(null, -1, 1)
        lead = (self.only_a - self.only_b) / self.n_rows
        return ratio_or_limit(lead - null, self._std_error_if(null))

    def std_error_at(self, gap: Floats | float) -> Floats:
        return self._std_error_if(np.clip(self.mean + gap, -1, 1))

    def _std_error_if(self, truth: Floats | float) -> Floats:
        n, only_a, only_b = self.n_rows, self.only_a, self.only_b
        # The likeliest share of rows that only b gets right, given the difference.
        slope = (2 * n - only_a + only_b) * truth - only_a - only_b
        root = np.sqrt(np.maximum(slope**2 + 8 * n * only_b * truth * (1 - truth), 0))
        share = (root - slope) / (4 * n)
        return np.sqrt(np.maximum(2 * share + truth * (1 - truth), 0) / n)

    def limit(self, critical: Floats | float) -> Floats:
        limit, step = np.zeros_like(self.mean), 0.5
        while step > EPS:
            limit += np.where(self.statistic(limit) > critical, step, -step)
            step /= 2
        return limit


@dataclass(frozen=True, kw_only=True)
class _Wilson(Differences):
    """One share, with Wilson's score interval."""

    n_rows: int

    def limit(self, critical: Floats | float) -> Floats:
        pull = critical**2 / self.n_rows
        reach = critical * np.sqrt(self.std_error**2 + pull / (4 * self.n_rows))
        return np.clip((self.mean + pull / 2 - reach) / (1 + pull), 0, 1)


class McNemar(PairedRows):
    """Accuracies on the same independent, unweighted rows."""

    def __init__(
        self,
        shares: Floats,
        from_rows: RowVariances,
        n_rows: int,
        description: Description,
    ) -> None:
        super().__init__(shares, from_rows, EPS, description)
        self._n_rows = n_rows

    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the tests of a minus b, with Tango's variance at the null."""
        n, plain = self._n_rows, super().differences(a, b)
        # Each row's difference is -1, 0 or 1, so its mean and variance fix the counts.
        n_differ = np.rint(n * ((n - 1) * plain.std_error**2 + plain.mean**2))
        lead = np.rint(n * plain.mean)
        return _Tango(
            plain.mean,
            np.sqrt(n_differ) / n,
            np.inf,
            only_a=(n_differ + lead) / 2,
            only_b=(n_differ - lead) / 2,
            n_rows=n,
        )

    def own_scores(self, models: Ints) -> Differences:
        """Return the models' own accuracies."""
        share = self._estimates[models]
        std_error = np.sqrt(share * (1 - share) / self._n_rows)
        return _Wilson(share, std_error, np.inf, n_rows=self._n_rows)
