"""RaceSearchCV beside scikit-learn's searches, on real grids.

Usage: python benchmarks/searches.py [--only LABEL]

The grids of ensemble sizes have "sizes" in their labels.

A search's loss is the best mean AUC on all 30 splits, minus that of its choice.
"""

import argparse
import tracemalloc
import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import real_data
from lightgbm import LGBMClassifier
from printing import print_environment, print_table
from race_study import replay, winner
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, SplineTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from workloads import timed

from foldwise import RaceSearchCV, compare_estimators

CV = ms.StratifiedShuffleSplit(30, test_size=0.2, random_state=0)
N_ORDERS = 300


@dataclass
class Grid:
    label: str
    model: object
    grid: dict
    X: object
    y: object
    workers: tuple = (1,)

    def search(self, kind, n_jobs, **options):
        search = kind(
            self.model,
            self.grid,
            scoring="roc_auc",
            n_jobs=n_jobs,
            refit=False,
            **options,
        )
        return timed(search.fit, self.X, self.y)


def grids():
    trees = {
        "max_depth": [2, 3, 5, 8, None],
        "min_samples_leaf": [1, 10, 30, 100],
        "criterion": ["gini", "entropy"],
        "max_features": [0.5, None],
    }
    yield Grid(
        "80 trees, credit",
        DecisionTreeClassifier(random_state=0),
        trees,
        *real_data.credit(),
    )
    X, y = real_data.churn()
    yield Grid(
        "64 SVCs, churn",
        SVC(),
        {"C": np.logspace(-1, 2.5, 8), "gamma": np.logspace(-3.5, 0, 8)},
        X[:800],
        y[:800],
    )
    boosted = {
        "learning_rate": [0.01, 0.03, 0.1, 0.3, 1],
        "num_leaves": [2, 4, 12, 31],
        "min_child_samples": [5, 30, 150],
    }
    yield Grid(
        "60 LightGBMs, credit",
        LGBMClassifier(n_estimators=40, n_jobs=1, verbose=-1),
        boosted,
        *real_data.credit(),
    )

    X, y = real_data.frame("modeldata", "credit_data", "Status")
    numbers = make_pipeline(
        SimpleImputer(),
        QuantileTransformer(random_state=0),
        SplineTransformer(n_knots=3),
    )
    columns = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(sparse_output=False, handle_unknown="ignore"),
    )
    pipeline = Pipeline([("columns", columns), ("linear", LogisticRegression())])
    linear = {
        "linear__C": np.logspace(-4, 2, 15),
        "linear__class_weight": [None, "balanced"],
        "linear__fit_intercept": [True, False],
    }
    yield Grid(
        "60 logistic, shared steps, credit", pipeline, linear, X, y == "bad", (1, 2)
    )


def grids_of_sizes():
    X, y = real_data.credit()
    rates = {"learning_rate": [0.01, 0.03, 0.1, 0.3]}
    for name, model, size, most, others in (
        (
            "forest",
            RandomForestClassifier(random_state=0),
            "n_estimators",
            50,
            {"max_depth": [2, 4, 8, None]},
        ),
        (
            "histogram boosting",
            HistGradientBoostingClassifier(max_leaf_nodes=8),
            "max_iter",
            100,
            rates,
        ),
        (
            "LightGBM",
            LGBMClassifier(num_leaves=12, n_jobs=1, verbose=-1),
            "n_estimators",
            200,
            rates,
        ),
    ):
        for n in (5, 10):
            sizes = list(range(most // n, most + 1, most // n))
            yield Grid(f"{n} sizes, {name}", model, {size: sizes, **others}, X, y)


def peak_bytes(grid, params):
    """Return the peak of the memory that Python and NumPy allocate for two splits."""
    tracemalloc.start()
    replace(grid, grid=params).search(RaceSearchCV, 1, cv=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure_sizes(grid):
    full_seconds, full = grid.search(ms.GridSearchCV, 1, cv=CV)
    models = {
        str(p): clone(grid.model).set_params(**p) for p in full.cv_results_["params"]
    }
    seconds, result = timed(
        partial(compare_estimators, cv=CV, scoring="roc_auc"), models, grid.X, grid.y
    )
    expected = np.transpose(
        [full.cv_results_[f"split{i}_test_score"] for i in range(30)]
    )
    np.testing.assert_array_equal([result.scores[name] for name in models], expected)
    (size, sizes), (other, values) = grid.grid.items()
    peaks = [
        peak_bytes(grid, {size: some, other: values[-2:]})
        for some in (sizes, sizes[-1:])
    ]
    return {
        "grid": grid.label,
        "GridSearchCV": f"{full_seconds:.0f} s",
        "not raced": f"{full_seconds / seconds:.1f}x",
        "raced": f"{full_seconds / grid.search(RaceSearchCV, 1, cv=CV)[0]:.1f}x",
        "memory over the largest size's": f"{peaks[0] / peaks[1]:.2f}x",
    }


def over_orders(scores):
    """Return the fits saved and the mean losses, with the splits in random orders."""
    rng, losses = (
        np.random.default_rng(0),
        scores.mean(axis=1).max() - scores.mean(axis=1),
    )
    orders = [rng.permutation(scores, axis=1) for _ in range(N_ORDERS)]
    after_five = [losses[winner(order[:, :5])] for order in orders]
    races = list(map(replay, orders))
    return {
        "fits saved, over orders": f"{1 / np.isfinite(races).mean():.1f}x",
        "loss of the race": f"{np.mean([losses[winner(r)] for r in races]):.5f}",
        "loss of five splits": f"{np.mean(after_five):.5f}",
    }


def measure(grid, n_jobs):
    grid.search(ms.GridSearchCV, n_jobs, cv=2)  # Start the workers.
    full_seconds, full = grid.search(ms.GridSearchCV, n_jobs, cv=CV)
    means, params = full.cv_results_["mean_test_score"], full.cv_results_["params"]
    row = {"grid": grid.label, "n_jobs": n_jobs, "30 splits": f"{full_seconds:.0f} s"}
    for label, kind, options in (
        ("cv=5", ms.GridSearchCV, {"cv": 5}),
        ("halving", ms.HalvingGridSearchCV, {"random_state": 0}),
        ("race", RaceSearchCV, {"cv": CV}),
    ):
        seconds, search = grid.search(kind, n_jobs, **options)
        loss = means.max() - means[params.index(search.best_params_)]
        row[f"{label}: speed-up, loss"] = f"{full_seconds / seconds:.1f}x, {loss:.5f}"
    row["fits saved"] = (
        f"{30 * len(params) / search.cv_results_['n_splits_run'].sum():.1f}x"
    )
    return row | over_orders(
        np.transpose([full.cv_results_[f"split{i}_test_score"] for i in range(30)])
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the grids' labels")
    args = parser.parse_args()
    print_environment()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print_table(
            "Searches",
            (measure(g, n) for g in grids() if args.only in g.label for n in g.workers),
        )
        print_table(
            "Ensembles",
            (measure_sizes(g) for g in grids_of_sizes() if args.only in g.label),
        )


if __name__ == "__main__":
    main()
