"""Predictions, checked against what their metric reads."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from foldwise._metrics.measurement import Measurement, Predicted, as_number
from foldwise._metrics.metric import Metric, accepts_weights
from foldwise._readers.frames import named_columns
from foldwise._readers.holdout import Holdout
from foldwise._readers.tables.columns import Columns, RawColumn
from foldwise._readers.tables.titles import ABOUT_A_ROW, MODEL, ROW_NUMBER
from foldwise._records.notes import Note
from foldwise._utils.arrays import as_array
from foldwise._utils.metric_names import words_of
from foldwise._utils.typing import Ints
from foldwise._utils.wording import count, quoted

_FEWEST_DISAGREEMENTS = 10
_MOST_UNKNOWN_LABELS = 0.1
# Random scores have an AUC this many standard errors below 0.5 once in 1,000 times.
_CLEARLY_REVERSED = 3.1
# Predictions are taken to be in the wrong order if reordering them raises their rank
# correlation with y, or with the first model, by this many standard errors.
_CLEARLY_CLOSER = 4
_MOST_CLASSES = 20
_COUNTER = re.compile(r".* (id|idx|index|number|row)")


def check_are_models(predictions: Any, y: Any) -> None:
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


def _check_is_wide(columns: Columns, y: Any) -> None:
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


def check_are_stacked(responses: Mapping[str, Any], y: Any, rows: Ints) -> None:
    """Refuse predictions in the order of X, where y follows the stacked `rows`."""
    if rows.max() >= len(rows):
        return
    # A weak model follows another model more closely than it follows the truth.
    guides = y, next(iter(responses.values()))
    for (name, own), guide in product(responses.items(), guides):
        if _association(own[rows], guide) > _association(own, guide) + _CLEARLY_CLOSER:
            raise ValueError(
                f"predictions[{name!r}] seems to be in the order of X, and y is in the "
                "order of the splits. With folds=held, reorder it by [held.rows]."
            )


def _association(first: Any, second: Any) -> float:
    """Return the rank correlation of the last columns, in its standard errors."""
    a, b = (
        np.unique(values.reshape(len(values), -1)[:, -1], return_inverse=True)[1]
        for values in (first, second)
    )
    if not (a.any() and b.any()):
        return 0.0
    return float(abs(np.corrcoef(a, b)[0, 1]) * np.sqrt(len(a)))


def check_takes_weights(name: str, metric: Any, holdout: Holdout) -> None:
    """Refuse a metric or scorer that cannot be given the rows' weights."""
    if holdout.params and not accepts_weights(metric):
        raise TypeError(
            f"scoring {name!r} takes no sample_weight. Give its function that "
            "parameter, or leave sample_weight out."
        )


def check_metric_suits(name: str, metric: Any, holdout: Holdout) -> None:
    """Refuse a metric or scorer that is undefined on this test set."""
    check_takes_weights(name, metric, holdout)
    if (
        isinstance(metric, Metric)
        and metric.is_for_classes
        and len(holdout.class_sizes) == 1
    ):
        raise ValueError(
            f"y has only one class, {next(iter(holdout.class_sizes))!r}, so {name} "
            "cannot tell how well a model separates classes. Use a test set with all "
            "of them."
        )


def in_label_order(response: Any, y: Any, holdout: Holdout) -> Any:
    """Put a frame's columns in the order of the classes or outputs that they name."""
    if not hasattr(response, "columns"):
        return response
    labels, columns = zip(*named_columns(response), strict=True)
    wanted = (
        list(holdout.class_sizes) if len(labels) >= len(holdout.class_sizes) else []
    )
    if hasattr(y, "columns") and holdout.y.ndim > 1:
        wanted = [label for label, _ in named_columns(y)]
    elif wanted and set(wanted) < set(labels) and len(set(map(type, labels))) == 1:
        wanted = sorted(labels)  # The test set lacks some of the classes.
    if len(wanted) != len(labels) or (order := _naming_order(labels, wanted)) is None:
        return response
    return np.column_stack([as_array(columns[place]) for place in order])


def _naming_order(
    columns: Sequence[object], labels: Sequence[object]
) -> list[int] | None:
    """Return each label's column, if all are named alike, as "p_low" and "p_high"."""
    names = [_as_text(column) for column in columns]
    first, *_ = texts = [_as_text(label) for label in labels]
    for name in names:
        for start in (i for i in range(len(name)) if name.startswith(first, i)):
            expected = [
                name[:start] + text + name[start + len(first) :] for text in texts
            ]
            if sorted(expected) == sorted(set(names)):
                return list(map(names.index, expected))
    return None


def _as_text(label: object) -> str:
    return re.sub(r"(?<=\d)\.0\b", "", str(label)).lower()


def measure(
    model: str, name: str, metric: Metric, response: Any, holdout: Holdout, y: Any
) -> Measurement:
    """Score one model's checked predictions against `y`, and name it in any error."""
    reads_scores = bool(metric.methods) and "predict" not in metric.methods
    if holdout.y.ndim == 1:
        if (
            reads_scores
            and response.shape[1:] == (2,)
            and len(holdout.class_sizes) == 2
        ):
            response = response[:, metric.positive_position(list(holdout.class_sizes))]
        if metric.is_for_classes and reads_scores:
            _check_scores(model, name, metric, response, holdout)
        elif metric.is_for_classes:
            _check_labels(model, name, response, holdout.y)
        if (response.shape[1:] or (2,)) == (len(holdout.class_sizes),):
            metric = metric.with_classes(list(holdout.class_sizes))
    predicted = Predicted(metric, y, response, holdout.params)
    try:
        score = as_number(predicted.score())
    except (TypeError, ValueError) as error:
        problem = f"{name} cannot score the predictions of {model!r}: {error}"
        if "pos_label" in str(error):
            problem += (
                f". Name the positive class with scoring={{{name!r}: "
                f"make_scorer({metric.function.__name__}, pos_label=...)}}."
            )
        raise ValueError(problem) from error
    check_score(model, name, score)
    return Measurement.of_predictions(predicted, score)


def check_coding(name: str, model: Any, holdout: Holdout) -> None:
    """Refuse a classifier that was fitted on another coding of the classes."""
    known, present = getattr(model, "classes_", None), set(holdout.class_sizes)
    if known is None or not present or np.ndim(known[0]):
        return
    known = np.asarray(known).tolist()
    if present.isdisjoint(known) or (
        len(known) == len(present) == 2 and present != set(known)
    ):
        raise ValueError(
            f"{name!r} was fitted on the classes {quoted(known)}, and y has "
            f"{quoted(holdout.class_sizes)}. Use the same coding of the classes in "
            "both."
        )


def check_score(model: str, name: str, score: float) -> None:
    """Refuse a score that cannot be compared."""
    if not np.isfinite(score):
        raise ValueError(
            f"The {name} of {model!r} is {score} on this test set. Leave that model "
            "out, or choose another metric."
        )


def _check_labels(model: str, name: str, response: Any, y: Any) -> None:
    if response.ndim > 1 or (response.dtype.kind == "f" and (response % 1).any()):
        raise ValueError(
            f"{name} needs class labels, and {model!r} has probabilities or scores. "
            "Pass the output of predict, or choose a metric such as roc_auc."
        )

    if isinstance(response[0], str) != isinstance(y[0], str):
        raise ValueError(
            f"{model!r} predicts labels such as {response.tolist()[0]!r}, and y has "
            f"labels such as {y.tolist()[0]!r}. Use the same coding of the classes in "
            "both."
        )


def _check_scores(
    model: str, name: str, metric: Metric, response: Any, holdout: Holdout
) -> None:
    classes = list(holdout.class_sizes)
    if response.dtype.kind not in "biuf" or (response.ndim == 1 and len(classes) > 2):
        _refuse_labels(model, name)
    if (
        metric.methods == ("predict_proba",)
        and not 0 <= response.min() <= response.max() <= 1 + 1e-6
    ):
        raise ValueError(
            f"{name} needs probabilities, and {model!r} has values outside 0 to 1. "
            "Pass the output of predict_proba."
        )


def _refuse_labels(model: str, name: str) -> None:
    raise ValueError(
        f"{name} needs probabilities or scores, with a column per class if there are "
        f"more than two, and {model!r} has class labels. Pass the output of "
        "predict_proba, or choose a metric such as accuracy."
    )


def label_like_cautions(
    name: str, metric: Metric, responses: Mapping[str, Any], holdout: Holdout
) -> Iterator[Note]:
    """Refuse labels that were passed for scores, and doubt floats like them."""
    if (
        not metric.is_for_classes
        or "predict" in metric.methods
        or holdout.y.dtype.kind not in "biuf"
    ):
        return
    for model, response in responses.items():
        if response.ndim > 1 or response.dtype.kind not in "biuf":
            continue
        classes = list(holdout.class_sizes)
        if response[0] in classes and np.isin(response, classes).all():
            if response.dtype.kind != "f" or holdout.y.dtype.kind == "f":
                _refuse_labels(model, name)
            yield Note(
                "caution",
                f"The scores of {model!r} are all class labels, which puts it at a "
                f"disadvantage on {name}.",
                "Unless its probabilities are all 0 or 1, pass those of predict_proba.",
            )


def label_cautions(
    metric: Metric, responses: Mapping[str, Any], holdout: Holdout, has_runs: bool
) -> Iterator[Note]:
    """Yield what is doubtful about predicted labels."""
    if not (
        metric.is_for_classes and metric.methods == ("predict",) and holdout.y.ndim == 1
    ):
        return

    for model, response in responses.items():
        is_unknown = ~np.isin(response, list(holdout.class_sizes))
        if is_unknown.mean() > _MOST_UNKNOWN_LABELS:
            yield Note(
                "caution",
                f"On {count(int(is_unknown.sum()), 'row')}, {model!r} predicts labels "
                "that y does not have: "
                f"{quoted(np.unique(response[is_unknown]).tolist())}.",
                "Check that both use the same coding of the classes.",
            )
    if not has_runs:  # Two runs of one method may well agree.
        yield from disagreement_cautions(
            {n: r == holdout.y for n, r in responses.items()}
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


def mix_up_cautions(
    measurements: Mapping[str, Measurement], holdout: Holdout
) -> Iterator[Note]:
    """Yield a caution for predictions that seem to be something else than was meant."""
    y, backwards, label = holdout.y, [], None
    for model, found in measurements.items():
        if found.predicted is None:
            continue
        metric, _, response, _ = found.predicted
        if not metric.is_for_classes and _is_the_target(response, y):
            yield Note(
                "caution",
                f"The predictions of {model!r} equal y on every row.",
                "If that column is the truth, remove it from the predictions.",
            )
        reads_scores = metric.methods and "predict" not in metric.methods
        if reads_scores and response.ndim == 1 and len(holdout.class_sizes) == 2:
            classes = list(holdout.class_sizes)
            label = classes.pop(metric.positive_position(classes))
            if _runs_against(response, y == label):
                backwards.append(model)
    if backwards:
        yield Note(
            "caution",
            f"The scores of {quoted(backwards)} are lower for the positive class, "
            f"{label!r}, than for the other, so the verdict may be upside down.",
            f"If they are scores for {classes[0]!r}, pass y == {classes[0]!r} as y.",
        )


def _is_the_target(response: Any, y: Any) -> bool:
    if y.dtype.kind not in "iuf" or not np.array_equal(response, y):
        return False
    return bool((y % 1).any()) or len(np.unique(y)) > _MOST_CLASSES


def _runs_against(scores: Any, is_positive: Any) -> bool:
    """Tell whether the positives have clearly lower scores than the other rows."""
    if scores.dtype.kind not in "biuf":
        return False
    gap = scores[is_positive].mean(dtype=float) - scores[~is_positive].mean(dtype=float)
    std_error = scores.std(dtype=float) / np.sqrt(len(scores) * is_positive.var())
    return bool(gap < -_CLEARLY_REVERSED * std_error)
