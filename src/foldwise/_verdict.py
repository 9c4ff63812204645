"""The one set of findings that every report of a comparison shows.

A verdict sets each model against one anchor. It comes from the pairs when there is a
reference or only two models, and from the contenders otherwise, never from both.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from foldwise._notes import Note
from foldwise._options import Options
from foldwise._records import Interval, Plan, RankedModel
from foldwise._score_table import Design, Positives
from foldwise._stats.methods.inference import Description

Standing = Literal["anchor", "better", "worse", "undecided"]
Closeness = Literal["equivalent", "non-inferior", "not shown"]


@dataclass(frozen=True, slots=True)
class Finding:
    """A model's raw difference from the anchor, and what the test makes of it."""

    model: RankedModel
    standing: Standing
    difference: float = 0.0
    low: float = 0.0
    high: float = 0.0
    p_value: float = 1.0
    p_noninferior: float | None = None
    p_equivalent: float | None = None

    @property
    def name(self) -> str:
        """The model's name."""
        return self.model.name


@dataclass(frozen=True)
class Verdict:
    """A finding per model, best first, and all that a report may say about them.

    Attributes
    ----------
    intervals
        Each model's own interval, where the method gives one.
    plan
        What the design could find between the anchor and the first undecided rival
        that was not stopped.
    means
        Metric to model to its mean, for all the metrics.
    """

    metric: str
    greater_is_better: bool
    design: Design
    options: Options
    method: Description
    version: str
    anchor: str
    from_pairs: bool
    findings: tuple[Finding, ...]
    stopped: Mapping[str, int]
    intervals: Mapping[str, Interval]
    plan: Plan | None
    means: Mapping[str, Mapping[str, float]]
    notes: tuple[Note, ...]
    positives: Positives | None
    is_direction_assumed: bool

    @property
    def sign(self) -> int:
        """1 if greater is better, else -1."""
        return 1 if self.greater_is_better else -1

    def having(self, *standings: Standing) -> list[Finding]:
        """Return the findings with one of these standings."""
        return [finding for finding in self.findings if finding.standing in standings]

    @property
    def rivals(self) -> list[Finding]:
        """All findings but the anchor's."""
        return self.having("better", "worse", "undecided")

    def leading(self, most: int) -> list[Finding]:
        """Return the best `most` findings, with the anchor always among them."""
        shown = list(self.findings[:most])
        if all(finding.standing != "anchor" for finding in shown):
            shown[-1:] = self.having("anchor")
        return shown

    def closeness(
        self, p_noninferior: float | None, p_equivalent: float | None
    ) -> Closeness:
        """Return the strongest claim that the tests with a margin support."""
        if p_equivalent is not None and p_equivalent < self.options.alpha:
            return "equivalent"
        if p_noninferior is not None and p_noninferior < self.options.alpha:
            return "non-inferior"
        return "not shown"
