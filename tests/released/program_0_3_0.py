"""A user's program for foldwise 0.3.0. It must run unchanged on every later release.

Its fixtures were written by commit b50ed1f, on the dependencies in .ci/oldest.txt so
that every supported NumPy reads the pickles. From the folder tests:
python -m released.program_0_3_0 FOLDER
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.model_selection import GridSearchCV, ShuffleSplit, TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import foldwise as fw

from released import program_0_2_0 as earlier
from released.program_0_2_0 import GROUPS, X, bayes, y

ROWS = np.arange(len(y))
SIZE = np.where(X[:, 0] > np.median(X[:, 0]), "large", "small")
ADDED = {
    fw.Pair: "margin_verdict",
    fw.Plan: "n_rows_noninferior",
    fw.Comparison: "subgroups",
    fw.Optimism: "observed optimism corrected",
    fw.Breakdown: "rows varies metric greater_is_better alpha is_of_parameters margin",
    fw.BreakdownRow: "variable level n a b difference ci_low ci_high p_value "
    "p_adjusted significant winner margin_verdict reason",
}
FIELDS = {
    kind: earlier.FIELDS.get(kind, []) + ADDED.get(kind, "").split()
    for kind in earlier.FIELDS | ADDED
}
# The results that come from the corrected t-test on all the splits.
CORRECTED = ("search", "effects", "optimism", "long table", "margins on splits")
SAVED = ("subgroups", "runs", "items", "time", "margins", "search", "forward")


def on_splits():
    grid = {"var_smoothing": [1e-9, 1e-3, 1], "priors": [None, [0.2, 0.8]]}
    cv = ShuffleSplit(10, test_size=0.2, random_state=0)
    search = GridSearchCV(GaussianNB(), grid, cv=cv, scoring="neg_brier_score")
    searched = fw.compare_search(search.fit(X, y), X, y)
    long_table = {
        "params.model": ["a"] * 8 + ["b"] * 8,
        "fold": list(range(8)) * 2,
        "auc": earlier.TABLE["a"] + earlier.TABLE["c"],
    }
    roles = {"model": "params.model", "split": "fold", "score": "auc"}
    return {
        "search": searched,
        "effects": searched.effects(),
        "optimism": searched.optimism(),
        "long table": fw.compare_scores(
            long_table, n_train=70, n_test=10, columns=roles, margin=0.1
        ),
        "margins on splits": fw.compare_estimators(
            bayes(),
            X,
            y,
            scoring=["roc_auc", "recall"],
            n_splits=8,
            reference="0.1",
            margin={"roc_auc": 0.05, "recall": 0.1},
        ),
        "forward": fw.compare_estimators(
            bayes(), X, y, cv=TimeSeriesSplit(4), time=ROWS // 5, method="by-row"
        ),
    }


def on_one_test_set():
    old, new = (model.fit(X[::3], y[::3]) for model in bayes((0.1, 1e-9)).values())
    models, margins = {"new": new, "old": old}, {"roc_auc": 0.02, "recall": 0.05}
    gated = fw.compare_fitted(
        models, X, y, scoring=list(margins), reference="old", margin=margins
    )
    gated.with_options(margin=dict.fromkeys(margins, 0.1)).assert_noninferior("new")
    by = {"size": SIZE, "rare": ROWS < 3}
    subgroups = fw.compare_fitted(
        models, X, y, scoring="roc_auc", groups=GROUPS, by=by, margin=0.05
    )
    runs = fw.Runs([GaussianNB().fit(X[i::9], y[i::9]) for i in range(3)])
    sizes = {"mean": X[:, 0], "worst": X[:, 20] * 0.87}
    grades = {"tuned": 1 + ROWS * 7 % 5, "base": np.minimum(1 + ROWS * 7 % 5, ROWS % 9)}
    return {
        "margins": gated,
        "other margin": gated.for_metric("recall"),
        "plan": gated.plan("new", "old", difference=0),
        "subgroups": subgroups,
        "breakdown": subgroups.subgroups,
        "runs": fw.compare_fitted({"runs": runs, "old": old}, X, y),
        "time": fw.compare_predictions(
            sizes, X[:, 2] / 6.5, scoring="neg_mean_absolute_error", time=ROWS // 4
        ).as_loss(),
        "items": fw.compare_items(
            grades, metric="grade", greater_is_better=True, by=SIZE
        ),
        "hits": fw.compare_items(
            {name: model.predict(X) == y for name, model in models.items()},
            metric="accuracy",
        ),
    }


def numbers(value, path=""):
    return earlier.numbers(value, path, FIELDS)


def frames(found):
    """Make every report that 0.3.0 added, and return the columns of the frames."""
    found["margins"].plot("metrics")
    found["breakdown"].plot(caption=False)
    found["effects"].plot()
    kinds = {"margins": ["metrics"], "search": ["ranking"]}
    kinds |= dict.fromkeys(("breakdown", "effects"), ("rows", "varies"))
    return earlier.columns_of(found, kinds)


def results():
    with warnings.catch_warnings(action="ignore", category=fw.ComparisonWarning):
        found = on_splits() | on_one_test_set()
        return found, dict(numbers(found | {"frames": frames(found)}))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    found, expected = results()
    (folder / "objects.pickle").write_bytes(pickle.dumps(found, protocol=4))
    (folder / "numbers.json").write_text(json.dumps(expected, indent=0) + "\n")
    for name in SAVED:
        found[name].save(folder / f"{name}-v3.json")
    fw.compare_datasets(earlier.TABLE, metric="AUC").save(folder / "datasets-v3.json")
