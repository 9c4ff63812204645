"""The splits of a comparison: how they are made, and what they mean for the tests."""

import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.model_selection import (
    BaseCrossValidator,
    GroupKFold,
    GroupShuffleSplit,
    LeaveOneOut,
    LeavePOut,
    ShuffleSplit,
    StratifiedShuffleSplit,
    TimeSeriesSplit,
    check_cv,
)
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise._records.score_table import Design
from foldwise._stats.few_units import Units
from foldwise._utils.arrays import as_vector, dates_of, group_codes, period_codes
from foldwise._utils.checks import check_count, is_number
from foldwise._utils.messages import Note
from foldwise._utils.typing import Data, Ints, RandomStateLike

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
    X: Data,
    y: Data,
    groups: Data,
    *,
    classifies: bool,
    random_state: RandomStateLike,
    test_size: float | None,
    cv: Any = None,
    n_splits: int | None = None,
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
    splitter: BaseCrossValidator, X: Data, y: Data, groups: Data, n_rows: int
) -> None:
    """Refuse too many splits before any is made, if the splitter tells their number."""
    try:
        n_splits = int(splitter.get_n_splits(X, y, groups))
    except Exception:  # A custom splitter need not know. Its splits are counted later.
        return
    check_size(n_splits, n_rows)


def splits_of(
    splitter: BaseCrossValidator,
    X: Data,
    y: Data,
    metadata: Mapping[str, Any],
    n_rows: int,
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


def _can_stratify(X: Data, y: Data, test_size: float) -> bool:
    # check_cv stratifies exactly the targets that have one class per row.
    if "Stratified" not in type(check_cv(2, y, classifier=True)).__name__:
        return False
    try:
        next(StratifiedShuffleSplit(test_size=test_size, random_state=0).split(X, y))
    except ValueError:  # A class of one row, or more classes than test rows.
        return False
    return True


def describe_splitter(splitter: Any) -> Mapping[str, Any]:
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


# A metric with no closed form is scored once more for each bucket.
_N_BUCKETS = 50


@dataclass
class SplitFacts:
    """What is known of some splits. The defaults stand for nothing unusual."""

    n_splits: int = 0
    n_distinct: int | None = None
    n_leaking: int = 0
    n_overlapping: int = 0
    leaves_out: int = 0
    repeats_training_rows: bool = False
    is_forward: bool = False
    shuffles_dates: bool = False
    looks_rolling: bool = False
    n_cutting_periods: int = 0
    n_single_rows: int = 0
    n_one_class: int = 0  # The test sets on which y has one value.


def facts_of_splitter(splitter: Any) -> SplitFacts:
    """Return what follows from a splitter's type, before it has made any split."""
    leaves_out = splitter.p if isinstance(splitter, LeavePOut) else 0
    return SplitFacts(
        leaves_out=1 if isinstance(splitter, LeaveOneOut) else leaves_out,
        is_forward=isinstance(splitter, TimeSeriesSplit),
    )


@dataclass(frozen=True)
class Splits:
    """The test rows of some splits, and all that is known about them.

    Attributes
    ----------
    units, buckets, y
        Each row's unit of evidence, its bucket of units, and its target.
    test_rows
        Gives the rows that a split tests.
    uses_rows
        Whether the by-row test can be made.
    pooled
        The user's choice of whether to pool the predictions of all the splits.
    n_tried
        After a race, the number of splits that each model was tried on.
    """

    design: Design
    facts: SplitFacts
    units: Units
    buckets: Ints
    y: Data
    test_rows: Callable[[int], Ints]
    uses_rows: bool = True
    pooled: bool | None = None
    n_tried: Ints | None = None

    def __len__(self) -> int:
        return len(self.design.ratios)

    @property
    def is_forward(self) -> bool:
        """Whether the splits go forward in time."""
        return self.units.horizon is not None

    def select(self, splits: Ints) -> Self:
        """Return these splits only, with their test rows in memory."""
        kind = np.min_scalar_type(len(self.buckets))
        tests = [self.test_rows(split).astype(kind) for split in splits.tolist()]
        design = self.design.select(splits)
        return replace(self, design=design, test_rows=tests.__getitem__)

    def subset(self, rows: Ints, test_sets: Sequence[Ints]) -> Self:
        """Return the splits of some rows, given where each split tests them."""
        return replace(
            self,
            units=self.units.subset(rows),
            buckets=np.unique(self.buckets[rows], return_inverse=True)[1],
            y=self.y[rows],
            test_rows=test_sets.__getitem__,
        )

    def tested(self, splits: Ints) -> Ints:
        """Return the rows that any of these splits tests."""
        is_tested = np.zeros(len(self.buckets), dtype=bool)
        for split in splits.tolist():
            is_tested[self.test_rows(split)] = True
        return np.flatnonzero(is_tested)


class Audit:
    """Looks at each split once, and keeps no indices.

    `time` is each row's period. Without it, the dates in the index of X stand in.
    """

    def __init__(
        self,
        splitter: Any,
        n_rows: int,
        X: Data = None,
        groups: Data = None,
        time: Ints | None = None,
        y: Data = None,
    ) -> None:
        self._y = as_vector(y)
        self._splitter, self._has_time = splitter, time is not None
        self._groups = None if groups is None else group_codes(groups)
        self._periods = time if time is not None else _periods_of_index(X)
        self._was_tested, self._was_trained = np.zeros((2, n_rows), dtype=bool)
        self._sizes: list[tuple[int, int]] = []
        self._test_sets: set[bytes] = set()
        self._follows_rows = self._follows_periods = self._tests_new_rows = True
        self._trains_on_tested = self._is_scattered = False
        self._facts = facts_of_splitter(splitter)

    def add(self, train: Ints, test: Ints) -> None:
        """Take note of one split."""
        facts = self._facts
        in_train, in_test = np.zeros((2, len(self._was_tested)), dtype=bool)
        in_train[train] = in_test[test] = True
        self._sizes.append((len(train), len(test)))
        self._test_sets.add(hashlib.sha256(np.packbits(in_test).tobytes()).digest())
        facts.n_splits, facts.n_distinct = len(self._sizes), len(self._test_sets)
        facts.n_single_rows += len(test) == 1
        if self._y is not None:
            facts.n_one_class += bool((self._y[test] == self._y[test[0]]).all())
        facts.n_overlapping += bool((in_train & in_test).any())
        facts.repeats_training_rows |= bool(np.count_nonzero(in_train) < len(train))
        self._tests_new_rows &= not (self._was_trained & in_test).any()
        self._trains_on_tested |= bool((self._was_tested & in_train).any())
        self._was_tested |= in_test
        self._was_trained |= in_train
        self._follows_rows &= bool(train.max() < test.min())
        self._is_scattered |= bool(np.ptp(test) >= len(test))
        if (periods := self._periods) is not None:
            step = periods[test].min() - periods[train].max()
            self._follows_periods &= bool(step >= 0)
            facts.n_cutting_periods += bool(step == 0)
        if (codes := self._groups) is not None:
            leaks = np.isin(codes[test], codes[train], kind="table").any()
            facts.n_leaking += bool(leaks)

    @property
    def _goes_by_period(self) -> bool:
        periods = self._periods
        return periods is not None and bool(periods.any()) and self._follows_periods

    @property
    def facts(self) -> SplitFacts:
        """What the splits so far have shown."""
        is_forward = self._goes_by_period or (self._follows_rows and not self._has_time)
        is_forward &= len(self._test_sets) > 1  # One fixed test set does not move.
        periods = self._periods
        has_dates = periods is not None and bool(periods.any()) and self._groups is None
        shuffles = self._has_time or (
            has_dates and (self._is_scattered or self._follows_rows)
        )
        # As with rolling origins, test rows are new, and later become training rows.
        rolls = self._tests_new_rows and self._trains_on_tested
        return replace(
            self._facts,
            is_forward=bool(is_forward),
            shuffles_dates=shuffles and not self._goes_by_period,
            looks_rolling=rolls and not (is_forward or shuffles),
        )

    def units(self) -> Units:
        """Return the units of evidence: periods for forward splits, else any groups."""
        rows, groups = np.arange(len(self._was_tested)), self._groups
        if not self.facts.is_forward:
            return Units(rows) if groups is None else Units(groups, "group")
        periods = self._periods if self._goes_by_period else None
        if periods is None and groups is not None:
            # Groups that follow one another in the rows, such as years, are periods.
            stretches = np.append(0, np.cumsum(np.diff(groups) != 0))
            periods = stretches if stretches.max() == groups.max() else None
        if periods is None or np.array_equal(periods, rows):
            return Units(rows, horizon="auto")
        return Units(periods, "period", horizon="auto")

    def design(self) -> Design:
        """Return the sizes of the splits, if there are enough of them."""
        if len(self._sizes) < 2:
            raise ValueError(
                f"cv must give at least two splits, and gave {len(self._sizes)}. Use "
                "more, and note that a generator of splits can be read only once."
            )
        n_train, n_test = np.transpose(self._sizes)
        groups, units = self._groups, self.units()
        n_tested = int(self._was_tested.sum())
        return replace(
            Design.from_sizes(n_train, n_test, len(self._sizes)),
            n_rows=len(self._was_tested),
            n_tested=n_tested,
            prefers_rows=units.horizon is not None or bool(n_test.sum() == n_tested),
            n_groups=None if groups is None else int(groups.max()) + 1,
            n_periods=units.count if units.kind == "period" else None,
            horizon=units.horizon,
            **describe_splitter(self._splitter),
        )

    def splits(self, test_rows: Callable[[int], Ints], y: Data) -> Splits:
        """Return the splits that were seen, given the rows that each tests."""
        design, units = self.design(), self.units()
        if units.horizon is not None:
            # Buckets hold neighbouring units, and a test set has about _N_BUCKETS.
            n_test = int(np.mean(np.asarray(design.n_test)))
            per_split = n_test * units.count // len(units.codes)
            buckets = np.arange(units.count) // max(1, per_split // _N_BUCKETS)
        else:
            buckets = np.random.RandomState(0).permutation(units.count) % _N_BUCKETS
        return Splits(design, self.facts, units, buckets[units.codes], y, test_rows)


def _periods_of_index(X: Data) -> Ints | None:
    dates = dates_of(X)
    return None if dates is None or dates.hasnans else period_codes(dates)


_MOST_TEST_SIZE_RATIO = 3
_NOT_DERIVED = (
    "which the correction was not derived for, so the p-values may be too small."
)
_LEAVE_ONE_OUT = Note(
    "correction",
    f"The splits are leave-one-out, {_NOT_DERIVED}",
    "Use shuffle splits or repeated k-fold.",
)


def design_cautions(design: Design, facts: SplitFacts) -> Iterator[Note]:
    """Yield what is doubtful about some splits, once each."""
    yield from dict.fromkeys([*size_cautions(design), *split_cautions(facts)])


def split_cautions(facts: SplitFacts) -> Iterator[Note]:
    """Yield what is doubtful about the splits, as far as it is known."""
    m = facts.n_splits
    if facts.leaves_out == 1:
        yield _LEAVE_ONE_OUT
    elif facts.leaves_out:
        yield Note(
            "caution",
            f"The splits are leave-p-out, {_NOT_DERIVED}",
            "Leave cv out to use shuffle splits.",
        )
    if facts.n_leaking:
        yield Note(
            "caution",
            f"A group has rows in both the training and the test set in "
            f"{facts.n_leaking} of {m} splits, which flatters models that memorise "
            "groups.",
            "Leave cv out, or use a group splitter such as GroupKFold.",
        )
    if facts.n_overlapping:
        yield Note(
            "caution",
            f"Training and test rows overlap in {facts.n_overlapping} of {m} splits, "
            "which flatters models that overfit.",
            "Pass a cv that keeps them apart.",
        )
    if facts.repeats_training_rows:
        yield Note(
            "caution",
            f"The training sets repeat rows, as in a bootstrap, {_NOT_DERIVED}",
            "Leave cv out to use shuffle splits.",
        )
    if facts.is_forward:
        yield Note(
            "correction",
            f"The splits are time-series splits, {_NOT_DERIVED}",
            "By default, compare_estimators tests such forecasts in their order.",
        )
    if facts.looks_rolling:
        yield Note(
            "caution",
            f"The splits look like rolling origins in time, {_NOT_DERIVED}",
            "Pass each row's period as time= to compare_estimators.",
        )
    if facts.is_forward and facts.n_cutting_periods:
        yield Note(
            "caution",
            "A period has rows in both the training and the test set in "
            f"{facts.n_cutting_periods} of {m} splits, which flatters models that "
            "learn from that period's other rows.",
            "Split between periods, not within them.",
        )
    if facts.shuffles_dates:
        yield Note(
            "caution",
            "The rows have dates, and the splits shuffle them. If neighbours in time "
            "are alike, the scores are inflated and the p-values too small.",
            "For a time series, pass a cv that goes forward, such as "
            "TimeSeriesSplit(). If the rows are independent, leave the dates out.",
        )
    if facts.n_distinct == 1:
        yield Note(
            "caution",
            f"All {m} splits have the same test set, so their scores do not show the "
            "luck of its rows, and the corrected t-test alone is overconfident.",
            "Pass each method's predictions as Runs to compare_predictions.",
        )
    elif facts.n_distinct is not None and 2 * facts.n_distinct <= m:
        yield Note(
            "caution",
            f"The {m} splits have only {facts.n_distinct} distinct test sets, so the "
            "test counts more degrees of freedom than there are.",
            "Use each split once; with few groups, pass cv=LeaveOneGroupOut().",
        )


def size_cautions(design: Design) -> Iterator[Note]:
    """Yield the cautions that the fold sizes alone give grounds for."""
    if design.n_test is None:
        return
    least, most = design.n_test.min(), design.n_test.max()
    if most == 1 and design.horizon is None:
        yield _LEAVE_ONE_OUT
    elif most > _MOST_TEST_SIZE_RATIO * least:
        yield Note(
            "caution",
            f"Test sizes differ greatly, from {least:,} to {most:,} rows, and all "
            "splits are weighted equally.",
            "The small test sets add noise. GroupKFold balances the sizes of grouped "
            "splits.",
        )
