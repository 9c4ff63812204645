"""A user's program for foldwise 0.4.0. It must run unchanged on every later release.

Its fixtures were written by commit 893cc02, on the dependencies in .ci/oldest.txt so
that every supported NumPy reads the pickles. From the folder tests:
python -m released.program_0_4_0 FOLDER
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier

import foldwise as fw

from released import program_0_2_0
from released import program_0_3_0 as earlier
from released.program_0_2_0 import GROUPS, X, bayes, y
from released.program_0_3_0 import ROWS, SIZE

FIELDS = earlier.FIELDS | {fw.EarlyStopped: ["validation_fraction", "classes_"]}
# The results that come from the corrected t-test on all the splits.
CORRECTED = ("two models", "corrected pair")
SAVED = ("default", "margin", "folds", "searches", "raced", "dated", "grades")
FOLDS = KFold(5, shuffle=True, random_state=0)


def on_splits():
    default = fw.compare_estimators(bayes(), X, y, scoring=["roc_auc", "recall"])
    two = fw.compare_estimators(bayes((1e-9, 0.1)), X, y, method="corrected")
    predictions = {
        name: cross_val_predict(model, X, y, cv=FOLDS)
        for name, model in bayes().items()
    }
    return {
        "default": default,
        "margin": default.with_options(reference="1e-09", margin=0.03),
        "default pair": default.pair("0.1", "1e-09"),
        "interval": default.interval("0.1"),
        "two models": two,
        "corrected pair": two.pair("0.1", "1e-09"),
        "folds": fw.compare_predictions(predictions, y, scoring="f1", folds=FOLDS),
        "raced": fw.compare_estimators(
            bayes((1e-11, 1e-9, 1e-6, 1e-3, 0.1, 1, 10)), X, y, race=True
        ),
    }


def after_searches():
    grids = {
        "bayes": (GaussianNB(), {"var_smoothing": [1e-9, 0.1]}),
        "neighbours": (KNeighborsClassifier(), {"n_neighbors": [1, 15]}),
    }
    searches = {
        name: GridSearchCV(model, grid, scoring="roc_auc", cv=FOLDS).fit(X, y)
        for name, (model, grid) in grids.items()
    }
    return {
        "searches": fw.compare_search(searches, X, y, method="by-row", n_jobs=1),
        "refitted": fw.compare_search(searches["bayes"], X, y, method="by-row"),
    }


def on_one_test_set():
    dated = pd.Series(X[:, 2] / 6.5, pd.date_range("2020", periods=len(y)))
    sizes = {"mean": X[:, 0], "worst": X[:, 20] * 0.87}
    grades = {"new": np.where(ROWS % 50, 5, 1), "old": np.full(len(y), 5)}
    gate = {"metric": "grade", "greater_is_better": True, "reference": "old"}
    return {
        "dated": fw.compare_predictions(
            sizes, dated, scoring="neg_mean_absolute_error", by=SIZE
        ),
        "grades": fw.compare_items(grades, margin=0.2, **gate),
    }


def with_early_stopping():
    boosting = LGBMClassifier(
        n_estimators=8, num_leaves=3, early_stopping_round=2, n_jobs=1, verbose=-1
    )
    model = fw.EarlyStopped(boosting, validation_fraction=0.2, random_state=1)
    models = {"boosting": model, "bayes": GaussianNB()}
    return {
        "boosted": fw.compare_estimators(models, X, y, groups=GROUPS, n_splits=4),
        "stopped": model.fit(X, y, groups=GROUPS),
    }


def numbers(value, path=""):
    yield from program_0_2_0.numbers(value, path, FIELDS)
    chances = value["stopped"].predict_proba(X[::100]) if "stopped" in value else []
    yield from program_0_2_0.numbers(chances, "/stopped/predict_proba")


def frames(found):
    """Make the reports of the new kinds of result, and return the frames' columns."""
    found["searches"].plot()
    found["margin"].plot()
    kinds = dict.fromkeys(("default", "folds", "searches"), ("ranking", "scores"))
    return program_0_2_0.columns_of(found, kinds)


def results():
    with warnings.catch_warnings(action="ignore", category=fw.ComparisonWarning):
        found = on_splits() | after_searches() | on_one_test_set()
        found |= with_early_stopping()
        return found, dict(numbers(found | {"frames": frames(found)}))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    found, expected = results()
    (folder / "objects.pickle").write_bytes(pickle.dumps(found, protocol=4))
    (folder / "numbers.json").write_text(json.dumps(expected, indent=0) + "\n")
    for name in SAVED:
        found[name].save(folder / f"{name}-v4.json")
    ranks = fw.compare_datasets(program_0_2_0.TABLE, metric="AUC")
    ranks.save(folder / "datasets-v4.json")
