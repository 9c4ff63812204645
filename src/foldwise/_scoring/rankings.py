"""Metrics that rank the rows, each with its derivative in every row's weight."""

from itertools import combinations
from typing import Any

import numpy as np

from foldwise._utils.typing import Bools, Floats, Ints

Found = tuple[Any, Floats]


def _by_level(
    is_positive: Bools, scores: Any, weights: Floats
) -> tuple[Ints, Any, Any]:
    """Return each row's rank among the distinct scores, and each rank's weights."""
    level = np.unique(scores, return_inverse=True)[1]
    positives = np.bincount(level, weights * is_positive)
    return level, positives, np.bincount(level, weights * ~is_positive)


def roc_auc(is_positive: Bools, scores: Any, weights: Floats) -> Found:
    """Use DeLong's placement values: the share of the other class that a row beats."""
    level, positives, negatives = _by_level(is_positive, scores, weights)
    prevalence, rest = positives.sum(), negatives.sum()
    beats = (negatives.cumsum() - negatives / 2) / rest
    is_beaten = 1 - (positives.cumsum() - positives / 2) / prevalence
    auc = positives @ beats / prevalence
    of_positive, of_negative = (beats - auc) / prevalence, (is_beaten - auc) / rest
    return auc, np.where(is_positive, of_positive[level], of_negative[level])


def average_precision(is_positive: Bools, scores: Any, weights: Floats) -> Found:
    """A row counts for its own precision, and in that of each positive below it."""
    level, positives, negatives = _by_level(is_positive, scores, weights)
    hits, flagged = (x[::-1].cumsum()[::-1] for x in (positives, positives + negatives))
    flagged, shares = np.where(flagged, flagged, 1), positives / positives.sum()
    precision = hits / flagged
    value = shares @ precision
    of_any_row = -np.cumsum(shares * precision / flagged)
    of_positive = np.cumsum(shares / flagged) + (precision - value) / positives.sum()
    return value, of_any_row[level] + is_positive * of_positive[level]


def roc_auc_of_classes(
    is_in: Bools, scores: Any, weights: Floats, is_one_vs_one: bool, is_weighted: bool
) -> Found:
    """Average the AUC of each class, against the rest or against each other class.

    `is_in` and `scores` have a column for each class.
    """
    k, everyone = is_in.shape[1], np.arange(len(weights))
    parts: list[Any] = [(c, is_in[:, c], everyone) for c in range(k)]
    if is_one_vs_one:
        pairs = [(p, is_in[:, p].any(axis=1)) for p in combinations(range(k), 2)]
        parts = [(c, own, np.flatnonzero(own)) for pair, own in pairs for c in pair]
    total, total_share, slopes = 0.0, 0.0, np.zeros(len(weights))
    for c, is_counted, rows in parts:
        auc, own = roc_auc(is_in[rows, c], scores[rows, c], weights[rows])
        share = float(weights @ is_counted) if is_weighted else 1
        total, total_share = total + share * auc, total_share + share
        slopes[rows] += share * own
        if is_weighted:  # A row also adds to the share of its class.
            slopes += auc * is_counted
    return total / total_share, slopes / total_share
