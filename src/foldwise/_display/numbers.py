"""Numbers with as many digits as the differences between models deserve."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

_MOST_DECIMALS = 10
_LARGEST_FIXED = 1e9


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def size_of_estimate(difference: float, low: float, high: float) -> float:
    """Return the size that the digits of a difference and its interval must show."""
    return max(abs(difference), (high - low) / 2 if math.isfinite(high - low) else 0)


@dataclass(frozen=True)
class Digits:
    """The decimals for one metric: in fixed notation, and of a mantissa."""

    decimals: int
    mantissa: int = 2

    @classmethod
    def fitting(cls, score: float, differences: Iterable[float]) -> Self:
        """Show two digits of a typical difference, and at least three of `score`."""
        sizes = [abs(d) for d in differences if d and math.isfinite(d)]
        needed = [1 - _magnitude(statistics.median_low(sizes))] if sizes else []
        if not (score and math.isfinite(score)):
            return cls(max(0, *needed) if needed else 3)
        decimals = max([*needed, 2 - _magnitude(score)])
        return cls(max(0, decimals), min(decimals + _magnitude(score), 15))

    def plain(self, value: float, sign: str = "") -> str:
        """Format a number, with the same decimals as all others on this metric."""
        if math.isnan(value):
            return "n/a"
        if math.isinf(value):
            return f"{value:{sign}}"
        if value == 0:
            return "0" if self.decimals > _MOST_DECIMALS else f"{0:.{self.decimals}f}"
        if abs(value) >= _LARGEST_FIXED:
            return f"{value:{sign}.{self.mantissa}e}"
        if self.decimals > _MOST_DECIMALS:
            digits = min(max(0, self.decimals + _magnitude(value)), 15)
            return f"{value:{sign}.{digits}e}"

        return f"{value:{sign}.{self.decimals}f}"

    def signed(self, value: float) -> str:
        """Format a difference."""
        return self.plain(value, "+")

    def span(self, low: float, high: float) -> str:
        """Format an interval of scores."""
        return f"{self.plain(low)} to {self.plain(high)}"

    def interval(self, low: float, high: float) -> str:
        """Format an interval of differences, whose ends may be infinite."""
        if math.isinf(low) != math.isinf(high):
            is_open_above = math.isinf(high)
            end = self.signed(low if is_open_above else high)
            return f"{'above' if is_open_above else 'below'} {end}"
        return (
            "unknown"
            if math.isinf(low)
            else f"{self.signed(low)} to {self.signed(high)}"
        )

    def estimate(self, difference: float, low: float, high: float) -> str:
        """Format a difference with its interval."""
        return f"{self.signed(difference)} ({self.interval(low, high)})"


def p_value(p: float, alpha: float) -> str:
    """Format a p-value: never as 0, and never rounded across alpha."""
    floor = min(0.001, alpha)
    if p < floor:
        return f"<{floor:g}"
    candidates = (f"{p:.{decimals}f}" for decimals in range(3, 18))
    return next(
        (
            text
            for text in candidates
            if float(text) > 0 and (float(text) < alpha) == (p < alpha)
        ),
        repr(p),
    )


def p_statement(p: float, alpha: float) -> str:
    """Return "p = 0.031" or "p < 0.001"."""
    text = p_value(p, alpha)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def level(alpha: float) -> str:
    """Return the confidence level, such as "95%"."""
    return f"{100 * (1 - alpha):.12g}%"
