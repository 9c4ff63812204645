"""The candidates of a grid or of a random search."""

from collections.abc import Mapping
from typing import Any

from sklearn.model_selection import ParameterGrid, ParameterSampler

from foldwise._utils.checks import check_count

MOST_CANDIDATES = 100_000
_DEFAULT_N_ITER = 10


def candidates_of(
    param_grid: Any, param_distributions: Any, n_iter: int | None, random_state: Any
) -> list[dict[str, Any]]:
    """Return what a grid or randomized search of scikit-learn would try, in order."""
    if (param_grid is None) == (param_distributions is None):
        raise ValueError("Pass either param_grid or param_distributions.")
    if n_iter is None and param_grid is not None and not _has_distributions(param_grid):
        grid = ParameterGrid(param_grid)
        check_count("The size of param_grid", len(grid), 1, MOST_CANDIDATES)
        return list(grid)
    n_iter = _DEFAULT_N_ITER if n_iter is None else n_iter
    space = param_distributions if param_grid is None else param_grid
    n_iter = check_count("n_iter", n_iter, 1, MOST_CANDIDATES)
    return list(ParameterSampler(space, n_iter, random_state=random_state))


def _has_distributions(space: Any) -> bool:
    if isinstance(space, Mapping):
        return any(hasattr(values, "rvs") for values in space.values())
    return isinstance(space, list | tuple) and any(map(_has_distributions, space))
