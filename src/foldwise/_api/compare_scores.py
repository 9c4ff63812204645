"""A comparison from scores that were computed elsewhere."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from foldwise._comparison.comparison import Comparison, judge
from foldwise._records.arguments import checked_options
from foldwise._records.score_table import Design, MetricScores, ScoreTable
from foldwise._score_tables.assemble import directions_of
from foldwise._score_tables.scores import read_scores
from foldwise._splits import size_cautions
from foldwise._utils.checks import check_metric_name
from foldwise._utils.frames import has_named_columns
from foldwise._utils.messages import warn_of_cautions
from foldwise._utils.typing import Adjustment, Alternative, Margin
from foldwise._verdict.analysis import Analysis


def compare_scores(
    scores: Any,
    *,
    n_train: ArrayLike,
    n_test: ArrayLike,
    columns: Mapping[str, Any] | None = None,
    greater_is_better: bool | None = None,
    metric: str | None = None,
    reference: str | None = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    adjust: Adjustment = "holm",
    margin: Margin = None,
) -> Comparison:
    """Test whether models differ, given their scores on the same splits.

    Parameters
    ----------
    scores : dict or data frame
        A column per model and a row per split; or a dict of model name to its result
        of ``cross_validate``; or a long table with a column "model", a column such as
        "fold", and one per metric. NaN or an infinite score marks a failure. Labels,
        counters and summary rows are set aside, with a note.
    n_train, n_test : int or array-like of shape (n_splits,)
        The number of training and test rows in each split. Fractions, such as 0.8 and
        0.2, give the same test and are reported as a nominal ratio.
    columns : dict, optional
        The role of each column that is to be read, in place of a guess, as in
        ``{"model": "params.model", "split": ["repeat", "fold"], "score": "auc"}``. The
        scores of a "run", such as a training seed, are averaged within each split.
        "metric" is for a column that names each row's metric. For a table with a
        column per model, list those columns under "score" alone.
    greater_is_better : bool, optional
        Pass False for errors and losses. It is needed unless the metric has a
        well-known name, such as "RMSE", or comes from ``cross_validate``. Scores with
        no name at all are ranked from the highest, but cannot pass a gate.
    metric : str, optional
        The metric to judge, by default the first test score. It also gives a name to
        scores that have none.
    reference, alpha, alternative, adjust, margin : optional
        As in `compare_estimators`.

    Returns
    -------
    Comparison
        The scores, the tests and the reports.

    Examples
    --------
    >>> from foldwise import compare_scores
    >>> rmse = {"old": [2.4, 2.7, 2.3, 2.6, 3.2], "new": [2.1, 2.3, 1.9, 2.4, 2.8]}
    >>> result = compare_scores(
    ...     rmse, n_train=800, n_test=200, greater_is_better=False, metric="RMSE"
    ... )
    >>> result.pair("new", "old").winner
    'new'
    """
    if not has_named_columns(scores):
        raise TypeError(
            "scores must be a dict of model name to per-split scores, or a data frame "
            f"with a column per model; got {type(scores).__name__}."
        )
    check_metric_name(metric)
    sheet = read_scores(scores, metric=metric, columns=columns)
    if greater_is_better is None:
        greater_is_better = sheet.greater_is_better
    options = checked_options(
        sheet.names, reference, alpha, alternative, adjust, margin=margin
    )
    design = Design.from_sizes(
        sheet.sizes(n_train), sheet.sizes(n_test), len(sheet.row_names)
    )
    metrics: dict[str, MetricScores] = {}
    directions = directions_of(
        sheet.names, sheet.metrics, greater_is_better, sheet.follows_sklearn
    )
    for name, (is_greater, notes) in directions.items():
        warn_of_cautions(notes)
        metrics[name] = MetricScores(
            sheet.metrics[name],
            is_greater is not False,
            notes=tuple(notes),
            is_direction_assumed=is_greater is None,
        )
    table = ScoreTable(
        sheet.names,
        metrics,
        design,
        sheet.eps,
        n_tried=sheet.n_tried,
        fit_time=sheet.fit_time,
        notes=(*sheet.notes, *size_cautions(design)),
    )
    return judge(Analysis(table, options))
