"""Any table as plain columns, whatever library it came from."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from numbers import Number
from typing import Any, Self

import numpy as np

from foldwise._utils.arrays import as_array
from foldwise._utils.checks import is_missing, row_labels
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Bools, Floats, Ints

_BLANKS = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na", "nan", "none", "null"}
# Bold, italics, daggers and the like, in Markdown, LaTeX or HTML.
_MARKS = r"(?:[\s*_$†‡§¶{}^]|\\(?!pm)[a-z]+|</?[a-z]+>)*+"
# A number as papers print it: with marks, a percent sign, and a spread after it.
_CELL = re.compile(
    rf"{_MARKS}([-+\u2212]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?){_MARKS}(\\?%)?{_MARKS}"
    rf"(?:(?:±|\+/?-|\\pm){_MARKS}[\d.]+(?:e-?\d+)?|[(\[][-+±\d.,%\s\u2013]+[)\]])?"
    rf"{_MARKS}(?:\\?%)?{_MARKS}",
    re.IGNORECASE,
)
_NEARLY_A_NUMBER = re.compile(r"\W{0,2}\d*[.,]?\d[\d.,\s]*%?|\W*\d+[.,]\d++(?![.]).*")


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A column's cells, with NaN among the `numbers` for blanks and for text.

    `argument` is what the user would call the column in a message.
    """

    name: str
    argument: str
    cells: Any
    numbers: Floats
    is_text: Bools
    is_percent: Bools
    is_single: bool

    @classmethod
    def read(cls, name: str, argument: str, values: Any) -> Self:
        """Read a list, an array, or a column of pandas, polars or Arrow."""
        kind = str(getattr(values, "dtype", "")).lower()
        try:
            cells = as_array(values)
        except ValueError:
            cells = np.empty((0, 0))
        if cells.ndim != 1:
            raise ValueError(
                f"{argument} must be one-dimensional, with one value per row; got "
                f"shape {cells.shape}."
            )
        if cells.dtype.kind in "biuf":
            numbers = np.ma.filled(cells.astype(np.float64), np.nan)
            flags = [np.zeros(len(cells))] * 2
        else:
            read_text = cache(_read_text)  # Labels repeat many times.
            parsed = [read_text(c) if isinstance(c, str) else _read(c) for c in cells]
            numbers, *flags = np.array(parsed, dtype=float).reshape(-1, 3).T
        is_single = cells.dtype == np.float32 or kind.startswith("float32")
        return cls(
            name, argument, cells, numbers, flags[0] > 0, flags[1] > 0, is_single
        )

    def on_rows(self, rows: Any) -> Self:
        """Return the column with these rows only."""
        parts = ("cells", "numbers", "is_text", "is_percent")
        return replace(self, **{part: getattr(self, part)[rows] for part in parts})

    @cached_property
    def title(self) -> str:
        """The name in lower-case words, without a prefix such as MLflow's "params"."""
        title = " ".join(words_of(self.name))
        return re.sub(r"^(params?|tags?|config|hparams|key) ", "", title)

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
        widest = 2 ** (23 if self.is_single else 52)
        is_huge = (
            self.cells.dtype.kind not in "iu" and (abs(self.finite) > widest).any()
        )
        return bool(is_huge or (self.finite % 1).any())

    @cached_property
    def factors(self) -> tuple[list[str], Ints]:
        """The distinct labels as they first appear, and each row's place among them."""
        raw = self.cells if self.cells.dtype.kind in "mM" else self.cells.tolist()
        places: dict[str, int] = {}
        # A model may well be called "None" or "007", so text stays as it is.
        texts = (c.strip() if isinstance(c, str) else _label(c) for c in raw)
        codes = [places.setdefault(text, len(places)) for text in texts]
        return list(places), np.array(codes, dtype=np.intp)

    @property
    def labels(self) -> list[str]:
        """The distinct labels, in which 1, 1.0 and "1" are one, and a blank is ""."""
        return self.factors[0]

    @property
    def repeats(self) -> bool:
        """Whether it has several labels, some of which stand more than once."""
        return 1 < len(self.labels) < len(self.cells)

    @cached_property
    def is_words(self) -> bool:
        """Whether it holds text or dates, and nothing that is meant as a number."""
        if self.finite.size or not self.is_text.any():
            return False
        return not any(map(_NEARLY_A_NUMBER.fullmatch, self.labels))

    def check_numbers(self) -> None:
        """Refuse a column that holds any text."""
        if self.is_text.any():
            row = int(np.argmax(self.is_text))
            raise ValueError(
                f"{self.argument} must hold real numbers only, and has "
                f"{str(self.cells[row])!r} in row {row}, counting from 0. Give one "
                "number per cell, with NaN for a failure. If the table came from a "
                "file, check its header row and its decimal mark. To leave the column "
                "out, name the others with columns=."
            )


Columns = Sequence[RawColumn]


def _read(cell: Any) -> tuple[float, bool, bool]:
    """Return a cell's number, whether it is text, and whether it is a percentage."""
    if is_missing(cell):
        return math.nan, False, False
    if not isinstance(cell, np.datetime64 | np.timedelta64 | complex | np.complex64):
        with suppress(TypeError, ValueError):
            if isinstance(cell, str | Number) or getattr(cell, "ndim", None) == 0:
                return float(cell), False, False
    return math.nan, True, False


def _read_text(cell: str) -> tuple[float, bool, bool]:
    if cell.strip().lower() in _BLANKS:
        return math.nan, False, False
    if match := _CELL.fullmatch(cell):
        return float(match[1].replace("\N{MINUS SIGN}", "-")), False, "%" in cell
    return _read(cell)


def _label(cell: Any) -> str:
    text = "" if is_missing(cell) else str(cell)
    return text.removesuffix(".0") if isinstance(cell, float) else text


def joint_codes(columns: Columns) -> Ints:
    """Number the rows' combinations of labels, from 0 with no gaps."""
    codes = columns[0].factors[1]
    for column in columns[1:]:
        joint = codes * len(column.labels) + column.factors[1]
        codes = np.unique(joint, return_inverse=True)[1]
    return codes


def n_distinct(*columns: RawColumn) -> int:
    """Count the rows' combinations of labels."""
    return int(joint_codes(columns).max()) + 1 if columns else 1


def are_distinct(columns: Columns) -> bool:
    """Tell whether no two rows have the same labels in all these columns."""
    return bool(columns) and n_distinct(*columns) == len(columns[0].cells)


def index_columns(table: Any) -> list[RawColumn]:
    """Return the levels of a pandas index."""
    if (index := row_labels(table)) is None:
        return []
    return [
        RawColumn.read(str(name or ""), "The index", index.get_level_values(level))
        for level, name in enumerate(index.names)
    ]
