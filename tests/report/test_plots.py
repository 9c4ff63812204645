import numpy as np
import pytest
from numpy.testing import assert_allclose

from foldwise import compare_predictions

from optional import plt
from support import NASTY_NAMES, X, chain_scores, compared, random_scores, y

KINDS = ["differences", "means", "scores", "matrix", "posterior"]


@pytest.mark.parametrize("kind", KINDS)
def test_draws_on_the_given_axes_and_changes_nothing_else(kind, monkeypatch):
    figure, ax = plt.subplots()
    monkeypatch.delattr(plt, "show")
    style = dict(plt.rcParams)
    assert compared(chain_scores()).plot(kind, ax) is ax
    assert ax.has_data()
    assert (plt.get_fignums(), figure.axes) == ([figure.number], [ax])
    assert dict(plt.rcParams) == style


def test_differences_are_the_records():
    result = compared(chain_scores())
    bars = [line.get_xdata() for line in result.plot().lines[1::2]]
    assert_allclose(bars, [(model.gap_low, model.gap_high) for model in result.ranking])


def test_scores_have_a_line_per_split():
    *splits, means = compared(chain_scores()).plot("scores").lines
    expected = np.array(list(chain_scores().values()))
    assert_allclose([line.get_xdata() for line in splits], expected.T)
    assert_allclose(means.get_xdata(), [0.824, 0.812, 0.8])


@pytest.mark.parametrize(("reference", "n_cells"), [(None, 6), ("C", 4)])
def test_the_matrix_marks_the_winners_of_the_tested_pairs(reference, n_cells):
    cells = compared(chain_scores(), reference=reference).plot("matrix").texts
    arrows = {
        c.get_position(): c.get_text()[0] for c in cells if c.get_text()[0] in "▲▼"
    }
    assert (len(cells), arrows) == (n_cells, {(2, 0): "▲", (0, 2): "▼"})


@pytest.mark.parametrize("greater_is_better", [True, False])
def test_posterior_areas_are_the_probabilities(greater_is_better):
    result = compared(chain_scores(), greater_is_better=greater_is_better)
    chances = result.probabilities("A", "B", rope=0.005)
    regions = result.plot("posterior", pair=("A", "B"), rope=0.005).collections
    assert len(regions) == 3
    for region in regions:
        x, y = region.get_paths()[0].vertices.T
        area = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
        assert area == pytest.approx(
            getattr(chances, region.get_label().split(":")[0]), abs=1e-3
        )
    with pytest.raises(ValueError, match="'posterior' only"):
        result.plot(rope=0.1)


@pytest.mark.parametrize("kind", KINDS[:4])
def test_more_than_thirty_models_are_truncated_with_a_note(kind):
    ax = compared(random_scores(np.linspace(1, 0, 45)), reference="m44").plot(kind)
    assert len(ax.get_yticks()) == 30
    assert ax.get_yticklabels()[-1].get_text().startswith("m44")
    assert "30 of 45 models" in ax.get_xlabel()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Glyph .* missing")
@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text(kind):
    scores = random_scores(dict.fromkeys(NASTY_NAMES, 0.8))
    ax = compared(
        scores, metric=r"$\frac$", greater_is_better=True, reference="50%_$x$"
    ).plot(kind)
    ax.figure.canvas.draw()  # Read as mathematics, these names would raise here.
    texts = " ".join(t.get_text() for t in (ax.title, *ax.get_yticklabels()))
    assert "50%_$x$" in texts
    assert kind == "posterior" or all(
        name in texts for name in ("_first", "two\\nlines")
    )


@pytest.mark.parametrize("kind", KINDS)
def test_identical_scores(kind):
    ax = compared({"a": [1, 1], "b": [1, 1]}).plot(kind)
    ax.figure.canvas.draw()
    assert np.isfinite(ax.get_xlim()).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_method_can_be_left_out(kind):
    result = compared(chain_scores())
    with_it, without = (
        result.plot(kind, caption=c).get_xlabel() for c in (True, False)
    )
    assert len(without) < len(with_it)
    assert "test" not in without


def test_a_large_matrix_shows_differences_and_no_wall_of_ones():
    result = compared(random_scores([0.8] * 30))
    ax = result.plot("matrix")
    assert not ax.texts
    assert "None of these pairs differs significantly" in ax.get_xlabel()
    means = np.array([model.mean for model in result.ranking])
    assert_allclose(
        ax.images[0].get_array()[0, 1:], (means[0] - means[1:]) / np.ptp(means)
    )


@pytest.mark.filterwarnings("ignore:The scores of")
def test_own_scores_are_drawn_with_their_intervals():
    result = compare_predictions({"a": X[:, 0], "b": X[:, 1]}, y, scoring="roc_auc")
    own = [result.interval(model.name) for model in result.ranking]
    for kind in ("means", "scores"):
        bars = [line.get_xdata() for line in result.plot(kind).lines[::2]]
        assert_allclose(bars, [(interval.ci_low, interval.ci_high) for interval in own])


def test_no_text_of_ours_is_given_to_tex():
    with plt.rc_context({"text.usetex": True}):
        ax = compared(chain_scores()).plot("posterior")
    texts = [*ax.get_legend().get_texts(), ax.title, ax.xaxis.label]
    assert not any(text.get_usetex() for text in texts)
