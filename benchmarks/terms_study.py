"""What each term of the test on rows buys, and what it costs in width.

Each term is switched off in turn, on the same samples, in the designs of the studies
by_row, evidence, holdout, losing and subgroups. A sample is fitted and scored once. Its
evidence is recorded, and only the variances and the tests are worked out again.
"""

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from unittest.mock import patch

import by_row_study
import evidence_study
import holdout_study
import losing_study
import numpy as np
import subgroups_study
from printing import print_table
from simulation import ALPHA, simulate
from sklearn.model_selection import StratifiedKFold
from terms import TERMS

from foldwise import PerModel, compare_estimators, compare_predictions
from foldwise._comparison.comparison import analysis_of
from foldwise._evaluation import influences
from foldwise._stats.evidence import Evidence
from foldwise._stats.few_units import supports_of
from foldwise._test_set import tabulate
from foldwise._verdict.analysis import inference_for

# The functions that turn evidence into variances, by the module that calls them.
RECORDED = (
    (influences, "by_row_spread"),
    (tabulate, "variances_for"),
    (tabulate, "spread_over_runs"),
)
# Real learners are slow to fit, so their designs get this share of the samples.
SHARE_WITH_FITS = 0.3


@dataclass(frozen=True)
class Design:
    """`compare` makes a result from a generator. Its first two models are tested.

    `truth` is the first model's score minus the second's, or None to take the mean of
    the estimates. If `is_gate`, it is also the margin, so every pass is a false one.
    `share` is the fraction of the samples that the design gets.
    """

    label: str
    compare: Callable
    truth: float | None = 0.0
    is_gate: bool = False
    share: float = 1.0


def from_cell(cell, rng):
    predictions, y, options = cell.draw(rng, cell.gain)
    predictions = dict(zip("ab", predictions, strict=True))
    if cell.on_splits:
        return evidence_study.by_row(predictions, y, options)
    return compare_predictions(predictions, y, **options)


def from_rows(rows, kind, metric, rng):
    groups, kinds = rows.draw(rng)
    return holdout_study.compare(kinds[kind], metric, groups=groups)


def gate_on_folds(gate, rng):
    models, y, options = gate.draw(rng, 1)
    return compare_predictions(models, y, folds=StratifiedKFold(5), **options)


def from_population(population, metric, cv, has_twins, rng):
    blocks, y, groups = population.draw(rng, population.n_rows)
    first, second = population.learners
    names = (second, second) if has_twins else (first, second)
    kind = int(y.dtype.kind == "f")
    models = {str(i): by_row_study.LEARNERS[name][kind] for i, name in enumerate(names)}
    X = PerModel({"0": blocks[0], "1": blocks[int(has_twins)]})
    return compare_estimators(
        models, X, y, groups=groups, scoring=metric, cv=cv, method="by-row"
    )


def designs():
    for cell in evidence_study.cells():
        if not re.search("dated|subgroups|origins", cell.label):
            place = "splits" if cell.on_splits else "test set"
            share = SHARE_WITH_FITS if re.search("by-row|bootstrap", cell.label) else 1
            truth, compare = None if cell.gain else 0, partial(from_cell, cell)
            yield Design(f"{place}: {cell.label}", compare, truth, share=share)
    for rows in holdout_study.SCENARIOS[1:4]:
        for kind, metrics in holdout_study.METRICS.items():
            compare = partial(from_rows, rows, kind, metrics[-1])
            yield Design(f"test set: {metrics[-1]}, {rows.label}", compare)
    for n_runs in (3, 10):
        trained = subgroups_study.Trained("", "roc_auc", n_runs, runs_dominate=True)
        yield Design(f"test set: ROC AUC, {n_runs} runs", trained.result)
    for gate in losing_study.gates():
        margin = gate.true_loss()
        compare = partial(gate.result, margin=margin)
        share = SHARE_WITH_FITS if "bootstrap" in gate.label else 1
        yield Design(f"test set: gate, {gate.label}", compare, margin, True, share)
        if re.match("(recall|balanced accuracy|roc_auc), (30 |noisy)", gate.label):
            compare = partial(gate_on_folds, gate)
            yield Design(f"splits: gate, {gate.label}", compare, margin, True)
    yield from designs_with_fits()


def designs_with_fits():
    for population in by_row_study.POPULATIONS + by_row_study.HEAVY_TAILS[:1]:
        if population.n_rows > 400 or "forest" in population.learners:
            continue
        name, metric = next(iter(population.scoring.items()))
        for design, cv in (("30 splits", None), ("5 folds", 5)):
            twins = population.has_twins
            yield Design(
                f"splits: {population.label}, {name}, {design}",
                partial(from_population, population, metric, cv, twins),
                0 if twins else None,
                share=SHARE_WITH_FITS,
            )


def recorded(design, seed):
    """Return a sample's table, and the call that gave its variances."""
    with ExitStack() as stack:
        spies = {
            name: stack.enter_context(
                patch.object(module, name, wraps=getattr(module, name))
            )
            for module, name in RECORDED
        }
        table = analysis_of(design.compare(np.random.default_rng(seed))).table
    name, spy = next((name, spy) for name, spy in spies.items() if spy.called)
    return table, name, spy.call_args.args


def spread_again(name, arguments):
    def afresh(evidence):
        if evidence.resamples is not None:
            return replace(evidence)
        first, *_ = bases = [support.bases for support in evidence.supports]
        if all(own is first for own in bases):
            supports = supports_of(evidence.units, [first]) * len(bases)
        else:
            supports = supports_of(evidence.units, bases)
        return replace(evidence, supports=supports)

    module = next(module for module, own in RECORDED if own == name)
    arguments = (afresh(a) if isinstance(a, Evidence) else a for a in arguments)
    return getattr(module, name)(*arguments)


def as_lists(spread):
    return np.array([spread.variances, spread.df, *(spread.terms or ())]).tolist()


def tested(table, spread, margin):
    """Return the estimate, its interval, and whether the second model passes a gate."""
    ((metric, scores),) = table.metrics.items()
    found = spread.for_test(scores.from_rows.test, scores.from_rows.bounds)
    inference = inference_for(table.standings(metric), table.design, found, "by-row")
    test = inference.differences(np.array([0]), np.array([1])).for_margins
    passes = margin is not None and test.p_value("less", margin).item() < ALPHA
    low, high = test.interval(ALPHA, "two-sided")
    return test.mean.item(), low.item(), high.item(), passes


def trial(design, rng):
    seed, margin = rng.integers(2**32), design.truth if design.is_gate else None
    terms = [term for term in TERMS if re.search(term.designs, design.label)]
    try:
        table, *call = recorded(design, seed)
    except ValueError:  # The sample holds no positives.
        return dict.fromkeys([None, *(t.label for t in terms)], (0, -1, 1, False))
    spread = spread_again(*call)
    record = {None: tested(table, spread, margin)}
    for term in terms:
        with term.switched_off():
            own_call = recorded(design, seed)[1:] if term.shapes_evidence else call
            own = spread_again(*own_call)
            is_same = as_lists(own) == as_lists(spread) and not term.shapes_test
            record[term.label] = record[None] if is_same else tested(table, own, margin)
    return record


def figures(design, records):
    """Return the share of false claims or passes, and the median width."""
    estimate, low, high, passes = records.T
    truth = estimate.mean() if design.truth is None else design.truth
    is_wrong = passes if design.is_gate else (low > truth) | (high < truth)
    return 100 * np.mean(is_wrong), np.median(high - low)


def summary(term, runs):
    """Return where the loss of a term does the most harm, and the change in width."""
    row, ratios = {"without": term.label}, []
    for title, is_gate in (("false claims, %", False), ("gate passes, %", True)):
        changes = []
        for design, run in runs.items():
            if term.label in run and design.is_gate == is_gate:
                (before, width), (after, own) = run[None], run[term.label]
                changes.append((after - before, before, after, design.label))
                ratios += [own / width] if 0 < width < np.inf else []
        rise, before, after, label = max(changes, default=(0, 0, 0, ""))
        row[title] = f"{before:.1f} to {after:.1f} ({label})" if rise > 0 else "no rise"
    low, middle, high = np.quantile(ratios or [1], [0, 0.5, 1])
    return row | {"width": f"{middle:.2f} ({low:.2f} to {high:.2f})"}


def report(only, n_sets):
    runs = {}

    def rows():
        for design in (each for each in designs() if only in each.label):
            found = simulate(trial, design, int(n_sets * design.share))
            runs[design] = {key: figures(design, own) for key, own in found.items()}
            wrong, width = runs[design][None]
            yield {"design": design.label, "%": f"{wrong:.1f}", "width": f"{width:.4g}"}

    print_table("With every term: false claims or passes in %, and the width", rows())
    print_table(
        "The largest rise in any design, and the width: median (range) of the designs",
        (summary(term, runs) for term in TERMS),
    )
