"""Scores per row for a finished search, from refitting as few folds as will do."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._evaluation.by_row import MetricRows
from foldwise._evaluation.cross_validation import Bench, set_up
from foldwise._fitting.config import FitConfig
from foldwise._fitting.data import Dataset, Share
from foldwise._notes import Note
from foldwise._score_table import SEARCH, ScoreTable
from foldwise._stats.standings import Standings
from foldwise._utils.typing import Floats, Ints
from foldwise._utils.wording import elide

# From this many effective units on, some folds tell the variance as well as all do.
_ENOUGH_UNITS = 20
_MOST_REPEATED = 3
# A gap of this many times the noise between two refits does not come from their seeds.
_BEYOND_CHANCE = 4
_UNVERIFIED = Note(
    "remark",
    "Some refits scored differently from the search, as models without a seed do.",
    "So they cannot show that these are the search's data and splits.",
)


def with_rows(
    table: ScoreTable,
    models: Mapping[str, Any],
    data: Dataset,
    shares: Mapping[str, Share],
    config: FitConfig,
    raised: Iterable[Note],
) -> ScoreTable:
    """Return the search's table, with the variances of the by-row test.

    `raised` are the cautions that the user has had.
    """
    judged = next(iter(table.metrics))
    with set_up(models, data, shares, config, "by-row", True, raised=raised) as bench:
        refit = _Refit(bench, table, judged, models)
        n_fitted, metrics = refit.until_enough(), {}
        bench.dispatcher.results.raise_warnings(n_fitted)
        for name, found in table.metrics.items():
            rows = refit.rows(name)
            from_rows, cautions = rows.recorded(found.scores, refit.n_tried, n_fitted)
            bench.notes.warn_of(cautions)
            notes = *found.notes, *cautions
            metrics[name] = replace(found, from_rows=from_rows, notes=notes)
    notes = tuple(dict.fromkeys([*table.notes, *bench.notes.kept]))
    return replace(table, metrics=metrics, design=bench.design, notes=notes)


class _Refit:
    """The fits that are repeated, and the check that they repeat the search's."""

    def __init__(
        self, bench: Bench, table: ScoreTable, metric: str, models: Mapping[str, Any]
    ) -> None:
        self._bench, self._metric, self._models = bench, metric, list(models.values())
        self._results, self._scores = (
            bench.dispatcher.results,
            table.metrics[metric].scores,
        )
        self._usable: Standings = table.standings(metric)
        candidates = table.candidate_params or []
        self._searches = np.array([str(own.get(SEARCH)) for own in candidates])
        k, n_splits = self._scores.shape
        self.n_tried: Ints = (
            np.full(k, n_splits) if table.n_tried is None else table.n_tried
        )

    def rows(self, metric: str) -> MetricRows:
        """Return the refits' scores per row. A search calls a lone metric "score"."""
        names = self._results.scores or [self._bench.default_metric]
        rows = self._bench.rows(metric if metric in names else next(iter(names)))
        assert rows is not None
        return rows

    def until_enough(self) -> Ints:
        """Refit split after split, and return how many of them each candidate got."""
        usable, n_fitted = self._usable, np.zeros_like(self.n_tried)
        live, best = usable.models, usable.models[usable.order[0]]
        for count, split in enumerate(usable.splits.tolist(), 1):
            live = live[self.n_tried[live] > split]
            self._bench.dispatcher.fit(live.tolist(), range(split, split + 1))
            self._check(live, split)
            n_fitted[live] = split + 1
            if self._is_one_k_fold():
                live = self._in_doubt(live, best, usable.splits[:count])
                if len(live) < 2:
                    break
        return n_fitted

    def _is_one_k_fold(self) -> bool:
        design, is_raced = self._bench.design, not self._usable.is_finished.all()
        n_tests = np.asarray(design.n_test).sum()
        return bool(n_tests == design.n_tested == design.n_rows) and not is_raced

    def _in_doubt(self, live: Ints, best: int, splits: Ints) -> Ints:
        """Return the best, and the candidates whose gap to it rests on few units."""
        n_units = self.rows(self._metric).effective_units(
            self._scores, live, splits, best
        )
        differs = (self._scores[live] != self._scores[best])[:, self._usable.splits]
        is_in_doubt = differs.any(axis=1) & (n_units < _ENOUGH_UNITS)
        return np.asarray(live[is_in_doubt | (live == best)])

    def _refitted(self, split: int) -> Floats:
        results, name = self._results, self.rows(self._metric).name
        return results.scores.get(name, results.blank())[:, split]

    def _check(self, live: Ints, split: int) -> None:
        """Refuse refits that fail, or that show other data than the search's."""
        refitted, names = self._refitted(split)[live], self._results.names
        for model in live[~np.isfinite(refitted)][:1]:
            errors = self._results.errors(self.rows(self._metric).name)
            cause = errors.get(names[model], {}).get(split, "the score is not finite")
            raise ValueError(
                f"{names[model]!r} had a score in the search, but its refit failed: "
                f"{elide(cause, 500)}. Pass the X, y, groups and params of the search."
            )
        is_odd = ~np.isclose(refitted, self._scores[live, split], rtol=1e-6, atol=1e-12)
        notes = self._bench.notes.kept
        if not is_odd.any() or _UNVERIFIED in notes:
            return
        for search in set(self._searches[live[is_odd]]):
            is_own = self._searches[live] == search
            odd = live[is_odd & is_own]
            # A few odd scores of unseeded models prove nothing. They may even repeat.
            are_most = 2 * len(odd) > is_own.sum()
            if are_most or any(_is_seeded(self._models[i]) for i in odd):
                self._refuse_unless_random(odd[:_MOST_REPEATED], split)
        notes.append(_UNVERIFIED)

    def _refuse_unless_random(self, models: Ints, split: int) -> None:
        """Fit once more, to see if chance explains the gap to the search."""
        results, name = self._results, self.rows(self._metric).name

        def scores_per_row() -> Floats:
            rows = [results.influence(name, i, split) for i in models.tolist()]
            return np.asarray(self._refitted(split)[models, None] + rows)

        first = scores_per_row()
        results.is_done[models, split] = False
        self._bench.dispatcher.fit(models.tolist(), range(split, split + 1))
        changes, theirs = scores_per_row() - first, self._scores[models, split]
        noise = abs(changes.mean(axis=1)) + changes.std(axis=1) / len(first.T) ** 0.5
        if (abs(first.mean(axis=1) - theirs) > _BEYOND_CHANCE * noise).all():
            raise ValueError(
                f"A refit of {results.names[models[0]]!r} scores {first[0].mean():.6g} "
                f"on split {split}, where the search has {theirs[0]:.6g}. So the data "
                "or the splits are not the search's. Pass the X, y, groups and params "
                "that its fit was given, with the rows in the same order."
            )


def _is_seeded(model: Any) -> bool:
    """Tell whether the model has seeds, and all of them are fixed numbers."""
    params = model.get_params()
    seeds = [value for key, value in params.items() if key.endswith("random_state")]
    return bool(seeds) and all(isinstance(seed, int | np.integer) for seed in seeds)
