"""Fitting each model only for as long as more splits can change the answer.

Fits go out in waves that are wide enough for the workers. The rule is then applied
split by split, and a fit beyond a model's stop is ignored. So who stops, and when,
follows from the scores alone.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from foldwise._evaluation.cross_validation import CrossValidation
from foldwise._evaluation.influences import MetricRows
from foldwise._records.score_table import Standings, until_stopped
from foldwise._stats.arithmetic import precision, ratio_or_limit, sample_std
from foldwise._stats.corrected import paired_moments, variance_factor
from foldwise._stats.few_units import AtTheNull
from foldwise._stats.inference import Differences, critical_value, with_df
from foldwise._utils.typing import Bools, Floats, Ints

# The corrected t-test needs three splits to judge by, and the test rows need two.
FIRST_LOOK, FIRST_LOOK_BY_ROW = 3, 2

# A model is tested after every split. Dividing alpha by at least this much allows for
# the repeated testing.
_LEAST_DIVISOR = 50
# A race of this many models or fewer stops only the clearly worse ones. Fitting the
# others on every split costs little, and gives them narrower intervals.
_MOST_RUN_TO_THE_END = 5
# The chance that a mean moves further than a race allows for. The rows tell a spread
# better than a few scores do, so a race by row can take the larger risk. It was chosen
# on the four grids of the benchmark, where 0.3 began to lose the best candidate.
_DRIFT_LEVEL, _DRIFT_LEVEL_BY_ROW = 0.05, 0.2


class Gaps(NamedTuple):
    """How far each model is behind an anchor, on the splits so far.

    `spread` is the standard deviation of a gap on one split, and a mean may still
    move by `reach` of its standard deviations.
    """

    tests: Differences
    spread: Floats
    reach: float

    @classmethod
    def corrected(cls, scores: Floats, anchor: int, r_bar: float, eps: float) -> Self:
        """Return the gaps by the corrected t-test."""
        everyone, m = np.arange(len(scores)), scores.shape[1]
        gap, spread = paired_moments(
            scores, np.full_like(everyone, anchor), everyone, eps
        )
        std_error = spread * np.sqrt(variance_factor(m, r_bar))
        reach = critical_value(m - 1, _DRIFT_LEVEL, "two-sided")
        return cls(Differences(gap, std_error, m - 1), spread, reach)

    def by_row(self, tests: Differences, of_one_split: Floats) -> "Gaps":
        """Return the gaps with the by-row tests, and no less spread than the rows'."""
        reach = critical_value(np.inf, _DRIFT_LEVEL_BY_ROW, "two-sided")
        return Gaps(tests, np.maximum(self.spread, np.sqrt(of_one_split)), reach)


def lowest_expected(scores: Floats) -> float:
    """Return the lower end of the prediction interval for one more split's score."""
    m = len(scores)
    reach = critical_value(m - 1, _DRIFT_LEVEL, "two-sided") * np.sqrt(1 + 1 / m)
    return float(scores.mean() - reach * sample_std(scores[None]).item())


@dataclass(frozen=True)
class StoppingRule:
    """The rule for a race of `n_models` over `n_splits`, in which higher is better."""

    n_models: int
    n_splits: int
    r_bar: float
    alpha: float
    margin: float | None = None

    def stops(
        self,
        scores: Floats,
        behind: Callable[[int], Gaps],
        reference: int | None,
        needs_margin: Bools,
    ) -> tuple[int, Bools]:
        """Return the leader, and which models stop, given the scores so far.

        Those in `needs_margin` go on while they may yet be shown within the margin.
        """
        leader, m = int(np.argmax(scores.mean(axis=1))), scores.shape[1]
        gaps = behind(leader)
        is_copy = (gaps.tests.mean == 0) & (gaps.spread == 0)
        cannot_lead = (gaps.tests.mean > self._drift(gaps, m)) | is_copy
        stops = cannot_lead & self._is_settled(gaps, m)
        if reference is not None:
            gaps = behind(reference)
            stops &= self._is_settled(gaps, m)
            stops[reference] = False
        if self.margin is not None:
            may_qualify = gaps.tests.mean - self._drift(gaps, m) < self.margin
            stops &= ~(needs_margin & may_qualify)
        stops[leader] = False
        return leader, stops

    def is_in_doubt(self, tests: Differences, m: int, unseen: float) -> Bools:
        """Tell which wins over `m` splits could be undone by losses that they lacked.

        One such loss lowers a split's score by `unseen`. If such losses truly cancel a
        gap g, their count is about Poisson, and g has the variance g * unseen / m. A
        win is in doubt unless it is significant against that variance too.
        """
        critical = critical_value(np.inf, self._strict_level, "two-sided")
        is_claimed = (tests.mean > 0) & (tests.p_value("greater") < self.alpha)
        return np.asarray(is_claimed & (tests.mean < critical**2 * unseen / m))

    @property
    def _strict_level(self) -> float:
        return self.alpha / max(self.n_models - 1, _LEAST_DIVISOR)

    def _drift(self, gaps: Gaps, m: int) -> Floats:
        """Return how far each mean gap may still move."""
        return np.asarray(gaps.reach * np.sqrt(1 / m - 1 / self.n_splits) * gaps.spread)

    def _is_settled(self, gaps: Gaps, m: int) -> Bools:
        """Tell where a gap is significant already, or unlikely to be by the end."""
        tests, n_rivals = gaps.tests, max(self.n_models - 1, 1)
        level = self._strict_level
        # A coarse metric can give the same gap a few times by chance, which proves
        # nothing. Each further split at least halves that chance.
        is_trusted = (tests.std_error > 0) | (0.5**m < level)
        is_clear: Bools = is_trusted & (tests.p_value("two-sided") < level)
        if self.n_models <= _MOST_RUN_TO_THE_END:
            return is_clear
        critical = critical_value(self.n_splits - 1, self.alpha / n_rivals, "two-sided")
        final_error = np.sqrt(variance_factor(self.n_splits, self.r_bar)) * gaps.spread
        return np.asarray(is_clear | (np.abs(tests.mean) <= critical * final_error))


# All pairs in a block are computed, so it is small if few of them are needed.
_MOST_BESIDE_AN_ANCHOR = 16

# With this many fits per worker in a wave, little time is lost waiting for the last.
_FITS_PER_WORKER = 6
_SPLITS_PER_STEP = 30


@dataclass(frozen=True)
class Race:
    """A choice of fits for `CrossValidation.run`.

    Attributes
    ----------
    metric
        The metric to race on. By default, the first.
    reference
        The position of a model that is never stopped.
    margin
        A model goes on while it may yet be shown to be within this of the anchor.
    costs
        Each model's complexity. If given, only models that are simpler than
        the leader go on for the margin's sake.
    """

    alpha: float = 0.05
    metric: str | None = None
    reference: int | None = None
    margin: float | None = None
    costs: Floats | None = None

    def __call__(self, validation: CrossValidation) -> Ints:
        """Race, and return the number of splits that each model got."""
        failed_after: dict[int, int] = {}
        while True:
            heat = _Heat(self, validation, failed_after)
            if heat.race():
                return heat.with_second_chances()


class _Heat:
    """One pass over the splits.

    If a model fails after others were stopped for trailing it, the pass is void. The
    next leaves that model out, and repeats no fit.
    """

    def __init__(
        self, race: Race, validation: CrossValidation, failed_after: dict[int, int]
    ) -> None:
        self._race = race
        self._validation = validation
        self._failed_after = failed_after
        self._dispatcher, self._results = validation.dispatcher, validation.results
        k, self._n_splits = self._results.is_done.shape
        self._rule = StoppingRule(
            k, self._n_splits, validation.design.r_bar, race.alpha, race.margin
        )
        self._n_tried = np.array(
            [failed_after.get(i, self._n_splits) for i in range(k)]
        )
        self._live = np.array(
            [i for i in range(k) if i not in failed_after], dtype=np.intp
        )
        self._stopped: list[int] = []
        self._past_leaders: set[int] = set()
        self._defined: list[int] = []
        self._by_row = (
            validation.design.prefers_rows and validation.design.horizon is None
        )
        self._first_look = FIRST_LOOK_BY_ROW if self._by_row else FIRST_LOOK

    def race(self) -> bool:
        """Fit the models until they stop, and tell whether the pass counts."""
        for split in range(self._n_splits):
            self._fit_from(split)
            has_score = self._has_score(self._live, split)
            if not has_score.any() and not self._suits_a_stopped_model(split):
                continue
            failed = self._live[~has_score].tolist()
            self._failed_after |= dict.fromkeys(failed, split + 1)
            if self._past_leaders.intersection(failed):
                return False
            self._retire(~has_score, split)
            self._defined.append(split)
            if self._is_time_to_look() and split + 1 < self._n_splits:
                self._look(split)
        return True

    def _is_time_to_look(self) -> bool:
        # A look reads all the splits so far, so in a long race the looks get rarer.
        m = len(self._defined)
        return m >= self._first_look and m % (1 + m // _SPLITS_PER_STEP) == 0

    def with_second_chances(self) -> Ints:
        """Resume the stopped models that later splits favour. Return all their splits.

        Such a model was ahead of the eventual winner when it trailed an early leader,
        or it lost to a model whose worst losses came later.
        """
        n_tried, eps = self._n_tried, precision(self._results.is_single)
        while True:
            scores = until_stopped(self._scores, n_tried)
            standings = Standings(scores, n_tried, eps=eps)
            ahead = [
                (models, self._n_splits)
                for models in (standings.stopped_ahead(), self._early_wins(standings))
            ]
            resumed = [
                each for each in (*ahead, *self._in_doubt(standings)) if len(each[0])
            ]
            if not resumed:
                return n_tried
            for models, end in resumed:
                self._dispatcher.fit(models.tolist(), range(end))
                n_tried[models] = np.maximum(n_tried[models], end)

    def _early_wins(self, standings: Standings) -> Ints:
        """Return the stopped models that beat the reference on the splits they had.

        Nothing is known of their own worst losses, so only more splits can confirm it.
        """
        reference, winners = self._race.reference, list[int]()
        if (
            self._counts_successes
            or reference is None
            or reference not in standings.models
        ):
            return np.array(winners, dtype=np.intp)
        for m, models in _stopped_together(standings, reference):
            if behind := self._test(models, standings.splits[:m]):
                is_ahead = behind(0).tests.p_value("less") < self._race.alpha
                winners += models[is_ahead].tolist()
        return np.array(winners, dtype=np.intp)

    @property
    def _counts_successes(self) -> bool:
        """Whether the metric is a share, whose test allows for the worst row."""
        metric = self._validation.metrics.get(self._metric)
        return bool(metric and metric.is_hit_rate)

    def _in_doubt(self, standings: Standings) -> Iterator[tuple[Ints, int]]:
        """Yield beaten models, with the splits that reach their rival's worst loss."""
        if self._counts_successes or not standings.is_finished.any():
            return
        finished = standings.models[standings.is_finished].tolist()
        best, splits = int(standings.models[standings.order[0]]), standings.splits
        for anchor in set(finished).intersection({best, self._race.reference}):
            for m, models in _stopped_together(standings, anchor):
                unseen, place = self._worst_loss(anchor, splits, m)
                if unseen > 0 and (behind := self._test(models, splits[:m])):
                    is_in_doubt = self._rule.is_in_doubt(behind(0).tests, m, unseen)
                    yield models[is_in_doubt], int(splits[place]) + 1

    def _worst_loss(self, model: int, splits: Ints, m: int) -> tuple[float, int]:
        """Return how far a model later falls below its first `m` splits, and where.

        With scores per row, that is what its worst row takes from a split's score.
        """
        scores, store = self._scores[model, splits], self._results.rows[self._metric]
        if not store.is_exact[model, splits].all():
            place = m + int(scores[m:].argmin())
            return lowest_expected(scores[:m]) - scores[place], place
        lowest = scores + [store.influence(model, split).min() for split in splits]
        # Many splits may test a bad row, so take the first that is half as bad.
        excess = lowest[:m].min() - lowest
        place = int(np.argmax(excess >= excess.max() / 2))
        return excess.max() / len(store.influence(model, splits[place])), place

    @property
    def _metric(self) -> str:
        names, wanted = self._results.scores, str(self._race.metric)
        return wanted if wanted in names else next(iter(names), wanted)

    @property
    def _scores(self) -> Floats:
        return self._results.scores_of(self._metric)

    def _has_score(self, models: Ints | list[int], split: int) -> Bools:
        return np.asarray(np.isfinite(self._scores[models, split]))

    def _suits_a_stopped_model(self, split: int) -> bool:
        """Tell whether a stopped model can score a split that the running ones cannot.

        If so, the running models have failed. If not, the split is dropped.
        """
        self._dispatcher.fit(self._stopped, range(split, split + 1))
        return bool(self._has_score(self._stopped, split).any())

    def _fit_from(self, split: int) -> None:
        dispatcher, live = self._dispatcher, self._live.tolist()
        if self._results.is_done[live, split].all():
            return
        width = max(1, self._first_look - split)
        if len(live) == 1:
            width = self._n_splits
        elif dispatcher.n_workers > 1:
            width = max(
                width,
                math.ceil(dispatcher.n_workers / dispatcher.n_groups(live)),
                math.ceil(_FITS_PER_WORKER * dispatcher.n_workers / len(live)),
            )
        end = min(split + width, self._n_splits)
        dispatcher.fit(live, range(split, end), len(live) * (self._n_splits - end))

    def _retire(self, leaves: Bools, split: int) -> None:
        self._n_tried[self._live[leaves]] = split + 1
        self._live = self._live[~leaves]

    def _look(self, split: int) -> None:
        race, live = self._race, self._live
        if len(live) < 2:
            return
        scores = self._scores[live][:, self._defined]
        needs_margin = np.ones(len(live), dtype=bool)
        if race.costs is not None:
            costs = race.costs[live]
            needs_margin = costs < costs[np.argmax(scores.mean(axis=1))]
        places = {model: place for place, model in enumerate(live.tolist())}
        reference = places.get(race.reference)
        if (behind := self._test(live, np.array(self._defined))) is None:
            return
        leader, stops = self._rule.stops(scores, behind, reference, needs_margin)
        if stops.any():
            self._past_leaders.add(int(live[leader]))
            self._stopped += live[stops].tolist()
            self._retire(stops, split)

    def _test(self, models: Ints, splits: Ints) -> Callable[[int], Gaps] | None:
        """Return the test of some models against one of them, if the splits allow it.

        It is the by-row test if all their scores per row are exact.
        """
        rows, cells = self._validation.rows(self._metric), np.ix_(models, splits)
        r_bar, eps = self._rule.r_bar, precision(self._results.is_single)
        if self._by_row and rows.store.is_exact[cells].all():
            return partial(_gaps_by_row, rows, self._scores, models, splits, eps)
        if len(splits) < FIRST_LOOK:
            return None
        return partial(Gaps.corrected, self._scores[cells], r_bar=r_bar, eps=eps)


def _stopped_together(standings: Standings, anchor: int) -> Iterator[tuple[int, Ints]]:
    """Yield each number of splits at a stop, with the anchor and the models stopped."""
    for m in np.unique(standings.n_scores[~standings.is_finished]).tolist():
        yield m, np.r_[anchor, standings.models[standings.n_scores == m]]


def _gaps_by_row(
    rows: MetricRows,
    scores: Floats,
    models: Ints,
    splits: Ints,
    eps: float,
    anchor: int,
) -> Gaps:
    """Return how far the models are behind the one at place `anchor` among them."""
    r_bar = rows.splits.design.ratios[splits].mean()
    observed = Gaps.corrected(scores[np.ix_(models, splits)], anchor, r_bar, eps)
    blocks = []
    for block in _blocks_with(rows, models[anchor], models):
        spread, of_one_split, _ = rows.spread(scores, block, splits, splits)
        matrices = spread.variances, spread.df, of_one_split, *(spread.terms or ())
        blocks.append([matrix[0, 1:] for matrix in matrices])
    variances, df, of_one_split, slope, jump = np.hstack(blocks)
    # A variance that overflowed is unknown, and stops no model.
    df = np.where(np.isfinite(variances), df, 0)
    tests = with_df(observed.tests.mean, np.sqrt(variances), df, (-np.inf, np.inf))
    tests = AtTheNull(**vars(tests), slope=slope, jump=jump)
    return observed.by_row(tests, of_one_split)


def effective_units(
    rows: MetricRows, scores: Floats, models: Ints, splits: Ints, anchor: int
) -> Floats:
    """Return how many units, in effect, carry each difference from `anchor`."""
    counts = []
    for block in _blocks_with(rows, anchor, models):
        totals = rows.totals(scores, block, splits)
        gaps = totals.units.totals(totals.parts[1:] - totals.parts[0])
        squares = ratio_or_limit(gaps, np.abs(gaps).max(axis=1, keepdims=True)) ** 2
        counts.append(
            ratio_or_limit(squares.sum(axis=1) ** 2, (squares**2).sum(axis=1))
        )
    return np.concatenate(counts)


def _blocks_with(rows: MetricRows, anchor: int, models: Ints) -> Iterator[Ints]:
    """Yield the anchor followed by a few of the models, until all were yielded."""
    size = min(rows.block_size, _MOST_BESIDE_AN_ANCHOR)
    for start in range(0, len(models), size):
        yield np.r_[anchor, models[start : start + size]]
