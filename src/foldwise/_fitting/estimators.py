"""The user's estimators: their names, their private copies and their parts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from foldwise._utils.checks import check_names
from foldwise._utils.wording import quoted


def named_clones(estimators: Any) -> dict[str, Any]:
    """Return an unfitted copy of each estimator, by name."""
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
    return {
        name: _checked_clone(name, estimator)
        for name, (_, estimator) in zip(names, entries, strict=True)
    }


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
    return type(final_step(estimator)).__name__


def final_step(estimator: Any) -> Any:
    """Return the estimator at the end of any pipelines."""
    while isinstance(estimator, Pipeline) and estimator.steps:
        estimator = estimator.steps[-1][1]
    return estimator


def _checked_clone(name: str, estimator: Any) -> Any:
    is_estimator = hasattr(estimator, "fit") and hasattr(estimator, "get_params")
    if isinstance(estimator, type) or not is_estimator:
        raise TypeError(
            f"estimators[{name!r}] must be an instance of a scikit-learn estimator, "
            f"such as Ridge(); got {estimator!r}."
        )
    return clone(estimator)


def components(estimator: Any) -> Iterator[Any]:
    """Yield an estimator and all the estimators nested in it."""
    yield estimator
    if hasattr(estimator, "get_params"):
        for value in estimator.get_params(deep=True).values():
            if hasattr(value, "get_params") and not isinstance(value, type):
                yield value


def whole_state(estimator: Any) -> Any:
    """Return all that a clone inherits, for a fingerprint.

    The parameters miss set_output and metadata requests, and the pickled state misses
    whatever a __getstate__ drops.
    """
    return estimator, estimator.get_params(deep=True)


def is_from_sklearn(value: object) -> bool:
    """Tell whether `value` is of one of scikit-learn's own classes, not a subclass."""
    return type(value).__module__.startswith("sklearn.")


def frozen_cautions(estimators: Mapping[str, Any]) -> list[str]:
    """Return a caution if some model is, or holds, a frozen estimator."""
    frozen = [
        name
        for name, estimator in estimators.items()
        if any(isinstance(part, FrozenEstimator) for part in components(estimator))
    ]
    if not frozen:
        return []
    return [
        f"A frozen estimator in {quoted(frozen)} was not refitted on each split, so "
        "the scores are inflated if it was trained on any of these rows.\nUnless it "
        "was trained on other data, pass it without FrozenEstimator."
    ]
