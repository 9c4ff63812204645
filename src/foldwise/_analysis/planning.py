"""The smallest difference that a design can detect, and the rows to detect less."""

import math

import numpy as np
from scipy import stats

from foldwise._analysis.screening import Sample
from foldwise._records import Plan
from foldwise._stats.differences import Differences
from foldwise._stats.methods.inference import Inference
from foldwise._utils.checks import is_number

DEFAULT_POWER = 0.8


def plan(
    sample: Sample,
    inference: Inference,
    pair: tuple[int, int],
    tail: float,
    difference: float | None = None,
    power: float = DEFAULT_POWER,
) -> Plan:
    """Return the plan for a test that rejects with probability `tail` on one side."""
    if not (is_number(power) and tail < power < 1):
        raise ValueError(
            f"power must be a number between alpha and 1, such as 0.8; got {power!r}."
        )
    if difference is not None and not (
        is_number(difference) and 0 < abs(difference) < math.inf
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

    def detectable(design: Differences) -> float:
        reach = stats.t.isf(tail, design.df) + stats.t.ppf(power, design.df)
        return float((reach * design.std_error).item())

    size = abs(tests.mean.item() if difference is None else float(difference))
    now, n_rows = detectable(tests), sample.design.size
    # The variance of a mean falls in proportion to the rows.
    needed = n_rows * (now / size) * (now / size) if n_rows and size else math.inf
    return Plan(
        names[0],
        names[1],
        size,
        float(power),
        now,
        detectable(inference.limit_with_more_splits(a, b)),
        math.ceil(needed) if math.isfinite(needed) else None,
    )
