import pickle

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn import config_context
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from foldwise import CorrectedTTestScorer

import support
from support import CV, GROUPS, WEIGHTS

X, y = load_diabetes(return_X_y=True)
ROWS = np.arange(len(y))


def test_the_bound_and_t_by_hand():
    cv = ShuffleSplit(30, test_size=0.2, random_state=0)
    gains = cross_val_score(Ridge(), X, y, cv=cv) - cross_val_score(
        DummyRegressor(), X, y, cv=cv
    )
    std_error = gains.std(ddof=1) * np.sqrt(1 / 30 + 89 / 353)
    bound = CorrectedTTestScorer(alpha=0.1)(Ridge(), X, y)
    assert type(bound) is float
    assert bound == approx(gains.mean() - stats.t.ppf(0.9, 29) * std_error)
    assert CorrectedTTestScorer(output="t_stat")(Ridge(), X, y) == approx(
        gains.mean() / std_error
    )
    result = CorrectedTTestScorer(alpha=0.1).compare(Ridge(), X, y)
    assert (result.names, result.reference) == (("estimator", "baseline"), "baseline")
    assert (result.alternative, result.pairs[0].ci_low) == ("greater", bound)


def test_clones_pickles_and_keeps_no_state():
    scorer = CorrectedTTestScorer(
        Ridge(9), n_splits=4, random_state=np.random.RandomState(0)
    )
    before = pickle.dumps(scorer)
    values = {
        s(Ridge(), X, y) for s in (scorer, scorer, clone(scorer), pickle.loads(before))
    }
    assert len(values) == 1
    assert pickle.dumps(scorer) == before
    assert (
        repr(CorrectedTTestScorer(Ridge(9)))
        == "CorrectedTTestScorer(baseline=Ridge(alpha=9))"
    )


@pytest.mark.slow
@pytest.mark.parametrize(("output", "best"), [("lower_bound", 0.1), ("t_stat", 1000)])
def test_one_outer_split_gives_a_search_all_rows_and_t_rewards_a_tiny_gain(
    output, best
):
    scorer = CorrectedTTestScorer(output=output)
    search = GridSearchCV(
        Ridge(), {"alpha": [0.1, 10, 1000]}, scoring=scorer, cv=[(ROWS, ROWS)], n_jobs=2
    )
    search.fit(X, y)
    assert search.best_params_ == {"alpha": best}
    assert search.best_score_ == approx(scorer(Ridge(best), X, y))


def test_in_cross_val_score_it_sees_the_test_fold_only():
    scorer = CorrectedTTestScorer(n_splits=4)
    expected = [scorer(Ridge(), X[test], y[test]) for _, test in KFold(2).split(X)]
    with pytest.warns(UserWarning, match=r"cv=\[\(rows, rows\)\]"):
        assert cross_val_score(Ridge(), X, y, scoring=scorer, cv=2) == approx(expected)


def test_did_tuning_beat_the_default():
    search = GridSearchCV(Ridge(), {"alpha": [0.01, 0.1]}, cv=2).fit(X, y)
    scorer = CorrectedTTestScorer(Ridge(10), n_splits=5)
    assert scorer(search, X, y) > 0
    assert scorer(search.best_estimator_, X, y) > 0 > scorer(Ridge(1000), X, y)


@pytest.mark.parametrize("routing", [False, True])
def test_the_default_baseline_gets_a_pipelines_weights(routing):
    data = support.X, support.y
    expected = cross_val_score(
        DummyClassifier(),
        *data,
        cv=CV,
        scoring=first_probability,
        params={"sample_weight": WEIGHTS},
    )
    with config_context(enable_metadata_routing=routing):
        model = make_pipeline(StandardScaler(), GaussianNB())
        if routing:
            model[0].set_fit_request(sample_weight=False)
            model[1].set_fit_request(sample_weight=True)
        params = {"sample_weight" if routing else "gaussiannb__sample_weight": WEIGHTS}
        result = CorrectedTTestScorer(cv=CV, scoring=first_probability).compare(
            model, *data, params=params
        )
    assert result.scores["baseline"] == approx(expected)


def first_probability(model, X, y):
    return model.predict_proba(X)[0, 0]


def test_groups():
    result = CorrectedTTestScorer(n_splits=3).compare(
        GaussianNB(), support.X, support.y, groups=GROUPS
    )
    assert "GroupShuffleSplit" in result.summary()


def test_bad_input():
    with pytest.raises(ValueError, match="output"):
        CorrectedTTestScorer(output="p")(Ridge(), X, y)
    with pytest.raises(ValueError, match="Pass a baseline"):
        CorrectedTTestScorer()(KMeans(), X)
