"""A metric measured again within each level of the variables in ``by``."""

import math
import warnings

import numpy as np

from foldwise._evaluation.holdout.variances import MeasuredMetric, recorded
from foldwise._evaluation.levels import Part, p_varies
from foldwise._metrics.closed_forms import basis_of
from foldwise._readers.holdout import Holdout
from foldwise._records.per_model import Lineup
from foldwise._records.score_table import Level, Variable
from foldwise._stats.evidence import Evidence
from foldwise._stats.runs import mean_over_runs
from foldwise._utils.typing import Floats, Ints

_FEWEST_ROWS = 5
# A metric with no formula is scored once more for each bucket of units.
_N_BUCKETS = 50


def variables(
    name: str,
    measured: MeasuredMetric,
    holdout: Holdout,
    lineup: Lineup,
    seed: int | None,
    overall: Evidence,
) -> tuple[Variable, ...]:
    """Return the comparison within each level, by the same test as the whole."""
    found = []
    for variable, (labels, codes) in holdout.by.items():
        order, levels, parts = np.argsort(codes, kind="stable"), [], []
        ends = np.cumsum(np.bincount(codes, minlength=len(labels)))
        for label, rows in zip(labels, np.split(order, ends[:-1]), strict=True):
            try:
                # A level on which the metric fails records why, so warnings are noise.
                with warnings.catch_warnings(action="ignore"):
                    part = _measure(
                        name, measured, holdout, rows, lineup, seed, overall
                    )
            except ValueError as error:
                levels.append(Level(label, len(rows), reason=str(error)))
            else:
                levels.append(Level(label, len(rows), part.scores, part.found))
                parts.append(part)
        found.append(
            Variable(variable, tuple(levels), p_varies(parts, len(lineup.names)))
        )
    return tuple(found)


def _measure(
    name: str,
    measured: MeasuredMetric,
    whole: Holdout,
    rows: Ints,
    lineup: Lineup,
    seed: int | None,
    overall: Evidence,
) -> Part:
    """Test one level, or raise ValueError with the reason why that cannot be done."""
    if len(rows) < _FEWEST_ROWS:
        raise ValueError("too few rows")
    units = whole.units.subset(rows)
    if units.count < 2 * (units.horizon if isinstance(units.horizon, int) else 1):
        raise ValueError(f"too few {units.kind}s")
    holdout, some = whole.subset(rows), measured.subset(rows)
    is_defined = all(math.isfinite(each.score) for each in some.measurements.values())
    needs_classes = not is_defined or basis_of(measured.metric, holdout.y) != "all rows"
    if (
        needs_classes
        and measured.metric
        and measured.metric.is_for_classes
        and len(holdout.class_sizes) == 1
    ):
        raise ValueError("only one class")
    if not is_defined:
        raise ValueError("the metric is undefined")
    try:
        scored, evidence = recorded(name, some, holdout, lineup, seed, overall)
    except ValueError as error:
        raise ValueError("the metric is undefined on most resamples") from error
    assert scored.from_rows is not None
    codes = whole.independent_codes
    sources, errors = _errors(some, evidence, codes, rows, lineup.owners)
    return Part(scored.scores[:, 0], scored.from_rows, len(rows), sources, errors)


def _errors(
    measured: MeasuredMetric,
    evidence: Evidence,
    codes: Ints | None,
    rows: Ints,
    owners: Ints,
) -> tuple[Ints, Floats]:
    """Return the sources of error that other levels may share, and each one's size."""
    n_runs, k = np.bincount(owners), owners.max() + 1
    if codes is None and len(owners) == k:
        return np.empty(0, np.intp), np.empty((k, 0))
    own = rows if codes is None else codes[rows]
    influences = evidence.influences
    if evidence.resamples is not None:
        own = (
            own % _N_BUCKETS
            if codes is not None
            else own[np.arange(len(own)) % _N_BUCKETS]
        )
        influences = np.array(
            [m.influence_of_buckets(own) for m in measured.measurements.values()]
        )
    sources, places = np.unique(own, return_inverse=True)
    totals = [
        np.bincount(places, row) / len(rows)
        for row in mean_over_runs(influences, owners)
    ]
    scores = np.array([each.score for each in measured.measurements.values()])
    luck = (scores - mean_over_runs(scores, owners)[owners]) / np.sqrt(
        np.maximum(n_runs * (n_runs - 1), 1)
    )[owners]
    by_run = (owners == np.arange(k)[:, None]) * luck
    return np.r_[np.arange(len(owners)), len(owners) + sources], np.c_[by_run, totals]
