"""A Comparison of the candidates of a fitted search."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator

from foldwise._api.race_search import RaceSearchCV
from foldwise._comparison.comparison import Comparison, analysis_of, judge
from foldwise._fitting.data import Dataset
from foldwise._fitting.early_stopping import (
    GROUPS_WITHHELD,
    check_validation_sets,
    holds_early_stopped,
    remarks_on_search,
)
from foldwise._fitting.model import FitConfig
from foldwise._records.arguments import PerModel, checked_options
from foldwise._search.fold_sizes import shared_splitter
from foldwise._search.refit import FittedSearches, withholds_groups
from foldwise._search.score_table import (
    checked_search,
    joined,
    shared_scoring,
    table_of_search,
)
from foldwise._utils.checks import check_choice, check_flag
from foldwise._utils.frames import has_named_columns
from foldwise._utils.messages import Note, warn_of
from foldwise._utils.typing import Adjustment, Alternative, Data, Margin, Method
from foldwise._verdict.analysis import Analysis


def compare_search(
    search: Any,
    X: Data = None,
    y: Data = None,
    *,
    groups: ArrayLike | None = None,
    metric: str | None = None,
    n_train: ArrayLike | None = None,
    n_test: ArrayLike | None = None,
    reference: str | None = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    adjust: Adjustment = "holm",
    margin: Margin = None,
    method: Method = "auto",
    greater_is_better: bool | None = None,
    params: Mapping[str, Any] | PerModel | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Comparison:
    """Find which candidates of a search are really in contention.

    Parameters
    ----------
    search : fitted search, dict of fitted searches, or saved results
        A ``GridSearchCV``, ``RandomizedSearchCV``, halving search, ``OptunaSearchCV``
        or `RaceSearchCV`. Several searches, by name, must have used the same data,
        splits and metric. Saved results are a ``cv_results_`` or a
        ``trials_dataframe()``, perhaps sorted or filtered, and need the sizes.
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
    method : {"auto", "corrected", "by-row"}, default="auto"
        By default the test is the corrected t-test, or a race's own. "by-row" refits
        the candidates to see their scores per row, and usually rules out many more of
        them. After a single k-fold it refits only as many folds as it needs, often
        one. It needs a fitted search and its data.
    greater_is_better : bool, optional
        The direction of saved results. By default it follows their ranks, or else the
        metric's name. For a metric that is only called "score", greater is better.
    params : dict or PerModel, optional
        What the search's ``fit`` was given beside the data. Refits need it. A
        `PerModel` gives each of several searches its own.
    n_jobs, progress : optional
        As in `compare_estimators`, for the refits.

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

    Of several searches, each one's best candidate is refitted on one split, to check
    that they all had the same data. Nothing else is fitted by default.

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
    check_choice("method", method, get_args(Method))
    searches, data = _fitted_searches(search), (X, y, groups)
    if greater_is_better is not None:
        greater_is_better = check_flag("greater_is_better", greater_is_better)
    if searches and greater_is_better is False:
        raise ValueError(
            "greater_is_better=False is for saved results. A fitted search maximises "
            "its score, so leave it out, and call as_loss() to see a negated loss."
        )
    if (n_train is None) != (n_test is None):
        raise ValueError("Pass both n_train and n_test, or neither.")
    sizes = None if n_train is None else (n_train, n_test)
    settings = reference, alpha, alternative, adjust
    only = next(iter(searches.values())) if len(searches) == 1 else None
    if sizes is None and (raced := _result_of_race(only, metric, method)):
        analysis = analysis_of(raced)
        method = analysis.options.method if method == "auto" else method
        options = checked_options(analysis.table.names, *settings, method, margin)
        return judge(Analysis(analysis.table, options, analysis.metric), analysis.notes)

    is_several, splitter = len(searches) > 1, None
    if is_several or method == "by-row":
        splitter = _shared_splitter(searches, data)
    fewest = 1 if is_several else 2
    read = {
        name: table_of_search(
            each, search, data, sizes, metric, greater_is_better, fewest
        )
        for name, each in (searches or {"": None}).items()
    }
    tables = {name: table for name, (table, _) in read.items()}
    table, scoring = next(iter(tables.values())), None
    if is_several:
        table, scoring = joined(tables), shared_scoring(searches, tables)
    elif searches:
        scoring = next(iter(searches.values())).scoring
    options = checked_options(table.names, *settings, method, margin)
    test = "by-row" if method == "by-row" else "corrected"
    cautions = dict.fromkeys(note for _, notes in read.values() for note in notes)
    if groups is not None and any(
        withholds_groups(fitted) and holds_early_stopped(fitted)
        for fitted in searches.values()
    ):
        cautions[GROUPS_WITHHELD] = None
        table = replace(table, notes=(*table.notes, GROUPS_WITHHELD))
    known = warn_of(note for note in cautions if note.holds_for(test))
    if method != "by-row":
        fixed = _check_early_stopping(searches, data, params)
        table = replace(table, notes=(*table.notes, *fixed))
    if splitter is not None:
        config = FitConfig(
            scoring=scoring,
            cv=splitter,
            method="by-row",
            may_stop=True,
            n_jobs=n_jobs,
            progress=progress,
            caller="compare_search",
        )
        sources = (name for name, part in tables.items() for _ in part.names)
        owners = dict(zip(table.names, sources, strict=True))
        refits = FittedSearches(searches, table, owners, data, params, config)
        table = refits.by_row(known) if method == "by-row" else refits.checked()
    return judge(Analysis(table, options))


def _fitted_searches(search: Any) -> dict[str, Any]:
    """Return each fitted search by name, and nothing for saved results."""
    if isinstance(search, Mapping) and any(hasattr(s, "fit") for s in search.values()):
        return {str(name): checked_search(fitted) for name, fitted in search.items()}
    return {} if has_named_columns(search) else {"search": checked_search(search)}


def _check_early_stopping(
    searches: Mapping[str, BaseEstimator], data: tuple[Any, Any, Any], params: Any
) -> set[Note]:
    """Refuse searches that stopped on their own rows, as their refits would."""
    if not (searches and params) or data[0] is None:
        return {
            note for fitted in searches.values() for note in remarks_on_search(fitted)
        }
    dataset, shares = Dataset.checked(searches, *data, params)
    return set(check_validation_sets(searches, dataset, shares))


def _result_of_race(
    search: Any, metric: str | None, method: Method
) -> Comparison | None:
    """Return a race's own result on this metric, if it has what the method needs."""
    if not (isinstance(search, RaceSearchCV) and (raced := search.comparison_)):
        return None
    if metric not in (None, raced.metric) and (
        search.multimetric_ or metric != "score"
    ):
        raced = raced.for_metric(str(metric))
    has_rows = analysis_of(raced).table.metrics[raced.metric].from_rows is not None
    return raced if has_rows or method != "by-row" else None


def _shared_splitter(
    searches: Mapping[str, BaseEstimator], data: tuple[Any, Any, Any]
) -> BaseCrossValidator:
    if not searches or data[0] is None:
        what = "Several searches need" if len(searches) > 1 else 'method="by-row" needs'
        remedy = "" if searches else "the fitted search, and "
        raise ValueError(
            f"{what} the splits to be made again. Pass {remedy}the X and y of the "
            "search's fit."
        )
    labels = map(repr, searches) if len(searches) > 1 else ["the search"]
    return shared_splitter(dict(zip(labels, searches.values(), strict=True)), *data)
