"""What keeping the predictions costs and saves, as ratios within one run.

Usage: python benchmarks/kept_predictions.py [PART ...] [--repeats 3] [--splits 30]

The parts are second, loop, checked, subgroups and memory.
"""

import argparse
import tempfile
import time
import warnings
from functools import partial

import numpy as np
from printing import print_environment, print_table
from scaling import in_new_process, peak_megabytes
from sklearn import ensemble, linear_model, neighbors
from sklearn.base import is_classifier
from sklearn.datasets import make_classification
from sklearn.model_selection import ShuffleSplit, cross_validate
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits
from workloads import PROFIT, RECALL_AT_PRECISION, timed

from foldwise import compare_estimators

# Short runs repeat until this much time has passed, to steady their medians.
LEAST_SECONDS = 4
X, LABELS = make_classification(4000, n_informative=8, flip_y=0.05, random_state=0)
NUMBERS = np.exp(X[:, :8].sum(axis=1) / 10) + 1
FOREST = {"n_estimators": 50, "max_features": "sqrt", "random_state": 0}
CLASSIFIERS = {
    "linear": [linear_model.LogisticRegression(C=c) for c in (0.01, 1)],
    "forests": [
        ensemble.RandomForestClassifier(**FOREST),
        ensemble.ExtraTreesClassifier(**FOREST),
    ],
    "boosting": [
        ensemble.HistGradientBoostingClassifier(max_depth=depth) for depth in (3, 6)
    ],
    "neighbours": [neighbors.KNeighborsClassifier(k) for k in (5, 25)],
}
REGRESSORS = {
    "linear": [linear_model.Ridge(alpha) for alpha in (1, 100)],
    "forests": [
        ensemble.RandomForestRegressor(**FOREST),
        ensemble.ExtraTreesRegressor(**FOREST),
    ],
    "boosting": [
        ensemble.HistGradientBoostingRegressor(max_depth=depth) for depth in (3, 6)
    ],
}


def run(models, cv, **options):
    y = LABELS if is_classifier(models[0]) else NUMBERS
    return compare_estimators(
        dict(zip("ab", models, strict=True)), X, y, cv=cv, **options
    )


def ratio(ours, peer, repeats):
    """Return the median ratio of two calls' times. They take turns to go first."""
    ratios = []
    start = time.perf_counter()
    while len(ratios) < repeats or time.perf_counter() - start < LEAST_SECONDS:
        order = (ours, peer) if len(ratios) % 2 else (peer, ours)
        seconds = {call: timed(call)[0] for call in order}
        ratios.append(seconds[ours] / seconds[peer])
    return f"{np.median(ratios):.2f}x"


def skore_share(models, cv):
    from skore import CrossValidationReport  # Only this part needs skore.

    def first_metric():
        reports = [CrossValidationReport(m, X, LABELS, splitter=cv) for m in models]
        for report in reports:
            report.metrics.accuracy()
        return reports

    first, reports = timed(first_metric)
    return timed(lambda: [report.metrics.roc_auc() for report in reports])[0] / first


def second(cv, repeats):
    """Time of ROC AUC after accuracy, as a share of the first run."""
    for label in ("forests", "boosting"):
        with tempfile.TemporaryDirectory() as folder:
            compare = partial(run, CLASSIFIERS[label], cv, cache_dir=folder)
            first, result = timed(compare)
            kept = [timed(result.for_metric, "roc_auc")[0] for _ in range(repeats)]
            cached = [timed(partial(compare, scoring="roc_auc"))[0] for _ in kept]
        yield {
            "models": label,
            "first run": f"{first:.1f} s",
            "for_metric": f"{np.median(kept) / first:.1%}",
            "cache_dir": f"{np.median(cached) / first:.1%}",
            "skore": f"{skore_share(CLASSIFIERS[label], cv):.1%}",
        }


def loop(cv, repeats):
    """Time of the default over that of a cross_validate loop."""

    def with_loop(models, n_jobs):
        return [cross_validate(m, X, LABELS, cv=cv, n_jobs=n_jobs) for m in models]

    run(CLASSIFIERS["linear"], cv, n_jobs=2)  # This starts the workers.
    for label, models in CLASSIFIERS.items():
        yield {"models": label} | {
            f"n_jobs={n}": ratio(
                partial(run, models, cv, n_jobs=n),
                partial(with_loop, models, n),
                repeats,
            )
            for n in (1, 2)
        }


def checked(cv, repeats):
    """Time of the default over that of method="corrected"."""
    scorers = {
        "Matthews": ("matthews_corrcoef", CLASSIFIERS),
        "MAPE": ("neg_mean_absolute_percentage_error", REGRESSORS),
        "profit": (PROFIT, CLASSIFIERS),
        "recall at a precision": (RECALL_AT_PRECISION, CLASSIFIERS),
    }
    for label in REGRESSORS:
        row = {"models": label}
        for name, (scoring, models) in scorers.items():
            ours = partial(run, models[label], cv, scoring=scoring)
            row[name] = ratio(ours, partial(ours, method="corrected"), repeats)
        yield row


def subgroups(cv, repeats):
    """Time that 20 levels add for three models on 50,000 rows."""
    X, y = make_classification(50_000, flip_y=0.1, random_state=0)
    models = {str(c): linear_model.LogisticRegression(C=c) for c in (1e-4, 0.01, 1)}
    levels = np.arange(len(y)) % 20
    for scoring in ("accuracy", "roc_auc"):
        compare = partial(compare_estimators, models, X, y, cv=cv, scoring=scoring)
        first, result = timed(compare)
        add = partial(timed, lambda r: r.with_options(by=levels).subgroups, result)
        added = np.median([add()[0] for _ in range(repeats)])
        yield {"metric": scoring, "the run": f"{first:.1f} s", "by": f"{added:.1f} s"}


def peak_of_run(n_rows, n_classes, cv, method):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, 1)) + y[:, None]
    models = {"a": GaussianNB(), "b": GaussianNB(var_smoothing=1)}
    compare_estimators(models, X, y, cv=cv, method=method)
    return peak_megabytes()


def memory(cv, repeats):
    """Peak memory, just under the limit for keeping predictions and past it."""
    for n_rows, n_classes in (725_000, 2), (10**6, 2), (2600, 1000), (5000, 1000):
        peaks = {
            method: in_new_process(n_rows, n_classes, cv, method, function=peak_of_run)
            for method in ("auto", "corrected")
        }
        yield {"rows": n_rows, "classes": n_classes} | {
            method: f"{peak:.0f} MB" for method, peak in peaks.items()
        }


def main():
    parts = {part.__name__: part for part in (second, loop, checked, subgroups, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--splits", type=int, default=30)
    args = parser.parse_args()
    cv = ShuffleSplit(args.splits, test_size=0.2, random_state=0)
    print_environment()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in args.parts:
            print_table(parts[name].__doc__, parts[name](cv, args.repeats))


if __name__ == "__main__":
    main()
