"""A user's program for foldwise 0.2.0. It must run unchanged on every later release.

Its fixtures were written by commit 7d4e4bc, on the dependencies in .ci/oldest.txt so
that every supported NumPy reads the pickles. From the folder tests:
python -m released.program_0_2_0 FOLDER
"""

import json
import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import max_error
from sklearn.model_selection import TimeSeriesSplit
from sklearn.naive_bayes import GaussianNB

import foldwise as fw

from released import program_0_1_0 as earlier

X, y = load_breast_cancer(return_X_y=True)
GROUPS = np.arange(len(y)) % 70
TABLE = {
    "a": [0.91, 0.84, 0.77, 0.95, 0.88, 0.69, 0.81, 0.74],
    "b": [0.92, 0.80, 0.78, 0.93, 0.83, 0.70, 0.80, 0.72],
    "c": [0.85, 0.79, 0.70, 0.91, 0.79, 0.66, 0.79, 0.65],
}
ADDED = {
    fw.Pair: "p_noninferior p_equivalent",
    fw.Comparison: "method stopped margin",
    fw.Interval: "estimate std_error ci_low ci_high",
    fw.Plan: "a b difference power detectable detectable_with_more_splits n_rows",
    fw.MeanRank: "name mean_rank",
    fw.Friedman: "chi2 f_stat p_value",
    fw.DatasetPair: "a b wins ties losses p_value p_adjusted significant winner "
    "significant_wins significant_losses",
    fw.DatasetComparison: "names datasets metric greater_is_better scores test "
    "reference alpha adjust ranking best contenders pairs friedman "
    "critical_difference failures",
    fw.RaceSearchCV: "best_index_ best_params_ best_score_ n_splits_ comparison_",
}
FIELDS = {
    kind: f"{earlier.FIELDS.get(kind, '')} {ADDED.get(kind, '')}".split()
    for kind in earlier.FIELDS | ADDED
}
# The results that come from the corrected t-test on all the splits, or from ranks.
CORRECTED = ("corrected", "per model", "anova", "wilcoxon", "nemenyi", "rank pair")


def bayes(smoothings=(1e-9, 1e-3, 0.1)):
    return {str(s): GaussianNB(var_smoothing=s) for s in smoothings}


def on_splits():
    by_row = fw.compare_estimators(
        bayes(), X, y, scoring=["neg_brier_score", "f1"], n_splits=12, method="by-row"
    )
    raced = fw.compare_estimators(
        bayes((1e-11, 1e-9, 1e-6, 1e-3, 0.1, 1, 10)),
        X,
        y,
        scoring="roc_auc",
        method="by-row",
        race=True,
        margin=0.002,
    )
    features = fw.PerModel({"1e-09": X[:, :3], "0.001": X, "0.1": X})
    grid = {"var_smoothing": [1e-11, 1e-9, 1e-3, 0.1, 1, 10]}
    scorer = fw.CorrectedTTestScorer(n_splits=10, method="by-row")
    return {
        "by row": by_row,
        "as loss": by_row.as_loss(),
        "corrected": by_row.with_options(method="corrected", margin=0.1),
        "interval": by_row.interval("0.1"),
        "plan": by_row.plan("0.1", "0.001", difference=0.05, power=0.9),
        "raced": raced,
        "forward": fw.compare_estimators(
            bayes(), X, y, cv=TimeSeriesSplit(4), method="by-row"
        ),
        "per model": fw.compare_estimators(bayes(), features, y, n_splits=4),
        "features": fw.PerModel({"a": [[1.0]], "b": [[2.0]]}),
        "search": fw.RaceSearchCV(GaussianNB(), grid, scoring="roc_auc").fit(X, y),
        "scorer": scorer,
        "anova": by_row.anova(),
        "tukey": by_row.tukey(),
    }


def on_one_test_set():
    models = {name: model.fit(X[::3], y[::3]) for name, model in bayes().items()}
    metrics = ["accuracy", "roc_auc", "neg_brier_score", "f1", "matthews_corrcoef"]
    fitted = fw.compare_fitted(models, X, y, scoring=metrics, margin=0.02)
    sizes = {"mean": X[:, 0], "worst": X[:, 20] * 0.87}
    target, mse = X[:, 2] / 6.5, "neg_mean_squared_error"
    return {
        **{name: fitted.for_metric(name) for name in metrics},
        "groups": fw.compare_fitted(models, X, y, groups=GROUPS, reference="0.1"),
        "weights": fw.compare_predictions(
            sizes, target, scoring="r2", sample_weight=np.full(len(y), 2.0)
        ),
        "horizon": fw.compare_predictions(sizes, target, scoring=mse, horizon=3),
        "auto": fw.compare_predictions(sizes, target, scoring=mse, horizon="auto"),
        "function": fw.compare_predictions(
            sizes, target, scoring=max_error, greater_is_better=False, random_state=1
        ),
    }


def over_data_sets():
    ranked = fw.compare_datasets(TABLE, metric="AUC")
    results = {
        f"part {i}": fw.compare_estimators(bayes(), X[i::3], y[i::3], n_splits=4)
        for i in range(3)
    }
    return {
        "wilcoxon": ranked,
        "nemenyi": fw.compare_datasets(
            TABLE, greater_is_better=True, test="nemenyi", alpha=0.1
        ),
        "of comparisons": fw.compare_datasets(results, reference="0.1", adjust="none"),
        "rank pair": ranked.pair("c", "a"),
        "chances": ranked.probabilities("a", "c", rope=0.01, random_state=0),
    }


def numbers(value, path="", fields=FIELDS):
    """Yield every number and name that a program can read from a value."""
    if isinstance(value, fw.RaceSearchCV):
        keys = ("mean_test_score", "rank_test_score", "n_splits_run")
        read = {key: value.cv_results_[key] for key in keys}
        yield from numbers(read | {"score": value.score(X, y)}, path)
    if type(value) in fields:
        names = [name for name in fields[type(value)] if name != "notes"]
        value = {name: getattr(value, name) for name in names}
    elif isinstance(value, fw.CorrectedTTestScorer):
        value = value(GaussianNB(), X, y)
    elif isinstance(value, fw.PerModel):
        value = value.values
    if isinstance(value, list | tuple | np.ndarray | fw.Pairs):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from numbers(item, f"{path}/{key}", fields)
    else:
        yield path, np.array(value).item()


def frames(found):
    """Make every report that 0.2.0 added, and return the columns of the frames."""
    found["raced"].plot("means", caption=False)
    found["tukey"].plot(caption=False)
    found["wilcoxon"].plot()
    found["wilcoxon"].save("ranks.json")
    assert fw.DatasetComparison.load("ranks.json").best in found["wilcoxon"].summary()
    kinds = dict.fromkeys(("raced", "f1", "wilcoxon"), ("ranking", "pairs", "scores"))
    kinds |= {"tukey": ("pairs",), "anova": ("sources", "means")}
    return columns_of(found, kinds)


def columns_of(found, kinds):
    columns = {}
    for name, own in kinds.items():
        for kind in own:
            assert "|" in found[name].to_markdown(kind)
            assert "tab:x" in found[name].to_latex(kind, caption="Text", label="tab:x")
            columns[f"{name} {kind}"] = list(found[name].to_frame(kind))
    return columns


def results():
    with warnings.catch_warnings(action="ignore", category=fw.ComparisonWarning):
        found = on_splits() | on_one_test_set() | over_data_sets()
        return found, dict(numbers(found | {"frames": frames(found)}))


# The cache's entries hold scores alone for the first, and also scores per row.
CACHED = (
    {"scoring": "roc_auc"},
    {"scoring": ["neg_brier_score", "f1_macro"], "method": "by-row"},
    {"scoring": "precision", "method": "by-row", "X": X[::12], "y": y[::12]},
)


def cached_run(folder, **options):
    settings = {"X": X[::4], "y": y[::4], "n_splits": 3, "test_size": 0.7}
    with earlier.pinned_environment():
        return fw.compare_estimators(
            bayes((1e-9, 0.1)), **(settings | options), cache_dir=folder
        )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    found, expected = results()
    (folder / "objects.pickle").write_bytes(pickle.dumps(found, protocol=4))
    (folder / "numbers.json").write_text(json.dumps(expected, indent=0) + "\n")
    for options in CACHED:
        cached_run(folder / "cache", **options)
    Path("ranks.json").unlink()
