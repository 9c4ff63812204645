"""The held-out predictions that a result keeps, and the metrics that they give."""

import math
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from foldwise._evaluation.by_row import MetricRows
from foldwise._evaluation.cautions import metric_notes
from foldwise._evaluation.pooling import (
    add_pooled,
    check_can_pool,
    ranking_biases,
    with_biases,
)
from foldwise._evaluation.targets import Stacking, Targets
from foldwise._fitting.results import Failures, FitResults, Outcome
from foldwise._fitting.scoring import described, rows_if_possible
from foldwise._records.per_model import Lineup
from foldwise._records.score_table import MetricScores
from foldwise._scoring.measurement import MeasuredMetric, Measurement, measure
from foldwise._scoring.metric import (
    Metric,
    accepts_weights,
    direction_cautions,
    hard_label_cautions,
    on_rows,
)
from foldwise._scoring.stand_in import Outputs
from foldwise._splits.audit import Splits
from foldwise._utils.arrays import take
from foldwise._utils.checks import as_floats
from foldwise._utils.notes import Note, warn
from foldwise._utils.typing import Floats, Ints


@contextmanager
def _each_warning_once() -> Iterator[None]:
    """Raise only the first of the warnings that a metric repeats on many splits."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    for category, text in dict.fromkeys((w.category, str(w.message)) for w in caught):
        warn(text, category)


class Directed(NamedTuple):
    """A metric of predictions, its direction, and its metadata for all the rows."""

    metric: Metric
    greater_is_better: bool
    params: Mapping[str, Any]


class Given(NamedTuple):
    """What each run's predictions can be read as, and where the user put each split's.

    Whole numbers can be of several kinds, such as labels and scores.
    """

    kinds: Mapping[str, Collection[str]]
    places: Sequence[Ints]
    n_entries: int


@dataclass(frozen=True)
class HeldOut:
    """Each model's predictions for the rows that it was not trained on.

    Attributes
    ----------
    lineup
        The models, and the runs of each.
    targets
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
    targets: Targets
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
        weights = self.targets.units.weights
        params = metric.requested(self.metadata, weights)
        if self.splits is None and weights is not None:
            # On one test set, the weights apply to every metric.
            params["sample_weight"] = weights
        check_metric_suits(name, metric, self.targets, params)
        directed = Directed(metric, is_greater, params)
        return replace(self, metrics={**self.metrics, name: directed})

    @property
    def _fits(self) -> Iterator[Outputs]:
        return (fit for own in self.outputs.values() for fit in own if fit is not None)

    @property
    def classes(self) -> Any:
        """The classes of the first classifier, or None."""
        return next((f.classes for f in self._fits if f.classes is not None), None)

    def as_losses(self, names: Mapping[str, str]) -> Self:
        """Turn these negated metrics back into losses, under their new names."""
        metrics = {k: own for k, own in self.metrics.items() if k not in names}
        for old in names.keys() & self.metrics.keys():
            metric, _, params = self.metrics[old]
            loss = replace(metric, sign=-metric.sign)
            metrics[names[old]] = Directed(loss, False, params)
        return replace(self, metrics=metrics, shows_losses=True)

    def weighted_for(self, name: str) -> Targets:
        """Return the rows, with the weights that one metric gets."""
        given = self.metrics[name].params.get("sample_weight")
        weights = None if given is None else as_floats("sample_weight", given)
        return replace(self.targets, units=replace(self.targets.units, weights=weights))

    def test_sets(self, splits: Ints) -> list[Ints]:
        """Return the rows that each of these splits tests."""
        if self.splits is None:
            return [np.arange(len(self.targets.y))]
        return [self.splits.test_rows(split).astype(np.intp) for split in splits]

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

    def inputs(
        self, name: str, run: str, splits: Ints
    ) -> tuple[Metric, Outputs, Any, Mapping[str, Any]]:
        """Return a metric, and the outputs, truth and metadata on some splits."""
        metric, _, params = self.metrics[name]
        rows = np.concatenate(self.test_sets(splits))
        if given := self.given:  # Values that are bound into it follow the predictions.
            places = np.concatenate([given.places[split] for split in splits])
            metric = on_rows(metric, places, given.n_entries)
        outputs = self.stacked(run, splits, metric.methods or ["predict"])
        params = on_rows(params, rows, len(self.targets.y))
        return metric, outputs, take(self.y, rows), params

    def measurement(self, name: str, run: str, splits: Ints) -> Measurement:
        """Score one run once, on its predictions for one or more splits."""
        return measure(name, *self.inputs(name, run, splits))[name]

    def measured(self, name: str, runs: Sequence[str], splits: Ints) -> MeasuredMetric:
        """Score some runs on these splits together, and raise any error."""
        found = {}
        for run in runs:
            with blaming(run, name):
                found[run] = self.measurement(name, run, splits)
            check_score(run, name, found[run].score)
        return MeasuredMetric(*self.metrics[name][:2], found)

    def cautions(self, name: str) -> Iterator[Note]:
        """Yield what is doubtful about a metric, whatever the predictions."""
        metric, greater_is_better, _ = self.metrics[name]
        yield from direction_cautions(metric, greater_is_better)
        yield from hard_label_cautions(metric, self.classes)

    def scored(
        self, name: str, doubts: Iterable[Note] = (), failures: Failures | None = None
    ) -> MetricScores:
        """Return one metric's scores and variances on the splits.

        `doubts` about the predictions, and `failures`, are those already known.
        """
        (metric, greater_is_better, _), splits = self.metrics[name], self.splits
        assert splits is not None
        notes = [*self.cautions(name), *doubts]
        notes += metric_notes(name, metric, self.targets.y, splits.facts, splits.pooled)
        results = FitResults(self.lineup.names, len(splits))
        weights = self.weighted_for(name).units.weights
        rows = MetricRows(splits, results, name, metric, weights)
        with _each_warning_once():
            biases = self._add_pooled(rows) if splits.pooled else self._add_splits(rows)
            errors = results.errors(name)
            for run, known in (failures or self.failures).items():
                if known:
                    errors.setdefault(run, {}).update(known)
            scores = rows.metric_scores(splits.n_tried, errors, splits.uses_rows)
        return replace(
            scores,
            greater_is_better=greater_is_better,
            from_rows=scores.from_rows and with_biases(scores.from_rows, biases),
            notes=tuple(dict.fromkeys([*notes, *scores.notes])),
        )

    def _attempt(
        self, rows: MetricRows, model: int, splits: Ints
    ) -> Measurement | None:
        """Score one model on some splits, or record why it has no finite score."""
        try:
            measurement = self.measurement(rows.name, self.lineup.names[model], splits)
        except Exception as error:
            for split in splits.tolist():
                rows.results.add(Outcome(model, split, error=described(error)))
            return None
        return measurement if math.isfinite(measurement.score) else None

    def _add_splits(self, rows: MetricRows) -> Floats:
        """Score each fit. Return the models' biases from pooling, which are zero."""
        for model, fits in enumerate(self.outputs.values()):
            for split in (split for split, fit in enumerate(fits) if fit is not None):
                if measurement := self._attempt(rows, model, np.array([split])):
                    outcome = Outcome(model, split, {rows.name: measurement.score})
                    buckets = rows.splits.buckets[rows.splits.test_rows(split)]
                    if influences := rows_if_possible(measurement, buckets):
                        outcome.rows[rows.name] = influences
                    rows.results.add(outcome)
        return np.zeros(len(self.outputs))

    def _add_pooled(self, rows: MetricRows) -> Floats:
        """Score each model once. Return how far pooling has moved each score."""
        (runs, splits), biases = self.complete(), np.zeros(len(self.outputs))
        if len(splits):
            self.check_can_pool(rows.name, splits)
            models = map(self.lineup.names.index, runs)
            pooled = {i: m for i in models if (m := self._attempt(rows, i, splits))}
            add_pooled(rows, pooled, splits)
            folds = self.folds(splits)
            biases[list(pooled)] = ranking_biases(rows.metric, pooled.values(), folds)
        return biases

    def check_can_pool(self, name: str, splits: Ints) -> None:
        """Refuse a metric that would misread the stacked predictions of `splits`."""
        # Values that are bound into a scorer follow a user's own predictions.
        n_rows = None if self.given else len(self.folds(splits))
        tags = (fit.tags for fit in self._fits)
        check_can_pool(self.metrics[name].metric, tags, n_rows)


def check_metric_suits(name: str, metric: Any, targets: Targets, params: Any) -> None:
    """Refuse a metric that is undefined on these rows, or cannot be weighted."""
    if "sample_weight" in params and not accepts_weights(metric):
        raise TypeError(
            f"scoring {name!r} takes no sample_weight. Give its function that "
            "parameter, or leave sample_weight out."
        )
    is_for_classes = isinstance(metric, Metric) and metric.is_for_classes
    if is_for_classes and len(targets.class_sizes) == 1:
        raise ValueError(
            f"y has only one class, {next(iter(targets.class_sizes))!r}, so {name} "
            "cannot tell how well a model separates classes. Use a test set with all "
            "of them."
        )


@contextmanager
def blaming(model: str, name: str) -> Iterator[None]:
    """Name the model and the metric in any error of scoring."""
    try:
        yield
    except NotFittedError as error:
        raise NotFittedError(
            f"estimators[{model!r}] is not fitted. Fit it on other rows first, or use "
            "compare_estimators, which does the fitting."
        ) from error
    except Exception as error:
        error.add_note(f"Raised by the model {model!r}, while it was scored by {name}.")
        raise


def check_score(model: str, name: str, score: float) -> None:
    """Refuse a score that cannot be compared."""
    if not np.isfinite(score):
        raise ValueError(
            f"The {name} of {model!r} is {score} on this test set. Leave that model "
            "out, or choose another metric."
        )
