"""The tests within the levels of a test set, adjusted as one family."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from foldwise._analysis.analysis import Analysis
from foldwise._analysis.confirmation import Claims
from foldwise._analysis.margins import MarginTests
from foldwise._analysis.screening import choose_anchor
from foldwise._methods import inference_for
from foldwise._records import BreakdownRow
from foldwise._score_table import Level
from foldwise._stats.adjust import adjusted, bonferroni, holm
from foldwise._stats.differences import Differences, Stacked
from foldwise._stats.standings import Standings
from foldwise._utils.immutable import FrozenDict
from foldwise._utils.typing import Floats, Ints
from foldwise._verdict import LevelTests

_NO_VARIANCE = "too few rows to estimate a variance"
_CONSTANT = "same difference in every row"


def subgroups_of(analysis: Analysis) -> LevelTests:
    """Return the test of each model against the anchor within each level."""
    options, names = analysis.options, analysis.table.names
    variables = analysis.table.metrics[analysis.metric].subgroups
    anchor, _ = choose_anchor(names, analysis.ranking[0].name, options.reference, True)
    a = np.delete(np.arange(len(names)), names.index(anchor))
    b = np.full_like(a, names.index(anchor))
    rows, places, parts = list[BreakdownRow](), list[int](), []
    for variable in variables:
        for level in variable.levels:
            if (tests := _tests(analysis, level, a, b)) is not None:
                places += range(len(rows), len(rows) + len(a))
                parts.append(tests)
            rows += [
                BreakdownRow(
                    variable.name,
                    level.name,
                    level.n_rows,
                    names[i],
                    anchor,
                    reason=level.reason or _NO_VARIANCE,
                )
                for i in a
            ]
    found = _tested(analysis, Stacked.of(parts)) if parts else []
    for place, numbers in zip(places, found, strict=True):
        row = rows[place] = replace(rows[place], **numbers)
        if row.significant:
            is_ahead = analysis.sample.sign * numbers["difference"] > 0
            rows[place] = replace(row, winner=row.a if is_ahead else row.b)
    raw = np.array([bonferroni(v.p_varies[a, b], len(a)).min() for v in variables])
    varies = dict(zip((v.name for v in variables), holm(raw).tolist(), strict=True))
    if analysis.check is not None:
        check = subgroups_of(analysis.check)
        rows = list(_confirmed(rows, check.rows))
        varies = {name: max(p, check.varies[name]) for name, p in varies.items()}
    about = analysis.label, analysis.greater_is_better, options.alpha
    return LevelTests(tuple(rows), FrozenDict(varies), *about)


def _confirmed(
    rows: Sequence[BreakdownRow], checks: Sequence[BreakdownRow]
) -> Iterator[BreakdownRow]:
    def claims_of(some: Sequence[BreakdownRow]) -> Claims:
        verdicts = [row.margin_verdict or "inconclusive" for row in some]
        significant = np.array([row.significant for row in some])
        return Claims(significant, np.array(verdicts, object))

    claims = claims_of(rows).checked_by(claims_of(checks))
    for i, row in enumerate(rows):
        if not claims.significant[i]:
            row = replace(row, significant=False, winner=None)
        verdict = row.margin_verdict and claims.margin_verdicts[i]
        yield replace(row, margin_verdict=verdict)


def _tests(analysis: Analysis, level: Level, a: Ints, b: Ints) -> Differences | None:
    if level.scores is None:
        return None
    design = replace(analysis.table.design, n_rows=level.n_rows)
    standings = Standings(level.scores[:, None], eps=analysis.table.eps)
    return inference_for(standings, design, level.from_rows, "auto").differences(a, b)


def _tested(analysis: Analysis, tests: Stacked) -> Iterator[dict[str, Any]]:
    """Yield each test's numbers, or what is known if there is no variance."""
    options = analysis.options
    # Two models that agree on every row of a small level prove nothing by that.
    is_constant = (tests.std_error == 0) & (tests.mean == 0) | tests.is_constant
    is_usable = np.isfinite(tests.std_error) & ~is_constant

    def adjust(raw: Floats, *_: Any) -> Floats:
        found = np.ones(len(raw))
        if is_usable.any():
            found[is_usable] = adjusted(raw[is_usable], options.adjust)
        return found

    p_value = tests.p_value(options.alternative)
    p_adjusted = adjust(p_value)
    low, high = tests.interval(options.alpha, options.alternative)
    columns = {
        "difference": tests.mean,
        "ci_low": low,
        "ci_high": high,
        "p_value": p_value,
        "p_adjusted": p_adjusted,
        "significant": p_adjusted < options.alpha,
    }
    if options.margin is not None:
        margins = MarginTests(
            tests, options.margin, analysis.sample.sign, options.alpha, adjust
        )
        has_variance = np.isfinite(tests.statistic(options.margin))
        columns["margin_verdict"] = np.where(
            has_variance, margins.verdicts, "inconclusive"
        )
    for i, is_tested in enumerate(is_usable):
        if is_tested:
            yield {key: c.item(i) for key, c in columns.items()} | {"reason": None}
        elif is_constant[i]:
            yield {"difference": tests.mean.item(i), "reason": _CONSTANT}
        else:
            yield {}
