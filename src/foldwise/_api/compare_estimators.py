"""A comparison of estimators, by fitting them on shared splits."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from foldwise._comparison.comparison import Comparison, judge
from foldwise._comparison.derived import with_subgroups
from foldwise._evaluation.cross_validation import HOW_TO_KEEP, CrossValidation
from foldwise._evaluation.held_out import Levels
from foldwise._fitting.data import Dataset
from foldwise._fitting.estimators import (
    clones,
    common_metric,
    named_estimators,
    refitting_cautions,
)
from foldwise._fitting.model import FitConfig
from foldwise._records.arguments import PerModel, checked_options
from foldwise._scoring.metric import UNNAMED, named_scorers
from foldwise._search.race import Race
from foldwise._subgroups.levels import check_models_fit, levels_of_rows
from foldwise._subgroups.measuring import check_suit_subgroups
from foldwise._utils.checks import check_flag, first_labels
from foldwise._utils.typing import (
    Adjustment,
    Alternative,
    Data,
    Margin,
    Method,
    OnError,
    RandomStateLike,
)
from foldwise._verdict.analysis import Analysis


def compare_estimators(
    estimators: Mapping[str, Any] | Iterable[Any],
    X: Data,
    y: Data = None,
    *,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    scoring: Any = None,
    params: Mapping[str, Any] | PerModel | None = None,
    cv: Any = None,
    n_splits: int | None = None,
    test_size: float | None = None,
    random_state: RandomStateLike = 0,
    reference: str | None = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    adjust: Adjustment = "holm",
    n_jobs: int | None = None,
    on_error: OnError = "warn",
    cache_dir: str | os.PathLike[str] | None = None,
    progress: bool = False,
    method: Method = "auto",
    race: bool = False,
    margin: Margin = None,
    by: Data = None,
    pooled: bool | None = None,
    keep_predictions: bool | None = None,
) -> Comparison:
    """Score estimators on the same splits, and test whether they really differ.

    Parameters
    ----------
    estimators : dict, list of (name, estimator), or list of estimators
        Two or more models. They are cloned, never changed. In a plain list they are
        named by class, a pipeline by its last step.
    X : array-like, sparse matrix, data frame, list or PerModel
        The data, or a square precomputed kernel.
    y : array-like, optional
        The target.
    groups : array-like of shape (n_samples,), optional
        Rows of one group, such as one patient, are kept on one side of each split. A
        nested search whose splitter needs groups is given those of the training rows.
    time : array-like of shape (n_samples,), optional
        Each row's period, as dates or numbers in any order. It shows whether the splits
        in `cv` go forward, and each period is then one unit of evidence. It does not
        build the splits.
    scoring : str, callable, list or dict, optional
        As in ``cross_validate``. Of several metrics, the first is judged and the others
        are recorded. By default each estimator's ``score`` method is used.
    params : dict or PerModel, optional
        Metadata such as sample weights, as in ``cross_validate``. With metadata
        routing off, they go to ``fit`` only and the scores are unweighted.
    cv : int, splitter or iterable of splits, optional
        Replaces the default shuffle splits. An integer means k-fold: by group if there
        are groups, else stratified for classifiers.
    n_splits : int, default=30
        The number of default splits. They are by group if there are groups, else
        stratified for classifiers when the classes allow it.
    test_size : float or int, default=0.2
        The share or number of rows, or of groups, in each default test set.
    random_state : int, RandomState or None, default=0
        Seeds the default splits only. Estimators keep their own seeds.
    reference : str, optional
        The name of a model to test each of the others against, in place of all pairs.
    alpha : float, default=0.05
        The significance level.
    alternative : {"two-sided", "greater", "less"}, default="two-sided"
        The hypothesis about the raw difference a minus b, where b is the reference or
        the second of two models.
    adjust : {"holm", "bonferroni", "fdr_bh", "max-t", "none"}, default="holm"
        How the pairs' p-values and intervals allow for each other. "max-t" has the most
        power when some models are near-copies, and takes up to 50,000 pairs.
    n_jobs : int, optional
        The number of joblib workers; -1 means all cores.
    on_error : {"warn", "raise"}, default="warn"
        Whether a model that fails is set aside in ``failures``, or its error is raised.
    cache_dir : str or path-like, optional
        A folder in which each finished fit's predictions are kept, so that a later
        comparison fits only what is missing, whatever its metric.
    progress : bool, default=False
        Whether to show a bar of finished fits. It needs tqdm.
    method : {"auto", "corrected", "by-row"}, default="auto"
        "auto" picks the test that suits the splits. Repeated splits get Nadeau and
        Bengio's corrected t-test, widened where the test rows show more variance. One
        k-fold, splits in time order and a race get the by-row test, which takes its
        variance from the rows. "corrected" and "by-row" are either test alone.
    race : bool, default=False
        Whether to stop fitting a model once more splits are unlikely to change either
        the best or that model's verdict, on the first metric.
    margin : float or dict, optional
        A difference too small to matter, in the judged metric's units, or a dict of
        metric to its margin. It adds tests of non-inferiority and equivalence.
    by : array-like of shape (n_samples,), data frame or dict, optional
        One or more variables, such as sex and age group. The models are also compared
        within each level, in ``subgroups``, on the pooled predictions for its rows.
    pooled : bool, optional
        True computes each metric once, on the predictions of all the splits. False
        averages it over the splits, as ``cross_validate`` does. The default averages
        too, but raises an error if many test sets are too small for the metric.
    keep_predictions : bool, optional
        Whether the result keeps the predictions, for other metrics with no new fit. By
        default it does if they fit in 256 MB, except with ``race=True`` or
        ``method="corrected"``.

    Returns
    -------
    Comparison
        The scores, the tests and the reports.

    Warns
    -----
    ComparisonWarning
        If a model fails, or the design would make the verdict misleading.

    See Also
    --------
    compare_search : The same for the candidates of a fitted search.
    compare_scores : The same for scores that you already have.
    compare_fitted : Compare fitted models on one test set.

    Notes
    -----
    For seeded estimators the scores equal those of ``cross_validate`` on the same
    splits. Identical leading steps of pipelines are fitted once per split.

    What is tested is the learning procedure at this training size, not one fitted
    model. See `corrected_resampled_ttest` for the test.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from sklearn.tree import DecisionTreeRegressor
    >>> from foldwise import compare_estimators
    >>> X, y = load_diabetes(return_X_y=True)
    >>> models = {
    ...     "linear": LinearRegression(),
    ...     "tree": DecisionTreeRegressor(max_depth=3, random_state=0),
    ... }
    >>> result = compare_estimators(models, X, y, scoring="r2")
    >>> result.pair("linear", "tree").winner
    'linear'
    """
    originals = named_estimators(estimators)
    models = clones(originals)
    options = checked_options(
        models, reference, alpha, alternative, adjust, method, margin
    )
    config = FitConfig(
        scoring=scoring,
        cv=cv,
        n_splits=n_splits,
        test_size=test_size,
        random_state=random_state,
        n_jobs=n_jobs,
        method=method,
        may_stop=race,
        on_error=on_error,
        cache_dir=cache_dir,
        progress=progress,
        time=time,
        pooled=pooled,
        keep_predictions=True if pooled or by is not None else keep_predictions,
        has_subgroups=by is not None,
    )
    if pooled and (race or method == "corrected"):
        raise ValueError(
            "pooled=True needs every split and the by-row test. Leave out race and "
            "method."
        )
    if by is not None:
        check_models_fit(len(models))
        if race:
            raise ValueError("by needs every model on every split. Leave out race.")
    if options.margins is not None and not callable(scoring):
        unnamed = common_metric(models)[0] if scoring is None else UNNAMED
        metrics = list(named_scorers(config.scoring, unnamed))
        options = options.on_metric(metrics[0], metrics)
    strategy = None
    if check_flag("race", race):
        position = None if reference is None else list(models).index(str(reference))
        strategy = Race(options.alpha, reference=position, margin=options.margin)
    data, shares = Dataset.checked(models, X, y, groups, params)
    levels: Levels = {}
    if by is not None:
        labels = first_labels(data.X, data.y)
        levels = levels_of_rows(by, len(models), data.n_rows, labels)
    known = refitting_cautions(originals, models)
    validation = CrossValidation(models, data, shares, config, known)
    if levels:
        validation.check_suit_method()
        check_suit_subgroups(validation.splits.uses_rows)
    table, held = validation.run(strategy), validation.held
    if levels and held:
        held = replace(held, targets=replace(held.targets, by=levels))
        table = with_subgroups(table, held)
    why = validation.why_unkept
    if keep_predictions is False:
        held, why = None, f"it was made with keep_predictions=False. {HOW_TO_KEEP}"
    table = replace(table, why_unkept=why)
    return judge(Analysis(table, options), held=held)
