"""A table of plain text cells, before any markup."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from foldwise._utils.notes import Note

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
