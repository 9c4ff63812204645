"""The candidates of a search, and the results of a race as a ``cv_results_``."""

from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid, ParameterSampler

from foldwise._fitting.results import FitResults
from foldwise._records.score_table import ScoreTable
from foldwise._stats.standings import Standings, finite_mean, until_stopped, was_tried
from foldwise._utils.checks import check_count
from foldwise._utils.typing import Floats

MOST_CANDIDATES = 100_000
_DEFAULT_N_ITER = 10


def candidates_of(
    param_grid: Any, param_distributions: Any, n_iter: int | None, random_state: Any
) -> list[dict[str, Any]]:
    """Return what a grid or randomized search of scikit-learn would try, in order."""
    if (param_grid is None) == (param_distributions is None):
        raise ValueError("Pass either param_grid or param_distributions.")
    if n_iter is None and param_grid is not None and not _has_distributions(param_grid):
        grid = ParameterGrid(param_grid)
        check_count("The size of param_grid", len(grid), 1, MOST_CANDIDATES)
        return list(grid)
    n_iter = _DEFAULT_N_ITER if n_iter is None else n_iter
    space = param_distributions if param_grid is None else param_grid
    n_iter = check_count("n_iter", n_iter, 1, MOST_CANDIDATES)
    return list(ParameterSampler(space, n_iter, random_state=random_state))


def models_of(
    estimator: Any, names: Sequence[str], candidates: Sequence[Mapping[str, Any]]
) -> dict[str, Any]:
    """Return an unfitted model for each candidate, built as a search builds it."""
    return {
        name: clone(estimator).set_params(**clone(dict(params), safe=False))
        for name, params in zip(names, candidates, strict=True)
    }


def _has_distributions(space: Any) -> bool:
    if isinstance(space, Mapping):
        return any(hasattr(values, "rvs") for values in space.values())
    return isinstance(space, list | tuple) and any(map(_has_distributions, space))


def cv_results(
    table: ScoreTable, results: FitResults, keys: Mapping[str, str], raced: str
) -> dict[str, Any]:
    """Return the usual columns. `keys` gives each metric's name in them."""
    candidates = [dict(params) for params in table.candidate_params or []]
    columns: dict[str, Any] = {}
    for name, times in (
        ("fit_time", results.fit_times),
        ("score_time", results.score_times),
    ):
        columns |= _moments(name, until_stopped(times, table.n_tried))
    for key in dict.fromkeys(key for params in candidates for key in params):
        columns[f"param_{key}"] = _parameter_column(key, candidates)
    columns["params"] = candidates
    columns["n_splits_run"] = was_tried(results.is_done.shape, table.n_tried).sum(
        axis=1
    )
    for metric, key in keys.items():
        scores = table.metrics[metric].scores
        means, ranks = _means_and_ranks(
            table.standings(metric), len(scores), metric == raced
        )
        columns |= _per_split(f"test_{key}", scores) | _moments(f"test_{key}", scores)
        columns |= {f"mean_test_{key}": means, f"rank_test_{key}": ranks}
        if metric in results.train_scores:
            scores = until_stopped(results.train_scores[metric], table.n_tried)
            columns |= _per_split(f"train_{key}", scores) | _moments(
                f"train_{key}", scores
            )
    return columns


def _per_split(name: str, scores: Floats) -> dict[str, Floats]:
    return {
        f"split{split}_{name}": column.copy() for split, column in enumerate(scores.T)
    }


def _moments(name: str, values: Floats) -> dict[str, Floats]:
    means = finite_mean(values)
    return {
        f"mean_{name}": means,
        f"std_{name}": np.sqrt(finite_mean((values - means[:, None]) ** 2)),
    }


def _parameter_column(key: str, candidates: Sequence[dict[str, Any]]) -> Any:
    values = [params[key] for params in candidates if key in params]
    are_numbers = all(isinstance(value, Number) for value in values)
    kind = np.array(values).dtype if are_numbers else object
    column: Any = np.ma.MaskedArray(np.empty(len(candidates), kind), mask=True)
    for row, params in enumerate(candidates):
        if key in params:
            column[row] = params[key]
    return column


def _means_and_ranks(
    found: Standings, n_candidates: int, is_raced: bool
) -> tuple[Floats, Any]:
    """Return the comparable means, and ranks that put the stopped candidates last."""
    means, ranks = np.full(n_candidates, np.nan), np.ones(n_candidates, dtype=np.int32)
    if not found.is_finished.any():
        return means, ranks
    finished, stopped = (
        found.models[found.is_finished],
        found.models[~found.is_finished],
    )
    means[found.models] = found.comparable_means
    if is_raced:
        # Programs pick a candidate by argmax, which must not be a stopped one.
        limits = -np.inf, np.nextafter(means[finished].max(), -np.inf)
    else:
        # On another metric a candidate need not follow the best one's ups and downs,
        # so its mean stays within its own scores.
        own = found.scores[~found.is_finished]
        limits = np.nanmin(own, axis=1), np.nanmax(own, axis=1)
    means[stopped] = np.clip(means[stopped], *limits)
    ranks[found.failed] = len(found.models) + 1
    ranks[finished] = rankdata(-means[finished], method="min")
    ranks[stopped] = rankdata(-means[stopped], method="min") + len(finished)
    return means, ranks
