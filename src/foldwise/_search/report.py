"""The reports of searches: their contenders, and a row for each of several."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from foldwise._display import text
from foldwise._display.cells import Column, Page, Table, left_out, visible
from foldwise._records.score_table import SEARCH
from foldwise._report import frames, methods, tables
from foldwise._report.printout import answer, method_line, most_lost
from foldwise._search.candidates import Labels
from foldwise._search.choice import optimism_of
from foldwise._search.effects import effects_of
from foldwise._utils.messages import count, elide, listing
from foldwise._verdict.verdict import Finding, Verdict


class SearchRow(NamedTuple):
    """One search. `candidate` gives the parameters of its `best` candidate."""

    search: str
    best: Finding
    candidate: str
    n_contenders: int
    n_candidates: int
    verdict: str


def _search_rows(verdict: Verdict, labels: Labels) -> list[SearchRow]:
    """Return the searches in the order of their best candidates."""
    if not verdict.is_search:
        raise ValueError(
            'The table "searches" is for the results of compare_search. These models '
            'are in the table "ranking".'
        )
    members, standing = defaultdict(list), set(verdict.analysis.contenders)
    for finding in verdict.findings:
        members[labels.get(SEARCH, {}).get(finding.name, SEARCH)].append(finding)
    rows = []
    for search, findings in members.items():
        best, n_contenders = findings[0], sum(f.name in standing for f in findings)
        word = methods.word_of(verdict, best)
        # A noisier candidate may remain a contender though the search's best is not.
        if word == "worse" and verdict.anchor_role == "best" and n_contenders:
            word = "another could be best"
        candidate = ", ".join(
            f"{key}={values[best.name]}"
            for key, values in labels.items()
            if key != SEARCH and best.name in values
        )
        rows.append(
            SearchRow(search, best, candidate, n_contenders, len(findings), word)
        )
    return rows


def _search_columns(verdict: Verdict, rows: Sequence[SearchRow]) -> list[Column]:
    """Return the columns. The longest is last, where a printout can set it apart."""
    _, score, gap, _, word = tables.ranking_columns(verdict, [row.best for row in rows])
    return [
        Column(SEARCH, [row.search for row in rows], False),
        score,
        gap,
        Column(
            "contenders", [f"{r.n_contenders:,} of {r.n_candidates:,}" for r in rows]
        ),
        replace(word, cells=[row.verdict for row in rows]),
        Column("best candidate", [row.candidate for row in rows], False),
    ]


def searches_table(verdict: Verdict, labels: Labels) -> Table:
    """Return the table with a caption that lets it stand alone."""
    return tables.standing_alone(
        verdict,
        _search_columns(verdict, _search_rows(verdict, labels)),
        methods.test(verdict),
        "Each row shows a search's best candidate, and how many of its candidates "
        "could be the best of all.",
        methods.margin(verdict),
    )


def searches_frame(verdict: Verdict, labels: Labels) -> dict[str, list[Any]]:
    """Return the same at full precision, with a column for each parameter."""
    rows = _search_rows(verdict, labels)
    best = [row.best for row in rows]
    parameters = frames.parameter_columns(best)
    parameters.pop(f"param_{SEARCH}", None)
    return {
        SEARCH: [row.search for row in rows],
        "best_candidate": [finding.name for finding in best],
        **frames.as_printed(replace(verdict, findings=tuple(best)), "difference_"),
        "verdict": [row.verdict for row in rows],
        "n_contenders": [row.n_contenders for row in rows],
        "n_candidates": [row.n_candidates for row in rows],
        **parameters,
    }


_MOST_CANDIDATES = 5
_MOST_IN_COMMON = 3
_FEWEST_SPLITS_FOR_POWER = 10
_ABOUT_SIMPLEST = (
    "The verdicts allow for all the candidates at once. simplest() bounds each loss "
    "alone, so it may accept a candidate that is inconclusive here."
)


def page(verdicts: Sequence[Verdict], labels: Labels) -> Page:
    """Return the overview."""
    verdict, digits, edges = verdicts[0], verdicts[0].digits, list[str]()
    with suppress(ValueError):  # The rest of the page stands without the effects.
        _, edges = effects_of(verdict)
    by_search = _search_rows(verdict, labels)
    optimism = optimism_of(verdict.analysis)
    answers = [
        _answer(verdicts, labels),
        *most_lost(verdict, "the first below"),
        f"The best {methods.short_metric(verdict)} is "
        f"{digits.plain(optimism.observed)}. "
        f"Allowing for the choice, expect about {digits.plain(optimism.corrected)}.",
    ]
    footer = [
        *edges[:1],
        *filter(None, [methods.race(verdict)]),
        *_what_to_call_next(verdict),
        *([] if verdict.options.margin is None else [_ABOUT_SIMPLEST]),
        *([tables.several_metrics(verdicts)] if len(verdicts) > 1 else []),
        method_line(verdict),
    ]
    if len(by_search) > 1:
        caption = f"For all {len(verdict.findings):,} candidates, see to_frame()."
        table = Table(_search_columns(verdict, by_search), caption)
    else:
        table = _leading_candidates(verdicts, labels)
    return Page(answers, table, footer, tables.notes_of(verdicts))


def _leading_candidates(verdicts: Sequence[Verdict], labels: Labels) -> Table:
    shown = verdicts[0].leading(_MOST_CANDIDATES)
    columns, hidden = _candidate_columns(verdicts, shown, labels)
    caption = methods.sentences(
        left_out(len(verdicts[0].findings) - len(shown)),
        f"Not shown: {listing(hidden, 2)}." if hidden else "",
    )
    return Table(columns, caption)


def _contenders(verdict: Verdict) -> list[Finding]:
    return [finding for finding in verdict.findings if finding.standing != "worse"]


def _asks_for_the_best(verdict: Verdict) -> bool:
    return verdict.anchor_role == "best" and verdict.options.margin is None


def _answer(verdicts: Sequence[Verdict], labels: Labels) -> str:
    verdict, k = verdicts[0], len(verdicts[0].findings)
    if not _asks_for_the_best(verdict):
        return answer(verdicts)
    scored = " scored" if len(verdict.analysis.scored.scores) > k else ""
    sentences = [f"Take the first candidate below, the best of {k:,}{scored}."]
    undecided = [finding.name for finding in verdict.having("undecided")]
    n_stopped = sum(name in verdict.stopped for name in undecided)
    if n_close := len(undecided) - n_stopped:
        verb = "is" if n_close == 1 else "are"
        sentences.append(f"{count(n_close, 'other')} {verb} too close to call.")
    if n_stopped:
        sentences.append(
            f"{n_stopped:,} trailed when the race stopped them, but are not shown to "
            "be worse."
        )
    if n_worse := len(verdict.having("worse")):
        beaten = f"the other {n_worse:,}" if undecided else "all the others"
        sentences.append(f"It beats {beaten}.")
    return methods.sentences(*sentences, about_contenders(verdict, labels))


def about_contenders(verdict: Verdict, labels: Labels) -> str:
    """Return which searches are ruled out, and what the contenders have in common."""
    if not _asks_for_the_best(verdict):
        return ""
    contenders = _contenders(verdict)
    names, owners = [finding.name for finding in contenders], labels.get(SEARCH, {})
    standing = {owners.get(name) for name in names}
    beaten = [
        f'"{search}"'
        for search in dict.fromkeys(owners.values())
        if search not in standing
    ]
    sentences = []
    if beaten:
        subject = "The search {} is" if len(beaten) == 1 else "The searches {} are"
        sentences.append(f"{subject.format(listing(beaten))} worse, with no contender.")
    elif owners:
        sentences.append("No search is ruled out.")
    if len(contenders) > 1:
        gap = verdict.digits.plain(max(abs(f.difference) for f in contenders))
        close = f"means are within {gap} of the best."
        shared = listing(_in_common(names, labels))
        sentences.append(
            f"All contenders have {shared}, and their {close}"
            if shared
            else f"The contenders' {close}"
        )
    return visible(methods.sentences(*sentences))


def _in_common(names: Sequence[str], labels: Labels) -> list[str]:
    """Return the limits on these candidates' parameters, tightest first."""
    limits = []
    for key, values in labels.items():
        if key != SEARCH and all(name in values for name in names):
            kept = {values[name] for name in names}
            others = [value for value in values.values() if value not in kept]
            if limit := _limit(sorted(kept), sorted(set(others))):
                limits.append((len(others), f"{elide(key, 30)}{limit}"))
    limits.sort(key=lambda item: -item[0])
    return [phrase for _, phrase in limits[:_MOST_IN_COMMON]]


def _limit(kept: Sequence[str], others: Sequence[str]) -> str:
    """Return what sets some values of a parameter apart from the others."""
    if not others:
        return ""
    if len(kept) == 1:
        return f"={kept[0]}"
    if (numbers := _as_numbers([*kept, *others])) is None:
        if len(kept) <= min(_MOST_IN_COMMON, len(others) + 1):
            return f"={' or '.join(kept)}"
        are_few = len(others) < _MOST_IN_COMMON
        return f" other than {' or '.join(others)}" if are_few else ""
    low, high = min(kept, key=numbers.__getitem__), max(kept, key=numbers.__getitem__)
    has_floor = numbers[low] > min(numbers.values())
    has_ceiling = numbers[high] < max(numbers.values())
    if has_floor and has_ceiling:
        return f" from {low} to {high}"
    if has_floor:
        return f" of {low} or more"
    return f" of {high} or less" if has_ceiling else ""


def _as_numbers(values: Sequence[str]) -> dict[str, float] | None:
    try:
        return {value: float(value) for value in values}
    except ValueError:
        return None


def _what_to_call_next(verdict: Verdict) -> Iterator[str]:
    n_splits, k = len(verdict.design.ratios), len(verdict.findings)
    n_worse = len(verdict.having("worse"))
    is_rough = any(verdict.is_rough(f.name) for f in _contenders(verdict))
    is_weak = verdict.method.name == "corrected" and n_splits < _FEWEST_SPLITS_FOR_POWER
    if (is_weak or is_rough) and _asks_for_the_best(verdict) and n_worse < k - 1:
        splits = f"{n_splits} splits" if is_weak else "The splits before a stop"
        yield (
            f"{splits} have little power, and rule out {n_worse:,} of {k:,} "
            'candidates. compare_search with method="by-row" usually rules out more, '
            "and refits each candidate once or a few times."
        )


def parameter_columns(findings: Sequence[Finding], labels: Labels) -> list[Column]:
    """Return a column for each varying parameter that any of these candidates has."""
    columns = []
    for key, values in labels.items():
        if any(cells := [values.get(finding.name, "") for finding in findings]):
            columns.append(Column(key, cells, tables.are_numbers(cells)))
    return columns


def _candidate_columns(
    verdicts: Sequence[Verdict], shown: Sequence[Finding], labels: Labels
) -> tuple[list[Column], list[str]]:
    """Return the columns that fit beside the numbers, and the names of the others."""
    verdict, names = verdicts[0], [finding.name for finding in shown]
    name, score, estimate, _, word = tables.ranking_columns(verdict, shown)
    parameters = parameter_columns(shown, labels) or [name]
    others = [tables.score_column(each, names) for each in verdicts[1:]]
    hidden: list[str] = []
    if not text.fits([*parameters, score, estimate, word, *others], True):
        score = score if others else score.shortened()
    while not text.fits([*parameters, score, estimate, word, *others], True):
        if not others and text.fits([*parameters, score, word], True):
            return [*parameters, score, word], ["the intervals", *hidden]
        if not others and len(parameters) == 1:
            break
        spare = others[-1] if others else _least_telling(parameters)
        (others or parameters).remove(spare)
        hidden.insert(0, spare.heading)
    return [*parameters, score, estimate, word, *others], hidden


def _least_telling(parameters: Sequence[Column]) -> Column:
    """Return the parameter that is least needed to tell the rows apart."""

    def cost(column: Column) -> tuple[int, int]:
        rest = zip(*(c.cells for c in parameters if c is not column), strict=True)
        return -len(set(rest)), len(set(column.cells))

    return min(reversed(parameters), key=cost)


def summary(verdict: Verdict, labels: Labels) -> str:
    """Return what a paper should say of the contenders, and of the winner's luck."""
    corrected = verdict.digits.plain(optimism_of(verdict.analysis).corrected)
    return methods.sentences(
        about_contenders(verdict, labels),
        "The best mean is optimistic, because it was chosen on these scores; allowing "
        "for that choice, with the corrected t-test's variance, gives an estimate of "
        f"{corrected}.",
    )
