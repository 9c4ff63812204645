"""A whole run: check, split, fit what the cache lacks, and tabulate."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

from joblib import effective_n_jobs
from sklearn.base import is_classifier

from foldwise._running import relay
from foldwise._running.audit import Audit
from foldwise._running.cache import Cache
from foldwise._running.data import Dataset
from foldwise._running.estimators import frozen_cautions
from foldwise._running.model import Model, ModelFactory
from foldwise._running.pool import run_tasks
from foldwise._running.routing import splitter_routes
from foldwise._running.schedule import Cell, Scheduler, families
from foldwise._running.scoring import in_fixed_order, name_metric
from foldwise._running.settings import Settings
from foldwise._running.split_store import SplitStore
from foldwise._running.splitters import choose_splitter, index_arrays
from foldwise._running.tally import Tally
from foldwise._running.task import SplitWork, Task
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
        tally = _Fits(data, models, splits, cache, settings).run()

    if cache.write_error is not None:
        caution(f"cache_dir could not be written to keep the fits: {cache.write_error}")
    tally.raise_warnings()
    return tally.table(audit.design(), metric, notes)


class _Fits:
    """Every model on every split, from the cache or from the pool."""

    def __init__(
        self,
        data: Dataset,
        models: Sequence[Model],
        splits: SplitStore,
        cache: Cache,
        settings: Settings,
    ) -> None:
        self._data, self._models, self._splits = data, models, splits
        self._cache, self._settings = cache, settings
        self._tally = Tally([model.name for model in models], len(splits))

    def run(self) -> Tally:
        cells = list(self._recall())
        total = len(self._models) * len(self._splits)
        n_cached = total - sum(len(cell.models) for cell in cells)
        n_jobs = self._settings.n_jobs
        with (
            _progress_bar(self._settings.progress, n_cached, total) as advance,
            relay.hooked(),
        ):
            scheduler = Scheduler(cells, effective_n_jobs(n_jobs))
            for outcome in run_tasks(self._data, map(self._task, scheduler), n_jobs):
                self._cache.put(outcome)
                self._tally.add(outcome)
                scheduler.observe(outcome)
                advance()
        return self._tally

    def _recall(self) -> Iterator[Cell]:
        """Tally what the cache holds, and yield what is left to fit."""
        grouped = families(self._models)
        for split in range(len(self._splits)):
            for family in grouped:
                stored = {model: self._cache.get(model, split) for model in family}
                for outcome in filter(None, stored.values()):
                    self._tally.add(outcome)
                if missing := tuple(model for model in family if stored[model] is None):
                    yield Cell(split, missing)

    def _task(self, batch: Sequence[Cell]) -> Task:
        work = []
        for split, cells in groupby(batch, key=lambda cell: cell.split):
            indices = [index for cell in cells for index in cell.models]
            files = self._cache.files(indices, split)
            work.append(SplitWork(split, self._splits[split], indices, files))
        models = {index: self._models[index] for cell in batch for index in cell.models}
        validated = self._tally.validated.intersection(models)
        return Task(work, models, validated, self._settings.on_error == "raise")


@contextmanager
def _progress_bar(
    show: bool, initial: int, total: int
) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each fit."""
    if not show:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, initial=initial, unit="fit") as bar:
        yield bar.update
