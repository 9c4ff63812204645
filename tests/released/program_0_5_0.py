"""A user's program for foldwise 0.5.0. It must run unchanged on every later release.

Its fixtures were written by commit d6d6232, on the dependencies in .ci/oldest.txt so
that every supported NumPy reads the pickles. From the folder tests:
python -m released.program_0_5_0 FOLDER
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_wine
from sklearn.metrics import make_scorer, recall_score
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import foldwise as fw

from released import program_0_2_0
from released import program_0_3_0 as earlier
from released.program_0_2_0 import GROUPS, X, bayes, y
from released.program_0_3_0 import SIZE

FIELDS = earlier.FIELDS | {fw.Plan: [*earlier.FIELDS[fw.Plan], "is_worse"]}
# The results that come from the corrected t-test on all the splits.
CORRECTED = ("two models", "corrected pair", "scores", "effects")
SAVED = ("default", "subgroups", "pooled", "profit", "blend", "failed", "fitted")
# The predictions that are stored as frames.
STORED = ("chances", "labels", "wines")
DIAGNOSES = pd.Series(np.where(y == 1, "well", "sick"))
AMOUNTS = pd.Series(X[:, 0])
FOLDS = KFold(5, shuffle=True, random_state=0)


def profit(truth, label):
    return np.mean((truth == label) * AMOUNTS.loc[truth.index])


def on_splits():
    default = fw.compare_estimators(
        bayes(), X, DIAGNOSES, scoring="roc_auc", n_splits=6
    )
    two = fw.compare_estimators(bayes((1e-9, 0.1)), X, y, method="corrected")
    broken = bayes() | {"broken": GaussianNB(priors=[1])}
    recall = make_scorer(recall_score, pos_label="sick")
    return {
        "default": default,
        "subgroups": default.for_metric("neg_brier_score")
        .as_loss()
        .with_options(by={"size": SIZE}, reference="1e-09", margin=0.05),
        "recall": default.for_metric(recall),
        "profit": default.for_metric(make_scorer(profit)),
        "pooled": fw.compare_estimators(
            bayes(), X, y, groups=GROUPS, cv=5, scoring="f1", pooled=True
        ),
        "failed": fw.compare_estimators(broken, X, y, cv=FOLDS),
        "two models": two,
        "corrected pair": two.pair("0.1", "1e-09"),
        "scores": two.scores,
    }


def after_a_search():
    grid = {"var_smoothing": [1e-9, 1e-3, 1], "priors": [None, [0.2, 0.8]]}
    cv = ShuffleSplit(10, test_size=0.2, random_state=0)
    result = fw.compare_search(GridSearchCV(GaussianNB(), grid, cv=cv).fit(X, y), X, y)
    return {"ranking": result.ranking, "effects": result.effects()}


def from_predictions(found):
    fitted = {name: model.fit(X[::2], y[::2]) for name, model in bayes().items()}
    on_test_set = fw.compare_fitted(fitted, X[1::2], y[1::2], by=SIZE[1::2])
    forward = fw.compare_estimators(bayes(), X, y, cv=TimeSeriesSplit(4))
    wines = fw.compare_estimators(bayes(), *load_wine(return_X_y=True), n_splits=4)
    chances = found["default"].predictions("predict_proba")
    return {
        "fitted": on_test_set.for_metric("neg_log_loss"),
        "blend": blended(chances, "roc_auc"),
        "chances": chances,
        "labels": found["pooled"].predictions(),
        "wines": wines.predictions("predict_proba"),
        "forecasts": forward.predictions("predict_proba"),
        "test set": on_test_set.predictions("predict_proba"),
    }


def blended(held, scoring):
    blend = (held["1e-09"] + held["0.1"]) / 2
    return fw.compare_predictions(
        {**held, "blend": blend}, held.y, folds=held, scoring=scoring
    )


def read_back(frame, scoring):
    """Compare the models of a stored frame of labels or of two classes."""
    return fw.compare_predictions(
        frame[list(bayes())],
        frame["y"],
        folds=frame["fold"],
        rows=frame["row"],
        groups=frame.get("group"),
        scoring=scoring,
    )


def numbers(value, path=""):
    def readable(item):
        if not isinstance(item, fw.Predictions):
            return item
        arrays = {"y": item.y, "rows": item.rows, "folds": item.folds, **item}
        return {key: array[::50].tolist() for key, array in arrays.items()}

    value = {name: readable(item) for name, item in value.items()}
    yield from program_0_2_0.numbers(value, path, FIELDS)


def frames(found):
    """Make the reports that 0.5.0 added, and return the frames' columns."""
    # The frame of two classes' probabilities has an upgrade step in docs/upgrading.md.
    found["subgroups"].plot("rows")
    found["subgroups"].plot("metrics")
    found["subgroups"].subgroups.plot()
    assert read_back(found["labels"].to_frame(), "accuracy").best in bayes()
    return {
        "rows": list(found["subgroups"].row_differences("0.1", "1e-09")),
        "labels": list(found["labels"].to_frame()),
        "wines": list(found["wines"].to_frame()),
    }


def results():
    with warnings.catch_warnings(action="ignore", category=fw.ComparisonWarning):
        found = on_splits() | after_a_search()
        found |= from_predictions(found)
        return found, dict(numbers(found | {"frames": frames(found)}))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    found, expected = results()
    (folder / "objects.pickle").write_bytes(pickle.dumps(found, protocol=4))
    (folder / "numbers.json").write_text(json.dumps(expected, indent=0) + "\n")
    for name in SAVED:
        found[name].save(folder / f"{name}-v5.json")
    for name in STORED:
        found[name].to_frame().to_csv(folder / f"{name}.csv", index=False)
    ranks = fw.compare_datasets(program_0_2_0.TABLE, metric="AUC")
    ranks.save(folder / "datasets-v5.json")
