"""From the scores per row of all the fits, to the variances of the by-row test."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from foldwise._design.audit import Audit
from foldwise._fitting.data import Dataset
from foldwise._fitting.model import Model
from foldwise._fitting.results import FitResults
from foldwise._fitting.spool import SplitStore
from foldwise._metrics import closed_forms
from foldwise._metrics.cautions import evidence_cautions
from foldwise._metrics.closed_forms import Basis, basis_of, bounds_of, span_of_share
from foldwise._metrics.metric import Metric
from foldwise._notes import Note
from foldwise._score_table import RowVariances
from foldwise._stats.evidence import Evidence, Spread, span_of
from foldwise._stats.few_units import (
    NullTerms,
    lost_shares,
    pair_df,
    supports_of,
)
from foldwise._stats.methods.by_row import UnitMoments
from foldwise._stats.pair_variances import pair_squares
from foldwise._stats.standings import Standings
from foldwise._stats.units import Units
from foldwise._utils.checks import as_floats
from foldwise._utils.typing import Floats, Ints

# A metric with no closed form is scored once more for each bucket.
_N_BUCKETS = 50
# Below this many tests of an average row, too few rows are tested twice.
_FEWEST_TESTS_PER_ROW = 1.9
# For each split, its test rows, and each model's scores on them less its grand mean.
Deviations = Iterator[tuple[Ints, Floats]]


@dataclass(frozen=True)
class RowLayout:
    """Each row's unit of evidence, each unit's bucket, and the splits."""

    units: Units
    buckets: Ints
    splits: SplitStore
    n_test: Ints
    ratios: Floats
    data: Dataset
    models: Sequence[Model]

    @classmethod
    def checked(
        cls, audit: Audit, splits: SplitStore, data: Dataset, models: Sequence[Model]
    ) -> Self:
        """Return the layout, if the splits allow the test."""
        design, facts, units = audit.design(), audit.facts, audit.units()
        if facts.looks_rolling:
            raise ValueError(
                "The splits look like rolling origins, but the rows are not in time "
                "order. Pass each row's period as time=, or give X a DatetimeIndex."
            )
        if not (facts.is_forward or facts.retests_rows):
            raise ValueError(
                'method="by-row" needs splits that go forward in time, or rows that '
                "are "
                "tested more than once, and cv tests each once at most, as a single "
                "k-fold does. For independent rows, leave cv out to use shuffle "
                "splits, or repeat the folds, as with RepeatedKFold or "
                "RepeatedStratifiedKFold."
            )
        n_test = np.asarray(design.n_test)
        if facts.is_forward:
            # Buckets hold neighbouring units, and a test set has about _N_BUCKETS.
            per_split = int(n_test.mean()) * units.count // data.n_rows
            buckets = np.arange(units.count) // max(1, per_split // _N_BUCKETS)
        else:
            buckets = np.random.RandomState(0).permutation(units.count) % _N_BUCKETS
        return cls(units, buckets, splits, n_test, design.ratios, data, models)

    @property
    def is_forward(self) -> bool:
        """Whether the splits go forward in time."""
        return self.units.horizon is not None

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
        n_tried: Ints,
        results: FitResults,
    ) -> tuple[RowVariances, tuple[Note, ...]]:
        """Return the variances, each pair's from the splits that both models have."""
        usable = Standings(scores, n_tried)
        variances, df = np.full((2, len(scores), len(scores)), [[[np.nan]], [[np.inf]]])
        terms = NullTerms(*np.zeros((2, *df.shape)))
        is_tested = np.zeros(len(self.units.codes), dtype=bool)
        for split in usable.splits.tolist():
            is_tested[self._test_rows(split)] = True
        tested = np.flatnonzero(is_tested)
        units = replace(self.units, weights=self._weights(name)).subset(tested)
        bases = [self._bases(name, metric, i, results) for i in range(len(scores))]
        supports = supports_of(units, [b if b is None else b[tested] for b in bases])
        for m in np.unique(n_tried[usable.models]):
            models = usable.models[n_tried[usable.models] >= m]
            splits = usable.splits[usable.splits < m]
            is_short = self.is_forward or not self._retests_enough(m)
            if len(splits) < 2 or (m < len(self.splits) and is_short):
                continue
            own, pairs = [supports[i] for i in models], np.ix_(models, models)
            offsets = scores[np.ix_(models, splits)]
            offsets = offsets - offsets.mean(axis=1, keepdims=True)
            cells = name, offsets, models, splits, results
            means = usable.means[np.isin(usable.models, models)]
            # A pair with more splits gets its final variance in a later round.
            with np.errstate(over="ignore", invalid="ignore"):
                parts = self._parts(self._deviations(*cells), offsets)
                influence = parts[:, tested] * len(tested)
                is_share = metric is not None and metric.is_hit_rate
                span: Floats | float = span_of(influence, means, units)
                span = span_of_share(metric) if is_share else span
                evidence = Evidence(influence, units, own, span, is_share)
                spread = evidence.spread()
                if not self.is_forward:
                    is_bucketed = any(
                        i in models and s in splits for i, s in results.bucketed[name]
                    )
                    again = self._deviations(*cells)
                    seen = self._over_splits(again, offsets, splits, is_bucketed)
                    seen *= (1 - 1 / units.count) / (1 - lost_shares(own, units))
                    most = min(self.units.df, _N_BUCKETS - 1 if is_bucketed else np.inf)
                    spread = spread._replace(variances=seen, df=pair_df(own, most))
            variances[pairs], df[pairs] = spread.variances, spread.df
            terms.slopes[pairs], terms.jumps[pairs] = np.nan_to_num(spread.terms or 0)
        # A model that diverged may overflow. The corrected test copes with that.
        variances[~np.isfinite(variances)] = np.nan
        spread = Spread(variances, df, terms=terms)
        found = RowVariances.of("by-row", spread, bounds_of(metric))
        finished = usable.models[usable.is_finished]
        if not len(finished):
            return found, ()
        return found, tuple(
            evidence_cautions(
                name,
                self._basis(metric),
                [self.models[i].name for i in finished],
                [supports[i] for i in finished],
                units,
            )
        )

    def _test_rows(self, split: int) -> Ints:
        return self.splits[split].rows()[1]

    def _weights(self, name: str) -> Floats | None:
        """Return the weights that this metric's scorer is given, if any."""
        model = self.models[0]
        routes = model.params_of_metric(name, model.score_routes)
        key = routes.get("sample_weight")
        return key and as_floats("sample_weight", self.data.metadata[key])

    def _basis(self, metric: Metric | None) -> Basis:
        y = self.data.y
        return "all rows" if y is None or sparse.issparse(y) else basis_of(metric, y)

    def _bases(
        self, name: str, metric: Metric | None, model: int, results: FitResults
    ) -> Ints | None:
        """Return each row's base, by the last split that tested it if that matters."""
        if (basis := self._basis(metric)) == "all rows":
            return None
        found = closed_forms.bases(metric, self.data.y)
        for split in range(len(self.splits) if basis == "predictions" else 0):
            if (
                found is not None
                and (own := results.bases(name, model, split)) is not None
            ):
                found[self._test_rows(split)] = own
        return found

    def _deviations(
        self,
        name: str,
        offsets: Floats,
        models: Ints,
        splits: Ints,
        results: FitResults,
    ) -> Deviations:
        for split, offset in zip(splits.tolist(), offsets.T, strict=True):
            rows = [results.influence(name, model, split) for model in models.tolist()]
            yield self._test_rows(split), np.array(rows) + offset[:, None]

    def _over_splits(
        self, deviations: Deviations, offsets: Floats, splits: Ints, is_bucketed: bool
    ) -> Floats:
        """Return the variances of the by-row test, for rows that are tested again."""
        buckets = self.buckets if is_bucketed else None
        moments = UnitMoments(len(offsets), self.units.count, buckets)
        for test, values in deviations:
            moments.add(*self._by_unit(test, values))
        spreads = pair_squares(offsets) / (len(splits) - 1)
        are_groups = self.units.count < len(self.units.codes)
        return moments.variances(spreads, self.ratios[splits].mean(), are_groups)

    def _by_unit(self, test: Ints, values: Floats) -> tuple[Ints, Floats]:
        """Sum the rows of each unit, scaled so that the sums have the rows' mean."""
        units, codes = np.unique(self.units.codes[test], return_inverse=True)
        sums = np.array([np.bincount(codes, row) for row in values])
        return units, sums * (len(units) / len(test))

    def _parts(self, deviations: Deviations, offsets: Floats) -> Floats:
        """Return each row's part in the deviation of the mean over the splits."""
        parts = np.zeros((len(offsets), len(self.units.codes)))
        for test, values in deviations:
            parts[:, test] += values / (len(test) * offsets.shape[1])
        return parts
