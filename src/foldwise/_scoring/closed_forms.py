"""Each row's influence on a metric, for the metrics where it has a formula.

To first order, a metric differs from its true value by the mean influence of the rows.
Each formula takes `weights` that sum to 1. It returns the metric, and each row's
influence before it is weighted and centred.
"""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import combinations
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import xlogy
from sklearn import metrics

from foldwise._scoring.metric import Metric, mean_score, share_of_hits
from foldwise._stats.arithmetic import EPS
from foldwise._stats.few_units import OUTSIDE
from foldwise._utils.arrays import as_vector, plain_array
from foldwise._utils.typing import Array, Bools, Data, Floats, Ints

ValueAndRows = tuple[Any, Floats]


def by_level(
    is_positive: Bools, scores: Array, weights: Floats
) -> tuple[Ints, Any, Any]:
    """Return each row's rank among the distinct scores, and each rank's weights."""
    level = np.unique(scores, return_inverse=True)[1]
    positives = np.bincount(level, weights * is_positive)
    return level, positives, np.bincount(level, weights * ~is_positive)


def placements(positives: Floats, negatives: Floats) -> tuple[Floats, Floats]:
    """Return each rank's share of the negatives below it, and of positives above it."""
    beats = (negatives.cumsum() - negatives / 2) / negatives.sum()
    return beats, 1 - (positives.cumsum() - positives / 2) / positives.sum()


def roc_auc(is_positive: Bools, scores: Array, weights: Floats) -> ValueAndRows:
    """Use DeLong's placement values: the share of the other class that a row beats."""
    level, positives, negatives = by_level(is_positive, scores, weights)
    prevalence, rest = positives.sum(), negatives.sum()
    beats, is_beaten = placements(positives, negatives)
    auc = positives @ beats / prevalence
    of_positive, of_negative = (beats - auc) / prevalence, (is_beaten - auc) / rest
    return auc, np.where(is_positive, of_positive[level], of_negative[level])


def average_precision(
    is_positive: Bools, scores: Array, weights: Floats
) -> ValueAndRows:
    """A row counts for its own precision, and in that of each positive below it."""
    level, positives, negatives = by_level(is_positive, scores, weights)
    hits, flagged = (x[::-1].cumsum()[::-1] for x in (positives, positives + negatives))
    flagged, shares = np.where(flagged, flagged, 1), positives / positives.sum()
    precision = hits / flagged
    value = shares @ precision
    of_any_row = -np.cumsum(shares * precision / flagged)
    of_positive = np.cumsum(shares / flagged) + (precision - value) / positives.sum()
    return value, of_any_row[level] + is_positive * of_positive[level]


def roc_auc_of_classes(
    is_in: Bools, scores: Array, weights: Floats, is_one_vs_one: bool, is_weighted: bool
) -> ValueAndRows:
    """Average the AUC of each class, against the rest or against each other class.

    `is_in` and `scores` have a column for each class.
    """
    k, everyone = is_in.shape[1], np.arange(len(weights))
    parts: list[Any] = [(c, is_in[:, c], everyone) for c in range(k)]
    if is_one_vs_one:
        pairs = [(p, is_in[:, p].any(axis=1)) for p in combinations(range(k), 2)]
        parts = [
            (c, is_either, np.flatnonzero(is_either))
            for pair, is_either in pairs
            for c in pair
        ]
    total, total_share, slopes = 0.0, 0.0, np.zeros(len(weights))
    for c, is_counted, rows in parts:
        auc, of_part = roc_auc(is_in[rows, c], scores[rows, c], weights[rows])
        share = float(weights @ is_counted) if is_weighted else 1
        total, total_share = total + share * auc, total_share + share
        slopes[rows] += share * of_part
        if is_weighted:  # A row also adds to the share of its class.
            slopes += auc * is_counted
    return total / total_share, slopes / total_share


Basis = Literal["all rows", "classes", "positives", "predictions"]
FormKind = Literal["share of hits", "ranking", "mean", "function of means"]
# Some models predict in single precision, so a formula may miss the score by this much.
_AGREEMENT = 1e-4

# The range of a row's score in a ranking. One of the n rows of a class can move ROC AUC
# by 1 / n, twice as far as it can move balanced accuracy. A metric without a formula
# gets this range too, since it could be the recall of one class.
_WIDEST_SPAN = 2


class ClosedForm(NamedTuple):
    """A formula, its kind, the metric's range, and the keywords that it covers."""

    compute: Callable[..., ValueAndRows]
    kind: FormKind
    bounds: tuple[float, float]
    options: tuple[str, ...] = ()


def closed_form(metric: Metric | None) -> ClosedForm | None:
    """Return the formula for a metric, if one covers all its options."""
    if metric is None:
        return None
    form = next((f for known, f in _FORMS.items() if known is metric.function), None)
    if form is None or not set(metric.kwargs) <= set(form.options):
        return None
    low, high = sorted(0 + metric.sign * bound for bound in form.bounds)
    return form._replace(bounds=(low, high))


def bounds_of(metric: Metric | None) -> tuple[float, float]:
    """Return the least and the greatest value of a metric, as far as they are known."""
    if (form := closed_form(metric)) is not None:
        return form.bounds
    if (
        metric is None
        or not metric.is_hit_rate
        or metric.kwargs.get("normalize") is False
    ):
        return -np.inf, np.inf
    if metric.name == "cohen_kappa_score" or metric.kwargs.get("adjusted"):
        return -1, 1
    is_share = metric.name.endswith(("_score", "_loss"))
    return ((0, 1) if metric.sign > 0 else (-1, 0)) if is_share else (-np.inf, np.inf)


def span_of_share(metric: Metric | None) -> float:
    """Return the range of a row's score, for a metric that counts successes."""
    form = closed_form(metric)
    if metric is None or form is None or "predict_proba" in metric.methods:
        return _WIDEST_SPAN
    return form.bounds[1] - form.bounds[0]


def worst_loss(metric: Metric, response: Any) -> float:
    """Return the most that one row's probabilities could lose, or 0 if unknown."""
    if metric.function is not metrics.log_loss:
        return float(metric.function is metrics.brier_score_loss)
    least = min(np.min(response), 1 - np.max(response))
    return float(-np.log(max(least, EPS)))


def influence(
    metric: Metric, y: Data, response: Any, params: Mapping[str, Any], score: float
) -> Floats | None:
    """Return the rows' centred influences, or None if no formula gives `score`."""
    form = closed_form(metric)
    if form is None or set(params) - {"sample_weight"} or sparse.issparse(y):
        return None
    y, response = plain_array(y), plain_array(response)
    given = params.get("sample_weight")
    weights = np.ones(len(y)) if given is None else np.array(given, dtype=np.float64)
    weights /= weights.sum()
    with np.errstate(all="ignore"):
        try:
            value, rows = form.compute(y, response, weights, **metric.kwargs)
        except _NoFormulaError:
            return None
        rows = metric.sign * len(y) * weights * (rows - weights @ rows)
    agrees = abs(metric.sign * value - score) <= _AGREEMENT * max(abs(score), 0.01)
    return rows if agrees and np.isfinite(rows).all() else None


def basis_of(metric: Metric | None, y: Data) -> Basis:
    """Return which rows a metric averages over. Without a formula, this is a guess."""
    y = as_vector(y)
    if y is None or (metric and metric.function in (mean_score, share_of_hits)):
        return "all rows"
    if metric is None or not metric.is_from_sklearn:
        has_classes = y.dtype.kind in "OUS" or len(np.unique(y)) == 2
        return "classes" if has_classes else "all rows"
    form, average = _FORMS.get(metric.function), metric.kwargs.get("average", "binary")
    is_mean = form is not None and form.kind in ("mean", "share of hits")
    if not metric.is_for_classes or is_mean or average == "micro":
        return "all rows"
    if metric.name == "precision_score":
        return "predictions"
    if metric.name not in ("recall_score", "f1_score"):
        return "classes"
    # A weighted average gives each class as much say as it has rows.
    return {"binary": "positives", "weighted": "all rows"}.get(average, "classes")  # type: ignore[return-value]


def bases(metric: Metric | None, y: Data, response: Any = None) -> Ints | None:
    """Return each row's base, or None if all the rows are in one.

    Without a `response`, the true classes stand in for the predicted ones.
    """
    if (basis := basis_of(metric, y)) == "all rows":
        return None
    y = plain_array(y)
    predicted = y if response is None or basis == "classes" else np.ravel(response)
    is_averaged = metric and metric.kwargs.get("average", "binary") != "binary"
    if metric is None or basis == "classes" or is_averaged:
        return np.unique(predicted, return_inverse=True)[1].astype(np.int32)
    is_true, is_predicted = y == metric.pos_label, predicted == metric.pos_label
    counts = {"recall_score": is_true, "precision_score": is_predicted}
    is_inside = counts.get(metric.name, is_true | is_predicted)
    return np.where(is_inside, 0, OUTSIDE).astype(np.int32)


class _NoFormulaError(Exception):
    """The targets are of a kind that the formula does not cover."""


def _mean(rows: Array, weights: Floats) -> ValueAndRows:
    rows = rows.reshape(len(rows), -1).mean(axis=1, dtype=np.float64)
    return weights @ rows, rows


def _given(_: Any, scores: Array, weights: Floats) -> ValueAndRows:
    return _mean(scores, weights)


def _errors(y: Array, response: Array) -> Floats:
    """Return the errors, with a column per output."""
    return np.asarray(np.subtract(y, response, dtype=np.float64).reshape(len(y), -1))


def _accuracy(y: Array, response: Array, weights: Floats) -> ValueAndRows:
    if y.shape != response.shape or y.ndim == 0:
        raise _NoFormulaError
    return _mean((y == response).reshape(len(y), -1).all(axis=1), weights)


def _squared_error(y: Array, response: Array, weights: Floats) -> ValueAndRows:
    return _mean(_errors(y, response) ** 2, weights)


def _absolute_error(y: Array, response: Array, weights: Floats) -> ValueAndRows:
    return _mean(np.abs(_errors(y, response)), weights)


def _percentage_error(y: Array, response: Array, weights: Floats) -> ValueAndRows:
    sizes = np.maximum(np.abs(y, dtype=np.float64), EPS).reshape(len(y), -1)
    return _mean(np.abs(_errors(y, response)) / sizes, weights)


def _pinball_loss(
    y: Array, response: Array, weights: Floats, alpha: float = 0.5
) -> ValueAndRows:
    errors = _errors(y, response)
    return _mean(np.maximum(alpha * errors, (alpha - 1) * errors), weights)


def _poisson_deviance(y: Array, response: Array, weights: Floats) -> ValueAndRows:
    return _mean(2 * (xlogy(y, y / response) - y + response), weights)


def _gamma_deviance(y: Array, response: Array, weights: Floats) -> ValueAndRows:
    return _mean(2 * (np.log(response / y) + y / response - 1), weights)


def _of_logs(
    compute: Callable[..., ValueAndRows], y: Array, response: Array, weights: Floats
) -> ValueAndRows:
    return compute(np.log1p(y), np.log1p(response), weights)


def _root_squared_error(y: Array, response: Array, weights: Floats) -> ValueAndRows:
    squares = _errors(y, response) ** 2
    roots = np.sqrt(weights @ squares)
    return roots.mean(), (squares / (2 * np.where(roots, roots, 1))).mean(axis=1)


def _r2(y: Array, response: Array, weights: Floats) -> ValueAndRows:
    squares = _errors(y, response) ** 2
    spreads = _errors(y, np.average(y, axis=0, weights=weights)) ** 2
    variance = weights @ spreads
    unexplained = weights @ squares / variance
    rows = (unexplained * spreads - squares) / variance
    return 1 - unexplained.mean(), rows.mean(axis=1)


def _one_hot(y: Array, response: Array, labels: Any) -> Any:
    classes = np.unique(y if labels is None else labels)
    if y.ndim != 1 or len(classes) != (response.shape[1] if response.ndim > 1 else 2):
        raise _NoFormulaError
    return y[:, None] == classes


def _log_loss(
    y: Array, response: Array, weights: Floats, labels: Any = None
) -> ValueAndRows:
    is_true = _one_hot(y, response, labels)
    eps = np.finfo(response.dtype if response.dtype.kind == "f" else float).eps
    if response.ndim == 1:
        response = np.column_stack([1 - response, response])
    return _mean(-np.log(np.clip(response[is_true], eps, 1 - eps)), weights)


def _brier(
    y: Array,
    response: Array,
    weights: Floats,
    pos_label: Any = None,
    labels: Any = None,
) -> ValueAndRows:
    if response.ndim > 1:
        errors = _errors(_one_hot(y, response, labels), response)
        return _mean((errors**2).sum(axis=1), weights)
    return _squared_error(
        y == (y.max() if pos_label is None else pos_label), response, weights
    )


def _roc_auc(
    y: Array,
    response: Array,
    weights: Floats,
    multi_class: str = "raise",
    average: str = "macro",
) -> ValueAndRows:
    is_in = _one_hot(y, response, None)
    if response.ndim > 1:
        if average not in ("macro", "weighted"):
            raise _NoFormulaError
        kinds = multi_class == "ovo", average == "weighted"
        return roc_auc_of_classes(is_in, response, weights, *kinds)
    auc, rows = roc_auc(is_in[:, 1], response, weights)
    # DeLong estimates each class's variance from its own rows, and loses one df there.
    n, sizes = len(y), np.count_nonzero(is_in, axis=0)
    unbias = np.sqrt(sizes / np.maximum(sizes - 1, 1) * (n - 1) / n)
    return auc, rows * np.where(is_in[:, 1], unbias[1], unbias[0])


def _average_precision(
    y: Array, response: Array, weights: Floats, pos_label: Any = 1
) -> ValueAndRows:
    if y.ndim != 1 or response.ndim != 1:
        raise _NoFormulaError
    return average_precision(y == pos_label, response, weights)


def _class_ratios(
    y: Array,
    response: Array,
    weights: Floats,
    *,
    recall_share: float,
    average: str = "binary",
    pos_label: Any = 1,
    zero_division: Any = "warn",
) -> ValueAndRows:
    """Average hits / (share * true + (1 - share) * predicted) over the classes.

    A `recall_share` of 1 gives the recall, 0 the precision and a half F1.
    """
    if y.ndim != 1 or response.ndim != 1:
        raise _NoFormulaError
    if average == "micro":
        return _accuracy(y, response, weights)
    classes, codes = np.unique(np.concatenate([y, response]), return_inverse=True)
    truth, guess = codes.reshape(2, -1)
    is_hit = truth == guess
    hits = np.bincount(truth, weights * is_hit, len(classes))
    true, predicted = (np.bincount(c, weights, len(classes)) for c in (truth, guess))
    total = recall_share * true + (1 - recall_share) * predicted
    is_defined, total = total > 0, np.where(total, total, np.inf)
    shares = {
        "binary": np.array([label == pos_label for label in classes.tolist()]),
        "macro": np.full(len(classes), 1 / len(classes)),
        "present": (true > 0) / np.count_nonzero(true),
        "weighted": true,
    }[average]
    if_undefined = 0.0 if zero_division == "warn" else zero_division
    if not (shares * is_defined).any():
        return if_undefined, np.zeros(len(y))
    if np.isnan(if_undefined):  # The average then leaves such classes out.
        shares, if_undefined = shares * is_defined, 0.0
    ratios, all_shares = np.where(is_defined, hits / total, if_undefined), shares.sum()
    value, slopes = shares @ ratios / all_shares, shares / all_shares / total
    rows = (
        is_hit * slopes[truth]
        - recall_share * (slopes * ratios)[truth]
        - (1 - recall_share) * (slopes * ratios)[guess]
    )
    if average == "weighted":  # A row also adds to the share of its class.
        rows += ((ratios - value) * (shares > 0))[truth] / all_shares
    return value, rows


def _matthews(y: Array, response: Array, weights: Floats) -> ValueAndRows:
    classes, codes = np.unique(np.concatenate([y, response]), return_inverse=True)
    truth, guess = codes.reshape(2, -1)
    if np.ptp(truth) == 0 or np.ptp(guess) == 0:
        return 0.0, np.zeros(len(y))
    true, predicted = (np.bincount(c, weights, len(classes)) for c in (truth, guess))
    spreads = 1 - true @ true, 1 - predicted @ predicted
    scale = np.sqrt(spreads[0] * spreads[1])
    value = (weights @ (truth == guess) - true @ predicted) / scale
    rows = ((truth == guess) - predicted[truth] - true[guess]) / scale
    return value, rows + value * (
        true[truth] / spreads[0] + predicted[guess] / spreads[1]
    )


def _ratio_form(**fixed: Any) -> ClosedForm:
    options = ("average", "pos_label", "zero_division")
    return ClosedForm(
        partial(_class_ratios, **fixed), "function of means", (0, 1), options
    )


_POSITIVE = (0, np.inf)
_FORMS = {
    mean_score: ClosedForm(_given, "mean", (-np.inf, np.inf)),
    share_of_hits: ClosedForm(_given, "share of hits", (0, 1)),
    metrics.accuracy_score: ClosedForm(_accuracy, "share of hits", (0, 1)),
    metrics.roc_auc_score: ClosedForm(
        _roc_auc, "ranking", (0, 1), ("multi_class", "average")
    ),
    metrics.average_precision_score: ClosedForm(
        _average_precision, "function of means", (0, 1), ("pos_label",)
    ),
    metrics.log_loss: ClosedForm(_log_loss, "mean", _POSITIVE, ("labels",)),
    metrics.brier_score_loss: ClosedForm(
        _brier, "mean", (0, 2), ("pos_label", "labels")
    ),
    metrics.mean_squared_error: ClosedForm(_squared_error, "mean", _POSITIVE),
    metrics.mean_absolute_error: ClosedForm(_absolute_error, "mean", _POSITIVE),
    metrics.root_mean_squared_error: ClosedForm(
        _root_squared_error, "function of means", _POSITIVE
    ),
    metrics.mean_absolute_percentage_error: ClosedForm(
        _percentage_error, "mean", _POSITIVE
    ),
    metrics.mean_pinball_loss: ClosedForm(_pinball_loss, "mean", _POSITIVE, ("alpha",)),
    metrics.mean_poisson_deviance: ClosedForm(_poisson_deviance, "mean", _POSITIVE),
    metrics.mean_gamma_deviance: ClosedForm(_gamma_deviance, "mean", _POSITIVE),
    metrics.mean_squared_log_error: ClosedForm(
        partial(_of_logs, _squared_error), "mean", _POSITIVE
    ),
    metrics.root_mean_squared_log_error: ClosedForm(
        partial(_of_logs, _root_squared_error), "function of means", _POSITIVE
    ),
    metrics.matthews_corrcoef: ClosedForm(_matthews, "function of means", (-1, 1)),
    metrics.r2_score: ClosedForm(_r2, "function of means", (-np.inf, 1)),
    metrics.precision_score: _ratio_form(recall_share=0),
    metrics.recall_score: _ratio_form(recall_share=1),
    metrics.f1_score: _ratio_form(recall_share=0.5),
    metrics.balanced_accuracy_score: _ratio_form(recall_share=1, average="present"),
}
