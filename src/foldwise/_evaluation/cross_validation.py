"""A whole cross-validation: check, split, fit what the cache lacks, and tabulate."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from foldwise._design.audit import (
    Audit,
    SplitFacts,
    facts_of_splitter,
    rarest_class_size,
)
from foldwise._design.cautions import size_cautions, split_cautions
from foldwise._design.splitters import check_announced_size, choose_splitter, splits_of
from foldwise._evaluation.by_row import RowLayout
from foldwise._fitting.cache.folder import Cache
from foldwise._fitting.config import FitConfig
from foldwise._fitting.data import Dataset, Share
from foldwise._fitting.estimators import frozen_cautions
from foldwise._fitting.model import ModelFactory
from foldwise._fitting.parallel.dispatcher import Dispatcher
from foldwise._fitting.results import FitResults
from foldwise._fitting.routing import Routes, splitter_routes
from foldwise._fitting.spool import SplitStore, Spool
from foldwise._methods import choose_split_test, needs_rows
from foldwise._metrics.cautions import rare_class_cautions
from foldwise._metrics.metric import (
    UNNAMED,
    Metric,
    direction_cautions,
    metric_of_name,
    metric_of_scorer,
    named_scorers,
)
from foldwise._metrics.own_score import common_metric
from foldwise._notes import Note, warn_of
from foldwise._score_table import Design, MetricScores, ScoreTable
from foldwise._stats.rounding import precision
from foldwise._stats.standings import was_tried
from foldwise._utils.checks import check_same_rows, dates_of, period_codes
from foldwise._utils.typing import Floats, Ints, Method

# Decides which fits to make, and returns how many splits each model got.
Strategy = Callable[[Dispatcher, Design], Ints]


class Evaluation(NamedTuple):
    """The table, and the finer record that it was made from."""

    table: ScoreTable
    results: FitResults


def fit_everything(dispatcher: Dispatcher, design: Design) -> Ints:
    """Fit every model on every split."""
    k, n_splits = dispatcher.results.is_done.shape
    dispatcher.fit(range(k), range(n_splits))
    return np.full(k, n_splits)


def evaluate(
    estimators: Mapping[str, Any],
    data: Dataset,
    shares: Mapping[str, Share],
    config: FitConfig,
    method: Method,
    strategy: Strategy = fit_everything,
    known: Iterable[Note] = (),
) -> Evaluation:
    """Score the estimators on shared splits. `known` is what the caller has found."""
    config = replace(config, records_rows=needs_rows(method))
    splitter = _splitter(estimators, data, config)
    routes = splitter_routes(splitter, data.metadata)
    metric, metric_cautions = _name_of_metric(estimators, config.scoring)
    factory = ModelFactory(data, config, metric, routes.values())
    models = [factory.build(name, e, shares[name]) for name, e in estimators.items()]
    parts = _metrics(config.scoring, metric)
    own_notes = {name: metric_notes(name, m, data.y) for name, m in parts.items()}

    # Each caution is raised before the fits, so that a user who stops loses no work.
    notes = _Notes(choose_split_test(method))
    periods = _periods(data, config.time)
    for name, estimator in estimators.items():
        notes.add(factory.weight_cautions(estimator, shares[name]))
    notes.add(split_cautions(facts_of_splitter(splitter)))
    with Spool() as spool:
        splits = SplitStore(spool, data.n_rows)
        audit = _make_splits(splitter, data, routes, periods, splits)
        design, layout = audit.design(), None
        if config.records_rows:
            layout = RowLayout.checked(audit, splits, data, models)
            data = replace(data, buckets=layout.row_buckets)
            notes.add(layout.cautions())
        notes.add(design_cautions(design, audit.facts))
        notes.add([*known, *frozen_cautions(estimators), *metric_cautions])
        notes.warn_of(note for some in own_notes.values() for note in some)
        cache = Cache(config.cache_root, data, models, splits)
        notes.add(cache.notes())

        results = FitResults(list(estimators), len(splits), spool)
        with Dispatcher(data, models, splits, cache, config, results) as dispatcher:
            n_tried = strategy(dispatcher, design)
        notes.add(cache.notes())
        results.raise_warnings(n_tried)
        # With no score at all, the table still has to carry the errors.
        recorded = {
            name: _recorded(
                name,
                parts.get(name),
                own_notes.get(name, ()),
                results,
                n_tried,
                layout,
            )
            for name in results.scores or [metric]
        }
    notes.warn_of(note for found in recorded.values() for note in found.notes)
    table = ScoreTable(
        names=tuple(estimators),
        metrics=recorded,
        design=design,
        eps=precision(results.is_single),
        n_tried=None if n_tried.min() == len(design.ratios) else n_tried,
        fit_time=finite_mean(until_stopped(results.fit_times, n_tried)),
        notes=tuple(notes.kept),
    )
    return Evaluation(table, results)


def _periods(data: Dataset, time: Any) -> Ints | None:
    if time is None:
        return None
    check_same_rows({"X": data.X, "time": time})
    return period_codes(time)


def _make_splits(
    splitter: Any, data: Dataset, routes: Routes, time: Ints | None, store: SplitStore
) -> Audit:
    dated = data.y if dates_of(data.X) is None else data.X
    audit = Audit(splitter, data.n_rows, dated, data.groups, time)
    metadata = {argument: data.metadata[key] for argument, key in routes.items()}
    for train, test in splits_of(splitter, data.X, data.y, metadata, data.n_rows):
        audit.add(train, test)
        store.append(train, test)
    return audit


def _recorded(
    name: str,
    metric: Metric | None,
    notes: tuple[Note, ...],
    results: FitResults,
    n_tried: Ints,
    layout: RowLayout | None,
) -> MetricScores:
    scores = until_stopped(results.scores.get(name, results.blank()), n_tried)
    from_rows = None
    if layout is not None:
        from_rows, cautions = layout.evidence(name, metric, scores, n_tried, results)
        notes += cautions
    return MetricScores(
        scores,
        is_negated=metric is not None and metric.sign < 0,
        errors=results.errors(name),
        from_rows=from_rows,
        label=metric.label if metric and name == UNNAMED else None,
        notes=notes,
    )


def until_stopped(values: Floats, n_tried: Ints | None) -> Floats:
    """Return the values without those of any fits beyond a model's stop."""
    return np.where(was_tried(values.shape, n_tried), values, np.nan)


def finite_mean(values: Floats) -> Floats:
    """Return the mean of each row's finite values, or NaN if it has none."""
    is_finite = np.isfinite(values)
    counts = is_finite.sum(axis=1)
    return np.asarray(
        values.sum(axis=1, where=is_finite) / np.where(counts, counts, np.nan)
    )


def design_cautions(design: Design, facts: SplitFacts) -> Iterator[Note]:
    """Yield what is doubtful about some splits, once each."""
    yield from dict.fromkeys([*size_cautions(design), *split_cautions(facts)])


def metric_notes(name: str, metric: Metric | None, y: Any) -> tuple[Note, ...]:
    """Return the cautions about one metric on this target."""
    notes = list(direction_cautions(metric))
    if metric is not None and metric.name in (
        "roc_auc_score",
        "average_precision_score",
    ):
        notes += rare_class_cautions(name, rarest_class_size(y))
    return tuple(notes)


def _splitter(estimators: Mapping[str, Any], data: Dataset, config: FitConfig) -> Any:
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
    estimators: Mapping[str, Any], scoring: Any
) -> tuple[str, list[Note]]:
    """Return the name for a scorer that gives one number, and any cautions."""
    if scoring is None:
        return common_metric(estimators)
    return (scoring if isinstance(scoring, str) else UNNAMED), []


def _metrics(scoring: Any, name: str) -> dict[str, Metric | None]:
    if scoring is None:
        return {name: metric_of_name(name)}
    return {key: metric_of_scorer(s) for key, s in named_scorers(scoring).items()}


class _Notes:
    """The notes of a comparison, each raised as a warning when it is first found."""

    def __init__(self, test: str) -> None:
        self._test = test
        self._raised: set[Note] = set()
        self.kept: list[Note] = []

    def add(self, notes: Iterable[Note]) -> None:
        """Keep notes that hold for all the metrics, and raise them."""
        for note in notes:
            if note not in self.kept:
                self.kept.append(note)
                self.warn_of([note])

    def warn_of(self, notes: Iterable[Note]) -> None:
        """Raise the notes that are new, and that apply to the test in use."""
        for note in notes:
            if note not in self._raised and note.holds_for(self._test):
                self._raised.update(warn_of([note]))
