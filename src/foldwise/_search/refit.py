"""Refits of a finished search, which check its scores and give scores per row."""

import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from foldwise._evaluation.cross_validation import CrossValidation
from foldwise._evaluation.influences import MetricRows
from foldwise._fitting.data import Dataset
from foldwise._fitting.estimators import is_routing_on, sklearn_is_at_least
from foldwise._fitting.model import FitConfig
from foldwise._records.arguments import PerModel, values_by_model
from foldwise._records.score_table import SEARCH, ScoreTable, Standings
from foldwise._search.candidates import models_of
from foldwise._search.race import effective_units
from foldwise._search.score_table import is_optuna
from foldwise._utils.messages import Note, elide
from foldwise._utils.typing import Floats, Ints

# From this many effective units on, some folds tell the variance as well as all do.
_ENOUGH_UNITS = 20
# A model that scores otherwise than in its search is fitted twice on this many splits.
_MOST_REPEATED = 5
# A gap of this many times the noise between refits does not come from their seeds.
_BEYOND_CHANCE = 4
_UNVERIFIED = Note(
    "remark",
    "Some refits scored differently from the search, as models without a seed do.",
    "So they cannot show that these are the search's data and splits.",
)
_SAME_ARGUMENTS = (
    "Pass the X, y, groups and params, such as sample weights, that the search's fit "
    "was given, with the rows in the same order."
)
_SHARED_RESPONSE = (
    " If you did, the cause may be scikit-learn: the scorers of one search share their "
    "predictions, even if their pos_label differs. Search with each scorer alone."
)


@dataclass(frozen=True)
class _Refits:
    """Fits that must repeat `scores`. `owners` names each model's search."""

    validation: CrossValidation
    metric: str
    scores: Floats
    owners: Any

    def _own_name(self, metric: str) -> str:
        """Return a metric's name in the refits. A search calls a lone one "score"."""
        names = self.validation.results.scores or [self.validation.default_metric]
        return metric if metric in names else next(iter(names))

    def rows(self, metric: str) -> MetricRows:
        """Return the refits' scores per row."""
        return self.validation.rows(self._own_name(metric))

    def fit(self, models: Ints, split: int) -> None:
        """Refit the models, and refuse data that are not those of their searches."""
        refitted = self._fitted(models, split)
        is_odd = ~np.isclose(refitted, self.scores[models, split], 1e-6, 1e-12)
        notes = self.validation.notes.kept
        if not is_odd.any() or _UNVERIFIED in notes:
            return
        for search in np.unique(self.owners[models[is_odd]]):
            is_own = self.owners[models] == search
            odd = models[is_odd & is_own]
            # A few odd scores of unseeded models prove nothing. They may even repeat.
            seeded = [i for i in odd if _is_seeded(self.validation.models[i].estimator)]
            if seeded or 2 * len(odd) > is_own.sum():
                self._refuse_unless_random([*seeded, *odd][0])
        notes.append(_UNVERIFIED)

    def _fitted(self, models: Ints, split: int) -> Floats:
        """Return the scores of the refits, and refuse any that failed."""
        self.validation.dispatcher.fit(models.tolist(), range(split, split + 1))
        results, name = self.validation.results, self._own_name(self.metric)
        scores = results.scores_of(name)[models, split]
        for model in (results.names[i] for i in models[~np.isfinite(scores)]):
            failure = results.errors(name).get(model, {}).get(split)
            cause = failure.message if failure else "the score is not finite"
            raise ValueError(
                f"{model!r} had a score in the search, but its refit failed: "
                f"{elide(cause, 500)}. {_SAME_ARGUMENTS}"
            )
        return np.asarray(scores)

    def _scores_per_row(self, model: int, split: int) -> Floats:
        """Fit a model afresh. Without rows, return its score on the whole split."""
        results = self.validation.results
        results.is_done[model, split] = False
        score = self._fitted(np.array([model]), split)
        if not self.validation.uses_rows:
            return score
        return score + self.rows(self.metric).store.influence(model, split)

    def _refuse_unless_random(self, model: int) -> None:
        """Fit twice on a few splits, and refuse a gap that chance cannot explain."""
        splits = np.flatnonzero(np.isfinite(self.scores[model]))[:_MOST_REPEATED]
        ours, variances = [], []
        for split in splits.tolist():
            first, second = (self._scores_per_row(model, split) for _ in range(2))
            ours.append((first + second).mean() / 2)
            # Each term estimates the variance of a gap between two fits' scores.
            changes = first - second
            variances.append(max(changes.mean() ** 2, changes.var() / len(changes)))
        ours_mean, theirs = np.mean(ours), self.scores[model, splits].mean()
        noise = np.sqrt(np.mean(variances) / len(splits))
        if abs(ours_mean - theirs) > _BEYOND_CHANCE * noise:
            name = self.validation.results.names[model]
            raise ValueError(
                f"A refit of {name!r} scores {ours_mean:.6g} on {len(splits)} splits, "
                f"where the search has {theirs:.6g}. So the data, the weights or the "
                f"splits are not the search's. {_SAME_ARGUMENTS}"
                + (_SHARED_RESPONSE if len(self.validation.metrics) > 1 else "")
            )


def _refit_until_enough(refits: _Refits, usable: Standings, n_tried: Ints) -> Ints:
    """Refit split after split, and return how many of them each candidate got."""
    design, n_fitted = refits.validation.design, np.zeros_like(n_tried)
    is_one_k_fold = np.asarray(design.n_test).sum() == design.n_tested == design.n_rows
    live, best = usable.models, usable.models[usable.order[0]]
    for count, split in enumerate(usable.splits.tolist(), 1):
        live = live[n_tried[live] > split]
        refits.fit(live, split)
        n_fitted[live] = split + 1
        if is_one_k_fold and usable.is_finished.all():
            # A candidate goes on while its gap to the best rests on few units.
            rows, scores = refits.rows(refits.metric), refits.scores
            n_units = effective_units(rows, scores, live, usable.splits[:count], best)
            differs = (scores[live] != scores[best])[:, usable.splits].any(axis=1)
            live = live[(differs & (n_units < _ENOUGH_UNITS)) | (live == best)]
            if len(live) < 2:
                break
    return n_fitted


def _is_seeded(model: BaseEstimator) -> bool:
    """Tell whether the model has seeds, and all of them are fixed numbers."""
    params = model.get_params()
    seeds = [value for key, value in params.items() if key.endswith("random_state")]
    return bool(seeds) and all(isinstance(seed, int | np.integer) for seed in seeds)


_PRUNED = (
    "An OptunaSearchCV with enable_pruning trains by partial_fit, which a refit does "
    "not repeat"
)


@dataclass(frozen=True)
class FittedSearches:
    """Fitted searches, their one table, and the search that each candidate is from."""

    searches: Mapping[str, BaseEstimator]
    table: ScoreTable
    owners: Mapping[str, str]
    data: tuple[Any, Any, Any]
    params: Any
    config: FitConfig

    def by_row(self, raised: Iterable[Note]) -> ScoreTable:
        """Return the table with the variances that refits give.

        `raised` are the cautions that the user has had.
        """
        if any(map(_is_pruned, self.searches.values())):
            raise ValueError(f'{_PRUNED}. Leave out method="by-row".')
        table, metrics = self.table, {}
        usable = table.standings(next(iter(table.metrics)))
        if not usable.is_finished.any():
            return table  # The analysis explains why nothing can be compared.
        refits = self._refits(table.names, raised)
        refits.validation.check_suit_method()
        with refits.validation as validation:
            k, n_splits = refits.scores.shape
            n_tried = np.full(k, n_splits) if table.n_tried is None else table.n_tried
            n_fitted = _refit_until_enough(refits, usable, n_tried)
            validation.results.raise_warnings(n_fitted)
            for name, scored in table.metrics.items():
                rows = refits.rows(name)
                from_rows, cautions = rows.variances(scored.scores, n_tried, n_fitted)
                validation.notes.warn_of(cautions)
                notes = *scored.notes, *cautions
                metrics[name] = replace(scored, from_rows=from_rows, notes=notes)
        notes = tuple(dict.fromkeys([*table.notes, *validation.notes.kept]))
        return replace(table, metrics=metrics, design=validation.design, notes=notes)

    def checked(self) -> ScoreTable:
        """Return the table, if the best candidate of each search repeats its score."""
        table, best = self.table, dict[str, str]()
        standings = table.standings(next(iter(table.metrics)))
        if not standings.is_finished.any():
            return table  # The analysis explains why nothing can be compared.
        for model in standings.models[standings.order].tolist():
            best.setdefault(self.owners[table.names[model]], table.names[model])
        checked = [
            i for i, key in enumerate(best) if not _is_pruned(self.searches[key])
        ]
        # The search has already given its cautions about the splits and the metric.
        with warnings.catch_warnings(action="ignore"):
            refits = self._refits(best.values())
            split = int(np.argmax(np.isfinite(refits.scores).all(axis=0)))
            with refits.validation as validation:
                refits.fit(np.array(checked, dtype=np.intp), split)
        notes = [note for note in validation.notes.kept if note is _UNVERIFIED]
        if len(checked) < len(best):
            finding = f"{_PRUNED}, so it is assumed to have had these data."
            notes.append(Note("remark", finding))
        return replace(table, notes=(*table.notes, *notes))

    def _refits(self, names: Collection[str], raised: Iterable[Note] = ()) -> _Refits:
        """Set up these candidates to be fitted and scored as their searches did."""
        table, models = self.table, dict[str, Any]()
        settings = dict(zip(table.names, table.candidate_params or [], strict=True))
        searches = {name: self.searches[self.owners[name]] for name in names}
        for name, search in searches.items():
            setting = dict(settings[name])
            if len(self.searches) > 1:
                del setting[SEARCH]
            models |= models_of(search.estimator, [name], [setting])
        given = values_by_model("params", self.params, self.searches)
        params = PerModel({name: given[self.owners[name]] for name in names})
        config = replace(
            self.config,
            weighs_scores={n for n, s in searches.items() if _weighs_scores(s)},
            without_groups={n for n, s in searches.items() if withholds_groups(s)},
        )
        data, shares = Dataset.checked(models, *self.data, params)
        validation = CrossValidation(models, data, shares, config, raised=raised)
        metric, scored = next(iter(table.metrics.items()))
        by_name = dict(zip(table.names, scored.scores, strict=True))
        scores = np.array([by_name[name] for name in names])
        owners = np.array([self.owners[name] for name in names])
        return _Refits(validation, metric, scores, owners)


def _weighs_scores(search: BaseEstimator) -> bool:
    """Tell whether the search hands the sample_weight of its fit to its scorer."""
    return sklearn_is_at_least(1, 7) and not is_optuna(search)


def _is_pruned(search: BaseEstimator) -> bool:
    return is_optuna(search) and bool(search.enable_pruning)


def withholds_groups(search: BaseEstimator) -> bool:
    """Tell whether the search gives its groups to the splitter alone."""
    is_race = hasattr(search, "comparison_")
    return not (is_routing_on() or is_race)
