"""How much of the best score comes from having picked it."""

from dataclasses import dataclass

import numpy as np

from foldwise._stats.corrected import variance_factor
from foldwise._stats.pair_variances import points_at_distances
from foldwise._stats.rounding import CHUNK
from foldwise._utils.immutable import Record
from foldwise._utils.typing import Floats
from foldwise._verdict.analysis import Analysis


@dataclass(frozen=True, repr=False)
class Optimism(Record):
    """What to expect from the best model, from `Comparison.optimism`.

    Attributes
    ----------
    observed : float
        The best model's score.
    optimism : float
        The estimated part of that score that is luck, since the model was picked for
        it. It is never negative.
    corrected : float
        The observed score, made worse by that much.
    """

    observed: float
    optimism: float
    corrected: float


_SEED = 0
# Many candidates get fewer draws, since the mean of their maximum is steadier.
_MOST_DRAWS, _FEWEST_DRAWS, _MOST_NUMBERS = 4000, 250, 2**22
# A model that is this many standard errors behind the best never wins a draw.
_HOPELESS = 6


def winners_luck(gaps: Floats, errors: Floats) -> float:
    """Return the mean noise in the score of whichever model wins.

    `gaps` is each model's score minus the best, where higher is better. The noise in
    those gaps is ``errors @ z`` for a standard normal z.
    """
    may_win = gaps + _HOPELESS * np.linalg.norm(errors, axis=1) >= 0
    gaps, errors = gaps[may_win], errors[may_win]
    n_draws = int(np.clip(_MOST_NUMBERS // len(gaps), _FEWEST_DRAWS, _MOST_DRAWS))
    draws = np.random.default_rng(_SEED).standard_normal((n_draws, errors.shape[1]))
    total, step = 0.0, max(1, CHUNK // len(gaps))
    for start in range(0, n_draws, step):
        noise = draws[start : start + step] @ errors.T
        # With both z and -z, noise that all the models share cancels exactly.
        for side in (noise, -noise):
            winners = np.argmax(gaps + side, axis=1)
            total += side[np.arange(len(side)), winners].sum()
    return max(float(total) / (2 * n_draws), 0.0)


# A model that has diverged somewhere has a huge standard error, and normal noise of
# that size would let it win by a margin that it never could. So a model is left out if
# the standard error of its gap is over a limit. On splits, the limit is this many times
# the furthest that any single score rises above the best mean.
_MOST_ON_SPLITS = 4
# On one test set, the limit is this many times the best score's own standard error.
_MOST_ON_ONE_TEST_SET = 10


def optimism_of(analysis: Analysis) -> Optimism:
    """Return the best score, what it owes to having been picked, and the rest."""
    standings, design = analysis.standings, analysis.sample.design
    best, means = standings.order[0], standings.comparable_means
    gaps = standings.sign * (means - means[best])
    with np.errstate(over="ignore"):
        if design.has_splits:
            factor = variance_factor(len(design.ratios), design.r_bar)
            scale = np.sqrt(factor / (standings.n_scores - 1))
            errors = standings.gap_deviations() * scale[:, None]
            reach = np.nanmax(standings.sign * (standings.scores - means[best]))
            is_sound = np.linalg.norm(errors, axis=1) <= _MOST_ON_SPLITS * abs(reach)
            gaps, errors = gaps[is_sound], errors[is_sound]
        else:
            gaps, errors = _on_one_test_set(analysis, gaps)
    observed, luck = float(means[best]), winners_luck(gaps, errors)
    return Optimism(observed, luck, observed - standings.sign * luck)


def _on_one_test_set(analysis: Analysis, gaps: Floats) -> tuple[Floats, Floats]:
    found = analysis.scored.from_rows
    assert found is not None
    variances, best = found.variances, analysis.standings.order[0]
    # An order that follows from the numbers gives each model the same draws.
    order = np.lexsort((np.array(analysis.sample.names), np.diag(variances), -gaps))
    own = np.diag(variances)[gaps == 0].max()
    order = order[variances[best, order] <= _MOST_ON_ONE_TEST_SET**2 * own]
    points = points_at_distances(variances[np.ix_(order, order)])
    return gaps[order], points - points[0]
