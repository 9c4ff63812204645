"""A meta-estimator that gives a boosted model its own validation set."""

import copy
import warnings
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.utils import _safe_indexing, assert_all_finite, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from foldwise._design.splitters import choose_splitter
from foldwise._fitting.early_stopping import (
    VALIDATION_SETS,
    stops_early,
    validation_params,
    validation_weights,
)
from foldwise._notes import warn
from foldwise._utils.checks import is_number
from foldwise._utils.typing import Ints

Split = tuple[Ints, Ints]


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
        The share of the rows, or of the groups, to hold out. They are drawn at random,
        also from a time series. For a classifier, rows are stratified, and groups are
        drawn again if a side lacks the classes that it needs.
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

    The model's class weights, such as ``scale_pos_weight``, weight the validation
    rows too. Give CatBoost its ``cat_features`` as a tuple, because it cannot
    clone a list.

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
            Other arguments of the model's ``fit``, such as ``callbacks``. They are not
            split, and metadata routing does not carry them.

        Returns
        -------
        EarlyStopped
            The fitted estimator.
        """
        self._check(y, params)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        X, y, weights, groups = indexable(_indexable(X), _indexable(y), weights, groups)
        assert_all_finite(np.asarray(y), input_name="y")
        train, held = self._split(X, y, groups)
        held_weights = validation_weights(self.estimator, y, held, weights)
        if held_weights is not None and not held_weights.any():
            raise ValueError(
                "The validation rows all have a weight of zero. Leave out the rows or "
                "classes that have no weight."
            )
        model = clone(self.estimator)
        validation = _safe_indexing(X, held), _safe_indexing(y, held), held_weights
        given = validation_params(model, *validation, params) | params
        if weights is not None:
            given["sample_weight"] = weights[train]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            model.fit(_safe_indexing(X, train), _safe_indexing(y, train), **given)
        self.estimator_ = model
        return self

    def _split(self, X: Any, y: Any, groups: Any) -> Split:
        """Return the training rows and the validation rows."""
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
        splits = ((np.sort(a), np.sort(b)) for a, b in splitter.split(X, y, groups))
        if not is_classifier(self):
            return next(splits)
        check_classification_targets(y)
        return _with_classes_on_both_sides(splits, np.asarray(y))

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


def _with_classes_on_both_sides(splits: Iterable[Split], y: Any) -> Split:
    """Return the first split that trains on all classes, and validates on several."""
    n_classes, usable = len(np.unique(y)), None
    for train, held in splits:
        if len(np.unique(y[train])) == n_classes:
            if len(np.unique(y[held])) >= min(2, n_classes):
                return train, held
            usable = usable or (train, held)
    if usable is None:
        raise ValueError(
            "Each validation set that was drawn took a whole class from the training "
            "rows. Lower validation_fraction, or merge the rare classes."
        )
    warn(
        "The validation set of EarlyStopped has only one class, so the boosting may "
        "stop at once. Raise validation_fraction."
    )
    return usable


def _indexable(value: Any) -> Any:
    """Keep frames and sparse matrices, and turn other array-likes into arrays."""
    return value if hasattr(value, "shape") else np.asarray(value)
