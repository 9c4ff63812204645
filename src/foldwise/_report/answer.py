"""The first line of a printout, and the words for a verdict that all reports share."""

import math
from collections.abc import Mapping, Sequence

from foldwise._display.labels import Naming
from foldwise._records.public import BreakdownRow, Pair
from foldwise._report import methods
from foldwise._utils.typing import PASSING
from foldwise._utils.wording import elide, listing
from foldwise._verdict.verdict import Finding, Standing, Verdict

_LONGEST_METRIC = 40
_MARGIN_VERDICTS = (*PASSING[::-1], "inferior", "inconclusive")


def word(standing: Standing, anchor_role: str) -> str:
    """Return a model's verdict. Neither word for a tie says that models are equal."""
    undecided = "could be best" if anchor_role == "best" else "undecided"
    return {"anchor": anchor_role, "undecided": undecided}.get(standing, standing)


def word_of(verdict: Verdict, finding: Finding) -> str:
    """Return a finding's verdict, which is about the margin if there is one."""
    is_open = finding.margin_verdict == "inconclusive" or (
        finding.margin_verdict is None and finding.standing == "undecided"
    )
    if is_open and verdict.is_rough(finding.name):
        return "stopped early"
    is_directed = (
        verdict.analysis.reports_pairs and verdict.options.alternative != "two-sided"
    )
    if is_open and is_directed and finding.margin_verdict is None:
        return "not shown"  # The data may be quite conclusive in the other direction.
    return finding.margin_verdict or word(finding.standing, verdict.anchor_role)


def word_of_test(test: Pair | BreakdownRow) -> str:
    """Return the verdict on a from the test of no difference."""
    if test.winner is None:
        return "not shown" if is_one_sided(test) else "undecided"
    return "better" if test.winner == test.a else "worse"


def is_one_sided(test: Pair | BreakdownRow) -> bool:
    """Tell whether a test's interval has only one end."""
    return math.isinf(test.ci_low or 0) != math.isinf(test.ci_high or 0)


def about_the_best(standings: Mapping[str, Standing], anchor: str, what: str) -> str:
    """Return the answer when each model is compared with the one that has `what`."""
    naming = Naming(standings, always_quoted=False)
    better, worse, undecided = _by_standing(standings)
    text = f"{naming.one(anchor)} has {what}"
    if undecided:
        text += f", but {naming.subject(undecided)} too close to call."
        text += f" {naming.subject(worse)} worse." if worse else ""
    else:
        text += f", and beats {naming.some(worse)}." if worse else "."
    if better:
        text += f" Though stopped early, {naming.subject(better)} better."
    return text


def about_a_reference(
    standings: Mapping[str, Standing], anchor: str, metric: str, asked: str = ""
) -> str:
    """Return the answer against a fixed model. A one-sided test has `asked` a thing."""
    naming = Naming(standings, always_quoted=False)
    tie = f"not shown to be {asked}" if asked else "too close to call"
    claims = {"better": "than", "worse": "than", tie: "than" if asked else "against"}
    sentences: list[str] = []
    for names, claim in zip(_by_standing(standings), claims, strict=True):
        rest = "" if sentences else f" {claims[claim]} {naming.one(anchor)} on {metric}"
        sentences += [f"{naming.subject(names)} {claim}{rest}."] if names else []
    return " ".join(sentences)


def _by_standing(standings: Mapping[str, Standing]) -> list[list[str]]:
    kinds = ("better", "worse", "undecided")
    return [[name for name, own in standings.items() if own == kind] for kind in kinds]


def answer(verdicts: Sequence[Verdict]) -> str:
    """Return the first paragraph of a printout."""
    verdict = verdicts[0]
    naming = verdict.naming(always_quoted=False)
    scope = methods.runs_against_one(verdict, naming)
    return methods.sentences(_claims(verdicts), scope)


def most_lost(verdict: Verdict, best: str | None = None) -> list[str]:
    """Return how much choosing the best mean can cost, if it ties with another."""
    if verdict.anchor_role != "best" or verdict.options.margin is not None:
        return []
    ties = verdict.having("undecided")
    most = max((f.high if verdict.sign > 0 else -f.low for f in ties), default=0)
    if any(verdict.is_rough(f.name) for f in ties) or not 0 < most < math.inf:
        return []
    naming = verdict.naming(always_quoted=False)
    best, bound = best or naming.one(verdict.anchor), verdict.digits.plain(most)
    return [f"If {best} is not the best, it is behind by at most {bound}."]


def _claims(verdicts: Sequence[Verdict]) -> str:
    """Return the answer for the judged metric, and for any others with a margin."""
    verdict = verdicts[0]
    metric = elide(verdict.metric, _LONGEST_METRIC)
    standings = {finding.name: finding.standing for finding in verdict.findings}
    best = "highest" if verdict.analysis.scored.is_direction_assumed else "best"
    what = f"the {best if verdict.greater_is_better else 'lowest'} {metric}"
    if gates := [each for each in verdicts if each.options.margin is not None]:
        naming = Naming(standings, always_quoted=False)
        lead = f"{naming.one(verdict.anchor)} has {what}. "
        if verdict.anchor_role != "best":
            lead = ""
        if len(gates) > 1:
            return lead + _about_margins(gates, naming)
        return lead + _about_a_margin(gates[0], naming)
    if verdict.anchor_role == "best":
        return about_the_best(standings, verdict.anchor, what)
    asked = ""
    if verdict.options.alternative != "two-sided":
        is_up = verdict.options.alternative == "greater"
        asked = "better" if is_up == verdict.greater_is_better else "worse"
    return about_a_reference(standings, verdict.anchor, metric, asked)


def _about_a_margin(verdict: Verdict, naming: Naming) -> str:
    margin, anchor = f"{verdict.options.margin:g}", naming.one(verdict.anchor)
    metric = elide(verdict.metric, _LONGEST_METRIC)
    side = "lower" if verdict.greater_is_better else "higher"
    if len(verdict.rivals) == 1:
        (rival,) = verdict.rivals
        name = naming.one(rival.name)
        if rival.margin_verdict == "inconclusive":
            return (
                f"Too little data to tell if {name} is non-inferior to {anchor} "
                f"(margin {margin} in {metric})."
            )
        meaning = {
            "equivalent": f"differs by less than {margin}",
            "non-inferior": f"is not {side} by {margin} or more",
            "inferior": f"is {side} by more than {margin}",
        }[str(rival.margin_verdict)]
        return f"{name} is {rival.margin_verdict} to {anchor}: its {metric} {meaning}."
    claims = [
        f"{naming.subject(names)} {claim}"
        for claim in _MARGIN_VERDICTS
        if (names := [f.name for f in verdict.rivals if f.margin_verdict == claim])
    ]
    return (
        f"Against {anchor}, with a margin of {margin} in {metric}, {listing(claims)}."
    )


def _about_margins(gates: Sequence[Verdict], naming: Naming) -> str:
    """Say which models are within all their margins, and where the others are not."""
    shortfalls: dict[str, list[str]] = {finding.name: [] for finding in gates[0].rivals}
    for gate in gates:
        claims = {finding.name: finding.margin_verdict for finding in gate.rivals}
        for name, own in shortfalls.items():
            if claims.get(name) not in PASSING:
                own.append(f"{claims.get(name) or 'not scored'} on {gate.metric}")
    anchor, sentences = naming.one(gates[0].anchor), []
    if passed := [name for name, own in shortfalls.items() if not own]:
        metrics = listing(gate.metric for gate in gates)
        sentences.append(
            f"{naming.subject(passed)} non-inferior to {anchor} on {metrics}."
        )
    if failed := [name for name, own in shortfalls.items() if own]:
        why = (
            f": it is {listing(shortfalls[failed[0]])}"
            if len(failed) == 1
            else " on at least one metric"
        )
        sentences.append(
            f"{naming.subject(failed)} not shown to be non-inferior to {anchor}{why}."
        )
    return " ".join(sentences)
