"""A comparison of fitted models on one test set."""

import copy
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from numpy.typing import ArrayLike
from sklearn.metrics import check_scoring, get_scorer

from foldwise._comparison.comparison import Comparison, judge
from foldwise._evaluation.cross_validation import MOST_BYTES_KEPT, size_of_outputs
from foldwise._evaluation.held_out import (
    HeldOut,
    Targets,
    blaming,
    check_metric_suits,
    check_score,
)
from foldwise._fitting.estimators import (
    common_metric,
    metric_of_predictions,
    named_estimators,
)
from foldwise._records.arguments import (
    Lineup,
    PerModel,
    checked_options,
    features_by_model,
)
from foldwise._scoring.measurement import MeasuredMetric, Measurement, measure
from foldwise._scoring.metric import (
    Metric,
    direction_cautions,
    metric_of_scorer,
    takes_predictions,
)
from foldwise._scoring.stand_in import Outputs, tags_of
from foldwise._test_set.checks import check_coding
from foldwise._test_set.given import with_checked_metric
from foldwise._test_set.rows import check_rows_differ, read_targets
from foldwise._test_set.tabulate import (
    check_lineup_fits,
    measured_on_test_set,
    scorers_by_name,
    tabulate,
    with_directions,
)
from foldwise._utils.arrays import classes_of
from foldwise._utils.checks import check_seed, first_labels
from foldwise._utils.messages import Note
from foldwise._utils.typing import (
    Adjustment,
    Alternative,
    Data,
    Horizon,
    Margin,
    Scorer,
    ScoringLike,
)
from foldwise._verdict.analysis import Analysis


def compare_fitted(
    estimators: Mapping[str, Any] | Iterable[Any],
    X: Data,
    y: Data,
    *,
    scoring: Any = None,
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
    """Test whether fitted models differ on one test set. Nothing is cloned or fitted.

    Parameters
    ----------
    estimators : dict, list of (name, model), or list of models
        Two or more fitted objects with the prediction method that the metric reads.
        Each of their prediction methods is called once. A method that was trained
        several times is given as `Runs`.
    X : array-like, sparse matrix, data frame, list or PerModel
        The test rows. None may have been used to fit or to choose a model.
    y : array-like
        Their targets.
    scoring : str, callable, list or dict, optional
        As in ``cross_validate``, so a callable is ``scorer(model, X, y)``. Of several
        metrics, the first is judged. By default, what the ``score`` methods measure.
    sample_weight, groups, time, horizon, by, random_state : optional
        As in `compare_predictions`.
    greater_is_better : bool, optional
        Pass False if your own callable returns a loss.
    reference, alpha, alternative, adjust, margin : optional
        As in `compare_estimators`.

    Returns
    -------
    Comparison
        The scores, the tests and the reports. Its ``method`` names the test.

    See Also
    --------
    compare_predictions : The same from predictions, and which test a metric gets.
    compare_estimators : Compare the procedures, by refitting them.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from sklearn.model_selection import train_test_split
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from foldwise import compare_fitted
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    >>> models = {
    ...     "bayes": GaussianNB().fit(X, y),
    ...     "stump": DecisionTreeClassifier(max_depth=1, random_state=0).fit(X, y),
    ... }
    >>> result = compare_fitted(models, X_test, y_test, scoring="roc_auc")
    >>> result.method, result.pair("bayes", "stump").winner
    ('delong', 'bayes')
    """
    lineup = Lineup.of(named_estimators(estimators))
    check_lineup_fits(lineup, by)
    options = checked_options(
        lineup.names, reference, alpha, alternative, adjust, margin=margin
    )
    seed, own_X = check_seed(random_state), features_by_model(X, lineup.names)
    if X is None:
        raise ValueError("X must hold the test rows; got None.")
    by_model = {f"X[{name!r}]": features for name, features in own_X.items()}
    given = by_model if isinstance(X, PerModel) else {"X": X}
    targets = read_targets(
        y,
        given,
        weights=sample_weight,
        groups=groups,
        time=time,
        horizon=horizon,
        by=by,
        n_models=len(lineup.members),
    )
    labels, models = first_labels(*own_X.values(), y), lineup.members
    check_rows_differ(targets, labels)
    scorers, notes = _scorers(models, scoring)
    directed = with_directions(scorers, greater_is_better)
    for name, scorer in scorers.items():
        _check_scorer(name, scorer, models, targets)

    classes, outputs = classes_of(targets.y), {}
    for (run, model), owner in zip(models.items(), lineup.owners, strict=True):
        take_X = partial(_private_copy, own_X[lineup.names[owner]])
        outputs[run] = Outputs.of(model, take_X, tags_of(model), classes)
    y = targets.y if isinstance(y, list | tuple) else copy.deepcopy(y)
    held = HeldOut(
        lineup,
        targets,
        y,
        labels,
        {run: [output] for run, output in outputs.items()},
        metadata=targets.metadata(groups),
        seed=seed,
        time=copy.deepcopy(time),
    )
    measured = {}
    for name, (scorer, is_greater) in directed.items():
        if (metric := metric_of_scorer(scorer)) is not None:
            held = with_checked_metric(held, name, metric)
            measured[name] = measured_on_test_set(held, name)
        else:
            params = targets.metadata()
            measured |= _by_model(
                name, scorer, is_greater is not False, outputs, y, params
            )
    table = tabulate(lineup, measured, targets, seed, notes)
    if size_of_outputs(models.values(), y, len(targets.y)) <= MOST_BYTES_KEPT:
        with warnings.catch_warnings(action="ignore"):
            for output in outputs.values():
                output.predict_the_rest()
    kept = {run: [output.without_model()] for run, output in outputs.items()}
    lineup = lineup._replace(members=dict.fromkeys(models))  # A result holds no model.
    held = replace(held, lineup=lineup, outputs=kept)
    return judge(Analysis(table, options), held=held)


def _private_copy(X: Data) -> Data:
    """Return a copy of arrays, frames and lists, which a model may change in place."""
    return copy.deepcopy(X) if hasattr(X, "copy") else X


def _own_score(model: Any, X: Data, y: Data, **params: Any) -> Any:
    return model.score(X, y, **params)


def _scorers(
    models: Mapping[str, Any], scoring: ScoringLike
) -> tuple[dict[str, Any], list[Note]]:
    if scoring is not None:
        return scorers_by_name(scoring), []
    for name, model in models.items():
        if not hasattr(model, "score"):
            raise TypeError(
                f"{name!r} has no score method. Pass scoring= to choose a metric."
            )
    name, notes = common_metric(models)
    is_standard = all(map(metric_of_predictions, models.values()))
    return {name: get_scorer(name) if is_standard else _own_score}, notes


def _check_scorer(
    name: str, scorer: Scorer, models: Mapping[str, Any], targets: Targets
) -> None:
    """Refuse what cannot work, before any model predicts."""
    if takes_predictions(scorer):
        raise ValueError(
            f"scoring {name!r} takes the truth and predictions, and a scorer takes "
            "(model, X, y). Wrap it in sklearn.metrics.make_scorer."
        )
    check_scoring(scoring=scorer)
    metric = metric_of_scorer(scorer)
    check_metric_suits(name, metric or scorer, targets, targets.metadata())
    for model_name, model in models.items():
        if isinstance(model, type):
            raise TypeError(
                f"estimators[{model_name!r}] must be a fitted model, and is a class."
            )
        if metric is not None and metric.is_for_classes:
            check_coding(model_name, model, targets)
        if metric is not None and not any(hasattr(model, m) for m in metric.methods):
            raise TypeError(
                f"{name} needs the method {' or '.join(metric.methods)}, which "
                f"{model_name!r} lacks. Choose another metric, or pass predictions to "
                "compare_predictions."
            )


def _by_model(
    name: str,
    scorer: Scorer,
    is_greater: bool,
    outputs: Mapping[str, Outputs],
    y: Data,
    params: Mapping[str, Any],
) -> dict[str, MeasuredMetric]:
    """Measure by a scorer that needs the model, and may return several metrics."""
    by_metric: dict[str, dict[str, Measurement]] = {}
    for run, output in outputs.items():
        with blaming(run, name):
            measurements = measure(name, scorer, output, y, params)
        for key, measurement in measurements.items():
            check_score(run, key, measurement.score)
            by_metric.setdefault(key, {})[run] = measurement
    measured = {}
    for key, by_run in by_metric.items():
        # A loss that is never positive has been negated already.
        doubts: list[Note] = []
        if any(each.score > 0 for each in by_run.values()):
            doubts += direction_cautions(Metric(scorer, ()), is_greater, key)
        measured[key] = MeasuredMetric(None, is_greater, by_run, doubts)
    return measured
