"""Which pipeline steps and ensemble sizes can be proved to share one fit."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise._fitting.fingerprint import UnkeyableError, fingerprint
from foldwise._utils.estimators import is_routing_on, whole_state


class LeadingStep(NamedTuple):
    """A step's place in its pipeline, and a key for it and all the steps before it."""

    position: int
    key: str


def leading_steps(
    estimator: Any, fit_routes: Mapping[str, str], source: object
) -> tuple[LeadingStep, ...]:
    """Return the steps that may be shared, up to the first that may not.

    `source` stands for the X that the first step is given.
    """
    if not is_plain_pipeline(estimator, fit_routes):
        return ()
    found = []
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
        found.append(LeadingStep(position, key))
    return tuple(found)


def is_skipped(step: Any) -> bool:
    """Tell whether a pipeline passes over this step."""
    return step is None or (isinstance(step, str) and step == "passthrough")


def is_plain_pipeline(estimator: Any, fit_routes: Mapping[str, str]) -> bool:
    """Rule out whatever treats steps in its own way: subclasses, memory, callbacks."""
    arguments = {argument.rpartition("__")[2] for argument in fit_routes}
    return (
        type(estimator) is Pipeline
        and estimator.memory is None
        and not arguments.intersection(estimator.transform_input or ())
        and vars(estimator).keys() <= estimator.get_params(deep=False).keys()
    )


def _is_repeatable(step: Any, fit_routes: Mapping[str, str]) -> bool:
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
    name: str, step: Any, fit_routes: Mapping[str, str]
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


class Kind(NamedTuple):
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
    "sklearn.RandomForest": Kind(_is_seeded, ("estimators_",)),
    "sklearn.ExtraTrees": Kind(_is_seeded, ("estimators_",)),
    "sklearn.Bagging": Kind(_is_seeded, ("estimators_", "estimators_features_")),
    "sklearn.AdaBoost": Kind(_is_seeded, ("estimators_", "estimator_weights_")),
    "sklearn.GradientBoosting": Kind(_is_seeded, ("estimators_",)),
    "sklearn.HistGradientBoosting": Kind(
        _is_seeded_or_draws_nothing, parameter="max_iter"
    ),
    "lightgbm.LGBM": Kind(_is_plain_lightgbm, limit=lambda n: {"num_iteration": n}),
    "xgboost.XGB": Kind(_is_plain_xgboost, limit=lambda n: {"iteration_range": (0, n)}),
}


class Size(NamedTuple):
    """A model's number of members, and a key that its other sizes have too."""

    key: str
    n: int


class Shareable(NamedTuple):
    """What one model could share. `source` is its X, and whether that is a kernel."""

    source: tuple[int, bool]
    steps: tuple[LeadingStep, ...]
    size: Size | None

    def unshared(self) -> "Shareable":
        """Return the same without the ensemble, or else without the steps."""
        return self._replace(size=None) if self.size else self._replace(steps=())


def kind_of(estimator: Any) -> Kind | None:
    """Return the table's entry for this very class. A subclass has none."""
    package, name = (
        type(estimator).__module__.partition(".")[0],
        type(estimator).__name__,
    )
    return _KINDS.get(
        f"{package}.{name.removesuffix('Classifier').removesuffix('Regressor')}"
    )


def final_step(estimator: Any) -> Any:
    """Return a pipeline's last step, or any other estimator itself."""
    return (
        estimator.steps[-1][1]
        if type(estimator) is Pipeline and estimator.steps
        else estimator
    )


def with_final_step(estimator: Any, final: Any) -> Any:
    """Put `final` in the place of a clone's last step, or of the clone itself."""
    if type(estimator) is not Pipeline:
        return final
    estimator.steps = [*estimator.steps[:-1], (estimator.steps[-1][0], final)]
    return estimator


def size_of(
    estimator: Any,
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
    if {a.rpartition("__")[2] for a in arguments} - _DATA_ARGUMENTS or _calls_back(
        final
    ):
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
