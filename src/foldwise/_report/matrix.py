"""All the tested pairs as a grid."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from foldwise._display import canvas, numbers
from foldwise._display.canvas import Canvas
from foldwise._records.public import Pair
from foldwise._records.verdict import Verdict
from foldwise._report import methods, prose
from foldwise._report.answer import word_of_test

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_WITH_P_VALUES = 12
_ARROWS = "The row is significantly better (▲) or worse (▼) than the column."


def matrix(
    verdict: Verdict, pairs: Mapping[tuple[str, str], Pair], on: Canvas
) -> "Axes":
    """Draw each pair's adjusted p-value, or for many models its difference."""
    names = [finding.name for finding in verdict.leading(canvas.MOST_MODELS)]
    k, places = len(names), {name: place for place, name in enumerate(names)}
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
            "" if verdict.from_pairs else "The ranking's p-values are another family.",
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
        f"{prose.digits(verdict).plain(reach)} in the darkest cells."
    )
