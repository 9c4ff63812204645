"""The words and tables of a Breakdown."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING

from foldwise._display import numbers, text
from foldwise._display.labels import Naming
from foldwise._display.numbers import Digits
from foldwise._display.table import Column, Page, Table, left_out, visible
from foldwise._records.public import BreakdownRow
from foldwise._records.verdict import Effects, Verdict
from foldwise._report import methods
from foldwise._report.answer import is_one_sided, word_of_test
from foldwise._utils.notes import Note
from foldwise._utils.typing import PASSING
from foldwise._utils.wording import count, elide, listing

if TYPE_CHECKING:
    from foldwise._subgroups.breakdown import Breakdown

_MOST_ROWS = 30
_MOST_NAMED = 3


def tested(found: "Breakdown") -> list[BreakdownRow]:
    """Return the rows that have numbers."""
    return [row for row in found.rows if row.p_value is not None]


def interval(row: BreakdownRow) -> tuple[float, float]:
    """Return the interval behind a row's verdict."""
    if row.margin_low is None or row.margin_high is None:
        return row.ci_low or 0, row.ci_high or 0
    return row.margin_low, row.margin_high


def interval_name(found: "Breakdown") -> str:
    """Return the level of those intervals. Tests with a margin are one-sided."""
    has_margin = any(row.margin_low is not None for row in found.rows)
    return methods.interval_name(min(2 * found.alpha, 1) if has_margin else found.alpha)


def most_telling(rows: Sequence[BreakdownRow], most: int) -> list[BreakdownRow]:
    """Return the rows with the smallest p-values, in their own order."""
    order = sorted(
        range(len(rows)), key=lambda i: (rows[i].p_value is None, rows[i].p_value)
    )
    return [rows[i] for i in sorted(order[:most])]


def digits(found: "Breakdown") -> Digits:
    """Return the decimals for the differences."""
    widths = ((row.ci_high or 0) - (row.ci_low or 0) for row in found.rows)
    sizes = [
        max(abs(row.difference or 0), w / 2 if math.isfinite(w) else 0)
        for row, w in zip(found.rows, widths, strict=True)
    ]
    return Digits.fitting(0, sizes)


def word(row: BreakdownRow, found: "Breakdown") -> str:
    """Return the verdict on a, or the reason why there is none."""
    if row.a == row.b:
        return "best" if found.is_of_parameters else ""
    if found.is_of_parameters and row.winner is None:
        return "could be best"
    return row.reason or row.margin_verdict or word_of_test(row)


def _place(found: "Breakdown", row: BreakdownRow) -> str:
    return elide(
        row.level if list(found.varies) == ["by"] else f"{row.variable}={row.level}", 30
    )


def subgroup_sentences(found: "Breakdown") -> list[str]:
    """Return which levels differ after adjustment, and whether the gap varies."""
    naming = Naming({name for row in found.rows for name in (row.a, row.b)}, False)
    places: dict[tuple[str, str, str], list[str]] = {}
    for row in sorted(tested(found), key=lambda row: row.p_value or 0):
        # With a margin, the table's verdicts are about the margin alone.
        is_clear = row.significant and found.margin is None
        if is_clear or row.margin_verdict == "inferior":
            claim = "better than" if row.winner == row.a else "worse than"
            if row.margin_verdict == "inferior":
                claim = "inferior to"
            places.setdefault((claim, row.a, row.b), []).append(_place(found, row))
    # A harm comes first, since that is what most readers look for.
    claims = [
        f"{naming.one(a)} is {claim} {naming.one(b)} in {listing(where, _MOST_NAMED)}"
        for (claim, a, b), where in sorted(
            places.items(), key=lambda item: item[0][0] == "better than"
        )
    ]
    n_levels = len({(row.variable, row.level) for row in tested(found)})
    n_untested = len({(row.variable, row.level) for row in found.rows}) - n_levels
    if not n_levels:
        return [f"No subgroup could be tested: {found.rows[0].reason}."]
    is_directed = any(map(is_one_sided, found.rows))
    first = (
        f"None of {count(n_levels, 'tested subgroup' if n_untested else 'subgroup')} "
        "shows a significant difference"
    )
    first += " in the one direction that was tested." if is_directed else "."
    if claims:
        rest = "; and more" if len(claims) > 2 else ""
        first = f"By subgroup, {'; '.join(claims[:2])}{rest}."
    sentences = [first] if claims or found.margin is None else []
    if found.margin is not None:
        sentences.append(_within_the_margin(found, naming))
    # On splits the test of variation has too little power for its silence to matter.
    if n_levels > 1 and (
        min(found.varies.values()) < found.alpha or not found._on_splits
    ):
        sentences.append(_variation(found, naming))
    if n_untested:
        sentences.append(f"{count(n_untested, 'subgroup')} could not be tested.")
    return sentences


def _variation(found: "Breakdown", naming: Naming) -> str:
    models = dict(zip(found.varies, found._most_varying, strict=False))
    names_models = len({row.a for row in found.rows}) > 1
    varying = [
        ("the level" if name == "by" else name)
        + (f" for {naming.one(models[name])}" if names_models and models else "")
        + f" ({numbers.p_statement(p, found.alpha)})"
        for name, p in found.varies.items()
        if p < found.alpha
    ]
    if not varying:
        return "The difference does not vary significantly between subgroups."
    anchor = f" from {naming.one(found.rows[0].b)}" if names_models else ""
    return f"The difference{anchor} varies with {listing(varying, _MOST_NAMED)}."


def subgroups_on_metric(found: "Breakdown") -> str:
    """Return the same findings, for a report that has those of several metrics."""
    return " ".join(
        f"On {visible(found.metric)}, {sentence[0].lower()}{sentence[1:]}"
        for sentence in subgroup_sentences(found)
    )


def _within_the_margin(found: "Breakdown", naming: Naming) -> str:
    """Say in how many subgroups a loss as large as the margin is ruled out.

    The sentence names its models, because they may not be those of the main verdict.
    Without a reference, subgroups test the first of two models against the second,
    even if the first is the best. They also leave out a model that failed.
    """
    levels = {(row.variable, row.level) for row in found.rows}
    in_doubt = {
        (row.variable, row.level)
        for row in found.rows
        if row.margin_verdict not in PASSING
    }
    n_safe = len(levels - in_doubt)
    models = list(dict.fromkeys(row.a for row in found.rows))
    loss = f"{found.margin:g} or more to {naming.one(found.rows[0].b)}"
    if found._shares_margin:
        loss = f"the subgroup's share of {loss}"
    if not n_safe:
        who = naming.one(models[0]) if len(models) == 1 else "some model"
        return f"In each subgroup, {who} may lose {loss}."
    where = f"only {n_safe:,} of {len(levels):,} subgroups"
    if n_safe == len(levels):
        where = "every subgroup"
    return f"For {naming.some(models)}, a loss of {loss} is ruled out in {where}."


def _short(found: "Breakdown", key: str) -> str:
    """Return a parameter's name without its step, unless another has that name too."""
    endings = [name.rpartition("__")[2] for name in found.varies]
    ending = key.rpartition("__")[2]
    return elide(ending if endings.count(ending) == 1 else key, 30)


def _mattering(found: "Breakdown") -> list[str]:
    return sorted(
        (k for k, p in found.varies.items() if p < found.alpha),
        key=found.varies.__getitem__,
    )


def which_matter(found: "Breakdown") -> str:
    """Return a sentence on the parameters whose values differ significantly."""
    names = [_short(found, key) for key in _mattering(found)]
    if not names:
        return "On average over the grid, no value is shown to beat another."
    verb = "matters" if len(names) == 1 else "matter"
    return f"On average over the grid, {listing(names, _MOST_NAMED)} {verb}."


def edge_sentences(found: Effects) -> list[str]:
    """Return advice for each parameter whose best value may lie outside the grid."""
    return [
        f"The best {key} is at the {'upper' if side > 0 else 'lower'} edge of its "
        "range. If it can go further, widen the grid."
        for key, side in found.edges.items()
    ]


def method_of_effects(verdict: Verdict, is_by_row: bool) -> str:
    """Return the sentences on the tests of a search's parameters."""
    splits = count(len(verdict.design.ratios), "split")
    title = verdict.method.short_title if is_by_row else "corrected t-test"
    test = title[0].upper() + title[1:]
    return (
        f"{test} on {'up to ' if verdict.stopped else ''}{splits}. "
        "P-values and intervals are adjusted for all pairs of values."
    )


def method_of_subgroups(verdict: Verdict, rows: Sequence[BreakdownRow]) -> str:
    """Return the sentences on the tests within subgroups."""
    tests = count(sum(row.p_value is not None for row in rows), "test")
    how = "not adjusted" if verdict.options.adjust == "none" else "adjusted"
    shown = "P-values" if verdict.options.margin is None else "Verdicts"
    return methods.brief(verdict, f"{shown} and intervals are {how} for {tests}.")


def subgroups_in_a_paper(verdict: Verdict, found: "Breakdown") -> str:
    """Return the method of the subgroups for a methods section."""
    where = f"each level of {listing(map(visible, found.varies), len(found.varies))}"
    if list(found.varies) == ["by"]:
        where = "each subgroup"
    test = "in the same way"
    if verdict.design.has_splits:
        test = f"by the {verdict.method.title} alone on the pooled predictions"
    family = methods.adjusted_for(
        verdict.options.adjust, count(len(tested(found)), "test")
    )
    return (
        f"The models were also compared on {visible(found.metric)} within {where}, "
        f"{test}, {family}, with Brown and Forsythe's (1974) test for variation."
    )


def page(found: "Breakdown") -> Page:
    """Return the overview."""
    shown = most_telling(found.rows, _MOST_ROWS)
    columns = _columns(found, shown)
    for spare in ("p", "n"):
        if not text.fits(columns, wrap_headings=True):
            columns = [c for c in columns if c.heading != spare]
    hidden = left_out(len(found.rows) - len(shown))
    answer = (
        [which_matter(found)] if found.is_of_parameters else subgroup_sentences(found)
    )
    return Page(
        answer,
        Table(columns, hidden),
        [_method(found)],
        list(map(Note.from_text, found.notes)),
    )


def _method(found: "Breakdown") -> str:
    metric = methods.directed(found.metric, found.greater_is_better)
    margin = "" if found.margin is None else f", with a margin of {found.margin:g}"
    if margin and found._shares_margin:
        margin += ", of which each subgroup gets its share"
    return f"Differences in {metric}{margin}. {found.method}"


def table(found: "Breakdown", kind: str) -> Table:
    """Return a whole table, with a caption that lets it stand alone."""
    if kind == "rows":
        return Table(_columns(found, found.rows), _method(found))
    p_values = [numbers.p_value(p, found.alpha) for p in found.varies.values()]
    caption = (
        f"Adjusted p-values that the effect on {found.metric} differs between the "
        "levels."
    )
    return Table(
        [Column("variable", list(found.varies), False), Column("p", p_values)], caption
    )


def _with_the_anchor(rows: Sequence[BreakdownRow]) -> Iterator[BreakdownRow]:
    """Yield the rows, with one for the anchor's own score at the top of each level."""
    for _, (first, *rest) in groupby(rows, key=lambda row: (row.variable, row.level)):
        yield from (replace(first, a=first.b, score_a=first.score_b), first, *rest)


def _columns(found: "Breakdown", rows: Sequence[BreakdownRow]) -> list[Column]:
    shown, first = digits(found), rows[0]
    has_one_pair = len({(row.a, row.b) for row in found.rows}) == 1
    subject = f"{elide(first.a, 12)} minus {elide(first.b, 12)}"
    if not has_one_pair and not found.is_of_parameters:
        subject, rows = "difference", list(_with_the_anchor(rows))
    variable, level = "variable", "level"
    if found.is_of_parameters:
        variable, level = "parameter", "value"
        subject, has_one_pair = "minus best", True
    estimates = [
        ""
        if row.difference is None or row.a == row.b
        else shown.signed(row.difference)
        if row.p_value is None
        else shown.estimate(row.difference, *interval(row))
        for row in rows
    ]
    p_values = [
        ""
        if row.p_adjusted is None or row.a == row.b
        else numbers.p_value(row.p_adjusted, found.alpha)
        for row in rows
    ]
    names = [
        (row.variable if i == 0 or row.variable != rows[i - 1].variable else "")
        for i, row in enumerate(rows)
    ]
    columns = [] if list(found.varies) == ["by"] else [Column(variable, names, False)]
    columns.append(Column(level, [row.level for row in rows], False))
    columns.append(Column("n", [f"{row.n:,}" for row in rows]))
    if not has_one_pair:
        columns.append(Column("model", [row.a for row in rows], False))
    if any(row.score_a is not None for row in rows):
        scores = [(first.a if has_one_pair else "score", [r.score_a for r in rows])]
        scores += [(first.b, [row.score_b for row in rows])] if has_one_pair else []
        for name, own in scores:
            cells = ["" if score is None else shown.plain(score) for score in own]
            columns.append(Column(elide(name, 12), cells))
    columns.append(Column(f"{subject} ({interval_name(found)})", estimates))
    # These p-values test for a difference, and would not match a margin's verdict.
    if found.margin is None:
        columns.append(Column("p", p_values))
    words = [word(row, found) for row in rows]
    return [*columns, Column("verdict", words, False, is_verdict=True)]
