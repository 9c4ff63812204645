"""The terms, floors and thresholds of the test on rows, and how to switch each off."""

import inspect
import textwrap
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from foldwise._scoring import closed_forms
from foldwise._stats import few_units, time_series
from foldwise._stats.by_row import by_row_spread
from foldwise._stats.evidence import Evidence


@dataclass(frozen=True)
class Term:
    """A term is switched off by writing `new` for `old` in the source of a function.

    `designs` matches the labels of the designs that it can change. Most terms change
    only the variances. With `shapes_evidence`, the sample must be scored again. With
    `shapes_test`, the test must be run again even if the variances are the same.
    """

    label: str
    function: Callable
    old: str
    new: str
    designs: str = ""
    shapes_evidence: bool = False
    shapes_test: bool = False

    @cached_property
    def _code(self):
        source = textwrap.dedent(inspect.getsource(self.function))
        assert self.old in source, f"The source of {self.label!r} has changed."
        module = compile(source.replace(self.old, self.new), "<term>", "exec")
        return next(filter(inspect.iscode, module.co_consts))

    @contextmanager
    def switched_off(self):
        original, self.function.__code__ = self.function.__code__, self._code
        try:
            yield
        finally:
            self.function.__code__ = original


SPLITS, TEST_SET, IN_TIME = "^splits", "^test set", "periods|time"
SHARES = "AUC|auc|recall|accura|f1|F1|precision|specif|MCC|right or"
STEPS = Evidence._steps.func
TERMS = [
    Term("the covariance", by_row_spread, "maximum(covariance", "maximum(0", SPLITS),
    Term("the term for training", by_row_spread, "r_bar * unexplained", "0", SPLITS),
    Term("the df of few units", few_units.pair_df, "if support.is_ample", "if True"),
    Term(
        "the factor 1 / sqrt(1 - p)",
        Evidence._unit_totals.func,
        "np.sqrt(1 - shares)",
        "np.sqrt(1 - 1 / m)",
    ),
    Term("the threshold of 49 df", few_units._support, ">= _AMPLE", ">= np.inf"),
    Term(
        "Satterthwaite's rule for classes", few_units._combined, "<= 2", "> 0", "macro"
    ),
    Term(
        "the bootstrap's divisor",
        few_units.lost_shares,
        "outer(lost, lost)",
        "outer(lost, lost) * 0",
        "bootstrap",
    ),
    Term(
        "20 rows of a class for DeLong",
        few_units.suits_delong,
        "_FEWEST_FOR_DELONG",
        "0",
        "AUC|auc",
    ),
    Term("the slope", Evidence.null_terms, "= thirds *", "= 0 *"),
    Term(
        "the fourth moment",
        Evidence.null_terms,
        "np.maximum(excess, 0)",
        "1e-99 * (excess > 0)",
    ),
    Term("3 V / n_eff", Evidence.null_terms, "- 3 /", "- 0 /"),
    Term("n_eff in place of n", Evidence.null_terms, "(s.mass @ s.mass)", "1e-99"),
    Term("the jump's floor, the slope", Evidence.null_terms, "abs(slopes)", "0"),
    Term(
        "the floor V",
        few_units.AtTheNull.limit,
        "np.maximum(root, plain)",
        "root",
        shapes_test=True,
    ),
    Term(
        "the threshold V / 50",
        few_units.NullTerms.where_needed,
        "variances / _AMPLE",
        "0",
    ),
    Term(
        "the df of skewed losses",
        Evidence.spread,
        "if not self.is_share",
        "if False",
        TEST_SET,
    ),
    Term("the step for losses that tie", STEPS, "self._mostly_tie()", "False"),
    Term(
        "the step for successes",
        STEPS,
        "    if any(not",
        "    return 0 * steps\n    if any(not",
        SHARES,
    ),
    Term("the step within each base", STEPS, "first.n_bases > 1", "False", SHARES),
    Term(
        "each model's own step",
        STEPS,
        "np.diag(steps), np.diag(steps)",
        "[0], [0]",
        "precision",
    ),
    Term(
        "the span of 2",
        closed_forms.span_of_share,
        "return 2",
        "return 1",
        "gate.*(auc|average|MCC)",
        shapes_evidence=True,
    ),
    Term(
        "the worst loss as the span",
        closed_forms.worst_loss,
        "-np.log(max(least, EPS))",
        "0",
        "log.loss",
        shapes_evidence=True,
    ),
    Term("merging periods", time_series.evened_out, "_MOST_UNEVEN", "np.inf", IN_TIME),
    Term(
        "fewer cosines for persistent errors",
        time_series.cosine_variances,
        "n_slow_cosines(influence)",
        "np.full((2, 2), most)",
        IN_TIME,
    ),
    Term(
        "cosines for a long horizon",
        time_series.usable_horizon,
        "if is_long",
        "if False",
        "horizon",
        shapes_evidence=True,
    ),
]
