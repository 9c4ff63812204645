"""The default's false claims among equal models, and its power beside a better one.

Each model sees the same signal through its own noise. To see an earlier release beside
this one, put its source on PYTHONPATH.
"""

from learners import WIDTH, OnBlock, lda, nearest_neighbour, ridge
from printing import print_table
from race_study import Equals
from simulation import rate, simulate

from foldwise import compare_estimators

SCENARIOS = [
    Equals("ridge, 200 rows", ridge, 200),
    Equals("nearest neighbour, 200 rows", nearest_neighbour, 200),
    Equals("LDA, 20 positives in 200 rows", lda, 200, positives=0.1),
]
DESIGNS = {"30 splits": None, "5 folds": 5}


def compare(equals, X, y, cv):
    classifies = y.dtype == bool
    blocks = range(X.shape[1] // WIDTH)
    models = {str(i): OnBlock(equals.learner, i, classifies) for i in blocks}
    scoring = "roc_auc" if classifies else "neg_mean_squared_error"
    return compare_estimators(models, X, y, scoring=scoring, cv=cv)


def false_trial(equals, rng):
    record = {}
    for k in (2, 3, 6, 10):
        X, y = equals.draw(rng, k)
        for design, cv in DESIGNS.items():
            result = compare(equals, X, y, cv)
            has_claim = any(pair.significant for pair in result.pairs)
            record[f"{k}, {design}"] = has_claim or len(result.contenders) < k
    return record


def power_trial(equals, rng):
    """The last model sees its block through further noise."""
    record = {}
    for k in (2, 4):
        X, y = equals.draw(rng, k)
        X[:, -WIDTH:] += 1.5 * rng.normal(size=(len(y), WIDTH))
        for design, cv in DESIGNS.items():
            result = compare(equals, X, y, cv)
            record[f"{k}, {design}"] = str(k - 1) not in result.contenders
    return record


def report(only, n_sets):
    for title, trial in (
        ("power: the worse model is called worse, % by number of models", power_trial),
        ("false claims: any claim among equal models, % by their number", false_trial),
    ):
        if only in title:
            runs = ((each.label, simulate(trial, each, n_sets)) for each in SCENARIOS)
            print_table(
                title,
                (
                    {"models": n} | {k: rate(v) for k, v in run.items()}
                    for n, run in runs
                ),
            )
