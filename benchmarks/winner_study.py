"""The optimism of a search's best score, and the effects of its parameters.

Each search runs on many samples of one population. The truth is the score on new rows
of the population, for models trained on a split's rows.
"""

import time
from dataclasses import dataclass
from functools import partial

import numpy as np
import real_data
from printing import print_table
from scipy import stats
from scipy.spatial.distance import cdist
from simulation import ALPHA, simulate
from sklearn.model_selection import KFold, ParameterGrid, ParameterSampler, ShuffleSplit
from sklearn.tree import DecisionTreeRegressor

from foldwise import compare_search
from foldwise._records.score_table import Standings
from foldwise._search.race import FIRST_LOOK, Gaps, StoppingRule
from foldwise._stats.arithmetic import EPS

N_NEW = 800


def replay(scores, r_bar=0.25):
    """Return the scores that a race by the corrected t-test would have made."""
    rule, live = StoppingRule(*scores.shape, r_bar, ALPHA), np.arange(len(scores))
    raced = scores.copy()
    for m in range(FIRST_LOOK, scores.shape[1]):
        behind = partial(Gaps.corrected, scores[live, :m], r_bar=r_bar, eps=EPS)
        _, stops = rule.stops(scores[live, :m], behind, None, np.ones(len(live), bool))
        raced[live[stops], m:] = np.nan
        live = live[~stops]
    while len(
        ahead := Standings(raced, np.isfinite(raced).sum(axis=1)).stopped_ahead()
    ):
        raced[ahead] = scores[ahead]
    return raced


SPLITS = {
    "5 folds": KFold(5, shuffle=True, random_state=0),
    "30 splits": ShuffleSplit(30, test_size=0.2, random_state=0),
}


def trees(X, y, new, candidates):
    """Yield each candidate's predictions. These learners are written out for speed."""
    for params in candidates:
        tree = DecisionTreeRegressor(
            max_depth=params["depth"], min_samples_leaf=params["leaf"], random_state=0
        )
        yield tree.fit(np.float32(X), y, check_input=False).predict(
            np.float32(new), check_input=False
        )


def neighbours(X, y, new, candidates):
    nearest = {
        width: y[
            np.argsort(cdist(new[:, :width], X[:, :width]), axis=1)[:, :30]
        ].cumsum(axis=1)
        for width in {params["width"] for params in candidates}
    }
    for params in candidates:
        yield nearest[params["width"]][:, params["k"] - 1] / params["k"]


def ridges(X, y, new, candidates):
    """Ridge regression on some columns. The parameter "idle" does nothing."""
    centre = X.mean(axis=0)
    X, new = X - centre, new - centre
    gram, moments = X.T @ X, X.T @ y
    for params in candidates:
        some = np.arange(X.shape[1])
        if "subset" in params:
            some = np.random.default_rng(params["subset"]).permutation(some)[:3]
        system = gram[np.ix_(some, some)] + params.get("alpha", 1) * np.eye(len(some))
        yield y.mean() + new[:, some] @ np.linalg.solve(system, moments[some])


LEARNERS = {
    "12 trees": (trees, ParameterGrid({"depth": [2, 4, 8], "leaf": [1, 4, 10, 20]})),
    "30 neighbours": (
        neighbours,
        ParameterGrid({"k": range(1, 30, 3), "width": [3, 5, 8]}),
    ),
    "40 subsets": (ridges, ParameterGrid({"subset": range(40)})),
}


def explained(y, guess, variance):
    return -np.mean((guess - y) ** 2) / variance


def accuracy(y, guess, variance):
    return np.mean((guess > 0.5) == y)


def auc(y, guess, variance):
    gaps = guess[y == 1, None] - guess[y == 0]
    return 0.5 + np.sign(gaps).mean() / 2


# The population, the metric and the number of rows.
PROBLEMS = (
    *((name, explained, 150) for name in ("credit", "concrete", "generated", "noise")),
    ("credit", accuracy, 300),
    ("churn", auc, 500),
    ("generated", accuracy, 200),
    ("noise", auc, 100),
)


def population(name, metric):
    if name in ("credit", "concrete", "churn"):
        X, y = getattr(real_data, name)()
        return X, y.astype(float)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 12))
    signal = X[:, 0] * X[:, 1] + X[:, 2:6].sum(axis=1) / 2
    y = signal * (name == "generated") + rng.normal(size=5000)
    return X, y if metric is explained else (y > 0).astype(float)


def searches():
    for name, metric, n_rows in PROBLEMS:
        for kind, (learner, grid) in LEARNERS.items():
            label, data = f"{kind}, {name}, {metric.__name__}", population(name, metric)
            yield Search(label, learner, list(grid), data, metric, n_rows)


def as_result(candidates, scores, n_rows):
    columns = {f"split{i}_test_score": own for i, own in enumerate(scores.T)}
    columns |= {"params": candidates, "n_splits_run": np.isfinite(scores).sum(axis=1)}
    return compare_search(columns, n_train=0.8 * n_rows, n_test=0.2 * n_rows)


@dataclass(frozen=True)
class Search:
    label: str
    learner: object
    candidates: list
    data: tuple
    metric: object
    n_rows: int

    def scores(self, X, y, train, test):
        found = self.learner(X[train], y[train], X[test], self.candidates)
        variance = self.data[1].var()
        return [self.metric(y[test], guess, variance) for guess in found]

    def run(self, X, y, cv):
        return np.transpose([self.scores(X, y, *split) for split in cv.split(y)])

    def trial(self, rng):
        rows = rng.permutation(len(self.data[1]))[: self.n_rows + N_NEW]
        (X, y), n = (part[rows] for part in self.data), self.n_rows
        new, outer = np.arange(n, len(y)), list(SPLITS["5 folds"].split(y[:n]))
        truth = np.mean([self.scores(X, y, train, new) for train, _ in outer], axis=0)
        start = time.perf_counter()
        tables = {"5 folds": self.run(X[:n], y[:n], SPLITS["5 folds"])}
        plain = time.perf_counter() - start
        inner = [self.run(X[a], y[a], SPLITS["5 folds"]).mean(axis=1) for a, _ in outer]
        record = {"cost": (time.perf_counter() - start) / plain, "truth": truth}
        nested = tables["5 folds"][np.argmax(inner, axis=1), range(5)].mean()
        record["nested"] = nested - truth[tables["5 folds"].mean(axis=1).argmax()]
        tables["30 splits"] = self.run(X[:n], y[:n], SPLITS["30 splits"])
        tables["raced"] = replay(tables["30 splits"])
        for design, scores in tables.items():
            result = as_result(self.candidates, scores, n)
            found, true = result.optimism(), truth[result.names.index(result.best)]
            # Luck that all the candidates share has mean zero, and only adds noise.
            shared = (
                np.nanmean(tables[design.replace("raced", "30 splits")]) - truth.mean()
            )
            record[design] = (
                found.observed - true - shared,
                found.corrected - true - shared,
            )
            record[f"effects, {design}"] = (
                result.effects() if len(self.candidates[0]) > 1 else None
            )
        record["nested"] -= tables["5 folds"].mean() - truth.mean()
        return record

    def misses(self, run, design):
        """Return how often an effect's interval misses its mean over the samples."""
        truth, misses = run["truth"].mean(axis=0), []
        for row in (
            r for found in run[f"effects, {design}"] for r in found.rows if r.a != r.b
        ):
            values = np.array([str(params[row.variable]) for params in self.candidates])
            true = truth[values == row.a].mean() - truth[values == row.b].mean()
            misses.append(not row.ci_low <= true <= row.ci_high)
        return 100 * np.mean(misses)


@dataclass(frozen=True)
class Idle:
    """A ridge search in which "idle" picks one of some equally useless columns."""

    label: str
    n_sampled: int = 0

    def trial(self, rng):
        X = rng.normal(size=(150, 8))
        y = X[:, :5].sum(axis=1) + 2 * rng.normal(size=150)
        candidates = list(ParameterGrid({"alpha": [1, 30, 1000], "idle": [5, 6, 7]}))
        if self.n_sampled:
            space = {"alpha": stats.loguniform(0.1, 1e4), "idle": stats.uniform(5, 3)}
            candidates = list(
                ParameterSampler(
                    space, self.n_sampled, random_state=rng.integers(2**31)
                )
            )

        def score(params, train, test):
            own = X[:, [0, 1, 2, 3, 4, int(params["idle"])]]
            (guess,) = ridges(own[train], y[train], own[test], [params])
            return -np.mean((guess - y[test]) ** 2)

        tables = {
            name: np.array([[score(p, *split) for split in splits] for p in candidates])
            for name, splits in ((n, list(cv.split(y))) for n, cv in SPLITS.items())
        }
        tables["raced"] = replay(tables["30 splits"])
        varies = {
            n: as_result(candidates, s, 150).effects().varies for n, s in tables.items()
        }
        return {n: (p["idle"] < ALPHA, p["alpha"] < ALPHA) for n, p in varies.items()}


def report(only, n_sets):
    designs, rows, biases, misses = ("5 folds", "30 splits", "raced"), [], [], []
    for search in (s for s in searches() if only in s.label):
        run = simulate(Search.trial, search, n_sets)
        bias = 100 * np.array([run[design].mean(axis=0) for design in designs])
        biases.append([*bias.ravel(), 100 * run["nested"].mean()])
        rows.append(
            {"search": search.label}
            | {
                d: "{:.1f}, {:.1f}".format(*own)
                for d, own in zip(designs, bias, strict=True)
            }
            | {
                "nested": f"{biases[-1][-1]:.1f}",
                "its cost": f"{np.median(run['cost']):.1f}x",
            }
        )
        if len(search.candidates[0]) > 1:
            misses.append(
                {"search": search.label}
                | {d: f"{search.misses(run, d):.1f}" for d in designs}
            )
    print_table("Bias of the score, times 100: the best mean, then corrected", rows)
    if biases:
        print(
            "\nMean absolute bias, in that order:", np.abs(biases).mean(axis=0).round(2)
        )
    print_table("Misses of the effects' 95% intervals, %", misses)
    idle = [Idle("idle, grid"), *(Idle(f"idle, {n} sampled", n) for n in (12, 24, 60))]
    runs = ((d, simulate(Idle.trial, d, 4 * n_sets)) for d in idle if only in d.label)
    print_table(
        "Called important, %: the idle parameter, then the penalty",
        (
            {"search": d.label}
            | {
                n: "{:.1f}, {:.0f}".format(*100 * own.mean(axis=0))
                for n, own in run.items()
            }
            for d, run in runs
        ),
    )
