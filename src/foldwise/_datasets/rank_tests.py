"""Scores on many data sets, judged by their ranks (Demšar, JMLR 7, 2006)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np
from scipy import stats

from foldwise._records.arguments import Options
from foldwise._records.public import Probabilities
from foldwise._records.score_table import Standings, library_versions
from foldwise._stats import studentized_range
from foldwise._stats.arithmetic import (
    CHUNK,
    ratio_or_limit,
    rounding_noise,
    without_noise,
)
from foldwise._stats.family import Adjuster, JointTests, claims_of_p_values
from foldwise._utils.checks import check_seed, check_tolerance
from foldwise._utils.immutable import Record
from foldwise._utils.messages import Note, count, quoted
from foldwise._utils.metric_names import direction_of_name, is_in_target_units
from foldwise._utils.typing import Array, Bools, Floats, Ints
from foldwise._verdict.pairs import PairLayout, Roster, choose_anchor
from foldwise._verdict.verdict import leading

RankTest = Literal["wilcoxon", "nemenyi"]


@dataclass(frozen=True)
class DatasetTable:
    """Scores of shape (models, data sets), with NaN where one is missing.

    ``own_wins[i, j]`` counts the data sets whose own test has i beat j.
    """

    names: tuple[str, ...]
    datasets: tuple[str, ...]
    scores: Floats
    metric: str
    greater_is_better: bool
    eps: float
    own_wins: Ints | None = None
    notes: tuple[Note, ...] = ()
    versions: Mapping[str, str] = field(default_factory=library_versions)


@dataclass(frozen=True, repr=False)
class MeanRank(Record):
    """One model's place in `DatasetComparison.ranking`.

    Attributes
    ----------
    name : str
        The model's name.
    mean_rank : float
        Its mean rank over the data sets. The best is 1, and ties share their ranks.
    """

    name: str
    mean_rank: float


@dataclass(frozen=True, repr=False)
class DatasetPair(Record):
    """The test of model `a` against model `b` over the data sets.

    Attributes
    ----------
    a, b : str
        The models' names.
    wins, ties, losses : int
        The data sets on which a's score is better than, equal to and worse than b's.
    p_value, p_adjusted : float
        The two-sided p-value, before and after adjustment for the family of pairs.
        Nemenyi's allows for all pairs by itself, so there the two are equal.
    significant : bool
        Whether ``p_adjusted < alpha``.
    winner : str or None
        The better model if the difference is significant, else None.
    significant_wins, significant_losses : int or None
        The data sets whose own test finds a better, and worse, than b. None unless
        the results were `Comparison` objects.
    """

    a: str
    b: str
    wins: int
    ties: int
    losses: int
    p_value: float
    p_adjusted: float
    significant: bool
    winner: str | None
    significant_wins: int | None
    significant_losses: int | None


@dataclass(frozen=True, repr=False)
class Friedman(Record):
    """The test of whether any of the models differ in rank.

    Attributes
    ----------
    chi2 : float
        Friedman's statistic, corrected for ties.
    f_stat, p_value : float
        Iman and Davenport's F from it, and the p-value of that.
    """

    chi2: float
    f_stat: float
    p_value: float


MOST_FOR_EXACT = 50

_POSTERIOR_DRAWS = 50_000
_PRIOR_STRENGTH = 0.5


def midranks(values: Floats, noise: Floats) -> Floats:
    """Rank each row from 1 up. Values that only rounding sets apart share a rank."""
    order = np.argsort(values, axis=1)
    values, noise = (np.take_along_axis(x, order, axis=1) for x in (values, noise))
    is_step = np.diff(values, axis=1) > np.maximum(noise[:, 1:], noise[:, :-1])
    levels = np.zeros(values.shape)
    np.put_along_axis(levels, order[:, 1:], is_step.cumsum(axis=1), axis=1)
    return np.asarray(stats.rankdata(levels, axis=1))


def friedman_test(ranks: Floats) -> Friedman:
    """Return chi-squared with ties allowed for, Iman and Davenport's F, and its p."""
    n, k = ranks.shape
    centred = ranks - (k + 1) / 2
    between, total = np.sum(centred.sum(axis=0) ** 2), n * np.sum(centred**2)
    chi2 = float(ratio_or_limit(n * (k - 1) * between, total))
    f_stat = float(ratio_or_limit((n - 1) * between, total - between))
    # F is infinite if all data sets rank alike, so p is kept above the chance of that.
    all_agree = math.exp(-(n - 1) * math.lgamma(k + 1))
    p_value = float(stats.f.sf(f_stat, k - 1, (k - 1) * (n - 1)))
    return Friedman(chi2, f_stat, max(p_value, all_agree))


def _rank_error(k: int, n: int) -> float:
    return math.sqrt(k * (k + 1) / (12 * n))


def nemenyi_p_values(rank_gaps: Floats, k: int, n: int) -> Floats:
    """Return the p-values of differences in mean rank, allowing for all pairs."""
    return studentized_range.sf(np.abs(rank_gaps) / _rank_error(k, n), k, np.inf)


def critical_difference(k: int, n: int, alpha: float) -> float:
    """Return the difference in mean rank beyond which Nemenyi's test rejects."""
    return float(studentized_range.isf(alpha, k, np.inf)) * _rank_error(k, n)


def signed_ranks(differences: Floats, noise: Floats) -> Floats:
    """Rank each row's sizes and restore the signs. Zeros get 0 and take no rank."""
    is_zero = differences == 0
    sizes = np.where(is_zero, -np.max(noise, initial=0) * 2 - 1, np.abs(differences))
    ranks = midranks(sizes, noise) - is_zero.sum(axis=1, keepdims=True)
    return np.asarray(np.sign(differences) * ranks)


def wilcoxon_p_values(signed: Floats) -> Floats:
    """Return two-sided p-values: exact, ties included, or normal for many ranks."""
    totals = np.abs(signed.sum(axis=1))
    p_values = 2 * stats.norm.sf(ratio_or_limit(totals, np.linalg.norm(signed, axis=1)))
    for row in np.flatnonzero(np.count_nonzero(signed, axis=1) <= MOST_FOR_EXACT):
        doubled = np.sort(2 * np.abs(signed[row][signed[row] != 0])).astype(int)
        smaller_sum = round(doubled.sum() / 2 - totals[row])
        p_values[row] = min(1, 2 * _lower_tails(tuple(doubled.tolist()))[smaller_sum])
    return np.asarray(p_values)


@lru_cache(maxsize=256)
def _lower_tails(ranks: tuple[int, ...]) -> Floats:
    """Return P(sum <= s) for each s, when every rank counts with probability 1/2."""
    ways = np.zeros(sum(ranks) + 1)
    ways[0] = 1
    for rank in ranks:
        ways[rank:] = ways[rank:] + ways[:-rank]
    return np.asarray(ways.cumsum() / 2.0 ** len(ranks))


def signed_rank_posterior(
    differences: Floats, noise: Floats, rope: float, seed: int | None
) -> tuple[float, float, float]:
    """Return the chances that a difference is most often below, in or above the rope.

    This is the Bayesian signed-rank test of Benavoli, Corani, Demšar and Zaffalon
    (JMLR 18, 2017), whose prior is half an observation at zero.
    """
    if not differences.any():
        return 0.0, 1.0, 0.0
    values, noise = np.append(0.0, differences), np.append(0.0, noise)
    sums, slack = values + values[:, None], noise + noise[:, None]
    beyond = np.hstack([_step(side * sums - 2 * rope, slack) for side in (-1, 1)])
    rng, wins = np.random.default_rng(seed), np.zeros(3)
    step = max(1, CHUNK // (8 * len(values)))
    for start in range(0, _POSTERIOR_DRAWS, step):
        # These are Dirichlet weights before normalising, which cannot change a winner.
        size = min(step, _POSTERIOR_DRAWS - start)
        weights = rng.standard_exponential((size, len(values)), dtype=np.float32)
        weights[:, 0] = rng.standard_gamma(_PRIOR_STRENGTH, size)
        sides = (weights @ beyond).reshape(size, 2, -1)
        below, above = np.einsum("sij,sj->is", sides, weights)
        within = weights.sum(axis=1) ** 2 - below - above
        wins += np.bincount(np.argmax([below, within, above], axis=0), minlength=3)
    below, within, above = (wins / _POSTERIOR_DRAWS).tolist()
    return below, within, above


def _step(values: Floats, noise: Floats) -> Array:
    """Return 1 above zero, 0 below it, and a half where rounding leaves it open."""
    return np.where(np.abs(values) <= noise, 0.5, values > 0).astype(np.float32)


_WIDEST_SCALE_RATIO = 10
# The work of the Bayesian test grows with the square of the data sets.
_MOST_FOR_PROBABILITIES = 2_000


class DatasetAnalysis:
    """One DatasetTable with one set of options."""

    def __init__(self, table: DatasetTable, options: Options, test: RankTest) -> None:
        self.table, self.options, self.test = table, options, test
        self.metric, self.greater_is_better = table.metric, table.greater_is_better
        standings = Standings(table.scores)
        self._models, self.scores = standings.models, standings.scores
        self.datasets = tuple(table.datasets[i] for i in standings.splits)
        self.sample = Roster(
            (table.names[model] for model in standings.models),
            {
                table.names[model]: f"it has no score on {quoted(self._gaps(model))}"
                for model in standings.failed.tolist()
            },
        )
        self.names, self.position = self.sample.names, self.sample.position
        self.cautions = tuple(self._screening_cautions())
        if len(self.names) < 2 or len(self.datasets) < 2:
            raise ValueError(
                "At least two models need a score on each of at least two data sets.\n"
                + "\n".join(map(str, self.cautions))
            )

        self._merit = self.scores if table.greater_is_better else -self.scores
        self._noise = rounding_noise(np.abs(self.scores), table.eps)
        self._ranks = midranks(-self._merit.T, self._noise.T)
        self._mean_ranks = self._ranks.mean(axis=0)
        self.best = self.ranking[0].name
        self.anchor, self.anchor_role = choose_anchor(
            self.names, self.best, options.reference
        )
        self._layout = PairLayout(self.sample, options.reference)
        self.cautions += (*self._power_cautions(), *self._scale_cautions())
        self.notes = (*table.notes, *self.cautions)

    def _gaps(self, model: int) -> list[str]:
        missing = np.flatnonzero(~np.isfinite(self.table.scores[model]))
        names = (self.table.datasets[i] for i in missing)
        return [name for name in names if name in self.datasets]

    @cached_property
    def pairs(self) -> tuple[DatasetPair, ...]:
        """All pairs in input order, or each model against the reference."""
        return self._tested(self._layout)

    def pair(self, a: str, b: str) -> DatasetPair:
        """Return the test of a against b, whichever way round the family holds it."""
        pair = self.pairs[int(self._layout.places(*self._layout.positions(a, b)))]
        return pair if pair.a == str(a) else _mirrored(pair)

    @cached_property
    def ranking(self) -> tuple[MeanRank, ...]:
        """The models by mean rank, and in input order where that ties."""
        order = np.argsort(self._mean_ranks, kind="stable")
        return tuple(MeanRank(self.names[i], self._mean_ranks.item(i)) for i in order)

    @cached_property
    def contenders(self) -> tuple[str, ...]:
        """The models that the best does not beat, in `pairs` or among all pairs."""
        best, pairs = self.best, self.pairs
        if self.options.reference not in (None, best):
            pairs = *self._tested(PairLayout(self.sample, None)), *pairs
        winners = {frozenset((pair.a, pair.b)): pair.winner for pair in pairs}
        beaten = {m for m in self.names if winners.get(frozenset((m, best))) == best}
        return tuple(model.name for model in self.ranking if model.name not in beaten)

    @cached_property
    def _by_scores(self) -> Ints:
        by_name = self.scores[np.argsort(self.names)]
        return np.lexsort([*by_name, *np.sort(self.scores, axis=0)])

    def _gains(self, a: Ints | int, b: Ints | int) -> tuple[Floats, Floats]:
        """Return a's lead over b on each data set, and the rounding in it."""
        noise = np.maximum(self._noise[a], self._noise[b])
        return without_noise(self._merit[a] - self._merit[b], noise), noise

    def _tested(self, layout: PairLayout) -> tuple[DatasetPair, ...]:
        a, b, (n, k) = layout.a, layout.b, self._ranks.shape

        def signed(some: Ints) -> Floats:
            # Max-t draws a number for each data set. An order that follows from the
            # scores alone keeps the order of the table out of the result.
            return signed_ranks(*self._gains(a[some], b[some]))[:, self._by_scores]

        wins, losses, lead, p_value = np.empty((4, len(a)))
        for some in np.array_split(np.arange(len(a)), math.ceil(len(a) * n / CHUNK)):
            gains, noise = self._gains(a[some], b[some])
            wins[some], losses[some] = (gains > 0).sum(axis=1), (gains < 0).sum(axis=1)
            if self.test == "wilcoxon":
                ranks = signed_ranks(gains, noise)
                lead[some] = ranks.sum(axis=1)
                p_value[some] = wilcoxon_p_values(ranks)
        method = self.options.adjust
        if self.test == "nemenyi":  # Its p-values allow for all the pairs already.
            lead = self._mean_ranks[b] - self._mean_ranks[a]
            p_value, method = nemenyi_p_values(lead, k, n), "none"
        adjust = Adjuster(method, self.options.alpha, JointTests(np.inf, signed))
        claims = claims_of_p_values(p_value, adjust).columns
        own_wins = self.table.own_wins
        if own_wins is not None:
            own_wins = own_wins[np.ix_(self._models, self._models)]
        names = np.array([*self.names, None], dtype=object)
        winners = names[np.where(claims["significant"], np.where(lead > 0, a, b), -1)]
        return tuple(
            DatasetPair(
                a=self.names[i],
                b=self.names[j],
                wins=int(wins[pair]),
                ties=n - int(wins[pair] + losses[pair]),
                losses=int(losses[pair]),
                **{field: column.item(pair) for field, column in claims.items()},
                winner=winners[pair],
                significant_wins=None if own_wins is None else own_wins.item(i, j),
                significant_losses=None if own_wins is None else own_wins.item(j, i),
            )
            for pair, (i, j) in enumerate(zip(a.tolist(), b.tolist(), strict=True))
        )

    def probabilities(
        self, a: str, b: str, rope: float, seed: int | None
    ) -> Probabilities:
        """Return the chances that a is better than, as good as or worse than b."""
        i, j = self.position(a), self.position(b)
        if len(self.datasets) > _MOST_FOR_PROBABILITIES:
            raise ValueError(
                f"probabilities takes at most {_MOST_FOR_PROBABILITIES:,} data sets, "
                f"and there are {len(self.datasets):,}. Read pair(a, b) instead."
            )
        # The draws are always for the earlier model minus the later one, so that
        # swapping a and b swaps the chances exactly.
        gains, noise = self._gains(min(i, j), max(i, j))
        rope, seed = check_tolerance("rope", rope), check_seed(seed)
        chances = signed_rank_posterior(gains, noise, rope, seed)
        return Probabilities(*chances[:: -1 if i < j else 1])

    @cached_property
    def critical_difference(self) -> float | None:
        """The gap in mean rank at which Nemenyi's test rejects. Wilcoxon's has none."""
        if self.test != "nemenyi":
            return None
        return critical_difference(
            len(self.names), len(self.datasets), self.options.alpha
        )

    @cached_property
    def friedman(self) -> Friedman:
        """The test of whether any of the models differ."""
        return friedman_test(self._ranks)

    @property
    def is_best(self) -> Bools:
        """Where a model has the best score, with a row per model."""
        return np.asarray(self._ranks == self._ranks.min(axis=1, keepdims=True)).T

    @cached_property
    def versus_anchor(self) -> dict[str, DatasetPair]:
        """Every other model's test against the anchor, in the order of the ranking."""
        rivals = (model.name for model in self.ranking if model.name != self.anchor)
        return {name: self.pair(name, self.anchor) for name in rivals}

    def leading(self, most: int) -> list[MeanRank]:
        """Return the best `most` models, with the anchor always among them."""
        return leading(self.ranking, self.anchor, most)

    def _screening_cautions(self) -> Iterator[Note]:
        if dropped := [
            name for name in self.table.datasets if name not in self.datasets
        ]:
            finding = (
                f"No model had a score on {quoted(dropped)}, which the tests leave out."
            )
            yield Note("caution", finding, "Check those results.")
        for note in self.sample.failure_cautions():
            remedy = (
                "To keep such a model, leave out those data sets, or give it the "
                "worst score there."
            )
            yield note._replace(advice=f"{note.advice}\n{remedy}")

    def _power_cautions(self) -> Iterator[Note]:
        k, n, alpha = len(self.names), len(self.datasets), self.options.alpha
        if self.test == "nemenyi":
            needed = math.floor((critical_difference(k, 1, alpha) / (k - 1)) ** 2) + 1
        else:
            # At best one model wins everywhere, and p is 2 / 2**n before adjustment.
            is_strict = self.options.adjust in ("holm", "bonferroni")
            n_tests = len(self._layout.a) if is_strict else 1
            needed = math.floor(math.log2(2 * n_tests / alpha)) + 1
        if n < needed:
            yield Note(
                "caution",
                f"With only {count(n, 'data set')}, no pair can differ significantly, "
                "whatever the scores.",
                f"It takes at least {needed} data sets, or fewer comparisons, as with "
                "reference=.",
            )

    def _scale_cautions(self) -> Iterator[Note]:
        metric, sizes = self.table.metric, np.median(np.abs(self.scores), axis=0)
        is_share = self.scores.min() >= 0 and (
            sizes.max() <= 1
            or (direction_of_name(metric) is True and sizes.max() <= 100)
        )
        if self.test != "wilcoxon" or (is_share and not is_in_target_units(metric)):
            return
        if self.scores.max() > 0 and direction_of_name(metric) is True:
            sizes = np.maximum(sizes, 1)  # An R2 near 0 is not on a smaller scale.
        sizes = sizes[sizes > 0]
        if sizes.size and sizes.max() > _WIDEST_SCALE_RATIO * sizes.min():
            yield Note(
                "caution",
                f"The scale of {metric} differs widely between the data sets, from "
                f"{sizes.min():.3g} to {sizes.max():.3g}, so those with large values "
                "dominate Wilcoxon's test.",
                "Use a metric without units, such as R2, take logarithms, or pass "
                'test="nemenyi".',
            )


def _mirrored(pair: DatasetPair) -> DatasetPair:
    return replace(
        pair,
        a=pair.b,
        b=pair.a,
        wins=pair.losses,
        losses=pair.wins,
        significant_wins=pair.significant_losses,
        significant_losses=pair.significant_wins,
    )
