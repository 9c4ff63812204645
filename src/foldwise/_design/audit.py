"""Sizes of the splits, and cautions about designs that would mislead the test."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.model_selection import LeavePOut

from foldwise._design.splitters import describe
from foldwise._score_table import Design
from foldwise._utils.typing import Ints

_MOST_TEST_SIZE_RATIO = 3
_NOT_DERIVED = (
    "which the correction was not derived for, so the p-values may be too small."
)


class Audit:
    """Looks at each split once, and keeps no indices."""

    def __init__(self, splitter: Any, n_rows: int, groups: Any) -> None:
        self._splitter = splitter
        self._n_rows = n_rows
        self._group_codes = None if groups is None else _codes(groups)
        self._sizes: list[tuple[int, int]] = []
        self._test_sets: set[bytes] = set()
        self._overlapping = self._leaking = self._repeating = self._forward = 0

    def add(self, train: Ints, test: Ints) -> None:
        """Take note of one split."""
        in_train, in_test = np.zeros((2, self._n_rows), dtype=bool)
        in_train[train] = in_test[test] = True
        self._sizes.append((len(train), len(test)))
        self._test_sets.add(hashlib.sha256(np.packbits(in_test).tobytes()).digest())
        self._overlapping += bool((in_train & in_test).any())
        self._repeating += bool(np.count_nonzero(in_train) < len(train))
        self._forward += bool(train.max() < test.min())
        if (codes := self._group_codes) is not None:
            self._leaking += bool(
                np.isin(codes[test], codes[train], kind="table").any()
            )

    def design(self) -> Design:
        """Return the sizes of the splits, if there are enough of them."""
        if len(self._sizes) < 2:
            raise ValueError(
                f"cv must give at least two splits, and gave {len(self._sizes)}. Use "
                "more, and note that a generator of splits can be read only once."
            )
        n_train, n_test = np.transpose(self._sizes)
        design = Design.from_sizes(n_train, n_test, len(self._sizes))
        return replace(design, **describe(self._splitter))

    def cautions(self) -> list[str]:
        """Return what is doubtful about the splits as a whole."""
        m, n_distinct = len(self._sizes), len(self._test_sets)
        cautions = size_cautions(self.design())
        if self._leaking:
            cautions.append(
                f"A group has rows in both the training and the test set in "
                f"{self._leaking} of {m} splits, which flatters models that memorise "
                "groups.\nLeave cv out, or use a group splitter such as GroupKFold."
            )
        if self._overlapping:
            cautions.append(
                f"Training and test rows overlap in {self._overlapping} of {m} splits, "
                "which flatters models that overfit.\nPass a cv that keeps them apart."
            )
        if self._repeating:
            cautions.append(
                f"The training sets repeat rows, as in a bootstrap, {_NOT_DERIVED}\n"
                "Leave cv out to use shuffle splits."
            )
        if self._forward == m:
            cautions.append(
                f"The splits are time-series splits, {_NOT_DERIVED}\nTreat the result "
                "as a rough guide, or use a test that is made for forecasts."
            )
        if isinstance(self._splitter, LeavePOut) and self._splitter.p > 1:
            cautions.append(
                f"The splits are leave-p-out, {_NOT_DERIVED}\nLeave cv out to use "
                "shuffle splits."
            )
        if 2 * n_distinct <= m:
            cautions.append(
                f"The {m} splits have only {n_distinct} distinct test sets, so the "
                "test counts more degrees of freedom than there are.\nUse each split "
                "once; with few groups, pass cv=LeaveOneGroupOut()."
            )
        return cautions


def size_cautions(design: Design) -> list[str]:
    """Return the cautions that the fold sizes alone give grounds for."""
    if design.n_test is None:
        return []
    least, most = design.n_test.min(), design.n_test.max()
    if most == 1:
        return [
            f"The splits are leave-one-out, {_NOT_DERIVED}\nUse shuffle splits or "
            "repeated k-fold."
        ]
    if most > _MOST_TEST_SIZE_RATIO * least:
        return [
            f"Test sizes differ greatly, from {least:,} to {most:,} rows, and all "
            "splits are weighted equally.\nThe small test sets add noise. GroupKFold "
            "balances the sizes of grouped splits."
        ]
    return []


def _codes(groups: Any) -> Ints:
    labels = np.asarray(groups)
    if labels.size != len(labels):
        raise ValueError(
            f"groups must hold one label per row; got shape {labels.shape}."
        )
    try:
        return np.unique(labels.ravel(), return_inverse=True)[1]
    except TypeError as error:
        raise ValueError(
            f"groups must be labels of one type, with none missing: {error}"
        ) from error
