"""RaceSearchCV beside scikit-learn's searches, on real grids.

Usage: python benchmarks/searches.py [--only LABEL]

The grids of ensemble sizes have "sizes" in their labels.

A search's loss is the best mean AUC on all 30 splits, minus that of its choice.
"""

import argparse
import tempfile
import tracemalloc
import warnings
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import real_data
from lightgbm import LGBMClassifier
from printing import print_environment, print_table
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, SplineTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits
from workloads import timed

from foldwise import RaceSearchCV, compare_estimators, compare_search

CV = ms.StratifiedShuffleSplit(30, test_size=0.2, random_state=0)
N_ORDERS = 20


@dataclass
class Grid:
    label: str
    model: object
    grid: dict
    X: object
    y: object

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
    yield Grid("60 logistic, shared steps, credit", pipeline, linear, X, y == "bad")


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


def over_orders(grid, scores):
    """Return the fits saved and the mean losses, with the splits in random orders."""
    rng, splits = np.random.default_rng(0), list(CV.split(grid.X, grid.y))
    losses, found = scores.mean(axis=1).max() - scores.mean(axis=1), []
    with tempfile.TemporaryDirectory() as folder:  # No fit is made twice.
        for order in (rng.permutation(30) for _ in range(N_ORDERS)):
            cv = [splits[i] for i in order]
            _, race = grid.search(RaceSearchCV, 1, cv=cv, cache_dir=folder)
            after_five = scores[:, order[:5]].mean(axis=1).argmax()
            n_fits = race.cv_results_["n_splits_run"].mean()
            found.append((n_fits, losses[race.best_index_], losses[after_five]))
    n_fits, of_race, of_five = np.mean(found, axis=0)
    return {
        "fits saved, over orders": f"{30 / n_fits:.1f}x",
        "loss of the race": f"{of_race:.5f}",
        "loss of five splits": f"{of_five:.5f}",
    }


def measure(grid):
    X, y = grid.X, grid.y
    full_seconds, full = grid.search(ms.GridSearchCV, 1, cv=CV)
    five_seconds, five = grid.search(ms.GridSearchCV, 1, cv=5)
    race_seconds, race = grid.search(RaceSearchCV, 1, cv=CV)
    refit_seconds, by_row = timed(partial(compare_search, method="by-row"), five, X, y)
    results = (
        compare_search(five, X, y),
        by_row,
        compare_search(full, X, y),
        race.comparison_,
    )
    row = {
        "grid": grid.label,
        "30 splits": f"{full_seconds:.0f} s",
        "cv=5": f"{full_seconds / five_seconds:.1f}x",
        "race": f"{full_seconds / race_seconds:.1f}x",
        "fits saved": f"{30 / race.cv_results_['n_splits_run'].mean():.1f}x",
        "refits over cv=5": f"{refit_seconds / five_seconds:.2f}",
        "contenders: cv=5, by row, 30 splits, race": [
            len(r.contenders) for r in results
        ],
    }
    scores = [full.cv_results_[f"split{i}_test_score"] for i in range(30)]
    return row | over_orders(grid, np.transpose(scores))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a part of the grids' labels")
    args = parser.parse_args()
    print_environment()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        print_table(
            "Searches",
            (measure(g) for g in grids() if args.only in g.label),
        )
        print_table(
            "Ensembles",
            (measure_sizes(g) for g in grids_of_sizes() if args.only in g.label),
        )


if __name__ == "__main__":
    main()
