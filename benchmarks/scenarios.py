"""Simulated data on which the truth about a comparison is known.

Every model is one learner on one block of features. Blocks with the same weight in the
target are exchangeable, so their models are exactly equal on average over data sets.
"""

from dataclasses import dataclass

import numpy as np
from learners import (
    WIDTH,
    accuracy,
    classification_tree,
    lda,
    nearest_neighbour,
    neg_mse,
    regression_tree,
    ridge,
    roc_auc,
)
from scipy.stats import norm
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit


def blocks_and_target(rng, n_rows, weights):
    """Return blocks of shape (blocks, rows, WIDTH), and a target with unit noise."""
    blocks = rng.normal(size=(len(weights), n_rows, WIDTH))
    return blocks, weights @ blocks.sum(axis=2) / WIDTH**0.5 + rng.normal(size=n_rows)


@dataclass(frozen=True)
class TwoModels:
    """Models on blocks 0 and 1 are equal. The one on block 2 is worse."""

    label: str
    learner: object
    scoring: object = neg_mse
    n_rows: int = 200
    cv: object = None
    positives: float | None = None
    n_groups: int | None = None
    signal: float = 1.0

    def draw(self, rng):
        weights = self.signal * np.array([1, 1, 0.5])
        blocks, y = blocks_and_target(rng, self.n_rows, weights)
        groups = None
        if self.n_groups:
            shares = rng.lognormal(size=self.n_groups)
            groups = rng.choice(self.n_groups, self.n_rows, p=shares / shares.sum())
            # Each group has its own level, and its own slope on each block.
            slopes = 0.5 * rng.normal(size=(3, self.n_groups))[:, groups]
            y += (slopes * blocks.sum(axis=2)).sum(axis=0) / WIDTH**0.5
            y += rng.normal(size=self.n_groups)[groups]
        if self.positives:
            y = y > norm.isf(self.positives) * np.sqrt(1 + weights @ weights)
        return np.hstack(blocks), y, groups


@dataclass(frozen=True)
class ManyModels:
    """`n_equal` equal ridge models, then one that is better than them."""

    label: str
    n_equal: int
    best_weight: float
    copies: str | None = None

    def draw(self, rng):
        n_rows = 200
        n_blocks = 2 if self.copies else self.n_equal
        weights = np.array([1.0] * n_blocks + [self.best_weight])
        blocks, y = blocks_and_target(rng, n_rows, weights)
        if self.copies:
            # Every model sees its block through noise of the same distribution.
            noise = rng.normal(size=(self.n_equal + 1, n_rows, WIDTH))
            n_copies = self.n_equal - 1
            if self.copies == "dial":
                angles = np.linspace(0, 0.2, n_copies)[:, None, None]
                noise[:n_copies] = np.cos(angles) * noise[0] + np.sin(angles) * noise[1]
            blocks = blocks[[0] * n_copies + [1, 2]] + 0.1 * noise
        return np.hstack(blocks), y


UNSTRATIFIED = ShuffleSplit(30, test_size=0.2, random_state=0)

TWO_MODELS = [
    TwoModels("ridge", ridge),
    TwoModels("ridge, 50 rows", ridge, n_rows=50),
    TwoModels("ridge, 1,000 rows", ridge, n_rows=1000),
    TwoModels(
        "ridge, 100 splits",
        ridge,
        cv=ShuffleSplit(100, test_size=0.2, random_state=0),
    ),
    TwoModels("ridge, 5-fold", ridge, cv=KFold(5)),
    TwoModels(
        "ridge, 3 x 10-fold",
        ridge,
        cv=RepeatedKFold(n_splits=10, n_repeats=3, random_state=0),
    ),
    TwoModels("ridge, 25 uneven groups", ridge, n_rows=400, n_groups=25),
    TwoModels("ridge, 10 uneven groups", ridge, n_rows=400, n_groups=10),
    TwoModels("regression tree", regression_tree),
    TwoModels("LDA", lda, accuracy, positives=0.5),
    TwoModels("LDA, no signal", lda, accuracy, positives=0.5, signal=0),
    TwoModels("LDA, 10% positives", lda, accuracy, positives=0.1),
    TwoModels("LDA, 10% positives, AUC", lda, roc_auc, positives=0.1),
    TwoModels(
        "classification tree",
        classification_tree,
        accuracy,
        positives=0.5,
    ),
    TwoModels("1-nearest neighbour", nearest_neighbour, accuracy, positives=0.5),
    TwoModels(
        "1-nearest neighbour, unstratified",
        nearest_neighbour,
        accuracy,
        positives=0.5,
        cv=UNSTRATIFIED,
    ),
]
MANY_MODELS = [
    ManyModels("6 unrelated", 6, 1.9),
    ManyModels("19 copies on a dial + 1, small gap", 20, 1.4, "dial"),
    ManyModels("19 copies on a dial + 1, large gap", 20, 1.7, "dial"),
    ManyModels("19 jittered copies + 1, large gap", 20, 1.7, "jitter"),
]
