"""From a user's predictions, on one test set or on folds, to a ScoreTable."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldwise._evaluation.held_out import HeldOut
from foldwise._evaluation.targets import Targets
from foldwise._records.options import check_rows_fit
from foldwise._records.per_model import Lineup
from foldwise._records.score_table import Design, InTime, MetricScores, ScoreTable
from foldwise._scoring.measurement import MeasuredMetric
from foldwise._scoring.metric import (
    Metric,
    check_scoring_type,
    is_standard,
    metric_of_scorer,
    named_scorers,
)
from foldwise._splits.audit import design_cautions
from foldwise._subgroups.levels import check_models_fit
from foldwise._subgroups.measuring import subgroups_of_test_set, subgroups_on_splits
from foldwise._test_set.prediction_checks import prediction_cautions
from foldwise._test_set.variances import scores_and_evidence
from foldwise._utils.checks import check_flag
from foldwise._utils.notes import Note, Notes, warn_of, warn_of_cautions

_DATED = Note(
    "caution",
    "The rows have dates, so each test was widened by a test in time, in case errors "
    "that are close in time are alike.",
    "For forecasts, pass the dates as time=. If the rows are independent, drop the "
    "index.",
)


def scorers_by_name(scoring: Any) -> dict[str, Any]:
    """Return each metric's scorer or function, under the name for the reports."""
    scoring = check_scoring_type(scoring)
    if callable(scoring):
        metric = metric_of_scorer(scoring) or Metric(scoring, ())
        return {metric.label: scoring}
    scorers = named_scorers(scoring)
    if not (scorers and all(map(callable, scorers.values()))) or (
        isinstance(scoring, list | tuple)
        and not all(isinstance(s, str) for s in scoring)
    ):
        raise TypeError(
            "scoring must be a metric's name, a callable, a list of names or a dict of "
            f"names and callables; got {scoring!r}."
        )
    return scorers


def with_directions(
    scorers: Mapping[str, Any], greater_is_better: bool | None
) -> dict[str, tuple[Any, bool | None]]:
    """Pair each scorer with its direction. `greater_is_better` is for functions."""
    if greater_is_better is not None:
        greater_is_better = check_flag("greater_is_better", greater_is_better)
        if not greater_is_better and all(map(is_standard, scorers.values())):
            raise ValueError(
                "greater_is_better=False is for your own functions. Higher is always "
                "better for a scorer, since it negates losses. Leave it out, and call "
                "as_loss() on the result to see the loss."
            )
    return {
        name: (scorer, True if is_standard(scorer) else greater_is_better)
        for name, scorer in scorers.items()
    }


def tabulate(
    lineup: Lineup,
    measured: Mapping[str, MeasuredMetric],
    targets: Targets,
    seed: int | None,
    notes: Sequence[Note] = (),
) -> ScoreTable:
    """Find each metric's variances, and warn of what is doubtful."""
    kept = warn_of([*notes, _DATED] if targets.dates else notes)
    weights = targets.units.weights
    if weights is not None and not weights.all():
        counted = np.flatnonzero(weights)
        targets = targets.subset(counted)
        measured = {name: each.subset(counted) for name, each in measured.items()}
    units, metrics = targets.units, {}
    if units.count < 2:
        raise ValueError(
            f"sample_weight must be positive in at least two {units.kind}s."
        )
    for name, each in measured.items():
        metrics[name] = _with_subgroups(name, each, targets, lineup, seed)
        if (dated := targets.in_time()) is not None:
            check = _with_subgroups(name, each, dated, lineup, seed)
            assert check.from_rows is not None
            in_time = InTime(check.from_rows, check.subgroups)
            metrics[name] = replace(metrics[name], in_time=in_time)
    warn_of_cautions(note for found in metrics.values() for note in found.notes)
    tests = [found.from_rows and found.from_rows.test for found in metrics.values()]
    design = Design(
        np.zeros(1),
        n_test=np.array([len(targets.y)]),
        seed=seed if "bootstrap" in tests else None,
        n_rows=len(targets.y),
        n_groups=units.count if units.kind == "group" else None,
        n_periods=units.count if units.kind == "period" else None,
        n_runs=np.bincount(lineup.owners) if lineup.has_runs else None,
        horizon=units.horizon,
        kind="test set",
    )
    return ScoreTable(lineup.names, metrics, design, notes=tuple(kept))


def _with_subgroups(
    name: str, measured: MeasuredMetric, rows: Targets, lineup: Lineup, seed: int | None
) -> MetricScores:
    test = partial(scores_and_evidence, name, lineup, seed)
    scores, evidence = test(None, measured, rows)
    subgroups = subgroups_of_test_set(measured, rows, lineup, partial(test, evidence))
    return replace(scores, subgroups=subgroups)


def measured_on_test_set(held: HeldOut, name: str) -> MeasuredMetric:
    """Score all the runs on the one test set, with any cautions."""
    measured = held.measured(name, *held.complete())
    notes = [*held.cautions(name), *prediction_cautions(held, name)]
    return measured._replace(notes=notes)


def scored(held: HeldOut, name: str) -> MetricScores:
    """Return one metric's scores, variances and subgroups, from any predictions."""
    if held.splits is None:
        measured = {name: measured_on_test_set(held, name)}
        return tabulate(held.lineup, measured, held.targets, held.seed).metrics[name]
    scores = held.scored(name, prediction_cautions(held, name))
    return replace(scores, subgroups=subgroups_on_splits(held, name, scores.scores))


def tabulate_folds(held: HeldOut) -> ScoreTable:
    """Score the predictions by each of their metrics, and warn of what is doubtful."""
    assert held.splits is not None
    design, is_pooled = held.splits.design, bool(held.splits.pooled)
    prefers_rows = held.splits.uses_rows and (design.prefers_rows or is_pooled)
    design = replace(design, prefers_rows=prefers_rows, is_pooled=is_pooled)
    metrics = {name: scored(held, name) for name in held.metrics}
    notes = Notes("by-row" if prefers_rows else None)
    notes.add(design_cautions(design, held.splits.facts))
    notes.warn_of(note for scores in metrics.values() for note in scores.notes)
    return ScoreTable(held.lineup.names, metrics, design, notes=tuple(notes.kept))


def check_lineup_fits(lineup: Lineup, by: Any) -> None:
    """Refuse more models or runs than their variances can be held for."""
    check_rows_fit(len(lineup.members))
    if by is not None:
        check_models_fit(len(lineup.names))
