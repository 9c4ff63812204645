"""Non-inferiority and equivalence: tests that a difference is within a margin."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from foldwise._stats.differences import Differences
from foldwise._utils.typing import Alternative, Floats

# From raw p-values, their statistics and their alternative, to adjusted p-values.
Adjust = Callable[[Floats, Floats, Alternative], Floats]


class MarginTests(NamedTuple):
    """Adjusted p-values for three claims about each pair."""

    a_not_worse: Floats
    b_not_worse: Floats
    equivalent: Floats


def margin_tests(
    tests: Differences, margin: float, sign: int, adjust: Adjust
) -> MarginTests:
    """Test each side of the margin, and both at once (Schuirmann's two tests)."""
    p_above, p_below = tests.p_value("greater", -margin), tests.p_value("less", margin)
    t_above, t_below = tests.statistic(-margin), -tests.statistic(margin)
    above, below = adjust(p_above, t_above, "greater"), adjust(p_below, t_below, "less")
    # A false claim of equivalence may come from either side.
    both = adjust(
        np.maximum(p_above, p_below), np.minimum(t_above, t_below), "two-sided"
    )
    return MarginTests(*((above, below) if sign > 0 else (below, above)), both)
