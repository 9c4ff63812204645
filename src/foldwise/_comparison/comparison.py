"""The result of a comparison: a thin face over its analysis and the reports."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from types import EllipsisType
from typing import TYPE_CHECKING, Any, get_args

from foldwise._comparison.contributions import contributions, periods_of
from foldwise._comparison.derived import (
    as_losses,
    changed_options,
    loss_names,
    recorded_metric,
    with_metric,
    with_subgroups,
    without_subgroups,
)
from foldwise._comparison.formats import comparison_document, read_comparison
from foldwise._comparison.gate import gate_cautions, gate_failures
from foldwise._comparison.predictions import Predictions, frame_of_rows
from foldwise._display import canvas
from foldwise._display.cells import Page, Table
from foldwise._evaluation.held_out import HeldOut
from foldwise._records.public import Interval, Pair, Plan, Probabilities, RankedModel
from foldwise._report import frames, methods, plots, printout, prose, tables
from foldwise._report.base import Ranked
from foldwise._search import report
from foldwise._search.candidates import Labels, labels_of
from foldwise._search.choice import Complexity, Optimism, optimism_of, simplest
from foldwise._search.effects import effects_of
from foldwise._subgroups.breakdown import (
    Breakdown,
    about_subgroups,
    subgroups_in_a_paper,
)
from foldwise._subgroups.family import subgroups_of, subgroups_on_other_margins
from foldwise._subgroups.levels import with_levels
from foldwise._two_way.analysis_of_variance import AnovaResult, anova_of_comparison
from foldwise._two_way.tukey_hsd import TukeyResult, tukey_of_comparison
from foldwise._utils import documents
from foldwise._utils.checks import check_choice
from foldwise._utils.immutable import FrozenDict, picklable
from foldwise._utils.messages import Note, quoted, warn, warn_of
from foldwise._utils.typing import (
    Adjustment,
    Alternative,
    Data,
    Floats,
    Ints,
    Margin,
    PlotKind,
)
from foldwise._verdict.analysis import Analysis
from foldwise._verdict.pairs import Pairs
from foldwise._verdict.planning import plan_of
from foldwise._verdict.verdict import Verdict, verdict_of, verdicts_by_metric

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Comparison(Ranked[Analysis]):
    """Models scored on the same splits or test set, and what the test says of them.

    The ``compare_*`` functions and `load` make one; the constructor is not public. It
    is immutable, and holds no fitted models. It may hold their predictions and the
    target, but those never enter a saved file or a pickle. Print it for a table and a
    verdict. Its tables are "ranking", "pairs", "scores" and "metrics", and for a
    search also "searches".

    Notes
    -----
    A difference is always the raw a minus b; ``neg_*`` scores are never flipped. The
    words best, winner, better and worse follow `greater_is_better`.

    The printout, the tables, the plots and the gate all show the tests of `pairs`. The
    exceptions are a search and a race without a reference, whose reports test each
    model against the best alone.

    Examples
    --------
    >>> from foldwise import compare_scores
    >>> scores = {
    ...     "forest": [0.91, 0.93, 0.90, 0.94, 0.92, 0.93],
    ...     "linear": [0.90, 0.93, 0.91, 0.92, 0.91, 0.92],
    ...     "stump": [0.80, 0.84, 0.82, 0.83, 0.80, 0.83],
    ... }
    >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
    >>> result.best, result.contenders
    ('forest', ('forest', 'linear'))
    """

    _FORMAT = "foldwise.comparison"
    _KINDS = (*Ranked._KINDS, "metrics", "searches")
    _held: HeldOut | None = None

    def _predictions_for(self, purpose: str) -> HeldOut:
        if self._held is None:
            raise ValueError(
                f"{purpose} needs the predictions, and this result has none: "
                f"{self._analysis.table.why_unkept}"
            )
        return self._held

    def _document(self) -> documents.Document:
        analysis = self._analysis
        saved = comparison_document(analysis.table, analysis.metric, analysis.options)
        return saved | {"method": self.method}

    @staticmethod
    def _analyse(document: documents.Document) -> Analysis:
        return Analysis(*read_comparison(document))

    def __getstate__(self) -> dict[str, Any]:
        # The document names no private class, so those are free to change. It holds
        # only the repr of some parameters, so the real ones go beside it.
        params = self._analysis.table.candidate_params
        return {
            "document": self._document(),
            "params": params and list(map(picklable, params)),
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        table, options, metric = read_comparison(state["document"])
        table = replace(table, candidate_params=state["params"])
        object.__setattr__(self, "_analysis", Analysis(table, options, metric))

    @cached_property
    def _verdict(self) -> Verdict:
        return verdict_of(self._analysis)

    @cached_property
    def _verdicts(self) -> list[Verdict]:
        return verdicts_by_metric(self._analysis, self._verdict)

    def _page(self) -> Page:
        has_other_gates = any(v.options.margin for v in self._verdicts[1:])
        if self._verdict.is_search and not has_other_gates:
            return report.page(self._verdicts, self._labels)
        return printout.page(self._verdicts, self._about_subgroups)

    @cached_property
    def _labels(self) -> Labels:
        return labels_of(self._analysis)

    @cached_property
    def _breakdowns(self) -> list[Breakdown]:
        """The subgroups on the judged metric, and on any other that has a margin."""
        if self.subgroups is None:
            return []
        return [self.subgroups, *subgroups_on_other_margins(self._verdicts)]

    @property
    def _about_subgroups(self) -> list[str]:
        breakdowns = self._breakdowns
        return about_subgroups(self._analysis, breakdowns) if breakdowns else []

    def _table(self, kind: str) -> Table:
        if kind == "ranking":
            shown = report.parameter_columns(self._verdict.findings, self._labels)
            return tables.ranking(self._verdict, shown)
        if kind == "searches":
            return report.searches_table(self._verdict, self._labels)
        if kind == "metrics":
            return tables.metrics(self._verdicts)
        if kind == "pairs":
            return tables.pairs(self._verdict, self.pairs)
        return tables.scores(self._verdict, self._columns(kind))

    def _columns(self, kind: str) -> Mapping[str, Any]:
        if kind == "ranking":
            return frames.ranking_columns(self._verdict)
        if kind == "searches":
            return report.searches_frame(self._verdict, self._labels)
        if kind == "metrics":
            return frames.metric_columns(self._verdicts)
        if kind == "pairs":
            return self._analysis.pair_tests.columns
        return frames.score_columns(self._verdict)

    @property
    def notes(self) -> tuple[str, ...]:
        """Every caution from making, reading and judging the scores, on any metric."""
        return tuple(map(str, tables.notes_of(self._verdicts)))

    @property
    def metrics(self) -> tuple[str, ...]:
        """All recorded metrics."""
        return tuple(self._analysis.table.metrics)

    @property
    def scores(self) -> Mapping[str, Floats]:
        """Each model's score on each tested split, for `metric`.

        A stopped model has fewer, and on one test set each model has one. With
        ``pooled=True``, a split's score is the pooled one plus the split's influence.
        """
        return FrozenDict(self._analysis.scores_by_model)

    @property
    def method(self) -> str:
        """The name of the test.

        On splits it is "corrected" or "by-row". On one test set it is "mcnemar",
        "delong", "paired-t", "delta", "diebold-mariano" or "bootstrap".
        """
        return self._analysis.inference.description.name

    @property
    def stopped(self) -> Mapping[str, int]:
        """The number of splits of each model that a race stopped. It is no verdict."""
        return self._analysis.sample.stopped

    @property
    def n_train(self) -> Ints | None:
        """The training rows of each split, or None if they are not known."""
        return self._analysis.sample.design.n_train

    @property
    def n_test(self) -> Ints | None:
        """The test rows of each split, or None if only the ratio is known."""
        return self._analysis.sample.design.n_test

    @property
    def r_bar(self) -> float:
        """The mean of ``n_test / n_train``, which sizes the correction, or 0."""
        return self._analysis.sample.design.r_bar

    @property
    def alternative(self) -> Alternative:
        """The alternative hypothesis of `pairs`, about the raw a minus b."""
        return self._analysis.options.alternative

    @property
    def margin(self) -> float | None:
        """The difference in `metric` that is too small to matter, if one was given."""
        return self._analysis.options.margin

    @property
    def ranking(self) -> tuple[RankedModel, ...]:
        """A record per model, best mean first, and stopped models last."""
        return self._analysis.ranking

    @property
    def pairs(self) -> Pairs:
        """All pairs in input order (up to 2,000 models), or each minus `reference`."""
        return Pairs(self._analysis.pair_tests.columns)

    @cached_property
    def subgroups(self) -> Breakdown | None:
        """The differences within the levels of ``by``, or None without it."""
        return subgroups_of(self._verdict) if self._analysis.scored.subgroups else None

    def pair(self, a: str, b: str) -> Pair:
        """Return the test of model `a` minus model `b`.

        Parameters
        ----------
        a, b : str
            Two models that are a pair in `pairs`, in either order. The other order
            mirrors the signs and the interval, and keeps the p-values.

        Returns
        -------
        Pair
            The difference, its interval and its p-values.
        """
        return self._analysis.pair_tests.pair(a, b)

    def interval(self, name: str) -> Interval:
        """Return one model's own score, with its interval.

        It needs scores per row, which `compare_estimators` records by default. To
        compare two models use `pair`, since their own intervals may overlap though they
        differ.

        Parameters
        ----------
        name : str
            The model.

        Returns
        -------
        Interval
            ``estimate``, ``std_error``, ``ci_low`` and ``ci_high``.
        """
        return self._analysis.interval(name)

    def plan(
        self, a: str, b: str, *, difference: float | None = None, power: float = 0.8
    ) -> Plan:
        """Return the difference that these data can reveal, and the rows for another.

        The plan is for the judged metric. It assumes that the models stay as they are,
        and differ from row to row as they do here. It plans for a test at the level of
        the intervals that the printout shows.

        Parameters
        ----------
        a, b : str
            Any two tested models.
        difference : float, optional
            The true difference, a minus b, to plan for. By default it is the observed
            one, which is itself uncertain. With a margin, it may be 0.
        power : float, default=0.8
            The chance of finding it.

        Returns
        -------
        Plan
            The differences that can be detected, and the rows that it would take.
        """
        return plan_of(self._analysis, (str(a), str(b)), difference, power)

    def assert_noninferior(self, name: str) -> None:
        """Raise an error unless a model is shown to be within its margins.

        This is a release gate: `name` must be non-inferior or equivalent to the
        `reference` on every metric that has a margin, and inferior in no subgroup. A
        pass comes with a warning if a single margin left other metrics unjudged.

        Parameters
        ----------
        name : str
            The model.

        Raises
        ------
        AssertionError
            If the model is inferior, on all the rows or in a subgroup, or if there is
            too little data to tell on all the rows.
        ValueError
            If the comparison has no margin or no reference, or if the direction of
            its scores was only assumed.
        """
        if problems := gate_failures(self._analysis, self._breakdowns, str(name)):
            raise AssertionError(
                f"{name!r} is not shown to be non-inferior to {self.reference!r}: "
                f"{'; '.join(problems)}.\n\n{self}"
            )
        warn_of(gate_cautions(self._analysis))

    def optimism(self) -> Optimism:
        """Estimate how much of the best score comes from having picked it.

        The best of many scores is partly luck. This simulates that choice under the
        noise that the scores show, and needs no new fit. It is an estimate: for a
        figure to publish, nest the search in cross-validation, or use new test rows. On
        splits, the noise is that of the corrected t-test, whatever the `method`.

        Returns
        -------
        Optimism
            ``observed``, ``optimism`` and ``corrected``.
        """
        return optimism_of(self._analysis)

    def effects(self) -> Breakdown:
        """Compare the values of each parameter of a search, averaged over the others.

        A number that was drawn at random is put into about four ranges. A parameter
        that only some candidates have is compared among those. The test is that of
        `method`.

        Returns
        -------
        Breakdown
            Each value against its parameter's best. ``varies`` says which parameters
            matter, and ``notes`` where to widen the grid.

        Raises
        ------
        ValueError
            If the models are not the candidates of a search.

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> from foldwise import RaceSearchCV
        >>> grid = {"alpha": [0.1, 10], "tol": [1e-4, 1e-3]}
        >>> search = RaceSearchCV(Ridge(), grid).fit(*load_diabetes(return_X_y=True))
        >>> [key for key, p in search.comparison_.effects().varies.items() if p < 0.05]
        ['alpha']
        """
        return effects_of(self._verdict)[0]

    def probabilities(self, a: str, b: str, *, rope: float = 0.0) -> Probabilities:
        """Return the chances that `a` is better than, as good as or worse than `b`.

        This is the Bayesian correlated t-test of Benavoli, Corani, Demšar and Zaffalon
        (JMLR 18, 2017), with the tails of the test behind the verdicts. It is not
        adjusted for other pairs.

        Parameters
        ----------
        a, b : str
            Any two tested models.
        rope : float, default=0.0
            Differences from ``-rope`` to ``rope`` count as practically equivalent.

        Returns
        -------
        Probabilities
            ``better``, ``equivalent`` and ``worse``.
        """
        return self._analysis.probabilities(a, b, rope)

    def anova(self) -> AnovaResult:
        """Return `two_way_anova` of the scores, corrected with the fold sizes.

        It does not use the variance of the rows, and says so where the verdicts do.
        """
        return anova_of_comparison(self._analysis)

    def tukey(self) -> TukeyResult:
        """Return `paired_tukey_hsd` of the scores, corrected with the fold sizes.

        If the pairs' variances are too unequal to pool, as for near-copies, each pair
        gets its own, as in Games and Howell's test.
        The variance of the rows counts as it does in `pairs`.
        """
        return tukey_of_comparison(self._analysis)

    def simplest(self, complexity: Complexity, *, margin: float) -> str:
        """Return the least complex model that is shown to be close to the best.

        A model qualifies when the one-sided ``1 - alpha`` upper bound on its loss to
        the best is at most `margin`. So noisy scores favour the best model, where the
        rule "not significantly worse" would favour a bad one. Each bound is for one
        model alone, whereas the verdicts of a ``margin`` allow for all the models.

        Parameters
        ----------
        complexity : str, callable or dict
            The name of a searched parameter (a value of None counts as unlimited), a
            function of ``candidate_params``, a dict of model name to number, or
            "fit_time". Lower is simpler, and ties go to the better mean.
        margin : float
            The loss that you would accept, in the metric's units.

        Returns
        -------
        str
            The model's name. The best model always qualifies.
        """
        return simplest(self._analysis, complexity, margin, self.alpha)

    def predictions(self, method: str = "predict") -> Predictions:
        """Return each model's predictions for the rows that it was tested on.

        Parameters
        ----------
        method : {"predict", "predict_proba", "decision_function"}, default="predict"
            The models' method, as in ``cross_val_predict``. Predictions that were given
            to `compare_predictions` come back as they were.

        Returns
        -------
        Predictions
            The predictions by model, with each one's truth, row and split.
        """
        return Predictions(self._predictions_for("predictions()"), method)

    def row_differences(self, a: str, b: str) -> "pd.DataFrame":
        """Return how much each tested row adds to the difference of `a` minus `b`.

        Parameters
        ----------
        a, b : str
            Any two tested models.

        Returns
        -------
        pandas.DataFrame
            A line for each tested row, indexed as ``X`` or ``y`` is. It holds the truth
            "y", each model's mean prediction or most frequent label, and the row's
            "contribution". The largest contributions in size come first. The
            predictions are those that the metric read, such as decision values.

        Notes
        -----
        The contributions sum to the difference. For a mean over rows, such as the
        squared error, each is the row's own part of that mean. For any other metric it
        is an approximation, from the row's influence. A row that more splits tested
        counts for more.

        Examples
        --------
        >>> from foldwise import compare_predictions
        >>> prices = {"new": [1, 2, 3, 9], "old": [2, 2, 3, 5]}
        >>> result = compare_predictions(
        ...     prices, [1, 2, 4, 9], scoring="neg_mean_absolute_error"
        ... )
        >>> result.row_differences("new", "old").head(2)
           y  new  old  contribution
        3  9  9.0  5.0          1.00
        0  1  1.0  2.0          0.25
        """
        held = self._predictions_for("row_differences()")
        pair = str(a), str(b)
        return frame_of_rows(held, pair, contributions(held, self._analysis, pair))

    def for_metric(self, name: Any) -> "Comparison":
        """Return the same models judged on another metric. Nothing is refitted.

        Parameters
        ----------
        name : str or scorer
            One of `metrics`. If the result has its predictions, it may also be any name
            that scikit-learn knows, or a ``make_scorer`` object. Such a metric gets the
            metadata that it requests, and by default the weights of the first one. A
            dict of margins is kept. A single margin is in the old metric's units, so it
            is dropped. A one-sided test still asks whether the same model is better.
        """
        analysis, held = self._analysis, self._held
        if (key := recorded_metric(analysis.table, name)) is None:
            purpose = f"name is not one of {quoted(self.metrics, 10)}. Any other metric"
            held = self._predictions_for(purpose)
            table, key, held = with_metric(analysis.table, held, name)
            analysis = Analysis(table, analysis.options, analysis.metric)
        result = judge(analysis.on_metric(key), analysis.notes, held)
        shows_losses = held is not None and held.shows_losses
        is_negated = analysis.table.metrics[key].is_negated
        return result.as_loss() if shows_losses and is_negated else result

    def as_loss(self) -> "Comparison":
        """Return the same result with negated scores shown as positive losses.

        Names lose their ``neg_``, lower becomes better, and differences change sign
        along with a one-sided `alternative`. No p-value or verdict changes.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [-54.0, -55.5, -53.1], "stump": [-61.0, -64.0, -59.5]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="neg_RMSE")
        >>> loss = result.as_loss()
        >>> loss.metric, round(loss.ranking[0].mean, 1)
        ('RMSE', 54.2)
        """
        analysis, held = self._analysis, self._held
        flipped = as_losses(analysis)
        if held is not None:
            held = held.as_losses(loss_names(analysis.table))
        return judge(flipped, flipped.cautions, held)

    def with_options(
        self,
        *,
        reference: str | EllipsisType | None = ...,
        alpha: float | EllipsisType = ...,
        alternative: Alternative | EllipsisType = ...,
        adjust: Adjustment | EllipsisType = ...,
        method: str | EllipsisType = ...,
        margin: Margin | EllipsisType = ...,
        by: Data = ...,
    ) -> "Comparison":
        """Return the same scores tested with other options. Nothing is refitted.

        Parameters
        ----------
        reference, alpha, alternative, adjust, method, margin : optional
            As in `compare_estimators`. An option that is left out keeps its value;
            ``reference=None`` returns to all pairs. ``method="by-row"`` needs scores
            per row, which `compare_estimators` records by default.
        by : array-like, data frame or dict, optional
            The variables for `subgroups`, with an entry for each row of the data. They
            replace any earlier ones, and None removes those. They need predictions.
        """
        options = changed_options(
            self._analysis,
            reference=reference,
            alpha=alpha,
            alternative=alternative,
            adjust=adjust,
            method=method,
            margin=margin,
        )
        table, held = self._analysis.table, self._held
        if by is None:
            table = without_subgroups(table)
            held = held and with_levels(held, None)
        elif by is not ...:
            held = with_levels(self._predictions_for("by"), by)
            table = with_subgroups(table, held)
        return judge(Analysis(table, options, self.metric), self._analysis.notes, held)

    def summary(self) -> str:
        """Return plain sentences for a methods and results section.

        They say which steps are foldwise's own, and so rest on simulation alone.
        """
        verdict, breakdowns = self._verdicts[0], self._breakdowns
        unpublished = ["the estimate of optimism"] if verdict.is_search else []
        if breakdowns and verdict.design.has_splits:
            unpublished.append("the tests of subgroups on splits")
        of_subgroups = (subgroups_in_a_paper(verdict, each) for each in breakdowns)
        return methods.sentences(
            prose.summary(verdict, methods.sentences(*of_subgroups), unpublished),
            report.summary(verdict, self._labels) if verdict.is_search else "",
            *prose.other_margins(self._verdicts),
            *self._about_subgroups,
            prose.other_metrics(self._verdicts),
        )

    def plot(
        self,
        kind: PlotKind = "differences",
        ax: "Axes | None" = None,
        *,
        pair: tuple[str, str] | None = None,
        rope: float = 0.0,
        caption: bool = True,
    ) -> "Axes":
        """Draw the comparison with matplotlib, for up to 30 of its models.

        Parameters
        ----------
        kind : str, default="differences"
            - "differences": the printout's differences, intervals and verdicts.
            - "means": each model's own score, with any interval.
            - "scores": the scores, joined by split. On one test set it is "means".
            - "matrix": the grid of `pairs`.
            - "metrics": the differences on every metric, in a panel each.
            - "posterior": one pair's posterior density.
            - "rows": the running sum of one pair's `row_differences`, in time order if
              the rows have one, and otherwise by size.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure of a fitting size is made.
        pair : tuple of two str, optional
            For "posterior" and "rows": the models a and b. By default, the leading
            rival and the reference, or else the two best.
        rope : float, default=0.0
            For "posterior": the half-width of the region of practical equivalence.
        caption : bool, default=True
            Whether to state the method below the plot.

        Returns
        -------
        matplotlib.axes.Axes
            The axes, or those of the first panel. The figure is not shown.
        """
        check_choice("kind", kind, get_args(PlotKind))
        verdict = self._verdict
        cautions = methods.sentences(*methods.findings_of(verdict.notes))
        on = canvas.Canvas(ax, caption, cautions)
        if kind == "posterior":
            pair = plots.drawn_pair(verdict, pair)
            return plots.posterior(verdict, pair, rope, on)
        if rope or (pair is not None and kind != "rows"):
            raise ValueError(
                "pair applies to the kinds 'posterior' and 'rows' only, and rope to "
                "'posterior' only."
            )
        if kind == "rows":
            held = self._predictions_for("plot('rows')")
            pair = plots.drawn_pair(verdict, pair)
            by_row = contributions(held, self._analysis, pair)
            periods = periods_of(held, by_row.rows)
            return plots.rows(verdict, pair, by_row.values, periods, on)
        if kind == "metrics":
            return plots.metrics(self._verdicts, on)
        if kind == "matrix":
            return plots.matrix(verdict, on)
        if kind == "scores" and verdict.design.has_splits:
            return plots.scores(verdict, on)
        if kind == "differences":
            return plots.differences(verdict, on)
        return plots.means(verdict, on)


def judge(
    analysis: Analysis, known: tuple[Note, ...] = (), held: HeldOut | None = None
) -> Comparison:
    """Return the result, and raise the cautions that the user has not had yet."""
    sample = analysis.sample
    for note in (note for note in analysis.cautions if note not in known):
        # The errors' messages may quote the data, so only this warning has them.
        messages = sample.messages if note in sample.cautions else ""
        warn(f"{note}\n{messages}".rstrip())
    result = Comparison(analysis)
    object.__setattr__(result, "_held", held)
    return result


def analysis_of(result: Comparison) -> Analysis:
    """Return what is behind a result, for the package's own use."""
    return result._analysis
