"""The ensembles whose smaller sizes are exactly a part of their largest."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from foldwise._fitting.fingerprint import UnkeyableError, fingerprint
from foldwise._fitting.sharing.prefixes import (
    LeadingStep,
    is_plain_pipeline,
    is_skipped,
)
from foldwise._utils.estimators import whole_state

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
