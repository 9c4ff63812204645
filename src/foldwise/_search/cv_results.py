"""``cv_results_``: read into a ScoreTable, and written from the table of a race."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from numbers import Number
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import get_scorer_names

from foldwise._fitting.results import FitResults
from foldwise._records.score_table import (
    Design,
    MetricScores,
    ScoreTable,
    Standings,
    finite_mean,
    until_stopped,
    was_tried,
)
from foldwise._score_tables.assemble import unknown_direction
from foldwise._search.candidates import candidate_names, candidate_params
from foldwise._utils.checks import as_floats
from foldwise._utils.frames import named_columns
from foldwise._utils.messages import Note, quoted
from foldwise._utils.metric_names import direction_of_name, known_direction
from foldwise._utils.typing import Bools, Floats, Ints

_SPLIT_COLUMN = re.compile(r"split(\d+)_test_(.+)", re.DOTALL)

# On Windows before Python 3.13, time.time advances in steps of this many seconds.
_TICK = 0.015625


@dataclass(frozen=True)
class SearchResults:
    """The rows of a search's results that were scored on the same splits."""

    columns: Mapping[str, Any]
    positions: Ints
    split_columns: Mapping[str, list[str]]

    @classmethod
    def read(cls, cv_results: Any, fewest: int = 2) -> Self:
        """Find the scores and, for a halving search, the iteration to compare."""
        columns = {
            str(label): values.to_pylist() if hasattr(values, "to_pylist") else values
            for label, values in named_columns(cv_results)
        }
        if "user_attrs_split0_test_score" in columns:
            columns = _from_optuna(columns)
        split_columns = _split_columns(columns)
        n_rows = len(columns[next(iter(split_columns.values()))[0]])
        rows = (
            _last_contest(columns["iter"]) if "iter" in columns else np.arange(n_rows)
        )
        if len(rows) < fewest:
            raise ValueError(
                "search must hold at least two candidates that were scored on the same "
                "splits. Search over more values; of a halving search, pass the fitted "
                "search itself."
            )
        # A frame's index, or the column that CSV makes of it, has the search's order.
        positions = np.asarray(
            columns.get("Unnamed: 0", getattr(cv_results, "index", None))
        )
        are_positions = positions.dtype.kind in "iu" and len(positions) == n_rows
        columns["position"] = positions if are_positions else np.arange(n_rows)
        return cls(columns, rows, split_columns)

    @property
    def metrics(self) -> list[str]:
        """The metrics, by the names that end their columns."""
        return list(self.split_columns)

    @property
    def n_splits(self) -> int:
        """The number of splits that have a column."""
        return len(self.split_columns[self.metrics[0]])

    def numbers(self, column: str) -> Floats | None:
        """Return a column's numbers for the chosen rows, if there is such a column."""
        if column not in self.columns:
            return None
        return as_floats(f"The column {column!r}", self.columns[column])[self.positions]

    def scores(self, metric: str) -> Floats:
        """Return the scores of shape (candidates, splits)."""
        return np.ascontiguousarray(
            np.transpose([*map(self.numbers, self.split_columns[metric])])
        )

    def table(
        self,
        design: Design,
        labels: Mapping[str, str],
        error_score: float | None = None,
    ) -> ScoreTable:
        """Return the metrics in `labels`, under the names that it gives them.

        `error_score` is what a failed fit was given, or None if that is unknown.
        """
        params = candidate_params(self.columns, self.positions)
        names = candidate_names(params)
        metrics, notes = {}, []
        for metric, label in labels.items():
            scores = self.scores(metric)
            failed, cause = self._failures(scores, error_score)
            if error_score is None and failed.any() and self._has_coarse_clock():
                notes = [_doubt([names[row] for row in np.flatnonzero(failed[:, 0])])]
                failed = np.zeros_like(failed)
            metrics[label] = MetricScores(
                np.where(failed, np.nan, scores),
                errors={
                    names[row]: dict.fromkeys(
                        np.flatnonzero(failed[row]).tolist(), cause
                    )
                    for row in np.flatnonzero(failed.any(axis=1))
                },
                tie_order=self._tie_order(metric, params),
            )
        n_tried = self.numbers("n_splits_run")
        return ScoreTable(
            names=names,
            metrics=metrics,
            design=design,
            n_tried=None if n_tried is None else n_tried.astype(np.intp),
            fit_time=self.numbers("mean_fit_time"),
            candidate_params=params,
            notes=tuple(notes),
        )

    def direction(self, metric: str, given: bool | None, is_judged: bool) -> bool:
        """Return whether greater is better, by the ranks, the name and `given`."""
        by_rank, by_name = self._direction_of_ranks(metric), known_direction(metric)
        is_scorer = metric in ("score", *get_scorer_names())
        if not (self.scores(metric) > 0).any():
            by_name = None  # scikit-learn negates a loss, whatever it is called.
        elif by_rank is None and by_name is None and not is_scorer:
            if is_judged and given is None:
                raise ValueError(unknown_direction(metric))
            by_name = None if is_judged else direction_of_name(metric)
        claim = by_name if given is None else given
        if not is_judged:  # Nothing could settle a conflict, so the ranks decide.
            claim = by_name if by_rank is None else by_rank
        if None not in (by_rank, claim) and by_rank != claim:
            source = "its name" if given is None else f"greater_is_better={given}"
            raise ValueError(
                f"rank_test_{metric} puts the {'highest' if by_rank else 'lowest'} "
                f"score first, which contradicts {source}. If the ranks are right, "
                f"pass greater_is_better={by_rank}. If not, pass cv_results_ without "
                "that column."
            )
        return next(known for known in (claim, by_rank, True) if known is not None)

    def _direction_of_ranks(self, metric: str) -> bool | None:
        ranks = self.numbers(f"rank_test_{metric}")
        means = self.scores(metric).mean(axis=1)
        if ranks is None or (is_known := np.isfinite(ranks + means)).sum() < 2:
            return None
        ranks, means = ranks[is_known], means[is_known]
        lead = means[ranks.argmin()] - means[ranks.argmax()]
        is_tie = np.isclose(lead, 0, atol=1e-9 * abs(means).max())
        return None if is_tie else bool(lead > 0)

    def _failures(self, scores: Floats, error_score: float | None) -> tuple[Bools, str]:
        """Return the finite scores that stand for failed fits, and the cause."""
        if error_score is not None:
            cause = (
                f"the score equals error_score={error_score:g}, which marks a failure"
            )
            return scores == error_score, cause
        # A search records no scoring time at all for a fit that failed.
        score_time = self.numbers("mean_score_time")
        never_scored = np.equal(math.nan if score_time is None else score_time, 0)
        is_constant = (scores == scores[:, :1]).all(axis=1)
        failed = np.broadcast_to((never_scored & is_constant)[:, None], scores.shape)
        return failed, "the fit failed, and the search recorded its error_score"

    def _has_coarse_clock(self) -> bool:
        """Tell whether all the times are whole ticks, so that 0 may be a real time."""
        means = [
            self.numbers(column) for column in ("mean_fit_time", "mean_score_time")
        ]
        ticks = (
            np.concatenate([m for m in means if m is not None]) * self.n_splits / _TICK
        )
        return bool(np.allclose(ticks, np.rint(ticks), rtol=0.01, atol=0.001))

    def _tie_order(self, metric: str, params: list[dict[str, Any]]) -> Ints:
        """Order as the search does: by rank, by survival, and by its own row order."""
        last_key_first: list[Any] = [
            self.numbers("position"),
            self._distances_from_survivor(params),
            self.numbers(f"rank_test_{metric}"),
        ]
        return np.argsort(np.lexsort([k for k in last_key_first if k is not None]))

    def _distances_from_survivor(
        self, params: list[dict[str, Any]]
    ) -> list[int] | None:
        """Count differences from a candidate that halving carried on alone."""
        if "iter" not in self.columns:
            return None
        last = np.argmax(np.asarray(self.columns["iter"]), keepdims=True)
        if last[0] in self.positions:
            return None
        (survivor,) = candidate_params(self.columns, last)
        return [
            sum(
                repr(value) != repr(survivor.get(key))
                for key, value in candidate.items()
            )
            for candidate in params
        ]


def _from_optuna(columns: Mapping[str, Any]) -> dict[str, Any]:
    """Return the finished trials of a ``trials_dataframe()`` under the usual names."""
    n_trials = len(columns["user_attrs_split0_test_score"])
    states = columns.get("state", ["COMPLETE"] * n_trials)
    is_complete = [str(state).endswith("COMPLETE") for state in states]
    return {
        re.sub("^params_", "param_", label.removeprefix("user_attrs_")): list(
            compress(values, is_complete)
        )
        for label, values in columns.items()
    }


def _doubt(names: list[str]) -> Note:
    return Note(
        "remark",
        f"{quoted(names)} had the same score on every split and took no time to score, "
        "as when a fit fails and is given an error_score.",
        "The clock was too coarse to tell, so the scores were taken as real.",
    )


def _split_columns(columns: Mapping[str, Any]) -> dict[str, list[str]]:
    """Return each metric's columns, in the numerical order of the splits."""
    by_metric: dict[str, dict[int, str]] = {}
    for match in filter(None, map(_SPLIT_COLUMN.fullmatch, columns)):
        by_metric.setdefault(match[2], {})[int(match[1])] = match[0]
    if not by_metric:
        raise ValueError(
            "search has no columns such as 'split0_test_score'. Pass cv_results_ with "
            "its per-split scores."
        )
    first, *others = by_metric.values()
    if any(splits.keys() != first.keys() for splits in others):
        raise ValueError(
            "search has different splits for different metrics. Keep all the "
            "split*_test_* columns of a metric, or none of them."
        )
    if len(first) < 2:
        raise ValueError(
            "search was scored on a single split, and the test needs at least two "
            "splits. Run it with cv=ShuffleSplit(30, test_size=0.2, random_state=0)."
        )
    return {
        metric: [splits[i] for i in sorted(splits)]
        for metric, splits in by_metric.items()
    }


def _last_contest(iterations: Any) -> Ints:
    """Return the rows of the last halving iteration that has two or more candidates."""
    iterations = np.asarray(iterations)
    values, counts = np.unique(iterations, return_counts=True)
    return np.flatnonzero(np.isin(iterations, values[counts > 1][-1:]))


def cv_results(
    table: ScoreTable, results: FitResults, keys: Mapping[str, str], raced: str
) -> dict[str, Any]:
    """Return the usual columns. `keys` gives each metric's name in them."""
    candidates = [dict(params) for params in table.candidate_params or []]
    until_the_stop = partial(until_stopped, n_tried=table.n_tried)
    columns: dict[str, Any] = _moments("fit_time", until_the_stop(results.fit_times))
    columns |= _moments("score_time", until_the_stop(results.score_times))
    for key in dict.fromkeys(key for params in candidates for key in params):
        columns[f"param_{key}"] = _parameter_column(key, candidates)
    columns["params"] = candidates
    k, n_splits = results.is_done.shape
    columns["n_splits_run"] = was_tried((k, n_splits), table.n_tried).sum(axis=1)
    for metric, key in keys.items():
        columns |= _per_split(f"test_{key}", table.metrics[metric].scores)
        means, ranks = _means_and_ranks(table.standings(metric), k, metric == raced)
        columns |= {f"mean_test_{key}": means, f"rank_test_{key}": ranks}
        if metric in results.train_scores:
            scores = until_the_stop(results.train_scores[metric])
            columns |= _per_split(f"train_{key}", scores)
    return columns


def _per_split(name: str, scores: Floats) -> dict[str, Floats]:
    columns = {f"split{i}_{name}": column.copy() for i, column in enumerate(scores.T)}
    return columns | _moments(name, scores)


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
    standings: Standings, n_candidates: int, is_raced: bool
) -> tuple[Floats, Any]:
    """Return the comparable means, and ranks that put the stopped candidates last."""
    means, ranks = np.full(n_candidates, np.nan), np.ones(n_candidates, dtype=np.int32)
    if not standings.is_finished.any():
        return means, ranks
    finished = standings.models[standings.is_finished]
    stopped = standings.models[~standings.is_finished]
    means[standings.models] = standings.comparable_means
    if is_raced:
        # Programs pick a candidate by argmax, which must not be a stopped one.
        limits = -np.inf, np.nextafter(means[finished].max(), -np.inf)
    else:
        # On another metric a candidate need not follow the best one's ups and downs,
        # so its mean stays within its own scores.
        of_stopped = standings.scores[~standings.is_finished]
        limits = np.nanmin(of_stopped, axis=1), np.nanmax(of_stopped, axis=1)
    means[stopped] = np.clip(means[stopped], *limits)
    ranks[standings.failed] = len(standings.models) + 1
    ranks[finished] = rankdata(-means[finished], method="min")
    ranks[stopped] = rankdata(-means[stopped], method="min") + len(finished)
    return means, ranks
