"""The columns of a comparison's tidy frames, with numbers at full precision."""

import math
from collections.abc import Sequence
from typing import Any

from foldwise._records.public import RankedModel
from foldwise._report.methods import word_of
from foldwise._utils.immutable import columns_of
from foldwise._verdict.verdict import Finding, Verdict


def ranking_columns(verdict: Verdict) -> dict[str, list[Any]]:
    """Return a row per model: its record, then what only some comparisons have."""
    findings = verdict.findings
    columns = columns_of(RankedModel, findings)
    if verdict.analysis.intervals:
        for name in ("std_error", "ci_low", "ci_high"):
            columns[name] = _own(verdict, name)
    if verdict.options.margin is not None:
        for name in ("p_noninferior", "p_equivalent"):
            columns[name] = [getattr(finding, name) for finding in findings]
    if verdict.stopped:
        n_splits = len(verdict.design.ratios)
        columns["n_splits"] = [verdict.stopped.get(f.name, n_splits) for f in findings]
        columns["stopped"] = [finding.name in verdict.stopped for finding in findings]
    return columns | as_printed(verdict, "difference_") | parameter_columns(findings)


def parameter_columns(findings: Sequence[Finding]) -> dict[str, list[Any]]:
    """Return a column for each parameter that any of these candidates has."""
    candidates = [finding.candidate_params or {} for finding in findings]
    return {
        f"param_{key}": [params.get(key, math.nan) for params in candidates]
        for key in dict.fromkeys(key for params in candidates for key in params)
    }


def metric_columns(verdicts: Sequence[Verdict]) -> dict[str, list[Any]]:
    """Return a row per metric and model, with the failures last."""
    blocks: list[dict[str, list[Any]]] = [
        {
            "metric": [verdict.metric] * len(verdict.findings),
            "name": [finding.name for finding in verdict.findings],
            **as_printed(verdict, "ci_"),
            "margin": [verdict.options.margin] * len(verdict.findings),
            "score_low": _own(verdict, "ci_low"),
            "score_high": _own(verdict, "ci_high"),
        }
        for verdict in verdicts
    ]
    for verdict in verdicts:
        scored = {finding.name for finding in verdict.findings}
        failed = [name for name in verdict.analysis.table.names if name not in scored]
        for name in failed:
            known = {"metric": verdict.metric, "name": name, "verdict": "failed"}
            blocks.append({key: [known.get(key, math.nan)] for key in blocks[0]})
    return {key: [cell for block in blocks for cell in block[key]] for key in blocks[0]}


def _own(verdict: Verdict, field: str) -> list[float]:
    """Return one field of each model's own interval."""
    intervals = (
        verdict.analysis.intervals.get(finding.name) for finding in verdict.findings
    )
    return [getattr(interval, field, math.nan) for interval in intervals]


def as_printed(verdict: Verdict, prefix: str) -> dict[str, list[Any]]:
    """Return each test against the anchor. `prefix` names the ends of its interval."""
    findings = verdict.findings
    return {
        "score": [finding.score for finding in findings],
        "difference": [finding.difference for finding in findings],
        f"{prefix}low": [finding.low for finding in findings],
        f"{prefix}high": [finding.high for finding in findings],
        "p_adjusted": [
            math.nan if f.standing == "anchor" else f.p_value for f in findings
        ],
        "verdict": [word_of(verdict, finding) for finding in findings],
    }


def score_columns(verdict: Verdict) -> dict[str, list[Any]]:
    """Return the judged scores in long form."""
    scores, splits = verdict.analysis.scores_by_model, verdict.analysis.standings.splits

    def per_score(values: Any) -> list[Any]:
        listed = [None] * len(splits) if values is None else values.tolist()
        return [value for row in scores.values() for value in listed[: len(row)]]

    columns: dict[str, list[Any]] = {
        "name": [name for name, row in scores.items() for _ in row],
        "split": per_score(splits),
        "n_train": per_score(verdict.design.n_train),
        "n_test": per_score(verdict.design.n_test),
        "score": [score for row in scores.values() for score in row.tolist()],
    }
    # With these, compare_scores reads the frame back to the same verdict.
    if verdict.stopped:
        columns["stopped"] = [name in verdict.stopped for name in columns["name"]]
    if not verdict.greater_is_better:
        columns["greater_is_better"] = [False] * len(columns["name"])
    return columns
