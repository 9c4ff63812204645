"""The result of a comparison: a thin face over its analysis and the reports."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NoReturn, get_args

from foldwise._analysis.analysis import Analysis
from foldwise._analysis.pairs import Pairs
from foldwise._analysis.simplest import Complexity, simplest
from foldwise._readers.scores import NamedScores
from foldwise._records import Options, Pair, Probabilities, RankedModel, checked_options
from foldwise._report import frames, prose, tables
from foldwise._report.formats import html, latex, markdown, text
from foldwise._report.plots import comparison as plots
from foldwise._results import storage as _storage
from foldwise._results.anova import AnovaResult, anova
from foldwise._results.tukey import TukeyResult, tukey
from foldwise._score_table import ScoreTable
from foldwise._utils.checks import check_choice
from foldwise._utils.immutable import FrozenDict
from foldwise._utils.typing import (
    Adjustment,
    Alternative,
    Floats,
    Ints,
    PlotKind,
    TableKind,
)
from foldwise._utils.warnings import warn

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


class Comparison:
    """Models scored on the same splits, and what the corrected t-test says of them.

    `compare_estimators`, `compare_scores`, `compare_search` and `load` make one; the
    constructor is not public. It is immutable, pickles, and holds neither the data nor
    fitted models. Print it for a table and a verdict.

    Notes
    -----
    A difference is always the raw a minus b; ``neg_*`` scores are never flipped. The
    words best, winner, better and worse follow `greater_is_better`.

    `contenders` and `pairs` are separate families of tests. The reports give the
    verdict of the pairs when there is a reference or only two models, and that of the
    contenders otherwise.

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

    __slots__ = ("_analysis",)
    _analysis: Analysis

    def __init__(self, analysis: Analysis) -> None:
        object.__setattr__(self, "_analysis", analysis)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(
            "A Comparison is immutable. Use with_options or for_metric."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Judging again is cheap, and leaves the arrays read-only as pickle does not.
        analysis = self._analysis
        return _restore, (analysis.table, analysis.metric, analysis.options)

    def __repr__(self) -> str:
        return text.render(tables.page(self._analysis))

    def _repr_html_(self) -> str:
        return html.render(tables.page(self._analysis))

    @property
    def names(self) -> tuple[str, ...]:
        """The tested models, in input order. Those in `failures` are left out."""
        return self._analysis.sample.names

    @property
    def metric(self) -> str:
        """The metric that is judged."""
        return self._analysis.metric

    @property
    def metrics(self) -> tuple[str, ...]:
        """All recorded metrics."""
        return tuple(self._analysis.table.scores)

    @property
    def greater_is_better(self) -> bool:
        """Whether a higher score is a better one."""
        return self._analysis.table.greater_is_better

    @property
    def scores(self) -> Mapping[str, Floats]:
        """Each model's score on each tested split, for `metric`."""
        return FrozenDict(zip(self.names, self._analysis.sample.scores, strict=True))

    @property
    def n_train(self) -> Ints | None:
        """The training rows of each split, or None if only the ratio is known."""
        return self._analysis.sample.design.n_train

    @property
    def n_test(self) -> Ints | None:
        """The test rows of each split, or None if only the ratio is known."""
        return self._analysis.sample.design.n_test

    @property
    def r_bar(self) -> float:
        """The mean of ``n_test / n_train``, which sets the size of the correction."""
        return self._analysis.sample.design.r_bar

    @property
    def reference(self) -> str | None:
        """The model that `pairs` sets the others against, or None for all pairs."""
        return self._analysis.options.reference

    @property
    def alpha(self) -> float:
        """The significance level."""
        return self._analysis.options.alpha

    @property
    def alternative(self) -> Alternative:
        """The alternative hypothesis of `pairs`, about the raw a minus b."""
        return self._analysis.options.alternative

    @property
    def adjust(self) -> Adjustment:
        """How the p-values of `pairs` are adjusted for each other."""
        return self._analysis.options.adjust

    @property
    def ranking(self) -> tuple[RankedModel, ...]:
        """A record per model, best mean first."""
        return self._analysis.ranking

    @property
    def best(self) -> str:
        """The model with the best mean, whether or not its lead is significant."""
        return self.ranking[0].name

    @property
    def contenders(self) -> tuple[str, ...]:
        """The models that cannot be ruled out as the best, best mean first."""
        return tuple(m.name for m in self.ranking if m.p_vs_best >= self.alpha)

    @property
    def pairs(self) -> Pairs:
        """All pairs in input order (up to 2,000 models), or each minus `reference`."""
        return self._analysis.pair_tests.pairs

    @property
    def failures(self) -> Mapping[str, str]:
        """The error of each model that lacks a score on some tested split."""
        return self._analysis.sample.failures

    @property
    def notes(self) -> tuple[str, ...]:
        """Every caution from running and judging the comparison."""
        return self._analysis.notes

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

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> pair = result.pair("stump", "forest")
        >>> round(pair.difference, 3), pair.winner
        (-0.1, 'forest')
        """
        return self._analysis.pair_tests.pair(a, b)

    def probabilities(self, a: str, b: str, *, rope: float = 0.0) -> Probabilities:
        """Return the chances that `a` is better than, as good as or worse than `b`.

        This is the Bayesian correlated t-test of Benavoli, Corani, Demšar and Zaffalon
        (JMLR 18, 2017). It is not adjusted for other pairs.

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

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> round(result.probabilities("forest", "stump", rope=0.1).better, 2)
        0.5
        """
        return self._analysis.probabilities(a, b, rope)

    def anova(self) -> AnovaResult:
        """Return `two_way_anova` of the scores, corrected with the fold sizes.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> round(result.anova().models.p_value, 3)
        0.006
        """
        return anova(self._named_scores(), self.r_bar, self.alpha)

    def tukey(self) -> TukeyResult:
        """Return `paired_tukey_hsd` of the scores, corrected with the fold sizes.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> result.tukey().p_values[0].round(3)
        array([1.   , 0.006])
        """
        return tukey(self._named_scores(), self.r_bar, self.alpha)

    def _named_scores(self) -> NamedScores:
        sample = self._analysis.sample
        return NamedScores(sample.names, sample.scores, sample.eps)

    def simplest(self, complexity: Complexity, *, margin: float) -> str:
        """Return the least complex model that is shown to be close to the best.

        A model qualifies when the one-sided ``1 - alpha`` upper bound on its loss to
        the best is at most `margin`. So noisy scores favour the best model, where the
        rule "not significantly worse" would favour a bad one.

        Parameters
        ----------
        complexity : str, callable or dict
            The name of a searched parameter (a value of None counts as unlimited), a
            function of ``candidate_params``, or a dict of model name to number. Lower
            is simpler, and ties go to the better mean.
        margin : float
            The loss that you would accept, in the metric's units.

        Returns
        -------
        str
            The model's name. The best model always qualifies.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> result.simplest({"stump": 1, "forest": 2}, margin=0.02)
        'forest'
        """
        return simplest(
            self._analysis.sample, self.ranking, complexity, margin, self.alpha
        )

    def for_metric(self, name: str) -> "Comparison":
        """Return the same run judged on another metric. Nothing is refitted.

        Parameters
        ----------
        name : str
            One of `metrics`.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> result.for_metric("accuracy").best
        'forest'
        """
        check_choice("name", name, self.metrics)
        return judge(self._analysis.table, name, self._analysis.options, self.notes)

    def with_options(
        self,
        *,
        reference: str | EllipsisType | None = ...,
        alpha: float | EllipsisType = ...,
        alternative: Alternative | EllipsisType = ...,
        adjust: Adjustment | EllipsisType = ...,
    ) -> "Comparison":
        """Return the same scores tested with other options. Nothing is refitted.

        Parameters
        ----------
        reference, alpha, alternative, adjust : optional
            As in `compare_estimators`. An option that is left out keeps its value;
            ``reference=None`` returns to all pairs.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> result.contenders, result.with_options(alpha=0.001).contenders
        (('forest',), ('forest', 'stump'))
        """
        table = self._analysis.table
        options = checked_options(
            table.names,
            self.reference if reference is ... else reference,
            self.alpha if alpha is ... else alpha,
            self.alternative if alternative is ... else alternative,
            self.adjust if adjust is ... else adjust,
        )
        return judge(table, self.metric, options, self.notes)

    def summary(self) -> str:
        """Return plain sentences for a methods and results section.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> print(result.summary())
        We compared 2 models on accuracy (higher is better) over the same 3 splits ...
        """
        return prose.summary(self._analysis)

    def to_frame(self, kind: TableKind = "ranking") -> "pd.DataFrame":
        """Return a tidy pandas frame, at full precision.

        Parameters
        ----------
        kind : {"ranking", "pairs", "scores"}, default="ranking"
            A row per `RankedModel`, per `Pair`, or per model and split.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> list(result.to_frame("scores").columns)
        ['name', 'split', 'n_train', 'n_test', 'score']
        """
        return frames.frame(self._analysis, kind)

    def to_markdown(self, kind: TableKind = "ranking") -> str:
        """Return a Markdown table with a caption.

        Parameters
        ----------
        kind : {"ranking", "pairs", "scores"}, default="ranking"
            The printout's table with all its rows, the pairs, or every score.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> print(result.to_markdown())
        | model | mean | std | difference | 95% interval | p | verdict |
        ...
        """
        return markdown.render(tables.export(self._analysis, kind))

    def to_latex(self, kind: TableKind = "ranking") -> str:
        r"""Return a LaTeX table with a caption. It needs the booktabs package.

        Parameters
        ----------
        kind : {"ranking", "pairs", "scores"}, default="ranking"
            The printout's table with all its rows, the pairs, or every score.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> print(result.to_latex("pairs"))
        \begin{table}
        ...
        \end{table}
        """
        return latex.render(tables.export(self._analysis, kind))

    def plot(
        self,
        kind: PlotKind = "differences",
        ax: "Axes | None" = None,
        *,
        pair: tuple[str, str] | None = None,
        rope: float = 0.0,
    ) -> "Axes":
        """Draw the comparison with matplotlib, for up to 30 of its models.

        Parameters
        ----------
        kind : {"differences", "scores", "matrix", "posterior"}, default="differences"
            The printout's differences, intervals and verdicts; the scores, joined by
            split; the adjusted p-values of `pairs`; or one pair's posterior density.
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default a new figure of a fitting size is made.
        pair : tuple of two str, optional
            For "posterior": the models a and b. By default, the leading rival and the
            reference, or else the two best.
        rope : float, default=0.0
            For "posterior": the half-width of the region of practical equivalence.

        Returns
        -------
        matplotlib.axes.Axes
            The axes. The figure is not shown.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> ax = result.plot()
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['forest', 'stump']
        """
        check_choice("kind", kind, get_args(PlotKind))
        if kind == "posterior":
            if pair is not None and (isinstance(pair, str) or len(pair) != 2):
                raise ValueError(f"pair must be two model names, (a, b); got {pair!r}.")
            return plots.posterior(self._analysis, ax, pair, rope)
        if pair is not None or rope:
            raise ValueError("pair and rope apply to kind='posterior' only.")
        draw = {
            "differences": plots.differences,
            "scores": plots.scores,
            "matrix": plots.matrix,
        }
        return draw[kind](self._analysis, ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to one JSON file, atomically.

        Parameters
        ----------
        path : str or path-like
            The file. One that exists is replaced. Candidate parameters that JSON
            cannot hold are stored as their repr.

        Examples
        --------
        >>> from foldwise import compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> result.save("comparison.json")
        """
        _storage.save(self._analysis, Path(path).expanduser())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Comparison":
        """Read a file that `save` wrote. No code in the file is run.

        Parameters
        ----------
        path : str or path-like
            The file.

        Raises
        ------
        ValueError
            If the file is damaged, is something else, or has a newer format.

        Examples
        --------
        >>> from foldwise import Comparison, compare_scores
        >>> scores = {"forest": [0.91, 0.95, 0.93], "stump": [0.80, 0.86, 0.83]}
        >>> result = compare_scores(scores, n_train=400, n_test=100, metric="accuracy")
        >>> result.save("comparison.json")
        >>> Comparison.load("comparison.json").ranking == result.ranking
        True
        """
        return cls(_storage.load(Path(path).expanduser()))


def judge(
    table: ScoreTable, metric: str, options: Options, known: tuple[str, ...] = ()
) -> Comparison:
    """Test the table, and raise the cautions that the user has not had yet."""
    analysis = Analysis(table, metric, options)
    for caution in analysis.cautions:
        if caution not in known:
            warn(caution)
    return Comparison(analysis)


def _restore(table: ScoreTable, metric: str, options: Options) -> Comparison:
    return Comparison(Analysis(table, metric, options))
