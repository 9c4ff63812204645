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
from foldwise._running.routing import splitter_routes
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
    splitter = choose_splitter(
        data,
        classifies,
        settings.cv,
        settings.n_splits,
        settings.test_size,
        settings.random_state,
    )
    routes = splitter_routes(splitter, data.metadata)
    metric, metric_cautions = name_metric(estimators, settings.scoring)
    factory = ModelFactory(
        data,
        in_fixed_order(settings.scoring),
        metric,
        settings.on_error == "raise",
        routes.values(),
    )
    models = [
        factory.build(name, e, name in weights_only) for name, e in estimators.items()
    ]
    notes: list[str] = []

    def caution(text: str) -> None:
        notes.append(text)
        warn(text)

    audit = Audit(splitter, data.n_rows, data.groups)
    metadata = {argument: data.metadata[name] for argument, name in routes.items()}
    with SplitStore(data.n_rows) as splits:
        for train, test in index_arrays(
            splitter.split(data.X, data.y, **metadata), data.n_rows
        ):
            audit.add(train, test)
            splits.append(train, test)
        # Before the first fit, while stopping costs the user nothing.
        for text in (*audit.cautions(), *frozen_cautions(estimators), *metric_cautions):
            caution(text)
        cache = Cache(settings.cache_root, data, models, splits.digests, caution)
        tally = Dispatcher(data, models, splits, cache, settings).run()

    if cache.write_error is not None:
        caution(f"cache_dir could not be written to keep the fits: {cache.write_error}")
    tally.raise_warnings()
    return tally.table(audit.design(), metric, notes)
