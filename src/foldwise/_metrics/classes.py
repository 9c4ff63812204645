"""The two classes of a binary target."""

from typing import Any

import numpy as np

from foldwise._metrics.metric import Metric
from foldwise._records.score_table import Positives


def two_classes(y: Any) -> dict[Any, int]:
    """Return the rows of each class, or nothing unless there are exactly two."""
    labels = np.asarray(y)
    labels = labels.ravel() if labels.shape[1:] == (1,) else labels
    if labels.ndim != 1:
        return {}
    others = labels[labels != labels[0]]
    if not len(others) or (others != others[0]).any():
        return {}
    first, second = labels[:1].tolist() + others[:1].tolist()
    return {first: len(labels) - len(others), second: len(others)}


def positives_of(metric: Metric | None, y: Any) -> Positives | None:
    """Return the metric's positive class, if it is a metric for two classes."""
    if not (metric and metric.is_for_classes and (sizes := two_classes(y))):
        return None
    label = list(sizes)[metric.positive_position(list(sizes))]
    return Positives(str(label), sizes[label])
