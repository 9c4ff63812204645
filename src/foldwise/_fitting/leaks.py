"""Checks that a model's validation set shares no rows or groups with its other data."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import has_fit_parameter

from foldwise._fitting.data import Dataset, Share
from foldwise._fitting.early_stopping import (
    ADVICE,
    SWITCHES,
    VALIDATION_SETS,
    is_early_stopped,
    stops_early,
)
from foldwise._notes import Note
from foldwise._utils.estimators import components, innermost_step, is_routing_on

# A table that was taken from another has few rows that the other lacks. It counts as
# taken if it has fewer than fresh data would, by this share and by this many standard
# errors.
_SHORTFALL, _STANDARD_ERRORS = 0.2, 4.5
_ROUTING = "sklearn.set_config(enable_metadata_routing=True)"
_FIXED_SET = Note(
    "remark",
    "A model stops on a fixed validation set. If that was made from rows of X, the "
    "comparison is unfair.",
    ADVICE,
)
GROUPS_WITHHELD = Note(
    "caution",
    "Without metadata routing, a search gives EarlyStopped no groups. Its validation "
    "set then shares groups with its training rows, so it may stop too late.",
    f"Call {_ROUTING} and fit the search again, or use RaceSearchCV.",
)


class _Validation(NamedTuple):
    """An argument of ``fit``, its key in the metadata, and the model's X."""

    argument: str
    key: str
    features: int
    stops_on_last_set: bool


def check_validation_sets(
    estimators: Mapping[str, Any], data: Dataset, shares: Mapping[str, Share]
) -> list[Note]:
    """Refuse a fixed validation set with rows of X, and remark on any other.

    Rows that were transformed, or put into a CatBoost pool, cannot be recognised.
    """
    # Comparing rows is slow, so a set that many models share is checked once.
    in_use = dict.fromkeys(
        validation
        for name, estimator in estimators.items()
        for validation in _validations(estimator, data, shares[name])
    )
    for argument, key, features, stops_on_last_set in in_use:
        sets = list(_features_in(argument, data.metadata[key]))
        deciding = sets[-1:] if stops_on_last_set else sets
        if any(_share_rows(rows, data.features[features]) for rows in deciding):
            raise ValueError(
                f"The {argument} in params holds rows of X, so a model would stop on "
                f"rows that it trains on or is tested on. {ADVICE}"
            )
    return [_FIXED_SET] if in_use else []


def _validations(estimator: Any, data: Dataset, share: Share) -> list[_Validation]:
    """Return the validation sets in `share` that change what the estimator learns."""
    keys = {name.rpartition("__")[2]: key for name, key in share.sources.items()}
    given = {argument: data.metadata[key] for argument, key in keys.items()}
    arguments = keys.keys() & VALIDATION_SETS
    if not (arguments and any(_uses_it(part, given) for part in _parts(estimator))):
        return []
    # XGBoost stops on its last set, and only watches the others.
    is_xgboost = all(
        has_fit_parameter(part, "sample_weight_eval_set")
        for part in _parts(estimator)
        if has_fit_parameter(part, "eval_set")
    )
    return [_Validation(a, keys[a], share.features, is_xgboost) for a in arguments]


def remarks_on_search(search: Any) -> list[Note]:
    """Remark on a fitted search that cannot have run without a fixed validation set."""
    parts = list(_parts(search))
    is_fixed = (
        any(has_fit_parameter(part, "eval_set") for part in parts)
        and any(_stops(part, {}) for part in parts)
        and not holds_early_stopped(search)
    )
    return [_FIXED_SET] if is_fixed else []


def check_groups_arrive(name: str, estimator: Any) -> None:
    """Refuse an EarlyStopped that the groups cannot reach."""
    estimator = innermost_step(estimator)
    if is_early_stopped(estimator) or not holds_early_stopped(estimator):
        return
    if not any(map(is_early_stopped, components(estimator))):
        # Routing looks at a search's estimator, and not at its grid.
        remedy = "Give it a search of its own, as that search's estimator."
    elif is_routing_on():
        return
    else:
        remedy = f"Call {_ROUTING}."
    raise ValueError(
        f"The groups cannot reach the EarlyStopped within {name!r}, so its validation "
        f"set would share groups with its training rows. {remedy}"
    )


def holds_early_stopped(estimator: Any) -> bool:
    """Tell whether an estimator is or holds an EarlyStopped, if only in a grid."""
    return any(map(is_early_stopped, _parts(estimator)))


def _parts(value: Any) -> Iterator[Any]:
    """Yield each estimator and each dict within `value`, those of a grid too."""
    inner = value if isinstance(value, list | tuple) else ()
    if isinstance(value, Mapping):
        yield value
        inner = list(value.values())
    elif hasattr(value, "get_params") and not isinstance(value, type):
        yield value
        inner = list(value.get_params(deep=False).values())
    for each in inner:
        yield from _parts(each)


def _uses_it(part: Any, params: Mapping[str, Any]) -> bool:
    """Tell whether a validation set changes the model, and is not merely watched."""
    if has_fit_parameter(part, "use_best_model"):  # CatBoost's default is True.
        settings = part.get_params() | dict(params)
        if settings.get("use_best_model", True):
            return True
    return _stops(part, params)


def _stops(part: Any, params: Mapping[str, Any]) -> bool:
    """Tell whether an estimator, or a grid, switches early stopping on."""
    if not isinstance(part, Mapping):
        return stops_early(part, params)
    return any(
        not isinstance(values, list | tuple) or any(values)
        for key, values in part.items()
        if str(key).rpartition("__")[2] in SWITCHES
    )


def _features_in(key: str, value: Any) -> Iterator[Any]:
    """Yield the X of each validation set in this argument of ``fit``."""
    if key == "eval_set":
        pairs = value if isinstance(value, list) else [value]
        yield from (pair[0] for pair in pairs if isinstance(pair, list | tuple))
    else:
        yield from value if isinstance(value, tuple) else [value]


def _share_rows(rows: Any, X: Any) -> bool:
    """Tell whether either table was largely taken from the other."""
    columns = getattr(X, "shape", ())[1:]
    if not columns or np.shape(rows)[1:] != columns:
        return False
    a, b = _row_keys(rows), _row_keys(X)
    return a == b or _are_among(a, b) or _are_among(b, a)


def _are_among(keys: list[Any], others: list[Any]) -> bool:
    # The share of the others that occur once is Good and Turing's estimate of how often
    # a new row is unlike them all. Its variance is Esty's (Annals of Statistics, 1983).
    known, n = Counter(others), len(others)
    occurring = Counter(known.values())
    expected = occurring[1] / n
    spread = expected * (1 - expected)
    error = np.sqrt((spread + 2 * occurring[2] / n) / n + spread / len(keys))
    shortfall = expected - np.mean([key not in known for key in keys])
    return bool(shortfall > max(_SHORTFALL * expected, _STANDARD_ERRORS * error))


def _row_keys(X: Any) -> list[Any]:
    """Return a key for each row, which equal rows share in single precision too."""
    if sparse.issparse(X):
        # With such irregular weights, different rows hardly ever have equal sums.
        weights = np.cos(np.arange(X.shape[1]))
        return list(sparse.csr_array(X, dtype=np.float32) @ weights)
    rows = np.asarray(X)
    if rows.dtype.kind in "biuf":
        rows = rows.astype(np.float32)
    return [hash(repr(row.tolist())) for row in rows]
