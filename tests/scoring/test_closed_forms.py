"""Each formula's influences are the derivatives of scikit-learn's own metric."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import (
    cohen_kappa_score,
    make_scorer,
    mean_pinball_loss,
    precision_score,
)

from foldwise._scoring.closed_forms import influence
from foldwise._scoring.measurement import Measurement, Predicted
from foldwise._scoring.metric import metric_of_name, metric_of_scorer

N = 24
rng = np.random.default_rng(0)
TWO, THREE = np.arange(N) % 2, np.array(list("abc"))[np.arange(N) % 3]
NUMBERS, WEIGHTS = rng.normal(size=(2, N, 2)), rng.uniform(0.5, 2, N)
SHARES = rng.dirichlet(np.ones(3), N)
AVERAGES = [
    f"{m}_{a}"
    for m in ("precision", "recall", "f1")
    for a in ("macro", "micro", "weighted")
]
ERRORS = [
    "r2",
    *(f"neg_{e}_error" for e in ("mean_squared", "mean_absolute", "root_mean_squared")),
]
OF_POSITIVE_NUMBERS = [
    "neg_mean_absolute_percentage_error",
    "neg_mean_poisson_deviance",
    "neg_mean_gamma_deviance",
    "neg_mean_squared_log_error",
    "neg_root_mean_squared_log_error",
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "y", "response"),
    [
        *(
            (n, TWO, rng.permutation(TWO))
            for n in ("accuracy", "precision", "recall", "f1")
        ),
        *(
            (n, THREE, rng.permutation(THREE))
            for n in ("accuracy", "balanced_accuracy", *AVERAGES)
        ),
        *(
            (n, TWO, SHARES[:, 0].round(1).clip(0.1))
            for n in ("roc_auc", "average_precision", "neg_log_loss", "neg_brier_score")
        ),
        *((n, THREE, SHARES) for n in ("neg_log_loss", "roc_auc_ovr")),
        ("roc_auc_ovr_weighted", THREE, SHARES),
        *((n, *NUMBERS[:, :, 0]) for n in ERRORS),
        *((n, *NUMBERS) for n in ERRORS),
        *((n, *np.exp(NUMBERS[:, :, 0])) for n in OF_POSITIVE_NUMBERS),
        ("matthews_corrcoef", TWO, rng.permutation(TWO)),
        ("matthews_corrcoef", THREE, rng.permutation(THREE)),
    ],
)
def test_influence_is_the_derivative_by_a_rows_weight(name, y, response):
    metric, step = metric_of_name(name), 1e-6
    score = metric(y, response, sample_weight=WEIGHTS)
    nudged = [
        metric(y, response, sample_weight=WEIGHTS * (1 + step * row))
        for row in np.eye(N)
    ]
    expected = N * (np.array(nudged) - score) / step
    if name == "roc_auc":
        expected *= np.sqrt(12 / 11 * 23 / 24)  # DeLong's variances are unbiased.
    found = influence(metric, y, response, {"sample_weight": WEIGHTS}, score)
    assert_allclose(found, expected, atol=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["roc_auc_ovo", "roc_auc_ovo_weighted"])
def test_one_against_one_by_adding_a_copy_of_a_row(name):
    # scikit-learn takes no weights here, so every row is repeated to make a small step.
    metric, y = metric_of_name(name), np.sort(THREE)[np.arange(N) * 3 // 4]
    rows, score = np.repeat(np.arange(N), 300), metric(y, SHARES)
    nudged = [metric(y[np.r_[rows, i]], SHARES[np.r_[rows, i]]) for i in range(N)]
    expected = len(rows) * (np.array(nudged) - score)
    assert_allclose(influence(metric, y, SHARES, {}, score), expected, atol=5e-3)


def test_the_pinball_loss_follows_its_quantile():
    metric = metric_of_scorer(make_scorer(mean_pinball_loss, alpha=0.9))
    y, response = NUMBERS[:, :, 0]
    losses = np.where(y > response, 0.9, -0.1) * (y - response)
    found = influence(metric, y, response, {}, metric(y, response))
    assert_allclose(found, losses - losses.mean())


def test_the_cells_of_labels_give_the_jackknife():
    metric, labels = metric_of_scorer(make_scorer(cohen_kappa_score)), np.roll(TWO, 1)
    labels[:15] = TWO[:15]
    measured = Measurement.of(Predicted(metric, TWO, labels, {}))
    left_out = np.array(
        [cohen_kappa_score(np.delete(TWO, i), np.delete(labels, i)) for i in range(N)]
    )
    assert_allclose(
        measured.influence_of_cells(), (N - 1) * (left_out.mean() - left_out)
    )


def test_a_formula_that_does_not_give_the_score_is_not_used():
    assert influence(metric_of_name("accuracy"), TWO, TWO, {}, 0.9) is None


@pytest.mark.parametrize("zero_division", [0, 1, np.nan])
@pytest.mark.parametrize("average", ["macro", "weighted"])
def test_the_influence_where_a_class_is_never_predicted(average, zero_division):
    options = {"average": average, "zero_division": zero_division}
    metric = metric_of_scorer(make_scorer(precision_score, **options))
    response = np.where(TWO, "a", "b")
    score = metric(THREE, response, sample_weight=WEIGHTS)
    nudged = [
        metric(THREE, response, sample_weight=WEIGHTS * (1 + 1e-6 * row))
        for row in np.eye(N)
    ]
    found = influence(metric, THREE, response, {"sample_weight": WEIGHTS}, score)
    assert_allclose(found, N * (np.array(nudged) - score) / 1e-6, atol=1e-4)
