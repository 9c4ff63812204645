"""What reports are made of: numbers, names and tables as plain text."""

import math
import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Self

from foldwise._utils.messages import Note, elide, listing

_MOST_DECIMALS = 10
_LARGEST_FIXED = 1e9


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def size_of_estimate(difference: float, low: float, high: float) -> float:
    """Return the size that the digits of a difference and its interval must show."""
    return max(abs(difference), (high - low) / 2 if math.isfinite(high - low) else 0)


@dataclass(frozen=True)
class Digits:
    """The decimals for one metric: in fixed notation, and of a mantissa."""

    decimals: int
    mantissa: int = 2

    @classmethod
    def fitting(cls, score: float, differences: Iterable[float]) -> Self:
        """Show two digits of a typical difference, and at least three of `score`."""
        sizes = [abs(d) for d in differences if d and math.isfinite(d)]
        needed = [1 - _magnitude(statistics.median_low(sizes))] if sizes else []
        if not (score and math.isfinite(score)):
            return cls(max(0, *needed) if needed else 3)
        decimals = max([*needed, 2 - _magnitude(score)])
        return cls(max(0, decimals), min(decimals + _magnitude(score), 15))

    def plain(self, value: float, sign: str = "") -> str:
        """Format a number, with the same decimals as all others on this metric."""
        if math.isnan(value):
            return "n/a"
        if math.isinf(value):
            return f"{value:{sign}}"
        if value == 0:
            return "0" if self.decimals > _MOST_DECIMALS else f"{0:.{self.decimals}f}"
        if abs(value) >= _LARGEST_FIXED:
            return f"{value:{sign}.{self.mantissa}e}"
        if self.decimals > _MOST_DECIMALS:
            digits = min(max(0, self.decimals + _magnitude(value)), 15)
            return f"{value:{sign}.{digits}e}"

        return f"{value:{sign}.{self.decimals}f}"

    def signed(self, value: float) -> str:
        """Format a difference."""
        return self.plain(value, "+")

    def span(self, low: float, high: float) -> str:
        """Format an interval of scores."""
        return f"{self.plain(low)} to {self.plain(high)}"

    def interval(self, low: float, high: float) -> str:
        """Format an interval of differences, whose ends may be infinite."""
        if math.isinf(low) != math.isinf(high):
            is_open_above = math.isinf(high)
            end = self.signed(low if is_open_above else high)
            return f"{'above' if is_open_above else 'below'} {end}"
        if math.isinf(low):
            return "unknown"
        return f"{self.signed(low)} to {self.signed(high)}"

    def estimate(self, difference: float, low: float, high: float) -> str:
        """Format a difference with its interval."""
        return f"{self.signed(difference)} ({self.interval(low, high)})"


def p_text(p: float, alpha: float) -> str:
    """Format a p-value: never as 0, and never rounded across alpha."""
    floor = min(0.001, alpha)
    if p < floor:
        return f"<{floor:g}"
    candidates = (f"{p:.{decimals}f}" for decimals in range(3, 18))
    for text in candidates:
        if float(text) > 0 and (float(text) < alpha) == (p < alpha):
            return text
    return repr(p)


def p_statement(p: float, alpha: float) -> str:
    """Return "p = 0.031" or "p < 0.001"."""
    text = p_text(p, alpha)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def confidence_level(alpha: float) -> str:
    """Return the confidence level, such as "95%"."""
    return f"{100 * (1 - alpha):.12g}%"


# Text that can be wrapped is cut only beyond this length.
LONGEST = 240
_CONTEXT = 12


def distinct_labels(names: Iterable[str], roomy: int = LONGEST) -> dict[str, str]:
    """Return a label for each name.

    A name longer than `roomy` loses what all the names have in common. One that is
    still longer than LONGEST loses its middle.
    """
    labels = {name: visible(name) for name in names}
    if len(labels) > 1 and max(map(len, labels.values())) > roomy:
        parts = {name: label.split(", ") for name, label in labels.items()}
        common = set.intersection(*map(set, parts.values()))
        for name, pieces in parts.items():
            kept = [part for part in pieces if part not in common]
            if len(labels[name]) > roomy and 0 < len(kept) < len(pieces):
                labels[name] = ", ".join([*kept, "..."])
        labels |= _without_shared_ends(
            {n: x for n, x in labels.items() if len(x) > roomy}
        )
    labels = {name: elide(label, LONGEST) for name, label in labels.items()}
    totals = Counter(labels.values())
    return {
        name: label if totals[label] == 1 else f"{label} (#{position})"
        for position, (name, label) in enumerate(labels.items(), 1)
    }


def _without_shared_ends(labels: dict[str, str]) -> dict[str, str]:
    if len(labels) < 2:
        return labels
    start = _shared_length(labels.values())
    end = _shared_length(label[start:][::-1] for label in labels.values())
    most = 2 * _CONTEXT + 3
    # The name of the parameter that differs is shared, and must stay whole.
    head = next(iter(labels.values()))[:start]
    start -= min(len(re.split(r"[,( ]", head)[-1]), 3 * _CONTEXT)
    return {
        name: elide(label[:start], most)
        + label[start : len(label) - end]
        + elide(label[len(label) - end :], most)
        for name, label in labels.items()
    }


def _shared_length(texts: Iterable[str]) -> int:
    """Return the length of the start that all the texts have."""
    places = zip(*texts, strict=False)
    return sum(1 for _ in takewhile(lambda chars: len(set(chars)) == 1, places))


MOST_IN_DETAIL = 4


class Naming:
    """Labels for the models of one result, quoted always or where they are unclear."""

    def __init__(self, names: Iterable[str], always_quoted: bool = True) -> None:
        self.labels, self._always_quoted = distinct_labels(names), always_quoted

    def one(self, name: str) -> str:
        """Return one name."""
        label = self.labels[name]
        is_plain = not self._always_quoted and re.fullmatch(r"[\w.=+-]+", label)
        return label if is_plain else f'"{label}"'

    def some(self, names: Sequence[str]) -> str:
        """Return a few names in full, and many by their number."""
        if len(names) > MOST_IN_DETAIL:
            return f"{self.one(names[0])} and {len(names) - 1:,} other models"
        return listing(map(self.one, names))

    def subject(self, names: Sequence[str]) -> str:
        """Return the names with "is" or "are"."""
        return f"{self.some(names)} {'is' if len(names) == 1 else 'are'}"

    def against(
        self, anchor: str, better: Sequence[str], worse: Sequence[str]
    ) -> list[str]:
        """Return sentences on who beats the anchor, and whom it beats."""
        sentences = []
        if better:
            sentences.append(
                f"{self.subject(better)} significantly better than {self.one(anchor)}."
            )
        if worse:
            sentences.append(
                f"{self.one(anchor)} is significantly better than {self.some(worse)}."
            )
        return sentences

    def undecided(self, anchor: str, names: Sequence[str]) -> str:
        """Return a sentence on the models that do not differ significantly from it."""
        return (
            f"There is no significant difference between {self.one(anchor)} and "
            f"{'any of ' if len(names) > 1 else ''}{self.some(names)}."
        )


# Control characters, unpaired surrogates, and line and paragraph separators.
_INVISIBLE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
# These would reverse the numbers that follow a name.
_DIRECTION_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


@dataclass(frozen=True)
class Column:
    """A heading and its cells. Numbers are set flush right, and some rows in bold."""

    heading: str
    cells: Sequence[str]
    is_numeric: bool = True
    bold: Collection[int] = ()
    is_verdict: bool = False
    titles: Collection[int] = ()  # These rows may run across the whole table.
    short_heading: str = ""  # For a page that has no room for the heading.

    @property
    def entries(self) -> list[str]:
        """The cells that set the width of the column."""
        return [cell for row, cell in enumerate(self.cells) if row not in self.titles]

    def shortened(self) -> "Column":
        """Return the column under its short heading, if that is shorter."""
        heading = min(self.heading, self.short_heading or self.heading, key=len)
        return replace(self, heading=heading)

    def marked(self, cells: Iterable[str], template: str) -> list[str]:
        """Return formatted cells, with each bold one at the @ of `template`."""
        return [
            template.replace("@", cell) if row in self.bold else cell
            for row, cell in enumerate(cells)
        ]


@dataclass(frozen=True)
class Table:
    """Columns of equal length, with a short caption and a note to go below them."""

    columns: Sequence[Column]
    caption: str = ""
    note: str = ""


@dataclass(frozen=True)
class Page:
    """What a printout or a notebook shows, in this order.

    `answer` and `footer` have a paragraph in each item, and the footer ends with the
    method. The table's caption, if any, says what the table leaves out.
    """

    answer: Sequence[str]
    table: Table
    footer: Sequence[str]
    notes: Sequence[Note] = ()


def printed_note(note: Note) -> str:
    """Return a whole note as one paragraph."""
    label = "Note" if note.kind == "remark" else "Caution"
    return f"{label}: " + str(note).replace("\n", " ")


def visible(text: str) -> str:
    r"""Spell out the characters that would break a line or a terminal, as in ``\n``."""
    if text.isprintable():
        return text
    return "".join(
        ascii(char)[1:-1]
        if unicodedata.category(char) in _INVISIBLE_CATEGORIES
        or unicodedata.bidirectional(char) in _DIRECTION_CONTROLS
        else char
        for char in text
    )


def left_out(n_rows: int) -> str:
    """Return the line below a table that is cut short, or nothing."""
    return f"... and {n_rows:,} more; see to_frame()." if n_rows else ""
