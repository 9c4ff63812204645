"""The one set of findings that every report of a comparison shows.

A verdict sets each model against one anchor. It comes from the pairs when there is a
reference or only two models, and from the contenders otherwise, never from both.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from foldwise._notes import Note
from foldwise._options import Options
from foldwise._records import AnovaRow, BreakdownRow, Interval, RankedModel
from foldwise._score_table import Design, MetricScores
from foldwise._stats.methods.inference import Description
from foldwise._utils.typing import Floats, MarginVerdict, TukeyMethod

Standing = Literal["anchor", "better", "worse", "undecided", "unconfirmed"]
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
    the interval and the p-value are those of `margin_verdict`. `p_check` is the
    p-value of the test that has to confirm a claim. `most_ahead` is how much better
    than the anchor the model may be, by the wider of the tests.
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
    p_check: float | None = None
    most_ahead: float = 0.0

    @property
    def outcome(self) -> str:
        """The margin's verdict if there is a margin, and otherwise the standing."""
        return self.margin_verdict or self.standing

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
    check
        The test that had to confirm each claim, if any did.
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
    check: Description | None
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

    @property
    def unconfirmed(self) -> list[Finding]:
        """The findings whose claim the check refused."""
        return [finding for finding in self.rivals if finding.outcome == "unconfirmed"]

    def leading(self, most: int) -> list[Finding]:
        """Return the best `most` findings, with the anchor always among them."""
        return leading(self.findings, self.anchor, most)


@dataclass(frozen=True, repr=False)
class LevelTests:
    """The tests within subgroups, or between the values of parameters."""

    rows: tuple[BreakdownRow, ...]
    varies: Mapping[str, float]
    metric: str
    greater_is_better: bool
    alpha: float


@dataclass(frozen=True)
class Effects(LevelTests):
    """The tests of a search's parameters.

    `edges` has 1 or -1 for each parameter whose best value is at the upper or lower
    edge of its range. `left_out` says what could not be compared.
    """

    edges: Mapping[str, int]
    left_out: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class BrokenDown(LevelTests):
    """All that a report may say of a Breakdown, which documents these fields."""

    method: str
    is_of_parameters: bool = False
    notes: tuple[str, ...] = ()
    margin: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Anova:
    """All that a report may say of an AnovaResult, which documents these fields."""

    names: tuple[str, ...]
    n_models: int
    n_blocks: int
    model_means: Floats
    block_means: Floats
    residual_variance: float
    margin_of_error: float
    models: AnovaRow
    blocks: AnovaRow
    residual: AnovaRow
    alpha: float
    r_bar: float
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Tukey:
    """All that a report may say of a TukeyResult, which documents these fields."""

    names: tuple[str, ...]
    n_models: int
    n_blocks: int
    differences: Floats
    effect_sizes: Floats
    p_values: Floats
    ci_low: Floats
    ci_high: Floats
    alpha: float
    r_bar: float
    method: TukeyMethod
    n_resamples: int | None
    random_state: int | None
    notes: tuple[str, ...]
