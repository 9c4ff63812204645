"""Pipeline steps and ensembles that are fitted once for several models.

Each model still runs as a real Pipeline, so scikit-learn validates it and routes its
metadata. Only the shared steps are replaced, by stand-ins that ask a SharedStep.

Each model gets a copy of a step's output. That is safe only if the output is the step's
sole effect on later steps. A step therefore raises Unshareable if it writes to y or to
its metadata, or if its output is part of its own state.
"""

import copy
import gc
import io
import pickle
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, update_wrapper
from itertools import product
from numbers import Integral
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise._fitting.data import Fold
from foldwise._fitting.estimators import is_routing_on, whole_state
from foldwise._fitting.fingerprint import UnkeyableError, fingerprint
from foldwise._fitting.results import Caught, collecting
from foldwise._scoring.stand_in import KEPT_METHODS
from foldwise._utils.typing import Data


class LeadingStep(NamedTuple):
    """A step's place in its pipeline, and a key for it and all the steps before it."""

    position: int
    key: str


def leading_steps(
    estimator: BaseEstimator, fit_routes: Mapping[str, str], source: object
) -> tuple[LeadingStep, ...]:
    """Return the steps that may be shared, up to the first that may not.

    `source` stands for the X that the first step is given.
    """
    if not is_plain_pipeline(estimator, fit_routes):
        return ()
    steps = []
    key = str(source)
    for position, (name, step) in enumerate(estimator.steps[:-1]):
        if is_skipped(step):
            continue
        if not _is_repeatable(step, fit_routes):
            break
        try:
            key = fingerprint(
                (key, whole_state(step), _metadata_of(name, step, fit_routes))
            )
        except UnkeyableError:
            break
        steps.append(LeadingStep(position, key))
    return tuple(steps)


def is_skipped(step: object) -> bool:
    """Tell whether a pipeline passes over this step."""
    return step is None or (isinstance(step, str) and step == "passthrough")


def is_plain_pipeline(estimator: BaseEstimator, fit_routes: Mapping[str, str]) -> bool:
    """Rule out whatever treats steps in its own way: subclasses, memory, callbacks."""
    arguments = {argument.rpartition("__")[2] for argument in fit_routes}
    return (
        type(estimator) is Pipeline
        and estimator.memory is None
        and not arguments.intersection(estimator.transform_input or ())
        and vars(estimator).keys() <= estimator.get_params(deep=False).keys()
    )


def _is_repeatable(step: BaseEstimator, fit_routes: Mapping[str, str]) -> bool:
    if isinstance(step, type):
        return False
    if not all(hasattr(step, method) for method in ("get_params", "fit", "transform")):
        return False
    # Routing treats a step that lacks fit_transform differently from its stand-in.
    if is_routing_on() and fit_routes and not hasattr(step, "fit_transform"):
        return False
    # Two fits of an unseeded step are two different draws.
    return not any(
        name.rpartition("__")[2] == "random_state" and value is None
        for name, value in step.get_params(deep=True).items()
    )


def _metadata_of(
    name: str, step: BaseEstimator, fit_routes: Mapping[str, str]
) -> list[tuple[str, str]]:
    """Return the metadata that a step is given, with the key of each value."""
    if not is_routing_on():
        return sorted(routes_to_step(name, fit_routes).items())
    requests = get_routing_for_object(step)
    return sorted(
        (argument, fit_routes[argument])
        for method in ("fit", "fit_transform", "transform")
        for argument in requests.consumes(method, list(fit_routes))
    )


def routes_to_step(name: str, fit_routes: Mapping[str, str]) -> dict[str, str]:
    """Return the routes that are addressed to a step, as in ``step__argument``."""
    return {
        argument.removeprefix(f"{name}__"): key
        for argument, key in fit_routes.items()
        if argument.startswith(f"{name}__")
    }


Params = Mapping[str, Any]

# Other arguments of fit, such as callbacks or a model to start from, may change it all.
_DATA_ARGUMENTS = {"sample_weight", "categorical_feature"}
_LIGHTGBM_ROUNDS = {
    *("num_iterations", "num_iteration", "n_iter", "nrounds", "max_iter"),
    *("num_tree", "num_trees", "num_round", "num_rounds", "num_boost_round"),
}


class EnsembleKind(NamedTuple):
    """How to get a smaller size from a fitted ensemble, and when that is exact.

    The first n of each attribute in `members` make up the smaller ensemble. Without
    those, predictions take the keywords from `limit`, or else come from ``staged_*``.
    """

    is_exact: Callable[[Params, int], bool]
    members: tuple[str, ...] = ()
    limit: Callable[[int], Params] | None = None
    parameter: str = "n_estimators"


def _is_seeded(params: Params, n_rows: int) -> bool:
    return params["random_state"] is not None


def _is_seeded_or_draws_nothing(params: Params, n_rows: int) -> bool:
    # With more rows than these, histogram boosting draws a random validation set, or a
    # random sample for its bins.
    most_rows = {"auto": 10_000, False: 200_000}.get(params["early_stopping"], 0)
    return _is_seeded(params, n_rows) or (
        n_rows <= most_rows and params["max_features"] == 1
    )


def _is_plain_lightgbm(params: Params, n_rows: int) -> bool:
    boosters = {
        params.get(key, "gbdt") for key in ("boosting_type", "boosting", "boost")
    }
    return boosters <= {"gbdt", "goss"} and _LIGHTGBM_ROUNDS.isdisjoint(params)


def _is_plain_xgboost(params: Params, n_rows: int) -> bool:
    others = ("rate_drop", "one_drop", "process_type", "early_stopping_rounds")
    return params["booster"] in (None, "gbtree") and not any(map(params.get, others))


# Each name stands for a classifier and a regressor. AdaBoost's staged probabilities
# will not do, since they differ from a smaller model's in the last digit.
_KINDS = {
    "sklearn.RandomForest": EnsembleKind(_is_seeded, ("estimators_",)),
    "sklearn.ExtraTrees": EnsembleKind(_is_seeded, ("estimators_",)),
    "sklearn.Bagging": EnsembleKind(
        _is_seeded, ("estimators_", "estimators_features_")
    ),
    "sklearn.AdaBoost": EnsembleKind(_is_seeded, ("estimators_", "estimator_weights_")),
    "sklearn.GradientBoosting": EnsembleKind(_is_seeded, ("estimators_",)),
    "sklearn.HistGradientBoosting": EnsembleKind(
        _is_seeded_or_draws_nothing, parameter="max_iter"
    ),
    "lightgbm.LGBM": EnsembleKind(
        _is_plain_lightgbm, limit=lambda n: {"num_iteration": n}
    ),
    "xgboost.XGB": EnsembleKind(
        _is_plain_xgboost, limit=lambda n: {"iteration_range": (0, n)}
    ),
}


class Size(NamedTuple):
    """A model's number of members, and a key that its other sizes have too."""

    key: str
    n: int


class Shareable(NamedTuple):
    """What one model could share.

    `source` is the position of its X in the Dataset, and whether that X is a kernel.
    """

    source: tuple[int, bool]
    steps: tuple[LeadingStep, ...]
    size: Size | None

    def unshared(self) -> "Shareable":
        """Return the same without the ensemble, or else without the steps."""
        return self._replace(size=None) if self.size else self._replace(steps=())


def kind_of(estimator: BaseEstimator) -> EnsembleKind | None:
    """Return the table's entry for this very class. A subclass has none."""
    package = type(estimator).__module__.partition(".")[0]
    name = type(estimator).__name__
    return _KINDS.get(
        f"{package}.{name.removesuffix('Classifier').removesuffix('Regressor')}"
    )


def final_step(estimator: BaseEstimator) -> BaseEstimator:
    """Return a pipeline's last step, or any other estimator itself."""
    is_pipeline = type(estimator) is Pipeline and estimator.steps
    return estimator.steps[-1][1] if is_pipeline else estimator


def with_final_step(estimator: BaseEstimator, final: BaseEstimator) -> BaseEstimator:
    """Put `final` in the place of a clone's last step, or of the clone itself."""
    if type(estimator) is not Pipeline:
        return final
    estimator.steps = [*estimator.steps[:-1], (estimator.steps[-1][0], final)]
    return estimator


def size_of(
    estimator: BaseEstimator,
    steps: Sequence[LeadingStep],
    fit_routes: Mapping[str, str],
    source: object,
    n_rows: int,
) -> Size | None:
    """Return the size, if the model may be taken from a fit of a larger one."""
    final = final_step(estimator)
    if (kind := kind_of(final)) is None:
        return None
    params, arguments = final.get_params(), set(fit_routes)
    if final is not estimator:
        names = [name for name, step in estimator.steps[:-1] if not is_skipped(step)]
        if not is_plain_pipeline(estimator, fit_routes) or len(steps) < len(names):
            return None
        arguments = {a for a in arguments if a.partition("__")[0] not in names}
    n = params[kind.parameter]
    if not isinstance(n, Integral) or isinstance(n, bool) or n < 1:
        return None
    other_arguments = {a.rpartition("__")[2] for a in arguments} - _DATA_ARGUMENTS
    if other_arguments or _calls_back(final):
        return None
    try:
        if not kind.is_exact(params, n_rows):
            return None
        sizeless = clone(final)
        setattr(sizeless, kind.parameter, None)
        key = fingerprint(
            (source, steps, sorted(fit_routes.items()), whole_state(sizeless))
        )
    except (UnkeyableError, TypeError):  # The fit itself reports an invalid parameter.
        return None
    return Size(key, int(n))


def _calls_back(ensemble: Any) -> bool:
    """Tell whether the fit runs the user's code, which could count the rounds."""
    return any(
        callable(value) or ("callback" in name and value)
        for name, value in vars(ensemble).items()
    )


_HOLD_NO_STATE = (str, bytes, int, float, np.generic, np.dtype, type(None))
_CODE = (type, ModuleType, FunctionType, BuiltinFunctionType)


class Unshareable(BaseException):
    """Sharing might change this model's scores, so it must run alone.

    It is no Exception, or a scorer would report it as the model's failure.
    """


def private_copy(value: Any, make_copy: Callable[[Any], Any] | None = None) -> Any:
    """Copy deeply and keep the memory layout, on which the rounding of sums depends."""
    try:
        return (make_copy or _faithful_copy)(value)
    except Exception as error:
        raise Unshareable from error


def _faithful_copy(value: Any) -> Any:
    if _is_plain_array(value) and value.flags.forc and value.flags.writeable:
        return value.copy(order="K")
    buffers: list[pickle.PickleBuffer] = []
    stream = io.BytesIO()
    _LayoutPickler(stream, protocol=5, buffer_callback=buffers.append).dump(value)
    copies = [bytearray(buffer.raw()) for buffer in buffers]
    return pickle.loads(stream.getvalue(), buffers=copies)


def _is_plain_array(value: Any) -> bool:
    return type(value) is np.ndarray and not value.dtype.hasobject


class _LayoutPickler(pickle.Pickler):
    """Rebuilds a strided view as the same view of a copy of its base."""

    def reducer_override(self, value: Any) -> Any:
        if not _is_plain_array(value) or value.flags.forc:
            return NotImplemented
        base = value.base
        if not (_is_plain_array(base) and base.flags.forc):
            raise ValueError("the layout of this array cannot be reproduced")
        offset = value.ctypes.data - base.ctypes.data
        memory = base.ravel(order="K")
        return np.ndarray, (value.shape, value.dtype, memory, offset, value.strides)


class Contents:
    """The arrays and other changeable objects that some values lead to."""

    def __init__(self, values: Iterable[Any]) -> None:
        self.arrays: list[Any] = []
        self._objects: dict[int, Any] = {}
        reached = list(values)
        while reached:
            kinds = {kind for kind in set(map(type, reached)) if _may_be_written(kind)}
            new = {
                id(v): v
                for v in reached
                if type(v) in kinds and id(v) not in self._objects
            }
            self._objects |= new
            self.arrays += [v for v in new.values() if isinstance(v, np.ndarray)]
            reached = gc.get_referents(*new.values())

    def overlap(self, value: Any) -> bool:
        """Tell whether writing to `value` could change any of these contents."""
        pairs = product(self.arrays, Contents([value]).arrays)
        return id(value) in self._objects or any(np.may_share_memory(*p) for p in pairs)


def _may_be_written(kind: type) -> bool:
    # Frames share their labels freely, since an Index cannot be changed.
    is_labels = kind.__module__.startswith("pandas") and kind.__name__.endswith("Index")
    return not (is_labels or issubclass(kind, _HOLD_NO_STATE + _CODE))


class SharedStep:
    """One step on one split, fitted by the first model that reaches it."""

    def __init__(
        self, fold: Fold, source: tuple[int, bool], parent: "SharedStep | None"
    ) -> None:
        self._fold, self._source, self._parent = fold, source, parent
        # How many models and later steps take its output, and how many have yet to take
        # the training output. A smaller size of a shared ensemble never takes that.
        self.n_consumers = self.n_left_to_train = 0
        self.fit_seconds = 0.0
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

    def fit(self, step: BaseEstimator, y: Data, params: dict[str, Any]) -> None:
        """Fit `step` as a Pipeline would, unless an equal step has been tried."""
        if not self._was_tried:
            self._was_tried = True
            start = time.perf_counter()
            with collecting(self.warnings):
                self._fit(step, y, params)
            self.fit_seconds = time.perf_counter() - start
        if self.fitted is None:
            raise Unshareable

    def _fit(self, step: BaseEstimator, y: Data, params: dict[str, Any]) -> None:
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

    def take_train(self) -> Data:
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
        parent = self._parent
        X = parent.take_test(call) if parent else self._fold.X("test", *self._source)
        with collecting(self.warnings):
            output = self.fitted.transform(X, **params)
        if self._branches:
            if self._state.overlap(output):
                self.fitted = None
                raise Unshareable
            output = private_copy(output)
        self._test_outputs.append(output)

    def take_test(self, call: int) -> Data:
        """Return the test output of this call."""
        output = self._test_outputs[call]
        return private_copy(output) if self._branches else output


class _StepStandIn:
    """Takes a shared step's place in one model's pipeline, and ignores its input."""

    def __init__(self, shared: SharedStep, step: BaseEstimator, is_last: bool) -> None:
        self._shared, self._step, self._is_last = shared, step, is_last
        self.n_calls = 0

    def fit_transform(self, X: None, y: Data = None, **params: Any) -> Data:
        self._shared.fit(self._step, y, params)
        return self._shared.take_train() if self._is_last else None

    def transform(self, X: None, **params: Any) -> Data:
        if X is not None:  # Other rows, such as a validation set.
            raise Unshareable
        call = self.n_calls
        self._shared.transform(call, params)
        self.n_calls += 1
        return self._shared.take_test(call) if self._is_last else None

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self._step)

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._step)


def plan_chains(shareables: Sequence[Shareable], fold: Fold) -> deque[list[SharedStep]]:
    """Return each model's shared steps. Popping a chain lets its outputs be freed."""
    n_users = Counter(step.key for shareable in shareables for step in shareable.steps)
    steps: dict[str, SharedStep] = {}
    chains: deque[list[SharedStep]] = deque()
    trained: set[str] = set()
    for shareable in shareables:
        chain: list[SharedStep] = []
        for key in (step.key for step in shareable.steps if n_users[step.key] > 1):
            if key not in steps:
                steps[key] = SharedStep(
                    fold, shareable.source, chain[-1] if chain else None
                )
                if chain:
                    chain[-1].n_consumers += 1
                    chain[-1].n_left_to_train += 1
            chain.append(steps[key])
        if chain:
            chain[-1].n_consumers += 1
            is_trained = shareable.size and shareable.size.key in trained
            chain[-1].n_left_to_train += not is_trained
        if shareable.size:
            trained.add(shareable.size.key)
        chains.append(chain)
    return chains


def insert_stand_ins(
    pipeline: BaseEstimator, shareable: Shareable, chain: Sequence[SharedStep]
) -> None:
    """Make an unfitted clone of the model draw on the shared steps."""
    pipeline.steps = list(pipeline.steps)
    for (position, _), shared in zip(shareable.steps, chain, strict=False):
        name, step = pipeline.steps[position]
        pipeline.steps[position] = (
            name,
            _StepStandIn(shared, step, shared is chain[-1]),
        )


def rewind(pipeline: BaseEstimator) -> None:
    """Make the next prediction read the shared steps' first output again."""
    for _, step in pipeline.steps:
        if isinstance(step, _StepStandIn):
            step.n_calls = 0


def restore_steps(
    pipeline: BaseEstimator, shareable: Shareable, chain: Sequence[SharedStep]
) -> None:
    """Put real fitted steps back, for a scorer that may inspect or even refit them."""
    for (position, _), shared in zip(shareable.steps, chain, strict=False):
        name, _ = pipeline.steps[position]
        pipeline.steps[position] = (name, private_copy(shared.fitted, copy.deepcopy))


class SharedEnsemble:
    """The sizes of one ensemble on one split. The first of them does the fit."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
        self.was_tried = False
        self.warnings: list[Caught] = []
        self._fitted: Any = None
        self._n_fitted, self._seconds = 0, 0.0
        self._stages: dict[tuple[str, str], dict[int, Any]] = {}

    def keep(
        self, fitted: BaseEstimator, seconds: float, warnings: Sequence[Caught]
    ) -> None:
        """Take the largest size once it is fitted, if the others are a part of it."""
        n = self.sizes[0]
        # LightGBM skips a round that finds no split. Its first n trees are then not
        # those of a fit with n rounds.
        if hasattr(fitted, "booster_") and fitted.booster_.current_iteration() < n:
            return
        if hasattr(fitted, "estimators_"):
            n = len(fitted.estimators_)
        self._n_fitted = getattr(fitted, "n_iter_", n)  # It may have stopped early.
        self._fitted, self._seconds, self.warnings = fitted, seconds, list(warnings)

    def seconds(self, n: int) -> float:
        """Return an estimate of the time that it takes to fit `n` members."""
        return self._seconds * n / max(n, self._n_fitted)

    def at(self, n: int) -> BaseEstimator:
        """Return an estimator that predicts as one that was fitted with `n` members."""
        if (kind := kind_of(self._fitted)) is None or n > self.sizes[0]:
            raise Unshareable
        view = copy.copy(self._fitted)
        setattr(view, kind.parameter, n)
        for name in kind.members:
            setattr(view, name, getattr(view, name)[:n])
        for name in KEPT_METHODS if not kind.members else ():
            if (method := getattr(self._fitted, name, None)) is not None:
                limited: Callable[..., Any] = partial(self._staged, name, n)
                if kind.limit is not None:
                    limited = partial(method, **kind.limit(n))
                setattr(view, name, update_wrapper(limited, method))
        return view

    def _staged(self, name: str, n: int, X: Data) -> Any:
        """Return one size's response. One pass over the trees serves all the sizes."""
        key = name, fingerprint(X)
        if key not in self._stages:
            wanted = {min(size, self._n_fitted) for size in self.sizes}
            stages = enumerate(getattr(self._fitted, f"staged_{name}")(X), start=1)
            self._stages[key] = {i: stage for i, stage in stages if i in wanted}
        return self._stages[key][min(n, self._n_fitted)].copy(order="K")


def plan_ensembles(shareables: Sequence[Shareable]) -> deque[SharedEnsemble | None]:
    """Return each model's shared ensemble. Popping the last lets it be freed."""
    ensembles: dict[str, SharedEnsemble] = defaultdict(SharedEnsemble)
    for shareable in shareables:
        if shareable.size is not None:
            ensembles[shareable.size.key].sizes.append(shareable.size.n)
    shared = {key: each for key, each in ensembles.items() if len(each.sizes) > 1}
    return deque(shared.get(s.size.key) if s.size else None for s in shareables)
