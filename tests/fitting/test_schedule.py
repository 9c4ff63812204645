from itertools import chain

import pytest

from foldwise._fitting.outcome import Outcome
from foldwise._fitting.parallel.schedule import Cell, Scheduler

FAMILY = tuple(range(6))


def batches(n_splits, n_workers, own=None, shared=0.0, family=FAMILY):
    scheduler = Scheduler([Cell(split, family) for split in range(n_splits)], n_workers)
    for model in family if own is not None else ():
        scheduler.observe(Outcome(model, 0, own_seconds=own, shared_seconds=shared))
    return list(scheduler)


@pytest.mark.parametrize("n_workers", [1, 2, 7, 64])
@pytest.mark.parametrize("own", [None, 1e-4, 0.05, 10])
def test_every_fit_is_scheduled_exactly_once(n_workers, own):
    cells = chain.from_iterable(batches(9, n_workers, own))
    fits = sorted((cell.split, model) for cell in cells for model in cell.models)
    assert fits == [(split, model) for split in range(9) for model in FAMILY]


def test_more_workers_than_splits_all_get_work():
    assert len(batches(2, 8)) == 8


def test_the_last_round_is_divided_unless_the_shared_steps_dominate():
    assert [len(cell.models) for (cell,) in batches(3, 2, own=5)] == [6, 6, 3, 3]
    assert [len(cell.models) for (cell,) in batches(3, 2, own=1, shared=60)] == [
        6,
        6,
        6,
    ]


def test_tiny_fits_go_in_batches_that_shrink():
    sizes = [len(batch) for batch in batches(1000, 2, own=0.002, family=(0,))]
    assert len(sizes) < 25
    assert sizes == sorted(sizes, reverse=True)
    assert sizes[-1] <= 10
