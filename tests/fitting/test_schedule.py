import math
from itertools import chain

import pytest

from foldwise._fitting.dispatcher import Cell, Scheduler

GROUP = tuple(range(6))


def batches(n_splits, n_workers, own=None, shared=0.0, group=GROUP, ensembles=None):
    costs = {} if own is None else dict.fromkeys(group, (own, shared))
    return list(
        Scheduler(
            [Cell(split, group) for split in range(n_splits)],
            n_workers,
            costs,
            ensembles or {},
        )
    )


@pytest.mark.parametrize("n_workers", [1, 2, 7, 64])
@pytest.mark.parametrize("own", [None, 1e-4, 0.05, 10])
def test_every_fit_is_scheduled_exactly_once(n_workers, own):
    cells = chain.from_iterable(batches(9, n_workers, own))
    fits = sorted((cell.split, model) for cell in cells for model in cell.models)
    assert fits == [(split, model) for split in range(9) for model in GROUP]


@pytest.mark.parametrize(
    ("n_splits", "n_workers", "own", "shared"),
    [
        (2, 8, 5, 0),  # More workers than splits.
        (3, 2, 5, 1),  # A last round that would leave a worker idle.
        (3, 2, 1, 60),  # The same, where repeating the shared steps costs more.
        (1000, 2, 0.0003, 0),  # Fits that take less time than sending them.
    ],
)
def test_the_workers_finish_close_to_the_ideal_time(n_splits, n_workers, own, shared):
    sending, busy_until = 0.005, [0.0] * n_workers
    for batch in batches(n_splits, n_workers, own, shared):
        seconds = sending + sum(shared + own * len(cell.models) for cell in batch)
        busy_until[busy_until.index(min(busy_until))] += seconds
    # Every worker gets whole fits, and whole runs of the shared steps.
    ideal = own * math.ceil(n_splits * len(GROUP) / n_workers)
    ideal += shared * math.ceil(n_splits / n_workers)
    assert max(busy_until) < 1.1 * ideal


def test_the_sizes_of_an_ensemble_are_never_divided():
    found = batches(1, 8, own=5, ensembles=dict(enumerate("aaabbb")))
    assert [cell.models for (cell,) in found] == [(0, 1, 2), (3, 4, 5)]
