"""Paragraphs and tables laid out for a terminal."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from foldwise._display.cells import Column, Page, distinct_labels, printed_note, visible
from foldwise._utils.messages import elide

WIDTH = 79
_GUTTER = "  "
_NARROWEST_NAMES = 22
_WIDEST_COLUMN = 70
_LONGEST_HEADING = 120
_LONGEST_UNBROKEN = 10  # A longer heading may break after "_".


def render(page: Page) -> str:
    """Return a page with no line wider than WIDTH."""
    columns = list(map(_shortened, page.table.columns))
    table = "\n\n".join(map(_grid, _panels(columns)))
    parts = (
        _paragraphs(page.answer),
        "\n".join(filter(None, (table, _paragraphs([page.table.caption])))),
        _paragraphs(page.footer),
        _paragraphs(map(printed_note, page.notes)),
    )
    return "\n\n".join(filter(None, parts))


def first_fitting(
    choices: Iterable[Sequence[Column]], wrap_headings: bool = False
) -> Sequence[Column]:
    """Return the first table that fits the page with no cell wrapped, or the last."""
    for columns in choices:
        if fits(columns, wrap_headings):
            break
    return columns


def fits(columns: Sequence[Column], wrap_headings: bool = False) -> bool:
    """Tell whether a table fits the page without wrapping any cell."""
    widths = []
    for column in columns:
        heading = _heading_width(column) if wrap_headings else _width(column.heading)
        widths.append(max(heading, *map(_width, column.entries)))
    return _total(widths) <= WIDTH


def _paragraphs(texts: Iterable[str]) -> str:
    return "\n".join(line for text in texts for line in _wrap(visible(text), WIDTH))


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
    """Break at spaces, else after "_". textwrap would count a wide character as one."""
    while _width(text) > width:
        end = min(width, len(text))
        while _width(text[:end]) > width:
            end -= 1
        space = text.rfind(" ", 1, end + 1)
        end = text.rfind("_", 1, end) + 1 or end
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
    return min(max(map(_width, [_texts(column)[0], *column.entries])), _WIDEST_COLUMN)


def _heading_width(column: Column) -> int:
    """Return the least width at which a heading takes three lines, breaking no word."""
    heading = _texts(column)[0]
    breaks = r" |(?<=_)" if len(heading) > _LONGEST_UNBROKEN else " "
    longest = max(map(_width, re.split(breaks, heading)))
    widths = range(min(longest, _NARROWEST_NAMES), _NARROWEST_NAMES)
    return next(
        (w for w in widths if len(list(_wrap(heading, max(w, 2)))) <= 3),
        _NARROWEST_NAMES,
    )


def _least_width(column: Column) -> int:
    """Return the width below which a column should not be wrapped."""
    cells = max(map(_width, column.entries))
    cells = cells if column.is_numeric else min(cells, _NARROWEST_NAMES)
    return max(_heading_width(column), cells, 1)


def _total(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GUTTER) * (len(widths) - 1)


def _panels(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """Split a table that is too wide, repeating the columns that name its rows."""
    widths = [_least_width(column) for column in columns]
    has_second_name = (
        len(columns) > 2
        and not columns[1].is_numeric
        and _total([*widths[:2], max(widths[2:])]) <= WIDTH
    )
    names = columns[: 1 + has_second_name]
    panel = list(names)
    for column in columns[len(names) :]:
        if _total([*map(_least_width, panel), _least_width(column)]) > WIDTH:
            yield panel
            panel = list(names)
        panel.append(column)
    yield panel


def _grid(columns: Sequence[Column]) -> str:
    widths = [_least_width(column) for column in columns]
    for i, column in enumerate(columns):
        spare = WIDTH - _total(widths)
        # A heading that must wrap in any case gives its room to the other headings.
        if _natural_width(column) <= widths[i] + spare or not column.is_numeric:
            widths[i] = max(widths[i], min(_natural_width(column), widths[i] + spare))
    lines: list[str] = []
    for row, cells in enumerate(zip(*map(_texts, columns), strict=True), -1):
        is_title = row in columns[0].titles
        lines += _wrap(cells[0], WIDTH) if is_title else _row(cells, columns, widths)
    return "\n".join(lines)


def _row(
    cells: Sequence[str], columns: Sequence[Column], widths: Sequence[int]
) -> Iterator[str]:
    for line in zip_longest(*map(_wrap, cells, widths), fillvalue=""):
        yield _GUTTER.join(map(_pad, line, columns, widths)).rstrip()


def _pad(text: str, column: Column, width: int) -> str:
    padding = " " * (width - _width(text))
    return padding + text if column.is_numeric else text + padding
