"""The user's estimators: their parts, names, copies and own score methods."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import sklearn
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from foldwise._records.arguments import Runs
from foldwise._scoring.metric import UNNAMED, Metric, metric_of_name
from foldwise._scoring.stand_in import RESPONSES
from foldwise._utils.checks import check_names
from foldwise._utils.messages import Note, listing, quoted


def is_estimator(value: object) -> bool:
    """Tell whether `value` is an instance with parameters, and not its class."""
    return hasattr(value, "get_params") and not isinstance(value, type)


def components(estimator: BaseEstimator) -> Iterator[Any]:
    """Yield an estimator and all the estimators nested in it."""
    yield estimator
    if hasattr(estimator, "get_params"):
        yield from filter(is_estimator, estimator.get_params(deep=True).values())


def innermost_step(estimator: BaseEstimator) -> BaseEstimator:
    """Return the last step of nested pipelines, or any other estimator itself."""
    while isinstance(estimator, Pipeline) and estimator.steps:
        estimator = estimator.steps[-1][1]
    return estimator


def whole_state(estimator: BaseEstimator) -> object:
    """Return all that a clone inherits, for a fingerprint.

    The parameters miss set_output and metadata requests, and the pickled state misses
    whatever a __getstate__ drops.
    """
    return estimator, estimator.get_params(deep=True)


def is_routing_on() -> bool:
    """Tell whether scikit-learn's metadata routing is enabled."""
    return bool(sklearn.get_config()["enable_metadata_routing"])


def sklearn_is_at_least(major: int, minor: int) -> bool:
    """Tell whether the installed scikit-learn is this release or a later one."""
    return tuple(map(int, sklearn.__version__.split(".")[:2])) >= (major, minor)


def is_early_stopped(estimator: BaseEstimator) -> bool:
    """Tell whether this is an EarlyStopped, which this layer may not import."""
    return any(base.__name__ == "EarlyStopped" for base in type(estimator).__mro__)


def named_estimators(estimators: Any) -> dict[str, Any]:
    """Return the estimators by name."""
    if isinstance(estimators, Mapping):
        entries = list(estimators.items())
    elif isinstance(estimators, Iterable) and not hasattr(estimators, "fit"):
        entries = _with_names(list(estimators))
    else:
        raise TypeError(
            "estimators must hold two or more models: a dict of name to estimator, a "
            "list of (name, estimator) or a list of estimators; got "
            f"{type(estimators).__name__}."
        )
    names = check_names("estimators", (name for name, _ in entries))
    return dict(zip(names, (estimator for _, estimator in entries), strict=True))


def clones(estimators: Mapping[str, BaseEstimator]) -> dict[str, Any]:
    """Return an unfitted copy of each estimator."""
    return {name: _checked_clone(name, e) for name, e in estimators.items()}


def _with_names(items: list[Any]) -> list[tuple[Any, Any]]:
    def is_named(item: Any) -> bool:
        return isinstance(item, tuple | list) and len(item) == 2

    totals = Counter(_class_name(item) for item in items if not is_named(item))
    seen: Counter[str] = Counter()
    entries = []
    for item in items:
        if is_named(item):
            entries.append((item[0], item[1]))
            continue
        name = _class_name(item)
        seen[name] += 1
        entries.append((name if totals[name] == 1 else f"{name}-{seen[name]}", item))
    return entries


def _class_name(estimator: Any) -> str:
    """Return the class of the estimator at the end of any pipelines."""
    if isinstance(estimator, Runs):
        estimator = estimator.runs[0]
    estimator = innermost_step(estimator)
    if is_early_stopped(estimator):
        estimator = innermost_step(estimator.estimator)
    return type(estimator).__name__


def _checked_clone(name: str, estimator: Any) -> BaseEstimator:
    if isinstance(estimator, Runs):
        raise TypeError(
            f"estimators[{name!r}] is a Runs, which is for models that are already "
            "trained: use compare_fitted. On splits, leave the estimator's "
            "random_state unset, so that each split has its own run."
        )
    if not (is_estimator(estimator) and hasattr(estimator, "fit")):
        raise TypeError(
            f"estimators[{name!r}] must be an instance of a scikit-learn estimator, "
            f"such as Ridge(); got {estimator!r}."
        )
    with explaining_clone_errors():
        return clone(estimator)


@contextmanager
def explaining_clone_errors() -> Iterator[None]:
    """Name the remedy if cloning fails because CatBoost copies its lists."""
    try:
        yield
    except RuntimeError as error:
        if match := re.search(r"(?s)CatBoost.* modifies parameter (\w+)", str(error)):
            raise TypeError(
                f"scikit-learn cannot clone a CatBoost model with this {match[1]}. "
                f"Give {match[1]} as a tuple."
            ) from error
        raise


def frozen_cautions(estimators: Mapping[str, BaseEstimator]) -> Iterator[Note]:
    """Yield a caution if some model is, or holds, a frozen estimator."""
    frozen = [
        name
        for name, estimator in estimators.items()
        if any(isinstance(part, FrozenEstimator) for part in components(estimator))
    ]
    if frozen:
        yield Note(
            "caution",
            f"A frozen estimator in {quoted(frozen)} was not refitted on each split, "
            "so the scores are inflated if it was trained on any of these rows.",
            "Unless it was trained on other data, pass it without FrozenEstimator.",
        )


def refitting_cautions(
    estimators: Mapping[str, BaseEstimator], copies: Mapping[str, Any]
) -> Iterator[Note]:
    """Yield a caution if cloning has discarded what some model had learnt."""
    fitted = [
        name
        for name, estimator in estimators.items()
        if _is_fitted(estimator) and not _is_fitted(copies[name])
    ]
    if fitted:
        yield Note(
            "caution",
            f"The fitted state of {quoted(fitted)} was not used: every model was "
            "refitted on each split, so the verdict is about the procedures.",
            "To compare fitted models on a test set, use compare_fitted. To compare "
            "the procedures, pass unfitted estimators or sklearn.base.clone(model).",
        )


def _is_fitted(estimator: BaseEstimator) -> bool:
    try:
        check_is_fitted(estimator)
    except (NotFittedError, AttributeError, TypeError):  # Or it cannot be told.
        return False
    return True


# The classes whose score method is known, by the name of the class that defines it.
_FIXED = {
    "ClassifierMixin": "accuracy",
    "DummyClassifier": "accuracy",
    "KNeighborsClassifier": "accuracy",
    "MultiOutputClassifier": "accuracy",
    "RadiusNeighborsClassifier": "accuracy",
    "DummyRegressor": "r2",
    "RegressorMixin": "r2",
}
_USE_THEIR_SCORING = {"BaseSearchCV", "LogisticRegressionCV", "RaceSearchCV", "RFECV"}
_WRAPPERS = {"EarlyStopped", "RANSACRegressor", "RFE", "SelfTrainingClassifier"}
_KNOWN_PACKAGES = {"foldwise", "imblearn", "sklearn"}
# An unknown score method may follow any parameter with such a word in its name.
_SCORE_SETTINGS = ("metric", "scor", "objective", "loss")
# A search over one of these parameters chooses what its score method measures.
_SEARCHED = ("scoring", "refit", "power")


def common_metric(estimators: Mapping[str, BaseEstimator]) -> tuple[str, list[Note]]:
    """Return the name of what all the score methods measure, and any cautions."""
    tagged = [e for e in estimators.values() if hasattr(e, "__sklearn_tags__")]
    if any(map(is_classifier, tagged)) and any(map(is_regressor, tagged)):
        raise ValueError(
            "scoring=None uses each estimator's own score method, which cannot be "
            "compared between classifiers and regressors. Pass scoring= to choose one "
            "metric for all."
        )
    users: dict[Any, list[str]] = {}
    for name, estimator in estimators.items():
        users.setdefault(own_metric(estimator), []).append(name)
    known = [metric for metric in users if isinstance(metric, str)]
    if len(known) > 1:
        uses = listing(f"{metric} for {quoted(users[metric], 3)}" for metric in known)
        raise ValueError(
            f"scoring=None uses each estimator's own score method, and these differ: "
            f"{uses}. Pass scoring= to choose one metric for all."
        )
    if len(users) == 1:
        return (known[0] if known else UNNAMED), []
    return UNNAMED, [
        Note(
            "caution",
            "Each model was scored by its own score method, and those of "
            f"{quoted(names[0] for names in users.values())} may measure different "
            "things.",
            "Pass scoring= to choose one metric for all.",
        )
    ]


def own_metric(estimator: BaseEstimator) -> object:
    """Return the name of what ``estimator.score`` provably measures.

    Otherwise, return a stand-in that is equal for methods that should measure the same.
    """
    if isinstance(estimator, FrozenEstimator):
        return own_metric(estimator.estimator)
    owner, kind = _owner(estimator, "score"), _known_owner(estimator, "score")
    if owner is None:
        return (type(estimator),)
    if kind in _FIXED:
        return _FIXED[kind]
    if kind == "Pipeline" and estimator.steps:
        return own_metric(estimator.steps[-1][1])
    if kind == "_GeneralizedLinearRegressor":
        power = getattr(estimator, "power", "")
        return f"D2 of {type(estimator).__name__} {power}".strip()
    if kind in _USE_THEIR_SCORING and (scoring := _chosen_scoring(estimator)):
        return scoring if isinstance(scoring, str) else (repr(scoring),)
    if any(
        key.rpartition("__")[2] in _SEARCHED
        for grid in _grids(estimator)
        for key in grid
    ):
        return (repr(_grids(estimator)),)
    if kind in _USE_THEIR_SCORING | _WRAPPERS:
        if (inner := getattr(estimator, "estimator", None)) is not None:
            metrics = dict.fromkeys(map(own_metric, _variants(inner, estimator)))
            first, *others = metrics
            return " or ".join(map(str, metrics)) if others else first
        return "accuracy" if is_classifier(estimator) else "r2"
    params = (
        estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}
    )
    settings = [
        (name, value)
        for name, value in sorted(params.items())
        if any(word in name for word in _SCORE_SETTINGS)
    ]
    return owner, "" if kind else repr(settings)


def metric_of_predictions(estimator: BaseEstimator) -> Metric | None:
    """Return a metric of the estimator's predictions that can replace its ``score``."""
    if any(map(_scores_otherwise, components(estimator))):
        return None
    return metric_of_name(own_metric(estimator))


def _scores_otherwise(estimator: BaseEstimator) -> bool:
    """Tell whether ``score`` may differ from scikit-learn's metric of ``predict``."""
    kind = _known_owner(estimator, "score")
    if kind in _FIXED:  # accuracy_score refuses several outputs with many classes.
        return kind == "MultiOutputClassifier"
    # A pipeline or a search scores its inner model, whatever a subclass predicts.
    methods = [name for name in RESPONSES if _owner(estimator, name)]
    return kind is not None and not all(_known_owner(estimator, m) for m in methods)


def _owner(estimator: BaseEstimator, method: str) -> type | None:
    """Return the class that defines one of the estimator's methods."""
    return next((c for c in type(estimator).__mro__ if method in vars(c)), None)


def _known_owner(estimator: BaseEstimator, method: str) -> str | None:
    """Return the name of the class that defines a method, if its package is known."""
    owner = _owner(estimator, method)
    if owner is None or owner.__module__.partition(".")[0] not in _KNOWN_PACKAGES:
        return None
    return owner.__name__


def _grids(search: BaseEstimator) -> list[Mapping[str, Any]]:
    """Return the grids of a search. Any other estimator has one that is empty."""
    space = getattr(search, "param_grid", None)
    space = space or getattr(search, "param_distributions", None) or {}
    return [space] if isinstance(space, Mapping) else list(space)


def _variants(inner: BaseEstimator, search: BaseEstimator) -> list[Any]:
    """Return a search's estimator with each model that the search swaps into it."""
    variants = []
    for grid in _grids(search):
        swaps = [
            clone(inner).set_params(**{key: value})
            for key, values in grid.items()
            if isinstance(values, list | tuple) and key in inner.get_params()
            for value in values
            if hasattr(value, "fit")
        ]
        variants += swaps or [inner]
    return variants


def _chosen_scoring(estimator: BaseEstimator) -> Any:
    scoring, refit = estimator.scoring, getattr(estimator, "refit", None)
    if isinstance(scoring, Mapping):
        return scoring.get(refit, scoring)
    if isinstance(scoring, list | tuple | set):
        return refit if isinstance(refit, str) else scoring
    # scikit-learn's "warn" marks a default that is about to change.
    return None if scoring == "warn" else scoring
