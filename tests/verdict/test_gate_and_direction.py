"""A metric's direction changes no result, and the gate passes only what was shown."""

import numpy as np
import pytest
from pytest import approx
from sklearn.model_selection import ParameterGrid

from foldwise import compare_items, compare_search

from optional import multipletests
from support import compared, random_scores

rng = np.random.default_rng(0)
SITES = np.repeat(["gains", "loses", "same"], 200)
SHIFTS = np.repeat([0.8, -0.6, 0], 200)
OLD = rng.normal(5, 1, 600)
GRADES = {
    "old": OLD,
    "uneven": OLD + SHIFTS + rng.normal(0, 0.5, 600),
    "steady": OLD + rng.normal(0, 0.5, 600),
}


def graded(sign=1, models=GRADES, **options):
    scores = {name: 10 + sign * grades for name, grades in models.items()}
    options = {"by": {"site": SITES}, "reference": "old", "margin": 0.25} | options
    return compare_items(scores, metric="length", greater_is_better=sign > 0, **options)


def assert_mirrored(first, second):
    for ours, theirs in zip(first, second, strict=True):
        for verdict in ("a", "b", "significant", "winner", "margin_verdict"):
            assert getattr(ours, verdict) == getattr(theirs, verdict)
        assert (ours.difference, ours.ci_low, ours.p_adjusted) == approx(
            (-theirs.difference, -theirs.ci_high, theirs.p_adjusted)
        )


def test_pairs_and_subgroups_do_not_depend_on_the_direction():
    upright, negated = graded(1), graded(-1)
    assert_mirrored(upright.pairs, negated.pairs)
    assert_mirrored(upright.subgroups.rows, negated.subgroups.rows)
    assert upright.subgroups.varies == approx(negated.subgroups.varies)
    assert upright.optimism().optimism == approx(negated.optimism().optimism)
    rows = [row for row in negated.subgroups.rows if row.a == "uneven"]
    assert [(row.winner, row.margin_verdict) for row in rows] == [
        ("uneven", "non-inferior"),
        ("old", "inferior"),
        (None, "equivalent"),
    ]


def test_effects_do_not_depend_on_the_direction():
    grid = list(ParameterGrid({"depth": [1, 2, 3], "idle": ["a", "b"]}))
    scores = random_scores([-1 + 0.05 * params["depth"] for params in grid])
    columns = enumerate(np.transpose(list(scores.values())))
    results = {f"split{i}_test_score": column for i, column in columns}
    negated = compare_search(results | {"params": grid}, n_train=80, n_test=20)
    first, second = negated.effects(), negated.as_loss().effects()
    assert_mirrored(first.rows, second.rows)
    assert (second.greater_is_better, second.rows[0].winner) == (False, "3")
    assert first.notes == second.notes


def test_varies_is_adjusted_for_the_models_and_for_the_variables():
    def varies(names, **by):
        models = {name: GRADES[name] for name in ("old", *names)}
        return graded(models=models, by=by).subgroups.varies

    by = {"parity": np.arange(600) % 2, "fifth": np.arange(600) % 5, "site": SITES}
    alone = [
        min(varies([name], **{key: by[key]})[key] for name in ("uneven", "steady"))
        for key in by
    ]
    expected = multipletests(np.minimum(2 * np.array(alone), 1), method="holm")[1]
    found = list(varies(["uneven", "steady"], **by).values())
    assert found == approx(expected, rel=1e-6, abs=0)


def test_the_gate_reads_the_subgroups_of_its_own_model_only():
    result = graded()
    result.assert_noninferior("steady")
    with pytest.raises(AssertionError, match="inferior in site=loses"):
        result.assert_noninferior("uneven")


@pytest.mark.filterwarnings("ignore:1 model of 3 failed")
@pytest.mark.parametrize("failing", ["accuracy", "recall"])
def test_a_model_that_failed_on_any_gated_metric_never_passes(failing):
    scores = random_scores({"old": 0.8, "new": 0.8, "sound": 0.8}, n_splits=10)
    results = {
        name: {"test_accuracy": own.copy(), "test_recall": own.copy()}
        for name, own in scores.items()
    }
    results["new"][f"test_{failing}"][3] = np.nan
    result = compared(results, reference="old", margin={"accuracy": 0.1, "recall": 0.1})
    result.assert_noninferior("sound")
    with pytest.raises(AssertionError, match=f"on {failing} there is no test: 'new'"):
        result.assert_noninferior("new")
