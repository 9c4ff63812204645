"""A fitted model that any scorer can score many times on one set of predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, get_tags

from foldwise._metrics.metric import RESPONSES
from foldwise._utils.typing import Ints


class PredictOnce:
    """Stands for `model`, and remembers its predictions for the very object `X`.

    They are kept in `outputs`, by the name of their method.
    """

    def __init__(self, model: Any, X: Any, outputs: dict[str, Any]) -> None:
        self._model, self._all_rows, self._outputs = model, X, outputs
        self._X, self._rows = X, slice(None)

    def on_rows(self, rows: Ints, X: Any) -> "PredictOnce":
        """Return the same model, for an `X` that holds these rows of the whole."""
        view = PredictOnce.__new__(PredictOnce)
        vars(view).update(vars(self), _X=X, _rows=rows)
        return view

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        return self._remembering(name, attribute) if name in RESPONSES else attribute

    def _remembering(self, name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def respond(X: Any, *args: Any, **kwargs: Any) -> Any:
            if X is not self._X or args or kwargs:
                return method(X, *args, **kwargs)
            if name not in self._outputs:
                self._outputs[name] = method(self._all_rows)
            return _copy_of_rows(self._outputs[name], self._rows)

        respond.__name__ = name  # scikit-learn's scorers read the method's name.
        return respond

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
