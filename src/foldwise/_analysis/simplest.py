"""The least complex model that is shown to be close to the best."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from foldwise._analysis.screening import Sample
from foldwise._records import RankedModel
from foldwise._utils.checks import check_tolerance, is_number
from foldwise._utils.wording import quoted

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
    sample: Sample,
    ranking: Sequence[RankedModel],
    complexity: Complexity,
    margin: float,
    alpha: float,
) -> str:
    """Return the name of the simplest model whose loss is bounded by `margin`."""
    check_complexity(complexity)
    margin = check_tolerance("margin", margin)
    if isinstance(complexity, Mapping):
        complexity = {str(name): value for name, value in complexity.items()}
    costs = [_checked(model.name, _measure(complexity, model)) for model in ranking]

    order = np.array([sample.position(model.name) for model in ranking])
    best = int(order[0])
    as_loss = (best, order) if sample.sign > 0 else (order, best)
    _, most_loss = sample.differences(*as_loss).interval(alpha, "less")
    qualified = np.flatnonzero(most_loss <= margin + sample.noise(order, best))
    # min keeps the first of equals, which has the better mean.
    return ranking[min(qualified.tolist(), key=costs.__getitem__)].name


def _measure(complexity: Complexity, model: RankedModel) -> object:
    if isinstance(complexity, Mapping):
        if model.name not in complexity:
            raise ValueError(f"complexity has no entry for {model.name!r}. Add one.")
        return complexity[model.name]
    if model.candidate_params is None:
        raise ValueError(
            "These models are not the candidates of a search, so they have no "
            "parameters to read. Pass complexity as a dict of model name to number."
        )
    if callable(complexity):
        return complexity(model.candidate_params)
    value = _parameter(complexity, model.name, model.candidate_params)
    # In scikit-learn, None lifts a limit such as max_depth.
    return math.inf if value is None else value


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
