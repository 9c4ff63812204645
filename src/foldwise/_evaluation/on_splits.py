"""From predictions on splits to one metric's scores and variances.

A metric is either taken on each split, or pooled: computed once on the predictions of
all the splits. Both give a score for each split and an influence for each test row.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from foldwise._evaluation.by_row import MetricRows, RowLayout
from foldwise._evaluation.pooling import pooling_cautions
from foldwise._fitting.rows import RowScores, RowStore
from foldwise._fitting.scoring import described, rows_if_possible
from foldwise._fitting.spool import Spool
from foldwise._records.score_table import Failure, MetricScores
from foldwise._scoring.cautions import rare_class_cautions
from foldwise._scoring.measurement import Measurement
from foldwise._scoring.metric import Metric, positives_of, two_classes
from foldwise._splits.audit import SplitFacts
from foldwise._utils.notes import Note
from foldwise._utils.typing import Floats, Ints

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
        is_pooled: bool = False,
    ) -> Iterator[Self]:
        """Yield an empty sheet, whose scores per row last only inside ``with``."""
        scores = np.full((len(models), len(layout.ratios)), np.nan)
        with Spool() as spool:
            store = RowStore(spool, scores.shape)
            rows = MetricRows(
                layout, store, models, name, metric, weights, is_pooled=is_pooled
            )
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
