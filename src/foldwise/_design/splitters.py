"""The splitter that a comparison uses, and the index arrays that it gives."""

from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import (
    GroupKFold,
    GroupShuffleSplit,
    ShuffleSplit,
    StratifiedShuffleSplit,
    check_cv,
)

from foldwise._fitting.data import Dataset
from foldwise._fitting.settings import Settings
from foldwise._utils.checks import check_count, is_number
from foldwise._utils.typing import Ints

DEFAULT_N_SPLITS = 30
DEFAULT_TEST_SIZE = 0.2


def choose_splitter(data: Dataset, classifies: bool, settings: Settings) -> Any:
    """Return the splitter for `cv`, or the default shuffle splits."""
    cv, random_state = settings.cv, settings.random_state
    n_splits, test_size = settings.n_splits, settings.test_size
    if cv is not None:
        if n_splits is not None or test_size is not None:
            raise ValueError(
                "Pass either cv, or n_splits and test_size, not both: the latter two "
                "shape only the default shuffle splits."
            )
        if isinstance(cv, Integral):
            check_count("cv", cv, 2)
            if data.groups is not None:
                return GroupKFold(cv)
        return check_cv(cv, data.y, classifier=classifies)

    if not isinstance(random_state, np.random.RandomState | None):
        check_count("random_state", random_state, 0)
    n_splits = check_count(
        "n_splits", DEFAULT_N_SPLITS if n_splits is None else n_splits, 2
    )
    test_size = _checked_test_size(
        DEFAULT_TEST_SIZE if test_size is None else test_size
    )
    if data.groups is not None:
        kind = GroupShuffleSplit
    elif classifies and _can_stratify(data, test_size):
        kind = StratifiedShuffleSplit
    else:
        kind = ShuffleSplit
    return kind(n_splits, test_size=test_size, random_state=random_state)


def _checked_test_size(test_size: Any) -> float:
    is_count = isinstance(test_size, Integral)
    if not (is_number(test_size) and test_size > 0 and (is_count or test_size < 1)):
        raise ValueError(
            "test_size must be a fraction between 0 and 1, or a positive whole number "
            f"of rows (of groups, if there are groups); got {test_size!r}."
        )
    return int(test_size) if is_count else float(test_size)


def _can_stratify(data: Dataset, test_size: float) -> bool:
    # check_cv stratifies exactly the targets that have one class per row.
    if "Stratified" not in type(check_cv(2, data.y, classifier=True)).__name__:
        return False
    try:
        next(
            StratifiedShuffleSplit(test_size=test_size, random_state=0).split(
                data.X, data.y
            )
        )
    except ValueError:  # A class of one row, or more classes than test rows.
        return False
    return True


def describe(splitter: Any) -> Mapping[str, Any]:
    """Return the splitter's name and seed, as a Design records them."""
    name, seed = type(splitter).__name__, getattr(splitter, "random_state", None)
    is_plain_list = name.startswith("_") or not hasattr(splitter, "split")
    return {
        "splitter": None if is_plain_list else name,
        "seed": int(seed) if isinstance(seed, Integral) else None,
    }


def index_arrays(
    splits: Iterable[Any], n_rows: int | None
) -> Iterator[tuple[Ints, Ints]]:
    """Yield each split as positions, whether it came as positions or as masks."""
    for number, (train, test) in enumerate(splits):
        yield (
            _positions(train, n_rows, f"The training set of split {number} in cv"),
            _positions(test, n_rows, f"The test set of split {number} in cv"),
        )


def _positions(rows: Any, n_rows: int | None, what: str) -> Ints:
    array = np.asarray(rows)
    if array.dtype == bool and array.ndim == 1 and n_rows in (None, len(array)):
        array = np.flatnonzero(array)
    if array.size == 0:
        raise ValueError(f"{what} is empty. Every split needs rows on both sides.")
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise ValueError(f"{what} must be row positions, or a mask as long as X.")
    array = array.astype(np.intp, copy=False)
    if n_rows is None:
        return array
    if array.min() < -n_rows or array.max() >= n_rows:
        raise ValueError(
            f"{what} points outside the {n_rows} rows of X. Use positions, not the "
            "labels of an index."
        )
    return array % n_rows if array.min() < 0 else array
