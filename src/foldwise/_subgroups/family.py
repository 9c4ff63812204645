"""The tests within the levels of some variables, adjusted as one family."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np

from foldwise._records.public import BreakdownRow
from foldwise._records.score_table import Level, Standings
from foldwise._report import methods
from foldwise._stats.family import (
    Adjuster,
    bonferroni,
    claims_of_difference,
    claims_of_margin,
    holm,
)
from foldwise._stats.inference import Differences, Inference, Stacked
from foldwise._stats.paired_rows import PairedRows
from foldwise._subgroups.breakdown import Breakdown, method_on_splits
from foldwise._utils.immutable import FrozenDict
from foldwise._utils.messages import count
from foldwise._utils.typing import Bools, Floats, Ints
from foldwise._verdict.analysis import Analysis, inference_for
from foldwise._verdict.pairs import choose_anchor
from foldwise._verdict.verdict import Verdict, verdict_of

_NO_VARIANCE = "the metric rests on too few rows"
_CONSTANT = "same difference in every row"
# The same difference in fewer units than this may be a matter of chance.
_FEWEST_ALIKE = 20
_NO_WIDTH = (
    "In some subgroup the difference is the same in every row, so its test sees no "
    "variance and overstates its certainty."
)
_FIELDS = {field.name for field in fields(BreakdownRow)}


def subgroups_on_other_margins(verdicts: Sequence[Verdict]) -> list[Breakdown]:
    """Return the subgroups on each metric that has a margin, but the judged one."""
    judged, breakdowns = verdicts[0], []
    for verdict in verdicts[1:]:
        analysis = verdict.analysis
        if verdict.options.margin is not None and analysis.scored.subgroups:
            if len(judged.findings) > 2:  # Another metric may have another best model.
                options = replace(analysis.options, reference=judged.anchor)
                analysis = Analysis(analysis.table, options, analysis.metric)
            breakdowns.append(subgroups_of(verdict_of(analysis)))
    return breakdowns


def subgroups_of(verdict: Verdict) -> Breakdown:
    """Return the test of each model against the anchor within each level."""
    analysis = verdict.analysis
    options, names = analysis.options, analysis.sample.names
    scored = analysis.scored
    anchor, _ = choose_anchor(names, analysis.best, options.reference, True)
    a = np.delete(np.arange(len(names)), names.index(anchor))
    b = np.full_like(a, names.index(anchor))
    rows, places, parts, p_varies = list[BreakdownRow](), list[int](), [], {}
    shares, most_varying = list[float](), list[str]()
    dated = (scored.in_time or scored).subgroups
    for variable, in_time in zip(scored.subgroups, dated, strict=True):
        larger = np.maximum(variable.p_varies, in_time.p_varies)[a, b]
        p_varies[variable.name] = bonferroni(larger, len(a)).min()
        most_varying.append(names[a[larger.argmin()]])
        for level, second in zip(variable.levels, in_time.levels, strict=True):
            reason = level.reason or second.reason or _NO_VARIANCE
            of_level = [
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
                is_usable = _screen(tests, of_level, _n_units(level, a, b))
                places += (len(rows) + np.flatnonzero(is_usable)).tolist()
                if not is_usable.all():
                    tests = inference.differences(a[is_usable], b[is_usable])
                parts.append(tests)
            rows += of_level
            shares += [level.share] * len(of_level)
    if places:
        usable = [rows[place] for place in places]
        tested = _tested(analysis, Stacked.of(parts), usable, np.array(shares)[places])
        for place, row in zip(places, tested, strict=True):
            rows[place] = row
    varies = holm(np.array(list(p_varies.values()))).tolist()
    shown = (part.for_margins if options.margin else part for part in parts)
    has_no_width = any(r.ci_low is not None and r.ci_low == r.ci_high for r in rows)
    return Breakdown(
        rows=tuple(rows),
        varies=FrozenDict(zip(p_varies, varies, strict=True)),
        metric=verdict.metric,
        greater_is_better=verdict.greater_is_better,
        alpha=options.alpha,
        method=_method(verdict, len(places), any(part.is_widened for part in shown)),
        notes=(_NO_WIDTH,) if has_no_width else (),
        margin=options.margin,
        _shares_margin=min(shares) < 1,
        _most_varying=tuple(most_varying),
    )


def _method(whole: Verdict, n_tests: int, is_widened: bool) -> str:
    """Return the sentences on the tests within subgroups."""
    verdict = replace(whole, is_widened=is_widened and not whole.design.has_splits)
    if whole.design.has_splits:
        design = replace(whole.design, is_pooled=True)
        method = method_on_splits(whole.analysis)
        verdict = replace(verdict, design=design, method=method)
    how = "not adjusted" if verdict.options.adjust == "none" else "adjusted"
    shown = "P-values" if verdict.options.margin is None else "Verdicts"
    family = f"{shown} and intervals are {how} for {count(n_tests, 'test')}."
    return methods.brief(verdict, family)


def _score(level: Level, model: int) -> float | None:
    return None if level.scores is None else level.scores.item(model)


def _inference(analysis: Analysis, level: Level, second: Level) -> Inference | None:
    """Return the test of a level. `second` is the same level in time, or itself."""
    if level.scores is None or second.scores is None:
        return None
    design = replace(analysis.table.design, n_rows=level.n_rows)
    if design.has_splits:
        assert level.from_rows is not None
        eps, method = analysis.table.eps, method_on_splits(analysis)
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
