"""The scores of a comparison and how they came about, before any test."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import joblib
import numpy as np
import scipy
import sklearn

from foldwise._stats.ttest import EPS
from foldwise._utils.checks import as_sizes
from foldwise._utils.immutable import read_only
from foldwise._utils.typing import Floats, Ints
from foldwise._version import __version__


def library_versions() -> dict[str, str]:
    """Return the versions of everything that every comparison depends on."""
    return {
        "foldwise": __version__,
        "python": platform.python_version(),
        "scikit-learn": sklearn.__version__,
        "scipy": scipy.__version__,
        "numpy": np.__version__,
        "joblib": joblib.__version__,
    }


@dataclass(frozen=True)
class Design:
    """The splits: each one's n_test / n_train and, where known, its row counts."""

    ratios: Floats
    n_train: Ints | None = None
    n_test: Ints | None = None
    splitter: str | None = None
    seed: int | None = None

    @classmethod
    def from_sizes(cls, n_train: Any, n_test: Any, n_splits: int) -> Self:
        """Check the sizes. Fractions, as in 0.8 and 0.2, fix the ratio only."""
        train = as_sizes("n_train", n_train, n_splits)
        test = as_sizes("n_test", n_test, n_splits)
        if (train % 1).any() or (test % 1).any():
            return cls(test / train)
        return cls(test / train, train.astype(np.intp), test.astype(np.intp))

    @property
    def r_bar(self) -> float:
        """The mean of the ratios."""
        return float(self.ratios.mean())

    def select(self, splits: Ints) -> Self:
        """Return a read-only copy that holds only these splits."""
        n_train, n_test = (
            None if sizes is None else read_only(sizes[splits])
            for sizes in (self.n_train, self.n_test)
        )
        return replace(self, ratios=self.ratios[splits], n_train=n_train, n_test=n_test)


@dataclass(frozen=True)
class ScoreTable:
    """Everything that was recorded, failed models and undefined splits included.

    Attributes
    ----------
    names
        All models, in input order.
    scores
        Metric to an array of shape (models, splits). Missing scores are not finite.
    design
        The splits, one per column of the scores.
    greater_is_better
        The direction of all the metrics.
    eps
        The machine epsilon of the type that the scores were computed in.
    fit_time
        Each model's mean seconds per fit, NaN where unknown.
    candidate_params
        Each model's parameters, if the models are the candidates of a search.
    errors
        Metric to model to split to the reason for a missing score, where known.
    tie_order
        Metric to each model's priority among equal means, lowest first. By default
        it is the input order.
    notes
        What was found while the scores were made or read.
    versions
        The libraries that made the table.
    """

    names: tuple[str, ...]
    scores: Mapping[str, Floats]
    design: Design
    greater_is_better: bool = True
    eps: float = EPS
    fit_time: Floats | None = None
    candidate_params: Sequence[Mapping[str, Any]] | None = None
    errors: Mapping[str, Mapping[str, Mapping[int, str]]] = field(default_factory=dict)
    tie_order: Mapping[str, Ints] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    versions: Mapping[str, str] = field(default_factory=library_versions)
