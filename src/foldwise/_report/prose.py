"""The verdict in words."""

from collections.abc import Iterator, Sequence

from foldwise._display.cells import MOST_IN_DETAIL, Naming, p_statement, visible
from foldwise._report import methods
from foldwise._utils.messages import count, listing
from foldwise._verdict.verdict import Finding, Verdict


def conclusion(verdict: Verdict) -> str:
    """Return who beats whom, and what the data leave open."""
    naming = verdict.naming()
    if verdict.options.margin is None:
        claims = [*_about_differences(verdict, naming), _left_open(verdict)]
    else:
        claims = _about_the_margin(verdict, naming)
    return methods.sentences(*claims, methods.scope(verdict))


def summary(verdict: Verdict, of_subgroups: str, unpublished: Sequence[str]) -> str:
    """Return a paragraph for a methods and results section.

    `of_subgroups` is their method, and `unpublished` the steps beyond the verdict's.
    """
    method, design = verdict.method, verdict.design
    are_fitted = not design.has_splits and design.n_runs is None
    models = count(len(verdict.findings), "fitted model" if are_fitted else "model")
    sides = methods.sidedness(verdict)
    version = verdict.analysis.table.versions["foldwise"]
    return methods.sentences(
        f"We compared {models} on {methods.metric(verdict)} over "
        f"{methods.data(verdict)}.",
        methods.pooling(design),
        f"We used the {method.title} ({method.source}), {sides}, with alpha = "
        f"{verdict.options.alpha:g}, in foldwise {version}.",
        methods.adjustment(verdict),
        methods.weights(design),
        methods.race(verdict),
        of_subgroups,
        methods.own_steps(verdict, unpublished),
        _figures(verdict),
        conclusion(verdict),
        *methods.findings_of(verdict.notes),
    )


def other_metrics(verdicts: Sequence[Verdict]) -> str:
    """Name the metrics that were recorded and not judged, or return nothing."""
    names = [visible(v.metric) for v in verdicts[1:] if v.options.margin is None]
    if not names:
        return ""
    return (
        f"We also recorded {listing(names, len(names))}, and did not adjust for that."
    )


def other_margins(verdicts: Sequence[Verdict]) -> Iterator[str]:
    """Yield the claims on the metrics that have a margin, beside the judged one."""
    for verdict in verdicts[1:]:
        if verdict.options.margin is not None:
            naming = verdict.naming()
            text = methods.sentences(
                _figures(verdict), *_about_the_margin(verdict, naming)
            )
            yield f"On {methods.metric(verdict)}, {text}"
            yield from methods.findings_of(verdict.notes)


def _about_differences(verdict: Verdict, naming: Naming) -> list[str]:
    better, worse, undecided = (
        [f.name for f in verdict.having(o)] for o in ("better", "worse", "undecided")
    )
    sentences = naming.against(verdict.anchor, better, worse)
    if undecided and verdict.asked:
        sentences.append(
            f"{naming.subject(undecided)} not shown to be {verdict.asked} than "
            f"{naming.one(verdict.anchor)}, the only direction that was tested."
        )
    elif undecided:
        sentences.append(naming.undecided(verdict.anchor, undecided))
    return sentences


def _about_the_margin(verdict: Verdict, naming: Naming) -> list[str]:
    anchor, margin = naming.one(verdict.anchor), f"{verdict.options.margin:g}"
    claims = {
        "equivalent": (
            f"practically equivalent to {anchor}, within a margin of ±{margin}"
        ),
        "non-inferior": (
            f"non-inferior to {anchor}: shown not to be worse by {margin} or more"
        ),
        "inferior": f"inferior to {anchor}: shown to be worse by more than {margin}",
        "inconclusive": (
            f"not shown to be within a margin of {margin} of {anchor}, nor beyond it"
        ),
    }
    return [
        f"{naming.subject(names)} {claim}."
        for kind, claim in claims.items()
        if (names := [f.name for f in verdict.rivals if f.margin_verdict == kind])
    ]


def _left_open(verdict: Verdict) -> str:
    """Keep a tie from being read as proof that the models are equal."""
    if not (undecided := verdict.having("undecided")):
        return ""
    if all(f.difference == f.low == f.high == 0 for f in undecided):
        unit = "split" if verdict.design.has_splits else "row"
        return (
            f"Their scores match on every {unit}, though they may differ on other data."
        )
    return "A real difference may still exist."


def _figures(verdict: Verdict) -> str:
    """Give the anchor's mean and the leading rivals' differences from it."""
    shown, alpha = verdict.digits, verdict.options.alpha
    naming, interval = verdict.naming(), methods.interval_name(alpha)
    (anchor,), rivals = verdict.having("anchor"), verdict.rivals

    def described(finding: Finding) -> str:
        verb = "averaged" if verdict.design.has_splits else "scored"
        name, score = naming.one(finding.name), shown.plain(finding.score)
        if n_splits := verdict.stopped.get(finding.name):
            return f"{name} is estimated at {score} from {n_splits} splits"
        text = f"{name} {verb} {score}"
        if finding is anchor and (
            bounds := verdict.analysis.intervals.get(finding.name)
        ):
            return f"{text} ({interval} {shown.span(bounds.ci_low, bounds.ci_high)})"
        return text

    tested = "" if verdict.options.margin is None else " for the margin"
    details = [
        f"{described(rival)}, a difference of {shown.signed(rival.difference)} "
        f"({methods.interval_name(verdict.interval_alpha)} "
        f"{shown.interval(rival.low, rival.high)}, "
        f"{p_statement(rival.p_value, alpha)}{tested})"
        for rival in rivals[:MOST_IN_DETAIL]
    ]
    if left_out := len(rivals[MOST_IN_DETAIL:]):
        details.append(f"{count(left_out, 'other model')} ranked lower")
    return f"{described(anchor)}; {'; '.join(details)}."
