"""Random pipelines of awkward steps score exactly as they do in cross_validate."""

import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import RepeatedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise import compare_estimators

from awkward import AWKWARD_STEPS
from support import X_reg, y_reg


class Overwrites(Ridge):
    def fit(self, X, y):
        super().fit(X, y)
        X *= 0.5
        y += 1
        return self


def twice(model, X, y):
    return float(model.predict(X).mean() - 2 * model.predict(X).std())


STEPS = AWKWARD_STEPS | {
    "in place": StandardScaler(copy=False),
    "PCA": PCA(random_state=0),
}
FINALS = [Ridge(), Ridge(9, copy_X=False), Overwrites()]
CV = RepeatedKFold(n_splits=2, n_repeats=2, random_state=0)


def steps(least, most):
    return st.lists(st.sampled_from(sorted(STEPS)), min_size=least, max_size=most)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@settings(max_examples=50)
@given(
    trunk=steps(1, 2),
    branches=st.lists(
        st.tuples(steps(0, 2), st.sampled_from(FINALS)), min_size=2, max_size=3
    ),
    scoring=st.sampled_from([None, ["r2", "neg_mean_absolute_error"], twice]),
    backend=st.sampled_from(["sequential", "threading", "loky"]),
    caches=st.booleans(),
)
def test_scores_equal_cross_validate(trunk, branches, scoring, backend, caches):
    models = {
        str(i): make_pipeline(*(clone(STEPS[name]) for name in trunk + branch), final)
        for i, (branch, final) in enumerate(branches)
    }
    common = {"X": X_reg, "y": y_reg, "cv": CV, "scoring": scoring}
    with tempfile.TemporaryDirectory() as folder, parallel_config(backend=backend):
        results = [
            compare_estimators(
                models, **common, n_jobs=2, cache_dir=folder if caches else None
            )
            for _ in range(1 + caches)
        ]
    for name, model in models.items():
        found = cross_validate(model, **common, error_score="raise")
        expected = [scores for key, scores in found.items() if key.startswith("test_")]
        for result in results:
            ours = [result.for_metric(metric).scores[name] for metric in result.metrics]
            assert_array_equal(ours, expected)
