"""An estimator with everything that a worker needs to fit and score it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing

from foldwise._fitting.config import FitConfig
from foldwise._fitting.data import Dataset, Share
from foldwise._fitting.routing import Routes, model_routes
from foldwise._fitting.sharing.prefixes import LeadingStep, leading_steps
from foldwise._fitting.sharing.sizes import Size, size_of
from foldwise._metrics.metric import (
    Metric,
    accepts_weights,
    lists_metrics,
    metric_of_name,
    named_scorers,
    only_predicts,
)
from foldwise._metrics.own_score import metric_of_predictions, own_metric
from foldwise._records.notes import Note
from foldwise._utils.estimators import components, is_from_sklearn, is_routing_on
from foldwise._utils.wording import quoted


@dataclass(frozen=True)
class Model:
    """One of the models under comparison. It holds none of the data."""

    name: str
    estimator: Any
    features: int
    scoring: Any
    scorer: Any
    scorers: Mapping[str, Any]  # Each metric's own, if `scoring` lists several.
    metric: str  # The name of the score, if the scorer returns a single number.
    own_metric: Metric | None  # What the estimator's score method measures, if known.
    replaces_score: bool  # Whether that metric of its predictions is its very score.
    fit_routes: Routes
    score_routes: Routes
    pairwise: bool
    scores_training_rows: bool
    scorer_only_predicts: bool
    may_skip_validation: bool
    leading_steps: tuple[LeadingStep, ...]
    size: Size | None

    def params_of_metric(
        self, name: str, params: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        """Return the part of the scorer's `params` that one of its metrics gets."""
        if not params or name not in self.scorers:
            return params
        if is_routing_on():
            return dict(process_routing(self.scorer, "score", **params)[name]["score"])
        return params if accepts_weights(self.scorers[name], by_name_only=True) else {}


@dataclass(frozen=True)
class _PartlyWeighted:
    """Several scorers, of which only those that name ``sample_weight`` are given it."""

    scorers: Mapping[str, Any]
    raises: bool

    def __call__(self, estimator: Any, *data: Any, sample_weight: Any) -> Any:
        bound = {
            name: partial(scorer, sample_weight=sample_weight)
            if accepts_weights(scorer, by_name_only=True)
            else scorer
            for name, scorer in self.scorers.items()
        }
        return check_scoring(estimator, bound, raise_exc=self.raises)(estimator, *data)


@dataclass(frozen=True)
class ModelFactory:
    """The settings that all the models of a comparison share."""

    data: Dataset
    config: FitConfig
    metric: str
    splitter_metadata: Collection[str]

    def build(self, name: str, estimator: Any, share: Share) -> Model:
        """Check an estimator against the data and the scoring, before any fit."""
        config, X = self.config, self.data.features[share.features]
        pairwise = get_tags(estimator).input_tags.pairwise
        if pairwise and np.shape(X) != (self.data.n_rows,) * 2:
            raise ValueError(
                f"{name!r} takes a precomputed kernel or distances, so X must be a "
                f"square matrix; got shape {np.shape(X)}."
            )
        scorer = check_scoring(estimator, config.scoring, raise_exc=config.raises)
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
        is_several = lists_metrics(config.scoring)
        # scikit-learn sorts out the weights for its own scorers, and fails on others.
        if is_several and score_routes and not (is_standard or is_routing_on()):
            scorer = _PartlyWeighted(named_scorers(config.scoring), config.raises)
        source = share.features, pairwise
        steps = leading_steps(estimator, fit_routes, source)
        size = size_of(estimator, steps, fit_routes, source, self.data.n_rows)
        own = metric_of_name(own_metric(estimator)) if config.records_rows else None
        return Model(
            name=name,
            estimator=estimator,
            features=share.features,
            scoring=config.scoring,
            scorer=scorer,
            scorers=named_scorers(config.scoring) if is_several else {},
            metric=self.metric,
            own_metric=own,
            replaces_score=bool(own and metric_of_predictions(estimator)),
            fit_routes=fit_routes,
            score_routes=score_routes,
            pairwise=pairwise,
            scores_training_rows=config.scores_training_rows,
            scorer_only_predicts=is_standard,
            may_skip_validation=is_standard and _success_proves_validity(estimator),
            leading_steps=steps,
            # A custom scorer could inspect the ensemble, and see that it is shared.
            size=size if is_standard else None,
        )

    def _routes(
        self, name: str, estimator: Any, scorer: Any, given: Mapping[str, str]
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
        self, name: str, estimator: Any, given: Collection[str]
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
        self, name: str, estimator: Any, share: Share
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


def _success_proves_validity(estimator: Any) -> bool:
    """Tell whether one clean fit shows that all the parameters are valid.

    A clean fit proves nothing for a search, which survives an invalid candidate, or
    for code from outside scikit-learn.
    """
    return all(
        is_from_sklearn(part) and not hasattr(part, "error_score")
        for part in components(estimator)
    )
