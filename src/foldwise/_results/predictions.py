"""The held-out predictions of a comparison, as users get them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise._evaluation.held_out import HeldOut
from foldwise._metrics.metric import RESPONSES
from foldwise._utils.checks import check_choice
from foldwise._utils.extras import import_extra
from foldwise._utils.immutable import read_only
from foldwise._utils.wording import count, quoted

if TYPE_CHECKING:
    import pandas as pd


class Predictions(Mapping[str, Any]):
    """Each model's held-out predictions by its name, from `Comparison.predictions`.

    They are read-only, and stacked in the order of the splits, so a row appears once
    for each split that tested it. Pass this object as the ``folds`` of
    `compare_predictions` to judge other predictions, such as a blend, on the same
    splits, groups, weights and periods. Failed and stopped models are left out.

    Attributes
    ----------
    y, rows, folds : ndarray
        For each prediction: its truth, its row's position in ``X``, and its split.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from sklearn.neighbors import KNeighborsRegressor
    >>> from foldwise import compare_estimators, compare_predictions
    >>> models = {"ridge": Ridge(), "neighbours": KNeighborsRegressor()}
    >>> held = compare_estimators(models, *load_diabetes(return_X_y=True)).predictions()
    >>> blend = (held["ridge"] + held["neighbours"]) / 2
    >>> blends = {**held, "blend": blend}
    >>> compare_predictions(blends, held.y, folds=held, scoring="r2").best
    'blend'
    """

    def __init__(self, held: HeldOut, method: str) -> None:
        check_choice("method", method, RESPONSES)
        runs, splits = held.complete()
        tests = held.test_sets(splits)
        self.rows = read_only(np.concatenate(tests))
        self.folds = read_only(np.repeat(splits, list(map(len, tests))))
        self.y = read_only(held.holdout.y[self.rows])
        self._values = {run: np.array(values) for run, values in held.given.items()}
        self._classes = {}
        for run in () if held.given else runs:
            found = held.stacked(run, splits, [method])
            self._values[run], self._classes[run] = found.outputs[method], found.classes
        for values in self._values.values():
            for array in values if isinstance(values, list) else [values]:
                read_only(array)
        kept = held.splits and replace(
            held.splits,
            layout=held.splits.layout.in_memory(splits),
            design=held.splits.design.select(splits),
            n_tried=None,
        )
        self._held = replace(held, responses={}, given={}, metrics={}, splits=kept)

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        splits = count(len(set(self.folds.tolist())), "split")
        return f"<Predictions of {quoted(self)}: {len(self.y):,} each, on {splits}>"

    def to_frame(self) -> "pd.DataFrame":
        """Return a pandas frame with a line for each prediction.

        Its columns are "row", "fold" and "y", then "group", "period" and "weight" where
        the rows have those, and then one for each model. Of the probabilities of two
        classes it holds the second. With more classes or outputs, a model has several
        columns, named like "forest: setosa".
        """
        units = self._held.holdout.units
        columns = [
            ("row", self.rows),
            ("fold", self.folds),
            *_columns("y", self.y, None),
        ]
        if not units.are_rows:
            columns.append((units.kind, units.codes[self.rows]))
        if units.weights is not None:
            columns.append(("weight", units.weights[self.rows]))
        for name, values in self.items():
            if self.y.ndim == 1 and np.shape(values)[1:] == (2,):
                values = values[:, 1]
            elif isinstance(values, list):
                values = np.transpose([of_label[:, -1] for of_label in values])
            classes = self._classes.get(name) if self.y.ndim == 1 else None
            columns += _columns(name, values, classes)
        pandas = import_extra("pandas", "to_frame")
        return pandas.concat(
            [pandas.Series(own, name=key) for key, own in columns], axis=1
        )


def _columns(name: str, values: Any, labels: Any) -> list[tuple[str, Any]]:
    if values.ndim == 1:
        return [(name, values)]
    if labels is None or len(labels) != values.shape[1]:
        labels = range(values.shape[1])
    return [(f"{name}: {key}", own) for key, own in zip(labels, values.T, strict=True)]


def held_out_of(predictions: Predictions) -> HeldOut:
    """Return the design behind some predictions, for the package's own use."""
    return predictions._held
