"""Other tools' tables give the right verdict, or an error that leads to it."""

import re
from ast import literal_eval
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.model_selection import cross_validate

from foldwise import (
    compare_items,
    compare_predictions,
    corrected_resampled_ttest,
    paired_tukey_hsd,
)
from foldwise._utils.metric_names import direction_of_name, known_direction

from support import CV, X, classifiers, compared, random_scores, y

pd = pytest.importorskip("pandas")
ERRORS = random_scores({"rf": 0.2, "lm": 0.3}, n_splits=10)
WIDE = pd.DataFrame(ERRORS)
LONG = WIDE.rename_axis("fold").reset_index().melt("fold", var_name="model")
P_VALUE = compared(ERRORS).pairs[0].p_value
rng = np.random.default_rng(0)
HITS = pd.DataFrame({"new": rng.random(50) < 0.9, "old": rng.random(50) < 0.5}) * 1
ITEMS = (
    HITS.rename_axis("item")
    .reset_index()
    .melt("item", var_name="model", value_name="correct")
)


def as_advised(compare, table, **options):
    """Call, and after an error follow its first suggestion."""
    try:
        return compare(table, **options)
    except ValueError as error:
        advice = re.search(r"columns=(\{.*?\})", str(error))
        assert advice, error
        return compare(table, **options | {"columns": literal_eval(advice[1])})


def assert_rf_wins(result):
    assert (set(result.names), result.best) == ({"rf", "lm"}, "rf")
    assert result.pairs[0].p_value == pytest.approx(P_VALUE, rel=1e-6, abs=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "toxicity",
        "fpr",
        "fid",
        "ppl",
        "mmce",
        "classif.ce",
        "Percent_incorrect",
        "terror",
        "accuracy_drop",
        "hamming_score",
        "error reduction",
        "auc_gap",
        "cost_score",
        "1 - accuracy",
    ],
)
def test_a_name_of_unknown_direction_asks_for_it(name):
    long = LONG.rename(columns={"value": name})
    for call in (
        partial(compared, WIDE, metric=name),
        partial(compared, long),
        partial(compare_items, long.rename(columns={"fold": "item"})),
    ):
        with pytest.raises(
            ValueError, match=f"higher '{name}' is better. Pass greater_is"
        ):
            call()
        assert call(greater_is_better=False).best == "rf"
    beside = compared(long.assign(rmse=LONG.value), metric="rmse")
    assert (beside.metrics, "direction is unknown" in beside.notes[-1]) == (
        ("rmse",),
        True,
    )


def test_scikit_learns_scores_need_no_direction():
    results = {
        name: cross_validate(model, X, y, cv=CV, scoring={"profit": "accuracy"})
        for name, model in classifiers().items()
    }
    compared(results, reference="tree", margin=0.5).assert_noninferior("bayes")
    assert compared(WIDE, metric="v_measure_score").best == "lm"


def test_scores_without_a_name_are_called_highest_and_pass_no_gate():
    assert str(compared(WIDE)).startswith("lm has the highest score")
    gate = {"reference": "rf", "margin": 0.01}
    with pytest.raises(ValueError, match="Pass greater_is_better"):
        compared(WIDE, **gate).assert_noninferior("lm")
    compared(WIDE, **gate, greater_is_better=True).assert_noninferior("lm")


@pytest.mark.parametrize("form", ["{}~{}", "{}_{}", "{1}_{0}"])
@pytest.mark.parametrize("metrics", [["RMSE"], ["RMSE", "r2"], ["RMSE", "Rsquared"]])
def test_carets_resamples(form, metrics):
    table = {"Resample": [f"Fold{i:02}" for i in range(1, 11)]} | {
        form.format(model, metric): own if metric == "RMSE" else 1 - own
        for model, own in ERRORS.items()
        for metric in metrics
    }
    result = compared(pd.DataFrame(table))
    assert_rf_wins(result)
    assert result.metrics == tuple(m for m in metrics if m != "Rsquared")
    assert_rf_wins(compared(table, columns={"score": list(table)[1:]}))


def test_names_that_only_look_like_a_grid_of_metrics_stay_models():
    names = ["lr_l1", "lr_l2", "svm_l1", "svm_l2"]
    scores = random_scores(dict.fromkeys(names, 0.8))
    assert compared(scores).names == tuple(names)
    two = random_scores({f"random_forest_{n}_roc_auc": n for n in (0.7, 0.8)})
    assert (compared(two).metric, compared(two).best) == (
        "roc_auc",
        "random_forest_0.8",
    )


def tidymodels(metrics):
    return pd.concat(
        pd.DataFrame(
            {
                "wflow_id": LONG.model,
                ".config": "Preprocessor1_Model1",
                "id": [f"Fold{i + 1:02}" for i in LONG.fold],
                ".metric": metric,
                ".estimator": "standard",
                ".estimate": LONG.value if metric == "rmse" else 1 - LONG.value,
            }
        )
        for metric in metrics
    )


@pytest.mark.parametrize("metrics", [["rmse"], ["rmse", "rsq"]])
def test_tidymodels(metrics):
    roles = {"model": "wflow_id", "split": "id", "score": ".estimate"}
    assert_rf_wins(as_advised(compared, tidymodels(metrics)))
    assert_rf_wins(as_advised(compared, tidymodels(metrics), columns=roles))
    with_type = tidymodels(metrics).assign(model=lambda t: t.wflow_id)
    assert_rf_wins(as_advised(compared, with_type))


def test_mlr3():
    table = pd.DataFrame(
        {
            "nr": 1 + (LONG.model == "lm"),
            "task_id": "sonar",
            "learner_id": LONG.model,
            "resampling_id": "cv",
            "iteration": LONG.fold + 1,
            "classif.ce": LONG.value,
        }
    )
    assert_rf_wins(compared(table, greater_is_better=False))


@pytest.mark.filterwarnings("ignore:Each value of 'Key_Run'")
def test_wekas_experimenter():
    table = pd.DataFrame(
        {
            "Key_Dataset": "iris",
            "Key_Run": LONG.fold // 5 + 1,
            "Key_Fold": LONG.fold % 5 + 1,
            "Key_Scheme": LONG.model,
            "Key_Scheme_options": LONG.model.map({"rf": "-I 100", "lm": "-R 1.0E-8"}),
            "Key_Scheme_version_ID": LONG.model.map({"rf": 11168, "lm": 39321}),
            "Date_time": 20240101.1203,
            "Number_of_training_instances": 120,
            "Percent_correct": 100 - 100 * LONG.value,
            "Percent_incorrect": 100 * LONG.value,
        }
    )
    assert_rf_wins(compared(table))
    assert_rf_wins(compared(table, metric="Percent_incorrect", greater_is_better=False))


def test_trec_eval():
    ndcg = 1 - WIDE.set_axis([str(q) for q in range(301, 311)])
    ndcg.loc["all"] = ndcg.mean()
    runs = {
        run: pd.concat(
            pd.DataFrame(
                {"measure": measure, "qid": own.index, "value": own.to_numpy() / size}
            )
            for measure, size in (("ndcg", 1), ("P_10", 2))
        )
        for run, own in ndcg.items()
    }
    long = pd.concat(frame.assign(run=run) for run, frame in runs.items())
    roles = {"model": "run", "item": "qid", "score": "value"}
    expected = compare_items(ndcg[:10], metric="ndcg").pairs
    assert compare_items(runs).pairs == expected
    assert as_advised(compare_items, long).pairs == expected
    assert as_advised(compare_items, long, columns=roles).pairs == expected


def harness(model):
    return {
        "task": ["arc"] * 40 + ["boolq"] * 10,
        "doc_id": [*range(40), *range(10)],
        "doc": [{"question": "?"}] * 50,
        "target": [0, 3] * 25,
        "resps": [["a", "b"]] * 50,
        "filter": ["none"] * 50,
        "metrics": [["acc"]] * 50,
        "acc": HITS[model].tolist(),
    }


def test_lm_evaluation_harness():
    expected = compare_items(HITS).pairs
    frames = {model: pd.DataFrame(harness(model)) for model in HITS}
    long = pd.concat(frame.assign(model=model) for model, frame in frames.items())
    for table in (frames, long, long.to_dict("list")):
        assert compare_items(table).pairs == expected
    roles = {"model": "model", "item": "doc_id", "score": "acc"}
    with pytest.raises(ValueError, match="the column 'task' tells apart"):
        compare_items(long, columns=roles)
    assert as_advised(compare_items, long, columns=roles).pairs == expected


@pytest.mark.parametrize(
    ("column", "role"), [("seed", "run"), ("measure", "metric"), ("x", "item")]
)
def test_named_roles_never_average_what_a_column_tells_apart(column, role):
    table = pd.concat(ITEMS.assign(**{column: label}) for label in "ab")
    roles = {"model": "model", "item": "item", "score": "correct"}
    with pytest.raises(
        ValueError, match=f"the column '{column}' tells apart"
    ) as caught:
        compare_items(table, columns=roles)
    offers = list(
        map(literal_eval, re.findall(r"columns=(\{.*?\})", str(caught.value)))
    )
    assert (len(offers), column in offers[0][role]) == (3 if column == "x" else 1, True)


def test_answers_that_differ_between_models_are_still_averaged():
    twice = pd.concat([ITEMS, ITEMS], ignore_index=True)
    twice["response"] = [f"text {i // 2}" for i in range(len(twice))]
    assert compare_items(twice).pairs == compare_items(HITS).pairs


@pytest.mark.parametrize("name", ["id", "fold", "label", "difficulty", "worker"])
def test_facts_about_rows_are_never_ranked(name):
    column = np.arange(50) if name == "id" else np.arange(50) % 2
    assert (
        compare_items(HITS.assign(**{name: column})).pairs == compare_items(HITS).pairs
    )
    with pytest.raises(
        ValueError, match="folds=" if name == "fold" else "Drop that column"
    ):
        compare_predictions(HITS.assign(**{name: column}), HITS.new, scoring="accuracy")


def test_identifiers_among_votes_are_questioned():
    votes = pd.DataFrame({"who": np.arange(50) % 7 + 11, "model_x": HITS.new})
    with pytest.raises(ValueError, match="whole numbers of 'who'"):
        compare_items(votes)
    votes = votes.assign(model_y=HITS.old)
    with pytest.raises(
        ValueError, match=r"If not, pass columns={'score': \['model_x', 'model_y'"
    ):
        compare_items(votes)


def test_series_that_begin_with_their_mean_and_spread():
    a, b = ([own.mean(), own.std(), *own] for own in (WIDE.rf[:5], WIDE.lm[:5]))
    assert corrected_resampled_ttest(a, b, 80, 20)["df"] == 6
    with pytest.raises(ValueError, match="start of the table equals the mean"):
        corrected_resampled_ttest(pd.Series(a), pd.Series(b), 80, 20)


RMSE = LONG.rename(columns={"value": "rmse"})
SEEDED = pd.concat(RMSE.assign(seed=s, rmse=RMSE.rmse + s / 64) for s in (-1, 1))


@pytest.mark.parametrize(
    "table",
    [
        RMSE.rename(columns={"fold": "cv_cycle"}),
        RMSE.assign(cv_cycle=RMSE.fold // 5, fold=RMSE.fold % 5),
        pd.concat(
            [SEEDED.assign(part="train", rmse=0.01), SEEDED.assign(part="test")]
        ).assign(method=lambda t: t.model),
        SEEDED.rename(columns={"fold": "cv_cycle"}),
        RMSE.assign(metrics=[["rmse"]] * 20).to_dict("list"),
    ],
)
def test_a_suggestion_works(table):
    assert_rf_wins(as_advised(compared, table))


def test_input_past_a_limit_is_refused_before_it_is_arranged(monkeypatch):
    monkeypatch.setattr("foldwise._test_set.items.assemble", None)
    rows = np.arange(20_000)
    runs = {"model": rows % 2, "item": rows // 2, "run": rows, "score": rows / 7}
    with pytest.raises(ValueError, match="at most 2,000"):
        compare_items(runs, columns=dict(zip(runs, runs, strict=True)))
    with pytest.raises(ValueError, match="at most 2,000"):
        compare_items({f"m{i}": HITS.new.to_numpy() for i in range(2001)})


@pytest.mark.parametrize(
    "names",
    [
        ("focal_loss", "hinge_loss"),
        ("rf~RMSE", "lm~RMSE", "lm~MAE"),
        ("a_mse", "b_mse", "base"),
    ],
)
def test_names_that_may_be_models_or_losses_are_questioned(names):
    scores = random_scores(dict(zip(names, (0.9, 0.8, 0.7), strict=False)))
    with pytest.raises(ValueError, match="are models, or hold a loss"):
        compared(scores)
    assert compared(scores, metric="accuracy").best == names[0]


def test_another_metric_shows_that_an_ending_is_part_of_a_models_name():
    scores = random_scores({"lgbm_mse": 0.9, "xgb_mse": 0.8})
    assert compared(scores, metric="r2").best == "lgbm_mse"


def test_a_fractional_setting_tells_rows_apart():
    table = pd.concat(ITEMS.assign(temperature=t) for t in (0.0, 0.7))
    with pytest.raises(ValueError, match="the column 'temperature' tells apart"):
        compare_items(table)


def test_unrelated_columns_do_not_stop_named_roles():
    table = RMSE.assign(source=["train", "bus"] * 10, task=RMSE.model)
    assert_rf_wins(
        compared(table, columns={"model": "model", "split": "fold", "score": "rmse"})
    )


def test_frames_are_paired_by_their_index():
    named = HITS.set_axis([f"q{i}" for i in range(50)])
    frames = {
        "new": named.new.to_frame("correct"),
        "old": named.old[::-1].to_frame("correct"),
    }
    assert compare_items(frames).pairs == compare_items(HITS).pairs
    with pytest.raises(TypeError, match="dict of dicts"):
        compare_items(named.to_dict())


@pytest.mark.parametrize("name", get_scorer_names())
def test_scikit_learns_names_keep_their_direction(name):
    if re.search("info|rand|complete|fowlkes|homog|likelihood|v_measure", name):
        assert known_direction(name) is None
        return
    function = get_scorer(name)._score_func.__name__
    assert known_direction(name) is known_direction(f"test_{name}") is True
    assert known_direction(function) is not name.startswith("neg_")
    assert known_direction(function) is not None


def test_qualifiers_keep_a_direction():
    gains = "test_accuracy", "metrics.auc", "ndcg@10", "top5_acc", "AUC-ROC", "-RMSE"
    losses = (
        "val_loss",
        "eval/loss",
        "multi_logloss",
        "Mean Squared Error",
        "latency_ms",
    )
    assert {known_direction(name) for name in gains} == {True}
    assert {known_direction(name) for name in losses} == {False}


@pytest.mark.parametrize("form", ["accuracy_drop_{}", "{}_inverse_error"])
def test_part_of_a_metric_is_not_read_from_the_columns(form):
    table = WIDE.rename(columns=form.format)
    assert compared(table, greater_is_better=False).names == tuple(table)


@pytest.mark.parametrize(
    "name", ["rf_train", "fit_time", "time", "Seconds", "forest_std", "gold", "target"]
)
def test_a_fractional_column_that_may_be_no_model_is_questioned(name):
    table = WIDE.assign(**{name: WIDE.rf / 2})
    for compare in (compared, compare_items):
        with pytest.raises(ValueError, match=f"'{name}' may hold") as caught:
            compare(table, metric="rmse")
        keep, drop = map(literal_eval, re.findall(r"\{.*?\}", str(caught.value)))
        assert compare(table, metric="rmse", columns=keep).best == name
        assert compare(table, metric="rmse", columns=drop).names == ("rf", "lm")
    with pytest.raises(ValueError, match="If not, drop it"):
        paired_tukey_hsd(table, independent=True)


def test_the_advice_leaves_out_every_column_that_is_no_model():
    summaries = WIDE.assign(mean=WIDE.mean(axis=1), std=WIDE.std(axis=1))
    for table in (summaries, WIDE.assign(time=0.3, k=range(10))):
        with pytest.raises(ValueError, match=r"If not, pass .*\['rf', 'lm'\]"):
            compared(table)


def test_the_end_of_a_name_suggests_a_direction_for_cautions():
    names = "business_cost", "my_r2", "accuracy_drop", "hamming_score", "neg_my_loss"
    assert list(map(direction_of_name, names)) == [False, True, None, None, None]
    assert set(map(known_direction, names)) == {None}


def test_a_number_in_a_models_name_is_no_part_of_the_metric():
    names = ("rf_1", "rf_2", "lm_1", "lm_2")
    assert compared(random_scores({f"{n}_auc": 0.8 for n in names})).names == names


def test_a_long_table_must_name_its_splits():
    table = RMSE.rename(columns={"fold": "index"})
    with pytest.raises(ValueError, match="which split"):
        compared(table)
    assert_rf_wins(as_advised(compared, table))


def test_times_may_be_compared_with_times():
    assert compared(WIDE.add_suffix("_time")).best == "rf"
    both = WIDE.add_suffix("_rmse").join(WIDE.add_suffix("_time") * 9)
    assert_rf_wins(compared(both))


@pytest.mark.parametrize(
    ("column", "usual", "odd"),
    [("model", "rf", "RF"), ("model", "r_f", "r-f"), ("metric", "rmse", "RMSE")],
)
def test_two_spellings_of_a_name_are_refused(column, usual, odd):
    table = pd.concat([LONG, LONG[10:].assign(model="svm")], ignore_index=True)
    table = table.assign(metric="rmse").replace(
        {"rf": usual} if column == "model" else {}
    )
    table.loc[3, column] = odd
    with pytest.raises(ValueError, match=f"'{usual}' and the others for '{odd}'"):
        compared(table)


def test_complete_models_may_differ_only_in_case():
    assert compared(LONG.replace({"lm": "RF"})).names == ("rf", "RF")


TRUTH = HITS.old
PROBABILITIES = pd.DataFrame({"a": rng.random(50), "b": rng.random(50)})


@pytest.mark.parametrize(
    ("table", "remedy"),
    [
        (PROBABILITIES.assign(source_index=range(50)), "rename it"),
        (dict(PROBABILITIES.assign(source_index=np.arange(50.0) % 4)), "rename it"),
        (PROBABILITIES.assign(age=range(20, 70)), "convert it to floats"),
        (PROBABILITIES.melt(), "pivot"),
        (PROBABILITIES.rename_axis("row").reset_index().melt("row"), "pivot"),
        (HITS.replace({0: "no", 1: "yes"}).melt(var_name="model"), "pivot"),
    ],
)
def test_a_table_that_holds_more_than_predictions_is_refused(table, remedy):
    with pytest.raises(ValueError, match=remedy):
        compare_predictions(table, TRUTH, scoring="roc_auc")


def test_a_score_in_points_is_a_model():
    points = np.arange(50) % 5
    for table in (PROBABILITIES.assign(c=points * 1.0), dict(PROBABILITIES, c=points)):
        assert "c" in compare_predictions(table, TRUTH, scoring="roc_auc").names
