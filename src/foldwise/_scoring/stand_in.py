"""A fitted model's outputs on some rows, and a stand-in that answers from them."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, TargetTags, get_tags

from foldwise._utils.arrays import concatenate, plain_array, take
from foldwise._utils.typing import Array, Data, Ints

RESPONSES = ("predict", "predict_proba", "predict_log_proba", "decision_function")
# Between them, these serve every metric that scikit-learn names.
KEPT_METHODS = ("predict", "predict_proba", "decision_function")
LOWEST_DECISION = np.finfo(np.float32).min
# What each method gives a class that the model never saw, as in cross_val_predict.
_IMPOSSIBLE = {
    "predict_proba": 0.0,
    "predict_log_proba": -np.inf,
    "decision_function": LOWEST_DECISION,
}


class MissingOutputError(AttributeError):
    """A metric reads an output that is not there. The message quotes no data."""


@dataclass(frozen=True)
class Outputs:
    """What a scorer can learn from one fitted model about some rows.

    Attributes
    ----------
    tags, methods, classes
        The model's tags, its prediction methods, and the class of each column.
    by_method
        The outputs so far.
    model, take_X
        While the model is at hand: the model, and a source of fresh copies of the
        rows. Each call needs its own, since a step may change them in place.
    seen_classes
        The model's own classes, if `classes` has more. `by_method` then has columns for
        these alone, which saves memory.
    """

    tags: Tags
    methods: tuple[str, ...]
    classes: Any = None
    by_method: dict[str, Any] = field(default_factory=dict)
    model: Any = None
    take_X: Any = None
    seen_classes: Any = None

    @classmethod
    def of(
        cls, model: Any, take_X: Callable[[], Any], tags: Tags, target_classes: Any
    ) -> Self:
        """Describe a fitted model. `target_classes` is None if y holds no labels."""
        methods = tuple(name for name in RESPONSES if hasattr(model, name))
        classes = seen_classes = None
        if tags.estimator_type == "classifier":
            classes = getattr(model, "classes_", target_classes)
        if classes is not None and target_classes is not None:
            seen = set(plain_array(classes).ravel().tolist())
            wanted = set(target_classes.tolist())
            if seen & wanted and wanted - seen:
                seen_classes, classes = classes, np.union1d(classes, target_classes)
        return cls(tags, methods, classes, {}, model, take_X, seen_classes)

    def __getitem__(self, method: str) -> Any:
        """Return one method's output. The model is asked only once."""
        if method not in self.by_method:
            if self.model is None:
                raise MissingOutputError(f"The model gave no output of {method}")
            self.by_method[method] = getattr(self.model, method)(self.take_X())
        if self.seen_classes is None or method == "predict":
            return self.by_method[method]
        return self._for_all_classes(method, np.asarray(self.by_method[method]))

    def _for_all_classes(self, method: str, output: Any) -> Array:
        if output.ndim == 1:  # The decision between two classes.
            output = np.column_stack([-output, output])
        shape, kind = (len(output), len(self.classes)), np.result_type(output, "f4")
        columns = np.full(shape, _IMPOSSIBLE[method], kind)
        columns[:, np.searchsorted(self.classes, self.seen_classes)] = output
        return columns

    def predict_the_rest(self, before_each: Callable[[], None] | None = None) -> None:
        """Call the methods that no metric has read. Their errors cost no score."""
        for method in (name for name in KEPT_METHODS if name in self.methods):
            if before_each is not None:
                before_each()
            try:
                self[method]
            except Exception:  # Also drop an output that does not fit the classes.
                self.by_method.pop(method, None)

    def without_model(self) -> Self:
        """Return the outputs alone, to be kept."""
        return replace(self, model=None, take_X=None)

    def subset(self, rows: Ints) -> Self:
        """Return the outputs for some of the rows."""
        cut = {method: take(output, rows) for method, output in self.by_method.items()}
        return replace(self.without_model(), by_method=cut)

    @classmethod
    def stacked(cls, parts: Sequence[Self], methods: Sequence[str]) -> Self:
        """Join the outputs of several fits, for those `methods` that all have given."""
        if len(parts) == 1:
            return parts[0]
        by_method = {
            method: concatenate([part[method] for part in parts])
            for method in methods
            if all(method in part.by_method for part in parts)
        }
        return replace(parts[0], by_method=by_method, seen_classes=None)


def plain_tags(is_classifier: bool) -> Tags:
    """Return the tags of an ordinary classifier or regressor."""
    return Tags("classifier" if is_classifier else "regressor", TargetTags(True))


def tags_of(model: Any) -> Tags:
    """Return an estimator's tags, or those that another model's methods imply."""
    if hasattr(model, "__sklearn_tags__"):
        return get_tags(model)
    return plain_tags(any(hasattr(model, name) for name in ("classes_", *_IMPOSSIBLE)))


class StandIn:
    """Takes a model's place before a scorer, and answers for `X` from `outputs`.

    `X` holds the given `rows` of those that the outputs are for, or all of them. Any
    other question goes to the model, if that is still at hand.
    """

    def __init__(self, outputs: Outputs, X: Data = None, rows: Any = None) -> None:
        self._outputs, self._X, self._rows = outputs, X, rows

    def __getattr__(self, name: str) -> Any:
        if name == "_outputs":  # A copy that is being made has no attributes yet.
            raise AttributeError(name)
        outputs = self._outputs
        if name == "classes_" and outputs.classes is not None:
            return outputs.classes
        if name not in outputs.methods:
            return getattr(outputs.model, name)

        def respond(X: Data, *args: Any, **kwargs: Any) -> Any:
            if X is not self._X or args or kwargs:
                return getattr(outputs.model, name)(X, *args, **kwargs)
            if self._rows is None:  # The scorer may change its copy in place.
                return copy.deepcopy(outputs[name])
            return take(outputs[name], self._rows)

        respond.__name__ = name  # scikit-learn's scorers read the method's name.
        return respond

    # A scorer may check the model's type or tags, or index a pipeline.
    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return StandIn if self._outputs.model is None else type(self._outputs.model)

    def __sklearn_tags__(self) -> Tags:
        return self._outputs.tags

    def __deepcopy__(self, memo: Any) -> Any:
        return copy.deepcopy(self._outputs.model, memo)

    def __getitem__(self, key: Any) -> Any:
        return self._outputs.model[key]
