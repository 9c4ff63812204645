"""A scorer, taken apart into its function and the predictions that it reads."""

import copy
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, wraps
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer
from sklearn.utils.metadata_routing import get_routing_for_object

from foldwise._records.score_table import Positives
from foldwise._scoring.stand_in import (
    LOWEST_DECISION,
    RESPONSES,
    MissingOutputError,
    Outputs,
    StandIn,
    plain_tags,
)
from foldwise._utils.arrays import as_vector, take
from foldwise._utils.checks import count_rows
from foldwise._utils.messages import Note, quoted
from foldwise._utils.metric_names import direction_of_name
from foldwise._utils.typing import Array, Data, Ints, Scorer, ScoringLike

UNNAMED = "score"

_SCORER_TYPE = type(get_scorer("accuracy"))
_READ_SCORES = {"roc_auc_score", "average_precision_score", "top_k_accuracy_score"}
_READ_PROBABILITIES = {
    "log_loss",
    "brier_score_loss",
    "d2_log_loss_score",
    "d2_brier_score",
}
_INFER_CLASSES = {*_READ_PROBABILITIES, "top_k_accuracy_score"}


def mean_score(_: Any, scores: Any, sample_weight: Data = None) -> Any:
    """Return the mean of scores that are already computed for each item."""
    return np.average(scores, weights=sample_weight)


def share_of_hits(_: Any, hits: Any, sample_weight: Data = None) -> Any:
    """Return the mean of scores that are all 0 or 1, which is tested as an accuracy."""
    return np.average(hits, weights=sample_weight)


@dataclass(frozen=True)
class Metric:
    """The score ``sign * function(y, response, **kwargs)``.

    The `scorer` makes the response from the first of `methods` that a model has. If
    `methods` is empty, it is unknown what kind of predictions the function reads.
    """

    function: Callable[..., Any]
    methods: tuple[str, ...]
    sign: int = 1
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    scorer: Any = None

    @property
    def name(self) -> str:
        """The function's name."""
        name = getattr(self.function, "__name__", UNNAMED)
        return name if name.isidentifier() else UNNAMED

    @property
    def label(self) -> str:
        """The name that scikit-learn would give its scorer."""
        return f"neg_{self.name}" if self.sign < 0 else self.name

    def label_for(self, key: str) -> str | None:
        """Return the label that reports show in place of the key "score", else None."""
        return self.label if key == UNNAMED else None

    @property
    def is_from_sklearn(self) -> bool:
        """Whether the function is one of scikit-learn's own."""
        return str(getattr(self.function, "__module__", "")).startswith("sklearn.")

    @property
    def is_hit_rate(self) -> bool:
        """Whether it counts successes or failures, among labels or ranked rows."""
        if self.function is share_of_hits:
            return True
        return self.is_for_classes and self.name not in {
            *_READ_PROBABILITIES,
            "hinge_loss",
        }

    @property
    def reads_scores(self) -> bool:
        """Whether it reads probabilities or decision values, and never labels."""
        return bool(self.methods) and "predict" not in self.methods

    @property
    def bound(self) -> dict[str, Any]:
        """The arguments that were bound into the scorer or its function."""
        return {**getattr(self.function, "keywords", {}), **self.kwargs}

    @property
    def is_for_classes(self) -> bool:
        """Whether it is one of scikit-learn's metrics for classifiers."""
        home = getattr(self.function, "__module__", "")
        is_ranking = self.is_from_sklearn and self.name in _READ_SCORES
        return is_ranking or home == "sklearn.metrics._classification"

    @property
    def is_for_clusters(self) -> bool:
        """Whether it scores pairs of rows, so that no row has a score of its own."""
        return "sklearn.metrics.cluster" in str(
            getattr(self.function, "__module__", "")
        )

    @property
    def pos_label(self) -> Any:
        """The label of the positive class, or None for the greater of the two."""
        if "pos_label" in self.kwargs:
            return self.kwargs["pos_label"]
        parameter = _parameters(self.function).get("pos_label")
        return None if parameter is None else parameter.default

    def __call__(self, y: Data, response: Any, **params: Any) -> Any:
        """Return the score."""
        return self.sign * self.function(y, response, **{**self.kwargs, **params})

    def response(self, outputs: Outputs, y: Data) -> Any:
        """Return what the scorer hands to its function, given a model's outputs.

        Only the scorer knows which column or sign it reads. So a copy of it is called,
        whose function has the same signature and only takes note of its argument.
        """
        if self.methods and set(self.methods).isdisjoint(outputs.methods):
            raise MissingOutputError(f"The model has no {' or '.join(self.methods)}")
        responses = []

        @wraps(self.function)
        def take_note(y: Data, response: Any, **kwargs: Any) -> float:
            responses.append(response)
            return 0.0

        scorer = copy.copy(self.scorer)
        scorer._score_func = take_note
        scorer(StandIn(outputs), None, y)
        (response,) = responses
        reads_size = (
            "decision_function" in self.methods and self.name not in _READ_SCORES
        )
        if reads_size and np.any(abs(np.asarray(response)) == -LOWEST_DECISION):
            raise MissingOutputError(
                "A class that was never seen has no decision value"
            )
        return response

    def check_classes(self, classes: Array | None) -> None:
        """Raise the scorer's own error if it refuses a classifier of these classes."""
        if not isinstance(classes, np.ndarray) or len(classes) < 2:
            return
        blanks = dict.fromkeys(RESPONSES, np.zeros((1, len(classes))))
        try:
            self.response(Outputs(plain_tags(True), RESPONSES, classes, blanks), None)
        except ValueError as error:
            if "pos_label" in str(error):
                error.add_note(f"Score with make_scorer({self.name}, pos_label=...).")
            raise

    def with_classes(self, classes: Array | None, y: Data) -> "Metric":
        """Name all the classes for a metric that would infer them from its own rows.

        Some rows may lack a class, and the metric would then misread the probabilities.
        """
        infers = self.is_from_sklearn and self.name in _INFER_CLASSES
        if not (infers and isinstance(classes, np.ndarray)) or as_vector(y) is None:
            return self
        labels, accepted = np.sort(classes).tolist(), _parameters(self.function)
        known = {"labels": labels} if "labels" in accepted else {}
        if "pos_label" in accepted and len(labels) == 2:
            known = {"pos_label": labels[1]}
        return replace(self, kwargs=known | dict(self.kwargs))

    def positive_class(self, classes: Collection[Any]) -> Any:
        """Return the one of two classes that counts as positive."""
        matches = (label for label in classes if label == self.pos_label)
        return next(matches, max(classes))

    def requested(self, metadata: Mapping[str, Any], weights: Data) -> dict[str, Any]:
        """Return the scorer's arguments from some metadata, as it has requested them.

        A scorer that says nothing about its weights gets `weights`.
        """
        requests = get_routing_for_object(self.scorer).score.requests
        sources = {
            key: key if source is True else source for key, source in requests.items()
        }
        params = {
            key: metadata[source]
            for key, source in sources.items()
            if source in metadata
        }
        wanted = {key for key, source in sources.items() if source} - {"sample_weight"}
        if missing := sorted(wanted - params.keys() - self.bound.keys()):
            raise ValueError(
                f"The scorer requests {quoted(missing)}, which these predictions "
                "lack. Pass it in the params of compare_estimators. For a test set or "
                "stored predictions, bind it into make_scorer instead."
            )
        if weights is not None and requests.get("sample_weight") in (None, True):
            params.setdefault("sample_weight", weights)
        return params


def two_classes(y: Data) -> dict[Any, int]:
    """Return the rows of each class, or nothing unless there are exactly two."""
    if (labels := as_vector(y)) is None:
        return {}
    others = labels[labels != labels[0]]
    if not len(others) or (others != others[0]).any():
        return {}
    first, second = labels[:1].tolist() + others[:1].tolist()
    return {first: len(labels) - len(others), second: len(others)}


def positives_of(metric: Metric | None, y: Data) -> Positives | None:
    """Return the metric's positive class, if it is a metric for two classes."""
    if not (metric and metric.is_for_classes and (sizes := two_classes(y))):
        return None
    label = metric.positive_class(sizes)
    return Positives(str(label), sizes[label])


def metric_of_scorer(scorer: Any) -> Metric | None:
    """Return the parts of a ``make_scorer`` object, and None for any other scorer.

    scikit-learn has no public way to read them. Should these attributes go, every
    scorer is treated as an unknown one, which costs time but not correctness.
    """
    names = ("_score_func", "_response_method", "_sign", "_kwargs")
    if not (is_standard(scorer) and all(hasattr(scorer, name) for name in names)):
        return None
    function, methods, sign, kwargs = (getattr(scorer, name) for name in names)
    methods = (methods,) if isinstance(methods, str) else tuple(methods)
    return Metric(function, methods, sign, kwargs, scorer)


def metric_of_name(name: object) -> Metric | None:
    """Return the metric that scikit-learn knows by this name, if there is one."""
    is_known = isinstance(name, str) and name in get_scorer_names()
    return metric_of_scorer(get_scorer(name)) if is_known else None


def metric_of_function(function: Callable[..., Any]) -> Metric:
    """Return a plain ``function(y_true, y_pred)`` as a metric."""
    metric = Metric(function, (), scorer=make_scorer(function))
    if not metric.is_for_classes:
        return metric
    methods: tuple[str, ...] = ("decision_function", "predict_proba")
    if metric.name in _READ_PROBABILITIES:
        methods = ("predict_proba",)
    elif metric.name not in _READ_SCORES | {"hinge_loss"}:
        return replace(metric, methods=("predict",))
    scorer = make_scorer(function, response_method=methods)
    return replace(metric, methods=methods, scorer=scorer)


def is_standard(scorer: Any) -> bool:
    """Tell whether ``make_scorer`` made this scorer."""
    return type(scorer) is _SCORER_TYPE


def check_scoring_type(scoring: ScoringLike) -> ScoringLike:
    """Return `scoring`, with a set sorted because the first metric is judged."""
    if not (
        callable(scoring) or isinstance(scoring, str | list | tuple | set | dict | None)
    ):
        raise TypeError(
            "scoring must be a metric's name, a list or dict of metrics, a scorer "
            f"or None; got {scoring!r}."
        )
    return sorted(scoring) if isinstance(scoring, set) else scoring


def lists_metrics(scoring: ScoringLike) -> bool:
    """Return whether `scoring` is a collection of metrics, not a single one."""
    return isinstance(scoring, list | tuple | set | dict)


def named_scorers(scoring: ScoringLike, unnamed: str = UNNAMED) -> dict[str, Any]:
    """Return each metric's scorer. That for ``scoring=None`` stays None."""
    if isinstance(scoring, str):
        scoring = [scoring]
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    if not isinstance(scoring, Mapping):
        return {unnamed: scoring}
    return {
        str(name): get_scorer(scorer) if isinstance(scorer, str) else scorer
        for name, scorer in scoring.items()
    }


def only_predicts(scoring: ScoringLike) -> bool:
    """Tell whether the scorers do nothing with X but hand it to the estimator."""
    if isinstance(scoring, Mapping):
        return all(map(only_predicts, scoring.values()))
    return isinstance(scoring, str | list | tuple | None) or is_standard(scoring)


def accepts_weights(scorer: Scorer, by_name_only: bool = False) -> bool:
    """Tell whether a scorer, a metric or a method takes ``sample_weight``.

    With `by_name_only`, taking any keyword does not count, as in ``GridSearchCV``.
    """
    metric = scorer if isinstance(scorer, Metric) else metric_of_scorer(scorer)
    parameters = _parameters(scorer if metric is None else metric.function)
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return "sample_weight" in parameters or (takes_any and not by_name_only)


def takes_predictions(function: Scorer) -> bool:
    """Tell a ``metric(y_true, y_pred)`` from a ``scorer(model, X, y)``."""
    parameters = list(_parameters(function).values())
    if not parameters or any(p.kind is p.VAR_POSITIONAL for p in parameters):
        return False
    n_positional = sum(p.kind < p.VAR_POSITIONAL for p in parameters)
    return n_positional < 3 or parameters[0].name in ("y", "y_true")


def on_rows(value: Any, rows: Ints, n_rows: int | None) -> Any:
    """Return a value for these rows only, wherever it has an entry for each row.

    It looks into dicts, and into the arguments that are bound to a function.
    """
    if isinstance(value, Metric):
        function, kwargs = (
            on_rows(v, rows, n_rows) for v in (value.function, value.kwargs)
        )
        return replace(value, function=function, kwargs=kwargs)
    if isinstance(value, partial):
        args = (on_rows(arg, rows, n_rows) for arg in value.args)
        return partial(value.func, *args, **on_rows(value.keywords, rows, n_rows))
    if isinstance(value, Mapping):
        return {
            key: item if key == "labels" else on_rows(item, rows, n_rows)
            for key, item in value.items()
        }
    if callable(value) or hasattr(value, "fit") or count_rows(value) != n_rows:
        return value
    return take(value, rows)


def _parameters(function: Scorer) -> Mapping[str, inspect.Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # Some builtins have no signature.
        return {}


def direction_cautions(
    metric: Metric | None, greater_is_better: bool = True, name: str | None = None
) -> Iterator[Note]:
    """Yield a caution if a metric is optimised the wrong way, to judge by its name."""
    if (
        metric is None
        or (named := direction_of_name(name := name or metric.name)) is None
    ):
        return
    if named != (greater_is_better == (metric.sign > 0)):
        yield Note(
            "caution",
            f"A {'lower' if named else 'higher'} {name} counts as better here, "
            "which its name contradicts, so the ranking may be upside down.",
            f"Pass greater_is_better={named} along with that function.",
        )


def hard_label_cautions(metric: Metric | None, classes: Array | None) -> Iterator[Note]:
    """Yield a caution if a metric of scores is given the labels of some `classes`."""
    if metric is None or classes is None or metric.methods != ("predict",):
        return
    if metric.is_from_sklearn and metric.name in _READ_SCORES | _READ_PROBABILITIES:
        yield Note(
            "caution",
            f"{metric.name} is computed from predicted labels, not from probabilities.",
            'Pass response_method="predict_proba" to make_scorer, or name the metric.',
        )
