"""Paragraphs and tables for a notebook."""

import html
from collections.abc import Sequence

from foldwise._display.cells import Column, Page, Table, printed_note, visible

_CELL = "padding:0.2em 0.7em;border-bottom:1px solid rgba(128,128,128,0.4)"
_NUMBER = "text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums"
_WORDS = "text-align:left;overflow-wrap:break-word;max-width:30em"


# Translucent colours, which show on light and on dark backgrounds alike.
_GOOD, _BAD, _OPEN = "0,158,115", "213,94,0", "230,159,0"
_TONES = {
    **dict.fromkeys(("best", "better", "equivalent", "non-inferior"), _GOOD),
    **dict.fromkeys(("worse", "inferior"), _BAD),
    **dict.fromkeys(("could be best", "another could be best"), _OPEN),
    **dict.fromkeys(("undecided", "inconclusive", "not shown"), _OPEN),
}
_CAUTION = (
    f"padding:0.4em 0.7em;border-left:4px solid rgb({_OPEN});"
    f"background:rgba({_OPEN},0.18)"
)


def render(page: Page) -> str:
    """Return an HTML fragment in which all text is escaped."""
    parts = [_paragraph(text, "font-weight:bold") for text in page.answer]
    parts.append(_table(page.table))
    parts += [_paragraph(text, "font-size:0.9em") for text in page.footer]
    for note in page.notes:
        style = "font-size:0.9em" if note.kind == "remark" else _CAUTION
        parts.append(_paragraph(printed_note(note), style))
    body = "\n".join(parts)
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
    content = "".join(
        f'<{tag} style="{_CELL};{_style(cell, column)}">{cell}</{tag}>'
        for cell, column in zip(cells, columns, strict=True)
    )
    return f"<tr>{content}</tr>"


def _style(cell: str, column: Column) -> str:
    if column.is_verdict and cell in _TONES:
        emphasis = "white-space:nowrap;font-weight:bold"
        return f"{_WORDS};{emphasis};background:rgba({_TONES[cell]},0.25)"
    return _NUMBER if column.is_numeric else _WORDS
