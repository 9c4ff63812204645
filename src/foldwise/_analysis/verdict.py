"""An analysis, reduced to the Verdict that all its reports show."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from foldwise._analysis.analysis import Analysis
from foldwise._analysis.confirmation import Claims
from foldwise._analysis.losses import OPPOSITE
from foldwise._analysis.margins import MarginTests
from foldwise._analysis.screening import choose_anchor
from foldwise._stats.adjust import bonferroni
from foldwise._utils.metric_names import is_share
from foldwise._utils.typing import Floats, Ints
from foldwise._verdict import Finding, Verdict


def verdict_of(analysis: Analysis, anchor: str | None = None) -> Verdict:
    """Set every model against the anchor: by default the reference, else the best."""
    options, recorded = analysis.options, analysis.table.metrics[analysis.metric]
    is_directed = options.alternative != "two-sided"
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
        check=analysis.check.inference.description if analysis.check else None,
        fitted_once=_fitted_once(analysis),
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
    if options.method == "by-row" and analysis.table.metrics[metric].from_rows is None:
        options = replace(options, method="corrected")
    if analysis.table.metrics[metric].greater_is_better != analysis.greater_is_better:
        options = replace(options, alternative=OPPOSITE[options.alternative])
    return Analysis(analysis.table, metric, options)


def _fitted_once(analysis: Analysis) -> tuple[str, ...]:
    n_runs, names = analysis.table.design.n_runs, analysis.table.names
    return tuple(names[i] for i in np.flatnonzero(n_runs == 1))


class _Rivals(NamedTuple):
    """One test of each rival against the anchor. With a margin, it is the margin's."""

    differences: Floats
    low: Floats
    high: Floats
    p_values: Floats
    claims: Claims
    margins: MarginTests | None


def _against(analysis: Analysis, rivals: Ints, anchor: int) -> _Rivals:
    options, m, margins = analysis.options, len(rivals), None
    tests = analysis.inference.differences(rivals, np.full_like(rivals, anchor))
    if analysis.reports_pairs:
        # The tested pairs are these rivals against the anchor, in this order.
        p_values = analysis.pair_tests.columns["p_adjusted"]
        low, high = tests.interval(options.alpha, options.alternative)
    else:
        p_values = bonferroni(tests.p_value("two-sided"), m)
        low, high = tests.interval(options.alpha / m, "two-sided")
    claims, sign = Claims(p_values < options.alpha), analysis.sample.sign
    if (margin := options.margin) is not None:
        margins = (
            analysis.pair_tests.margins[0]
            if options.reference is not None
            else MarginTests(
                tests, margin, sign, options.alpha, lambda p, *_: bonferroni(p, m)
            )
        )
        (low, high), p_values = margins.interval(), margins.p_values
        claims = claims._replace(margin_verdicts=margins.verdicts)
    width = _width(analysis)
    low, high = (np.where(np.isinf(x), x, x.clip(-width, width)) for x in (low, high))
    return _Rivals(tests.mean, low, high, p_values, claims, margins)


def _findings(analysis: Analysis, anchor: str) -> tuple[Finding, ...]:
    standings, position = analysis.standings, analysis.sample.position(anchor)
    rivals = np.delete(np.arange(len(standings.models)), position)
    own = _against(analysis, rivals, position)
    check = _against(analysis.check, rivals, position) if analysis.check else None
    claims = own.claims.checked_by(check.claims if check else None)
    sides = np.where(standings.sign * own.differences > 0, "better", "worse")
    ties = np.where(own.claims.significant, "unconfirmed", "undecided")
    columns = {
        "standing": np.where(claims.significant, sides, ties),
        "difference": own.differences,
        "low": own.low,
        "high": own.high,
        "p_value": own.p_values,
        "most_ahead": np.max(
            [t.high if standings.sign > 0 else -t.low for t in (own, check) if t],
            axis=0,
        ),
    }
    if own.margins is not None:
        columns["p_noninferior"] = own.margins.p_noninferior
        columns["p_equivalent"] = own.margins.p_equivalent
        columns["margin_verdict"] = claims.margin_verdicts
    if check is not None:
        columns["p_check"] = check.p_values
    found = {
        model: {key: column.item(i) for key, column in columns.items()}
        for i, model in enumerate(rivals.tolist())
    }
    found[position], scores = {"standing": "anchor"}, standings.comparable_means
    return tuple(
        Finding(model, scores.item(i), **found[i])
        for model, i in zip(analysis.ranking, standings.order.tolist(), strict=True)
    )


def _width(analysis: Analysis) -> float:
    """Return the largest difference that the metric allows, to judge by its name."""
    scores = analysis.standings.scores
    is_within = np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1
    return 1 if is_within and is_share(analysis.label) else np.inf
