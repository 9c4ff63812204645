"""A meta-estimator that gives a boosted model its own validation set."""

import copy
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, _safe_indexing, assert_all_finite, get_tags, indexable
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from foldwise._fitting.early_stopping import (
    VALIDATION_SETS,
    is_sampler,
    stops_early,
    validation_params,
    validation_weights,
)
from foldwise._fitting.estimators import explaining_clone_errors, innermost_step
from foldwise._fitting.sharing import is_skipped
from foldwise._splits import choose_splitter
from foldwise._utils.checks import is_number
from foldwise._utils.messages import warn
from foldwise._utils.typing import Data, Ints, RandomStateLike

Split = tuple[Ints, Ints]
# The libraries' names for the queries of a ranker, and for each row's starting score.
_QUERIES = ("group", "group_id", "qid")
_OFFSETS = ("base_margin", "baseline", "init_score")


def _estimator_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


class EarlyStopped(MetaEstimatorMixin, BaseEstimator):
    """Stop boosting early, on a part of the rows that ``fit`` is given.

    A fixed ``eval_set`` cannot serve in cross-validation, because its rows are also
    training or test rows. This estimator holds out a new validation set in each fit.
    It may be a pipeline's last step, or wrap a whole pipeline. A pipeline with a
    sampler must be wrapped whole, so that the rows are held out before resampling.

    Parameters
    ----------
    estimator : estimator
        A model of LightGBM, XGBoost or CatBoost, or from scikit-learn 1.7 a histogram
        boosting model, or a pipeline that ends in such a model. The model's early
        stopping must be switched on, as with ``early_stopping_rounds=20``, and it
        keeps that patience. Rankers are not supported.
    validation_fraction : float, default=0.1
        The share of the rows, or of the groups, to hold out. They are drawn at random,
        also from a time series. For a classifier, rows are stratified, and groups are
        drawn again if a side lacks the classes that it needs.
    random_state : int, RandomState or None, default=0
        Seeds the choice of the validation set.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model or pipeline. It is not refitted on the validation rows.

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
        estimator: BaseEstimator,
        *,
        validation_fraction: float = 0.1,
        random_state: RandomStateLike = 0,
    ) -> None:
        self.estimator = estimator
        self.validation_fraction = validation_fraction
        self.random_state = random_state

    def fit(
        self,
        X: Data,
        y: Data,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Hold out a validation set, and fit the model on the other rows.

        Parameters
        ----------
        X, y
            The rows and their targets.
        sample_weight : array-like of shape (n_samples,), optional
            The weights, which the validation rows keep too. In a pipeline, only the
            last step gets them.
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
        self._check(y, sample_weight, params)
        weights = None if sample_weight is None else np.asarray(sample_weight)
        X, y, weights, groups = indexable(_indexable(X), _indexable(y), weights, groups)
        assert_all_finite(np.asarray(y), input_name="y")
        train, held = self._split(X, y, groups)
        with explaining_clone_errors():
            estimator = clone(self.estimator)
        X_train, y_train = _safe_indexing(X, train), _safe_indexing(y, train)
        X_held, y_held = _safe_indexing(X, held), _safe_indexing(y, held)
        # A pipeline's own fit would not transform the validation rows.
        for step in _leading_steps(estimator):
            if is_sampler(step):
                X_train, y_train = step.fit_resample(X_train, y_train)
            else:
                X_train = _fit_transform(step, X_train, y_train)
                X_held = step.transform(X_held)
        model = innermost_step(estimator)
        held_weights = validation_weights(
            model, y_train, y_held, None if weights is None else weights[held]
        )
        if held_weights is not None and not held_weights.any():
            raise ValueError(
                "The validation rows all have a weight of zero. Leave out the rows or "
                "classes that have no weight."
            )
        given = validation_params(model, X_held, y_held, held_weights, params) | params
        if weights is not None:
            given["sample_weight"] = weights[train]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The argument 'eval_set' is deprecated")
            model.fit(X_train, y_train, **given)
        self.estimator_ = estimator
        return self

    def _split(self, X: Data, y: Data, groups: Data) -> Split:
        """Return the training rows and the validation rows."""
        splitter = choose_splitter(
            X,
            y,
            groups,
            classifies=is_classifier(self),
            test_size=self.validation_fraction,
            random_state=self.random_state,
        )
        splits = ((np.sort(a), np.sort(b)) for a, b in splitter.split(X, y, groups))
        if not is_classifier(self):
            return next(splits)
        check_classification_targets(y)
        return _with_classes_on_both_sides(splits, np.asarray(y))

    def _check(self, y: Data, weights: Data, params: dict[str, Any]) -> None:
        fraction = self.validation_fraction
        if not (is_number(fraction) and 0 < fraction < 1):
            raise ValueError(
                f"validation_fraction must be between 0 and 1; got {fraction!r}."
            )
        _check_model(innermost_step(self.estimator), params)
        _check_params(params)
        if weights is not None and any(map(is_sampler, _leading_steps(self.estimator))):
            raise ValueError(
                "sample_weight cannot follow the rows through a sampler. Leave out "
                "the weights or the sampler."
            )
        if y is None:
            raise ValueError(
                "EarlyStopped requires y to be passed, but the target y is None."
            )

    def predict(self, X: Data) -> Any:
        """Return the model's predictions for the rows `X`."""
        return self._fitted.predict(X)

    @available_if(_estimator_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Data) -> Any:
        """Return the model's probabilities for the rows `X`."""
        return self._fitted.predict_proba(X)

    @available_if(_estimator_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Data) -> Any:
        """Return the model's decision values for the rows `X`."""
        return self._fitted.decision_function(X)

    def score(self, X: Data, y: Data, sample_weight: ArrayLike | None = None) -> Any:
        """Return the model's own score on the rows `X` and the targets `y`."""
        if sample_weight is None:
            return self._fitted.score(X, y)
        own_score = innermost_step(self._fitted).score
        if "sample_weight" in inspect.signature(own_score).parameters:
            # The weights were requested from this estimator, and not from a step.
            with config_context(enable_metadata_routing=False):
                return self._fitted.score(X, y, sample_weight=sample_weight)
        # CatBoost's score is one of these two, but takes no weights.
        metric = accuracy_score if is_classifier(self) else r2_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    @property
    def _fitted(self) -> BaseEstimator:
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

    def __sklearn_tags__(self) -> Tags:
        return copy.deepcopy(get_tags(self.estimator))

    def __sklearn_clone__(self) -> Any:
        with explaining_clone_errors():
            return super().__sklearn_clone__()


def _check_model(model: BaseEstimator, params: dict[str, Any]) -> None:
    name = type(model).__name__
    if not any(has_fit_parameter(model, key) for key in VALIDATION_SETS):
        raise TypeError(
            f"{name}.fit takes no validation set. EarlyStopped is for LightGBM, "
            "XGBoost, CatBoost, and histogram boosting from scikit-learn 1.7, alone or "
            "as the last step of a pipeline."
        )
    if any(has_fit_parameter(model, key) for key in _QUERIES):
        raise TypeError(
            f"EarlyStopped cannot split the queries of a ranker such as {name}. Leave "
            "EarlyStopped out, and give the ranker an eval_set of separate queries."
        )
    if not stops_early(model, params):
        raise ValueError(
            f"{name} has no early stopping switched on. Give it "
            "early_stopping_rounds=20, say, or for histogram boosting "
            "early_stopping=True."
        )


def _check_params(params: dict[str, Any]) -> None:
    for key, value in params.items():
        if key in VALIDATION_SETS:
            raise ValueError(f"EarlyStopped makes the validation set. Leave out {key}.")
        if key in _OFFSETS and value is not None:
            raise ValueError(
                f"EarlyStopped cannot split {key} between the training and validation "
                "rows. Make it a column of X. For an exposure, divide y by it and "
                "pass it as sample_weight."
            )
        if "__" in key:
            raise ValueError(
                "EarlyStopped passes arguments to the boosted model only. Leave out "
                f"{key}, or give it without the step's name if it is for that model."
            )


def _leading_steps(estimator: BaseEstimator) -> Iterator[Any]:
    """Yield the transformers and samplers before the last step of nested pipelines."""
    while isinstance(estimator, Pipeline) and estimator.steps:
        *leading, estimator = (step for _, step in estimator.steps)
        yield from (step for step in leading if not is_skipped(step))


def _fit_transform(step: BaseEstimator, X: Data, y: Data) -> Data:
    # fit_transform may differ from fit and transform, as it does in TargetEncoder.
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y)
    return step.fit(X, y).transform(X)


def _with_classes_on_both_sides(splits: Iterable[Split], y: Data) -> Split:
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


def _indexable(value: Any) -> Data:
    """Keep frames and sparse matrices, and turn other array-likes into arrays."""
    return value if hasattr(value, "shape") else np.asarray(value)
