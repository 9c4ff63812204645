"""Paragraphs and tables laid out for a terminal."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from foldwise._report.labels import distinct_labels
from foldwise._report.table import Column, Table, visible
from foldwise._utils.wording import elide

WIDTH = 100
_GUTTER = "  "
_NARROWEST_NAMES = 22
_WIDEST_COLUMN = 70
_LONGEST_HEADING = 120


def render(blocks: Iterable[str | Table]) -> str:
    """Return paragraphs and tables, with no line wider than WIDTH."""
    parts: list[str] = []
    for block in blocks:
        if isinstance(block, Table):
            parts.extend(
                _grid(columns)
                for columns in _panels(list(map(_shortened, block.columns)))
            )
            if block.caption:
                parts.append(_paragraph(block.caption))
        else:
            parts.append(_paragraph(block))
    return "\n\n".join(parts)


def _paragraph(text: str) -> str:
    return "\n".join(
        line for part in text.split("\n") for line in _wrap(visible(part), WIDTH)
    )


def _width(text: str) -> int:
    """Count terminal cells: two for a wide character, none for a combining one."""
    if text.isascii():
        return len(text)
    return sum(
        2
        if unicodedata.east_asian_width(char) in ("W", "F")
        else not unicodedata.combining(char)
        for char in text
    )


def _wrap(text: str, width: int) -> Iterator[str]:
    """Break at spaces where possible. textwrap would count a wide character as one."""
    while _width(text) > width:
        end = min(width, len(text))
        while _width(text[:end]) > width:
            end -= 1
        space = text.rfind(" ", 1, end + 1)
        yield text[: space if space > 0 else end]
        text = text[space + 1 if space > 0 else end :]
    yield text


def _shortened(column: Column) -> Column:
    if column.is_numeric:
        return column
    labels = distinct_labels(column.cells)
    return replace(column, cells=[labels[cell] for cell in column.cells])


def _texts(column: Column) -> list[str]:
    return [elide(visible(column.heading), _LONGEST_HEADING), *column.cells]


def _natural_width(column: Column) -> int:
    return min(max(map(_width, _texts(column))), _WIDEST_COLUMN)


def _least_width(column: Column) -> int:
    """Return the width below which a column's cells should not be wrapped."""
    numbers = max(map(len, column.cells)) if column.is_numeric else 0
    return max(numbers, min(_natural_width(column), _NARROWEST_NAMES))


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GUTTER) * (len(widths) - 1)


def _panels(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """Split a table that is too wide, repeating its first column."""
    first, *others = columns
    panel = [first]
    for column in others:
        if _total([*map(_least_width, panel), _least_width(column)]) > WIDTH:
            yield panel
            panel = [first]
        panel.append(column)
    yield panel


def _grid(columns: Sequence[Column]) -> str:
    widths = [_least_width(column) for column in columns]
    for i, column in enumerate(columns):
        spare = WIDTH - _total(widths)
        widths[i] = max(widths[i], min(_natural_width(column), widths[i] + spare))
    headings, *rows = zip(*map(_texts, columns), strict=True)
    rule = ["-" * width for width in widths]
    return "\n".join(
        line for row in (headings, rule, *rows) for line in _row(row, columns, widths)
    )


def _row(
    cells: Sequence[str], columns: Sequence[Column], widths: Sequence[int]
) -> Iterator[str]:
    for line in zip_longest(*map(_wrap, cells, widths), fillvalue=""):
        yield _GUTTER.join(map(_pad, line, columns, widths)).rstrip()


def _pad(text: str, column: Column, width: int) -> str:
    padding = " " * (width - _width(text))
    return padding + text if column.is_numeric else text + padding
