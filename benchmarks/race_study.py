"""Whether a race calls equal models worse more often than the full run does.

The race is replayed on recorded scores, so that both see the very same ones.
"""

from dataclasses import dataclass

import numpy as np
from learners import WIDTH, nearest_neighbour, regression_tree, ridge
from printing import print_table
from simulation import ALPHA, simulate
from sklearn.model_selection import ShuffleSplit

from foldwise._stats.methods.corrected import CorrectedT
from foldwise._stats.racing import FIRST_LOOK, StoppingRule
from foldwise._stats.rounding import EPS
from foldwise._stats.standings import Standings

N_SPLITS, R_BAR, N_MODELS = 30, 0.25, 80


def replay(scores):
    """Return the scores of shape (models, splits) that a race would have made."""
    rule, live = StoppingRule(*scores.shape, R_BAR, ALPHA), np.arange(len(scores))
    raced = scores.copy()
    for m in range(FIRST_LOOK, scores.shape[1]):
        _, stops = rule.stops(scores[live, :m], EPS, None, np.ones(len(live), bool))
        raced[live[stops], m:] = np.nan
        live = live[~stops]
    while len(
        ahead := Standings(raced, np.isfinite(raced).sum(axis=1)).stopped_ahead()
    ):
        raced[ahead] = scores[ahead]
    return raced


def winner(scores):
    return np.nanargmax(scores.mean(axis=1))


def are_worse(scores):
    k = len(scores)
    test = CorrectedT(scores, np.full(N_SPLITS, R_BAR), EPS)
    gaps = test.differences(np.arange(k), np.full(k, winner(scores)))
    return (gaps.p_value("two-sided") * (k - 1) < ALPHA) & (gaps.mean < 0)


@dataclass(frozen=True)
class Equals:
    label: str
    learner: object = None

    def scores(self, rng):
        if self.learner is None:  # Splits that correlate as the corrected test assumes.
            return rng.normal(size=(N_MODELS, N_SPLITS)) + np.sqrt(R_BAR) * rng.normal(
                size=(N_MODELS, 1)
            )
        signal = rng.normal(size=(200, WIDTH))
        y = signal.sum(axis=1) + rng.normal(size=200)
        views = signal + rng.normal(size=(N_MODELS, 200, WIDTH))
        splits = list(ShuffleSplit(N_SPLITS, test_size=0.2, random_state=0).split(y))
        return np.array(
            [
                [
                    -np.mean((self.learner(X[a], y[a])(X[b]) - y[b]) ** 2)
                    for a, b in splits
                ]
                for X in views
            ]
        )


def trial(equals, rng):
    scores, record = equals.scores(rng), {}
    for k in (2, 6, 20, 80):
        fields = scores[: N_MODELS // k * k].reshape(-1, k, N_SPLITS)[:20]
        record[k] = np.mean(
            [(are_worse(replay(f)), are_worse(f)) for f in fields], axis=(0, 2)
        )
    return record


def row(equals, n_sets):
    run = simulate(trial, equals, n_sets)
    rates = {k: 100 * found.mean(axis=0) for k, found in run.items()}
    return {"models": equals.label} | {
        f"among {k}": f"{raced:.1f}, {full:.1f}" for k, (raced, full) in rates.items()
    }


def report(only, n_sets):
    scenarios = [
        Equals("normal scores"),
        Equals("ridge", ridge),
        Equals("1-nearest neighbour", nearest_neighbour),
        Equals("regression tree", regression_tree),
    ]
    print_table(
        "How often a given one of equal models is called worse, %: raced, full run",
        (row(equals, n_sets) for equals in scenarios if only in equals.label),
    )
