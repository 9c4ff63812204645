"""Text, HTML, Markdown, LaTeX and frames say the same thing, and names stay text."""

import re
import shutil
import subprocess
import sys
import unicodedata
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.linalg import hadamard
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB

from foldwise import (
    ComparisonWarning,
    compare_datasets,
    compare_estimators,
    compare_predictions,
    compare_search,
)
from foldwise._display.cells import Digits, distinct_labels, p_text

from optional import MarkdownIt, pd
from support import (
    CV,
    GROUPS,
    NASTY_NAMES,
    X,
    chain_scores,
    classifiers,
    compared,
    random_scores,
    y,
)

NASTY = random_scores(
    dict(zip(NASTY_NAMES, np.linspace(0.9, 0.5, len(NASTY_NAMES)), strict=True))
)
SHOWN = [name.replace("\n", "\\n").replace("\x1b", "\\x1b") for name in NASTY_NAMES]
KINDS = ["ranking", "pairs", "scores"]


def html_rows(fragment):
    tree = ElementTree.fromstring(f"<root>{fragment.replace('<br>', ' ')}</root>")
    assert {node.tag for node in tree.iter()} <= {
        "root",
        "div",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    return [[cell.text or "" for cell in row] for row in tree.find(".//tbody")]


def markdown_rows(text):
    return html_rows(MarkdownIt().enable(["table", "strikethrough"]).render(text))


def verdicts(result):
    """Return the verdicts that each report gives the models, best first."""
    rows = html_rows(result._repr_html_())
    with_spread = markdown_rows(result.to_markdown())
    assert [row[:2] + row[3:] for row in with_spread] == rows
    text_rows = str(result).split("\n\n")[1].splitlines()[1:]
    latex = result.to_latex().split("\\midrule\n")[1].split("\\bottomrule")[0]
    for row, text in zip(rows, text_rows, strict=True):
        assert text.split() == " ".join(row).split()
    cells = latex.replace("$", "").replace(" \\\\", "").splitlines()
    assert [line.split(" & ") for line in cells] == with_spread
    assert [text.get_text() for text in result.plot().texts] == [
        row[-1] for row in rows
    ]
    return {row[0]: row[-1] for row in rows}


def words(result):
    return " ".join(str(result).split())


def test_a_ties_b_ties_c_and_a_beats_c():
    result = compared(chain_scores(), metric="accuracy")
    assert verdicts(result) == {"A": "best", "B": "could be best", "C": "worse"}
    assert [pair.winner for pair in result.pairs] == [None, "A", None]
    on_a = [row[-1] for row in markdown_rows(result.to_markdown("pairs"))]
    assert on_a == ["undecided", "better", "undecided"]
    first, *rest = str(result).splitlines()
    assert first == "A has the best accuracy, but B is too close to call. C is worse."
    assert rest[0] == "If A is not the best, it is behind by at most 0.006."
    assert len(rest) == 8
    assert (
        'than "C". There is no significant difference between "A" and "B"'
        in result.summary()
    )

    around_b = result.with_options(reference="B")
    assert verdicts(around_b) == {
        "A": "undecided",
        "B": "reference",
        "C": "undecided",
    }
    assert around_b.to_frame().verdict.tolist() == list(verdicts(around_b).values())
    assert around_b.to_frame().difference.tolist() == pytest.approx([0.012, 0, -0.012])
    assert "significantly" not in words(around_b) + around_b.summary()
    around_c = result.with_options(reference="C", alternative="greater")
    assert verdicts(around_c)["A"] == "better"
    assert '"A" is significantly better than "C"' in around_c.summary()


@pytest.mark.parametrize("greater_is_better", [True, False])
def test_a_one_sided_test_never_speaks_of_the_other_side(greater_is_better):
    result = compared(
        random_scores({"a": 1, "b": 2}),
        alternative="greater",
        greater_is_better=greater_is_better,
    )
    assert verdicts(result) == {"a": "not shown", "b": "reference"}
    assert (
        f"not shown to be {'better' if greater_is_better else 'worse'}"
        in result.summary()
    )
    assert "significantly" not in result.summary()
    assert "interval above" in result.summary()


def test_the_summary_is_complete():
    # The half-width is 2.0395 * 0.0527 * sqrt(32 / 31) * sqrt(1 / 32 + 1 / 4) = 0.0579.
    scores = {"a": 0.81 + 0.0527 * hadamard(32)[1], "b": np.full(32, 0.8)}
    summary = compared(scores).summary()
    for part in (
        "-0.068 to +0.048",
        "32 splits of 80 training and 20 test rows",
        "Nadeau and Bengio, 2003",
        "p = 0.727",
        "may still exist",
    ):
        assert part in summary
    assert "equal" not in summary


def test_identical_scores_are_not_called_equal_models():
    assert "may differ on other data" in compared({"a": [1, 2], "b": [1, 2]}).summary()


def test_several_metrics_share_one_anchor_and_one_order():
    result = compare_estimators(
        classifiers(), X, y, cv=CV, scoring=["accuracy", "roc_auc"]
    )
    assert "Only accuracy is judged; nothing adjusts" in words(result)
    table, (best, other) = result.to_frame("metrics"), (m.name for m in result.ranking)
    assert table.name.tolist() == [best, other] * 2
    pair = result.for_metric("roc_auc").pair(other, best)
    assert table.loc[3, ["difference", "ci_low", "ci_high"]].tolist() == pytest.approx(
        [pair.difference, pair.ci_low, pair.ci_high]
    )
    assert len(markdown_rows(result.to_markdown("metrics"))) == 4
    assert len(result.plot("metrics").figure.axes) == 2


@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
@pytest.mark.parametrize("options", [{}, {"margin": 1}, {"alternative": "less"}])
@pytest.mark.parametrize(("k", "most"), [(2, 9), (3, 11)])
def test_printouts_are_short(k, most, options):
    names = ["GradientBoostingRegressor", "LinearRegression", "RandomForestRegressor"]
    predictions = {name: X[:, i] for i, name in enumerate(names[:k])}
    options = options | ({"reference": names[1]} if options else {})
    result = compare_predictions(
        predictions, y, scoring="neg_mean_squared_error", groups=GROUPS, **options
    )
    assert len(str(result).split("\n\nCaution")[0].splitlines()) <= most


@pytest.mark.parametrize("n_parameters", [1, 3, 12])
def test_a_search_shows_five_candidates_and_their_parameters(n_parameters):
    rng = np.random.default_rng(0)
    params = [
        {f"step__a_parameter_{j}": rng.integers(99) for j in range(n_parameters)}
        for _ in range(40)
    ]
    results = {
        f"split{i}_test_{m}": rng.random(40) for i in range(10) for m in ("f1", "auc")
    }
    result = compare_search(results | {"params": params}, n_train=80, n_test=20)
    lines = str(result).splitlines()
    assert len(lines) <= 20
    assert max(map(len, lines)) <= 79
    assert "and 35 more" in str(result)
    best = result.ranking[0].candidate_params["step__a_parameter_0"]
    assert html_rows(result._repr_html_())[0][0] == str(best)
    assert result.to_frame()["param_step__a_parameter_0"][0] == best


def test_headings_and_numbers_say_only_what_is_true():
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [0.1, 1]}).fit(X, y)
    assert (
        compare_search(search).metric,
        "accuracy" in str(compare_search(search)),
    ) == ("score", True)
    wild = compared({"a": [0.9, 0.1], "b": [0.1, 0.8]}, metric="roc_auc")
    assert "(-1.000 to +1.000)" in str(wild)
    assert (wild.pairs[0].ci_low, wild.pairs[0].ci_high) == (-1, 1)
    assert not re.search(r"\.\d{7}", repr(wild.pairs[0]) + repr(wild.plan("a", "b")))
    with pytest.raises(ValueError, match="DummyClassifier"):
        compare_estimators([GaussianNB()], X, y)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::foldwise.ComparisonWarning")
def test_a_bootstrapped_interval_stays_in_the_metrics_range():
    truth = np.arange(24) % 2
    labels = {"a": np.r_[1, truth[1:]], "b": np.r_[1, 0, 1, truth[3:]]}
    assert (
        compare_predictions(labels, truth, scoring="jaccard").interval("a").ci_high == 1
    )


def test_verdicts_and_cautions_stand_out_in_html():
    with pytest.warns(ComparisonWarning):
        html = compared(chain_scores() | {"D": [np.nan] * 32})._repr_html_()
    assert re.search(r'border-left[^"]*">Caution:', html)
    assert re.search(r'background:rgba[^"]*">worse<', html)


def many_metrics():
    scoring = {
        f"a metric with a rather long name {i}" * (i + 1): "f1" for i in range(9)
    }
    return compare_estimators(classifiers(), X, y, cv=CV, scoring=scoring)


@pytest.mark.slow
@pytest.mark.parametrize(
    "make",
    [
        lambda: compared(random_scores([0.5, 0.6])),
        lambda: compared(random_scores(np.linspace(1, 0, 10_000)), reference="m9999"),
        lambda: compared(
            random_scores({"x" * 900 + "1": 0, "x" * 900 + "2": 1, "模型" * 90: 1}),
            metric="m" * 200,
            greater_is_better=True,
        ),
        lambda: compared(
            random_scores([1e8, 1e8 + 1e-5], noise=1e-5) | {"x": -1e30 * NASTY["a|b"]}
        ),
        many_metrics,
    ],
)
def test_the_printout_fits_79_columns(make):
    result = make()
    lines = repr(result).splitlines()
    widths = [
        sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line)
        for line in lines
    ]
    assert max(widths) <= 79
    assert len(lines) < 60
    assert result.reference is None or f"{result.reference} " in "".join(lines[3:26])


@pytest.mark.parametrize(
    ("score", "difference", "expected"),
    [
        (0.912345678, 0.05, "0.912"),
        (0.912345678, 0.00005, "0.912346"),
        (-3012.3456, 150, "-3012"),
        (1.23456e-12, 1e-14, "1.235e-12"),
        (1.23456e20, 1e18, "1.235e+20"),
        (1.23456e12, 500, "1.23456000000e+12"),
    ],
)
def test_digits_follow_the_differences(score, difference, expected):
    assert Digits.fitting(score, [difference]).plain(score) == expected


def test_rounding_never_changes_a_verdict():
    assert [p_text(p, 0.05) for p in (0, 0.04996, 0.05, 1)] == [
        "<0.001",
        "0.04996",
        "0.050",
        "1.000",
    ]
    assert [p_text(p, 1e-5) for p in (0, 2e-5)] == ["<1e-05", "0.00002"]
    assert Digits(3).interval(4e-5, 0.1) == "+0.000 to +0.100"


@pytest.mark.parametrize("kind", KINDS)
def test_names_stay_text_in_markdown(kind):
    rows = markdown_rows(
        compared(
            NASTY, metric="<i>*m*</i>", greater_is_better=True, reference=NASTY_NAMES[0]
        ).to_markdown(kind)
    )
    assert {cell for row in rows for cell in row[:2]} >= set(SHOWN)


def test_names_stay_text_in_html_and_the_terminal():
    result = compared(NASTY, metric="<script>", greater_is_better=True)
    assert [row[0] for row in html_rows(result._repr_html_())] == SHOWN
    assert "mathjax_ignore" in result._repr_html_()
    assert all(name in str(result) for name in SHOWN)
    assert "\x1b" not in str(result) + result.summary()


def test_names_stay_text_in_latex():
    latex = compared(NASTY).to_latex()
    for escaped in (
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{}",
        r"a\textbar{}b",
        r"50\%\_\$x\$",
        r"two\textbackslash{}nlines",
        r"{[}1{]}-{}-\&\#\{",
        "ü模型",
    ):
        assert escaped in latex.replace(r"\allowbreak{}", "")


@pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")
def test_latex_compiles():
    scores = {
        name: 1e-12 * values for name, values in list(NASTY.items()) if name.isascii()
    }
    result = compared(
        scores,
        metric="50%",
        greater_is_better=True,
        reference=NASTY_NAMES[2],
        alternative="less",
    )
    body = result.to_latex() + result.to_latex("pairs", caption="50%", label="a:b")
    body += long_grid().with_options(margin=0.01).to_latex()
    signs = compared(
        random_scores({"\N{GREEK SMALL LETTER ALPHA} ≥ 1": 0.8, "模型": 0.7, "c": 0.9})
    )
    body += "".join(map(signs.to_latex, [*KINDS, "metrics"]))
    body += compare_datasets(scores, greater_is_better=True).to_latex("scores")
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx,longtable}"
    preamble += r"\begin{document}"
    Path("table.tex").write_text(preamble + body + r"\end{document}", encoding="utf-8")
    run = subprocess.run(
        ["pdflatex", "-halt-on-error", "table.tex"],
        capture_output=True,
        stdin=subprocess.DEVNULL,
    )
    assert run.returncode == 0, run.stdout
    assert not re.search(rb"Overfull \\hbox \(\d\d|too large", run.stdout), run.stdout


def test_frames_hold_the_records():
    result = compared(chain_scores())
    ranking, pairs, scores = map(result.to_frame, KINDS)
    assert ranking["p_vs_best"].tolist() == [
        model.p_vs_best for model in result.ranking
    ]
    assert pairs["ci_low"].tolist() == [pair.ci_low for pair in result.pairs]
    wide = scores.pivot(index="split", columns="name", values="score")
    assert compared(wide).ranking == result.ranking
    pairs.loc[0, "ci_low"] = 9
    assert result.pairs[0].ci_low < 0
    for method in (result.to_frame, result.to_markdown, result.to_latex, result.plot):
        with pytest.raises(ValueError, match="kind must be one of"):
            method("table")


@pytest.mark.slow
def test_without_extras():
    script = """
import sys

class NoExtras:
    def find_spec(self, name, *_):
        if name.partition(".")[0] in ("pandas", "matplotlib", "tqdm", "distributed"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, NoExtras())
import foldwise
result = foldwise.compare_scores({"a": [1, 2], "b": [2, 4]}, n_train=8, n_test=2)
str(result), result.to_markdown("scores"), result.to_latex(), result._repr_html_()
for method in (result.to_frame, result.plot):
    try:
        method()
    except ImportError as error:
        print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert [line.rpartition(": ")[2] for line in output.splitlines()] == [
        "pip install pandas",
        "pip install matplotlib",
    ]


def long_grid():
    settings = ", ".join(f"a_long_shared_parameter_{i}=0.001" for i in range(5))
    names = [
        f"{settings}, depth={d}, leaf={n}, {settings}x"
        for d in range(4)
        for n in range(2)
    ]
    return compared(
        random_scores(dict(zip(names, np.linspace(0.9, 0.5, 8), strict=True)))
    )


@pytest.mark.parametrize("kind", ["differences", "means", "scores", "matrix"])
def test_long_names_keep_what_differs(kind):
    result = long_grid()
    expected = [f"depth={d}, leaf={n}" for d in range(4) for n in range(2)]
    labels = [label.get_text() for label in result.plot(kind).get_yticklabels()]
    assert [label[:15] for label in labels] == expected
    assert all(label in words(result) for label in expected)
    assert '"depth=0, leaf=0, ..." is significantly better' in result.summary()


def test_names_that_differ_deep_inside_stay_distinct():
    names = ["x" * 300 + a + "y" * 300 + b + "z" * 300 for a in "ab" for b in "cd"]
    labels = distinct_labels([*names, "x" * 999, "a\n", "a\\n"])
    assert len(set(labels.values())) == 7
    assert max(map(len, labels.values())) < 250


def test_latex_takes_a_caption_and_a_label_and_wraps_long_names():
    latex = long_grid().to_latex(caption="50% of $x$", label="tab:grid")
    assert "\\caption{50\\% of \\$x\\$}\n\\label{tab:grid}" in latex
    assert "Corrected resampled t-test" in latex
    assert latex.count(r"\parbox[t]") == 8
    with pytest.raises(ValueError, match="label"):
        long_grid().to_latex(label="}\\input{x")


def test_each_table_and_plot_names_its_family():
    result = compared(chain_scores())
    assert "all 3 pairs by Holm" in result.to_markdown()
    assert "all 3 pairs by Holm" in result.to_markdown("pairs")
    assert "all 3 pairs by Holm" in " ".join(result.plot("matrix").get_xlabel().split())


def test_the_manuals_remedy_keeps_a_formula_out_of_a_workbook():
    frame = compared(random_scores({"=1+1": 0.9, "b": 0.8})).to_frame()
    assert frame["name"][0] == "=1+1"
    options = {"options": {"strings_to_formulas": False}}
    with pd.ExcelWriter("safe.xlsx", "xlsxwriter", engine_kwargs=options) as writer:
        frame.to_excel(writer)
    with zipfile.ZipFile("safe.xlsx") as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")
        assert b"=1+1" in book.read("xl/sharedStrings.xml")
