"""The page of a comparison: the answer, one table, the method, and any cautions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from foldwise._notes import Note
from foldwise._report import methods, prose, tables
from foldwise._report.answer import answer
from foldwise._report.formats import text
from foldwise._report.table import Column, Page, Table
from foldwise._utils.wording import elide, listing
from foldwise._verdict import Finding, Verdict

MOST_ROWS = 20
_MOST_CANDIDATES = 5
_LONGEST_VALUE = 24


def page(verdicts: Sequence[Verdict], findings: Sequence[str]) -> Page:
    """Return the overview, with `findings` below the table.

    The first verdict is that of the judged metric.
    """
    verdict = verdicts[0]
    shown = verdict.leading(max(2, MOST_ROWS // len(verdicts)))
    several = len(verdicts) > 1
    columns = (
        tables.metric_columns(verdicts, shown)
        if several
        else tables.ranking_columns(verdict, shown)
    )
    choices = list(_ever_narrower(columns))
    fitting = next((choice for choice in choices if text.fits(choice)), choices[-1])
    first = answer(verdicts)
    footer = [tables.several_metrics(verdicts)] if several else []
    method = _method(verdict, (3 if len(shown) == 2 else 4) - text.n_lines(first))
    table = Table(fitting, left_out(len(verdict.findings) - len(shown)))
    return Page([first], table, [*findings, *footer, method], _notes(verdicts))


def search_page(
    verdicts: Sequence[Verdict], labels: Mapping[str, Mapping[str, str]]
) -> Page:
    """Return the overview of a search. `labels` has each parameter's values as text."""
    verdict = verdicts[0]
    shown, k = verdict.leading(_MOST_CANDIDATES), len(verdict.findings)
    best = prose.digits(verdict).plain(verdict.findings[0].score)
    n_open = k - len(verdict.having("worse"))
    first = f"{n_open:,} of {k:,} candidates could be the best."
    if n_stopped := sum(f.name in verdict.stopped for f in verdict.having("undecided")):
        first = f"{first[:-1]}, counting {n_stopped:,} stopped early."
    if n_open == 1:
        first = f"The first candidate below is clearly the best of {k:,}."
    if verdict.anchor_role == "reference" or verdict.options.margin is not None:
        first = answer(verdicts)
    second = f"The best {elide(verdict.metric, 40)} is {best}, which is optimistic."
    columns, hidden = _search_columns(verdicts, shown, labels)
    caption = methods.sentences(
        left_out(k - len(shown)), f"Not shown: {listing(hidden, 3)}." * bool(hidden)
    )
    footer = [tables.several_metrics(verdicts)] if len(verdicts) > 1 else []
    return Page(
        [first, second],
        Table(columns, caption),
        [*footer, _method(verdict, 2)],
        _notes(verdicts),
    )


def left_out(n_rows: int) -> str:
    """Return the line below a table that is cut short, or nothing."""
    return f"... and {n_rows:,} more; see to_frame()." if n_rows else ""


def _notes(verdicts: Sequence[Verdict]) -> list[Note]:
    return list(dict.fromkeys(note for verdict in verdicts for note in verdict.notes))


def _method(verdict: Verdict, n_lines: int) -> str:
    """Return the method, with those hints that the lines have room for."""
    method = methods.brief(verdict)
    if verdict.recorded.is_direction_assumed:
        method += " Higher is assumed better."
    hints = [
        "Scores are negated losses; see as_loss()." * methods.is_negated(verdict),
        "These fitted models only."
        * (not verdict.design.has_splits and verdict.design.n_runs is None),
    ]
    for hint in filter(None, hints):
        if text.n_lines(f"{method} {hint}") <= max(n_lines, text.n_lines(method)):
            method += f" {hint}"
    return method


def _ever_narrower(columns: Sequence[Column]) -> Iterator[Sequence[Column]]:
    """Yield a table, then the same with plainer headings, then without its p-values."""
    yield columns
    *names, score, difference, p_value, verdict = columns
    level = difference.heading[difference.heading.rfind("(") :]
    yield [*names, replace(score, heading="score"), difference, p_value, verdict]
    score = replace(score, heading="score")
    difference = replace(difference, heading=f"difference {level}")
    yield [*names, score, difference, p_value, verdict]
    yield [*names, score, difference, verdict]


def _search_columns(
    verdicts: Sequence[Verdict],
    shown: Sequence[Finding],
    labels: Mapping[str, Mapping[str, str]],
) -> tuple[list[Column], list[str]]:
    """Return a column for each parameter that varies, and the names of any left out."""
    names = [finding.name for finding in shown]
    name, score, estimate, _, word = tables.ranking_columns(verdicts[0], shown)
    level = estimate.heading[estimate.heading.rfind("(") :]
    anchor = "best" if verdicts[0].anchor_role == "best" else "reference"
    digits = prose.digits(verdicts[0])
    gaps = [
        "" if f.standing == "anchor" else digits.signed(f.difference) for f in shown
    ]
    parameters = [
        Column(key, [elide(values.get(n, ""), _LONGEST_VALUE) for n in names])
        for key, values in labels.items()
    ]
    parameters = [
        replace(c, is_numeric=False) if not tables.are_numbers(c.cells) else c
        for c in parameters
    ] or [name]
    others = [tables.score_column(verdict, names) for verdict in verdicts[1:]]
    estimate = replace(estimate, heading=f"minus {anchor} {level}")
    has_intervals = any("(" in cell for cell in estimate.cells)
    hidden: list[str] = []
    while True:
        bare = Column(f"minus {anchor}", gaps)
        for gap in ([estimate if has_intervals else bare], [bare], []):
            columns = [*parameters, score, *gap, word, *others]
            if text.fits(columns, wrap_headings=True) or len(columns) == 3:
                return columns, hidden
        hidden.insert(0, (others or parameters).pop().heading)
