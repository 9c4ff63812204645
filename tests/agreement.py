"""The check that all the reports of a result give one answer."""

import re

import numpy as np
from pytest import approx

from foldwise._comparison.comparison import analysis_of

from optional import plt

PASSING = ("equivalent", "non-inferior")


def assert_interval_agrees(test, result):
    """Check a Pair or a BreakdownRow against itself."""
    assert test.significant == (test.p_adjusted < result.alpha)
    assert test.significant == (test.ci_low > 0 or test.ci_high < 0)
    assert test.p_adjusted >= test.p_value * (1 - 1e-9)
    sign = 1 if result.greater_is_better else -1
    ahead = test.a if sign * test.difference > 0 else test.b
    assert test.winner == (ahead if test.significant else None)
    if (margin := result.margin) is not None:
        worst, best = sorted([sign * test.margin_low, sign * test.margin_high])
        verdicts = {
            "equivalent": -margin < worst and best < margin,
            "non-inferior": -margin < worst,
            "inferior": best < -margin,
            "inconclusive": True,
        }
        assert test.margin_verdict == next(k for k, holds in verdicts.items() if holds)


def assert_one_answer(result, with_plot=False):
    is_contest = result.reference is None and len(result.names) > 2
    is_contest &= bool(result.stopped) or result.ranking[0].candidate_params is not None
    for pair in result.pairs:
        assert_interval_agrees(pair, result)
        assert_interval_agrees(result.pair(pair.b, pair.a), result)
    for row in result.subgroups.rows if result.subgroups else ():
        if row.reason is None:
            assert_interval_agrees(row, result)
    for model in result.ranking[1:]:
        is_worse = model.name not in result.contenders
        assert is_worse <= (model.p_vs_best < result.alpha)
        assert (model.p_vs_best < result.alpha) == (model.gap_low * model.gap_high > 0)

    frame = result.to_frame().set_index("name")
    (anchor,) = frame.index[frame["verdict"].isin(["best", "reference"])]
    for name, row in frame.drop(anchor).iterrows():
        if anchor == result.best and row.verdict in ("worse", "could be best"):
            assert (name in result.contenders) == (row.verdict != "worse")
        if not is_contest:
            assert_row_is_the_pair(row, result.pair(name, anchor))
        assert_words_agree(result, name, anchor, row)
        if result.margin is not None and result.reference is not None:
            assert_gate_agrees(result, name)
    if with_plot:
        assert_bars_agree(result, frame)


def assert_row_is_the_pair(row, pair):
    numbers = row.difference, row.difference_low, row.difference_high
    if pair.margin_verdict is not None:
        assert numbers == (pair.difference, pair.margin_low, pair.margin_high)
        assert row.verdict in (pair.margin_verdict, "stopped early")
    else:
        assert numbers == (pair.difference, pair.ci_low, pair.ci_high)
        assert row.p_adjusted == pair.p_adjusted
        claim = {None: None, pair.a: "better", pair.b: "worse"}[pair.winner]
        assert claim == (row.verdict if row.verdict in ("better", "worse") else None)


def assert_words_agree(result, name, anchor, row):
    """Check the table, the summary and, for plain names, the first sentence."""
    place = [model.name for model in result.ranking].index(name)
    line = result.to_markdown().splitlines()[2 + place]
    assert line.endswith(f"| {row.verdict} |")
    if result.margin is None and result.reference is not None and not result.stopped:
        place = [pair.a for pair in result.pairs].index(name)
        line = result.to_markdown("pairs").splitlines()[2 + place]
        assert line.endswith(f"| {row.verdict} |")
    if result.margin is not None or len(result.names) > 5:
        return
    sentences = re.split(r"\. (?=[A-Z\"])", result.summary())
    claims = [s for s in sentences if "significantly better" in s and f'"{name}"' in s]
    assert len(claims) == (row.verdict in ("better", "worse"))
    for claim in claims:
        is_first = claim.index(f'"{name}"') < claim.index(f'"{anchor}"')
        assert is_first == (row.verdict == "better")
    if result.ranking[0].candidate_params is None and re.fullmatch(r"m\d", name):
        first = " ".join(str(result).split("\n\n")[0].split()).split(" If ")[0]
        first = first.split(" A method's mean")[0]
        (clause,) = (c for c in re.split(r"\. |, but ", first) if name in c)
        is_open = "too close" in clause or "not shown" in clause
        assert is_open == (row.verdict not in ("better", "worse"))


def assert_gate_agrees(result, name):
    judged = analysis_of(result).options.margins or [result.metric]
    verdicts = [
        result.for_metric(metric).pair(name, result.reference).margin_verdict
        for metric in judged
    ]
    try:
        result.assert_noninferior(name)
    except AssertionError:
        assert not set(verdicts) <= set(PASSING)
    else:
        assert set(verdicts) <= set(PASSING)


def assert_bars_agree(result, frame):
    ax = result.plot()
    bars = [line for line in ax.lines if line.get_linewidth() == 1.6]
    for bar, remark, (name, row) in zip(bars, ax.texts, frame.iterrows(), strict=False):
        if name not in result.stopped:
            ends = np.clip([row.difference_low, row.difference_high], *ax.get_xlim())
            assert bar.get_xdata() == approx(ends)
            assert remark.get_text().startswith(row.verdict)
    plt.close(ax.figure)
