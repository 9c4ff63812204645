"""Differences broken down by the levels of some variables, and their reports."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, starmap
from typing import TYPE_CHECKING, Any

import numpy as np

from foldwise._display import canvas, text
from foldwise._display.canvas import Bar, Canvas
from foldwise._display.cells import (
    Column,
    Digits,
    Naming,
    Page,
    Table,
    left_out,
    p_statement,
    p_text,
    size_of_estimate,
    visible,
)
from foldwise._records.public import BreakdownRow
from foldwise._report import methods
from foldwise._report.base import Reportable
from foldwise._stats.by_row import describe_by_row
from foldwise._stats.inference import Description
from foldwise._utils.checks import check_choice
from foldwise._utils.immutable import Record, columns_of
from foldwise._utils.messages import Note, count, elide, listing, short_keys
from foldwise._utils.typing import PASSING
from foldwise._verdict.analysis import Analysis
from foldwise._verdict.verdict import Verdict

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
    _shares_margin: bool = False  # A total's margin is divided among the levels.
    _most_varying: tuple[str, ...] = ()  # The model behind each entry of `varies`.

    _KINDS = ("rows", "varies")

    def _page(self) -> Page:
        shown = _most_telling(self.rows, _MOST_ROWS)
        columns = _row_columns(self, shown)
        # The differences and the verdicts are the last to give way.
        *figures, _ = (c for c in columns if c.is_numeric and c.heading != "p")
        choices = [columns]
        for spare in [*(c for c in columns if c.heading == "p"), *figures]:
            choices.append([column for column in choices[-1] if column is not spare])
        hidden = left_out(len(self.rows) - len(shown))
        fitted = Table(text.first_fitting(choices, wrap_headings=True), hidden)
        notes = list(map(Note.from_text, self.notes))
        answer = (
            [_which_matter(self)]
            if self.is_of_parameters
            else _subgroup_sentences(self)
        )
        return Page(answer, fitted, [_method(self)], notes)

    def _table(self, kind: str) -> Table:
        if kind == "rows":
            return Table(_row_columns(self, self.rows), _method(self))
        p_values = [p_text(p, self.alpha) for p in self.varies.values()]
        caption = (
            f"Adjusted p-values that the effect on {self.metric} differs between the "
            "levels."
        )
        return Table(
            [Column("variable", list(self.varies), False), Column("p", p_values)],
            caption,
        )

    def _columns(self, kind: str) -> Mapping[str, Any]:
        if kind == "varies":
            return {
                "variable": list(self.varies),
                "p_adjusted": list(self.varies.values()),
            }
        return columns_of(BreakdownRow, self.rows)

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
        return _forest(self, Canvas(ax, caption))


_MOST_ROWS = 30
_MOST_NAMED = 3


def _tested(result: Breakdown) -> list[BreakdownRow]:
    """Return the rows that have numbers."""
    return [row for row in result.rows if row.p_value is not None]


def _interval(row: BreakdownRow) -> tuple[float, float]:
    """Return the interval behind a row's verdict."""
    if row.margin_low is None or row.margin_high is None:
        return row.ci_low or 0, row.ci_high or 0
    return row.margin_low, row.margin_high


def _interval_name(result: Breakdown) -> str:
    """Return the level of those intervals. Tests with a margin are one-sided."""
    has_margin = any(row.margin_low is not None for row in result.rows)
    return methods.interval_name(
        min(2 * result.alpha, 1) if has_margin else result.alpha
    )


def _most_telling(rows: Sequence[BreakdownRow], most: int) -> list[BreakdownRow]:
    """Return the rows with the smallest p-values, in their own order."""
    order = sorted(
        range(len(rows)), key=lambda i: (rows[i].p_value is None, rows[i].p_value)
    )
    return [rows[i] for i in sorted(order[:most])]


def _digits(result: Breakdown) -> Digits:
    """Return the decimals for the differences."""
    ends = ((r.difference or 0, r.ci_low or 0, r.ci_high or 0) for r in result.rows)
    return Digits.fitting(0, starmap(size_of_estimate, ends))


def _word(row: BreakdownRow, result: Breakdown) -> str:
    """Return the verdict on a, or the reason why there is none."""
    if row.a == row.b:
        return "best" if result.is_of_parameters else ""
    if result.is_of_parameters and row.winner is None:
        return "could be best"
    return row.reason or row.margin_verdict or methods.word_of_test(row)


def _place(result: Breakdown, row: BreakdownRow) -> str:
    return elide(
        row.level if list(result.varies) == ["by"] else f"{row.variable}={row.level}",
        30,
    )


def _subgroup_sentences(result: Breakdown) -> list[str]:
    """Return which levels differ after adjustment, and whether the gap varies."""
    naming = Naming({name for row in result.rows for name in (row.a, row.b)}, False)
    places: dict[tuple[str, str, str], list[str]] = {}
    for row in sorted(_tested(result), key=lambda row: row.p_value or 0):
        # With a margin, the table's verdicts are about the margin alone.
        is_clear = row.significant and result.margin is None
        if is_clear or row.margin_verdict == "inferior":
            claim = "better than" if row.winner == row.a else "worse than"
            if row.margin_verdict == "inferior":
                claim = "inferior to"
            places.setdefault((claim, row.a, row.b), []).append(_place(result, row))
    # A harm comes first, since that is what most readers look for.
    claims = [
        f"{naming.one(a)} is {claim} {naming.one(b)} in {listing(where, _MOST_NAMED)}"
        for (claim, a, b), where in sorted(
            places.items(), key=lambda item: item[0][0] == "better than"
        )
    ]
    n_levels = len({(row.variable, row.level) for row in _tested(result)})
    n_untested = len({(row.variable, row.level) for row in result.rows}) - n_levels
    if not n_levels:
        return [f"No subgroup could be tested: {result.rows[0].reason}."]
    is_directed = any(map(methods.is_one_sided, result.rows))
    first = (
        f"None of {count(n_levels, 'tested subgroup' if n_untested else 'subgroup')} "
        "shows a significant difference"
    )
    first += " in the one direction that was tested." if is_directed else "."
    if claims:
        rest = "; and more" if len(claims) > 2 else ""
        first = f"By subgroup, {'; '.join(claims[:2])}{rest}."
    sentences = [first] if claims or result.margin is None else []
    if result.margin is not None:
        sentences.append(_within_the_margin(result, naming))
    # The test of variation has too little power for its silence to matter.
    if _mattering(result):
        sentences.append(_variation(result, naming))
    if n_untested:
        sentences.append(f"{count(n_untested, 'subgroup')} could not be tested.")
    return sentences


def _variation(result: Breakdown, naming: Naming) -> str:
    models = dict(zip(result.varies, result._most_varying, strict=False))
    names_models = len({row.a for row in result.rows}) > 1
    varying = [
        ("the level" if name == "by" else name)
        + (f" for {naming.one(models[name])}" if names_models and models else "")
        + f" ({p_statement(p, result.alpha)})"
        for name, p in result.varies.items()
        if name in _mattering(result)
    ]
    anchor = f" from {naming.one(result.rows[0].b)}" if names_models else ""
    return f"The difference{anchor} varies with {listing(varying, _MOST_NAMED)}."


def about_subgroups(analysis: Analysis, breakdowns: Sequence[Breakdown]) -> list[str]:
    """Return the sentences on the subgroups of one or more metrics.

    They name their metric if any metric but the judged one has a margin.
    """
    if not set(analysis.options.margins or ()) - {analysis.metric}:
        return _subgroup_sentences(breakdowns[0])
    return [
        " ".join(
            f"On {visible(result.metric)}, {sentence[0].lower()}{sentence[1:]}"
            for sentence in _subgroup_sentences(result)
        )
        for result in breakdowns
    ]


def _within_the_margin(result: Breakdown, naming: Naming) -> str:
    """Say in how many subgroups a loss as large as the margin is ruled out.

    The sentence names its models, because they may not be those of the main verdict.
    Without a reference, subgroups test the first of two models against the second,
    even if the first is the best. They also leave out a model that failed.
    """
    levels = {(row.variable, row.level) for row in result.rows}
    in_doubt = {
        (row.variable, row.level)
        for row in result.rows
        if row.margin_verdict not in PASSING
    }
    n_safe = len(levels - in_doubt)
    models = list(dict.fromkeys(row.a for row in result.rows))
    pro_rata = ", pro rata," if result._shares_margin else ""
    loss = f"{result.margin:g} or more{pro_rata} to {naming.one(result.rows[0].b)}"
    if not n_safe:
        who = naming.one(models[0]) if len(models) == 1 else "some model"
        return f"In each subgroup, {who} may lose {loss}."
    where = f"only {n_safe:,} of {len(levels):,} subgroups"
    if n_safe == len(levels):
        where = "every subgroup"
    return f"For {naming.some(models)}, a loss of {loss} is ruled out in {where}."


def _mattering(result: Breakdown) -> list[str]:
    return sorted(
        (k for k, p in result.varies.items() if p < result.alpha),
        key=result.varies.__getitem__,
    )


def _which_matter(result: Breakdown) -> str:
    """Return a sentence on the parameters whose values differ significantly."""
    short = short_keys(result.varies)
    names = [elide(short[key], 30) for key in _mattering(result)]
    if not names:
        return "On average over the grid, no value is shown to beat another."
    verb = "matters" if len(names) == 1 else "matter"
    return f"On average over the grid, {listing(names, _MOST_NAMED)} {verb}."


def method_on_splits(analysis: Analysis) -> Description:
    """Return the test of subgroups on splits, whose levels each have their own df."""
    return describe_by_row(np.inf, analysis.table.design.horizon is not None)


def subgroups_in_a_paper(verdict: Verdict, result: Breakdown) -> str:
    """Return the method of the subgroups for a methods section."""
    where = f"each level of {listing(map(visible, result.varies), len(result.varies))}"
    if list(result.varies) == ["by"]:
        where = "each subgroup"
    test = "in the same way"
    if verdict.design.has_splits:
        method = method_on_splits(verdict.analysis)
        test = f"by the {method.title} alone on the pooled predictions"
    family = methods.adjusted_for(
        verdict.options.adjust, count(len(_tested(result)), "test")
    )
    variation = ", with Brown and Forsythe's (1974) test for variation"
    return (
        f"The models were also compared on {visible(result.metric)} within {where}, "
        f"{test}, {family}{variation if _mattering(result) else ''}."
    )


def _method(result: Breakdown) -> str:
    metric = methods.directed(result.metric, result.greater_is_better)
    margin = "" if result.margin is None else f", with a margin of {result.margin:g}"
    if margin and result._shares_margin:
        margin += ", of which each subgroup gets its share"
    return f"Differences in {metric}{margin}. {result.method}"


def _with_the_anchor(rows: Sequence[BreakdownRow]) -> Iterator[BreakdownRow]:
    """Yield the rows, with one for the anchor's own score at the top of each level."""
    for _, (first, *rest) in groupby(rows, key=lambda row: (row.variable, row.level)):
        yield from (replace(first, a=first.b, score_a=first.score_b), first, *rest)


def _row_columns(result: Breakdown, rows: Sequence[BreakdownRow]) -> list[Column]:
    shown, first = _digits(result), rows[0]
    has_one_pair = len({(row.a, row.b) for row in result.rows}) == 1
    subject = f"{elide(first.a, 12)} minus {elide(first.b, 12)}"
    if not has_one_pair and not result.is_of_parameters:
        subject, rows = "difference", list(_with_the_anchor(rows))
    variable, level = "variable", "level"
    if result.is_of_parameters:
        variable, level = "parameter", "value"
        subject, has_one_pair = "minus best", True
    estimates, p_values = [""] * len(rows), [""] * len(rows)
    for i, row in enumerate(rows):
        if row.difference is not None and row.a != row.b:
            estimates[i] = shown.signed(row.difference)
            if row.p_adjusted is not None:
                estimates[i] = shown.estimate(row.difference, *_interval(row))
                p_values[i] = p_text(row.p_adjusted, result.alpha)
    names = [
        (row.variable if i == 0 or row.variable != rows[i - 1].variable else "")
        for i, row in enumerate(rows)
    ]
    columns = [] if list(result.varies) == ["by"] else [Column(variable, names, False)]
    columns.append(Column(level, [row.level for row in rows], False))
    columns.append(Column("n", [f"{row.n:,}" for row in rows]))
    if not has_one_pair:
        columns.append(Column("model", [row.a for row in rows], False))
    if any(row.score_a is not None for row in rows):
        scores = [(first.a if has_one_pair else "score", [r.score_a for r in rows])]
        scores += [(first.b, [row.score_b for row in rows])] if has_one_pair else []
        for name, values in scores:
            cells = ["" if score is None else shown.plain(score) for score in values]
            columns.append(Column(elide(name, 12), cells))
    columns.append(Column(f"{subject} ({_interval_name(result)})", estimates))
    # These p-values test for a difference, and would not match a margin's verdict.
    if result.margin is None:
        columns.append(Column("p", p_values))
    words = [_word(row, result) for row in rows]
    return [*columns, Column("verdict", words, False, is_verdict=True)]


_MOST_PANELS = 8


def _forest(result: Breakdown, on: Canvas) -> "Axes":
    """Draw each row's difference with its interval, in a panel for each variable."""
    drawn = sorted(result.varies, key=result.varies.__getitem__)[:_MOST_PANELS]
    panels = {
        name: _most_telling(
            [r for r in result.rows if r.variable == name], canvas.MOST_MODELS
        )
        for name in result.varies
        if name in drawn
    }
    shown = [row for rows in panels.values() for row in rows]
    names_models = not result.is_of_parameters and len({row.a for row in shown}) > 1
    models = {row.a: f", {row.a}" if names_models else "" for row in shown}
    texts = {id(r): f"{r.level}{models[r.a]} (n = {r.n:,})" for r in shown}
    labels = canvas.labels(texts.values())
    heights = [0.27 * len(rows) + 0.1 for rows in panels.values()]
    axes = on.panels(
        heights,
        6 + canvas.room_for(labels.values()),
        sum(heights) + 0.6 * len(panels) + 0.5,
    )
    margin = None if result._shares_margin else result.margin
    # All the panels show the same range, so that their bars can be compared.
    in_view = [end for row in shown for end in _bar(result, row)[:3]]
    for ax, (name, rows) in zip(axes, panels.items(), strict=True):
        canvas.name_rows(ax, [labels[texts[id(row)]] for row in rows])
        canvas.draw_differences(
            ax, [_bar(result, row) for row in rows], margin, in_view
        )
        p = p_statement(result.varies[name], result.alpha)
        claim = "the values differ" if result.is_of_parameters else "the gap varies"
        title = f"{visible(name)} (test of whether {claim}: {p})"
        ax.set_title(title, fontsize="small", loc="left", **canvas.literal())
    who = "Each model" if names_models else visible(shown[0].a)
    subject = f"{who} minus {visible(shown[0].b)}"
    if result.is_of_parameters:
        subject = "Difference from the best value"
    part = f"Showing {len(shown)} of {len(result.rows):,} rows."
    on.describe_panels(
        axes,
        f"{subject} in {methods.directed(result.metric, result.greater_is_better)}",
        methods.sentences(
            f"Bars are {_interval_name(result)}s.",
            f"The margin of {margin:g} is shaded." if margin else "",
            result.method,
            part if len(shown) < len(result.rows) else "",
        ),
    )
    return axes[0]


def _bar(result: Breakdown, row: BreakdownRow) -> Bar:
    remark = _word(row, result)
    if row.difference is None:
        return Bar(math.nan, math.nan, math.nan, "undecided", remark)
    mark = (
        "anchor" if row.a == row.b else row.margin_verdict or methods.word_of_test(row)
    )
    low, high = _interval(row)
    return Bar(low, row.difference, high, mark, remark)
