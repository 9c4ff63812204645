"""An estimator with everything that a worker needs to fit and score it.

A route maps a keyword argument to the name of the metadata that fills it. Routes hold
no data, so the data can travel to the workers apart from the models.
"""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, NamedTuple, TypeAlias, get_args

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import check_scoring
from sklearn.model_selection import BaseCrossValidator
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    process_routing,
)
from sklearn.utils.validation import has_fit_parameter

from foldwise._fitting.data import Dataset, Share
from foldwise._fitting.estimators import (
    components,
    is_routing_on,
    metric_of_predictions,
)
from foldwise._fitting.sharing import Shareable, leading_steps, size_of
from foldwise._scoring.metric import (
    Metric,
    accepts_weights,
    check_scoring_type,
    lists_metrics,
    metric_of_scorer,
    named_scorers,
    only_predicts,
)
from foldwise._splits import needs_groups
from foldwise._utils.checks import check_choice, check_flag, import_extra
from foldwise._utils.messages import Note, quoted
from foldwise._utils.typing import (
    Data,
    Method,
    OnError,
    RandomStateLike,
    Scorer,
    ScoringLike,
)

Routes: TypeAlias = dict[str, str]


def splitter_routes(
    splitter: BaseCrossValidator, metadata: Mapping[str, Any]
) -> Routes:
    """Return the routes into ``splitter.split``."""
    routes: Routes = {}
    if "groups" in metadata and needs_groups(splitter):
        routes["groups"] = "groups"
    if is_routing_on():
        router = _router("cv", splitter=(splitter, "split"))
        wanted = {name: name for name in router.consumes("fit", list(metadata))}
        routes |= router.route_params(caller="fit", params=wanted)["splitter"]["split"]
    return routes


def model_routes(
    estimator: BaseEstimator,
    scorer: Scorer,
    required: list[str],
    optional: list[str],
    caller: str,
) -> tuple[Routes, Routes]:
    """Return the routes into ``estimator.fit`` and into the scorer.

    Required metadata is treated as by ``cross_validate``. Optional metadata, such as
    the groups, goes only where it is needed.
    """
    if not is_routing_on():
        routes = {name: name for name in required}
        if "groups" in optional:
            routes = dict.fromkeys(_group_arguments(estimator), "groups") | routes
        return routes, {}
    if not required and not optional:
        return {}, {}
    router = _router(caller, estimator=(estimator, "fit"), scorer=(scorer, "score"))
    names = [*required, *sorted(router.consumes("fit", optional))]
    if not names:
        return {}, {}
    # Routing each name in place of its value shows where the value would go.
    routed = process_routing(router, "fit", **{name: name for name in names})
    return dict(routed["estimator"]["fit"]), dict(routed["scorer"]["score"])


def _router(owner: str, **children: tuple[Any, str]) -> MetadataRouter:
    router = MetadataRouter(owner=owner)
    for role, (child, method) in children.items():
        mapping = MethodMapping().add(caller="fit", callee=method)
        router.add(method_mapping=mapping, **{role: child})
    return router


def _group_arguments(estimator: BaseEstimator) -> Iterator[str]:
    """Yield the arguments of ``fit`` that carry groups, when routing is off."""
    if isinstance(estimator, Pipeline):
        for name, step in estimator.steps:
            yield from (f"{name}__{argument}" for argument in _group_arguments(step))
    elif hasattr(estimator, "fit") and (
        has_fit_parameter(estimator, "groups")
        or (
            needs_groups(getattr(estimator, "cv", None))
            and _splits_by_groups(estimator)
        )
    ):
        yield "groups"


def _splits_by_groups(estimator: BaseEstimator) -> bool:
    """Tell whether ``fit`` may hand groups to its splitter.

    Of scikit-learn's own estimators, all others would pass them on to an inner fit.
    """
    home = getattr(estimator.fit, "__module__", "")
    return not home.startswith("sklearn.") or home.startswith(
        ("sklearn.model_selection._search", "sklearn.feature_selection._rfe")
    )


@dataclass(frozen=True, kw_only=True)
class FitConfig:
    """The arguments of `compare_estimators` that shape the fits, with cheap checks."""

    scoring: ScoringLike
    cv: Any
    n_jobs: int | None
    method: Method
    n_splits: int | None = None
    test_size: float | None = None
    random_state: RandomStateLike = None
    # In a race, and in the refits of a search, models may stop after a few splits.
    may_stop: bool = False
    on_error: OnError = "warn"
    cache_dir: str | os.PathLike[str] | None = None
    progress: bool = False
    keep_predictions: bool | None = False
    pooled: bool | None = False
    has_subgroups: bool = False
    time: Data = None
    caller: str = "compare_estimators"  # For scikit-learn's errors about routing.
    # The models that are given sample weights but no other metadata.
    weights_only: tuple[str, ...] = ()
    # These models' scorers get the fit's sample_weight even without metadata routing,
    # as they do in scikit-learn's searches from 1.7.
    weighs_scores: Collection[str] = ()
    scores_training_rows: bool = False
    # These models' fits get no groups. They are refits of a search that gave the groups
    # to its splitter alone, as GridSearchCV does without metadata routing.
    without_groups: Collection[str] = ()

    def __post_init__(self) -> None:
        check_choice("on_error", self.on_error, get_args(OnError))
        if self.n_jobs is not None and (
            not isinstance(self.n_jobs, Integral) or not self.n_jobs
        ):
            raise ValueError(
                "n_jobs must be None or a whole number other than 0, such as -1 for "
                f"all cores; got {self.n_jobs!r}."
            )
        if not isinstance(self.cache_dir, str | os.PathLike | None):
            raise TypeError(
                f"cache_dir must be a folder's path or None; got {self.cache_dir!r}."
            )
        for name in ("keep_predictions", "pooled"):
            if getattr(self, name) is not None:
                check_flag(name, getattr(self, name))
        object.__setattr__(self, "scoring", check_scoring_type(self.scoring))
        if check_flag("progress", self.progress):
            import_extra("tqdm", "progress=True")


class Scoring(NamedTuple):
    """A scorer, the metric of predictions that it equals if known, and its metadata."""

    scorer: Scorer
    metric: Metric | None
    routes: Routes


@dataclass(frozen=True)
class Model:
    """One of the models under comparison. It holds none of the data."""

    name: str
    estimator: BaseEstimator
    features: int
    scoring: ScoringLike
    scorers: Mapping[str, Scoring]  # One that needs the model may return a dict.
    fit_routes: Routes
    score_routes: Routes
    tags: Tags
    scores_training_rows: bool
    scorer_only_predicts: bool
    may_skip_validation: bool
    shareable: Shareable

    @property
    def pairwise(self) -> bool:
        """Whether its X is a precomputed kernel or matrix of distances."""
        return bool(self.tags.input_tags.pairwise)

    @property
    def is_scored_on_predictions(self) -> bool:
        """Whether the predictions for the test rows alone give all its scores."""
        are_known = all(each.metric for each in self.scorers.values())
        return are_known and not self.scores_training_rows


@dataclass(frozen=True)
class ModelFactory:
    """The settings that all the models of a comparison share."""

    data: Dataset
    config: FitConfig
    metric: str
    splitter_metadata: Collection[str]

    def build(self, name: str, estimator: BaseEstimator, share: Share) -> Model:
        """Check an estimator against the data and the scoring, before any fit."""
        config, X = self.config, self.data.features[share.features]
        tags = get_tags(estimator)
        pairwise = tags.input_tags.pairwise
        if pairwise and np.shape(X) != (self.data.n_rows,) * 2:
            raise ValueError(
                f"{name!r} takes a precomputed kernel or distances, so X must be a "
                f"square matrix; got shape {np.shape(X)}."
            )
        scorer = check_scoring(estimator, config.scoring)
        sources = dict(share.sources)
        if self.data.groups is not None and name not in config.without_groups:
            sources["groups"] = "groups"
        try:
            routes = self._routes(name, estimator, scorer, sources)
        except (TypeError, ValueError) as error:
            error.add_note(f"This concerns params and the model {name!r}.")
            raise
        fit_routes, score_routes = (
            {argument: sources[given] for argument, given in some.items()}
            for some in routes
        )
        is_standard = only_predicts(config.scoring)
        source = share.features, pairwise
        steps = leading_steps(estimator, fit_routes, source)
        size = size_of(estimator, steps, fit_routes, source, self.data.n_rows)
        return Model(
            name=name,
            estimator=estimator,
            features=share.features,
            scoring=config.scoring,
            scorers=self._scorers(estimator, scorer, score_routes),
            fit_routes=fit_routes,
            score_routes=score_routes,
            tags=tags,
            scores_training_rows=config.scores_training_rows,
            scorer_only_predicts=is_standard,
            may_skip_validation=is_standard and _success_proves_validity(estimator),
            # A custom scorer could inspect the ensemble, and see that it is shared.
            shareable=Shareable(source, steps, size if is_standard else None),
        )

    def _scorers(
        self, estimator: BaseEstimator, scorer: Scorer, routes: Routes
    ) -> dict[str, Scoring]:
        """Take a scorer of several metrics apart, and give each its own metadata."""
        if self.config.scoring is None:
            is_plain = routes.keys() <= {"sample_weight"}
            metric = metric_of_predictions(estimator) if is_plain else None
            return {self.metric: Scoring(scorer, metric, routes)}
        if not lists_metrics(self.config.scoring):
            return {self.metric: Scoring(scorer, metric_of_scorer(scorer), routes)}
        scorers = {}
        for name, each in named_scorers(self.config.scoring).items():
            wanted = routes if accepts_weights(each, by_name_only=True) else {}
            if routes and is_routing_on():
                wanted = dict(process_routing(scorer, "score", **routes)[name]["score"])
            scorers[name] = Scoring(each, metric_of_scorer(each), wanted)
        return scorers

    def _routes(
        self,
        name: str,
        estimator: BaseEstimator,
        scorer: Scorer,
        given: Mapping[str, str],
    ) -> tuple[Routes, Routes]:
        weights_only = name in self.config.weights_only
        if weights_only and not is_routing_on():
            weights = [
                key for key in given if key.rpartition("__")[2] == "sample_weight"
            ]
            return ({"sample_weight": weights[-1]} if weights else {}), {}
        optional = [
            key
            for key in given
            if weights_only or key == "groups" or key in self.splitter_metadata
        ]
        required = [key for key in given if key not in optional]
        fit_routes, score_routes = model_routes(
            estimator, scorer, required, optional, self.config.caller
        )
        if any(self._takes_weights(name, estimator, given).values()):
            score_routes = {"sample_weight": "sample_weight"}
        return fit_routes, score_routes

    def _takes_weights(
        self, name: str, estimator: BaseEstimator, given: Collection[str]
    ) -> dict[str, bool]:
        """Return whether each metric is weighted, where a search would weight any."""
        if (
            name not in self.config.weighs_scores
            or "sample_weight" not in given
            or is_routing_on()
        ):
            return {}
        return {
            key: accepts_weights(scorer or estimator.score, by_name_only=True)
            for key, scorer in named_scorers(self.config.scoring, self.metric).items()
        }

    def weight_cautions(
        self, name: str, estimator: BaseEstimator, share: Share
    ) -> Iterator[Note]:
        """Yield a caution if the fits are weighted and some scores cannot be."""
        weighted = self._takes_weights(name, estimator, share.sources)
        if plain := [key for key, takes in weighted.items() if not takes]:
            yield Note(
                "caution",
                f"The scoring {quoted(plain)} does not support sample_weight, so the "
                "fits are weighted and those scores are not.",
                "To weight them, use a scorer with a parameter named sample_weight.",
            )


def check_scored_alike(models: Sequence[Model], data: Dataset) -> None:
    """Refuse models whose scorers would get different weights or other metadata."""
    first, *others = models
    for other in others:
        # A model's own score method may take other metadata for its steps.
        arguments = {*first.score_routes, *other.score_routes}
        for argument in arguments if first.scoring else arguments & {"sample_weight"}:
            ours, theirs = (
                data.metadata.get(model.score_routes.get(argument, ""), ())
                for model in (first, other)
            )
            if ours is not theirs and not np.array_equal(ours, theirs):
                raise ValueError(
                    f"The scores of {first.name!r} and {other.name!r} do not get the "
                    f"same {argument}, so they measure different things. Give every "
                    "model's scorer the same weights, or none. With metadata routing, "
                    "that is set_score_request. Without it, a search weights its "
                    "scores only if fit gets the plain name sample_weight, and "
                    "OptunaSearchCV never does."
                )


def _success_proves_validity(estimator: BaseEstimator) -> bool:
    """Tell whether one clean fit shows that all the parameters are valid.

    A clean fit proves nothing for a search, which survives an invalid candidate, or
    for code from outside scikit-learn.
    """
    return all(
        type(part).__module__.startswith("sklearn.")
        and not hasattr(part, "error_score")
        for part in components(estimator)
    )
