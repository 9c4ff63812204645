"""Subgroups on splits: false claims between equal models, and the intervals' misses.

Equal models see the same signal through their own noise. For the intervals, the second
model sees further noise in every other level. The truth is each level's difference on
new rows, averaged over the samples, for models trained on as many rows as a split has.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from learners import WIDTH, OnBlock, lda, nearest_neighbour, ridge
from predictions_study import Labelling
from printing import print_table
from simulation import ALPHA, rate, simulate
from sklearn.metrics import get_scorer
from sklearn.model_selection import TimeSeriesSplit

from foldwise import compare_estimators

N_NEW_ROWS = 4000
MAE = "neg_mean_absolute_error"


@dataclass(frozen=True)
class Levels:
    """With groups, `nested` says whether all of a group's rows have the same level."""

    label: str
    learner: Any
    scoring: str
    n_levels: int
    level_size: int
    positives: float = 0
    group_size: int = 0
    nested: bool = False
    is_skewed: bool = False
    in_time: bool = False

    def draw(self, rng, n, extra_noise):
        size = self.group_size or 1
        groups = np.arange(n) // size
        by = (groups if self.nested else rng.permutation(n)) % self.n_levels
        if self.positives:
            y = rng.random(n) < self.positives
            signal = 0.7 * y
        else:
            signal = rng.normal(size=n)
            y = signal + rng.normal(size=n) + 0.5 * (by % 2)
            y = np.exp(0.7 * y) if self.is_skewed else y
        noise = rng.normal(size=(n, 2 * WIDTH))
        if self.group_size:
            noise = (noise + rng.normal(size=(n, 2 * WIDTH))[groups]) / np.sqrt(2)
        if self.in_time:  # The noise persists over ten rows.
            noise = (noise + rng.normal(size=(n, 2 * WIDTH))[groups // 10]) / np.sqrt(2)
        noise[by % 2 == 0, WIDTH:] *= 1 + extra_noise
        return signal[:, None] + noise, y, by, groups if self.group_size else None

    def models(self):
        kind = Labelling if self.positives else OnBlock
        return {str(i): kind(self.learner, i, bool(self.positives)) for i in (0, 1)}

    def subgroups(self, X, y, by, groups, cv, **options):
        options |= {"scoring": self.scoring, "by": by, "groups": groups, "cv": cv}
        return compare_estimators(
            self.models(), X, y, reference="1", **options
        ).subgroups

    @property
    def designs(self):
        if self.in_time:
            return {"5 splits in time": TimeSeriesSplit(5)}
        return {"30 splits": None, "5 folds": 5}


SCENARIOS = [
    Levels("ridge, MAE, 2 levels of 100", ridge, MAE, 2, 100),
    Levels("ridge, MAE, 20 levels of 20", ridge, MAE, 20, 20),
    Levels("ridge, R2, skewed, 5 levels of 40", ridge, "r2", 5, 40, is_skewed=True),
    Levels("nearest neighbour, MAE, 2 levels of 100", nearest_neighbour, MAE, 2, 100),
    Levels("nearest neighbour, MAE, 10 levels of 20", nearest_neighbour, MAE, 10, 20),
    Levels("LDA, accuracy, 20 levels of 20", lda, "accuracy", 20, 20, 0.5),
    Levels("LDA, AUC, 10% positives, 4 levels of 100", lda, "roc_auc", 4, 100, 0.1),
    Levels("LDA, F1, 15% positives, 10 levels of 40", lda, "f1", 10, 40, 0.15),
    Levels("ridge, 40 groups across 5 levels", ridge, MAE, 5, 60, group_size=8),
    Levels(
        "ridge, 4 levels of 12 groups", ridge, MAE, 4, 60, group_size=5, nested=True
    ),
    Levels("ridge, in time, 5 levels of 120", ridge, MAE, 5, 120, in_time=True),
]


def equal_trial(levels, rng):
    data = levels.draw(rng, levels.n_levels * levels.level_size, extra_noise=0)
    record = {}
    for design, cv in levels.designs.items():
        found = levels.subgroups(*data, cv)
        claims = any(row.significant for row in found.rows)
        record[design] = claims, found.varies["by"] < ALPHA
    return record


def unequal_trial(levels, rng):
    """Return each level's interval, and the true differences of one pair of fits."""
    n = levels.n_levels * levels.level_size
    X, y, *rest = levels.draw(rng, n, extra_noise=1)
    record = {}
    for design, cv in levels.designs.items():
        found = levels.subgroups(X, y, *rest, cv, adjust="none")
        numbers = [(r.ci_low, r.ci_high, r.difference) for r in found.rows]
        record[design] = np.array(numbers, dtype=float)
        record[design, "varies"] = found.varies["by"] < ALPHA
    n_train = n // 2 if levels.in_time else int(0.8 * n)
    fits = [m.fit(X[:n_train], y[:n_train]) for m in levels.models().values()]
    new_X, new_y, new_by, _ = levels.draw(rng, N_NEW_ROWS, extra_noise=1)
    scorer = get_scorer(levels.scoring)
    # All the even levels are alike, and so are all the odd ones.
    scores = [
        [scorer(fit, new_X[rows], new_y[rows]) for fit in fits]
        for rows in (new_by % 2 == 0, new_by % 2 == 1)
    ]
    record["truth"] = -np.diff(scores).ravel()[np.arange(levels.n_levels) % 2]
    return record


def rows(only, n_sets):
    for levels in (each for each in SCENARIOS if only in each.label):
        equal = simulate(equal_trial, levels, n_sets)
        unequal = simulate(unequal_trial, levels, n_sets)
        truth = unequal["truth"].mean(axis=0)
        for design in levels.designs:
            low, high, estimates = unequal[design].transpose(2, 0, 1)
            is_tested, is_missed = ~np.isnan(low), (truth < low) | (high < truth)
            errors = np.where(is_tested, estimates - truth, np.nan)
            biases = [
                np.nanmean(e) / np.nanstd(e) for e in (errors[:, ::2], errors[:, 1::2])
            ]
            yield {
                "case": levels.label,
                "design": design,
                "any false claim": rate(equal[design][:, 0]),
                "false varies": rate(equal[design][:, 1]),
                "misses": f"{100 * is_missed[is_tested].mean():.1f}",
                "worse bias / sd": f"{max(biases, key=abs):+.2f}",
                "untested": f"{100 * (~is_tested).mean():.0f}",
                "power of varies": rate(unequal[design, "varies"]),
            }


def report(only, n_sets):
    print_table("Subgroups on splits, %", rows(only, n_sets))
