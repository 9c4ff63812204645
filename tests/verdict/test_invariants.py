"""What must not change a verdict, and what must hold for every method."""

import pickle
import tempfile
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from foldwise import (
    Comparison,
    compare_datasets,
    compare_estimators,
    compare_predictions,
)

from support import GROUPS, Probe, X, compared, random_scores, y

tables = st.builds(
    random_scores,
    st.lists(st.sampled_from([0.7, 0.78, 0.8, 0.81]), min_size=2, max_size=5),
    n_splits=st.integers(6, 14),
    seed=st.integers(0, 1000),
)
adjustments = st.sampled_from(["holm", "bonferroni", "fdr_bh", "none"])


def verdict(result):
    pairs = {(a, b): result.pair(a, b) for a, b in permutations(result.names, 2)}
    winners = {names: pair.winner for names, pair in pairs.items()}
    return (
        result.contenders,
        winners,
        {names: p.p_adjusted for names, p in pairs.items()},
    )


def assert_same_verdict(first, second):
    *ours, our_p_values = verdict(first)
    *theirs, their_p_values = verdict(second)
    assert ours == theirs
    assert our_p_values == approx(their_p_values, rel=1e-6)


@given(
    tables,
    adjustments,
    st.randoms(),
    st.sampled_from([0, -3, 100]),
    st.sampled_from([1, -1]),
)
def test_order_shift_and_sign_do_not_matter(scores, adjust, random, shift, sign):
    names = random.sample(list(scores), len(scores))
    splits = random.sample(range(len(scores["m0"])), len(scores["m0"]))
    changed = {name: sign * scores[name][splits] + shift for name in names}
    assert_same_verdict(
        compared(scores, adjust=adjust),
        compared(changed, adjust=adjust, greater_is_better=sign > 0),
    )


@pytest.mark.filterwarnings("ignore:With only")
@given(tables, st.randoms(), st.sampled_from([1, -1]))
def test_nor_do_they_over_data_sets(scores, random, sign):
    rows = random.sample(range(len(scores["m0"])), len(scores["m0"]))
    changed = {name: sign * values[rows] for name, values in scores.items()}
    assert_same_verdict(
        compare_datasets(scores, greater_is_better=True),
        compare_datasets(changed, greater_is_better=sign > 0),
    )


@given(
    tables, adjustments, st.sampled_from([None, "m1"]), st.sampled_from([None, 0.02])
)
def test_saving_and_pickling_give_the_same_result(scores, adjust, reference, margin):
    result = compared(scores, adjust=adjust, reference=reference, margin=margin)
    with tempfile.TemporaryDirectory() as folder:
        result.save(Path(folder, "result.json"))
        loaded = Comparison.load(Path(folder, "result.json"))
    for copy in (loaded, pickle.loads(pickle.dumps(result))):
        assert (copy.ranking, copy.pairs, str(copy)) == (
            result.ranking,
            result.pairs,
            str(result),
        )


def on_splits(**options):
    models = {str(s): Probe(smoothing=s) for s in (0.01, 1, 9)}
    return compare_estimators(
        models, X, y, scoring="neg_log_loss", n_splits=10, **options
    )


def on_rows(scoring, is_labels=False, **options):
    rng = np.random.default_rng(0)
    guesses = {
        str(noise): y + noise * rng.normal(size=len(y)) for noise in (0.4, 0.6, 2)
    }
    guesses = {
        name: (g > 0.5).astype(int) if is_labels else g for name, g in guesses.items()
    }
    return compare_predictions(guesses, y, scoring=scoring, **options)


def mean_gap(y, predictions):
    return np.abs(y - predictions).mean()


METHODS = {
    "corrected": on_splits,
    "by-row": lambda: on_splits(method="by-row"),
    "mcnemar": lambda: on_rows("accuracy", is_labels=True),
    "delong": lambda: on_rows("roc_auc"),
    "paired-t": lambda: on_rows("neg_mean_squared_error", groups=GROUPS),
    "delta": lambda: on_rows("f1", is_labels=True),
    "diebold-mariano": lambda: on_rows("neg_mean_absolute_error", horizon="auto"),
    "bootstrap": lambda: on_rows(mean_gap, greater_is_better=False),
}


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_every_method_agrees_with_itself_and_makes_every_report(method):
    result = METHODS[method]()
    assert result.method == method
    for pair, joint in zip(
        result.pairs, result.with_options(adjust="max-t").pairs, strict=True
    ):
        assert pair.p_value <= joint.p_adjusted <= pair.p_adjusted
        # At a level equal to the p-value, the interval ends at zero.
        raw = result.with_options(adjust="none").pair(pair.a, pair.b)
        if 1e-9 < raw.p_adjusted < 0.9:
            edge = result.with_options(alpha=raw.p_adjusted, adjust="none").pair(
                pair.a, pair.b
            )
            assert min(abs(edge.ci_low), abs(edge.ci_high)) == approx(0, abs=1e-7)
        # A margin at the end of the 90% interval is just what 5% allows.
        inner = result.with_options(margin=1, adjust="none").pair(pair.a, pair.b)
        margin = max(-inner.margin_low, inner.margin_high)
        close = result.with_options(margin=margin, adjust="none").pair(pair.a, pair.b)
        assert close.p_equivalent == approx(0.05)
    with_margin = result.with_options(margin=0.1, adjust="max-t")
    tables = [
        to(kind)
        for to in (with_margin.to_markdown, with_margin.to_latex)
        for kind in ("ranking", "pairs", "scores")
    ]
    assert all(
        result.best in text
        for text in (*tables, with_margin.summary(), str(with_margin))
    )
    for kind in ("differences", "means", "scores", "matrix", "posterior"):
        assert with_margin.plot(kind).has_data()
    assert pickle.loads(pickle.dumps(with_margin)).pairs == with_margin.pairs
