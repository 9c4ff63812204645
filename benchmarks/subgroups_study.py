"""False claims between equal models, in subgroups and over training runs."""

import warnings
from dataclasses import dataclass

import numpy as np
from printing import print_table
from simulation import ALPHA, rate, simulate
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

from foldwise import Runs, compare_items, compare_predictions

N_LEVELS = 20


def compare(scoring, quality, y, **options):
    """Compare two models, each given as the quality of its runs on each row."""
    if scoring == "roc_auc":
        runs = {name: Runs(own * (2 * y - 1)) for name, own in quality.items()}
        return compare_predictions(runs, y, scoring=scoring, **options)
    runs = {
        n: Runs(own > 0 if scoring == "accuracy" else own) for n, own in quality.items()
    }
    return compare_items(runs, **options)


@dataclass(frozen=True)
class Subgroups:
    label: str
    scoring: str
    is_uneven: bool = False
    n_groups: int = 0
    unit: str = "groups"
    n_runs: int = 1

    def trial(self, rng):
        n, options = 2000, {}
        shares = 0.8 ** np.arange(N_LEVELS) if self.is_uneven else np.ones(N_LEVELS)
        by = rng.choice(N_LEVELS, n, p=shares / shares.sum())
        quality = (
            0.8 + 0.7 * rng.normal(size=n) + 0.7 * rng.normal(size=(2, self.n_runs, n))
        )
        if self.n_runs > 1:
            quality += 0.1 * rng.normal(size=(2, self.n_runs, 1))
        if self.n_groups:
            options[self.unit] = groups = rng.integers(self.n_groups, size=n)
            quality += 0.4 * rng.normal(size=(2, 1, self.n_groups))[..., groups]
        y = rng.random(n) < 0.3
        found = compare(
            self.scoring, dict(enumerate(quality)), y, by=by, **options
        ).subgroups
        return {
            "any claim": any(row.significant for row in found.rows),
            "varies": found.varies["by"] < ALPHA,
        }


@dataclass(frozen=True)
class Trained:
    label: str
    scoring: str
    n_runs: int
    runs_dominate: bool
    has_groups: bool = False

    def trial(self, rng):
        return {"claim": self.result(rng).pairs[0].significant}

    def result(self, rng):
        n, (of_runs, of_rows) = 1000, (0.2, 0.1) if self.runs_dominate else (0.01, 0.7)
        groups = np.arange(n) // 20 if self.has_groups else np.arange(n)
        quality = (
            0.8 + 0.7 * rng.normal(size=n) + 0.4 * rng.normal(size=(2, self.n_runs, n))
        )
        quality += of_runs * rng.normal(size=(2, self.n_runs, 1))
        quality += of_rows * rng.normal(size=(2, 1, n))[..., groups]
        options = {"groups": groups} if self.has_groups else {}
        return compare(
            self.scoring, dict(enumerate(quality)), rng.random(n) < 0.3, **options
        )


def networks(n_sets, n_networks=120):
    """Draw both methods' runs from a pool of networks that differ only in the seed."""
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X[order] / 16, y[order]
    with warnings.catch_warnings(action="ignore"):
        models = (
            MLPClassifier(16, max_iter=40, learning_rate_init=0.005, random_state=s)
            for s in range(n_networks)
        )
        right = np.array(
            [m.fit(X[:500], y[:500]).predict(X[500:]) == y[500:] for m in models]
        )
    for n_runs in (1, 3, 5, 10):

        def trial(_, rng, n_runs=n_runs):
            chosen = right[rng.permutation(n_networks)[: 2 * n_runs]]
            runs = {"a": Runs(chosen[:n_runs]), "b": Runs(chosen[n_runs:])}
            return {"claim": compare_items(runs).pairs[0].significant}

        found = simulate(trial, Trained("networks", "accuracy", n_runs, True), n_sets)
        yield {"runs": n_runs, "claim": rate(found["claim"])}


def rates(design, n_sets):
    found = simulate(type(design).trial, design, n_sets)
    return {"design": design.label} | {
        key: rate(events) for key, events in found.items()
    }


def report(only, n_sets):
    kinds = {
        "even": {},
        "uneven": {"is_uneven": True},
        "40 crossing groups": {"n_groups": 40},
    }
    subgroups = [
        Subgroups(f"{scoring}, {label}", scoring, **options)
        for scoring in ("grade", "accuracy", "roc_auc")
        for label, options in kinds.items()
    ]
    subgroups += [
        Subgroups("grade, uneven, 12 crossing groups", "grade", True, 12),
        Subgroups("grade, 40 crossing periods", "grade", False, 40, "time"),
        Subgroups("grade, 5 runs", "grade", n_runs=5),
    ]
    print_table(
        "False claims among 20 levels, %",
        (rates(d, n_sets) for d in subgroups if only in d.label),
    )
    trained = [
        Trained(
            f"{scoring}, {k} runs, {'runs' if dominate else 'rows'} "
            f"dominate{', groups' * groups}",
            scoring,
            k,
            dominate,
            groups,
        )
        for scoring, groups in (
            ("accuracy", False),
            ("accuracy", True),
            ("roc_auc", False),
        )
        for k in (3, 5, 10)
        for dominate in (True, False)
    ]
    print_table(
        "False claims over training runs, %",
        (rates(d, n_sets) for d in trained if only in d.label),
    )
    if only in "networks":
        print_table("False claims between networks on the digits, %", networks(n_sets))
