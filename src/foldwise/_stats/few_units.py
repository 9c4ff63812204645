"""The units of evidence, and the policy for scores that rest on few of them.

A metric is built from averages over certain rows, its *bases*: all rows for accuracy,
each class for ROC AUC, the predicted positives for precision. A score is only as sure
as the base with the fewest units, and units of very uneven weight count as fewer than
they are. That sets the degrees of freedom, and restores the variance that centring hid.

Even among many units, a few may carry the variance. A sample that happens to hold few
of a model's failures then looks both good and certain. So the variance is taken at the
value under test, as in a score test, and not at the estimate. With x the units'
influences on a difference, V its variance, and g the null value minus the estimate::

    slope  = sum(x**3) / V
    jump^2 = max(sum(x**4) / V - 3 V / n,  step^2,  slope^2)
    V(g)   = max(V,  V / 2 + sqrt(V^2 / 4 + V slope g + jump^2 g^2))

For rare disagreements between classifiers this tends to Tango's test, and for normal
data to the t-test. The step stands for the disagreements that the sample lacks.
benchmarks/terms_study.py measures what each of these terms buys. It switches them off
by name, so some are functions of one line, here and in evidence.py.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from foldwise._stats import time_series
from foldwise._stats.arithmetic import ratio_or_limit
from foldwise._stats.inference import Differences
from foldwise._utils.typing import Bools, Floats, Horizon, Ints

UnitKind = Literal["row", "group", "period"]


@dataclass(frozen=True)
class Units:
    """How some rows fall into units of evidence.

    Attributes
    ----------
    codes
        Each row's unit, numbered from 0 with no gaps.
    kind
        What a unit is. With "row", the codes simply count the rows.
    weights
        How much each row matters, or None if all matter alike.
    horizon
        None if the units are independent. Otherwise their numbers follow time, and
        this says how far their errors are correlated.
    """

    codes: Ints
    kind: UnitKind = "row"
    weights: Floats | None = None
    horizon: Horizon = None

    @property
    def are_rows(self) -> bool:
        """Whether every row is a unit of its own."""
        return self.kind == "row"

    @property
    def are_weighted(self) -> bool:
        """Whether some rows matter more than others."""
        return self.weights is not None and bool(np.ptp(self.weights))

    @property
    def row_weights(self) -> Floats:
        """The weight of each row, which is 1 if none were given."""
        return np.ones(len(self.codes)) if self.weights is None else self.weights

    def subset(self, rows: Ints) -> Self:
        """Return the units of these rows, numbered afresh in the same order."""
        codes = np.arange(len(rows))
        if not self.are_rows:
            codes = np.unique(self.codes[rows], return_inverse=True)[1]
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, codes=codes, weights=weights)

    @cached_property
    def shares(self) -> Floats:
        """Each unit's share of the rows."""
        return np.bincount(self.codes) / len(self.codes)

    @property
    def count(self) -> int:
        """The number of units."""
        return len(self.codes if self.are_rows else self.shares)

    @property
    def df(self) -> float:
        """The degrees of freedom of an unweighted mean over all the rows."""
        if self.are_rows:
            return self.count - 1
        return rounded_df(satterthwaite(self.shares, np.zeros(self.count, np.intp))[0])

    def totals(self, values: Floats) -> Floats:
        """Sum values of shape (models, rows) within each unit."""
        if self.are_rows:
            return values
        return np.array([np.bincount(self.codes, row) for row in values])

    def for_resampling(self, most_blocks: float = np.inf) -> Self:
        """Return independent units: these, or blocks of time if they are correlated."""
        if self.horizon in (None, 1):
            return self
        blocks = time_series.blocks(self.count, self.horizon, most_blocks)
        return replace(self, codes=blocks[self.codes], kind="group", horizon=None)

    @cached_property
    def independent_codes(self) -> Ints | None:
        """Each row's group or block of time, or None if the rows are independent."""
        units = self.for_resampling()
        return None if units.are_rows else units.codes


def satterthwaite(shares: Floats, bases: Ints) -> Floats:
    """Return Bell and McCaffrey's (2002) degrees of freedom for each base.

    They are one less than the number of units if the shares are equal, and fewer if
    not. A base in which one unit has all the weight gets 0.
    """
    is_alone = shares > 1 - 1e-6
    odds = shares**2 / np.where(is_alone, 1, 1 - shares)
    cross = np.bincount(bases, odds) ** 2 - np.bincount(bases, odds**2)
    dfs = ratio_or_limit(1, np.bincount(bases, shares**2) + cross)
    return np.where(np.bincount(bases, is_alone) > 0, 0.0, dfs)


def rounded_df(df: float) -> float:
    """Keep whole degrees of freedom whole."""
    df = round(float(df), 4)
    return int(df) if df.is_integer() else df


OUTSIDE = -1  # Marks a row that is in none of a metric's bases.
# With this many units in every base, the large-sample formulas hold as they are.
_AMPLE = 50
# With 5 rows of a class, DeLong's test made over 10% false claims.
_FEWEST_FOR_DELONG = 20
# A score with fewer units than this gets a caution.
_FEWEST_UNITS = 20
# So does a difference whose variance rests, in effect, on fewer units than this.
_FEWEST_EFFECTIVE_UNITS = 5
# With fewer than this, in effect, the variance of a loss is itself in doubt.
_FEWEST_FOR_FULL_DF = 10


class Support(NamedTuple):
    """How many units stand behind one model's score.

    Attributes
    ----------
    n_units
        The units in the weakest base.
    df
        The degrees of freedom. With 0, no variance can be estimated.
    is_ample
        Whether every base is large enough for the large-sample formulas.
    shares
        For each row, the share that its unit has in the weight of its base. It is 0 for
        a unit that is alone in its base.
    concentration
        The largest sum of squared shares in any base: 1 / n for n equal units.
    n_bases
        The number of bases. The metric is taken to be their plain mean.
    bases
        Each row's base, or OUTSIDE.
    mass
        Each unit's squared shares, summed over the bases: its part in the variance.
    """

    n_units: int
    df: float
    is_ample: bool
    shares: Floats
    concentration: float
    n_bases: int
    bases: Ints
    mass: Floats

    @property
    def is_scant(self) -> bool:
        """Whether the units are so few, or so uneven, that the user should be told."""
        return self.n_units < _FEWEST_UNITS or self.df + 1 < _FEWEST_UNITS / 2

    @property
    def is_uneven(self) -> bool:
        """Whether a score is scant because a few of its units are heavy."""
        return self.n_units >= _FEWEST_UNITS or 2 * (self.df + 1) < self.n_units


def supports_of(units: Units, bases: Sequence[Ints | None]) -> list[Support]:
    """Return each model's support, which most metrics make the same for all."""
    supports: list[Support] = []
    for i, of_model in enumerate(bases):
        is_repeat = i and np.array_equal(of_model, bases[i - 1])  # type: ignore[arg-type]
        supports.append(supports[-1] if is_repeat else _support(units, of_model))
    return supports


def pair_df(supports: Sequence[Support], ample_df: Floats | float) -> Floats:
    """Return each pair's df: the lesser of its two models', and at most `ample_df`."""
    dfs = [np.inf if support.is_ample else support.df for support in supports]
    return np.asarray(np.minimum(np.minimum.outer(dfs, dfs), ample_df), dtype=float)


def suits_delong(units: Units, support: Support) -> bool:
    """Tell whether each class has enough equal rows for DeLong's published test."""
    is_plain = units.are_rows and not units.are_weighted
    return is_plain and support.n_units >= _FEWEST_FOR_DELONG


def lost_shares(supports: Sequence[Support], units: Units) -> Floats:
    """Return the share of each pair's variance that is lost by centring on its mean.

    That is 1 / m for a mean over m equal units, and more where a base has fewer.
    """
    lost = [
        1 / units.count
        if support.is_ample or support.df == 0
        else support.concentration
        for support in supports
    ]
    return np.maximum.outer(lost, lost)


def _support(units: Units, bases: Ints | None) -> Support:
    """Count the units behind a score. `bases` gives each row's base, if not all."""
    n = len(units.codes)
    bases = np.broadcast_to(np.intp(0), n) if bases is None else bases.astype(np.intp)
    weights = units.row_weights
    if not len(rows := np.flatnonzero((bases >= 0) & (weights > 0))):
        # The score is then a convention, such as a precision of 0, with no variance.
        return Support(0, np.inf, False, np.zeros(n), 0.0, 1, bases, units.shares**2)
    # A cell is the part of one unit that lies in one base.
    cell, base, unit = np.arange(len(rows)), bases[rows], rows
    if not units.are_rows:
        keys = base * units.count + units.codes[rows]
        keys, cell = np.unique(keys, return_inverse=True)
        base, unit = np.divmod(keys, units.count)
    base = (np.cumsum(np.bincount(base) > 0) - 1)[base]
    weights = weights[rows] / weights.max()
    # A unit's variance goes with its squared weights, so those set the df.
    dfs = satterthwaite(_shares_within(base, np.bincount(cell, weights**2)), base)
    shares, row_shares = _shares_within(base, np.bincount(cell, weights)), np.zeros(n)
    row_shares[rows] = np.where(shares < 1, shares, 0)[cell]
    counts, squares = np.bincount(base), np.bincount(base, shares**2)
    df = rounded_df(_combined(dfs, squares))
    is_ample = rounded_df(dfs.min()) + 1 >= _AMPLE
    count = int(counts.min() if len(counts) <= 2 else counts.sum())
    mass: Any = np.bincount(unit, shares**2, units.count)
    return Support(
        count, df, is_ample, row_shares, squares.max(), len(counts), bases, mass
    )


def _shares_within(bases: Ints, amounts: Any) -> Floats:
    return ratio_or_limit(amounts, np.bincount(bases, amounts)[bases])


def _combined(dfs: Floats, variances: Any) -> float:
    """Return the df of a mean over bases, which have these df and variances."""
    if len(dfs) <= 2:
        return float(dfs.min())
    # Among many classes, the smallest has little weight in the mean and should not set
    # the degrees of freedom alone. Satterthwaite's rule weighs all the classes.
    return float(variances.sum() ** 2 / np.sum(variances**2 / np.maximum(dfs, 1)))


class NullTerms(NamedTuple):
    """The slopes and jumps of V(g), in matrices like those of the pair variances.

    Both are 0 where the variance at the estimate is used for every null value.
    """

    slopes: Floats
    jumps: Floats

    def where_needed(self, variances: Floats) -> "NullTerms":
        """Drop the terms that change little, so that ordinary data get a plain test."""
        is_needed = self.jumps**2 > variances / _AMPLE
        return NullTerms(self.slopes * is_needed, self.jumps * is_needed)

    def rest_on_few(self, variances: Floats, n_units: int) -> Bools:
        """Tell where the effective number of units, V^2 / sum(x^4), is small."""
        share = ratio_or_limit(self.jumps**2, variances) + 3 / n_units
        is_few = share > 1 / _FEWEST_EFFECTIVE_UNITS
        # The observed units give a jump^2 of at most V. A larger one comes from the
        # step for unseen disagreements, as between near-copies, and not from few rows.
        return is_few & (self.jumps > 0) & (self.jumps**2 <= variances)


def skewed_df(df: Floats, terms: NullTerms, variances: Floats, steps: Floats) -> Floats:
    """Lower the df of differences whose variance a few large losses make uncertain.

    This is Satterthwaite's rule for a variance, with jump^2 / V as the excess kurtosis
    over the number of units. Where most units tie, the step already allows for that.
    """
    is_skewed = (steps == 0) & (df > 0) & ~np.eye(len(df), dtype=bool)
    with np.errstate(all="ignore"):
        excess = terms.jumps**2 / variances
        fewer = 2 / (excess + 2 / df)
    return np.where(is_skewed & (excess > 1 / _FEWEST_FOR_FULL_DF), fewer, df)


@dataclass(frozen=True, kw_only=True)
class AtTheNull(Differences):
    """Tests that take the variance V(g) at the value under test."""

    slope: Floats
    jump: Floats

    @property
    def is_widened(self) -> bool:
        """Whether some variance is raised because few units carry it."""
        return bool(self.jump.any())

    def only_where_skewed(self) -> "AtTheNull":
        """Return the plain tests, except where very few units carry the variance."""
        is_skewed = self.jump**2 > self.std_error**2 / _FEWEST_FOR_FULL_DF
        return replace(self, slope=self.slope * is_skewed, jump=self.jump * is_skewed)

    def std_error_at(self, gap: Floats | float) -> Floats:
        """Return the standard errors if the truth is the estimate plus `gap`."""
        with np.errstate(all="ignore"):
            # In this unit, fourth powers of very large or small scores stay in range.
            unit = self.std_error + np.abs(gap)
            half, g = (self.std_error / unit) ** 2 / 2, gap / unit
            added = g * (2 * half * self.slope / unit + (self.jump / unit) ** 2 * g)
            widened = unit * np.sqrt(half + np.sqrt(half**2 + added))
        return np.where(added > 0, widened, self.std_error)

    def limit(self, critical: Floats | float) -> Floats:
        """Return the null value at which the statistic is `critical`."""
        # The distance h to the limit solves h^2 = critical^2 V(g). That is the cubic
        # h^3 = p h + q, whose largest root has this closed form.
        side, plain = -np.sign(critical), np.abs(critical) * self.std_error
        with np.errstate(all="ignore"):
            radius = np.hypot(plain, critical**2 * self.jump) / np.sqrt(3)
            z = side * critical**2 * self.slope * (plain / radius) ** 2 / (2 * radius)
            root = 2 * radius * np.cos(np.arccos(z + 0j) / 3).real
        distance = np.where((self.jump > 0) & (z >= -1), _floored(root, plain), plain)
        return np.asarray(np.clip(self.mean + side * distance, *self.bounds))


def _floored(root: Floats, plain: Floats) -> Floats:
    """Return the distance to a limit, given that V(g) is at least V."""
    return np.maximum(root, plain)


def at_the_null(
    tests: Differences, terms: NullTerms | None, a: Ints, b: Ints | None = None
) -> Differences:
    """Give V(g) to the tests of a minus b, or without b to those of a's own score."""
    if terms is None:
        return tests
    slope, jump = (m[a, a] if b is None else m[a, b] * (a != b) for m in terms)
    return AtTheNull(**vars(tests), slope=slope, jump=jump)
