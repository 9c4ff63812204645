"""What the boosting libraries call early stopping and a validation set."""

import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from foldwise._fitting.data import Dataset
from foldwise._utils.estimators import components, is_routing_on

VALIDATION_SETS = ("X_val", "eval_X", "eval_set")
_SWITCHES = (
    "early_stopping",
    "early_stopping_round",
    "early_stopping_rounds",
    "od_pval",
    "od_wait",
)
# Validation rows are taken for rows of X if this share more of them is found in X than
# its own repeated rows would explain.
_BEYOND_CHANCE = 0.2
ADVICE = (
    "Wrap the model in foldwise.EarlyStopped, which holds a validation set out of each "
    "split's training rows."
)


def stops_early(estimator: Any, params: Mapping[str, Any]) -> bool:
    """Tell whether the estimator, or `params` for its fit, switch early stopping on."""
    settings = estimator.get_params(deep=False) | dict(params)
    switches = [settings.get(key) for key in _SWITCHES]
    if (
        "early_stopping" not in settings
    ):  # Here it is LightGBM's, and not scikit-learn's.
        switches.append(settings.get("n_iter_no_change"))
    callbacks = (
        type(callback).__name__ for callback in settings.get("callbacks") or ()
    )
    is_on = (value not in (None, "auto") and value > 0 for value in switches)
    return any(is_on) or any("EarlyStopping" in name for name in callbacks)


def validation_params(
    estimator: Any, X: Any, y: Any, weights: Any, params: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the arguments that hand a validation set to the estimator's ``fit``."""
    weighted = None if weights is None else [weights]
    if has_fit_parameter(estimator, "X_val"):  # Histogram boosting.
        return {"X_val": X, "y_val": y, "sample_weight_val": weights}
    if has_fit_parameter(estimator, "eval_X"):  # LightGBM, from 4.7.
        return {"eval_X": (X,), "eval_y": (y,), "eval_sample_weight": weighted}
    found: dict[str, Any] = {"eval_set": [(X, y)]}
    if has_fit_parameter(estimator, "sample_weight_eval_set"):  # XGBoost.
        return found | {"sample_weight_eval_set": weighted, "verbose": False}
    if weights is None:
        return found
    if not has_fit_parameter(estimator, "cat_features"):
        return found | {"eval_sample_weight": weighted}
    # CatBoost takes weights in a pool only, which must know the kinds of its columns.
    settings = estimator.get_params() | dict(params)
    kinds = {
        f"{k}_features": settings.get(f"{k}_features")
        for k in ("cat", "text", "embedding")
    }
    return {"eval_set": sys.modules["catboost"].Pool(X, y, weight=weights, **kinds)}


def check_no_leak(estimators: Mapping[str, Any], data: Dataset) -> None:
    """Refuse early stopping on rows that the model trains on, or on their groups."""
    given = {key.rpartition("__")[2].rstrip("'"): v for key, v in data.metadata.items()}
    parts = (part for each in estimators.values() for part in components(each))
    keys = given.keys() & VALIDATION_SETS
    if keys and any(stops_early(part, given) for part in parts):
        for key in keys:
            if any(_are_rows_of(_rows_in(given[key]), X) for X in data.features):
                raise ValueError(
                    f"The {key} in params holds rows of X, so a model would stop on "
                    f"rows that it trains on or is tested on. {ADVICE}"
                )
    if data.groups is not None and not is_routing_on():
        for name, estimator in estimators.items():
            if _hides_early_stopped(estimator):
                raise ValueError(
                    f"The groups cannot reach the EarlyStopped within {name!r}, so its "
                    "validation set would share groups with its training rows. Call "
                    "sklearn.set_config(enable_metadata_routing=True)."
                )


def _hides_early_stopped(estimator: Any) -> bool:
    """Tell whether an EarlyStopped lies within something other than pipelines."""
    while isinstance(estimator, Pipeline) and estimator.steps:
        estimator = estimator.steps[-1][1]
    _, *inner = components(estimator)
    return any(type(part).__name__ == "EarlyStopped" for part in inner)


def _rows_in(validation: Any) -> Any:
    """Return the first X of a value such as ``[(X, y)]``."""
    while isinstance(validation, list | tuple) and validation:
        validation = validation[0]
    return validation


def _are_rows_of(rows: Any, X: Any) -> bool:
    if (
        not hasattr(X, "shape")
        or getattr(rows, "shape", ())[1:] != X.shape[1:]
        or not X.shape[1:]
    ):
        return False
    known, keys = Counter(_row_keys(X)), _row_keys(rows)
    # A new row equals a known one about as often as the known rows repeat each other.
    by_chance = 1 - list(known.values()).count(1) / known.total()
    return bool(np.mean([key in known for key in keys]) > by_chance + _BEYOND_CHANCE)


def _row_keys(X: Any) -> list[Any]:
    if sparse.issparse(X):
        return list(sparse.csr_array(X) @ np.cos(np.arange(X.shape[1])))
    return [hash(repr(row.tolist())) for row in np.asarray(X)]
