"""The posterior density of one pair's difference."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from foldwise._display import canvas
from foldwise._display.canvas import BLUE, GREY, VERMILION, Canvas
from foldwise._records.public import Probabilities
from foldwise._records.verdict import Verdict
from foldwise._report import methods
from foldwise._utils.typing import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_QUARTER_OPAQUE = "40"  # The alpha of a hexadecimal colour.


class Belief(NamedTuple):
    """What is believed of a minus b. With a `scale` of 0, it is certain."""

    a: str
    b: str
    mean: float
    scale: float
    density: Callable[[Floats], Floats]
    rope: float
    chances: Probabilities


def posterior(verdict: Verdict, belief: Belief, on: Canvas) -> "Axes":
    """Draw the density, split at the region of equivalence."""
    rope, chances = belief.rope, belief.chances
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
    labels = canvas.labels([belief.a, belief.b])
    a, b = (canvas.one_line(labels[name]) for name in (belief.a, belief.b))
    stops = [
        f"{label} was stopped after {verdict.stopped[name]} splits."
        for name, label in ((belief.a, a), (belief.b, b))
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


def leading_pair(verdict: Verdict) -> tuple[str, str]:
    """Return the leading rival and the reference, or else the two best."""
    rival = verdict.rivals[0].name
    is_fixed = verdict.anchor_role == "reference"
    return (rival, verdict.anchor) if is_fixed else (verdict.anchor, rival)


def _percent(probability: float) -> str:
    """Format a probability so that rounding does not claim certainty."""
    if 0 < probability < 0.001:
        return "under 0.1%"
    return "over 99.9%" if probability > 0.999 else f"{probability:.1%}"
