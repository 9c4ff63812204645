"""A Comparison of the candidates of a fitted search."""

import math
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike
from sklearn.exceptions import NotFittedError

from foldwise._design import search_sizes as sizes
from foldwise._design.audit import size_cautions
from foldwise._fitting.data import count_rows
from foldwise._readers.cv_results import Results
from foldwise._readers.scores import has_named_columns
from foldwise._records import checked_options
from foldwise._results.comparison import Comparison, judge
from foldwise._score_table import Design
from foldwise._utils.checks import check_choice, is_number
from foldwise._utils.typing import Adjustment, Alternative
from foldwise._utils.warnings import warn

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
) -> Comparison:
    """Find which candidates of a search are really in contention, without refitting.

    Parameters
    ----------
    search : fitted search, dict or data frame
        A ``GridSearchCV``, ``RandomizedSearchCV``, ``HalvingGridSearchCV`` or
        ``HalvingRandomSearchCV``, or its ``cv_results_`` together with the sizes. A
        frame may have been sorted, filtered, or read back from CSV.
    X, y, groups : optional
        The data that the search was fitted on, to recover the exact fold sizes. They
        can be left out if the splitter's settings fix the ratio of the sizes.
    metric : str, optional
        The metric to judge. By default, the one that the search refits on, else the
        first.
    n_train, n_test : int or array-like of shape (n_splits,), optional
        The fold sizes. If given, they are used as they are.
    reference, alpha, alternative, adjust : optional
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
    # From scikit-learn 1.10, a halving search's cv_results_ is its last iteration.
    results = Results.read(
        search
        if fitted is None
        else getattr(fitted, "all_cv_results_", fitted.cv_results_)
    )
    if n_train is not None or n_test is not None:
        if n_train is None or n_test is None:
            raise ValueError("Pass both n_train and n_test, or neither.")
        design = Design.from_sizes(n_train, n_test, results.n_splits)
        cautions: list[str] = []
        remarks = size_cautions(design)
    else:
        design, cautions = _recovered_sizes(fitted, results, X, y, groups)
        remarks = []

    error_score: Any = getattr(fitted, "error_score", None)
    if is_number(error_score) and math.isfinite(error_score):
        cautions.append(
            f"The search scored failed fits as error_score={error_score:g}, so every "
            "score of exactly that value was treated as a failure.\nSearch with "
            "error_score=np.nan, which cannot be confused with a real score."
        )
    else:
        error_score = None
    labels = _metric_labels(fitted, results, metric)
    table = results.table(design, labels, error_score)
    options = checked_options(table.names, reference, alpha, alternative, adjust)
    for caution in cautions:
        warn(caution)
    notes = (*cautions, *remarks, *_limits(results))
    return judge(replace(table, notes=notes), next(iter(table.scores)), options)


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
    search: Any, results: Results, X: Any, y: Any, groups: Any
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
    design, cautions = found
    if len(design.ratios) != search.n_splits_:
        raise ValueError(
            f"The search's cv now gives {len(design.ratios)} splits, but it was fitted "
            f"with {search.n_splits_}. Pass the data that it was fitted on and leave "
            "its cv unchanged, or pass n_train and n_test."
        )
    if getattr(search, "resource", None) == "n_samples":
        n_resources, n_rows = (
            results.columns["n_resources"][results.rows[0]],
            count_rows(X),
        )
        design = sizes.subsampled(design, n_resources / n_rows if n_rows else None)
    return design, cautions


def _metric_labels(search: Any, results: Results, metric: str | None) -> dict[str, str]:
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


def _limits(results: Results) -> list[str]:
    """Return what a reader should know about this search, though nothing is wrong."""
    notes = []
    if "iter" in results.columns:
        iteration = int(list(results.columns["iter"])[results.rows[0]])
        selection = (
            "Its candidates are survivors that were chosen on the same data, which the "
            "test does not allow for."
            if iteration
            else "Any survivors were chosen on the same data and had no later rivals."
        )
        notes.append(
            f"Only iteration {iteration} of the halving search is compared. "
            f"{selection}\nTo confirm a result, run compare_estimators on new data."
        )
    if results.n_splits < _FEWEST_SPLITS_FOR_POWER:
        notes.append(
            f"With only {results.n_splits} splits the test has little power, so it may "
            "miss real differences.\nFor more, search with cv=ShuffleSplit(30, "
            "test_size=0.2, random_state=0), or its stratified or group form."
        )
    return notes
