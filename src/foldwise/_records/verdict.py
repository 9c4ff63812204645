"""The one set of findings that every report of a comparison shows.

A verdict sets each model against one anchor. It comes from the pairs, except for
searches, races and very many models, which are only tested against their best.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from foldwise._records.options import Options
from foldwise._records.public import Interval, RankedModel
from foldwise._records.score_table import Design, MetricScores
from foldwise._stats.inference import Description
from foldwise._utils.notes import Note
from foldwise._utils.typing import MarginVerdict

Standing = Literal["anchor", "better", "worse", "undecided"]
AnchorRole = Literal["best", "reference"]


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


@dataclass(frozen=True, slots=True)
class Finding:
    """A model's raw difference from the anchor, and what the test makes of it.

    `score` is the model's mean, made comparable if a race stopped it. With a margin,
    the interval and the p-value are those of `margin_verdict`.
    """

    model: RankedModel
    score: float
    standing: Standing
    difference: float = 0.0
    low: float = 0.0
    high: float = 0.0
    p_value: float = 1.0
    p_noninferior: float | None = None
    p_equivalent: float | None = None
    margin_verdict: MarginVerdict | None = None

    @property
    def name(self) -> str:
        """The model's name."""
        return self.model.name


@dataclass(frozen=True)
class Verdict:
    """A finding per model, best first, and all that a report may say about them.

    Attributes
    ----------
    metric
        The metric's name for a reader.
    anchor_role
        Whether the anchor is the best on this metric, or was fixed beforehand.
    intervals
        Each model's own interval, where the method gives one.
    is_widened
        Whether a published test on one test set was widened because few rows differ.
    fitted_once
        The single fitted models, if others are methods with several training runs.
    """

    metric: str
    recorded: MetricScores
    design: Design
    options: Options
    method: Description
    version: str
    anchor: str
    anchor_role: AnchorRole
    from_pairs: bool
    findings: tuple[Finding, ...]
    stopped: Mapping[str, int]
    intervals: Mapping[str, Interval]
    notes: tuple[Note, ...]
    is_widened: bool
    fitted_once: tuple[str, ...]

    @property
    def greater_is_better(self) -> bool:
        """The metric's direction."""
        return self.recorded.greater_is_better

    @property
    def sign(self) -> int:
        """1 if greater is better, else -1."""
        return 1 if self.greater_is_better else -1

    @property
    def is_search(self) -> bool:
        """Whether the models are the candidates of a search."""
        return self.findings[0].model.candidate_params is not None

    @property
    def interval_alpha(self) -> float:
        """One minus the level of the intervals. Tests with a margin are one-sided."""
        alpha = self.options.alpha
        return alpha if self.options.margin is None else min(2 * alpha, 1)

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
