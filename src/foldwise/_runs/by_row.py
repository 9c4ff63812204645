"""From the scores per row of all the fits, to the variances of the by-row test."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from foldwise._design.audit import Audit
from foldwise._fitting.results import FitResults
from foldwise._fitting.spool import SplitStore
from foldwise._metrics.closed_forms import closed_form
from foldwise._metrics.metric import Metric
from foldwise._notes import Note
from foldwise._score_table import RowVariances
from foldwise._stats.evidence import Evidence, Units
from foldwise._stats.methods.by_row import UnitMoments
from foldwise._stats.pair_variances import pair_squares
from foldwise._stats.standings import Standings
from foldwise._utils.typing import Floats, Ints

# A metric with no closed form is scored once more for each bucket.
_N_BUCKETS = 50
# Below this many tests of an average row, too few rows are tested twice.
_FEWEST_TESTS_PER_ROW = 1.9


@dataclass(frozen=True)
class RowLayout:
    """Each row's unit of evidence, each unit's bucket, and the splits."""

    units: Units
    buckets: Ints
    splits: SplitStore
    n_test: Ints
    ratios: Floats
    is_forward: bool

    @classmethod
    def checked(cls, audit: Audit, splits: SplitStore) -> Self:
        """Return the layout, if the splits allow the test."""
        design, is_forward = audit.design(), audit.facts.is_forward
        if not (is_forward or audit.facts.retests_rows):
            raise ValueError(
                'method="by-row" needs rows that are tested more than once, and cv '
                "tests each once at most, as a single k-fold does. Leave cv out to use "
                "shuffle splits, or repeat the folds, as with RepeatedKFold or "
                "RepeatedStratifiedKFold."
            )
        n_rows, n_test = design.n_rows or 0, np.asarray(design.n_test)
        if is_forward:
            units = Units.of(n_rows, horizon="auto")
            # Buckets are runs of neighbouring rows, about _N_BUCKETS in each test set.
            buckets = units.codes // max(1, int(n_test.mean()) // _N_BUCKETS)
        else:
            units = Units.of(n_rows, audit.group_codes)
            buckets = np.random.RandomState(0).permutation(units.count) % _N_BUCKETS
        return cls(units, buckets, splits, n_test, design.ratios, is_forward)

    @property
    def row_buckets(self) -> Ints:
        """The bucket of each row."""
        return self.buckets[self.units.codes]

    def _retests_enough(self, n_splits: int) -> bool:
        n_tests, n_rows = self.n_test[:n_splits].sum(), len(self.units.codes)
        return bool(n_tests >= _FEWEST_TESTS_PER_ROW * n_rows)

    def cautions(self) -> Iterator[Note]:
        """Yield a caution if the splits give the test little to go by."""
        if not (self.is_forward or self._retests_enough(len(self.splits))):
            yield Note(
                "caution",
                "An average row is tested less than twice, which makes the variance of "
                "the by-row test unsteady.",
                "Use more splits: ten or more with the default test_size.",
            )

    def evidence(
        self,
        name: str,
        metric: Metric | None,
        scores: Floats,
        n_run: Ints,
        results: FitResults,
    ) -> RowVariances:
        """Return the variances, each pair's from the splits that both models have."""
        usable = Standings(scores, n_run)
        variances, df = np.full((len(scores),) * 2, np.nan), np.inf
        for m in np.unique(n_run[usable.models]):
            if m < len(self.splits) and (
                self.is_forward or not self._retests_enough(m)
            ):
                continue
            models = usable.models[n_run[usable.models] >= m]
            splits = usable.splits[usable.splits < m]
            if len(splits) > 1:
                with np.errstate(over="ignore", invalid="ignore"):
                    found, df = self._variances(name, scores, models, splits, results)
                # Later rounds overwrite the pairs that ran for longer.
                variances[np.ix_(models, models)] = found
        # A model that diverged may overflow. The corrected test copes with that.
        variances[~np.isfinite(variances)] = np.nan
        form = closed_form(metric)
        return RowVariances("by-row", variances, df, *([form.bounds] if form else []))

    def _variances(
        self, name: str, scores: Floats, models: Ints, splits: Ints, results: FitResults
    ) -> tuple[Floats, float]:
        own = scores[np.ix_(models, splits)]
        offsets = own - own.mean(axis=1, keepdims=True)

        def deviations() -> Iterator[tuple[Ints, Floats]]:
            for split, offset in zip(splits.tolist(), offsets.T, strict=True):
                rows = [
                    results.influence(name, model, split) for model in models.tolist()
                ]
                yield self.splits[split].rows()[1], np.array(rows) + offset[:, None]

        if self.is_forward:
            return self._in_time_order(deviations(), len(models), len(splits))
        n_units = len(self.buckets)
        is_bucketed = any(
            m in models and s in splits for m, s in results.bucketed[name]
        )
        moments = UnitMoments(
            len(models), n_units, self.buckets if is_bucketed else None
        )
        for test, values in deviations():
            moments.add(*self._by_unit(test, values))
        spreads = pair_squares(offsets) / (len(splits) - 1)
        df = self.units.df
        if is_bucketed:
            df = min(df, _N_BUCKETS - 1)
        r_bar, are_groups = self.ratios[splits].mean(), n_units < len(self.units.codes)
        return moments.variances(spreads, r_bar, are_groups), df

    def _by_unit(self, test: Ints, values: Floats) -> tuple[Ints, Floats]:
        """Sum the rows of each unit, scaled so that the sums have the rows' mean."""
        units, codes = np.unique(self.units.codes[test], return_inverse=True)
        sums = np.array([np.bincount(codes, row) for row in values])
        return units, sums * (len(units) / len(test))

    def _in_time_order(
        self, deviations: Iterator[tuple[Ints, Floats]], n_models: int, n_splits: int
    ) -> tuple[Floats, float]:
        shares = np.zeros((n_models, len(self.units.codes)))
        is_tested = np.zeros(len(self.units.codes), dtype=bool)
        for test, values in deviations:
            shares[:, test] += values / (len(test) * n_splits)
            is_tested[test] = True
        tested = np.flatnonzero(is_tested)
        evidence = Evidence(shares[:, tested] * len(tested), self.units.subset(tested))
        return evidence.spread()[:2]
