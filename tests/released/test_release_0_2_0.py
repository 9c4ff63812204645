"""Programs for 0.2.0 keep their numbers, and what they stored still opens."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
from pytest import approx
from sklearn.naive_bayes import GaussianNB

from foldwise import Comparison, DatasetComparison

from released import program_0_2_0 as program

FIXTURES = Path(__file__).parent / "v0_2_0"
EXPECTED = json.loads((FIXTURES / "numbers.json").read_text())


def close_to(expected):
    # The fixtures come from SciPy 1.11, whose quantiles of t have about nine digits.
    return {
        path: approx(value, rel=1e-6, abs=1e-9) if isinstance(value, float) else value
        for path, value in expected.items()
    }


def test_the_program_gives_the_same_numbers():
    found = program.results()[1]
    # A frame may gain columns, after those that it had.
    added = {path for path in found.keys() - EXPECTED if path.startswith("/frames")}
    assert {k: v for k, v in found.items() if k not in added} == close_to(EXPECTED)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.filterwarnings("ignore:numpy.core:DeprecationWarning")
def test_pickles_open_whole_and_can_be_pickled_again():
    found = pickle.loads((FIXTURES / "objects.pickle").read_bytes())
    expected = {k: v for k, v in EXPECTED.items() if not k.startswith("/frames")}
    for objects in (found, pickle.loads(pickle.dumps(found))):
        assert dict(program.numbers(objects)) == close_to(expected)
        assert "in foldwise 0.2.0" in objects["raced"].summary()
        assert program.frames(objects)["wilcoxon ranking"][:2] == ["name", "mean_rank"]
    refitted = found["search"].fit(program.X, program.y)
    assert refitted.best_index_ == EXPECTED["/search/best_index_"]


def test_cache_entries_are_served_with_and_without_scores_per_row(monkeypatch):
    shutil.copytree(FIXTURES / "cache", "cache")
    expected = dict(program.numbers(program.cached_runs(None)))
    monkeypatch.setattr(GaussianNB, "_partial_fit", None)  # A fit would now fail.
    assert dict(program.numbers(program.cached_runs("cache"))) == close_to(expected)


def test_a_saved_comparison_on_one_test_set():
    result = Comparison.load(FIXTURES / "comparison-v2.json")
    # McNemar's test of 18 against 33 disagreements.
    assert (result.pairs[0].p_value, result.margin) == (approx(0.03569, abs=5e-6), 0.02)


def test_a_saved_comparison_over_data_sets():
    (pair,) = DatasetComparison.load(FIXTURES / "datasets-v2.json").pairs
    assert (pair.wins, pair.p_value) == (6, 2 / 2**6)
