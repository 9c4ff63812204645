"""The result of a comparison over many data sets."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from foldwise._datasets import report
from foldwise._datasets.rank_tests import (
    DatasetAnalysis,
    DatasetPair,
    DatasetTable,
    Friedman,
    MeanRank,
    RankTest,
)
from foldwise._display.canvas import Canvas
from foldwise._display.cells import Page, Table
from foldwise._records.arguments import checked_options
from foldwise._records.public import Probabilities
from foldwise._report.base import Ranked
from foldwise._utils import documents
from foldwise._utils.checks import check_choice
from foldwise._utils.immutable import FrozenDict
from foldwise._utils.typing import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_DATASET_TABLE = documents.record(
    DatasetTable,
    **documents.EVERY_TABLE,
    datasets=documents.sequence(documents.TEXT),
    metric=documents.TEXT,
    greater_is_better=documents.FLAG,
    scores=documents.array(float, 2),
    own_wins=documents.optional(documents.array(int, 2)),
)
_RANK_OPTIONS = ("reference", "alpha", "adjust")


class DatasetComparison(Ranked[DatasetAnalysis]):
    """Models ranked on many data sets, and what the tests say of them.

    `compare_datasets` and `load` make one. It is immutable and pickles. Its tables are
    "ranking", "pairs" and "scores"; in Markdown and LaTeX the last has a row per data
    set, with the best score in bold.
    """

    _FORMAT = "foldwise.datasets"

    def _document(self) -> documents.Document:
        analysis = self._analysis
        return {
            "format": self._FORMAT,
            "format_version": documents.VERSION,
            "options": {key: getattr(analysis.options, key) for key in _RANK_OPTIONS},
            "test": analysis.test,
            **_DATASET_TABLE.write(analysis.table),
        }

    @staticmethod
    def _analyse(document: documents.Document) -> DatasetAnalysis:
        table = _DATASET_TABLE.read(document)
        documents.check_common_entries(table)
        k, n = len(table.names), len(table.datasets)
        documents.check_shape("scores", table.scores, k, n)
        if table.own_wins is not None:
            documents.check_shape("own_wins", table.own_wins, k, k)
            if not np.isin(table.own_wins, range(n + 1)).all():
                raise ValueError("its own_wins are not counts of its data sets.")
        options = {key: document["options"][key] for key in _RANK_OPTIONS}
        check_choice("test", test := document["test"], get_args(RankTest))
        return DatasetAnalysis(table, checked_options(table.names, **options), test)

    def __getstate__(self) -> documents.Document:
        return self._document()

    def __setstate__(self, state: documents.Document) -> None:
        object.__setattr__(self, "_analysis", self._analyse(state))

    def _page(self) -> Page:
        return report.page(self._analysis)

    def _table(self, kind: str) -> Table:
        return report.table(self._analysis, kind)

    def _columns(self, kind: str) -> Mapping[str, Any]:
        return report.frame_columns(self._analysis, kind)

    @property
    def datasets(self) -> tuple[str, ...]:
        """The data sets that the models are ranked on."""
        return self._analysis.datasets

    @property
    def scores(self) -> Mapping[str, Floats]:
        """Each model's score on each of the `datasets`."""
        return FrozenDict(zip(self.names, self._analysis.scores, strict=True))

    @property
    def test(self) -> RankTest:
        """The test of the pairs."""
        return self._analysis.test

    @property
    def ranking(self) -> tuple[MeanRank, ...]:
        """A record per model, best mean rank first."""
        return self._analysis.ranking

    @property
    def pairs(self) -> tuple[DatasetPair, ...]:
        """All pairs in input order, or each model against `reference`."""
        return self._analysis.pairs

    @property
    def friedman(self) -> Friedman:
        """The test of whether any models differ. The pairs do not depend on it."""
        return self._analysis.friedman

    @property
    def critical_difference(self) -> float | None:
        """The gap in mean rank that Nemenyi's test needs. None for Wilcoxon's."""
        return self._analysis.critical_difference

    def pair(self, a: str, b: str) -> DatasetPair:
        """Return the test of model `a` against model `b`.

        Parameters
        ----------
        a, b : str
            Two models that are a pair in `pairs`, in either order.
        """
        return self._analysis.pair(a, b)

    def probabilities(
        self, a: str, b: str, *, rope: float = 0.0, random_state: int | None = 0
    ) -> Probabilities:
        """Return the chances that `a` is better than, as good as or worse than `b`.

        This is the Bayesian signed-rank test of Benavoli, Corani, Demšar and Zaffalon
        (JMLR 18, 2017), from 50,000 draws. It is not adjusted for other pairs.

        Parameters
        ----------
        a, b : str
            Any two ranked models.
        rope : float, default=0.0
            Differences from ``-rope`` to ``rope`` count as practically equivalent.
        random_state : int or None, default=0
            Seeds the draws.

        Returns
        -------
        Probabilities
            How likely each outcome is to be the most common on further data sets.
        """
        return self._analysis.probabilities(a, b, rope, random_state)

    def summary(self) -> str:
        """Return plain sentences for a methods and results section."""
        return report.summary(self._analysis)

    def plot(self, ax: "Axes | None" = None, *, caption: bool = True) -> "Axes":
        """Draw a critical difference diagram, for up to 30 of the models.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure of a fitting size is made.
        caption : bool, default=True
            Whether to state the method below the plot.
        """
        return report.diagram(self._analysis, Canvas(ax, caption))
