"""A search that stops fitting the candidates that no longer matter."""

import copy
import os
import time
from contextlib import suppress
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar, NoReturn, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MethodMapping, process_routing

from foldwise._api.prefer_simplest import PreferSimplest, warn_of_fallback
from foldwise._comparison.comparison import Comparison
from foldwise._evaluation.cross_validation import CrossValidation
from foldwise._fitting.data import Dataset, Share
from foldwise._fitting.estimators import is_routing_on, sklearn_is_at_least
from foldwise._fitting.model import FitConfig, model_routes
from foldwise._fitting.results import FitResults
from foldwise._records.arguments import checked_options
from foldwise._records.score_table import ScoreTable
from foldwise._scoring.metric import lists_metrics, named_scorers
from foldwise._search.candidates import candidate_names, candidates_of, models_of
from foldwise._search.choice import cost_of, simplest
from foldwise._search.cv_results import cv_results
from foldwise._search.race import Race
from foldwise._utils.checks import check_choice, check_count, is_number
from foldwise._utils.messages import count, elide, quoted, warn
from foldwise._utils.typing import Data, Floats, Method, RandomStateLike
from foldwise._verdict.analysis import Analysis


class RaceSearchCV(GridSearchCV):
    """Search on thirty splits, and stop fitting the candidates that no longer matter.

    It stands where ``GridSearchCV`` or ``RandomizedSearchCV`` stood. From the second
    split on, it stops each candidate for which more splits are unlikely to change
    either the best or that candidate's verdict.

    Parameters
    ----------
    estimator : estimator
        The model to tune.
    param_grid : dict or list of dicts
        Parameter names to lists of values, or to distributions to draw from.
    n_iter : int, optional
        How many candidates to draw. By default the whole grid is raced, or 10
        candidates if it holds distributions.
    scoring : str, callable, list or dict, optional
        As in ``GridSearchCV``. The race is on the metric that `refit` names, else on
        the first.
    cv, n_splits, test_size, random_state : optional
        As in `compare_estimators`, so the default is 30 shuffle splits. With as few as
        ``cv=5`` a race saves little. `random_state` also seeds the candidates.
    method : {"auto", "corrected", "by-row"}, default="auto"
        The test of the race and of `comparison_`. "auto" is the by-row test, if the
        metric has a formula for its rows. Other metrics, and splits that go forward
        in time, are raced by the corrected t-test from the third split on.
    refit : bool, str, callable or PreferSimplest, default=True
        As in ``GridSearchCV``. With a `PreferSimplest`, a simpler candidate is not
        stopped while it may qualify, and that rule's own ``cv`` is not used.
    n_jobs, cache_dir, progress : optional
        As in `compare_estimators`.
    param_distributions : dict or list of dicts, optional
        The name that ``RandomizedSearchCV`` has for `param_grid`. With it, `n_iter`
        is 10 by default.
    error_score : "raise" or float, default=np.nan
        Whether the first error ends the search. A failed candidate is never chosen,
        and its missing scores are NaN whatever number is given.
    return_train_score : bool, default=False
        Whether `cv_results_` has the scores on the training rows too.
    verbose : int, default=0
        If positive, a line on the fits that the race saved is printed.
    pre_dispatch : int or str, optional
        Accepted for the sake of existing scripts, and not used.

    Attributes
    ----------
    comparison_ : Comparison or None
        The candidates' tests and reports. None if fewer than two have scores.
    cv_results_ : dict
        As in ``GridSearchCV``, with NaN for the splits that a candidate did not get,
        and their number in "n_splits_run". A stopped candidate ranks below all the
        finished ones. Its mean test score is the best one's, less its gap on the splits
        that both have, so that a few easy splits do not flatter it.
    best_estimator_, best_params_, best_score_, best_index_
        As in ``GridSearchCV``, as are its other attributes and its methods.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from foldwise import RaceSearchCV
    >>> X, y = load_diabetes(return_X_y=True)
    >>> grid = {"alpha": [0.01, 0.1, 1, 3, 10, 30, 100]}
    >>> search = RaceSearchCV(Ridge(), grid).fit(X, y)
    >>> search.best_params_, "alpha=100" in search.comparison_.stopped
    ({'alpha': 0.1}, True)
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {}

    def __init__(
        self,
        estimator: BaseEstimator,
        param_grid: Any = None,
        *,
        n_iter: int | None = None,
        scoring: Any = None,
        cv: Any = None,
        n_splits: int | None = None,
        test_size: float | None = None,
        method: Method = "auto",
        refit: Any = True,
        n_jobs: int | None = None,
        random_state: RandomStateLike = 0,
        cache_dir: str | os.PathLike[str] | None = None,
        progress: bool = False,
        param_distributions: Any = None,
        error_score: float | str = np.nan,
        return_train_score: bool = False,
        verbose: int = 0,
        pre_dispatch: int | str = "2*n_jobs",
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.n_iter = n_iter
        self.scoring = scoring
        self.cv = cv
        self.n_splits = n_splits
        self.test_size = test_size
        self.method = method
        self.refit = refit
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.cache_dir = cache_dir
        self.progress = progress
        self.param_distributions = param_distributions
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch

    def fit(
        self, X: Data, y: Data = None, *, groups: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Race the candidates, and refit the chosen one on all the rows.

        Parameters
        ----------
        X, y, groups
            As in `compare_estimators`.
        **params
            Metadata for the estimator, the scorer and the splitter, as in
            ``GridSearchCV``.

        Returns
        -------
        RaceSearchCV
            The fitted search.
        """
        self.__dict__.pop("multimetric_", None)  # It may be from other settings.
        if y is None and get_tags(self.estimator).target_tags.required:
            raise ValueError(
                "The estimator requires y to be passed, but the target y is None."
            )
        config = self._config()
        candidates = candidates_of(
            self.param_grid, self.param_distributions, self.n_iter, self.random_state
        )
        names = candidate_names(candidates)
        checked_options(names, method=self.method)
        models = models_of(self.estimator, names, candidates)
        data, shares = Dataset.checked(names, X, y, groups, params)
        race = self._race(names, candidates)
        if sklearn_is_at_least(1, 7):  # GridSearchCV then weights its scores.
            config = replace(config, weighs_scores=frozenset(names))
        validation = CrossValidation(models, data, shares, config)
        table = replace(validation.run(race), candidate_params=candidates)
        self.multimetric_ = lists_metrics(self.scoring) or (
            callable(self.scoring) and list(table.metrics) != ["score"]
        )
        metric = self._raced_metric() or next(iter(table.metrics))
        if not self._report_failures(table, metric):
            # Fitting a candidate here raises its own error, with the traceback.
            self._refitted(models[names[0]], data, shares[names[0]])
            raise ValueError(
                f"All the candidates failed. {_first_error(table, metric)}"
            )
        self._check_refit(list(table.metrics))
        self._publish(table, validation.results, metric)
        if self.refit:
            start, name = time.perf_counter(), names[self.best_index_]
            self.best_estimator_ = self._refitted(
                models[name], data, shares[name], X, y
            )
            self.refit_time_ = time.perf_counter() - start
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def score(self, X: Data, y: Data = None, **params: Any) -> Any:
        """Return the refitted model's score on the raced metric.

        Parameters
        ----------
        X, y
            The rows to score.
        **params
            Metadata for the scorer, with metadata routing on.
        """
        if not (callable(self.refit) and getattr(self, "multimetric_", False)):
            return super().score(X, y, **params)
        routed = {}
        if params:
            routed = process_routing(self, "score", **params)["scorer"]["score"]
        scores = check_scoring(self.estimator, self.scoring)(
            self.best_estimator_, X, y, **routed
        )
        return scores[self._raced_metric() or next(iter(scores))]

    @property
    def set_callbacks(self) -> NoReturn:
        """Not available, since a race does not call scikit-learn's callbacks."""
        raise AttributeError(
            "RaceSearchCV does not support callbacks. For a bar, pass progress=True."
        )

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.target_tags = copy.copy(inner.target_tags)
        tags.input_tags = copy.copy(inner.input_tags)
        return tags

    def get_metadata_routing(self) -> Any:
        """Return the routing, in which the default splits take groups."""
        router = super().get_metadata_routing()
        if self.cv is None or isinstance(self.cv, Integral):
            mapping = MethodMapping().add(caller="fit", callee="split")
            router.add(splitter=GroupKFold(), method_mapping=mapping)
        return router

    def _config(self) -> FitConfig:
        check_choice("method", self.method, get_args(Method))
        if not (self.error_score == "raise" or is_number(self.error_score)):
            raise ValueError(
                f'error_score must be "raise" or a number; got {self.error_score!r}.'
            )
        config = FitConfig(
            scoring=self.scoring,
            cv=self.cv,
            n_splits=self.n_splits,
            test_size=self.test_size,
            random_state=self.random_state,
            n_jobs=self.n_jobs,
            method=self.method,
            may_stop=True,
            on_error="raise" if self.error_score == "raise" else "warn",
            cache_dir=self.cache_dir,
            progress=self.progress,
            caller="RaceSearchCV",
            scores_training_rows=bool(self.return_train_score),
        )
        if lists_metrics(self.scoring):
            self._check_refit(list(named_scorers(self.scoring)), is_several=True)
        return config

    def _check_refit(self, metrics: list[str], is_several: bool = False) -> None:
        if not (is_several or self.multimetric_):
            return
        if self.refit is not False and (
            self.refit is True or self._raced_metric() not in [None, *metrics]
        ):
            raise ValueError(
                f"With several metrics, refit must name one of {quoted(metrics, 10)}, "
                f"or be a callable or False; got {self.refit!r}."
            )

    def _raced_metric(self) -> str | None:
        """Return the metric that `refit` names, if there are several to choose from."""
        name = (
            self.refit.metric if isinstance(self.refit, PreferSimplest) else self.refit
        )
        has_one = isinstance(self.scoring, str | None) or (
            callable(self.scoring) and not getattr(self, "multimetric_", True)
        )
        return name if isinstance(name, str) and not has_one else None

    def _race(self, names: tuple[str, ...], candidates: list[dict[str, Any]]) -> Race:
        race, rule = Race(metric=self._raced_metric()), self.refit
        if not isinstance(rule, PreferSimplest):
            return race
        costs: Floats | None = None  # Times vary, and must not decide who stops.
        if rule.complexity != "fit_time":
            pairs = zip(names, candidates, strict=True)
            costs = np.array([cost_of(rule.complexity, *pair, None) for pair in pairs])
        return replace(race, margin=rule.margin, costs=costs)

    def _report_failures(self, table: ScoreTable, metric: str) -> bool:
        """Warn of the candidates that failed, and tell whether any is left."""
        if metric not in table.metrics:
            return any(
                np.isfinite(scored.scores).any() for scored in table.metrics.values()
            )
        standings = table.standings(metric)
        if len(standings.models) and len(standings.failed):
            warn(
                f"{count(len(standings.failed), 'candidate')} of {len(table.names):,} "
                f"failed: {quoted(table.names[i] for i in standings.failed)}. "
                f"{_first_error(table, metric)}",
                FitFailedWarning,
            )
        return bool(len(standings.models))

    def _publish(self, table: ScoreTable, results: FitResults, metric: str) -> None:
        """Set the attributes that follow from the scores."""
        keys = {name: name if self.multimetric_ else "score" for name in table.metrics}
        self.cv_results_ = cv_results(table, results, keys, metric)
        self.n_splits_ = len(table.design.ratios)
        if lists_metrics(self.scoring):
            self.scorer_ = named_scorers(self.scoring)
        else:
            self.scorer_ = check_scoring(self.estimator, self.scoring)
        analysis = self.comparison_ = None
        with suppress(ValueError):  # A search may well have one candidate.
            options = checked_options(table.names, method=self.method)
            analysis = Analysis(table, options, metric)
            self.comparison_ = Comparison(analysis)
        if self.verbose:
            n_fits, n_all = self.cv_results_["n_splits_run"].sum(), results.is_done.size
            raced = count(len(table.names), "candidate")
            print(f"Raced {raced} with {n_fits:,} of {n_all:,} fits")
        if self.refit or not self.multimetric_:
            self._choose(keys[metric], analysis)

    def _choose(self, key: str, analysis: Analysis | None) -> None:
        results = self.cv_results_
        index = int(results[f"rank_test_{key}"].argmin())
        if isinstance(self.refit, PreferSimplest):
            index = index if analysis is None else _simplest(self.refit, analysis)
        elif callable(self.refit):
            last = len(results["params"]) - 1
            index = check_count("The result of refit", self.refit(results), 0, last)
        elif analysis is not None:
            # Where means differ by rounding alone, the search agrees with its report.
            index = analysis.table.names.index(analysis.best)
        self.best_index_, self.best_params_ = index, results["params"][index]
        self.best_score_ = results[f"mean_test_{key}"][index]

    def _refitted(
        self, model: BaseEstimator, data: Dataset, share: Share, *given: Any
    ) -> BaseEstimator:
        """Fit a clone on all the rows, in the form that they were `given` in."""
        X, y = given or (data.X, data.y)
        names = [*share.sources, *(["groups"] if data.groups is not None else [])]
        required = (
            [] if is_routing_on() else [name for name in names if name != "groups"]
        )
        optional = [name for name in names if name not in required]
        routes, _ = model_routes(
            model,
            check_scoring(model, self.scoring),
            required,
            optional,
            "RaceSearchCV",
        )
        params = {argument: data.metadata[name] for argument, name in routes.items()}
        fitted = clone(model)
        fitted.fit(X, *([] if y is None else [y]), **params)
        return fitted


def _simplest(rule: PreferSimplest, analysis: Analysis) -> int:
    try:
        name = simplest(analysis, rule.complexity, rule.margin, rule.alpha)
    except ValueError as error:
        warn_of_fallback(error)
        name = analysis.best
    return analysis.table.names.index(name)


def _first_error(table: ScoreTable, metric: str) -> str:
    metric = metric if metric in table.metrics else next(iter(table.metrics))
    # An error that was raised says more than a score that is merely missing.
    messages = table.metrics[metric].messages.values()
    cause = next(iter(messages), table.cause(metric, 0, 0))
    return f"The first cause: {elide(cause, 500)}"
