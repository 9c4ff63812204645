"""The fits that are asked for, taken from the cache or sent to the workers."""

import os
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby, pairwise, product
from typing import Any, NamedTuple

from joblib import effective_n_jobs
from sklearn import config_context
from sklearn.utils.parallel import Parallel, delayed

from foldwise._fitting.cache import Cache, InexactError, Slot, write_entry
from foldwise._fitting.cache_keys import CodeCheck
from foldwise._fitting.data import Dataset, Fold, PackedSplit, SplitStore
from foldwise._fitting.fit import Fit
from foldwise._fitting.model import FitConfig, Model
from foldwise._fitting.results import FitResults, Outcome, hooked, install_hook
from foldwise._fitting.sharing import plan_chains, plan_ensembles
from foldwise._utils.messages import quoted


class Cell(NamedTuple):
    """Models that share their first step or their ensemble, on one split."""

    split: int
    models: tuple[int, ...]


def sharing_groups(models: Sequence[Model], chosen: Iterable[int]) -> list[list[int]]:
    """Group the models that share work, with those that share the most side by side.

    The largest size of an ensemble comes before its other sizes.
    """
    groups: dict[object, list[tuple[list[str], int, int]]] = {}
    for index in chosen:
        _, steps, size = models[index].shareable
        keys = [part.key for part in (*steps, size) if part is not None]
        group = groups.setdefault(keys[0] if keys else index, [])
        group.append((keys, -size.n if size else 0, index))
    return [[index for *_, index in sorted(group)] for group in groups.values()]


def divided_for(
    n_workers: int, cells: Sequence[Cell], ensembles: Mapping[int, str]
) -> Iterator[Cell]:
    """Yield the cells, and divide those of a last round that would leave workers idle.

    The pieces repeat their shared steps, but side by side, which takes no more time.
    Models with the same key in `ensembles` come from one fit, and stay together.
    """

    def fits_of(cell: Cell) -> list[list[int]]:
        fits = groupby(cell.models, lambda model: ensembles.get(model, model))
        return [list(models) for _, models in fits]

    # A cell of one fit, such as a baseline's, says little about how full a round is.
    divisible = [cell for cell in cells if len(fits_of(cell)) > 1]
    last_round = set(divisible[len(divisible) - len(divisible) % n_workers :])
    for cell in cells:
        if cell not in last_round:
            yield cell
            continue
        fits = fits_of(cell)
        n_pieces = min(len(fits), n_workers // len(last_round))
        ends = (i * len(fits) // n_pieces for i in range(n_pieces + 1))
        for start, end in pairwise(ends):
            yield Cell(cell.split, tuple(chain(*fits[start:end])))


@dataclass(frozen=True)
class Task:
    """Some models to fit on one split. The data are sent to the worker separately."""

    split: int
    rows: PackedSplit
    models: Mapping[int, Model]
    validated: Collection[int]  # These models have had a clean fit.
    cache_slots: Mapping[int, Slot | None]
    code_checks: Mapping[int, CodeCheck]

    def __setstate__(self, state: dict[str, Any]) -> None:
        # scikit-learn runs each task within catch_warnings. In a worker with several
        # threads, a hook set any later would vanish when another thread's task ends.
        install_hook()
        vars(self).update(state)


def stream_task(data: Dataset, task: Task) -> Iterator[Outcome]:
    """Yield the outcome of each fit as it finishes."""
    fold = Fold(data, *task.rows.rows())
    shareables = [model.shareable for model in task.models.values()]
    chains, ensembles = plan_chains(shareables, fold), plan_ensembles(shareables)
    for index, model in task.models.items():
        outcome, check = Outcome(index, task.split), task.code_checks.get(index)
        outcome.ran_other_code = check is not None and not check.holds()
        skips = model.may_skip_validation and index in task.validated
        # None leaves the user's own setting in force.
        with config_context(skip_parameter_validation=skips or None):
            Fit(outcome, model, fold, chains.popleft(), ensembles.popleft()).run()
        # Stored at once, the fit outlives a kill in the middle of this task. If this
        # machine cannot see the folder, the parent stores it later.
        if outcome.is_storable and (slot := task.cache_slots.get(index)):
            with suppress(OSError, InexactError):
                write_entry(slot, outcome)
        yield outcome


_MOST_RESTARTS = 5
_MOST_SECONDS_TO_RESTART = 30


class Dispatcher:
    """Sends out the fits that the cache lacks, and records them in `results`.

    From `open` to `close`, all calls share the workers and the progress bar.
    """

    def __init__(
        self,
        data: Dataset,
        models: Sequence[Model],
        splits: SplitStore,
        cache: Cache | None,
        config: FitConfig,
        results: FitResults,
    ) -> None:
        self._data, self._models, self._splits = data, list(models), splits
        self._cache, self._config, self.results = cache, config, results
        self.n_workers: int = effective_n_jobs(config.n_jobs)
        self._validated: set[int] = set()
        self._under_way: set[tuple[int, int]] = set()
        self._stack = ExitStack()
        self._bar: Any = None
        self._pool: Any = None

    def open(self) -> None:
        """Start to collect the warnings of fits."""
        self._stack.enter_context(hooked())

    def close(self) -> None:
        """Release the workers, the progress bar and the warnings."""
        self._stack.close()

    def n_groups(self, models: Collection[int]) -> int:
        """Return how many tasks one split makes, if no step is to be repeated."""
        return len(sharing_groups(self._models, models))

    def fit(self, models: Collection[int], splits: range, n_later: int = 0) -> None:
        """Complete these models on these splits. `n_later` fits may follow."""
        results, cache = self.results, self._cache
        for model, split in product(models, splits):
            is_missing = not results.is_done[model, split]
            if cache and is_missing and (outcome := cache.get(model, split)):
                results.add(outcome)
        n_missing = int((~results.is_done[list(models)][:, splits]).sum())
        self._show_progress(n_missing + n_later)
        if not n_missing:
            return
        with self._explaining_lost_workers():
            for _ in range(_MOST_RESTARTS):
                # Dask cancels all tasks if a worker dies with the only copy of the
                # data. A new pool sends the data again.
                with suppress(CancelledError):
                    self._fit_the_rest(models, splits)
                    return
                self._pool = None
                if not self._has_workers_again():
                    break
            self._fit_the_rest(models, splits)

    def _has_workers_again(self) -> bool:
        """Wait for a lost worker to restart, if joblib counts too few to use any."""
        deadline = time.monotonic() + _MOST_SECONDS_TO_RESTART
        while effective_n_jobs(self._config.n_jobs) < 2:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.1)
        return True

    def _show_progress(self, n_left: int) -> None:
        if not self._config.progress:
            return
        n_done = int(self.results.is_done.sum())
        if self._bar is None:
            from tqdm.auto import tqdm

            bar = tqdm(total=n_done + n_left, initial=n_done, unit="fit")
            self._bar = self._stack.enter_context(bar)
        self._bar.total = n_done + n_left
        self._bar.update(n_done - self._bar.n)

    def _fit_the_rest(self, models: Collection[int], splits: range) -> None:
        sizes = {index: self._models[index].shareable.size for index in models}
        ensembles = {index: size.key for index, size in sizes.items() if size}
        cells = list(self._pending(models, splits))
        tasks = map(self._task, divided_for(self.n_workers, cells, ensembles))
        for outcome in self._outcomes(tasks):
            self._under_way.discard((outcome.model, outcome.split))
            if self._cache:
                self._cache.put(outcome)
            self.results.add(outcome)
            if outcome.succeeded:
                self._validated.add(outcome.model)
            if outcome.ran_alone:
                model = self._models[outcome.model]
                alone = model.shareable.unshared()
                self._models[outcome.model] = replace(model, shareable=alone)
            if self._bar is not None:
                self._bar.update()

    def _pending(self, models: Collection[int], splits: range) -> Iterator[Cell]:
        is_done = self.results.is_done
        for split, group in product(splits, sharing_groups(self._models, models)):
            if missing := tuple(model for model in group if not is_done[model, split]):
                yield Cell(split, missing)

    def _task(self, cell: Cell) -> Task:
        (split, indices), cache = cell, self._cache
        self._under_way.update((index, split) for index in indices)
        models = {index: self._models[index] for index in indices}
        rows, validated = self._splits[split], self._validated.intersection(indices)
        if cache is None:
            return Task(split, rows, models, validated, {}, {})
        slots = {index: cache.slot(index, split) for index in indices}
        checks = {i: check for i in indices if (check := cache.code_checks.get(i))}
        return Task(split, rows, models, validated, slots, checks)

    def _outcomes(self, tasks: Iterable[Task]) -> Iterator[Outcome]:
        """Return the outcomes as they arrive. Tasks are drawn as workers need them."""
        if self.n_workers == 1:
            return chain.from_iterable(stream_task(self._data, task) for task in tasks)
        if self._pool is None:
            self._pool = self._stack.enter_context(_new_pool(self._config.n_jobs))
        caller = _this_thread()
        calls = (delayed(_run_in_worker)(self._data, task, caller) for task in tasks)
        return chain.from_iterable(self._pool(calls))

    @contextmanager
    def _explaining_lost_workers(self) -> Iterator[None]:
        try:
            yield
        except BrokenExecutor as error:
            raise type(error)(self._loss_report()) from error
        except CancelledError as error:
            raise BrokenExecutor(self._loss_report()) from error
        except Exception as error:
            if type(error).__name__ == "KilledWorker":  # Dask's.
                error.add_note(self._loss_report())
            raise

    def _loss_report(self) -> str:
        names = [
            self._models[i].name for i in sorted({i for i, _ in self._under_way.copy()})
        ]
        kept = (
            "Nothing was kept; with cache_dir, finished fits are."
            if self._cache is None
            else f"The finished fits, {self.results.is_done.sum():,} or more, are "
            "kept in cache_dir, and the same call resumes from there."
        )
        return (
            f"A worker was lost while fits of {quoted(names, 10)} were under way. It "
            "may have crashed, run out of memory, or been unable to load a model. To "
            f"find the cause, try fewer workers or n_jobs=None. {kept}"
        )


def _this_thread() -> tuple[int, int]:
    return os.getpid(), threading.get_ident()


def _run_in_worker(data: Dataset, task: Task, caller: tuple[int, int]) -> list[Outcome]:
    """Run a task, unless joblib has handed it back to the thread that sent it.

    joblib does that when it counts one core, as it may while a Dask worker restarts.
    A model that crashed the worker would then crash the user's own process.
    """
    if _this_thread() == caller:
        raise CancelledError
    return list(stream_task(data, task))


def _new_pool(n_jobs: int | None) -> Parallel:
    try:
        return Parallel(n_jobs, return_as="generator_unordered")
    except ValueError:  # The multiprocessing backend returns nothing until the end.
        return Parallel(n_jobs)
