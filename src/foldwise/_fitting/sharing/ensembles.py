"""An ensemble that is fitted once, at its largest size, and scored at every size."""

import copy
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from functools import partial, update_wrapper
from typing import Any

from foldwise._fitting.fingerprint import fingerprint
from foldwise._fitting.fit_warnings import Caught
from foldwise._fitting.model import Model
from foldwise._fitting.sharing.copies import Unshareable
from foldwise._fitting.sharing.sizes import kind_of

_RESPONSES = ("predict", "predict_proba", "decision_function")


class SharedEnsemble:
    """The sizes of one ensemble on one split. The first of them does the fit."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
        self.was_tried = False
        self.warnings: list[Caught] = []
        self._fitted: Any = None
        self._n_fitted, self._seconds = 0, 0.0
        self._stages: dict[tuple[str, str], dict[int, Any]] = {}

    def keep(self, fitted: Any, seconds: float, warnings: Sequence[Caught]) -> None:
        """Take the largest size once it is fitted, if the others are a part of it."""
        n = self.sizes[0]
        # LightGBM skips a round that finds no split. Its first n trees are then not
        # those of a fit with n rounds.
        if hasattr(fitted, "booster_") and fitted.booster_.current_iteration() < n:
            return
        if hasattr(fitted, "estimators_"):
            n = len(fitted.estimators_)
        self._n_fitted = getattr(fitted, "n_iter_", n)  # It may have stopped early.
        self._fitted, self._seconds, self.warnings = fitted, seconds, list(warnings)

    def seconds(self, n: int) -> float:
        """Return an estimate of the time that it takes to fit `n` members."""
        return self._seconds * n / max(n, self._n_fitted)

    def at(self, n: int) -> Any:
        """Return an estimator that predicts as one that was fitted with `n` members."""
        if (kind := kind_of(self._fitted)) is None or n > self.sizes[0]:
            raise Unshareable
        view = copy.copy(self._fitted)
        setattr(view, kind.parameter, n)
        for name in kind.members:
            setattr(view, name, getattr(view, name)[:n])
        for name in _RESPONSES if not kind.members else ():
            if (method := getattr(self._fitted, name, None)) is not None:
                limited: Callable[..., Any] = partial(self._staged, name, n)
                if kind.limit is not None:
                    limited = partial(method, **kind.limit(n))
                setattr(view, name, update_wrapper(limited, method))
        return view

    def _staged(self, name: str, n: int, X: Any) -> Any:
        """Return one size's response. One pass over the trees serves all the sizes."""
        key = name, fingerprint(X)
        if key not in self._stages:
            wanted = {min(size, self._n_fitted) for size in self.sizes}
            stages = enumerate(getattr(self._fitted, f"staged_{name}")(X), start=1)
            self._stages[key] = {i: stage for i, stage in stages if i in wanted}
        return self._stages[key][min(n, self._n_fitted)].copy(order="K")


def plan_ensembles(models: Sequence[Model]) -> deque[SharedEnsemble | None]:
    """Return each model's shared ensemble. Popping the last lets it be freed."""
    found: dict[str, SharedEnsemble] = defaultdict(SharedEnsemble)
    for model in models:
        if model.size is not None:
            found[model.size.key].sizes.append(model.size.n)
    shared = {key: each for key, each in found.items() if len(each.sizes) > 1}
    return deque(shared.get(m.size.key) if m.size else None for m in models)
