"""The held-out predictions of a comparison, as users get them."""

import weakref
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise._evaluation.contributions import Contributions
from foldwise._evaluation.held_out import HeldOut
from foldwise._metrics.metric import RESPONSES
from foldwise._records.notes import warn
from foldwise._utils.checks import check_choice
from foldwise._utils.extras import import_extra
from foldwise._utils.immutable import read_only
from foldwise._utils.typing import Ints
from foldwise._utils.wording import count, quoted

if TYPE_CHECKING:
    import pandas as pd

# Each Predictions by the id of its y, to notice a truth that comes without its folds.
_BY_TRUTH = weakref.WeakValueDictionary[int, "Predictions"]()


class Predictions(Mapping[str, Any]):
    """Each model's held-out predictions by its name, from `Comparison.predictions`.

    They are read-only, and stacked in the order of the splits, so a row appears once
    for each split that tested it. Pass this object as the ``folds`` of
    `compare_predictions` to judge other predictions, such as a blend, on the same
    splits, groups, weights and periods. Failed and stopped models are left out.
    A model's predictions in the order of ``X`` are stacked by ``[held.rows]``.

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
        self.rows = read_only(np.concatenate(held.test_sets(splits)))
        self.folds = read_only(held.folds(splits))
        self.y = read_only(held.holdout.y[self.rows])
        self._values, self._classes = _outputs(held, runs, splits, method)
        kept = held.splits and replace(
            held.splits,
            layout=held.splits.layout.in_memory(splits),
            design=held.splits.design.select(splits),
            n_tried=None,
        )
        self._held = replace(
            held, responses={}, given={}, metrics={}, splits=kept, stacking=None
        )
        _BY_TRUTH[id(self.y)] = self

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
        the rows have those, and then one for each model. The index repeats "row". Of
        the probabilities of two classes it holds the second. With more classes or
        outputs, a model has several columns, named like "forest: setosa".

        `compare_predictions` reads the columns back as `rows`, `folds`, `groups` and
        `sample_weight`. For splits in time, pass "period" as `time` and no folds.
        """
        held = self._held
        units = held.splits.layout.units if held.splits else held.holdout.units
        columns: list[tuple[str, Any]] = [("row", self.rows), ("fold", self.folds)]
        columns += _columns("y", self.y, self.y)
        if units.horizon is not None or not units.are_rows:
            kind = "group" if units.horizon is None else "period"
            columns.append((kind, units.codes[self.rows]))
        if (weights := held.holdout.units.weights) is not None:
            columns.append(("weight", weights[self.rows]))
        for name, values in self.items():
            columns += _columns(name, values, self.y, self._classes.get(name))
        return _frame(columns, self.rows, "to_frame")


def _outputs(
    held: HeldOut, runs: list[str], splits: Ints, method: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return each model's read-only predictions and its classes."""
    if held.given:
        return {run: read_only(np.array(own)) for run, own in held.given.items()}, {}
    values, classes, problems = {}, {}, []
    for run in runs:
        try:
            found = held.stacked(run, splits, [method])
        except ValueError as error:
            problems.append(str(error))
            continue
        values[run], classes[run] = _as_one_array(found.outputs[method]), found.classes
    if not values:
        raise ValueError(f"{problems[0]} Ask for another method.")
    for problem in problems:
        warn(f"{problem} It is left out.")
    return values, classes


def _as_one_array(output: Any) -> Any:
    """Turn a multi-label model's list of probabilities into a column per label."""
    if not isinstance(output, list):
        return read_only(output)
    if all(of_label.shape[1] == 2 for of_label in output):
        return read_only(np.column_stack([of_label[:, 1] for of_label in output]))
    return list(map(read_only, output))


def _columns(
    name: str, values: Any, y: Any, classes: Any = None
) -> list[tuple[str, Any]]:
    """Return a model's predictions as named vectors."""
    if isinstance(values, list):
        named = ((f"{name}: {output}", own) for output, own in enumerate(values))
        return [column for each in named for column in _columns(*each, y)]
    if y.ndim == 1 and values.shape[1:] == (2,):
        values = values[:, 1]
    if values.ndim == 1:
        return [(name, values)]
    if classes is None or y.ndim > 1 or len(classes) != values.shape[1]:
        classes = range(values.shape[1])
    return [(f"{name}: {key}", own) for key, own in zip(classes, values.T, strict=True)]


def _frame(columns: list[tuple[str, Any]], index: Any, caller: str) -> "pd.DataFrame":
    """Return a frame of named vectors. A model may share its name with a column."""
    frame = import_extra("pandas", caller).DataFrame(
        dict(enumerate(own for _, own in columns)), index=index
    )
    return frame.set_axis([name for name, _ in columns], axis=1)


def frame_of_rows(
    held: HeldOut, pair: tuple[str, str], found: Contributions
) -> "pd.DataFrame":
    """Return the frame of `Comparison.row_differences`."""
    y = held.holdout.y[found.rows]
    columns = _columns("y", y, y)
    for name, values in zip(pair, found.predictions, strict=True):
        is_by_class = y.ndim == 1 and values.ndim == 2
        columns += _columns(name, values, y, np.unique(y) if is_by_class else None)
    index = found.rows if held.labels is None else held.labels[found.rows]
    return _frame([*columns, ("contribution", found.values)], index, "row_differences")


def check_folds_come_along(y: Any, folds: Any, rows: Any) -> None:
    """Refuse the truth of stacked predictions, if their design is left behind."""
    origin = _BY_TRUTH.get(id(y))
    if origin is None or origin._held.splits is None or isinstance(folds, Predictions):
        return
    has_repeats = len(np.unique(origin.rows)) < len(origin.rows)
    if folds is None or (has_repeats and rows is None):
        raise ValueError(
            "y comes from predictions() on splits, whose entries are not independent. "
            "Pass that object as folds, as in compare_predictions(..., held.y, "
            "folds=held)."
        )


def held_out_of(predictions: Predictions) -> HeldOut:
    """Return the design behind some predictions, for the package's own use."""
    return predictions._held
