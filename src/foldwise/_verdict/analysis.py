"""One ScoreTable, judged on one metric with one set of options."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from foldwise._records.arguments import MOST_MODELS_FOR_ALL_PAIRS, OPPOSITE, Options
from foldwise._records.public import Interval, Probabilities, RankedModel
from foldwise._records.score_table import Design, ScoreTable, Standings
from foldwise._stats.arithmetic import sample_std
from foldwise._stats.by_row import ByRow
from foldwise._stats.corrected import CorrectedT
from foldwise._stats.evidence import RowVariances
from foldwise._stats.inference import Inference, Posterior, WidenedInference, least_df
from foldwise._stats.paired_rows import DeLong, McNemar, PairedRows, describe_row_test
from foldwise._utils.checks import check_tolerance
from foldwise._utils.immutable import Parameters
from foldwise._utils.messages import (
    Note,
    advice_on_extremes,
    constant_difference,
    quoted,
)
from foldwise._utils.metric_names import is_share
from foldwise._utils.typing import Floats, Ints, Method
from foldwise._verdict.pairs import PairColumns, PairTests, Sample


def inference_for(
    standings: Standings,
    design: Design,
    from_rows: RowVariances | None,
    method: Method,
    in_time: RowVariances | None = None,
) -> Inference:
    """Return the test of these scores. `in_time` is for a test set that has dates."""
    if not design.has_splits:
        assert from_rows is not None
        named = _on_one_test_set(standings, design, from_rows)
        if in_time is None:
            return named
        dated = replace(design, horizon="auto")
        return WidenedInference(named, _on_one_test_set(standings, dated, in_time))
    scores, eps = standings.scores, standings.eps
    corrected = CorrectedT(scores, design.ratios, eps)
    if from_rows is None and method == "by-row":
        raise ValueError(
            "The by-row test needs a score for each row, and these were recorded per "
            'split. Pass method="by-row" to compare_estimators or compare_search.'
        )
    if from_rows is None or method == "corrected":
        return corrected
    from_rows = from_rows.of_models(standings.models)
    is_forward = design.horizon is not None
    by_row = ByRow(scores, design.ratios, from_rows, eps, is_forward)
    if method == "by-row" or design.prefers_rows:
        return by_row
    return WidenedInference(corrected, by_row)


def _on_one_test_set(
    standings: Standings, design: Design, from_rows: RowVariances
) -> Inference:
    from_rows = from_rows.of_models(standings.models)
    is_adaptive = design.horizon == "auto"
    by_group = design.n_groups is not None
    description = describe_row_test(
        from_rows.test, least_df(from_rows.df), by_group, is_adaptive
    )
    if from_rows.test == "mcnemar":
        return McNemar(standings.means, from_rows, design.size or 0, description)
    is_published = from_rows.test == "delong" and np.isinf(from_rows.df).all()
    kind = DeLong if is_published else PairedRows
    return kind(standings.means, from_rows, standings.eps, description)


# With this many splits, winning this share of them is no chance. A mean lead of this
# many times the median lead shows that a few splits are extreme.
_FEWEST_SPLITS_TO_COUNT, _NEARLY_ALL, _SKEWED = 20, 0.9, 1.5


class Analysis:
    """One metric of a table, by default its first, judged with some options.

    The test is chosen at once, and all else is worked out on demand.
    """

    def __init__(
        self, table: ScoreTable, options: Options, metric: str | None = None
    ) -> None:
        self.table = table
        self.metric = metric = next(iter(table.metrics)) if metric is None else metric
        if options.margins is not None:
            margins = {table.key_of(name): m for name, m in options.margins.items()}
            if len(margins) < len(options.margins):
                raise ValueError(
                    "margin has two entries for one metric, among "
                    f"{quoted(options.margins)}. Keep one of them."
                )
            options = replace(options, margins=margins)
        labels = list(map(table.label_of, table.metrics))
        self.options = options = options.on_metric(metric, table.metrics, labels)
        self.scored = scored = table.metrics[metric]
        self.sample = Sample(table, metric, options.reference)
        self.standings = self.sample.standings
        self.label = table.label_of(metric)
        self.greater_is_better = scored.greater_is_better
        self.inference = inference_for(
            self.standings,
            self.sample.design,
            scored.from_rows,
            options.method,
            scored.in_time.from_rows if scored.in_time else None,
        )
        self.best = self.sample.names[self.standings.order[0]]

    @property
    def uses_rows(self) -> bool:
        """Whether the rows take part in the test, alone or by widening it."""
        test = self.inference.description
        return test.name != "corrected" or test.widened_by is not None

    @cached_property
    def has_all_rows(self) -> bool:
        """Whether the test is the by-row test, and knows every pair's variance."""
        from_rows = self.scored.from_rows
        if from_rows is None or self.inference.description.name != "by-row":
            return False
        from_rows = from_rows.of_models(self.standings.models)
        return bool(np.isfinite(from_rows.variances).all() and from_rows.df.all())

    @cached_property
    def cautions(self) -> tuple[Note, ...]:
        """What this analysis finds doubtful, beyond the notes of the table."""
        of_variance = *self._constant_differences(), *self._margins_without_variance()
        return *self.sample.cautions, *of_variance, *self._swayed_by_few_splits()

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """All the notes that hold for this metric and for its test."""
        notes = *self.table.notes, *self.scored.notes, *self.cautions
        test = "by-row" if self.uses_rows else "corrected"
        return tuple(note for note in notes if note.holds_for(test))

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
        k, is_search = len(self.sample.names), self.table.candidate_params is not None
        if self.options.reference is not None or k == 2:
            return True
        return not (is_search or self.sample.stopped or k > MOST_MODELS_FOR_ALL_PAIRS)

    @cached_property
    def pair_tests(self) -> PairTests:
        """The pairwise tests."""
        return PairTests(self.sample, self.inference, self.options_in_force)

    def family(self, anchor: str) -> PairTests:
        """Return the tests behind a verdict that sets every model against `anchor`."""
        return self.pair_tests if self.reports_pairs else self._contest(anchor)

    def _contest(self, anchor: str) -> PairTests:
        """Return the tests against a model that was picked from these same scores.

        Any of k - 1 rivals could have been picked, so Bonferroni's method applies.
        """
        options = replace(
            self.options, reference=anchor, alternative="two-sided", adjust="bonferroni"
        )
        return PairTests(self.sample, self.inference, options)

    @cached_property
    def _gaps(self) -> PairColumns:
        """The test of each other model against the best, in the order of ranking."""
        best, rivals = self.standings.order[:1], self.standings.order[1:]
        gaps = self._contest(self.best).between(rivals, best)
        if self.reports_pairs:
            # Reuse the pairs' results, so that the ranking agrees with the verdict. A
            # one-sided pair is reused only if significant, as it tests one direction.
            places = np.flatnonzero(self.pair_tests.layout.includes(rivals, best))
            paired = self.pair_tests.between(rivals[places], best)
            is_answer = paired["significant"] | (
                self.options.alternative == "two-sided"
            )
            for key in ("ci_low", "ci_high", "p_adjusted", "winner"):
                gaps[key][places[is_answer]] = paired[key][is_answer]
        return gaps

    @property
    def scores_by_model(self) -> dict[str, Floats]:
        """Each model's scores on the splits that it was tested on."""
        rows = zip(self.standings.scores, self.standings.n_scores, strict=True)
        return dict(zip(self.sample.names, (row[:n] for row, n in rows), strict=True))

    @cached_property
    def ranking(self) -> tuple[RankedModel, ...]:
        """A record per model, best first."""
        table, standings = self.table, self.standings
        of_best = {"difference": 0, "ci_low": 0, "ci_high": 0, "p_adjusted": 1}
        gaps = np.transpose(
            [np.r_[first, self._gaps[k]] for k, first in of_best.items()]
        )
        stds = sample_std(standings.scores) if table.design.has_splits else None
        times, params = table.fit_time, table.candidate_params

        def record(i: int, gap: list[float]) -> RankedModel:
            model = standings.models[i]
            time = math.nan if times is None else float(times[model])
            difference, low, high, p_value = gap
            return RankedModel(
                name=table.names[model],
                mean=standings.means.item(i),
                std=None if stds is None else stds.item(i),
                gap=difference,
                gap_low=low,
                gap_high=high,
                p_vs_best=p_value,
                fit_time=time if math.isfinite(time) else None,
                candidate_params=None if params is None else Parameters(params[model]),
            )

        return tuple(map(record, standings.order.tolist(), gaps.tolist()))

    @cached_property
    def contenders(self) -> tuple[str, ...]:
        """The models that are not shown to be worse than the best."""
        return self.best, *self._gaps["a"][self._gaps["winner"] != self.best]

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """Each finished model's own interval, if the test gives one."""
        sample = self.sample
        finished = np.flatnonzero(self.standings.is_finished)
        if (tests := self.inference.own_scores(finished)) is None:
            return {}
        ends = tests.interval(self.options.alpha, "two-sided")
        rows = np.transpose([tests.mean, tests.std_error, *ends]).tolist()
        names = (sample.names[model] for model in finished)
        return {name: Interval(*row) for name, row in zip(names, rows, strict=True)}

    def interval(self, name: str) -> Interval:
        """Return one model's own interval, or explain why it has none."""
        name = self.sample.names[self.sample.position(name)]
        if not self.intervals:
            raise ValueError(
                "The corrected t-test gives no interval for one model's own score: the "
                "splits hide much of its variance. It takes a score for each row, "
                "which compare_estimators records by default for the usual metrics."
            )
        if name not in self.intervals:
            raise ValueError(
                f"{name!r} was stopped after {self.sample.stopped[name]} splits, too "
                "few for an interval of its own. Compare it with race=False."
            )
        return self.intervals[name]

    def on_metric(self, metric: str) -> "Analysis":
        """Return the analysis of another metric. A single margin is dropped."""
        if metric == self.metric:
            return self
        options = replace(self.options, margin=None)
        if self.table.metrics[metric].greater_is_better != self.greater_is_better:
            # A one-sided test goes on asking whether the same model is better.
            options = replace(options, alternative=OPPOSITE[options.alternative])
        if options.method == "by-row" and self.table.metrics[metric].from_rows is None:
            options = replace(options, method="auto")
        return Analysis(self.table, options, metric)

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
        sample, everyone = self.sample, np.arange(len(self.sample.names))
        searches = [
            (everyone, np.full_like(everyone, sample.position(name)))
            for name in (self.best, self.options.reference)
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
        constant = np.flatnonzero(self.inference.differences(a, b).is_constant)
        unit = "split" if self.sample.design.has_splits else "row"
        return [constant_difference(self._both(a[i], b[i]), unit) for i in constant[:1]]

    def _swayed_by_few_splits(self) -> list[Note]:
        """Return a caution if a model loses nearly every split, and is not worse."""
        standings, order = self.standings, self.standings.order
        if len(standings.splits) < _FEWEST_SPLITS_TO_COUNT:
            return []
        leads = standings.sign * (standings.scores[order[0]] - standings.scores[order])
        n_won = (leads > 0).sum(axis=1)
        is_skewed = leads.mean(axis=1) > _SKEWED * np.median(leads, axis=1)
        is_swayed = (n_won >= _NEARLY_ALL * leads.shape[1]) & is_skewed
        advice = 'plot("scores") shows the scores of the splits.'
        if not is_share(self.label):
            advice += f" {advice_on_extremes(self.label)}"
        return [
            Note(
                "caution",
                f"{self.best!r} beats {name!r} on {n_won[i]} of {leads.shape[1]} "
                f"splits, but its lead in {self.label} is far larger on some splits "
                "than on most, which weakens the test.",
                advice,
            )
            for i in np.flatnonzero(is_swayed)
            if (name := self.sample.names[order[i]]) in self.contenders
        ][:1]

    def _margins_without_variance(self) -> list[Note]:
        if self.options.margin is None:
            return []
        a, b = self._likely_pairs()
        tests = self.inference.differences(a, b)
        p_values = tests.for_margins.p_value("two-sided", self.options.margin)
        is_certain = (tests.mean == 0) & (tests.std_error == 0) & (p_values == 0)
        return [
            Note(
                "caution",
                f"{self._both(a[i], b[i])} have the same scores throughout, so the "
                "tests with the margin see no variance and overstate their certainty.",
                "Unless they are one model, they may disagree on other data.",
            )
            for i in np.flatnonzero(is_certain)[:1]
        ]
