"""The splitter that a comparison uses, and the index arrays that it gives."""

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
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
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise._utils.checks import check_count, is_number
from foldwise._utils.typing import Ints

DEFAULT_N_SPLITS = 30
DEFAULT_TEST_SIZE = 0.2

MOST_SPLITS = 50_000
MOST_INDICES = 10**10

# A subclass that has one of these may split in any way.
_SPLITTING_METHODS = {
    "split",
    "_iter_indices",
    "_iter_test_indices",
    "_iter_test_masks",
}


def choose_splitter(
    X: Any,
    y: Any,
    groups: Any,
    *,
    classifies: bool,
    cv: Any,
    n_splits: int | None,
    test_size: float | None,
    random_state: Any,
) -> Any:
    """Return the splitter for `cv`, or the default shuffle splits."""
    if cv is not None:
        if n_splits is not None or test_size is not None:
            raise ValueError(
                "Pass either cv, or n_splits and test_size, not both: the latter two "
                "shape only the default shuffle splits."
            )
        if isinstance(cv, Integral):
            check_count("cv", cv, 2, MOST_SPLITS)
            if groups is not None:
                return GroupKFold(cv)
        if isinstance(cv, Iterator):  # check_cv would read an endless one whole.
            cv = islice(cv, MOST_SPLITS + 1)
        return check_cv(cv, y, classifier=classifies)

    if not isinstance(random_state, np.random.RandomState | None):
        check_count("random_state", random_state, 0)
    n_splits = check_count(
        "n_splits", DEFAULT_N_SPLITS if n_splits is None else n_splits, 2, MOST_SPLITS
    )
    test_size = _checked_test_size(
        DEFAULT_TEST_SIZE if test_size is None else test_size
    )
    if groups is not None:
        kind = GroupShuffleSplit
    elif classifies and _can_stratify(X, y, test_size):
        kind = StratifiedShuffleSplit
    else:
        kind = ShuffleSplit
    return kind(n_splits, test_size=test_size, random_state=random_state)


def needs_groups(splitter: Any) -> bool:
    """Tell whether a splitter reads groups. A custom one may, without saying so."""
    if isinstance(splitter, str) or not hasattr(splitter, "split"):
        return False
    own_classes = [
        c for c in type(splitter).__mro__ if not c.__module__.startswith("sklearn.")
    ]
    if any(_SPLITTING_METHODS.intersection(vars(c)) for c in own_classes):
        return True
    return bool(get_routing_for_object(splitter).consumes("split", ["groups"]))


def repeats_its_splits(cv: Any) -> bool:
    """Tell whether splitting the same data again must give the very same splits."""
    if cv is None or isinstance(cv, Integral | Sequence | np.ndarray):
        return True
    if not type(cv).__module__.startswith("sklearn."):
        return False
    is_random = hasattr(cv, "random_state") and getattr(cv, "shuffle", True)
    return not is_random or isinstance(cv.random_state, Integral)


def check_size(n_splits: int, n_rows: int = 1) -> None:
    """Refuse more splits than can be made and held."""
    if n_splits > MOST_SPLITS or n_splits * n_rows > MOST_INDICES:
        raise ValueError(
            f"cv gives {n_splits:,} splits or more, and the limit is "
            f"{min(MOST_SPLITS, MOST_INDICES // n_rows):,}. More splits cannot replace "
            "more data: the default of 30 shuffle splits is nearly as precise."
        )


def check_announced_size(
    splitter: Any, X: Any, y: Any, groups: Any, n_rows: int
) -> None:
    """Refuse too many splits before any is made, if the splitter tells their number."""
    try:
        n_splits = int(splitter.get_n_splits(X, y, groups))
    except Exception:  # A custom splitter need not know. Its splits are counted later.
        return
    check_size(n_splits, n_rows)


def splits_of(
    splitter: Any, X: Any, y: Any, metadata: Mapping[str, Any], n_rows: int
) -> Iterator[tuple[Ints, Ints]]:
    """Yield the splits as positions."""
    if "groups" in inspect.signature(splitter.split).parameters:
        metadata = {"groups": None, **metadata}  # It may have no default.
    return index_arrays(splitter.split(X, y, **metadata), n_rows)


def _checked_test_size(test_size: Any) -> float:
    is_count = isinstance(test_size, Integral)
    if not (is_number(test_size) and test_size > 0 and (is_count or test_size < 1)):
        raise ValueError(
            "test_size must be a fraction between 0 and 1, or a positive whole number "
            f"of rows (of groups, if there are groups); got {test_size!r}."
        )
    return int(test_size) if is_count else float(test_size)


def _can_stratify(X: Any, y: Any, test_size: float) -> bool:
    # check_cv stratifies exactly the targets that have one class per row.
    if "Stratified" not in type(check_cv(2, y, classifier=True)).__name__:
        return False
    try:
        next(StratifiedShuffleSplit(test_size=test_size, random_state=0).split(X, y))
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
        check_size(number + 1, n_rows or 1)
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
