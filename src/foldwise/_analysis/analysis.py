"""One ScoreTable, judged on one metric with one set of options."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from foldwise._analysis.pairs import PairTests
from foldwise._analysis.ranking import rank
from foldwise._analysis.screening import screen, usable
from foldwise._analysis.verdict import (
    Verdict,
    verdict_from_contenders,
    verdict_from_pairs,
)
from foldwise._records import Options, Probabilities
from foldwise._score_table import ScoreTable
from foldwise._stats.posterior import Posterior
from foldwise._utils.checks import check_tolerance
from foldwise._utils.wording import constant_difference


class Analysis:
    """What is linear in the number of models is found at once, the rest on demand."""

    def __init__(self, table: ScoreTable, metric: str, options: Options) -> None:
        self.table = table
        self.metric = metric
        self.options = options
        self.sample = screen(table, metric, options.reference)
        self.ranking = rank(table, metric, self.sample, options.alpha)
        self.cautions = (*self.sample.cautions, *self._constant_differences())
        self.notes = (*table.notes, *self.cautions)

    @cached_property
    def pair_tests(self) -> PairTests:
        """The pairwise tests."""
        return PairTests(self.sample, self.options)

    @cached_property
    def verdict(self) -> Verdict:
        """The findings for the reports."""
        if self.options.reference is not None or len(self.ranking) == 2:
            return verdict_from_pairs(self.ranking, self.pair_tests)
        return verdict_from_contenders(self.ranking, self.options.alpha)

    def means(self, metric: str, names: Iterable[str]) -> list[float]:
        """Return these models' means on any metric, or NaN where they fail on it."""
        scores = self.table.scores[metric]
        is_kept, is_complete = usable(scores)
        rows = (self.sample.rows[self.sample.position(name)] for name in names)
        return [
            float(scores[row, is_kept].mean()) if is_complete[row] else np.nan
            for row in rows
        ]

    def posterior(self, a: str, b: str) -> Posterior:
        """Return the posterior of the mean of a minus b."""
        i, j = self.sample.position(a), self.sample.position(b)
        test = self.sample.differences(i, j)
        noise = self.sample.noise(i, j).item()
        return Posterior(test.mean.item(), test.std_error.item(), test.df, noise)

    def probabilities(self, a: str, b: str, rope: float) -> Probabilities:
        """Return the chances that a is better than, as good as or worse than b."""
        below, within, above = self.posterior(a, b).masses(
            check_tolerance("rope", rope)
        )
        if self.sample.sign > 0:
            return Probabilities(above, within, below)
        return Probabilities(below, within, above)

    def _constant_differences(self) -> list[str]:
        """Look for a tested pair whose difference never varies, short of trying all."""
        sample, everyone = self.sample, np.arange(len(self.ranking))
        searches = [
            (everyone, np.full_like(everyone, sample.position(name)))
            for name in (self.ranking[0].name, self.options.reference)
            if name is not None
        ]
        if self.options.reference is None:
            # Such models have equal centred scores, so any projection ties them.
            centred = sample.scores - sample.scores.mean(axis=1, keepdims=True)
            order = np.argsort(centred @ np.cos(np.arange(centred.shape[1])))
            searches.append((order[:-1], order[1:]))
        for a, b in searches:
            if (found := np.flatnonzero(sample.differences(a, b).is_constant)).size:
                first, second = (
                    sample.names[i] for i in sorted((a[found[0]], b[found[0]]))
                )
                return [constant_difference(f"{first!r} and {second!r}")]
        return []
