"""The held-out predictions of a comparison, as users get them."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise._comparison.contributions import Contributions
from foldwise._comparison.formats import upgraded_design
from foldwise._evaluation.held_out import HeldOut, Targets
from foldwise._records.arguments import Lineup
from foldwise._records.score_table import Design
from foldwise._scoring.stand_in import RESPONSES
from foldwise._splits import SplitFacts, Splits
from foldwise._stats.few_units import Units
from foldwise._utils.arrays import is_among, is_per_output, plain_array
from foldwise._utils.checks import check_choice, import_extra
from foldwise._utils.immutable import read_only
from foldwise._utils.messages import count, quoted, warn
from foldwise._utils.typing import Array, Data, Ints

if TYPE_CHECKING:
    import pandas as pd


class _StackedTruth(np.ndarray):
    """The base of `Predictions.y` on splits, by which that y is recognised."""

    has_repeats: bool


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
        truth = held.targets.y[self.rows]
        if held.splits:
            truth = truth.view(_StackedTruth).copy()
            truth.has_repeats = len(np.unique(self.rows)) < len(self.rows)
        self.y = read_only(np.asarray(truth))
        self._values, self._classes = _outputs(held, runs, splits, method)
        self._held = replace(
            held,
            outputs={},
            failures={},
            given=None,
            metrics={},
            splits=held.splits and replace(held.splits.select(splits), n_tried=None),
            stacking=None,
            shows_losses=False,
        )

    def __getstate__(self) -> dict[str, Any]:
        # Dicts name no private class. The metadata are left out because they may
        # identify people, as the labels of their groups do.
        held = replace(self._held, metadata={}, lineup=Lineup.of({}))
        return vars(self) | {"_held": asdict(held) | {"lineup": None}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        held = upgraded_design(state["_held"])
        targets, splits = held["targets"], held["splits"]
        targets["units"] = _rebuilt(Units, targets["units"])
        targets["dates"] = targets["dates"] and _rebuilt(Units, targets["dates"])
        held |= {"lineup": Lineup.of({}), "targets": _rebuilt(Targets, targets)}
        if splits:
            parts = {"design": Design, "facts": SplitFacts, "units": Units}
            splits |= {key: _rebuilt(kind, splits[key]) for key, kind in parts.items()}
            held["splits"] = _rebuilt(Splits, splits)
        vars(self).update(state, _held=_rebuilt(HeldOut, held))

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
        the rows have those, and then one for each model. The index repeats "row".
        Probabilities and decision values have a column for each class or output, named
        like "forest: setosa".

        `compare_predictions` reads a model's columns as one, and the others as `rows`,
        `folds`, `groups` and `sample_weight`. For splits in time, pass "period" as
        `time` and no folds.
        """
        held = self._held
        units = held.units
        columns: list[tuple[str, Any]] = [("row", self.rows), ("fold", self.folds)]
        columns += _columns("y", self.y, self.y)
        if units.horizon is not None or not units.are_rows:
            kind = "group" if units.horizon is None else "period"
            columns.append((kind, units.codes[self.rows]))
        if (weights := held.targets.units.weights) is not None:
            columns.append(("weight", weights[self.rows]))
        for name, values in self.items():
            by_class = with_both_classes(self, values)
            columns += _columns(name, by_class, self.y, self._classes.get(name))
        return _frame(columns, self.rows, "to_frame")


def _rebuilt(kind: Any, state: Mapping[str, Any]) -> Any:
    """Return a dataclass from its fields. One that came later keeps its default."""
    return kind(**{f.name: state[f.name] for f in fields(kind) if f.name in state})


def _outputs(
    held: HeldOut, runs: list[str], splits: Ints, method: str
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return each model's read-only predictions, and its classes."""
    method = _method_of_given(held, runs[0]) if held.given else method
    outputs = {run: held.stacked(run, splits, [method]) for run in runs}
    lacking = [run for run, output in outputs.items() if method not in output.by_method]
    problem = f"{quoted(lacking)} gave no output of {method}, or that call failed."
    if len(lacking) == len(runs):
        raise ValueError(f"{problem} Ask for another method.")
    if lacking:
        warn(f"{problem} The others are kept.")
    values = {r: _as_one_array(outputs[r][method]) for r in runs if r not in lacking}
    # One column that the user gave goes back as it came, with no class.
    named = (
        run
        for run, array in values.items()
        if not (held.given and method == "predict") or np.ndim(array[0])
    )
    return values, {run: outputs[run].classes for run in named}


def _method_of_given(held: HeldOut, run: str) -> str:
    """Return the method whose output is what the user gave.

    One column for the first of two classes could later be taken for the second. So it
    comes back as a classifier would give it.
    """
    outputs = next(fit for fit in held.outputs[run] if fit is not None).by_method
    given, method = outputs["predict"], list(outputs)[-1]
    if is_per_output(given) or given.ndim > 1:
        return "predict"
    of_last_class = outputs[method].reshape(len(given), -1)[:, -1]
    return "predict" if np.array_equal(given, of_last_class) else method


def _as_one_array(output: Any) -> Any:
    """Return a copy. A multi-label model's probabilities get a column per label."""
    if not is_per_output(output):
        return read_only(plain_array(output).copy())
    if all(of_label.shape[1] == 2 for of_label in output):
        return read_only(np.column_stack([of_label[:, 1] for of_label in output]))
    return [read_only(of_output.copy()) for of_output in output]


def _columns(
    name: str, values: Any, y: Array, classes: Any = None
) -> list[tuple[str, Any]]:
    """Return a target or a model's predictions as named vectors."""
    if isinstance(values, list):
        named = ((f"{name}: {output}", part) for output, part in enumerate(values))
        return [column for each in named for column in _columns(*each, y)]
    if values.dtype.names:
        return [(f"{name}: {key}", values[key]) for key in values.dtype.names]
    if values.ndim == 1:
        return [(name, values)]
    if y.ndim > 1 or np.shape(classes) != values.shape[1:]:
        classes = range(values.shape[1])
    return [
        (f"{name}: {key}", part) for key, part in zip(classes, values.T, strict=True)
    ]


def _frame(columns: list[tuple[str, Any]], index: Any, caller: str) -> "pd.DataFrame":
    """Return a frame of named vectors. A model may share its name with a column."""
    frame = import_extra("pandas", caller).DataFrame(
        dict(enumerate(values for _, values in columns)), index=index
    )
    return frame.set_axis([name for name, _ in columns], axis=1)


def frame_of_rows(
    held: HeldOut, pair: tuple[str, str], by_row: Contributions
) -> "pd.DataFrame":
    """Return the frame of `Comparison.row_differences`."""
    y = held.targets.y[by_row.rows]
    columns = _columns("y", y, y)
    for name, values in zip(pair, by_row.predictions, strict=True):
        is_by_class = y.ndim == 1 and values.ndim == 2
        columns += _columns(name, values, y, np.unique(y) if is_by_class else None)
    index = by_row.rows if held.labels is None else held.labels[by_row.rows]
    return _frame([*columns, ("contribution", by_row.values)], index, "row_differences")


def check_folds_come_along(y: Data, folds: Any, rows: Any) -> None:
    """Refuse the truth of stacked predictions, if their design is left behind."""
    truth = getattr(y, "base", None)
    if not isinstance(truth, _StackedTruth) or isinstance(folds, Predictions):
        return
    if folds is None or (truth.has_repeats and rows is None):
        raise ValueError(
            "y comes from predictions() on splits, whose entries are not independent. "
            "Pass that object as folds, as in compare_predictions(..., held.y, "
            "folds=held)."
        )


def with_both_classes(predictions: Predictions, values: Any) -> Any:
    """Give a column to each class, if `predictions` are decisions between two."""
    name, first = next(iter(predictions.items()))
    classes: Any = predictions._classes.get(name)
    is_vector = classes is not None and np.ndim(first[0]) == 0 and np.ndim(values) == 1
    if is_vector and len(classes) == 2 and not is_among(first, classes).all():
        return np.column_stack([np.negative(values), values])
    return values


def held_out_of(predictions: Predictions) -> HeldOut:
    """Return the design behind some predictions, for the package's own use."""
    return predictions._held
