"""The tables of a comparison."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from foldwise._display.cells import Column, Table, p_text
from foldwise._records.public import Pair
from foldwise._report import methods
from foldwise._utils.messages import Note, count, elide, listing
from foldwise._verdict.verdict import Finding, Verdict


def are_numbers(cells: Iterable[str]) -> bool:
    """Tell whether some labels are all numbers, "None" or empty."""
    return all(re.fullmatch(r"[-+.\de]*|None", cell) for cell in cells)


def ranking(verdict: Verdict, parameters: Sequence[Column]) -> Table:
    """Return the printout's table with all its rows, and each model's own spread.

    The `parameters` of a search stand in place of its candidates' names.
    """
    findings, digits = verdict.findings, verdict.digits
    name, score, *tests = ranking_columns(verdict, findings)
    spread = Column("std", [digits.plain(f.std or 0) for f in findings])
    if verdict.analysis.intervals:
        spread = Column("own interval", _own_intervals(verdict))
    splits = Column("splits", [str(_n_splits(verdict, f.name)) for f in findings])
    return standing_alone(
        verdict,
        [*(parameters or [name]), score, splits if verdict.stopped else spread, *tests],
        methods.test(verdict),
        f"Differences are from the {verdict.anchor_role}.",
        methods.margin(verdict),
    )


def _own_intervals(verdict: Verdict) -> list[str]:
    digits = verdict.digits
    intervals = (
        verdict.analysis.intervals.get(finding.name) for finding in verdict.findings
    )
    return [digits.span(i.ci_low, i.ci_high) if i else "" for i in intervals]


def metrics(verdicts: Sequence[Verdict]) -> Table:
    """Return each model's score and difference on every metric."""
    verdict = verdicts[0]
    columns = metric_columns(verdicts, verdict.findings)
    if any(each.analysis.intervals for each in verdicts):
        k = len(verdict.findings)  # A model that failed on a metric comes last.
        cells = ([*_own_intervals(each), *[""] * k][:k] for each in verdicts)
        columns.insert(3, Column("own interval", [c for block in cells for c in block]))
    return standing_alone(
        replace(verdict, notes=tuple(notes_of(verdicts))),
        columns,
        methods.test(verdict),
        several_metrics(verdicts) if len(verdicts) > 1 else "",
        methods.unchecked_metrics(verdicts),
        *map(methods.margin, verdicts),
    )


def notes_of(verdicts: Sequence[Verdict]) -> list[Note]:
    """Return the notes on all the metrics, once each."""
    return list(dict.fromkeys(note for verdict in verdicts for note in verdict.notes))


def several_metrics(verdicts: Sequence[Verdict]) -> str:
    """Say which metric is judged, and that nothing adjusts for the others."""
    if len(margins := [v for v in verdicts if v.options.margin is not None]) > 1:
        sizes = listing(f"{v.options.margin:g} in {v.metric}" for v in margins)
        return f"Judged by margins of {sizes}; nothing adjusts for several metrics."
    judged = (margins or verdicts)[0].metric
    return f"Only {judged} is judged; nothing adjusts for the other metrics."


def pairs(verdict: Verdict, tested: Iterable[Pair]) -> Table:
    """Return a row per pair."""
    digits, alpha, listed = verdict.digits, verdict.options.alpha, list(tested)
    words = [methods.word_of_test(pair) for pair in listed]
    estimates = [digits.estimate(p.difference, p.ci_low, p.ci_high) for p in listed]
    columns = [
        Column("a", [pair.a for pair in listed], False),
        Column("b", [pair.b for pair in listed], False),
        Column(f"a minus b ({methods.interval_name(alpha)})", estimates),
        Column("p", [p_text(pair.p_adjusted, alpha) for pair in listed]),
        Column("verdict on a", words, False),
    ]
    if verdict.options.margin is not None:
        spans = [digits.interval(p.margin_low or 0, p.margin_high or 0) for p in listed]
        columns += [
            Column(methods.interval_name(verdict.interval_alpha), spans),
            Column("by the margin", [str(p.margin_verdict) for p in listed], False),
        ]
    if verdict.stopped:
        shared = (min(_n_splits(verdict, p.a), _n_splits(verdict, p.b)) for p in listed)
        columns.insert(2, Column("splits", list(map(str, shared))))
    return standing_alone(
        verdict, columns, methods.test(verdict, True), methods.margin(verdict)
    )


def scores(verdict: Verdict, columns: Mapping[str, list[Any]]) -> Table:
    """Return a row per model and split, from the columns of the frame."""
    digits = verdict.digits
    sizes = [key for key in ("n_train", "n_test") if columns[key][0] is not None]
    shown = [
        Column("model", columns["name"], False),
        *(Column(key, [str(n) for n in columns[key]]) for key in ("split", *sizes)),
        Column("score", [digits.plain(score) for score in columns["score"]]),
    ]
    return standing_alone(verdict, shown)


def standing_alone(
    verdict: Verdict, columns: Sequence[Column], test: str = "", *notes: str
) -> Table:
    """Return a table whose caption names the metric, the data and the test."""
    design = verdict.design
    data = count(len(design.ratios), "split") if design.has_splits else "one test set"
    caption = f"Comparison on {methods.metric(verdict)} over {data}."
    note = methods.sentences(
        f"The scores are from {methods.data(verdict)}.",
        methods.pooling(design),
        *notes,
        methods.race(verdict),
        methods.scope(verdict),
        *methods.findings_of(verdict.notes),
    )
    return Table(columns, methods.sentences(caption, test), note)


def _n_splits(verdict: Verdict, name: str) -> int:
    return verdict.stopped.get(name, len(verdict.design.ratios))


def score_column(verdict: Verdict, names: Sequence[str]) -> Column:
    """Return these models' scores, under the metric's name, and mark the estimates."""
    scores, digits = {f.name: f.score for f in verdict.findings}, verdict.digits
    marks = dict.fromkeys(verdict.stopped, "est. ")
    cells = [marks.get(n, "") + digits.plain(scores.get(n, math.nan)) for n in names]
    return Column(verdict.metric, cells, short_heading="score")


def ranking_columns(verdict: Verdict, findings: Sequence[Finding]) -> list[Column]:
    """Return each model's name, score, difference, p-value and verdict."""
    digits, names = verdict.digits, [finding.name for finding in findings]

    def estimate(f: Finding) -> str:
        if verdict.is_rough(f.name):
            return digits.signed(f.difference)
        return digits.estimate(f.difference, f.low, f.high)

    rivals = [None if f.standing == "anchor" else f for f in findings]
    level = methods.interval_name(verdict.interval_alpha)
    is_brief = len(verdict.anchor) <= 30 and not verdict.is_search
    anchor = verdict.anchor if is_brief else verdict.anchor_role
    return [
        Column("model", names, False),
        score_column(verdict, names),
        Column(
            f"minus {anchor} ({level})",
            [estimate(f) if f else "" for f in rivals],
            short_heading=f"difference ({level})",
        ),
        Column(
            "p" if verdict.options.margin is None else "p (margin)",
            [p_text(f.p_value, verdict.options.alpha) if f else "" for f in rivals],
        ),
        Column(
            "verdict",
            [methods.word_of(verdict, f) for f in findings],
            False,
            is_verdict=True,
        ),
    ]


def metric_columns(
    verdicts: Sequence[Verdict], shown: Sequence[Finding]
) -> list[Column]:
    """Return the ranking's columns for one metric below another."""
    names, blocks, labels = {finding.name for finding in shown}, [], list[str]()

    for verdict in verdicts:
        findings = [finding for finding in verdict.findings if finding.name in names]
        *block, words = ranking_columns(verdict, findings)
        # The anchor is the best on the judged metric, which says nothing of this one.
        if verdict.anchor_role != verdicts[0].anchor_role:
            cells = zip(findings, words.cells, strict=True)
            blanked = ["" if f.standing == "anchor" else word for f, word in cells]
            words = replace(words, cells=blanked)
        scored = {finding.name for finding in findings}
        failed = [finding.name for finding in shown if finding.name not in scored]
        filling = (
            [*failed],
            *([cell] * len(failed) for cell in ("n/a", "", "", "failed")),
        )
        filled = zip([*block, words], filling, strict=True)
        blocks.append([replace(c, cells=[*c.cells, *more]) for c, more in filled])
        remarks = [] if verdict.greater_is_better else ["(lower is better)"]
        if verdict.interval_alpha != verdicts[0].interval_alpha:
            remarks.append(f"({methods.interval_name(verdict.interval_alpha)})")
        lines = [elide(verdict.metric, 60), methods.sentences(*remarks)]
        labels += [*lines, *[""] * len(shown)][: len(shown)]
    name, score, *rest = (
        replace(parts[0], cells=[cell for part in parts for cell in part.cells])
        for parts in zip(*blocks, strict=True)
    )
    score = replace(score, heading="score")
    return [Column("metric", labels, False), name, score, *rest]
