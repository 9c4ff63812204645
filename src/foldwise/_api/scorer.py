"""The corrected t-test against a baseline, as a scikit-learn scorer."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise._comparison.comparison import Comparison, judge
from foldwise._evaluation.cross_validation import CrossValidation
from foldwise._fitting.data import Dataset
from foldwise._fitting.estimators import clones, is_routing_on
from foldwise._fitting.model import FitConfig
from foldwise._records.arguments import checked_options
from foldwise._utils.checks import check_choice
from foldwise._utils.messages import warn
from foldwise._utils.typing import Data, RandomStateLike
from foldwise._verdict.analysis import Analysis

Output = Literal["lower_bound", "t_stat"]
SplitTest = Literal["corrected", "by-row"]


class CorrectedTTestScorer(BaseEstimator):
    """A scorer that says how much an estimator is shown to gain over a baseline.

    In a search, make ``cv`` the single split ``[(rows, rows)]``, with
    ``rows = np.arange(len(y))``. A scorer is given only the test fold, and this one
    refits clones of the estimator and the baseline on repeated splits of what it is
    given. With ``cv=3`` it would tune on a third of the rows. It keeps no state.

    Parameters
    ----------
    baseline : estimator, optional
        The model to beat. By default, a dummy that predicts the prior or the mean.
    scoring : str, callable, list or dict, optional
        The metric, as in `compare_estimators`. Of several, the first is used.
    output : {"lower_bound", "t_stat"}, default="lower_bound"
        "lower_bound" is the one-sided ``1 - alpha`` lower confidence bound of the gain
        in the metric's units: above zero means significantly better. "t_stat" is the
        corrected t. It is a poor guide for tuning, because it rewards a tiny steady
        gain over a large one.
    cv, n_splits, test_size, random_state, alpha, n_jobs : optional
        As in `compare_estimators`.
    method : {"corrected", "by-row"}, default="corrected"
        The test that gives the bound, which no second test widens.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from foldwise import CorrectedTTestScorer
    >>> X, y = load_diabetes(return_X_y=True)
    >>> scorer = CorrectedTTestScorer(scoring="r2")
    >>> scorer
    CorrectedTTestScorer(scoring='r2')
    >>> round(scorer(Ridge(alpha=0.1), X, y), 1)
    0.4
    """

    def __init__(
        self,
        baseline: BaseEstimator | None = None,
        *,
        scoring: Any = None,
        output: Output = "lower_bound",
        cv: Any = None,
        n_splits: int | None = None,
        test_size: float | None = None,
        random_state: RandomStateLike = 0,
        alpha: float = 0.05,
        n_jobs: int | None = None,
        method: SplitTest = "corrected",
    ) -> None:
        self.baseline = baseline
        self.scoring = scoring
        self.output = output
        self.cv = cv
        self.n_splits = n_splits
        self.test_size = test_size
        self.random_state = random_state
        self.alpha = alpha
        self.n_jobs = n_jobs
        self.method = method

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle from an earlier release lacks the parameters that came later.
        super().__setstate__(vars(CorrectedTTestScorer()) | state)

    def __call__(self, estimator: BaseEstimator, X: Data, y: Data = None) -> float:
        """Return the lower bound of the gain over the baseline, or its t."""
        check_choice("output", self.output, get_args(Output))
        _warn_of_a_test_fold()
        (pair,) = self.compare(estimator, X, y).pairs
        return pair.t_stat if self.output == "t_stat" else pair.ci_low

    def compare(
        self,
        estimator: BaseEstimator,
        X: Data,
        y: Data = None,
        *,
        groups: ArrayLike | None = None,
        params: Mapping[str, Any] | None = None,
    ) -> Comparison:
        """Return the whole one-sided comparison of "estimator" with "baseline".

        Parameters
        ----------
        estimator : estimator
            The model, fitted or not. A search is run afresh within each split.
        X, y, groups, params
            As in `compare_estimators`. Of `params`, the default baseline is given the
            sample weights only.

        Returns
        -------
        Comparison
            Its one pair has the scorer's bound as ``ci_low``.
        """
        check_choice("method", self.method, get_args(SplitTest))
        baseline = _dummy_for(estimator) if self.baseline is None else self.baseline
        models = clones({"estimator": estimator, "baseline": baseline})
        options = checked_options(
            models, "baseline", self.alpha, "greater", method=self.method
        )
        config = FitConfig(
            scoring=self.scoring,
            # Copies, so that a RandomState gives every call the same splits.
            cv=copy.deepcopy(self.cv) if hasattr(self.cv, "split") else self.cv,
            n_splits=self.n_splits,
            test_size=self.test_size,
            random_state=copy.deepcopy(self.random_state),
            n_jobs=self.n_jobs,
            method=self.method,
            weights_only=("baseline",) if self.baseline is None else (),
        )
        data, shares = Dataset.checked(models, X, y, groups, params)
        table = CrossValidation(models, data, shares, config).run()
        return judge(Analysis(table, options))


def _warn_of_a_test_fold() -> None:
    """Warn if scikit-learn's cross-validation is handing over only some of its rows."""
    # A scorer is told nothing of the split, so only its caller's frame has it.
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "_fit_and_score":
        frame = frame.f_back
    split = frame.f_locals if frame else {}
    if len(np.setdiff1d(split.get("train", []), split.get("test", []))):
        warn(
            "CorrectedTTestScorer refits on the test fold alone, so it ignores the "
            "other rows.\nPass cv=[(rows, rows)], with rows = np.arange(len(y))."
        )


def _dummy_for(estimator: BaseEstimator) -> BaseEstimator:
    if is_classifier(estimator):
        dummy = DummyClassifier(strategy="prior")
    elif is_regressor(estimator):
        dummy = DummyRegressor(strategy="mean")
    else:
        raise ValueError(
            "baseline=None works for classifiers and regressors only. Pass a baseline "
            f"to compare {type(estimator).__name__} with."
        )
    if is_routing_on():
        # The baseline's own score is weighted exactly if the estimator's is.
        weights = get_routing_for_object(estimator).consumes("score", ["sample_weight"])
        dummy.set_fit_request(sample_weight=True)
        dummy.set_score_request(sample_weight=bool(weights))
    return dummy
