"""A metric measured again within each subgroup of one test set."""

import numpy as np

from foldwise._evaluation.levels import Part, check_defined, check_size, variables
from foldwise._evaluation.test_rows import Holdout
from foldwise._evaluation.variances import MeasuredMetric, recorded
from foldwise._records.per_model import Lineup
from foldwise._records.score_table import Variable
from foldwise._stats.evidence import Evidence
from foldwise._stats.runs import mean_over_runs
from foldwise._utils.typing import Floats, Ints

# A metric with no formula is scored once more for each bucket of units.
_N_BUCKETS = 50


def subgroups_of_test_set(
    name: str,
    measured: MeasuredMetric,
    holdout: Holdout,
    lineup: Lineup,
    seed: int | None,
    overall: Evidence,
) -> tuple[Variable, ...]:
    """Return the comparison within each level, by the same test as the whole."""
    is_total = bool(holdout.by) and measured.is_total(len(holdout.y))

    def measure(rows: Ints) -> Part:
        part = _measure(name, measured, holdout, rows, lineup, seed, overall)
        weights = holdout.units.row_weights
        extent = weights[rows].sum() / weights.sum() if is_total else 1
        return part._replace(extent=extent)

    return variables(holdout.by, np.arange(len(holdout.y)), len(lineup.names), measure)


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
    check_size(whole.units, rows)
    holdout, some = whole.subset(rows), measured.subset(rows)
    check_defined(some, holdout)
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
