"""A fitted search, its saved results, or several searches, as one ScoreTable."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer

from foldwise._evaluation.influences import metric_notes
from foldwise._fitting.estimators import own_metric
from foldwise._records.score_table import SEARCH, Design, ScoreTable
from foldwise._scoring.metric import (
    direction_cautions,
    metric_of_name,
    metric_of_scorer,
    named_scorers,
    positives_of,
)
from foldwise._search import fold_sizes
from foldwise._search.candidates import candidate_names
from foldwise._search.cv_results import SearchResults
from foldwise._splits import (
    SplitFacts,
    design_cautions,
    repeats_its_splits,
    size_cautions,
    split_cautions,
)
from foldwise._utils.checks import check_choice, count_rows, is_number
from foldwise._utils.immutable import Parameters
from foldwise._utils.messages import Note
from foldwise._utils.typing import Data, Scorer

# By name, because importing the halving searches would enable them for the user.
_SEARCHES = (
    "GridSearchCV",
    "RandomizedSearchCV",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
    "OptunaSearchCV",
)


def table_of_search(
    search: BaseEstimator | None,
    saved: Any,
    data: tuple[Any, Any, Any],
    given_sizes: tuple[Any, Any] | None,
    metric: str | None,
    greater_is_better: bool | None,
    fewest: int = 2,
) -> tuple[ScoreTable, list[Note]]:
    """Return the table of a fitted `search` or of `saved` results, and its cautions.

    `data` is X, y and the groups. The metric to judge comes first.
    """
    results = SearchResults.read(
        saved if search is None else _results_of(search), fewest
    )
    if given_sizes is not None:
        design = Design.from_sizes(*given_sizes, results.n_splits)
        facts = fold_sizes.facts_without_data(getattr(search, "cv", None))
        cautions = list(split_cautions(facts))
        quiet = [note for note in size_cautions(design) if note not in cautions]
    else:
        design, facts = _recovered_sizes(search, results, *data)
        cautions, quiet = list(design_cautions(design, facts)), []
    error_score = _error_score(search)
    if error_score is not None and math.isfinite(error_score):
        finding = (
            f"The search scored failed fits as error_score={error_score:g}, so every "
            "score of exactly that value was treated as a failure."
        )
        advice = "Search with error_score=np.nan, which no real score can equal."
        cautions.append(Note("caution", finding, advice))
    labels = _metric_labels(search, results, metric)
    table = results.table(design, labels, error_score)
    table = replace(table, notes=(*cautions, *quiet, *_halving(results), *table.notes))
    if search is None:
        return _with_directions(table, results, greater_is_better), cautions
    table = _with_scorers(table, search, data[1], facts)
    return table, [*cautions, *(n for m in table.metrics.values() for n in m.notes)]


def joined(tables: Mapping[str, ScoreTable]) -> ScoreTable:
    """Return the judged scores of several searches, with their names as a parameter."""
    first, parts = next(iter(tables.values())), list(tables.values())
    params = [
        {SEARCH: name, **setting}
        for name, table in tables.items()
        for setting in table.candidate_params or []
    ]
    names = candidate_names(params)
    judged = [next(iter(t.metrics.values())) for t in parts]
    causes = [
        scored.errors.get(name)
        for table, scored in zip(parts, judged, strict=True)
        for name in table.names
    ]
    metric = replace(
        judged[0],
        scores=np.vstack([scored.scores for scored in judged]),
        errors={
            name: cause for name, cause in zip(names, causes, strict=True) if cause
        },
        tie_order=None,
    )

    def column(field: str, default: float) -> Any:
        pieces = ((getattr(table, field), len(table.names)) for table in parts)
        return np.concatenate(
            [np.full(k, default) if x is None else x for x, k in pieces]
        )

    return ScoreTable(
        names,
        {next(iter(first.metrics)): metric},
        first.design,
        n_tried=column("n_tried", len(first.design.ratios)),
        fit_time=column("fit_time", math.nan),
        candidate_params=params,
        notes=tuple(dict.fromkeys(note for table in parts for note in table.notes)),
    )


def shared_scoring(
    searches: Mapping[str, BaseEstimator], tables: Mapping[str, ScoreTable]
) -> Any:
    """Return the scorer of the judged metric, if all the searches have the same."""
    scorers = {}
    for name, search in searches.items():
        by_name = named_scorers(search.scoring)
        scorer = by_name.get(next(iter(tables[name].metrics)), search.scoring)
        default = own_metric(search.estimator) if scorer is None else None
        scorer = get_scorer(str(default)) if metric_of_name(default) else scorer
        text = repr(default if scorer is None else scorer)
        if callable(search.scoring):  # It may return a dict of several metrics.
            text = f"{next(iter(tables[name].metrics))!r} from {text}"
        scorers[name] = scorer, text
    (first, (scorer, text)), *others = scorers.items()
    for name, (theirs, other) in others:
        if other != text or _function_of(theirs) is not _function_of(scorer):
            raise ValueError(
                f"{first!r} is judged by {text}, and {name!r} by {other}. Pass the "
                "metric that both recorded as metric=, or search again with the same "
                "scoring."
            )
    return scorer


def _function_of(scorer: Scorer) -> Any:
    metric = metric_of_scorer(scorer)
    return metric and metric.function


def _results_of(search: BaseEstimator) -> Any:
    if not is_optuna(search):
        # From scikit-learn 1.10, a halving search's cv_results_ is its last iteration.
        return getattr(search, "all_cv_results_", search.cv_results_)
    if not repeats_its_splits(search.cv):
        raise ValueError(
            "Each trial of this search may have had other splits, so their scores are "
            "not paired. Search again with an integer random_state in cv."
        )
    if search.study is not None and len(search.trials_) != search.n_trials:
        raise ValueError(
            f"The study of this search has {len(search.trials_):,} trials, and "
            f"n_trials is {search.n_trials}. Some may come from another fit, with "
            "other splits or another metric. Pass this fit's rows of "
            "trials_dataframe(), with n_train and n_test. Or search again with a new "
            "study, and with n_trials in place of a timeout."
        )
    # The frame turns whole numbers into floats, and loses None.
    params = [Parameters(trial.params) for trial in search.trials_]
    return dict(search.trials_dataframe()) | {"params": params}


def is_optuna(search: BaseEstimator) -> bool:
    """Tell whether a search is an OptunaSearchCV."""
    return hasattr(type(search), "trials_dataframe")


def _with_directions(
    table: ScoreTable, results: SearchResults, given: bool | None
) -> ScoreTable:
    """Set the direction of saved results, which other libraries may have written."""
    metrics, judged = dict(table.metrics), next(iter(table.metrics))
    for name, scored in table.metrics.items():
        is_greater = results.direction(name, given, is_judged=name == judged)
        metrics[name] = replace(scored, greater_is_better=is_greater)
    return replace(table, metrics=metrics)


def _error_score(search: BaseEstimator | None) -> float | None:
    """Return the score of a failed fit: NaN if there is none, and None if unknown."""
    if search is None:
        return None
    is_used = is_number(search.error_score) and not hasattr(search, "comparison_")
    is_finite = is_used and math.isfinite(search.error_score)
    return float(search.error_score) if is_finite else math.nan


def _with_scorers(
    table: ScoreTable, search: BaseEstimator, y: Data, facts: SplitFacts
) -> ScoreTable:
    """Add what the search's scorers tell of its metrics."""
    metrics = dict(table.metrics)
    scored_model = search.estimator if is_optuna(search) else search
    if search.scoring is None and isinstance(label := own_metric(scored_model), str):
        metrics = {
            name: replace(scored, label=label) for name, scored in metrics.items()
        }
    for name, scorer in named_scorers(search.scoring).items():
        if name in metrics and (parts := metric_of_scorer(scorer)) is not None:
            metrics[name] = replace(
                metrics[name],
                is_negated=parts.sign < 0,
                notes=(
                    *direction_cautions(parts),
                    *metric_notes(name, parts, y, facts, False),
                ),
                positives=positives_of(parts, y),
                label=parts.label_for(name),
            )
    return replace(table, metrics=metrics)


def checked_search(search: Any) -> BaseEstimator:
    """Return the search, if it is fitted and scores all its candidates alike."""
    if not any(
        base.__name__ in _SEARCHES
        and base.__module__.startswith(("sklearn.", "optuna"))
        for base in type(search).__mro__
    ):
        raise TypeError(
            f"search must be a fitted {', '.join(_SEARCHES[:-1])} or {_SEARCHES[-1]}, "
            f"a dict of name to such searches, or a cv_results_; got "
            f"{type(search).__name__}. Other searches may not "
            "score their candidates on the same splits. If the search is a step of a "
            "pipeline, pass that step."
        )
    if not hasattr(search, "n_splits_"):
        raise NotFittedError("search is not fitted. Call search.fit(X, y) first.")
    return search


def _recovered_sizes(
    search: BaseEstimator | None, results: SearchResults, X: Data, y: Data, groups: Data
) -> fold_sizes.SplitSizes:
    if search is None:
        raise ValueError(
            "cv_results_ does not record the fold sizes. Pass n_train and n_test, or "
            "the fitted search itself."
        )
    if X is None and (y is not None or groups is not None):
        raise ValueError(
            "Pass X along with y and groups, to replay the search's splits."
        )
    has_all_rows = getattr(search, "subsample", 1) == 1
    if X is not None and has_all_rows and fold_sizes.can_replay(search.cv):
        sizes: fold_sizes.SplitSizes | None = fold_sizes.from_replay(
            search, X, y, groups
        )
    else:
        sizes = fold_sizes.from_settings(search.cv)
    if sizes is None:
        raise ValueError(fold_sizes.why_unknown(search.cv))
    design, facts = sizes
    if len(design.ratios) != search.n_splits_:
        raise ValueError(
            f"The search's cv now gives {len(design.ratios)} splits, but it was fitted "
            f"with {search.n_splits_}. Pass the data that it was fitted on and leave "
            "its cv unchanged, or pass n_train and n_test."
        )
    if getattr(search, "resource", None) == "n_samples":
        n_resources = results.columns["n_resources"][results.positions[0]]
        n_rows = count_rows(X)
        design = fold_sizes.subsampled(design, n_resources / n_rows if n_rows else None)
    return design, facts


def _metric_labels(
    search: BaseEstimator | None, results: SearchResults, metric: str | None
) -> dict[str, str]:
    """Return the name to show for each recorded metric, the one to judge first."""
    scoring, refit = getattr(search, "scoring", None), getattr(search, "refit", None)
    if isinstance(scoring, str) and results.metrics == ["score"]:
        if metric is not None:
            check_choice("metric", metric, [scoring, "score"])
        return {"score": scoring}
    if metric is None:
        # A PreferSimplest names the metric that it refits on.
        refit = getattr(refit, "metric", refit)
        metric = refit if refit in results.metrics else results.metrics[0]
    check_choice("metric", metric, results.metrics)
    return {name: name for name in (metric, *results.metrics)}


def _halving(results: SearchResults) -> list[Note]:
    """Return what a reader should know about a halving search."""
    notes = []
    if "iter" in results.columns:
        iteration = int(list(results.columns["iter"])[results.positions[0]])
        selection = (
            "Its candidates are survivors that were chosen on the same data, which the "
            "test does not allow for."
            if iteration
            else "Any survivors were chosen on the same data and had no later rivals."
        )
        finding = (
            f"Only iteration {iteration} of the halving search is compared. {selection}"
        )
        advice = "To confirm a result, run compare_estimators on new data."
        notes.append(Note("caution", finding, advice))
    return notes
