"""A ``refit=`` rule that picks the simplest candidate shown to be good enough."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from foldwise._records.arguments import checked_options
from foldwise._records.score_table import Design
from foldwise._search.choice import Complexity, check_complexity, simplest
from foldwise._search.cv_results import SearchResults
from foldwise._search.fold_sizes import from_settings
from foldwise._utils.checks import (
    check_alpha,
    check_choice,
    check_metric_name,
    check_tolerance,
)
from foldwise._utils.messages import warn, warn_of
from foldwise._verdict.analysis import Analysis


class PreferSimplest(BaseEstimator):
    """Make a search refit the simplest candidate that is shown to be near the best.

    Pass it as ``refit=`` to ``GridSearchCV``, ``RandomizedSearchCV`` or
    `RaceSearchCV`. The rule is that of `Comparison.simplest`.

    Parameters
    ----------
    complexity : str, callable or dict
        The name of a searched parameter (a value of None counts as unlimited), a
        function of a candidate's parameters, or a dict of candidate name to number.
        "fit_time" is the mean time of a fit. Lower is simpler.
    margin : float
        The loss to the best candidate that you would accept, in the metric's units.
    cv : int, splitter or list of splits
        The search's own ``cv``, which scikit-learn does not show to a refit rule. It
        must fix the ratio of the fold sizes: k-fold, shuffle splits with fractional
        sizes, or a list of splits. `RaceSearchCV` does not read it, so None will do.
    metric : str, optional
        The metric to judge, if the search has several. By default, the first.
    alpha : float, default=0.05
        The loss is bounded with one-sided confidence ``1 - alpha``.

    Notes
    -----
    The arguments are checked on construction, since an error after the fits would lose
    them all. If the rule cannot be applied then, it warns and takes the best mean.

    With any callable ``refit``, a search has no ``best_score_``, and one with several
    metrics cannot ``score``. Halving searches never call it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from foldwise import PreferSimplest
    >>> cv = StratifiedShuffleSplit(30, test_size=0.2, random_state=0)
    >>> search = GridSearchCV(
    ...     DecisionTreeClassifier(random_state=0),
    ...     {"max_depth": [1, 2, 4, 8]},
    ...     cv=cv,
    ...     refit=PreferSimplest("max_depth", margin=0.1, cv=cv),
    ... )
    >>> search.fit(*load_iris(return_X_y=True)).best_params_
    {'max_depth': 2}
    """

    def __init__(
        self,
        complexity: Complexity,
        *,
        margin: float,
        cv: Any,
        metric: str | None = None,
        alpha: float = 0.05,
    ) -> None:
        check_complexity(complexity)
        check_tolerance("margin", margin)
        check_alpha(alpha)
        _design_of(cv)
        check_metric_name(metric)
        self.complexity = complexity
        self.margin = margin
        self.cv = cv
        self.metric = metric
        self.alpha = alpha

    def set_params(self, **params: Any) -> Self:
        """Set parameters, with the checks of construction.

        Parameters
        ----------
        **params
            The new values. If one is refused, none is set.
        """
        current = self.get_params(deep=False)
        type(self)(**current | {name: params[name] for name in current.keys() & params})
        super().set_params(**params)
        return self

    def __call__(self, cv_results: Mapping[str, Any]) -> int:
        """Return the index of the candidate to refit."""
        try:
            results, analysis = self._analysed(cv_results)
            name = simplest(analysis, self.complexity, self.margin, self.alpha)
        except Exception as error:  # Even from the user's own complexity function.
            warn_of_fallback(error)
            return self._best_finite_mean(cv_results)
        warn_of(analysis.sample.cautions)
        return int(results.positions[analysis.table.names.index(name)])

    def _analysed(
        self, cv_results: Mapping[str, Any]
    ) -> tuple[SearchResults, Analysis]:
        results, design = SearchResults.read(cv_results), _design_of(self.cv)
        if len(design.ratios) != results.n_splits:
            raise ValueError(
                f"cv gives {len(design.ratios)} splits, but the results have "
                f"{results.n_splits}. Pass the search's own cv."
            )
        # With one metric, the search calls it "score" whatever its name.
        is_settled = self.metric is None or results.metrics == ["score"]
        metric = results.metrics[0] if is_settled else str(self.metric)
        check_choice("metric", metric, results.metrics)
        table = results.table(design, {metric: metric})
        return results, Analysis(table, checked_options(table.names), metric)

    def _best_finite_mean(self, cv_results: Mapping[str, Any]) -> int:
        columns = [
            f"mean_test_{self.metric}",
            *(c for c in cv_results if c.startswith("mean_test_")),
        ]
        means = next((cv_results[c] for c in columns if c in cv_results), [0.0])
        return int(np.argmax(np.where(np.isfinite(means), means, -np.inf)))


def warn_of_fallback(error: Exception) -> None:
    """Say that the rule was given up, since an error would lose all the fits."""
    warn(
        "PreferSimplest could not apply its rule, and took the candidate with the best "
        f"mean. {type(error).__name__}: {error}"
    )


def _design_of(cv: Any) -> Design:
    if (sizes := from_settings(cv)) is None:
        raise ValueError(
            f"cv must fix the ratio of the fold sizes without the data, and {cv!r} "
            "does not. Use k-fold or shuffle splits with fractional sizes, or give "
            "both the search and PreferSimplest list(cv.split(X, y, groups))."
        )
    design, _ = sizes
    if len(design.ratios) < 2 or not (design.ratios > 0).all():
        raise ValueError(
            f"cv must give at least two splits with rows on both sides; got {cv!r}."
        )
    return design
