"""The default, the corrected t-test and the by-row test, on scikit-learn's learners.

A case is a population, a design of splits, a metric, and a pair of models or one model.
Twins are one learner on exchangeable features, so their true difference is 0. For the
others, the truth is the mean estimate over all the samples.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial

import numpy as np
import real_data
from printing import print_table
from scenarios import blocks_and_target
from scipy import stats
from simulation import simulate
from sklearn import ensemble, linear_model, neighbors, tree

from foldwise import PerModel, compare_estimators

SMALL = {"random_state": 0, "n_estimators": 10}
BOOSTED = SMALL | {"learning_rate": 0.3, "max_depth": 2}
LEARNERS = {
    "linear": (linear_model.LogisticRegression(), linear_model.Ridge()),
    "neighbours": (
        neighbors.KNeighborsClassifier(10),
        neighbors.KNeighborsRegressor(10),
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
    has_twins: bool = False


def generated(label, n_rows, learners, **shape):
    scoring = CLASSES if "positives" in shape else NUMBERS
    return Population(
        label, partial(synthetic, **shape), n_rows, scoring, learners, True
    )


def real(label, load, n_rows, scoring, learners, draw=resampled):
    return Population(label, partial(draw, load), n_rows, scoring, learners)


NEAR, TREE = ("linear", "neighbours"), ("linear", "tree")
POPULATIONS = [
    generated("two classes, 200", 200, NEAR, positives=0.5),
    generated("10% positives, 200", 200, NEAR, positives=0.1),
    generated("40 groups, 400", 400, NEAR, n_groups=40),
    generated("numbers, 2,000", 2000, NEAR),
    generated("30 groups, two classes, 300", 300, TREE, positives=0.4, n_groups=30),
    Population("50 patients, 400", patients, 400, NUMBERS, NEAR),
    real("credit, 200", real_data.credit, 200, CLASSES, ("forest", "boosting")),
    real("wages, 200", real_data.wages, 200, NUMBERS, TREE),
    real("churn, 2,000", real_data.churn, 2000, CLASSES, TREE),
    real("concrete, 200", real_data.concrete, 200, NUMBERS, TREE),
    real("computers, 200", real_data.computers, 200, NUMBERS, NEAR),
    real("wages, 50 men", real_data.young_wages, 50, NUMBERS, TREE, resampled_people),
]
# A few patients hold most of the squared error, so these cases are summed up apart.
HEAVY_TAILS = [
    real(
        "doctor visits", real_data.doctor_visits, 100, NUMBERS, NEAR, resampled_people
    ),
    real("medical costs", real_data.medical_costs, 300, NUMBERS, NEAR),
]
DESIGNS = {"30 splits": None, "5 folds": 5, "10 folds": 10}
METHODS = ("auto", "corrected", "by-row")


def trial(population, rng):
    blocks, y, groups = population.draw(rng, population.n_rows)
    features = dict.fromkeys(population.learners, blocks[0])
    if population.has_twins:
        features |= {f"{name} twin": blocks[1] for name in population.learners}
    kind = int(y.dtype.kind == "f")
    models = {name: LEARNERS[name.removesuffix(" twin")][kind] for name in features}
    options = {"groups": groups, "scoring": population.scoring, "adjust": "none"}
    record = {}
    for design, cv in DESIGNS.items():
        run = compare_estimators(models, PerModel(features), y, cv=cv, **options)
        for metric in run.metrics:
            for case, numbers in outcomes(run.for_metric(metric), population.learners):
                record[design, metric, *case] = numbers
    return record


def outcomes(result, learners):
    """Yield each case's estimate and interval by each method, and any claim."""
    for method in METHODS:
        for pair in result.with_options(method=method).pairs:
            if "twin" not in pair.a + pair.b or pair.b == f"{pair.a} twin":
                numbers = pair.difference, pair.ci_low, pair.ci_high, pair.significant
                yield (pair.a, pair.b, method), numbers
    for name in learners:
        own = result.interval(name)
        yield (name, "", "by-row"), (own.estimate, own.ci_low, own.ci_high, False)


def cases(label, run):
    found = defaultdict(dict)
    for (design, metric, a, b, method), records in run.items():
        estimate, low, high, is_claimed = records.T
        truth = 0 if "twin" in b else estimate.mean()
        is_true = is_claimed * (estimate * truth > 0)
        found[design, metric, a, b][method] = {
            "misses": 100 * np.mean((low > truth) | (high < truth)),
            "width": np.median(high - low),
            "false claims": 100 * np.mean(is_claimed - is_true),
            "power": 100 * np.mean(is_true),
        }
    for (design, metric, a, b), methods in found.items():
        kind = "twins" if "twin" in b else "two learners" if b else "one model"
        name = f"{label}; {metric}; {a} {b}"
        yield {"case": name, "design": design, "kind": kind, **methods}


def overview(kind, design, chosen):
    def column(method, figure):
        return np.array([case[method][figure] for case in chosen if method in case])

    def typical_and_worst(values):
        return f"{np.median(values):.1f} ({values.max():.1f})" if len(values) else ""

    misses, widths = column("by-row", "misses"), column("corrected", "width")
    row = {"cases": f"{kind}, {design} ({len(chosen)})"}
    for method in METHODS[1:]:
        row[f"misses, {method}"] = typical_and_worst(column(method, "misses"))
    row["by-row over 7.5"] = np.sum(misses > 7.5)
    ratios = column("by-row", "width")[: len(widths)] / widths
    row["by-row's width"] = f"{np.median(ratios):.2f}" if len(ratios) else ""
    for method in METHODS:
        row[f"false, {method}"] = typical_and_worst(column(method, "false claims"))
    for method in METHODS:
        power = column(method, "power")
        row[f"power, {method}"] = (
            f"{power.mean():.1f}" if kind == "two learners" else ""
        )
    return row


def print_cases(found):
    print_table(
        "Misses of the 95% interval / false claims, %",
        (
            {"case": case["case"], "design": case["design"]}
            | {
                m: "{misses:.1f} / {false claims:.1f}".format_map(case[m])
                if m in case
                else ""
                for m in METHODS
            }
            for case in found
        ),
    )
    groups = defaultdict(list)
    for case in sorted(found, key=lambda case: case["kind"]):
        groups[case["kind"], case["design"]].append(case)
    print_table(
        "Median (worst) in %, and the median width over the corrected test's",
        (overview(*key, chosen) for key, chosen in groups.items()),
    )


def report(only, n_sets):
    for populations in (POPULATIONS, *([p] for p in HEAVY_TAILS)):
        chosen = (p for p in populations if only in p.label)
        runs = ((p.label, simulate(trial, p, n_sets)) for p in chosen)
        if found := [case for label, run in runs for case in cases(label, run)]:
            print_cases(found)
