"""The words and tables of an analysis of variance and of Tukey's test."""

from typing import TYPE_CHECKING

import numpy as np

from foldwise._display import numbers
from foldwise._display.numbers import Digits
from foldwise._display.table import Column, Page, Table
from foldwise._report import methods
from foldwise._report.printout import MOST_ROWS
from foldwise._utils.notes import Note
from foldwise._utils.typing import Ints

if TYPE_CHECKING:
    from foldwise._two_way.anova import AnovaResult
    from foldwise._two_way.tukey import TukeyResult

SOURCES = ("models", "blocks", "residual")


def _title(test: str, found: "AnovaResult | TukeyResult") -> str:
    blocks = (
        "splits, corrected for their overlap" if found.r_bar else "independent blocks"
    )
    return f"{test} of {found.n_models:,} models on {found.n_blocks:,} {blocks}"


def tukey_title(found: "TukeyResult") -> str:
    """Return a sentence on the test and on what it was applied to."""
    text = _title("Tukey's HSD", found)
    if found.method == "by-row":
        return f"{text}, with each pair's variance taken from the rows."
    if found.method == "games-howell":
        text += ", with each pair's own variance as in Games and Howell's test"
    if found.method == "randomized":
        text += f", from {found.n_resamples:,} shuffles with seed {found.random_state}"
    return text + (
        ", and widened by the variance of the rows." if found.uses_rows else "."
    )


def _anova_title(found: "AnovaResult") -> str:
    return f"{_title('Two-way ANOVA', found)}."


def anova_page(found: "AnovaResult") -> Page:
    """Return the overview."""
    p_value, models = found.models.p_value or 0, f"the {found.n_models:,} models"
    p = numbers.p_statement(p_value, found.alpha)
    answer = f"The differences between {models} are too close to call ({p})."
    if p_value < found.alpha:
        answer = f"At least two of {models} differ ({p}). Tukey's test says which."
    notes = list(map(Note.from_text, found.notes))
    return Page([answer], Table(_source_columns(found)), [_anova_title(found)], notes)


def anova_table(found: "AnovaResult", kind: str) -> Table:
    """Return the sources of variance, or the models' means."""
    columns = _source_columns(found)
    if kind == "means":
        digits = Digits.fitting(found.model_means.max(), [found.margin_of_error])
        means = list(map(digits.plain, found.model_means.tolist()))
        columns = [Column("model", found.names, False), Column("mean", means)]
    caption = (
        f"The {numbers.level(found.alpha)} margin of error of a model's mean is "
        f"{found.margin_of_error:.3g}."
    )
    findings = methods.findings_of(found.notes)
    return Table(columns, methods.sentences(_anova_title(found), caption, *findings))


def _source_columns(found: "AnovaResult") -> list[Column]:
    rows = found.models, found.blocks, found.residual
    f_stats = [f"{row.f_stat:.4g}" for row in rows[:2]]
    p_values = [numbers.p_value(row.p_value or 0, found.alpha) for row in rows[:2]]
    return [
        Column("source", SOURCES, False),
        Column("sum of squares", [f"{row.sum_of_squares:.4g}" for row in rows]),
        Column("df", [str(row.df) for row in rows]),
        Column("variance", [f"{row.variance:.4g}" for row in rows]),
        Column("F", [*f_stats, ""]),
        Column("p", [*p_values, ""]),
    ]


def largest_pairs(found: "TukeyResult", most: int) -> tuple[Ints, Ints, str]:
    """Return all pairs, or the largest of too many with a sentence that says so."""
    a, b = np.triu_indices(found.n_models, 1)
    if len(a) <= most:
        return a, b, ""
    shown = np.argsort(-np.abs(found.differences[a, b]))[:most]
    return a[shown], b[shown], f"Shown: the {most} largest of {len(a):,}."


def tukey_page(found: "TukeyResult") -> Page:
    """Return the overview."""
    a, b, remark = largest_pairs(found, MOST_ROWS)
    p_values = found.p_values[np.triu_indices(found.n_models, 1)]
    n_differing, n_pairs = int(np.sum(p_values < found.alpha)), len(p_values)
    verb = "differs" if n_differing == 1 else "differ"
    answer = f"{n_differing:,} of {n_pairs:,} pairs of models {verb} significantly."
    if n_pairs == 1:
        claim = "differ significantly" if n_differing else "are too close to call"
        answer = f"The two models {claim}."
    elif n_differing < n_pairs:
        answer += f" The {'rest' if n_differing else 'models'} are too close to call."
    table = Table(_pair_columns(found, a, b), remark)
    return Page(
        [answer], table, [tukey_title(found)], [*map(Note.from_text, found.notes)]
    )


def tukey_table(found: "TukeyResult") -> Table:
    """Return all the pairs, with their effect sizes."""
    a, b = np.triu_indices(found.n_models, 1)
    columns, sizes = _pair_columns(found, a, b), found.effect_sizes[a, b]
    columns.insert(3, Column("effect size", [f"{size:+.3g}" for size in sizes]))
    caption = "P-values and intervals allow for all pairs."
    findings = methods.findings_of(found.notes)
    return Table(columns, methods.sentences(tukey_title(found), caption, *findings))


def _pair_columns(found: "TukeyResult", a: Ints, b: Ints) -> list[Column]:
    low, high = found.ci_low[a, b].tolist(), found.ci_high[a, b].tolist()
    differences, p_values = found.differences[a, b], found.p_values[a, b]
    digits = Digits.fitting(0, [*differences, (high[0] - low[0]) / 4])
    estimates = list(map(digits.estimate, differences.tolist(), low, high))
    # A table of scores does not say which direction is the better one.
    sides = np.where(differences > 0, "higher", "lower")
    words = np.where(p_values < found.alpha, sides, "undecided")
    return [
        Column("a", [found.names[i] for i in a], False),
        Column("b", [found.names[j] for j in b], False),
        Column(f"a minus b ({methods.interval_name(found.alpha)})", estimates),
        Column("p", [numbers.p_value(p, found.alpha) for p in p_values.tolist()]),
        Column("verdict on a", words.tolist(), False, is_verdict=True),
    ]
