"""The entries that foldwise 0.1.0 stored, which are read wherever they were right.

That release wrote a few values into its keys differently, which is reproduced here. It
also gave keys to some code whose edits it could not detect. Such code now has no key,
so its old entries are never read.
"""

from typing import Any

import numpy as np
from sklearn.base import clone

from foldwise._fitting import fit_warnings
from foldwise._fitting.cache.code_identity import describe_code
from foldwise._fitting.cache.keys import KeyMaker
from foldwise._fitting.data import NEVER_SLICED, Dataset, Fold
from foldwise._fitting.fingerprint import Walker
from foldwise._fitting.model import Model
from foldwise._fitting.sharing.copies import Contents, Unshareable
from foldwise._fitting.sharing.prefixes import routes_to_step
from foldwise._fitting.sharing.steps import SharedStep
from foldwise._utils.checks import count_rows

FOLDER = "v1"

_HOMES = {
    "CorrectedTTestScorer": "foldwise._scorer",
    "PreferSimplest": "foldwise._search.prefer_simplest",
}
# These steps leave y alone, and return new and contiguous output.
_ALWAYS_SHARED_WELL = (
    "sklearn.decomposition.",
    "sklearn.feature_extraction.",
    "sklearn.feature_selection.",
    "sklearn.impute.",
    "sklearn.preprocessing._data",
    "sklearn.preprocessing._encoders",
)


class _OldWalker(Walker):
    def extension_column(self, column: Any) -> Any:
        categories = getattr(column.dtype, "categories", None)
        return repr(column.dtype), categories, np.asarray(column.astype(object))

    def add(self, value: Any) -> None:
        if type(value) is dict and any(map(_is_new_default, value.items())):
            value = dict(item for item in value.items() if not _is_new_default(item))
        super().add(value)


def _is_new_default(item: tuple[Any, Any]) -> bool:
    """Tell whether a parameter is ``method="corrected"``, which 0.1.0 lacked."""
    name, value = item
    is_default = isinstance(value, str) and value == "corrected"
    return is_default and str(name).rpartition("__")[2] == "method"


def _describe(value: Any) -> Any:
    if isinstance(value, type) and value.__module__ == "foldwise":
        return _HOMES.get(value.__name__), value.__qualname__, "foldwise"
    return describe_code(value)


def key_maker(data: Dataset) -> KeyMaker:
    """Return a maker of the keys of 0.1.0."""
    return KeyMaker(data, "0.1.0", _OldWalker, _describe)


def was_right(model: Model, data: Dataset, fold: Fold) -> bool:
    """Tell whether 0.1.0 gave this model the scores of ``cross_validate``."""
    for argument in NEVER_SLICED.intersection(model.fit_routes):
        if count_rows(data.metadata[model.fit_routes[argument]]) == data.n_rows:
            return False
    steps = [model.estimator.steps[position] for position, _ in model.leading_steps]
    if all(type(step).__module__.startswith(_ALWAYS_SHARED_WELL) for _, step in steps):
        return True
    try:
        with fit_warnings.hooked(), fit_warnings.collecting([]):
            return _share_well(steps, model, fold)
    except (Unshareable, Exception):
        return False


def _share_well(steps: list[tuple[str, Any]], model: Model, fold: Fold) -> bool:
    """Fit the leading steps once, to see whether their output could be copied."""
    parent = None
    for name, step in steps:
        shared = SharedStep(fold, model, parent)
        shared.n_consumers = 3  # The check below, the next step, and a rival.
        params = fold.params("train", routes_to_step(name, model.fit_routes))
        shared.fit(clone(step), next(iter(fold.y("train")), None), params)
        if not all(
            array.flags.forc for array in Contents([shared.take_train()]).arrays
        ):
            return False
        parent = shared
    return True
