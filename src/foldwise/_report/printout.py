"""The page of a comparison: the answer, one table, the method, and any cautions."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from foldwise._display import text
from foldwise._display.cells import (
    MOST_IN_DETAIL,
    Column,
    Naming,
    Page,
    Table,
    left_out,
)
from foldwise._report import methods, tables
from foldwise._utils.messages import listing
from foldwise._utils.typing import PASSING
from foldwise._verdict.verdict import Finding, Standing, Verdict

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
    fitting = text.first_fitting(_ever_narrower(columns, verdict))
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
        f"{verdict.method.short_title} for {methods.short_metric(verdict)}"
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


_MARGIN_VERDICTS = (*PASSING[::-1], "inferior", "inconclusive")


def about_the_best(standings: Mapping[str, Standing], anchor: str, what: str) -> str:
    """Return the answer when each model is compared with the one that has `what`."""
    naming = Naming(standings, always_quoted=False)
    better, worse, undecided = _by_standing(standings)
    text = f"{naming.one(anchor)} has {what}"
    if undecided:
        text += f", but {naming.subject(undecided)} too close to call."
        text += f" {naming.subject(worse)} worse." if worse else ""
    else:
        text += f", and beats {naming.some(worse)}." if worse else "."
    if better:
        text += f" Though stopped early, {naming.subject(better)} better."
    return text


def about_a_reference(
    standings: Mapping[str, Standing], anchor: str, metric: str, asked: str = ""
) -> str:
    """Return the answer against a fixed model. A one-sided test has `asked` a thing."""
    naming = Naming(standings, always_quoted=False)
    tie = f"not shown to be {asked}" if asked else "too close to call"
    claims = {"better": "than", "worse": "than", tie: "than" if asked else "against"}
    sentences: list[str] = []
    for names, claim in zip(_by_standing(standings), claims, strict=True):
        rest = "" if sentences else f" {claims[claim]} {naming.one(anchor)} on {metric}"
        sentences += [f"{naming.subject(names)} {claim}{rest}."] if names else []
    return " ".join(sentences)


def _by_standing(standings: Mapping[str, Standing]) -> list[list[str]]:
    kinds = ("better", "worse", "undecided")
    return [
        [name for name, standing in standings.items() if standing == kind]
        for kind in kinds
    ]


def answer(verdicts: Sequence[Verdict]) -> str:
    """Return the first paragraph of a printout."""
    verdict = verdicts[0]
    naming = verdict.naming(always_quoted=False)
    scope = methods.runs_against_one(verdict, naming)
    return methods.sentences(_claims(verdicts), scope)


def most_lost(verdict: Verdict, best: str | None = None) -> list[str]:
    """Return how much choosing the best mean can cost, if it ties with another."""
    if verdict.anchor_role != "best" or verdict.options.margin is not None:
        return []
    ties = verdict.having("undecided")
    most = max((f.high if verdict.sign > 0 else -f.low for f in ties), default=0)
    if any(verdict.is_rough(f.name) for f in ties) or not 0 < most < math.inf:
        return []
    naming = verdict.naming(always_quoted=False)
    best, bound = best or naming.one(verdict.anchor), verdict.digits.plain(most)
    return [f"If {best} is not the best, it is behind by at most {bound}."]


def _claims(verdicts: Sequence[Verdict]) -> str:
    """Return the answer for the judged metric, and for any others with a margin."""
    verdict = verdicts[0]
    metric = methods.short_metric(verdict)
    standings = {finding.name: finding.standing for finding in verdict.findings}
    best = "highest" if verdict.analysis.scored.is_direction_assumed else "best"
    what = f"the {best if verdict.greater_is_better else 'lowest'} {metric}"
    if gates := [each for each in verdicts if each.options.margin is not None]:
        naming = verdict.naming(always_quoted=False)
        lead = f"{naming.one(verdict.anchor)} has {what}. "
        if verdict.anchor_role != "best":
            lead = ""
        if len(gates) > 1:
            return lead + _about_margins(gates, naming)
        return lead + _about_a_margin(gates[0], naming)
    if verdict.anchor_role == "best":
        return about_the_best(standings, verdict.anchor, what)
    return about_a_reference(standings, verdict.anchor, metric, verdict.asked)


def _about_a_margin(verdict: Verdict, naming: Naming) -> str:
    margin, anchor = f"{verdict.options.margin:g}", naming.one(verdict.anchor)
    metric = methods.short_metric(verdict)
    side = "lower" if verdict.greater_is_better else "higher"
    if len(verdict.rivals) == 1:
        (rival,) = verdict.rivals
        name = naming.one(rival.name)
        if rival.margin_verdict == "inconclusive":
            return (
                f"Too little data to tell if {name} is non-inferior to {anchor} "
                f"(margin {margin} in {metric})."
            )
        meaning = {
            "equivalent": f"differs by less than {margin}",
            "non-inferior": f"is not {side} by {margin} or more",
            "inferior": f"is {side} by more than {margin}",
        }[str(rival.margin_verdict)]
        return f"{name} is {rival.margin_verdict} to {anchor}: its {metric} {meaning}."
    claims = [
        f"{naming.subject(names)} {claim}"
        for claim in _MARGIN_VERDICTS
        if (names := [f.name for f in verdict.rivals if f.margin_verdict == claim])
    ]
    return (
        f"Against {anchor}, with a margin of {margin} in {metric}, {listing(claims)}."
    )


def _about_margins(gates: Sequence[Verdict], naming: Naming) -> str:
    """Say which models are within all their margins, and where the others are not."""
    shortfalls: dict[str, list[str]] = {finding.name: [] for finding in gates[0].rivals}
    for gate in gates:
        claims = {finding.name: finding.margin_verdict for finding in gate.rivals}
        for name, missed in shortfalls.items():
            if claims.get(name) not in PASSING:
                missed.append(f"{claims.get(name) or 'not scored'} on {gate.metric}")
    anchor, sentences = naming.one(gates[0].anchor), []
    if passed := [name for name, missed in shortfalls.items() if not missed]:
        metrics = listing(gate.metric for gate in gates)
        sentences.append(
            f"{naming.subject(passed)} non-inferior to {anchor} on {metrics}."
        )
    if failed := [name for name, missed in shortfalls.items() if missed]:
        why = (
            f": it is {listing(shortfalls[failed[0]])}"
            if len(failed) == 1
            else " on at least one metric"
        )
        sentences.append(
            f"{naming.subject(failed)} not shown to be non-inferior to {anchor}{why}."
        )
    return " ".join(sentences)
