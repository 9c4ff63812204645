"""Which of a table's metrics is judged, and whether higher or lower is better."""

import re
from collections.abc import Mapping

import numpy as np
from sklearn.metrics import get_scorer_names

from foldwise._notes import Note
from foldwise._utils.checks import check_flag
from foldwise._utils.metric_names import direction_of_name, words_of
from foldwise._utils.typing import Floats
from foldwise._utils.wording import quoted

_UNNAMED = re.compile(r"|values?|results?|perf(ormance)?|estimate|y")
_FILLERS = {"test", "metric", "metrics", "mean", "score", "scores", "roc", "cv"}
_TRAINING_OR_SPREAD = re.compile(r"\b(train(ing)?|std|sd|sem|stderr)\b| se$")
_TIME = re.compile(
    r"\b((wall|run)?time|seconds|secs?|ms|minutes|hours|duration|elapsed|latency)\b"
)


def is_incidental(name: str) -> bool:
    """Tell whether a name is that of a time, a training score or a spread."""
    text = " ".join(words_of(name))
    is_time = _TIME.search(text) and direction_of_name(name) is not True
    return bool(is_time or _TRAINING_OR_SPREAD.search(text))


def is_unnamed(name: str) -> bool:
    """Tell whether a name such as "score" or "value" leaves the metric open."""
    return bool(_UNNAMED.fullmatch(_core(name)))


def _core(name: str) -> str:
    """Return what two spellings of one metric, such as "AUC" and "roc_auc", share."""
    words = ("accuracy" if word == "acc" else word for word in words_of(name))
    return "".join(word for word in words if word not in _FILLERS)


def choose_metrics(
    tables: Mapping[str, Floats],
    is_clean: Mapping[str, bool],
    wanted: str | None,
    are_guessed: bool,
) -> dict[str, str]:
    """Return each metric's name with its table's, the one to judge first.

    `is_clean` says which tables hold no text. Unless `are_guessed`, all are metrics.
    """
    ranks = {
        name: _rank(name, t, is_clean[name]) * are_guessed for name, t in tables.items()
    }
    usable = sorted((name for name in tables if ranks[name] < 3), key=ranks.__getitem__)
    if wanted is None:
        usable = usable or [name for name in tables if ranks[name] == 3]
        if not usable or ranks[usable[0]] == 2:
            raise ValueError(
                f"None of {quoted(tables)} is clearly a test score. Choose one with "
                "metric=, or with the role 'score' in columns=."
            )
        judged, label = usable[0], usable[0].removeprefix("test_")
    else:
        same = [name for name in tables if wanted in (name, name.removeprefix("test_"))]
        same = same or [name for name in tables if _core(name) == _core(wanted)]
        if (
            not same
            and len(main := [n for n in usable if ranks[n] < 2] or list(tables)) == 1
        ):
            same = [name for name in main if is_unnamed(name)]
        if len(same) != 1:
            known = quoted((name.removeprefix("test_") for name in tables), 10)
            raise ValueError(f"metric must be one of {known}; got {wanted!r}.")
        judged = same[0]
        label = wanted.removeprefix("test_") if len(usable) > 1 else wanted
    others = {n.removeprefix("test_"): n for n in usable if n != judged and is_clean[n]}
    return {label: judged} | {key: name for key, name in others.items() if key != label}


def _rank(name: str, scores: Floats, is_clean: bool) -> int:
    """Return 0 for a test score, and more for what is less likely to be one.

    From 2 up a column is judged only on request, and from 3 up it is not even kept.
    """
    if name in ("fit_time", "score_time") or name.startswith("train_"):
        return 4
    if is_incidental(name):
        return 2
    if (
        name.startswith("test_")
        or direction_of_name(name) is not None
        or is_unnamed(name)
    ):
        return 0
    # A setting, such as a depth, is the same on all the splits of a model.
    if not (np.fmax.reduce(scores, 1) > np.fmin.reduce(scores, 1)).any():
        return 3
    return (
        0 if is_clean and (np.nan_to_num(scores, posinf=0, neginf=0) % 1).any() else 1
    )


def directed(
    metrics: Mapping[str, Floats], given: bool | None, follows_sklearn: bool = False
) -> dict[str, tuple[bool | None, list[Note]]]:
    """Return whether greater is better for each metric, or None if it has no name.

    `given` is for the first metric, which is judged. Any other metric of an unknown
    direction is left out, with a note on the first.
    """
    judged, *others = metrics
    found = {judged: _direction(judged, metrics[judged], given, follows_sklearn)}
    if found[judged][0] is None and not is_unnamed(judged):
        raise ValueError(unknown_direction(judged))
    found |= {n: _direction(n, metrics[n], None, follows_sklearn) for n in others}
    if unknown := [name for name in others if found[name][0] is None]:
        finding = f"Set aside because their direction is unknown: {quoted(unknown)}."
        advice = "To judge one, pass it as metric, with greater_is_better."
        found[judged][1].append(Note("remark", finding, advice))
    return {name: own for name, own in found.items() if name not in unknown}


def unknown_direction(metric: str) -> str:
    """Return the message that asks for a metric's direction."""
    return (
        f"It is unclear whether a higher {metric!r} is better. Pass "
        "greater_is_better=True if it is, and greater_is_better=False if not."
    )


def _direction(
    metric: str, scores: Floats, given: bool | None, follows_sklearn: bool
) -> tuple[bool | None, list[Note]]:
    named = direction_of_name(metric)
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
