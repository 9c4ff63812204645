"""Early stopping in the boosting libraries, and checks that it leaks no rows."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import has_fit_parameter

from foldwise._fitting.data import Dataset, Share
from foldwise._fitting.estimators import (
    components,
    innermost_step,
    is_early_stopped,
    is_estimator,
    is_routing_on,
)
from foldwise._utils.messages import Note
from foldwise._utils.typing import Data, Ints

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


def stops_early(estimator: BaseEstimator, params: Mapping[str, Any]) -> bool:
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


def validation_weights(
    estimator: BaseEstimator, y_train: Data, y_held: Data, weights: Data
) -> Any:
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


def _class_emphasis(estimator: BaseEstimator, codes: Ints) -> Any:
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
    estimator: BaseEstimator, X: Data, y: Data, weights: Data, params: Mapping[str, Any]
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
    arguments: dict[str, Any] = {"eval_set": [(X, y)]}
    weighted = None if weights is None else [weights]
    if has_fit_parameter(estimator, "sample_weight_eval_set"):  # XGBoost.
        return arguments | {"sample_weight_eval_set": weighted, "verbose": False}
    if weighted:
        arguments["eval_sample_weight"] = weighted
    if has_fit_parameter(estimator, "eval_class_weight"):
        arguments["eval_class_weight"] = [settings["class_weight"]]
    return arguments


def is_sampler(step: object) -> bool:
    """Tell whether a pipeline's step changes the rows, as imbalanced-learn's do."""
    return hasattr(step, "fit_resample")


# Two tables overlap if one has more rows of the other than fresh data would. The excess
# must be this share of its rows, and this many standard errors.
_LEAST_EXCESS, _STANDARD_ERRORS = 0.01, 4.5
# Where rows often repeat, a shift in the data changes their share of repeats too.
_ALLOWANCE_FOR_SHIFT = 0.2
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
    """An argument of ``fit``, its key in the metadata, and the model's X.

    `deciding` has the positions of the sets that the model stops on, or None for all.
    """

    argument: str
    key: str
    features: int
    deciding: frozenset[int] | None


def check_validation_sets(
    estimators: Mapping[str, BaseEstimator], data: Dataset, shares: Mapping[str, Share]
) -> list[Note]:
    """Refuse a fixed validation set with rows of X, and remark on any other.

    Rows that were transformed, or put into a CatBoost pool, cannot be recognised.
    """
    for estimator in estimators.values():
        _check_samplers(estimator)
    # Comparing rows is slow, so a set that many models share is checked once.
    in_use = dict.fromkeys(
        validation
        for name, estimator in estimators.items()
        for validation in _validations(estimator, data, shares[name])
    )
    for argument, key, features, deciding in in_use:
        sets = list(_features_in(argument, data.metadata[key]))
        if deciding is not None:
            sets = [sets[i] for i in deciding if -len(sets) <= i < len(sets)]
        if any(_share_rows(rows, data.features[features]) for rows in sets):
            raise ValueError(
                f"The {argument} in params holds rows of X, so a model would stop on "
                f"rows that it trains on or is tested on. {ADVICE}"
            )
    return [_FIXED_SET] if in_use else []


def _validations(
    estimator: BaseEstimator, data: Dataset, share: Share
) -> list[_Validation]:
    """Return the validation sets in `share` that change what the estimator learns."""
    keys = {name.rpartition("__")[2]: key for name, key in share.sources.items()}
    given = {argument: data.metadata[key] for argument, key in keys.items()}
    arguments = keys.keys() & VALIDATION_SETS
    if not (arguments and any(_uses_it(part, given) for part in _parts(estimator))):
        return []
    deciding = _deciding_sets(estimator)
    return [_Validation(a, keys[a], share.features, deciding) for a in arguments]


def _deciding_sets(estimator: BaseEstimator) -> frozenset[int] | None:
    """Return the positions of the sets that XGBoost stops on, or None for all sets."""
    parts = list(_parts(estimator))
    models = (part for part in parts if has_fit_parameter(part, "eval_set"))
    if not all(has_fit_parameter(part, "sample_weight_eval_set") for part in models):
        return None
    # A callback's data_name, such as "validation_0", chooses a set. Otherwise XGBoost
    # stops on its last set, and only watches the others.
    callbacks = filter(is_stopping_callback, _contents(estimator))
    endings = (str(getattr(c, "data", "")).rpartition("_")[2] for c in callbacks)
    positions = {int(ending) if ending.isdigit() else -1 for ending in endings}
    if not positions or any(_stops(part, {"callbacks": ()}) for part in parts):
        positions.add(-1)
    return frozenset(positions)


def _check_samplers(estimator: BaseEstimator) -> None:
    """Refuse an EarlyStopped behind a sampler, also if a grid puts either one there."""
    parts = list(_parts(estimator))
    grids = [{}, *(part for part in parts if isinstance(part, Mapping))]
    for pipeline, grid in product((p for p in parts if isinstance(p, Pipeline)), grids):
        swaps = {str(key).rpartition("__")[2]: values for key, values in grid.items()}
        is_resampled = False
        for name, step in pipeline.steps:
            choices = swaps.get(name, step)
            if is_resampled and holds_early_stopped(choices):
                raise ValueError(
                    "EarlyStopped stands behind a sampler, so it would validate on "
                    "resampled rows, which may be copies of its training rows. Wrap "
                    "the whole pipeline instead, as in "
                    "EarlyStopped(make_pipeline(sampler, model))."
                )
            is_resampled |= any(map(is_sampler, _parts(choices)))


def remarks_on_search(search: BaseEstimator) -> list[Note]:
    """Remark on a fitted search that cannot have run without a fixed validation set.

    A search with an EarlyStopped behind a sampler is refused.
    """
    _check_samplers(search)
    if holds_early_stopped(search):
        return []
    for part in _parts(search):
        # A grid's switch applies to the grid's own models, or else to the search's.
        models = [p for p in _parts(part) if hasattr(p, "predict")]
        models = models or list(_parts(getattr(search, "estimator", None)))
        if _stops(part, {}) and any(has_fit_parameter(m, "eval_set") for m in models):
            return [_FIXED_SET]
    return []


def check_groups_arrive(name: str, estimator: BaseEstimator) -> None:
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


def holds_early_stopped(estimator: BaseEstimator) -> bool:
    """Tell whether an estimator is or holds an EarlyStopped, if only in a grid."""
    return any(map(is_early_stopped, _parts(estimator)))


def _parts(value: Any) -> Iterator[Any]:
    """Yield each estimator and each dict within `value`, those of a grid too."""
    return (v for v in _contents(value) if isinstance(v, Mapping) or is_estimator(v))


def _contents(value: Any) -> Iterator[Any]:
    """Yield `value`, and everything in its lists, dicts and parameters."""
    yield value
    inner = value if isinstance(value, list | tuple) else ()
    if isinstance(value, Mapping):
        inner = list(value.values())
    elif is_estimator(value):
        inner = list(value.get_params(deep=False).values())
    for each in inner:
        yield from _contents(each)


def _uses_it(part: Any, params: Mapping[str, Any]) -> bool:
    """Tell whether a validation set changes the model, and is not merely watched."""
    if has_fit_parameter(part, "use_best_model"):  # CatBoost's default is True.
        settings = part.get_params() | dict(params)
        if settings.get("use_best_model", True):
            return True
    # Histogram boosting's default, "auto", stops early on a large training set.
    if "X_val" in params and getattr(part, "early_stopping", None) == "auto":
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
        is_several = isinstance(value, list) or (
            isinstance(value, tuple) and all(map(_is_pair, value))
        )
        pairs = value if is_several else [value]
        yield from (pair[0] for pair in pairs if _is_pair(pair))
    else:
        yield from value if isinstance(value, tuple) else [value]


def _is_pair(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2


def _share_rows(rows: Any, X: Data) -> bool:
    """Tell whether two tables have more rows in common than chance explains."""
    columns = getattr(X, "shape", ())[1:]
    if not columns or np.shape(rows)[1:] != columns:
        return False
    keys_of = _row_sums if sparse.issparse(rows) or sparse.issparse(X) else _row_hashes
    a, b = keys_of(rows), keys_of(X)
    return a == b or _are_among(a, b) or _are_among(b, a)


def _are_among(keys: list[Any], others: list[Any]) -> bool:
    # The share of the others that occur once is Good and Turing's estimate of how often
    # a new row is unlike them all. Its variance is Esty's (Annals of Statistics, 1983).
    # Two imagined repeats keep that variance above zero if no row repeats.
    known, n = Counter(others), len(others) + 2
    occurring = Counter(known.values())
    expected = occurring[1] / n
    spread = expected * (1 - expected)
    error = np.sqrt((spread + 2 * occurring[2] / n) / n + spread / len(keys))
    excess = expected - np.mean([key not in known for key in keys])
    limits = _LEAST_EXCESS, _ALLOWANCE_FOR_SHIFT * spread, _STANDARD_ERRORS * error
    return bool(excess > max(limits))


def _row_sums(X: Data) -> list[Any]:
    """Return a key for each row, which its sparse and its dense form share."""
    rows = X if sparse.issparse(X) else np.asarray(X, dtype=np.float32)
    rows = sparse.csr_array(rows, dtype=np.float32).sorted_indices()
    rows.data = np.nan_to_num(rows.data)
    # With such irregular weights, different rows hardly ever have equal sums.
    return list(rows @ np.cos(np.arange(rows.shape[1])))


def _row_hashes(X: Data) -> list[Any]:
    """Return a key for each row, which equal rows share in single precision too."""
    rows = np.asarray(X)
    if rows.dtype.kind in "biuf":
        rows = rows.astype(np.float32)
    return [hash(repr(row.tolist())) for row in rows]
