"""Differences broken down by the levels of some variables."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from foldwise._display import canvas
from foldwise._display.reportable import Reportable
from foldwise._display.table import Page, Table
from foldwise._records.public import BreakdownRow
from foldwise._subgroups import forest
from foldwise._subgroups import words as report
from foldwise._utils.checks import check_choice, check_flag
from foldwise._utils.immutable import Record
from foldwise._utils.typing import PASSING
from foldwise._utils.wording import listing

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Breakdown(Reportable, Record):
    """Differences within subgroups, or between the values of a search's parameters.

    `Comparison.subgroups` and `Comparison.effects` give one. Print it for a table. Its
    tables are "rows" and "varies".

    Attributes
    ----------
    rows : tuple of BreakdownRow
        A test for each level and pair of models, or for each value of a parameter
        against its best value.
    varies : dict
        For each variable, the adjusted p-value that the effect differs between its
        levels. It is 1 if fewer than two levels could be tested.
    metric : str
        The metric's name.
    greater_is_better : bool
        The metric's direction.
    alpha : float
        The significance level.
    method : str
        A sentence on the test.
    is_of_parameters : bool
        Whether the variables are the parameters of a search.
    notes : tuple of str
        What was left out, and advice on the search.
    margin : float or None
        The margin behind the rows' ``margin_verdict``.

    Examples
    --------
    >>> from foldwise import compare_items
    >>> new, old = [1] * 90 + [0] * 10, [1] * 20 + [0] * 30 + [1] * 40 + [0] * 10
    >>> topic = ["maths"] * 50 + ["law"] * 50
    >>> result = compare_items({"new": new, "old": old}, by={"topic": topic})
    >>> [(row.level, row.winner) for row in result.subgroups.rows]
    [('law', None), ('maths', 'new')]
    """

    rows: tuple[BreakdownRow, ...]
    varies: Mapping[str, float]
    metric: str
    greater_is_better: bool
    alpha: float
    method: str
    is_of_parameters: bool = False
    notes: tuple[str, ...] = ()
    margin: float | None = None
    _on_splits: bool = False
    _shares_margin: bool = False  # A total's margin is divided among the levels.
    _most_varying: tuple[str, ...] = ()  # The model behind each entry of `varies`.

    _KINDS = ("rows", "varies")

    def _page(self) -> Page:
        return report.page(self)

    def _table(self, kind: str) -> Table:
        return report.table(self, kind)

    def _columns(self, kind: str) -> Mapping[str, Any]:
        if kind == "varies":
            return {
                "variable": list(self.varies),
                "p_adjusted": list(self.varies.values()),
            }
        return {
            f.name: [getattr(row, f.name) for row in self.rows]
            for f in fields(BreakdownRow)
        }

    def assert_noninferior(self, name: str) -> None:
        """Raise an error unless every subgroup is shown to be within the margin.

        This is stricter than `Comparison.assert_noninferior`, which a subgroup fails
        only if it is shown to be inferior.

        Parameters
        ----------
        name : str
            The model.

        Raises
        ------
        AssertionError
            If some subgroup is inferior, inconclusive or untested.
        ValueError
            If the comparison has no margin.
        """
        if self.margin is None:
            raise ValueError(
                "assert_noninferior needs subgroups and a margin. Pass by= and margin= "
                "to the comparison, or to with_options."
            )
        check_choice("name", str(name), list(dict.fromkeys(r.a for r in self.rows)))
        if in_doubt := [
            f"{row.variable}={row.level} ({row.reason or row.margin_verdict})"
            for row in self.rows
            if row.a == str(name) and row.margin_verdict not in PASSING
        ]:
            raise AssertionError(
                f"{name!r} is not shown to be non-inferior to {self.rows[0].b!r} in "
                f"{listing(in_doubt)}.\n\n{self}"
            )

    def plot(self, ax: "Axes | None" = None, *, caption: bool = True) -> "Axes":
        """Draw a forest plot, with a panel for each variable.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure of a fitting size is made.
        caption : bool, default=True
            Whether to state the method below the plot.

        Returns
        -------
        matplotlib.axes.Axes
            The axes of the first panel. The figure is not shown.
        """
        return forest.forest(self, canvas.Canvas(ax, check_flag("caption", caption)))
