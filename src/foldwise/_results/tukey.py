"""The result of Tukey's test."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise._report import two_way as report
from foldwise._report.plots import bars
from foldwise._report.plots.canvas import Canvas
from foldwise._report.table import Page, Table
from foldwise._results.reportable import Reportable
from foldwise._utils.checks import check_flag
from foldwise._utils.immutable import Record
from foldwise._verdict import Tukey

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class TukeyResult(Reportable, Record, Tukey):
    """The result of `paired_tukey_hsd`. It prints as a table of pairs.

    Entry ``[i, j]`` of each array is about model i minus model j.

    Attributes
    ----------
    names : tuple of str
        The models, in the order of the columns.
    n_models, n_blocks : int
        The shape of the scores.
    differences : ndarray of shape (n_models, n_models)
        The differences of the means.
    effect_sizes : ndarray of shape (n_models, n_models)
        The differences in units of the residual standard deviation.
    p_values : ndarray of shape (n_models, n_models)
        Two-sided p-values that allow for all pairs.
    ci_low, ci_high : ndarray of shape (n_models, n_models)
        Intervals that hold for all pairs at once with confidence ``1 - alpha``.
    alpha, r_bar : float
        The significance level, and the mean of ``n_test / n_train`` (0 for
        independent blocks).
    method : {"exact", "randomized", "games-howell"}
        How the p-values and intervals were found. The last gives each pair its own
        variance, and comes from `Comparison.tukey` only.
    n_resamples, random_state : int or None
        The settings of the randomized method.
    notes : tuple of str
        What was set aside in reading the scores, and any warnings.

    Examples
    --------
    >>> from foldwise import paired_tukey_hsd
    >>> result = paired_tukey_hsd({"a": [1, 2, 3], "b": [3, 6, 6]}, independent=True)
    >>> result.differences
    array([[ 0., -3.],
           [ 3.,  0.]])
    """

    _KINDS = ("pairs",)

    def _page(self) -> Page:
        return report.tukey_page(self)

    def _table(self, kind: str) -> Table:
        return report.tukey_table(self)

    def _columns(self, kind: str) -> Mapping[str, Any]:
        a, b = np.triu_indices(self.n_models, 1)
        names = np.array(self.names, dtype=object)
        return {
            "a": names[a],
            "b": names[b],
            "difference": self.differences[a, b],
            "ci_low": self.ci_low[a, b],
            "ci_high": self.ci_high[a, b],
            "effect_size": self.effect_sizes[a, b],
            "p_value": self.p_values[a, b],
            "significant": self.p_values[a, b] < self.alpha,
        }

    def plot(self, ax: "Axes | None" = None, *, caption: bool = True) -> "Axes":
        """Draw each pair's difference with its interval, for up to 30 pairs.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure of a fitting size is made.
        caption : bool, default=True
            Whether to state the method below the plot.
        """
        return bars.tukey(self, Canvas(ax, check_flag("caption", caption)))
