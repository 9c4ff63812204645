"""McNemar's test for two accuracies, with score intervals that agree with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from foldwise._stats.differences import Differences
from foldwise._stats.evidence import RowVariances
from foldwise._stats.inference import Description
from foldwise._stats.paired_rows import PairedRows
from foldwise._stats.rounding import EPS, ratio_or_limit
from foldwise._utils.typing import Floats, Ints


@dataclass(frozen=True, kw_only=True)
class _Tango(Differences):
    """Tango's score statistic (Statistics in Medicine 17, 1998). At 0, McNemar's."""

    only_a: Floats
    only_b: Floats
    n_rows: int

    def statistic(self, null: Any = 0.0) -> Floats:
        null = np.clip(null, -1, 1)
        lead = (self.only_a - self.only_b) / self.n_rows
        return ratio_or_limit(lead - null, self._std_error_if(null))

    def std_error_at(self, gap: Any) -> Floats:
        return self._std_error_if(np.clip(self.mean + gap, -1, 1))

    def _std_error_if(self, truth: Any) -> Floats:
        n, only_a, only_b = self.n_rows, self.only_a, self.only_b
        # The likeliest share of rows that only b gets right, given the difference.
        slope = (2 * n - only_a + only_b) * truth - only_a - only_b
        root = np.sqrt(np.maximum(slope**2 + 8 * n * only_b * truth * (1 - truth), 0))
        share = (root - slope) / (4 * n)
        return np.asarray(np.sqrt(np.maximum(2 * share + truth * (1 - truth), 0) / n))

    def limit(self, critical: Any) -> Floats:
        limit, step = np.zeros_like(self.mean), 0.5
        while step > EPS:
            limit += np.where(self.statistic(limit) > critical, step, -step)
            step /= 2
        return limit


@dataclass(frozen=True, kw_only=True)
class _Wilson(Differences):
    """One share, with Wilson's score interval."""

    n_rows: int

    def limit(self, critical: Any) -> Floats:
        pull = critical**2 / self.n_rows
        reach = critical * np.sqrt(self.std_error**2 + pull / (4 * self.n_rows))
        return np.asarray(np.clip((self.mean + pull / 2 - reach) / (1 + pull), 0, 1))


class McNemar(PairedRows):
    """Accuracies on the same independent, unweighted rows."""

    def __init__(
        self, shares: Floats, found: RowVariances, n_rows: int, description: Description
    ) -> None:
        super().__init__(shares, found, EPS, description)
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

    def own(self, models: Ints) -> Differences:
        """Return the models' own accuracies."""
        share = self._estimates[models]
        std_error = np.sqrt(share * (1 - share) / self._n_rows)
        return _Wilson(share, std_error, np.inf, n_rows=self._n_rows)
