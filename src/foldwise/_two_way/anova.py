"""The result of a two-way analysis of variance."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from foldwise._display.reportable import Reportable
from foldwise._display.table import Page, Table
from foldwise._records.public import AnovaRow
from foldwise._score_tables.sheet import ScoreSheet
from foldwise._stats.corrected import variance_factor
from foldwise._stats.differences import critical_value
from foldwise._two_way import additive_model as two_way
from foldwise._two_way import two_way as report
from foldwise._utils.immutable import Record, read_only
from foldwise._utils.notes import constant_difference, warn_of
from foldwise._utils.typing import Floats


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

    Examples
    --------
    >>> from foldwise import two_way_anova
    >>> result = two_way_anova({"a": [1, 2, 3], "b": [3, 6, 6]}, independent=True)
    >>> result.model_means
    array([2., 5.])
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
        return report.anova_page(self)

    def _table(self, kind: str) -> Table:
        return report.anova_table(self, kind)

    def _columns(self, kind: str) -> Mapping[str, Any]:
        if kind == "means":
            return {"name": list(self.names), "mean": self.model_means}
        rows = [getattr(self, source) for source in report.SOURCES]
        values = {
            f.name: [getattr(row, f.name) for row in rows] for f in fields(AnovaRow)
        }
        return {"source": list(report.SOURCES), **values}


def anova_of(sheet: ScoreSheet, r_bar: float, alpha: float) -> AnovaResult:
    """Return the analysis of variance. `r_bar` is 0 for independent blocks."""
    scores = sheet.only("scores")
    k, n = scores.shape
    fit = two_way.fit_two_way(scores, sheet.eps)
    cautions = warn_of([constant_difference("The models")] if fit.is_degenerate else [])
    factor = float(variance_factor(n, r_bar))

    def row(variance: float, df: int, *test: float) -> AnovaRow:
        variance = variance * fit.unit * fit.unit
        return AnovaRow(variance * df, df, variance, *test)

    def tested(variance: float, df: int, inflation: float) -> AnovaRow:
        return row(
            variance,
            df,
            *two_way.f_test(variance, fit.variance * inflation, df, fit.df),
        )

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
