"""Models in order of their mean, each tested against the best."""

import math

import numpy as np

from foldwise._records import RankedModel
from foldwise._score_table import ScoreTable
from foldwise._stats.adjust import bonferroni
from foldwise._stats.methods.inference import Inference
from foldwise._stats.rounding import sample_std
from foldwise._stats.standings import Standings
from foldwise._utils.immutable import Parameters


def rank(
    table: ScoreTable, standings: Standings, inference: Inference, alpha: float
) -> tuple[RankedModel, ...]:
    """Return a record per model, best first."""
    order = standings.order
    gaps = inference.differences(order, np.full_like(order, order[0]))
    # The best was picked from these same scores, so any of k - 1 rivals could have
    # been the one that a model is tested against.
    n_rivals = len(order) - 1
    low, high = gaps.interval(alpha / n_rivals, "two-sided")
    low[0] = high[0] = 0
    params, stds = table.candidate_params, np.full(len(order), None)
    if table.design.has_splits:
        stds = sample_std(standings.scores)
    columns = (
        standings.means[order],
        stds[order],
        gaps.mean,
        low,
        high,
        bonferroni(gaps.p_value("two-sided"), n_rivals),
    )
    return tuple(
        RankedModel(
            table.names[model],
            *numbers,
            _fit_time(table, model),
            None if params is None else Parameters(params[model]),
        )  # type: ignore[call-arg]
        for model, *numbers in zip(
            standings.models[order].tolist(),
            *(column.tolist() for column in columns),
            strict=True,
        )
    )


def _fit_time(table: ScoreTable, model: int) -> float | None:
    if table.fit_time is None or not math.isfinite(table.fit_time[model]):
        return None
    return float(table.fit_time[model])
