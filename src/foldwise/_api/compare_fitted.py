"""A comparison of fitted models on one test set."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import product
from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.metrics import check_scoring, get_scorer

from foldwise._evaluation.held_out import MOST_BYTES_KEPT, Directed, HeldOut
from foldwise._evaluation.holdout.table import (
    check_lineup_fits,
    scorers_by_name,
    tabulate,
    with_directions,
)
from foldwise._evaluation.holdout.variances import MeasuredMetric
from foldwise._fitting.estimators import named_estimators
from foldwise._metrics.measurement import Measurement, as_number
from foldwise._metrics.metric import (
    Metric,
    direction_cautions,
    metric_of_scorer,
    takes_predictions,
)
from foldwise._metrics.own_score import common_metric, metric_of_predictions
from foldwise._metrics.predict_once import PredictOnce
from foldwise._metrics.responses import KEPT_METHODS, Responses
from foldwise._readers import predictions as reader
from foldwise._readers.holdout import Holdout
from foldwise._records.notes import Note
from foldwise._records.options import checked_options
from foldwise._records.per_model import Lineup, PerModel, features_by_model
from foldwise._results.comparison import Comparison, judge
from foldwise._utils.checks import check_seed, first_labels
from foldwise._utils.typing import Adjustment, Alternative, Horizon, Margin


def compare_fitted(
    estimators: Mapping[str, Any] | Iterable[Any],
    X: Any,
    y: Any,
    *,
    scoring: Any = None,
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
    models = lineup.members
    features = {
        label: own_X[lineup.names[owner]]
        for label, owner in zip(models, lineup.owners, strict=True)
    }
    if X is None:
        raise ValueError("X must hold the test rows; got None.")
    given = (
        {f"X[{n!r}]": own for n, own in own_X.items()}
        if isinstance(X, PerModel)
        else {"X": X}
    )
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
    scorers, notes = _scorers(models, scoring)
    directed = with_directions(scorers, greater_is_better)
    for name, scorer in scorers.items():
        _check_scorer(name, scorer, models, holdout)

    responses = {name: Responses.of(model) for name, model in models.items()}
    remembering = {
        name: PredictOnce(model, features[name], responses[name].outputs)
        for name, model in models.items()
    }
    labels = first_labels(*own_X.values(), y)
    outputs = {name: [own] for name, own in responses.items()}
    held = HeldOut(
        lineup,
        holdout,
        copy.deepcopy(y),
        labels,
        outputs,
        seed=seed,
        time=copy.deepcopy(time),
    )
    measured = {}
    for name, (scorer, is_greater) in directed.items():
        if (metric := metric_of_scorer(scorer)) is not None:
            # Each call leaves its output in `responses`, where `held` reads it.
            for run, model in remembering.items():
                with _blaming(run):
                    getattr(model, responses[run].method_for(metric))(features[run])
            held = held.with_metric(name, Directed(metric))
            measured[name] = held.measured(name, *held.complete())
        else:
            by_metric = _by_scorer(name, scorer, remembering, features, y, holdout)
            is_greater = is_greater is not False
            for key, found in by_metric.items():
                # A loss that is never positive has been negated already.
                doubts: list[Note] = []
                if any(each.score > 0 for each in found.values()):
                    doubts += direction_cautions(Metric(scorer, ()), is_greater, key)
                measured[key] = MeasuredMetric(None, is_greater, found, doubts)
    table = tabulate(lineup, measured, holdout, seed, notes)
    # One float for predict, and one per class for each of the other two methods.
    bytes_per_row = 8 * (1 + 2 * _n_classes(responses))
    if len(models) * len(holdout.y) * bytes_per_row <= MOST_BYTES_KEPT:
        _predict_the_rest(remembering, features)
    return judge(table, next(iter(measured)), options, held=held)


def _n_classes(responses: Mapping[str, Responses]) -> int:
    return max(
        0 if own.classes is None else len(own.classes) for own in responses.values()
    )


def _predict_the_rest(
    models: Mapping[str, PredictOnce], features: Mapping[str, Any]
) -> None:
    """Call the methods that no metric has read. They never cost a model its score."""
    for (name, model), method in product(models.items(), KEPT_METHODS):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            getattr(model, method)(features[name])


def _own_score(model: Any, X: Any, y: Any, **params: Any) -> Any:
    return model.score(X, y, **params)


def _scorers(
    models: Mapping[str, Any], scoring: Any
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
    name: str, scorer: Any, models: Mapping[str, Any], holdout: Holdout
) -> None:
    """Refuse what cannot work, before any model predicts."""
    if takes_predictions(scorer):
        raise ValueError(
            f"scoring {name!r} takes the truth and predictions, and a scorer takes "
            "(model, X, y). Wrap it in sklearn.metrics.make_scorer."
        )
    check_scoring(scoring=scorer)
    metric = metric_of_scorer(scorer)
    reader.check_metric_suits(name, metric or scorer, holdout)
    for model_name, model in models.items():
        if isinstance(model, type):
            raise TypeError(
                f"estimators[{model_name!r}] must be a fitted model, and is a class."
            )
        if metric is not None and metric.is_for_classes:
            reader.check_coding(model_name, model, holdout)
        if metric is not None and metric.method_of(model) is None:
            raise TypeError(
                f"{name} needs the method {' or '.join(metric.methods)}, which "
                f"{model_name!r} lacks. Choose another metric, or pass predictions to "
                "compare_predictions."
            )


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except NotFittedError as error:
        raise NotFittedError(
            f"estimators[{name!r}] is not fitted. Fit it on other rows first, or use "
            "compare_estimators, which does the fitting."
        ) from error
    except Exception as error:
        error.add_note(f"Raised by the model {name!r}.")
        raise


def _by_scorer(
    name: str,
    scorer: Any,
    models: Mapping[str, PredictOnce],
    features: Mapping[str, Any],
    y: Any,
    holdout: Holdout,
) -> dict[str, dict[str, Measurement]]:
    """Measure by an unknown scorer, which may return a dict of several metrics."""
    measured: dict[str, dict[str, Measurement]] = {}
    for model_name, model in models.items():
        data = features[model_name], y
        with _blaming(model_name):
            result = scorer(model, *data, **holdout.params)
        for key, value in (
            result if isinstance(result, dict) else {name: result}
        ).items():
            reader.check_score(model_name, key, score := as_number(value))
            found = Measurement.of_scorer(
                scorer, model, data, holdout.params, key, score
            )
            measured.setdefault(key, {})[model_name] = found
    return measured
