"""The release gate: false passes at the margin, and power with the planned rows."""

from dataclasses import dataclass

import numpy as np
from holdout_study import Rows, compare
from learners import WIDTH, ridge
from printing import print_table
from simulation import rate, simulate
from sklearn.model_selection import ShuffleSplit

from foldwise import compare_scores


def passes(result):
    try:
        result.assert_noninferior("b")
    except AssertionError:
        return False
    return True


@dataclass(frozen=True)
class OnTestSet:
    """Model b has more noise than a, or as much."""

    label: str
    kind: str

    def result(self, rng, noise, margin=None, n_rows=500):
        data = Rows("", n_rows).draw(rng, (1, noise))[1][self.kind]
        return compare(data, self.label, reference="a", margin=margin)

    def true_loss(self):
        return (
            -self.result(np.random.default_rng(0), 1.3, n_rows=3_000_000)
            .pairs[0]
            .difference
        )


@dataclass(frozen=True)
class OnSplits:
    label: str = "ridge on 30 splits"

    def result(self, rng, noise, margin=None, n_rows=200):
        signal = rng.normal(size=(n_rows, WIDTH))
        y = signal.sum(axis=1) + rng.normal(size=n_rows)
        splits = list(ShuffleSplit(30, test_size=0.2, random_state=0).split(y))
        scores = {}
        for name, size in (("a", 1), ("b", noise)):
            X = signal + size * rng.normal(size=signal.shape)
            scores[name] = [
                -np.mean((ridge(X[a], y[a])(X[b]) - y[b]) ** 2) for a, b in splits
            ]
        sizes = {"n_train": len(splits[0][0]), "n_test": len(splits[0][1])}
        return compare_scores(
            scores, **sizes, greater_is_better=True, reference="a", margin=margin
        )

    def true_loss(self):
        rng = np.random.default_rng(0)
        return -np.mean(
            [self.result(rng, 1.3).pairs[0].difference for _ in range(2000)]
        )


def row(design, n_sets):
    margin = design.true_loss()

    def trial(design, rng):
        plan = design.result(rng, 1, margin).plan("b", "a", difference=0)
        return {
            "false": passes(design.result(rng, 1.3, margin)),
            "power": passes(design.result(rng, 1, margin, plan.n_rows_noninferior)),
        }

    run = simulate(trial, design, n_sets)
    return {
        "design": design.label,
        "passes at the margin": rate(run["false"]),
        "power": rate(run["power"]),
    }


def report(only, n_sets):
    designs = [
        OnTestSet("accuracy", "labels"),
        OnTestSet("f1", "labels"),
        OnTestSet("roc_auc", "probabilities"),
        OnTestSet("neg_mean_squared_error", "numbers"),
        OnSplits(),
    ]
    print_table(
        "The release gate, %", (row(d, n_sets) for d in designs if only in d.label)
    )
