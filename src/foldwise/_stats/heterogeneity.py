"""A test of whether several estimates have the same expectation."""

import numpy as np
from scipy import stats

from foldwise._utils.typing import Floats


def p_of_equal_means(
    estimates: Floats,
    variances: Floats,
    df: Floats,
    sizes: Floats,
    correlations: Floats | None,
) -> float:
    """Return the p-value of Brown and Forsythe's (1974) test of equal means.

    Both degrees of freedom are Satterthwaite's, and the levels may be correlated.
    The statistic is the spread of the estimates, weighted by their `sizes`, over its
    expectation. Unlike a Wald statistic it inverts no covariance, so it stays sound for
    small levels and for more levels than groups. For two estimates it is Welch's t.
    """
    shares, errors = sizes / sizes.sum(), np.sqrt(variances)
    centring = np.diag(shares) - np.outer(shares, shares)
    if correlations is None:
        product = centring * variances
    else:
        product = centring @ (correlations * np.outer(errors, errors))
    expected, spread = np.trace(product), shares @ (estimates - shares @ estimates) ** 2
    if expected <= 1e-12 * shares @ variances or not variances.any():
        return 1.0
    df_between = expected**2 / np.sum(product * product.T)
    parts = np.diag(centring) * variances
    df_within = parts.sum() ** 2 / np.sum(parts**2 / df)
    if correlations is not None:  # Levels that share their units share their df too.
        df_within = min(df_within, df_between * df.max())
    return float(stats.f.sf(spread / expected, df_between, df_within))
