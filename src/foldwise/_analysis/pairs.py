"""The family of pairwise tests."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import Any, overload

import numpy as np

from foldwise._analysis.confirmation import Claims
from foldwise._analysis.margins import MarginTests
from foldwise._analysis.screening import Sample
from foldwise._options import Options, check_all_pairs_fit
from foldwise._records import Pair
from foldwise._stats.adjust import JointTests, adjusted
from foldwise._stats.differences import toward_alternative
from foldwise._stats.methods.inference import Inference
from foldwise._utils.typing import Alternative, Floats, Ints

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
        return Pair(
            **{name: cells.item(index) for name, cells in self._columns.items()}
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Sequence):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __repr__(self) -> str:
        lines = [repr(pair) for pair in self[:_MOST_IN_REPR]]
        if len(self) > _MOST_IN_REPR:
            lines.append(f"... {len(self) - _MOST_IN_REPR:,} more")
        return "Pairs([" + ",\n       ".join(lines) + "])"


class PairLayout:
    """Which pairs of some models are tested: all, or each with the reference."""

    def __init__(self, names: Sequence[str], reference: int | None) -> None:
        self._names, self._reference = names, reference
        k = len(names)
        if reference is None:
            check_all_pairs_fit(k)
            self.a, self.b = np.triu_indices(k, 1)
        else:
            self.a, self.b = (
                np.delete(np.arange(k), reference),
                np.full(k - 1, reference),
            )

    def includes(self, i: int, j: int) -> bool:
        """Tell whether these two models are tested against each other."""
        return i != j and self._reference in (None, i, j)

    def index(self, i: int, j: int) -> int:
        """Return the place of a pair, whichever way round it is held."""
        a, b = self._names[i], self._names[j]
        if i == j:
            raise ValueError(f"a and b are both {a!r}. Name two different models.")
        if self._reference is None:
            first, second = sorted((i, j))
            return first * (2 * len(self._names) - first - 1) // 2 + second - first - 1
        if not self.includes(i, j):
            raise ValueError(
                f"{a!r} and {b!r} were not tested against each other, only against the "
                f"reference {self._names[self._reference]!r}. For all pairs, use "
                "reference=None."
            )
        model = j if i == self._reference else i
        return model - (model > self._reference)


class PairTests:
    """All pairs, or each model minus the reference, adjusted together.

    A claim stands only if the same pair in `check` makes it too.
    """

    def __init__(
        self,
        sample: Sample,
        inference: Inference,
        options: Options,
        check: "PairTests | None",
    ) -> None:
        self._sample, self._check = sample, check
        reference = options.reference
        self.layout = PairLayout(
            sample.names, None if reference is None else sample.position(reference)
        )
        a, b, alternative = self.layout.a, self.layout.b, options.alternative
        tests = inference.differences(a, b)

        def directions(some: Ints) -> Floats:
            # A pair without variance gets no direction, which would be rounding noise.
            varies = tests.std_error[some, None] > 0
            return np.asarray(inference.directions(a[some], b[some]) * varies)

        def adjust(raw: Floats, evidence: Floats, side: Alternative) -> Floats:
            joint = JointTests(evidence, side, inference.description.df, directions)
            return adjusted(raw, options.adjust, joint)

        ci_low, ci_high = tests.interval(options.alpha, alternative)
        t_stat, p_value = tests.statistic(), tests.p_value(alternative)
        p_adjusted = adjust(
            p_value, toward_alternative(t_stat, alternative), alternative
        )
        self._is_significant = p_adjusted < options.alpha
        # A margin's claims are about a against b, so the other way round has its own.
        self.margins = [
            MarginTests(tests, margin, side * sample.sign, options.alpha, adjust)
            for side in (1, -1)
            if (margin := options.margin) is not None
        ]
        significant = self._claims(0).significant
        names = np.array([*sample.names, None], dtype=object)
        better = np.where(sample.sign * tests.mean > 0, a, b)
        self.columns: dict[str, Any] = {
            "a": names[a],
            "b": names[b],
            "difference": tests.mean,
            "std_error": tests.std_error,
            "ci_low": ci_low,
            "ci_high": ci_high,
            "t_stat": t_stat,
            "df": np.broadcast_to(tests.df, len(a)),
            "p_value": p_value,
            "p_adjusted": p_adjusted,
            "significant": significant,
            "winner": names[np.where(significant, better, -1)],
        }
        self.columns |= self._directed_columns(0)
        self.pairs = Pairs(self.columns)

    def _claims(self, side: int) -> Claims:
        verdicts = self.margins[side].verdicts if self.margins else None
        own = Claims(self._is_significant, verdicts)
        return own.checked_by(self._check._claims(side)) if self._check else own

    def _directed_columns(self, side: int) -> dict[str, Any]:
        claims, columns = self._claims(side), {}
        if self.margins:
            columns["p_noninferior"] = self.margins[side].p_noninferior
            columns["p_equivalent"] = self.margins[side].p_equivalent
            columns["margin_verdict"] = claims.margin_verdicts
        return columns | ({"confirmed": claims.confirmed} if self._check else {})

    @cached_property
    def _mirrored_columns(self) -> dict[str, Any]:
        return self._directed_columns(1)

    def among(self, names: Sequence[str]) -> dict[tuple[str, str], Pair]:
        """Return the tested pairs of these models, both ways round."""
        position = self._sample.position
        return {
            (a, b): self.pair(a, b)
            for a, b in permutations(names, 2)
            if self.layout.includes(position(a), position(b))
        }

    def pair(self, a: str, b: str) -> Pair:
        """Return the test of a minus b, whichever way round the family holds it."""
        index = self.layout.index(self._sample.position(a), self._sample.position(b))
        found = self.pairs[index]
        if found.a == str(a):
            return found
        other = {key: c.item(index) for key, c in self._mirrored_columns.items()}
        return _mirrored(replace(found, **other))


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
