"""The rule that stops a model once its corrected t-test is unlikely to change."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from foldwise._stats.differences import critical_value
from foldwise._stats.methods.corrected import paired_moments, variance_factor
from foldwise._utils.typing import Bools, Floats

FIRST_LOOK = 3

# A model is tested after every split. Dividing alpha by at least this much allows for
# the repeated testing.
_LEAST_DIVISOR = 50
# A race of this many models or fewer stops only the clearly worse ones. Fitting the
# others on every split costs little, and gives them narrower intervals.
_MOST_RUN_TO_THE_END = 5
_DRIFT_LEVEL = 0.05


@lru_cache(maxsize=1024)
def _critical(n_splits: int, level: float) -> float:
    return float(critical_value(n_splits - 1, level, "two-sided"))


@dataclass(frozen=True)
class StoppingRule:
    """The rule for a race of `n_models` over `n_splits`, in which higher is better."""

    n_models: int
    n_splits: int
    r_bar: float
    alpha: float
    margin: float | None = None

    def stops(
        self, scores: Floats, eps: float, reference: int | None, needs_margin: Bools
    ) -> tuple[int, Bools]:
        """Return the leader, and which models stop, given the scores so far.

        Those in `needs_margin` go on while they may yet be shown within the margin.
        """
        leader = int(np.argmax(scores.mean(axis=1)))
        gap, spread = self._behind(leader, scores, eps)
        m = scores.shape[1]
        is_copy = (gap == 0) & (spread == 0)
        cannot_lead = (gap > self._drift(m) * spread) | is_copy
        stops = cannot_lead & self._is_settled(gap, spread, m)
        if reference is not None:
            gap, spread = self._behind(reference, scores, eps)
            stops &= self._is_settled(np.abs(gap), spread, m)
            stops[reference] = False
        if self.margin is not None:
            stops &= ~(needs_margin & (gap - self._drift(m) * spread < self.margin))
        stops[leader] = False
        return leader, stops

    def _behind(self, anchor: int, scores: Floats, eps: float) -> tuple[Floats, Floats]:
        everyone = np.arange(len(scores))
        return paired_moments(scores, np.full_like(everyone, anchor), everyone, eps)

    def _drift(self, m: int) -> float:
        """Return how far the mean may still move, in standard deviations."""
        return _critical(m, _DRIFT_LEVEL) * float(np.sqrt(1 / m - 1 / self.n_splits))

    def _is_settled(self, gap: Floats, spread: Floats, m: int) -> Bools:
        """Tell where a gap is significant already, or unlikely to be by the end."""
        n_rivals = max(self.n_models - 1, 1)

        def threshold(n_splits: int, level: float) -> Floats:
            factor = np.sqrt(variance_factor(n_splits, self.r_bar))
            return np.asarray(_critical(n_splits, level) * factor * spread)

        # A coarse metric can give the same gap a few times by chance, which proves
        # nothing. Each further split at least halves that chance.
        level = self.alpha / max(n_rivals, _LEAST_DIVISOR)
        is_trusted = (spread > 0) | (0.5**m < level)
        is_worse = is_trusted & (gap > threshold(m, level))
        if self.n_models <= _MOST_RUN_TO_THE_END:
            return is_worse
        return is_worse | (gap <= threshold(self.n_splits, self.alpha / n_rivals))
