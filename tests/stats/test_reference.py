"""The package's test on rows equals the manual's, on seeded random designs."""

import numpy as np
import pytest
from pytest import approx
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer
from sklearn.model_selection import GroupShuffleSplit

from foldwise import PerModel, compare_estimators, compare_predictions
from foldwise._stats.arithmetic import pair_shapes, pair_squares

from reference import Rows, reference_test

MAE = "neg_mean_absolute_error"
KINDS = ["normal", "skewed", "ties", "recall", "balanced_accuracy"]
pytestmark = pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")


class Given(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return X[:, 0]


def design(kind, rng):
    """Return the rows for the reference, and the arguments for the package."""
    n = rng.choice([90, 400])
    weights = np.ones(n) if rng.random() < 0.5 else rng.lognormal(0, 0.7, n)
    n_groups = rng.choice([0, 30, 70])
    sizes = rng.gamma(2, size=n_groups)
    units = rng.choice(n_groups, n, p=sizes / sizes.sum()) if n_groups else np.arange(n)
    if kind in ("recall", "balanced_accuracy"):
        y = (rng.random(n) < rng.choice([0.25, 0.5])).astype(int)
        is_wrong = (rng.random(n) < 0.2) ^ (
            rng.random((2, n)) < rng.choice([0.02, 0.2])
        )
        bases = y - 1 if kind == "recall" else y
        return Rows(1.0 - is_wrong, bases, weights, units, True), y ^ is_wrong, y, kind
    losses = {
        "normal": 5 + rng.normal(size=(2, n)),
        "skewed": rng.lognormal(0, 1.5, (2, n)),
        "ties": rng.integers(5, size=n) + 3.0 * (rng.random((2, n)) < 4 / n),
    }[kind]
    return Rows(-losses, np.zeros(n), weights, units, False), losses, np.zeros(n), MAE


def assert_agree(result, expected, bound):
    (pair,) = result.pairs
    assert (pair.difference, pair.std_error**2) == approx(
        (expected.estimate, expected.variance), abs=1e-12
    )
    assert pair.df == approx(expected.df, rel=1e-4)
    assert pair.p_value == approx(expected.p_value(), rel=1e-3)
    interval = np.clip(expected.interval(), -bound, bound)
    assert [pair.ci_low, pair.ci_high] == approx(interval, rel=1e-3)


def groups_of(rows):
    return None if len(set(rows.units)) == len(rows.units) else rows.units


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", KINDS)
def test_one_test_set(kind, seed):
    rows, (a, b), y, scoring = design(kind, np.random.default_rng(seed))
    options = {"sample_weight": rows.weights, "groups": groups_of(rows)}
    result = compare_predictions({"a": a, "b": b}, y, scoring=scoring, **options)
    assert_agree(result, reference_test(rows), 1 if rows.is_share else np.inf)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("kind", KINDS)
def test_splits(kind, seed):
    rows, (a, b), y, scoring = design(kind, np.random.default_rng(100 + seed))
    cv = GroupShuffleSplit(3 + seed, test_size=0.6, random_state=seed)
    splits = list(cv.split(y, groups=rows.units))
    with config_context(enable_metadata_routing=True):
        result = compare_estimators(
            {"a": Given(), "b": Given()},
            PerModel({"a": a[:, None], "b": b[:, None]}),
            y,
            groups=groups_of(rows),
            cv=splits,
            scoring=get_scorer(scoring).set_score_request(sample_weight=True),
            params={"sample_weight": rows.weights},
            method="by-row",
        )
    expected = reference_test(rows, [test for _, test in splits], result.r_bar)
    assert_agree(result, expected, np.inf)


def test_sums_over_many_pairs_keep_the_digits_of_near_copies():
    rng = np.random.default_rng(0)
    families = rng.lognormal(size=(4, 1, 200)) * np.c_[[1, 1, 1e-30, 1e90]][..., None]
    nudges = rng.lognormal(size=(4, 10, 200)) * np.c_[10.0 ** -np.arange(10)]
    pieces = (families * (1 + nudges)).reshape(40, -1)
    pieces[1] = pieces[0]
    gaps = pieces[:, None] - pieces
    gaps[range(40), range(40)] = pieces
    squares = np.sum(gaps**2, axis=2)
    gaps /= np.sqrt(np.where(squares, squares, 1))[..., None]
    expected = squares, np.sum(gaps**3, axis=2), np.sum(gaps**4, axis=2)
    np.testing.assert_allclose(pair_squares(pieces), squares, rtol=1e-9)
    np.testing.assert_allclose(pair_shapes(pieces), expected, rtol=1e-5)
