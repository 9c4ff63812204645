"""The models that can be tested on one metric, and the family of their pairs."""

import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields
from functools import cached_property
from itertools import permutations
from typing import Any, Literal, overload

import numpy as np

from foldwise._records.arguments import Options, check_all_pairs_fit
from foldwise._records.public import Pair
from foldwise._records.score_table import ScoreTable, Standings
from foldwise._stats.family import (
    Adjuster,
    Claims,
    JointTests,
    claims_of_difference,
    claims_of_margin,
)
from foldwise._stats.inference import Differences, Inference
from foldwise._utils.immutable import FrozenDict
from foldwise._utils.messages import Note, count, elide, listing, quoted
from foldwise._utils.metric_names import is_share
from foldwise._utils.typing import Floats, Ints

AnchorRole = Literal["best", "reference"]

_MOST_CAUSES = 3
_POOLING = (
    "\nIf the test sets are too small for the metric, use larger or stratified folds, "
    "or make the comparison with pooled=True to compute it once on all the predictions."
)


def choose_anchor(
    names: Sequence[str], best: str, reference: str | None, is_directed: bool = False
) -> tuple[str, AnchorRole]:
    """Return the model that the others are compared with, and why it is that model.

    A directed question about two models asks about the first against the second.
    """
    if reference is None and is_directed and len(names) == 2:
        reference = names[1]
    return (best, "best") if reference is None else (reference, "reference")


class Roster:
    """The names of the models that are tested, and why the others are not."""

    def __init__(self, names: Iterable[str], failures: Mapping[str, str]) -> None:
        self.names, self.failures = tuple(names), FrozenDict(failures)
        self._positions = {name: i for i, name in enumerate(self.names)}

    def position(self, name: str) -> int:
        """Return a model's position, or explain why it has none."""
        name = str(name)
        if name in self.failures:
            raise ValueError(f"{name!r} was not tested: {self.failures[name]}")
        if name not in self._positions:
            raise ValueError(
                f"No model is named {name!r}. The names are {quoted(self.names, 10)}."
            )
        return self._positions[name]

    def failure_cautions(self) -> list[Note]:
        """Return the caution about the models that failed, if any did."""
        n_all = len(self.names) + len(self.failures)
        finding = (
            f"{count(len(self.failures), 'model')} of {n_all:,} failed and went "
            f"unranked: {quoted(self.failures)}."
        )
        causes = _causes(self.failures)
        return [Note("caution", finding, causes)] if self.failures else []


class Sample(Roster):
    """What is tested on one metric: the models that did not fail, on usable splits."""

    def __init__(self, table: ScoreTable, metric: str, reference: str | None) -> None:
        self.standings = standings = table.standings(metric)
        super().__init__(
            (table.names[model] for model in standings.models),
            {
                table.names[model]: table.failure(metric, model, standings.splits)
                for model in standings.failed.tolist()
            },
        )
        self.messages = _causes(table.metrics[metric].messages)
        try:
            dropped = self._checked(table, metric, reference)
        except ValueError as error:
            if self.messages:  # Reports may quote the error, but not its notes.
                error.add_note(self.messages)
            raise
        self.cautions = (*dropped, *self.failure_cautions())
        self.design, self.sign = table.design.select(standings.splits), standings.sign
        # No interval of a difference needs to reach beyond this, to judge by the name.
        is_within = (
            np.nanmin(standings.scores) >= 0 and np.nanmax(standings.scores) <= 1
        )
        label = table.label_of(metric)
        self.widest_gap = 1 if is_within and is_share(label) else np.inf
        self.stopped = FrozenDict(
            (self.names[i], int(standings.n_scores[i]))
            for i in np.flatnonzero(~standings.is_finished)
        )

    def _checked(
        self, table: ScoreTable, metric: str, reference: str | None
    ) -> list[Note]:
        """Refuse too few models or splits, and return the caution on dropped ones."""
        if len(self.names) < 2 or not self.standings.is_finished.any():
            raise ValueError(
                f"Fewer than two models have a {metric!r} on every split, so there is "
                f"nothing to compare.\n{_causes(self.failures)}"
                + ("" if table.metrics[metric].errors else _POOLING)
            )
        if reference is not None and reference in self.failures:
            raise ValueError(
                f"The reference {reference!r} failed: {self.failures[reference]}"
            )
        dropped = _dropped_splits(table, metric, self.standings)
        if len(self.standings.splits) < 2 and table.design.has_splits:
            raise ValueError(f"At least two splits are needed. {dropped[0]}{_POOLING}")
        return dropped


def _causes(failures: Mapping[str, str]) -> str:
    """Group the models by their error, a line for each."""
    by_cause = defaultdict(list)
    for name, cause in failures.items():
        by_cause[cause].append(name)
    lines = [
        f"{quoted(names, 3)}: {elide(cause, 500)}"
        for cause, names in list(by_cause.items())[:_MOST_CAUSES]
    ]
    if len(by_cause) > _MOST_CAUSES:
        lines.append(f"There are {len(by_cause):,} different errors in all.")
    return "\n".join(lines)


def _dropped_splits(table: ScoreTable, metric: str, standings: Standings) -> list[Note]:
    n_splits = len(table.design.ratios)
    if not len(dropped := np.setdiff1d(np.arange(n_splits), standings.splits)):
        return []
    cause = table.cause(metric, standings.models[0], dropped[0])
    return [
        Note(
            "caution",
            f"No model had a {metric!r} on {len(dropped)} of "
            f"{count(n_splits, 'split')}, which the test leaves out.",
            f"Dropped, counting from 0: {listing(map(str, dropped))}. The first cause: "
            f"{elide(cause, 500)}. Stratified or larger test sets usually avoid this.",
        )
    ]


_MOST_IN_REPR = 10
_FIELDS = [field.name for field in fields(Pair)]
# An array for each field of Pair, with an entry for each pair.
PairColumns = dict[str, Any]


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

    def __init__(self, roster: Roster, reference: str | None) -> None:
        self._roster, k = roster, len(roster.names)
        self._reference = None if reference is None else roster.position(reference)
        if self._reference is None:
            check_all_pairs_fit(k)
            self.a, self.b = np.triu_indices(k, 1)
        else:
            self.a = np.delete(np.arange(k), self._reference)
            self.b = np.full(k - 1, self._reference)

    def includes(self, i: Any, j: Any) -> Any:
        """Tell whether models i and j are tested against each other."""
        reference = self._reference
        return (i != j) & ((reference is None) | (i == reference) | (j == reference))

    def places(self, i: Any, j: Any) -> Any:
        """Return where these pairs are, whichever way round they are held."""
        if self._reference is None:
            k = len(self._roster.names)
            first, second = np.minimum(i, j), np.maximum(i, j)
            return first * (2 * k - first - 1) // 2 + second - first - 1
        model = np.where(i == self._reference, j, i)
        return model - (model > self._reference)

    def positions(self, a: str, b: str) -> tuple[int, int]:
        """Return the positions of two models, if they are one of the pairs."""
        i, j = self._roster.position(a), self._roster.position(b)
        names = self._roster.names
        a, b = names[i], names[j]
        if i == j:
            raise ValueError(f"a and b are both {a!r}. Name two different models.")
        if self._reference is not None and not self.includes(i, j):
            raise ValueError(
                f"{a!r} and {b!r} were not tested against each other, only against the "
                f"reference {names[self._reference]!r}. For all pairs, use "
                "reference=None."
            )
        return i, j


class PairTests:
    """All pairs, or each model minus the reference, adjusted together."""

    def __init__(self, sample: Sample, inference: Inference, options: Options) -> None:
        self._sample, self._inference, self._options = sample, inference, options
        self.layout = PairLayout(sample, options.reference)
        a, b = self.layout.a, self.layout.b
        self.tests, adjust = self._family(a, b)
        claims, self.tail = claims_of_difference(
            self.tests, adjust, options.alternative
        )
        names = np.array([*sample.names, None], dtype=object)
        better = np.where(sample.sign * self.tests.mean > 0, a, b)
        self._of_differences = self._clipped(claims) | {
            "a": names[a],
            "b": names[b],
            "std_error": self.tests.std_error,
            "t_stat": self.tests.named.statistic(),
            "df": np.broadcast_to(self.tests.df, len(a)),
            "winner": names[np.where(claims["significant"], better, -1)],
        }

    def _clipped(self, columns: PairColumns) -> PairColumns:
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
            return inference.directions(a[some], b[some]) * varies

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

    def between(self, a: Ints, b: Ints) -> PairColumns:
        """Return the tests of a minus b, whichever way round the family holds them."""
        places = self.layout.places(a, b)
        columns = {key: cells[places] for key, cells in self._of_differences.items()}
        # Subtracting from 0 avoids a negative zero.
        mirrored = {key: 0 - columns[key] for key in ("difference", "t_stat")}
        mirrored |= {"ci_low": 0 - columns["ci_high"], "ci_high": 0 - columns["ci_low"]}
        mirrored |= {"a": columns["b"], "b": columns["a"]}
        is_held = self.layout.a[places] == a
        columns |= {
            key: np.where(is_held, columns[key], mirrored[key]) for key in mirrored
        }
        if self._of_margins is not None:
            first, (forward, _), (backward, _) = self._of_margins
            is_first = first[places] == a
            columns |= self._clipped(
                {
                    key: np.where(is_first, cells[places], backward[key][places])
                    for key, cells in forward.items()
                }
            )
        return columns

    @cached_property
    def columns(self) -> PairColumns:
        """The fields of all the pairs, in the order of the record."""
        columns = self._of_differences
        if self._of_margins is not None:
            columns = self.between(self.layout.a, self.layout.b)
        return {name: columns[name] for name in _FIELDS if name in columns}

    def among(self, names: Sequence[str]) -> dict[tuple[str, str], Pair]:
        """Return the tested pairs of these models, both ways round."""
        a, b = np.transpose(list(permutations(map(self._sample.position, names), 2)))
        is_tested = self.layout.includes(a, b)
        pairs = Pairs(self.between(a[is_tested], b[is_tested]))
        return {(pair.a, pair.b): pair for pair in pairs}

    def pair(self, a: str, b: str) -> Pair:
        """Return the test of a minus b."""
        i, j = self.layout.positions(a, b)
        return Pairs(self.between(np.array([i]), np.array([j])))[0]
