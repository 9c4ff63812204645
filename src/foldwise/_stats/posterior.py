"""The posterior of a mean difference in the Bayesian correlated t-test."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from foldwise._utils.typing import Floats


@dataclass(frozen=True)
class Posterior:
    """Student's t around `mean`, or a point mass there when `scale` is 0."""

    mean: float
    scale: float
    df: float
    noise: float

    def masses(self, rope: float) -> tuple[float, float, float]:
        """Return the probabilities below -rope, within the region, and above rope."""
        if self.scale == 0:
            reach = rope + self.noise
            below, above = self.mean < -reach, self.mean > reach
            return float(below), float(not (below or above)), float(above)
        low, high = (np.array([-rope, rope]) - self.mean) / self.scale
        # Subtract in the tail that holds the region, where small masses survive.
        near, far = (low, high) if self.mean < 0 else (-high, -low)
        within = stats.t.sf(near, self.df) - stats.t.sf(far, self.df)
        return (
            float(stats.t.cdf(low, self.df)),
            float(within),
            float(stats.t.sf(high, self.df)),
        )

    def density(self, points: Floats) -> Floats:
        """Return the density at `points`. The scale must be positive."""
        return np.asarray(stats.t.pdf(points, self.df, self.mean, self.scale))
