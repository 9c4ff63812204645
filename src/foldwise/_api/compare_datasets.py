"""A comparison of models over many data sets."""

from collections.abc import Mapping
from typing import Any, get_args

from foldwise._comparison.comparison import Comparison, analysis_of
from foldwise._datasets.rank_tests import DatasetAnalysis, RankTest
from foldwise._datasets.reading import table_of_analyses, table_of_scores
from foldwise._datasets.result import DatasetComparison
from foldwise._records.arguments import checked_options
from foldwise._utils.checks import check_choice, check_metric_name
from foldwise._utils.messages import warn_of
from foldwise._utils.typing import Adjustment
from foldwise._verdict.analysis import Analysis


def compare_datasets(
    results: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    greater_is_better: bool | None = None,
    metric: str | None = None,
    reference: str | None = None,
    alpha: float = 0.05,
    adjust: Adjustment = "holm",
    test: RankTest = "wilcoxon",
) -> DatasetComparison:
    """Test whether models differ over many data sets, by their ranks.

    Parameters
    ----------
    results : dict of Comparison, or table
        Each data set's `Comparison` by its name; or a table with a row per data set
        and a column per model; or a long table with a column "model", a column
        "dataset" and one per metric.
    columns : dict, optional
        As in `compare_scores`, with the roles "model", "dataset" and "score". The
        scores of a "split" or a "run" are averaged within each data set.
    greater_is_better : bool, optional
        The direction of a table's scores. It is needed unless the metric's name tells.
    metric : str, optional
        The metric to judge, of those that the results hold, or a wide table's.
    reference : str, optional
        The name of a model to test each of the others against, in place of all pairs.
    alpha : float, default=0.05
        The significance level.
    adjust : {"holm", "bonferroni", "fdr_bh", "max-t", "none"}, default="holm"
        How Wilcoxon's p-values allow for each other.
    test : {"wilcoxon", "nemenyi"}, default="wilcoxon"
        The test of the pairs. Nemenyi's verdict on a pair depends on which other
        models are compared [2]_, but it needs no common scale.

    Returns
    -------
    DatasetComparison
        The ranks, the tests and the reports.

    Warns
    -----
    ComparisonWarning
        If a model lacks a score and so goes unranked, if there are too few data sets
        for any verdict, or if their scales differ too much for Wilcoxon's test.

    Notes
    -----
    The tests are those of [1]_. Wilcoxon's drops ties between the two models, and is
    exact for up to 50 other data sets.

    References
    ----------
    .. [1] J. Demšar, "Statistical Comparisons of Classifiers over Multiple Data Sets",
       JMLR 7, 2006.
    .. [2] A. Benavoli, G. Corani and F. Mangili, "Should We Really Use Post-Hoc Tests
       Based on Mean-Ranks?", JMLR 17, 2016.

    Examples
    --------
    >>> from foldwise import compare_datasets
    >>> auc = {
    ...     "forest": [0.91, 0.84, 0.77, 0.95, 0.88, 0.69, 0.81],
    ...     "tree": [0.85, 0.80, 0.70, 0.94, 0.79, 0.66, 0.79],
    ... }
    >>> pair = compare_datasets(auc, metric="AUC").pair("forest", "tree")
    >>> pair.wins, pair.p_value, pair.winner
    (7, 0.015625, 'forest')
    """
    check_choice("test", test, get_args(RankTest))
    check_metric_name(metric)
    values = results.values() if isinstance(results, Mapping) else ()
    if not any(isinstance(value, Comparison) for value in values):
        table = table_of_scores(results, columns, metric, greater_is_better)
    elif columns is None:
        analyses = {str(name): _judged(name, r, metric) for name, r in results.items()}
        table = table_of_analyses(analyses, greater_is_better)
    else:
        raise ValueError("columns is for tables, and results holds comparisons.")
    options = checked_options(table.names, reference, alpha, adjust=adjust)
    analysis = DatasetAnalysis(table, options, test)
    warn_of(analysis.cautions)
    return DatasetComparison(analysis)


def _judged(dataset: object, result: Any, metric: str | None) -> Analysis:
    """Return a data set's own analysis, with two-sided tests of all its pairs."""
    if not isinstance(result, Comparison):
        raise TypeError(
            f"results[{dataset!r}] must be a Comparison like the others; got "
            f"{type(result).__name__}."
        )
    analysis = analysis_of(result)
    metric = analysis.metric if metric is None else metric
    check_choice(f"For results[{dataset!r}], metric", metric, result.metrics)
    names, options = analysis.table.names, analysis.options
    options = checked_options(
        names, alpha=options.alpha, adjust=options.adjust, method=options.method
    )
    return Analysis(analysis.table, options, metric)
