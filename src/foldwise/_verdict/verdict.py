"""An analysis, reduced to the Verdict that all its reports show."""

from dataclasses import replace

import numpy as np

from foldwise._records.verdict import Finding, Verdict
from foldwise._utils.notes import Note
from foldwise._verdict.analysis import Analysis
from foldwise._verdict.pairs import PairTests
from foldwise._verdict.screening import choose_anchor

# The fields of a Finding, and the columns of the pairs that fill them.
_OF_A_DIFFERENCE = {
    "standing": "standing",
    "difference": "difference",
    "low": "ci_low",
    "high": "ci_high",
    "p_value": "p_adjusted",
}
_OF_A_MARGIN = _OF_A_DIFFERENCE | {
    "low": "margin_low",
    "high": "margin_high",
    "p_value": "p_margin",
    "p_noninferior": "p_noninferior",
    "p_equivalent": "p_equivalent",
    "margin_verdict": "margin_verdict",
}


def verdict_of(analysis: Analysis, anchor: str | None = None) -> Verdict:
    """Set every model against the anchor: by default the reference, else the best."""
    options, recorded = analysis.options, analysis.table.metrics[analysis.metric]
    is_directed = options.alternative != "two-sided"
    names, best = analysis.sample.names, analysis.best
    anchor, role = choose_anchor(names, best, anchor or options.reference, is_directed)
    family = analysis.family(anchor)
    tests = family.tests if options.margin is None else family.tests.for_margins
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
        findings=_findings(analysis, family, anchor),
        stopped=analysis.sample.stopped,
        intervals=analysis.intervals,
        notes=analysis.notes,
        is_widened=analysis.inference.description.name != "by-row" and tests.is_widened,
        fitted_once=_fitted_once(analysis),
    )


def verdicts_by_metric(analysis: Analysis, judged: Verdict) -> list[Verdict]:
    """Return each metric's verdict, with the anchor and the order of the judged one.

    The later verdicts keep only the notes that the judged one lacks.
    """
    others, notes = [], list(judged.notes)
    places = {finding.name: i for i, finding in enumerate(judged.findings)}
    for metric in analysis.table.metrics:
        if metric == analysis.metric:
            continue
        try:
            other = verdict_of(analysis.on_metric(metric), judged.anchor)
        except ValueError as error:  # The anchor or all its rivals failed on it.
            notes.append(
                _left_out(analysis.table.metrics[metric].label or metric, error)
            )
            continue
        ranked = (f for f in other.findings if f.name in places)
        findings = sorted(ranked, key=lambda finding: places[finding.name])
        own = (
            _with_metric_name(note, other.metric)
            for note in other.notes
            if note not in judged.notes
        )
        others.append(replace(other, findings=tuple(findings), notes=tuple(own)))
    return [replace(judged, notes=tuple(notes)), *others]


def _left_out(metric: str, error: ValueError) -> Note:
    """Return the caution that reports show in place of a metric's tests."""
    cause = " ".join(f"{line.rstrip('.')}." for line in str(error).splitlines())
    finding = f"There is no test on {metric}, because a model failed on it."
    return Note("caution", finding, cause)


def _with_metric_name(note: Note, metric: str) -> Note:
    """Name the metric in a note, which would otherwise seem to be on the judged one."""
    if f" {metric} " in note.finding:
        return note
    return note._replace(finding=f"On {metric}: {note.finding}")


def _fitted_once(analysis: Analysis) -> tuple[str, ...]:
    n_runs, names = analysis.table.design.n_runs, analysis.table.names
    return tuple(names[i] for i in np.flatnonzero(n_runs == 1))


def _findings(
    analysis: Analysis, family: PairTests, anchor: str
) -> tuple[Finding, ...]:
    standings, position = analysis.standings, analysis.sample.position(anchor)
    rivals = np.delete(np.arange(len(standings.models)), position)
    tests = family.between(rivals, np.array([position]))
    sides = np.where(standings.sign * tests["difference"] > 0, "better", "worse")
    tests["standing"] = np.where(tests["significant"], sides, "undecided")
    sources = _OF_A_DIFFERENCE if analysis.options.margin is None else _OF_A_MARGIN
    found = {
        model: {field: tests[key].item(i) for field, key in sources.items()}
        for i, model in enumerate(rivals.tolist())
    }
    found[position], scores = {"standing": "anchor"}, standings.comparable_means
    return tuple(
        Finding(model, scores.item(i), **found[i])
        for model, i in zip(analysis.ranking, standings.order.tolist(), strict=True)
    )
