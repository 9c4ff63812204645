"""One ScoreTable, judged on one metric with one set of options."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from foldwise._analysis import planning
from foldwise._analysis.pairs import PairTests
from foldwise._analysis.ranking import rank
from foldwise._analysis.screening import Sample
from foldwise._methods import inference_for, second_opinion
from foldwise._notes import Note, constant_difference
from foldwise._options import Options
from foldwise._records import Interval, Plan, Probabilities
from foldwise._score_table import ScoreTable
from foldwise._stats.differences import Posterior
from foldwise._utils.checks import check_tolerance
from foldwise._utils.typing import Ints
from foldwise._utils.wording import quoted

# With this many splits, winning this share of them is no chance. A mean lead of this
# many times the median lead shows that a few splits are extreme.
_FEWEST_SPLITS_TO_COUNT, _NEARLY_ALL, _SKEWED = 20, 0.9, 1.5


class Analysis:
    """The ranking is found at once, and all else on demand."""

    def __init__(self, table: ScoreTable, metric: str, options: Options) -> None:
        self.table = table
        self.metric = metric
        self.options = options = options.on_metric(metric, table.metrics)
        recorded = table.metrics[metric]
        self.sample = Sample(table, metric, options.reference)
        self.standings = self.sample.standings
        self.label = recorded.label or metric  # The metric's name for a reader.
        self.greater_is_better = recorded.greater_is_better
        self.inference = inference_for(
            self.standings, self.sample.design, recorded.from_rows, options.method
        )
        self.ranking = rank(table, self.standings, self.inference, options.alpha)

    @cached_property
    def check(self) -> "Analysis | None":
        """The analysis by the test that must confirm each claim, if there is one."""
        found = second_opinion(self.table, self.metric, self.options)
        return None if found is None else Analysis(*found)

    @cached_property
    def has_all_rows(self) -> bool:
        """Whether the test is the by-row test, and knows every pair's variance."""
        found = self.table.metrics[self.metric].from_rows
        if found is None or self.inference.description.name != "by-row":
            return False
        found = found.of_models(self.standings.models)
        return bool(np.isfinite(found.variances).all() and found.df.all())

    @property
    def with_check(self) -> list["Analysis"]:
        """The analyses that must all make a claim for it to stand."""
        return [self] if self.check is None else [self, self.check]

    @cached_property
    def cautions(self) -> tuple[Note, ...]:
        """What this analysis finds doubtful, beyond the notes of the table."""
        found = *self._constant_differences(), *self._margins_without_variance()
        return *self.sample.cautions, *found, *self._swayed_by_few_splits()

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """All the notes that hold for this metric, and for its test or its check."""
        notes = (
            *self.table.notes,
            *self.table.metrics[self.metric].notes,
            *self.cautions,
        )
        tests = [each.inference.description.name for each in self.with_check]
        return tuple(note for note in notes if any(map(note.holds_for, tests)))

    @property
    def options_in_force(self) -> Options:
        """The options as applied.

        Holm's method replaces max-t after a race, since a stopped model has too few
        splits to estimate its correlation with the others.
        """
        if self.sample.stopped and self.options.adjust == "max-t":
            return replace(self.options, adjust="holm")
        return self.options

    @property
    def reports_pairs(self) -> bool:
        """Whether the verdict is that of the pairs, and not of the contenders."""
        return self.options.reference is not None or len(self.ranking) == 2

    @cached_property
    def pair_tests(self) -> PairTests:
        """The pairwise tests."""
        check = self.check.pair_tests if self.check else None
        return PairTests(self.sample, self.inference, self.options_in_force, check)

    @cached_property
    def contenders(self) -> tuple[str, ...]:
        """The models that are not shown to be worse than the best."""
        spared = set(self.check.contenders if self.check else ())
        return tuple(
            model.name
            for model in self.ranking
            if model.p_vs_best >= self.options.alpha
            or self.sample.sign * model.gap > 0
            or model.name in spared
        )

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """Each finished model's own interval, if the test gives one."""
        sample = self.sample
        finished = np.flatnonzero(self.standings.is_finished)
        if (own := self.inference.own(finished)) is None:
            return self.check.intervals if self.check else {}
        columns = (
            own.mean,
            own.std_error,
            *own.interval(self.options.alpha, "two-sided"),
        )
        return {
            sample.names[model]: Interval(*numbers)
            for model, numbers in zip(
                finished, np.transpose(columns).tolist(), strict=True
            )
        }

    def interval(self, name: str) -> Interval:
        """Return one model's own interval, or explain why it has none."""
        name = self.sample.names[self.sample.position(name)]
        if not self.intervals:
            raise ValueError(
                "The corrected t-test gives no interval for one model's own score: the "
                "splits hide much of its variance. Compare the estimators with "
                'method="by-row".'
            )
        if name not in self.intervals:
            raise ValueError(
                f"{name!r} was stopped after {self.sample.stopped[name]} splits, too "
                "few for an interval of its own. Compare it with race=False."
            )
        return self.intervals[name]

    def plan(self, a: str, b: str, difference: float | None, power: float) -> Plan:
        """Return what the verdict's test can find between two models.

        If a second test must confirm the claims, the plan is that of the weaker test.
        """
        plans = (each._plan(a, b, difference, power) for each in self.with_check)
        return max(plans, key=lambda plan: plan.detectable)

    def _plan(self, a: str, b: str, difference: float | None, power: float) -> Plan:
        options, level = self.options, self.options.alpha
        if not self.reports_pairs or options.adjust != "none":
            level /= len(self.ranking) - 1
        is_two_sided = not self.reports_pairs or options.alternative == "two-sided"
        return planning.plan(
            self.sample,
            self.inference,
            (self.sample.position(a), self.sample.position(b)),
            level / 2 if is_two_sided else level,
            difference,
            power,
            options.margin,
            level,
        )

    def on_metric(self, metric: str) -> "Analysis":
        """Return the analysis of another metric. A single margin is dropped."""
        if metric == self.metric:
            return self
        return Analysis(self.table, metric, replace(self.options, margin=None))

    def posterior(self, a: str, b: str) -> Posterior:
        """Return the posterior of the mean of a minus b."""
        i, j = self.sample.position(a), self.sample.position(b)
        test = self.inference.differences(np.array([i]), np.array([j]))
        return Posterior(test, self.standings.noise(i, j).item())

    def probabilities(self, a: str, b: str, rope: float) -> Probabilities:
        """Return the chances that a is better than, as good as or worse than b."""
        masses = self.posterior(a, b).masses(check_tolerance("rope", rope))
        return Probabilities(*masses[:: -self.sample.sign])

    def _likely_pairs(self) -> tuple[Ints, Ints]:
        """Return the pairs to check for a lack of variance, without listing all."""
        sample, everyone = self.sample, np.arange(len(self.ranking))
        searches = [
            (everyone, np.full_like(everyone, sample.position(name)))
            for name in (self.ranking[0].name, self.options.reference)
            if name is not None
        ]
        if self.options.reference is None and not sample.stopped:
            # Two models whose difference never varies have equal coordinates. They
            # are therefore neighbours when sorted along any direction.
            points = self.inference.coordinates
            order = np.argsort(points @ np.cos(np.arange(points.shape[1])))
            searches.append((order[:-1], order[1:]))
        a, b = np.hstack(searches)
        return a[a != b], b[a != b]

    def _both(self, a: int, b: int) -> str:
        return quoted(self.sample.names[i] for i in sorted((a, b)))

    def _constant_differences(self) -> list[Note]:
        a, b = self._likely_pairs()
        found = np.flatnonzero(self.inference.differences(a, b).is_constant)
        unit = "split" if self.sample.design.has_splits else "row"
        return [constant_difference(self._both(a[i], b[i]), unit) for i in found[:1]]

    def _swayed_by_few_splits(self) -> list[Note]:
        """Return a caution if a model loses nearly every split, and is not worse."""
        standings, order = self.standings, self.standings.order
        if len(standings.splits) < _FEWEST_SPLITS_TO_COUNT:
            return []
        leads = standings.sign * (standings.scores[order[0]] - standings.scores[order])
        n_won, p_values = (leads > 0).sum(axis=1), [m.p_vs_best for m in self.ranking]
        is_skewed = leads.mean(axis=1) > _SKEWED * np.median(leads, axis=1)
        is_swayed = (n_won >= _NEARLY_ALL * leads.shape[1]) & is_skewed
        is_swayed &= np.greater_equal(p_values, self.options.alpha)
        return [
            Note(
                "caution",
                f"{self.ranking[0].name!r} beats {self.ranking[i].name!r} on "
                f"{n_won[i]} of {leads.shape[1]} splits, but a few splits with extreme "
                "scores decide the test.",
                "A metric that extreme values sway less may settle it. For numbers "
                "such as prices, try the absolute error or the log scale.",
            )
            for i in np.flatnonzero(is_swayed)[:1]
        ]

    def _margins_without_variance(self) -> list[Note]:
        if self.options.margin is None:
            return []
        a, b = self._likely_pairs()
        tests = self.inference.differences(a, b)
        is_certain = (tests.mean == 0) & np.isinf(tests.statistic(self.options.margin))
        return [
            Note(
                "caution",
                f"{self._both(a[i], b[i])} have the same scores throughout, so the "
                "tests with the margin see no variance and overstate their certainty.",
                "Unless they are one model, they may disagree on other data.",
            )
            for i in np.flatnonzero(is_certain)[:1]
        ]
