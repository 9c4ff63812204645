"""The variables in ``by``, and the level that each row has in them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foldwise._readers.frames import has_named_columns, named_columns
from foldwise._utils.arrays import factorized
from foldwise._utils.typing import Ints

_MOST_LEVELS = 1000
# Every model, or training run, is scored once more in every level.
_MOST_LEVELS_TIMES_MODELS = 2500


def variables_of(by: Any) -> dict[str, tuple[str, Any]]:
    """Return each variable of `by`, with what a message would call it."""
    if by is None:
        return {}
    if not has_named_columns(by):
        return {str(getattr(by, "name", None) or "by"): ("by", by)}
    named = {str(name): (f"by[{str(name)!r}]", v) for name, v in named_columns(by)}
    if not named or len(named) < len(named_columns(by)):
        raise ValueError("by must hold one or more variables, each with its own name.")
    return named


def levels_of(
    variables: Mapping[str, tuple[str, Any]], n_models: int
) -> dict[str, tuple[list[str], Ints]]:
    levels, n_levels = {}, 0
    most = min(_MOST_LEVELS, _MOST_LEVELS_TIMES_MODELS // n_models)
    for name, (argument, values) in variables.items():
        remedy = 'Give such rows a level of their own, such as "unknown".'
        labels, codes = factorized(argument, values, remedy)
        if (n_levels := n_levels + len(labels)) > most:
            raise ValueError(
                f"by has {n_levels:,} levels or more, and the limit for {n_models:,} "
                f"models is {most:,}. Put numbers into ranges, as with pandas.qcut, or "
                "compare fewer models."
            )
        if len(set(texts := list(map(level_name, labels)))) < len(texts):
            raise ValueError(
                f"{argument} has different labels that read the same. Convert them to "
                "text."
            )
        levels[name] = texts, codes
    return levels


def level_name(label: Any) -> str:
    return str(
        np.datetime_as_string(label, "auto")
        if isinstance(label, np.datetime64)
        else label
    )
