"""Whether higher or lower scores of a table are the better ones."""

import numpy as np

from foldwise._notes import Note
from foldwise._utils.checks import check_flag
from foldwise._utils.metric_names import direction_of_name
from foldwise._utils.typing import Floats


def direction(
    metric: str, scores: Floats, given: bool | None
) -> tuple[bool | None, list[Note]]:
    """Return whether greater is better, or None if nothing says, with notes.

    A direction that is given is obeyed. Otherwise the metric's name decides.
    """
    named = direction_of_name(metric)
    # As cross_val_score returns them.
    is_negated = named is False and bool(np.any(scores < 0)) and not np.any(scores > 0)
    expected = True if is_negated else named
    if given is not None:
        given = check_flag("greater_is_better", given)
        if expected in (None, given):
            return given, []
        finding = (
            f"A {'higher' if given else 'lower'} {metric} counts as better here, which "
            "its name and values contradict, so the ranking may be upside down."
        )
        return given, [Note("caution", finding, "Check greater_is_better.")]
    if named is not False:
        return expected, []
    finding = (
        f"No {metric} in the table is positive, so the scores were taken for negated "
        "losses."
        if is_negated
        else f"To judge by its name, a lower {metric} is better."
    )
    return expected, [
        Note("remark", finding, "Pass greater_is_better to overrule this.")
    ]
