"""Which metadata goes to the splitter, to each fit and to each scorer.

A route maps a keyword argument to the name of the metadata that fills it. Routes hold
no data, so the data can travel to the workers apart from the models.
"""

from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from foldwise._splits.splitters import needs_groups
from foldwise._utils.estimators import is_routing_on

Routes: TypeAlias = dict[str, str]


def splitter_routes(splitter: Any, metadata: Mapping[str, Any]) -> Routes:
    """Return the routes into ``splitter.split``."""
    routes: Routes = {}
    if "groups" in metadata and needs_groups(splitter):
        routes["groups"] = "groups"
    if is_routing_on():
        router = _router("cv", splitter=(splitter, "split"))
        wanted = {name: name for name in router.consumes("fit", list(metadata))}
        routes |= router.route_params(caller="fit", params=wanted)["splitter"]["split"]
    return routes


def model_routes(
    estimator: Any, scorer: Any, required: list[str], optional: list[str], caller: str
) -> tuple[Routes, Routes]:
    """Return the routes into ``estimator.fit`` and into the scorer.

    Required metadata is treated as by ``cross_validate``. Optional metadata, such as
    the groups, goes only where it is needed.
    """
    if not is_routing_on():
        routes = {name: name for name in required}
        if "groups" in optional:
            routes = dict.fromkeys(_group_arguments(estimator), "groups") | routes
        return routes, {}
    if not required and not optional:
        return {}, {}
    router = _router(caller, estimator=(estimator, "fit"), scorer=(scorer, "score"))
    names = [*required, *sorted(router.consumes("fit", optional))]
    if not names:
        return {}, {}
    # Routing each name in place of its value shows where the value would go.
    routed = process_routing(router, "fit", **{name: name for name in names})
    return dict(routed["estimator"]["fit"]), dict(routed["scorer"]["score"])


def _router(owner: str, **children: tuple[Any, str]) -> Any:
    router = MetadataRouter(owner=owner)
    for role, (child, method) in children.items():
        mapping = MethodMapping().add(caller="fit", callee=method)
        router.add(method_mapping=mapping, **{role: child})
    return router


def _group_arguments(estimator: Any) -> Iterator[str]:
    """Yield the arguments of ``fit`` that carry groups, when routing is off."""
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            yield from (f"{name}__{argument}" for argument in _group_arguments(step))
    elif hasattr(estimator, "fit") and (
        has_fit_parameter(estimator, "groups")
        or (
            needs_groups(getattr(estimator, "cv", None))
            and _splits_by_groups(estimator)
        )
    ):
        yield "groups"


def _splits_by_groups(estimator: Any) -> bool:
    """Tell whether ``fit`` may hand groups to its splitter.

    Of scikit-learn's own estimators, all others would pass them on to an inner fit.
    """
    home = getattr(estimator.fit, "__module__", "")
    return not home.startswith("sklearn.") or home.startswith(
        ("sklearn.model_selection._search", "sklearn.feature_selection._rfe")
    )
