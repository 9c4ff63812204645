"""The terms, floors and thresholds of the test on rows, and how to switch each off."""

from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

import numpy as np

from foldwise._evaluation import held_out, influences
from foldwise._scoring import closed_forms
from foldwise._stats import evidence, few_units, time_series
from foldwise._stats.by_row import by_row_spread
from foldwise._stats.evidence import Evidence
from foldwise._stats.few_units import NullTerms, pair_df
from foldwise._test_set import tabulate


@dataclass(frozen=True)
class Term:
    """A term is switched off by putting `stand_in` for the attribute `name` of `owner`.

    `designs` matches the labels of the designs that it can change. Most terms change
    only the variances. With `shapes_evidence`, the sample must be scored again. With
    `shapes_test`, the test must be run again even if the variances are the same.
    """

    label: str
    owner: Any
    name: str
    stand_in: Any
    designs: str = ""
    shapes_evidence: bool = False
    shapes_test: bool = False

    def switched_off(self):
        return patch.object(self.owner, self.name, self.stand_in)


# The stand-ins build on these, which are out of reach while they are replaced.
SUPPORT, EXCESS = few_units._support, evidence._excess
SHAPES, STEPS = Evidence._shapes.func, Evidence._steps.func
WORST_LOSS = tabulate.worst_loss


def without_covariance(rows, unexplained, within, r_bar, coverage):
    return by_row_spread(rows, unexplained, 0, r_bar, coverage)


def without_training(rows, unexplained, within, r_bar, coverage):
    return by_row_spread(rows, 0, within, r_bar, coverage)


def ample_df(supports, df):
    return pair_df([support._replace(is_ample=True) for support in supports], df)


def plain_totals(self):
    units = self.units
    return units.totals(self.influences) * (units.count / len(units.codes))


def never_ample(units, bases):
    return SUPPORT(units, bases)._replace(is_ample=False)


def shapes_without_skew(self):
    return SHAPES(self) * np.array([1, 0, 1])[:, None, None]


def every_term(self, variances):
    return NullTerms(self.slopes * (self.jumps > 0), self.jumps)


def no_steps_for_shares(self):
    return STEPS(self) * (not self.is_share)


def all_cosines(influence):
    return np.full((2, 2), time_series.n_cosines(influence.shape[1]))


def no_worst_log_loss(metric, response):
    return 0 if metric.name == "log_loss" else WORST_LOSS(metric, response)


SPLITS, TEST_SET, IN_TIME = "^splits", "^test set", "periods|time"
SHARES = "AUC|auc|recall|accura|f1|F1|precision|specif|MCC|right or"
TERMS = [
    Term("the covariance", influences, "by_row_spread", without_covariance, SPLITS),
    Term(
        "the term for training", influences, "by_row_spread", without_training, SPLITS
    ),
    Term("the df of few units", few_units, "pair_df", ample_df),
    Term(
        "the factor 1 / sqrt(1 - p)", Evidence, "_unit_totals", property(plain_totals)
    ),
    Term("the threshold of 49 df", few_units, "_support", never_ample),
    Term(
        "Satterthwaite's rule for classes",
        few_units,
        "_combined",
        lambda dfs, _: dfs.min(),
        "macro",
    ),
    Term(
        "the bootstrap's divisor", few_units, "lost_shares", lambda *_: 0, "bootstrap"
    ),
    Term(
        "20 rows of a class for DeLong", few_units, "_FEWEST_FOR_DELONG", 0, "AUC|auc"
    ),
    Term("the slope", Evidence, "_shapes", property(shapes_without_skew)),
    Term("the fourth moment", evidence, "_excess", lambda *a: 1e-99 * (EXCESS(*a) > 0)),
    Term(
        "3 V / n_eff", evidence, "_excess", lambda fourths, _: EXCESS(fourths, np.inf)
    ),
    Term("n_eff in place of n", Evidence, "_effective_units", lambda e: e.units.count),
    Term("the jump's floor, the slope", evidence, "_at_least_slopes", lambda j, _: j),
    Term("the floor V", few_units, "_floored", lambda root, _: root, shapes_test=True),
    Term("the threshold V / 50", NullTerms, "where_needed", every_term),
    Term(
        "the df of skewed losses", few_units, "skewed_df", lambda df, *_: df, TEST_SET
    ),
    Term("the step for losses that tie", Evidence, "_mostly_tie", lambda _: False),
    Term(
        "the step for successes",
        Evidence,
        "_steps",
        property(no_steps_for_shares),
        SHARES,
    ),
    Term(
        "the step within each base",
        Evidence,
        "_within_each_base",
        lambda _, steps: steps,
        SHARES,
    ),
    Term(
        "each model's own step", evidence, "_with_own_steps", lambda s: s, "precision"
    ),
    Term(
        "the span of 2",
        closed_forms,
        "_WIDEST_SPAN",
        1,
        "gate.*(auc|average|MCC)",
        shapes_evidence=True,
    ),
    Term(
        "the worst loss as the span",
        tabulate,
        "worst_loss",
        no_worst_log_loss,
        "log.loss",
        shapes_evidence=True,
    ),
    Term("merging periods", time_series, "_MOST_UNEVEN", np.inf, IN_TIME),
    Term(
        "fewer cosines for persistent errors",
        time_series,
        "n_slow_cosines",
        all_cosines,
        IN_TIME,
    ),
    Term(
        "cosines for a long horizon",
        held_out,
        "usable_horizon",
        lambda horizon, _: horizon,
        "horizon",
        shapes_evidence=True,
    ),
]
