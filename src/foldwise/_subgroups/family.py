"""The tests within the levels of some variables, adjusted as one family."""

from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from foldwise._records.public import BreakdownRow
from foldwise._records.score_table import Level
from foldwise._records.verdict import Verdict
from foldwise._stats.by_row import describe_by_row
from foldwise._stats.differences import Differences, Stacked
from foldwise._stats.family import (
    Adjuster,
    bonferroni,
    claims_of_difference,
    claims_of_margin,
    holm,
)
from foldwise._stats.inference import Description, Inference
from foldwise._stats.paired_rows import PairedRows
from foldwise._stats.standings import Standings
from foldwise._utils.typing import Bools, Floats, Ints
from foldwise._verdict.analysis import Analysis, inference_for
from foldwise._verdict.screening import choose_anchor

_NO_VARIANCE = "the metric rests on too few rows"
_CONSTANT = "same difference in every row"
# The same difference in fewer units than this may be a matter of chance.
_FEWEST_ALIKE = 20
_FIELDS = {field.name for field in fields(BreakdownRow)}


class Subgroups(NamedTuple):
    """The fields of a Breakdown, and whether few rows widened any of its tests."""

    rows: tuple[BreakdownRow, ...]
    varies: dict[str, float]
    is_widened: bool
    shares_margin: bool
    most_varying: tuple[str, ...]

    def framed(self, analysis: Analysis, whole: Verdict) -> Verdict:
        """Return the verdict on all the rows, with the method of the subgroups."""
        if not whole.design.has_splits:
            return replace(whole, is_widened=self.is_widened)
        design = replace(whole.design, is_pooled=True)
        method = _method_on_splits(analysis)
        return replace(whole, design=design, method=method, is_widened=False)


def subgroups_of(analysis: Analysis) -> Subgroups:
    """Return the test of each model against the anchor within each level."""
    options, names = analysis.options, analysis.sample.names
    recorded = analysis.table.metrics[analysis.metric]
    anchor, _ = choose_anchor(names, analysis.best, options.reference, True)
    a = np.delete(np.arange(len(names)), names.index(anchor))
    b = np.full_like(a, names.index(anchor))
    rows, places, parts, p_varies = list[BreakdownRow](), list[int](), [], {}
    shares, most_varying = list[float](), list[str]()
    dated = (recorded.in_time or recorded).subgroups
    for variable, in_time in zip(recorded.subgroups, dated, strict=True):
        larger = np.maximum(variable.p_varies, in_time.p_varies)[a, b]
        p_varies[variable.name] = bonferroni(larger, len(a)).min()
        most_varying.append(names[a[larger.argmin()]])
        for level, second in zip(variable.levels, in_time.levels, strict=True):
            reason = level.reason or second.reason or _NO_VARIANCE
            own = [
                BreakdownRow(
                    variable.name,
                    level.name,
                    level.n_rows,
                    names[i],
                    anchor,
                    reason=reason,
                    score_a=_score(level, int(i)),
                    score_b=_score(level, b[0]),
                )
                for i in a
            ]
            if (inference := _inference(analysis, level, second)) is not None:
                tests = inference.differences(a, b)
                is_usable = _screen(tests, own, _n_units(level, a, b))
                places += (len(rows) + np.flatnonzero(is_usable)).tolist()
                if not is_usable.all():
                    tests = inference.differences(a[is_usable], b[is_usable])
                parts.append(tests)
            rows += own
            shares += [level.share] * len(own)
    if places:
        tested = _tested(
            analysis,
            Stacked.of(parts),
            [rows[i] for i in places],
            np.array(shares)[places],
        )
        for place, row in zip(places, tested, strict=True):
            rows[place] = row
    varies = holm(np.array(list(p_varies.values()))).tolist()
    shown = (part.for_margins if options.margin else part for part in parts)
    is_widened = any(part.is_widened for part in shown)
    return Subgroups(
        tuple(rows),
        dict(zip(p_varies, varies, strict=True)),
        is_widened,
        min(shares) < 1,
        tuple(most_varying),
    )


def _score(level: Level, model: int) -> float | None:
    return None if level.scores is None else level.scores.item(model)


def _method_on_splits(analysis: Analysis) -> Description:
    """Return the test of subgroups on splits, whose levels each have their own df."""
    return describe_by_row(np.inf, analysis.table.design.horizon is not None)


def _inference(analysis: Analysis, level: Level, second: Level) -> Inference | None:
    """Return the test of a level. `second` is the same level in time, or itself."""
    if level.scores is None or second.scores is None:
        return None
    design = replace(analysis.table.design, n_rows=level.n_rows)
    if design.has_splits:
        assert level.from_rows is not None
        eps, method = analysis.table.eps, _method_on_splits(analysis)
        return PairedRows(level.scores, level.from_rows, eps, method)
    standings = Standings(level.scores[:, None], eps=analysis.table.eps)
    in_time = None if second is level else second.from_rows
    return inference_for(standings, design, level.from_rows, "auto", in_time)


def _n_units(level: Level, a: Ints, b: Ints) -> Floats:
    assert level.from_rows is not None
    return np.minimum(level.from_rows.df[a, b] + 1, level.n_rows)


def _screen(tests: Differences, rows: list[BreakdownRow], n_units: Floats) -> Bools:
    """Return which tests have a variance, and mark the rows of constant differences."""
    # Models that agree on every row differ by 0, as they would on a whole test set.
    is_constant = tests.is_constant & (tests.mean != 0) & (n_units < _FEWEST_ALIKE)
    for i in np.flatnonzero(is_constant):
        rows[i] = replace(rows[i], difference=tests.mean.item(i), reason=_CONSTANT)
    is_known = np.isfinite([test.std_error for test in tests.each]).all(axis=0)
    return np.asarray(is_known & ~is_constant)


def _tested(
    analysis: Analysis, tests: Differences, rows: list[BreakdownRow], shares: Floats
) -> list[BreakdownRow]:
    """Return the rows with the numbers and the verdicts of their tests."""
    options, sign = analysis.options, analysis.sample.sign
    adjust = Adjuster(options.adjust, options.alpha)
    columns, tail = claims_of_difference(tests, adjust, options.alternative)
    if options.margin is not None:
        margins = options.margin * shares
        columns |= claims_of_margin(tests, adjust, margins, sign, tail).columns
    tested = []
    for i, row in enumerate(rows):
        numbers = {key: columns[key].item(i) for key in columns.keys() & _FIELDS}
        if numbers["significant"]:
            numbers["winner"] = row.a if sign * numbers["difference"] > 0 else row.b
        tested.append(replace(row, **numbers, reason=None))
    return tested
