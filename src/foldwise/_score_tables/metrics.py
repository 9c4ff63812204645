"""Which of a table's metrics is judged."""

import re
from collections.abc import Mapping

import numpy as np

from foldwise._score_tables.columns import ABOUT_A_ROW, names_a_metric
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Floats
from foldwise._utils.wording import quoted

_UNNAMED = re.compile(r"|values?|results?|perf(ormance)?|estimate|y")
_FILLERS = {"test", "metric", "metrics", "mean", "score", "scores", "roc", "cv"}
_INCIDENTAL = re.compile(
    r"\b((wall|run|fit|train)?time|cpu|seconds|secs?|ms|fit s|minutes|hours|duration|"
    r"elapsed|latency|train(ing)?|(?<= )trn?$|"
    r"in ?sample|std|stdd?ev|sd|sem|stderr|se$)\b"
)


def is_incidental(name: str) -> bool:
    """Tell whether a name is that of a time, a training score, a spread or a target."""
    text = " ".join(words_of(name))
    return bool(_INCIDENTAL.search(text) or ABOUT_A_ROW.fullmatch(text))


def is_unnamed(name: str) -> bool:
    """Tell whether a name such as "score" or "value" leaves the metric open."""
    return bool(_UNNAMED.fullmatch(_core(name)))


def are_one_metric(first: str, second: str) -> bool:
    """Tell whether two names, such as "AUC" and "roc_auc", spell the same metric."""
    return _core(first) == _core(second)


def _core(name: str) -> str:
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
        same = same or [name for name in tables if are_one_metric(name, wanted)]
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
    if name.startswith("test_") or names_a_metric(name) or is_unnamed(name):
        return 0
    # A setting, such as a depth, is the same on all the splits of a model.
    if not (np.fmax.reduce(scores, 1) > np.fmin.reduce(scores, 1)).any():
        return 3
    return (
        0 if is_clean and (np.nan_to_num(scores, posinf=0, neginf=0) % 1).any() else 1
    )
