"""What a saved file holds, and how earlier versions are brought up to date."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from foldwise._records.arguments import OPTIONS, Options, checked_options
from foldwise._records.score_table import (
    Design,
    DesignKind,
    InTime,
    Level,
    MetricScores,
    Positives,
    ScoreTable,
    Variable,
)
from foldwise._stats.evidence import RowTest, RowVariances
from foldwise._stats.few_units import NullTerms
from foldwise._utils.checks import check_count
from foldwise._utils.documents import (
    COUNT,
    EVERY_TABLE,
    FLAG,
    NOTES,
    TEXT,
    VERSION,
    Codec,
    Document,
    array,
    check_common_entries,
    check_length,
    check_shape,
    mapping,
    one_of,
    optional,
    plain,
    record,
    sequence,
)
from foldwise._utils.messages import Note

_DESIGN = record(
    Design,
    ratios=array(float, 1),
    n_train=optional(array(int, 1)),
    n_test=optional(array(int, 1)),
    splitter=optional(TEXT),
    seed=optional(COUNT),
    n_rows=optional(COUNT),
    n_groups=optional(COUNT),
    n_periods=optional(COUNT),
    n_runs=optional(array(int, 1)),
    kind=one_of(*get_args(DesignKind)),
    n_tested=optional(COUNT),
    prefers_rows=FLAG,
    weighs_fits_only=FLAG,
    is_pooled=FLAG,
    horizon=Codec(lambda h: h, lambda h: h if h in (None, "auto") else COUNT.read(h)),
)
_BOUNDS = array(float, 1, null=[-np.inf, np.inf])
_ROW_VARIANCES = record(
    RowVariances,
    test=one_of(*get_args(RowTest)),
    variances=array(float, 2),
    df=array(float, 2, null=np.inf),
    bounds=Codec(
        lambda ends: _BOUNDS.write(np.array(ends, dtype=float)),
        lambda ends: tuple(_BOUNDS.read(ends).tolist()),
    ),
    terms=optional(record(NullTerms, slopes=array(float, 2), jumps=array(float, 2))),
)
_LEVEL = record(
    Level,
    name=TEXT,
    n_rows=COUNT,
    share=plain(float),
    scores=optional(array(float, 1)),
    from_rows=("rows", optional(_ROW_VARIANCES)),
    reason=optional(TEXT),
)
_VARIABLE = record(
    Variable, name=TEXT, levels=sequence(_LEVEL), p_varies=array(float, 2)
)
_IN_TIME = record(
    InTime, from_rows=("rows", _ROW_VARIANCES), subgroups=sequence(_VARIABLE)
)
_METRIC = record(
    MetricScores,
    scores=array(float, 2),
    greater_is_better=FLAG,
    is_negated=FLAG,
    subgroups=sequence(_VARIABLE),
    label=optional(TEXT),
    is_direction_assumed=FLAG,
    errors=mapping(mapping(TEXT, key=int)),
    tie_order=optional(array(int, 1)),
    from_rows=("rows", optional(_ROW_VARIANCES)),
    positives=optional(record(Positives, label=optional(TEXT), n_rows=COUNT)),
    notes=NOTES,
    in_time=optional(_IN_TIME),
)


def _read_metrics(entries: Any) -> dict[str, MetricScores]:
    listed = sequence(plain(dict)).read(entries)
    metrics = {TEXT.read(entry["name"]): _METRIC.read(entry) for entry in listed}
    if len(metrics) < len(listed):
        raise ValueError("two metrics have the same name.")
    return metrics


# A list and not an object, because other tools do not keep the order of keys.
_METRICS = Codec(
    lambda metrics: [{"name": n} | _METRIC.write(m) for n, m in metrics.items()],
    _read_metrics,
)
_TABLE = record(
    ScoreTable,
    **EVERY_TABLE,
    design=_DESIGN,
    metrics=_METRICS,
    n_tried=("n_run", optional(array(int, 1))),
    fit_time=optional(array(float, 1)),
    candidate_params=optional(
        sequence(mapping(Codec(lambda value: _as_json(value), lambda value: value)))
    ),
)


def comparison_document(table: ScoreTable, metric: str, options: Options) -> Document:
    """Return the table and the options, from which all else follows."""
    return {
        "format": "foldwise.comparison",
        "format_version": VERSION,
        "metric": metric,
        "options": options.arguments,
        **_TABLE.write(table),
        "non_finite_params": _non_finite(table.candidate_params or []),
    }


def read_comparison(document: Document) -> tuple[ScoreTable, Options, str]:
    """Read a document of any version back, checking all of it."""
    document = upgraded(document)
    table = _TABLE.read(document)

    _check_table(table)
    for candidate, key in sequence(plain(list)).read(document["non_finite_params"]):
        params = (table.candidate_params or [])[candidate]
        params[key] = float(params[key])
    if (metric := document["metric"]) not in list(table.metrics):
        raise ValueError(f"it has no scores for the metric {metric!r}.")
    options = {key: document["options"][key] for key in OPTIONS}
    return table, checked_options(table.names, **document["options"] | options), metric


def _check_table(table: ScoreTable) -> None:
    check_common_entries(table)
    _check_design(table.design)
    k, n_splits = len(table.names), len(table.design.ratios)
    check_length("n_run", table.n_tried, k)
    for key in ("fit_time", "candidate_params"):
        check_length(key, getattr(table, key), k)
    for n in [] if table.n_tried is None else table.n_tried:
        check_count("n_run", n, 1, n_splits)
    for name, scored in table.metrics.items():
        check_shape("scores", scored.scores, k, n_splits)
        check_length("tie_order", scored.tie_order, k)
        if table.design.has_splits and scored.in_time:
            raise ValueError("it has entries for one test set, and also splits.")
        # Subgroups hold only the models that did not fail.
        n_tested = len(table.standings(name).models) if scored.subgroups else k
        _check_rows(scored, k, n_tested)
        if scored.in_time is not None:
            _check_rows(scored.in_time, k, n_tested)
        if scored.in_time and _layout(scored.in_time) != _layout(scored):
            raise ValueError("its subgroups in time differ from its subgroups.")


def _check_rows(scored: MetricScores | InTime, n_models: int, n_tested: int) -> None:
    _check_variances(scored.from_rows, n_models)
    for variable in scored.subgroups:
        _check_variable(variable, n_tested)


def _layout(scored: MetricScores | InTime) -> list[list[str]]:
    return [[level.name for level in each.levels] for each in scored.subgroups]


def _check_variable(variable: Variable, n_models: int) -> None:
    check_shape("p_varies", variable.p_varies, n_models, n_models)
    if not (variable.levels and np.all(abs(variable.p_varies - 0.5) <= 0.5)):
        raise ValueError(f"its subgroups by {variable.name!r} lack levels or p-values.")
    for level in variable.levels:
        check_length("a level's scores", level.scores, n_models)
        _check_variances(level.from_rows, n_models)
        if level.scores is not None and not (
            level.from_rows
            and level.n_rows > 1
            and 0 < level.share <= 1
            and np.isfinite(level.scores).all()
        ):
            raise ValueError(f"its subgroup {level.name!r} is incomplete.")


def _check_design(design: Design) -> None:
    ratios = design.ratios
    if not design.has_splits:
        check_count("n_rows", design.n_rows, 2)
        check_length("n_test", () if design.n_test is None else design.n_test, 1)
    elif len(ratios) < 2 or not (np.isfinite(ratios) & (ratios > 0)).all():
        raise ValueError("its ratios are not two or more positive numbers.")
    elif design.n_train is not None or design.n_test is not None:
        sized = Design.from_sizes(design.n_train, design.n_test, len(ratios))
        if not np.allclose(sized.ratios, ratios, rtol=1e-12, atol=0):
            raise ValueError("its fold sizes disagree with its ratios.")


def _check_variances(from_rows: RowVariances | None, n_models: int) -> None:
    if from_rows is None:
        return
    variances = from_rows.variances
    check_shape("variances", variances, n_models, n_models)
    if (variances < 0).any() or not np.array_equal(
        variances, variances.T, equal_nan=True
    ):
        raise ValueError("its variances are negative or not symmetric.")
    check_shape("df", from_rows.df, n_models, n_models)
    if (from_rows.df < 0).any():
        raise ValueError("its df are negative.")
    for matrix in from_rows.terms or ():
        check_shape("terms", matrix, n_models, n_models)
        if not np.isfinite(matrix).all():
            raise ValueError("its terms are not finite.")


def _as_json(value: Any) -> object:
    """Return a parameter's value, or its repr if JSON would not give it back."""
    value = value.item() if isinstance(value, np.generic) else value
    return value if _is_json(value) else repr(value)


def _is_json(value: object) -> bool:
    if type(value) is list:
        return all(map(_is_json, value))
    if type(value) is dict:
        return all(type(key) is str and _is_json(item) for key, item in value.items())
    if isinstance(value, float):
        return math.isfinite(value)
    return value is None or type(value) in (bool, int, str)


def _non_finite(candidates: Sequence[Mapping[str, Any]]) -> list[list[Any]]:
    """Return the places of the infinite and NaN parameters, which are saved as text."""
    return [
        [candidate, key]
        for candidate, params in enumerate(candidates)
        for key, value in params.items()
        if isinstance(value, float | np.floating) and not math.isfinite(value)
    ]


_OBJECTS = sequence(plain(dict))


def upgraded(document: Document) -> Document:
    """Return the document with the entries that later versions added."""
    if document["format_version"] == 1:
        document = _to_version_2(document)
    if document["format_version"] <= 2:
        document = _to_version_3(document)
    if document["format_version"] <= 3:
        document = _to_version_4(document)
    if document["format_version"] <= 4:
        document = document | {"design": document["design"] | {"is_pooled": False}}
    if document["format_version"] <= 5:
        metrics = list(map(_with_shares, _OBJECTS.read(document["metrics"])))
        document = document | {"metrics": metrics}
    return document


def _with_shares(entries: Document) -> Document:
    """Give each subgroup the whole margin, as old files do not mark totals."""
    subgroups = []
    for variable in _OBJECTS.read(entries["subgroups"]):
        levels = [level | {"share": 1.0} for level in _OBJECTS.read(variable["levels"])]
        subgroups.append(variable | {"levels": levels})
    in_time = entries.get("in_time")
    entries = entries | {"subgroups": subgroups}
    return entries | {"in_time": _with_shares(in_time)} if in_time else entries


def _to_version_2(document: Document) -> Document:
    per_metric: Document = {
        "greater_is_better": document["greater_is_better"],
        "is_negated": False,
        "rows": None,
        "notes": [],
    }
    unknown = dict.fromkeys(("n_rows", "n_groups", "n_positives", "horizon"))
    notes = map(Note.from_text, sequence(TEXT).read(document["run_notes"]))
    return document | {
        "metrics": [m | per_metric for m in _OBJECTS.read(document["metrics"])],
        "design": document["design"] | unknown,
        "run_notes": [note._asdict() for note in notes],
        "n_run": None,
        # Version 1 saved infinite numbers as text, and did not mark them.
        "non_finite_params": [
            [row, key]
            for row, params in enumerate(
                _OBJECTS.read(document["candidate_params"] or [])
            )
            for key, value in params.items()
            if value in ("inf", "-inf")
        ],
    }


def _to_version_3(document: Document) -> Document:
    design, k = document["design"], len(document["names"])
    n_positives = design["n_positives"]

    def metric(entries: Document) -> Document:
        rows = entries["rows"]
        return entries | {
            # Version 2 had one number of degrees of freedom for all pairs.
            "rows": rows and rows | {"df": [[rows["df"]] * k] * k},
            "is_direction_assumed": False,
            "label": None,
            "subgroups": [],
            "positives": n_positives and {"label": None, "n_rows": n_positives},
        }

    kind = "test set" if design["ratios"] == [0] else "splits"
    return document | {
        "options": {"method": "corrected", "margin": None} | document["options"],
        "design": design | {"kind": kind, "n_periods": None, "n_runs": None},
        "metrics": list(map(metric, _OBJECTS.read(document["metrics"]))),
    }


def _to_version_4(document: Document) -> Document:
    def without_terms(entries: Document) -> Document:
        # Earlier versions took each variance at the estimate, and keep that verdict.
        return entries | {"rows": entries["rows"] and entries["rows"] | {"terms": None}}

    def metric(entries: Document) -> Document:
        subgroups = [
            each | {"levels": [*map(without_terms, _OBJECTS.read(each["levels"]))]}
            for each in _OBJECTS.read(entries["subgroups"])
        ]
        entries = without_terms(entries) | {"subgroups": subgroups, "in_time": None}
        if entries["rows"] and design["kind"] == "splits" and not design["horizon"]:
            entries["rows"]["df"] = _capped_by_splits(entries)
        return entries

    added = {"n_tested": None, "prefers_rows": False, "weighs_fits_only": False}
    design = document["design"] | added
    metrics = list(map(metric, _OBJECTS.read(document["metrics"])))
    return document | {"design": design, "metrics": metrics}


def _capped_by_splits(entries: Document) -> list[list[float]]:
    """Return the by-row test's df, which earlier versions kept below the splits."""
    most = [max(len(row) - row.count(None) - 1, 1) for row in entries["scores"]]
    return [
        [min(a, b, a if df is None else df) for b, df in zip(most, row, strict=False)]
        for a, row in zip(most, entries["rows"]["df"], strict=False)
    ]


def upgraded_design(held: Any) -> Any:
    """Return the design in a pickle of Predictions as dicts. 0.5.0 pickled objects."""
    if isinstance(held, dict):
        return held

    def as_dict(value: Any, *nested: str) -> Any:
        state = value and vars(value)
        return state and state | {key: as_dict(state[key]) for key in nested}

    targets = as_dict(held.holdout, "units", "dates")
    splits = as_dict(held.splits, "design", "facts")
    splits = splits and splits | as_dict(held.splits.layout, "units")
    return vars(held) | {"targets": targets, "splits": splits, "given": None}
