"""The one place where a test is chosen."""

from dataclasses import replace
from typing import Literal

import numpy as np

from foldwise._metrics.closed_forms import FormKind
from foldwise._score_table import Design, RowTest, RowVariances
from foldwise._stats.differences import least_df
from foldwise._stats.evidence import Evidence, Spread
from foldwise._stats.methods.by_row import ByRow
from foldwise._stats.methods.corrected import CorrectedT
from foldwise._stats.methods.inference import Inference
from foldwise._stats.methods.mcnemar import McNemar
from foldwise._stats.methods.paired_rows import PairedRows, describe
from foldwise._stats.standings import Standings
from foldwise._stats.units import Units
from foldwise._utils.typing import Method

SplitTest = Literal["corrected", "by-row"]

# With fewer rows in a class, DeLong's test makes over 11% false claims.
_FEWEST_FOR_DELONG = 5
# Adjusting for many subgroups needs small p-values, for which the normal approximation
# takes more rows.
_FEWEST_FOR_DELONG_IN_A_LEVEL = 30


def choose_split_test(method: Method) -> SplitTest:
    """Return the test for models that are scored on splits."""
    return "corrected" if method == "auto" else method


def needs_rows(method: Method) -> bool:
    """Tell whether the fits must record a score for each test row."""
    return choose_split_test(method) == "by-row"


def choose_row_test(form: FormKind | None, units: Units, has_runs: bool) -> RowTest:
    """Return the test on one test set, for a metric with this kind of formula."""
    if form is None:
        return "bootstrap"
    if units.horizon is not None:
        return "diebold-mariano"
    is_plain = units.are_rows and units.weights is None and not has_runs
    if form == "share of hits" and is_plain:
        return "mcnemar"
    if form == "ranking":
        return "delong"
    return "delta" if form == "function of means" else "paired-t"


def variances_for(test: RowTest, evidence: Evidence, is_level: bool = False) -> Spread:
    """Return the variances that a test on one test set uses.

    On independent and equal rows, McNemar's and DeLong's tests are used as published.
    """
    units, supports = evidence.units, evidence.supports
    fewest = _FEWEST_FOR_DELONG_IN_A_LEVEL if is_level else _FEWEST_FOR_DELONG
    is_published = test == "mcnemar" or (
        test == "delong"
        and units.are_rows
        and (
            supports[0].is_ample
            or (not units.are_weighted and supports[0].n_units >= fewest)
        )
    )
    if not is_published:
        return evidence.spread()
    # McNemar's test has score intervals, which need no allowance for a perfect score.
    found = replace(
        evidence,
        supports=[support._replace(is_ample=True) for support in supports],
        hit_rates=None if test == "mcnemar" else evidence.hit_rates,
    ).spread()
    return found._replace(df=np.full_like(found.df, np.inf))


def inference_for(
    standings: Standings, design: Design, found: RowVariances | None, method: Method
) -> Inference:
    """Return the test of these scores."""
    scores, eps = standings.scores, standings.eps
    if design.has_splits and choose_split_test(method) == "corrected":
        return CorrectedT(scores, design.ratios, eps)
    if found is None:
        raise ValueError(
            "The by-row test needs scores per row, and these were recorded per split. "
            'Run compare_estimators with method="by-row".'
        )
    tested = np.ix_(standings.models, standings.models)
    variances, df = found.variances[tested], found.df[tested]
    is_adaptive = design.horizon == "auto"
    if design.has_splits:
        return ByRow(
            scores, design.ratios, variances, df, found.bounds, eps, is_adaptive
        )
    by_group = design.n_groups is not None
    description = describe(found.test, least_df(df), by_group, is_adaptive)
    if found.test == "mcnemar":
        return McNemar(standings.means, variances, design.size or 0, description)
    return PairedRows(standings.means, variances, df, found.bounds, eps, description)
