"""The held-out predictions that a result keeps, and the metrics that they give."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple, NoReturn, Self

import numpy as np
from sklearn.utils import _safe_indexing

from foldwise._design.audit import SplitFacts
from foldwise._evaluation.by_row import RowLayout
from foldwise._evaluation.holdout.table import measure_responses, tabulate
from foldwise._evaluation.holdout.variances import MeasuredMetric
from foldwise._evaluation.levels import UNDEFINED, variables
from foldwise._evaluation.on_splits import Scoresheet, metric_notes, recorded
from foldwise._evaluation.pooling import ranking_biases, with_biases
from foldwise._evaluation.split_subgroups import Stack, per_test_set
from foldwise._metrics.measurement import Measurement, as_number
from foldwise._metrics.metric import Metric, direction_cautions
from foldwise._metrics.responses import Responses
from foldwise._readers import predictions as reader
from foldwise._readers.holdout import Holdout
from foldwise._readers.levels import Stacking, check_models_fit, levels_of_rows
from foldwise._records.notes import Note, warn
from foldwise._records.per_model import Lineup
from foldwise._records.score_table import Design, MetricScores, Variable
from foldwise._stats.standings import Standings
from foldwise._utils.arrays import as_array, complete_rows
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
    """A metric of predictions, and whether greater is better."""

    metric: Metric
    greater_is_better: bool | None = True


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
    responses
        For each run, its responses on each split, with None where the fit failed.
    given
        If the user gave the predictions, each run's, in the order of the splits.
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
    """

    lineup: Lineup
    holdout: Holdout
    y: Any
    labels: Any
    responses: Mapping[str, Sequence[Responses | None]] = field(default_factory=dict)
    given: Mapping[str, Any] = field(default_factory=dict)
    metrics: Mapping[str, Directed] = field(default_factory=dict)
    splits: Splits | None = None
    seed: int | None = None
    time: Any = None
    stacking: Stacking | None = None

    def with_metric(self, name: str, directed: Directed) -> Self:
        """Return the same predictions, with one more metric that they are known by."""
        return replace(self, metrics={**self.metrics, name: directed})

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
            metric = self.metrics[old].metric
            metrics[names[old]] = Directed(replace(metric, sign=-metric.sign), False)
        return replace(self, metrics=metrics)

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
        if self.given:
            n_splits = len(self.splits.layout.ratios) if self.splits else 1
            return list(self.given), np.arange(n_splits)
        has = {
            run: np.array([split is not None for split in own])
            for run, own in self.responses.items()
        }
        splits = np.flatnonzero(np.any(list(has.values()), axis=0))
        return [run for run in has if has[run][splits].all()], splits

    def stacked(self, run: str, splits: Ints, methods: Sequence[str]) -> Responses:
        """Return a run's output on these splits, from the first method that it has."""
        parts = [own for split in splits if (own := self.responses[run][split])]
        classes = [
            part.classes for part in parts if isinstance(part.classes, np.ndarray)
        ]
        if classes and self.holdout.y.ndim == 1:  # A training set may lack a class.
            parts = [part.with_classes(np.unique(np.hstack(classes))) for part in parts]
        method = next((name for name in methods if name in parts[0].methods), None)
        if method is None or not all(method in part.outputs for part in parts):
            raise ValueError(
                f"{run!r} has no output of {' or '.join(methods)}. Either it lacks "
                "that method, or the call failed."
            )
        outputs = [part.outputs[method] for part in parts]
        joined: Any
        if isinstance(outputs[0], list) and np.ndim(outputs[0][0]) == 2:
            # A multi-label classifier gives one array of probabilities per label.
            joined = list(map(np.concatenate, zip(*outputs, strict=True)))
        else:
            joined = np.concatenate(list(map(as_array, outputs)))
        return Responses((method,), parts[0].classes, {method: joined})

    def measured(self, name: str, runs: Sequence[str], splits: Ints) -> MeasuredMetric:
        """Return one metric of these runs' stacked predictions on these splits."""
        metric, greater_is_better = self.metrics[name]
        rows = np.concatenate(self.test_sets(splits))
        holdout = self.holdout if self.splits is None else self.holdout.entries(rows)
        # As in scikit-learn, the user's own function gets the user's own y.
        is_own = hasattr(self.y, "shape") and not metric.is_from_sklearn
        y = _safe_indexing(self.y, rows) if is_own else holdout.y
        reader.check_metric_suits(name, metric, holdout)
        notes: list[Note] = []
        if self.given:
            is_kept = self._entries_of(splits)
            responses = {run: self.given[run][is_kept] for run in runs}
            notes += reader.label_like_cautions(name, metric, responses, holdout)
        else:
            responses = {
                run: complete_rows(
                    f"The output of {run!r}",
                    self.stacked(run, splits, metric.methods)
                    .predicted(metric, y, {})
                    .response,
                )
                for run in runs
            }
        found = measure_responses(
            name, metric, greater_is_better, responses, holdout, y, self.lineup.has_runs
        )
        return found._replace(notes=[*notes, *found.notes])

    def _entries_of(self, splits: Ints) -> Any:
        """Return where the given predictions of these splits lie."""
        everything = self.complete()[1]
        if len(splits) == len(everything):
            return slice(None)
        return np.isin(self.folds(everything), splits)

    def scored(self, name: str) -> MetricScores:
        """Return one metric's scores and variances."""
        metric, greater_is_better = self.metrics[name]
        if self.splits is None:
            measured = {name: self.measured(name, *self.complete())}
            return tabulate(self.lineup, measured, self.holdout, self.seed).metrics[
                name
            ]
        splits = self.splits
        notes = [*direction_cautions(metric, greater_is_better is not False)]
        notes += metric_notes(name, metric, self.holdout.y, splits.facts, splits.pooled)
        with _each_warning_once(), self.sheet(name) as (sheet, doubts):
            k, n_splits = sheet.scores.shape
            n_tried = np.full(k, n_splits) if splits.n_tried is None else splits.n_tried
            found = recorded(
                sheet.rows, sheet.scores, n_tried, sheet.errors, splits.uses_rows
            )
        notes += doubts if self.given else []
        if found.from_rows is not None:
            found = replace(found, from_rows=with_biases(found.from_rows, sheet.biases))
        return replace(
            found,
            greater_is_better=greater_is_better is not False,
            notes=tuple(dict.fromkeys([*notes, *found.notes])),
            subgroups=self.subgroups(name, found.scores),
        )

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
        stack = Stack(name, measured, self.holdout, layout, rows, folds, is_total)
        return variables(by, stack.counted, len(runs), stack.measure)

    @contextmanager
    def sheet(self, name: str) -> Iterator[tuple[Scoresheet, Sequence[Note]]]:
        """Yield a metric's scores on the splits, and any cautions about the input."""
        assert self.splits is not None
        metric, names = self.metrics[name].metric, self.lineup.names
        layout, weights = self.splits.layout, self.holdout.units.weights
        runs, splits = self.complete()
        with Scoresheet.blank(name, metric, names, layout, weights) as sheet:
            if not (self.given or self.splits.pooled):
                reader.check_takes_weights(name, metric, self.holdout)
                self._score_fits(sheet, metric)
                yield sheet, ()
                return
            measured = self.measured(name, runs, splits)
            whole = {
                names.index(run): own for run, own in measured.measurements.items()
            }
            if self.splits.pooled:
                sheet.add_pooled(whole, splits)
                folds = self.folds(splits)
                sheet.biases[list(whole)] = ranking_biases(
                    metric, whole.values(), folds
                )
            else:
                ends = np.cumsum([0, *map(len, self.test_sets(splits))])
                for model, found in whole.items():
                    for split in splits.tolist():
                        entries = np.arange(ends[split], ends[split + 1])
                        sheet.add_split(model, split, partial(found.subset, entries))
            yield sheet, measured.notes

    def _score_fits(self, sheet: Scoresheet, metric: Metric) -> None:
        """Score each fit's own predictions, exactly as its worker would have."""
        weights = self.holdout.units.weights

        def measure(responses: Responses, test: Ints) -> Measurement:
            params = {} if weights is None else {"sample_weight": weights[test]}
            predicted = responses.predicted(
                metric, _safe_indexing(self.y, test), params
            )
            return Measurement.of_predictions(predicted, as_number(predicted.score()))

        for split, test in enumerate(self.test_sets(np.arange(sheet.scores.shape[1]))):
            for model, own in enumerate(self.responses.values()):
                if (responses := own[split]) is not None:
                    sheet.add_split(model, split, partial(measure, responses, test))
