"""The two-way analysis of variance: its result and its reports."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from foldwise._display.cells import (
    Column,
    Digits,
    Page,
    Table,
    confidence_level,
    p_statement,
    p_text,
)
from foldwise._report import methods
from foldwise._report.base import Reportable
from foldwise._score_tables.assemble import ScoreSheet
from foldwise._stats.corrected import variance_factor
from foldwise._stats.inference import critical_value
from foldwise._two_way import additive_model
from foldwise._two_way.blocks import about_blocks, blocks_of
from foldwise._utils.immutable import Record, columns_of, read_only
from foldwise._utils.messages import Note, constant_difference, warn_of
from foldwise._utils.typing import Floats
from foldwise._verdict.analysis import Analysis

_SOURCES = ("models", "blocks", "residual")


@dataclass(frozen=True, repr=False)
class AnovaRow(Record):
    """One source of variation in an `AnovaResult`.

    Attributes
    ----------
    sum_of_squares, df, variance : float, int, float
        The variance is the sum of squares divided by its degrees of freedom.
    f_stat, p_value : float or None
        The F test of this source. None for the residual.
    """

    sum_of_squares: float
    df: int
    variance: float
    f_stat: float | None = None
    p_value: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class AnovaResult(Reportable, Record):
    """The result of `two_way_anova`. It prints as a table.

    Its tables are "sources", which is that one, and "means".

    Attributes
    ----------
    names : tuple of str
        The models, in the order of the columns.
    n_models, n_blocks : int
        The shape of the scores.
    model_means, block_means : ndarray
        The mean score of each model and of each block.
    residual_variance : float
        The variance that neither the models nor the blocks explain.
    margin_of_error : float
        The half-width of a ``1 - alpha`` interval around a model's mean, from the
        residual variance. It takes the blocks as fixed, so it serves to compare the
        models and does not bound a model's score on new data.
    models, blocks, residual : AnovaRow
        The rows of the table. Only the models' F is corrected for overlap.
    alpha, r_bar : float
        The significance level, and the mean of ``n_test / n_train`` (0 for
        independent blocks).
    notes : tuple of str
        What was set aside in reading the scores, and any warnings.
    """

    names: tuple[str, ...]
    n_models: int
    n_blocks: int
    model_means: Floats
    block_means: Floats
    residual_variance: float
    margin_of_error: float
    models: AnovaRow
    blocks: AnovaRow
    residual: AnovaRow
    alpha: float
    r_bar: float
    notes: tuple[str, ...] = ()

    _KINDS = ("sources", "means")

    def _page(self) -> Page:
        p_value, models = self.models.p_value or 0, f"the {self.n_models:,} models"
        p = p_statement(p_value, self.alpha)
        answer = f"The differences between {models} are too close to call ({p})."
        if p_value < self.alpha:
            answer = f"At least two of {models} differ ({p}). Tukey's test says which."
        notes = list(map(Note.from_text, self.notes))
        return Page([answer], Table(_source_columns(self)), [_title(self)], notes)

    def _table(self, kind: str) -> Table:
        columns = _source_columns(self)
        if kind == "means":
            digits = Digits.fitting(self.model_means.max(), [self.margin_of_error])
            means = list(map(digits.plain, self.model_means.tolist()))
            columns = [Column("model", self.names, False), Column("mean", means)]
        caption = (
            f"The {confidence_level(self.alpha)} margin of error of a model's mean is "
            f"{self.margin_of_error:.3g}."
        )
        findings = methods.findings_of(self.notes)
        return Table(columns, methods.sentences(_title(self), caption, *findings))

    def _columns(self, kind: str) -> Mapping[str, Any]:
        if kind == "means":
            return {"name": list(self.names), "mean": self.model_means}
        rows = [getattr(self, source) for source in _SOURCES]
        return {"source": list(_SOURCES), **columns_of(AnovaRow, rows)}


def anova_of(sheet: ScoreSheet, r_bar: float, alpha: float) -> AnovaResult:
    """Return the analysis of variance. `r_bar` is 0 for independent blocks."""
    scores = sheet.only("scores")
    k, n = scores.shape
    fit = additive_model.fit_two_way(scores, sheet.eps)
    cautions = warn_of([constant_difference("The models")] if fit.is_degenerate else [])
    factor = float(variance_factor(n, r_bar))

    def row(variance: float, df: int, *test: float) -> AnovaRow:
        variance = variance * fit.unit * fit.unit
        return AnovaRow(variance * df, df, variance, *test)

    def tested(variance: float, df: int, inflation: float) -> AnovaRow:
        test = additive_model.f_test(variance, fit.variance * inflation, df, fit.df)
        return row(variance, df, *test)

    residual = row(fit.variance, fit.df)
    std_error = float(np.sqrt(fit.variance * factor)) * fit.unit
    reach = float(critical_value(fit.df, alpha, "two-sided")) * std_error
    return AnovaResult(
        names=sheet.names,
        n_models=k,
        n_blocks=n,
        model_means=read_only(scores.mean(axis=1)),
        block_means=read_only(scores.mean(axis=0)),
        residual_variance=residual.variance,
        margin_of_error=reach,
        models=tested(n * float(fit.model_effects.var(ddof=1)), k - 1, n * factor),
        blocks=tested(k * float(fit.block_effects.var(ddof=1)), n - 1, 1),
        residual=residual,
        alpha=alpha,
        r_bar=r_bar,
        notes=tuple(map(str, (*sheet.notes, *cautions))),
    )


_WITHOUT_ROWS = Note(
    "caution",
    "The analysis of variance does not allow for the variance of the rows, so it may "
    "find a difference that the comparison does not.",
    "For the verdicts, read pairs.",
)


def anova_of_comparison(analysis: Analysis) -> AnovaResult:
    """Return the analysis of variance of a comparison's scores."""
    sheet = blocks_of(analysis, "anova")
    if analysis.uses_rows:
        sheet = replace(sheet, notes=(_WITHOUT_ROWS,))
    return anova_of(sheet, analysis.sample.design.r_bar, analysis.options.alpha)


def _title(result: AnovaResult) -> str:
    blocks = about_blocks(result.n_models, result.n_blocks, result.r_bar)
    return f"Two-way ANOVA of {blocks}."


def _source_columns(result: AnovaResult) -> list[Column]:
    rows = result.models, result.blocks, result.residual
    f_stats = [f"{row.f_stat:.4g}" for row in rows[:2]]
    p_values = [p_text(row.p_value or 0, result.alpha) for row in rows[:2]]
    return [
        Column("source", _SOURCES, False),
        Column("sum of squares", [f"{row.sum_of_squares:.4g}" for row in rows]),
        Column("df", [str(row.df) for row in rows]),
        Column("variance", [f"{row.variance:.4g}" for row in rows]),
        Column("F", [*f_stats, ""]),
        Column("p", [*p_values, ""]),
    ]
