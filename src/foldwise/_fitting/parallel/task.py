"""The batch of fits that one worker gets at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from sklearn import config_context

from foldwise._fitting import fit_warnings
from foldwise._fitting.cache import entry
from foldwise._fitting.cache.keys import CodeCheck
from foldwise._fitting.data import Dataset, Fold
from foldwise._fitting.fit import fit_and_score
from foldwise._fitting.model import Model
from foldwise._fitting.results import Outcome
from foldwise._fitting.sharing.ensembles import plan_ensembles
from foldwise._fitting.sharing.steps import plan_chains
from foldwise._fitting.spool import PackedSplit


@dataclass(frozen=True)
class SplitWork:
    """The models to fit on one split, and the cache's slot for each one's scores."""

    split: int
    rows: PackedSplit
    models: Sequence[int]
    cache_slots: Mapping[int, entry.Slot | None]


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
                with suppress(OSError, entry.InexactError):
                    entry.write(slot, outcome)
            yield outcome


def unshared(model: Model) -> Model:
    """Return a copy of the model that fits its ensemble, or else its steps, itself."""
    return replace(model, size=None) if model.size else replace(model, leading_steps=())
