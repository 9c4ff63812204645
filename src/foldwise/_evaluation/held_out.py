"""The held-out predictions that a result keeps, and the metrics that they give."""

import copy
import math
import warnings
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, repeat
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from foldwise._evaluation.influences import MetricRows, metric_notes
from foldwise._fitting.fit import failure_of, rows_if_possible
from foldwise._fitting.results import Failures, FitResults, Outcome, RowScores
from foldwise._records.arguments import Lineup
from foldwise._records.score_table import MetricScores
from foldwise._scoring.closed_forms import closed_form
from foldwise._scoring.measurement import MeasuredMetric, Measurement, measure
from foldwise._scoring.metric import (
    Metric,
    accepts_weights,
    direction_cautions,
    hard_label_cautions,
    on_rows,
)
from foldwise._scoring.stand_in import Outputs
from foldwise._splits import Splits
from foldwise._stats.arithmetic import pair_squares
from foldwise._stats.evidence import RowVariances
from foldwise._stats.few_units import Units
from foldwise._stats.time_series import usable_horizon
from foldwise._utils.arrays import as_vector, plain_array, take
from foldwise._utils.checks import as_floats, check_count, count_rows
from foldwise._utils.messages import Note, warn
from foldwise._utils.typing import Data, Floats, Horizon, Ints

# For each variable, the names of its levels and each row's place among them.
Levels: TypeAlias = Mapping[str, tuple[list[str], Ints]]


class Stacking(NamedTuple):
    """Stacked predictions, in the user's order: their rows, and any pandas labels."""

    rows: Ints
    labels: Any = None


@dataclass(frozen=True)
class Targets:
    """What is known about each row, whether or not it was tested."""

    y: Data
    units: Units
    by: Levels = field(default_factory=dict)
    dates: Units | None = None  # The periods in the index, if they were not asked for.

    def in_time(self) -> Self | None:
        """Return the rows with their dates as periods, if there are several."""
        if self.dates is None or self.dates.count < 2:
            return None
        return replace(self, units=self.dates, dates=None)

    def subset(self, rows: Ints) -> Self:
        """Return these rows only."""
        units = self.units.subset(rows)
        units = replace(units, horizon=checked_horizon(units.horizon, units.count))
        dates = self.dates and self.dates.subset(rows)
        by = {name: (labels, codes[rows]) for name, (labels, codes) in self.by.items()}
        return replace(self, y=self.y[rows], units=units, by=by, dates=dates)

    def entries(self, rows: Ints) -> Self:
        """Return the targets and weights of stacked predictions, which repeat rows."""
        weights = self.units.weights
        units = Units(
            np.arange(len(rows)), weights=None if weights is None else weights[rows]
        )
        return type(self)(self.y[rows], units)

    def metadata(self, groups: Data = None) -> dict[str, Any]:
        """Return what a scorer may get: any weights, and a copy of any `groups`."""
        values = {"sample_weight": self.units.weights, "groups": copy.deepcopy(groups)}
        return {name: value for name, value in values.items() if value is not None}

    @cached_property
    def class_sizes(self) -> dict[Any, int]:
        """The rows of each class that count, for a target with one class per row."""
        if as_vector(self.y) is None:
            return {}
        weights = self.units.weights
        counted = self.y if weights is None else self.y[weights > 0]
        classes, sizes = np.unique(counted, return_counts=True)
        return dict(zip(classes.tolist(), sizes.tolist(), strict=True))


def checked_horizon(horizon: Any, n_periods: int) -> Horizon:
    if horizon is None:
        return None
    if isinstance(horizon, str):
        if horizon != "auto":
            raise ValueError(
                f'horizon must be a whole number or "auto"; got {horizon!r}.'
            )
        return "auto"
    horizon = check_count("horizon", horizon, 1, max(1, n_periods // 2))
    return usable_horizon(horizon, n_periods)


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
    y: Data
    labels: Any
    outputs: Mapping[str, Sequence[Outputs | None]] = field(default_factory=dict)
    failures: Failures = field(default_factory=dict)
    given: Given | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, Directed] = field(default_factory=dict)
    splits: Splits | None = None
    seed: int | None = None
    time: Data = None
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
        return (
            fit for fits in self.outputs.values() for fit in fits if fit is not None
        )

    @property
    def classes(self) -> Any:
        """The classes of the first classifier, or None."""
        return next((f.classes for f in self._fits if f.classes is not None), None)

    @property
    def units(self) -> Units:
        """The units of the splits, or else of the one test set."""
        return self.splits.units if self.splits else self.targets.units

    def as_losses(self, names: Mapping[str, str]) -> Self:
        """Turn these negated metrics back into losses, under their new names."""
        metrics = {
            k: directed for k, directed in self.metrics.items() if k not in names
        }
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
            run: np.array([split is not None for split in fits])
            for run, fits in self.outputs.items()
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
        measurements = {}
        for run in runs:
            with blaming(run, name):
                measurements[run] = self.measurement(name, run, splits)
            check_score(run, name, measurements[run].score)
        return MeasuredMetric(*self.metrics[name][:2], measurements)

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
                rows.results.add(Outcome(model, split, error=failure_of(error)))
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


def add_pooled(
    rows: MetricRows, measured: Mapping[int, Measurement], splits: Ints
) -> None:
    """Share out each model's one score, on the stacked predictions of `splits`.

    With J splits and N predictions, a split's score is the pooled one plus J / N times
    the sum of its influences. So those scores average to the pooled one.
    """
    tests = [rows.splits.test_rows(split) for split in splits.tolist()]
    stacked, ends = np.concatenate(tests), np.cumsum(list(map(len, tests)))[:-1]
    for model, measurement in measured.items():
        whole = RowScores.of(measurement, rows.splits.buckets[stacked])
        assert whole is not None
        parts = np.split(whole.influence * len(splits) / len(stacked), ends)
        bases = repeat(None) if whole.bases is None else np.split(whole.bases, ends)
        for split, part, of_split in zip(splits.tolist(), parts, bases, strict=False):
            outcome = Outcome(model, split, {rows.name: measurement.score + part.sum()})
            influence = part * len(part) - part.sum()
            outcome.rows[rows.name] = RowScores(influence, whole.is_exact, of_split)
            rows.results.add(outcome)


def check_can_pool(metric: Metric, tags: Iterable[Tags], n_rows: int | None) -> None:
    """Refuse a metric that would misread the stacked predictions of several fits.

    A value that is bound into the metric must not have `n_rows` entries.
    """
    if metric.is_for_clusters or any(t.estimator_type == "clusterer" for t in tags):
        raise ValueError(
            "Each fit numbers its clusters in its own way, so the clusters of "
            "different fits cannot be pooled. Leave out pooled=True and by."
        )
    for argument, value in metric.bound.items():
        if n_rows is not None and count_rows(value) == n_rows:
            raise ValueError(
                f"{argument} is bound into the scorer, so it would not follow its rows "
                "when they are pooled. Pass it in params, and ask for it with "
                "set_score_request."
            )


def ranking_biases(
    metric: Metric | None, pooled: Collection[Measurement], folds: Ints
) -> Floats:
    """Return how far pooling moves each model's score by a metric that ranks the rows.

    Pooling ranks the scores of different fits against each other, and their scales may
    differ. The bias is the pooled score minus the mean of the splits' own scores, on
    the splits that have several classes. `folds` is each prediction's split.
    """
    form, none = closed_form(metric), np.zeros(len(pooled))
    if not (pooled and metric and metric.reads_scores) or (
        form is not None and form.kind == "mean"
    ):
        return none
    splits = np.split(np.arange(len(folds)), np.flatnonzero(np.diff(folds)) + 1)
    y = next(plain_array(m.predicted.y) for m in pooled if m.predicted)
    splits = [entries for entries in splits if (y[entries] != y[entries[0]]).any()]
    with warnings.catch_warnings(action="ignore"):
        by_split = np.array(
            [[m.on_rows(entries) for entries in splits] for m in pooled]
        )
        is_scored = np.isfinite(by_split).all(axis=0)
        if not is_scored.any() or any(m.is_total(len(folds)) for m in pooled):
            return none
        entries = np.concatenate(list(compress(splits, is_scored)))
        whole = np.array([m.on_rows(entries) for m in pooled])
    return np.asarray(np.nan_to_num(whole - by_split[:, is_scored].mean(axis=1)))


def with_biases(spread: RowVariances, biases: Floats) -> RowVariances:
    """Add the squared biases to the variances, so that no claim rests on them."""
    return replace(spread, variances=spread.variances + pair_squares(biases[:, None]))
