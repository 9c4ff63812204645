"""From each model's measurements on one test set to a ScoreTable."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from foldwise._analysis.cautions import rare_class_cautions
from foldwise._analysis.methods import choose_row_test, has_normal_reference
from foldwise._metrics.closed_forms import closed_form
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
from foldwise._stats.evidence import Evidence, Units
from foldwise._utils.checks import check_flag
from foldwise._utils.typing import Ints
from foldwise._utils.wording import count

# The standard error is then right to within about 2%.
N_RESAMPLES = 1000

_FEWEST_GROUPS = 20
_FEWEST_OF_A_CLASS = 20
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
    measurements: Sequence[Measurement]
    notes: Sequence[Note] = ()


def scorers_by_name(scoring: Any) -> dict[str, Any]:
    """Return each metric's scorer or function, under the name for the reports."""
    scoring = check_scoring_type(scoring)
    if callable(scoring):
        metric = metric_of_scorer(scoring) or Metric(scoring, ())
        return {"neg_" * (metric.sign < 0) + metric.name: scoring}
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
    """Pair each scorer with its direction. The one given is for plain callables."""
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
    notes: Sequence[Note] = (),
) -> MetricRun:
    """Score every model's predictions by one metric."""
    found = [
        predictions.measure(m, name, metric, r, holdout) for m, r in responses.items()
    ]
    doubts = [*notes, *predictions.label_cautions(metric, responses, holdout)]
    return MetricRun(metric, greater_is_better, found, doubts)


def tabulate(
    names: Sequence[str],
    measured: Mapping[str, MetricRun],
    holdout: Holdout,
    seed: int | None,
    notes: Sequence[Note] = (),
) -> ScoreTable:
    """Choose each metric's test, find its variances, and warn of what is doubtful."""
    kept = warn_of([*notes, *_group_cautions(holdout)])
    metrics = {
        name: _recorded(name, found, holdout, seed) for name, found in measured.items()
    }
    warn_of_cautions(note for found in metrics.values() for note in found.notes)
    parts = [found.metric for found in measured.values() if found.metric is not None]
    for_classes = [metric for metric in parts if metric.is_for_classes]
    is_resampled = any(
        m.from_rows and m.from_rows.test == "bootstrap" for m in metrics.values()
    )
    design = Design(
        np.zeros(1),
        n_test=np.array([len(holdout.y)]),
        seed=seed if is_resampled else None,
        n_rows=len(holdout.y),
        n_groups=None if holdout.units.are_rows else holdout.units.count,
        n_positives=holdout.n_positives(for_classes[0]) if for_classes else None,
        horizon=holdout.units.horizon,
        kind="test set",
    )
    return ScoreTable(tuple(names), metrics, design, notes=tuple(kept))


def _recorded(
    name: str, found: MetricRun, holdout: Holdout, seed: int | None
) -> MetricScores:
    metric, measurements = found.metric, found.measurements
    notes = [*found.notes, *direction_cautions(metric, found.greater_is_better)]
    if metric is not None and metric.is_for_classes and metric.name != "accuracy_score":
        notes += rare_class_cautions(name, holdout.n_rarest, _FEWEST_OF_A_CLASS)
    form = closed_form(metric)
    has_formula = all(each.influence is not None for each in measurements)
    test = choose_row_test(form.kind if form and has_formula else None, holdout.units)
    if test == "bootstrap":
        evidence = _resampled(name, measurements, holdout.units, seed, notes)
    else:
        influence = np.array([each.influence for each in measurements])
        evidence = Evidence(influence, holdout.units)
    variances, df, is_replaced = evidence.spread()
    if has_normal_reference(test, holdout.units):
        df = np.inf
    if is_replaced:
        finding = (
            f"At horizon {holdout.units.horizon} an estimate of a variance was not "
            "positive, so a more cautious one took its place."
        )
        notes.append(Note("caution", finding, 'Try horizon="auto".'))
    scores = np.array([[each.score] for each in measurements])
    if not np.isfinite(variances).all():
        raise ValueError(
            f"Some model's {name} is too large for its variance to be computed. Leave "
            "out the model that diverged, or rescale the target."
        )
    if test != "mcnemar" and not np.diag(variances).all():
        notes.append(_NO_OWN_VARIANCE)
    return MetricScores(
        scores,
        found.greater_is_better,
        is_negated=metric is not None and metric.sign < 0,
        from_rows=RowVariances(test, variances, df, *([form.bounds] if form else [])),
        notes=tuple(notes),
    )


def _resampled(
    name: str,
    measurements: Sequence[Measurement],
    units: Units,
    seed: int | None,
    notes: list[Note],
) -> Evidence:
    units = units.for_resampling()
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
    centred = scores - scores.mean(axis=1, keepdims=True)
    return Evidence(centred, units, is_resampled=True)


def _resamples(units: Units, seed: int | None) -> Iterator[Ints]:
    rng, n = np.random.default_rng(seed), units.count
    for _ in range(N_RESAMPLES):
        times = np.bincount(rng.integers(n, size=n), minlength=n)
        yield np.repeat(np.arange(len(units.codes)), times[units.codes])


def _group_cautions(holdout: Holdout) -> Iterator[Note]:
    if (units := holdout.units).are_rows:
        return
    if units.count < _FEWEST_GROUPS or units.df < _FEWEST_GROUPS / 2:
        evidence = (
            f"only {count(units.count, 'group')}"
            if units.count < _FEWEST_GROUPS
            else "a few large groups"
        )
        yield Note(
            "caution",
            f"The evidence rests on {evidence}, so p-values and intervals are rough.",
            "More groups would help, where more rows of the same groups would not.",
        )
