"""From each model's measurements on one test set to a ScoreTable."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from foldwise._analysis.cautions import evidence_cautions
from foldwise._analysis.methods import choose_row_test, variances_for
from foldwise._metrics.closed_forms import bounds_of, closed_form
from foldwise._metrics.measurement import Measurement
from foldwise._metrics.metric import (
    Metric,
    check_scoring_type,
    direction_cautions,
    is_standard,
    metric_of_scorer,
    named_scorers,
)
from foldwise._notes import Note, warn_of, warn_of_cautions
from foldwise._readers import predictions
from foldwise._readers.holdout import Holdout
from foldwise._score_table import (
    Design,
    MetricScores,
    RowVariances,
    ScoreTable,
)
from foldwise._stats.evidence import Evidence, supports_of
from foldwise._stats.units import Units
from foldwise._utils.checks import as_floats, check_flag, count_rows
from foldwise._utils.typing import Floats, Ints

# The standard error is then right to within about 2%.
N_RESAMPLES = 1000

_MOST_UNDEFINED = 0.01
_NO_OWN_VARIANCE = Note(
    "remark",
    "A model scores the same on every row, so its own interval has no width.",
    "Unless it is a constant baseline, that reflects too few rows and not certainty.",
)


class MetricRun(NamedTuple):
    """All the models by one metric. `metric` is None for an unknown scorer."""

    metric: Metric | None
    greater_is_better: bool
    measurements: Mapping[str, Measurement]
    notes: Sequence[Note] = ()

    def subset(self, rows: Ints) -> "MetricRun":
        """Return the same on these rows only."""
        found = {name: each.subset(rows) for name, each in self.measurements.items()}
        return self._replace(measurements=found)


def scorers_by_name(scoring: Any) -> dict[str, Any]:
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


def measure_responses(
    name: str,
    metric: Metric,
    greater_is_better: bool,
    responses: Mapping[str, Any],
    holdout: Holdout,
    y: Any,
) -> MetricRun:
    """Score every model's predictions by one metric, whose function is given `y`."""
    found = {
        model: predictions.measure(model, name, metric, response, holdout, y)
        for model, response in responses.items()
    }
    notes = [
        *predictions.label_cautions(metric, responses, holdout),
        *predictions.mix_up_cautions(found, holdout),
        *direction_cautions(metric, greater_is_better),
    ]
    return MetricRun(metric, greater_is_better, found, notes)


def tabulate(
    runs: Mapping[str, MetricRun],
    holdout: Holdout,
    seed: int | None,
    notes: Sequence[Note] = (),
) -> ScoreTable:
    """Find each metric's variances, and warn of what is doubtful."""
    kept, weights = warn_of([*notes, *holdout.notes]), holdout.units.weights
    if weights is not None and not weights.all():
        counted = np.flatnonzero(weights)
        holdout = holdout.subset(counted)
        runs = {name: run.subset(counted) for name, run in runs.items()}
    units = holdout.units
    if units.count < 2:
        raise ValueError(
            f"sample_weight must be positive in at least two {units.kind}s."
        )
    metrics = {name: _recorded(name, run, holdout, seed) for name, run in runs.items()}
    warn_of_cautions(note for found in metrics.values() for note in found.notes)
    tests = [found.from_rows and found.from_rows.test for found in metrics.values()]
    design = Design(
        np.zeros(1),
        n_test=np.array([len(holdout.y)]),
        seed=seed if "bootstrap" in tests else None,
        n_rows=len(holdout.y),
        n_groups=units.count if units.kind == "group" else None,
        n_periods=units.count if units.kind == "period" else None,
        horizon=units.horizon,
        kind="test set",
    )
    names = tuple(next(iter(runs.values())).measurements)
    return ScoreTable(names, metrics, design, notes=tuple(kept))


def _recorded(
    name: str, run: MetricRun, holdout: Holdout, seed: int | None
) -> MetricScores:
    metric, measurements = run.metric, list(run.measurements.values())
    units, notes = _with_bound_weights(holdout.units, measurements[0]), list(run.notes)
    scores = np.array([each.score for each in measurements])
    form, deviations = closed_form(metric), _influences(measurements)
    test = choose_row_test(
        form.kind if form and deviations is not None else None, units
    )
    kinds, bases = zip(*(each.bases(holdout.y) for each in measurements), strict=True)
    supports = supports_of(units, bases)
    basis = kinds[np.argmin([support.df for support in supports])]
    notes += evidence_cautions(name, basis, list(run.measurements), supports, units)
    if deviations is None:
        notes += _order_cautions(name, measurements[0], units)
        if (blocks := units.for_resampling()) is not units:
            units, supports = blocks, supports_of(blocks, bases)
        deviations = _resampled(name, measurements, units, seed, notes)
    hit_rates = scores if _are_hit_rates(run, holdout.y) else None
    evidence = Evidence(deviations, units, supports, hit_rates, test == "bootstrap")
    variances, df, is_replaced = variances_for(test, evidence)
    if is_replaced:
        finding = (
            f"At horizon {units.horizon} an estimate of a variance was not positive, "
            "so a more cautious one took its place."
        )
        notes.append(Note("caution", finding, 'Try horizon="auto".'))
    if not np.isfinite(variances).all():
        raise ValueError(
            f"Some model's {name} is too large for its variance to be computed. Leave "
            "out the model that diverged, or rescale the target."
        )
    if test != "mcnemar" and not np.diag(variances).all():
        notes.append(_NO_OWN_VARIANCE)
    return MetricScores(
        scores[:, None],
        run.greater_is_better,
        is_negated=metric is not None and metric.sign < 0,
        from_rows=RowVariances(test, variances, df, bounds_of(metric)),
        notes=tuple(notes),
        positives=holdout.positives(metric),
    )


def _are_hit_rates(run: MetricRun, y: Any) -> bool:
    """Tell whether the scores are shares of successes, or seem to be."""
    if run.metric is None or run.metric.is_from_sklearn:
        return run.metric is not None and run.metric.is_hit_rate
    return all(
        abs(m.score) <= 1 and m.reads_labels(y) for m in run.measurements.values()
    )


def _with_bound_weights(units: Units, measurement: Measurement) -> Units:
    """Count weights that were bound into the metric as if they had been passed."""
    weights = measurement.predicted and measurement.predicted.metric.bound_weights
    if units.weights is not None or count_rows(weights) != len(units.codes):
        return units
    return replace(units, weights=as_floats("sample_weight", weights))


def _influences(measurements: Sequence[Measurement]) -> Floats | None:
    """Return a row of influences per model, or None unless a formula gives them all."""
    found = None
    for model, measurement in enumerate(measurements):
        if (influence := measurement.influence()) is None:
            return None
        if found is None:
            found = np.empty((len(measurements), len(influence)))
        found[model] = influence
    return found


def _order_cautions(name: str, found: Measurement, units: Units) -> Iterator[Note]:
    """Yield a caution if a metric seems to read values that resamples leave behind."""
    if units.horizon is not None:
        return
    with warnings.catch_warnings(action="ignore"):
        again = found.on_rows(np.roll(np.arange(len(units.codes)), 1))
    if not math.isclose(again, found.score, rel_tol=1e-4, abs_tol=1e-9):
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
