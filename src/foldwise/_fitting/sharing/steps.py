"""Leading pipeline steps that are fitted and applied once for several models.

Each model still runs as a real Pipeline, so scikit-learn validates it and routes its
metadata. Only the shared steps are replaced, by stand-ins that ask a SharedStep.

Each model gets a copy of a step's output. That is safe only if the output is the step's
sole effect on later steps. A step therefore raises Unshareable if it writes to y or to
its metadata, or if its output is part of its own state.
"""

import copy
import time
from collections import Counter, deque
from collections.abc import Sequence
from typing import Any

from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise._fitting import fit_warnings
from foldwise._fitting.data import Fold
from foldwise._fitting.fingerprint import fingerprint
from foldwise._fitting.fit_warnings import Caught
from foldwise._fitting.model import Model
from foldwise._fitting.sharing.copies import Contents, Unshareable, private_copy


class SharedStep:
    """One step on one split, fitted by the first model that reaches it."""

    def __init__(self, fold: Fold, model: Model, parent: "SharedStep | None") -> None:
        self._fold, self._parent = fold, parent
        self._source = model.features, model.pairwise
        # A smaller size of a shared ensemble takes the test output only.
        self.n_consumers = self.n_left_to_train = 0
        self.fit_seconds = self.transform_seconds = 0.0
        self.warnings: list[Caught] = []
        self.fitted: Any = None
        self._was_tried = False
        self._state = Contents([])
        self._train_output: Any = None
        self._test_outputs: list[Any] = []

    @property
    def _branches(self) -> bool:
        """Whether the output must be copied. A sole consumer gets the original."""
        return self.n_consumers > 1

    def _lineage(self) -> list["SharedStep"]:
        return [*(self._parent._lineage() if self._parent else []), self]

    def fit(self, step: Any, y: Any, params: dict[str, Any]) -> None:
        """Fit `step` as a Pipeline would, unless an equal step has been tried."""
        if not self._was_tried:
            self._was_tried = True
            start = time.perf_counter()
            with fit_warnings.collecting(self.warnings):
                self._fit(step, y, params)
            self.fit_seconds = time.perf_counter() - start
        if self.fitted is None:
            raise Unshareable

    def _fit(self, step: Any, y: Any, params: dict[str, Any]) -> None:
        parent, before = self._parent, fingerprint((y, params))
        X = parent.take_train() if parent else self._fold.X("train", *self._source)
        if hasattr(step, "fit_transform"):
            output = step.fit_transform(X, y, **params)
        else:
            output = step.fit(X, y, **params).transform(X)
        if fingerprint((y, params)) != before:
            return
        if self._branches:
            self._state = Contents([step, *(s.fitted for s in self._lineage())])
            links = (output, y, *params.values())
            if any(map(self._state.overlap, links)) or Contents([y]).overlap(output):
                return
        self.fitted, self._train_output = step, output

    def take_train(self) -> Any:
        """Return the training output: a copy, or for the last consumer the original."""
        self.n_left_to_train -= 1
        if self.n_left_to_train:
            return private_copy(self._train_output)
        output, self._train_output = self._train_output, None
        return output

    def transform(self, call: int, params: dict[str, Any]) -> None:
        """Apply the step to the test rows, unless a model has made this call already.

        Several metrics make several calls, and a step that draws random numbers answers
        each one differently. Every model sees that same series.
        """
        if self.fitted is None:
            raise Unshareable
        if call < len(self._test_outputs):
            return
        start, parent = time.perf_counter(), self._parent
        X = parent.take_test(call) if parent else self._fold.X("test", *self._source)
        with fit_warnings.collecting(self.warnings):
            output = self.fitted.transform(X, **params)
        if self._branches:
            if self._state.overlap(output):
                self.fitted = None
                raise Unshareable
            output = private_copy(output)
        self._test_outputs.append(output)
        self.transform_seconds += time.perf_counter() - start

    def take_test(self, call: int) -> Any:
        """Return the test output of this call."""
        output = self._test_outputs[call]
        return private_copy(output) if self._branches else output


class _StandIn:
    """Takes a shared step's place in one model's pipeline, and ignores its input."""

    def __init__(self, shared: SharedStep, step: Any, is_last: bool) -> None:
        self._shared, self._step, self._is_last = shared, step, is_last
        self.n_calls = 0

    def fit_transform(self, X: None, y: Any = None, **params: Any) -> Any:
        self._shared.fit(self._step, y, params)
        return self._shared.take_train() if self._is_last else None

    def transform(self, X: None, **params: Any) -> Any:
        if X is not None:  # Other rows, such as a validation set.
            raise Unshareable
        call = self.n_calls
        self._shared.transform(call, params)
        self.n_calls += 1
        return self._shared.take_test(call) if self._is_last else None

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self._step)

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._step)


def plan_chains(models: Sequence[Model], fold: Fold) -> deque[list[SharedStep]]:
    """Return each model's shared steps. Popping a chain lets its outputs be freed."""
    n_users = Counter(step.key for model in models for step in model.leading_steps)
    steps: dict[str, SharedStep] = {}
    chains: deque[list[SharedStep]] = deque()
    trained: set[str] = set()
    for model in models:
        chain: list[SharedStep] = []
        for key in (step.key for step in model.leading_steps if n_users[step.key] > 1):
            if key not in steps:
                steps[key] = SharedStep(fold, model, chain[-1] if chain else None)
                if chain:
                    chain[-1].n_consumers += 1
                    chain[-1].n_left_to_train += 1
            chain.append(steps[key])
        if chain:
            chain[-1].n_consumers += 1
            chain[-1].n_left_to_train += not (model.size and model.size.key in trained)
        if model.size:
            trained.add(model.size.key)
        chains.append(chain)
    return chains


def insert_stand_ins(pipeline: Any, model: Model, chain: Sequence[SharedStep]) -> None:
    """Make an unfitted clone of the model draw on the shared steps."""
    pipeline.steps = list(pipeline.steps)
    for (position, _), shared in zip(model.leading_steps, chain, strict=False):
        name, step = pipeline.steps[position]
        pipeline.steps[position] = (name, _StandIn(shared, step, shared is chain[-1]))


def rewind(pipeline: Any) -> None:
    """Make the next prediction read the shared steps' first output again."""
    for _, step in pipeline.steps:
        if isinstance(step, _StandIn):
            step.n_calls = 0


def restore_steps(pipeline: Any, model: Model, chain: Sequence[SharedStep]) -> None:
    """Put real fitted steps back, for a scorer that may inspect or even refit them."""
    for (position, _), shared in zip(model.leading_steps, chain, strict=False):
        name, _ = pipeline.steps[position]
        pipeline.steps[position] = (name, private_copy(shared.fitted, copy.deepcopy))
