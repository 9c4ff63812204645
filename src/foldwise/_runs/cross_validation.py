"""A whole run: check, split, fit what the cache lacks, and tabulate."""

from collections.abc import Collection, Mapping
from typing import Any

from sklearn.base import is_classifier

from foldwise._design.audit import Audit
from foldwise._design.splitters import choose_splitter, index_arrays
from foldwise._fitting.cache.folder import Cache
from foldwise._fitting.data import Dataset
from foldwise._fitting.estimators import frozen_cautions
from foldwise._fitting.model import ModelFactory
from foldwise._fitting.parallel.runner import Runner
from foldwise._fitting.parallel.split_store import SplitStore
from foldwise._fitting.routing import Routes, splitter_routes
from foldwise._fitting.scoring import in_fixed_order, name_metric
from foldwise._fitting.settings import Settings
from foldwise._score_table import ScoreTable
from foldwise._utils.warnings import warn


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
        results = Runner(data, models, splits, cache, settings).run()
    _caution(notes, *cache.cautions())
    results.raise_warnings()
    return results.table(audit.design(), metric, notes)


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
