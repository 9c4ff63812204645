"""Tables in LaTeX, with booktabs."""

import re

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


def render(table: Table) -> str:
    """Return a floating table with its caption."""
    alignment = "".join("r" if column.is_numeric else "l" for column in table.columns)
    headings, *rows = (
        " & ".join(row) + r" \\"
        for row in zip(*map(_column, table.columns), strict=True)
    )
    lines = [
        r"\begin{table}",
        r"\centering",
        r"\small",
        r"\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_escape(table.caption)}}}",
        r"\smallskip",
        rf"\begin{{tabular}}{{@{{}}{alignment}@{{}}}}",
        r"\toprule",
        headings,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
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


def _column(column: Column) -> list[str]:
    cells = map(_number if column.is_numeric else _escape, column.cells)
    return [_escape(column.heading), *cells]
