"""A dict of model name to its result of ``cross_validate``."""

from typing import Any

import numpy as np

from foldwise._readers.tables.columns import RawColumn, has_named_columns, named_columns
from foldwise._readers.tables.long import sheet_of_metrics
from foldwise._sheet import ScoreSheet
from foldwise._utils.checks import check_names


def read(items: list[tuple[Any, Any]], argument: str) -> ScoreSheet:
    """Read the test scores and the fit times, which must be of one shape."""
    names = check_names(argument, (label for label, _ in items))
    results = [
        _columns(result, f"{argument}[{str(label)!r}]") for label, result in items
    ]
    for name, result in zip(names, results, strict=True):
        if _shape(result) != _shape(results[0]):
            raise ValueError(
                "The results differ in their metrics or their number of splits: "
                f"{_shape(results[0])} for {names[0]!r} and {_shape(result)} for "
                f"{name!r}. Give every model the same cv and scoring."
            )
    keys = [key for key in results[0] if all(key in result for result in results)]
    tables = {
        key: np.array([result[key].numbers for result in results]) for key in keys
    }
    splits = [str(split) for split in range(tables[keys[0]].shape[1])]
    is_single = any(
        column.is_single for result in results for column in result.values()
    )
    return sheet_of_metrics(names, splits, tables, is_single)


def _columns(result: Any, argument: str) -> dict[str, RawColumn]:
    columns = {
        key: RawColumn.read(key, f"{argument}[{key!r}]", values)
        for key, values in (named_columns(result) if has_named_columns(result) else [])
        if key == "fit_time" or str(key).startswith("test_")
    }
    if not _shape(columns):
        raise ValueError(
            f"{argument} has no entry such as 'test_score'. Give every model a result "
            "of cross_validate, or every model a list of scores."
        )
    for column in columns.values():
        column.check_numbers()
    return columns


def _shape(columns: dict[str, RawColumn]) -> dict[str, int]:
    return {key: len(c.numbers) for key, c in columns.items() if key != "fit_time"}
