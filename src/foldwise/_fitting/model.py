"""An estimator with everything that a worker needs to fit and score it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import process_routing

from foldwise._fitting.config import FitConfig
from foldwise._fitting.data import Dataset, Share
from foldwise._fitting.routing import Routes, model_routes
from foldwise._fitting.sharing.prefixes import LeadingStep, leading_steps
from foldwise._fitting.sharing.sizes import Size, size_of
from foldwise._scoring.metric import (
    Metric,
    accepts_weights,
    lists_metrics,
    metric_of_scorer,
    named_scorers,
    only_predicts,
)
from foldwise._scoring.own_score import metric_of_predictions
from foldwise._utils.estimators import components, is_from_sklearn, is_routing_on
from foldwise._utils.notes import Note
from foldwise._utils.wording import quoted


class Scoring(NamedTuple):
    """A scorer, the metric of predictions that it equals if known, and its metadata."""

    scorer: Any
    metric: Metric | None
    routes: Routes


@dataclass(frozen=True)
class Model:
    """One of the models under comparison. It holds none of the data."""

    name: str
    estimator: Any
    features: int
    scoring: Any
    scorers: Mapping[str, Scoring]  # One that needs the model may return a dict.
    fit_routes: Routes
    score_routes: Routes
    tags: Tags
    scores_training_rows: bool
    scorer_only_predicts: bool
    may_skip_validation: bool
    leading_steps: tuple[LeadingStep, ...]
    size: Size | None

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

    def build(self, name: str, estimator: Any, share: Share) -> Model:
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
            leading_steps=steps,
            # A custom scorer could inspect the ensemble, and see that it is shared.
            size=size if is_standard else None,
        )

    def _scorers(
        self, estimator: Any, scorer: Any, routes: Routes
    ) -> dict[str, Scoring]:
        """Take a scorer of several metrics apart, and give each its own metadata."""
        if self.config.scoring is None:
            is_plain = routes.keys() <= {"sample_weight"}
            own = metric_of_predictions(estimator) if is_plain else None
            return {self.metric: Scoring(scorer, own, routes)}
        if not lists_metrics(self.config.scoring):
            return {self.metric: Scoring(scorer, metric_of_scorer(scorer), routes)}
        found = {}
        for name, each in named_scorers(self.config.scoring).items():
            wanted = routes if accepts_weights(each, by_name_only=True) else {}
            if routes and is_routing_on():
                wanted = dict(process_routing(scorer, "score", **routes)[name]["score"])
            found[name] = Scoring(each, metric_of_scorer(each), wanted)
        return found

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
