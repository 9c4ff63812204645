"""What an estimator's own ``score`` method measures."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import clone, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator

from foldwise._scoring.metric import UNNAMED, Metric, metric_of_name
from foldwise._scoring.stand_in import RESPONSES
from foldwise._utils.estimators import components
from foldwise._utils.notes import Note
from foldwise._utils.wording import listing, quoted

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


def common_metric(estimators: Mapping[str, Any]) -> tuple[str, list[Note]]:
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


def own_metric(estimator: Any) -> object:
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
        key.rpartition("__")[2] in _SEARCHED for own in _grids(estimator) for key in own
    ):
        return (repr(_grids(estimator)),)
    if kind in _USE_THEIR_SCORING | _WRAPPERS:
        if (inner := getattr(estimator, "estimator", None)) is not None:
            found = dict.fromkeys(map(own_metric, _variants(inner, estimator)))
            return " or ".join(map(str, found)) if len(found) > 1 else next(iter(found))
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


def metric_of_predictions(estimator: Any) -> Metric | None:
    """Return a metric of the estimator's predictions that can replace its ``score``."""
    if any(map(_scores_otherwise, components(estimator))):
        return None
    return metric_of_name(own_metric(estimator))


def _scores_otherwise(estimator: Any) -> bool:
    """Tell whether ``score`` may differ from scikit-learn's metric of ``predict``."""
    kind = _known_owner(estimator, "score")
    if kind in _FIXED:  # accuracy_score refuses several outputs with many classes.
        return kind == "MultiOutputClassifier"
    # A pipeline or a search scores its inner model, whatever a subclass predicts.
    methods = [name for name in RESPONSES if _owner(estimator, name)]
    return kind is not None and not all(_known_owner(estimator, m) for m in methods)


def _owner(estimator: Any, method: str) -> type | None:
    """Return the class that defines one of the estimator's methods."""
    return next((c for c in type(estimator).__mro__ if method in vars(c)), None)


def _known_owner(estimator: Any, method: str) -> str | None:
    """Return the name of the class that defines a method, if its package is known."""
    owner = _owner(estimator, method)
    if owner is None or owner.__module__.partition(".")[0] not in _KNOWN_PACKAGES:
        return None
    return owner.__name__


def _grids(search: Any) -> list[Mapping[str, Any]]:
    """Return the grids of a search. Any other estimator has one that is empty."""
    space = getattr(search, "param_grid", None)
    space = space or getattr(search, "param_distributions", None) or {}
    return [space] if isinstance(space, Mapping) else list(space)


def _variants(inner: Any, search: Any) -> list[Any]:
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


def _chosen_scoring(estimator: Any) -> Any:
    scoring, refit = estimator.scoring, getattr(estimator, "refit", None)
    if isinstance(scoring, Mapping):
        return scoring.get(refit, scoring)
    if isinstance(scoring, list | tuple | set):
        return refit if isinstance(refit, str) else scoring
    return (
        None if scoring == "warn" else scoring
    )  # "warn" marks a default in transition.
