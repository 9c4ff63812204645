"""The result of Tukey's test."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from foldwise._notes import Note
from foldwise._report import methods, numbers
from foldwise._report.plots import bars, canvas
from foldwise._report.printout import MOST_ROWS
from foldwise._report.table import Column, Page, Table
from foldwise._results.reportable import Reportable
from foldwise._utils.checks import check_flag
from foldwise._utils.immutable import Record
from foldwise._utils.typing import Floats, Ints

if TYPE_CHECKING:
    from matplotlib.axes import Axes

TukeyMethod = Literal["exact", "randomized"]


@dataclass(frozen=True, eq=False, repr=False)
class TukeyResult(Reportable, Record):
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
    method : {"exact", "randomized"}
        How the p-values and intervals were found.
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

    names: tuple[str, ...]
    n_models: int
    n_blocks: int
    differences: Floats
    effect_sizes: Floats
    p_values: Floats
    ci_low: Floats
    ci_high: Floats
    alpha: float
    r_bar: float
    method: TukeyMethod
    n_resamples: int | None
    random_state: int | None
    notes: tuple[str, ...]

    _KINDS = ("pairs",)

    def _title(self) -> str:
        title = (
            f"Tukey's HSD of {methods.blocks(self.n_models, self.n_blocks, self.r_bar)}"
        )
        if self.method == "randomized":
            title += (
                f", from {self.n_resamples:,} shuffles with seed {self.random_state}"
            )
        return title

    def _largest(self, most: int) -> tuple[Ints, Ints, str]:
        """Return all pairs, or the largest of too many with a sentence that says so."""
        a, b = np.triu_indices(self.n_models, 1)
        if len(a) <= most:
            return a, b, ""
        shown = np.argsort(-np.abs(self.differences[a, b]))[:most]
        return a[shown], b[shown], f"Shown: the {most} largest of {len(a):,}."

    def _page(self) -> Page:
        a, b, remark = self._largest(MOST_ROWS)
        columns = [
            c for c in self._pairs(a, b, "").columns if c.heading != "effect size"
        ]
        p_values = self.p_values[np.triu_indices(self.n_models, 1)]
        n_differing, n_pairs = int(np.sum(p_values < self.alpha)), len(p_values)
        verb = "differs" if n_differing == 1 else "differ"
        answer = f"{n_differing:,} of {n_pairs:,} pairs of models clearly {verb}."
        if n_pairs == 1:
            claim = "clearly differ" if n_differing else "are too close to call"
            answer = f"The two models {claim}."
        elif n_differing < n_pairs:
            answer += (
                f" The {'rest' if n_differing else 'models'} are too close to call."
            )
        notes = list(map(Note.from_text, self.notes))
        return Page([answer], Table(columns, remark), [f"{self._title()}."], notes)

    def _table(self, kind: str) -> Table:
        table, findings = (
            self._pairs(*self._largest(self.n_models**2)),
            methods.findings_of(self.notes),
        )
        return replace(
            table,
            caption=methods.sentences(f"{self._title()}.", table.caption, *findings),
        )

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
        a, b, remark = self._largest(canvas.MOST_MODELS)
        by_pair = {
            (self.names[i], self.names[j]): bars.Bar(
                self.ci_low[i, j],
                self.differences[i, j],
                self.ci_high[i, j],
                "own" if self.p_values[i, j] < self.alpha else "undecided",
                numbers.p_statement(self.p_values[i, j], self.alpha),
            )
            for i, j in zip(a, b, strict=True)
        }
        method = (
            f"{self._title()}. Bars are {methods.interval_name(self.alpha)}s that "
            "hold for all pairs at once. Filled marks are significant."
        )
        return bars.pairs(
            by_pair, method, remark, canvas.Canvas(ax, check_flag("caption", caption))
        )

    def _pairs(self, a: Ints, b: Ints, remark: str) -> Table:
        caption = "P-values and intervals allow for all pairs."
        low, high = self.ci_low[a, b].tolist(), self.ci_high[a, b].tolist()
        differences = self.differences[a, b].tolist()
        digits = numbers.Digits.fitting(0, [*differences, (high[0] - low[0]) / 4])
        columns = [
            Column("a", [self.names[i] for i in a], False),
            Column("b", [self.names[j] for j in b], False),
            Column(
                f"a minus b ({methods.interval_name(self.alpha)})",
                list(map(digits.estimate, differences, low, high)),
            ),
            Column("effect size", [f"{size:+.3g}" for size in self.effect_sizes[a, b]]),
            Column(
                "p",
                [numbers.p_value(p, self.alpha) for p in self.p_values[a, b].tolist()],
            ),
        ]
        # A table of scores does not say which direction is the better one.
        sides = np.where(self.differences[a, b] > 0, "higher", "lower")
        words = np.where(self.p_values[a, b] < self.alpha, sides, "inconclusive")
        columns.append(Column("verdict on a", words.tolist(), False, is_verdict=True))
        return Table(columns, methods.sentences(caption, remark))
