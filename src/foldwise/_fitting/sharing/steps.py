"""Leading pipeline steps that are fitted and applied once for several models.

Each model still runs as a real Pipeline, so scikit-learn validates it and routes its
metadata. Only the shared steps are replaced, by stand-ins that ask a SharedStep.
"""

import copy
import pickle
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise._fitting import fit_warnings
from foldwise._fitting.data import Fold
from foldwise._fitting.model import Model
from foldwise._fitting.outcome import Caught


class Uncopyable(BaseException):
    """A shared value cannot be copied, so the model must run alone.

    It is no Exception, or a scorer would report it as the model's failure.
    """


def _faithful_copy(value: Any) -> Any:
    """Copy deeply and keep the memory layout, on which the rounding of sums depends."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return value.copy(order="K")
    buffers: list[pickle.PickleBuffer] = []
    frame = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(frame, buffers=[bytearray(buffer.raw()) for buffer in buffers])


def _private(value: Any, make_copy: Callable[[Any], Any] = _faithful_copy) -> Any:
    try:
        return make_copy(value)
    except Exception as error:
        raise Uncopyable from error


class SharedStep:
    """One step on one split, fitted by the first model that reaches it."""

    def __init__(self, fold: Fold, pairwise: bool, parent: "SharedStep | None") -> None:
        self._fold, self._pairwise, self._parent = fold, pairwise, parent
        self.n_consumers = 0
        self.fit_seconds = self.transform_seconds = 0.0
        self.warnings: list[Caught] = []
        self.fitted: Any = None
        self._error: Exception | None = None
        self._train_output: Any = None
        self._raw_test: Any = None
        self._test_outputs: list[Any] = []

    def fit(self, step: Any, y: Any, params: dict[str, Any]) -> None:
        """Fit `step` as a Pipeline would, unless an equal step has been tried."""
        if self.fitted is None and self._error is None:
            start = time.perf_counter()
            parent = self._parent
            X = parent.take_train() if parent else self._fold.X("train", self._pairwise)
            try:
                with fit_warnings.collecting(self.warnings):
                    if hasattr(step, "fit_transform"):
                        self._train_output = step.fit_transform(X, y, **params)
                    else:
                        self._train_output = step.fit(X, y, **params).transform(X)
                self.fitted = step
            except Exception as error:
                self._error = error
            self.fit_seconds = time.perf_counter() - start
        if self._error is not None:
            raise self._error

    def take_train(self) -> Any:
        """Return the training output: a copy, or for the last consumer the original."""
        self.n_consumers -= 1
        if self.n_consumers:
            return _private(self._train_output)
        output, self._train_output = self._train_output, None
        return output

    def transform(self, call: int, params: dict[str, Any]) -> None:
        """Apply the step to the test rows, unless a model has made this call already.

        Several metrics make several calls, and a step that works in place or draws
        random numbers answers each one differently. Every model sees that same series.
        """
        if call < len(self._test_outputs):
            return
        start = time.perf_counter()
        if self._parent is None and self._raw_test is None:
            self._raw_test = self._fold.X("test", self._pairwise)
        X = self._parent.take_test(call) if self._parent else self._raw_test
        with fit_warnings.collecting(self.warnings):
            self._test_outputs.append(_private(self.fitted.transform(X, **params)))
        self.transform_seconds += time.perf_counter() - start

    def take_test(self, call: int) -> Any:
        """Return a copy of the test output of this call."""
        return _private(self._test_outputs[call])


class _StandIn:
    """Takes a shared step's place in one model's pipeline, and ignores its input."""

    def __init__(self, shared: SharedStep, step: Any, is_last: bool) -> None:
        self._shared, self._step, self._is_last = shared, step, is_last
        self._n_calls = 0

    def fit_transform(self, X: None, y: Any = None, **params: Any) -> Any:
        self._shared.fit(self._step, y, params)
        return self._shared.take_train() if self._is_last else None

    def transform(self, X: None, **params: Any) -> Any:
        call = self._n_calls
        self._shared.transform(call, params)
        self._n_calls += 1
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
    for model in models:
        chain: list[SharedStep] = []
        for key in (step.key for step in model.leading_steps if n_users[step.key] > 1):
            if key not in steps:
                steps[key] = SharedStep(
                    fold, model.pairwise, chain[-1] if chain else None
                )
                if chain:
                    chain[-1].n_consumers += 1
            chain.append(steps[key])
        if chain:
            chain[-1].n_consumers += 1
        chains.append(chain)
    return chains


def insert_stand_ins(pipeline: Any, model: Model, chain: Sequence[SharedStep]) -> None:
    """Make an unfitted clone of the model draw on the shared steps."""
    pipeline.steps = list(pipeline.steps)
    for (position, _), shared in zip(model.leading_steps, chain, strict=False):
        name, step = pipeline.steps[position]
        pipeline.steps[position] = (name, _StandIn(shared, step, shared is chain[-1]))


def restore_steps(pipeline: Any, model: Model, chain: Sequence[SharedStep]) -> None:
    """Put real fitted steps back, for a scorer that may inspect or even refit them."""
    for (position, _), shared in zip(model.leading_steps, chain, strict=False):
        name, _ = pipeline.steps[position]
        pipeline.steps[position] = (name, _private(shared.fitted, copy.deepcopy))
