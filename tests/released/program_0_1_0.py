"""A user's program for foldwise 0.1.0. It must run unchanged on every later release.

Its fixtures were written by commit b2395eb, on the dependencies in .ci/oldest.txt so
that every supported NumPy reads the pickles:
python tests/released/program_0_1_0.py FOLDER
"""

import json
import pickle
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import joblib
import numpy as np
import scipy
import sklearn
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.naive_bayes import GaussianNB

import foldwise as fw

X, y = load_wine(return_X_y=True)
CV = ShuffleSplit(6, test_size=0.25, random_state=0)
SCORES = {
    "a": [0.80, 0.86, 0.74, 0.90, 0.78],
    "b": [0.78, 0.83, 0.73, 0.87, 0.75],
    "c": [0.70, 0.85, 0.69, 0.80, 0.77],
}
SIZES = {"n_train": 400, "n_test": 100}
FIELDS = {
    fw.RankedModel: "name mean std gap gap_low gap_high p_vs_best candidate_params",
    fw.Pair: "a b difference std_error ci_low ci_high t_stat df p_value p_adjusted "
    "significant winner",
    fw.Probabilities: "better equivalent worse",
    fw.AnovaRow: "sum_of_squares df variance f_stat p_value",
    fw.AnovaResult: "names n_models n_blocks model_means block_means "
    "residual_variance margin_of_error models blocks residual alpha r_bar",
    fw.TukeyResult: "names n_models n_blocks differences effect_sizes p_values ci_low "
    "ci_high alpha r_bar method n_resamples random_state notes",
    fw.Comparison: "names metric metrics greater_is_better scores n_train n_test r_bar "
    "reference alpha alternative adjust ranking best contenders pairs failures notes",
}
# The results that come from the corrected t-test, or from the textbook's tests.
CORRECTED = (
    *("run", "other metric", "one-sided", "scores", "losses", "searched", "ranking"),
    *("pairs", "pair", "probabilities", "anova", "own anova", "tukey", "shuffled"),
    *("ttest", "scorer", "search"),
)


def bayes():
    return {str(s): GaussianNB(var_smoothing=s) for s in (1e-9, 1e-3, 0.1)}


def objects():
    """Return a result of every public function, and every public class."""
    run = fw.compare_estimators(
        bayes() | {"broken": GaussianNB(priors=[1])},
        X,
        y,
        scoring=["neg_log_loss", "accuracy"],
        n_splits=8,
        test_size=0.3,
        random_state=1,
        on_error="warn",
        progress=False,
    )
    scores = fw.compare_scores(SCORES, **SIZES, metric="accuracy", adjust="max-t")
    rule = fw.PreferSimplest("var_smoothing", margin=0.3, cv=CV, alpha=0.1)
    grid = {"var_smoothing": [1e-12, 1e-6, 1e-3]}
    search = GridSearchCV(GaussianNB(), grid, cv=CV, refit=rule).fit(X, y)
    searched = fw.compare_search(search, X, y, adjust="fdr_bh")
    return {
        "run": run,
        "other metric": run.for_metric("accuracy"),
        "one-sided": run.with_options(reference="0.1", alternative="greater"),
        "scores": scores,
        "losses": fw.compare_scores(
            SCORES, n_train=0.8, n_test=0.2, greater_is_better=False, alpha=0.2
        ),
        "searched": searched,
        "ranking": searched.ranking,
        "pairs": scores.pairs,
        "pair": scores.pair("b", "a"),
        "probabilities": scores.probabilities("a", "b", rope=0.02),
        "simplest": scores.simplest({"a": 3, "b": 2, "c": 1}, margin=0.05),
        "anova": fw.two_way_anova(SCORES, independent=True),
        "own anova": scores.anova(),
        "tukey": fw.paired_tukey_hsd(SCORES, **SIZES),
        "own tukey": scores.tukey(),
        "shuffled": fw.paired_tukey_hsd(SCORES, independent=True, method="randomized"),
        "ttest": fw.TTestResult(
            **fw.corrected_resampled_ttest(SCORES["a"], SCORES["b"], 400, 100)
        ),
        "scorer": fw.CorrectedTTestScorer(scoring="accuracy", n_splits=5),
        "search": search,
        "warning": fw.ComparisonWarning("text"),
    }


def numbers(value, path=""):
    """Yield every number and name that a program can read from a value."""
    if type(value) in FIELDS:
        value = {name: getattr(value, name) for name in FIELDS[type(value)].split()}
        for wording in ("notes", "failures"):
            if wording in value:
                value[wording] = len(value[wording])
    elif isinstance(value, fw.CorrectedTTestScorer):
        value = [value(GaussianNB(), X, y), value.compare(GaussianNB(), X, y).best]
    elif isinstance(value, GridSearchCV):
        again = sklearn.clone(value).fit(X, y)
        value = [value.best_index_, value.refit(value.cv_results_), again.best_index_]
    if isinstance(value, list | tuple | np.ndarray | fw.Pairs):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from numbers(item, f"{path}/{key}")
    else:
        yield path, str(value) if isinstance(value, Warning) else np.array(value).item()


def reports(result):
    """Make every report, and return the columns of the frames."""
    kinds = ("ranking", "pairs", "scores")
    result.save("result.json")
    loaded = fw.Comparison.load("result.json")
    texts = [loaded.summary(), str(loaded), loaded._repr_html_()]
    texts += [
        to(kind) for to in (loaded.to_markdown, loaded.to_latex) for kind in kinds
    ]
    assert all(loaded.best in text for text in texts)
    for kind in ("differences", "scores", "matrix"):
        loaded.plot(kind, None)
    loaded.plot("posterior", pair=loaded.names[:2], rope=0.01)
    return {kind: list(loaded.to_frame(kind)) for kind in kinds}


def results():
    with warnings.catch_warnings(action="ignore", category=fw.ComparisonWarning):
        found = objects()
        return found, dict(numbers(found | {"frames": reports(found["scores"])}))


@contextmanager
def pinned_environment():
    """Make cache keys the same whatever libraries are installed."""
    config = {"pinned": True}
    with (
        mock.patch("platform.python_version", lambda: "3"),
        mock.patch.object(sklearn.base, "__version__", "1"),
        mock.patch.object(sklearn, "__version__", "1.6.1"),
        mock.patch.object(np, "__version__", "1.24.4"),
        mock.patch.object(scipy, "__version__", "1.11.4"),
        mock.patch.object(joblib, "__version__", "1.4.2"),
    ):
        keyed = [m for name, m in sys.modules.items() if name.endswith("keys")]
        (module,) = [m for m in keyed if m.__name__.startswith("foldwise")]
        with mock.patch.object(module, "get_config", lambda: config):
            yield


def cached_run(folder):
    with pinned_environment():
        return fw.compare_estimators(
            bayes(), X, y, scoring="neg_log_loss", n_splits=2, cache_dir=folder
        )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    found, expected = results()
    (folder / "objects.pickle").write_bytes(pickle.dumps(found, protocol=4))
    (folder / "numbers.json").write_text(json.dumps(expected, indent=0) + "\n")
    cached_run(folder / "cache")
