"""Tables in LaTeX, with booktabs."""

import re
from collections.abc import Sequence

from foldwise._report.table import Column, Table, visible

_ESCAPES = str.maketrans(
    {
        **{char: "\\" + char for char in "#$%&_{}"},
        # After the end of a row, these would be read as its options.
        **{char: "{" + char + "}" for char in "[]*"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r"\texttt{\char34}",
    }
)
_LIGATURE = re.compile(r"([-,])(?=\1)")
_EXPONENT = re.compile(r"e([+-]\d+)")
_LABEL = re.compile(r"[A-Za-z0-9:._-]+")

# About how many characters fit across a narrow page, and the fewest to wrap at.
_LINES = {r"\small": 73, r"\footnotesize": 78, r"\scriptsize": 84}
_NARROWEST = 15


def render(table: Table, caption: str | None = None, label: str | None = None) -> str:
    """Return a floating table. With another `caption`, its own becomes a note below."""
    if not isinstance(caption, str | None):
        raise TypeError(f"caption must be text or None; got {caption!r}.")
    if label is not None and not (isinstance(label, str) and _LABEL.fullmatch(label)):
        raise ValueError(
            "label must be made of letters, digits and : . _ - only, such as "
            f"'tab:models'; got {label!r}."
        )
    alignment = "".join("r" if column.is_numeric else "l" for column in table.columns)
    size, width = _fitting(table.columns)
    headings, *rows = (
        " & ".join(row) + r" \\"
        for row in zip(
            *(_column(column, width) for column in table.columns), strict=True
        )
    )
    method = _escape(table.caption)
    note = rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {method}}}"
    lines = [
        r"\begin{table}",
        r"\centering",
        size,
        r"\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{method if caption is None else _escape(caption)}}}",
        *([] if label is None else [rf"\label{{{label}}}"]),
        r"\smallskip",
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        r"\toprule",
        headings,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
        *([] if caption is None else [note]),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", visible(text).translate(_ESCAPES))


def _number(text: str) -> str:
    if text in ("", "n/a"):
        return text
    text = _EXPONENT.sub(lambda m: rf"\times10^{{{int(m[1])}}}", text)
    return "$" + text.replace("inf", r"\infty") + "$"


def _fitting(columns: Sequence[Column]) -> tuple[str, int]:
    """Return the largest type that fits, and the width left for long names."""
    widths = [max(map(len, (column.heading, *column.cells))) for column in columns]
    fixed = [
        w
        for c, w in zip(columns, widths, strict=True)
        if c.is_numeric or w <= _NARROWEST
    ]
    n_long = len(columns) - len(fixed)
    for size, line in _LINES.items():
        spare = line - sum(fixed) - len(columns)
        if spare >= n_long * _NARROWEST:
            return size, spare // n_long if n_long else _NARROWEST
    return r"\scriptsize", _NARROWEST


def _words(text: str, width: int) -> str:
    if len(text) <= width:
        return _escape(text)
    # A long word may break at a separator or a capital, or else where it must.
    piece = re.compile(
        rf".{{1,{width - 3}}}(?:(?<=[_=/(-])|(?=[A-Z])|$)|.{{1,{width - 3}}}"
    )
    breakable = " ".join(
        r"\allowbreak{}".join(
            map(_escape, piece.findall(word) if len(word) > width else [word])
        )
        for word in visible(text).split(" ")
    )
    return rf"\parbox[t]{{{width / 2:g}em}}{{\raggedright {breakable}\strut}}"


def _column(column: Column, width: int) -> list[str]:
    if column.is_numeric:
        cells = column.marked(map(_number, column.cells), r"{\boldmath@}")
    else:
        cells = [_words(cell, width) for cell in column.cells]
    return [_words(column.heading, _NARROWEST), *cells]
