"""How much of the best score comes from having picked it."""

import numpy as np

from foldwise._stats.rounding import CHUNK
from foldwise._utils.typing import Floats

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
