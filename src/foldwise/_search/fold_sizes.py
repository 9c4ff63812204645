"""The fold sizes of a search, recovered only where they can be known for certain."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import BaseCrossValidator

from foldwise._records.score_table import Design
from foldwise._splits import (
    Audit,
    SplitFacts,
    check_announced_size,
    check_size,
    choose_splitter,
    describe_splitter,
    facts_of_splitter,
    index_arrays,
    needs_groups,
    repeats_its_splits,
)
from foldwise._utils.checks import check_rows, count_rows
from foldwise._utils.typing import Data, Ints

# Types are matched exactly throughout, because a subclass may split in any way.
_K_FOLDS = (ms.KFold, ms.StratifiedKFold, ms.RepeatedKFold, ms.RepeatedStratifiedKFold)
_SHUFFLES = (ms.ShuffleSplit, ms.StratifiedShuffleSplit)
_NEVER_RANDOM = (
    ms.LeaveOneOut,
    ms.LeavePOut,
    ms.LeaveOneGroupOut,
    ms.LeavePGroupsOut,
    ms.PredefinedSplit,
    ms.TimeSeriesSplit,
)
_SIZES_DEPEND_ON_SEED = (ms.GroupShuffleSplit, ms.GroupKFold, ms.StratifiedGroupKFold)

SplitSizes = tuple[Design, SplitFacts]


def from_settings(cv: Any) -> SplitSizes | None:
    """Return what `cv` fixes without any data, or None."""
    if cv is None or isinstance(cv, Integral):
        n_folds = ms.check_cv(cv).get_n_splits()
        check_size(n_folds)
        ratios = np.full(n_folds, 1 / (n_folds - 1))
        return Design(ratios, splitter=f"{n_folds}-fold"), SplitFacts()
    if type(cv) in (*_K_FOLDS, *_SHUFFLES):
        check_size(cv.get_n_splits())
    if type(cv) in _K_FOLDS:
        n_folds = cv.get_n_splits() // getattr(cv, "n_repeats", 1)
        design = Design(np.full(cv.get_n_splits(), 1 / (n_folds - 1)))
    elif type(cv) in _SHUFFLES and (shuffled := _shuffle_design(cv)):
        design = shuffled
    elif type(cv) is ms.PredefinedSplit or _is_split_list(cv):
        splits = list(index_arrays(cv if _is_split_list(cv) else cv.split(), None))
        n_rows = 1 + max(abs(rows).max() for split in splits for rows in split)
        return _audited(Audit(cv, n_rows), splits)
    else:
        return None
    return replace(design, **describe_splitter(cv)), SplitFacts()


def facts_without_data(cv: Any) -> SplitFacts:
    """Return what `cv` shows by itself."""
    sizes = from_settings(cv) if _is_split_list(cv) else None
    return facts_of_splitter(cv) if sizes is None else sizes[1]


def _is_split_list(cv: Any) -> bool:
    is_sequence = isinstance(cv, Sequence | np.ndarray) and not isinstance(cv, str)
    return is_sequence and len(cv) > 0


def _shuffle_design(cv: Any) -> Design | None:
    train, test = cv.train_size, cv.test_size
    if isinstance(train, Integral) and isinstance(test, Integral):
        return Design.from_sizes(train, test, cv.n_splits)
    if isinstance(train, Integral) or isinstance(test, Integral):
        return None
    if test is None:
        test = 0.1 if train is None else 1 - train  # scikit-learn's default.
    return Design(np.full(cv.n_splits, test / (1 - test if train is None else train)))


def can_replay(cv: Any) -> bool:
    """Tell whether splitting the same data again must give the same sizes."""
    if type(cv) in _SIZES_DEPEND_ON_SEED:
        return not getattr(cv, "shuffle", True) or isinstance(cv.random_state, Integral)
    is_known = type(cv) in (*_K_FOLDS, *_SHUFFLES, *_NEVER_RANDOM)
    return is_known or cv is None or isinstance(cv, Integral) or _is_split_list(cv)


def from_replay(search: BaseEstimator, X: Data, y: Data, groups: Data) -> SplitSizes:
    """Return the sizes of the search's splits of these data."""
    splitter = _splitter_of(search, X, y, groups)
    audit = Audit(splitter, check_rows(X, y, groups), X, groups, y=y)
    return _audited(audit, _replayed(splitter, X, y, groups))


def _splitter_of(
    search: BaseEstimator, X: Data, y: Data, groups: Data
) -> BaseCrossValidator:
    """Return the splitter that the search used, if these data could be its own."""
    n_rows, classifies = check_rows(X, y, groups), is_classifier(search.estimator)
    _check_is_search_data(search, X, n_rows)
    if hasattr(search, "test_size"):  # A race has default splits of its own.
        keys = "cv", "n_splits", "test_size", "random_state"
        settings = {key: getattr(search, key) for key in keys}
        splitter = choose_splitter(X, y, groups, classifies=classifies, **settings)
    else:
        splitter = ms.check_cv(search.cv, y, classifier=classifies)
    if needs_groups(splitter) and groups is None:
        raise ValueError(
            f"The search split by group, with {type(splitter).__name__}. Pass groups "
            "as well as X and y."
        )
    if "Stratified" in type(splitter).__name__ and y is None:
        raise ValueError("The search's splits were stratified. Pass y as well as X.")
    check_announced_size(splitter, X, y, groups, n_rows)
    return splitter


def _replayed(
    splitter: BaseCrossValidator, X: Data, y: Data, groups: Data
) -> Iterator[tuple[Ints, Ints]]:
    """Yield the splits again."""
    # A copy leaves the splitter's own RandomState, if it has one, where it was.
    splits = copy.deepcopy(splitter).split(
        X, y, groups if needs_groups(splitter) else None
    )
    return index_arrays(splits, count_rows(X))


def shared_splitter(
    searches: Mapping[str, BaseEstimator], X: Data, y: Data, groups: Data
) -> BaseCrossValidator:
    """Return a splitter that provably gives the very splits of all these searches."""
    splitters = {}
    for name, search in searches.items():
        is_halved = getattr(search, "resource", None) == "n_samples"
        if is_halved or getattr(search, "subsample", 1) != 1:
            raise ValueError(
                f"The fits of {name} were on subsets of the rows, which cannot be "
                "recovered. Search again with GridSearchCV or RaceSearchCV."
            )
        splitters[name] = _splitter_of(search, X, y, groups)
        if not repeats_its_splits(splitters[name] if search.cv is None else search.cv):
            raise ValueError(
                f"The splits of {name} cannot be made again, because its cv may not "
                "split the same way twice. Search again with an integer random_state "
                "in cv, or with a list of splits."
            )
    (first, splitter), *others = splitters.items()
    for name, other in others:
        splits = zip_longest(*(_replayed(s, X, y, groups) for s in (splitter, other)))
        if not all(a and b and all(map(np.array_equal, a, b)) for a, b in splits):
            raise ValueError(
                f"{first} and {name} used different splits, so their scores are not "
                "paired. Search again with the same cv, or pass the unfitted searches "
                "to compare_estimators, which nests them."
            )
    return splitter


def _check_is_search_data(search: BaseEstimator, X: Data, n_rows: int) -> None:
    """Refuse other data, as far as the search remembers its own."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    n_features = getattr(search, "n_features_in_", None)
    has_other_columns = len(shape) == 2 and n_features not in (None, shape[1])
    has_other_rows = (
        getattr(search, "resource", None) == "n_samples"
        and search.max_resources == "auto"
        and search.max_resources_ != n_rows
    )
    if has_other_columns or has_other_rows:
        raise ValueError("X is not the data that the search was fitted on. Pass that.")


def _audited(audit: Audit, splits: Iterable[tuple[Ints, Ints]]) -> SplitSizes:
    for train, test in splits:
        audit.add(train, test)
    return audit.design(), audit.facts


def subsampled(design: Design, fraction: float | None) -> Design:
    """Return the sizes after halving took this share of the rows, if it is known."""
    if fraction is None or design.n_train is None or design.n_test is None:
        return replace(design, n_train=None, n_test=None, n_rows=None)
    n_train = np.floor(fraction * design.n_train)
    n_test = np.floor(fraction * design.n_test)
    smaller = Design.from_sizes(n_train, n_test, len(design.ratios))
    return replace(smaller, splitter=design.splitter, seed=design.seed)


def why_unknown(cv: Any) -> str:
    """Return an error message that says exactly what to pass."""
    start = f"The fold sizes of the search's cv ({type(cv).__name__}) "
    if can_replay(cv):
        data = "X, y and groups" if needs_groups(cv) else "X and y"
        return (
            f"{start}depend on the data. Pass the {data} that it was fitted on, or "
            "n_train and n_test."
        )
    if type(cv) in _SIZES_DEPEND_ON_SEED:
        reason = "it shuffles groups without an integer seed"
        remedy = "an integer random_state"
    elif isinstance(cv, Iterator):
        reason, remedy = "a generator can be read only once", "a list of splits"
    else:
        reason, remedy = "it may not split the same way twice", "a list of its splits"
    return (
        f"{start}cannot be recovered, because {reason}. Pass n_train and n_test, or "
        f"run the search again with {remedy}."
    )
