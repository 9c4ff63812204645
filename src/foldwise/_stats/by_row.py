"""The by-row test, which takes the variance of a mean over splits from the test rows.

There are J splits, and split s tests m_s rows. Let u be a row's score in a split, less
the mean over all the splits. A unit, which is a row or a group, has the total t: the
sum of u / (m_s J) over its rows and over the splits that test it. With n units::

    V0       = sum(t**2) n / (n - 1)
    variance = V0 + max(sqrt(V0 min(V0, U)),  r_bar (s**2 - E))

V0 is what the units show as test data. They are also training data, and U is the part
of V0 that comes from that role. The covariance of the two roles can at most double the
variance, which it does if U is all of V0. Repeated splits test each unit with several
training sets, and so measure U. Other splits cannot, and take the worst case.

s**2 is the variance between the splits' scores, and E the part of it that the test
units explain. The rest comes from the training sets, and gets Nadeau and Bengio's
correction.

That is an argument which simulation supports, and not a theorem.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from foldwise._stats.arithmetic import (
    points_at_distances,
    rounding_noise,
    without_noise,
)
from foldwise._stats.corrected import CorrectedT
from foldwise._stats.evidence import Evidence, RowVariances
from foldwise._stats.few_units import NullTerms, at_the_null
from foldwise._stats.inference import (
    FEW_ROWS_STEP,
    Description,
    Differences,
    Inference,
    least_df,
    with_df,
)
from foldwise._stats.paired_rows import ADAPTIVE_SOURCE, ADAPTIVE_STEP
from foldwise._utils.typing import Floats, Ints


def by_row_spread(
    evidence: Evidence,
    unexplained: Floats,
    within: Floats,
    r_bar: float,
    coverage: float,
) -> RowVariances:
    """Return the pair variances of the means. `unexplained` is s**2 - E.

    `within` is the variance W that one split's score gets from how its test units vary
    between training sets, or infinity where that is not measured.

    The evidence may hold only the share `coverage` of the tested rows, as when one fold
    of a search is refitted. The other rows are then taken to be like them.
    """
    seen = evidence.at_the_estimate()
    slopes, jumps = evidence.null_terms(seen.variances)
    as_test_data = coverage * seen.variances
    from_training = np.minimum(as_test_data, within / (1 + r_bar))
    covariance = np.sqrt(as_test_data) * np.sqrt(from_training)
    variances = as_test_data + np.maximum(covariance, r_bar * unexplained)
    terms = NullTerms(coverage * slopes, coverage * jumps)
    return RowVariances(variances, seen.df, terms)


def describe_by_row(df: float, is_forward: bool) -> Description:
    """Return the words for the by-row test."""
    if is_forward:
        short = "Diebold-Mariano test"
        title = f"{short} on the test rows in order"
        steps = ADAPTIVE_STEP, FEW_ROWS_STEP
        return Description(
            "by-row", title, short, ADAPTIVE_SOURCE, df, unpublished=steps
        )
    title = "by-row t-test"
    source = (
        "on the variance of the test rows' scores, after Bayle, Bayle, Janson and "
        "Mackey, 2020"
    )
    steps = "the by-row test's allowance for overlapping training sets", FEW_ROWS_STEP
    return Description("by-row", title, title, source, df, unpublished=steps)


class ByRow(Inference):
    """The scores of the splits, with the variances that their rows give.

    A pair whose variance is unknown, as when a race on forecasts stopped one of its
    models, falls back on the corrected t-test.
    """

    def __init__(
        self,
        scores: Floats,
        ratios: Floats,
        from_rows: RowVariances,
        eps: float,
        is_forward: bool,
    ) -> None:
        self._scores, self._from_rows, self._is_forward = scores, from_rows, is_forward
        self._corrected = CorrectedT(scores, ratios, eps)
        self._noise = rounding_noise(np.nanmax(np.abs(scores), axis=1), eps)
        self.description = describe_by_row(least_df(from_rows.df), is_forward)

    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the tests of a minus b."""
        corrected = self._corrected.differences(a, b)
        variance = np.where(a == b, 0, self._from_rows.variances[a, b])
        noise = np.maximum(self._noise[a], self._noise[b])
        is_known = ~np.isnan(variance)
        std_error = without_noise(np.sqrt(variance), noise)
        tests = with_df(
            corrected.mean,
            np.where(is_known, std_error, corrected.std_error),
            np.where(is_known, self._from_rows.df[a, b], corrected.df),
            (-np.inf, np.inf),
        )
        return at_the_null(tests, self._from_rows.terms, a, b)

    def own_scores(self, models: Ints) -> Differences:
        """Return the own means of models that have all the splits."""
        return self._from_rows.own_scores(models, self._scores[models].mean(axis=1))

    def limit_with_more_splits(self, a: Ints, b: Ints) -> Differences:
        """Return the tests without the variance that comes from drawing splits."""
        tests = self.differences(a, b)
        if self._is_forward:
            return tests
        _, std, m, _ = self._corrected.moments(a, b)
        # More splits remove only the luck of the splits, which is at most half.
        variance = tests.std_error**2
        lasting = np.sqrt(np.maximum(variance - std**2 / m, variance / 2))
        return replace(tests, std_error=lasting)

    @cached_property
    def coordinates(self) -> Floats:
        """A point per model."""
        return points_at_distances(self._from_rows.variances)
