"""Leading steps are fitted once, and never at the cost of a different score."""

import threading

import numpy as np
import pytest
from sklearn import config_context
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.manifold import LocallyLinearEmbedding
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.random_projection import GaussianRandomProjection

from foldwise import ComparisonWarning, PerModel, compare_estimators

from awkward import AWKWARD_STEPS, AddsInPlace, DrawsAtTransform, every_other_column
from optional import pd
from support import (
    CV,
    WEIGHTS,
    Probe,
    Shift,
    X,
    assert_matches_cross_validate,
    classifiers,
    take_counts,
    y,
)

# Two metrics that each call the model, the second sensitive to any change of input.
SCORING = ["accuracy", "neg_log_loss"]


def behind(*steps, finals=None):
    finals = finals or [
        LogisticRegression(),
        GaussianNB(),
        LogisticRegression(fit_intercept=False),
    ]
    return {str(i): make_pipeline(*steps, final) for i, final in enumerate(finals)}


def test_equal_copies_are_fitted_and_applied_once_per_split():
    models = {
        "a": make_pipeline(Shift(1, "first"), Shift(2, "second"), GaussianNB()),
        "other": make_pipeline(Shift(9, "other"), GaussianNB()),
        "b": make_pipeline(Shift(1, "first"), Shift(3, "third"), GaussianNB()),
        "c": Pipeline(
            [
                ("renamed", Shift(1, "first")),
                ("nothing", "passthrough"),
                ("again", Shift(2, "second")),
                ("final", LogisticRegression()),
            ]
        ),
        "d": make_pipeline(Shift(1, "first"), LogisticRegression()),
    }
    compare_estimators(models, X, y, cv=CV)
    for log in ("first", "second"):
        assert take_counts(log) == {"fit": 4, "transform": 8}
    for log in ("third", "other"):  # A model's own step also runs for predict_proba.
        assert take_counts(log) == {"fit": 4, "transform": 12}
    assert_matches_cross_validate(models, scoring=SCORING)


@pytest.mark.slow
@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_a_later_step_that_works_in_place(output):
    if output != "default":
        pytest.importorskip(output)
    models = {
        "first": make_pipeline(
            Shift(1), StandardScaler(copy=False), LogisticRegression()
        ),
        **behind(Shift(1)),
    }
    with config_context(transform_output=output):
        for model in models.values():
            model.steps[0] = ("scale", StandardScaler(with_mean=False))
        assert_matches_cross_validate(models, scoring=SCORING)


@pytest.mark.slow
@pytest.mark.parametrize("step", [AddsInPlace(), StandardScaler(copy=False)])
def test_behind_a_step_that_works_in_place_each_metric_is_scored_as_if_alone(step):
    for models in (behind(step) | classifiers(), behind(Shift(1), step)):
        result = compare_estimators(models, X, y, cv=CV, scoring=SCORING)
        for metric in SCORING:
            alone = assert_matches_cross_validate(models, scoring=metric)
            for name, scores in result.for_metric(metric).scores.items():
                assert list(scores) == list(alone.scores[name])


@pytest.mark.slow
def test_a_shared_step_that_answers_each_call_differently():
    step = DrawsAtTransform()
    assert_matches_cross_validate(behind(step) | classifiers(), scoring=SCORING)
    assert_matches_cross_validate(behind(Shift(1), step), scoring=SCORING)


def test_a_final_step_that_overwrites_its_input():
    finals = [Ridge(alpha, copy_X=False) for alpha in (1, 10, 100)]
    assert_matches_cross_validate(behind(Shift(5), finals=finals))


@pytest.mark.filterwarnings("ignore:.*random_state.*deprecated:FutureWarning")
def test_fit_transform_that_differs_from_fit_then_transform():
    models = behind(TargetEncoder(random_state=0))
    assert_matches_cross_validate(models, X.round(), scoring=SCORING)


def test_weights_for_a_step_by_its_name():
    def model(first, second):
        steps = [
            (first, StandardScaler(with_std=False)),
            (second, StandardScaler(with_mean=False)),
        ]
        return Pipeline([*steps, ("final", LogisticRegression(fit_intercept=False))])

    models = {"a": model("w", "x"), "b": model("x", "w"), "c": model("w", "z")}
    params = {"w__sample_weight": WEIGHTS, "final__sample_weight": WEIGHTS[::-1]}
    assert_matches_cross_validate(models, scoring=SCORING, params=params)


@pytest.mark.parametrize("own_score", [False, True])
def test_weights_for_a_step_by_its_request(own_score):
    def model(weighted, final):
        scaler = StandardScaler().set_fit_request(sample_weight=weighted)
        final.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        return make_pipeline(scaler, final).set_score_request(sample_weight=True)

    with config_context(enable_metadata_routing=True):
        models = {
            f"{weighted} {i}": model(weighted, final)
            for weighted in (True, False)
            for i, final in enumerate(
                [LogisticRegression(fit_intercept=False), GaussianNB()]
            )
        }
        scorer = get_scorer("neg_log_loss").set_score_request(sample_weight=True)
        assert_matches_cross_validate(
            models,
            scoring=None if own_score else scorer,
            params={"sample_weight": WEIGHTS},
        )


def test_lambdas_are_shared_only_with_themselves():
    steps = [FunctionTransformer(lambda X, k=k: X[:, :k]) for k in (2, 4)]
    models = behind(steps[0]) | {"wider": make_pipeline(steps[1], GaussianNB())}
    assert_matches_cross_validate(models, scoring=SCORING)


def test_steps_that_differ_only_in_set_output():
    pytest.importorskip("pandas")
    by_name = FunctionTransformer(lambda frame: frame[["x1"]])
    models = {
        "array": make_pipeline(StandardScaler(), GaussianNB()),
        "frame": make_pipeline(
            StandardScaler().set_output(transform="pandas"), by_name, GaussianNB()
        ),
    }
    assert_matches_cross_validate(models, scoring=SCORING)


@pytest.mark.slow
@pytest.mark.parametrize("container", [np.array, list, pd.Series])
def test_steps_that_differ_deep_inside_a_large_array(container):
    zeros = np.zeros(20_000)
    offsets = {"zero": zeros, "spike": np.where(np.arange(20_000) == 9_999, 3.0, 0)}
    models = {
        name: make_pipeline(
            Shift(container(offset)), LogisticRegression(fit_intercept=False)
        )
        for name, offset in offsets.items()
    }
    result = assert_matches_cross_validate(models, scoring="neg_log_loss")
    assert result.pairs[0].difference != 0


def test_a_pipeline_subclass_runs_its_own_way():
    class Halving(Pipeline):
        def fit(self, X, y):
            return super().fit(X[::2], y[::2])

    halving = Halving(make_pipeline(StandardScaler(), LogisticRegression()).steps)
    assert_matches_cross_validate(
        {"half": halving, **behind(StandardScaler())}, scoring=SCORING
    )


def test_a_pipeline_with_memory(tmp_path):
    models = {
        k: m.set_params(memory=str(tmp_path))
        for k, m in behind(StandardScaler()).items()
    }
    assert_matches_cross_validate(models, scoring=SCORING)


def test_an_unseeded_step_is_drawn_for_each_model():
    models = behind(GaussianRandomProjection(2), finals=[GaussianNB()] * 2)
    result = compare_estimators(models, X, y, cv=CV, scoring="neg_log_loss")
    assert (result.scores["0"] != result.scores["1"]).all()


def test_an_output_that_cannot_be_copied():
    steps = FunctionTransformer(lambda X: (X, threading.Lock()))
    models = {
        str(k): make_pipeline(
            steps, FunctionTransformer(lambda pair, k=k: pair[0][:, k:]), GaussianNB()
        )
        for k in range(3)
    }
    assert_matches_cross_validate(models, scoring=SCORING)


def test_a_shared_step_that_fails_or_an_invalid_pipeline():
    models = behind(StandardScaler(), StandardScaler(with_mean="maybe"))
    models["twins"] = Pipeline([("a", StandardScaler()), ("a", GaussianNB())])
    sound = {
        name: make_pipeline(StandardScaler(), m) for name, m in classifiers().items()
    }
    with pytest.warns(ComparisonWarning, match="4 models of 6 failed") as caught:
        result = compare_estimators(models | sound, X, y, cv=CV)
    assert result.names == ("bayes", "tree")
    lines = str(caught[0].message).splitlines()
    assert any(s.startswith("'0', '1' and '2'") and "with_mean" in s for s in lines)
    assert any(s.startswith("'twins'") and "not unique" in s for s in lines)


def test_a_scorer_that_needs_the_whole_pipeline_and_the_raw_data():
    def nosy(pipeline, X, y):
        score = pipeline.score(X, y) * pipeline["standardscaler"].mean_[0] + X[0, 0]
        pipeline.fit(X, y)
        return score

    assert_matches_cross_validate(behind(StandardScaler()), scoring=nosy)


def test_a_warning_from_a_shared_step_names_every_model():
    models = behind(FunctionTransformer(lambda X: np.nan_to_num(np.log(X))))
    with pytest.warns(RuntimeWarning, match="invalid value") as caught:
        compare_estimators(models, X, y, cv=CV)
    endings = [str(w.message).partition("[")[2] for w in caught]
    assert endings == [f"model '{name}', on 4 of 4 splits]" for name in models]


def test_fit_time_includes_the_shared_steps():
    models = behind(Shift(seconds=0.05), finals=[Probe(), Probe(smoothing=1)])
    result = compare_estimators(models, X, y, cv=3, scoring="neg_log_loss")
    assert min(model.fit_time for model in result.ranking) >= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("step", AWKWARD_STEPS.values(), ids=AWKWARD_STEPS)
def test_an_awkward_step_before_one_that_works_in_place(step):
    finals = [Ridge(), Ridge(), Ridge(alpha=9)]
    models = behind(step, finals=finals)
    models |= {
        f"in place {k}": m
        for k, m in behind(step, StandardScaler(copy=False), finals=finals).items()
    }
    scoring = ["r2", "neg_mean_absolute_error"]
    assert_matches_cross_validate(models, X, y + X[:, 0], scoring=scoring)


def test_an_embedding_that_returns_its_own_state():
    embedding = LocallyLinearEmbedding(
        n_neighbors=12, eigen_solver="dense", random_state=0
    )
    models = {
        str(centres): make_pipeline(
            embedding,
            StandardScaler(copy=False, with_mean=centres),
            LogisticRegression(),
        )
        for centres in (True, False)
    }
    assert_matches_cross_validate(models, scoring=SCORING)


def test_a_strided_view_is_still_shared():
    models = behind(Shift(1, "log"), FunctionTransformer(every_other_column))
    assert_matches_cross_validate(models, scoring="neg_log_loss")
    take_counts("log")
    compare_estimators(models, X, y, cv=CV)
    assert take_counts("log")["fit"] == 4


class Validated(GaussianNB):
    def fit(self, X, y, X_val=None, y_val=None):
        return super().fit(np.vstack([X, X_val]), np.concatenate([y, y_val]))


@pytest.mark.parametrize("n_rows", [30, len(y)])
@pytest.mark.parametrize("routing", [False, True])
def test_a_validation_set_among_the_params(routing, n_rows):
    names = ("held", "y_val") if routing else ("m__X_val", "m__y_val")
    params = dict(zip(names, (X[:n_rows] + 1, y[:n_rows]), strict=True))
    with config_context(enable_metadata_routing=routing):
        finals = {str(s): Validated(var_smoothing=s) for s in (0.01, 1)}
        for final in finals.values() if routing else ():
            final.set_fit_request(X_val="held", y_val=True)
        if routing and n_rows == len(y):
            params = {"X_val": params["held"], "y_val": params["y_val"]}
            finals = {k: f.set_fit_request(X_val=True) for k, f in finals.items()}
        options = {"transform_input": ["X_val"]} if routing else {}
        if not routing and n_rows == len(y):
            models, params = finals, {k[3:]: v for k, v in params.items()}
        else:
            models = {
                k: Pipeline([("s", StandardScaler()), ("m", f)], **options)
                for k, f in finals.items()
            }
        assert_matches_cross_validate(models, scoring="neg_log_loss", params=params)


def test_steps_are_shared_only_on_the_same_features_and_metadata():
    models = behind(Shift(1, "log"))
    compare_estimators(models, PerModel({"0": X, "1": X, "2": X + 1}), y, cv=CV)
    assert take_counts("log")["fit"] == 8

    models = behind(
        StandardScaler(), finals=[LogisticRegression(fit_intercept=False)] * 3
    )
    own = {"0": WEIGHTS, "1": WEIGHTS[::-1]}
    params = {name: {"standardscaler__sample_weight": w} for name, w in own.items()}
    result = compare_estimators(
        models, X, y, cv=CV, params=PerModel(params), scoring=SCORING[1]
    )
    for name, model in models.items():
        expected = cross_val_score(
            model, X, y, cv=CV, params=params.get(name), scoring=SCORING[1]
        )
        assert list(result.scores[name]) == list(expected)
