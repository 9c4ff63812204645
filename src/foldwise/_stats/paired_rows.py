"""Tests on one test set, from the variances that its rows give."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from foldwise._stats.differences import Differences, with_df
from foldwise._stats.evidence import RowVariances
from foldwise._stats.few_units import AtTheNull, at_the_null
from foldwise._stats.inference import Description, Inference
from foldwise._stats.pair_variances import points_at_distances
from foldwise._stats.rounding import rounding_noise, without_noise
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


def describe(test: str, df: float, by_group: bool, is_adaptive: bool) -> Description:
    """Return the words for a test. An adaptive one estimates the autocorrelation."""
    title, source = _DESCRIPTIONS[test]
    if is_adaptive and test == "diebold-mariano":
        source = ADAPTIVE_SOURCE
    full_title = f"group-clustered {title}" if by_group else title
    if by_group and test != "bootstrap":
        source += ", with the variance of Bell and McCaffrey, 2002"
    own = (ADAPTIVE_STEP,) if is_adaptive else ()
    return Description(test, full_title, title, source, df, unpublished=own)


class PairedRows(Inference):
    """Differences of single estimates, whose variances are given."""

    def __init__(
        self,
        estimates: Floats,
        found: RowVariances,
        eps: float,
        description: Description,
    ) -> None:
        self._estimates, self._found, self._eps = estimates, found, eps
        self.description = description

    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the tests of a minus b."""
        first, second = self._estimates[a], self._estimates[b]
        noise = rounding_noise(np.maximum(np.abs(first), np.abs(second)), self._eps)
        found = self._found
        std_error = np.sqrt(np.where(a == b, 0, found.variances[a, b]))
        width = found.bounds[1] - found.bounds[0]
        tests = with_df(
            without_noise(first - second, noise),
            without_noise(std_error, noise),
            found.df[a, b],
            (-width, width),
        )
        return at_the_null(tests, found.terms, a, b)

    def own(self, models: Ints) -> Differences:
        """Return the models' own scores."""
        return self._found.own(models, self._estimates[models])

    @cached_property
    def coordinates(self) -> Floats:
        """A point per model."""
        return points_at_distances(self._found.variances)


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

    def std_error_at(self, gap: Any) -> Floats:
        # The rows that a sample lacks are like the few that it has, so they lie on the
        # side of the skew. Widening the other side would only cost power.
        return np.where(gap * self.slope > 0, super().std_error_at(gap), self.std_error)

    def limit(self, critical: Any) -> Floats:
        is_skewed_side = critical * self.slope < 0
        plain = self.named.limit(critical)
        return np.where(is_skewed_side, super().limit(critical), plain)

    def p_value(self, alternative: Alternative, null: Any = 0.0) -> Floats:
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
