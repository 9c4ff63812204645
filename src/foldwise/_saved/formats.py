"""A comparison as a document of plain values, and back."""

import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, cast, get_args

import numpy as np

from foldwise._options import Options, checked_options
from foldwise._saved import documents, migrations
from foldwise._saved.documents import (
    Document,
    entry,
    items,
    matrix,
    numbers,
    optional,
    with_nulls,
)
from foldwise._score_table import (
    Design,
    MetricScores,
    RowTest,
    RowVariances,
    ScoreTable,
)
from foldwise._utils.checks import check_choice, check_count, check_names

FORMAT = "foldwise.comparison"


def to_document(table: ScoreTable, metric: str, options: Options) -> Document:
    """Return the table and the options, from which all else follows."""
    params = [_plain(candidate) for candidate in table.candidate_params or []]
    arrays = {
        key: with_nulls(getattr(table.design, key))
        for key in ("ratios", "n_train", "n_test")
    }
    return {
        "format": FORMAT,
        "format_version": documents.VERSION,
        "versions": dict(table.versions),
        "names": list(table.names),
        "metric": metric,
        "options": asdict(options),
        "design": asdict(table.design) | arrays,
        # A list, because other tools do not keep the order of an object's keys.
        "metrics": [
            _metric_entries(name, found) for name, found in table.metrics.items()
        ],
        "eps": table.eps,
        "n_run": with_nulls(table.n_run),
        "fit_time": with_nulls(table.fit_time),
        "candidate_params": [
            {
                key: value if _is_json(value) else repr(value)
                for key, value in one.items()
            }
            for one in params
        ]
        or None,
        "non_finite_params": [
            [row, key]
            for row, one in enumerate(params)
            for key, value in one.items()
            if type(value) is float and not math.isfinite(value)
        ],
        "run_notes": [note._asdict() for note in table.notes],
    }


def _metric_entries(name: str, found: MetricScores) -> Document:
    rows = found.from_rows
    return {
        "name": name,
        "scores": with_nulls(found.scores),
        "greater_is_better": found.greater_is_better,
        "is_negated": found.is_negated,
        "errors": {
            model: {str(split): cause for split, cause in causes.items()}
            for model, causes in found.errors.items()
        },
        "tie_order": with_nulls(found.tie_order),
        "rows": rows
        and {
            "test": rows.test,
            "variances": with_nulls(rows.variances),
            "df": with_nulls(rows.df),
            "bounds": with_nulls(np.array(rows.bounds, dtype=float)),
        },
        "notes": [note._asdict() for note in found.notes],
    }


def _plain(params: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: value.item() if isinstance(value, np.generic) else value
        for key, value in params.items()
    }


def _is_json(value: object) -> bool:
    """Tell whether JSON would give this value back unchanged."""
    if type(value) is list:
        return all(map(_is_json, value))
    if type(value) is dict:
        return all(type(key) is str and _is_json(item) for key, item in value.items())
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or type(value) in (bool, int, str)


def from_document(document: Document) -> tuple[ScoreTable, str, Options]:
    """Read a document of any version back, checking all of it."""
    if document["format_version"] == 1:
        document = migrations.upgraded(document)
    table = _table(document)
    metric = entry(document, "metric", str)
    if metric not in table.metrics:
        raise ValueError(f"it has no scores for the metric {metric!r}.")
    options = entry(document, "options", dict)
    for key in ("reference", "alpha", "alternative", "adjust"):
        if key not in options:
            raise KeyError(key)
    return table, metric, checked_options(table.names, **options)


def _table(document: Document) -> ScoreTable:
    names = check_names("names", items(document, "names", str))
    k, design = len(names), _design(entry(document, "design", dict))
    listed = items(document, "metrics", dict)
    metrics = {entry(m, "name", str): _metric(m, k, len(design.ratios)) for m in listed}
    if len(metrics) < len(listed):
        raise ValueError("two of its metrics have the same name.")
    n_run = optional(items, document, "n_run", int, k)
    for n in n_run or []:
        check_count("n_run", n, 1, len(design.ratios))
    params = optional(items, document, "candidate_params", dict, k)
    for row, key in items(document, "non_finite_params", list):
        candidate = (params or [])[row]
        candidate[key] = float(candidate[key])
    return ScoreTable(
        names=names,
        metrics=metrics,
        design=design,
        eps=documents.machine_epsilon(document),
        n_run=None if n_run is None else np.array(n_run, dtype=np.intp),
        fit_time=optional(numbers, document, "fit_time", k),
        candidate_params=params,
        notes=documents.notes(document, "run_notes"),
        versions=documents.versions(document),
    )


def _design(entries: Document) -> Design:
    ratios = numbers(entries, "ratios")
    design = Design(ratios)
    if ratios.tolist() == [0]:
        check_count("n_rows", entries["n_rows"], 2)
        design = replace(design, n_test=np.array(items(entries, "n_test", int, 1)))
    elif len(ratios) < 2 or not (np.isfinite(ratios) & (ratios > 0)).all():
        raise ValueError("its ratios are not two or more positive numbers.")
    elif entries["n_train"] is not None or entries["n_test"] is not None:
        sizes = items(entries, "n_train", int), items(entries, "n_test", int)
        design = Design.from_sizes(*sizes, len(ratios))
        if not np.allclose(design.ratios, ratios, rtol=1e-12, atol=0):
            raise ValueError("its fold sizes disagree with its ratios.")
    is_auto = entries["horizon"] == "auto"
    return replace(
        design,
        splitter=optional(entry, entries, "splitter", str),
        seed=optional(entry, entries, "seed", int),
        n_rows=optional(entry, entries, "n_rows", int),
        n_groups=optional(entry, entries, "n_groups", int),
        n_positives=optional(entry, entries, "n_positives", int),
        horizon="auto" if is_auto else optional(entry, entries, "horizon", int),
    )


def _metric(entries: Document, n_models: int, n_splits: int) -> MetricScores:
    errors = entry(entries, "errors", dict)
    tie_order = optional(items, entries, "tie_order", int, n_models)
    rows = optional(entry, entries, "rows", dict)
    return MetricScores(
        scores=matrix(entries, "scores", n_models, n_splits),
        greater_is_better=entry(entries, "greater_is_better", bool),
        is_negated=entry(entries, "is_negated", bool),
        errors={
            name: {
                int(split): entry(causes, split, str)
                for split in entry(errors, name, dict)
            }
            for name, causes in errors.items()
        },
        tie_order=None if tie_order is None else np.array(tie_order, dtype=np.intp),
        from_rows=None if rows is None else _rows(rows, n_models),
        notes=documents.notes(entries, "notes"),
    )


def _rows(entries: Document, n_models: int) -> RowVariances:
    check_choice("test", entries["test"], get_args(RowTest))
    variances = matrix(entries, "variances", n_models, n_models)
    if (variances < 0).any() or not np.array_equal(
        variances, variances.T, equal_nan=True
    ):
        raise ValueError("its variances are negative or not symmetric.")
    df = math.inf if entries["df"] is None else entries["df"]
    if type(df) not in (int, float) or df <= 0:
        raise ValueError("its df is not a positive number.")
    bounds = numbers(entries, "bounds", 2)
    low, high = np.where(np.isnan(bounds), [-np.inf, np.inf], bounds).tolist()
    return RowVariances(cast(RowTest, entries["test"]), variances, df, (low, high))
