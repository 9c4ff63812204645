"""How the fits are grouped into tasks, so that workers neither idle nor drown."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from foldwise._fitting.model import Model

# Below this, sending a task costs a noticeable part of running it.
_SHORTEST_TASK_SECONDS = 0.02
# Above this, a progress bar stalls, and a lost worker costs too much.
_LONGEST_TASK_SECONDS = 2.0

# Each model's latest seconds for its own part of a fit, and for its shared steps.
Costs = dict[int, tuple[float, float]]


class Cell(NamedTuple):
    """Models that share their first step or their ensemble, on one split."""

    split: int
    models: tuple[int, ...]


def sharing_groups(models: Sequence[Model], chosen: Iterable[int]) -> list[list[int]]:
    """Group the models that share work, with those that share the most side by side.

    The largest size of an ensemble comes before its other sizes.
    """
    groups: dict[object, list[tuple[list[str], int, int]]] = {}
    for index in chosen:
        steps, size = models[index].leading_steps, models[index].size
        keys = [part.key for part in (*steps, size) if part is not None]
        group = groups.setdefault(keys[0] if keys else index, [])
        group.append((keys, -size.n if size else 0, index))
    return [[index for *_, index in sorted(group)] for group in groups.values()]


class Scheduler:
    """Hands out cells in batches that follow the times measured so far.

    A cell of unknown cost goes alone. After that, each batch takes a share of the work
    that is left, so batches start large and end small and the workers finish together.
    Models with the same key in `ensembles` stay in one cell.
    """

    def __init__(
        self,
        cells: Iterable[Cell],
        n_workers: int,
        costs: Costs,
        ensembles: Mapping[int, str],
    ) -> None:
        self._ensembles = ensembles
        self._queue = deque(cells)
        self._n_workers = n_workers
        self._waiting = Counter(cell.models for cell in self._queue)
        self._seconds = costs
        # If the last round has fewer cells than workers, its cells may be divided.
        divisible = [cell for cell in self._queue if len(self._fits(cell)) > 1]
        self._last_round = set(divisible[len(divisible) - len(divisible) % n_workers :])

    def __iter__(self) -> Iterator[list[Cell]]:
        while self._queue:
            budget = self._budget()
            first = self._pop()
            if self._should_divide(first):
                yield from ([piece] for piece in self._divided(first))
                continue
            batch = [first]
            budget -= sum(self._cost(first.models))
            while self._queue and not self._should_divide(self._queue[0]):
                budget -= sum(self._cost(self._queue[0].models))
                if budget < 0:
                    break
                batch.append(self._pop())
            yield batch

    def _pop(self) -> Cell:
        cell = self._queue.popleft()
        self._waiting[cell.models] -= 1
        return cell

    def _cost(self, models: tuple[int, ...]) -> tuple[float, float]:
        """Return the seconds for the models' own parts, and for what they share."""
        seconds = [self._seconds.get(model, (math.inf, 0.0)) for model in models]
        return sum(own for own, _ in seconds), max(shared for _, shared in seconds)

    def _budget(self) -> float:
        costs = ((sum(self._cost(models)), n) for models, n in self._waiting.items())
        left = sum(cost * n for cost, n in costs if math.isfinite(cost))
        share = left / (2 * self._n_workers)
        return min(max(share, _SHORTEST_TASK_SECONDS), _LONGEST_TASK_SECONDS)

    def _should_divide(self, cell: Cell) -> bool:
        """Dividing repeats the shared steps, so it pays only if they are cheap."""
        if cell not in self._last_round:
            return False
        own, shared = self._cost(cell.models)
        return own > max(shared, _SHORTEST_TASK_SECONDS)

    def _fits(self, cell: Cell) -> list[tuple[int, ...]]:
        """Return the models of a cell, with those that come from one fit together."""
        fits = groupby(cell.models, key=lambda model: self._ensembles.get(model, model))
        return [tuple(models) for _, models in fits]

    def _divided(self, cell: Cell) -> list[Cell]:
        fits = self._fits(cell)
        size = len(fits)
        n = min(size, math.ceil(self._n_workers / len(self._last_round)))
        return [
            Cell(cell.split, tuple(chain(*fits[i * size // n : (i + 1) * size // n])))
            for i in range(n)
        ]
