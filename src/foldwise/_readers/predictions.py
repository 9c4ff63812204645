"""Predictions, checked against what their metric reads."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from foldwise._metrics.measurement import Measurement, as_number
from foldwise._metrics.metric import Metric, accepts_weights
from foldwise._notes import Note
from foldwise._readers.holdout import Holdout
from foldwise._utils.wording import count, quoted

_FEWEST_DISAGREEMENTS = 10
_MOST_UNKNOWN_LABELS = 0.1


def check_metric_suits(name: str, metric: Any, holdout: Holdout) -> None:
    """Refuse a metric or scorer that is undefined on this test set."""
    if holdout.params and not accepts_weights(metric):
        raise TypeError(
            f"scoring {name!r} takes no sample_weight. Give its function that "
            "parameter, or leave sample_weight out."
        )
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


def measure(
    model: str, name: str, metric: Metric, response: Any, holdout: Holdout
) -> Measurement:
    """Score one model's checked predictions, and name it in any error."""
    if metric.is_for_classes and holdout.y.ndim == 1:
        if metric.methods == ("predict",):
            _check_labels(model, name, response, holdout.y)
        else:
            response = _checked_scores(model, name, metric, response, holdout)
    try:
        score = as_number(metric(holdout.y, response, **holdout.params))
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} cannot score the predictions of {model!r}: {error}"
        ) from error
    check_score(model, name, score)
    return Measurement.of_response(metric, holdout.y, response, holdout.params, score)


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


def _checked_scores(
    model: str, name: str, metric: Metric, response: Any, holdout: Holdout
) -> Any:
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
    if len(classes) == 2 and response.shape[1:] == (2,):
        return response[:, metric.positive_position(classes)]
    return response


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
    metric: Metric, responses: Mapping[str, Any], holdout: Holdout
) -> Iterator[Note]:
    """Yield what is doubtful about predicted labels."""
    if not (
        metric.is_for_classes and metric.methods == ("predict",) and holdout.y.ndim == 1
    ):
        return
    names = list(responses)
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
    is_right = np.array(
        [response == holdout.y for response in responses.values()], dtype=float
    )
    n_differing = pdist(is_right, "cityblock")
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
