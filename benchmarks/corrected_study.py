"""The corrected t-test and Tukey's, beside the tests that they replace."""

import numpy as np
from learners import OnBlock, neg_mse, ridge
from printing import print_table
from scenarios import MANY_MODELS, TWO_MODELS
from scipy import stats
from simulation import ALPHA, rate, simulate
from sklearn.model_selection import GroupKFold, RepeatedKFold, RepeatedStratifiedKFold

from foldwise import compare_estimators, compare_scores, paired_tukey_hsd


def five_by_two_splits(X, y, groups):
    if groups is None:
        kind = RepeatedStratifiedKFold if y.dtype == bool else RepeatedKFold
        return kind(n_splits=2, n_repeats=5, random_state=0)
    halves = (GroupKFold(2, shuffle=True, random_state=seed) for seed in range(5))
    return [split for cv in halves for split in cv.split(X, y, groups)]


def five_by_two_rejects(differences):
    """Dietterich's 5x2cv t-test."""
    spread = np.sqrt(differences.reshape(5, 2).var(axis=1, ddof=1).mean())
    return abs(differences[0]) > stats.t.isf(ALPHA / 2, 5) * spread


def plain_t_rejects(differences):
    spread = differences.std(ddof=1) / np.sqrt(len(differences))
    return (
        abs(differences.mean()) > stats.t.isf(ALPHA / 2, len(differences) - 1) * spread
    )


def two_model_trial(scenario, rng):
    X, y, groups = scenario.draw(rng)
    names = ("first", "equal", "worse")
    models = {
        name: OnBlock(scenario.learner, i, y.dtype == bool)
        for i, name in enumerate(names)
    }
    common = {
        "groups": groups,
        "scoring": scenario.scoring,
        "method": "corrected",
        "adjust": "none",
    }
    result = compare_estimators(models, X, y, cv=scenario.cv, **common)
    halves = compare_estimators(
        models, X, y, cv=five_by_two_splits(X, y, groups), **common
    )

    real = result.pair("first", "worse")
    record = {
        "dropped": "first" not in result.contenders,
        "difference": real.difference,
        "low": real.ci_low,
        "high": real.ci_high,
    }
    for rival in names[1:]:
        record["corrected", rival] = result.pair("first", rival).significant
        record["plain t", rival] = plain_t_rejects(
            result.scores["first"] - result.scores[rival]
        )
        record["5x2cv", rival] = five_by_two_rejects(
            halves.scores["first"] - halves.scores[rival]
        )
    return record


def claims(scores, sizes):
    """Return each method's matrix of "the row beats the column", and the Comparison."""
    result = compare_scores(scores, **sizes)
    found = {}
    for label, tukey in (
        ("plain Tukey", paired_tukey_hsd(scores, independent=True)),
        ("corrected Tukey", result.tukey()),
    ):
        found[label] = tukey.ci_low > 0
    for label, adjust in (("Holm", "holm"), ("max-t", "max-t")):
        found[label] = np.zeros((len(scores),) * 2, dtype=bool)
        for pair in result.with_options(adjust=adjust).pairs:
            a, b = result.names.index(pair.a), result.names.index(pair.b)
            found[label][a, b] = pair.winner == pair.a
            found[label][b, a] = pair.winner == pair.b
    return found, result


def many_model_trial(scenario, rng):
    X, y = scenario.draw(rng)
    models = {str(i): OnBlock(ridge, i) for i in range(scenario.n_equal + 1)}
    run = compare_estimators(models, X, y, scoring=neg_mse, method="corrected")
    sizes = {"n_train": run.n_train, "n_test": run.n_test}
    *equal, better = run.names
    false, null = claims({name: run.scores[name] for name in equal}, sizes)
    # The better model takes the place of the last equal one.
    true, real = claims(
        {name: run.scores[name] for name in (*equal[:-1], better)}, sizes
    )
    return {
        **{("false", method): beats.any() for method, beats in false.items()},
        **{("power", method): beats[-1].any() for method, beats in true.items()},
        ("other", "Tukey does not pool"): null.tukey().method != "exact",
        ("other", "first equal model dropped"): equal[0] not in null.contenders,
        ("other", "last equal model dropped"): equal[-1] not in null.contenders,
        ("other", "better model dropped"): better not in real.contenders,
    }


def report_two_models(scenarios, n_sets):
    runs = {s.label: simulate(two_model_trial, s, n_sets) for s in scenarios}
    tests = ("corrected", "plain t", "5x2cv")

    def false_claims(run):
        rates = {test: rate(run[test, "equal"]) for test in tests}
        return rates | {"a best model leaves contenders": rate(run["dropped"])}

    def power(run):
        # Each estimate is unbiased, so their mean over data sets stands for the truth.
        truth = run["difference"].mean()
        covered = (run["low"] <= truth) & (truth <= run["high"])
        rates = {test: rate(run[test, "worse"]) for test in tests}
        return rates | {"95% interval covers": rate(covered)}

    print_table(
        "False claims between two equal models, %",
        ({"scenario": label, **false_claims(run)} for label, run in runs.items()),
    )
    print_table(
        "Power and coverage for a real difference, %",
        ({"scenario": s.label, **power(runs[s.label])} for s in scenarios if s.signal),
    )


def report_many_models(scenarios, n_sets):
    runs = {s.label: simulate(many_model_trial, s, n_sets) for s in scenarios}
    for kind, title in (
        ("false", "Any false claim among equal models, %"),
        ("power", "The better model is found to beat another, %"),
        ("other", "Warnings and contenders, %"),
    ):
        rows = (
            {"models": label}
            | {name: rate(v) for (k, name), v in run.items() if k == kind}
            for label, run in runs.items()
        )
        print_table(title, rows)


def report(only, n_sets):
    report_many_models([s for s in MANY_MODELS if only in s.label], n_sets)
    report_two_models([s for s in TWO_MODELS if only in s.label], n_sets)
