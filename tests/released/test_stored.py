"""What any release stored still opens, with its scores and its raw p-values."""

import pickle
import shutil

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    log_loss,
    make_scorer,
    roc_auc_score,
)

from foldwise import (
    Breakdown,
    Comparison,
    DatasetComparison,
    Pair,
    Pairs,
    compare_predictions,
)

from agreement import assert_one_answer
from optional import assert_frame_equal, pd
from released import program_0_1_0, program_0_2_0, program_0_3_0
from released.fixtures import (
    PROGRAMS,
    close_to,
    expected_numbers,
    folder_of,
    result_at,
    without_verdicts,
)

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.filterwarnings("ignore:numpy.core:DeprecationWarning"),
]


def unpickled(release):
    return pickle.loads((folder_of(release) / "objects.pickle").read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("release", PROGRAMS)
def test_pickles_open_whole_and_can_be_pickled_again(release):
    found, expected = unpickled(release), expected_numbers(release)
    expected = {k: v for k, v in expected.items() if result_at(k) != "frames"}
    for objects in (found, pickle.loads(pickle.dumps(found))):
        numbers = dict(PROGRAMS[release].numbers(objects))
        if release == "0.2.0":  # This scorer fits anew, with the current by-row test.
            assert numbers["/scorer"] == approx(expected["/scorer"], rel=0.1)
            numbers["/scorer"] = expected["/scorer"]
        assert without_verdicts(numbers) == close_to(without_verdicts(expected))
        # A record on its own is not judged again, so it keeps its verdict too.
        records = [
            k for k, v in objects.items() if isinstance(v, Pair | Pairs | Breakdown)
        ]
        kept = {k: v for k, v in expected.items() if result_at(k) in records}
        assert {path: numbers[path] for path in kept} == close_to(kept)
        for result in objects.values():
            assert repr(result)
            if isinstance(result, Comparison):
                assert f"in foldwise {release}" in result.summary()


@pytest.mark.slow
def test_unpickled_results_make_their_reports_and_searches_fit_again():
    found = unpickled("0.1.0")
    assert found["ranking"][0].fit_time == found["searched"].ranking[0].fit_time
    found = unpickled("0.2.0")
    assert program_0_2_0.frames(found)["wilcoxon ranking"][:2] == ["name", "mean_rank"]
    best = found["search"].best_index_
    assert found["search"].fit(program_0_2_0.X, program_0_2_0.y).best_index_ == best
    columns = program_0_3_0.frames(unpickled("0.3.0"))
    assert columns["effects varies"] == ["variable", "p_adjusted"]


@pytest.mark.parametrize(
    ("release", "name"),
    [(r, name) for r in ("0.3.0", "0.4.0", "0.5.0") for name in PROGRAMS[r].SAVED],
)
def test_a_file_keeps_its_numbers_when_it_is_saved_again(release, name):
    expected = expected_numbers(release)
    expected = {k: v for k, v in expected.items() if result_at(k) == name}
    (path,) = folder_of(release).glob(f"{name}-v*.json")
    loaded = Comparison.load(path)
    loaded.save("again.json")
    for result in (loaded, Comparison.load("again.json")):
        numbers = without_verdicts(dict(PROGRAMS[release].numbers({name: result})))
        assert numbers == close_to(without_verdicts(expected))
        assert_one_answer(result)


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize(
    ("name", "scoring", "source"),
    [("chances", "roc_auc", "default"), ("labels", "f1", "pooled")],
)
def test_the_stored_predictions_of_0_5_0_read_back(name, scoring, source):
    frame = pd.read_csv(folder_of("0.5.0") / f"{name}.csv")
    result = PROGRAMS["0.5.0"].read_back(frame, scoring)
    for model in result.names:
        metric = {"roc_auc": roc_auc_score, "f1": f1_score}[scoring]
        expected = [metric(own["y"], own[model]) for _, own in frame.groupby("fold")]
        assert result.scores[model] == approx(expected)
    assert result.best == unpickled("0.5.0")[source].best


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_unpickled_predictions_keep_their_design():
    found, program = unpickled("0.5.0"), PROGRAMS["0.5.0"]
    blend = program.blended(found["chances"], "roc_auc")
    assert blend.pairs[0].p_value == approx(found["blend"].pairs[0].p_value)
    assert program.blended(found["forecasts"], "neg_brier_score").method == "by-row"
    assert program.blended(found["test set"], "roc_auc").method == "delong"
    for name in program.STORED:
        stored = pd.read_csv(folder_of("0.5.0") / f"{name}.csv")
        frame = found[name].to_frame().reset_index(drop=True)
        frame = frame.rename(columns=lambda label: label.removesuffix(": well"))
        assert_frame_equal(frame[stored.columns], stored, check_dtype=False)


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_the_pickled_predictions_of_a_test_set_with_dates_open():
    # 0.5.0 wrote this from two models' predictions for np.sin(range(40)), by the day.
    held = pickle.loads((folder_of("0.5.0") / "dated.pickle").read_bytes())
    assert held.y == approx(np.sin(range(40)))
    for opened in (held, pickle.loads(again := pickle.dumps(held))):
        result = compare_predictions(opened, opened.y, scoring="r2")
        assert "widened by a test in time" in " ".join(str(result).split())
    assert b"foldwise._" not in again


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_the_stored_probabilities_of_0_5_0_are_not_read_for_the_wrong_class():
    frame = pd.read_csv(folder_of("0.5.0") / "chances.csv")
    scorer = make_scorer(
        average_precision_score, response_method="predict_proba", pos_label="sick"
    )
    with pytest.raises(ValueError, match="may be for 'well'"):
        PROGRAMS["0.5.0"].read_back(frame, scorer)
    both = {m: {"sick": 1 - frame[m], "well": frame[m]} for m in ("0.1", "0.001")}
    design = {"folds": frame["fold"], "rows": frame["row"]}
    result = compare_predictions(both, frame["y"], scoring=scorer, **design)
    first = frame[frame["fold"] == 0]
    expected = average_precision_score(first["y"] == "sick", 1 - first["0.1"])
    assert result.scores["0.1"][0] == approx(expected)


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_the_stored_probabilities_of_three_classes_read_back():
    frame = pd.read_csv(folder_of("0.5.0") / "wines.csv")
    design = {"folds": frame.pop("fold"), "rows": frame.pop("row")}
    truth, first = frame.pop("y"), design["folds"] == 0
    result = compare_predictions(frame, truth, scoring="neg_log_loss", **design)
    expected = log_loss(truth[first], frame.filter(like="0.1: ")[first])
    assert result.scores["0.1"][0] == approx(-expected)


def test_a_file_of_version_2_on_one_test_set():
    result = Comparison.load(folder_of("0.2.0") / "comparison-v2.json")
    # McNemar's test of 18 against 33 disagreements.
    assert (result.pairs[0].p_value, result.margin) == (approx(0.03569, abs=5e-6), 0.02)


def test_files_over_data_sets():
    (pair,) = DatasetComparison.load(folder_of("0.2.0") / "datasets-v2.json").pairs
    assert (pair.wins, pair.p_value) == (6, 2 / 2**6)
    for release in ("0.3.0", "0.4.0", "0.5.0"):
        (path,) = folder_of(release).glob("datasets-v*.json")
        pair = DatasetComparison.load(path).pair("a", "c")
        assert (pair.wins, pair.p_value) == (8, 2 / 2**8)


def test_the_entries_of_0_1_0_are_misses():
    shutil.copytree(folder_of("0.1.0") / "cache", "cache")
    assert (
        program_0_1_0.cached_run("cache").pairs == program_0_1_0.cached_run(None).pairs
    )


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize("options", program_0_2_0.CACHED)
def test_a_cache_of_0_2_0_gives_the_current_results(options):
    # Its entries for precision lack the predicted classes, which the test needs.
    shutil.copytree(folder_of("0.2.0") / "cache", "cache")
    cached, fresh = (program_0_2_0.cached_run(f, **options) for f in ("cache", None))
    assert cached.pairs[0].p_value == approx(fresh.pairs[0].p_value)
    assert cached.notes == fresh.notes
