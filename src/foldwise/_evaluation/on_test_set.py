"""From each model's measurements on one test set to a ScoreTable."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._evaluation.subgroups import subgroups_of_test_set
from foldwise._evaluation.test_rows import Holdout, check_models_fit
from foldwise._evaluation.variances import MeasuredMetric, recorded
from foldwise._records.options import check_rows_fit
from foldwise._records.per_model import Lineup
from foldwise._records.score_table import Design, InTime, MetricScores, ScoreTable
from foldwise._scoring.metric import (
    Metric,
    check_scoring_type,
    is_standard,
    metric_of_scorer,
    named_scorers,
)
from foldwise._utils.checks import check_flag
from foldwise._utils.notes import Note, warn_of, warn_of_cautions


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
    holdout: Holdout,
    seed: int | None,
    notes: Sequence[Note] = (),
) -> ScoreTable:
    """Find each metric's variances, and warn of what is doubtful."""
    kept, weights = warn_of([*notes, *holdout.notes]), holdout.units.weights
    if weights is not None and not weights.all():
        counted = np.flatnonzero(weights)
        holdout = holdout.subset(counted)
        measured = {name: each.subset(counted) for name, each in measured.items()}
    units, metrics = holdout.units, {}
    if units.count < 2:
        raise ValueError(
            f"sample_weight must be positive in at least two {units.kind}s."
        )
    for name, each in measured.items():
        metrics[name] = _with_subgroups(name, each, holdout, lineup, seed)
        if (dated := holdout.in_time()) is not None:
            check = _with_subgroups(name, each, dated, lineup, seed)
            assert check.from_rows is not None
            in_time = InTime(check.from_rows, check.subgroups)
            metrics[name] = replace(metrics[name], in_time=in_time)
    warn_of_cautions(note for found in metrics.values() for note in found.notes)
    tests = [found.from_rows and found.from_rows.test for found in metrics.values()]
    design = Design(
        np.zeros(1),
        n_test=np.array([len(holdout.y)]),
        seed=seed if "bootstrap" in tests else None,
        n_rows=len(holdout.y),
        n_groups=units.count if units.kind == "group" else None,
        n_periods=units.count if units.kind == "period" else None,
        n_runs=np.bincount(lineup.owners) if lineup.has_runs else None,
        horizon=units.horizon,
        kind="test set",
    )
    return ScoreTable(lineup.names, metrics, design, notes=tuple(kept))


def _with_subgroups(
    name: str, each: MeasuredMetric, holdout: Holdout, lineup: Lineup, seed: int | None
) -> MetricScores:
    found, evidence = recorded(name, each, holdout, lineup, seed)
    subgroups = subgroups_of_test_set(name, each, holdout, lineup, seed, evidence)
    return replace(found, subgroups=subgroups)


def check_lineup_fits(lineup: Lineup, by: Any) -> None:
    """Refuse more models or runs than their variances can be held for."""
    check_rows_fit(len(lineup.members))
    if by is not None:
        check_models_fit(len(lineup.names))
