"""The release gate, for a new model that only loses, and by exactly the margin.

A real regression is seldom symmetric: the new model fails on a few rows that the old
one got right. Every pass is false. To see an earlier release beside this one, put its
source on PYTHONPATH.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from evidence_study import Given
from printing import print_table
from scipy import special
from simulation import rate, simulate
from sklearn.metrics import get_scorer, make_scorer, recall_score

from foldwise import compare_items, compare_predictions

SPECIFICITY = make_scorer(recall_score, pos_label=0)
# The true loss is measured on a test set that is this many times as large.
TRUTH_SCALE = 10_000


def correlation(y, labels):
    """Matthews's coefficient, without scikit-learn's slow checks of the input."""
    return (y @ labels / len(y) - y.mean() * labels.mean()) / (y.std() * labels.std())


def classes(n_positives, n_negatives, scale):
    return np.repeat([1, 0], [scale * n_positives, scale * n_negatives])


def labels(rng, scale, scoring, n_positives, loss, side=1, other=0.0):
    """The new model misses a share `loss` of the class `side`, which the old one hit.

    On the other class, each model is wrong on its own share `other` of the rows.
    """
    y = classes(n_positives, 2 * n_positives, scale)
    luck, own = rng.random(len(y)), rng.random((2, len(y))) < other
    is_wrong = np.array([luck < 0.15, luck < 0.15 + loss * (y == side)])
    is_wrong |= own & (y != side)
    return dict(zip(("old", "new"), y ^ is_wrong, strict=True)), y, {"scoring": scoring}


def noisier(rng, scale, scoring, n_positives, n_negatives, gaps):
    """Scores with a correlation of 0.8, which separate the classes by these gaps."""
    y = classes(n_positives, n_negatives, scale)
    noise = 0.8**0.5 * rng.normal(size=len(y)) + 0.2**0.5 * rng.normal(size=(2, len(y)))
    scores = noise + np.outer(gaps, y)
    return dict(zip(("old", "new"), scores, strict=True)), y, {"scoring": scoring}


def forgetful(rng, scale, scoring, n_positives, n_negatives, loss, gap=2.5):
    """The new model scores a share `loss` of the positives as it scores negatives."""
    y = classes(n_positives, n_negatives, scale)
    if scoring == "neg_log_loss":  # Here the number of positives is random too.
        y = (rng.random(len(y)) < y.mean()).astype(int)
    noise, is_kept = rng.normal(size=len(y)), rng.random(len(y)) > loss
    log_odds = gap * (noise + gap * np.array([y, y * is_kept]) - gap / 2)
    scores = special.expit(log_odds + np.log(n_positives / n_negatives))
    options = {"scoring": scoring}
    return dict(zip(("old", "new"), scores, strict=True)), y, options


def items(rng, scale, n, loss, top=5, design=None):
    """Grades up to `top`, of which a share `loss` falls to the lowest grade."""
    n *= scale
    old = np.where(rng.random(n) < 0.8, top, rng.integers(top > 1, top + 1, n))
    size = 5 if design == "failing groups" else 1
    new = np.where(rng.random(n // size).repeat(size) < loss, int(top > 1), old)
    options = {
        "weights": {"sample_weight": rng.uniform(0.2, 2, n)},
        "groups": {"groups": np.arange(n) // 5},
        "failing groups": {"groups": np.arange(n) // 5},
        "time": {"time": np.arange(n) // 2},
    }.get(design, {})
    return {"old": old, "new": new}, None, options | {"greater_is_better": True}


@dataclass(frozen=True)
class Gate:
    label: str
    draw: Callable

    def result(self, rng, margin):
        models, y, options = self.draw(rng, 1)
        options |= {"reference": "old", "margin": margin}
        if y is None:
            return compare_items(models, **options)
        return compare_predictions(models, y, **options)

    def true_loss(self):
        models, y, options = self.draw(np.random.default_rng(0), TRUTH_SCALE)
        if y is None:
            return np.mean(models["old"] - models["new"])
        scorer = get_scorer(options["scoring"])
        old, new = (
            scorer(Given().fit(None, y), own[:, None], y) for own in models.values()
        )
        return old - new


def gates():
    for n, loss in ((30, 0.05), (60, 0.05), (100, 0.03), (300, 0.01)):
        draw = partial(labels, scoring="recall", n_positives=n, loss=loss)
        yield Gate(f"recall, {n} positives", draw)
    for name, scoring, side in (
        ("accuracy", "accuracy", 1),
        ("specificity", SPECIFICITY, 0),
        ("precision", "precision", 0),
        ("F1", "f1", 1),
        ("balanced accuracy", "balanced_accuracy", 1),
        ("MCC, by the bootstrap", make_scorer(correlation), 1),
    ):
        for n, loss in ((30, 0.05), (100, 0.02))[: 1 if "MCC" in name else 2]:
            draw = partial(labels, scoring=scoring, n_positives=n, loss=loss, side=side)
            yield Gate(f"{name}, {n} positives", draw)
    draw = partial(labels, scoring="balanced_accuracy", n_positives=30, loss=0.05)
    yield Gate("balanced accuracy, noisy negatives", partial(draw, other=0.02))
    for scoring, sizes, gaps in (
        ("roc_auc", (30, 270), (2.904, 2.476)),  # AUCs of 0.98 and 0.96.
        ("average_precision", (25, 275), (2.5, 2.1)),
    ):
        sized = {"scoring": scoring, "n_positives": sizes[0], "n_negatives": sizes[1]}
        label = f"{scoring}, {sizes[0]} positives"
        yield Gate(f"{label}, noisier", partial(noisier, **sized, gaps=gaps))
        yield Gate(f"{label}, loses 5%", partial(forgetful, **sized, loss=0.05))
    for n in (6, 20):
        draw = partial(forgetful, n_positives=n, n_negatives=49 * n, loss=0.2)
        draw = partial(draw, scoring="neg_log_loss")
        yield Gate(f"log loss, 2% of {50 * n} rows", draw)
    for n, loss in ((50, 0.02), (100, 0.025), (200, 0.01), (1000, 0.01)):
        yield Gate(f"grades, {loss:.1%} of {n} fail", partial(items, n=n, loss=loss))
    for design in ("weights", "groups", "failing groups", "time"):
        draw = partial(items, n=200, loss=0.01, top=1, design=design)
        yield Gate(f"right or wrong, {design}", draw)


def row(gate, n_sets):
    margin = gate.true_loss()

    def trial(gate, rng):
        try:
            result = gate.result(rng, margin)
        except ValueError:  # The sample holds no positives.
            return {"passes": False, "misses": False}
        (pair,) = result.pairs
        return {
            "passes": pair.margin_verdict in ("equivalent", "non-inferior"),
            "misses": not pair.ci_low <= -margin <= pair.ci_high,
        }

    found = simulate(trial, gate, n_sets)
    return {"design": gate.label, "margin": f"{margin:.3f}"} | {
        key: rate(events) for key, events in found.items()
    }


def report(only, n_sets):
    print_table(
        "False passes of the gate, and misses of the 95% interval, %",
        (row(gate, n_sets) for gate in gates() if only in gate.label),
    )
