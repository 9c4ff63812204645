"""From a user's predictions to a ScoreTable, by formula or by the bootstrap."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from foldwise._evaluation.held_out import HeldOut, Targets
from foldwise._evaluation.influences import evidence_cautions, skew_cautions
from foldwise._records.arguments import Lineup, check_rows_fit
from foldwise._records.score_table import Design, InTime, MetricScores, ScoreTable
from foldwise._scoring.closed_forms import (
    FormKind,
    bounds_of,
    closed_form,
    span_of_share,
    worst_loss,
)
from foldwise._scoring.measurement import MeasuredMetric, Measurement
from foldwise._scoring.metric import (
    Metric,
    check_scoring_type,
    is_standard,
    mean_score,
    metric_of_scorer,
    named_scorers,
    positives_of,
)
from foldwise._splits import design_cautions
from foldwise._stats.evidence import (
    Evidence,
    Resamples,
    RowTest,
    RowVariances,
    mean_over_runs,
    span_of,
    spread_over_runs,
)
from foldwise._stats.few_units import Units, suits_delong, supports_of
from foldwise._stats.time_series import n_slow_cosines
from foldwise._subgroups.levels import check_models_fit
from foldwise._subgroups.measuring import subgroups_of_test_set, subgroups_on_splits
from foldwise._test_set.checks import prediction_cautions
from foldwise._utils.checks import as_floats, check_flag, count_rows
from foldwise._utils.messages import Note, Notes, warn_of, warn_of_cautions
from foldwise._utils.typing import Data, Floats, Ints, ScoringLike

_DATED = Note(
    "caution",
    "The rows have dates, so each test was widened by a test in time, in case errors "
    "that are close in time are alike.",
    "For forecasts, pass the dates as time=. If the rows are independent, drop the "
    "index.",
)


def scorers_by_name(scoring: ScoringLike) -> dict[str, Any]:
    """Return each metric's scorer or function, under the name for the reports."""
    scoring = check_scoring_type(scoring)
    if callable(scoring):
        metric = metric_of_scorer(scoring) or Metric(scoring, ())
        return {metric.label: scoring}
    scorers = named_scorers(scoring)
    if not (scorers and all(map(callable, scorers.values()))) or (
        isinstance(scoring, list | tuple)
        and not all(isinstance(s, str) for s in scoring)
    ):
        raise TypeError(
            "scoring must be a metric's name, a callable, a list of names or a dict of "
            f"names and callables; got {scoring!r}."
        )
    return scorers


def with_directions(
    scorers: Mapping[str, Any], greater_is_better: bool | None
) -> dict[str, tuple[Any, bool | None]]:
    """Pair each scorer with its direction. `greater_is_better` is for functions."""
    if greater_is_better is not None:
        greater_is_better = check_flag("greater_is_better", greater_is_better)
        if not greater_is_better and all(map(is_standard, scorers.values())):
            raise ValueError(
                "greater_is_better=False is for your own functions. Higher is always "
                "better for a scorer, since it negates losses. Leave it out, and call "
                "as_loss() on the result to see the loss."
            )
    return {
        name: (scorer, True if is_standard(scorer) else greater_is_better)
        for name, scorer in scorers.items()
    }


def tabulate(
    lineup: Lineup,
    measured: Mapping[str, MeasuredMetric],
    targets: Targets,
    seed: int | None,
    notes: Sequence[Note] = (),
) -> ScoreTable:
    """Find each metric's variances, and warn of what is doubtful."""
    kept = warn_of([*notes, _DATED] if targets.dates else notes)
    weights = targets.units.weights
    if weights is not None and not weights.all():
        counted = np.flatnonzero(weights)
        targets = targets.subset(counted)
        measured = {name: each.subset(counted) for name, each in measured.items()}
    units, metrics = targets.units, {}
    if units.count < 2:
        raise ValueError(
            f"sample_weight must be positive in at least two {units.kind}s."
        )
    for name, each in measured.items():
        metrics[name] = _with_subgroups(name, each, targets, lineup, seed)
        if (dated := targets.in_time()) is not None:
            check = _with_subgroups(name, each, dated, lineup, seed)
            assert check.from_rows is not None
            in_time = InTime(check.from_rows, check.subgroups)
            metrics[name] = replace(metrics[name], in_time=in_time)
    warn_of_cautions(note for each in metrics.values() for note in each.notes)
    tests = [each.from_rows and each.from_rows.test for each in metrics.values()]
    design = Design(
        np.zeros(1),
        n_test=np.array([len(targets.y)]),
        seed=seed if "bootstrap" in tests else None,
        n_rows=len(targets.y),
        n_groups=units.count if units.kind == "group" else None,
        n_periods=units.count if units.kind == "period" else None,
        n_runs=np.bincount(lineup.owners) if lineup.has_runs else None,
        horizon=units.horizon,
        kind="test set",
    )
    return ScoreTable(lineup.names, metrics, design, notes=tuple(kept))


def _with_subgroups(
    name: str, measured: MeasuredMetric, rows: Targets, lineup: Lineup, seed: int | None
) -> MetricScores:
    test = partial(scores_and_evidence, name, lineup, seed)
    scores, evidence = test(None, measured, rows)
    subgroups = subgroups_of_test_set(measured, rows, lineup, partial(test, evidence))
    return replace(scores, subgroups=subgroups)


def measured_on_test_set(held: HeldOut, name: str) -> MeasuredMetric:
    """Score all the runs on the one test set, with any cautions."""
    measured = held.measured(name, *held.complete())
    notes = [*held.cautions(name), *prediction_cautions(held, name)]
    return measured._replace(notes=notes)


def scored(held: HeldOut, name: str) -> MetricScores:
    """Return one metric's scores, variances and subgroups, from any predictions."""
    if held.splits is None:
        measured = {name: measured_on_test_set(held, name)}
        return tabulate(held.lineup, measured, held.targets, held.seed).metrics[name]
    scores = held.scored(name, prediction_cautions(held, name))
    return replace(scores, subgroups=subgroups_on_splits(held, name, scores.scores))


def tabulate_predictions(held: HeldOut) -> ScoreTable:
    """Score the predictions by each of their metrics, and warn of what is doubtful."""
    if held.splits is None:
        measured = {name: measured_on_test_set(held, name) for name in held.metrics}
        return tabulate(held.lineup, measured, held.targets, held.seed)
    design, is_pooled = held.splits.design, bool(held.splits.pooled)
    prefers_rows = held.splits.uses_rows and (design.prefers_rows or is_pooled)
    design = replace(design, prefers_rows=prefers_rows, is_pooled=is_pooled)
    metrics = {name: scored(held, name) for name in held.metrics}
    notes = Notes("by-row" if prefers_rows else None)
    notes.add(design_cautions(design, held.splits.facts))
    notes.warn_of(note for scores in metrics.values() for note in scores.notes)
    return ScoreTable(held.lineup.names, metrics, design, notes=tuple(notes.kept))


def check_lineup_fits(lineup: Lineup, by: Data) -> None:
    """Refuse more models or runs than their variances can be held for."""
    check_rows_fit(len(lineup.members))
    if by is not None:
        check_models_fit(len(lineup.names))


# The standard error is then right to within about 2%.
N_RESAMPLES = 1000

# A metric with no formula is scored once more without each bucket of units. That shows
# whether a few units carry its variance, and in time how long its errors persist.
_N_BUCKETS, _N_BUCKETS_IN_TIME = 50, 200
_MOST_UNDEFINED = 0.01
_NO_OWN_VARIANCE = Note(
    "remark",
    "A model scores the same on every row, so its own interval has no width.",
    "Unless it is a constant baseline, that reflects too few rows and not certainty.",
)


def scores_and_evidence(
    name: str,
    lineup: Lineup,
    seed: int | None,
    whole: Evidence | None,
    measured: MeasuredMetric,
    targets: Targets,
) -> tuple[MetricScores, Evidence]:
    """Return the models' scores and variances, and the evidence of their single runs.

    For a subgroup, `whole` is the evidence of all the rows.
    """
    metric, notes = measured.metric, list(measured.notes)
    scores = np.array([each.score for each in measured.measurements.values()])
    evidence = _evidence(name, measured, targets, seed, notes)
    if whole is not None:
        evidence = evidence.of_a_subgroup(whole.span)
    form = closed_form(metric)
    test = choose_row_test(form.kind if form else None, evidence, lineup.has_runs)
    with np.errstate(over="ignore", invalid="ignore"):
        spread = (
            spread_over_runs(evidence, scores, lineup.owners)
            if lineup.has_runs
            else variances_for(test, evidence)
        )
    if spread.is_replaced:
        finding = (
            f"At horizon {targets.units.horizon} an estimate of a variance was not "
            "positive, so a more cautious one took its place."
        )
        notes.append(Note("caution", finding, 'Try horizon="auto".'))
    if not np.isfinite(spread.variances).all():
        raise ValueError(
            f"Some model's {name} is too large for its variance to be computed. Leave "
            "out the model that diverged, or rescale the target."
        )
    from_rows = spread.for_test(test, bounds_of(metric))
    if not evidence.is_share:  # A row can move a share of hits only so far.
        is_predicted = metric is not None and metric.function is not mean_score
        notes += skew_cautions(
            name, lineup.names, from_rows, targets.units, has_predictions=is_predicted
        )
    if not np.any(evidence.span) and not np.diag(spread.variances).all():
        notes.append(_NO_OWN_VARIANCE)
    elif metric and metric.function is mean_score and from_rows.terms:
        finding = (
            "The test assumes that no item could move by more than "
            f"{np.max(evidence.span):.3g}, which is the range of these scores."
        )
        notes.append(Note("remark", finding))
    metric_scores = MetricScores(
        mean_over_runs(scores, lineup.owners)[:, None],
        measured.greater_is_better is not False,
        is_negated=metric is not None and metric.sign < 0,
        from_rows=from_rows,
        notes=tuple(notes),
        positives=positives_of(metric, targets.y),
        is_direction_assumed=measured.greater_is_better is None,
    )
    return metric_scores, evidence


def choose_row_test(
    form: FormKind | None, evidence: Evidence, has_runs: bool
) -> RowTest:
    """Return the test on one test set, for a metric with this kind of formula."""
    units = evidence.units
    if form is None or evidence.resamples is not None:
        return "bootstrap"
    if units.horizon is not None:
        return "diebold-mariano"
    is_plain = units.are_rows and not units.are_weighted and not has_runs
    if form == "share of hits" and is_plain:
        return "mcnemar"
    if form == "ranking" and evidence.supports[0].n_bases <= 2:
        return "delong"
    return "delta" if form in ("ranking", "function of means") else "paired-t"


def variances_for(test: RowTest, evidence: Evidence) -> RowVariances:
    """Return the variances that a test on one test set uses.

    On independent and equal rows, McNemar's and DeLong's tests have their published
    variances, which infinite degrees of freedom mark.
    """
    if test == "mcnemar":  # Tango's statistic has its own variance at the null.
        spread = evidence.as_if_ample().at_the_estimate()
    elif test == "delong" and suits_delong(evidence.units, evidence.supports[0]):
        spread = evidence.as_if_ample().spread()
    else:
        return evidence.spread()
    return replace(spread, df=np.full_like(spread.df, np.inf))


def _evidence(
    name: str,
    measured: MeasuredMetric,
    targets: Targets,
    seed: int | None,
    notes: list[Note],
) -> Evidence:
    """Return the rows' influences, or else resamples. Cautions are added to `notes`."""
    labels = list(measured.measurements)
    measurements = list(measured.measurements.values())
    units = _with_bound_weights(targets.units, measurements[0])
    kinds, bases = zip(*(each.bases(targets.y) for each in measurements), strict=True)
    supports = supports_of(units, bases)
    basis = kinds[np.argmin([support.df for support in supports])]
    notes += evidence_cautions(name, basis, labels, supports, units, True)
    scores = np.array([each.score for each in measurements])
    is_share = _are_hit_rates(measured, targets.y)
    span: Floats | float = span_of_share(measured.metric) if is_share else 0
    if (influences := _influences(measurements)) is not None:
        if not is_share:
            given = filter(None, (each.predicted for each in measurements))
            worst = [worst_loss(each.metric, each.response) for each in given]
            seen = span_of(influences, scores, units)
            span = np.maximum(np.maximum.outer(worst, worst), seen)
        return Evidence(influences, units, supports, span, is_share)
    notes += _order_cautions(name, measurements[0], units)
    influences, buckets = _jackknifed(measurements, units)
    # Blocks of time must outlast the most persistent difference between the models.
    n_cosines = n_slow_cosines(buckets.totals(influences))
    drawn = units.for_resampling(n_cosines[~np.eye(len(scores), dtype=bool)].min() + 1)
    resamples = Resamples(
        _resampled(name, measurements, drawn, seed, notes),
        drawn,
        supports if drawn is units else supports_of(drawn, bases),
    )
    return Evidence(influences, buckets, supports, span, is_share, resamples)


def _jackknifed(
    measurements: Sequence[Measurement], units: Units
) -> tuple[Floats, Units]:
    """Return influences that hold for buckets of units, and those buckets."""
    if units.horizon is None:
        codes = units.codes % _N_BUCKETS
    else:
        codes = units.codes * min(units.count, _N_BUCKETS_IN_TIME) // units.count
    influences = np.zeros((len(measurements), len(codes)))
    # A user's function may refuse fewer rows in any way, and still suit the bootstrap.
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        influences[:] = [each.influence_of_buckets(codes) for each in measurements]
    kind = "group" if units.count > codes.max() + 1 else units.kind
    return influences, Units(codes, kind)


def _are_hit_rates(measured: MeasuredMetric, y: Data) -> bool:
    """Tell whether the scores are shares of successes, or seem to be."""
    if (metric := measured.metric) is None:
        return False
    if metric.is_from_sklearn or closed_form(metric):
        return metric.is_hit_rate
    return all(
        abs(m.score) <= 1 and m.reads_labels(y) for m in measured.measurements.values()
    )


def _with_bound_weights(units: Units, measurement: Measurement) -> Units:
    """Count weights that were bound into the metric as if they had been passed."""
    predicted = measurement.predicted
    weights = predicted and predicted.metric.bound.get("sample_weight")
    if units.weights is not None or count_rows(weights) != len(units.codes):
        return units
    return replace(units, weights=as_floats("sample_weight", weights))


def _influences(measurements: Sequence[Measurement]) -> Floats | None:
    """Return a row of influences per model, or None unless a formula gives them all."""
    influences = None
    for model, measurement in enumerate(measurements):
        if (influence := measurement.influence()) is None:
            return None
        if influences is None:
            influences = np.empty((len(measurements), len(influence)))
        influences[model] = influence
    return influences


def _order_cautions(
    name: str, measurement: Measurement, units: Units
) -> Iterator[Note]:
    """Yield a caution if a metric seems to read values that resamples leave behind."""
    if units.horizon is not None:
        return
    with warnings.catch_warnings(action="ignore"):
        again = measurement.on_rows(np.roll(np.arange(len(units.codes)), 1))
    if not math.isclose(again, measurement.score, rel_tol=1e-4, abs_tol=1e-9):
        yield Note(
            "caution",
            f"{name} changes with the order of the rows, so the bootstrap may misjudge "
            "its variance.",
            "If it reads weights or other values for each row, bind them with "
            "functools.partial or make_scorer, so that they follow their rows.",
        )


def _resampled(
    name: str,
    measurements: Sequence[Measurement],
    units: Units,
    seed: int | None,
    notes: list[Note],
) -> Floats:
    """Return each model's centred scores on bootstrap resamples of the units."""
    # A metric's warnings about a resample say nothing about the user's data.
    with warnings.catch_warnings(action="ignore"):
        scores = np.transpose(
            [
                [each.on_rows(some) for each in measurements]
                for some in _resamples(units, seed)
            ]
        )
    scores = scores[:, np.isfinite(scores).all(axis=0)]
    n_undefined = N_RESAMPLES - scores.shape[1]
    finding = f"{name} was undefined on {n_undefined:,} of {N_RESAMPLES:,} resamples"
    if n_undefined > N_RESAMPLES / 2:
        raise ValueError(f"{finding} of the test set. It needs more rows of each kind.")
    if n_undefined > _MOST_UNDEFINED * N_RESAMPLES:
        advice = "More rows of the rarest kind would avoid this."
        notes.append(Note("caution", f"{finding}, which the test leaves out.", advice))
    return np.asarray(scores - scores.mean(axis=1, keepdims=True))


def _resamples(units: Units, seed: int | None) -> Iterator[Ints]:
    rng, n = np.random.default_rng(seed), units.count
    for _ in range(N_RESAMPLES):
        times = np.bincount(rng.integers(n, size=n), minlength=n)
        yield np.repeat(np.arange(len(units.codes)), times[units.codes])
