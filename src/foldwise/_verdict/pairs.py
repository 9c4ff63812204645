"""The family of pairwise tests."""

import operator
from collections.abc import Sequence
from dataclasses import fields
from functools import cached_property
from itertools import permutations
from typing import Any, overload

import numpy as np

from foldwise._records.options import Options, check_all_pairs_fit
from foldwise._records.public import Pair
from foldwise._stats.differences import Differences
from foldwise._stats.family import (
    Adjuster,
    Claims,
    JointTests,
    claims_of_difference,
    claims_of_margin,
)
from foldwise._stats.inference import Inference
from foldwise._utils.typing import Floats, Ints
from foldwise._verdict.screening import Sample

_MOST_IN_REPR = 10
_FIELDS = [field.name for field in fields(Pair)]
# An array for each field of Pair, with an entry for each pair.
Columns = dict[str, Any]


class Pairs(Sequence[Pair]):
    """The read-only sequence of `Pair` records in `Comparison.pairs`.

    It keeps the tests as arrays and makes a record when one is asked for, so half a
    million pairs take little memory. A slice is a tuple.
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
        given = (name for name in _FIELDS if name in self._columns)
        return Pair(**{name: self._columns[name].item(index) for name in given})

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

    def includes(self, i: Any, j: Any) -> Any:
        """Tell whether models i and j are tested against each other."""
        reference = self._reference
        return (i != j) & ((reference is None) | (i == reference) | (j == reference))

    def places(self, i: Any, j: Any) -> Any:
        """Return where these pairs are, whichever way round they are held."""
        if self._reference is None:
            first, second = np.minimum(i, j), np.maximum(i, j)
            return first * (2 * len(self._names) - first - 1) // 2 + second - first - 1
        model = np.where(i == self._reference, j, i)
        return model - (model > self._reference)

    def check(self, i: int, j: int) -> None:
        """Refuse two models that are not one of the pairs."""
        a, b = self._names[i], self._names[j]
        if i == j:
            raise ValueError(f"a and b are both {a!r}. Name two different models.")
        if self._reference is not None and not self.includes(i, j):
            raise ValueError(
                f"{a!r} and {b!r} were not tested against each other, only against the "
                f"reference {self._names[self._reference]!r}. For all pairs, use "
                "reference=None."
            )


class PairTests:
    """All pairs, or each model minus the reference, adjusted together."""

    def __init__(self, sample: Sample, inference: Inference, options: Options) -> None:
        self._sample, self._inference, self._options = sample, inference, options
        reference = options.reference
        self.layout = PairLayout(
            sample.names, None if reference is None else sample.position(reference)
        )
        a, b = self.layout.a, self.layout.b
        self.tests, adjust = self._family(a, b)
        found, self.tail = claims_of_difference(self.tests, adjust, options.alternative)
        names = np.array([*sample.names, None], dtype=object)
        better = np.where(sample.sign * self.tests.mean > 0, a, b)
        self._of_differences = self._clipped(found) | {
            "a": names[a],
            "b": names[b],
            "std_error": self.tests.std_error,
            "t_stat": self.tests.named.statistic(),
            "df": np.broadcast_to(self.tests.df, len(a)),
            "winner": names[np.where(found["significant"], better, -1)],
        }

    def _clipped(self, columns: Columns) -> Columns:
        """Cut the intervals down to what the metric allows. Open ends stay open."""
        most = self._sample.widest_gap
        return columns | {
            key: np.where(np.isinf(ends), ends, ends.clip(-most, most))
            for key, ends in columns.items()
            if key.endswith(("_low", "_high"))
        }

    def _family(self, a: Ints, b: Ints) -> tuple[Differences, Adjuster]:
        inference, options = self._inference, self._options
        tests = inference.differences(a, b)

        def directions(some: Ints) -> Floats:
            # A pair without variance gets no direction, which would be rounding noise.
            varies = tests.std_error[some, None] > 0
            return np.asarray(inference.directions(a[some], b[some]) * varies)

        joint = JointTests(inference.description.df, directions)
        return tests, Adjuster(options.adjust, options.alpha, joint)

    @cached_property
    def _of_margins(self) -> tuple[Ints, Claims, Claims] | None:
        """The first model of each pair, the claims about it, and those about the other.

        Without a reference, the first is the one that trails. So the two families do
        not depend on the order in which the models were given.
        """
        if (margin := self._options.margin) is None:
            return None
        a, b, sign = self.layout.a, self.layout.b, self._sample.sign
        if self._options.reference is None:
            place = np.argsort(self._sample.standings.order)
            a, b = np.where(place[a] > place[b], [a, b], [b, a])
        forward, backward = (
            claims_of_margin(*self._family(*pairs), margin, sign, self.tail)
            for pairs in ((a, b), (b, a))
        )
        return a, forward, backward

    @property
    def margin_tail(self) -> float:
        """The level at which non-inferiority is tested."""
        return self._of_margins[1].tail if self._of_margins else self.tail

    def between(self, a: Ints, b: Ints) -> Columns:
        """Return the tests of a minus b, whichever way round the family holds them."""
        places = self.layout.places(a, b)
        own = {key: cells[places] for key, cells in self._of_differences.items()}
        # Subtracting from 0 avoids a negative zero.
        mirrored = {key: 0 - own[key] for key in ("difference", "t_stat")}
        mirrored |= {"ci_low": 0 - own["ci_high"], "ci_high": 0 - own["ci_low"]}
        mirrored |= {"a": own["b"], "b": own["a"]}
        is_held = self.layout.a[places] == a
        own |= {key: np.where(is_held, own[key], mirrored[key]) for key in mirrored}
        if self._of_margins is not None:
            first, (forward, _), (backward, _) = self._of_margins
            is_first = first[places] == a
            own |= self._clipped(
                {
                    key: np.where(is_first, cells[places], backward[key][places])
                    for key, cells in forward.items()
                }
            )
        return own

    @cached_property
    def columns(self) -> Columns:
        """The fields of all the pairs, in the order of the record."""
        found = self._of_differences
        if self._of_margins is not None:
            found = self.between(self.layout.a, self.layout.b)
        return {name: found[name] for name in _FIELDS if name in found}

    def among(self, names: Sequence[str]) -> dict[tuple[str, str], Pair]:
        """Return the tested pairs of these models, both ways round."""
        a, b = np.transpose(list(permutations(map(self._sample.position, names), 2)))
        is_tested = self.layout.includes(a, b)
        pairs = Pairs(self.between(a[is_tested], b[is_tested]))
        return {(pair.a, pair.b): pair for pair in pairs}

    def pair(self, a: str, b: str) -> Pair:
        """Return the test of a minus b."""
        i, j = self._sample.position(a), self._sample.position(b)
        self.layout.check(i, j)
        return Pairs(self.between(np.array([i]), np.array([j])))[0]
