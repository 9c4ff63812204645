"""A whole run: check, split, fit what the cache lacks, and tabulate."""

from collections.abc import Collection, Mapping
from typing import Any

from sklearn.base import is_classifier

from foldwise._running.audit import Audit
from foldwise._running.cache import Cache
from foldwise._running.data import Dataset
from foldwise._running.dispatch import Dispatcher
from foldwise._running.estimators import frozen_cautions
from foldwise._running.model import ModelFactory
from foldwise._running.routing import Routes, splitter_routes
from foldwise._running.scoring import in_fixed_order, name_metric
from foldwise._running.settings import Settings
from foldwise._running.split_store import SplitStore
from foldwise._running.splitters import choose_splitter, index_arrays
from foldwise._score_table import ScoreTable
from foldwise._warnings import warn


def run(
    estimators: Mapping[str, Any],
    data: Dataset,
    settings: Settings,
    weights_only: Collection[str] = (),
) -> ScoreTable:
    """Score the estimators on shared splits.

    Those named in `weights_only` are given sample weights but no other metadata.
    """
    classifies = any(map(is_classifier, estimators.values()))
    splitter = choose_splitter(data, classifies, settings)
    routes = splitter_routes(splitter, data.metadata)
    metric, metric_cautions = name_metric(estimators, settings.scoring)
    scoring, raises = in_fixed_order(settings.scoring), settings.on_error == "raise"
    factory = ModelFactory(data, scoring, metric, raises, routes.values())
    models = [
        factory.build(name, e, name in weights_only) for name, e in estimators.items()
    ]

    notes: list[str] = []
    with SplitStore(data.n_rows) as splits:
        audit = _make_splits(splitter, data, routes, splits)
        # Before the first fit, while stopping costs the user nothing.
        _caution(
            notes, *audit.cautions(), *frozen_cautions(estimators), *metric_cautions
        )
        cache = Cache(settings.cache_root, data, models, splits.digests)
        _caution(notes, *cache.cautions())
        tally = Dispatcher(data, models, splits, cache, settings).run()
    _caution(notes, *cache.cautions())
    tally.raise_warnings()
    return tally.table(audit.design(), metric, notes)


def _make_splits(
    splitter: Any, data: Dataset, routes: Routes, store: SplitStore
) -> Audit:
    audit = Audit(splitter, data.n_rows, data.groups)
    metadata = {argument: data.metadata[name] for argument, name in routes.items()}
    splits = splitter.split(data.X, data.y, **metadata)
    for train, test in index_arrays(splits, data.n_rows):
        audit.add(train, test)
        store.append(train, test)
    return audit


def _caution(notes: list[str], *cautions: str) -> None:
    """Raise and keep the cautions that are new."""
    for caution in cautions:
        if caution not in notes:
            notes.append(caution)
            warn(caution)
