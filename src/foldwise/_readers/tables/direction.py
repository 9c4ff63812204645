"""Which of a table's metrics is judged, and whether higher or lower is better."""

import re
from collections.abc import Mapping

import numpy as np

from foldwise._notes import Note
from foldwise._utils.checks import check_flag
from foldwise._utils.metric_names import direction_of_name, words_of
from foldwise._utils.typing import Floats
from foldwise._utils.wording import quoted

_UNNAMED = re.compile(r"|values?|results?|perf(ormance)?|y")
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


def direction(
    metric: str, scores: Floats, given: bool | None
) -> tuple[bool | None, list[Note]]:
    """Return whether greater is better, or None if nothing says, with notes.

    A direction that is given is obeyed. Otherwise the metric's name decides.
    """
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
