"""A whole cross-validation: check, split, fit what the cache lacks, and tabulate."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier

from foldwise._evaluation.by_row import MetricRows, RowLayout
from foldwise._evaluation.held_out import HeldOut, Splits, check_suit_subgroups
from foldwise._evaluation.keeping import fit_request, kept_predictions
from foldwise._evaluation.on_splits import metric_notes, recorded
from foldwise._fitting.cache_folder import Cache
from foldwise._fitting.data import Dataset, Share
from foldwise._fitting.dispatcher import Dispatcher
from foldwise._fitting.estimators import frozen_cautions
from foldwise._fitting.leaks import check_groups_arrive, check_validation_sets
from foldwise._fitting.model import FitConfig, Model, ModelFactory, check_scored_alike
from foldwise._fitting.results import FitResults
from foldwise._fitting.routing import Routes, splitter_routes
from foldwise._fitting.spool import SplitStore, Spool
from foldwise._records.options import MOST_MODELS_FOR_ALL_PAIRS
from foldwise._records.score_table import Design, MetricScores, ScoreTable
from foldwise._scoring.metric import (
    UNNAMED,
    Metric,
    direction_cautions,
    hard_label_cautions,
    metric_of_name,
    metric_of_scorer,
    named_scorers,
)
from foldwise._scoring.own_score import common_metric, metric_of_predictions
from foldwise._splits.audit import (
    Audit,
    SplitFacts,
    design_cautions,
    facts_of_splitter,
    split_cautions,
)
from foldwise._splits.splitters import check_announced_size, choose_splitter, splits_of
from foldwise._stats.rounding import precision
from foldwise._stats.standings import was_tried
from foldwise._utils.arrays import classes_of, dates_of, period_codes
from foldwise._utils.checks import as_floats, check_same_rows
from foldwise._utils.notes import Note, warn_of
from foldwise._utils.typing import Floats, Ints, Method


@dataclass(frozen=True)
class Bench:
    """Models that are ready to be fitted on their splits, and what is known so far.

    `metrics` are those that `scoring` names, and `default_metric` is the name of a
    score that has no other. `why_unkept` is empty if the predictions are kept.
    `prefers_rows` says whether a metric that has scores per row gets the by-row test.
    """

    dispatcher: Dispatcher
    design: Design
    data: Dataset
    first_model: Model
    layout: RowLayout
    facts: SplitFacts
    uses_rows: bool
    prefers_rows: bool
    why_unkept: str
    metrics: Mapping[str, Metric | None]
    default_metric: str
    notes: "_Notes"

    def weights(self, name: str) -> Floats | None:
        """Return the weights that one metric's scorer gets."""
        scorers = self.first_model.scorers
        key = scorers.get(name, next(iter(scorers.values()))).routes.get(
            "sample_weight"
        )
        return as_floats("sample_weight", self.data.metadata[key]) if key else None

    def rows(self, name: str) -> MetricRows:
        """Return one metric's scores per row, as far as the fits record any."""
        results, metric = self.dispatcher.results, self.metrics.get(name)
        store, weights = results.rows[name], self.weights(name)
        return MetricRows(self.layout, store, results.names, name, metric, weights)


# Decides which fits to make, and returns how many splits each model got.
Strategy = Callable[[Bench], Ints]


class Evaluation(NamedTuple):
    """The table, the finer record behind it, and its predictions or why it has none."""

    table: ScoreTable
    results: FitResults
    held: HeldOut | str


def fit_everything(bench: Bench) -> Ints:
    """Fit every model on every split."""
    k, n_splits = bench.dispatcher.results.is_done.shape
    bench.dispatcher.fit(range(k), range(n_splits))
    return np.full(k, n_splits)


def evaluate(
    estimators: Mapping[str, Any],
    data: Dataset,
    shares: Mapping[str, Share],
    config: FitConfig,
    method: Method,
    race: Strategy | None = None,
    known: Iterable[Note] = (),
) -> Evaluation:
    """Score the estimators on shared splits. `known` is what the caller has found."""
    prefers_rows = race is not None
    with set_up(estimators, data, shares, config, method, prefers_rows, known) as bench:
        n_tried, results = (race or fit_everything)(bench), bench.dispatcher.results
        results.raise_warnings(n_tried)
        # With no score at all, the table still has to carry the errors.
        names = list(results.scores or [bench.default_metric])
        held = bench.why_unkept or kept_predictions(
            results,
            data,
            bench.first_model,
            bench.metrics,
            _splits(bench, config, n_tried),
            config.time,
        )
        metrics = {
            name: _recorded(name, bench, config, n_tried, held) for name in names
        }
    if next(iter(metrics.values())).from_rows is None:
        bench.notes.test = "corrected"  # The judged metric has no scores per row.
        bench.notes.warn_of(n for n in bench.notes.kept if n.kind == "correction")
    bench.notes.warn_of(note for found in metrics.values() for note in found.notes)
    table = ScoreTable(
        names=tuple(estimators),
        metrics=metrics,
        design=bench.design,
        eps=precision(results.is_single),
        n_tried=None if n_tried.min() == len(bench.design.ratios) else n_tried,
        fit_time=finite_mean(until_stopped(results.fit_times, n_tried)),
        notes=tuple(bench.notes.kept),
    )
    return Evaluation(table, results, held)


@contextmanager
def set_up(
    estimators: Mapping[str, Any],
    data: Dataset,
    shares: Mapping[str, Share],
    config: FitConfig,
    method: Method,
    prefers_rows: bool,
    known: Iterable[Note] = (),
    raised: Iterable[Note] = (),
    may_lack_rows: bool = False,
) -> Iterator[Bench]:
    """Check the models and make the splits, and keep the workers until the end.

    `known` are notes to keep and raise, and `raised` are notes not to raise again.
    With `may_lack_rows`, splits that do not suit the by-row test are no error.
    """
    remarks = check_validation_sets(estimators, data, shares)
    for key, estimator in estimators.items():
        if data.groups is not None and key not in config.without_groups:
            check_groups_arrive(key, estimator)
    splitter = _splitter(estimators, data, config)
    routes = splitter_routes(splitter, data.metadata)
    name, metric_cautions = _name_of_metric(estimators, config.scoring)
    metrics = _metrics(estimators, config.scoring, name)
    wants_rows = method == "by-row" or (method == "auto" and any(metrics.values()))
    factory = ModelFactory(data, config, name, routes.values())
    models = [factory.build(key, e, shares[key]) for key, e in estimators.items()]
    check_scored_alike(models, data)
    classes = (
        classes_of(data.y) if any(map(is_classifier, estimators.values())) else None
    )
    for of_predictions in filter(None, metrics.values()):
        of_predictions.check_classes(classes)

    # Each caution is raised before the fits, so that a user who stops loses no work.
    notes = _Notes(None if wants_rows else "corrected", raised)
    notes.kept.extend(remarks)
    periods = _periods(data, config.time)
    for key, estimator in estimators.items():
        notes.add(factory.weight_cautions(key, estimator, shares[key]))
    notes.add(split_cautions(facts_of_splitter(splitter)))
    with Spool() as spool:
        splits = SplitStore(spool, data.n_rows)
        audit = _make_splits(splitter, data, routes, periods, splits)
        design, layout = audit.design(), RowLayout.of(audit, splits.test_rows, data.y)
        if audit.facts.looks_rolling and method == "by-row" and not may_lack_rows:
            raise ValueError(
                "The splits look like rolling origins, but the rows are not in time "
                "order. Pass each row's period as time=, or give X a DatetimeIndex."
            )
        if config.has_subgroups:
            check_suit_subgroups(not audit.facts.looks_rolling)
        uses_rows = wants_rows and _can_use_rows(audit, len(models), notes)
        request, why_unkept = fit_request(
            models,
            data,
            design,
            config,
            method,
            prefers_rows,
            layout.buckets if uses_rows else None,
            classes,
        )
        data = replace(data, request=request)
        prefers_rows |= design.prefers_rows or bool(config.pooled)
        design = replace(
            design,
            prefers_rows=uses_rows and prefers_rows,
            weighs_fits_only=_weighs_fits_only(models),
            is_pooled=bool(config.pooled),
        )
        if not uses_rows:
            notes.test = "corrected"
        elif method == "by-row" or design.prefers_rows:
            notes.test = "by-row"
        notes.add(design_cautions(design, audit.facts))
        notes.add([*known, *frozen_cautions(estimators), *metric_cautions])
        for key, metric in metrics.items():
            notes.warn_of(_metric_notes(key, metric, data, audit.facts, config))
        cache = Cache(config.cache_root, data, models, splits)
        notes.add(cache.notes())
        results = FitResults(list(estimators), len(splits), spool, not why_unkept)
        with Dispatcher(data, models, splits, cache, config, results) as dispatcher:
            yield Bench(
                dispatcher,
                design,
                data,
                models[0],
                layout,
                audit.facts,
                uses_rows,
                prefers_rows and method != "corrected",
                why_unkept,
                metrics,
                name,
                notes,
            )
        notes.add(cache.notes())


def _can_use_rows(audit: Audit, n_models: int, notes: "_Notes") -> bool:
    """Tell whether the by-row test can be made."""
    if n_models > MOST_MODELS_FOR_ALL_PAIRS:
        finding = (
            f"The test rows are used for at most {MOST_MODELS_FOR_ALL_PAIRS:,} models, "
            "so the corrected t-test stands alone."
        )
        notes.kept.append(Note("remark", finding))
        return False
    return not audit.facts.looks_rolling


def _weighs_fits_only(models: Sequence[Model]) -> bool:
    arguments = (argument for model in models for argument in model.fit_routes)
    is_weighted = any(argument.endswith("sample_weight") for argument in arguments)
    return is_weighted and not any("sample_weight" in m.score_routes for m in models)


def _periods(data: Dataset, time: Any) -> Ints | None:
    if time is None:
        return None
    check_same_rows({"X": data.X, "time": time})
    return period_codes(time)


def _make_splits(
    splitter: Any, data: Dataset, routes: Routes, time: Ints | None, store: SplitStore
) -> Audit:
    dated = data.y if dates_of(data.X) is None else data.X
    audit = Audit(splitter, data.n_rows, dated, data.groups, time, data.y)
    metadata = {argument: data.metadata[key] for argument, key in routes.items()}
    for train, test in splits_of(splitter, data.X, data.y, metadata, data.n_rows):
        audit.add(train, test)
        store.append(train, test)
    return audit


def _splits(bench: Bench, config: FitConfig, n_tried: Ints) -> Splits:
    layout = bench.layout.in_memory(range(len(bench.design.ratios)))
    can_use_rows = bench.uses_rows or not bench.facts.looks_rolling
    can_use_rows &= len(n_tried) <= MOST_MODELS_FOR_ALL_PAIRS
    design = replace(bench.design, prefers_rows=bench.prefers_rows and can_use_rows)
    return Splits(layout, design, bench.facts, can_use_rows, config.pooled, n_tried)


def _recorded(
    name: str, bench: Bench, config: FitConfig, n_tried: Ints, held: HeldOut | str
) -> MetricScores:
    results, metric = bench.dispatcher.results, bench.metrics.get(name)
    if config.pooled and isinstance(held, HeldOut):
        return held.scored(name, results.errors(name))
    scores = until_stopped(results.scores.get(name, results.blank()), n_tried)
    found = recorded(
        bench.rows(name), scores, n_tried, results.errors(name), bench.uses_rows
    )
    notes = _metric_notes(name, metric, bench.data, bench.facts, config)
    return replace(found, notes=(*notes, *found.notes))


def _metric_notes(
    name: str,
    metric: Metric | None,
    data: Dataset,
    facts: SplitFacts,
    config: FitConfig,
) -> tuple[Note, ...]:
    return (
        *direction_cautions(metric),
        *hard_label_cautions(metric, data.request.classes),
        *metric_notes(name, metric, data.y, facts, config.pooled),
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


def _metrics(
    estimators: Mapping[str, Any], scoring: Any, name: str
) -> dict[str, Metric | None]:
    if scoring is None:
        is_standard = all(map(metric_of_predictions, estimators.values()))
        return {name: metric_of_name(name) if is_standard else None}
    return {key: metric_of_scorer(s) for key, s in named_scorers(scoring).items()}


class _Notes:
    """The notes of a comparison, each raised as a warning when it is first found.

    `test` names the one test in use. With None, only the notes for any test are raised.
    """

    def __init__(self, test: str | None, raised: Iterable[Note]) -> None:
        self.test = test
        self._raised = set(raised)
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
            if note not in self._raised and note.holds_for(self.test):
                self._raised.update(warn_of([note]))
