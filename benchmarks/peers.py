"""The tests on one test set and over data sets, timed beside other libraries.

Usage: python benchmarks/peers.py
"""

import tracemalloc
from functools import partial

import baycomp
import numpy as np
import pandas as pd
import scikit_posthocs
from printing import print_environment, print_table
from scipy import stats
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits
from workloads import timed

from foldwise import compare_datasets, compare_predictions

rng = np.random.default_rng(0)


def row(work, ours, peer, theirs, rounds=3):
    times = np.array([(timed(ours)[0], timed(theirs)[0]) for _ in range(rounds)])
    tracemalloc.start()
    ours()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "work": work,
        "time": f"{np.median(times[:, 0]):.2f} s",
        "peer": peer,
        "speed-up": f"{np.median(times[:, 1] / times[:, 0]):.2f}x",
        "peak allocation": f"{peak / 1e6:.0f} MB",
    }


def scored_rows(n_models, n_rows):
    y = rng.integers(2, size=n_rows)
    return y, {str(i): y + rng.normal(size=n_rows) for i in range(n_models)}


def all_pairs(y, scores):
    return list(compare_predictions(scores, y, scoring="roc_auc").pairs)


def subgroups(y, scores, by):
    return compare_predictions(scores, y, scoring="roc_auc", by=by).subgroups.rows


def each_auc(y, scores):
    return [roc_auc_score(y, own) for own in scores.values()]


def bootstrap(y, scores):
    """Use a tenth of SciPy's default resamples, and its quickest interval."""

    def gap(y, a, b):
        return roc_auc_score(y, a) - roc_auc_score(y, b)

    options = {"paired": True, "vectorized": False, "method": "percentile", "batch": 10}
    return stats.bootstrap((y, *scores.values()), gap, n_resamples=999, **options)


def rows():
    for n_models, n_levels in ((2, 1000), (100, 25)):
        data, by = scored_rows(n_models, 50_000), np.arange(50_000) % n_levels
        yield row(
            f"AUC, {n_models} models, {n_levels:,} subgroups, 50,000 rows",
            partial(subgroups, *data, by),
            "the same without subgroups",
            partial(all_pairs, *data),
            rounds=1,
        )
    for n_rows in (100_000, 1_000_000):
        data = scored_rows(10, n_rows)
        yield row(
            f"AUC, 10 models, {n_rows:,} rows",
            partial(all_pairs, *data),
            "roc_auc_score, once each",
            partial(each_auc, *data),
        )
    for n_rows in (100_000, 1_000_000):
        data = scored_rows(5, n_rows)
        yield row(
            f"AUC, 5 models, 20 subgroups, {n_rows:,} rows",
            partial(subgroups, *data, rng.integers(20, size=n_rows)),
            "the same without subgroups",
            partial(all_pairs, *data),
        )
    data = scored_rows(2, 100_000)
    yield row(
        "AUC, one pair, 100,000 rows",
        partial(all_pairs, *data),
        "scipy.stats.bootstrap, 999 resamples",
        partial(bootstrap, *data),
        1,
    )

    table = pd.DataFrame(
        rng.uniform(0.6, 0.9, (200, 1)) + rng.normal(0, 0.01, (200, 50))
    ).round(4)
    long = table.melt(var_name="model", value_name="score")
    for test, peer in (
        (
            "wilcoxon",
            partial(
                scikit_posthocs.posthoc_wilcoxon,
                long,
                "score",
                "model",
                p_adjust="holm",
            ),
        ),
        ("nemenyi", partial(scikit_posthocs.posthoc_nemenyi_friedman, table)),
    ):
        yield row(
            f"{test}, 50 models, 200 data sets",
            lambda t=test: compare_datasets(table, metric="auc", test=t).pairs,
            "scikit-posthocs",
            peer,
        )
    for n in (15, 200):
        two = table.iloc[:n, :2]
        yield row(
            f"Bayesian signed-rank, {n} data sets",
            partial(
                compare_datasets(two, metric="auc").probabilities, "0", "1", rope=0.005
            ),
            "baycomp",
            partial(baycomp.two_on_multiple, *two.to_numpy().T, rope=0.005),
        )


if __name__ == "__main__":
    print_environment()
    with threadpool_limits(1):
        print_table("Median time, and median speed-up within a round", rows())
