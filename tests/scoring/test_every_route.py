"""Every route to a score gives what the real scorer gives on the real fitted model.

A kind of target, model or scorer is one entry in KINDS, and a route is one function in
ROUTES. A route may refuse a kind only with the reason that REFUSALS lists.
"""

import copy
import io
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context, get_config, metrics
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.datasets import make_classification
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer, make_scorer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import _safe_indexing, get_tags

import foldwise as fw

from optional import pd

pytestmark = pytest.mark.filterwarnings("ignore")

N = 90
X, BINARY = make_classification(N, 5, n_informative=3, flip_y=0.2, random_state=0)
rng = np.random.default_rng(0)
WORDS = np.array(["sick", "well"])[BINARY]
THREE = np.digitize(X[:, 0] + rng.normal(size=N), [-0.7, 0.7])
NUMBERS = X[:, 0] + rng.normal(size=N)
LABELS = np.c_[BINARY, NUMBERS > 0, X[:, 1] > 0].astype(int)
SURVIVAL = np.array(
    list(zip(rng.random(N) < 0.7, np.exp(NUMBERS), strict=True)),
    [("event", bool), ("time", float)],
)
RAGGED = [[value] * (1 + row % 3) for row, value in enumerate(NUMBERS.tolist())]
WEIGHTS, AMOUNTS = rng.uniform(0.2, 3, N), np.where(BINARY, 10.0, 1) + rng.random(N)
SITES, LEVELS = np.arange(N) % 4, np.arange(N) // 2 % 2
SPLITS = list(KFold(3, shuffle=True, random_state=0).split(X))
# Only the first split tests the last class, so it never trains on that class.
RARE = np.where(np.isin(range(N), SPLITS[0][1][:4]), 3, THREE)
RARE_OF_THREE = np.where(RARE == 3, 2, BINARY)
RARE_OF_TWO = np.isin(range(N), SPLITS[0][1][:12]).astype(int)


class OnRecords(RegressorMixin, BaseEstimator):
    """A ridge regression of the time in a survival target, or of a list's mean."""

    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y):
        target = list(map(np.mean, y)) if isinstance(y, list) else np.log(y["time"])
        self.ridge_ = Ridge(self.alpha).fit(X, target)
        self.classes_ = np.array([])  # As in CatBoost's regressor.
        return self

    def predict(self, X):
        return self.ridge_.predict(X)


def profit(truth, label, amount):
    return np.mean((truth == label) * amount)


def worst_site(truth, label, groups):
    return min(np.mean((truth == label)[groups == site]) for site in set(groups))


def chance_of_positives(truth, chance, pos_label):
    return np.mean(chance * (truth == pos_label))


def concordance(truth, predicted):
    is_earlier = truth["event"][:, None] & (truth["time"][:, None] < truth["time"])
    return np.mean((predicted[:, None] < predicted)[is_earlier])


def error_of_means(truth, predicted):
    return np.mean(np.abs(list(map(np.mean, truth)) - predicted))


def first_output(truth, chances):
    return np.mean(chances[0][np.arange(len(truth)), truth[:, 0]])


def hit_rate(model, X, y):
    return np.mean(model.predict(X) == y)


def tree(depth=2):
    return DecisionTreeClassifier(max_depth=depth, min_samples_leaf=5, random_state=0)


CHANCES = GaussianNB(), tree()
DECISIONS = RidgeClassifier(), RidgeClassifier(300)
SEVERAL = KNeighborsClassifier(3), KNeighborsClassifier(9)
LINES = LinearRegression(), Ridge(100)
RECORDS = OnRecords(), OnRecords(1000)
CLUSTERS = [KMeans(k, n_init=1, random_state=0) for k in (2, 3)]
OUTLIERS = [IsolationForest(n_estimators=n, random_state=0) for n in (2, 4)]
IN_PLACE = [make_pipeline(StandardScaler(copy=False), model) for model in CHANCES]
PROBA = {"response_method": "predict_proba"}
SCORES = {"response_method": ("decision_function", "predict_proba")}


def ranked(pos_label):
    return make_scorer(metrics.average_precision_score, pos_label=pos_label, **SCORES)


def of_class(pos_label):
    return make_scorer(chance_of_positives, pos_label=pos_label, **PROBA)


@dataclass
class Kind:
    """`method` is what the scorer reads, and `metadata` what it requests.

    `classes` are the options with which the oracle names the classes that a split
    lacks, if any does.
    """

    y: object
    models: tuple
    scoring: object
    method: str = "predict"
    metadata: dict = field(default_factory=dict)
    classes: dict | None = None

    @property
    def named(self):
        return dict(zip("ab", self.models, strict=True))

    @property
    def scorer(self):
        scorer = copy.deepcopy(get_scorer(self.scoring))
        requests = dict.fromkeys(self.metadata, True)
        return scorer.set_score_request(**requests) if requests else scorer

    @cached_property
    def fits(self):
        with config_context(enable_metadata_routing=False):
            return {
                name: [
                    clone(model).fit(X[train], _safe_indexing(self.y, train))
                    for train, _ in SPLITS
                ]
                for name, model in self.named.items()
            }

    def oracle(self, name, splits, among=True):
        """Call the real scorer on the test rows of these splits, or on some of them."""
        is_among = np.broadcast_to(among, N)
        tests = [SPLITS[split][1][is_among[SPLITS[split][1]]] for split in splits]
        fits, rows = [self.fits[name][split] for split in splits], np.concatenate(tests)
        model = fits[0]
        if len(fits) > 1 or self.classes:
            model = Joined(fits, tests, np.unique(self.y) if self.classes else None)
        params = {key: value[rows] for key, value in self.metadata.items()}
        with config_context(enable_metadata_routing=True):
            y = _safe_indexing(self.y, rows)
            return self.scorer(model, X[rows], y, **params, **self.classes or {})

    def compared(self, **options):
        options = {"scoring": self.scorer, "pooled": False} | options
        models = {name: unweighted(model) for name, model in self.named.items()}
        return fw.compare_estimators(
            models, X, self.y, cv=SPLITS, params=self.metadata, **options
        )

    def on_another_metric(self, **options):
        """Compare by a constant, which is given all the metadata but the weights."""
        other = make_scorer(lambda truth, predicted, **_: 0.0)
        if self.metadata:
            requests = {key: key != "sample_weight" for key in self.metadata}
            other.set_score_request(**requests)
        scoring = {"other": other}
        if "sample_weight" in self.metadata:  # Some scorer has to ask for them.
            scoring["weighted"] = self.scorer
        return self.compared(scoring=scoring, **options)

    def bound(self, rows):
        """Return the options that give the scorer its metadata for these rows."""
        values = {key: value[rows] for key, value in self.metadata.items()}
        options = {"sample_weight": values.pop("sample_weight", None)}
        if not values:
            return options | {"scoring": self.scorer}
        return options | {"scoring": make_scorer(self.scoring._score_func, **values)}


def unweighted(model):
    """Return a model whose fit declines the weights, which routing must be told."""
    if get_config()["enable_metadata_routing"]:
        return clone(model).set_fit_request(sample_weight=False)
    return model


class Joined:
    """Real fits that each predict their own rows, and any unseen class as unlikely."""

    def __init__(self, fits, tests, classes):
        self._fits, self._ends = fits, np.cumsum(list(map(len, tests)))[:-1]
        self._pads = classes is not None
        self.classes_ = classes if self._pads else getattr(fits[0], "classes_", None)

    def __sklearn_tags__(self):
        return get_tags(self._fits[0])

    def __getattr__(self, name):
        methods = [getattr(fit, name) for fit in self._fits]

        def respond(X):
            pairs = zip(methods, np.split(X, self._ends), strict=True)
            parts = [self._padded(name, method(own)) for method, own in pairs]
            if isinstance(parts[0], list):
                return list(map(np.vstack, zip(*parts, strict=True)))
            stack = sparse.vstack if sparse.issparse(parts[0]) else np.concatenate
            return stack(parts)

        respond.__name__ = name
        return respond

    def _padded(self, name, output):
        if name == "predict" or not self._pads:
            return output
        output = np.c_[-output, output] if output.ndim == 1 else output
        missing = [(0, 0), (0, len(self.classes_) - output.shape[1])]
        return np.pad(output, missing, constant_values=-99 * (name != "predict_proba"))


P, D = "predict_proba", "decision_function"
TOP = make_scorer(metrics.top_k_accuracy_score, k=1, **SCORES)
KINDS = {
    "accuracy": Kind(BINARY, CHANCES, "accuracy"),
    "text, AUC": Kind(WORDS, CHANCES, "roc_auc", P),
    "text, first class": Kind(WORDS, CHANCES, of_class("sick"), P),
    "text, second class": Kind(WORDS, CHANCES, of_class("well"), P),
    "text, labels": Kind(
        WORDS, CHANCES, make_scorer(metrics.recall_score, pos_label="sick")
    ),
    "zero is positive": Kind(BINARY, CHANCES, ranked(0), P),
    "decisions, first class": Kind(WORDS, DECISIONS, ranked("sick"), D),
    "decisions, second class": Kind(WORDS, DECISIONS, ranked("well"), D),
    "three classes": Kind(THREE, CHANCES, "neg_log_loss", P),
    "missing class": Kind(RARE, CHANCES, "neg_log_loss", P, {}, {"labels": range(4)}),
    "missing class, decisions": Kind(
        RARE_OF_THREE, DECISIONS, TOP, D, {}, {"labels": [0, 1, 2]}
    ),
    "one class in training": Kind(
        RARE_OF_TWO, (tree(), SEVERAL[0]), "neg_brier_score", P, {}, {"pos_label": 1}
    ),
    "weights": Kind(BINARY, CHANCES, "neg_log_loss", P, {"sample_weight": WEIGHTS}),
    "amounts": Kind(BINARY, CHANCES, make_scorer(profit), metadata={"amount": AMOUNTS}),
    "groups": Kind(
        BINARY, CHANCES, make_scorer(worst_site), metadata={"groups": SITES}
    ),
    "regression": Kind(NUMBERS, LINES, "neg_root_mean_squared_error"),
    "several outputs": Kind(np.c_[NUMBERS, BINARY], LINES, "r2"),
    "several labels": Kind(LABELS, SEVERAL, "average_precision", P),
    "sparse labels": Kind(
        sparse.csr_matrix(LABELS), list(map(OneVsRestClassifier, CHANCES)), "f1_micro"
    ),
    "several outputs of three classes": Kind(
        np.c_[THREE, np.roll(THREE, 1)], SEVERAL, make_scorer(first_output, **PROBA), P
    ),
    "survival": Kind(SURVIVAL, RECORDS, make_scorer(concordance)),
    "ragged": Kind(RAGGED, RECORDS, make_scorer(error_of_means)),
    "outliers": Kind(2 * BINARY - 1, OUTLIERS, ranked(-1), D),
    "clusters": Kind(BINARY, CLUSTERS, "adjusted_rand_score"),
    "in place": Kind(BINARY, IN_PLACE, "neg_log_loss", P),
    "needs the model": Kind(BINARY, CHANCES, hit_rate),
}


def by_split(kind):
    return {name: [kind.oracle(name, [split]) for split in range(3)] for name in "ab"}


def first_run(kind):
    return kind.compared().scores, by_split(kind)


def second_of_two_metrics(kind):
    other = make_scorer(lambda truth, predicted: 0.0)
    result = kind.compared(scoring={"other": other, "ours": kind.scorer})
    return result.for_metric("ours").scores, by_split(kind)


def cache(kind):
    kind.on_another_metric(cache_dir="cache")
    kind.compared(cache_dir="cache")
    return kind.compared(cache_dir="cache").scores, by_split(kind)


def for_metric(kind):
    result, scorer = kind.on_another_metric(), kind.scorer
    with config_context(enable_metadata_routing=False):
        return result.for_metric(scorer).scores, by_split(kind)


def pooled(kind):
    found = {model.name: model.mean for model in kind.compared(pooled=True).ranking}
    return found, {name: kind.oracle(name, range(3)) for name in "ab"}


def _gaps(result, kind, splits):
    found = {row.level: row.difference for row in result.subgroups.rows}
    return found, {
        str(level): np.subtract(
            *(kind.oracle(m, splits, level == LEVELS) for m in "ab")
        )
        for level in (0, 1)
    }


def subgroups(kind):
    other = make_scorer(lambda truth, predicted: 0.0)
    result = kind.compared(scoring={"other": other, "ours": kind.scorer}, by=LEVELS)
    return _gaps(result.for_metric("ours"), kind, range(3))


def row_differences(kind):
    total = kind.compared().row_differences("a", "b")["contribution"].sum()
    scores = by_split(kind)
    return {"sum": total}, {"sum": np.mean(scores["a"]) - np.mean(scores["b"])}


def predictions(kind):
    held = kind.compared().predictions(kind.method)
    result = fw.compare_predictions(held, held.y, scoring=kind.scorer, pooled=False)
    return result.scores, by_split(kind)


def stored_predictions(kind):
    text = kind.compared().predictions(kind.method).to_frame().to_csv(index=False)
    frame = pd.read_csv(io.StringIO(text), float_precision="round_trip")
    frame = frame.sample(frac=1, random_state=0)
    result = fw.compare_predictions(
        frame.filter(regex="^[ab](:|$)"),
        _safe_indexing(kind.y, frame["row"].to_numpy()),
        folds=frame["fold"],
        rows=frame["row"],
        pooled=False,
        **kind.bound(frame["row"]),
    )
    return result.scores, by_split(kind)


def refits_of_a_search(kind):
    """The refits raise an error unless they repeat the search's own scores."""
    models = list(map(unweighted, kind.models))
    search = GridSearchCV(
        Pipeline([("model", models[0])]),
        {"model": models},
        scoring=kind.scorer,
        cv=SPLITS,
        refit=False,
    ).fit(X, kind.y, **kind.metadata)
    result = fw.compare_search(search, X, kind.y, params=kind.metadata, method="by-row")
    expected = by_split(kind)
    found = dict(zip("ab", result.scores.values(), strict=True))
    # The search itself has no score on the first split if it lacks a class there.
    return found, {name: own[-len(found[name]) :] for name, own in expected.items()}


def race(kind):
    return kind.compared(race=True).scores, by_split(kind)


def _on_one_test_set(kind, **options):
    test, models = SPLITS[0][1], {name: own[0] for name, own in kind.fits.items()}
    y = _safe_indexing(kind.y, test)
    return fw.compare_fitted(models, X[test], y, **kind.bound(test), **options)


def one_test_set(kind):
    return _on_one_test_set(kind).scores, {m: [kind.oracle(m, [0])] for m in "ab"}


def subgroups_of_one_test_set(kind):
    return _gaps(_on_one_test_set(kind, by=LEVELS[SPLITS[0][1]]), kind, [0])


ROUTES = [
    first_run,
    second_of_two_metrics,
    cache,
    for_metric,
    pooled,
    subgroups,
    row_differences,
    predictions,
    stored_predictions,
    refits_of_a_search,
    race,
    one_test_set,
    subgroups_of_one_test_set,
]
REFUSALS = {
    "missing class": {refits_of_a_search: "Fewer than two models"},
    "missing class, decisions": {refits_of_a_search: "Fewer than two models"},
    "several outputs of three classes": {stored_predictions: "reads probabilities"},
    "outliers": {stored_predictions: "column for each class"},
    "clusters": dict.fromkeys([pooled, subgroups], "cannot be pooled"),
    "needs the model": dict.fromkeys(
        [for_metric, pooled, subgroups, predictions, stored_predictions], "make_scorer"
    )
    | {row_differences: "scored from the model"},
}
for name in (
    "zero is positive",
    "decisions, first class",
    "decisions, second class",
    "several labels",
    "outliers",
):  # These are kinds of average precision.
    REFUSALS.setdefault(name, {})[row_differences] = "ranks the rows"


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.__name__)
@pytest.mark.parametrize("name", KINDS)
def test_the_route_gives_the_real_scorers_score(name, route, monkeypatch):
    monkeypatch.setattr("foldwise._test_set.tabulate.N_RESAMPLES", 10)
    monkeypatch.setattr("foldwise._splits._N_BUCKETS", 5)
    kind = KINDS[name]
    with config_context(enable_metadata_routing=bool(kind.metadata)):
        if reason := REFUSALS.get(name, {}).get(route):
            with pytest.raises(ValueError, match=reason):
                route(kind)
            return
        found, expected = route(kind)
    assert set(found) == set(expected)
    for key, score in expected.items():
        assert_allclose(found[key], score, rtol=1e-10, atol=1e-12, equal_nan=False)
