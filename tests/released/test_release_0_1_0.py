"""Programs for 0.1.0 keep their numbers, and what they stored still opens."""

import json
import pickle
import shutil
from pathlib import Path

import pytest
from sklearn.naive_bayes import GaussianNB

from released import program_0_1_0 as program

FIXTURES = Path(__file__).parent / "v0_1_0"
EXPECTED = json.loads((FIXTURES / "numbers.json").read_text())


def close_to(expected):
    return {
        path: pytest.approx(value, rel=1e-7) if isinstance(value, float) else value
        for path, value in expected.items()
    }


def test_the_program_gives_the_same_numbers():
    assert program.results()[1] == close_to(EXPECTED)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.filterwarnings("ignore:numpy.core:DeprecationWarning")
def test_pickles_open_whole_and_can_be_pickled_again():
    found = pickle.loads((FIXTURES / "objects.pickle").read_bytes())
    expected = {k: v for k, v in EXPECTED.items() if not k.startswith("/frames")}
    for objects in (found, pickle.loads(pickle.dumps(found))):
        read = dict(program.numbers(objects))
        assert read == close_to(expected)
        assert "in foldwise 0.1.0" in objects["run"].summary()
        assert "Tukey" in repr(objects["tukey"])
        assert "ANOVA" in repr(objects["anova"])
        assert objects["ranking"][0].fit_time == objects["searched"].ranking[0].fit_time


def test_cache_entries_are_served(monkeypatch):
    shutil.copytree(FIXTURES / "cache", "cache")
    expected = program.cached_run(None)
    monkeypatch.setattr(GaussianNB, "_partial_fit", None)  # A fit would now fail.
    served = program.cached_run("cache")
    for name, scores in expected.scores.items():
        assert served.scores[name] == pytest.approx(scores)
