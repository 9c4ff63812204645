"""One model with and without a feature: power beside false claims.

A base model gains a useful, a weak or a useless feature. A twin gains another feature
that is exactly as good as one of those, so any claim between them is false. For the
other pairs the truth is the mean estimate, and a false claim names the wrong winner.
The oracle is a z-test that knows the standard deviation of the estimates.

To see an earlier release beside this one, put its source on PYTHONPATH.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import real_data
from learners import boosting, logistic, neighbours, ridge
from predictions_study import median_error
from printing import print_table
from simulation import simulate
from sklearn.metrics import make_scorer
from sklearn.model_selection import GroupShuffleSplit, RepeatedKFold, ShuffleSplit
from workloads import PROFIT

from foldwise import compare_predictions

N_ROWS = 400
FEATURES = ("useful", "weak", "useless", "twin")
MAE = "neg_mean_absolute_error"


def shuffled(n_splits=30, test_size=0.2):
    return ShuffleSplit(n_splits, test_size=test_size, random_state=0)


def generated(rng, has_classes=False, n_groups=None):
    """Return the base features, those in FEATURES, and the target."""
    X = rng.normal(size=(N_ROWS, 9))
    noise = rng.normal(size=N_ROWS)
    if n_groups:  # Half of each variance is the group's.
        groups = np.arange(N_ROWS) % n_groups
        X = (X + rng.normal(size=(n_groups, 9))[groups]) / np.sqrt(2)
        noise = (noise + rng.normal(size=n_groups)[groups]) / np.sqrt(2)
    slope = 0.4 if has_classes else 0.25
    y = X @ [*[0.4] * 5, slope, slope / 2, 0, slope] + noise
    return X[:, :5], X[:, 5:], (y > 0.5).astype(int) if has_classes else y


@cache
def features_by_strength(load):
    """Return the columns whose partial t in N_ROWS rows is nearest to 5 and to 2.5."""
    X, y = load()
    inverse = np.linalg.pinv(X.T @ X)
    slopes = inverse @ X.T @ (y - y.mean())
    t = (
        abs(slopes)
        / np.std(y - X @ slopes)
        / np.sqrt(np.diag(inverse) * len(y) / N_ROWS)
    )
    useful = np.argmin(abs(t - 5))
    return [useful, next(i for i in np.argsort(abs(t - 2.5)) if i != useful)]


def real(load, rng):
    """The useless feature and its twin are noise."""
    (X, y), added = load(), features_by_strength(load)
    rows, noise = rng.integers(len(y), size=N_ROWS), rng.normal(size=(N_ROWS, 2))
    return np.delete(X[rows], added, 1), np.c_[X[rows][:, added], noise], y[rows]


@dataclass(frozen=True)
class Case:
    label: str
    learner: Callable
    draw: Callable
    scoring: object = MAE
    cv: object = None
    twin_of: str = "useful"
    reads_labels: bool = False
    design: str = ""

    def predictions(self, rng):
        base, added, y = self.draw(rng)
        groups = np.arange(N_ROWS) % 50 if self.design == "groups" else None
        splits = list((self.cv or shuffled()).split(base, y, groups))
        features = {"base": base}
        features |= {name: np.c_[base, added[:, i]] for i, name in enumerate(FEATURES)}
        predictions = {
            name: np.hstack([self.learner(X[a], y[a])(X[b]) for a, b in splits])
            for name, X in features.items()
        }
        if self.reads_labels:
            predictions = {name: 1 * (own > 0) for name, own in predictions.items()}
        rows = np.hstack([test for _, test in splits])
        folds = np.repeat(range(len(splits)), [len(test) for _, test in splits])
        options = {
            "groups": {"groups": rows % 50},
            "weights": {"sample_weight": rng.lognormal(size=N_ROWS)[rows]},
            "pooled": {"pooled": True},
            "subgroups": {"by": rows % 4 == 0},
        }.get(self.design, {})
        return predictions, y[rows], {"folds": folds, "rows": rows, **options}


def tests_of(case, result, a, b):
    """Return the default's test of a minus b, and the corrected t-test's if any."""
    if case.design == "subgroups":  # The level with a quarter of the rows.
        rows = result.with_options(reference=b).subgroups.rows
        return [next(row for row in rows if (row.level, row.a) == ("True", a))] * 2
    if case.design == "pooled":
        return [result.pair(a, b)] * 2
    return [result.pair(a, b), result.with_options(method="corrected").pair(a, b)]


def trial(case, rng):
    predictions, y, options = case.predictions(rng)
    result = compare_predictions(
        predictions, y, scoring=case.scoring, adjust="none", **options
    )
    record = {}
    for a in FEATURES:
        tests = tests_of(case, result, a, case.twin_of if a == "twin" else "base")
        record[a] = [(test.difference, test.ci_low, test.ci_high) for test in tests]
    own = result.interval("base")
    return record | {"own": [(own.estimate, own.ci_low, own.ci_high)] * 2}


def rates(records, truth=None):
    """Return both tests' power, false claims and misses, and the oracle's power."""
    estimates, low, high = records.T
    truth = estimates.mean() if truth is None else truth
    side = 1 * (low > 0) - (high < 0)
    is_true = side * np.sign(truth) > 0
    events = is_true, (side != 0) & ~is_true, (low > truth) | (high < truth)
    oracle = np.mean(estimates[0] * np.sign(truth) > 1.96 * estimates[0].std())
    return *(100 * np.mean(events, axis=2)), 100 * oracle


def both(case, figures, spec):
    """Format the two tests' figures. Pooled scores have no corrected t-test."""
    default, corrected = (format(figure, spec) for figure in figures)
    return f"{default}, {'-' if case.design in ('pooled', 'subgroups') else corrected}"


def row(case, n_sets):
    run = simulate(trial, case, n_sets)
    found = {name: rates(run[name], 0 if name == "twin" else None) for name in run}
    cells = {"case": case.label}
    for name in ("useful", "weak"):
        power, _, _, oracle = found[name]
        cells[f"power, {name}"] = f"{both(case, power, '.0f')}, {oracle:.0f}"
    for title, place in (("false claims", 1), ("misses", 2)):
        worst = np.max([found[name][place] for name in FEATURES], axis=0)
        cells[title] = both(case, worst, ".1f")
    return cells | {"misses, one model": f"{found['own'][2][0]:.1f}"}


def on_real_data(label, learner, load, scoring=MAE):
    return Case(label, learner, partial(real, load), scoring, twin_of="useless")


CLASSES = partial(generated, has_classes=True)
RIDGE = Case("ridge", ridge, generated)
LOGISTIC = Case("logistic, AUC", logistic, CLASSES, "roc_auc")
LABELS = Case("logistic, accuracy", logistic, CLASSES, "accuracy", reads_labels=True)
NEIGHBOURS = Case("neighbours", neighbours, generated)
ABLATIONS = [
    RIDGE,
    LOGISTIC,
    LABELS,
    Case("boosting", boosting, generated),
    on_real_data("ridge, wages", ridge, real_data.wages),
    on_real_data("logistic, AUC, credit", logistic, real_data.credit, "roc_auc"),
    on_real_data("boosting, computers", boosting, real_data.computers),
]
DESIGNS = {
    "6 x 5 folds": {"cv": RepeatedKFold(n_splits=5, n_repeats=6, random_state=0)},
    "3 x 10 folds": {"cv": RepeatedKFold(n_splits=10, n_repeats=3, random_state=0)},
    "test size 0.1": {"cv": shuffled(test_size=0.1)},
    "test size 0.5": {"cv": shuffled(test_size=0.5)},
    "50 groups": {
        "cv": GroupShuffleSplit(30, test_size=0.2, random_state=0),
        "draw": partial(generated, n_groups=50),
        "design": "groups",
    },
    **{name: {"design": name} for name in ("weights", "pooled", "subgroups")},
}
VARIANTS = [
    *(
        replace(case, label=f"{case.label}, {name}", **changes)
        for name, changes in DESIGNS.items()
        for case in (RIDGE, NEIGHBOURS)
    ),
    replace(LOGISTIC, label="logistic, AUC, pooled", design="pooled"),
    replace(LABELS, label="logistic, profit", scoring=PROFIT),
    replace(
        RIDGE,
        label="ridge, median error",
        scoring=make_scorer(median_error, greater_is_better=False),
    ),
]


def report(only, n_sets):
    for title, cases in (("Ablations", ABLATIONS), ("Other designs", VARIANTS)):
        print_table(
            f"{title}, %. Each cell has the default, the corrected t-test, and for "
            "power the oracle. False claims and misses are those of the worst pair.",
            (row(case, n_sets) for case in cases if only in f"{title}: {case.label}"),
        )
