"""The test on rows for one pair of models, written from docs/methods.md alone.

It covers the metrics that are a mean, over their bases, of a weighted mean of one score
per row: losses, recall and balanced accuracy. It is plain and slow on purpose.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, stats


@dataclass
class Rows:
    """`scores` has a row for each of the two models. A base of -1 is none."""

    scores: np.ndarray
    bases: np.ndarray
    weights: np.ndarray
    units: np.ndarray
    is_share: bool

    def __getitem__(self, rows):
        parts = self.bases[rows], self.weights[rows], self.units[rows]
        return Rows(self.scores[:, rows], *parts, self.is_share)

    def each_base(self):
        return [self.bases == base for base in set(self.bases) - {-1}]

    def by_unit(self, values, among=True):
        present = np.unique(self.units[np.broadcast_to(among, self.units.shape)])
        return np.array([values[(self.units == u) & among].sum() for u in present])

    def shares(self, amounts, among=True):
        """Return each unit's share of the amounts among some rows."""
        totals = self.by_unit(amounts, among)
        return totals / totals.sum()

    def metric_and_parts(self, model):
        """Return a model's score, and each row's part t in its error."""
        score, parts, bases = 0, np.zeros(len(self.units)), self.each_base()
        for base in bases:
            weights, own = self.weights[base], self.scores[model, base]
            mean = np.average(own, weights=weights)
            score += mean / len(bases)
            parts[base] = weights / weights.sum() * (own - mean) / len(bases)
        return score, parts


def bell_mccaffrey(shares):
    odds = shares**2 / (1 - shares)
    return 1 / (np.sum(shares**2) + odds.sum() ** 2 - odds @ odds)


def corrected_units(rows, parts):
    """Return the units' x, the variance that they show, and the degrees of freedom."""
    ones, bases = np.ones(len(parts)), rows.each_base()
    df = bell_mccaffrey(rows.shares(ones))
    least = min(bell_mccaffrey(rows.shares(rows.weights**2, base)) for base in bases)
    are_few, shares = least < 49 - 1e-4, np.zeros(len(parts))
    amounts = rows.weights if are_few else ones
    for base in bases if are_few else [ones > 0]:
        for unit in np.unique(rows.units[base]):
            own = base & (rows.units == unit)
            shares[own] = amounts[own].sum() / amounts[base].sum()
    totals = rows.by_unit(parts / np.sqrt(1 - shares))
    x = totals * np.sqrt(1 - 1 / len(totals))
    return x, totals @ totals, min(df, least) if are_few else df


def step(rows, parts, x, span):
    def of(values, among):
        n, bases = len(values), rows.each_base()
        most = max(np.sum(rows.shares(rows.weights, b) ** 2) for b in among) / len(
            bases
        )
        fourth = np.sum(values**4) + n * (1e-3 * span / scale) ** 4
        return span * most / (1 + np.sum(values**2) ** 2 / fourth)

    scale = len(x)
    whole = of(x, rows.each_base())
    if not rows.is_share:
        means = rows.by_unit(parts[0] - parts[1]) / rows.by_unit(rows.weights)
        usual = max(
            abs(rows.by_unit(p) / rows.by_unit(rows.weights)).mean() for p in parts
        )
        do_tie = abs(means - np.median(means)) <= 1e-3 * usual
        return whole if do_tie.mean() > 0.5 else 0
    if len(rows.each_base()) == 1:
        return whole
    scale = len(rows.units)
    by_base = (of(rows.by_unit(parts[0] - parts[1], b), [b]) for b in rows.each_base())
    return max(whole, *by_base)


def null_terms(rows, x, variance, own_step):
    """Return the slope and the jump, or zeros where the plain variance is used."""
    mass = np.zeros(len(rows.units))
    for base in rows.each_base():
        for unit, share in zip(
            np.unique(rows.units[base]), rows.shares(rows.weights, base), strict=True
        ):
            mass[np.argmax(rows.units == unit)] += share**2
    n = mass.sum() ** 2 / np.sum(mass**2)
    slope = np.sum(x**3) / variance if variance else 0
    excess = np.sum(x**4) / variance - 3 * variance / n if variance else 0
    jump = np.sqrt(max(excess, own_step**2))
    jump = jump and max(jump, abs(slope))
    return (slope, jump) if jump**2 > variance / 50 else (0, 0)


@dataclass
class Reference:
    estimate: float
    variance: float
    df: float
    slope: float
    jump: float

    def statistic(self, null):
        v, g = self.variance, null - self.estimate
        at_null = v / 2 + np.sqrt(v**2 / 4 + v * self.slope * g + self.jump**2 * g**2)
        return g and -g / np.sqrt(max(v, at_null))

    def p_value(self):
        return 2 * stats.t.sf(abs(self.statistic(0)), self.df)

    def interval(self):
        t = stats.t.isf(0.025, self.df)
        return [
            optimize.brentq(
                lambda null, own=own: self.statistic(null) - own, -1e9, 1e9, xtol=1e-14
            )
            for own in (t, -t)
        ]


def within(parts, n_splits):
    """Return W from each unit's parts v, or infinity if too few units are repeated."""
    parts = [np.array(own) for own in parts if own]
    n_repeats = sum(len(own) - 1 for own in parts)
    if n_repeats < len(parts):
        return np.inf
    squares = sum(np.sum((own - own.mean()) ** 2) for own in parts)
    return squares / n_repeats * sum(map(len, parts)) / n_splits


def reference_test(rows, test_sets=None, r_bar=0):
    """Test the first model minus the second, on one test set or on these splits."""
    n_rows = len(rows.units)
    splits = [np.arange(n_rows)] if test_sets is None else test_sets
    found = [[rows[test].metric_and_parts(m) for test in splits] for m in (0, 1)]
    scores = np.array([[score for score, _ in own] for own in found])
    means, parts, of_one_split = scores.mean(axis=1), np.zeros((2, n_rows)), 0
    by_unit = {unit: [] for unit in rows.units}
    for s, test in enumerate(splits):
        u = [found[m][s][1] + (scores[m, s] - means[m]) / len(test) for m in (0, 1)]
        parts[:, test] += np.array(u) / len(splits)
        of_units = rows[test].by_unit(u[0] - u[1])
        of_one_split += np.sum(of_units**2) / len(splits)
        for unit, v in zip(np.unique(rows.units[test]), of_units, strict=True):
            by_unit[unit].append(v)
    tested = np.unique(np.concatenate(splits))
    rows, parts = rows[tested], parts[:, tested]

    x, variance, df = corrected_units(rows, parts[0] - parts[1])
    row_scores = means[:, None] + parts * rows.weights.sum() / rows.weights
    own_step = step(rows, parts, x, 1 if rows.is_share else np.ptp(row_scores))
    slope, jump = null_terms(rows, x, variance, own_step)
    if test_sets is not None:
        between = np.var(scores[0] - scores[1], ddof=1)
        from_training = within(by_unit.values(), len(splits)) / (1 + r_bar)
        covariance = np.sqrt(variance * min(variance, from_training))
        variance += max(covariance, r_bar * (between - of_one_split))
    elif not (rows.is_share or own_step) and jump**2 > variance / 10:
        df = 2 / (jump**2 / variance + 2 / df)
    return Reference(means[0] - means[1], variance, df, slope, jump)
