"""An estimator with everything that a worker needs to fit and score it."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import check_scoring
from sklearn.utils import get_tags

from foldwise._fitting.data import Dataset
from foldwise._fitting.estimators import components, is_from_sklearn
from foldwise._fitting.routing import Routes, is_routing_on, model_routes
from foldwise._fitting.scoring import only_predicts
from foldwise._fitting.sharing.prefixes import LeadingStep, leading_steps


@dataclass(frozen=True)
class Model:
    """One of the models under comparison. It holds none of the data."""

    name: str
    estimator: Any
    scoring: Any
    scorer: Any
    metric: str  # The name of the score, if the scorer returns a single number.
    fit_routes: Routes
    score_routes: Routes
    pairwise: bool
    scorer_only_predicts: bool
    may_skip_validation: bool
    leading_steps: tuple[LeadingStep, ...]


@dataclass(frozen=True)
class ModelFactory:
    """The settings that all the models of a comparison share."""

    data: Dataset
    scoring: Any
    metric: str
    raises: bool
    splitter_metadata: Collection[str]

    def build(self, name: str, estimator: Any, weights_only: bool) -> Model:
        """Check an estimator against the data and the scoring, before any fit."""
        pairwise = get_tags(estimator).input_tags.pairwise
        if pairwise and np.shape(self.data.X) != (self.data.n_rows,) * 2:
            raise ValueError(
                f"{name!r} takes a precomputed kernel or distances, so X must be a "
                f"square matrix; got shape {np.shape(self.data.X)}."
            )
        scorer = check_scoring(estimator, self.scoring, raise_exc=self.raises)
        try:
            fit_routes, score_routes = self._routes(estimator, scorer, weights_only)
        except (TypeError, ValueError) as error:
            error.add_note(f"This concerns params and the model {name!r}.")
            raise
        is_standard = only_predicts(self.scoring)
        return Model(
            name=name,
            estimator=estimator,
            scoring=self.scoring,
            scorer=scorer,
            metric=self.metric,
            fit_routes=fit_routes,
            score_routes=score_routes,
            pairwise=pairwise,
            scorer_only_predicts=is_standard,
            may_skip_validation=is_standard and _success_proves_validity(estimator),
            leading_steps=leading_steps(estimator, fit_routes, pairwise),
        )

    def _routes(
        self, estimator: Any, scorer: Any, weights_only: bool
    ) -> tuple[Routes, Routes]:
        given = [
            name for name, value in self.data.metadata.items() if value is not None
        ]
        if weights_only and not is_routing_on():
            weights = [
                name for name in given if name.rpartition("__")[2] == "sample_weight"
            ]
            return ({"sample_weight": weights[-1]} if weights else {}), {}
        optional = [
            name
            for name in given
            if weights_only or name == "groups" or name in self.splitter_metadata
        ]
        required = [name for name in given if name not in optional]
        return model_routes(estimator, scorer, required, optional)


def _success_proves_validity(estimator: Any) -> bool:
    """Tell whether one clean fit shows that all the parameters are valid.

    It does not for a search, which survives an invalid candidate, or for unknown code.
    """
    return all(
        is_from_sklearn(part) and not hasattr(part, "error_score")
        for part in components(estimator)
    )
