"""Models in order of their mean, each tested against the best."""

import math

import numpy as np

from foldwise._analysis.screening import Sample
from foldwise._records import RankedModel
from foldwise._score_table import ScoreTable
from foldwise._stats.adjust import bonferroni
from foldwise._stats.ttest import sample_std
from foldwise._utils.immutable import FrozenDict
from foldwise._utils.typing import Ints


def rank(
    table: ScoreTable, metric: str, sample: Sample, alpha: float
) -> tuple[RankedModel, ...]:
    """Return a record per model, best first."""
    priority = table.tie_order.get(metric, np.arange(len(table.names)))
    order = _best_first(sample, priority[sample.rows])
    gaps = sample.differences(order, int(order[0]))
    # The best was picked from these same scores, so any of k - 1 rivals could have
    # been the one that a model is tested against.
    n_rivals = len(order) - 1
    columns = (
        sample.scores.mean(axis=1)[order],
        sample_std(sample.scores)[order],
        gaps.mean,
        *gaps.interval(alpha / n_rivals, "two-sided"),
        bonferroni(gaps.p_value("two-sided"), n_rivals),
    )
    params = table.candidate_params
    return tuple(
        RankedModel(
            table.names[row],
            mean,
            std,
            gap,
            low,
            high,
            p_value,
            _fit_time(table, row),
            None if params is None else FrozenDict(params[row]),
        )
        for row, (mean, std, gap, low, high, p_value) in zip(
            sample.rows[order].tolist(), np.transpose(columns).tolist(), strict=True
        )
    )


def _best_first(sample: Sample, priority: Ints) -> Ints:
    """Sort by mean, and by `priority` where the means differ by rounding at most."""
    merit = sample.sign * sample.scores.mean(axis=1)
    order = np.argsort(-merit)
    is_step = -np.diff(merit[order]) > sample.noise(order[:-1], order[1:])
    level = np.concatenate([[0], np.cumsum(is_step)])
    return order[np.lexsort((priority[order], level))]


def _fit_time(table: ScoreTable, row: int) -> float | None:
    if table.fit_time is None or not math.isfinite(table.fit_time[row]):
        return None
    return float(table.fit_time[row])
