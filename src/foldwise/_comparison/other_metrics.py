"""A further metric or other subgroups for a finished comparison, with no new fit."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._evaluation.held_out import HeldOut
from foldwise._records.score_table import ScoreTable
from foldwise._scoring.metric import Metric, metric_of_name, metric_of_scorer
from foldwise._subgroups.measuring import subgroups_on_splits
from foldwise._test_set.given import with_checked_metric
from foldwise._test_set.tabulate import scored
from foldwise._utils.notes import Notes
from foldwise._utils.wording import quoted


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
            new = scored(held, name)
        metrics[name] = replace(old, subgroups=new.subgroups, in_time=new.in_time)
    return replace(table, metrics=metrics)


def without_subgroups(table: ScoreTable) -> ScoreTable:
    """Return the table of all the rows alone."""
    metrics = {
        name: replace(
            old,
            subgroups=(),
            in_time=old.in_time and replace(old.in_time, subgroups=()),
        )
        for name, old in table.metrics.items()
    }
    return replace(table, metrics=metrics)


def with_metric(
    table: ScoreTable, held: HeldOut, scoring: Any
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
    found = scored(held, name)
    design = table.design
    if held.splits is not None:
        # The first metric may have lacked the rows that these splits call for.
        prefers_rows = held.splits.design.prefers_rows and found.from_rows is not None
        design = replace(design, prefers_rows=design.prefers_rows or prefers_rows)
        Notes("by-row" if design.prefers_rows else None).warn_of(found.notes)
    elif found.from_rows and found.from_rows.test == "bootstrap":
        design = replace(design, seed=held.seed)
    return (
        replace(table, metrics={**table.metrics, name: found}, design=design),
        name,
        held,
    )


def _unused_name(name: str, metric: Metric, table: ScoreTable) -> str:
    """Tell a second scorer of one function apart by its settings, or by a number."""
    settings = ", ".join(
        f"{key}={value!s}" for key, value in metric.bound.items() if np.isscalar(value)
    )
    numbered = (f"{name} ({i})" for i in range(2, len(table.metrics) + 3))
    names = name, f"{name}({settings})" if settings else name, *numbered
    return next(own for own in names if table.key_of(own) not in table.metrics)
