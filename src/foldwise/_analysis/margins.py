"""Non-inferiority and equivalence: tests of a difference against a margin."""

from collections.abc import Callable

import numpy as np

from foldwise._stats.differences import Differences
from foldwise._stats.rounding import ratio_or_limit
from foldwise._utils.typing import Alternative, Floats

# From raw p-values, their statistics and their alternative, to adjusted p-values.
Adjust = Callable[[Floats, Floats, Alternative], Floats]
_VERDICTS = np.array(["equivalent", "non-inferior", "inferior", "inconclusive"], object)


class MarginTests:
    """Three one-sided claims about a against b, each adjusted over the family.

    Attributes
    ----------
    p_noninferior, p_equivalent
        For the claims that a is not worse by the margin, and that the two are within
        it.
    verdicts, p_values
        The strongest claim that is shown, and its p-value. Where none is shown, the
        p-value is that of non-inferiority.
    """

    def __init__(
        self, tests: Differences, margin: float, sign: int, alpha: float, adjust: Adjust
    ) -> None:
        up: Alternative = "greater" if sign > 0 else "less"
        down: Alternative = "less" if sign > 0 else "greater"
        loss, gain = -sign * margin, sign * margin
        t_loss, t_gain = sign * tests.statistic(loss), -sign * tests.statistic(gain)
        not_worse, not_better = tests.p_value(up, loss), tests.p_value(down, gain)
        raw = np.array(
            [np.maximum(not_worse, not_better), not_worse, tests.p_value(down, loss)]
        )
        adjusted = np.array(
            [
                # Equivalence needs both tests to reject (Schuirmann), so the weaker one
                # decides. It may be either, so it is adjusted as a two-sided test.
                adjust(raw[0], np.minimum(t_loss, t_gain), "two-sided"),
                adjust(raw[1], t_loss, up),
                adjust(raw[2], -t_loss, down),
            ]
        )
        self.p_equivalent, self.p_noninferior, _ = adjusted
        is_shown = adjusted < alpha
        claims = np.where(is_shown.any(axis=0), is_shown.argmax(axis=0), 3)
        self.verdicts, each = _VERDICTS[claims], np.arange(len(claims))
        self.p_values = adjusted[np.where(claims == 3, 1, claims), each]
        # An adjustment multiplies a p-value. Dividing alpha by that same factor gives
        # the interval that agrees with the adjusted test.
        factors = np.where(adjusted < 1, ratio_or_limit(adjusted, raw), 1).clip(
            1, len(each)
        )
        factors = np.vstack([factors, factors[1:].max(axis=0)])
        self._tests, self._tails = tests, min(alpha, 0.5) / factors[claims, each]

    def interval(self) -> tuple[Floats, Floats]:
        """Return the 1 - 2 alpha intervals, widened as the verdicts were adjusted."""
        return self._tests.interval(2 * self._tails, "two-sided")
