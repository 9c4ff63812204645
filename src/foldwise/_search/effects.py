"""The effect of each parameter of a search, by the test of the comparison."""

from collections.abc import Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from foldwise._records.public import BreakdownRow
from foldwise._records.score_table import Standings
from foldwise._search.candidates import tested_candidates, varying_parameters
from foldwise._stats.arithmetic import (
    binary_scale,
    pair_squares,
    ratio_or_limit,
    rounding_noise,
    without_noise,
)
from foldwise._stats.corrected import variances_of_sums
from foldwise._stats.family import Adjuster, claims_of_difference
from foldwise._stats.inference import Differences
from foldwise._subgroups.breakdown import Breakdown
from foldwise._utils.checks import is_number
from foldwise._utils.immutable import FrozenDict
from foldwise._utils.messages import capitalised, count
from foldwise._utils.typing import Bools, Floats, Ints
from foldwise._verdict.analysis import Analysis
from foldwise._verdict.verdict import Verdict

_FEWEST_RESIDUAL_DF = 3
# It takes this many candidates for the other parameters' effects to pass for noise.
_FEWEST_UNADJUSTED = 10


class Contrasts(NamedTuple):
    """A row of weights for each value, with a column for each candidate.

    In a sampled grid, a value may have been drawn with good values of other parameters.
    `variances` are the pair variances from that luck, on `df` degrees of freedom.
    """

    weights: Floats
    variances: Floats
    df: float


def is_balanced(values: Ints, others: Sequence[Ints]) -> bool:
    """Tell whether every value meets the same settings of the others equally often."""
    settings = np.zeros(len(values), dtype=np.intp)
    for codes in others:
        settings = np.unique(
            settings * (codes.max() + 2) + codes + 1, return_inverse=True
        )[1]
    n_settings = settings.max() + 1
    cells, counts = np.unique(values * n_settings + settings, return_counts=True)
    expected = (
        np.bincount(values)[cells // n_settings]
        * np.bincount(settings)[cells % n_settings]
    )
    return bool((counts * len(values) == expected).all())


def plain_means(values: Ints) -> Contrasts:
    """Return the weights of each value's mean, which suit a balanced grid."""
    has_value = _indicators(values)
    weights = has_value / has_value.sum(axis=1, keepdims=True)
    return Contrasts(weights, np.zeros((len(weights),) * 2), np.inf)


def adjusted_means(
    values: Ints, others: Sequence[Ints], means: Floats, is_drawn: bool
) -> Contrasts | None:
    """Return the weights of an additive least-squares fit, or None if none is possible.

    The other parameters are left out of the fit, and count as noise, in two cases:
    there are too few candidates to fit them, or this parameter was drawn at random and
    its ranges happen to coincide with those of another.
    """
    has_value, n = _indicators(values), len(values)
    design = np.vstack([has_value, *map(_indicators, others)]).T
    has_room = n - np.linalg.matrix_rank(design) >= _FEWEST_RESIDUAL_DF
    contrasts = _least_squares(design, len(has_value), means) if has_room else None
    may_ignore_others = (is_drawn or not has_room) and n >= _FEWEST_UNADJUSTED
    if contrasts is None and may_ignore_others and n > len(has_value):
        return _least_squares(has_value.T, len(has_value), means)
    return contrasts


def _least_squares(design: Floats, n_values: int, means: Floats) -> Contrasts | None:
    """Return the contrasts of the first columns, unless the others confound them."""
    inverse = np.linalg.pinv(design.T @ design, 1e-10, hermitian=True) @ design.T
    leverages = np.einsum("ij,ji->i", design, inverse)
    weights, df = inverse[:n_values], round(len(means) - leverages.sum())
    picked_up = weights @ design[:, n_values:]
    if not np.allclose(picked_up, picked_up[0], atol=1e-6):
        return None
    residuals = means - design @ (inverse @ means)
    each = residuals / np.sqrt(np.maximum(1 - leverages, 1e-9))
    pooled = pair_squares(weights) * np.sum(residuals**2) / df
    # The first estimate allows for uneven noise, and the second is steadier.
    return Contrasts(weights, np.maximum(pair_squares(weights * each), pooled), df)


def _indicators(codes: Ints) -> Floats:
    return np.asarray(np.unique(codes)[:, None] == codes, dtype=float)


# A numeric parameter is put into ranges if it has more values than these limits. The
# first limit is for a sampled grid, and the second for a full one.
_MOST_SAMPLED, _MOST_NUMBERS = 6, 20
_MOST_VALUES = 50
_N_RANGES = 4
_ABSENT = -1
# Scores this many times as large as the usual ones would swamp every average.
_DIVERGED = 1e6
# The weights of a least-squares fit are about this precise.
_FIT_EPS = 1e-11


class _Parameter(NamedTuple):
    """The values of a parameter as text, and each candidate's place among them.

    The first values are the `numbers`, or ranges from them, in ascending order.
    """

    labels: list[str]
    codes: Ints
    numbers: list[Any]


def effects_of(verdict: Verdict) -> tuple[Breakdown, list[str]]:
    """Return the test of each value of each parameter against its best value.

    The second result is the advice on each best value that may lie outside the grid.
    """
    analysis = verdict.analysis
    if not (candidates := tested_candidates(analysis)):
        raise ValueError(
            "effects() needs the parameters of a search, and these models have none. "
            "Use compare_search or RaceSearchCV."
        )
    is_diverged = _is_diverged(analysis.standings)
    exact = {
        key: _parameter(
            key,
            {i: text for i, text in labels.items() if not is_diverged[i]},
            candidates,
        )
        for key, (_, labels) in varying_parameters(candidates).items()
    }
    coarse = {key: _in_ranges(values) for key, values in exact.items()}
    left_out = {"failed": len(analysis.sample.failures), "diverged": is_diverged.sum()}
    tests = {}
    notes = [
        f"The effects leave out {count(n, 'candidate')} that {what}."
        for what, n in left_out.items()
        if n
    ]
    for key in (key for key, values in exact.items() if len(values.labels) > 1):
        if (test := _test(analysis, key, exact, coarse)) is None:
            notes.append(
                f"{key} is left out: these candidates are too few, or too alike, to "
                "separate its effect from those of the other parameters."
            )
        else:
            tests[key] = test
    if not tests:
        raise ValueError(
            f"No parameter of this search can be compared. {' '.join(notes)}".strip()
        )
    rows: list[BreakdownRow] = []
    varies, edges = {}, []
    for key, (parameter, differences) in tests.items():
        n_values = len(parameter.labels)
        # The best value is picked from these scores, so any pair could have been shown.
        n_tests = len(tests) * n_values * (n_values - 1) // 2
        adjust = Adjuster("bonferroni", analysis.options.alpha, size=n_tests)
        columns = claims_of_difference(differences, adjust).columns
        varies[key] = float(columns["p_adjusted"].min())
        best = int(np.argmax(analysis.sample.sign * differences.mean[:, 0]))
        rows += _rows(key, parameter, columns, best)
        is_clear = columns["p_value"][best] * len(tests) < analysis.options.alpha
        side = _edge(parameter, best, is_clear)
        if side and _is_open(analysis, key, exact[key], parameter.codes == best, side):
            edges.append(
                f"The best {key} is at the {'upper' if side > 0 else 'lower'} edge of "
                "its range. If it can go further, widen the grid."
            )
    about = verdict.metric, verdict.greater_is_better, verdict.options.alpha
    method, texts = _method(verdict), (*notes, *edges)
    effects = Breakdown(tuple(rows), FrozenDict(varies), *about, method, True, texts)
    return effects, edges


def _method(verdict: Verdict) -> str:
    splits = count(len(verdict.design.ratios), "split")
    is_by_row = verdict.analysis.has_all_rows
    title = verdict.method.short_title if is_by_row else "corrected t-test"
    return (
        f"{capitalised(title)} on {'up to ' if verdict.stopped else ''}{splits}. "
        "P-values and intervals are adjusted for all pairs of values."
    )


def _is_diverged(standings: Standings) -> Bools:
    """Mark the candidates whose scores dwarf both the best's and the median's."""
    largest = standings.largest
    usual = max(largest[standings.order[0]], np.median(largest))
    return (largest / _DIVERGED > usual) & (usual > 0)


def _parameter(
    key: str, labels: Mapping[int, str], candidates: Sequence[Mapping[str, Any]]
) -> _Parameter:
    values = {label: candidates[row][key] for row, label in labels.items()}
    numeric = [x for x, value in values.items() if is_number(value) and value == value]
    numeric.sort(key=values.__getitem__)
    ordered = [*numeric, *sorted(values.keys() - numeric)]
    places = {x: i for i, x in enumerate(ordered)}
    codes = np.full(len(candidates), _ABSENT)
    codes[list(labels)] = [places[label] for label in labels.values()]
    return _Parameter(ordered, codes, [values[label] for label in numeric])


def _in_ranges(exact: _Parameter) -> _Parameter:
    """Put many numbers into a few ranges with about equally many candidates."""
    n = len(exact.numbers)
    if n <= _MOST_SAMPLED:
        return exact
    counts = np.bincount(exact.codes[exact.codes >= 0])[:n]
    n_ranges = int(np.clip(counts.sum() // 3, 2, _N_RANGES))
    middles = (np.cumsum(counts) - counts / 2) / counts.sum()
    _, firsts, ranges = np.unique((middles * n_ranges).astype(int), True, True)
    ends = zip(firsts, [*(firsts[1:] - 1), n - 1], strict=True)
    labels = [
        exact.labels[i] if i == j else f"{exact.labels[i]} to {exact.labels[j]}"
        for i, j in ends
    ]
    others = len(labels) + np.arange(len(exact.labels) - n)
    codes = np.r_[ranges, others, _ABSENT][exact.codes]
    return _Parameter(
        [*labels, *exact.labels[n:]], codes, [exact.numbers[i] for i in firsts]
    )


def _test(
    analysis: Analysis,
    key: str,
    exact: Mapping[str, _Parameter],
    coarse: Mapping[str, _Parameter],
) -> tuple[_Parameter, Differences] | None:
    """Return the values that are compared, and the test of every pair of them."""
    standings, has_it = analysis.standings, exact[key].codes != _ABSENT
    others = [k for k in exact if k != key and not _depends_on(exact[k], coarse[key])]
    settings = [exact[k].codes[has_it] for k in others]
    parameter = exact[key] if len(exact[key].numbers) <= _MOST_NUMBERS else coarse[key]
    if not (is_even := is_balanced(parameter.codes[has_it], settings)):
        parameter = coarse[key]
    if not 1 < len(parameter.labels) <= _MOST_VALUES:
        return None
    best, values = standings.order[0], parameter.codes[has_it]
    gaps = (standings.comparable_means - standings.means[best])[has_it]
    largest = np.maximum(standings.largest, standings.largest[best])[has_it]
    unit = binary_scale(largest.max())  # Huge gaps could be too large to square.
    fitted = [
        coarse[k].codes[has_it] for k in others if len(coarse[k].labels) <= _MOST_VALUES
    ]
    # Numbers that seldom repeat were drawn at random, and not listed in a grid.
    is_drawn = len(exact[key].numbers) > max(_MOST_SAMPLED, len(values) / 2)
    contrasts = (
        plain_means(values)
        if is_even
        else adjusted_means(values, fitted, gaps / unit, is_drawn)
    )
    if contrasts is None:
        return None
    variances, df = _variances(analysis, contrasts.weights, has_it, unit)
    total = variances + contrasts.variances
    doubt = (
        ratio_or_limit(variances, total) ** 2 / df
        + ratio_or_limit(contrasts.variances, total) ** 2 / contrasts.df
    )
    np.fill_diagonal(total, 0)
    scores, sizes = contrasts.weights @ gaps, np.abs(contrasts.weights) @ largest
    eps = standings.eps if is_even else max(standings.eps, _FIT_EPS)
    noise = rounding_noise(np.maximum.outer(sizes, sizes), eps)
    return parameter, Differences(
        without_noise(scores[:, None] - scores, noise),
        without_noise(np.sqrt(total) * unit, noise),
        np.where(doubt > 0, ratio_or_limit(1, doubt), df),
    )


def _variances(
    analysis: Analysis, weights: Floats, has_it: Bools, unit: Any
) -> tuple[Floats, Any]:
    """Return the pair variances of weighted sums of some candidates, and their df."""
    standings, inference = analysis.standings, analysis.inference
    if not analysis.has_all_rows:
        deviations = standings.gap_deviations()[has_it] / unit
        r_bar = analysis.sample.design.r_bar
        return variances_of_sums(weights, deviations, standings.n_scores[has_it], r_bar)
    points = inference.coordinates - inference.coordinates[standings.order[0]]
    return pair_squares(weights @ points[has_it] / unit), inference.description.df


def _depends_on(other: _Parameter, parameter: _Parameter) -> bool:
    """Tell whether `other` exists for some values only, as gamma for some kernels."""
    with_it = parameter.codes[(other.codes != _ABSENT) & (parameter.codes != _ABSENT)]
    return len(np.unique(with_it)) < len(parameter.labels)


def _rows(
    key: str, parameter: _Parameter, columns: Mapping[str, Any], best: int
) -> Iterator[BreakdownRow]:
    """Yield each value's test against the best, from matrices of all the pairs."""
    counts, b = np.bincount(parameter.codes + 1)[1:].tolist(), parameter.labels[best]
    for i, label in enumerate(parameter.labels):
        numbers = {field: matrix.item(i, best) for field, matrix in columns.items()}
        winner = b if numbers["significant"] else None
        yield BreakdownRow(key, label, counts[i], label, b, **numbers, winner=winner)


def _edge(parameter: _Parameter, best: int, is_clear: Bools) -> int:
    """Return -1 if the lowest value is best, 1 if the highest is, and otherwise 0.

    The best value counts only if it clearly beats the value next to it.
    """
    n = len(parameter.numbers)
    if n < 2 or best not in (0, n - 1):
        return 0
    side = -1 if best == 0 else 1
    return side if is_clear[best - side] else 0


def _is_open(
    analysis: Analysis, key: str, exact: _Parameter, is_best: Bools, side: int
) -> bool:
    """Tell whether better values may lie beyond the best one, on that side."""
    last = exact.numbers[0 if side < 0 else -1]
    tried = [params.get(key) for params in analysis.table.candidate_params or []]
    if any(is_number(value) and side * (value - last) > 0 for value in tried):
        return False  # A value beyond it failed or diverged.
    # The winner must have the value, and within a range must lie in its outer third.
    winner, codes = analysis.standings.order[0], side * exact.codes[is_best]
    is_outer = side * exact.codes[winner] >= codes.max() - np.ptp(codes) / 3
    if not (is_best[winner] and is_outer):
        return False
    # A grid cannot be widened below 0, below a count of 1, or above None (no limit).
    if side > 0:
        return "None" not in exact.labels
    are_counts = all(isinstance(x, Integral) for x in exact.numbers)
    return not (last == 0 or (last == 1 and are_counts))
