"""A table of plain text cells, before any markup."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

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

    def marked(self, cells: Iterable[str], template: str) -> list[str]:
        """Return formatted cells, with each bold one at the @ of `template`."""
        return [
            template.replace("@", cell) if row in self.bold else cell
            for row, cell in enumerate(cells)
        ]


@dataclass(frozen=True)
class Table:
    """Columns of equal length, and the sentences that explain them."""

    columns: Sequence[Column]
    caption: str = ""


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
