"""The page of a comparison: the answer, one table, the method, and any cautions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from foldwise._notes import Note
from foldwise._records import Optimism
from foldwise._report import methods, prose, tables
from foldwise._report.answer import answer, most_lost, refusals
from foldwise._report.breakdown import edge_sentences, effect_sentences, which_matter
from foldwise._report.formats import text
from foldwise._report.table import Column, Page, Table, left_out
from foldwise._utils.wording import elide, listing
from foldwise._verdict import Effects, Finding, Verdict

MOST_ROWS = 20
_MOST_CANDIDATES = 5
_MOST_LINES = 20  # The length of a search's printout, without its cautions.
_LONGEST_VALUE = 24


def page(verdicts: Sequence[Verdict], findings: Sequence[str]) -> Page:
    """Return the overview, with `findings` below the table.

    The first verdict is that of the judged metric.
    """
    verdict = verdicts[0]
    shown = verdict.leading(max(2, MOST_ROWS // len(verdicts)))
    several = len(verdicts) > 1
    columns = (
        tables.metric_columns(verdicts, shown)
        if several
        else tables.ranking_columns(verdict, shown)
    )
    choices = list(_ever_narrower(columns, verdict))
    fitting = next((choice for choice in choices if text.fits(choice)), choices[-1])
    first = answer(verdicts)
    footer = [tables.several_metrics(verdicts)] if several else []
    method = _method(verdict, (3 if len(shown) == 2 else 4) - text.n_lines(first))
    table = Table(fitting, left_out(len(verdict.findings) - len(shown)))
    return Page(
        [first, *refusals(verdicts), *most_lost(verdict)],
        table,
        [*findings, *footer, method, *_other_tests(verdicts)],
        _notes(verdicts),
    )


def search_page(
    verdicts: Sequence[Verdict],
    labels: Mapping[str, Mapping[str, str]],
    optimism: Optimism,
    effects: Effects | None,
) -> Page:
    """Return the overview of a search. `labels` has each parameter's values as text."""
    verdict, digits = verdicts[0], prose.digits(verdicts[0])
    shown = verdict.leading(_MOST_CANDIDATES)
    answers = [
        methods.sentences(
            _contenders(verdicts), which_matter(effects) if effects else ""
        ),
        f"The best {elide(verdict.metric, 40)} is {digits.plain(optimism.observed)}. "
        f"Allowing for the choice, expect about {digits.plain(optimism.corrected)}.",
    ]
    columns, hidden = _search_columns(verdicts, shown, labels)
    caption = methods.sentences(
        left_out(len(verdict.findings) - len(shown)),
        f"Not shown: {listing(hidden, 2)}." if hidden else "",
    )
    footer = [tables.several_metrics(verdicts)] if len(verdicts) > 1 else []
    found = Page(answers, Table(columns, caption), [*footer, _method(verdict, 2)])
    details = []
    if effects is not None:
        sentences = effect_sentences(effects, digits)
        edges = edge_sentences(effects)
        details = [*sentences[:1], *edges, *sentences[1:]]
    spare = _MOST_LINES - len(text.render(found).splitlines())
    while text.n_lines(*details) > max(spare, 0):
        details.pop()
    return replace(found, footer=[*details, *found.footer], notes=_notes(verdicts))


def _contenders(verdicts: Sequence[Verdict]) -> str:
    verdict = verdicts[0]
    if verdict.anchor_role == "reference" or verdict.options.margin is not None:
        return answer(verdicts)
    k = len(verdict.findings)
    if (n_open := k - len(verdict.having("worse"))) == 1:
        return f"The first candidate below is clearly the best of {k:,}."
    n_stopped = sum(f.name in verdict.stopped for f in verdict.having("undecided"))
    stopped = f", counting {n_stopped:,} stopped early" if n_stopped else ""
    scored = "scored " if len(verdict.recorded.scores) > k else ""
    return f"{n_open:,} of {k:,} {scored}candidates could be the best{stopped}."


def _other_tests(verdicts: Sequence[Verdict]) -> list[str]:
    """Name the tests of the other metrics, where they differ from the judged one's."""
    others = [
        f"{verdict.method.short_title} for {elide(verdict.metric, 40)}"
        for verdict in verdicts[1:]
        if verdict.method.name != verdicts[0].method.name
    ]
    named = f"Other tests: {listing(others)}." if others else ""
    return list(filter(None, [named, methods.unchecked_metrics(verdicts)]))


def _notes(verdicts: Sequence[Verdict]) -> list[Note]:
    return list(dict.fromkeys(note for verdict in verdicts for note in verdict.notes))


def _method(verdict: Verdict, n_lines: int) -> str:
    """Return the method, with those hints that the lines have room for."""
    method = methods.brief(verdict)
    if verdict.recorded.is_direction_assumed:
        method += " Higher is assumed better."
    hints = []
    if methods.is_negated(verdict):
        hints.append("Scores are negated losses; see as_loss().")
    if not verdict.design.has_splits and verdict.design.n_runs is None:
        hints.append("These fitted models only.")
    for hint in hints:
        if text.n_lines(f"{method} {hint}") <= max(n_lines, text.n_lines(method)):
            method += f" {hint}"
    return method


def _ever_narrower(
    columns: Sequence[Column], judged: Verdict
) -> Iterator[Sequence[Column]]:
    """Yield a table, then the same with plainer headings, then without its p-values."""
    yield columns
    *names, score, difference, p_value, verdict = columns
    score = replace(score, heading="score")
    yield [*names, score, difference, p_value, verdict]
    level = methods.interval_name(judged.interval_alpha)
    difference = replace(difference, heading=f"difference ({level})")
    yield [*names, score, difference, p_value, verdict]
    yield [*names, score, difference, verdict]


def _search_columns(
    verdicts: Sequence[Verdict],
    shown: Sequence[Finding],
    labels: Mapping[str, Mapping[str, str]],
) -> tuple[list[Column], list[str]]:
    """Return a column for each parameter that varies, and the names of any left out."""
    names = [finding.name for finding in shown]
    name, score, estimate, _, word = tables.ranking_columns(verdicts[0], shown)
    level = methods.interval_name(verdicts[0].interval_alpha)
    anchor = verdicts[0].anchor_role
    digits = prose.digits(verdicts[0])
    gaps = [
        "" if f.standing == "anchor" else digits.signed(f.difference) for f in shown
    ]
    parameters = [
        Column(key, [elide(values.get(n, ""), _LONGEST_VALUE) for n in names])
        for key, values in labels.items()
    ]
    parameters = [
        replace(c, is_numeric=False) if not tables.are_numbers(c.cells) else c
        for c in parameters
    ] or [name]
    others = [tables.score_column(verdict, names) for verdict in verdicts[1:]]
    estimate = replace(estimate, heading=f"minus {anchor} ({level})")
    has_intervals = any(
        f.standing != "anchor" and f.name not in verdicts[0].stopped for f in shown
    )
    hidden: list[str] = []
    while True:
        bare = Column(f"minus {anchor}", gaps)
        for gap in ([estimate if has_intervals else bare], [bare], []):
            columns = [*parameters, score, *gap, word, *others]
            if text.fits(columns, wrap_headings=True) or len(columns) == 3:
                return columns, hidden
        hidden.insert(0, (others or parameters).pop().heading)
