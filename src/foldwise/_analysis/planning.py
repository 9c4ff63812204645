"""The smallest difference that a design can detect, and the rows to detect less."""

import math

import numpy as np
from scipy import stats

from foldwise._analysis.screening import Sample
from foldwise._records import Plan
from foldwise._stats.differences import Differences
from foldwise._stats.methods.inference import Inference
from foldwise._utils.checks import is_number


def plan(
    sample: Sample,
    inference: Inference,
    pair: tuple[int, int],
    tail: float,
    difference: float | None,
    power: float,
    margin: float | None,
    margin_tail: float,
) -> Plan:
    """Return the plan for a test that rejects with probability `tail` on one side.

    `margin_tail` is that probability for the test of non-inferiority.
    """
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
    a, b = np.array(pair)[:, None]
    names = [sample.names[position] for position in pair]
    tests = inference.differences(a, b)
    if not 0 < tests.std_error.item() < math.inf:
        raise ValueError(
            f"The difference of {names[0]!r} and {names[1]!r} has no variance to plan "
            "from. Name two models that disagree on some rows."
        )

    def detectable(design: Differences, level: float) -> float:
        reach = stats.t.isf(level, design.df) + stats.t.ppf(power, design.df)
        return float((reach * design.std_error).item())

    def rows_for(distance: float, level: float) -> int | None:
        # More rows would not reduce the variance between training runs.
        if not sample.design.size or distance <= 0 or sample.design.n_runs is not None:
            return None
        # The variance of a mean falls in proportion to the rows.
        ratio = detectable(tests, level) / distance
        needed = sample.design.size * ratio * ratio
        return math.ceil(needed) if math.isfinite(needed) else None

    truth = tests.mean.item() if difference is None else float(difference)
    return Plan(
        names[0],
        names[1],
        abs(truth),
        float(power),
        detectable(tests, tail),
        detectable(inference.limit_with_more_splits(a, b), tail),
        rows_for(abs(truth), tail),
        None if margin is None else rows_for(margin + sample.sign * truth, margin_tail),
    )
