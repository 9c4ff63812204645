"""The least complex model that is shown to be close to the best."""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from foldwise._utils.checks import check_tolerance, is_number
from foldwise._utils.wording import quoted
from foldwise._verdict.analysis import Analysis

Complexity: TypeAlias = str | Callable[[Mapping[str, Any]], float] | Mapping[str, float]


def check_complexity(complexity: object) -> None:
    """Refuse anything but the three ways to state complexity."""
    if isinstance(complexity, Mapping):
        for name, value in complexity.items():
            _checked(name, value)
    elif not (isinstance(complexity, str) or callable(complexity)):
        raise TypeError(
            "complexity must be a parameter name, a function of a candidate's "
            f"parameters, or a dict of model name to number; got {complexity!r}."
        )


def simplest(
    analysis: Analysis, complexity: Complexity, margin: float, alpha: float
) -> str:
    """Return the name of the simplest model whose loss is bounded by `margin`."""
    check_complexity(complexity)
    margin = check_tolerance("margin", margin)
    standings, ranking = analysis.standings, analysis.ranking
    order = standings.order
    costs = [
        cost_of(complexity, model.name, model.candidate_params, model.fit_time)
        for model in ranking
    ]
    best = np.full_like(order, order[0])
    as_loss = (best, order) if standings.sign > 0 else (order, best)
    tests = analysis.inference.differences(*as_loss).for_margins
    most_loss = tests.interval(alpha, "less")[1]
    qualifies = most_loss <= margin + standings.noise(order, best)
    qualifies[0] = True
    # Among equally simple models, min returns the first, which has the best mean.
    return ranking[min(np.flatnonzero(qualifies).tolist(), key=costs.__getitem__)].name


def cost_of(
    complexity: Complexity,
    name: str,
    params: Mapping[str, Any] | None,
    fit_time: float | None,
) -> float:
    """Return one model's complexity."""
    if isinstance(complexity, Mapping):
        costs = complexity if name in complexity else _by_text(complexity)
        if name not in costs:
            raise ValueError(f"complexity has no entry for {name!r}. Add one.")
        return _checked(name, costs[name])
    if complexity == "fit_time" and "fit_time" not in (params or {}):
        if fit_time is None:
            raise ValueError(
                f"No fit_time was recorded for {name!r}. Pass complexity as a dict of "
                "model name to number."
            )
        return fit_time
    if params is None:
        raise ValueError(
            "These models are not the candidates of a search, so they have no "
            "parameters to read. Pass complexity as 'fit_time', or as a dict of model "
            "name to number."
        )
    if callable(complexity):
        return _checked(name, complexity(params))
    value = _parameter(complexity, name, params)
    # In scikit-learn, None lifts a limit such as max_depth.
    return math.inf if value is None else _checked(name, value)


def _by_text(costs: Mapping[Any, float]) -> dict[str, float]:
    return {str(name): cost for name, cost in costs.items()}


def _parameter(key: str, name: str, params: Mapping[str, Any]) -> object:
    """Look a parameter up by its full name, or without its step's prefix."""
    if key in params:
        return params[key]
    matches = [full for full in params if full.endswith(f"__{key}")]
    if len(matches) != 1:
        raise ValueError(
            f"complexity={key!r} does not name one parameter of {name!r}, which has "
            f"{quoted(params, 10) or 'none'}. Pass one of those, or a function."
        )
    return params[matches[0]]


def _checked(name: str, value: Any) -> float:
    if not is_number(value) or math.isnan(value):
        raise ValueError(
            f"complexity must give a number for every model, and gave {value!r} for "
            f"{name!r}. Pass a function or a dict that gives numbers."
        )
    return float(value)
