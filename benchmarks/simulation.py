"""Seeded trials, run in parallel."""

import warnings

import numpy as np
from sklearn import config_context
from sklearn.utils.parallel import Parallel, delayed

ALPHA = 0.05


def quiet_trial(trial, scenario, seed):
    with (
        warnings.catch_warnings(action="ignore"),
        config_context(skip_parameter_validation=True, assume_finite=True),
    ):
        return trial(scenario, np.random.default_rng([seed, *scenario.label.encode()]))


def simulate(trial, scenario, n_sets):
    """Return each entry of the trials' records as an array over the data sets."""
    records = Parallel(-1)(
        delayed(quiet_trial)(trial, scenario, seed) for seed in range(n_sets)
    )
    return {key: np.array([record[key] for record in records]) for key in records[0]}


def rate(events):
    """Return a percentage with its Monte Carlo standard error."""
    share = np.mean(events)
    return f"{100 * share:.1f} ± {100 * np.sqrt(share * (1 - share) / len(events)):.1f}"
