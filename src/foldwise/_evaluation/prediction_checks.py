"""Checks of the predictions that a user gives, or that a fitted model makes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.exceptions import NotFittedError

from foldwise._evaluation.test_rows import Holdout
from foldwise._scoring.measurement import Predicted
from foldwise._scoring.metric import Metric, accepts_weights
from foldwise._utils.arrays import as_vector, is_among
from foldwise._utils.notes import Note
from foldwise._utils.wording import count, quoted

_FEWEST_DISAGREEMENTS = 10
_MOST_UNKNOWN_LABELS = 0.1
# Random scores have an AUC this many standard errors below 0.5 once in 1,000 times.
_CLEARLY_REVERSED = 3.1
_MOST_CLASSES = 20


def check_metric_suits(name: str, metric: Any, holdout: Holdout, params: Any) -> None:
    """Refuse a metric that is undefined on these rows, or cannot be weighted."""
    if "sample_weight" in params and not accepts_weights(metric):
        raise TypeError(
            f"scoring {name!r} takes no sample_weight. Give its function that "
            "parameter, or leave sample_weight out."
        )
    is_for_classes = isinstance(metric, Metric) and metric.is_for_classes
    if is_for_classes and len(holdout.class_sizes) == 1:
        raise ValueError(
            f"y has only one class, {next(iter(holdout.class_sizes))!r}, so {name} "
            "cannot tell how well a model separates classes. Use a test set with all "
            "of them."
        )


@contextmanager
def blaming(model: str, name: str) -> Iterator[None]:
    """Name the model and the metric in any error of scoring."""
    try:
        yield
    except NotFittedError as error:
        raise NotFittedError(
            f"estimators[{model!r}] is not fitted. Fit it on other rows first, or use "
            "compare_estimators, which does the fitting."
        ) from error
    except Exception as error:
        error.add_note(f"Raised by the model {model!r}, while it was scored by {name}.")
        raise


def check_coding(name: str, model: Any, holdout: Holdout) -> None:
    """Refuse a classifier that was fitted on another coding of the classes."""
    known, present = getattr(model, "classes_", None), set(holdout.class_sizes)
    if known is None or not (present and len(known)) or np.ndim(known[0]):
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


def prediction_cautions(
    predicted: Mapping[str, Predicted],
    holdout: Holdout,
    has_runs: bool,
    has_splits: bool,
) -> Iterator[Note]:
    """Yield what is doubtful about the predictions that one metric reads."""
    metric, y = next(iter(predicted.values())).metric, as_vector(holdout.y)
    responses = {model: as_vector(own.response) for model, own in predicted.items()}
    if y is None or any(response is None for response in responses.values()):
        return
    classes = list(holdout.class_sizes)
    for model, response in responses.items():
        if not metric.is_for_classes and _is_the_target(response, y):
            yield Note(
                "caution",
                f"The predictions of {model!r} equal y on every row.",
                "If that column is the truth, remove it from the predictions.",
            )
    # Over several splits, even a dummy's scores run against y.
    if metric.reads_scores and len(classes) == 2 and not has_splits:
        yield from _reversal_cautions(responses, y, metric.positive_class(classes))
    elif metric.is_for_classes and not metric.reads_scores:
        yield from _unknown_label_cautions(responses, classes)
        if not has_runs:  # Two runs of one method may well agree.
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


def _reversal_cautions(scores: Mapping[str, Any], y: Any, label: Any) -> Iterator[Note]:
    if backwards := [m for m, own in scores.items() if runs_against(own, y == label)]:
        yield Note(
            "caution",
            f"The scores of {quoted(backwards)} are lower for the positive class, "
            f"{label!r}, than for the other, so the verdict may be upside down.",
            "If they are for the other class, pass 1 minus each probability, or the "
            "negative of each decision value.",
        )


def _is_the_target(response: Any, y: Any) -> bool:
    if y.dtype.kind not in "iuf" or not np.array_equal(response, y):
        return False
    return bool((y % 1).any()) or len(np.unique(y)) > _MOST_CLASSES


def runs_against(scores: Any, is_positive: Any) -> bool:
    """Tell whether the positives have clearly lower scores than the other rows."""
    if scores.dtype.kind not in "biuf":
        return False
    gap = scores[is_positive].mean(dtype=float) - scores[~is_positive].mean(dtype=float)
    std_error = scores.std(dtype=float) / np.sqrt(len(scores) * is_positive.var())
    return bool(gap < -_CLEARLY_REVERSED * std_error)
