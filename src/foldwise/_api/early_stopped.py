"""A meta-estimator that gives a boosted model its own validation set."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import _safe_indexing, assert_all_finite, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from foldwise._design.splitters import choose_splitter
from foldwise._fitting.early_stopping import (
    VALIDATION_SETS,
    stops_early,
    validation_params,
)
from foldwise._utils.checks import is_number


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class EarlyStopped(MetaEstimatorMixin, BaseEstimator):
    """Stop boosting early, on a part of the rows that ``fit`` is given.

    A fixed ``eval_set`` cannot serve in cross-validation, because its rows are also
    training or test rows. This estimator holds out a new validation set in each fit.
    As a pipeline's last step it sees the transformed rows.

    Parameters
    ----------
    estimator : estimator
        A model of LightGBM, XGBoost or CatBoost, or from scikit-learn 1.7 a histogram
        boosting model. Its early stopping must be switched on, as with
        ``early_stopping_rounds=20``, and it keeps that patience.
    validation_fraction : float, default=0.1
        The share of the rows, or of the groups, to hold out. Rows are stratified for a
        classifier.
    random_state : int, RandomState or None, default=0
        Seeds the choice of the validation set.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model. It is not refitted on the validation rows.

    Notes
    -----
    `compare_estimators` and `RaceSearchCV` pass their groups on. ``GridSearchCV`` does
    so only with metadata routing on. With routing, request weights from this estimator
    itself, with ``set_fit_request(sample_weight=True)``.

    Examples
    --------
    >>> from lightgbm import LGBMRegressor
    >>> from sklearn.datasets import load_diabetes
    >>> from foldwise import EarlyStopped
    >>> boosting = LGBMRegressor(n_estimators=1000, early_stopping_round=10, verbose=-1)
    >>> model = EarlyStopped(boosting).fit(*load_diabetes(return_X_y=True))
    >>> model.estimator_.best_iteration_ < 100
    True
    """

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        estimator: Any,
        *,
        validation_fraction: float = 0.1,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.estimator = estimator
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        **params: Any,
    ) -> Self:
        """Hold out a validation set, and fit the model on the other rows.

        Parameters
        ----------
        X, y
            The rows and their targets.
        sample_weight : array-like of shape (n_samples,), optional
            The weights, which the validation rows keep too.
        groups : array-like of shape (n_samples,), optional
            Each group stays on one side of the split.
        **params
            Other arguments of the model's ``fit``, such as ``callbacks``.

        Returns
        -------
        EarlyStopped
            The fitted estimator.
        """
        self._check(y, params)
        data = [_indexable(value) for value in (X, y, sample_weight)]
        X, y, _, groups = indexable(*data, groups)
        assert_all_finite(np.asarray(y), input_name="y")
        splitter = choose_splitter(
            X,
            y,
            groups,
            classifies=is_classifier(self),
            cv=None,
            n_splits=None,
            test_size=self.validation_fraction,
            random_state=self.random_state,
        )
        (X, y, weights), held_out = (
            [
                None if each is None else _safe_indexing(each, np.sort(rows))
                for each in data
            ]
            for rows in next(splitter.split(X, y, groups))
        )
        X_held, y_held, weights_held = held_out
        if weights is not None and not np.any(weights_held):
            raise ValueError(
                "The validation rows all have a weight of zero. Leave out the rows or "
                "classes that have no weight."
            )
        model = clone(self.estimator)
        given = validation_params(model, X_held, y_held, weights_held, params) | params
        if weights is not None:
            given["sample_weight"] = weights
        model.fit(X, y, **given)
        self.estimator_ = model
        return self

    def _check(self, y: Any, params: dict[str, Any]) -> None:
        name, fraction = type(self.estimator).__name__, self.validation_fraction
        if not (is_number(fraction) and 0 < fraction < 1):
            raise ValueError(
                f"validation_fraction must be between 0 and 1; got {fraction!r}."
            )
        if not any(has_fit_parameter(self.estimator, key) for key in VALIDATION_SETS):
            raise TypeError(
                f"{name}.fit takes no validation set. EarlyStopped is for LightGBM, "
                "XGBoost, CatBoost, and histogram boosting from scikit-learn 1.7. In a "
                "pipeline, wrap the last step only."
            )
        if not stops_early(self.estimator, params):
            raise ValueError(
                f"{name} has no early stopping switched on. Give it "
                "early_stopping_rounds=20, say, or for histogram boosting "
                "early_stopping=True."
            )
        if given := params.keys() & VALIDATION_SETS:
            raise ValueError(
                f"EarlyStopped makes the validation set. Leave out {given.pop()}."
            )
        if y is None:
            raise ValueError(
                "EarlyStopped requires y to be passed, but the target y is None."
            )

    def predict(self, X: Any) -> Any:
        """Return the model's predictions for the rows `X`."""
        return self._fitted.predict(X)

    @available_if(_estimator_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Return the model's probabilities for the rows `X`."""
        return self._fitted.predict_proba(X)

    @available_if(_estimator_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """Return the model's decision values for the rows `X`."""
        return self._fitted.decision_function(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return the model's own score on the rows `X` and the targets `y`."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self._fitted.score(X, y, **weights)

    @property
    def _fitted(self) -> Any:
        check_is_fitted(self)
        return self.estimator_

    @property
    def classes_(self) -> Any:
        """The model's classes."""
        return self.estimator_.classes_

    @property
    def n_features_in_(self) -> Any:
        """The number of the model's features."""
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Any:
        """The names of the model's features."""
        return self.estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        return copy.deepcopy(get_tags(self.estimator))


def _indexable(value: Any) -> Any:
    """Keep frames and sparse matrices, and turn other array-likes into arrays."""
    if value is None or hasattr(value, "shape"):
        return indexable(value)[0]
    return np.asarray(value)
