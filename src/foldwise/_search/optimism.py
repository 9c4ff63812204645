"""The optimism of the best score. On splits, the noise is the corrected t-test's."""

import numpy as np

from foldwise._records.public import Optimism
from foldwise._search.selection import winners_luck
from foldwise._stats.corrected import variance_factor
from foldwise._stats.pair_variances import points_at_distances
from foldwise._utils.typing import Floats
from foldwise._verdict.analysis import Analysis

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
    found = analysis.table.metrics[analysis.metric].from_rows
    assert found is not None
    variances, best = found.variances, analysis.standings.order[0]
    # An order that follows from the numbers gives each model the same draws.
    order = np.lexsort((np.array(analysis.sample.names), np.diag(variances), -gaps))
    own = np.diag(variances)[gaps == 0].max()
    order = order[variances[best, order] <= _MOST_ON_ONE_TEST_SET**2 * own]
    points = points_at_distances(variances[np.ix_(order, order)])
    return gaps[order], points - points[0]
