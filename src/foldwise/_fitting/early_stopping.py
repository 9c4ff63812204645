"""What the boosting libraries call early stopping and a validation set."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import has_fit_parameter

from foldwise._utils.typing import Ints

VALIDATION_SETS = ("X_val", "eval_X", "eval_set")
SWITCHES = (
    "early_stopping",
    "early_stopping_round",
    "early_stopping_rounds",
    "od_pval",
    "od_wait",
)
# LightGBM has several names for each of these.
_BALANCING = ("is_unbalance", "unbalance", "unbalanced_sets")
_BAGGING = ("bagging_fraction", "bagging", "sub_row", "subsample")
_OBJECTIVE = ("objective", "objective_type", "app", "application", "loss")
_ONE_VERSUS_ALL = ("multiclassova", "multiclass_ova", "ova", "ovr")
ADVICE = (
    "Wrap the model in foldwise.EarlyStopped, which holds a validation set out of each "
    "split's training rows."
)


def stops_early(estimator: Any, params: Mapping[str, Any]) -> bool:
    """Tell whether the estimator, or `params` for its fit, switch early stopping on."""
    settings = estimator.get_params(deep=False) | dict(params)
    switches = [settings.get(key) for key in SWITCHES]
    # In LightGBM this name is a switch, but in histogram boosting only the patience.
    if "early_stopping" not in settings:
        switches.append(settings.get("n_iter_no_change"))
    return (
        any(value not in (None, "auto") and value > 0 for value in switches)
        or any(map(is_stopping_callback, settings.get("callbacks") or ()))
        or settings.get("od_type") == "Iter"  # CatBoost then has a default patience.
    )


def is_stopping_callback(value: object) -> bool:
    """Tell whether this is a callback of LightGBM or XGBoost that stops early."""
    return "EarlyStopping" in type(value).__name__


def validation_weights(estimator: Any, y_train: Any, y_held: Any, weights: Any) -> Any:
    """Return the held-out rows' `weights`, times the model's emphasis on their class.

    Most libraries apply that emphasis to the training loss alone. An unweighted
    validation loss may then rise from the first round on.
    """
    # CatBoost applies its class weights to the validation rows itself.
    is_catboost = has_fit_parameter(estimator, "cat_features")
    if is_catboost or not is_classifier(estimator) or np.size(y_held) != len(y_held):
        return weights
    classes, codes = np.unique(np.ravel(y_train), return_inverse=True)
    factors = _class_emphasis(estimator, codes)
    if (factors == 1).all():
        return weights
    emphasis = factors[np.searchsorted(classes, np.ravel(y_held))]
    return emphasis if weights is None else emphasis * weights


def _class_emphasis(estimator: Any, codes: Ints) -> Any:
    """Return each class's factor in the loss, given the training rows' classes."""
    settings, counts = estimator.get_params(), np.bincount(codes)
    if has_fit_parameter(estimator, "X_val"):  # Histogram boosting.
        classes = np.arange(len(counts))
        return compute_class_weight(settings["class_weight"], classes=classes, y=codes)
    # LightGBM's class_weight is left to eval_class_weight, in validation_params. Its
    # other settings, and XGBoost's, apply only to a loss between two classes.
    is_balanced = any(settings.get(key) for key in _BALANCING)
    factors = counts.max() / counts if is_balanced else np.ones(len(counts))
    if any(settings.get(key) in _ONE_VERSUS_ALL for key in _OBJECTIVE):
        return factors
    if len(counts) != 2:
        return np.ones(len(counts))
    factors[1] *= settings.get("scale_pos_weight") or 1
    if settings.get("bagging_freq") or settings.get("subsample_freq"):
        for code, side in enumerate(("neg", "pos")):
            shares = (settings.get(f"{side}_{name}") for name in _BAGGING)
            factors[code] *= next(filter(None, shares), 1)
    return factors


def validation_params(
    estimator: Any, X: Any, y: Any, weights: Any, params: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the arguments that hand a validation set to the estimator's ``fit``."""
    if has_fit_parameter(estimator, "X_val"):  # Histogram boosting.
        return {"X_val": X, "y_val": y, "sample_weight_val": weights}
    settings = estimator.get_params() | dict(params)
    if has_fit_parameter(estimator, "cat_features") and weights is not None:
        # CatBoost takes weights in a pool only, which must know the kinds of columns.
        kinds = (f"{kind}_features" for kind in ("cat", "text", "embedding"))
        columns = {key: settings.get(key) for key in kinds}
        pool = sys.modules["catboost"].Pool(X, y, weight=weights, **columns)
        return {"eval_set": pool}
    # LightGBM 4.7 prefers eval_X and eval_y, but it misreads the classes in eval_y
    # unless they are 0, 1, and so on.
    found: dict[str, Any] = {"eval_set": [(X, y)]}
    weighted = None if weights is None else [weights]
    if has_fit_parameter(estimator, "sample_weight_eval_set"):  # XGBoost.
        return found | {"sample_weight_eval_set": weighted, "verbose": False}
    if weighted:
        found["eval_sample_weight"] = weighted
    if has_fit_parameter(estimator, "eval_class_weight"):
        found["eval_class_weight"] = [settings["class_weight"]]
    return found


def is_sampler(step: object) -> bool:
    """Tell whether a pipeline's step changes the rows, as imbalanced-learn's do."""
    return hasattr(step, "fit_resample")


def is_early_stopped(estimator: Any) -> bool:
    """Tell whether this is an EarlyStopped, which this layer may not import."""
    return any(base.__name__ == "EarlyStopped" for base in type(estimator).__mro__)
