"""What comes back from one model on one split."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from foldwise._utils.typing import Floats


class Caught(NamedTuple):
    """A warning, with its class and base classes as "module:name".

    One from a nested thread, while several fits ran, may not be this fit's own.
    """

    categories: tuple[str, ...]
    text: str
    is_own: bool = True


class RowScores(NamedTuple):
    """Each test row's influence on a score. If not exact, only buckets' sums hold."""

    influence: Floats
    is_exact: bool


@dataclass
class Outcome:
    """Scores or errors. An error is a value, so that it costs no other fit."""

    model: int
    split: int
    scores: dict[str, float] = field(default_factory=dict)
    fit_time: float = math.nan
    score_time: float = math.nan
    is_single: bool = False  # Whether a score came as float32.
    rows: dict[str, RowScores] = field(default_factory=dict)
    train_scores: dict[str, float] = field(default_factory=dict)
    warnings: list[Caught] = field(default_factory=list)
    error: str | None = None
    metric_errors: dict[str, str] = field(default_factory=dict)
    ran_other_code: bool = False
    ran_alone: bool = False  # Whether it could not use its shared steps.
    # For scheduling: the seconds spent on this model alone, and on its shared steps.
    own_seconds: float = 0.0
    shared_seconds: float = 0.0

    @property
    def succeeded(self) -> bool:
        """Whether every metric has a finite score."""
        return bool(self.scores) and all(map(math.isfinite, self.scores.values()))

    @property
    def is_storable(self) -> bool:
        """Whether the cache may keep it."""
        return self.succeeded and not self.ran_other_code
