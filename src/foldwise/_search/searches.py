"""A row for each of several searches, which shows that search's best candidate."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from foldwise._display.table import Column, Table
from foldwise._records.score_table import SEARCH
from foldwise._report import frames, methods, tables
from foldwise._report.answer import word_of
from foldwise._search.candidates import Labels
from foldwise._verdict.verdict import Finding, Verdict


class SearchRow(NamedTuple):
    """One search. `candidate` gives the parameters of its `best` candidate."""

    search: str
    best: Finding
    candidate: str
    n_contenders: int
    n_candidates: int
    verdict: str


def rows_of(verdict: Verdict, labels: Labels) -> list[SearchRow]:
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
    for search, own in members.items():
        best, n_contenders = own[0], sum(f.name in standing for f in own)
        word = word_of(verdict, best)
        # A noisier candidate may remain a contender though the search's best is not.
        if word == "worse" and verdict.anchor_role == "best" and n_contenders:
            word = "another could be best"
        candidate = ", ".join(
            f"{key}={values[best.name]}"
            for key, values in labels.items()
            if key != SEARCH and best.name in values
        )
        rows.append(SearchRow(search, best, candidate, n_contenders, len(own), word))
    return rows


def columns(verdict: Verdict, rows: Sequence[SearchRow]) -> list[Column]:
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


def table(verdict: Verdict, labels: Labels) -> Table:
    """Return the table with a caption that lets it stand alone."""
    return tables.standing_alone(
        verdict,
        columns(verdict, rows_of(verdict, labels)),
        methods.test(verdict),
        "Each row shows a search's best candidate, and how many of its candidates "
        "could be the best of all.",
        methods.margin(verdict),
    )


def frame_columns(verdict: Verdict, labels: Labels) -> dict[str, list[Any]]:
    """Return the same at full precision, with a column for each parameter."""
    rows = rows_of(verdict, labels)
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
