"""Any table as plain columns, whatever library it came from."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from numbers import Number
from typing import Any, Self

import numpy as np

from foldwise._notes import Note
from foldwise._utils.checks import is_missing, row_labels
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Bools, Floats

_BLANKS = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na", "nan", "none", "null"}
_DECORATED_NUMBER = re.compile(
    r"[-+\N{MINUS SIGN}$€£']?\s*\d*[.,]?\d[\d.,\s]*(e[-+]?\d+)?"
    r"\s*([%*]+|±.*|\+/?-.*|\(.*\))?"
)


@dataclass(frozen=True)
class RawColumn:
    """A column's cells, with NaN among the `numbers` for blanks and for text.

    `argument` is what the user would call it in a message.
    """

    name: str
    argument: str
    cells: Any
    numbers: Floats
    is_text: Bools
    is_single: bool

    @classmethod
    def read(cls, name: str, argument: str, values: Any) -> Self:
        """Read a list, an array, or a column of pandas, polars or Arrow."""
        kind = str(getattr(values, "dtype", "")).lower()
        try:
            cells = np.asanyarray(values)
        except ValueError:
            cells = np.empty((0, 0))
        if cells.ndim != 1:
            raise ValueError(
                f"{argument} must be one-dimensional, with one score per split; got "
                f"shape {cells.shape}."
            )
        if cells.dtype.kind == "c":
            raise ValueError(
                f"{argument} must hold real numbers only: they are complex"
            )
        is_single = cells.dtype == np.float32 or kind.startswith("float32")
        if cells.dtype.kind in "biuf":
            numbers = np.ma.filled(cells.astype(np.float64), np.nan)
            return cls(
                name, argument, cells, numbers, np.zeros(len(cells), bool), is_single
            )
        parsed = [_number(cell) for cell in cells]
        numbers = np.array([math.nan if n is None else n for n in parsed], dtype=float)
        is_text = np.array([n is None for n in parsed], dtype=bool)
        return cls(name, argument, cells, numbers, is_text, is_single)

    def on_rows(self, rows: Any) -> Self:
        """Return the column with these rows only."""
        return replace(
            self,
            cells=self.cells[rows],
            numbers=self.numbers[rows],
            is_text=self.is_text[rows],
        )

    @cached_property
    def title(self) -> str:
        """The name in lower case, with single spaces between its words."""
        return " ".join(words_of(self.name))

    @property
    def is_blank(self) -> Bools:
        """Where a cell holds nothing."""
        return np.asarray(np.isnan(self.numbers) & ~self.is_text)

    @cached_property
    def finite(self) -> Floats:
        """The finite numbers."""
        return self.numbers[np.isfinite(self.numbers)]

    @cached_property
    def is_fractional(self) -> bool:
        """Whether some number is not whole, as no counter, seed or flag is."""
        # A float this large cannot show its fraction, as when a model diverged.
        widest = (
            np.inf
            if self.cells.dtype.kind in "iu"
            else 2 ** (23 if self.is_single else 52)
        )
        return bool((self.finite % 1).any() or (np.abs(self.finite) > widest).any())

    @cached_property
    def labels(self) -> list[str]:
        """Each cell as text, so that 1, 1.0 and "1" are one label."""
        return [
            str(cell).strip() if is_text else f"{number:.17g}"
            for cell, number, is_text in zip(
                self.cells, self.numbers, self.is_text, strict=True
            )
        ]

    @property
    def is_words(self) -> bool:
        """Whether it holds text or dates, and nothing that is meant as a number."""
        texts = (str(cell).strip().lower() for cell in self.cells[self.is_text])
        is_numeric = self.finite.size or any(map(_DECORATED_NUMBER.fullmatch, texts))
        return bool(self.is_text.any()) and not is_numeric

    def check_numbers(self) -> None:
        """Refuse a column that holds any text."""
        if self.is_text.any():
            row = int(np.argmax(self.is_text))
            raise ValueError(
                f"{self.argument} must hold real numbers only, and has "
                f"{str(self.cells[row])!r} in row {row}, counting from 0. Give one "
                "plain number per cell, with NaN for a failure. If the table came "
                "from a file, check its header row and its decimal mark."
            )


def _number(cell: Any) -> float | None:
    """Return a cell's number, NaN if it is blank, and None if it is anything else."""
    if is_missing(cell):
        return math.nan
    if isinstance(cell, str) and cell.strip().lower() in _BLANKS:
        return math.nan
    if isinstance(cell, np.datetime64 | np.timedelta64 | complex):
        return None
    try:
        is_readable = isinstance(cell, str | Number) or np.ndim(cell) == 0
        return float(cell) if is_readable else None
    except (TypeError, ValueError):
        return None


def has_named_columns(table: object) -> bool:
    """Tell whether `table` is a dict, a data frame or an Arrow table."""
    return isinstance(table, Mapping) or hasattr(table, "columns")


def named_columns(table: Any) -> list[tuple[Any, Any]]:
    """Return each label with its column, repeated labels included."""
    if hasattr(table, "items"):
        return list(table.items())
    labels = table.column_names if hasattr(table, "column_names") else table.columns
    return [(label, table[label]) for label in labels]


def index_columns(table: Any) -> list[RawColumn]:
    """Return the levels of a pandas index."""
    if (index := row_labels(table)) is None:
        return []
    return [
        RawColumn.read(str(name or ""), "The index", index.get_level_values(level))
        for level, name in enumerate(index.names)
    ]


def aligned(values: Sequence[tuple[str, Any]]) -> tuple[list[Any], list[Note]]:
    """Put Series with the same labels in the same order. Each comes with its name."""
    labelled = [(name, i) for name, v in values if (i := row_labels(v)) is not None]
    columns, is_reordered = [column for _, column in values], False
    for (first, ours), (second, theirs) in pairwise(labelled):
        if len(ours) != len(theirs) or ours.equals(theirs):
            continue
        shared = set(ours) & set(theirs)
        if len(shared) == len(ours) and len(labelled) == len(values):
            is_reordered = True
        elif shared and not (_counts_up(ours) and _counts_up(theirs)):
            raise ValueError(
                f"{first} and {second} have labels that match neither in full nor in "
                "order, so it is unclear which scores belong together. Give all the "
                "same distinct labels, or pass .to_numpy() to pair them by position."
            )
    if not is_reordered:
        return columns, []
    order = labelled[0][1]
    if any(set(labels) != set(order) for _, labels in labelled):
        raise ValueError(
            "Some of the Series have the same labels in another order, and some have "
            "other labels. Give all the same labels, or pass .to_numpy() to pair them "
            "by position."
        )
    finding = (
        "The scores had the same labels in different orders, and were paired by label."
    )
    return [column.reindex(order) for column in columns], [Note("remark", finding)]


def _counts_up(labels: Any) -> bool:
    return labels.dtype.kind in "iu" and bool((np.diff(labels) == 1).all())
