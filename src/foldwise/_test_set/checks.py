"""Checks of the predictions that a user gives, or that a fitted model makes."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from foldwise._evaluation.held_out import HeldOut, Targets
from foldwise._score_tables.columns import (
    ABOUT_A_ROW,
    MODEL,
    ROW_NUMBER,
    Columns,
    RawColumn,
)
from foldwise._scoring.measurement import Predicted
from foldwise._utils.arrays import as_array, as_vector, is_among
from foldwise._utils.frames import named_columns
from foldwise._utils.messages import Note, count, quoted
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Array, Data, Ints

_FEWEST_DISAGREEMENTS = 10
_MOST_UNKNOWN_LABELS = 0.1
# Random scores have an AUC this many standard errors below 0.5 once in 1,000 times.
_CLEARLY_REVERSED = 3.1
_MOST_CLASSES = 20


def check_coding(name: str, model: Any, targets: Targets) -> None:
    """Refuse a classifier that was fitted on another coding of the classes."""
    known, present = getattr(model, "classes_", None), set(targets.class_sizes)
    if known is None or not (present and len(known)) or np.ndim(known[0]):
        return
    known = np.asarray(known).tolist()
    if present.isdisjoint(known) or (
        len(known) == len(present) == 2 and present != set(known)
    ):
        raise ValueError(
            f"{name!r} was fitted on the classes {quoted(known)}, and y has "
            f"{quoted(targets.class_sizes)}. Use the same coding of the classes in "
            "both."
        )


def prediction_cautions(held: HeldOut, name: str) -> Iterator[Note]:
    """Yield what is doubtful about a user's predictions, as one metric reads them."""
    if held.splits and not held.given:
        return
    reads_scores = held.metrics[name].metric.reads_scores
    for run, kinds in held.given.kinds.items() if held.given and reads_scores else ():
        if {"labels", "probabilities"} <= set(kinds):
            yield Note(
                "caution",
                f"The scores of {run!r} are all class labels, which puts it at a "
                f"disadvantage on {name}.",
                "Unless its probabilities are all 0 or 1, pass those of predict_proba.",
            )
    runs, splits = held.complete()
    predicted = {run: Predicted.of(*held.inputs(name, run, splits)) for run in runs}
    targets = held.targets.entries(np.concatenate(held.test_sets(splits)))
    metric, y = next(iter(predicted.values())).metric, as_vector(targets.y)
    responses = {model: as_vector(each.response) for model, each in predicted.items()}
    if y is None or any(response is None for response in responses.values()):
        return
    classes = list(targets.class_sizes)
    for model, response in responses.items():
        if not metric.is_for_classes and _is_the_target(response, y):
            yield Note(
                "caution",
                f"The predictions of {model!r} equal y on every row.",
                "If that column is the truth, remove it from the predictions.",
            )
    # Over several splits, even a dummy's scores run against y.
    if metric.reads_scores and len(classes) == 2 and not held.splits:
        yield from _reversal_cautions(responses, y, metric.positive_class(classes))
    elif metric.is_for_classes and not metric.reads_scores:
        yield from _unknown_label_cautions(responses, classes)
        if not held.lineup.has_runs:  # Two runs of one method may well agree.
            yield from disagreement_cautions({m: r == y for m, r in responses.items()})


def _unknown_label_cautions(labels: Mapping[str, Any], classes: Any) -> Iterator[Note]:
    for model, predicted in labels.items():
        if (is_unknown := ~is_among(predicted, classes)).mean() > _MOST_UNKNOWN_LABELS:
            yield Note(
                "caution",
                f"On {count(int(is_unknown.sum()), 'row')}, {model!r} predicts labels "
                "that y does not have.",
                "Check that both use the same coding of the classes.",
            )


def disagreement_cautions(is_right: Mapping[str, Any]) -> Iterator[Note]:
    """Yield a caution if two models are right on nearly the same rows."""
    names = list(is_right)
    n_differing = pdist(np.array(list(is_right.values()), dtype=float), "cityblock")
    few = np.flatnonzero((n_differing > 0) & (n_differing < _FEWEST_DISAGREEMENTS))
    if few.size:
        a, b = (names[side[few[0]]] for side in np.triu_indices(len(names), 1))
        others = f", as for {count(len(few) - 1, 'other pair')}" if len(few) > 1 else ""
        yield Note(
            "caution",
            f"{a!r} and {b!r} disagree in being right on only "
            f"{count(int(n_differing[few[0]]), 'row')}{others}, so the p-value is "
            "rough.",
            "So few disagreements cannot tell two models apart. Use more test rows.",
        )


def _reversal_cautions(
    scores: Mapping[str, Any], y: Array, label: Any
) -> Iterator[Note]:
    if backwards := [
        m for m, values in scores.items() if runs_against(values, y == label)
    ]:
        yield Note(
            "caution",
            f"The scores of {quoted(backwards)} are lower for the positive class, "
            f"{label!r}, than for the other, so the verdict may be upside down.",
            "If they are for the other class, pass 1 minus each probability, or the "
            "negative of each decision value.",
        )


def _is_the_target(response: Array, y: Array) -> bool:
    if y.dtype.kind not in "iuf" or not np.array_equal(response, y):
        return False
    return bool((y % 1).any()) or len(np.unique(y)) > _MOST_CLASSES


def runs_against(scores: Array, is_positive: Array) -> bool:
    """Tell whether the positives have clearly lower scores than the other rows."""
    if scores.dtype.kind not in "biuf":
        return False
    gap = scores[is_positive].mean(dtype=float) - scores[~is_positive].mean(dtype=float)
    std_error = scores.std(dtype=float) / np.sqrt(len(scores) * is_positive.var())
    return bool(gap < -_CLEARLY_REVERSED * std_error)


# Predictions are taken to be in the wrong order if reordering them raises their rank
# correlation with y, or with the first model, by this many standard errors.
_CLEARLY_CLOSER = 4
_COUNTER = re.compile(r".* (id|idx|index|number|row)")


def check_are_models(predictions: Any, y: Data) -> None:
    """Refuse a long table, and a column that holds a fact about the rows."""
    given, columns = named_columns(predictions), []
    for label, values in given:
        with suppress(ValueError):  # Only a column with one value per row is read.
            columns.append(
                RawColumn.read(str(label), f"predictions[{label!r}]", values)
            )
    _check_is_wide(columns, y)
    for label, _ in given:
        _check_name(str(label))
    is_frame = not isinstance(predictions, Mapping)
    has_probabilities = any(
        c.is_fractional and 0 <= c.finite.min() <= c.finite.max() <= 1 for c in columns
    )
    for column in columns:
        is_counter = _COUNTER.fullmatch(column.title) and not column.is_fractional
        is_unlike = is_frame and has_probabilities and column.cells.dtype.kind in "iu"
        if (is_counter or is_unlike) and len(np.unique(column.finite)) > 2:
            raise ValueError(
                f"{column.argument} holds whole numbers, as an identifier or a feature "
                "does. Drop that column. If it is a model, "
                f"{'rename it' if is_counter else 'convert it to floats'}."
            )


def _check_is_wide(columns: Columns, y: Data) -> None:
    has_numbers = any(column.finite.size for column in columns)
    for column in columns:
        is_suspect = has_numbers or MODEL.fullmatch(column.title)
        if not (is_suspect and column.is_words and column.repeats):
            continue
        if set(column.labels).isdisjoint(map(str, np.ravel(as_array(y)))):
            raise ValueError(
                f"{column.argument} holds {quoted(column.labels, 3)}, which y does not "
                "have. If it names each row's model, give each model a column with "
                "pivot(). If it holds predictions, use the same coding of the classes "
                "as in y. Otherwise drop it."
            )


def _check_name(name: str) -> None:
    title = " ".join(words_of(name))
    if re.fullmatch(r"(cv )?k?folds?( id)?", title):
        remedy = f"If it holds each row's fold, pass it as folds=, and drop {name!r}"
    elif title and (
        ROW_NUMBER.fullmatch(title)
        or ABOUT_A_ROW.fullmatch(title)
        or re.fullmatch(r"y|\w+ id", title)
    ):
        remedy = "Drop that column"
    else:
        return
    raise ValueError(
        f"predictions[{name!r}] is not named like a model. {remedy}. If it is a "
        "model, rename it."
    )


def check_are_stacked(
    held: HeldOut, y: Array, rows: Ints, in_order: Collection[str]
) -> None:
    """Refuse predictions in the order of X, where y follows the stacked `rows`.

    The models `in_order` came with those rows, so they are not in doubt.
    """
    # Only if each row is tested once can such predictions have the right length.
    if not np.array_equal(np.sort(rows), range(len(rows))) or as_vector(y) is None:
        return
    runs, splits = held.complete()
    responses = {run: held.stacked(run, splits, ["predict"])["predict"] for run in runs}
    # A weak model follows another model more closely than it follows the truth.
    guides = y, next(iter(responses.values()))
    added = [item for item in responses.items() if item[0] not in in_order]
    for (name, response), guide in product(added, guides):
        if (
            _association(response[rows], guide)
            > _association(response, guide) + _CLEARLY_CLOSER
        ):
            raise ValueError(
                f"predictions[{name!r}] seems to be in the order of X, and y is in the "
                "order of the splits. With folds=held, reorder it by [held.rows]."
            )


def _association(first: Array, second: Array) -> float:
    """Return the rank correlation of the last columns, in its standard errors."""
    a, b = (
        np.unique(values.reshape(len(values), -1)[:, -1], return_inverse=True)[1]
        for values in (first, second)
    )
    if not (a.any() and b.any()):
        return 0.0
    return float(abs(np.corrcoef(a, b)[0, 1]) * np.sqrt(len(a)))
