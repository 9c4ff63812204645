"""The sizes of some splits, and the facts about them that bear on a test."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.model_selection import LeaveOneOut, LeavePOut, TimeSeriesSplit

from foldwise._design.splitters import describe
from foldwise._score_table import Design
from foldwise._utils.checks import group_codes, row_labels
from foldwise._utils.typing import Ints


@dataclass
class SplitFacts:
    """What is known of some splits. The defaults stand for nothing unusual."""

    n_splits: int = 0
    n_distinct: int | None = None
    n_leaking: int = 0
    n_overlapping: int = 0
    leaves_out: int = 0
    repeats_training_rows: bool = False
    retests_rows: bool = False
    is_forward: bool = False
    shuffles_dates: bool = False


def facts_of_splitter(splitter: Any) -> SplitFacts:
    """Return what follows from a splitter's type, before it has made any split."""
    leaves_out = splitter.p if isinstance(splitter, LeavePOut) else 0
    return SplitFacts(
        leaves_out=1 if isinstance(splitter, LeaveOneOut) else leaves_out,
        is_forward=isinstance(splitter, TimeSeriesSplit),
    )


class Audit:
    """Looks at each split once, and keeps no indices."""

    def __init__(
        self, splitter: Any, n_rows: int, X: Any = None, groups: Any = None
    ) -> None:
        self._splitter = splitter
        self.group_codes = None if groups is None else group_codes(groups)
        self._has_dates = groups is None and _has_dates(X)
        self._was_tested = np.zeros(n_rows, dtype=bool)
        self._sizes: list[tuple[int, int]] = []
        self._test_sets: set[bytes] = set()
        self.facts = replace(facts_of_splitter(splitter), is_forward=True)

    def add(self, train: Ints, test: Ints) -> None:
        """Take note of one split."""
        facts = self.facts
        in_train, in_test = np.zeros((2, len(self._was_tested)), dtype=bool)
        in_train[train] = in_test[test] = True
        self._sizes.append((len(train), len(test)))
        self._test_sets.add(hashlib.sha256(np.packbits(in_test).tobytes()).digest())
        facts.n_splits, facts.n_distinct = len(self._sizes), len(self._test_sets)
        facts.n_overlapping += bool((in_train & in_test).any())
        facts.repeats_training_rows |= bool(np.count_nonzero(in_train) < len(train))
        facts.retests_rows |= bool((self._was_tested & in_test).any())
        self._was_tested |= in_test
        facts.is_forward &= bool(train.max() < test.min())
        is_scattered = self._has_dates and bool(np.ptp(test) >= len(test))
        facts.shuffles_dates |= is_scattered and bool(train.max() > test.min())
        if (codes := self.group_codes) is not None:
            leaks = np.isin(codes[test], codes[train], kind="table").any()
            facts.n_leaking += bool(leaks)

    def design(self) -> Design:
        """Return the sizes of the splits, if there are enough of them."""
        if len(self._sizes) < 2:
            raise ValueError(
                f"cv must give at least two splits, and gave {len(self._sizes)}. Use "
                "more, and note that a generator of splits can be read only once."
            )
        n_train, n_test = np.transpose(self._sizes)
        codes = self.group_codes
        return replace(
            Design.from_sizes(n_train, n_test, len(self._sizes)),
            n_rows=len(self._was_tested),
            n_groups=None if codes is None else int(codes.max()) + 1,
            horizon="auto" if self.facts.is_forward else None,
            **describe(self._splitter),
        )


def _has_dates(X: Any) -> bool:
    return type(row_labels(X)).__name__ in ("DatetimeIndex", "PeriodIndex")


def rarest_class_size(y: Any) -> int | None:
    """Return the rows of the rarer of two classes, and None for other targets."""
    labels = np.asarray(y)
    if labels.ndim != 1:
        return None
    is_first = labels == labels[0]
    others = labels[~is_first]
    if not len(others) or (others != others[0]).any():
        return None
    return min(len(others), len(labels) - len(others))
