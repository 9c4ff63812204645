"""The folds behind out-of-fold predictions."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import PredefinedSplit

from foldwise._splits.splitters import (
    check_size,
    index_arrays,
    needs_groups,
    repeats_its_splits,
    splits_of,
)
from foldwise._utils.arrays import factorized
from foldwise._utils.checks import check_same_rows, count_rows
from foldwise._utils.typing import Ints


def splits_of_folds(
    folds: Any, y: Any, groups: Any, has_rows: bool
) -> list[tuple[Ints, Ints]]:
    """Return the splits, if each prediction is from one fold, or from none."""
    if has_rows and (hasattr(folds, "split") or isinstance(folds, Iterator)):
        raise TypeError("With rows, folds must hold each prediction's fold.")
    n_rows = len(y)
    splits = list(_given_splits(folds, y, groups))
    if len(splits) < 2:
        raise ValueError(
            "folds must hold at least two folds. For one test set, leave folds out."
        )
    n_tests = np.bincount(
        np.concatenate([test for _, test in splits]), minlength=n_rows
    )
    use_all_rows = all(len(train) + len(test) == n_rows for train, test in splits)
    if n_tests.max() > 1 or not (n_tests.all() or use_all_rows):
        raise ValueError(
            "folds must test each row exactly once, as a single k-fold does. For "
            "repeated splits, stack their predictions, and pass each one's split as "
            "folds and its row as rows. For forecasts, pass time instead of folds."
        )
    return splits


def _given_splits(folds: Any, y: Any, groups: Any) -> Iterable[tuple[Ints, Ints]]:
    if hasattr(folds, "split") and not isinstance(folds, str):
        return _replayed(folds, y, groups)
    if isinstance(folds, Iterator):
        return index_arrays(folds, len(y))
    if count_rows(folds) is None or isinstance(folds, str):
        raise TypeError(
            "folds must be each row's fold, or the splitter that made the predictions, "
            f"such as StratifiedKFold(5); got {folds!r}."
        )
    if isinstance(folds, list) and folds and isinstance(folds[0], list | tuple):
        return index_arrays(folds, len(y))
    check_same_rows({"y": y, "folds": folds})
    labels, codes = factorized("folds", folds, "Give every row its fold.")
    check_size(len(labels), len(y))
    # As in scikit-learn, -1 marks a row that no fold tests.
    is_tested = np.array([label not in (-1, "-1") for label in labels])[codes]
    return list(PredefinedSplit(np.where(is_tested, codes, -1)).split())


def _replayed(splitter: Any, y: Any, groups: Any) -> Iterable[tuple[Ints, Ints]]:
    name = type(splitter).__name__
    if not repeats_its_splits(splitter):
        raise ValueError(
            f"folds is a {name} that may not split the same way twice. Pass each "
            "row's fold, or make the predictions with a scikit-learn splitter "
            "that has an integer random_state."
        )
    if needs_groups(splitter) and groups is None:
        raise ValueError(f"folds is a {name}, which needs groups. Pass groups as well.")
    metadata = {"groups": groups} if needs_groups(splitter) else {}
    return splits_of(splitter, np.empty((len(y), 0)), y, metadata, len(y))
