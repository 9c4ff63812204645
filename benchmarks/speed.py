"""foldwise beside scikit-learn's ways of getting the same scores.

Usage: python benchmarks/speed.py [--repeats 3] [--only LABEL] [--workers 1 2]
"""

import argparse
import time
from collections import defaultdict
from dataclasses import replace
from functools import partial

import numpy as np
import workloads
from printing import print_environment, print_table
from threadpoolctl import threadpool_limits

# Short workloads repeat until this much time has passed, to steady their medians.
LEAST_SECONDS = 30


def measure(work, n_jobs, repeats):
    ways = {
        "foldwise": workloads.with_foldwise,
        "corrected": partial(workloads.with_foldwise, method="corrected"),
        "loop": workloads.with_loop,
        "GridSearchCV": workloads.with_grid_search,
    }
    if work.shared is not None:
        ways["memory="] = workloads.with_memory
    for way in ways.values():  # Start the workers and let them import.
        way(replace(work, n_splits=10), n_jobs)

    seconds, start = defaultdict(list), time.perf_counter()
    while (
        len(seconds["floor"]) < repeats or time.perf_counter() - start < LEAST_SECONDS
    ):
        scores = {}
        # A new order each round, so that no way always runs after the same one.
        for name in np.roll(list(ways), len(seconds["floor"])):
            elapsed, scores[name] = workloads.timed(ways[name], work, n_jobs)
            seconds[name].append(elapsed)
        for found in scores.values():
            np.testing.assert_array_equal(found, scores["loop"])
        seconds["floor"].append(workloads.bare_seconds(work) / n_jobs)

    row = {"work": work.label, "n_jobs": n_jobs}
    row |= {name: f"{np.median(seconds[name]):.2f} s" for name in ("foldwise", "floor")}
    for name in ("loop", "GridSearchCV", "memory="):
        ratios = np.divide(seconds[name], seconds["foldwise"]) if name in ways else None
        row[f"over {name}"] = "" if ratios is None else f"{np.median(ratios):.2f}x"
    extra = np.median(np.divide(seconds["foldwise"], seconds["corrected"]))
    return row | {"time over corrected": f"{extra:.2f}x"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the fewest rounds")
    parser.add_argument("--only", default="", help="a part of the workloads' labels")
    parser.add_argument("--workers", type=int, nargs="+", default=[1])
    args = parser.parse_args()
    works = [
        workloads.documents(),
        workloads.mixed_rows(),
        workloads.millisecond_models(),
        workloads.scaled_millisecond_models(),
        workloads.forests(),
    ]
    print_environment()
    with threadpool_limits(1):
        print_table(
            "Median time, and median speed-up within a round. All scores were equal.",
            (
                measure(work, n_jobs, args.repeats)
                for work in works
                if args.only in work.label
                for n_jobs in args.workers
            ),
        )


if __name__ == "__main__":
    main()
