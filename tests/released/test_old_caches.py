"""A cache that commit b2395eb fills in this very environment serves what was right."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
from io import BytesIO
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
SCRIPT = """
import json, types, warnings
import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
import foldwise as fw
from awkward import ChangesTheTarget
from support import Shift, X_reg, y_reg

conf = types.ModuleType("conf")
conf.K = 2
def read(X): return X.iloc[:, : conf.K]
def passed(X): return (lambda c: X.iloc[:, : c.K])(conf)
steps = {
    "scaler": StandardScaler(), "own class": Shift(1),
    "read": FunctionTransformer(read),
    "passed": FunctionTransformer(passed), "changes y": ChangesTheTarget(),
}
models = {
    f"{n} {a}": make_pipeline(s, Ridge(a)) for n, s in steps.items() for a in (1, 9)
}
rule = fw.PreferSimplest("alpha", margin=1, cv=2)
scorer = fw.CorrectedTTestScorer(n_splits=2)
grid = {"alpha": [1, 9]}
models["search"] = GridSearchCV(Ridge(), grid, cv=2, refit=rule, scoring=scorer)
warnings.simplefilter("ignore")
X = pd.DataFrame(X_reg).astype("Float64")
settings = {"scoring": "r2", "n_splits": 2, "cache_dir": "cache"}
result = fw.compare_estimators(models, X, y_reg, **settings)
print(json.dumps([fw.__version__, {m.name: m.fit_time for m in result.ranking}]))
"""


def fit_times(*paths):
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, (*paths, TESTS)))
    }
    return json.loads(
        subprocess.check_output([sys.executable, "-c", SCRIPT], env=environment)
    )


@pytest.mark.skipif(shutil.which("git") is None, reason="needs git")
@pytest.mark.filterwarnings("ignore:.*filter:DeprecationWarning")
def test_entries_are_served_where_they_were_right():
    archive = subprocess.run(
        ["git", "archive", "b2395eb", "src"], cwd=TESTS.parent, capture_output=True
    )
    if archive.returncode:
        pytest.skip("needs the project's history")
    with tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall("old")
    (old_version, old), (version, new) = fit_times("old/src"), fit_times()
    assert old_version == "0.1.0" != version
    # Only a fit that is served from the cache has the very same time.
    refitted = {name for name in old if old[name] != new[name]}
    assert refitted == {"passed 1", "passed 9", "changes y 1", "changes y 9"}
