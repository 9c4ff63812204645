"""The records that a comparison returns."""

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from foldwise._utils.immutable import Record
from foldwise._utils.messages import amount_of_data, rounded
from foldwise._utils.typing import MarginVerdict

# A plan keeps the present degrees of freedom, which flatters a study of fewer units.
_FEWEST_TO_PLAN = 50


@dataclass(frozen=True, repr=False)
class RankedModel(Record):
    """One model's place in `Comparison.ranking`.

    Attributes
    ----------
    name : str
        The model's name.
    mean : float
        The mean of its scores over the splits, or its score on the one test set.
    std : float or None
        The sample standard deviation of those scores. None for one test set.
    gap : float
        Its mean minus the best model's, on the splits that both have.
    gap_low, gap_high : float
        The interval of the gap. It excludes zero exactly when ``p_vs_best < alpha``.
    p_vs_best : float
        The adjusted p-value of the gap. It is that of `Comparison.pairs` if the
        printout shows the pairs and they include this one. Otherwise, as for a search,
        it is the two-sided p-value times k - 1 for k models, and at most 1.
    fit_time : float or None
        The mean seconds that one fit takes alone, where that is known.
    candidate_params : mapping or None
        The parameters of a search's candidate. None for other models.
    """

    name: str
    mean: float
    std: float | None
    gap: float
    gap_low: float
    gap_high: float
    p_vs_best: float
    fit_time: float | None
    candidate_params: Mapping[str, Any] | None


@dataclass(frozen=True, repr=False)
class Pair(Record):
    """The test of model `a` minus model `b`.

    Attributes
    ----------
    a, b : str
        The models' names.
    difference, std_error : float
        The mean of a minus b, and its standard error by the test that ``method`` names.
    ci_low, ci_high : float
        The interval behind the verdict, which excludes zero exactly when the pair is
        significant. It allows for the rows and for the family as `p_adjusted` does,
        and is open-ended if the test is one-sided.
    t_stat : float
        The difference divided by its standard error. If few rows carry the variance,
        the standard error is taken as if the models were equal.
    df : int or float
        The degrees of freedom: for the corrected test, the number of splits minus
        one. They are infinite for a test that uses the normal distribution.
    p_value : float
        The named test's own p-value. On repeated splits it is Nadeau and Bengio's.
    p_adjusted : float
        The p-value behind the verdict. If a second test widens the named one, the
        larger of their p-values is taken. DeLong's test is widened where few rows
        carry the difference. The p-value is then adjusted for the family of pairs.
    significant : bool
        Whether ``p_adjusted < alpha``.
    winner : str or None
        The better model if the difference is significant, else None.
    p_noninferior, p_equivalent : float or None
        With a ``margin``, the p-values for the claims that a is not worse than b by
        that much, and that the difference is within plus or minus that much. They are
        adjusted as `p_adjusted` is. None without a margin.
    margin_verdict : str or None
        What is shown of a against b: "equivalent" (within the margin either way),
        "non-inferior" (not worse by the margin), "inferior" (worse by more than the
        margin) or "inconclusive" (too little data to tell). None without a margin.
    margin_low, margin_high : float or None
        The ``1 - 2 alpha`` interval behind `margin_verdict`, which reports show when
        there is a margin.
    """

    a: str
    b: str
    difference: float
    std_error: float
    ci_low: float
    ci_high: float
    t_stat: float
    df: float
    p_value: float
    p_adjusted: float
    significant: bool
    winner: str | None
    p_noninferior: float | None = None
    p_equivalent: float | None = None
    margin_verdict: MarginVerdict | None = None
    margin_low: float | None = None
    margin_high: float | None = None


@dataclass(frozen=True, repr=False)
class Probabilities(Record):
    """The chances that one model is better than, as good as or worse than another.

    Attributes
    ----------
    better, equivalent, worse : float
        Posterior probabilities that sum to 1. `equivalent` is the probability that
        the difference lies within the region of practical equivalence.
    """

    better: float
    equivalent: float
    worse: float


@dataclass(frozen=True, repr=False)
class Interval(Record):
    """One model's own score, from `Comparison.interval`.

    Attributes
    ----------
    estimate, std_error : float
        The score and its standard error.
    ci_low, ci_high : float
        Its two-sided ``1 - alpha`` interval, for this model alone.
    """

    estimate: float
    std_error: float
    ci_low: float
    ci_high: float


@dataclass(frozen=True, repr=False)
class Plan(Record):
    """What a design can find between two models, from `Comparison.plan`.

    Attributes
    ----------
    a, b : str
        The models' names.
    difference, power : float
        The absolute size of the difference to be found, and the chance of finding it.
    detectable : float
        The smallest difference that this design finds with that chance.
    detectable_with_more_splits : float
        The floor below which no number of splits brings `detectable`. For one test
        set, the two are equal.
    n_rows : int or None
        The rows that `difference` would take, in all. None if it is zero, or if the
        present number of rows is unknown, or if some model has several `Runs`.
    n_rows_noninferior : int or None
        The rows that it would take to show that a is non-inferior to b, if the given
        difference, a minus b with its sign, is the truth. None without a margin, or if
        no number of rows would do.
    observed : float
        The absolute size of the difference in these data.
    rows_per_group : float or None
        With groups, their mean size. The rows must then come as more such groups.
    is_worse : bool
        Whether a is the worse model at the difference that was planned for.
    """

    a: str
    b: str
    difference: float
    power: float
    detectable: float
    detectable_with_more_splits: float
    n_rows: int | None
    n_rows_noninferior: int | None = None
    observed: float | None = None
    rows_per_group: float | None = None
    is_worse: bool = False

    def __repr__(self) -> str:
        sentences, per_group = [], self.rows_per_group
        difference = rounded(self.difference)
        if self.observed is not None:
            sentences.append(
                f"The observed difference between {self.a!r} and {self.b!r} is "
                f"{rounded(self.observed)}."
            )
        leader = self.b if self.is_worse else self.a
        sentences.append(
            f"With these data, only a true difference of {rounded(self.detectable)} "
            f"or more in favour of {leader!r} would be detected in {self.power:.0%} "
            "of studies."
        )
        if (floor := self.detectable_with_more_splits) < self.detectable:
            sentences.append(
                f"More splits could not bring that below {rounded(floor)}."
            )
        if (n := self.n_rows) is not None:
            amount = amount_of_data(n, per_group)
            sentences.append(f"Detecting {difference} takes about {amount}.")
        if (n := self.n_rows_noninferior) is not None:
            amount = amount_of_data(n, per_group)
            side = "worse" if self.is_worse else "better"
            truth = f"{side} by {difference}" if self.difference else "just as good"
            sentences.append(
                f"If {self.a!r} is truly {truth}, showing that it is non-inferior "
                f"takes about {amount}."
            )
        amounts = filter(None, (self.n_rows, self.n_rows_noninferior))
        if min(amounts, default=math.inf) < _FEWEST_TO_PLAN * (per_group or 1):
            sentences.append(
                "The formula is for large samples, so do not rely on so small a number."
            )
        sentences.append(
            "The plan assumes that the models do not improve with more rows. If they "
            "do, even the winner may change."
        )
        return textwrap.fill(" ".join(sentences), 79)


@dataclass(frozen=True, repr=False)
class BreakdownRow(Record):
    """One test in `Breakdown.rows`.

    Attributes
    ----------
    variable, level : str
        The variable and one of its levels, or a parameter and one of its values.
    n : int
        The test rows in the level, or the candidates that have the value.
    a, b : str
        Two models, or the value and the parameter's best value.
    difference, ci_low, ci_high : float or None
        The score of a minus that of b, and the interval behind the verdict.
    p_value, p_adjusted : float or None
        As in `Pair`. The family is all the rows.
    significant : bool
        Whether ``p_adjusted < alpha``.
    winner : str or None
        The better of a and b if the difference is significant, else None.
    margin_verdict : str or None
        As in `Pair`, adjusted for all the rows.
    reason : str or None
        Why the level could not be tested. Its numbers are then None.
    margin_low, margin_high : float or None
        As in `Pair`.
    score_a, score_b : float or None
        The two models' own scores in the subgroup.
    """

    variable: str
    level: str
    n: int
    a: str
    b: str
    difference: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    significant: bool = False
    winner: str | None = None
    margin_verdict: MarginVerdict | None = None
    reason: str | None = None
    margin_low: float | None = None
    margin_high: float | None = None
    score_a: float | None = None
    score_b: float | None = None
