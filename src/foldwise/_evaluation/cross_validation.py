"""A whole cross-validation: check, split, fit what the cache lacks, and tabulate.

`fit_request` decides which predictions the fits return, and whether they are kept.
"""

import copy
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import BaseCrossValidator

from foldwise._evaluation.held_out import Directed, HeldOut, Targets, check_can_pool
from foldwise._evaluation.influences import MetricRows, metric_notes
from foldwise._fitting.cache import Cache
from foldwise._fitting.data import Dataset, Request, Share, SplitStore
from foldwise._fitting.dispatcher import Dispatcher
from foldwise._fitting.early_stopping import check_groups_arrive, check_validation_sets
from foldwise._fitting.estimators import (
    common_metric,
    frozen_cautions,
    metric_of_predictions,
)
from foldwise._fitting.model import (
    FitConfig,
    Model,
    ModelFactory,
    Routes,
    check_scored_alike,
    splitter_routes,
)
from foldwise._fitting.results import FitResults
from foldwise._records.arguments import MOST_MODELS_FOR_ALL_PAIRS, Lineup
from foldwise._records.score_table import (
    Design,
    MetricScores,
    ScoreTable,
    finite_mean,
    until_stopped,
)
from foldwise._scoring.metric import (
    UNNAMED,
    Metric,
    direction_cautions,
    hard_label_cautions,
    metric_of_name,
    metric_of_scorer,
    named_scorers,
)
from foldwise._scoring.stand_in import KEPT_METHODS
from foldwise._splits import (
    Audit,
    Splits,
    check_announced_size,
    choose_splitter,
    design_cautions,
    facts_of_splitter,
    split_cautions,
    splits_of,
)
from foldwise._stats.arithmetic import precision
from foldwise._utils.arrays import (
    as_vector,
    classes_of,
    dates_of,
    period_codes,
    plain_array,
)
from foldwise._utils.checks import as_floats, check_same_rows, count_rows, first_labels
from foldwise._utils.messages import Note, Notes
from foldwise._utils.typing import Array, Data, Ints, ScoringLike

_TOO_MANY_FOR_ROWS = Note(
    "remark",
    f"The test rows are used for at most {MOST_MODELS_FOR_ALL_PAIRS:,} models, so the "
    "corrected t-test stands alone.",
)


class CrossValidation:
    """Checked models, their splits, and what their fits have given so far.

    Making one checks the models and makes the splits, and fits nothing. `run` does the
    rest. To choose the fits yourself, call the `dispatcher` within a ``with`` block.
    `known` are notes to keep and raise, and `raised` are notes not to raise again.

    Attributes
    ----------
    metrics
        Those that `scoring` names, with None for each that needs the model.
    default_metric
        The name of a score that has no other.
    uses_rows
        Whether the fits record a score for each row, where a metric has one.
    held, why_unkept
        After `run`, the predictions, or else the reason why they are not kept.
    """

    def __init__(
        self,
        estimators: Mapping[str, BaseEstimator],
        data: Dataset,
        shares: Mapping[str, Share],
        config: FitConfig,
        known: Iterable[Note] = (),
        raised: Iterable[Note] = (),
    ) -> None:
        self.data, self.config = data, config
        self.notes = Notes(None, raised)
        self.notes.kept += check_validation_sets(estimators, data, shares)
        for name, estimator in estimators.items():
            if data.groups is not None and name not in config.without_groups:
                check_groups_arrive(name, estimator)
        splitter = _splitter(estimators, data, config)
        routes = splitter_routes(splitter, data.metadata)
        self.default_metric, doubts = _name_of_metric(estimators, config.scoring)
        self.metrics = _metrics(estimators, config.scoring, self.default_metric)
        factory = ModelFactory(data, config, self.default_metric, routes.values())
        self.models = [factory.build(n, e, shares[n]) for n, e in estimators.items()]
        check_scored_alike(self.models, data)
        classifies = any(map(is_classifier, estimators.values()))
        self._classes = classes_of(data.y) if classifies else None
        for metric in filter(None, self.metrics.values()):
            metric.check_classes(self._classes)

        self.uses_rows = config.method == "by-row" or (
            config.method == "auto" and any(self.metrics.values())
        )
        self.notes.test = None if self.uses_rows else "corrected"
        # Making the splits can be slow, so what is known before that is raised first.
        for name, estimator in estimators.items():
            self.notes.add(factory.weight_cautions(name, estimator, shares[name]))
        self.notes.add(split_cautions(facts_of_splitter(splitter)))
        self._later_notes = [*known, *frozen_cautions(estimators), *doubts]
        self._store = SplitStore(data.n_rows)
        self.splits = self._planned(self._made_splits(splitter, routes))
        self.uses_rows &= self.splits.uses_rows
        # The splits keep their preference for metrics that are computed later. The
        # table's design has it only if these fits record scores per row.
        prefers_rows = self.uses_rows and self.splits.design.prefers_rows
        self.design = replace(self.splits.design, prefers_rows=prefers_rows)
        self.held: HeldOut | None = None
        self.why_unkept = ""

    def _made_splits(self, splitter: BaseCrossValidator, routes: Routes) -> Splits:
        data, time = self.data, self.config.time
        if time is not None:
            check_same_rows({"X": data.X, "time": time})
            time = period_codes(time)
        dated = data.y if dates_of(data.X) is None else data.X
        audit = Audit(splitter, data.n_rows, dated, data.groups, time, data.y)
        metadata = {argument: data.metadata[key] for argument, key in routes.items()}
        for train, test in splits_of(splitter, data.X, data.y, metadata, data.n_rows):
            audit.add(train, test)
            self._store.append(train, test)
        return audit.splits(self._store.test_rows, data.y)

    def _planned(self, splits: Splits) -> Splits:
        """Return the splits, with whether they allow and prefer the by-row test."""
        config, design = self.config, splits.design
        has_too_many = len(self.models) > MOST_MODELS_FOR_ALL_PAIRS
        if has_too_many and self.uses_rows:
            self.notes.kept.append(_TOO_MANY_FOR_ROWS)
        uses_rows = not (has_too_many or splits.facts.looks_rolling)
        prefers_rows = design.prefers_rows or config.may_stop or bool(config.pooled)
        design = replace(
            design,
            prefers_rows=prefers_rows and uses_rows and config.method != "corrected",
            weighs_fits_only=_weighs_fits_only(self.models),
            is_pooled=bool(config.pooled),
        )
        return replace(splits, design=design, uses_rows=uses_rows, pooled=config.pooled)

    def check_suit_method(self) -> None:
        """Refuse splits on which the by-row test was asked for, and cannot be made."""
        if self.splits.facts.looks_rolling and self.config.method == "by-row":
            raise ValueError(
                "The splits look like rolling origins, but the rows are not in time "
                "order. Pass each row's period as time=, or give X a DatetimeIndex."
            )

    def __enter__(self) -> Self:
        config, notes, models = self.config, self.notes, self.models
        buckets = self.splits.buckets if self.uses_rows else None
        request, self.why_unkept = fit_request(
            models, self.data, self.design, config, buckets, self._classes
        )
        # Each caution is raised before the fits, so a user who stops loses no work.
        if not self.uses_rows:
            notes.test = "corrected"
        elif config.method == "by-row" or self.design.prefers_rows:
            notes.test = "by-row"
        notes.add(design_cautions(self.design, self.splits.facts))
        notes.add(self._later_notes)
        for name in self.metrics:
            notes.warn_of(self._metric_notes(name))
        data, store = replace(self.data, request=request), self._store
        self._cache = cache = None
        if config.cache_dir is not None:
            # Workers may have another working folder.
            root = Path(config.cache_dir).expanduser().absolute()
            self._cache = cache = Cache(root, data, models, store)
            notes.add(cache.notes())
        names = [model.name for model in models]
        self.results = FitResults(names, len(store), not self.why_unkept)
        self.dispatcher = Dispatcher(data, models, store, cache, config, self.results)
        self.dispatcher.open()
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self.dispatcher.close()
        if self._cache and error is None:
            self.notes.add(self._cache.notes())

    def rows(self, name: str) -> MetricRows:
        """Return one metric's scores per row, as far as the fits record any."""
        scorers = self.models[0].scorers
        routes = scorers.get(name, next(iter(scorers.values()))).routes
        key = routes.get("sample_weight")
        weights = as_floats("sample_weight", self.data.metadata[key]) if key else None
        metric = self.metrics.get(name)
        return MetricRows(self.splits, self.results, name, metric, weights)

    def run(self, race: Callable[[Self], Ints] | None = None) -> ScoreTable:
        """Fit every model on every split, and return the scores.

        A `race` chooses the fits instead, and returns how many splits each model got.
        """
        self.check_suit_method()
        k, n_splits = len(self.models), len(self.splits)
        with self:
            if race is None:
                self.dispatcher.fit(range(k), range(n_splits))
            n_tried = np.full(k, n_splits) if race is None else race(self)
            results, notes = self.results, self.notes
            results.raise_warnings(n_tried)
            if not self.why_unkept:
                self.held = self._kept_predictions(n_tried)
            # With no score at all, the table still has to carry the errors.
            names = list(results.scores or [self.default_metric])
            metrics = {name: self._metric_scores(name, n_tried) for name in names}
        if metrics[names[0]].from_rows is None:
            notes.test = "corrected"  # The judged metric has no scores per row.
            notes.warn_of(note for note in notes.kept if note.kind == "correction")
        notes.warn_of(note for scores in metrics.values() for note in scores.notes)
        return ScoreTable(
            names=results.names,
            metrics=metrics,
            design=self.design,
            eps=precision(results.is_single),
            n_tried=None if n_tried.min() == n_splits else n_tried,
            fit_time=finite_mean(until_stopped(results.fit_times, n_tried)),
            notes=tuple(notes.kept),
        )

    def _metric_scores(self, name: str, n_tried: Ints) -> MetricScores:
        errors = self.results.errors(name)
        if self.held is not None and self.config.pooled:
            return self.held.scored(name, failures=errors)
        scores = self.rows(name).metric_scores(n_tried, errors, self.uses_rows)
        return replace(scores, notes=(*self._metric_notes(name), *scores.notes))

    def _metric_notes(self, name: str) -> Iterator[Note]:
        metric, splits = self.metrics.get(name), self.splits
        yield from direction_cautions(metric)
        yield from hard_label_cautions(metric, self._classes)
        yield from metric_notes(name, metric, splits.y, splits.facts, splits.pooled)

    def _kept_predictions(self, n_tried: Ints) -> HeldOut:
        """Return the predictions. The first model's scorers stand for those of all."""
        data, results, scorers = self.data, self.results, self.models[0].scorers
        wanted = {key for each in scorers.values() for key in each.routes.values()}
        metadata = {
            key: value
            for key, value in data.metadata.items()
            if key in wanted or count_rows(value) == data.n_rows
        }
        # The user may go on to change their data.
        y, time, metadata = copy.deepcopy((data.y, self.config.time, metadata))
        params = {
            name: {argument: metadata[key] for argument, key in scoring.routes.items()}
            for name, scoring in scorers.items()
        }
        weights = next(iter(params.values())).get("sample_weight")
        weights = None if weights is None else as_floats("sample_weight", weights)
        every_split = np.arange(len(self.splits))
        outputs = {
            name: [
                results.outputs.get((model, split)) if split < n_tried[model] else None
                for split in every_split.tolist()
            ]
            for model, name in enumerate(results.names)
        }
        # A fit without outputs fails on any later metric as it did on the first.
        failures = {
            name: {s: cause for s, cause in causes.items() if outputs[name][s] is None}
            for name, causes in results.errors(next(iter(scorers))).items()
        }
        splits = self.splits.select(every_split)
        splits = replace(splits, y=plain_array(y), n_tried=n_tried)
        metrics = {name: metric for name, metric in self.metrics.items() if metric}
        return HeldOut(
            Lineup.of(dict.fromkeys(results.names)),
            Targets(splits.y, replace(splits.units, weights=weights)),
            y,
            first_labels(data.X, y),
            outputs,
            failures,
            metadata=metadata,
            metrics={k: Directed(m, True, params[k]) for k, m in metrics.items()},
            splits=splits,
            time=time,
        )


def _weighs_fits_only(models: Sequence[Model]) -> bool:
    arguments = (argument for model in models for argument in model.fit_routes)
    is_weighted = any(argument.endswith("sample_weight") for argument in arguments)
    return is_weighted and not any("sample_weight" in m.score_routes for m in models)


def _splitter(
    estimators: Mapping[str, BaseEstimator], data: Dataset, config: FitConfig
) -> Any:
    splitter = choose_splitter(
        data.X,
        data.y,
        data.groups,
        classifies=any(map(is_classifier, estimators.values())),
        cv=config.cv,
        n_splits=config.n_splits,
        test_size=config.test_size,
        random_state=config.random_state,
    )
    check_announced_size(splitter, data.X, data.y, data.groups, data.n_rows)
    return splitter


def _name_of_metric(
    estimators: Mapping[str, BaseEstimator], scoring: ScoringLike
) -> tuple[str, list[Note]]:
    """Return the name for a scorer that gives one number, and any cautions."""
    if scoring is None:
        return common_metric(estimators)
    return (scoring if isinstance(scoring, str) else UNNAMED), []


def _metrics(
    estimators: Mapping[str, BaseEstimator], scoring: ScoringLike, name: str
) -> dict[str, Metric | None]:
    if scoring is None:
        is_standard = all(map(metric_of_predictions, estimators.values()))
        return {name: metric_of_name(name) if is_standard else None}
    return {key: metric_of_scorer(s) for key, s in named_scorers(scoring).items()}


# By default, predictions that take more memory than this are not kept.
MOST_BYTES_KEPT = 256_000_000

HOW_TO_KEEP = "Pass keep_predictions=True to compare_estimators."
# Each row's unit, bucket, weight and label are kept too.
_BYTES_PER_ROW = 32


def fit_request(
    models: Sequence[Model],
    data: Dataset,
    design: Design,
    config: FitConfig,
    buckets: Ints | None,
    classes: Array | None,
) -> tuple[Request, str]:
    """Return what each fit is to give, and why its predictions are not kept, if not."""
    why, is_cached, predicts_all = "", config.cache_dir is not None, False
    method, is_race = config.method, config.may_stop
    n_predictions = int(np.asarray(design.n_test).sum())
    if data.y is None:
        why = "they are kept only beside a target y."
    elif config.keep_predictions:
        predicts_all = True
    else:
        n_bytes = size_of_outputs([m.estimator for m in models], data.y, n_predictions)
        if n_bytes > MOST_BYTES_KEPT:
            why = f"they would take about {n_bytes / 1e6:,.0f} MB. {HOW_TO_KEEP}"
        elif config.keep_predictions is False or is_race or method == "corrected":
            why = (
                'none are kept after a race, a search, method="corrected" or '
                f"keep_predictions=False. {HOW_TO_KEEP}"
            )
        predicts_all = not why or (
            is_cached and not is_race and n_bytes <= MOST_BYTES_KEPT
        )
    needs_them = (
        "pooled=True" if config.pooled else "by" if config.has_subgroups else ""
    )
    if needs_them and (why or not all(m.is_scored_on_predictions for m in models)):
        raise ValueError(
            f"{needs_them} needs y, and metrics of the predictions. Name the metrics, "
            "or wrap your function in make_scorer."
        )
    for _, metric, _ in models[0].scorers.values() if needs_them else ():
        assert metric is not None
        check_can_pool(metric, (model.tags for model in models), n_predictions)
    # Leaving out each bucket would cost a race more time than it saves.
    bucketed: Any = (
        "all" if method == "by-row" else "none" if is_race else "of predictions"
    )
    return Request(
        None if config.pooled else buckets,
        bucketed,
        predicts_all,
        is_cached or not why,
        bool(config.pooled),
        classes,
        config.on_error == "raise",
    ), why


def size_of_outputs(models: Collection[Any], y: Data, n_predictions: int) -> int:
    """Estimate the bytes of all the predictions, with the rows that they are for."""
    labels = as_vector(y)
    shape = y.shape if hasattr(y, "shape") else plain_array(y).shape
    n_outputs = math.prod(shape[1:])
    # NumPy gives every label the room of the longest.
    of_label = 8 if labels is None else max(8, labels.itemsize)
    n_methods = sum(hasattr(m, method) for m in models for method in KEPT_METHODS[1:])
    n_classes = 0
    if n_methods:
        n_classes = len(
            set((y.data if issparse(y) else plain_array(y)).ravel().tolist())
        )
    of_prediction = n_outputs * (of_label * len(models) + 8 * n_classes * n_methods)
    of_row = n_outputs * of_label + _BYTES_PER_ROW
    return int(n_predictions * (of_prediction + 4) + shape[0] * of_row)
