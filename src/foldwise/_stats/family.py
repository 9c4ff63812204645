"""From a family of tests to its adjusted p-values, its intervals and its verdicts.

Every interval gets the level at which the adjustment stopped. It then excludes a value
exactly when the adjusted test rejects that value.
"""

from typing import Any, NamedTuple

import numpy as np

from foldwise._stats.adjust import Adjuster, just_below
from foldwise._stats.differences import Differences
from foldwise._utils.typing import Alternative, Floats

_VERDICTS = np.array(["equivalent", "non-inferior", "inferior", "inconclusive"], object)


class Claims(NamedTuple):
    """An array for each field of a record, and the level of a test on one side."""

    columns: dict[str, Any]
    tail: float


def claims_of_difference(
    tests: Differences, adjust: Adjuster, alternative: Alternative = "two-sided"
) -> Claims:
    """Test whether each difference is zero."""
    n_tails = 2 if alternative == "two-sided" else 1
    p_adjusted, level = adjust(tests.p_value(alternative), n_tails)
    low, high = tests.interval(level, alternative)
    columns = {
        "difference": tests.mean,
        "ci_low": low,
        "ci_high": high,
        "p_value": tests.named.p_value(alternative),
        "p_adjusted": p_adjusted,
        "significant": p_adjusted < adjust.alpha,
    }
    return Claims(columns, level / n_tails)


def claims_of_margin(
    tests: Differences, adjust: Adjuster, margin: Floats | float, sign: int, tail: float
) -> Claims:
    """Test whether a is equivalent, non-inferior or inferior to b, in that order.

    `sign` is 1 if greater is better, and `tail` is that of the test of no difference.
    The column "p_margin" has the p-value of the verdict, or else of non-inferiority.
    """
    up: Alternative = "greater" if sign > 0 else "less"
    down: Alternative = "less" if sign > 0 else "greater"
    loss, at_margin = -sign * margin, tests.for_margins
    # A model that is shown to be better is also shown not to be worse by the margin.
    not_worse = np.minimum(at_margin.p_value(up, loss), tests.p_value(up))
    not_better = np.minimum(at_margin.p_value(down, -loss), tests.p_value(down))
    inferior = at_margin.p_value(down, loss)
    # Equivalence needs both of its tests to reject (Schuirmann), so the weaker one
    # decides. That may be either, so it is adjusted as a two-sided test is.
    families = [
        adjust(np.maximum(not_worse, not_better), 2),
        adjust(not_worse, 1),
        adjust(inferior, 1),
    ]
    p_values, levels = map(np.array, zip(*families, strict=True))
    is_shown = p_values < adjust.alpha
    claims = np.where(is_shown.any(axis=0), is_shown.argmax(axis=0), 3)
    decisive = np.where(claims == 3, 1, claims)

    # The interval is no wider than the one behind the test of no difference, unless it
    # has to reach a margin that the verdict does not rule out.
    level = np.minimum(np.maximum(levels[decisive], tail), 0.5)
    open_loss = np.where(claims >= 2, not_worse, 1)
    open_gain = np.select([claims == 1, claims == 3], [not_better, inferior], 1)
    loss_end = _end(tests, np.minimum(level, just_below(open_loss)), up)
    gain_end = _end(tests, np.minimum(level, just_below(open_gain)), down)
    low, high = (loss_end, gain_end)[::sign]
    columns = {
        "p_noninferior": p_values[1],
        "p_equivalent": p_values[0],
        "margin_verdict": _VERDICTS[claims],
        "margin_low": low,
        "margin_high": high,
        "p_margin": p_values[decisive, np.arange(len(claims))],
    }
    return Claims(columns, levels[1])


def _end(tests: Differences, level: Any, side: Alternative) -> Any:
    """Return the bound of a one-sided test with a margin, which may stop at zero."""
    if side == "greater":
        at_zero = np.where(tests.p_value(side) < level, 0, -np.inf)
        return np.maximum(tests.for_margins.interval(level, side)[0], at_zero)
    at_zero = np.where(tests.p_value(side) < level, 0, np.inf)
    return np.minimum(tests.for_margins.interval(level, side)[1], at_zero)
