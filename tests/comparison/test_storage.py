import copy
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from foldwise import (
    Comparison,
    Pair,
    compare_estimators,
    compare_items,
    compare_predictions,
    compare_search,
)

from support import (
    CV,
    NASTY_NAMES,
    Probe,
    X,
    assert_same_scores,
    classifiers,
    compared,
    random_scores,
    y,
)

VERSION_1 = Path(__file__).parents[1] / "released" / "v0_1_0" / "comparison-v1.json"


def with_failures():
    models = classifiers() | {"broken": Probe(fails=True)}
    return compare_estimators(
        models, X, y, cv=CV, scoring=["f1", "roc_auc"]
    ).for_metric("roc_auc")


def from_search():
    grid = {
        "nb": [GaussianNB()],
        "nb__var_smoothing": np.array([1e-9, 1]),
        "nb__priors": [None, [0.9, 0.1], (0.3, 0.7)],
    }
    return compare_search(
        GridSearchCV(Pipeline([("nb", GaussianNB())]), grid).fit(X, y)
    )


def from_scores():
    scores = {
        n: v.astype(np.float32)
        for n, v in random_scores(dict.fromkeys(NASTY_NAMES, 1)).items()
    }
    scores["a|b"][3] = -np.inf
    return compared(
        scores,
        greater_is_better=False,
        reference="_first",
        alternative="less",
        adjust="max-t",
    )


def raced_by_row():
    models = {str(s): Probe(smoothing=s) for s in (0.01, 0.1, 0.3, 1, 3, 9, 99)}
    options = {"method": "by-row", "race": True, "margin": 0.001}
    return compare_estimators(models, X, y, scoring="neg_log_loss", **options).as_loss()


def on_one_test_set():
    predictions = {str(i): X[:, i] for i in range(3)}
    return compare_predictions(
        predictions, y, scoring="roc_auc", groups=np.arange(150) % 41
    )


def reports(result):
    tables = [result.to_latex(kind) for kind in ("ranking", "pairs", "scores")]
    return [str(result), result._repr_html_(), result.summary(), *tables]


@pytest.mark.parametrize(
    "make", [with_failures, from_search, from_scores, raced_by_row, on_one_test_set]
)
def test_round_trip(make, recwarn):
    result = make()
    recwarn.clear()
    result.save("first.json")
    loaded = Comparison.load("first.json")
    assert not recwarn
    assert_same_scores(loaded, result)
    assert (loaded.pairs, loaded.failures, loaded.notes) == (
        result.pairs,
        result.failures,
        result.notes,
    )
    assert reports(loaded) == reports(result)
    loaded.save("second.json")
    assert Path("first.json").read_text() == Path("second.json").read_text()
    json.loads(Path("first.json").read_text(), parse_constant=pytest.fail)


def test_parameters_that_json_cannot_hold_become_their_repr():
    from_search().save("search.json")
    params = [
        model.candidate_params for model in Comparison.load("search.json").ranking
    ]
    assert {
        "nb": "GaussianNB()",
        "nb__priors": [0.9, 0.1],
        "nb__var_smoothing": 1.0,
    } in params
    assert {
        p["nb__priors"] for p in params if not isinstance(p["nb__priors"], list)
    } == {None, "(0.3, 0.7)"}


def test_version_1_still_opens():
    result = Comparison.load(VERSION_1)
    assert (result.names, result.metrics) == (
        ("max_depth=1", "max_depth=3"),
        ("auc", "acc"),
    )
    assert list(result.failures) == ["max_depth=-1"]
    assert (result.reference, result.alpha, result.r_bar) == ("max_depth=1", 0.1, 0.25)
    # The first reference case of the t-test: differences of 0.01 to 0.05.
    assert result.pairs[0].p_value == pytest.approx(0.0237, abs=5e-5)
    assert result.ranking[0].candidate_params == {"max_depth": 3}
    assert result.ranking[0].fit_time == 0.002
    assert "ShuffleSplit, seed 7" in result.summary()
    assert result.notes == tuple(json.loads(VERSION_1.read_text())["notes"])


def test_a_failed_save_leaves_the_old_file(monkeypatch):
    Path("result.json").write_text("old")

    def write_half(path, text, encoding):
        path.write_bytes(text[:50].encode())
        raise OSError("disk full")

    monkeypatch.setattr(Path, "write_text", write_half)
    with pytest.raises(OSError, match="disk full"):
        Comparison.load(VERSION_1).save("result.json")
    assert [(p.name, p.read_text()) for p in Path().iterdir()] == [
        ("result.json", "old")
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:-40], "damaged"),
        (lambda text: "", "not valid JSON"),
        (lambda text: "[1]", "not a saved foldwise comparison"),
        (lambda text: text.replace("null", "NaN"), "NaN is not a JSON number"),
        (
            lambda text: text.replace('"format_version": 1', '"format_version": 99'),
            "Upgrade foldwise",
        ),
        (lambda text: text.replace("[80, ", "[40, "), "disagree"),
        (lambda text: text.replace("[0.81, ", "["), "4 items, not 5"),
        (lambda text: text.replace("[0.81, ", '["0.81", '), "wrong type"),
    ],
)
def test_bad_files(change, message):
    Path("bad.json").write_text(change(VERSION_1.read_text()))
    with pytest.raises(ValueError, match=message):
        Comparison.load("bad.json")


@pytest.mark.parametrize(
    "key", sorted(json.loads(VERSION_1.read_text()).keys() - {"notes", "failures"})
)
def test_every_entry_is_checked(key):
    document = json.loads(VERSION_1.read_text())
    missing = {name: value for name, value in document.items() if name != key}
    for damaged in (
        missing,
        *(missing | {key: junk} for junk in ("junk", [[]], {"a": 1}, -3)),
    ):
        Path("bad.json").write_text(json.dumps(damaged))
        with pytest.raises(ValueError, match=r"bad\.json is (damaged|not a saved)"):
            Comparison.load("bad.json")


def test_an_infinite_parameter_survives_in_both_versions():
    search = GridSearchCV(
        DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2]}, cv=CV
    )
    results = search.fit(X, y).cv_results_
    results["params"] = [{"C": np.inf, "norm": "nan"}, {"C": 1.0, "norm": "nan"}]
    compare_search(results, n_train=105, n_test=45).save("new.json")
    loaded = Comparison.load("new.json")
    assert loaded.simplest("C", margin=1) == "C=1"
    assert {"C": np.inf, "norm": "nan"} in [m.candidate_params for m in loaded.ranking]
    old = VERSION_1.read_text().replace('{"max_depth": 3}', '{"max_depth": "inf"}')
    Path("old.json").write_text(old)
    assert Comparison.load("old.json").simplest("max_depth", margin=1) == "max_depth=1"


def test_a_lambda_among_the_parameters_pickles_as_text():
    pipeline = Pipeline([("f", FunctionTransformer()), ("nb", GaussianNB())])
    grid = {"f__func": [lambda X: X[:, :2], np.tanh]}
    result = compare_search(GridSearchCV(pipeline, grid, cv=CV).fit(X, y))
    for ranking in (
        pickle.loads(pickle.dumps(result)).ranking,
        pickle.loads(pickle.dumps(result.ranking)),
    ):
        values = {m.name: m.candidate_params["f__func"] for m in ranking}
        assert values["func=tanh"] is np.tanh
        assert "<lambda>" in values["func=<lambda>"]


def test_pickles_name_the_package_and_their_fields():
    result = compared(random_scores([0.8, 0.9]))
    for value in (
        result,
        result.pairs,
        result.pairs[0],
        result.ranking,
        result.scores,
        result.tukey(),
        result.anova(),
    ):
        assert b"foldwise._" not in pickle.dumps(value)
    state = dict(reversed(result.pairs[0].__getstate__().items()), from_the_future=1)
    del state["p_equivalent"]
    pair = Pair.__new__(Pair)
    pair.__setstate__(state)
    assert pair == result.pairs[0]


def test_two_metrics_of_one_name_are_refused():
    Path("bad.json").write_text(
        VERSION_1.read_text().replace('"name": "acc"', '"name": "auc"')
    )
    with pytest.raises(ValueError, match="same name"):
        Comparison.load("bad.json")


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_saving_follows_a_link_and_keeps_the_mode():
    target, link = Path("private.json"), Path("link.json")
    target.touch(mode=0o600)
    link.symlink_to(target)
    Comparison.load(VERSION_1).save(link)
    assert link.is_symlink()
    assert target.stat().st_mode & 0o777 == 0o600
    assert Comparison.load(target).metric == "auc"


def test_a_huge_file_is_refused_unread(monkeypatch):
    with Path("huge").open("wb") as file:
        file.truncate(3 * 2**30)
    monkeypatch.setattr(Path, "read_bytes", None)
    with pytest.raises(ValueError, match="limit of 512 MB"):
        Comparison.load("huge")
    Path("huge").unlink()


def test_a_result_on_one_test_set_saves_no_choice_of_a_test_on_splits():
    scores = {"new": [1] * 90 + [0] * 10, "old": [1] * 75 + [0] * 25}
    compare_items(scores, metric="accuracy").save("result.json")
    saved = json.loads(Path("result.json").read_text())
    assert (saved["method"], saved["options"]["method"]) == ("mcnemar", "auto")


@pytest.mark.parametrize("copied", [copy.copy, copy.deepcopy])
def test_a_copy_of_the_scores_is_read_only(copied):
    scores = copied(compared(random_scores([0.8, 0.9])).scores)
    assert list(scores) == ["m0", "m1"]
    with pytest.raises(TypeError, match="read-only"):
        scores["m0"] = None
