"""An analysis, reduced to the Verdict that all its reports show."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._analysis.analysis import Analysis
from foldwise._analysis.losses import OPPOSITE
from foldwise._analysis.margins import MarginTests
from foldwise._analysis.screening import choose_anchor
from foldwise._stats.adjust import bonferroni
from foldwise._utils.metric_names import is_share
from foldwise._verdict import Finding, Verdict


def verdict_of(analysis: Analysis, anchor: str | None = None) -> Verdict:
    """Set every model against the anchor: by default the reference, else the best."""
    options, recorded = analysis.options, analysis.table.metrics[analysis.metric]
    is_directed = options.margin is not None or options.alternative != "two-sided"
    names, best = analysis.sample.names, analysis.ranking[0].name
    anchor, role = choose_anchor(names, best, anchor or options.reference, is_directed)
    return Verdict(
        metric=analysis.label,
        recorded=recorded,
        design=analysis.sample.design,
        options=analysis.options_in_force,
        method=analysis.inference.description,
        version=analysis.table.versions["foldwise"],
        anchor=anchor,
        anchor_role=role,
        from_pairs=analysis.reports_pairs,
        findings=_findings(analysis, anchor),
        stopped=analysis.sample.stopped,
        intervals=analysis.intervals,
        notes=analysis.notes,
    )


def verdicts_by_metric(analysis: Analysis, judged: Verdict) -> list[Verdict]:
    """Return each metric's verdict, with the anchor and the order of the judged one."""
    verdicts, places = [judged], {f.name: i for i, f in enumerate(judged.findings)}
    for metric in analysis.table.metrics:
        # A metric on which the anchor or all its rivals failed has nothing to show.
        with suppress(ValueError):
            if metric != analysis.metric:
                other = verdict_of(_asking_the_same(analysis, metric), judged.anchor)
                ranked = (f for f in other.findings if f.name in places)
                findings = sorted(ranked, key=lambda finding: places[finding.name])
                verdicts.append(replace(other, findings=tuple(findings)))
    return verdicts


def _asking_the_same(analysis: Analysis, metric: str) -> Analysis:
    """Return another metric's analysis. A test for "better" stays one for "better"."""
    options = replace(analysis.options, margin=None)
    if analysis.table.metrics[metric].greater_is_better != analysis.greater_is_better:
        options = replace(options, alternative=OPPOSITE[options.alternative])
    return Analysis(analysis.table, metric, options)


def _findings(analysis: Analysis, anchor: str) -> tuple[Finding, ...]:
    options, standings = analysis.options, analysis.standings
    position = analysis.sample.position(anchor)
    rivals = np.delete(np.arange(len(standings.models)), position)
    tests = analysis.inference.differences(rivals, np.full_like(rivals, position))
    if analysis.reports_pairs:
        # The tested pairs are these rivals against the anchor, in this order. The one
        # pair of two models may be held the other way round.
        pairs = analysis.pair_tests
        p_values, margins = pairs.columns["p_adjusted"], pairs.margins
        if margins is not None and pairs.layout.b[0] != position:
            margins = MarginTests(
                tests,
                options.margin or 0,
                standings.sign,
                options.alpha,
                lambda p, *_: p,
            )
        low, high = tests.interval(options.alpha, options.alternative)
    else:
        m, margins = len(rivals), None
        p_values = bonferroni(tests.p_value("two-sided"), m)
        low, high = tests.interval(options.alpha / m, "two-sided")
        if options.margin is not None:
            margins = MarginTests(
                tests,
                options.margin,
                standings.sign,
                options.alpha,
                lambda p, *_: bonferroni(p, m),
            )
    sides = np.where(standings.sign * tests.mean > 0, "better", "worse")
    outcomes = np.where(p_values < options.alpha, sides, "undecided")
    claims: list[Any] = []
    if margins is not None:
        (low, high), p_values = margins.interval(), margins.p_values
        claims = [margins.p_noninferior, margins.p_equivalent, margins.verdicts]
    width = _width(analysis)
    low, high = (np.where(np.isinf(x), x, x.clip(-width, width)) for x in (low, high))
    columns = (outcomes, tests.mean, low, high, p_values, *claims)
    found = dict(
        zip(
            rivals.tolist(),
            zip(*(c.tolist() for c in columns), strict=True),
            strict=True,
        )
    )
    scores = standings.comparable_means.tolist()
    return tuple(
        Finding(model, scores[i], *found.get(i, ("anchor",)))
        for model, i in zip(analysis.ranking, standings.order.tolist(), strict=True)
    )


def _width(analysis: Analysis) -> float:
    """Return the largest difference that the metric allows, to judge by its name."""
    scores = analysis.standings.scores
    is_within = np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1
    return 1 if is_within and is_share(analysis.label) else np.inf
