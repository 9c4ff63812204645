"""A comparison of models by their predictions, on one test set or out of fold."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from foldwise._comparison.comparison import Comparison, judge
from foldwise._comparison.predictions import (
    Predictions,
    check_folds_come_along,
    held_out_of,
    with_both_classes,
)
from foldwise._evaluation.held_out import HeldOut, Stacking, Targets
from foldwise._records.arguments import Lineup, checked_options
from foldwise._scoring.metric import (
    Metric,
    is_standard,
    metric_of_function,
    metric_of_scorer,
)
from foldwise._subgroups.levels import with_levels
from foldwise._test_set.checks import check_are_models, check_are_stacked
from foldwise._test_set.given import (
    by_model,
    first_column,
    with_checked_metric,
    with_outputs,
)
from foldwise._test_set.rows import check_rows_differ, on_folds, read_targets
from foldwise._test_set.tabulate import (
    check_lineup_fits,
    scorers_by_name,
    tabulate_predictions,
    with_directions,
)
from foldwise._utils.arrays import dates_of
from foldwise._utils.checks import check_flag, check_names, check_seed, first_labels
from foldwise._utils.frames import has_named_columns
from foldwise._utils.typing import (
    Adjustment,
    Alternative,
    Data,
    Horizon,
    Margin,
    ScoringLike,
)
from foldwise._verdict.analysis import Analysis


def compare_predictions(
    predictions: Any,
    y: Data,
    *,
    scoring: Any,
    folds: Any = None,
    rows: ArrayLike | None = None,
    pooled: bool | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    horizon: Horizon = None,
    by: Data = None,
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
    folds : array-like of shape (n_rows,), splitter or Predictions, optional
        For out-of-fold predictions, as from ``cross_val_predict``: each row's fold, or
        the splitter that made them. Rows in the fold -1 were only trained on, and are
        not scored. A `Predictions` brings its own splits, groups, weights and periods,
        and `predictions` and `y` then follow its order.
        All the models must share the folds. It cannot be combined with `time`,
        `horizon` or `Runs`.
    rows : array-like of shape (n_rows,), optional
        For repeated folds, whose predictions are stacked: the row that each prediction
        is for. Each repeat then needs its own labels in `folds`.
    pooled : bool, optional
        With `folds`, as in `compare_estimators`.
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
        level, in ``subgroups``. If `folds` is a `Predictions`, they may also follow
        the rows of ``X``.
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
    On one test set, accuracy gets McNemar's test and binary ROC AUC DeLong's. The other
    usual metrics get a paired t-test on each row's influence, and any other metric gets
    1,000 paired bootstrap resamples. Where few rows carry the variance, it is taken at
    the value under test. On folds, the test is that of `compare_estimators`.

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
    if isinstance(predictions, Predictions) and folds is None:
        folds = predictions
    seed, metrics = check_seed(random_state), _metrics(scoring, greater_is_better)
    plain = [metric for metric, _ in metrics.values()]
    columns = by_model(predictions, y, any(metric.reads_scores for metric in plain))
    names = check_names("predictions", (label for label, _ in columns))
    check_are_models(predictions, y)
    check_folds_come_along(y, folds, rows)
    lineup = Lineup.of(dict(zip(names, (values for _, values in columns), strict=True)))
    check_lineup_fits(lineup, by)
    options = checked_options(
        names, reference, alpha, alternative, adjust, margin=margin
    )
    given = {
        f"predictions[{n!r}]": first_column(values)
        for n, values in lineup.members.items()
    }
    about = {"sample_weight": sample_weight, "groups": groups, "rows": rows}
    if folds is not None:
        _check_suits_folds(time, horizon, lineup)
    elif rows is not None or pooled is not None:
        raise ValueError(
            "rows and pooled are for predictions on folds. Pass folds too."
        )
    entries = read_targets(
        y,
        given if rows is None else given | {"rows": rows},
        weights=sample_weight,
        groups=groups,
        time=time,
        horizon=horizon,
        by=None if isinstance(folds, Predictions) else by,
        n_models=len(lineup.members),
    )
    held = HeldOut(
        lineup,
        entries,
        entries.y,
        first_labels(y, *given.values()),
        metadata=entries.metadata(groups),
        seed=seed,
        time=deepcopy(time),
    )
    order = np.arange(len(entries.y))
    if isinstance(folds, Predictions):
        _check_brings_its_own(folds, entries, about)
        held = _on_the_design_of(folds, lineup)
        held = held if by is None else with_levels(held, by)
    elif folds is not None:
        dated = next((v for v in given.values() if dates_of(v) is not None), y)
        held, order = on_folds(held, folds, rows, y, groups, dated)
    else:
        check_rows_differ(entries, held.labels)
    held = with_outputs(held, y, entries.y, order, plain, rows is not None)
    if isinstance(folds, Predictions):
        check_are_stacked(held, entries.y, folds.rows, list(folds))
    for name, (metric, is_greater) in metrics.items():
        held = with_checked_metric(held, name, metric, is_greater)
    if held.splits is not None and pooled is not None:
        splits = replace(held.splits, pooled=check_flag("pooled", pooled))
        held = replace(held, splits=splits)
    return judge(Analysis(tabulate_predictions(held), options), held=held)


def _on_the_design_of(folds: Predictions, lineup: Lineup) -> HeldOut:
    """Return the splits and the rows of `folds`, for the models of `lineup`."""
    members = {run: with_both_classes(folds, v) for run, v in lineup.members.items()}
    lineup = lineup._replace(members=members)
    return replace(held_out_of(folds), lineup=lineup, stacking=Stacking(folds.rows))


def _check_brings_its_own(
    folds: Predictions, entries: Targets, about: Mapping[str, Any]
) -> None:
    for name, value in about.items():
        if value is not None:
            raise ValueError(
                f"folds is a Predictions, which brings its own {name}. Leave it out."
            )
    if not np.array_equal(entries.y, folds.y):
        raise ValueError(
            "y is not the truth that these folds were made for. Pass their own, as in "
            "compare_predictions(..., held.y, folds=held)."
        )


def _check_suits_folds(time: Data, horizon: Horizon, lineup: Lineup) -> None:
    if time is not None or horizon is not None:
        raise ValueError(
            f"folds cannot be combined with {'horizon' if time is None else 'time'}: "
            "folds train on later periods. For forecasts, leave folds out."
        )
    if lineup.has_runs:
        raise ValueError(
            "folds cannot be combined with Runs: each fold already has a training run "
            "of its own. Pass one run."
        )


def _metrics(
    scoring: ScoringLike, greater_is_better: bool | None
) -> dict[str, tuple[Metric, bool]]:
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
        read = metric_of_scorer if is_standard(scorer) else metric_of_function
        metric = read(scorer)
        if metric is None:
            raise TypeError(
                f"The scorer {name!r} cannot be read. Pass its function instead."
            )
        metrics[name] = metric, is_greater
    return metrics
