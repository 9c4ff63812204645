"""A comparison of models by a score for each test item."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from foldwise._comparison.comparison import Comparison, judge
from foldwise._records.arguments import checked_options
from foldwise._score_tables.assemble import directions_of
from foldwise._scoring.measurement import MeasuredMetric, Measurement, Predicted
from foldwise._scoring.metric import Metric, mean_score, share_of_hits
from foldwise._test_set.checks import disagreement_cautions
from foldwise._test_set.items import read_items
from foldwise._test_set.rows import read_targets
from foldwise._test_set.tabulate import check_lineup_fits, tabulate
from foldwise._utils.checks import check_metric_name
from foldwise._utils.typing import Adjustment, Alternative, Data, Horizon, Margin
from foldwise._verdict.analysis import Analysis


def compare_items(
    scores: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    metric: str | None = None,
    greater_is_better: bool | None = None,
    sample_weight: Data = None,
    groups: Data = None,
    time: Data = None,
    horizon: Horizon = None,
    by: Data = None,
    reference: str | None = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    adjust: Adjustment = "holm",
    margin: Margin = None,
) -> Comparison:
    """Test whether models differ, given their scores on the same test items.

    A score may be right or wrong, a grade, a query's nDCG or a row's loss.

    Parameters
    ----------
    scores : dict or data frame
        A column per model and a row per item; or a long table with a column "model", a
        column such as "item", and one per metric. An item that a model answered several
        times gets its mean score. In a dict, a model may be a `Runs`, or a frame of
        its own items and scores.
    columns : dict, optional
        As in `compare_scores`, with the roles "model", "item", "score" and "run". A run
        is one training of a model, as in `Runs`.
    metric, greater_is_better : optional
        As in `compare_scores`.
    sample_weight, groups, time, by : optional
        As in `compare_predictions`, with an entry for each row of the table. Each may
        also be the name of a column, and `by` a list of such names.
    horizon : int or "auto", optional
        As in `compare_predictions`.
    reference, alpha, alternative, adjust, margin : optional
        As in `compare_estimators`.

    Returns
    -------
    Comparison
        The scores, the tests and the reports. Scores of 0 and 1 get the test that
        accuracy gets, and others the paired t-test.

    Examples
    --------
    >>> from foldwise import compare_items
    >>> correct = {"new": [1] * 90 + [0] * 10, "old": [1] * 75 + [0] * 25}
    >>> result = compare_items(correct, metric="accuracy")
    >>> result.method, result.pair("new", "old").winner
    ('mcnemar', 'new')
    """
    check_metric_name(metric)
    about = {"sample_weight": sample_weight, "groups": groups, "time": time, "by": by}
    items = read_items(scores, columns, metric, about)
    lineup, about = items.lineup, items.about
    check_lineup_fits(lineup, by)
    options = checked_options(
        lineup.names, reference, alpha, alternative, adjust, margin=margin
    )
    targets = read_targets(
        items.blank,
        {},
        weights=about["sample_weight"],
        groups=about["groups"],
        time=about["time"],
        horizon=horizon,
        by=about["by"],
        n_models=len(lineup.members),
    )
    measured: dict[str, MeasuredMetric] = {}
    for name, (is_greater, notes) in directions_of(
        lineup.names, items.metrics, greater_is_better
    ).items():
        table = items.metrics[name]
        are_hits = bool(((table == 0) | (table == 1)).all())
        by_run = dict(zip(lineup.members, table, strict=True))
        if are_hits and not lineup.has_runs:
            notes += disagreement_cautions(by_run)
        kind = Metric(share_of_hits if are_hits else mean_score, ())
        measurements = {
            run: Measurement.of(Predicted(kind, targets.y, of_run, targets.metadata()))
            for run, of_run in by_run.items()
        }
        measured[name] = MeasuredMetric(kind, is_greater, measurements, notes)
    score_table = tabulate(lineup, measured, targets, None)
    score_table = replace(
        score_table,
        eps=items.eps,
        notes=(*items.notes, *score_table.notes),
        why_unkept="it was made from scores. For subgroups, pass by= to compare_items.",
    )
    return judge(Analysis(score_table, options))
