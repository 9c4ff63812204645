"""The verdict in words."""

import math
from collections.abc import Sequence

from foldwise._report import methods, numbers
from foldwise._report.labels import MOST_IN_DETAIL, Naming
from foldwise._report.numbers import Digits
from foldwise._utils.wording import count
from foldwise._verdict import Finding, Verdict

# More splits "would hardly help" if they could shrink the detectable gap no further.
_HARDLY = 0.8
_FEW_SPLITS = 10


def digits(verdict: Verdict) -> Digits:
    """Return the decimals that all reports of this verdict use."""
    # The gaps at the top are the ones that a reader needs to see.
    best, *leaders = (finding.model for finding in verdict.findings[:10])
    sizes = [max(abs(m.gap), (m.gap_high - m.gap_low) / 4) for m in leaders]
    return Digits.fitting(best.mean, sizes)


def _names(findings: Sequence[Finding]) -> list[str]:
    return [finding.name for finding in findings]


def conclusion(verdict: Verdict) -> str:
    """Return who beats whom, and what the data leave open."""
    naming = Naming(_names(verdict.findings))
    about = _about_pairs if verdict.from_pairs else _about_contenders
    return methods.sentences(
        *about(verdict, naming),
        *_about_the_margin(verdict, naming),
        _left_open(verdict, naming),
        _plan(verdict, naming),
        methods.scope(verdict),
        *_about_a_search(verdict, naming),
    )


def summary(verdict: Verdict) -> str:
    """Return a paragraph for a methods and results section."""
    method, design = verdict.method, verdict.design
    models = count(
        len(verdict.findings), "model" if design.has_splits else "fitted model"
    )
    df = "" if math.isinf(method.df) else f"{_degrees(method.df)} of freedom and "
    return methods.sentences(
        f"We compared {models} on {methods.metric(verdict)} over the same "
        f"{methods.data(verdict)}.",
        f"Differences were tested with the {method.title} ({method.source}), "
        f"{methods.sidedness(verdict, verdict.from_pairs)}, with {df}alpha = "
        f"{verdict.options.alpha:g}, in foldwise {verdict.version}.",
        methods.adjustment(verdict, verdict.from_pairs),
        methods.race(verdict),
        _figures(verdict),
        conclusion(verdict),
        *methods.findings_of(verdict.notes),
    )


def _degrees(df: float) -> str:
    return f"{df:,.1f} degrees" if df % 1 else count(int(df), "degree")


def _about_contenders(verdict: Verdict, naming: Naming) -> list[str]:
    best = naming.one(verdict.anchor)
    better, worse, undecided = (
        _names(verdict.having(o)) for o in ("better", "worse", "undecided")
    )
    if not (undecided or better):
        others = "both" if len(worse) == 2 else f"all {len(worse):,}"
        return [f"{best} is significantly better than {others} other models."]
    among = " among the finished models" if verdict.stopped else ""
    sentences = [f"{best} has the best {methods.centre(verdict)}{among}."]
    if worse:
        sentences.append(f"It is significantly better than {naming.some(worse)}.")
    if undecided:
        sentences.append(
            f"There is no significant difference from {naming.some(undecided)}, which "
            "cannot be ruled out as the best."
        )
    if better:
        sentences.append(
            f"Though stopped, {naming.subject(better)} significantly better than it."
        )
    return sentences


def _about_pairs(verdict: Verdict, naming: Naming) -> list[str]:
    better, worse, undecided = (
        _names(verdict.having(o)) for o in ("better", "worse", "undecided")
    )
    sentences = naming.against(verdict.anchor, better, worse)
    if undecided and verdict.options.alternative == "two-sided":
        sentences.append(naming.undecided(verdict.anchor, undecided))
    elif undecided:
        asks_better = (
            verdict.options.alternative == "greater"
        ) == verdict.greater_is_better
        sentences.append(
            f"{naming.subject(undecided)} not shown to be "
            f"{'better' if asks_better else 'worse'} than "
            f"{naming.one(verdict.anchor)}, the only direction that was tested."
        )
    return sentences


def _about_the_margin(verdict: Verdict, naming: Naming) -> list[str]:
    if verdict.options.margin is None:
        return []
    anchor, margin = naming.one(verdict.anchor), f"{verdict.options.margin:g}"
    claims = {
        "equivalent": (
            f"practically equivalent to {anchor}, within a margin of ±{margin}"
        ),
        "non-inferior": (
            f"non-inferior to {anchor}: shown not to be worse by {margin} or more"
        ),
        "not shown": f"not shown to be within a margin of {margin} of {anchor}",
    }
    sentences = []
    for closeness, claim in claims.items():
        found = [
            rival
            for rival in verdict.rivals
            if verdict.closeness(rival.p_noninferior, rival.p_equivalent) == closeness
        ]
        if found:
            p = (
                found[0].p_equivalent
                if closeness == "equivalent"
                else found[0].p_noninferior
            )
            detail = f" ({numbers.p_statement(p or 0, verdict.options.alpha)})" * (
                len(found) == 1
            )
            sentences.append(f"{naming.subject(_names(found))} {claim}{detail}.")
    return sentences


def _still_open(verdict: Verdict) -> list[Finding]:
    return [
        finding
        for finding in verdict.having("undecided")
        if verdict.closeness(None, finding.p_equivalent) != "equivalent"
    ]


def _left_open(verdict: Verdict, naming: Naming) -> str:
    """Say how large a difference is still possible, so no one reads "equal"."""
    if not (undecided := _still_open(verdict)):
        return ""
    if all(
        finding.difference == finding.low == finding.high == 0 for finding in undecided
    ):
        unit = "split" if verdict.design.has_splits else "row"
        return (
            f"Their scores match on every {unit}, though they may differ on other data."
        )
    # A few splits leave a stopped model's interval too wide to say anything.
    finished = [finding for finding in undecided if finding.name not in verdict.stopped]
    who = (
        "one of the finished" if 0 < len(finished) < len(undecided) else "one of these"
    )
    undecided = finished or undecided
    gains = [verdict.sign * end for f in undecided for end in (f.low, f.high)]
    reaches = [
        f"up to {digits(verdict).plain(reach)} {word}"
        for reach, word in ((-min(gains), "worse"), (max(gains), "better"))
        if 0 < reach < math.inf
    ]
    if not reaches:
        return "A real difference may still exist, and this test cannot bound it."
    if len(undecided) == 1:
        who = naming.one(undecided[0].name)
    allowed = (
        f"A real difference may still exist: the data allow {who} to be "
        f"{' or '.join(reaches)} than {naming.one(verdict.anchor)}."
    )
    if all(map(math.isfinite, gains)):
        return allowed
    return f"{allowed} A one-sided test sets no limit in the other direction."


def _plan(verdict: Verdict, naming: Naming) -> str:
    """Say what the design could have found, and what it would take to find less."""
    plan = verdict.plan
    if plan is None or plan.a not in _names(_still_open(verdict)):
        return ""
    shown = digits(verdict).plain
    between = "" if len(verdict.findings) == 2 else f" for {naming.one(plan.a)}"
    sentences = [
        f"This design would find a difference of {shown(plan.detectable)}{between} "
        f"{plan.power:.0%} of the time."
    ]
    floor = plan.detectable_with_more_splits
    if floor < plan.detectable:
        sentences.append(
            "More splits would hardly help."
            if floor > _HARDLY * plan.detectable
            else f"More splits could bring that down to {shown(floor)} at best."
        )
    if plan.n_rows is not None and plan.difference < plan.detectable:
        rows = "rows" if verdict.design.has_splits else "test rows"
        in_groups = " in groups of the same size" * (
            verdict.design.n_groups is not None
        )
        amount = (
            "over a billion"
            if plan.n_rows > 1e9
            else f"about {int(float(f'{plan.n_rows:.2g}')):,}"
        )
        sentences.append(
            f"The observed {shown(plan.difference)} would take {amount} "
            f"{rows}{in_groups}, assuming that the models stay as they are."
        )
    return " ".join(sentences)


def _about_a_search(verdict: Verdict, naming: Naming) -> list[str]:
    best = verdict.findings[0].model
    if best.candidate_params is None:
        return []
    sentences = [
        "The best mean is optimistic, because it was chosen on these scores; nesting "
        "the search in cross-validation gives an honest one."
    ]
    standing = [
        f.model for f in verdict.findings if f.model.p_vs_best >= verdict.options.alpha
    ]
    n_splits, k = len(verdict.design.ratios), len(verdict.findings)
    if n_splits <= _FEW_SPLITS and len(standing) > max(k / 2, 2):
        worst = min(standing, key=lambda model: verdict.sign * model.gap)
        sentences.insert(
            0,
            f"With {n_splits} splits, {len(standing):,} of {k:,} candidates remain "
            f"contenders, even {naming.one(worst.name)}, which is "
            f"{digits(verdict).plain(abs(worst.gap))} behind the best. RaceSearchCV "
            "affords the 30 splits that would tell more apart.",
        )
    return sentences


def _figures(verdict: Verdict) -> str:
    """Give the anchor's mean and the leading rivals' differences from it."""
    shown, alpha = digits(verdict), verdict.options.alpha
    naming, interval = Naming(_names(verdict.findings)), methods.interval_name(alpha)
    (anchor,), rivals = verdict.having("anchor"), verdict.rivals

    def own(finding: Finding) -> str:
        verb = "averaged" if verdict.design.has_splits else "scored"
        text = f"{naming.one(finding.name)} {verb} {shown.plain(finding.model.mean)}"
        if finding.name in verdict.stopped:
            return f"{text} on its {verdict.stopped[finding.name]} splits"
        if (found := verdict.intervals.get(finding.name)) is not None:
            return f"{text} ({interval} {shown.span(found.ci_low, found.ci_high)})"
        return text

    details = [
        f"{own(rival)}, a difference of {shown.signed(rival.difference)} "
        f"({interval} {shown.interval(rival.low, rival.high)}, "
        f"{numbers.p_statement(rival.p_value, alpha)})"
        for rival in rivals[:MOST_IN_DETAIL]
    ]
    if left_out := len(rivals[MOST_IN_DETAIL:]):
        details.append(f"{count(left_out, 'other model')} ranked lower")
    return f"{own(anchor)}; {'; '.join(details)}."
