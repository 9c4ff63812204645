"""The one place where a test is chosen."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from foldwise._metrics.closed_forms import FormKind, closed_form
from foldwise._metrics.metric import Metric
from foldwise._score_table import Design
from foldwise._stats.differences import least_df
from foldwise._stats.evidence import Evidence, RowTest, RowVariances
from foldwise._stats.few_units import suits_delong
from foldwise._stats.methods.by_row import ByRow
from foldwise._stats.methods.corrected import CorrectedT
from foldwise._stats.methods.inference import Inference, Widened
from foldwise._stats.methods.mcnemar import McNemar
from foldwise._stats.methods.paired_rows import DeLong, PairedRows, describe
from foldwise._stats.standings import Standings
from foldwise._utils.typing import Method

SplitTest = Literal["corrected", "by-row"]


def needs_rows(method: Method, metrics: Iterable[Metric | None]) -> bool:
    """Tell whether the fits are to record a score for each test row.

    By default they do so if a formula makes that cheap.
    """
    return method == "by-row" or (method == "auto" and any(map(closed_form, metrics)))


def choose_row_test(
    form: FormKind | None, evidence: Evidence, has_runs: bool
) -> RowTest:
    """Return the test on one test set, for a metric with this kind of formula."""
    units = evidence.units
    if form is None or evidence.resamples is not None:
        return "bootstrap"
    if units.horizon is not None:
        return "diebold-mariano"
    is_plain = units.are_rows and not units.are_weighted and not has_runs
    if form == "share of hits" and is_plain:
        return "mcnemar"
    if form == "ranking" and evidence.supports[0].n_bases <= 2:
        return "delong"
    return "delta" if form in ("ranking", "function of means") else "paired-t"


def variances_for(test: RowTest, evidence: Evidence) -> RowVariances:
    """Return the variances that a test on one test set uses.

    On independent and equal rows, McNemar's and DeLong's tests are used as published,
    which infinite degrees of freedom mark.
    """
    if test == "mcnemar":  # Tango's statistic has its own variance at the null.
        found = evidence.as_if_ample().at_the_estimate()
    elif test == "delong" and suits_delong(evidence.units, evidence.supports[0]):
        found = evidence.as_if_ample().spread()
    else:
        return evidence.spread()
    return replace(found, df=np.full_like(found.df, np.inf))


def inference_for(
    standings: Standings,
    design: Design,
    found: RowVariances | None,
    method: Method,
    in_time: RowVariances | None = None,
) -> Inference:
    """Return the test of these scores. `in_time` is for a test set that has dates."""
    if not design.has_splits:
        assert found is not None
        named = _on_one_test_set(standings, design, found)
        if in_time is None:
            return named
        dated = replace(design, horizon="auto")
        return Widened(named, _on_one_test_set(standings, dated, in_time))
    scores, eps = standings.scores, standings.eps
    corrected = CorrectedT(scores, design.ratios, eps)
    if found is None and method == "by-row":
        raise ValueError(
            "The by-row test needs a score for each row, and these were recorded per "
            'split. Pass method="by-row" to compare_estimators or compare_search.'
        )
    if found is None or method == "corrected":
        return corrected
    found, is_forward = found.of_models(standings.models), design.horizon is not None
    by_row = ByRow(scores, design.ratios, found, eps, is_forward)
    if method == "by-row" or design.prefers_rows:
        return by_row
    return Widened(corrected, by_row)


def _on_one_test_set(
    standings: Standings, design: Design, found: RowVariances
) -> Inference:
    found, is_adaptive = found.of_models(standings.models), design.horizon == "auto"
    by_group = design.n_groups is not None
    description = describe(found.test, least_df(found.df), by_group, is_adaptive)
    if found.test == "mcnemar":
        return McNemar(standings.means, found, design.size or 0, description)
    kind = DeLong if found.test == "delong" and np.isinf(found.df).all() else PairedRows
    return kind(standings.means, found, standings.eps, description)
