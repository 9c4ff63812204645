"""Models in order of their mean, each tested against the best."""

import math

import numpy as np

from foldwise._analysis.screening import Sample
from foldwise._records import RankedModel
from foldwise._score_table import ScoreTable
from foldwise._stats.adjust import bonferroni
from foldwise._stats.methods.inference import Inference
from foldwise._stats.rounding import sample_std
from foldwise._utils.immutable import Parameters
from foldwise._utils.typing import Floats, Ints


def best_first(sample: Sample, tie_order: Ints | None) -> Ints:
    """Return the positions by merit. Stopped models come after all the finished."""
    priority = sample.models if tie_order is None else tie_order[sample.models]
    order = _sorted(sample, np.flatnonzero(sample.is_finished), sample.means, priority)
    if sample.is_finished.all():
        return order
    merits = comparable_means(sample, int(order[0]))
    stopped = _sorted(sample, np.flatnonzero(~sample.is_finished), merits, priority)
    return np.concatenate([order, stopped])


def comparable_means(sample: Sample, best: int) -> Floats:
    """Return the means, with those of stopped models freed of their splits' luck.

    A stopped model gets the best one's mean, plus its gap on the splits that both have.
    """
    gaps = np.nanmean(sample.scores - sample.scores[best], axis=1)
    return np.where(sample.is_finished, sample.means, sample.means[best] + gaps)


def _sorted(sample: Sample, models: Ints, means: Floats, priority: Ints) -> Ints:
    """Sort by mean, and by `priority` where the means differ by rounding at most."""
    merit = sample.sign * means
    order = models[np.argsort(-merit[models])]
    is_step = -np.diff(merit[order]) > sample.noise(order[:-1], order[1:])
    level = np.concatenate([[0], np.cumsum(is_step)])
    return order[np.lexsort((priority[order], level))]


def rank(
    table: ScoreTable, sample: Sample, order: Ints, inference: Inference, alpha: float
) -> tuple[RankedModel, ...]:
    """Return a record per model, best first."""
    gaps = inference.differences(order, np.full_like(order, order[0]))
    # The best was picked from these same scores, so any of k - 1 rivals could have
    # been the one that a model is tested against.
    n_rivals = len(order) - 1
    low, high = gaps.interval(alpha / n_rivals, "two-sided")
    low[0] = high[0] = 0
    has_splits, params = sample.design.has_splits, table.candidate_params
    columns = (
        sample.means[order],
        sample_std(sample.scores)[order] if has_splits else np.full(len(order), None),
        gaps.mean,
        low,
        high,
        bonferroni(gaps.p_value("two-sided"), n_rivals),
    )
    return tuple(
        RankedModel(
            table.names[row],
            mean,
            std,
            gap,
            gap_low,
            gap_high,
            p_value,
            _fit_time(table, row),
            None if params is None else Parameters(params[row]),
        )
        for row, mean, std, gap, gap_low, gap_high, p_value in zip(
            sample.models[order].tolist(), *(c.tolist() for c in columns), strict=True
        )
    )


def _fit_time(table: ScoreTable, row: int) -> float | None:
    if table.fit_time is None or not math.isfinite(table.fit_time[row]):
        return None
    return float(table.fit_time[row])
