"""What a user's own predictions are: labels, numbers, probabilities or scores.

That is settled once, when they are read. From then on they are a model's outputs.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from foldwise._evaluation.held_out import Given, HeldOut
from foldwise._scoring.metric import Metric
from foldwise._scoring.stand_in import Outputs, plain_tags
from foldwise._test_set.checks import runs_against
from foldwise._utils.arrays import (
    as_array,
    as_vector,
    classes_of,
    complete_rows,
    has_fractions,
    is_among,
    is_per_output,
    plain_array,
    take,
)
from foldwise._utils.frames import has_named_columns, named_columns
from foldwise._utils.typing import Array, Data, Ints

Kind = Literal["labels", "numbers", "probabilities", "scores"]
# These are the classes of a multi-label model, whose columns a scorer leaves alone.
_UNNAMED_COLUMNS = [np.arange(2), np.arange(2)]


def with_checked_metric(
    held: HeldOut, name: str, metric: Metric, is_greater: bool = True
) -> HeldOut:
    """Add a metric, unless it reads another kind of prediction than was given."""
    held = held.with_metric(name, metric, is_greater)
    suitable, wanted, remedy = _needs(metric)
    for run, kinds in held.given.kinds.items() if held.given and suitable else ():
        if suitable.isdisjoint(kinds):
            raise ValueError(
                f"{name} reads {wanted}, and {run!r} has {next(iter(kinds))}. {remedy}"
            )
    metric.check_classes(held.classes)
    return held


def _needs(metric: Metric) -> tuple[set[Kind], str, str]:
    """Return the kinds that a metric reads, their name, and what to do without them."""
    if metric.reads_scores:
        remedy = (
            "Pass the output of predict_proba, with a column per class if there are "
            "more than two, or choose a metric such as accuracy."
        )
        if "decision_function" in metric.methods:
            return {"probabilities", "scores"}, "probabilities or scores", remedy
        return {"probabilities"}, "probabilities from 0 to 1", remedy
    if metric.is_for_classes:
        remedy = "Pass the output of predict, or choose a metric such as roc_auc."
        return {"labels"}, "class labels", remedy
    if metric.methods == ("predict",) and not metric.is_from_sklearn:
        remedy = (
            'Pass the output of predict, or give make_scorer response_method="predict_'
            'proba". For the output of a regressor, pass the function without '
            "make_scorer."
        )
        return {"labels", "numbers"}, "the labels of predict", remedy
    return set(), "", ""


def by_model(predictions: Any, y: Data, reads_scores: bool) -> list[tuple[Any, Any]]:
    """Return each model's predictions. Columns like "forest: setosa" are joined.

    Models may have such names too, so the values must show that they belong together.
    """
    columns, target = named_columns(predictions), plain_array(y)
    keys = classes_of(target) if target.ndim < 2 else np.arange(target.shape[1])
    if keys is None or len(keys) < 2:
        return columns
    known = {str(key): key for key in keys.tolist()}
    parts: dict[str, dict[str, Any]] = defaultdict(dict)
    for label, values in columns:
        # A class may have a colon in its name, and a model may know further classes.
        ends = (key for key in known if str(label).endswith(f": {key}"))
        key = next(ends, str(label).rpartition(": ")[2])
        parts[str(label).removesuffix(f": {key}")][key] = values
    models, joined = {}, set()
    for model, by_class in parts.items():
        if by_class.keys() >= known.keys() and _are_of_one_model(
            by_class, target, reads_scores
        ):
            labels = [known[k] if k in known else keys.dtype.type(k) for k in by_class]
            ordered = np.array(labels).tolist()
            models[model] = dict(zip(ordered, by_class.values(), strict=True))
            joined |= {f"{model}: {key}" for key in by_class}
    return [*models.items(), *(each for each in columns if str(each[0]) not in joined)]


def _are_of_one_model(columns: Mapping[str, Any], y: Data, reads_scores: bool) -> bool:
    """Tell whether these can only be the columns of one model's predictions."""
    vectors = list(map(as_vector, columns.values()))
    if any(vector is None or len(vector) != len(y) for vector in vectors):
        return False
    if y.ndim > 1 or not all(vector.dtype.kind == "f" for vector in vectors):
        return bool(y.ndim > 1)
    total = np.sum(vectors, axis=0)
    are_chances_or_opposites = np.allclose(total, 1, atol=0.02) or not total.any()
    return are_chances_or_opposites or (reads_scores and len(vectors) > 2)


def first_column(values: Any) -> Any:
    """Return a part of one model's predictions that has an entry for each row."""
    if isinstance(values, Mapping) and values:
        return next(iter(values.values()))
    return values[0] if is_per_output(values) else values


def with_outputs(
    held: HeldOut,
    y: Data,
    truth: Any,
    order: Ints,
    metrics: Sequence[Metric],
    has_rows: bool,
) -> HeldOut:
    """Read each run's predictions, and cut them into the splits that `order` lists."""
    n_splits = len(held.splits) if held.splits else 1
    ends = np.cumsum(list(map(len, held.test_sets(np.arange(n_splits)))))[:-1]
    kinds, outputs = {}, {}
    for run, values in held.lineup.members.items():
        kinds[run], whole = _read_outputs(
            run, values, order, y, truth[order], metrics, has_rows
        )
        outputs[run] = list(map(whole.subset, np.split(np.arange(len(order)), ends)))
    given = Given(kinds, np.split(order, ends), len(truth))
    return replace(held, outputs=outputs, given=given)


def _read_outputs(
    run: str,
    values: Any,
    rows: Ints,
    y: Data,
    truth: Array,
    metrics: Collection[Metric],
    is_stacked: bool,
) -> tuple[list[Kind], Outputs]:
    """Return what one run's predictions are, and those of these `rows` as outputs.

    `y` is the target as the user gave it, and `truth` the array of those rows. One
    column of scores is for the positive class of the first metric that reads scores.
    `is_stacked` says whether the predictions came with their rows, as stored ones do.
    """
    values, classes = _in_label_order(values, y, classes_of(truth))
    argument = f"predictions[{run!r}]"
    if is_per_output(values):
        values = [complete_rows(argument, part[rows]) for part in values]
        outputs = dict.fromkeys(("predict", "predict_proba"), values)
        classes = [np.arange(part.shape[1]) for part in values]
        return ["probabilities"], _as_outputs(outputs, classes)
    if len(rows) == len(values):  # An error can then name the user's own row.
        values = complete_rows(argument, values)[rows]
    else:
        values = complete_rows(argument, take(values, rows))
    kinds, outputs = _kinds_of(values, truth), {"predict": values}
    for_classes = [metric for metric in metrics if metric.is_for_classes]
    # Whole numbers may be scores too, but not to a metric that reads labels.
    if "labels" in kinds and any(
        len(kinds) == 1 or not metric.reads_scores for metric in for_classes
    ):
        _check_coding(run, values, truth)
    if not {"probabilities", "scores"}.intersection(kinds):
        is_binary = classes is not None and len(classes) == 2 and kinds == ["labels"]
        return kinds, _as_outputs(outputs, classes if is_binary else None)
    chances = decisions = values
    if classes is None or (values.shape[1:] or (2,)) != classes.shape:
        classes = _UNNAMED_COLUMNS
    elif len(classes) == 2:
        reader = next((metric for metric in metrics if metric.reads_scores), None)
        is_first = reader is not None and reader.positive_class(classes) == classes[0]
        chances, decisions = _of_two_classes(
            run, values, truth, classes, is_first, is_stacked
        )
    if "probabilities" in kinds:
        outputs["predict_proba"] = chances
    if len(outputs) == 1 or any(m.methods == ("decision_function",) for m in metrics):
        outputs["decision_function"] = decisions
    return kinds, _as_outputs(outputs, classes)


def _as_outputs(by_method: dict[str, Any], classes: Any) -> Outputs:
    """Return the outputs. That of predict is always the predictions as they came."""
    tags = plain_tags(is_classifier=classes is not None)
    return Outputs(tags, tuple(by_method), classes, by_method)


def _kinds_of(values: Array, truth: Array) -> list[Kind]:
    if values.dtype.kind not in "biuf":
        return ["labels"]
    classes, is_by_class = classes_of(truth.ravel()), values.ndim > truth.ndim
    are_whole = not (is_by_class or has_fractions(values))
    if classes is None or not (is_by_class or len(classes) == 2):
        return ["labels" if are_whole else "numbers"]
    # Floats for the classes 0 and 1 may be the probabilities of a tree.
    may_be_certain = values.dtype.kind == "f" != truth.dtype.kind
    if are_whole and is_among(values, classes).all() and not may_be_certain:
        return ["labels"]
    are_chances = 0 <= values.min() <= values.max() <= 1 + 1e-6
    kind: Kind = "probabilities" if are_chances else "scores"
    return ["labels", kind] if are_whole else [kind]


def _of_two_classes(
    run: str,
    values: Array,
    truth: Array,
    classes: Array,
    is_first: bool,
    is_stacked: bool,
) -> tuple[Any, Any]:
    """Return the values as a classifier's probabilities, and as its decisions.

    `is_first` says whether the first class is the positive one.
    """
    values = values.astype(np.result_type(values, "f4"), copy=False)
    if values.ndim == 2:
        return values, -values[:, 0] if is_first else values[:, 1]
    if not is_first:
        return np.column_stack([1 - values, values]), values
    if is_stacked or runs_against(values, truth == classes[0]):
        first, second = classes.tolist()
        raise ValueError(
            f"The metric's positive class is {first!r}, but the scores of {run!r} may "
            f"be for {second!r}, as in a stored frame with one column for each model. "
            f"Pass a column for each class, as in {{{first!r}: 1 - p, {second!r}: p}}."
        )
    return np.column_stack([values, 1 - values]), -values


def _check_coding(run: str, labels: Array, truth: Array) -> None:
    predicted, true = (array.ravel()[:1].tolist()[0] for array in (labels, truth))
    if isinstance(predicted, str) != isinstance(true, str):
        raise ValueError(
            f"{run!r} predicts labels such as {predicted!r}, and y has labels such as "
            f"{true!r}. Use the same coding of the classes in both."
        )


def _in_label_order(values: Any, y: Data, classes: Any) -> tuple[Any, Any]:
    """Order named columns as the classes or outputs are, and return the classes too."""
    if not has_named_columns(values):
        return (as_array(values) if hasattr(values, "toarray") else values), classes
    labels, columns = zip(*named_columns(values), strict=True)
    wanted = [] if classes is None else classes.tolist()
    if hasattr(y, "columns") and np.shape(y)[1] > 1:
        wanted = [label for label, _ in named_columns(y)]
    elif wanted and set(wanted) < set(labels) and len(set(map(type, labels))) == 1:
        classes = np.array(wanted := sorted(labels))  # The rows lack some classes.
    order = _naming_order(labels, wanted) if len(wanted) == len(labels) else None
    ordered = [as_array(columns[place]) for place in order or range(len(labels))]
    return np.column_stack(ordered), classes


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
