"""Paragraphs and tables for a notebook."""

import html
from collections.abc import Iterable, Sequence

from foldwise._report.table import Column, Table, visible

# No colour is set but a translucent grey, so light and dark themes both work.
_CELL = "padding:0.2em 0.7em;border-bottom:1px solid rgba(128,128,128,0.4)"
_NUMBER = "text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums"
_WORDS = "text-align:left;overflow-wrap:break-word;max-width:30em"


def render(blocks: Iterable[str | Table]) -> str:
    """Return an HTML fragment in which all text is escaped."""
    body = "\n".join(
        _table(block) if isinstance(block, Table) else _paragraph(block)
        for block in blocks
    )
    # These classes keep notebooks from typesetting a name such as $x$ as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _escape(text: str) -> str:
    return html.escape(visible(text), quote=False)


def _paragraph(text: str, style: str = "") -> str:
    lines = "<br>".join(map(_escape, text.split("\n")))
    return f'<p style="max-width:60em;{style}">{lines}</p>'


def _table(table: Table) -> str:
    columns = table.columns
    head = _row("th", [_escape(column.heading) for column in columns], columns)
    rows = zip(
        *(c.marked(map(_escape, c.cells), "<b>@</b>") for c in columns), strict=True
    )
    body = "\n".join(_row("td", row, columns) for row in rows)
    caption = _paragraph(table.caption, "font-size:0.9em") if table.caption else ""
    return (
        '<table style="border-collapse:collapse;color:inherit;margin:0.5em 0">\n'
        f"<thead>{head}</thead>\n<tbody>\n{body}\n</tbody>\n</table>{caption}"
    )


def _row(tag: str, cells: Sequence[str], columns: Sequence[Column]) -> str:
    styles = (_NUMBER if column.is_numeric else _WORDS for column in columns)
    content = "".join(
        f'<{tag} style="{_CELL};{style}">{cell}</{tag}>'
        for cell, style in zip(cells, styles, strict=True)
    )
    return f"<tr>{content}</tr>"
