"""The verdict in words."""

import math
from collections.abc import Sequence

from foldwise._analysis.analysis import Analysis
from foldwise._analysis.verdict import Finding
from foldwise._report import methods, numbers
from foldwise._report.numbers import Digits
from foldwise._report.table import visible
from foldwise._utils.wording import count, elide, listing

_MOST_IN_DETAIL = 4
_LONGEST_NAME = 120


def digits(analysis: Analysis) -> Digits:
    """Return the decimals that all reports of this analysis use."""
    # The gaps at the top are the ones that a reader needs to see.
    leaders = analysis.ranking[1:10]
    sizes = [max(abs(m.gap), (m.gap_high - m.gap_low) / 4) for m in leaders]
    return Digits.fitting(analysis.ranking[0].mean, sizes)


def verdict(analysis: Analysis) -> str:
    """Return who beats whom, and what the data leave open."""
    if not analysis.verdict.from_pairs:
        sentences = _about_contenders(analysis)
    else:
        sentences = _about_pairs(analysis)
    if undecided := analysis.verdict.having("undecided"):
        sentences.append(_left_open(analysis, undecided))
    return " ".join(sentences)


def summary(analysis: Analysis) -> str:
    """Return a paragraph for a methods and results section."""
    versions = analysis.table.versions
    sentences = [
        f"We compared {count(len(analysis.ranking), 'model')} on "
        f"{methods.metric(analysis)} over the same {methods.splits(analysis)}.",
        "Differences were tested with the corrected resampled t-test (Nadeau and "
        f"Bengio, 2003), {methods.sidedness(analysis)}, with "
        f"{count(len(analysis.sample.splits) - 1, 'degree')} of freedom and alpha = "
        f"{analysis.options.alpha:g}, in foldwise {versions['foldwise']}.",
        methods.adjustment(analysis, analysis.verdict.from_pairs),
        _figures(analysis),
        verdict(analysis),
        *methods.findings_of_notes(analysis),
    ]
    return " ".join(sentences)


def short_name(name: str) -> str:
    """Return a model's name, short enough for a sentence."""
    return elide(visible(name), _LONGEST_NAME)


def _name(name: str) -> str:
    return f'"{short_name(name)}"'


def _names(findings: Sequence[Finding]) -> str:
    if len(findings) > _MOST_IN_DETAIL:
        return f"{_name(findings[0].model.name)} and {len(findings) - 1:,} other models"
    return listing(_name(finding.model.name) for finding in findings)


def _subject(findings: Sequence[Finding]) -> str:
    return f"{_names(findings)} {'is' if len(findings) == 1 else 'are'}"


def _about_contenders(analysis: Analysis) -> list[str]:
    best = _name(analysis.verdict.anchor)
    worse = analysis.verdict.having("worse")
    undecided = analysis.verdict.having("undecided")
    if not undecided:
        return [f"{best} is significantly better than all {len(worse):,} other models."]
    sentences = [f"{best} has the best mean."]
    if worse:
        sentences.append(f"It is significantly better than {_names(worse)}.")
    sentences.append(
        f"There is no significant difference from {_names(undecided)}, which cannot be "
        "ruled out as the best."
    )
    return sentences


def _about_pairs(analysis: Analysis) -> list[str]:
    anchor = _name(analysis.verdict.anchor)
    having = analysis.verdict.having
    better, worse, undecided = having("better"), having("worse"), having("undecided")
    sentences = []
    if better:
        sentences.append(f"{_subject(better)} significantly better than {anchor}.")
    if worse:
        sentences.append(f"{anchor} is significantly better than {_names(worse)}.")
    if undecided and analysis.options.alternative == "two-sided":
        sentences.append(
            f"There is no significant difference between {anchor} and "
            f"{'any of ' * (len(undecided) > 1)}{_names(undecided)}."
        )
    elif undecided:
        asks_better = (analysis.options.alternative == "greater") == (
            analysis.sample.sign > 0
        )
        sentences.append(
            f"{_subject(undecided)} not shown to be "
            f"{'better' if asks_better else 'worse'} than {anchor}, the only direction "
            "that was tested."
        )
    return sentences


def _left_open(analysis: Analysis, undecided: Sequence[Finding]) -> str:
    """Say how large a difference is still possible, so no one reads "equal"."""
    if all(
        finding.difference == finding.low == finding.high == 0 for finding in undecided
    ):
        return (
            "Their scores match on every split, though they may differ on other data."
        )
    sign = analysis.sample.sign
    gains = [sign * end for finding in undecided for end in (finding.low, finding.high)]
    reaches = [
        f"up to {digits(analysis).plain(reach)} {word}"
        for reach, word in ((-min(gains), "worse"), (max(gains), "better"))
        if 0 < reach < math.inf
    ]
    if not reaches:
        return (
            "A real difference may still exist, and a one-sided test cannot bound it."
        )
    who = _names(undecided) if len(undecided) == 1 else "one of these"
    allowed = (
        f"A real difference may still exist: the data allow {who} to be "
        f"{' or '.join(reaches)} than {_name(analysis.verdict.anchor)}."
    )
    if all(map(math.isfinite, gains)):
        return allowed
    return f"{allowed} A one-sided test sets no limit in the other direction."


def _figures(analysis: Analysis) -> str:
    """Give the anchor's mean and the leading rivals' differences from it."""
    shown, alpha = digits(analysis), analysis.options.alpha
    (anchor,), rivals = analysis.verdict.having("anchor"), analysis.verdict.rivals
    details = [
        f"{_name(rival.model.name)} averaged {shown.plain(rival.model.mean)}, a "
        f"difference of {shown.signed(rival.difference)} "
        f"({methods.interval_name(analysis)} {shown.interval(rival.low, rival.high)}, "
        f"{numbers.p_statement(rival.p_value, alpha)})"
        for rival in rivals[:_MOST_IN_DETAIL]
    ]
    if left_out := len(rivals[_MOST_IN_DETAIL:]):
        details.append(f"{count(left_out, 'other model')} ranked lower")
    return (
        f"{_name(anchor.model.name)} averaged {shown.plain(anchor.model.mean)}; "
        f"{'; '.join(details)}."
    )
