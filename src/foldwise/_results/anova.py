"""The result of a two-way analysis of variance."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from foldwise._records import AnovaRow
from foldwise._report import two_way as report
from foldwise._report.table import Page, Table
from foldwise._results.reportable import Reportable
from foldwise._utils.immutable import Record
from foldwise._verdict import Anova


@dataclass(frozen=True, eq=False, repr=False)
class AnovaResult(Reportable, Record, Anova):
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
