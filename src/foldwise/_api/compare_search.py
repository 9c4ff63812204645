"""A Comparison of the candidates of a fitted search."""

import math
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from foldwise._api.race_search import RaceSearchCV
from foldwise._design import search_sizes as sizes
from foldwise._design.cautions import size_cautions, split_cautions
from foldwise._evaluation.cross_validation import design_cautions, metric_notes
from foldwise._metrics.metric import UNNAMED, metric_of_scorer, named_scorers
from foldwise._metrics.own_score import own_metric
from foldwise._notes import Note, warn_of
from foldwise._options import checked_options
from foldwise._readers.search.cv_results import SearchResults
from foldwise._readers.tables.columns import has_named_columns
from foldwise._results.comparison import Comparison, judge
from foldwise._score_table import Design, ScoreTable
from foldwise._utils.checks import check_choice, count_rows, is_number
from foldwise._utils.typing import Adjustment, Alternative, Margin

# By name, because importing the halving searches would enable them for the user.
_SEARCHES = (
    "GridSearchCV",
    "RandomizedSearchCV",
    "HalvingGridSearchCV",
    "HalvingRandomSearchCV",
)
_FEWEST_SPLITS_FOR_POWER = 10


def compare_search(
    search: Any,
    X: Any = None,
    y: Any = None,
    *,
    groups: Any = None,
    metric: str | None = None,
    n_train: ArrayLike | None = None,
    n_test: ArrayLike | None = None,
    reference: str | None = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    adjust: Adjustment = "holm",
    margin: Margin = None,
) -> Comparison:
    """Find which candidates of a search are really in contention, without refitting.

    Parameters
    ----------
    search : fitted search, dict or data frame
        A ``GridSearchCV``, ``RandomizedSearchCV``, ``HalvingGridSearchCV``,
        ``HalvingRandomSearchCV`` or `RaceSearchCV`, or its ``cv_results_`` together
        with the sizes. A frame may have been sorted, filtered, or read from a file.
    X, y, groups : optional
        The data that the search was fitted on, to recover the exact fold sizes. They
        can be left out if the splitter's settings fix the ratio of the sizes.
    metric : str, optional
        The metric to judge. By default, the one that the search refits on, else the
        first.
    n_train, n_test : int or array-like of shape (n_splits,), optional
        The fold sizes. If given, they are used as they are.
    reference, alpha, alternative, adjust, margin : optional
        As in `compare_estimators`. Candidates have names such as "C=1, kernel=rbf".

    Returns
    -------
    Comparison
        Its ranking holds each candidate's ``candidate_params`` and ``fit_time``.

    See Also
    --------
    PreferSimplest : Let the search refit the simplest adequate candidate.

    Notes
    -----
    A halving search is compared within its last iteration that has two or more
    candidates, since only those share their splits.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.model_selection import GridSearchCV, ShuffleSplit
    >>> from foldwise import compare_search
    >>> X, y = load_diabetes(return_X_y=True)
    >>> cv = ShuffleSplit(30, test_size=0.2, random_state=0)
    >>> search = GridSearchCV(Ridge(), {"alpha": [0.01, 0.1, 10]}, cv=cv).fit(X, y)
    >>> sorted(compare_search(search, X, y).contenders)
    ['alpha=0.01', 'alpha=0.1']
    """
    fitted = None if has_named_columns(search) else _checked_search(search)
    if (
        isinstance(fitted, RaceSearchCV)
        and fitted.comparison_
        and n_train is n_test is None
    ):
        raced = fitted.comparison_
        is_named = metric not in (None, raced.metric) and (
            fitted.multimetric_ or metric != "score"
        )
        return (raced.for_metric(str(metric)) if is_named else raced).with_options(
            reference=reference,
            alpha=alpha,
            alternative=alternative,
            adjust=adjust,
            margin=margin,
        )
    # From scikit-learn 1.10, a halving search's cv_results_ is its last iteration.
    results = SearchResults.read(
        search
        if fitted is None
        else getattr(fitted, "all_cv_results_", fitted.cv_results_)
    )
    if n_train is not None or n_test is not None:
        if n_train is None or n_test is None:
            raise ValueError("Pass both n_train and n_test, or neither.")
        design = Design.from_sizes(n_train, n_test, results.n_splits)
        cautions = list(
            split_cautions(sizes.facts_without_data(getattr(fitted, "cv", None)))
        )
        quiet = [note for note in size_cautions(design) if note not in cautions]
    else:
        design, facts = _recovered_sizes(fitted, results, X, y, groups)
        cautions, quiet = list(design_cautions(design, facts)), []

    error_score = _error_score(fitted)
    if error_score is not None and math.isfinite(error_score):
        finding = (
            f"The search scored failed fits as error_score={error_score:g}, so every "
            "score of exactly that value was treated as a failure."
        )
        advice = (
            "Search with error_score=np.nan, which cannot be confused with a real "
            "score."
        )
        cautions.append(Note("caution", finding, advice))
    table = results.table(design, _metric_labels(fitted, results, metric), error_score)
    options = checked_options(
        table.names, reference, alpha, alternative, adjust, margin=margin
    )
    notes = (*warn_of(cautions), *quiet, *_limits(results), *table.notes)
    table = _with_scorers(replace(table, notes=notes), fitted, y)
    return judge(table, next(iter(table.metrics)), options)


def _error_score(search: Any) -> float | None:
    """Return the score of a failed fit: NaN if there is none, and None if unknown."""
    if search is None:
        return None
    is_used = is_number(search.error_score) and not isinstance(search, RaceSearchCV)
    return (
        float(search.error_score)
        if is_used and math.isfinite(search.error_score)
        else math.nan
    )


def _with_scorers(table: ScoreTable, search: Any, y: Any) -> ScoreTable:
    """Add what the search's scorers tell of its metrics."""
    if search is None:
        return table
    metrics = dict(table.metrics)
    if search.scoring is None and isinstance(label := own_metric(search), str):
        metrics = {name: replace(found, label=label) for name, found in metrics.items()}
    for name, scorer in named_scorers(search.scoring).items():
        if name in metrics and (parts := metric_of_scorer(scorer)) is not None:
            metrics[name] = replace(
                metrics[name],
                is_negated=parts.sign < 0,
                notes=tuple(warn_of(metric_notes(name, parts, y))),
                label=parts.label if name == UNNAMED else None,
            )
    return replace(table, metrics=metrics)


def _checked_search(search: Any) -> Any:
    if not any(
        base.__name__ in _SEARCHES and base.__module__.startswith("sklearn.")
        for base in type(search).__mro__
    ):
        raise TypeError(
            f"search must be a fitted {', '.join(_SEARCHES[:-1])} or {_SEARCHES[-1]}, "
            f"or its cv_results_; got {type(search).__name__}. Other searches may not "
            "score their candidates on the same splits. If the search is a step of a "
            "pipeline, pass that step."
        )
    if not hasattr(search, "cv_results_"):
        raise NotFittedError("search is not fitted. Call search.fit(X, y) first.")
    return search


def _recovered_sizes(
    search: Any, results: SearchResults, X: Any, y: Any, groups: Any
) -> sizes.SplitSizes:
    if search is None:
        raise ValueError(
            "cv_results_ does not record the fold sizes. Pass n_train and n_test, or "
            "the fitted search itself."
        )
    if X is None and (y is not None or groups is not None):
        raise ValueError(
            "Pass X along with y and groups, to replay the search's splits."
        )
    if X is not None and sizes.can_replay(search.cv):
        found: sizes.SplitSizes | None = sizes.from_replay(search, X, y, groups)
    else:
        found = sizes.from_settings(search.cv)
    if found is None:
        raise ValueError(sizes.why_unknown(search.cv))
    design, facts = found
    if len(design.ratios) != search.n_splits_:
        raise ValueError(
            f"The search's cv now gives {len(design.ratios)} splits, but it was fitted "
            f"with {search.n_splits_}. Pass the data that it was fitted on and leave "
            "its cv unchanged, or pass n_train and n_test."
        )
    if getattr(search, "resource", None) == "n_samples":
        n_resources, n_rows = (
            results.columns["n_resources"][results.positions[0]],
            count_rows(X),
        )
        design = sizes.subsampled(design, n_resources / n_rows if n_rows else None)
    return design, facts


def _metric_labels(
    search: Any, results: SearchResults, metric: str | None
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


def _limits(results: SearchResults) -> list[Note]:
    """Return what a reader should know about this search, though nothing is wrong."""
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
    if results.n_splits < _FEWEST_SPLITS_FOR_POWER:
        finding = (
            f"With only {results.n_splits} splits the test has little power, so it may "
            "miss real differences."
        )
        advice = (
            "RaceSearchCV uses 30 splits, which narrows the intervals. Close "
            "candidates may still tie."
        )
        notes.append(Note("caution", finding, advice))
    return notes
