"""Negated scores, turned back into the losses that they stand for."""

import re
from dataclasses import replace
from typing import TypeVar

import numpy as np

from foldwise._records.options import Options
from foldwise._records.score_table import (
    InTime,
    Level,
    MetricScores,
    ScoreTable,
    Variable,
)
from foldwise._utils.metric_names import direction_of_name
from foldwise._utils.typing import Alternative

Scored = TypeVar("Scored", MetricScores, Level)
OPPOSITE: dict[Alternative, Alternative] = {
    "greater": "less",
    "less": "greater",
    "two-sided": "two-sided",
}


def loss_names(table: ScoreTable) -> dict[str, str]:
    """Return each negated metric's name as a loss."""
    return {
        name: name if (bare := name.removeprefix("neg_")) in table.metrics else bare
        for name, found in table.metrics.items()
        if _is_negated(name, found)
    }


def as_losses(
    table: ScoreTable, metric: str, options: Options
) -> tuple[ScoreTable, str, Options]:
    """Return the same comparison with every negated metric as its positive loss."""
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
        renamed(name): _flipped(found, name, renamed(name))
        if name in negated
        else found
        for name, found in table.metrics.items()
    }
    if options.margins is not None:
        margins = {renamed(name): margin for name, margin in options.margins.items()}
        options = replace(options, margins=margins)
    if metric in negated:
        options = replace(options, alternative=OPPOSITE[options.alternative])
    return replace(table, metrics=metrics), renamed(metric), options


def _is_negated(name: str, recorded: MetricScores) -> bool:
    if not recorded.greater_is_better:
        return False
    if recorded.is_negated or name.startswith("neg_"):
        return True
    # R2 and the like may be negative throughout without being a negated loss.
    return direction_of_name(name) is not True and not (recorded.scores > 0).any()


def _flipped(recorded: MetricScores, name: str, loss_name: str) -> MetricScores:
    label = recorded.label and recorded.label.removeprefix("neg_")
    old, new = recorded.label or name, label or loss_name
    # Notes put a model's name in quotes, so a space singles out the metric's name.
    mention = re.compile(rf"(?<= ){re.escape(old)}(?!\w)")
    notes = tuple(
        note._replace(finding=mention.sub(lambda _: new, note.finding))
        for note in recorded.notes
    )
    if (check := recorded.in_time) is not None:
        check = InTime(check.from_rows.negated(), _negated_levels(check.subgroups))
    return replace(
        _negated(recorded),
        greater_is_better=False,
        is_negated=False,
        is_direction_assumed=False,
        label=label,
        subgroups=_negated_levels(recorded.subgroups),
        in_time=check,
        notes=notes,
    )


def _negated_levels(variables: tuple[Variable, ...]) -> tuple[Variable, ...]:
    return tuple(replace(v, levels=tuple(map(_negated, v.levels))) for v in variables)


def _negated(found: Scored) -> Scored:
    if found.scores is None:
        return found
    rows = found.from_rows and found.from_rows.negated()
    return replace(found, scores=np.subtract(0, found.scores), from_rows=rows)
