"""What one fitted model predicted for some rows, without the model."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from foldwise._metrics.measurement import Predicted
from foldwise._metrics.metric import RESPONSES, Metric

# Between them, these serve every metric that scikit-learn names.
KEPT_METHODS = ("predict", "predict_proba", "decision_function")


@dataclass(frozen=True)
class Responses:
    """The prediction methods that a model has, its classes, and some of its outputs."""

    methods: tuple[str, ...]
    classes: Any = None
    outputs: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, model: Any) -> Self:
        """Describe a fitted model. It has no outputs yet."""
        methods = tuple(name for name in RESPONSES if hasattr(model, name))
        return cls(methods, getattr(model, "classes_", None))

    def method_for(self, metric: Metric) -> str:
        """Return the method that a metric reads."""
        for method in metric.methods:
            if method in self.methods:
                return method
        raise AttributeError(
            f"{metric.name} needs the method {' or '.join(metric.methods)}, which the "
            "model lacks."
        )

    def predicted(self, metric: Metric, y: Any, params: Mapping[str, Any]) -> Predicted:
        """Return all that a metric is computed from."""
        if (method := self.method_for(metric)) not in self.outputs:
            raise ValueError(f"The output of the model's {method} was not kept.")
        output = self.outputs[method]
        if not metric.is_from_sklearn:  # The user's function may change it in place.
            output = copy.deepcopy(output)
        response = metric.response(method, output, self.classes, y)
        if self.classes is not None and np.size(y) == len(y):
            metric = metric.with_classes(self.classes)
        return Predicted(metric, y, response, params)

    def with_classes(self, classes: Any) -> Self:
        """Give the classes that the model never saw a probability of zero."""
        if self.classes is None or len(self.classes) >= len(classes):
            return self
        outputs = dict(self.outputs)
        if (known := outputs.get("predict_proba")) is not None:
            outputs["predict_proba"] = np.zeros((len(known), len(classes)), known.dtype)
            outputs["predict_proba"][:, np.searchsorted(classes, self.classes)] = known
        return replace(self, classes=classes, outputs=outputs)
