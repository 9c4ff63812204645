"""The cache fits only what is missing, and never gives a stale score."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path
from textwrap import dedent
from types import ModuleType

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor

from foldwise import ComparisonWarning, PerModel, compare_estimators

from optional import pd, pl
from support import WEIGHTS, Probe, X, X_reg, assert_same_scores, take_counts, y, y_reg

TESTS = Path(__file__).parents[1]


def densify(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def model(label, **settings):
    probe = Probe(label, str(Path("log").absolute()), **settings)
    return make_pipeline(FunctionTransformer(densify), StandardScaler(), probe)


def run(extra=(), X=X, y=y, **settings):
    models = {"a": model("a"), "b": model("b", smoothing=1), **dict(extra)}
    defaults = {"n_splits": 4, "cache_dir": "cache", "scoring": "neg_log_loss"}
    return compare_estimators(models, X, y, **defaults | settings)


def entries():
    return sorted(Path("cache").rglob("*.json"))


@pytest.mark.slow
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_repeat_and_extend(n_jobs):
    first = run(n_jobs=n_jobs)
    assert take_counts("log") == {"a": 4, "b": 4}
    assert run(n_jobs=n_jobs).ranking == first.ranking
    assert not take_counts("log")
    more = {"extra": {"c": model("c", smoothing=9)}, "n_splits": 6}
    extended = run(**more, n_jobs=n_jobs)
    assert take_counts("log") == {"a": 2, "b": 2, "c": 6}
    assert_same_scores(extended, run(**more, cache_dir=None))
    # An entry holds a label and two probabilities for each of 45 test rows.
    assert max(path.stat().st_size for path in entries()) < 1200 + 32 * 45


def nudged(array):
    copy = array.astype(float)
    copy.flat[77] += 1e-9
    return copy


@pytest.mark.slow
@pytest.mark.parametrize(
    ("before", "after"),
    [
        *(
            ({"X": convert(X)}, {"X": convert(nudged(X))})
            for convert in (
                np.array,
                np.ndarray.tolist,
                pd.DataFrame,
                pl.DataFrame,
                sparse.csr_array,
            )
        ),
        ({"X": pd.DataFrame(X)}, {"X": pd.DataFrame(X).add_prefix("x")}),
        (
            {"X": pd.DataFrame(X).astype("Float64")},
            {"X": pd.DataFrame(nudged(X)).astype("Float64")},
        ),
        ({}, {"y": 1 - y}),
        ({"y": pd.Series(y).astype(str)}, {"y": pd.Series(1 - y).astype(str)}),
        (
            {"y": pd.Series(y, dtype="category")},
            {"y": pd.Series(1 - y, dtype="category")},
        ),
        ({}, {"random_state": 1}),
        (
            {"scoring": lambda m, X, y: m.score(X, y)},
            {"scoring": lambda m, X, y: -m.score(X, y)},
        ),
        tuple(
            {"params": {"standardscaler__sample_weight": w}}
            for w in (WEIGHTS, nudged(WEIGHTS))
        ),
    ],
)
def test_a_changed_input_is_a_miss_and_the_old_one_still_a_hit(before, after):
    for settings, n_fits in ((before, 8), (after, 8), (before, 0)):
        run(**settings)
        assert take_counts("log").total() == n_fits


def test_another_metric_of_the_predictions_is_a_hit():
    run()
    for scoring in ("neg_brier_score", make_scorer(fbeta_score, beta=2)):
        take_counts("log")
        cached = run(scoring=scoring)
        assert not take_counts("log")
        assert cached.pairs == run(scoring=scoring, cache_dir=None).pairs


def test_parameters_config_and_versions_are_in_the_key(monkeypatch):
    run()
    take_counts("log")
    run({"b": model("b", smoothing=2)})
    assert take_counts("log") == {"b": 4}
    with sklearn.config_context(assume_finite=True):
        run()
    assert take_counts("log").total() == 8
    monkeypatch.setattr(np, "__version__", "99.0")
    run()
    assert take_counts("log").total() == 8


def test_what_cannot_be_keyed_runs_uncached_with_one_warning():
    lock = threading.Lock()

    def locked(X):
        with lock:
            return False

    extra = {name: model(name, fails=locked) for name in "cd"}
    for expected in ("abcd", "cd"):
        with pytest.warns(
            ComparisonWarning, match="not used for 'c' and 'd'"
        ) as caught:
            result = run(extra)
        assert len(caught) == 1
        assert take_counts("log") == dict.fromkeys(expected, 4)
    assert "cache" not in result.summary()


def test_failures_are_tried_again():
    extra = {"c": model("c", fails=lambda X: Path("trouble").exists())}
    Path("trouble").touch()
    with pytest.warns(ComparisonWarning, match="failed"):
        run(extra)
    Path("trouble").unlink()
    take_counts("log")
    assert not run(extra).failures
    assert take_counts("log") == {"c": 4}


def test_a_cached_fit_still_warns():
    for n_fits in (12, 0):
        with pytest.warns(ConvergenceWarning, match="'c', on 4 of 4"):
            run({"c": model("c", warns=ConvergenceWarning)})
        assert take_counts("log").total() == n_fits


@pytest.mark.slow
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:20],
        lambda data: b"\xff\x00",
        lambda data: b"[1]",
        lambda data: data.replace(b": -", b": ", 1),
        lambda data: data.replace(b'"is_single": false', b'"is_single": true'),
        lambda data: entries()[1].read_bytes(),
    ],
)
def test_a_damaged_entry_is_a_miss_and_is_mended(damage):
    first = run()
    take_counts("log")
    entries()[0].write_bytes(damage(entries()[0].read_bytes()))
    for n_fits in (1, 0):
        assert_same_scores(run(), first)
        assert take_counts("log").total() == n_fits


def test_a_folder_that_cannot_be_written_costs_no_result():
    Path("cache").write_text("a file in the way")
    with pytest.warns(ComparisonWarning, match="could not be written") as caught:
        result = run()
    assert len(caught) == 1
    assert_same_scores(result, run(cache_dir=None))


class Interrupts:
    """Raises, or ends its process, once a given number of fits are logged."""

    def __init__(self, n_fits, exits):
        self.n_fits, self.exits, self.folder = n_fits, exits, Path.cwd()

    def __call__(self, X):
        log = self.folder / "log"
        n_done = len(log.read_text().split()) if log.exists() else 0
        if n_done >= self.n_fits and (self.folder / "armed").exists():
            if self.exits:
                os._exit(1)
            raise KeyboardInterrupt
        return False


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_jobs", "error"), [(None, KeyboardInterrupt), (2, BrokenProcessPool)]
)
def test_resume_after_ctrl_c_or_a_killed_worker(n_jobs, error):
    extra = {"c": model("c", smoothing=9, fails=Interrupts(10, exits=n_jobs == 2))}
    Path("armed").touch()
    with pytest.raises(error):
        run(extra, n_splits=10, n_jobs=n_jobs)
    Path("armed").unlink()
    n_finished, n_stored = take_counts("log").total(), len(entries())
    # The other worker may be ended between its fit and its score.
    assert 9 <= n_finished - (n_jobs == 2) <= n_stored
    resumed = run(extra, n_splits=10, n_jobs=n_jobs)
    assert take_counts("log").total() == 30 - n_stored
    assert_same_scores(resumed, run(extra, n_splits=10, cache_dir=None))


def start(script, *arguments, hash_seed=0):
    Path("script.py").write_text(dedent(script))
    environment = os.environ | {
        "PYTHONPATH": str(TESTS),
        "PYTHONHASHSEED": str(hash_seed),
    }
    command = [sys.executable, "-B", "-W", "error", "script.py", *arguments]
    return subprocess.Popen(command, env=environment)


KILLABLE = """
    import os, pathlib, signal, sys
    from foldwise import compare_estimators
    from support import Probe, X, y

    def dies(X):
        log = pathlib.Path("log")
        n_done = len(log.read_text().split()) if log.exists() else 0
        if os.path.exists("armed") and n_done == 7:
            os.kill(os.getpid(), signal.SIGKILL)

    models = {s: Probe(log="log", smoothing=s, fails=dies) for s in (0.1, 1, 10)}
    settings = {"n_splits": 8, "scoring": "roc_auc", "cache_dir": "cache"}
    compare_estimators(models, X, y, **settings).save(sys.argv[1])
"""


def saved_scores(path):
    return json.loads(Path(path).read_text())["metrics"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_resume_after_a_killed_process():
    Path("armed").touch()
    assert start(KILLABLE, "killed.json").wait() == -signal.SIGKILL
    Path("armed").unlink()
    assert take_counts("log") == {"fit": 7}
    assert start(KILLABLE, "resumed.json", hash_seed=1).wait() == 0
    assert take_counts("log") == {"fit": 17}
    models = {s: Probe(smoothing=s) for s in (0.1, 1, 10)}
    compare_estimators(models, X, y, n_splits=8, scoring="roc_auc").save("fresh.json")
    assert saved_scores("resumed.json") == saved_scores("fresh.json")


@pytest.mark.slow
def test_two_runs_share_a_folder():
    runs = [start(KILLABLE, name) for name in ("one.json", "two.json")]
    assert [process.wait() for process in runs] == [0, 0]
    assert saved_scores("one.json") == saved_scores("two.json")
    assert len(entries()) == 24
    assert not list(Path("cache").rglob("*.tmp"))


MANY_KINDS = """
    import numpy as np, pandas as pd
    from lightgbm import LGBMClassifier
    from sklearn import compose, feature_extraction, impute, linear_model, set_config
    from sklearn import model_selection, pipeline, preprocessing
    from xgboost import XGBClassifier
    from foldwise import compare_estimators
    from support import X, record, y

    def scorer(model, X, y):
        record("log", "scored")
        return model.predict_proba(X)[:, 0].mean()

    set_config(enable_metadata_routing=True, transform_output="pandas")
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 0, "p", "q")})
    frame["when"] = pd.date_range("2020", periods=len(y), tz="UTC")
    columns = compose.make_column_transformer(
        (preprocessing.FunctionTransformer(np.tanh), compose.make_column_selector("x")),
        (preprocessing.OneHotEncoder(sparse_output=False), ["kind"]),
        (preprocessing.FunctionTransformer(lambda f: f.isin({"p", "r"})), ["kind"]),
    )
    linear = linear_model.LogisticRegression().set_fit_request(sample_weight=False)
    finals = [
        model_selection.GridSearchCV(linear, {"tol": np.array([0.1, 1])}, cv=2),
        XGBClassifier(n_estimators=2, n_jobs=1),
        LGBMClassifier(n_estimators=2, n_jobs=1, verbose=-1),
    ]
    models = [pipeline.make_pipeline(columns, final) for final in finals]
    compare_estimators(models, frame, y, n_splits=2, scoring=scorer, cache_dir="cache")
"""


@pytest.mark.slow
def test_keys_are_the_same_in_another_process():
    pytest.importorskip("pandas")
    pytest.importorskip("lightgbm")
    for hash_seed, n_scored in ((1, 6), (2, 0)):
        assert start(MANY_KINDS, hash_seed=hash_seed).wait() == 0
        assert take_counts("log").total() == n_scored


RELOADING = """
    import importlib, pathlib, warnings
    from foldwise import compare_estimators
    from support import X, classifiers, y

    def mean_score(n_jobs):
        settings = {"cv": 2, "n_jobs": n_jobs, "cache_dir": "cache"}
        result = compare_estimators(classifiers(), X, y, scoring=own.score, **settings)
        return result.ranking[0].mean, result.notes

    source = "def score(model, X, y): return {}"
    pathlib.Path("own.py").write_text(source.format(1))
    import own
    assert mean_score(2) == (1, ())

    pathlib.Path("own.py").write_text(source.format(22))
    with warnings.catch_warnings(action="ignore"):
        importlib.reload(own)
        _, notes = mean_score(2)
    assert "ran other code" in notes[0]
    assert mean_score(None) == (22, ())
"""


@pytest.mark.slow
def test_workers_that_missed_a_reload_cannot_poison_the_cache():
    assert start(RELOADING).wait() == 0


def test_a_parameter_that_pickling_drops_is_still_in_the_key():
    class Forgetful(Probe):
        def __getstate__(self):
            return {}

    first, second = (run({"c": Forgetful(smoothing=s)}).scores["c"] for s in (0.1, 9))
    assert (first != second).all()


def test_a_module_passed_as_a_value_is_never_served_stale():
    conf = ModuleType("conf")

    def first_columns(X):
        return (lambda settings: X[:, : settings.K])(conf)

    extra = {"c": make_pipeline(FunctionTransformer(first_columns), Probe())}
    for conf.K in (1, 5):
        with pytest.warns(ComparisonWarning, match="not used for 'c'"):
            assert_same_scores(run(extra), run(extra, cache_dir=None))


def deletes_the_cache_once(X):
    if Path("armed").exists():
        Path("armed").unlink()
        shutil.rmtree("cache")


def test_storing_goes_on_after_the_folder_is_deleted():
    Path("armed").touch()
    run({"a": model("a", fails=deletes_the_cache_once)})
    assert len(entries()) == 8


def test_a_new_version_of_foldwise_keeps_the_entries(monkeypatch):
    run()
    take_counts("log")
    monkeypatch.setattr("foldwise._records.score_table.__version__", "9.9.9")
    run()
    assert not take_counts("log")


def test_rows_are_cached_and_serve_the_corrected_test_too():
    first = run(method="by-row", n_splits=10)
    take_counts("log")
    assert run(method="by-row", n_splits=10).pairs == first.pairs
    corrected = run(n_splits=10, method="corrected")
    assert corrected.pairs == first.with_options(method="corrected").pairs
    assert not take_counts("log")
    run(n_splits=12, method="corrected")
    run(n_splits=12, method="by-row")
    assert take_counts("log") == {"a": 2, "b": 2}


def test_each_model_is_keyed_on_its_own_features():
    run()
    take_counts("log")
    result = run(X=PerModel({"a": X, "b": X[:, :3]}))
    assert take_counts("log") == {"b": 4}
    assert list(result.scores["b"]) == list(run(X=X[:, :3], cache_dir=None).scores["b"])


def test_two_equal_models_without_a_seed_keep_their_own_scores():
    models = [DecisionTreeRegressor(splitter="random") for _ in range(2)]
    first, second = (
        compare_estimators(models, X_reg, y_reg, n_splits=3, cache_dir="twins").pairs[0]
        for _ in range(2)
    )
    assert first.difference == second.difference != 0
