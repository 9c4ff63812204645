"""The one set of findings that every report of a comparison shows.

A verdict sets each model against one anchor. It comes from the pairs, except for
searches, races and very many models, which are only tested against their best.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Protocol, TypeVar

import numpy as np

from foldwise._display.cells import Digits, Naming, size_of_estimate
from foldwise._records.arguments import Options
from foldwise._records.public import RankedModel
from foldwise._records.score_table import Design
from foldwise._stats.inference import Description
from foldwise._utils.messages import Note
from foldwise._utils.typing import MarginVerdict
from foldwise._verdict.analysis import Analysis
from foldwise._verdict.pairs import AnchorRole, PairTests, choose_anchor

Standing = Literal["anchor", "better", "worse", "undecided"]


class _HasName(Protocol):
    @property
    def name(self) -> str: ...


Named = TypeVar("Named", bound=_HasName)


def leading(ranked: Sequence[Named], anchor: str, most: int) -> list[Named]:
    """Return the first `most` of some models, with the anchor always among them."""
    shown = list(ranked[:most])
    if all(model.name != anchor for model in shown):
        shown[-1:] = [model for model in ranked if model.name == anchor]
    return shown


@dataclass(frozen=True, repr=False)
class Finding(RankedModel):
    """A ranked model, with the test of its raw difference from the anchor.

    `score` is the model's mean, made comparable if a race stopped it. With a margin,
    the interval and the p-value are those of `margin_verdict`.
    """

    score: float
    standing: Standing
    difference: float = 0.0
    low: float = 0.0
    high: float = 0.0
    p_value: float = 1.0
    p_noninferior: float | None = None
    p_equivalent: float | None = None
    margin_verdict: MarginVerdict | None = None


@dataclass(frozen=True)
class Verdict:
    """A finding per model, best first, and all that a report may say about them.

    Attributes
    ----------
    anchor_role
        Whether the anchor is the best on this metric, or was fixed beforehand.
    is_widened
        Whether a published test on one test set was widened because few rows differ.
    design, method
        Those of the analysis, unless the verdict stands for subgroups.
    """

    analysis: Analysis
    metric: str
    options: Options
    stopped: Mapping[str, int]
    greater_is_better: bool
    sign: int
    anchor: str
    anchor_role: AnchorRole
    findings: tuple[Finding, ...]
    notes: tuple[Note, ...]
    design: Design
    method: Description
    is_widened: bool

    @cached_property
    def digits(self) -> Digits:
        """The decimals that all the reports use."""
        # The gaps at the top are the ones that a reader needs to see.
        leaders = [f for f in self.findings[:10] if f.standing != "anchor"]
        leaders = [f for f in leaders if f.name not in self.stopped] or leaders
        sizes = [size_of_estimate(f.difference, f.low, f.high) for f in leaders]
        sizes += filter(None, [self.options.margin])
        return Digits.fitting(self.findings[0].score, sizes)

    def naming(self, always_quoted: bool = True) -> Naming:
        """Return the labels of the models for sentences."""
        return Naming((finding.name for finding in self.findings), always_quoted)

    @property
    def is_search(self) -> bool:
        """Whether the models are the candidates of a search."""
        return self.findings[0].candidate_params is not None

    @property
    def interval_alpha(self) -> float:
        """One minus the level of the intervals. Tests with a margin are one-sided."""
        alpha = self.options.alpha
        return alpha if self.options.margin is None else min(2 * alpha, 1)

    @property
    def asked(self) -> str:
        """What a one-sided test asks of a rival: "better" or "worse". Else empty."""
        if self.options.alternative == "two-sided":
            return ""
        is_up = self.options.alternative == "greater"
        return "better" if is_up == self.greater_is_better else "worse"

    def is_rough(self, name: str) -> bool:
        """Tell whether a race left a model too few scores for a useful interval."""
        return name in self.stopped and self.method.name != "by-row"

    def having(self, *standings: Standing) -> list[Finding]:
        """Return the findings with one of these standings."""
        return [finding for finding in self.findings if finding.standing in standings]

    @property
    def rivals(self) -> list[Finding]:
        """All findings but the anchor's."""
        return [finding for finding in self.findings if finding.standing != "anchor"]

    def leading(self, most: int) -> list[Finding]:
        """Return the best `most` findings, with the anchor always among them."""
        return leading(self.findings, self.anchor, most)


# The fields of a Finding, and the columns of the pairs that fill them.
_OF_A_DIFFERENCE = {
    "standing": "standing",
    "difference": "difference",
    "low": "ci_low",
    "high": "ci_high",
    "p_value": "p_adjusted",
}
_OF_A_MARGIN = _OF_A_DIFFERENCE | {
    "low": "margin_low",
    "high": "margin_high",
    "p_value": "p_margin",
    "p_noninferior": "p_noninferior",
    "p_equivalent": "p_equivalent",
    "margin_verdict": "margin_verdict",
}


def verdict_of(analysis: Analysis, anchor: str | None = None) -> Verdict:
    """Set every model against the anchor: by default the reference, else the best."""
    options = analysis.options
    is_directed = options.alternative != "two-sided"
    names, best = analysis.sample.names, analysis.best
    anchor, role = choose_anchor(names, best, anchor or options.reference, is_directed)
    family = analysis.family(anchor)
    tests = family.tests if options.margin is None else family.tests.for_margins
    return Verdict(
        analysis=analysis,
        metric=analysis.label,
        options=analysis.options_in_force,
        stopped=analysis.sample.stopped,
        greater_is_better=analysis.greater_is_better,
        sign=analysis.sample.sign,
        anchor=anchor,
        anchor_role=role,
        findings=_findings(analysis, family, anchor),
        notes=analysis.notes,
        design=analysis.sample.design,
        method=analysis.inference.description,
        is_widened=analysis.inference.description.name != "by-row" and tests.is_widened,
    )


def verdicts_by_metric(analysis: Analysis, judged: Verdict) -> list[Verdict]:
    """Return each metric's verdict, with the anchor and the order of the judged one.

    The later verdicts keep only the notes that the judged one lacks.
    """
    others, notes = [], list(judged.notes)
    places = {finding.name: i for i, finding in enumerate(judged.findings)}
    for metric in analysis.table.metrics:
        if metric == analysis.metric:
            continue
        try:
            other = verdict_of(analysis.on_metric(metric), judged.anchor)
        except ValueError as error:  # The anchor or all its rivals failed on it.
            notes.append(_left_out(analysis.table.label_of(metric), error))
            continue
        ranked = (f for f in other.findings if f.name in places)
        findings = sorted(ranked, key=lambda finding: places[finding.name])
        new_notes = (
            _with_metric_name(note, other.metric)
            for note in other.notes
            if note not in judged.notes
        )
        others.append(replace(other, findings=tuple(findings), notes=tuple(new_notes)))
    return [replace(judged, notes=tuple(notes)), *others]


def _left_out(metric: str, error: ValueError) -> Note:
    """Return the caution that reports show in place of a metric's tests."""
    cause = " ".join(f"{line.rstrip('.')}." for line in str(error).splitlines())
    finding = f"There is no test on {metric}, because a model failed on it."
    return Note("caution", finding, cause)


def _with_metric_name(note: Note, metric: str) -> Note:
    """Name the metric in a note, which would otherwise seem to be on the judged one."""
    if note.mentions(metric):
        return note
    return note._replace(finding=f"On {metric}: {note.finding}")


def _findings(
    analysis: Analysis, family: PairTests, anchor: str
) -> tuple[Finding, ...]:
    standings, position = analysis.standings, analysis.sample.position(anchor)
    rivals = np.delete(np.arange(len(standings.models)), position)
    tests = family.between(rivals, np.array([position]))
    sides = np.where(standings.sign * tests["difference"] > 0, "better", "worse")
    tests["standing"] = np.where(tests["significant"], sides, "undecided")
    sources = _OF_A_DIFFERENCE if analysis.options.margin is None else _OF_A_MARGIN
    fields = {
        model: {field: tests[key].item(i) for field, key in sources.items()}
        for i, model in enumerate(rivals.tolist())
    }
    fields[position], scores = {"standing": "anchor"}, standings.comparable_means
    return tuple(
        Finding(**vars(model), score=scores.item(i), **fields[i])
        for model, i in zip(analysis.ranking, standings.order.tolist(), strict=True)
    )
