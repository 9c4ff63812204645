"""What `scoring` means for a set of estimators."""

from collections.abc import Mapping
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.metrics import get_scorer

from foldwise._fitting.estimators import final_step
from foldwise._utils.wording import listing, quoted

UNNAMED = "score"
_MIXIN_METRICS = {ClassifierMixin.score: "accuracy", RegressorMixin.score: "r2"}


def name_metric(estimators: Mapping[str, Any], scoring: Any) -> tuple[str, list[str]]:
    """Return the name for a scorer that gives one number, and any cautions."""
    if scoring is not None:
        return (scoring if isinstance(scoring, str) else UNNAMED), []

    if any(map(is_classifier, estimators.values())) and any(
        map(is_regressor, estimators.values())
    ):
        raise ValueError(
            "scoring=None uses each estimator's own score method, which cannot be "
            "compared between classifiers and regressors. Pass scoring= to choose one "
            "metric for all."
        )
    users: dict[Any, list[str]] = {}
    for name, estimator in estimators.items():
        users.setdefault(_own_metric(estimator), []).append(name)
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
        "Each model was scored by its own score method, and those of "
        f"{quoted(names[0] for names in users.values())} may measure different things."
        "\nPass scoring= to choose one metric for all."
    ]


def _own_metric(estimator: Any) -> object:
    """Return the name of what ``estimator.score`` measures, else a stand-in for it."""
    estimator = final_step(estimator)
    method: Any = getattr(type(estimator), "score", None)
    if method in _MIXIN_METRICS:
        return _MIXIN_METRICS[method]
    module = getattr(method, "__module__", "sklearn.")
    if not module.startswith("sklearn."):
        return method
    # Searches score with their own `scoring`; "warn" marks a default in transition.
    scoring = getattr(estimator, "scoring", None)
    if isinstance(scoring, Mapping | list | tuple | set):
        refit = getattr(estimator, "refit", None)
        scoring = scoring.get(refit, UNNAMED) if isinstance(scoring, Mapping) else refit
    is_selector = module.startswith("sklearn.feature_selection")
    if scoring not in (None, "warn") and not is_selector:
        return scoring if isinstance(scoring, str) else (repr(scoring),)
    if getattr(estimator, "estimator", None) is not None:
        return _own_metric(estimator.estimator)
    if "glm" in module:
        power = getattr(estimator, "power", "")
        return f"D2 of {type(estimator).__name__} {power}".strip()
    if is_classifier(estimator):
        return "accuracy"
    return "r2" if is_regressor(estimator) else method


def in_fixed_order(scoring: Any) -> Any:
    """Sort a set of metrics, because the first metric is the one that is judged."""
    return sorted(scoring) if isinstance(scoring, set) else scoring


def only_predicts(scoring: Any) -> bool:
    """Tell whether the scorers do nothing with X but hand it to the estimator."""
    if isinstance(scoring, Mapping):
        return all(map(only_predicts, scoring.values()))
    if isinstance(scoring, str | list | tuple | None):
        return True
    return type(scoring) is type(get_scorer("accuracy"))
