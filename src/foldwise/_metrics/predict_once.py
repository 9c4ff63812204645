"""A fitted model that any scorer can score many times on one set of predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, get_tags

from foldwise._metrics.metric import RESPONSES, Metric
from foldwise._utils.typing import Ints


class PredictOnce:
    """Stands for `model`, and remembers its predictions for the very object `X`.

    `own_metric` is a metric of those predictions that can replace its score method.
    """

    def __init__(self, model: Any, X: Any, own_metric: Metric | None) -> None:
        self._model, self._all_rows, self._own_metric = model, X, own_metric
        self._X, self._rows = X, slice(None)
        self._responses: dict[str, Any] = {}

    def on_rows(self, rows: Ints, X: Any) -> "PredictOnce":
        """Return the same model, for an `X` that holds these rows of the whole."""
        view = PredictOnce.__new__(PredictOnce)
        vars(view).update(vars(self), _X=X, _rows=rows)
        return view

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        if name == "score" and self._own_metric is not None:
            return self._score
        return self._remembering(name, attribute) if name in RESPONSES else attribute

    def _remembering(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def respond(X: Any, *args: Any, **kwargs: Any) -> Any:
            if X is not self._X or args or kwargs:
                return method(X, *args, **kwargs)
            if name not in self._responses:
                self._responses[name] = method(self._all_rows)
            return _copy_of_rows(self._responses[name], self._rows)

        respond.__name__ = name  # scikit-learn's scorers read the method's name.
        return respond

    def _score(self, X: Any, y: Any, **params: Any) -> Any:
        if self._own_metric is None or set(params) - {"sample_weight"}:
            return self._model.score(X, y, **params)
        return self._own_metric(y, self._own_metric.response(self, X, y), **params)

    # A scorer may check the model's type or tags, or index a pipeline.
    __class__ = property(lambda self: type(self._model))

    def __sklearn_tags__(self) -> Any:
        return get_tags(self._model)

    def __getitem__(self, key: Any) -> Any:
        return self._model[key]


def _copy_of_rows(response: Any, rows: Ints | slice) -> Any:
    if isinstance(response, list) and np.ndim(response[0]) == 2:  # One per output.
        return [part[rows].copy() for part in response]
    if isinstance(response, np.ndarray):
        return response[rows].copy(order="K")
    return _safe_indexing(response, rows)
