"""Files of format version 2 keep opening."""

from pathlib import Path

from pytest import approx

from foldwise import Comparison, DatasetComparison

FIXTURES = Path(__file__).parent / "v0_2_0"


def test_a_comparison_on_one_test_set():
    result = Comparison.load(FIXTURES / "comparison-v2.json")
    # McNemar's test of 18 against 33 disagreements.
    assert (result.pairs[0].p_value, result.margin) == (approx(0.03569, abs=5e-6), 0.02)


def test_a_comparison_over_data_sets():
    (pair,) = DatasetComparison.load(FIXTURES / "datasets-v2.json").pairs
    assert (pair.wins, pair.p_value) == (6, 2 / 2**6)
