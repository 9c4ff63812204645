"""The scores of a comparison, how they came about, and where the models stand."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import joblib
import numpy as np
import scipy
import sklearn

from foldwise._stats.arithmetic import EPS, rounding_noise, without_noise
from foldwise._stats.evidence import RowVariances
from foldwise._utils.checks import as_sizes
from foldwise._utils.immutable import read_only
from foldwise._utils.messages import Note, count
from foldwise._utils.typing import Bools, Floats, Horizon, Ints
from foldwise._version import __version__

# The parameter that names each candidate's search, when several are compared.
SEARCH = "search"

DesignKind = Literal["splits", "test set"]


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
    """The splits, or the one test set, on which the models were scored.

    Attributes
    ----------
    kind
        Whether the models were refitted on splits, or scored on one test set.
    ratios
        Each split's n_test / n_train. One test set has the single ratio 0.
    n_train, n_test
        Each split's rows, where known.
    splitter, seed
        The splitter's name, and its seed or the bootstrap's.
    n_rows, n_groups, n_periods
        The size of the data, where known. Periods or groups, if there are any, are the
        unit of evidence.
    n_runs
        Each model's number of training runs, if some model has several.
    horizon
        How far errors are correlated, if the rows are in time order.
    n_tested
        The rows that some split tests, where known.
    prefers_rows
        Whether the by-row test is the default: for a race, splits in time order, or
        splits that test each row at most once.
    weighs_fits_only
        Whether sample weights reached the fits and not the scores.
    is_pooled
        Whether each metric was computed once, on the predictions of all the splits.
    """

    ratios: Floats
    n_train: Ints | None = None
    n_test: Ints | None = None
    splitter: str | None = None
    seed: int | None = None
    n_rows: int | None = None
    n_groups: int | None = None

    horizon: Horizon = None
    kind: DesignKind = "splits"
    n_periods: int | None = None
    n_runs: Ints | None = None
    n_tested: int | None = None
    prefers_rows: bool = False
    weighs_fits_only: bool = False
    is_pooled: bool = False

    @classmethod
    def from_sizes(cls, n_train: Any, n_test: Any, n_splits: int) -> Self:
        """Check the sizes. Fractions, as in 0.8 and 0.2, fix the ratio only."""
        train = as_sizes("n_train", n_train, n_splits)
        test = as_sizes("n_test", n_test, n_splits)
        if (train % 1).any() or (test % 1).any():
            return cls(test / train)
        return cls(test / train, train.astype(np.intp), test.astype(np.intp))

    @property
    def has_splits(self) -> bool:
        """Whether models were refitted on splits, as opposed to one test set."""
        return self.kind == "splits"

    @property
    def r_bar(self) -> float:
        """The mean of the ratios."""
        return float(self.ratios.mean())

    @property
    def size(self) -> int | None:
        """The rows of the data, or if that is unknown, of the largest split."""
        if self.n_rows or self.n_train is None or self.n_test is None:
            return self.n_rows
        return int((self.n_train + self.n_test).max())

    def select(self, splits: Ints) -> Self:
        """Return a read-only copy that holds only these splits."""
        n_train, n_test = (
            None if sizes is None else read_only(sizes[splits])
            for sizes in (self.n_train, self.n_test)
        )
        return replace(self, ratios=self.ratios[splits], n_train=n_train, n_test=n_test)


class Failure(NamedTuple):
    """Why a score is missing.

    An error's `message` may quote the data. So only warnings show it, and reports and
    files hold the `reason`, which is the error's type.
    """

    reason: str
    message: str


class Positives(NamedTuple):
    """The positive class: its label as text where that is known, and its rows."""

    label: str | None
    n_rows: int


@dataclass(frozen=True)
class Level:
    """The models that did not fail, on one subgroup, or why they cannot be tested.

    `share` is the subgroup's part of a metric that is a total, and otherwise 1.
    """

    name: str
    n_rows: int
    scores: Floats | None = None
    from_rows: RowVariances | None = None
    reason: str | None = None
    share: float = 1.0


@dataclass(frozen=True)
class Variable:
    """One way to divide the rows.

    `p_varies[i, j]` is the p-value that model i minus j is the same in all the levels.
    """

    name: str
    levels: tuple[Level, ...]
    p_varies: Floats


@dataclass(frozen=True)
class InTime:
    """The variances of a test set whose dates are taken for periods."""

    from_rows: RowVariances
    subgroups: tuple[Variable, ...]


@dataclass(frozen=True)
class MetricScores:
    """All that was recorded of one metric.

    Attributes
    ----------
    scores
        Of shape (models, splits). Missing scores are not finite.
    greater_is_better
        The metric's direction.
    is_negated
        Whether a scorer is known to have turned a loss into this score.
    is_direction_assumed
        Whether greater counts as better only because nothing said otherwise.
    label
        What reports call a metric whose name is only "score".
    errors
        Model to split to the reason for a missing score, where known.
    messages
        Each model's first error in full. These are never saved or reported.
    tie_order
        Each model's priority among equal means, lowest first. By default it is the
        input order.
    from_rows
        The variances from scores per row, if those were kept.
    notes
        What holds for this metric alone.
    subgroups
        The same comparison within the levels of some variables.
    positives
        With two classes, the class that the metric takes as positive.
    in_time
        The second test of a test set whose index has dates.
    """

    scores: Floats
    greater_is_better: bool = True
    is_negated: bool = False
    errors: Mapping[str, Mapping[int, str]] = field(default_factory=dict)
    tie_order: Ints | None = None
    from_rows: RowVariances | None = None
    notes: tuple[Note, ...] = ()
    positives: Positives | None = None
    is_direction_assumed: bool = False
    label: str | None = None
    subgroups: tuple[Variable, ...] = ()
    in_time: InTime | None = None
    messages: Mapping[str, str] = field(default_factory=dict)


class Standings:
    """The usable part of a table of scores: who finished, who leads, and by how much.

    A split is usable if some model has a score on it. A model is usable if it has a
    score on every usable split that it was tried on.

    Parameters
    ----------
    recorded
        Scores of shape (models, splits), in which a missing score is not finite.
    n_tried
        After a race, the number of splits that each model was tried on.
    sign
        1 if greater is better, else -1.
    eps
        The machine epsilon of the scores.
    tie_order
        Each model's priority among equal means, lowest first.

    Attributes
    ----------
    models, splits
        The positions of the usable models and splits in `recorded`. All the other
        attributes count among the usable ones only.
    scores
        Their scores, with NaN for the splits that a stopped model did not get.
    """

    def __init__(
        self,
        recorded: Floats,
        n_tried: Ints | None = None,
        sign: int = 1,
        eps: float = EPS,
        tie_order: Ints | None = None,
    ) -> None:
        finite = np.isfinite(recorded)
        # If no split has a score, all are kept, so that every model shows its error.
        is_kept = finite.any(axis=0) | ~finite.any()
        has_no_gap = (finite | ~was_tried(recorded.shape, n_tried))[:, is_kept].all(
            axis=1
        )
        is_usable = has_no_gap & (finite.sum(axis=1) >= min(2, is_kept.sum()))
        self.models, self.splits = np.flatnonzero(is_usable), np.flatnonzero(is_kept)
        self.failed = np.flatnonzero(~is_usable)
        self.scores = read_only(recorded[np.ix_(self.models, self.splits)])
        self.n_scores: Ints = np.isfinite(self.scores).sum(axis=1)
        self.is_finished: Bools = self.n_scores == len(self.splits)
        self.sign, self.eps = sign, eps
        self._priority = self.models if tie_order is None else tie_order[self.models]

    @cached_property
    def means(self) -> Floats:
        """Each model's mean over its own splits."""
        return np.asarray(np.nanmean(self.scores, axis=1))

    @cached_property
    def comparable_means(self) -> Floats:
        """The means, in which a stopped model gains nothing from easy splits.

        It gets the best model's mean, plus its gap on the splits that both have.
        """
        best = self._finished_best_first[0]
        gaps = np.nanmean(self.scores - self.scores[best], axis=1)
        return np.where(self.is_finished, self.means, self.means[best] + gaps)

    @cached_property
    def order(self) -> Ints:
        """The models from best to worst, with the stopped after all the finished."""
        stopped = np.flatnonzero(~self.is_finished)
        if not len(stopped):
            return self._finished_best_first
        rest = self._best_first(stopped, self.comparable_means)
        return np.concatenate([self._finished_best_first, rest])

    def gap_deviations(self) -> Floats:
        """Return how each split moves a model's gap to the best, or 0 if not run."""
        best = self.order[0]
        gaps = self.scores - self.scores[best]
        deviations = np.nan_to_num(gaps - np.nanmean(gaps, axis=1, keepdims=True))
        return without_noise(
            deviations, self.noise(np.arange(len(gaps)), best)[:, None]
        )

    def stopped_ahead(self) -> Ints:
        """Return the stopped models that beat the best on the splits that they had."""
        if self.is_finished.all() or not self.is_finished.any():
            return self.models[:0]
        best, everyone = self.order[0], np.arange(len(self.models))
        lead = self.sign * (self.comparable_means - self.means[best])
        is_ahead: Bools = ~self.is_finished & (lead > self.noise(everyone, best))
        return self.models[is_ahead]

    @cached_property
    def largest(self) -> Floats:
        """Each model's largest absolute score."""
        return np.asarray(np.nanmax(np.abs(self.scores), axis=1))

    def noise(self, a: Ints | int, b: Ints | int) -> Floats:
        """Return how far rounding may move the differences of models `a` and `b`."""
        size = np.maximum(self.largest[a], self.largest[b])
        return np.asarray(rounding_noise(size, self.eps))

    @cached_property
    def _finished_best_first(self) -> Ints:
        return self._best_first(np.flatnonzero(self.is_finished), self.means)

    def _best_first(self, models: Ints, means: Floats) -> Ints:
        """Sort by mean, and by priority where the means differ by rounding at most."""
        merit = self.sign * means
        order = models[np.argsort(-merit[models])]
        is_step = -np.diff(merit[order]) > self.noise(order[:-1], order[1:])
        level = np.concatenate([[0], np.cumsum(is_step)])
        return order[np.lexsort((self._priority[order], level))]


@dataclass(frozen=True)
class ScoreTable:
    """Everything that was recorded, failed models and undefined splits included.

    Attributes
    ----------
    names
        All models, in input order.
    metrics
        The scores, by the name of their metric.
    design
        The splits, one per column of the scores.
    eps
        The machine epsilon of the type that the scores were computed in.
    n_tried
        After a race, the number of splits that each model was tried on, from the first.
        A missing score within them is a failure, and one beyond them is not.
    fit_time
        Each model's mean seconds per fit, NaN where unknown.
    candidate_params
        Each model's parameters, if the models are the candidates of a search.
    notes
        What was found while the scores were made or read.
    versions
        The libraries that made the table.
    why_unkept
        Why its result has no predictions, if it has none. This is never saved.
    """

    names: tuple[str, ...]
    metrics: Mapping[str, MetricScores]
    design: Design
    eps: float = EPS
    n_tried: Ints | None = None
    fit_time: Floats | None = None
    candidate_params: Sequence[Mapping[str, Any]] | None = None
    notes: tuple[Note, ...] = ()
    versions: Mapping[str, str] = field(default_factory=library_versions)
    why_unkept: str = (
        "scores, searches, saved files and pickles hold none. Compare the models with "
        "compare_estimators, compare_fitted or compare_predictions, which keep them."
    )

    def key_of(self, name: str) -> str:
        """Return the key in `metrics` of what reports call `name`, or else `name`."""
        labelled = (key for key, scored in self.metrics.items() if scored.label == name)
        return name if name in self.metrics else next(labelled, name)

    def label_of(self, metric: str) -> str:
        """Return what reports call the metric with this key."""
        return self.metrics[metric].label or metric

    def standings(self, metric: str) -> Standings:
        """Return where the models stand on one metric."""
        scored = self.metrics[metric]
        sign = 1 if scored.greater_is_better else -1
        return Standings(scored.scores, self.n_tried, sign, self.eps, scored.tie_order)

    def cause(self, metric: str, model: int, split: int) -> str:
        """Return why a score is missing."""
        errors = self.metrics[metric].errors.get(self.names[model], {})
        return errors.get(split, "the score is NaN or infinite")

    def failure(self, metric: str, model: int, splits: Ints) -> str:
        """Return why a model failed, and on how many of the usable `splits`."""
        if self.n_tried is not None:
            splits = np.arange(self.n_tried[model])
        missing = splits[~np.isfinite(self.metrics[metric].scores[model, splits])]
        cause = self.cause(metric, model, missing[0] if len(missing) else -1)
        return f"{cause} (on {len(missing)} of {count(len(splits), 'split')})"


def was_tried(shape: tuple[int, ...], n_tried: Ints | None) -> Bools:
    """Return which cells of a table of shape (models, splits) were attempted."""
    if n_tried is None:
        return np.ones(shape, dtype=bool)
    return np.arange(shape[1]) < n_tried[:, None]


def until_stopped(values: Floats, n_tried: Ints | None) -> Floats:
    """Return the values without those of any fits beyond a model's stop."""
    return np.where(was_tried(values.shape, n_tried), values, np.nan)


def finite_mean(values: Floats) -> Floats:
    """Return the mean of each row's finite values, or NaN if it has none."""
    is_finite = np.isfinite(values)
    counts = is_finite.sum(axis=1)
    return np.asarray(
        values.sum(axis=1, where=is_finite) / np.where(counts, counts, np.nan)
    )
