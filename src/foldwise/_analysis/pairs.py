"""The family of pairwise tests."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, overload

import numpy as np

from foldwise._analysis.screening import Sample
from foldwise._records import Options, Pair, check_all_pairs_fit
from foldwise._stats import adjust
from foldwise._stats.ttest import Differences
from foldwise._utils.typing import Floats, Ints

_MOST_IN_REPR = 10


class Pairs(Sequence[Pair]):
    """The read-only sequence of `Pair` records in `Comparison.pairs`.

    It keeps the tests as arrays and makes a record when one is asked for, so half a
    million pairs take little memory. A slice is a tuple.

    Examples
    --------
    >>> from foldwise import compare_scores
    >>> scores = {"a": [0.8, 0.9, 0.7], "b": [0.7, 0.6, 0.5], "c": [0.7, 0.9, 0.5]}
    >>> pairs = compare_scores(scores, n_train=80, n_test=20).pairs
    >>> [(pair.a, pair.b) for pair in pairs]
    [('a', 'b'), ('a', 'c'), ('b', 'c')]
    """

    def __init__(self, columns: dict[str, Any]) -> None:
        self._columns = columns

    def __len__(self) -> int:
        return len(self._columns["a"])

    @overload
    def __getitem__(self, index: int) -> Pair: ...

    @overload
    def __getitem__(self, index: slice) -> tuple[Pair, ...]: ...

    def __getitem__(self, index: int | slice) -> Pair | tuple[Pair, ...]:
        if isinstance(index, slice):
            return tuple(self[i] for i in range(len(self))[index])
        return Pair(*(column.item(index) for column in self._columns.values()))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        lines = [repr(pair) for pair in self[:_MOST_IN_REPR]]
        if len(self) > _MOST_IN_REPR:
            lines.append(f"... {len(self) - _MOST_IN_REPR:,} more")
        return "Pairs([" + ",\n       ".join(lines) + "])"


class PairTests:
    """All pairs, or each model minus the reference, adjusted together."""

    def __init__(self, sample: Sample, options: Options) -> None:
        self._sample = sample
        self._reference = options.reference
        a, b = self._members()
        tests = sample.differences(a, b)
        ci_low, ci_high = tests.interval(options.alpha, options.alternative)
        p_value = tests.p_value(options.alternative)
        p_adjusted = _adjusted(p_value, sample, a, b, tests, options)
        significant = p_adjusted < options.alpha
        names = np.array([*sample.names, None], dtype=object)
        better = np.where(sample.sign * tests.mean > 0, a, b)
        # In the order of Pair's fields.
        self.columns: dict[str, Any] = {
            "a": names[a],
            "b": names[b],
            "difference": tests.mean,
            "std_error": tests.std_error,
            "ci_low": ci_low,
            "ci_high": ci_high,
            "t_stat": tests.t_stat,
            "df": np.broadcast_to(tests.df, len(a)),
            "p_value": p_value,
            "p_adjusted": p_adjusted,
            "significant": significant,
            "winner": names[np.where(significant, better, -1)],
        }
        self.pairs = Pairs(self.columns)

    def _members(self) -> tuple[Ints, Ints]:
        k = len(self._sample.names)
        if self._reference is None:
            check_all_pairs_fit(k)
            a, b = np.triu_indices(k, 1)
            return a, b
        reference = self._sample.position(self._reference)
        return np.delete(np.arange(k), reference), np.full(k - 1, reference)

    def includes(self, a: str, b: str) -> bool:
        """Tell whether these two models were tested against each other."""
        return a != b and self._reference in (None, a, b)

    def pair(self, a: str, b: str) -> Pair:
        """Return the test of a minus b, whichever way round the family holds it."""
        i, j = self._sample.position(a), self._sample.position(b)
        a, b = self._sample.names[i], self._sample.names[j]
        if i == j:
            raise ValueError(f"a and b are both {a!r}. Name two different models.")
        if not self.includes(a, b):
            raise ValueError(
                f"{a!r} and {b!r} were not tested against each other, only against the "
                f"reference {self._reference!r}. Use with_options(reference=None) for "
                "all pairs."
            )
        if self._reference is None:
            first, second = sorted((i, j))
            before = first * (2 * len(self._sample.names) - first - 1) // 2
            found = self.pairs[before + second - first - 1]
        else:
            model, reference = (j, i) if a == self._reference else (i, j)
            found = self.pairs[model - (model > reference)]
        return found if found.a == a else _mirrored(found)


def _adjusted(
    p_value: Floats,
    sample: Sample,
    a: Ints,
    b: Ints,
    tests: Differences,
    options: Options,
) -> Floats:
    if options.adjust == "none" or len(p_value) == 1:
        return p_value
    if options.adjust == "bonferroni":
        return adjust.bonferroni(p_value, len(p_value))
    if options.adjust == "fdr_bh":
        return adjust.benjamini_hochberg(p_value)
    if options.adjust == "max-t":
        return adjust.max_t(sample.scores, a, b, tests, options.alternative)
    return adjust.holm(p_value)


def _mirrored(pair: Pair) -> Pair:
    """State the same test as b minus a. Subtracting from 0 avoids a negative zero."""
    return replace(
        pair,
        a=pair.b,
        b=pair.a,
        difference=0 - pair.difference,
        ci_low=0 - pair.ci_high,
        ci_high=0 - pair.ci_low,
        t_stat=0 - pair.t_stat,
    )
