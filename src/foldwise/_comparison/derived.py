"""A finished comparison with other options, metrics or subgroups, and no new fit."""

import warnings
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from foldwise._evaluation.held_out import HeldOut
from foldwise._records.arguments import OPPOSITE, Options, checked_options
from foldwise._records.score_table import (
    InTime,
    Level,
    MetricScores,
    ScoreTable,
    Variable,
)
from foldwise._scoring.metric import Metric, metric_of_name, metric_of_scorer
from foldwise._subgroups.measuring import subgroups_on_splits
from foldwise._test_set import tabulate
from foldwise._test_set.given import with_checked_metric
from foldwise._utils.messages import Notes, quoted
from foldwise._utils.metric_names import direction_of_name
from foldwise._utils.typing import ScoringLike
from foldwise._verdict.analysis import Analysis


def changed_options(analysis: Analysis, method: Any, **others: Any) -> Options:
    """Return the options with new values. An option that is ``...`` keeps its own."""
    design, test = analysis.table.design, analysis.inference.description.name
    if design.is_pooled and method == "corrected":
        raise ValueError("Pooled scores need the by-row test. Leave method out.")
    if not design.has_splits and method not in (..., "auto", test):
        raise ValueError(
            f"On one test set the method follows from the metric, and is "
            f"{test!r} here. The others need splits: use compare_estimators."
        )
    given = others | {"method": method if design.has_splits else ...}
    changes = {name: value for name, value in given.items() if value is not ...}
    return checked_options(analysis.table.names, **analysis.options.arguments | changes)


def with_subgroups(table: ScoreTable, held: HeldOut) -> ScoreTable:
    """Return the table with every metric tested in the subgroups that `held` has."""
    if others := [name for name in table.metrics if name not in held.metrics]:
        raise ValueError(
            f"by needs metrics of the predictions, and {quoted(others)} is scored from "
            "the model. Name the metric, or wrap its function in make_scorer."
        )
    metrics = {}
    for name, old in table.metrics.items():
        if table.design.has_splits:
            metrics[name] = replace(
                old, subgroups=subgroups_on_splits(held, name, old.scores)
            )
            continue
        with warnings.catch_warnings(action="ignore"):  # These were raised before.
            new = tabulate.scored(held, name)
        metrics[name] = replace(old, subgroups=new.subgroups, in_time=new.in_time)
    return replace(table, metrics=metrics)


def without_subgroups(table: ScoreTable) -> ScoreTable:
    """Return the table of all the rows alone."""
    metrics = {}
    for name, old in table.metrics.items():
        in_time = old.in_time and replace(old.in_time, subgroups=())
        metrics[name] = replace(old, subgroups=(), in_time=in_time)
    return replace(table, metrics=metrics)


def recorded_metric(table: ScoreTable, name: object) -> str | None:
    """Return the key of the metric that the user means, if the table has it."""
    if not isinstance(name, str):
        return None
    # The printout may show a label, and as_loss() may have renamed the metric.
    losses = {
        f"neg_{k}": k for k, m in table.metrics.items() if not m.greater_is_better
    }
    key = name if name in table.metrics else table.key_of(losses.get(name, name))
    return key if key in table.metrics else None


def with_metric(
    table: ScoreTable, held: HeldOut, scoring: ScoringLike
) -> tuple[ScoreTable, str, HeldOut]:
    """Return the table with one more metric, that metric's name, and its source."""
    metric = metric_of_name(scoring) or metric_of_scorer(scoring)
    if metric is None:
        raise ValueError(
            f"name must be one of {quoted(table.metrics, 10)}, a name in "
            "sklearn.metrics.get_scorer_names(), or a function of the truth and the "
            f"predictions wrapped in make_scorer; got {scoring!r}."
        )
    name = scoring if isinstance(scoring, str) else metric.label
    name = _unused_name(name, metric, table)
    held = with_checked_metric(held, name, metric)
    added = tabulate.scored(held, name)
    design = table.design
    if held.splits is not None:
        # The first metric may have lacked the rows that these splits call for.
        prefers_rows = held.splits.design.prefers_rows and added.from_rows is not None
        design = replace(design, prefers_rows=design.prefers_rows or prefers_rows)
        Notes("by-row" if design.prefers_rows else None).warn_of(added.notes)
    elif added.from_rows and added.from_rows.test == "bootstrap":
        design = replace(design, seed=held.seed)
    metrics = {**table.metrics, name: added}
    return replace(table, metrics=metrics, design=design), name, held


def _unused_name(name: str, metric: Metric, table: ScoreTable) -> str:
    """Tell a second scorer of one function apart by its settings, or by a number."""
    settings = ", ".join(
        f"{key}={value!s}" for key, value in metric.bound.items() if np.isscalar(value)
    )
    numbered = (f"{name} ({i})" for i in range(2, len(table.metrics) + 3))
    names = name, f"{name}({settings})" if settings else name, *numbered
    return next(option for option in names if table.key_of(option) not in table.metrics)


Scored = TypeVar("Scored", MetricScores, Level)


def loss_names(table: ScoreTable) -> dict[str, str]:
    """Return each negated metric's name as a loss."""
    return {
        name: name if (bare := name.removeprefix("neg_")) in table.metrics else bare
        for name, scored in table.metrics.items()
        if _is_negated(name, scored)
    }


def as_losses(analysis: Analysis) -> Analysis:
    """Return the same comparison with every negated metric as its positive loss."""
    table, options, metric = analysis.table, analysis.options, analysis.metric
    negated = loss_names(table)
    if not negated and all(m.greater_is_better for m in table.metrics.values()):
        raise ValueError(
            f"{metric!r} is not a negated loss, so there is nothing to turn back. "
            "as_loss() is for neg_* metrics and for scorers with "
            "greater_is_better=False."
        )

    def renamed(name: str) -> str:
        return negated.get(name, name)

    metrics = {
        renamed(name): _flipped(scored, name, renamed(name))
        if name in negated
        else scored
        for name, scored in table.metrics.items()
    }
    if options.margins is not None:
        margins = {renamed(name): margin for name, margin in options.margins.items()}
        options = replace(options, margins=margins)
    if metric in negated:
        options = replace(options, alternative=OPPOSITE[options.alternative])
    return Analysis(replace(table, metrics=metrics), options, renamed(metric))


def _is_negated(name: str, scored: MetricScores) -> bool:
    if not scored.greater_is_better:
        return False
    if scored.is_negated or name.startswith("neg_"):
        return True
    # R2 and the like may be negative throughout without being a negated loss.
    return direction_of_name(name) is not True and not (scored.scores > 0).any()


def _flipped(scored: MetricScores, name: str, loss_name: str) -> MetricScores:
    label = scored.label and scored.label.removeprefix("neg_")
    old, new = scored.label or name, label or loss_name
    if (check := scored.in_time) is not None:
        check = InTime(check.from_rows.negated(), _negated_levels(check.subgroups))
    return replace(
        _negated(scored),
        greater_is_better=False,
        is_negated=False,
        is_direction_assumed=False,
        label=label,
        subgroups=_negated_levels(scored.subgroups),
        in_time=check,
        notes=tuple(note.renamed(old, new) for note in scored.notes),
    )


def _negated_levels(variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
    return tuple(replace(v, levels=tuple(map(_negated, v.levels))) for v in variables)


def _negated(scored: Scored) -> Scored:
    if scored.scores is None:
        return scored
    rows = scored.from_rows and scored.from_rows.negated()
    return replace(scored, scores=np.subtract(0, scored.scores), from_rows=rows)
