"""The held-out predictions that a result keeps, and the metrics that they give."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np

from foldwise._evaluation import prediction_checks as reader
from foldwise._evaluation.by_row import RowLayout
from foldwise._evaluation.given import Given
from foldwise._evaluation.on_splits import (
    Failures,
    Scoresheet,
    check_can_pool,
    metric_notes,
    ranking_biases,
    recorded,
    with_biases,
)
from foldwise._evaluation.on_test_set import tabulate
from foldwise._evaluation.subgroups import UNDEFINED, Stack, per_test_set, variables
from foldwise._evaluation.test_rows import (
    Holdout,
    Stacking,
    check_models_fit,
    levels_of_rows,
)
from foldwise._evaluation.variances import MeasuredMetric
from foldwise._records.per_model import Lineup
from foldwise._records.score_table import Design, MetricScores, Variable
from foldwise._scoring.measurement import Measurement, Predicted, measure
from foldwise._scoring.metric import (
    Metric,
    direction_cautions,
    hard_label_cautions,
    on_rows,
)
from foldwise._scoring.stand_in import Outputs
from foldwise._splits.audit import SplitFacts
from foldwise._stats.standings import Standings
from foldwise._utils.arrays import take
from foldwise._utils.checks import as_floats
from foldwise._utils.notes import Note, warn
from foldwise._utils.typing import Floats, Ints

# By default, predictions that take more memory than this are not kept.
MOST_BYTES_KEPT = 256_000_000


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Raise only the first of the warnings that a metric repeats on many splits."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for category, text in dict.fromkeys((w.category, str(w.message)) for w in caught):
        warn(text, category)


def check_suit_subgroups(uses_rows: bool, n_tried: Ints | None = None) -> None:
    """Refuse splits on which subgroups cannot be tested."""
    if not uses_rows:
        raise ValueError(
            "by needs the by-row test. These splits look like rolling origins, but the "
            "rows are not in time order. Pass each row's period as time=."
        )
    if n_tried is not None and np.ptp(n_tried):
        raise ValueError(
            "by needs every model on every split, and a race stopped some. Compare "
            "with race=False."
        )


def _undefined(rows: Ints) -> NoReturn:
    raise ValueError(UNDEFINED)


class Directed(NamedTuple):
    """A metric of predictions, its direction, and its metadata for all the rows."""

    metric: Metric
    greater_is_better: bool
    params: Mapping[str, Any]


@dataclass(frozen=True)
class Splits:
    """The splits behind some predictions, and what is known about them.

    `uses_rows` is False where the by-row test cannot be made. `pooled` is the user's
    choice, and `n_tried` each model's splits after a race.
    """

    layout: RowLayout
    design: Design
    facts: SplitFacts
    uses_rows: bool = True
    pooled: bool | None = None
    n_tried: Ints | None = None


@dataclass(frozen=True)
class HeldOut:
    """Each model's predictions for the rows that it was not trained on.

    Attributes
    ----------
    lineup
        The models, and the runs of each.
    holdout
        What is known about each row of the data, whether or not it was tested.
    y, labels
        The target as the user gave it, and the rows' pandas labels if there are any.
    outputs, failures
        Each run's outputs on each split, with None where the fit failed, and why.
    given
        What the predictions are, if the user gave them.
    metadata
        What a scorer may request, for all the rows.
    metrics
        Those of the result's metrics that need only the predictions.
    splits
        None for one test set.
    seed
        That of the bootstrap.
    time
        Each row's period, if the user gave them.
    stacking
        The user's order, if they gave predictions that repeat or reorder the rows.
    shows_losses
        Whether negated metrics are turned back into losses.
    """

    lineup: Lineup
    holdout: Holdout
    y: Any
    labels: Any
    outputs: Mapping[str, Sequence[Outputs | None]] = field(default_factory=dict)
    failures: Failures = field(default_factory=dict)
    given: Given | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, Directed] = field(default_factory=dict)
    splits: Splits | None = None
    seed: int | None = None
    time: Any = None
    stacking: Stacking | None = None
    shows_losses: bool = False

    def with_metric(self, name: str, metric: Metric, is_greater: bool = True) -> Self:
        """Return the same predictions, with one more metric that suits them."""
        weights = self.holdout.units.weights
        params = metric.requested(self.metadata, weights)
        if self.splits is None and weights is not None:
            # On one test set, the weights apply to every metric.
            params["sample_weight"] = weights
        reader.check_metric_suits(name, metric, self.holdout, params)
        if self.given:
            self.given.check_suit(name, metric)
        metric.check_classes(self._classes)
        directed = Directed(metric, is_greater, params)
        return replace(self, metrics={**self.metrics, name: directed})

    @property
    def _fits(self) -> Iterator[Outputs]:
        return (fit for own in self.outputs.values() for fit in own if fit is not None)

    @property
    def _classes(self) -> Any:
        """The classes of the first classifier, or None."""
        return next((f.classes for f in self._fits if f.classes is not None), None)

    def with_levels(self, by: Any) -> Self:
        """Return the same predictions, with the rows divided into other subgroups."""
        if by is not None:
            check_models_fit(len(self.lineup.names))
        n_runs, n_rows = len(self.lineup.members), len(self.holdout.y)
        levels = levels_of_rows(by, n_runs, n_rows, self.labels, self.stacking)
        return replace(self, holdout=replace(self.holdout, by=levels))

    def as_losses(self, names: Mapping[str, str]) -> Self:
        """Turn these negated metrics back into losses, under their new names."""
        metrics = {k: own for k, own in self.metrics.items() if k not in names}
        for old in names.keys() & self.metrics.keys():
            metric, _, params = self.metrics[old]
            loss = replace(metric, sign=-metric.sign)
            metrics[names[old]] = Directed(loss, False, params)
        return replace(self, metrics=metrics, shows_losses=True)

    def weighted_for(self, name: str) -> Holdout:
        """Return the rows, with the weights that one metric gets."""
        given = self.metrics[name].params.get("sample_weight")
        weights = None if given is None else as_floats("sample_weight", given)
        return replace(self.holdout, units=replace(self.holdout.units, weights=weights))

    def test_sets(self, splits: Ints) -> list[Ints]:
        """Return the rows that each of these splits tests."""
        if self.splits is None:
            return [np.arange(len(self.holdout.y))]
        return [self.splits.layout.test_rows(split).astype(np.intp) for split in splits]

    def folds(self, splits: Ints) -> Ints:
        """Return the split of each of these splits' stacked predictions."""
        return np.repeat(splits, list(map(len, self.test_sets(splits))))

    def complete(self) -> tuple[list[str], Ints]:
        """Return the runs that have every prediction, and the splits that have any."""
        has = {
            run: np.array([split is not None for split in own])
            for run, own in self.outputs.items()
        }
        splits = np.flatnonzero(np.any(list(has.values()), axis=0))
        return [run for run in has if has[run][splits].all()], splits

    def stacked(self, run: str, splits: Ints, methods: Sequence[str]) -> Outputs:
        """Return a run's outputs of these methods on these splits."""
        fits = [
            fit for split in splits if (fit := self.outputs[run][split]) is not None
        ]
        return Outputs.stacked(fits, methods)

    def _inputs(
        self, name: str, run: str, splits: Ints
    ) -> tuple[Metric, Outputs, Any, Mapping[str, Any]]:
        """Return a metric, and the outputs, truth and metadata on some splits."""
        metric, _, params = self.metrics[name]
        rows = np.concatenate(self.test_sets(splits))
        if given := self.given:  # Values that are bound into it follow the predictions.
            places = np.concatenate([given.places[split] for split in splits])
            metric = on_rows(metric, places, given.n_entries)
        outputs = self.stacked(run, splits, metric.methods or ["predict"])
        params = on_rows(params, rows, len(self.holdout.y))
        return metric, outputs, take(self.y, rows), params

    def measurement(self, name: str, run: str, splits: Ints) -> Measurement:
        """Score one run once, on its predictions for one or more splits."""
        return measure(name, *self._inputs(name, run, splits))[name]

    def measured(self, name: str, runs: Sequence[str], splits: Ints) -> MeasuredMetric:
        """Score some runs on these splits together, and raise any error."""
        found = {}
        for run in runs:
            with reader.blaming(run, name):
                found[run] = self.measurement(name, run, splits)
            reader.check_score(run, name, found[run].score)
        return MeasuredMetric(*self.metrics[name][:2], found)

    def on_test_set(self, name: str) -> MeasuredMetric:
        """Score all the runs on the one test set, with any cautions."""
        measured = self.measured(name, *self.complete())
        return measured._replace(notes=list(self._cautions(name)))

    def _cautions(self, name: str) -> Iterator[Note]:
        """Yield what is doubtful about a metric, or about the predictions it reads."""
        metric, greater_is_better, _ = self.metrics[name]
        yield from direction_cautions(metric, greater_is_better)
        yield from hard_label_cautions(metric, self._classes)
        if self.given:
            yield from self.given.cautions(name, metric)
        if self.given or self.splits is None:
            runs, splits = self.complete()
            predicted = {r: Predicted.of(*self._inputs(name, r, splits)) for r in runs}
            entries = self.holdout.entries(np.concatenate(self.test_sets(splits)))
            has_runs = self.lineup.has_runs
            yield from reader.prediction_cautions(
                predicted, entries, has_runs, self.splits is not None
            )

    def scored(self, name: str, failures: Failures | None = None) -> MetricScores:
        """Return one metric's scores and variances. `failures` are already known."""
        if (splits := self.splits) is None:
            measured = {name: self.on_test_set(name)}
            table = tabulate(self.lineup, measured, self.holdout, self.seed)
            return table.metrics[name]
        metric, greater_is_better, _ = self.metrics[name]
        notes = [*self._cautions(name)]
        notes += metric_notes(name, metric, self.holdout.y, splits.facts, splits.pooled)
        weights = self.weighted_for(name).units.weights
        blank = Scoresheet.blank(
            name, metric, self.lineup.names, splits.layout, weights
        )
        with _each_warning_once(), blank as sheet:
            (self._score_pooled if splits.pooled else self._score_splits)(name, sheet)
            for run, known in (failures or self.failures).items():
                if known:
                    sheet.errors.setdefault(run, {}).update(known)
            k, n_splits = sheet.scores.shape
            n_tried = np.full(k, n_splits) if splits.n_tried is None else splits.n_tried
            found = recorded(
                sheet.rows, sheet.scores, n_tried, sheet.errors, splits.uses_rows
            )
        if found.from_rows is not None:
            found = replace(found, from_rows=with_biases(found.from_rows, sheet.biases))
        return replace(
            found,
            greater_is_better=greater_is_better,
            notes=tuple(dict.fromkeys([*notes, *found.notes])),
            subgroups=self.subgroups(name, found.scores),
        )

    def _score_splits(self, name: str, sheet: Scoresheet) -> None:
        for model, (run, fits) in enumerate(self.outputs.items()):
            score = partial(self.measurement, name, run)
            for split in (split for split, fit in enumerate(fits) if fit is not None):
                if found := sheet.attempt(model, np.array([split]), score):
                    sheet.add_split(model, split, found)

    def _score_pooled(self, name: str, sheet: Scoresheet) -> None:
        (runs, splits), pooled = self.complete(), {}
        if not len(splits):
            return
        self._check_can_pool(name, splits)
        for run in runs:
            model = self.lineup.names.index(run)
            if found := sheet.attempt(
                model, splits, partial(self.measurement, name, run)
            ):
                pooled[model] = found
        sheet.add_pooled(pooled, splits)
        metric, folds = self.metrics[name].metric, self.folds(splits)
        sheet.biases[list(pooled)] = ranking_biases(metric, pooled.values(), folds)

    def _check_can_pool(self, name: str, splits: Ints) -> None:
        # Values that are bound into a scorer follow a user's own predictions, so no
        # length is refused for those.
        n_predictions = -1 if self.given else len(self.folds(splits))
        tags = (fit.tags for fit in self._fits)
        check_can_pool(self.metrics[name].metric, tags, n_predictions)

    def subgroups(self, name: str, scores: Floats) -> tuple[Variable, ...]:
        """Return the subgroups on splits, for the models that `scores` shows usable."""
        assert self.splits is not None
        if not self.holdout.by:
            return ()
        check_suit_subgroups(self.splits.uses_rows, self.splits.n_tried)
        usable = Standings(scores)
        runs = [self.lineup.names[model] for model in usable.models]
        if len(runs) < 2:
            return ()
        self._check_can_pool(name, usable.splits)
        tests, by = self.test_sets(usable.splits), self.holdout.by
        rows = np.concatenate(tests)
        folds = self.folds(usable.splits)
        with warnings.catch_warnings(action="ignore"):
            try:
                measured = self.measured(name, runs, usable.splits)
            except ValueError:  # The fits are done, so an error would lose them.
                return variables(by, np.unique(rows), len(runs), _undefined)
        is_total, layout = measured.is_total(len(rows)), self.splits.layout
        if is_total and not self.splits.pooled:
            measured = per_test_set(measured, len(tests))
        holdout = self.weighted_for(name)
        stack = Stack(name, measured, holdout, layout, rows, folds, is_total)
        return variables(by, stack.counted, len(runs), stack.measure)
