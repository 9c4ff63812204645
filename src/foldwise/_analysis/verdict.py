"""An analysis, reduced to the Verdict that all its reports show."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from foldwise._analysis.analysis import Analysis
from foldwise._analysis.pairs import margin_tests
from foldwise._records import Plan
from foldwise._stats.adjust import bonferroni
from foldwise._verdict import Finding, Standing, Verdict


def verdict_of(analysis: Analysis) -> Verdict:
    """Set every model against the anchor."""
    find = _from_pairs if analysis.reports_pairs else _from_contenders
    findings = tuple(find(analysis))
    anchor = next(finding.name for finding in findings if finding.standing == "anchor")
    return Verdict(
        metric=analysis.metric,
        greater_is_better=analysis.sample.sign > 0,
        design=analysis.sample.design,
        options=analysis.options_in_force,
        method=analysis.inference.description,
        version=analysis.table.versions["foldwise"],
        anchor=anchor,
        from_pairs=analysis.reports_pairs,
        findings=findings,
        stopped=analysis.sample.stopped,
        intervals=analysis.intervals,
        plan=_plan(analysis, findings, anchor),
        means={metric: _means(analysis, metric) for metric in analysis.table.metrics},
        notes=analysis.notes,
        is_direction_assumed=analysis.table.metrics[
            analysis.metric
        ].is_direction_assumed,
        positives=analysis.table.metrics[analysis.metric].positives,
    )


def _from_contenders(analysis: Analysis) -> Iterator[Finding]:
    """Set every model against the best."""
    best, *others = analysis.ranking
    yield Finding(best, "anchor")
    findings = []
    for model in others:
        # A stopped model ranks below the best, but may beat it on the splits it had.
        side: Standing = "better" if analysis.sample.sign * model.gap > 0 else "worse"
        standing = side if model.p_vs_best < analysis.options.alpha else "undecided"
        findings.append(
            Finding(
                model,
                standing,
                model.gap,
                model.gap_low,
                model.gap_high,
                model.p_vs_best,
            )
        )
    if (margin := analysis.options.margin) is None:
        yield from findings
        return
    order = analysis.standings.order
    gaps = analysis.inference.differences(order[1:], np.full_like(order[1:], order[0]))
    not_worse, _, equivalent = margin_tests(
        gaps, margin, analysis.sample.sign, lambda raw, *_: bonferroni(raw, len(raw))
    )
    for i, finding in enumerate(findings):
        yield replace(
            finding, p_noninferior=not_worse.item(i), p_equivalent=equivalent.item(i)
        )


def _from_pairs(analysis: Analysis) -> Iterator[Finding]:
    """Compare each model with the model that is b in every pair."""
    anchor = analysis.pair_tests.pairs[0].b
    standings: dict[str | None, Standing] = {None: "undecided", anchor: "worse"}
    for model in analysis.ranking:
        if model.name == anchor:
            yield Finding(model, "anchor")
            continue
        pair = analysis.pair_tests.pair(model.name, anchor)
        yield Finding(
            model,
            standings.get(pair.winner, "better"),
            pair.difference,
            pair.ci_low,
            pair.ci_high,
            pair.p_adjusted,
            pair.p_noninferior,
            pair.p_equivalent,
        )


def _plan(analysis: Analysis, findings: Sequence[Finding], anchor: str) -> Plan | None:
    for finding in findings:
        if (
            finding.standing == "undecided"
            and finding.name not in analysis.sample.stopped
        ):
            with suppress(ValueError):  # A copy of the anchor gives nothing to go by.
                return analysis.plan(finding.name, anchor)
    return None


def _means(analysis: Analysis, metric: str) -> dict[str, float]:
    """Return the judged models' means on any metric, or NaN where they fail on it."""
    found = analysis.table.standings(metric)
    means = np.full(len(analysis.table.names), np.nan)
    means[found.models] = found.means
    judged = means[analysis.standings.models].tolist()
    return dict(zip(analysis.sample.names, judged, strict=True))
