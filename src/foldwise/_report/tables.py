"""The tables of a comparison, and the page that a printout or a notebook shows."""

import math
from collections.abc import Sequence
from typing import get_args

from foldwise._analysis.analysis import Analysis
from foldwise._analysis.verdict import Finding
from foldwise._report import methods, numbers, prose
from foldwise._report.frames import score_columns
from foldwise._report.numbers import Digits
from foldwise._report.table import Column, Table, visible
from foldwise._utils.checks import check_choice
from foldwise._utils.typing import TableKind
from foldwise._utils.wording import count

_MOST_ROWS_ON_PAGE = 20


def page(analysis: Analysis) -> list[str | Table]:
    """Return the paragraphs and tables of the overview."""
    shown = analysis.verdict.leading(_MOST_ROWS_ON_PAGE)
    caption = _ranking_caption(analysis)
    if hidden := len(analysis.ranking) - len(shown):
        caption = f"... and {count(hidden, 'more model')}; see ranking.\n{caption}"
    blocks: list[str | Table] = [
        f"{count(len(analysis.ranking), 'model')} compared on "
        f"{methods.metric(analysis)}\n{methods.splits(analysis)}",
        Table(_ranking_columns(analysis, shown), caption),
    ]
    if len(analysis.table.scores) > 1:
        blocks.append(
            f"Means on all metrics; only {visible(analysis.metric)} is judged:"
        )
        blocks.append(Table(_metric_columns(analysis, shown)))
    blocks.append(prose.verdict(analysis))
    blocks.extend(map(methods.printed_note, analysis.notes))
    return blocks


def export(analysis: Analysis, kind: TableKind) -> Table:
    """Return a whole table, with a caption that lets it stand alone."""
    check_choice("kind", kind, get_args(TableKind))
    caption = [
        f"Comparison on {methods.metric(analysis)} over {methods.splits(analysis)}."
    ]
    if kind == "ranking":
        columns = _ranking_columns(analysis, analysis.verdict.findings)
        caption.append(_ranking_caption(analysis))
    elif kind == "pairs":
        columns = _pair_columns(analysis)
        caption.append(f"Differences are a minus b. {methods.test(analysis, True)}")
    else:
        columns = _score_columns(analysis)
    return Table(columns, " ".join(caption + methods.findings_of_notes(analysis)))


def outcome_label(analysis: Analysis, finding: Finding) -> str:
    """Return a finding's verdict in a word or two."""
    if analysis.verdict.from_pairs:
        anchor = "" if analysis.options.reference is None else "reference"
        labels = {"anchor": anchor, "undecided": "not significant"}
    else:
        labels = {"anchor": "best mean", "undecided": "contender"}
    return labels.get(finding.outcome, finding.outcome)


def _ranking_caption(analysis: Analysis) -> str:
    anchor = prose.short_name(analysis.verdict.anchor)
    test = methods.test(analysis, analysis.verdict.from_pairs)
    return f"Differences are each model minus {anchor}. {test}"


def _name_column(findings: Sequence[Finding]) -> Column:
    return Column("model", [finding.model.name for finding in findings], False)


def _ranking_columns(analysis: Analysis, findings: Sequence[Finding]) -> list[Column]:
    digits, alpha = prose.digits(analysis), analysis.options.alpha
    tests = (
        ("", "", "")
        if finding.outcome == "anchor"
        else (
            digits.signed(finding.difference),
            digits.interval(finding.low, finding.high),
            numbers.p_value(finding.p_value, alpha),
        )
        for finding in findings
    )
    differences, intervals, p_values = zip(*tests, strict=True)
    return [
        _name_column(findings),
        Column("mean", [digits.plain(finding.model.mean) for finding in findings]),
        Column("std", [digits.plain(finding.model.std) for finding in findings]),
        Column("difference", differences),
        Column(methods.interval_name(analysis), intervals),
        Column("p", p_values),
        Column("verdict", [outcome_label(analysis, f) for f in findings], False),
    ]


def _metric_columns(analysis: Analysis, findings: Sequence[Finding]) -> list[Column]:
    columns = [_name_column(findings)]
    for metric in analysis.table.scores:
        means = analysis.means(metric, (finding.model.name for finding in findings))
        first = next(filter(math.isfinite, means), 0.0)
        digits = Digits.fitting(first, (mean - first for mean in means))
        if metric == analysis.metric:
            digits = prose.digits(analysis)
        columns.append(Column(metric, [digits.plain(mean) for mean in means]))
    return columns


def _pair_columns(analysis: Analysis) -> list[Column]:
    digits, alpha = prose.digits(analysis), analysis.options.alpha
    pairs = list(analysis.pair_tests.pairs)
    winners = [
        "not significant" if pair.winner is None else pair.winner for pair in pairs
    ]
    return [
        Column("a", [pair.a for pair in pairs], False),
        Column("b", [pair.b for pair in pairs], False),
        Column("difference", [digits.signed(pair.difference) for pair in pairs]),
        Column(
            methods.interval_name(analysis),
            [digits.interval(pair.ci_low, pair.ci_high) for pair in pairs],
        ),
        Column("p", [numbers.p_value(pair.p_adjusted, alpha) for pair in pairs]),
        Column("winner", winners, False),
    ]


def _score_columns(analysis: Analysis) -> list[Column]:
    digits, columns = prose.digits(analysis), score_columns(analysis)
    sizes = [key for key in ("n_train", "n_test") if columns[key][0] is not None]
    return [
        Column("model", columns["name"], False),
        *(Column(key, [str(n) for n in columns[key]]) for key in ("split", *sizes)),
        Column("score", [digits.plain(score) for score in columns["score"]]),
    ]
