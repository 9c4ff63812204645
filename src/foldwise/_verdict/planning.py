"""The smallest difference that a design can detect, and the rows to detect less."""

import math

import numpy as np
from scipy import stats

from foldwise._records.public import Plan
from foldwise._stats.inference import Differences
from foldwise._utils.checks import is_number
from foldwise._verdict.analysis import Analysis

# The variance at the null grows with the difference, which is found by iteration. Each
# round at least halves the error.
_N_ITERATIONS = 30


def plan_of(
    analysis: Analysis, names: tuple[str, str], difference: float | None, power: float
) -> Plan:
    """Return what the verdict's test can find between two models."""
    sample, inference = analysis.sample, analysis.inference
    a, b = np.array(list(map(sample.position, names)))[:, None]
    family, margin = analysis.family(analysis.best), analysis.options.margin
    tail = family.tail
    if not (is_number(power) and tail < power < 1):
        raise ValueError(
            f"power must be a number between alpha and 1, such as 0.8; got {power!r}."
        )
    if difference is not None and not (
        is_number(difference) and abs(difference) < math.inf and (difference or margin)
    ):
        raise ValueError(
            "difference must be None or a number other than 0 in the metric's units; "
            f"got {difference!r}."
        )
    tests = inference.differences(a, b)
    gap = margin or difference or 0
    at_gap = [test.std_error_at(gap).item() for test in tests.for_margins.each]
    if not 0 < max(at_gap) < math.inf:
        raise ValueError(
            f"The difference of {names[0]!r} and {names[1]!r} has no variance to plan "
            "from. Name two models that disagree on some rows."
        )

    truth = tests.mean.item() if difference is None else float(difference)
    side = np.sign(truth) or sample.sign

    def reach(design: Differences, level: float, lead: float) -> float:
        """Return the lead that has this power, with the null's variance at `lead`."""
        leads = [
            stats.t.isf(level, test.df) * test.std_error_at(-lead)
            + stats.t.ppf(power, test.df) * test.std_error
            for test in design.each
        ]
        return float(np.max(leads))

    def detectable(design: Differences) -> float:
        lead = design.std_error.item() or 1.0
        for _ in range(_N_ITERATIONS):
            lead = reach(design, tail, side * lead)
        return lead

    def rows_for(design: Differences, lead: float, level: float) -> int | None:
        # More rows would not reduce the variance between training runs.
        if not (n_rows and lead) or sample.design.n_runs is not None:
            return None
        # The variance of a mean falls in proportion to the rows, also at the null.
        ratio = reach(design, level, lead) / lead
        needed = n_rows * ratio * ratio
        return math.ceil(needed) if math.isfinite(needed) else None

    n_rows, n_groups = sample.design.size, sample.design.n_groups
    room = 0 if margin is None else max(margin + sample.sign * truth, 0)
    return Plan(
        *names,
        abs(truth),
        float(power),
        detectable(tests),
        detectable(inference.limit_with_more_splits(a, b)),
        rows_for(tests, truth, tail),
        rows_for(tests.for_margins, sample.sign * room, family.margin_tail),
        observed=abs(tests.mean.item()),
        rows_per_group=n_rows / n_groups if n_rows and n_groups else None,
        is_worse=sample.sign * truth < 0,
    )
