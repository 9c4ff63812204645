"""The result of a two-way analysis of variance."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from foldwise._notes import Note
from foldwise._records import AnovaRow
from foldwise._report import methods, numbers
from foldwise._report.table import Column, Page, Table
from foldwise._results.reportable import Reportable
from foldwise._utils.immutable import Record
from foldwise._utils.typing import Floats

_SOURCES = ("models", "blocks", "residual")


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

    def _title(self) -> str:
        subject = methods.blocks(self.n_models, self.n_blocks, self.r_bar)
        return f"Two-way ANOVA of {subject}"

    def _page(self) -> Page:
        p_value = self.models.p_value or 0
        models, p = (
            f"the {self.n_models:,} models",
            numbers.p_statement(p_value, self.alpha),
        )
        answer = (
            f"At least two of {models} differ ({p}). Tukey's test says which."
            if p_value < self.alpha
            else f"The differences between {models} are too close to call ({p})."
        )
        table = replace(self._sources(), caption="")
        return Page(
            [answer],
            table,
            [f"{self._title()}."],
            list(map(Note.from_text, self.notes)),
        )

    def _table(self, kind: str) -> Table:
        table = self._sources()
        if kind == "means":
            digits = numbers.Digits.fitting(
                self.model_means.max(), [self.margin_of_error]
            )
            means = Column("mean", list(map(digits.plain, self.model_means.tolist())))
            table = replace(table, columns=[Column("model", self.names, False), means])
        findings = methods.findings_of(self.notes)
        return replace(
            table,
            caption=methods.sentences(f"{self._title()}.", table.caption, *findings),
        )

    def _columns(self, kind: str) -> Mapping[str, Any]:
        if kind == "means":
            return {"name": list(self.names), "mean": self.model_means}
        rows = [getattr(self, source) for source in _SOURCES]
        values = {
            f.name: [getattr(row, f.name) for row in rows] for f in fields(AnovaRow)
        }
        return {"source": list(_SOURCES), **values}

    def _sources(self) -> Table:
        rows, tested = (
            (self.models, self.blocks, self.residual),
            (self.models, self.blocks),
        )
        f_stats = [f"{row.f_stat:.4g}" for row in tested]
        p_values = [numbers.p_value(row.p_value or 0, self.alpha) for row in tested]
        columns = [
            Column("source", _SOURCES, False),
            Column("sum of squares", [f"{row.sum_of_squares:.4g}" for row in rows]),
            Column("df", [str(row.df) for row in rows]),
            Column("variance", [f"{row.variance:.4g}" for row in rows]),
            Column("F", [*f_stats, ""]),
            Column("p", [*p_values, ""]),
        ]
        caption = (
            f"The {numbers.level(self.alpha)} margin of error of a model's mean is "
            f"{self.margin_of_error:.3g}."
        )
        return Table(columns, caption)
