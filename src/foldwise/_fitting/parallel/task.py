"""The batch of fits that one worker gets at a time."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from sklearn import config_context

from foldwise._fitting import fit_warnings
from foldwise._fitting.cache import entry as cache_entry
from foldwise._fitting.cache.code_check import CodeCheck
from foldwise._fitting.data import Dataset, Fold
from foldwise._fitting.fit import fit_and_score
from foldwise._fitting.model import Model
from foldwise._fitting.outcome import Outcome
from foldwise._fitting.sharing.steps import plan_chains
from foldwise._utils.typing import Ints


@dataclass(frozen=True)
class SplitWork:
    """The models to fit on one split, and the cache file for each one's scores."""

    split: int
    rows: tuple[Ints, Ints]
    models: Sequence[int]
    cache_files: Mapping[int, Path | None]


@dataclass(frozen=True)
class Task:
    """Work on one or more splits. The data travel apart from it."""

    work: Sequence[SplitWork]
    models: Mapping[int, Model]
    code_checks: Mapping[int, CodeCheck]
    validated: frozenset[int]
    raises: bool


def stream_task(data: Dataset, task: Task) -> Iterator[Outcome]:
    """Yield the outcome of each fit as it finishes."""
    validated = set(task.validated)
    altered = {
        i for i, code_check in task.code_checks.items() if not code_check.holds()
    }
    for work in task.work:
        fold = Fold(data, *work.rows)
        chains = plan_chains([task.models[index] for index in work.models], fold)
        for index in work.models:
            model = task.models[index]
            outcome = Outcome(index, work.split, ran_other_code=index in altered)
            skips = model.may_skip_validation and index in validated
            # None leaves the user's own setting in force.
            with config_context(skip_parameter_validation=skips or None):
                fit_and_score(outcome, model, fold, chains.popleft(), task.raises)
            if outcome.succeeded:
                validated.add(index)
            # Stored at once, the fit outlives a kill in the middle of this task. If
            # this machine cannot see the folder, the parent stores it later.
            if outcome.is_storable and (path := work.cache_files[index]):
                with suppress(OSError):
                    cache_entry.write(path, outcome)
            yield outcome


def run_task(data: Dataset, task: Task) -> list[Outcome]:
    """Run a task in a worker."""
    # Only a thread that has its process to itself may take the hook away afterwards.
    is_alone = threading.current_thread() is threading.main_thread()
    with fit_warnings.hooked() if is_alone else nullcontext():
        return list(stream_task(data, task))
