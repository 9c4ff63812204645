"""The fits that are asked for, taken from the cache or batched for the workers."""

import math
import os
import threading
import time
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, groupby, product
from typing import Any, NamedTuple, Self

from joblib import effective_n_jobs
from sklearn import config_context
from sklearn.utils.parallel import Parallel, delayed

from foldwise._fitting import cache_folder, fit_warnings
from foldwise._fitting.cache_folder import Cache
from foldwise._fitting.cache_keys import CodeCheck
from foldwise._fitting.data import Dataset, Fold
from foldwise._fitting.fit import fit_and_score
from foldwise._fitting.model import FitConfig, Model
from foldwise._fitting.results import FitResults, Outcome
from foldwise._fitting.shared_fits import plan_chains, plan_ensembles
from foldwise._fitting.spool import PackedSplit, SplitStore
from foldwise._utils.wording import quoted

# Below this, sending a task costs a noticeable part of running it.
_SHORTEST_TASK_SECONDS = 0.02
# Above this, a progress bar stalls, and a lost worker costs too much.
_LONGEST_TASK_SECONDS = 2.0

# Each model's latest seconds for its own part of a fit, and for its shared steps.
Costs = dict[int, tuple[float, float]]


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
        steps, size = models[index].leading_steps, models[index].size
        keys = [part.key for part in (*steps, size) if part is not None]
        group = groups.setdefault(keys[0] if keys else index, [])
        group.append((keys, -size.n if size else 0, index))
    return [[index for *_, index in sorted(group)] for group in groups.values()]


class Scheduler:
    """Hands out cells in batches that follow the times measured so far.

    A cell of unknown cost goes alone. After that, each batch takes a share of the work
    that is left, so batches start large and end small and the workers finish together.
    Models with the same key in `ensembles` stay in one cell.
    """

    def __init__(
        self,
        cells: Iterable[Cell],
        n_workers: int,
        costs: Costs,
        ensembles: Mapping[int, str],
    ) -> None:
        self._ensembles = ensembles
        self._queue = deque(cells)
        self._n_workers = n_workers
        self._waiting = Counter(cell.models for cell in self._queue)
        self._seconds = costs
        # If the last round has fewer cells than workers, its cells may be divided.
        divisible = [cell for cell in self._queue if len(self._fits(cell)) > 1]
        self._last_round = set(divisible[len(divisible) - len(divisible) % n_workers :])

    def __iter__(self) -> Iterator[list[Cell]]:
        while self._queue:
            budget = self._budget()
            first = self._pop()
            if self._should_divide(first):
                yield from ([piece] for piece in self._divided(first))
                continue
            batch = [first]
            budget -= sum(self._cost(first.models))
            while self._queue and not self._should_divide(self._queue[0]):
                budget -= sum(self._cost(self._queue[0].models))
                if budget < 0:
                    break
                batch.append(self._pop())
            yield batch

    def _pop(self) -> Cell:
        cell = self._queue.popleft()
        self._waiting[cell.models] -= 1
        return cell

    def _cost(self, models: tuple[int, ...]) -> tuple[float, float]:
        """Return the seconds for the models' own parts, and for what they share."""
        seconds = [self._seconds.get(model, (math.inf, 0.0)) for model in models]
        return sum(own for own, _ in seconds), max(shared for _, shared in seconds)

    def _budget(self) -> float:
        costs = ((sum(self._cost(models)), n) for models, n in self._waiting.items())
        left = sum(cost * n for cost, n in costs if math.isfinite(cost))
        share = left / (2 * self._n_workers)
        return min(max(share, _SHORTEST_TASK_SECONDS), _LONGEST_TASK_SECONDS)

    def _should_divide(self, cell: Cell) -> bool:
        """Dividing repeats the shared steps, so it pays only if they are cheap."""
        if cell not in self._last_round:
            return False
        own, shared = self._cost(cell.models)
        return own > max(shared, _SHORTEST_TASK_SECONDS)

    def _fits(self, cell: Cell) -> list[tuple[int, ...]]:
        """Return the models of a cell, with those that come from one fit together."""
        fits = groupby(cell.models, key=lambda model: self._ensembles.get(model, model))
        return [tuple(models) for _, models in fits]

    def _divided(self, cell: Cell) -> list[Cell]:
        fits = self._fits(cell)
        size = len(fits)
        n = min(size, math.ceil(self._n_workers / len(self._last_round)))
        return [
            Cell(cell.split, tuple(chain(*fits[i * size // n : (i + 1) * size // n])))
            for i in range(n)
        ]


@dataclass(frozen=True)
class SplitWork:
    """The models to fit on one split, and the cache's slot for each one's scores."""

    split: int
    rows: PackedSplit
    models: Sequence[int]
    cache_slots: Mapping[int, cache_folder.Slot | None]


@dataclass(frozen=True)
class Task:
    """The fits for one or more splits. The data are sent to the worker separately."""

    work: Sequence[SplitWork]
    models: Mapping[int, Model]
    code_checks: Mapping[int, CodeCheck]
    validated: frozenset[int]
    raises: bool

    def __setstate__(self, state: dict[str, Any]) -> None:
        # scikit-learn runs each task within catch_warnings. In a worker with several
        # threads, a hook set any later would vanish when another thread's task ends.
        fit_warnings.install_hook()
        vars(self).update(state)


def stream_task(data: Dataset, task: Task) -> Iterator[Outcome]:
    """Yield the outcome of each fit as it finishes."""
    validated, models = set(task.validated), dict(task.models)
    altered = {index for index, check in task.code_checks.items() if not check.holds()}
    for work in task.work:
        fold = Fold(data, *work.rows.rows())
        chosen = [models[index] for index in work.models]
        chains, ensembles = plan_chains(chosen, fold), plan_ensembles(chosen)
        for index in work.models:
            model = models[index]
            outcome = Outcome(index, work.split, ran_other_code=index in altered)
            skips = model.may_skip_validation and index in validated
            # None leaves the user's own setting in force.
            with config_context(skip_parameter_validation=skips or None):
                fit_and_score(
                    outcome,
                    model,
                    fold,
                    chains.popleft(),
                    ensembles.popleft(),
                    task.raises,
                )
            if outcome.succeeded:
                validated.add(index)
            if outcome.ran_alone:
                models[index] = unshared(model)
            # Stored at once, the fit outlives a kill in the middle of this task. If
            # this machine cannot see the folder, the parent stores it later.
            if outcome.is_storable and (slot := work.cache_slots[index]):
                with suppress(OSError, cache_folder.InexactError):
                    cache_folder.write(slot, outcome)
            yield outcome


def unshared(model: Model) -> Model:
    """Return a copy of the model that fits its ensemble, or else its steps, itself."""
    return replace(model, size=None) if model.size else replace(model, leading_steps=())


_MOST_RESTARTS = 5
_MOST_SECONDS_TO_RESTART = 30


class Dispatcher:
    """Sends out the fits that the cache lacks, and records them in `results`.

    Within one ``with`` block, all calls share the workers and the progress bar.
    """

    def __init__(
        self,
        data: Dataset,
        models: Sequence[Model],
        splits: SplitStore,
        cache: Cache,
        config: FitConfig,
        results: FitResults,
    ) -> None:
        self._data, self._models, self._splits = data, list(models), splits
        self._cache, self._config, self.results = cache, config, results
        self.n_workers: int = effective_n_jobs(config.n_jobs)
        self._costs: Costs = {}
        self._under_way: set[tuple[int, int]] = set()
        self._bar: Any = None
        self._pool: Any = None

    def __enter__(self) -> Self:
        self._stack = ExitStack()
        self._stack.enter_context(fit_warnings.hooked())
        return self

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)

    def n_groups(self, models: Collection[int]) -> int:
        """Return how many tasks one split makes, if no step is to be repeated."""
        return len(sharing_groups(self._models, models))

    def fit(self, models: Collection[int], splits: range, n_later: int = 0) -> None:
        """Complete these models on these splits. `n_later` fits may follow."""
        results = self.results
        for model, split in product(models, splits):
            if not results.is_done[model, split] and (
                outcome := self._cache.get(model, split)
            ):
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
        ensembles = {i: size.key for i in models if (size := self._models[i].size)}
        scheduler = Scheduler(
            self._pending(models, splits), self.n_workers, self._costs, ensembles
        )
        for outcome in self._outcomes(map(self._task, scheduler)):
            self._under_way.discard((outcome.model, outcome.split))
            self._cache.put(outcome)
            self.results.add(outcome)
            self._costs[outcome.model] = (outcome.own_seconds, outcome.shared_seconds)
            if outcome.ran_alone:
                self._models[outcome.model] = unshared(self._models[outcome.model])
            if self._bar is not None:
                self._bar.update()

    def _pending(self, models: Collection[int], splits: range) -> Iterator[Cell]:
        is_done = self.results.is_done
        for split, group in product(splits, sharing_groups(self._models, models)):
            if missing := tuple(model for model in group if not is_done[model, split]):
                yield Cell(split, missing)

    def _task(self, batch: Sequence[Cell]) -> Task:
        work = []
        for split, cells in groupby(batch, key=lambda cell: cell.split):
            indices = [index for cell in cells for index in cell.models]
            slots = {index: self._cache.slot(index, split) for index in indices}
            work.append(SplitWork(split, self._splits[split], indices, slots))
            self._under_way.update((index, split) for index in indices)
        models = {index: self._models[index] for cell in batch for index in cell.models}
        validated = frozenset(i for i in models if self.results.has_succeeded[i])
        checks = {i: check for i in models if (check := self._cache.code_checks.get(i))}
        return Task(work, models, checks, validated, self._config.raises)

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
            if self._config.cache_dir is None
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


def _new_pool(n_jobs: int | None) -> Any:
    try:
        return Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    except ValueError:
        # The multiprocessing backend returns nothing until the end. With no times to
        # go by the scheduler sends single cells, so joblib is left to batch them.
        return Parallel(n_jobs)
