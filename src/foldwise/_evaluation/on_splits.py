"""From predictions on splits to one metric's scores, averaged or pooled.

A metric is either taken on each split, or pooled: computed once on the predictions of
all the splits. Both give a score for each split and an influence for each test row.
"""

import math
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from foldwise._evaluation.by_row import MetricRows, RowLayout
from foldwise._fitting.results import RowScores, RowStore
from foldwise._fitting.scoring import described, rows_if_possible
from foldwise._fitting.spool import Spool
from foldwise._records.score_table import Failure, MetricScores
from foldwise._scoring.cautions import rare_class_cautions
from foldwise._scoring.closed_forms import basis_of, closed_form
from foldwise._scoring.measurement import Measurement
from foldwise._scoring.metric import Metric, positives_of, two_classes
from foldwise._splits.audit import SplitFacts
from foldwise._stats.evidence import RowVariances
from foldwise._stats.pair_variances import pair_squares
from foldwise._utils.arrays import plain_array
from foldwise._utils.checks import count_rows
from foldwise._utils.notes import Note
from foldwise._utils.typing import Floats, Ints

_MOST_DEGENERATE = 0.1
# These give NaN where they are undefined, and such splits are dropped.
_NAN_IF_UNDEFINED = ("roc_auc_score", "r2_score")
_RANKINGS = ("roc_auc_score", "average_precision_score")
_LARGER_FOLDS = "Use larger or stratified folds, such as StratifiedGroupKFold's."


def pooling_cautions(
    name: str, metric: Metric | None, y: Any, facts: SplitFacts, pooled: bool | None
) -> Iterator[Note]:
    """Yield a caution if the test sets do not suit a metric, as `pooled` takes it.

    Where `pooled` leaves the choice open, such test sets are an error.
    """
    if metric is None or y is None or not (lack := _lack(metric, y, facts)):
        return
    if pooled:
        if metric.name in _RANKINGS or metric.reads_scores:
            finding = (
                f"{lack}. Leaving one out shifts the balance of the classes in the "
                f"training set, which biases the pooled {name}."
            )
            yield Note("caution", finding, _LARGER_FOLDS)
    elif metric.name not in _NAN_IF_UNDEFINED:
        finding = f"{lack}, on which {name} means little. Its mean may mislead."
        if pooled is None:
            raise ValueError(
                f"{finding} {_LARGER_FOLDS} Or make the comparison with pooled=True to "
                "compute it once on all the predictions, or with pooled=False to "
                "average it all the same."
            )
        yield Note("caution", finding, _LARGER_FOLDS)


def check_can_pool(metric: Metric, tags: Iterable[Tags], n_predictions: int) -> None:
    """Refuse a metric that would misread the stacked predictions of several fits."""
    if metric.is_for_clusters or any(t.estimator_type == "clusterer" for t in tags):
        raise ValueError(
            "Each fit numbers its clusters in its own way, so the clusters of "
            "different fits cannot be pooled. Leave out pooled=True and by."
        )
    for argument, value in metric.bound.items():
        if count_rows(value) == n_predictions:
            raise ValueError(
                f"{argument} is bound into the scorer, so it would not follow its rows "
                "when they are pooled. Pass it in params, and ask for it with "
                "set_score_request."
            )


def ranking_biases(
    metric: Metric | None, pooled: Collection[Measurement], folds: Ints
) -> Floats:
    """Return how far pooling moves each model's score by a metric that ranks the rows.

    Pooling ranks the scores of different fits against each other, and their scales may
    differ. The bias is the pooled score minus the mean of the splits' own scores, on
    the splits that have several classes. `folds` is each prediction's split.
    """
    form, none = closed_form(metric), np.zeros(len(pooled))
    if not (pooled and metric and metric.reads_scores) or (
        form is not None and form.kind == "mean"
    ):
        return none
    splits = np.split(np.arange(len(folds)), np.flatnonzero(np.diff(folds)) + 1)
    y = next(plain_array(m.predicted.y) for m in pooled if m.predicted)
    splits = [entries for entries in splits if (y[entries] != y[entries[0]]).any()]
    with warnings.catch_warnings(action="ignore"):
        own = np.array([[m.on_rows(entries) for entries in splits] for m in pooled])
        is_scored = np.isfinite(own).all(axis=0)
        if not is_scored.any() or any(m.is_total(len(folds)) for m in pooled):
            return none
        entries = np.concatenate(list(compress(splits, is_scored)))
        whole = np.array([m.on_rows(entries) for m in pooled])
    return np.asarray(np.nan_to_num(whole - own[:, is_scored].mean(axis=1)))


def with_biases(found: RowVariances, biases: Floats) -> RowVariances:
    """Add the squared biases to the variances, so that no claim rests on them."""
    return replace(found, variances=found.variances + pair_squares(biases[:, None]))


def _lack(metric: Metric, y: Any, facts: SplitFacts) -> str:
    """Say what many test sets lack, unless the metric is a plain mean over rows."""
    form, most = closed_form(metric), _MOST_DEGENERATE * facts.n_splits
    is_mean = form is not None and form.kind in ("mean", "share of hits")
    if is_mean or metric.kwargs.get("average") == "micro":
        return ""
    if facts.n_single_rows > most:
        return f"{facts.n_single_rows:,} of {facts.n_splits:,} test sets hold one row"
    if facts.n_one_class > most and (
        metric.is_for_classes or basis_of(metric, y) != "all rows"
    ):
        return f"{facts.n_one_class:,} of {facts.n_splits:,} test sets hold one class"
    return ""


Failures = dict[str, dict[int, Failure]]  # By model and split.


def metric_notes(
    name: str, metric: Metric | None, y: Any, facts: SplitFacts, pooled: bool | None
) -> tuple[Note, ...]:
    """Return the cautions about one metric on this target and these splits."""
    if metric is not None:
        name = metric.label_for(name) or name
    notes = list(pooling_cautions(name, metric, y, facts, pooled))
    ranks = "roc_auc", "average_precision"
    if metric is not None and metric.name.removesuffix("_score") in ranks:
        notes += rare_class_cautions(name, min(two_classes(y).values(), default=None))
    return tuple(notes)


def recorded(
    rows: MetricRows, scores: Floats, n_tried: Ints, errors: Failures, uses_rows: bool
) -> MetricScores:
    """Return all that a table holds of one metric."""
    metric = rows.metric
    from_rows, cautions = rows.recorded(scores, n_tried) if uses_rows else (None, ())
    return MetricScores(
        scores,
        is_negated=metric is not None and metric.sign < 0,
        errors={m: {s: e.reason for s, e in own.items()} for m, own in errors.items()},
        messages={model: own[min(own)].message for model, own in errors.items()},
        from_rows=from_rows,
        label=rows.label,
        notes=cautions,
        positives=positives_of(metric, rows.layout.y),
    )


@dataclass(frozen=True)
class Scoresheet:
    """One metric's scores and scores per row, while predictions are being scored.

    `biases` is how far pooling has moved each model's score.
    """

    rows: MetricRows
    scores: Floats
    errors: Failures
    biases: Floats

    @classmethod
    @contextmanager
    def blank(
        cls,
        name: str,
        metric: Metric,
        models: Sequence[str],
        layout: RowLayout,
        weights: Floats | None,
    ) -> Iterator[Self]:
        """Yield an empty sheet, whose scores per row last only inside ``with``."""
        scores = np.full((len(models), len(layout.ratios)), np.nan)
        with Spool() as spool:
            store = RowStore(spool, scores.shape)
            rows = MetricRows(layout, store, models, name, metric, weights)
            yield cls(rows, scores, {}, np.zeros(len(models)))

    def attempt(
        self, model: int, splits: Ints, measure: Callable[[Ints], Measurement]
    ) -> Measurement | None:
        """Score one model on some splits, or record why it has no finite score."""
        try:
            found = measure(splits)
        except Exception as error:
            failures = self.errors.setdefault(self.rows.models[model], {})
            failures.update(dict.fromkeys(splits.tolist(), described(error)))
            return None
        return found if math.isfinite(found.score) else None

    def add_split(self, model: int, split: int, found: Measurement) -> None:
        """Record one model's score on one split."""
        self.scores[model, split], layout = found.score, self.rows.layout
        if own := rows_if_possible(found, layout.buckets[layout.test_rows(split)]):
            self.rows.store.add(model, split, own)

    def add_pooled(self, measured: Mapping[int, Measurement], splits: Ints) -> None:
        """Share out each model's one score, on the stacked predictions of `splits`.

        With J splits and N predictions, a split's score is the pooled one plus J / N
        times the sum of its influences. So those scores average to the pooled one.
        """
        layout = self.rows.layout
        tests = [layout.test_rows(split) for split in splits.tolist()]
        stacked = np.concatenate(tests)
        ends = np.cumsum(list(map(len, tests)))[:-1]
        for model, found in measured.items():
            whole = RowScores.of(found, layout.buckets[stacked])
            assert whole is not None
            parts = np.split(whole.influence * len(splits) / len(stacked), ends)
            bases = (
                [None] * len(parts)
                if whole.bases is None
                else np.split(whole.bases, ends)
            )
            for split, part, own in zip(splits.tolist(), parts, bases, strict=True):
                self.scores[model, split] = found.score + part.sum()
                influence = part * len(part) - part.sum()
                self.rows.store.add(
                    model, split, RowScores(influence, whole.is_exact, own)
                )
