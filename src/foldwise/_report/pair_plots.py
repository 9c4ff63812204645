"""Plots of pairs: the grid of all, and the posterior and the rows of one."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from foldwise._display import canvas, numbers
from foldwise._display.canvas import BLUE, GREY, VERMILION, Canvas
from foldwise._display.table import visible
from foldwise._records.public import Pair
from foldwise._report import methods
from foldwise._report.answer import word_of_test
from foldwise._utils.typing import Floats, Ints
from foldwise._utils.wording import count, elide
from foldwise._verdict.verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_WITH_P_VALUES = 12
_ARROWS = "The row is significantly better (▲) or worse (▼) than the column."


def matrix(verdict: Verdict, on: Canvas) -> "Axes":
    """Draw each pair's adjusted p-value, or for many models its difference."""
    names = [finding.name for finding in verdict.leading(canvas.MOST_MODELS)]
    k, places = len(names), {name: place for place, name in enumerate(names)}
    pairs = verdict.analysis.pair_tests.among(names)
    cells = {(places[a], places[b]): pair for (a, b), pair in pairs.items()}
    is_roomy = k <= _MOST_WITH_P_VALUES
    stops = {name: f", {n} splits" for name, n in verdict.stopped.items()}
    labels = [
        f"{label}{stops.get(name, '')} ({n})"
        for n, (name, label) in enumerate(canvas.labels(names).items(), 1)
    ]
    cell = 0.62 if is_roomy else 0.24
    ax = on.rows(labels, max(k * cell, 3.6) + 1.4, cell)
    legend = (_p_values if is_roomy else _differences)(ax, verdict, cells, k)
    ax.set_xticks(
        range(k),
        [str(place + 1) for place in range(k)],
        fontsize=None if is_roomy else "small",
    )
    n_significant = sum(pair.significant for pair in cells.values()) // 2
    on.describe(
        ax,
        f"{'P-values' if is_roomy else 'Differences'} of the pairs on "
        f"{methods.metric(verdict)}",
        method=methods.sentences(
            legend,
            _ARROWS if n_significant else "",
            "Blank cells were not tested." if len(cells) < k * (k - 1) else "",
            methods.test(verdict, of_pairs=True),
            ""
            if verdict.analysis.reports_pairs
            else "The ranking's p-values are another family.",
        ),
        remark=methods.sentences(
            "" if n_significant else "None of these pairs differs significantly.",
            canvas.truncation(k, len(verdict.findings)),
        ),
    )
    return ax


def _arrow(pair: Pair) -> str:
    return {"better": "▲", "worse": "▼"}.get(word_of_test(pair), "")


def _write(
    ax: "Axes", place: tuple[int, int], text: str, is_dark: bool, size: str
) -> None:
    ax.text(
        place[1],
        place[0],
        text,
        color="white" if is_dark else "black",
        fontsize=size,
        horizontalalignment="center",
        verticalalignment="center",
        usetex=False,
    )


def _p_values(
    ax: "Axes", verdict: Verdict, cells: Mapping[tuple[int, int], Pair], k: int
) -> str:
    alpha, shades = verdict.options.alpha, np.full((k, k), np.nan)
    for place, pair in cells.items():
        # The jump at alpha keeps the verdict visible in greyscale.
        strength = np.log(max(pair.p_adjusted, alpha / 100)) / np.log(alpha / 100)
        shades[place] = (
            0.55 + 0.45 * strength if pair.significant else 0.08 + 0.4 * strength
        )
        text = f"{_arrow(pair)}\n{numbers.p_value(pair.p_adjusted, alpha)}"
        _write(ax, place, text.strip(), pair.significant, "small")
    ax.imshow(shades, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    return "Darker cells have smaller p-values."


def _differences(
    ax: "Axes", verdict: Verdict, cells: Mapping[tuple[int, int], Pair], k: int
) -> str:
    gains = np.full((k, k), np.nan)
    reach = max(abs(pair.difference) for pair in cells.values())
    for place, pair in cells.items():
        gains[place] = verdict.sign * pair.difference / (reach or 1)
        if arrow := _arrow(pair):
            _write(ax, place, arrow, abs(gains[place]) > 0.6, "x-small")
    ax.imshow(gains, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    return (
        "The row is ahead of the column in blue and behind it in red, by "
        f"{verdict.digits.plain(reach)} in the darkest cells."
    )


_QUARTER_OPAQUE = "40"  # The alpha of a hexadecimal colour.


def posterior(
    verdict: Verdict, pair: tuple[str, str], rope: float, on: Canvas
) -> "Axes":
    """Draw the density, split at the region of equivalence."""
    belief = verdict.analysis.posterior(*pair)
    chances = verdict.analysis.probabilities(*pair, rope)
    ax = on.axes(8, 4 if on.caption else 3.7)
    spread = 4.5 * belief.scale
    left, right = min(belief.mean - spread, -rope), max(belief.mean + spread, rope)
    padding = 0.05 * (right - left or 1)
    left, right = left - padding, right + padding

    sides = [("worse", VERMILION, "\\\\"), ("better", BLUE, "//")]
    below, above = sides[:: verdict.sign]
    regions = [
        (left, -rope, *below),
        (-rope, rope, "equivalent", GREY, ""),
        (rope, right, *above),
    ]
    # A narrow peak far from zero needs points of its own.
    peak = np.linspace(belief.mean - spread, belief.mean + spread, 200)
    for start, stop, word, color, hatch in regions:
        points = np.union1d(np.linspace(start, stop, 100), peak.clip(start, stop))
        ax.fill_between(
            points,
            belief.density(points) if belief.scale else 0,
            facecolor=color + _QUARTER_OPAQUE,
            edgecolor=color,
            hatch=hatch,
            label=f"{word}: {_percent(getattr(chances, word))}",
        )
    if not belief.scale:
        ax.vlines(belief.mean, 0, 1, color=GREY, linewidth=3)
    for edge in {-rope, rope}:
        ax.axvline(edge, color=GREY, linewidth=0.8, linestyle=":")
    ax.set(xlim=(left, right), ylim=(0, None), yticks=[], ylabel="posterior density")
    legend = ax.legend(
        loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize="small"
    )
    for text in legend.get_texts():
        text.set_usetex(False)  # To TeX, a percent sign starts a comment.
    a, b = map(canvas.one_line, canvas.labels(pair).values())
    stops = [
        f"{label} was stopped after {verdict.stopped[name]} splits."
        for name, label in zip(pair, (a, b), strict=True)
        if name in verdict.stopped
    ]
    on.describe(
        ax,
        f"Is {a} better than {b}?",
        method=f"{verdict.method.posterior}; within ±{rope:g} counts as equivalent.",
        remark=methods.sentences(
            f"{a} minus {b} in {methods.metric(verdict)}.", *stops
        ),
    )
    return ax


def drawn_pair(verdict: Verdict, pair: tuple[str, str] | None) -> tuple[str, str]:
    """Return the user's pair, else a rival and the reference, else the two best."""
    if pair is None:
        rival, anchor = verdict.rivals[0].name, verdict.anchor
        return (
            (rival, anchor) if verdict.anchor_role == "reference" else (anchor, rival)
        )
    if isinstance(pair, str) or len(set(pair)) != 2:
        raise ValueError(f"pair must be two model names, (a, b); got {pair!r}.")
    a, b = map(str, pair)
    return a, b


def _percent(probability: float) -> str:
    """Format a probability so that rounding does not claim certainty."""
    if 0 < probability < 0.001:
        return "under 0.1%"
    return "over 99.9%" if probability > 0.999 else f"{probability:.1%}"


_N_MARKED = 10
_N_TICKS = 5
_MIDNIGHT_AND_ZONE = re.compile(r"( 00:00:00)?([-+]\d\d:\d\d)?$")


def rows(
    verdict: Verdict,
    pair: Sequence[str],
    values: Floats,
    periods: tuple[list[str], Ints] | None,
    on: Canvas,
) -> "Axes":
    """Draw contributions that are sorted by size, or their sums for each period."""
    ax = on.axes(8, 3.8)
    a, b = (canvas.one_line(label) for label in canvas.labels(pair).values())
    if periods is None:
        _by_size(ax, values)
        title = f"Which rows make the difference between {a} and {b}?"
        order = f"The {count(len(values), 'row')}, largest contribution first."
    else:
        _in_time(ax, values, *periods)
        title = f"When did {a} and {b} differ?"
        order = f"The {count(len(periods[0]), 'period')}, in the order of time."
    total = float(values.sum())
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.axhline(total, color=GREY, linewidth=0.8, linestyle=":")
    ax.set_ylabel("running sum of contributions")
    rising, falling = (a, b)[:: verdict.sign]
    on.describe(
        ax,
        title,
        method=f"The curve ends at the dotted line: {a} minus {b} in "
        f"{methods.metric(verdict)} is {verdict.digits.signed(total)}. This "
        "plot describes the rows, and is no test.",
        remark=f"{order} A rise counts for {rising}, and a fall for {falling}.",
    )
    return ax


def _by_size(ax: "Axes", values: Floats) -> None:
    """Use a logarithmic axis, on which the first few of many rows stay visible."""
    ranks, marked = np.arange(1, len(values) + 1), slice(_N_MARKED)
    ax.plot(ranks, values.cumsum(), "o-", color=BLUE, markersize=4, markevery=marked)
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:,.0f}")
    ax.tick_params(axis="x", which="minor", labelbottom=False)


def _in_time(ax: "Axes", values: Floats, names: Sequence[str], places: Ints) -> None:
    ax.plot(np.bincount(places, values).cumsum(), color=BLUE)
    ticks = np.unique(np.linspace(0, len(names) - 1, _N_TICKS).round().astype(int))
    texts = [
        elide(visible(_MIDNIGHT_AND_ZONE.sub("", names[tick])), 20) for tick in ticks
    ]
    ax.set_xticks(ticks, texts, fontsize="small", **canvas.literal())
