"""The statistics for many models, beside SciPy.

Usage: python benchmarks/many_models.py
"""

import itertools
import tracemalloc
from functools import partial

import numpy as np
from printing import print_environment, print_table
from scipy import stats
from sklearn.datasets import make_regression
from sklearn.linear_model import Ridge
from workloads import timed

from foldwise import (
    Comparison,
    compare_estimators,
    compare_scores,
    compare_search,
    paired_tukey_hsd,
)

SIZES = {"n_train": 80, "n_test": 20}


def draw(n_models):
    rng = np.random.default_rng(0)
    return rng.normal(0.8, 0.01, (n_models, 1)) + rng.normal(0, 0.01, (n_models, 30))


def row(label, ours, theirs=None):
    """Time both, check that they agree, and then trace our allocations."""
    seconds, found = timed(ours)
    ratio = ""
    if theirs is not None:
        peer_seconds, expected = timed(theirs)
        np.testing.assert_allclose(found(), expected, rtol=1e-6, atol=1e-9)
        ratio = f"{peer_seconds / seconds:,.0f}x"
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "work": label,
        "time": f"{seconds:.2f} s",
        "speed-up over SciPy": ratio,
        "peak allocation": f"{peak / 1e6:.0f} MB",
    }


def tukey():
    scores, upper = draw(100), np.triu_indices(100, 1)

    def ours():
        result = paired_tukey_hsd(scores.T, **SIZES)
        return lambda: result.p_values[upper]

    effects = paired_tukey_hsd(scores.T, **SIZES).effect_sizes[upper]
    q = np.abs(effects) / np.sqrt(1 / 30 + 1 / 4)
    return row(
        "Tukey, 100 models", ours, lambda: stats.studentized_range.sf(q, 100, 99 * 29)
    )


def all_pairs(n_models, adjust, with_peer=False):
    scores = draw(n_models)

    def ours():
        pairs = compare_scores(dict(enumerate(scores)), adjust=adjust, **SIZES).pairs
        return lambda: [pair.t_stat for pair in pairs]

    def theirs():
        pairs = itertools.combinations(scores, 2)
        return [stats.ttest_rel(a, b).statistic / np.sqrt(1 + 30 / 4) for a, b in pairs]

    return row(
        f"all pairs, {n_models:,} models, {adjust}", ours, theirs if with_peer else None
    )


def search(n_candidates):
    results = {f"split{i}_test_score": s for i, s in enumerate(draw(n_candidates).T)}
    draws = np.random.default_rng(0).lognormal(size=(n_candidates, 2))
    results["params"] = [{"C": C, "gamma": gamma} for C, gamma in draws]
    for work, ask in (
        ("printed", str),
        ("optimism", Comparison.optimism),
        ("effects", Comparison.effects),
    ):
        yield row(
            f"a search of {n_candidates:,} candidates: {work}",
            lambda ask=ask: ask(compare_search(results, **SIZES)),
        )


def default_over_corrected(n_models):
    X, y = make_regression(20_000, 5, noise=30, random_state=0)
    models = {str(alpha): Ridge(alpha) for alpha in np.logspace(-3, 4, n_models)}
    corrected, default = (
        timed(partial(compare_estimators, models, X, y, cv=2, method=method))[0]
        for method in ("corrected", "auto")
    )
    return {
        "ridge models": n_models,
        "corrected": f"{corrected:.1f} s",
        "default over corrected": f"{default / corrected:.2f}x",
    }


def rows():
    yield tukey()
    yield all_pairs(1000, "holm", with_peer=True)
    yield all_pairs(2000, "holm")
    yield all_pairs(316, "max-t")
    yield from search(10_000)


if __name__ == "__main__":
    print_environment()
    print_table("30 splits", rows())
    print_table("20,000 rows, cv=2", map(default_over_corrected, (125, 250, 500)))
