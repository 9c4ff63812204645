"""The page of a comparison: the answer, one table, the method, and any cautions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from foldwise._display import text
from foldwise._display.labels import MOST_IN_DETAIL
from foldwise._display.table import Column, Page, Table, left_out
from foldwise._report import methods, tables
from foldwise._report.answer import answer, most_lost
from foldwise._utils.wording import elide, listing
from foldwise._verdict.verdict import Finding, Verdict

MOST_ROWS = 20


def page(verdicts: Sequence[Verdict], findings: Sequence[str]) -> Page:
    """Return the overview, with `findings` on subgroups.

    The first verdict is that of the judged metric.
    """
    verdict = verdicts[0]
    shown = _shown(verdicts)
    several = len(verdicts) > 1
    columns = (
        tables.metric_columns(verdicts, shown)
        if several
        else tables.ranking_columns(verdict, shown)
    )
    choices = list(_ever_narrower(columns, verdict))
    fitting = next((choice for choice in choices if text.fits(choice)), choices[-1])
    footer = [tables.several_metrics(verdicts)] if several else []
    table = Table(fitting, left_out(len(verdict.findings) - len(shown)))
    # A subgroup can fail the gate, so with a margin it is part of the answer.
    is_gate = any(each.options.margin for each in verdicts)
    return Page(
        [answer(verdicts), *most_lost(verdict), *(findings if is_gate else [])],
        table,
        [
            *([] if is_gate else findings),
            *footer,
            *filter(None, [methods.race(verdict)]),
            method_line(verdict),
            *_other_tests(verdicts),
        ],
        tables.notes_of(verdicts),
    )


def _shown(verdicts: Sequence[Verdict]) -> list[Finding]:
    """Return the leading models, and any others that the first sentence names."""
    names = {f.name for f in verdicts[0].leading(max(2, MOST_ROWS // len(verdicts)))}
    for verdict in [each for each in verdicts if each.options.margin] or verdicts[:1]:
        by_verdict = defaultdict(list)
        for finding in verdict.rivals:
            by_verdict[finding.margin_verdict or finding.standing].append(finding.name)
        for alike in by_verdict.values():
            names.update(alike if len(alike) <= MOST_IN_DETAIL else alike[:1])
    return [finding for finding in verdicts[0].findings if finding.name in names]


def _other_tests(verdicts: Sequence[Verdict]) -> list[str]:
    """Name the tests of the other metrics, where they differ from the judged one's."""
    others = [
        f"{verdict.method.short_title} for {elide(verdict.metric, 40)}"
        for verdict in verdicts[1:]
        if verdict.method.name != verdicts[0].method.name
        and not methods.is_unchecked(verdict)
    ]
    named = f"Other tests: {listing(others)}." if others else ""
    return list(filter(None, [named, methods.unchecked_metrics(verdicts)]))


def method_line(verdict: Verdict) -> str:
    """Return the method, and what it takes for granted."""
    method = methods.brief(verdict)
    if verdict.analysis.scored.is_direction_assumed:
        method += " Higher is assumed better."
    if not verdict.design.has_splits and verdict.design.n_runs is None:
        method += " These fitted models only."
    return method


def _ever_narrower(
    columns: Sequence[Column], judged: Verdict
) -> Iterator[Sequence[Column]]:
    """Yield a table, then the same with plainer headings, then with a column less."""
    yield columns
    *names, score, difference, p_value, verdict = columns
    score = replace(score, heading="score")
    yield [*names, score, difference, p_value, verdict]
    level = methods.interval_name(judged.interval_alpha)
    difference = replace(difference, heading=f"difference ({level})")
    yield [*names, score, difference, p_value, verdict]
    if len(names) == 1:
        yield [*names, score, difference, verdict]
    else:
        yield _with_metrics_as_titles(
            names[0], names[1], score, difference, p_value, verdict
        )


def _with_metrics_as_titles(metrics: Column, *columns: Column) -> list[Column]:
    """Move each metric's name from a column of its own to a row above its models."""
    rows: list[Sequence[str]] = []
    starts: list[int] = []
    for label, *cells in zip(metrics.cells, *(c.cells for c in columns), strict=True):
        if label.startswith("("):  # This remark belongs to the metric above it.
            title, *blanks = rows[starts[-1]]
            rows[starts[-1]] = [f"{title[:-1]} {label}:", *blanks]
        elif label:
            starts.append(len(rows))
            rows.append([f"{label}:", *[""] * (len(columns) - 1)])
        rows.append(cells)
    return [
        replace(column, cells=cells, titles=starts)
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True)
    ]
