"""The rule that stops a model once its test is unlikely to change."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from foldwise._stats.corrected import paired_moments, variance_factor
from foldwise._stats.differences import Differences, critical_value
from foldwise._stats.rounding import sample_std
from foldwise._utils.typing import Bools, Floats

# The corrected t-test needs three splits to judge by, and the test rows need two.
FIRST_LOOK, FIRST_LOOK_BY_ROW = 3, 2

# A model is tested after every split. Dividing alpha by at least this much allows for
# the repeated testing.
_LEAST_DIVISOR = 50
# A race of this many models or fewer stops only the clearly worse ones. Fitting the
# others on every split costs little, and gives them narrower intervals.
_MOST_RUN_TO_THE_END = 5
# The chance that a mean moves further than a race allows for. The rows tell a spread
# better than a few scores do, so a race by row can take the larger risk. It was chosen
# on the four grids of the benchmark, where 0.3 began to lose the best candidate.
_DRIFT_LEVEL, _DRIFT_LEVEL_BY_ROW = 0.05, 0.2


class Gaps(NamedTuple):
    """How far each model is behind an anchor, on the splits so far.

    `spread` is the standard deviation of a gap on one split, and a mean may still
    move by `reach` of its standard deviations.
    """

    tests: Differences
    spread: Floats
    reach: float

    @classmethod
    def corrected(cls, scores: Floats, anchor: int, r_bar: float, eps: float) -> Self:
        """Return the gaps by the corrected t-test."""
        everyone, m = np.arange(len(scores)), scores.shape[1]
        gap, spread = paired_moments(
            scores, np.full_like(everyone, anchor), everyone, eps
        )
        std_error = spread * np.sqrt(variance_factor(m, r_bar))
        reach = critical_value(m - 1, _DRIFT_LEVEL, "two-sided")
        return cls(Differences(gap, std_error, m - 1), spread, reach)

    def by_row(self, tests: Differences, of_one_split: Floats) -> "Gaps":
        """Return the gaps with the by-row tests, and no less spread than the rows'."""
        reach = critical_value(np.inf, _DRIFT_LEVEL_BY_ROW, "two-sided")
        return Gaps(tests, np.maximum(self.spread, np.sqrt(of_one_split)), reach)


def lowest_expected(scores: Floats) -> float:
    """Return the lower end of the prediction interval for one more split's score."""
    m = len(scores)
    reach = critical_value(m - 1, _DRIFT_LEVEL, "two-sided") * np.sqrt(1 + 1 / m)
    return float(scores.mean() - reach * sample_std(scores[None]).item())


@dataclass(frozen=True)
class StoppingRule:
    """The rule for a race of `n_models` over `n_splits`, in which higher is better."""

    n_models: int
    n_splits: int
    r_bar: float
    alpha: float
    margin: float | None = None

    def stops(
        self,
        scores: Floats,
        behind: Callable[[int], Gaps],
        reference: int | None,
        needs_margin: Bools,
    ) -> tuple[int, Bools]:
        """Return the leader, and which models stop, given the scores so far.

        Those in `needs_margin` go on while they may yet be shown within the margin.
        """
        leader, m = int(np.argmax(scores.mean(axis=1))), scores.shape[1]
        gaps = behind(leader)
        is_copy = (gaps.tests.mean == 0) & (gaps.spread == 0)
        cannot_lead = (gaps.tests.mean > self._drift(gaps, m)) | is_copy
        stops = cannot_lead & self._is_settled(gaps, m)
        if reference is not None:
            gaps = behind(reference)
            stops &= self._is_settled(gaps, m)
            stops[reference] = False
        if self.margin is not None:
            may_qualify = gaps.tests.mean - self._drift(gaps, m) < self.margin
            stops &= ~(needs_margin & may_qualify)
        stops[leader] = False
        return leader, stops

    def is_in_doubt(self, tests: Differences, m: int, unseen: float) -> Bools:
        """Tell which wins over `m` splits could be undone by losses that they lacked.

        One such loss lowers a split's score by `unseen`. If such losses truly cancel a
        gap g, their count is about Poisson, and g has the variance g * unseen / m. A
        win is in doubt unless it is significant against that variance too.
        """
        critical = critical_value(np.inf, self._strict_level, "two-sided")
        is_claimed = (tests.mean > 0) & (tests.p_value("greater") < self.alpha)
        return np.asarray(is_claimed & (tests.mean < critical**2 * unseen / m))

    @property
    def _strict_level(self) -> float:
        return self.alpha / max(self.n_models - 1, _LEAST_DIVISOR)

    def _drift(self, gaps: Gaps, m: int) -> Floats:
        """Return how far each mean gap may still move."""
        return np.asarray(gaps.reach * np.sqrt(1 / m - 1 / self.n_splits) * gaps.spread)

    def _is_settled(self, gaps: Gaps, m: int) -> Bools:
        """Tell where a gap is significant already, or unlikely to be by the end."""
        tests, n_rivals = gaps.tests, max(self.n_models - 1, 1)
        level = self._strict_level
        # A coarse metric can give the same gap a few times by chance, which proves
        # nothing. Each further split at least halves that chance.
        is_trusted = (tests.std_error > 0) | (0.5**m < level)
        is_clear: Bools = is_trusted & (tests.p_value("two-sided") < level)
        if self.n_models <= _MOST_RUN_TO_THE_END:
            return is_clear
        critical = critical_value(self.n_splits - 1, self.alpha / n_rivals, "two-sided")
        final_error = np.sqrt(variance_factor(self.n_splits, self.r_bar)) * gaps.spread
        return np.asarray(is_clear | (np.abs(tests.mean) <= critical * final_error))
