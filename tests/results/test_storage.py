import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import Pipeline

from foldwise import Comparison, compare_estimators, compare_search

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


def reports(result):
    tables = [result.to_latex(kind) for kind in ("ranking", "pairs", "scores")]
    return [str(result), result._repr_html_(), result.summary(), *tables]


@pytest.mark.parametrize("make", [with_failures, from_search, from_scores])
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
            lambda text: text.replace('"format_version": 1', '"format_version": 2'),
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
