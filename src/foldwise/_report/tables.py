"""The tables of a comparison, and the page that a printout or a notebook shows."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from foldwise._records import Pair
from foldwise._report import methods, numbers, prose
from foldwise._report.labels import distinct_labels
from foldwise._report.numbers import Digits
from foldwise._report.table import Column, Table, visible
from foldwise._utils.wording import count
from foldwise._verdict import Finding, Verdict

MOST_ROWS_ON_PAGE = 20


def page(verdict: Verdict) -> list[str | Table]:
    """Return the paragraphs and tables of the overview."""
    shown = verdict.leading(MOST_ROWS_ON_PAGE)
    caption = _ranking_caption(verdict)
    if hidden := len(verdict.findings) - len(shown):
        caption = f"... and {count(hidden, 'more model')}; see ranking.\n{caption}"
    blocks: list[str | Table] = [
        f"{count(len(verdict.findings), 'model')} compared on "
        f"{methods.metric(verdict)}\n{methods.data(verdict)}",
        Table(_ranking_columns(verdict, shown), caption),
    ]
    if len(verdict.means) > 1:
        blocks.append(
            f"{methods.centre(verdict).title()}s on all metrics; only "
            f"{visible(verdict.metric)} is judged:"
        )
        blocks.append(Table(_metric_columns(verdict, shown)))
    return [
        *blocks,
        prose.conclusion(verdict),
        *map(methods.printed_note, verdict.notes),
    ]


def ranking(verdict: Verdict) -> Table:
    """Return the printout's table, with all its rows."""
    columns = _ranking_columns(verdict, verdict.findings)
    return _standing_alone(verdict, columns, _ranking_caption(verdict))


def pairs(verdict: Verdict, tested: Iterable[Pair]) -> Table:
    """Return a row per pair."""
    digits, alpha, listed = prose.digits(verdict), verdict.options.alpha, list(tested)
    winners = [
        "not significant" if pair.winner is None else pair.winner for pair in listed
    ]
    columns = [
        Column("a", [pair.a for pair in listed], False),
        Column("b", [pair.b for pair in listed], False),
        Column("difference", [digits.signed(pair.difference) for pair in listed]),
        Column(
            methods.interval_name(alpha),
            [digits.interval(pair.ci_low, pair.ci_high) for pair in listed],
        ),
        Column("p", [numbers.p_value(pair.p_adjusted, alpha) for pair in listed]),
        Column("winner", winners, False),
        *_margin_columns(verdict, listed),
    ]
    if verdict.stopped:
        shared = (min(_n_splits(verdict, p.a), _n_splits(verdict, p.b)) for p in listed)
        columns.insert(2, Column("splits", list(map(str, shared))))
    caption = (
        "Differences are a minus b.",
        methods.test(verdict, True),
        margin_caption(verdict),
    )
    return _standing_alone(verdict, columns, *caption, methods.race(verdict))


def scores(verdict: Verdict, columns: Mapping[str, list[Any]]) -> Table:
    """Return a row per model and split, from the columns of the frame."""
    digits = prose.digits(verdict)
    sizes = [key for key in ("n_train", "n_test") if columns[key][0] is not None]
    shown = [
        Column("model", columns["name"], False),
        *(Column(key, [str(n) for n in columns[key]]) for key in ("split", *sizes)),
        Column("score", [digits.plain(score) for score in columns["score"]]),
    ]
    return _standing_alone(verdict, shown, methods.race(verdict))


def _standing_alone(
    verdict: Verdict, columns: Sequence[Column], *caption: str
) -> Table:
    subject = f"Comparison on {methods.metric(verdict)} over {methods.data(verdict)}."
    findings = methods.findings_of(verdict.notes)
    return Table(
        columns, methods.sentences(subject, *caption, methods.scope(verdict), *findings)
    )


def standing_label(verdict: Verdict, finding: Finding) -> str:
    """Return a finding's verdict in a word or two."""
    if verdict.from_pairs:
        anchor = "" if verdict.options.reference is None else "reference"
        labels = {"anchor": anchor, "undecided": "not significant"}
    else:
        labels = {"anchor": f"best {methods.centre(verdict)}", "undecided": "contender"}
    return labels.get(finding.standing, finding.standing)


def margin_caption(verdict: Verdict) -> str:
    """Return what the claims about a margin mean, or nothing."""
    if (margin := verdict.options.margin) is None:
        return ""
    return (
        f"Equivalent means shown to be within ±{margin:g}, and non-inferior shown not "
        "to be worse by that much, each by one-sided tests."
    )


def _ranking_caption(verdict: Verdict) -> str:
    anchor = distinct_labels(finding.name for finding in verdict.findings)[
        verdict.anchor
    ]
    own = f"The interval beside a {methods.centre(verdict)} is that model's own."
    return methods.sentences(
        f"Differences are each model minus {anchor}.",
        methods.test(verdict, verdict.from_pairs),
        own if verdict.intervals else "",
        margin_caption(verdict),
        methods.race(verdict),
    )


def _n_splits(verdict: Verdict, name: str) -> int:
    return verdict.stopped.get(name, len(verdict.design.ratios))


def _name_column(findings: Sequence[Finding]) -> Column:
    return Column("model", [finding.name for finding in findings], False)


def _ranking_columns(verdict: Verdict, findings: Sequence[Finding]) -> list[Column]:
    digits, alpha = prose.digits(verdict), verdict.options.alpha
    tests = (
        ("", "", "")
        if finding.standing == "anchor"
        else (
            digits.signed(finding.difference),
            digits.interval(finding.low, finding.high),
            numbers.p_value(finding.p_value, alpha),
        )
        for finding in findings
    )
    differences, intervals, p_values = zip(*tests, strict=True)
    columns = [
        _name_column(findings),
        Column(methods.centre(verdict), [digits.plain(f.model.mean) for f in findings]),
        _spread_column(verdict, findings, digits),
        Column("difference", differences),
        Column(methods.interval_name(alpha), intervals),
        Column("p", p_values),
        Column("verdict", [standing_label(verdict, f) for f in findings], False),
        *_margin_columns(verdict, findings),
    ]
    if verdict.stopped:
        columns.insert(
            1, Column("splits", [str(_n_splits(verdict, f.name)) for f in findings])
        )
    return columns


def _spread_column(
    verdict: Verdict, findings: Sequence[Finding], digits: Digits
) -> Column:
    """Return each model's own interval, or else the spread of its scores."""
    if not verdict.intervals:
        return Column("std", [digits.plain(f.model.std or 0) for f in findings])
    own = (verdict.intervals.get(finding.name) for finding in findings)
    return Column(
        "own interval", [digits.span(i.ci_low, i.ci_high) if i else "" for i in own]
    )


def _margin_columns(
    verdict: Verdict, rows: Sequence[Finding] | Sequence[Pair]
) -> list[Column]:
    if verdict.options.margin is None:
        return []

    def claim(row: Finding | Pair) -> str:
        if row.p_noninferior is None or row.p_equivalent is None:
            return ""
        closeness = verdict.closeness(row.p_noninferior, row.p_equivalent)
        p = row.p_equivalent if closeness == "equivalent" else row.p_noninferior
        return f"{closeness}, {numbers.p_statement(p, verdict.options.alpha)}"

    return [Column(f"margin {verdict.options.margin:g}", list(map(claim, rows)), False)]


def _metric_columns(verdict: Verdict, findings: Sequence[Finding]) -> list[Column]:
    columns = [_name_column(findings)]
    for metric, by_model in verdict.means.items():
        means = [by_model[finding.name] for finding in findings]
        first = next(filter(math.isfinite, means), 0.0)
        digits = Digits.fitting(first, (mean - first for mean in means))
        if metric == verdict.metric:
            digits = prose.digits(verdict)
        columns.append(Column(metric, [digits.plain(mean) for mean in means]))
    return columns
