"""Which leading steps of a pipeline can be proved the same as another pipeline's."""

from collections.abc import Mapping
from typing import Any, NamedTuple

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
