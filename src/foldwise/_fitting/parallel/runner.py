"""Every model on every split, from the cache or from one joblib pool."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import chain, groupby, product

from joblib import effective_n_jobs
from sklearn.utils.parallel import Parallel, delayed

from foldwise._fitting import fit_warnings
from foldwise._fitting.cache.folder import Cache
from foldwise._fitting.data import Dataset
from foldwise._fitting.model import Model
from foldwise._fitting.outcome import Outcome
from foldwise._fitting.parallel.schedule import Cell, Scheduler, sharing_groups
from foldwise._fitting.parallel.split_store import SplitStore
from foldwise._fitting.parallel.task import SplitWork, Task, run_task, stream_task
from foldwise._fitting.results import FitResults
from foldwise._fitting.settings import Settings

_MOST_RESTARTS = 5


class Runner:
    """Sends out the fits that the cache lacks, and tallies what comes back."""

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
        self._results = FitResults([model.name for model in models], len(splits))

    def run(self) -> FitResults:
        """Return the results, once it is complete."""
        for model, split in product(range(len(self._models)), range(len(self._splits))):
            if outcome := self._cache.get(model, split):
                self._results.add(outcome)
        with (
            _progress_bar(self._settings.progress, self._results) as advance,
            fit_warnings.hooked(),
        ):
            for _ in range(_MOST_RESTARTS):
                # Dask cancels all tasks if a worker dies with the only copy of the
                # data. A new pool sends the data again.
                with suppress(CancelledError):
                    return self._fit_the_rest(advance)
            return self._fit_the_rest(advance)

    def _fit_the_rest(self, advance: Callable[[], object]) -> FitResults:
        n_jobs = self._settings.n_jobs
        scheduler = Scheduler(self._pending(), effective_n_jobs(n_jobs))
        for outcome in _outcomes(self._data, map(self._task, scheduler), n_jobs):
            self._cache.put(outcome)
            self._results.add(outcome)
            scheduler.observe(outcome)
            advance()
        return self._results

    def _pending(self) -> Iterator[Cell]:
        is_done = self._results.is_done
        for split, family in product(
            range(len(self._splits)), sharing_groups(self._models)
        ):
            if missing := tuple(model for model in family if not is_done[model, split]):
                yield Cell(split, missing)

    def _task(self, batch: Sequence[Cell]) -> Task:
        work = []
        for split, cells in groupby(batch, key=lambda cell: cell.split):
            indices = [index for cell in cells for index in cell.models]
            files = {index: self._cache.file(index, split) for index in indices}
            work.append(SplitWork(split, self._splits[split], indices, files))
        models = {index: self._models[index] for cell in batch for index in cell.models}
        validated = frozenset(i for i in models if self._results.has_succeeded[i])
        code_checks = {i: w for i in models if (w := self._cache.code_checks.get(i))}
        return Task(
            work, models, code_checks, validated, self._settings.on_error == "raise"
        )


def _outcomes(
    data: Dataset, tasks: Iterable[Task], n_jobs: int | None
) -> Iterator[Outcome]:
    """Return the outcomes as they arrive. Tasks are drawn only as workers need them."""
    if effective_n_jobs(n_jobs) == 1:
        return chain.from_iterable(stream_task(data, task) for task in tasks)
    try:
        pool = Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    except ValueError:
        # The multiprocessing backend returns nothing until the end. With no times to
        # go by the scheduler sends single cells, so joblib is left to batch them.
        pool = Parallel(n_jobs)
    return chain.from_iterable(pool(delayed(run_task)(data, task) for task in tasks))


@contextmanager
def _progress_bar(show: bool, results: FitResults) -> Iterator[Callable[[], object]]:
    """Yield a function to call after each fit."""
    if not show:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    n_done = int(results.is_done.sum())
    with tqdm(total=results.is_done.size, initial=n_done, unit="fit") as bar:
        yield bar.update
