"""The user's estimators: their names, and their private copies."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from foldwise._fitting.early_stopping import is_early_stopped
from foldwise._records.per_model import Runs
from foldwise._utils.checks import check_names
from foldwise._utils.estimators import components, innermost_step
from foldwise._utils.notes import Note
from foldwise._utils.wording import quoted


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


def clones(estimators: Mapping[str, Any]) -> dict[str, Any]:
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


def _checked_clone(name: str, estimator: Any) -> Any:
    if isinstance(estimator, Runs):
        raise TypeError(
            f"estimators[{name!r}] is a Runs, which is for models that are already "
            "trained: use compare_fitted. On splits, leave the estimator's "
            "random_state unset, so that each split has its own run."
        )
    is_estimator = hasattr(estimator, "fit") and hasattr(estimator, "get_params")
    if isinstance(estimator, type) or not is_estimator:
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
        if found := re.search(r"(?s)CatBoost.* modifies parameter (\w+)", str(error)):
            raise TypeError(
                f"scikit-learn cannot clone a CatBoost model with this {found[1]}. "
                f"Give {found[1]} as a tuple."
            ) from error
        raise


def frozen_cautions(estimators: Mapping[str, Any]) -> Iterator[Note]:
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
    estimators: Mapping[str, Any], copies: Mapping[str, Any]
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


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except (NotFittedError, AttributeError, TypeError):  # Or it cannot be told.
        return False
    return True
