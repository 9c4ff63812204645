"""Roles that are named are followed, and a guess is right, doubted or refused."""

import io
import re
from ast import literal_eval

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pytest import approx

from foldwise import ComparisonWarning, compare_datasets

from optional import pd
from support import NASTY_NAMES, compared, random_scores

SCORES = random_scores({"a": 0.82, "b": 0.8}, n_splits=6)
WIDE = pd.DataFrame(SCORES)
LONG = (
    WIDE.rename_axis("fold")
    .reset_index()
    .melt("fold", var_name="model", value_name="auc")
)
PAIRS = compared(SCORES).pairs
BENCHMARK = pd.DataFrame(
    {
        "forest": [0.912, 0.843, 0.771, 0.954, 0.885, 0.696, 0.817, 0.748, 0.873],
        "linear": [0.901, 0.802, 0.783, 0.935, 0.836, 0.704, 0.793, 0.721, 0.842],
        "tree": [0.853, 0.794, 0.705, 0.916, 0.797, 0.668, 0.789, 0.651, 0.802],
    },
    index=[
        "iris",
        "wine",
        "yeast",
        "digits",
        "glass",
        "heart",
        "sonar",
        "vowel",
        "zoo",
    ],
)
RANKED = compare_datasets(BENCHMARK, metric="AUC")


def through_csv(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv(**options)))


def test_named_roles_are_followed_and_the_rest_is_ignored():
    table = LONG.set_axis(["y", "x", "seed"], axis=1).assign(model=[[1]] * 12, auc="?")
    table = table.assign(u=table.y // 2, v=table.y % 2).set_index("u")
    roles = {"model": "x", "split": ["u", "v"], "score": "seed"}
    assert compared(table, columns=roles, greater_is_better=True).pairs == PAIRS
    assert compared(WIDE.assign(c=0.5), columns={"score": ["a", "b"]}).pairs == PAIRS


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ("model", "must be a dict"),
        ({"model": "model", "dataset": "fold", "score": "auc"}, "with the roles"),
        ({"model": "who", "split": "fold", "score": "auc"}, "'who', which scores does"),
        ({"split": "fold", "score": "auc"}, "lacks the role 'model'"),
        ({"model": "model", "split": "model", "score": "auc"}, "two roles"),
    ],
)
def test_bad_roles(columns, message):
    with pytest.raises(ValueError, match=message):
        compared(LONG, columns=columns)


def test_seeds_warn_and_runs_are_averaged():
    runs = pd.concat(LONG.assign(seed=s, auc=LONG.auc + (s - 1) / 64) for s in range(3))
    wide = runs.pivot(
        index=["fold", "seed"], columns="model", values="auc"
    ).reset_index()
    for table in (runs, wide):
        with pytest.warns(ComparisonWarning, match="role 'run'") as caught:
            compared(table)
        advised = literal_eval(
            re.search(r"columns=(\{.*\})", str(caught[0].message))[1]
        )
        (pair,) = compared(table, columns=advised).pairs
        assert (pair.p_value, pair.df) == approx((PAIRS[0].p_value, 5))


def test_the_folds_of_data_sets_are_averaged():
    long = BENCHMARK.reset_index().melt("index")
    folds = pd.concat(long.assign(k=k, value=long.value + k / 8) for k in (-1, 1))
    roles = {"model": "variable", "dataset": "index", "split": "k", "score": "value"}
    assert compare_datasets(folds, columns=roles, metric="AUC").pairs == RANKED.pairs


@pytest.mark.parametrize(
    "table",
    [
        LONG.assign(estimator=LONG.model),
        LONG.rename(columns={"model": "who"}).assign(f1=LONG.auc),
        LONG.assign(C=LONG.model.map({"a": 0.1, "b": 0.5})).drop(columns="model"),
        LONG.set_index("model"),
    ],
)
def test_an_unclear_table_shows_the_columns_that_settle_it(table):
    with pytest.raises(ValueError, match="columns=") as caught:
        compared(table)
    advised = literal_eval(re.search(r"columns=(\{.*?\})", str(caught.value))[1])
    assert compared(table, columns=advised).pairs[0].p_value == PAIRS[0].p_value


def test_a_constant_metric_is_a_metric():
    results = {
        n: {"test_precision": s, "test_recall": np.ones(6)} for n, s in SCORES.items()
    }
    for table in (results, LONG.assign(recall=1.0)):
        assert list(compared(table, metric="recall").scores["a"]) == [1] * 6


def test_a_metric_is_never_renamed_as_another():
    with pytest.raises(ValueError, match="one of 'rmse'; got 'accuracy'"):
        compared(LONG.rename(columns={"auc": "rmse"}), metric="accuracy")
    for column in ("score", "value", "test_auc"):
        assert (
            compared(LONG.rename(columns={"auc": column}), metric="ROC AUC").metric
            == "ROC AUC"
        )


def test_numeric_and_missing_model_names():
    result = compared(LONG.assign(model=LONG.model.map({"a": 0.1, "b": 0.5})))
    assert (result.names, result.pairs[0].p_value) == (("0.1", "0.5"), PAIRS[0].p_value)
    with pytest.raises(ValueError, match="names no model"):
        compared(LONG.assign(model=np.nan))


STACKED = pd.concat([LONG.assign(split="train", auc=0.99), LONG.assign(split="test")])
MLFLOW = LONG.set_axis(["params.fold", "params.model", "metrics.auc_mean"], axis=1)


@pytest.mark.parametrize(
    "table",
    [
        MLFLOW.assign(**{"metrics.auc_sd": LONG.auc / 50}).iloc[:, ::-1],
        STACKED,
        STACKED.pivot(
            index=["split", "fold"], columns="model", values="auc"
        ).reset_index(),
        LONG.assign(seconds=LONG.auc * 9).iloc[:, ::-1],
        LONG.assign(**{"Train accuracy": 1 - LONG.auc}).iloc[:, ::-1],
        LONG.assign(version=["0.5.1", "2.6"] * 6).iloc[:, ::-1],
        LONG.assign(epochs=range(20, 32)).iloc[:, ::-1],
        WIDE.assign(a_std=WIDE.b / 40),
    ],
)
def test_only_the_test_scores_are_judged(table):
    assert compared(table).pairs == PAIRS


def test_a_time_is_judged_on_request():
    result = compared(LONG.assign(seconds=LONG.auc * 9), metric="seconds")
    assert (result.best, result.metrics) == ("b", ("seconds", "auc"))


def test_a_column_may_name_the_metric():
    table = LONG.rename(columns={"auc": "value"}).assign(metric="rmse")
    assert (compared(table).metric, compared(table).best) == ("rmse", "b")
    both = pd.concat([table, table.assign(metric="r2")])
    assert compared(both, metric="r2").pairs == PAIRS
    assert compared(WIDE.assign(metric="rmse")).best == "b"


@pytest.mark.parametrize(
    "name", ["mlogloss", "merror", "l2", "cross_entropy", "testRMSE", "RMSEP"]
)
def test_losses_are_minimised(name):
    assert compared(WIDE, metric=name).best == "b"


@pytest.mark.parametrize(
    "form",
    [
        "**{}**",
        "{}†",
        "{}%",
        "{} ± 0.02",
        "{}(0.5)",
        r"\textbf{{{}}}",
        r"${}\pm 1.2$",
        "{} [70, 90]",
    ],
)
def test_cells_from_papers(form):
    table = (100 * BENCHMARK).round(1)
    printed = table.assign(forest=table.forest.map(form.format))
    assert list(compare_datasets(printed, metric="AUC").scores["forest"]) == list(
        table.forest
    )


@pytest.mark.parametrize(
    "rows",
    [
        {"Geo. mean": np.exp(np.log(BENCHMARK).mean())},
        {"Avg. MAE": BENCHMARK.mean()},
        {"1st Count": [7, 2, 0]},
        {"p-value": [np.nan, 0.039, 0.004]},
    ],
)
def test_summary_rows_are_known_by_their_labels(rows):
    for form in with_rows(rows):
        assert compare_datasets(form, metric="AUC").pairs == RANKED.pairs


def with_rows(rows):
    table = BENCHMARK.copy()
    for label, values in rows.items():
        table.loc[label] = np.round(values, 3)
    long = table.rename_axis("dataset").reset_index().melt("dataset", var_name="model")
    return table, through_csv(table), long


@pytest.mark.parametrize(
    "rows",
    [
        {"Moyenne": BENCHMARK.mean(), "Écart type": BENCHMARK.std()},
        {"Siege": [7, 2, 0], "Signifikanz": [np.nan, 0.039, 0.004]},
        {"ALL": BENCHMARK.mean(), "Rang": BENCHMARK.rank(axis=1).mean()},
    ],
)
def test_values_only_question_a_row(rows):
    for form in with_rows(rows):
        with pytest.raises(
            ValueError, match=f"row '{next(iter(rows))}' looks"
        ) as caught:
            compare_datasets(form, metric="AUC")
        advised = literal_eval(re.search(r"columns=(\{.*\})", str(caught.value))[1])
        with pytest.warns(ComparisonWarning, match="was taken for a data set|failed"):
            kept = compare_datasets(form.fillna(0.5), metric="AUC", columns=advised)
        assert len(kept.datasets) == 11


def test_data_sets_that_are_named_like_summaries_are_kept():
    table = BENCHMARK.rename({"iris": "SE", "vowel": "SD", "zoo": "ALL"})
    assert compare_datasets(table, metric="AUC").pairs == RANKED.pairs


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (np.linspace(1.5, 30.5, 9), "far off the scale"),
        ("OOM", "only failures"),
    ],
)
def test_a_column_that_may_or_may_not_be_a_model_warns(column, message):
    with pytest.warns(ComparisonWarning, match=message):
        compare_datasets(BENCHMARK.assign(other=column), metric="AUC")


def test_a_wrong_separator_and_folds_that_do_not_match():
    with pytest.raises(ValueError, match="sep=';'"):
        compared(through_csv(LONG, sep=";"))
    with pytest.raises(ValueError, match="'a' lacks 6; 'b' lacks 0"):
        compared(LONG.assign(fold=LONG.fold + (LONG.model == "b")))


NAMES = [
    *NASTY_NAMES,
    "0.1",
    "0.5",
    "1",
    "2",
    "1e-3",
    "mean",
    "fold",
    "score",
    "name",
    "auc",
    "train",
    "test",
    "SD",
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(NAMES), min_size=2, max_size=4, unique=True),
    st.sampled_from(["long", "pivoted", "melted"]),
    st.sampled_from([{}, {"host": "x"}, {"notes": np.nan}, {"n_jobs": 4}]),
    st.tuples(*[st.booleans()] * 3),
    st.integers(0, 99),
)
def test_our_own_tables_read_back(names, shape, extra, flags, seed):
    over_data_sets, is_greater, via_file = flags
    scores = random_scores(
        dict(zip(names, [0.8, 0.81, 0.7, 0.82], strict=False)), 9, seed=seed
    )
    read, key = (compare_datasets, "dataset") if over_data_sets else (compared, "split")
    written = read(scores, greater_is_better=is_greater, columns={"score": names})
    # In a wide table, these names are questioned.
    assume(shape != "pivoted" or {"train", "SD"}.isdisjoint(names))
    table, options = written.to_frame("scores"), {"greater_is_better": is_greater}
    if shape != "long":
        table = table.pivot(index=key, columns="name", values="score")
    elif not (is_greater and over_data_sets):
        options = {}
    if shape == "melted":
        table = table.melt(ignore_index=False, value_name="value").reset_index()
    table = table.assign(**extra).sample(frac=1, random_state=seed)
    table = table.sample(frac=1, axis=1, random_state=seed)
    if via_file:
        table = through_csv(table, index=shape == "pivoted")
    found = read(table, **options)
    assert len(found.names) == len(names)
    assert sorted(p.p_adjusted for p in found.pairs) == approx(
        sorted(p.p_adjusted for p in written.pairs)
    )
    assert sorted(found.scores[found.best]) == approx(
        sorted(written.scores[written.best])
    )


@pytest.mark.parametrize(
    "table",
    [
        LONG.assign(objective="logloss"),
        LONG.assign(metric="euclidean"),
        WIDE.assign(criterion="mse"),
        LONG.assign(run_id=[f"x{i}" for i in range(12)]),
        LONG.assign(latency_ms=LONG.auc * 9).iloc[:, ::-1],
        STACKED.replace({"train": "train_score", "test": "oof"}),
    ],
)
def test_settings_and_ids_change_nothing(table):
    assert compared(table).pairs == PAIRS


def test_named_roles_pair_series_by_label():
    series = {"a": WIDE.a, "b": WIDE.b[::-1]}
    assert compared(series, columns={"score": ["a", "b"]}).pairs == PAIRS


@pytest.mark.filterwarnings("ignore:With only")
@pytest.mark.parametrize(
    "columns",
    [
        [
            [0.6, 0.9, 0.7, 0.8, 0.6, 0.7],
            [0.6, 0.9, 0.8, 0.9, 0.6, 0.8],
            [0.5, 0.9, 0.7, 0.8, 0.7, 0.7],
        ],
        [[0.81, 0.9, 0.7, 0.85, 0.8, 0.15], [0.82, 0.93, 0.75, 0.86, 0.8, 0.16]],
    ],
)
def test_a_middling_or_a_hard_last_data_set_is_kept(columns):
    table = pd.DataFrame(np.transpose(columns), BENCHMARK.index[:6])
    assert len(compare_datasets(table, metric="AUC").datasets) == 6


@pytest.mark.parametrize("cell", ["85.7a", "**85.7** (ours)"])
def test_a_model_with_unreadable_cells_is_not_dropped(cell):
    with pytest.raises(ValueError, match="must hold real numbers"):
        compare_datasets(BENCHMARK.assign(ours=cell), metric="AUC")
