"""A comparison of models by their predictions, on one test set or out of fold."""

from collections.abc import Mapping
from typing import Any

from sklearn.utils import _safe_indexing

from foldwise._design.folds import splits_of_folds, tested_rows
from foldwise._evaluation.holdout.table import (
    check_lineup_fits,
    measure_responses,
    scorers_by_name,
    tabulate,
    with_directions,
)
from foldwise._evaluation.out_of_fold import audit_of_folds, tabulate_folds
from foldwise._metrics.metric import (
    Metric,
    is_standard,
    metric_of_function,
    metric_of_scorer,
)
from foldwise._readers import predictions as reader
from foldwise._readers.frames import has_named_columns, named_columns
from foldwise._readers.holdout import Holdout
from foldwise._records.options import checked_options
from foldwise._records.per_model import Lineup
from foldwise._results.comparison import Comparison, judge
from foldwise._utils.arrays import complete_rows, dates_of
from foldwise._utils.checks import check_names, check_seed
from foldwise._utils.typing import Adjustment, Alternative, Horizon, Margin


def compare_predictions(
    predictions: Any,
    y: Any,
    *,
    scoring: Any,
    folds: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    horizon: Horizon = None,
    by: Any = None,
    greater_is_better: bool | None = None,
    reference: str | None = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    adjust: Adjustment = "holm",
    margin: Margin = None,
    random_state: int | None = 0,
) -> Comparison:
    """Test whether models differ, given their predictions on one test set or folds.

    Parameters
    ----------
    predictions : dict or data frame
        Each model's labels, probabilities, decision values or numbers, whichever the
        metric reads. With two classes, scores are those of the positive class, or
        have a column for each. A frame's columns are matched with the classes, or with
        the columns of `y`, by name. Unnamed columns follow the sorted classes.
        A method that was trained several times is given as `Runs`.
    y : array-like of shape (n_rows,) or (n_rows, n_outputs)
        The truth. No row may have been used to fit or to choose the model that
        predicts it.
    scoring : str, scorer, function, list or dict
        A name that scikit-learn knows, a ``make_scorer`` object, or a function
        ``metric(y_true, y_pred)``. Of several, the first is judged.
    folds : array-like of shape (n_rows,) or splitter, optional
        For out-of-fold predictions, as from ``cross_val_predict``: each row's fold, or
        the splitter that made them. Rows in the fold -1 were only trained on, and are
        not scored. All the models must share the folds. The score is the mean over the
        folds, and the test is the by-row test. It cannot be combined with `time`,
        `horizon`, `by` or `Runs`.
    sample_weight : array-like of shape (n_rows,), optional
        How much each row matters. A weight does not count as that many rows.
    groups : array-like of shape (n_rows,), optional
        Makes the group, such as the patient, the unit of evidence.
    time : array-like of shape (n_rows,), optional
        Each row's period, as dates or numbers in any order. The rows of one period,
        such as the forecasts for several shops, are then one unit of evidence.
    horizon : int or "auto", optional
        How many periods ahead the forecasts look. "auto", the default with `time`,
        estimates how far the errors are correlated, as does any horizon over a 15th of
        the periods. Without `time`, the periods are the dates in the index of `y`, or
        else the rows in their order.
    by : array-like of shape (n_rows,), data frame or dict, optional
        One or more variables, such as sex and age group, with up to 1,000 levels in
        all, and 2,500 levels times models. The models are also compared within each
        level, in ``subgroups``.
    greater_is_better : bool, optional
        The direction of a plain function, which needs one. Scorers have their own.
    reference, alpha, alternative, adjust, margin : optional
        As in `compare_estimators`.
    random_state : int or None, default=0
        Seeds the bootstrap.

    Returns
    -------
    Comparison
        The scores, the tests and the reports. Its ``method`` names the test.

    Warns
    -----
    ComparisonWarning
        If few rows, groups or periods stand behind a score, if the rows seem not to be
        independent, or if scores seem to be for the other class.

    See Also
    --------
    compare_fitted : The same from the models themselves.

    Notes
    -----
    Accuracy gets McNemar's test and binary ROC AUC DeLong's. Log loss, Brier score, the
    squared and absolute errors, RMSE, R², balanced accuracy, precision, recall, F1,
    average precision and the ROC AUC of several classes get a paired t-test on each
    row's influence. Any other metric gets 1,000 paired bootstrap resamples. Where few
    rows carry the variance, it is taken at the value under test.

    Without `folds`, the verdict is about these fitted models. With them, it is about
    the procedures that made the models.

    Examples
    --------
    >>> from foldwise import compare_predictions
    >>> y = [1] * 60 + [0] * 40
    >>> predictions = {"new": [1] * 70 + [0] * 30, "old": [1] * 85 + [0] * 15}
    >>> result = compare_predictions(predictions, y, scoring="accuracy")
    >>> result.method, result.pair("new", "old").winner
    ('mcnemar', 'new')
    """
    if not has_named_columns(predictions):
        raise TypeError(
            "predictions must be a dict of model name to predictions, or a data frame "
            f"with a column per model; got {type(predictions).__name__}."
        )
    columns = named_columns(predictions)
    names = check_names("predictions", (label for label, _ in columns))
    reader.check_are_models(predictions, y)
    lineup = Lineup.of(dict(zip(names, (values for _, values in columns), strict=True)))
    check_lineup_fits(lineup, by)
    options = checked_options(
        names, reference, alpha, alternative, adjust, margin=margin
    )
    seed = check_seed(random_state)
    if folds is not None:
        runs = lineup.has_runs or None
        _check_suits_folds({"time": time, "horizon": horizon, "by": by, "Runs": runs})
    given = {f"predictions[{n!r}]": values for n, values in lineup.members.items()}
    holdout = Holdout.checked(
        y,
        given,
        weights=sample_weight,
        groups=groups,
        time=time,
        horizon=horizon,
        by=by,
        n_models=len(lineup.members),
    )
    if folds is not None:
        splits = splits_of_folds(folds, y, groups)
        dated = next((v for v in given.values() if dates_of(v) is not None), y)
        audit = audit_of_folds(folds, splits, holdout, dated)
        all_rows = holdout
        if len(tested := tested_rows(splits)) < len(holdout.y):
            holdout = holdout.subset(tested)
            given = {key: _safe_indexing(v, tested) for key, v in given.items()}
    responses = {
        name: complete_rows(argument, reader.in_label_order(values, y, holdout))
        for name, (argument, values) in zip(lineup.members, given.items(), strict=True)
    }
    measured = {}
    for name, (metric, is_greater) in _metrics(scoring, greater_is_better).items():
        reader.check_metric_suits(name, metric, holdout)
        doubts = list(reader.label_like_cautions(name, metric, responses, holdout))
        found = measure_responses(
            name, metric, is_greater, responses, holdout, holdout.y, lineup.has_runs
        )
        measured[name] = found._replace(notes=[*doubts, *found.notes])
    if folds is None:
        table = tabulate(lineup, measured, holdout, seed)
    else:
        table = tabulate_folds(lineup.names, measured, all_rows, splits, audit)
    return judge(table, next(iter(measured)), options)


def _check_suits_folds(given: Mapping[str, Any]) -> None:
    reasons = {
        "time": "folds train on later periods. For forecasts, leave folds out",
        "horizon": "folds train on later periods. For forecasts, leave folds out",
        "by": "subgroups are tested on one test set only. Pass one subgroup's rows and "
        "their folds instead",
        "Runs": "each fold already has a training run of its own. Pass one run",
    }
    for name, value in given.items():
        if value is not None:
            raise ValueError(f"folds cannot be combined with {name}: {reasons[name]}.")


def _metrics(
    scoring: Any, greater_is_better: bool | None
) -> Mapping[str, tuple[Metric, bool]]:
    scorers = scorers_by_name(scoring)
    metrics = {}
    for name, (scorer, is_greater) in with_directions(
        scorers, greater_is_better
    ).items():
        if is_greater is None:
            raise ValueError(
                f"scoring {name!r} is a plain function, so its direction is unknown. "
                "Pass greater_is_better=True or False, or wrap it in make_scorer."
            )
        metric = (
            metric_of_scorer(scorer)
            if is_standard(scorer)
            else metric_of_function(scorer)
        )
        if metric is None:
            raise TypeError(
                f"The scorer {name!r} cannot be read. Pass its function instead."
            )
        metrics[name] = metric, is_greater
    return metrics
