"""Tables as people keep them give the clean table's answer, or say what is unclear."""

import io

import numpy as np
import pytest
from pytest import approx
from sklearn.model_selection import cross_validate

from foldwise import (
    ComparisonWarning,
    compare_estimators,
    compare_scores,
    corrected_resampled_ttest,
    paired_tukey_hsd,
    two_way_anova,
)

from optional import pa, pl
from support import CV, X, classifiers, compared, y

pd = pytest.importorskip("pandas")
K = {"n_train": 400, "n_test": 100}
A, B = [0.80, 0.86, 0.74, 0.90, 0.78], [0.78, 0.83, 0.73, 0.87, 0.75]
CLEAN = pd.DataFrame({"a": A, "b": B})
LONG = (
    CLEAN.rename_axis("fold")
    .reset_index()
    .melt("fold", var_name="model", value_name="auc")
)
P = approx(0.016130, abs=5e-7)


def through_csv(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv(**options)))


def assert_clean_answer(table, noted, p_value=P):
    result = compare_scores(table, **K)
    assert (set(result.names), result.pairs[0].df, result.pairs[0].p_value) == (
        {"a", "b"},
        4,
        p_value,
    )
    tukey, anova = paired_tukey_hsd(table, **K), two_way_anova(table, **K)
    assert (tukey.p_values[0, 1], anova.models.p_value) == (p_value, p_value)
    if noted:
        assert all(noted in " ".join(found.notes) for found in (result, tukey, anova))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Unnamed: 0", range(5)),
        ("fold", range(1, 6)),
        ("Fold #", [1.0, 2, 3, 4, 5]),
        ("seed", [42, 7, 123, 1, 99]),
        ("n_trees", [100] * 5),
        ("converged", [1, 1, 0, 1, 1]),
        ("ok", [True, False, True, True, True]),
        ("when", pd.date_range("2024", periods=5)),
        ("day", [f"2024-01-0{day}" for day in range(1, 6)]),
        ("split", [f"split {i}" for i in range(5)]),
        ("Unnamed: 3", [np.nan] * 5),
        ("diff", np.subtract(A, B).round(2)),
    ],
)
def test_bookkeeping_columns_are_set_aside(name, values):
    assert_clean_answer(CLEAN.assign(**{name: values})[[name, "a", "b"]], repr(name))


@pytest.mark.parametrize(
    "name", ["fold", "seed", "Unnamed: 0", "mean", "model", "diff"]
)
def test_real_scores_are_a_model_whatever_their_name(name):
    result = compare_scores({name: A, "b": B, "perfect": [1, 1, 1, 1, 1]}, **K)
    assert (result.names, result.notes) == ((name, "b", "perfect"), ())


def summarised(labels=("Mean", "Std")):
    frame = pd.DataFrame(
        {"a": [0.85, 0.82, 0.88, 0.84, 0.86], "b": [0.80, 0.80, 0.82, 0.83, 0.82]}
    )
    return pd.concat(
        [frame, frame.agg(["mean", "std"]).set_axis(list(labels)).round(4)]
    )


@pytest.mark.parametrize(
    ("table", "noted"),
    [
        (summarised(), "'Mean' and 'Std'"),
        (summarised(("CV average", "std. dev.")), "'CV average'"),
        (through_csv(summarised()), "'Mean' and 'Std'"),
        (through_csv(summarised(), index_label="fold"), "'Mean' and 'Std'"),
        (dict(summarised().items()), "'Mean' and 'Std'"),
    ],
)
def test_summary_rows_are_set_aside(table, noted):
    assert_clean_answer(table, noted, approx(0.060813, abs=5e-7))


@pytest.mark.parametrize(
    "table",
    [
        *(through_csv(summarised().round(n), index=False) for n in (2, 4)),
        summarised()[:6].reset_index(drop=True),
        pd.concat([CLEAN, CLEAN.mean().to_frame().T], ignore_index=True),
        pd.concat([CLEAN / 3, CLEAN.mean().to_frame().T / 3], ignore_index=True),
        pd.concat([CLEAN**0.5, (CLEAN**0.5).mean().to_frame().T], ignore_index=True),
    ],
)
def test_summary_rows_without_labels_are_refused_except_in_plain_lists(table):
    lists = table.to_dict("list")
    for frame in (table, pl.DataFrame(lists), dict(table)):
        with pytest.raises(ValueError, match="equals the mean"):
            compare_scores(frame, **K)
    with pytest.raises(ValueError, match="equals the mean"):
        corrected_resampled_ttest(table.a, table.b, 400, 100)
    assert compare_scores(lists, **K).pairs[0].df == len(table) - 1
    assert corrected_resampled_ttest(*lists.values(), 400, 100)["df"] == len(table) - 1


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize("n_models", [2, 20])
def test_a_real_split_may_equal_the_mean_of_the_others(n_models):
    hits = np.array([[24, 27, 25, 28, 26], [22, 26, 25, 23, 24]] * (n_models // 2))
    table = pd.DataFrame(hits.T / 30).add_prefix("m")
    for frame in (table, table.round(4)):
        assert compare_scores(frame, **K).pairs[0].df == 4


def test_a_summary_with_a_blank_label_is_refused():
    table = summarised()[:6].assign(fold=[1, 2, 3, 4, 5, None]).reset_index(drop=True)
    with pytest.raises(ValueError, match="without a label looks like a summary"):
        compare_scores(table, **K)


HOLDOUT = [0, 1, 2, 3, "holdout"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.concat([CLEAN, CLEAN]), "Drop the copies"),
        (pd.concat([CLEAN, CLEAN[:2]]), "Drop the copies"),
        (through_csv(pd.concat([CLEAN, CLEAN])), "Drop the copies"),
        (pd.concat([CLEAN.assign(fold=range(5))] * 2, ignore_index=True), "the copies"),
        (pd.concat([LONG, LONG]), "drop the copies"),
        (CLEAN.set_axis(HOLDOUT), "'holdout' among numbered"),
        (CLEAN.assign(fold=HOLDOUT), "'holdout' among numbered"),
        (CLEAN.set_axis(["fold 1", "fold 2", "test", "fold 3", "fold 4"]), "'test'"),
        (LONG.assign(fold=HOLDOUT * 2), "'holdout' among numbered"),
    ],
)
def test_rows_that_are_no_new_splits_are_refused(table, message):
    for compare in (compare_scores, paired_tukey_hsd):
        with pytest.raises(ValueError, match=message):
            compare(table, **K)
    if list(table) == ["a", "b"]:
        with pytest.raises(ValueError, match=message):
            corrected_resampled_ttest(table.a, table.b, 400, 100)


def test_a_second_repetition_may_reuse_the_labels_and_some_scores():
    table = pd.concat([CLEAN, CLEAN.assign(b=[*B[:2], 0.7, 0.8, 0.72])])
    assert compare_scores(table, **K).pairs[0].df == 9


def test_sizes_may_come_from_a_table_with_summary_rows():
    table = summarised().assign(
        n_train=[400] * 5 + [400, 0], n_test=[100] * 5 + [100, 0]
    )
    assert (
        compare_scores(table, n_train=table.n_train, n_test=table.n_test).r_bar == 0.25
    )


def test_series_are_paired_by_label():
    a, b = CLEAN["a"], CLEAN["b"].sort_values()
    assert_clean_answer({"a": a, "b": b}, "paired by label")
    with pytest.warns(ComparisonWarning, match="paired by label"):
        assert corrected_resampled_ttest(a, b, 400, 100)["p_value"] == P
    with pytest.warns(ComparisonWarning, match="summaries"):
        assert (
            corrected_resampled_ttest(summarised().a, summarised().b, 400, 100)["df"]
            == 4
        )
    for start in (1, 5):  # Labels that only count the rows say nothing.
        assert_clean_answer({"a": a, "b": pd.Series(B, range(start, start + 5))}, None)


@pytest.mark.parametrize(
    "table",
    [
        pa.table({"a": A, "b": B}),
        pl.DataFrame({"a": A, "b": B}),
        CLEAN.astype("Float64"),
        CLEAN.set_axis(["north", "south", "north", "south", "east"]),
        CLEAN.astype(str),
    ],
)
def test_other_containers(table):
    assert_clean_answer(table, None)


def test_nullable_columns():
    gappy = CLEAN.assign(c=[0.5, None, 0.6, 0.7, 0.8]).astype("Float64")
    with pytest.warns(ComparisonWarning, match="failed"):
        assert compare_scores(gappy, **K).pairs[0].p_value == P
    single = np.float32(A)
    nudged = pd.DataFrame(
        {"a": single, "b": np.nextafter(single, np.float32(1))}, dtype="Float32"
    )
    assert compare_scores(nudged, **K).pairs[0].p_value == 1


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLEAN.describe(), "summary statistics"),
        (through_csv(CLEAN.describe()), "summary statistics"),
        ({"fit_time": A, "score_time": B, "test_score": A}, "one cross_validate call"),
        ({"split0_test_score": A, "split1_test_score": B}, "compare_search"),
        (LONG.set_index("model"), "indexed by model"),
        (LONG.set_index("model").rename_axis(None), "indexed by model"),
        (LONG.set_index(["model", "fold"]), "indexed by model"),
        (through_csv(CLEAN, sep=";", index=False), "got 'a;b'"),
        (CLEAN.assign(b=["0,78"] * 5), "'0,78'.*decimal mark"),
        (CLEAN.assign(c=[0.8, "failed", 0.7, 0.8, 0.9]), "'failed' in row 1"),
        (CLEAN.assign(c=["81%"] * 5), "percentages"),
        (CLEAN.assign(c=[0, 1, 1, 0, 1]), "numbers of 'c' are unlike"),
        ((4 * CLEAN).assign(k=range(1, 6)), "numbers of 'k' are unlike"),
        (CLEAN.assign(k=[3, 1, 2, 5, 4]), r"If not, pass columns={'score': \['a', 'b'"),
        (CLEAN.assign(c=range(71, 76)), "numbers of 'c' are unlike"),
        ({"k": range(1, 6), "a": A}, "numbers of 'k' are unlike"),
        (CLEAN.assign(dataset=list("xxyyy")), "compare_datasets"),
        ({"a": pd.Series(A), "b": pd.Series(B, [0, 1, 2, 4, 7])}, "match neither"),
        (LONG.drop(columns="fold"), "which split"),
        (LONG.assign(fold=LONG.fold // 2), "several rows for the model 'a'"),
        (LONG[LONG.model == "a"], "a single model"),
        (LONG.assign(estimator=LONG.model), "unclear which of"),
        (LONG.rename(columns={"model": "who"}).assign(f1=LONG.auc), "unclear whether"),
        (CLEAN.T.rename_axis("model").reset_index(), "a model per row"),
        ({"a": {"test_score": A}, "b": {"test_score": B[1:]}}, "same cv"),
        ({"a": {"test_score": A}, "b": B}, "result of cross_validate"),
    ],
)
def test_what_is_unclear_is_named(table, message):
    with pytest.raises(ValueError, match=message):
        compare_scores(table, **K)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CLEAN.T, "transposed"),
        (CLEAN.T.add_prefix("fold_"), "transposed"),
        (CLEAN.set_axis(["accuracy", "f1"], axis=1), "named like metrics"),
        (CLEAN.assign(memory=[3.2, 4.1, 3.3, 3.9, 3.5]), "far off the scale"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*differ by the same amount")
def test_what_is_doubtful_warns(table, message):
    with pytest.warns(ComparisonWarning, match=message):
        assert message in compare_scores(table, **K).summary()


OLD, NEW = np.array([2.4, 2.7, 2.3, 2.6, 3.2]), np.array([2.1, 2.3, 1.9, 2.4, 2.8])


@pytest.mark.parametrize(
    ("metric", "sign", "winner"),
    [
        *(
            (name, 1, "new")
            for name in ("RMSE", "test_mae", "LogLoss", "Brier score", "error rate")
        ),
        *((name, 1, "old") for name in ("accuracy", "1 - error")),
        ("neg_mean_squared_error", -1, "new"),
        ("RMSE", -1, "new"),
    ],
)
def test_the_name_of_a_loss_sets_the_direction(metric, sign, winner):
    result = compare_scores({"new": sign * NEW, "old": sign * OLD}, **K, metric=metric)
    assert (result.pairs[0].winner, result.pairs[0].p_value) == (
        winner,
        approx(0.004783, abs=5e-7),
    )
    assert bool(result.notes) == (winner == "new" and "neg" not in metric)


def test_a_direction_that_is_given_is_obeyed():
    with pytest.warns(ComparisonWarning, match="upside down"):
        result = compare_scores(
            {"new": NEW, "old": OLD}, **K, metric="RMSE", greater_is_better=True
        )
    assert result.best == "old"


@pytest.mark.parametrize(
    "table",
    [
        LONG,
        through_csv(LONG.sample(frac=1, random_state=0)),
        pl.DataFrame(LONG.to_dict("list")),
        LONG.rename(columns={"model": "who", "fold": "Split"}),
        pd.concat([LONG, pd.DataFrame({"model": ["Total"], "fold": 20, "auc": 8.04})]),
        LONG.assign(repeat=LONG.fold // 3, fold=LONG.fold % 3),
        LONG.assign(depth=[2] * 5 + [7] * 5)[["depth", "model", "fold", "auc"]],
        pd.concat(
            [LONG, pd.DataFrame({"model": ["a", "b"], "fold": "mean", "auc": 0.8})]
        ),
    ],
)
def test_long_tables(table):
    assert_clean_answer(table, None)
    assert "could not be checked" in compare_scores(table, **K).summary()


def test_each_metric_of_a_long_table_has_its_own_direction():
    table = LONG.assign(
        rmse=1 - LONG.auc, model=LONG.model.replace({"a": "mean", "b": "None"})
    )
    result = compare_scores(table, **K, metric="rmse")
    assert (result.metrics, result.best, result.for_metric("auc").best) == (
        ("rmse", "auc"),
        "mean",
        "mean",
    )


def test_a_row_missing_from_a_long_table_is_a_failure():
    third = LONG[LONG.model == "a"].assign(model="c")[1:]
    with pytest.warns(ComparisonWarning, match="'c'") as caught:
        assert compare_scores(pd.concat([LONG, third]), **K).names == ("a", "b")
    assert "lacks rows for 'c'" in str(caught[0].message)


def test_results_of_cross_validate_and_our_own_frame():
    common = {"X": X, "y": y, "cv": CV, "scoring": ["roc_auc", "f1"]}
    expected = compare_estimators(classifiers(), **common, method="corrected")
    results = {
        name: cross_validate(
            model, **common, return_train_score=True, return_estimator=True
        )
        for name, model in classifiers().items()
    }
    result = compare_scores(results, n_train=105, n_test=45)
    assert (result.metrics, result.pairs) == (expected.metrics, expected.pairs)
    assert result.ranking[0].fit_time == results[result.best]["fit_time"].mean()
    assert "same splits" in result.notes[0]
    assert (
        compare_scores(expected.to_frame("scores"), n_train=105, n_test=45).pairs
        == expected.pairs
    )


def test_the_folds_of_a_long_table_are_put_in_order():
    scores = np.random.default_rng(0).random((2, 12))
    table = pd.DataFrame(
        {"model": np.repeat(["a", "b"], 12), "fold": [*range(12)] * 2}
    ).assign(auc=scores.ravel())
    found = compared(table.sample(frac=1, random_state=0)).scores["a"]
    assert list(found) == list(scores[0])


def test_a_loss_with_both_signs_is_not_taken_for_a_negated_one():
    scores = {"a": [-0.2, 0.1, -0.1], "b": [0.3, 0.5, 0.2]}
    assert compared(scores, metric="NLL").best == "a"


@pytest.mark.parametrize("column", ["fittime", "cpu_s", "ground_truth", "rf_insample"])
def test_other_spellings_of_times_targets_and_training_scores(column):
    scores = {"a": [0.8, 0.7, 0.75], "b": [0.7, 0.72, 0.6], column: [0.95, 0.96, 0.9]}
    with pytest.raises(ValueError, match="columns="):
        compared(scores)


@pytest.mark.parametrize(
    ("metric", "best"),
    [
        *(
            (m, "a")
            for m in ("sparse_categorical_accuracy", "precision@k", "ndcg_cut_10")
        ),
        *((m, "a") for m in ("quadratic_weighted_kappa", "top_k_accuracy")),
        *((m, "b") for m in ("mse_loss", "reconstruction_error")),
    ],
)
def test_whole_names_from_other_libraries_tell_their_direction(metric, best):
    scores = {"a": [0.8, 0.7, 0.75], "b": [0.7, 0.72, 0.6]}
    assert compared(scores, metric=metric).best == best
