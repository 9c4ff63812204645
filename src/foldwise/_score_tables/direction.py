"""Whether higher or lower is better, for scores that were computed elsewhere."""

from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.metrics import get_scorer_names

from foldwise._score_tables.columns import names_a_metric
from foldwise._score_tables.metrics import is_unnamed
from foldwise._utils.checks import check_flag
from foldwise._utils.metric_names import known_direction, words_of
from foldwise._utils.notes import Note
from foldwise._utils.typing import Floats
from foldwise._utils.wording import quoted


def directed(
    models: Sequence[str],
    metrics: Mapping[str, Floats],
    given: bool | None,
    follows_sklearn: bool = False,
) -> dict[str, tuple[bool | None, list[Note]]]:
    """Return whether greater is better for each metric, or None if it has no name.

    `given` is for the first metric, which is judged. Any other metric of an unknown
    direction is left out, with a note on the first.
    """
    judged, *others = metrics
    found = {judged: _direction(judged, metrics[judged], given, follows_sklearn)}
    if found[judged][0] is None and not is_unnamed(judged):
        raise ValueError(unknown_direction(judged))
    if found[judged][0] is None and len(odd := list(filter(_names_a_loss, models))) > 1:
        raise ValueError(
            f"It is unclear whether {quoted(odd)} are models, or hold a loss. If each "
            "column is a model, pass metric or greater_is_better. If they hold several "
            "metrics, give every model a column for each, named like 'forest~RMSE'."
        )
    found |= {n: _direction(n, metrics[n], None, follows_sklearn) for n in others}
    if unknown := [name for name in others if found[name][0] is None]:
        finding = f"Set aside because their direction is unknown: {quoted(unknown)}."
        advice = "To judge one, pass it as metric, with greater_is_better."
        found[judged][1].append(Note("remark", finding, advice))
    return {name: own for name, own in found.items() if name not in unknown}


def _names_a_loss(model: str) -> bool:
    """Tell whether part of a column's name is a loss, as in "forest_rmse"."""
    words = filter(names_a_metric, words_of(model))
    return any(known_direction(word) is False for word in words)


def unknown_direction(metric: str) -> str:
    """Return the message that asks for a metric's direction."""
    return (
        f"It is unclear whether a higher {metric!r} is better. Pass "
        "greater_is_better=True if it is, and greater_is_better=False if not."
    )


def _direction(
    metric: str, scores: Floats, given: bool | None, follows_sklearn: bool
) -> tuple[bool | None, list[Note]]:
    named = known_direction(metric)
    # cross_val_score returns a loss as a negative number.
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
        is_scorer = follows_sklearn or metric in get_scorer_names()
        return expected or is_scorer or None, []
    finding = (
        f"No {metric} in the table is positive, so the scores were taken for negated "
        "losses."
        if is_negated
        else f"To judge by its name, a lower {metric} is better."
    )
    return expected, [
        Note("remark", finding, "Pass greater_is_better to overrule this.")
    ]
