"""The parts of an estimator, and of the installed scikit-learn."""

from collections.abc import Iterator
from typing import Any

import sklearn
from sklearn.pipeline import Pipeline


def is_estimator(value: object) -> bool:
    """Tell whether `value` is an instance with parameters, and not its class."""
    return hasattr(value, "get_params") and not isinstance(value, type)


def components(estimator: Any) -> Iterator[Any]:
    """Yield an estimator and all the estimators nested in it."""
    yield estimator
    if hasattr(estimator, "get_params"):
        yield from filter(is_estimator, estimator.get_params(deep=True).values())


def innermost_step(estimator: Any) -> Any:
    """Return the last step of nested pipelines, or any other estimator itself."""
    while isinstance(estimator, Pipeline) and estimator.steps:
        estimator = estimator.steps[-1][1]
    return estimator


def whole_state(estimator: Any) -> Any:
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
