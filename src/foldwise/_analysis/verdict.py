"""The one set of findings that every report shows.

A verdict sets each model against one anchor. It comes from the pairs when there is a
reference or only two models, and from the contenders otherwise, never from both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from foldwise._analysis.pairs import PairTests
from foldwise._records import RankedModel

Outcome = Literal["anchor", "better", "worse", "undecided"]


@dataclass(frozen=True, slots=True)
class Finding:
    """A model's raw difference from the anchor, and what the test makes of it."""

    model: RankedModel
    outcome: Outcome
    difference: float = 0.0
    low: float = 0.0
    high: float = 0.0
    p_value: float = 1.0


@dataclass(frozen=True)
class Verdict:
    """A finding per model, the anchor included, best first."""

    anchor: str
    from_pairs: bool
    findings: tuple[Finding, ...]

    def having(self, *outcomes: Outcome) -> list[Finding]:
        """Return the findings with one of these outcomes."""
        return [finding for finding in self.findings if finding.outcome in outcomes]

    @property
    def rivals(self) -> list[Finding]:
        """All findings but the anchor's."""
        return self.having("better", "worse", "undecided")

    def leading(self, most: int) -> list[Finding]:
        """Return the best `most` findings, with the anchor always among them."""
        shown = list(self.findings[:most])
        if all(finding.outcome != "anchor" for finding in shown):
            shown[-1:] = self.having("anchor")
        return shown


def verdict_from_contenders(ranking: Sequence[RankedModel], alpha: float) -> Verdict:
    """Set every model against the best."""
    best, *others = ranking
    findings = (
        Finding(
            model,
            "worse" if model.p_vs_best < alpha else "undecided",
            model.gap,
            model.gap_low,
            model.gap_high,
            model.p_vs_best,
        )
        for model in others
    )
    return Verdict(best.name, False, (Finding(best, "anchor"), *findings))


def verdict_from_pairs(ranking: Sequence[RankedModel], family: PairTests) -> Verdict:
    """Set every model against the one that all the family's pairs subtract."""
    anchor = family.pairs[0].b
    outcomes: dict[str | None, Outcome] = {None: "undecided", anchor: "worse"}

    def find(model: RankedModel) -> Finding:
        if model.name == anchor:
            return Finding(model, "anchor")
        pair = family.pair(model.name, anchor)
        outcome = outcomes.get(pair.winner, "better")
        return Finding(
            model, outcome, pair.difference, pair.ci_low, pair.ci_high, pair.p_adjusted
        )

    return Verdict(anchor, True, tuple(map(find, ranking)))
