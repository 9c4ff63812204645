"""Tables in LaTeX, with booktabs."""

import re
import unicodedata
from collections.abc import Sequence

from foldwise._display.cells import Column, Table, visible

_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho "
    "sigma tau upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi "
    "Omega"
)
_SYMBOLS = {
    unicodedata.lookup(
        f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER "
        + name.upper().replace("LAMBDA", "LAMDA")
    ): name
    for name in _GREEK.split()
} | {"≥": "geq", "≤": "leq", "≠": "neq", "≈": "approx", "→": "to", "∞": "infty"}
# What pdfLaTeX sets without further packages: ASCII, most accents, and a few signs.
_WESTERN = re.compile(
    r"[\0-\x7f][\u0300-\u0303\u0308\u030a\u030c\u0327]?|[ßæøœłÆØŒŁ±°²³µ\u00d7\u2013\u2014]"
)
_ESCAPES = str.maketrans(
    {
        **{char: rf"\ensuremath{{\{name}}}" for char, name in _SYMBOLS.items()},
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
_NUMBER = re.compile(r"[-+<]?(inf|\d[\d.]*(e[-+]\d+)?)")
_LABEL = re.compile(r"[A-Za-z0-9:._-]+")

# About how many characters fit across a narrow page, and the fewest to wrap at.
_LINES = {r"\small": 74, r"\footnotesize": 80, r"\scriptsize": 88}
_LINES_ON_PAGE = 36
_NARROWEST = 15


def render(table: Table, caption: str | None = None, label: str | None = None) -> str:
    """Return one table. With another `caption`, its own joins the note below it."""
    if not isinstance(caption, str | None):
        raise TypeError(f"caption must be text or None; got {caption!r}.")
    if label is not None and not (isinstance(label, str) and _LABEL.fullmatch(label)):
        raise ValueError(
            "label must be made of letters, digits and : . _ - only, such as "
            f"'tab:models'; got {label!r}."
        )
    head = rf"\caption{{{_escape(table.caption if caption is None else caption)}}}"
    head += "" if label is None else f"\n\\label{{{label}}}"
    note = _escape(table.note if caption is None else f"{table.caption} {table.note}")
    foot = rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {note.strip()}}}"
    lines = [r"\centering", r"\setlength{\tabcolsep}{4pt}"]
    environment, body = _body(table.columns, head)
    lines += [*_stand_ins("".join([*body, note])), *body, *([foot] if note else [])]
    return "\n".join(
        [rf"\begin{{{environment}}}", *lines, rf"\end{{{environment}}}", ""]
    )


def _stand_ins(text: str) -> list[str]:
    # pdfLaTeX stops at a character that it has no font for, unless it is told what to
    # print instead. XeLaTeX and LuaLaTeX ignore these lines.
    return [
        rf"\expandafter\def\csname u8:\detokenize{{{char}}}\endcsname"
        rf"{{(U+{ord(char):04X})\allowbreak}}"
        for char in sorted(set(text))
        if _lacks_font(char)
    ]


def _body(columns: Sequence[Column], head: str) -> tuple[str, list[str]]:
    """Return the environment and its lines. A float cannot run over several pages."""
    if any(len(column.heading) > _NARROWEST for column in columns):
        columns = [column.shortened() for column in columns]
    fitting = _fitting(columns)
    size, width = fitting or (r"\scriptsize", _NARROWEST)
    alignment = "".join("r" if column.is_numeric else "l" for column in columns)
    cells = zip(*(_column(column, width) for column in columns), strict=True)
    headings, *rows = (" & ".join(row) + r" \\" for row in cells)
    top, spec = [r"\toprule", headings, r"\midrule"], f"{{@{{}}{alignment}@{{}}}}"
    names = zip(*(c.cells for c in columns if not c.is_numeric), strict=True)
    n_wrapped = sum(max(map(_length, row)) // (width + 1) for row in names)
    if len(rows) + n_wrapped > _LINES_ON_PAGE:
        start = [
            r"% Needs \usepackage{longtable}.",
            size,
            r"\begin{longtable}" + spec,
            head + r" \\",
            *top,
        ]
        repeated = [r"\endfirsthead", *top, r"\endhead"]
        return "center", [*start, *repeated, *rows, r"\bottomrule", r"\end{longtable}"]
    grid = [r"\begin{tabular}" + spec, *top, *rows, r"\bottomrule", r"\end{tabular}"]
    if fitting is None:
        grid = [
            r"% Needs \usepackage{graphicx}.",
            r"\resizebox{\linewidth}{!}{%",
            *grid,
            "}",
        ]
    return "table", [head, r"\smallskip", size, *grid]


def _escape(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", visible(text).translate(_ESCAPES))


def _number(text: str) -> str:
    def as_math(match: re.Match[str]) -> str:
        number = _EXPONENT.sub(lambda m: rf"\times10^{{{int(m[1])}}}", match[0])
        return "$" + number.replace("inf", r"\infty") + "$"

    return _NUMBER.sub(as_math, text)


def _fitting(columns: Sequence[Column]) -> tuple[str, int] | None:
    """Return the largest type that fits, if any, and the width left for long names."""
    widths = [
        max(min(_length(c.heading), _NARROWEST), *map(_length, c.cells))
        for c in columns
    ]
    fixed = [
        w
        for c, w in zip(columns, widths, strict=True)
        if c.is_numeric or w <= _NARROWEST
    ]
    n_long = len(columns) - len(fixed)
    for size, line in _LINES.items():
        spare = line - sum(fixed) - 2 * (len(columns) - 1)
        if spare >= n_long * _NARROWEST:
            return size, spare // n_long if n_long else _NARROWEST
    return None


def _length(text: str) -> int:
    """Count characters, with room for the stand-ins of those that pdfLaTeX lacks."""
    n_exponents = len(_EXPONENT.findall(text))  # Each is set as a power of ten.
    n_stand_ins = sum(_lacks_font(char) for char in text if char not in _SYMBOLS)
    return len(text) + 4 * n_exponents + 9 * n_stand_ins


def _lacks_font(char: str) -> bool:
    return not (
        char.isascii() or _WESTERN.fullmatch(unicodedata.normalize("NFD", char))
    )


def _words(text: str, width: int) -> str:
    if _length(text) <= width:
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
    room = max(_NARROWEST, *map(len, column.cells)) if column.is_numeric else _NARROWEST
    return [_words(column.heading, room), *cells]
