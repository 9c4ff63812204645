"""What a saved file holds. Each entry is described once, for writing and reading."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from foldwise._comparison import migrations
from foldwise._records.options import Options, checked_options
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
_OPTIONS = ("reference", "alpha", "adjust", "alternative", "method", "margin")


def comparison_document(table: ScoreTable, metric: str, options: Options) -> Document:
    """Return the table and the options, from which all else follows."""
    return {
        "format": "foldwise.comparison",
        "format_version": VERSION,
        "metric": metric,
        "options": {key: getattr(options, key) for key in _OPTIONS}
        | {"margin": options.given_margin},
        **_TABLE.write(table),
        "non_finite_params": _non_finite(table.candidate_params or []),
    }


def read_comparison(document: Document) -> tuple[ScoreTable, str, Options]:
    """Read a document of any version back, checking all of it."""
    document = migrations.upgraded(document)
    table = _TABLE.read(document)

    _check_table(table)
    for candidate, key in sequence(plain(list)).read(document["non_finite_params"]):
        params = (table.candidate_params or [])[candidate]
        params[key] = float(params[key])
    if (metric := document["metric"]) not in list(table.metrics):
        raise ValueError(f"it has no scores for the metric {metric!r}.")
    options = {key: document["options"][key] for key in _OPTIONS}
    return table, metric, checked_options(table.names, **document["options"] | options)


def _check_table(table: ScoreTable) -> None:
    check_common_entries(table)
    _check_design(table.design)
    k, n_splits = len(table.names), len(table.design.ratios)
    check_length("n_run", table.n_tried, k)
    for key in ("fit_time", "candidate_params"):
        check_length(key, getattr(table, key), k)
    for n in [] if table.n_tried is None else table.n_tried:
        check_count("n_run", n, 1, n_splits)
    for name, found in table.metrics.items():
        check_shape("scores", found.scores, k, n_splits)
        check_length("tie_order", found.tie_order, k)
        if table.design.has_splits and found.in_time:
            raise ValueError("it has entries for one test set, and also splits.")
        # Subgroups hold only the models that did not fail.
        n_tested = len(table.standings(name).models) if found.subgroups else k
        _check_rows(found, k, n_tested)
        if found.in_time is not None:
            _check_rows(found.in_time, k, n_tested)
        if found.in_time and _layout(found.in_time) != _layout(found):
            raise ValueError("its subgroups in time differ from its subgroups.")


def _check_rows(found: MetricScores | InTime, n_models: int, n_tested: int) -> None:
    _check_variances(found.from_rows, n_models)
    for variable in found.subgroups:
        _check_variable(variable, n_tested)


def _layout(found: MetricScores | InTime) -> list[list[str]]:
    return [[level.name for level in each.levels] for each in found.subgroups]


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


def _check_variances(found: RowVariances | None, n_models: int) -> None:
    if found is None:
        return
    variances = found.variances
    check_shape("variances", variances, n_models, n_models)
    if (variances < 0).any() or not np.array_equal(
        variances, variances.T, equal_nan=True
    ):
        raise ValueError("its variances are negative or not symmetric.")
    check_shape("df", found.df, n_models, n_models)
    if (found.df < 0).any():
        raise ValueError("its df are negative.")
    for matrix in found.terms or ():
        check_shape("terms", matrix, n_models, n_models)
        if not np.isfinite(matrix).all():
            raise ValueError("its terms are not finite.")


def _as_json(value: Any) -> Any:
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
