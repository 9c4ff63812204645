import pytest

from foldwise._fitting.dispatcher import Cell, divided_for

GROUP = tuple(range(6))


def divided(n_splits, n_workers, ensembles=None):
    cells = [Cell(split, GROUP) for split in range(n_splits)]
    return list(divided_for(n_workers, cells, ensembles or {}))


@pytest.mark.parametrize("n_workers", [1, 2, 7, 64])
def test_every_fit_is_scheduled_exactly_once(n_workers):
    cells = divided(9, n_workers)
    fits = sorted((cell.split, model) for cell in cells for model in cell.models)
    assert fits == [(split, model) for split in range(9) for model in GROUP]


@pytest.mark.parametrize(
    ("n_splits", "n_workers", "each", "shared", "seconds"),
    [
        (2, 8, 5, 0, 2 * 5),  # More workers than splits.
        (3, 2, 5, 1, 2 * 1 + 9 * 5),  # A last round that would leave a worker idle.
        (3, 2, 1, 60, 2 * 60 + 9 * 1),  # The same, with slow shared steps.
        (3, 5, 1, 60, 60 + 6 * 1),  # Too few idle workers to divide every split.
    ],
)
def test_dividing_keeps_workers_busy(n_splits, n_workers, each, shared, seconds):
    busy_until = [0] * n_workers
    for cell in divided(n_splits, n_workers):
        first_free = busy_until.index(min(busy_until))
        busy_until[first_free] += shared + each * len(cell.models)
    assert max(busy_until) == seconds


def test_the_sizes_of_an_ensemble_are_never_divided():
    cells = divided(1, 8, ensembles=dict(enumerate("aaabbb")))
    assert [cell.models for cell in cells] == [(0, 1, 2), (3, 4, 5)]


def test_a_baseline_does_not_make_the_last_round_look_full():
    cells = [Cell(split, models) for split in range(4) for models in (GROUP, (6,))]
    sizes = [len(cell.models) for cell in divided_for(8, cells, {})]
    assert sizes == [3, 3, 1] * 4
