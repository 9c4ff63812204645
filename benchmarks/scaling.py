"""Time and peak memory as the rows, the models and the splits grow.

Usage: python benchmarks/scaling.py   (on Linux)
"""

import multiprocessing
import resource
from functools import partial

import numpy as np
import workloads
from printing import print_environment, print_table
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from foldwise import RaceSearchCV, compare_search

CASES = [
    (20_000, 4, 30, True),
    (200_000, 4, 30, True),
    (20_000, 40, 30, True),
    (20_000, 4, 300, True),
    (1_000_000, 2, 30, True),
]


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure(way, n_rows, n_models, n_splits, scaled):
    """Return the seconds, the memory with the data loaded, and the peak memory."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 20))
    y = X[:, 0] + rng.normal(size=n_rows) > 0
    finals = [RidgeClassifier(alpha) for alpha in np.logspace(0, 6, n_models)]
    work = workloads.Work(
        "", X, y, StandardScaler() if scaled else None, finals, n_splits
    )
    loaded = peak_megabytes()
    with threadpool_limits(1):
        seconds = (
            workloads.timed(way, work, 1)[0] if way else workloads.bare_seconds(work)
        )
    return seconds, loaded, peak_megabytes()


def measure_search(is_raced):
    """Return the seconds and the peak memory for 1,000 candidates on 100,000 rows."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100_000, 2))
    y = X[:, 0] + rng.normal(size=len(X))
    grid = {"alpha": np.logspace(3, 6, 1000)}
    with threadpool_limits(1):
        if is_raced:
            seconds, _ = workloads.timed(RaceSearchCV(Ridge(), grid).fit, X, y)
        else:
            search = GridSearchCV(Ridge(), grid).fit(X, y)
            by_row = partial(compare_search, method="by-row")
            seconds, _ = workloads.timed(by_row, search, X, y)
    return {
        "raced": is_raced,
        "time": f"{seconds:.0f} s",
        "peak": f"{peak_megabytes():.0f} MB",
    }


def in_new_process(*arguments, function=measure):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def row(case):
    seconds, loaded, peak = in_new_process(workloads.with_foldwise, *case)
    loop_seconds, _, loop_peak = in_new_process(workloads.with_loop, *case)
    floor, _, _ = in_new_process(None, *case)
    n_rows, n_models, n_splits, scaled = case
    return {
        "rows": f"{n_rows:,}",
        "models": f"{n_models}{'' if scaled else ', no scaler'}",
        "splits": n_splits,
        "time": f"{seconds:.1f} s",
        "time / floor": f"{seconds / floor:.2f}",
        "speed-up over loop": f"{loop_seconds / seconds:.2f}x",
        "before the run": f"{loaded:.0f} MB",
        "peak": f"{peak:.0f} MB",
        "peak / loop's": f"{peak / loop_peak:.2f}",
    }


if __name__ == "__main__":
    print_environment()
    print_table("Ridge classifiers behind one scaler, on 20 columns", map(row, CASES))
    print_table(
        "1,000 candidates on 100,000 rows",
        (
            in_new_process(is_raced, function=measure_search)
            for is_raced in (False, True)
        ),
    )
