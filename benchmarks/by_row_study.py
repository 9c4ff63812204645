"""The corrected t, the by-row test and sharp-cv, on scikit-learn's own learners.

A cell is a population, a metric, and a pair of models or one model. Twins are one
learner on exchangeable features, so their true difference is 0. For the others, the
truth is the mean estimate over all the samples.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
import real_data
from printing import print_table
from scenarios import blocks_and_target
from scipy import stats
from sharp_cv import sharp_cross_val_test
from simulation import ALPHA, simulate
from sklearn import ensemble, linear_model, neighbors, tree
from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from foldwise import PerModel, compare_estimators

SMALL = {"random_state": 0, "n_estimators": 10}
BOOSTED = SMALL | {"learning_rate": 0.3, "max_depth": 2}
LEARNERS = {
    "linear": (linear_model.LogisticRegression(), linear_model.Ridge()),
    "neighbours": (
        neighbors.KNeighborsClassifier(10),
        neighbors.KNeighborsRegressor(10),
    ),
    "30 neighbours": (
        neighbors.KNeighborsClassifier(30),
        neighbors.KNeighborsRegressor(30),
    ),
    "tree": (
        tree.DecisionTreeClassifier(random_state=0),
        tree.DecisionTreeRegressor(random_state=0),
    ),
    "forest": (
        ensemble.RandomForestClassifier(**SMALL, min_samples_leaf=3),
        ensemble.RandomForestRegressor(**SMALL, min_samples_leaf=3),
    ),
    "boosting": (
        ensemble.GradientBoostingClassifier(**BOOSTED),
        ensemble.GradientBoostingRegressor(**BOOSTED),
    ),
}
QUICK, ENSEMBLES = ("linear", "neighbours", "tree"), ("forest", "boosting")


def profit(model, X, y):
    """A custom metric: a missed positive costs five times a false alarm."""
    alarms = model.predict_proba(X)[:, 1] > 0.25
    return -np.mean(5 * (~alarms & (y == 1)) + (alarms & (y == 0)))


CLASSES = {"AUC": "roc_auc", "accuracy": "accuracy"}
NUMBERS = {"MSE": "neg_mean_squared_error", "MAE": "neg_mean_absolute_error"}


def synthetic(rng, n_rows, positives=None, n_groups=None):
    blocks, y = blocks_and_target(rng, n_rows, np.ones(2))
    groups = None
    if n_groups:
        shares = rng.gamma(4, size=n_groups)
        groups = rng.choice(n_groups, n_rows, p=shares / shares.sum())
        slopes = 0.25 * rng.normal(size=(2, n_groups))[:, groups]
        y += (slopes * blocks.sum(axis=2)).sum(axis=0) + rng.normal(size=n_groups)[
            groups
        ]
    if positives:
        y = (y > stats.norm.isf(positives) * np.sqrt(3)).astype(int)
    return blocks, y, groups


def patients(rng, n_rows):
    """Eight visits each. The features give the patient away."""
    groups = np.arange(n_rows) // 8
    traits = rng.normal(size=(n_rows // 8, 6))[groups]
    X = traits[:, :5] + 0.5 * rng.normal(size=(n_rows, 5))
    y = X[:, 0] + np.abs(X[:, 1]) + 0.7 * traits[:, 5] + 0.5 * rng.normal(size=n_rows)
    return [X], y, groups


def resampled(load, rng, n_rows):
    X, y = load()
    rows = rng.integers(len(y), size=n_rows)
    return [X[rows]], y[rows], None


def resampled_people(load, rng, n_people):
    X, y, people = load()
    rows = [
        np.flatnonzero(people == p) for p in rng.choice(np.unique(people), n_people)
    ]
    chosen = np.concatenate(rows)
    return [X[chosen]], y[chosen], np.repeat(range(n_people), list(map(len, rows)))


@dataclass(frozen=True)
class Population:
    label: str
    draw: object
    n_rows: int
    scoring: dict
    learners: tuple
    twins: tuple = ()
    sharp: str | None = None  # The twins that sharp-cv tests, on the first metric.


# No constant was chosen with the unseen populations in view.
POPULATIONS = [
    Population(
        "two classes, 200",
        partial(synthetic, positives=0.5),
        200,
        CLASSES,
        QUICK[:2] + ENSEMBLES,
        QUICK[:2],
        "neighbours",
    ),
    Population(
        "credit, 200",
        partial(resampled, real_data.credit),
        200,
        CLASSES,
        ("linear", *ENSEMBLES),
    ),
    Population(
        "wages, 200",
        partial(resampled, real_data.wages),
        200,
        NUMBERS,
        ("linear", "tree", *ENSEMBLES),
    ),
    Population(
        "10% positives, 200",
        partial(synthetic, positives=0.1),
        200,
        CLASSES,
        QUICK[:2],
        QUICK[:1],
        "linear",
    ),
    Population(
        "40 groups, 400",
        partial(synthetic, n_groups=40),
        400,
        NUMBERS,
        QUICK,
        QUICK[:2],
    ),
    Population(
        "numbers, 1,000", synthetic, 1000, NUMBERS, QUICK[:2], QUICK[:2], "linear"
    ),
    Population(
        "custom metric on credit, 200",
        partial(resampled, real_data.credit),
        200,
        {"profit": profit},
        QUICK[:2],
    ),
    Population(
        "churn, 1,000", partial(resampled, real_data.churn), 1000, CLASSES, ENSEMBLES
    ),
    Population(
        "30 groups, two classes, 300",
        partial(synthetic, positives=0.4, n_groups=30),
        300,
        CLASSES,
        ("linear", "tree"),
    ),
    Population(
        "unseen: concrete, 200",
        partial(resampled, real_data.concrete),
        200,
        NUMBERS,
        QUICK,
    ),
    Population(
        "unseen: churn, 200",
        partial(resampled, real_data.churn),
        200,
        CLASSES,
        ("linear", "tree"),
    ),
    Population(
        "60 groups, 1,000",
        partial(synthetic, n_groups=60),
        1000,
        NUMBERS,
        ("linear", "tree"),
    ),
    Population("unseen: 50 patients, 400", patients, 400, NUMBERS, QUICK),
]
# These serve as a check on real data, and are summed up apart from the others.
CHECKS = [
    Population(
        f"check: {label}", partial(draw, load), n, NUMBERS, (*QUICK, "30 neighbours")
    )
    for label, draw, load, n in (
        ("doctor visits, 100 patients", resampled_people, real_data.doctor_visits, 100),
        ("wages, 50 men", resampled_people, real_data.young_wages, 50),
        ("computers, 200", resampled, real_data.computers, 200),
    )
]


def trial(population, rng):
    blocks, y, groups = population.draw(rng, population.n_rows)
    kind = int(y.dtype.kind == "f")
    features = dict.fromkeys(population.learners, blocks[0])
    features |= {f"{name} twin": blocks[-1] for name in population.twins}
    models = {name: LEARNERS[name.removesuffix(" twin")][kind] for name in features}
    run = compare_estimators(
        models,
        PerModel(features),
        y,
        groups=groups,
        scoring=population.scoring,
        method="by-row",
    )
    record = {}
    for metric in run.metrics:
        result = run.for_metric(metric)
        for method in ("corrected", "by-row"):
            for pair in result.with_options(method=method).pairs:
                if "twin" not in pair.a + pair.b or pair.b == f"{pair.a} twin":
                    record[metric, pair.a, pair.b, method] = (
                        pair.difference,
                        pair.ci_low,
                        pair.ci_high,
                    )
        for name in population.learners:
            own = result.interval(name)
            record[metric, name, None, "by-row"] = own.estimate, own.ci_low, own.ci_high
            record[metric, name, None, "corrected"] = corrected_interval(result, name)
    if name := population.sharp:
        metric, scoring = next(iter(population.scoring.items()))
        found = sharp_interval(models[name], blocks, y, scoring, kind)
        record[metric, name, f"{name} twin", "sharp-cv"] = found
    return record


def corrected_interval(result, name):
    """The interval for one model that foldwise declines to give."""
    scores = result.scores[name]
    error = scores.std(ddof=1) * np.sqrt(1 / len(scores) + result.r_bar)
    reach = stats.t.isf(ALPHA / 2, len(scores) - 1) * error
    return scores.mean(), scores.mean() - reach, scores.mean() + reach


def sharp_interval(learner, blocks, y, scoring, is_regression):
    """sharp-cv with 30 repetitions, which is twice the fits of the other two."""
    width = blocks[0].shape[1]
    twins = [
        make_pipeline(
            FunctionTransformer(partial(np.take, indices=columns, axis=1)), learner
        )
        for columns in np.arange(2 * width).reshape(2, -1)
    ]
    cv = (ShuffleSplit if is_regression else StratifiedShuffleSplit)(30, test_size=0.2)
    found = sharp_cross_val_test(
        *twins, np.hstack(blocks), y, cv=cv, scoring=scoring, random_state=0
    )
    return found.mean_diff, found.ci_low, found.ci_high


def cells(label, run):
    """Yield each cell's share of misses and its mean width, by method."""
    found = defaultdict(dict)
    for (metric, a, b, method), records in run.items():
        estimate, low, high = records.T
        kind = (
            "one model"
            if b is None
            else "twins"
            if "twin" in b
            else "different learners"
        )
        truth = 0 if kind == "twins" else estimate.mean()
        misses = np.mean((low > truth) | (high < truth))
        found[kind, metric, a, b][method] = 100 * misses, np.mean(high - low)
    for (kind, metric, a, b), methods in found.items():
        models = a if kind != "different learners" else f"{a}, {b}"
        yield {
            "population": label,
            "metric": metric,
            "kind": kind,
            "models": models,
            **methods,
        }


def overview(kind, chosen):
    row = {"cells": f"{kind} ({len(chosen)})"}
    for method in ("corrected", "by-row"):
        misses = np.array([cell[method][0] for cell in chosen])
        row[method] = (
            f"{np.median(misses):.1f}, {misses.max():.1f}; {np.sum(misses > 7.5)}"
        )
    ratios = [cell["by-row"][1] / cell["corrected"][1] for cell in chosen]
    return row | {"by-row's width": f"{np.median(ratios):.2f}"}


def print_cells(found):
    methods = ("corrected", "by-row", "sharp-cv")
    print_table(
        "Misses of the 95% interval, %, and its width over the corrected t's",
        (
            {key: cell[key] for key in ("population", "metric", "kind", "models")}
            | {
                m: f"{cell[m][0]:.1f} ({cell[m][1] / cell['corrected'][1]:.2f})"
                if m in cell
                else ""
                for m in methods
            }
            for cell in found
        ),
    )
    kinds = {
        kind: [c for c in found if c["kind"] == kind]
        for kind in dict.fromkeys(c["kind"] for c in found)
    }
    kinds["forest against boosting"] = [
        c for c in found if c["models"] == "forest, boosting"
    ]
    kinds["unseen populations"] = [c for c in found if "unseen" in c["population"]]
    print_table(
        "Median and worst miss, %; cells over 7.5%",
        (
            overview(kind, chosen)
            for kind, chosen in (kinds | {"all": found}).items()
            if chosen
        ),
    )


def report(only, n_sets):
    for populations in (POPULATIONS, CHECKS):
        if chosen := [p for p in populations if only in p.label]:
            print_cells(
                [
                    cell
                    for p in chosen
                    for cell in cells(p.label, simulate(trial, p, n_sets))
                ]
            )
