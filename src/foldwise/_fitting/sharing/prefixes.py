"""Which leading steps of a pipeline can be proved the same as another pipeline's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from foldwise._fitting.estimators import whole_state
from foldwise._fitting.fingerprint import UnkeyableError, fingerprint
from foldwise._fitting.routing import is_routing_on


class LeadingStep(NamedTuple):
    """A step's place in its pipeline, and a key for it and all the steps before it."""

    position: int
    key: str


def leading_steps(
    estimator: Any, fit_routes: Mapping[str, str], pairwise: bool
) -> tuple[LeadingStep, ...]:
    """Return the steps that may be shared, up to the first that may not."""
    if not _is_plain_pipeline(estimator, fit_routes):
        return ()
    found = []
    key = str(pairwise)
    for position, (name, step) in enumerate(estimator.steps[:-1]):
        if step is None or (isinstance(step, str) and step == "passthrough"):
            continue
        if not _is_repeatable(step, fit_routes):
            break
        try:
            key = fingerprint((key, whole_state(step), _routes_to(name, fit_routes)))
        except UnkeyableError:
            break
        found.append(LeadingStep(position, key))
    return tuple(found)


def _is_plain_pipeline(estimator: Any, fit_routes: Mapping[str, str]) -> bool:
    """Rule out whatever treats steps in its own way: subclasses, memory, callbacks."""
    return (
        type(estimator) is Pipeline
        and estimator.memory is None
        and not set(estimator.transform_input or ()) & set(fit_routes)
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


def _routes_to(name: str, fit_routes: Mapping[str, str]) -> list[tuple[str, str]]:
    """Return the metadata for a step. Under routing, its own requests settle that."""
    if is_routing_on():
        return []
    return sorted(
        (argument.removeprefix(f"{name}__"), source)
        for argument, source in fit_routes.items()
        if argument.startswith(f"{name}__")
    )
