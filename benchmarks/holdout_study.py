"""The tests on one test set: false claims, and the power that `plan` promises.

Two models see the same signal through their own noise, so they are exactly equal.
"""

from dataclasses import dataclass

import numpy as np
from printing import print_table
from scipy import signal, special
from simulation import ALPHA, rate, simulate

from foldwise import compare_predictions

METRICS = {
    "labels": ["accuracy", "balanced_accuracy", "precision", "recall", "f1"],
    "probabilities": ["roc_auc", "neg_log_loss", "neg_brier_score"],
    "three classes": ["f1_macro"],
    "numbers": [
        "neg_mean_squared_error",
        "neg_mean_absolute_error",
        "neg_root_mean_squared_error",
        "r2",
    ],
}


@dataclass(frozen=True)
class Rows:
    label: str
    n_rows: int = 500
    n_groups: int | None = None
    threshold: float = 0.0
    memory: float = 0.0
    horizon: object = None

    def draw(self, rng, noise=(1, 1)):
        """Return the groups, and each kind of target with two models' predictions."""
        draws, groups = rng.normal(size=(4, self.n_rows + 100)), None
        draws = signal.lfilter([np.sqrt(1 - self.memory**2)], [1, -self.memory], draws)[
            :, 100:
        ]
        if self.n_groups:
            shares = rng.gamma(4, size=self.n_groups)
            groups = rng.choice(self.n_groups, self.n_rows, p=shares / shares.sum())
            draws = (
                np.sqrt(0.7) * draws
                + np.sqrt(0.3) * rng.normal(size=(4, self.n_groups))[:, groups]
            )
        y = draws[0] + 0.5 * draws[1]
        guesses = draws[0] + 0.6 * np.array(noise)[:, None] * draws[2:]
        is_positive = (y > self.threshold).astype(int)
        return groups, {
            "labels": (is_positive, (guesses > self.threshold).astype(int)),
            "probabilities": (
                is_positive,
                special.expit(1.5 * (guesses - self.threshold)),
            ),
            "three classes": tuple(
                np.digitize(v, [-0.5, 0.5 + self.threshold]) for v in (y, guesses)
            ),
            "numbers": (y, guesses),
        }


SCENARIOS = [
    Rows("500 rows"),
    Rows("40 groups", n_groups=40),
    Rows("50 rows", n_rows=50),
    Rows("4% positives", threshold=1.96),
    Rows("in time, ignored", memory=0.8),
    Rows('in time, "auto"', memory=0.8, horizon="auto"),
]


def compare(data, scoring, **options):
    y, guesses = data
    return compare_predictions(
        dict(zip("ab", guesses, strict=True)), y, scoring=scoring, **options
    )


def null_trial(rows, rng):
    groups, kinds = rows.draw(rng)
    record = {}
    for kind, metrics in METRICS.items():
        result = compare(kinds[kind], metrics, groups=groups, horizon=rows.horizon)
        record |= {
            m: result.for_metric(m).ranking[1].p_vs_best < ALPHA for m in metrics
        }
    return record


@dataclass(frozen=True)
class Planned:
    """A pilot of 500 rows plans for the true difference, and a new test set follows."""

    label: str
    kind: str
    noise = (1, 1.3)

    def result(self, rng, n_rows):
        return compare(Rows("", n_rows).draw(rng, self.noise)[1][self.kind], self.label)


def power_trial(planned, rng, difference):
    n_rows = planned.result(rng, 500).plan("a", "b", difference=difference).n_rows
    return {"rows": n_rows, "found": planned.result(rng, n_rows).pairs[0].winner == "a"}


def power_row(planned, n_sets):
    difference = planned.result(np.random.default_rng(0), 2_000_000).pairs[0].difference
    run = simulate(lambda p, rng: power_trial(p, rng, difference), planned, n_sets)
    return {
        "metric": planned.label,
        "rows": f"{np.median(run['rows']):,.0f}",
        "power": rate(run["found"]),
    }


def report(only, n_sets):
    runs = {
        s.label: simulate(null_trial, s, n_sets) for s in SCENARIOS if only in s.label
    }
    print_table(
        "False claims between two equal models, %",
        (
            {"metric": metric}
            | {label: f"{100 * run[metric].mean():.1f}" for label, run in runs.items()}
            for metrics in METRICS.values()
            for metric in metrics
        ),
    )
    plans = [
        Planned("accuracy", "labels"),
        Planned("f1", "labels"),
        Planned("roc_auc", "probabilities"),
        Planned("neg_mean_squared_error", "numbers"),
    ]
    print_table(
        "Power with the rows that plan asks for 80%",
        (power_row(p, n_sets // 2) for p in plans if only in p.label),
    )
