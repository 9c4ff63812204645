"""Tables in GitHub-flavoured Markdown."""

import re

from foldwise._display.cells import Column, Table, visible

_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;"}
# Inline markup, mathematics, and the characters that start a bare link or a mention.
_SPECIAL = re.compile(r"[&<>\\`*_\[\]|$~^@]|:(?=\S)|(?<=www)\.")


def render(table: Table) -> str:
    """Return a pipe table, followed by its caption."""
    columns = map(_column, table.columns)
    lines = [f"| {' | '.join(row)} |" for row in zip(*columns, strict=True)]
    caption = f"{table.caption} {table.note}".rstrip()
    return "\n".join([*lines, "", _escape(caption), ""])


def _escape(text: str) -> str:
    return _SPECIAL.sub(lambda m: _ENTITIES.get(m[0], "\\" + m[0]), visible(text))


def _column(column: Column) -> list[str]:
    heading = _escape(column.heading)
    if column.is_numeric:
        return [heading, "---:", *column.marked(column.cells, "**@**")]
    return [heading, ":---", *map(_escape, column.cells)]
