"""The table of several searches, and the parameters in a search's tables."""

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.tree import DecisionTreeClassifier

from foldwise import compare_search

from support import X, compared, random_scores, y


@pytest.fixture(scope="module")
def searches():
    cv = ShuffleSplit(15, test_size=0.2, random_state=0)
    grids = {
        "linear": (RidgeClassifier(), {"alpha": [1e6, 1]}),
        "tree": (DecisionTreeClassifier(random_state=0), {"max_depth": [3, 5, 8]}),
        "<b>guess": (DummyClassifier(), {"strategy": ["prior", "most_frequent"]}),
    }
    return {name: GridSearchCV(*own, cv=cv).fit(X, y) for name, own in grids.items()}


def saved_results(params, scores):
    columns = {
        f"split{i}_test_score": own for i, own in enumerate(np.transpose(scores))
    }
    return compare_search({"params": params, **columns}, n_train=80, n_test=20)


def test_each_search_has_one_row(searches):
    result = compare_search(searches, X, y)
    frame = result.to_frame("searches").set_index("search")
    ranking = result.to_frame().set_index("name")
    assert frame["score"].to_dict() == pytest.approx(
        {name: search.best_score_ for name, search in searches.items()}
    )
    assert frame["score"].is_monotonic_decreasing
    assert (
        frame.loc["tree", "param_max_depth"]
        == searches["tree"].best_params_["max_depth"]
    )
    assert frame["n_candidates"].to_dict() == {"linear": 2, "tree": 3, "<b>guess": 2}
    assert frame["n_contenders"].sum() == len(result.contenders)
    assert frame.loc["<b>guess", ["n_contenders", "verdict"]].tolist() == [0, "worse"]
    shared = ["difference", "difference_low", "difference_high", "verdict"]
    assert (
        frame[shared].values == ranking.loc[frame["best_candidate"], shared].values
    ).all()
    for text in (
        str(result),
        result.to_markdown("searches"),
        result.to_latex("searches"),
    ):
        assert "0 of 2" in text.replace("$", "")
        assert "alpha=1" in text.replace("$", "")
    assert "<b>guess" not in result._repr_html_() + result.to_markdown("searches")


def test_a_search_stands_while_any_of_its_candidates_does():
    noise = np.tile([1, -1], 10)
    scores = [0.8 + 0.01 * noise, 0.79 + 0.0101 * noise, 0.78 + 0.2 * noise]
    params = [{"search": s, "C": c} for s, c in [("a", 1), ("b", 1), ("b", 2)]]
    result = saved_results(params, scores)
    assert result.to_frame("searches")["verdict"].tolist() == [
        "best",
        "another could be best",
    ]
    assert "No search is ruled out." in " ".join(str(result).split())


def test_other_results_have_no_searches():
    with pytest.raises(ValueError, match="compare_search"):
        compared(random_scores([0.8, 0.7])).to_frame("searches")


def test_each_parameter_has_a_column(searches):
    heading = compare_search(searches, X, y).to_markdown().splitlines()[0]
    assert heading.replace("\\", "").startswith(
        "| search | alpha | max_depth | strategy |"
    )


@pytest.mark.parametrize("width", [12, 20])
def test_the_printout_tells_its_rows_apart(width):
    # Three long parameters move together, and only the short one splits their ties.
    params = [
        {**{key * width: key * width + str(i // 2) for key in "abc"}, "z": i % 2}
        for i in range(5)
    ]
    scores = list(random_scores(np.linspace(0.8, 0.7, 5)).values())
    text = str(saved_results(params, scores))
    table = text[text.index("a" * width) : text.index("Not shown")]
    assert "z" in table
    assert "a" * width + "2" in table
