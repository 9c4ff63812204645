"""The choice among models: the luck of the best, and the simplest that is as good."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from foldwise._stats.arithmetic import CHUNK, points_at_distances
from foldwise._stats.corrected import variance_factor
from foldwise._utils.checks import check_tolerance, is_number
from foldwise._utils.immutable import Record
from foldwise._utils.messages import quoted
from foldwise._utils.typing import Floats
from foldwise._verdict.analysis import Analysis


@dataclass(frozen=True, repr=False)
class Optimism(Record):
    """What to expect from the best model, from `Comparison.optimism`.

    Attributes
    ----------
    observed : float
        The best model's score.
    optimism : float
        The estimated part of that score that is luck, since the model was picked for
        it. It is never negative.
    corrected : float
        The observed score, made worse by that much.
    """

    observed: float
    optimism: float
    corrected: float


_SEED = 0
# Many candidates get fewer draws, since the mean of their maximum is steadier.
_MOST_DRAWS, _FEWEST_DRAWS, _MOST_NUMBERS = 4000, 250, 2**22
# A model that is this many standard errors behind the best never wins a draw.
_HOPELESS = 6


def winners_luck(gaps: Floats, errors: Floats) -> float:
    """Return the mean noise in the score of whichever model wins.

    `gaps` is each model's score minus the best, where higher is better. The noise in
    those gaps is ``errors @ z`` for a standard normal z.
    """
    may_win = gaps + _HOPELESS * np.linalg.norm(errors, axis=1) >= 0
    gaps, errors = gaps[may_win], errors[may_win]
    n_draws = int(np.clip(_MOST_NUMBERS // len(gaps), _FEWEST_DRAWS, _MOST_DRAWS))
    draws = np.random.default_rng(_SEED).standard_normal((n_draws, errors.shape[1]))
    total, step = 0.0, max(1, CHUNK // len(gaps))
    for start in range(0, n_draws, step):
        noise = draws[start : start + step] @ errors.T
        # With both z and -z, noise that all the models share cancels exactly.
        for side in (noise, -noise):
            winners = np.argmax(gaps + side, axis=1)
            total += side[np.arange(len(side)), winners].sum()
    return max(float(total) / (2 * n_draws), 0.0)


# A model that has diverged somewhere has a huge standard error, and normal noise of
# that size would let it win by a margin that it never could. So a model is left out if
# the standard error of its gap is over a limit. On splits, the limit is this many times
# the furthest that any single score rises above the best mean.
_MOST_ON_SPLITS = 4
# On one test set, the limit is this many times the best score's own standard error.
_MOST_ON_ONE_TEST_SET = 10


def optimism_of(analysis: Analysis) -> Optimism:
    """Return the best score, what it owes to having been picked, and the rest."""
    standings, design = analysis.standings, analysis.sample.design
    best, means = standings.order[0], standings.comparable_means
    gaps = standings.sign * (means - means[best])
    with np.errstate(over="ignore"):
        if design.has_splits:
            factor = variance_factor(len(design.ratios), design.r_bar)
            scale = np.sqrt(factor / (standings.n_scores - 1))
            errors = standings.gap_deviations() * scale[:, None]
            reach = np.nanmax(standings.sign * (standings.scores - means[best]))
            is_sound = np.linalg.norm(errors, axis=1) <= _MOST_ON_SPLITS * abs(reach)
            gaps, errors = gaps[is_sound], errors[is_sound]
        else:
            gaps, errors = _on_one_test_set(analysis, gaps)
    observed, luck = float(means[best]), winners_luck(gaps, errors)
    return Optimism(observed, luck, observed - standings.sign * luck)


def _on_one_test_set(analysis: Analysis, gaps: Floats) -> tuple[Floats, Floats]:
    from_rows = analysis.scored.from_rows
    assert from_rows is not None
    variances, best = from_rows.variances, analysis.standings.order[0]
    # An order that follows from the numbers gives each model the same draws.
    order = np.lexsort((np.array(analysis.sample.names), np.diag(variances), -gaps))
    of_best = np.diag(variances)[gaps == 0].max()
    order = order[variances[best, order] <= _MOST_ON_ONE_TEST_SET**2 * of_best]
    points = points_at_distances(variances[np.ix_(order, order)])
    return gaps[order], points - points[0]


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
        costs = complexity
        if name not in costs:
            costs = {str(key): cost for key, cost in complexity.items()}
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
