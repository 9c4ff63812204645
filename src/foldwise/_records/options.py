"""How scores are tested, and the limits on how many models can be."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

from foldwise._utils.checks import check_alpha, check_choice, is_number
from foldwise._utils.typing import Adjustment, Alternative, Margin, Method
from foldwise._utils.wording import quoted

MOST_MODELS_FOR_ALL_PAIRS = 2_000
MOST_PAIRS_FOR_MAX_T = 50_000


@dataclass(frozen=True)
class Options:
    """How the scores are tested. Make one with `checked_options`.

    `margin` is for the judged metric. If a margin was given for each metric, `margins`
    holds them all, and `on_metric` picks one. The `method` "auto" stands for no choice,
    and `_methods` turns it into a test.
    """

    reference: str | None
    alpha: float
    alternative: Alternative
    adjust: Adjustment
    method: Method = "auto"
    margin: float | None = None
    margins: Mapping[str, float] | None = None

    def on_metric(
        self, metric: str, metrics: Collection[str], labels: Collection[str] = ()
    ) -> "Options":
        """Return the options with the margin for this one of the `metrics`.

        `labels` are what reports call the metrics, where that differs.
        """
        if self.margins is None:
            return self
        if unknown := [name for name in self.margins if name not in metrics]:
            raise ValueError(
                f"margin has an entry for {quoted(unknown)}, which is not among the "
                f"metrics: {quoted(labels or metrics, 10)}. A metric that needs "
                "greater_is_better is judged in a call of its own."
            )
        return replace(self, margin=self.margins.get(metric))

    @property
    def given_margin(self) -> Margin:
        """The margin in the form that it was given in."""
        return self.margin if self.margins is None else self.margins


def checked_options(
    names: Collection[str],
    reference: str | None = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    adjust: Adjustment = "holm",
    method: Method = "auto",
    margin: Margin = None,
) -> Options:
    """Return the options, if they make sense for these models."""
    check_choice("alternative", alternative, get_args(Alternative))
    check_choice("adjust", adjust, get_args(Adjustment))
    check_choice("method", method, get_args(Method))
    margins = None
    if isinstance(margin, Mapping) and margin:
        margins, margin = {str(m): _checked_margin(v) for m, v in margin.items()}, None
    single = None if margin is None else _checked_margin(margin)
    k = len(names)
    if method == "by-row":
        check_rows_fit(k)
    if reference is not None:
        reference = str(reference)
        if reference not in names:
            raise ValueError(
                f"reference must be the name of a model, got {reference!r}. The names "
                f"are {quoted(names, most=10)}."
            )
    elif alternative != "two-sided" and k > 2:
        raise ValueError(
            f"alternative={alternative!r} needs a direction, which all pairs of {k} "
            "models do not have. Pass reference= to test each model against one."
        )
    n_pairs = k * (k - 1) // 2 if reference is None else k - 1
    if adjust == "max-t" and n_pairs > MOST_PAIRS_FOR_MAX_T:
        raise ValueError(
            f"adjust='max-t' takes at most {MOST_PAIRS_FOR_MAX_T:,} pairs, and these "
            f"models make {n_pairs:,}. Pass reference= to test each model against one, "
            "or use adjust='holm'."
        )
    return Options(
        reference, check_alpha(alpha), alternative, adjust, method, single, margins
    )


def _checked_margin(margin: Any) -> float:
    if not (is_number(margin) and 0 < margin < math.inf):
        raise ValueError(
            "margin must be None, a positive number in the metric's units such as "
            f"0.01, or a dict of metric to such a number; got {margin!r}."
        )
    return float(margin)


def check_all_pairs_fit(n_models: int) -> None:
    """Refuse more models than all pairs can be held for."""
    if n_models > MOST_MODELS_FOR_ALL_PAIRS:
        raise ValueError(
            f"All pairs can be tested for at most {MOST_MODELS_FOR_ALL_PAIRS:,} "
            f"models, and there are {n_models:,}. Test each model against one, with "
            "reference= or Comparison.with_options(reference=...), or read contenders."
        )


def check_rows_fit(n_models: int) -> None:
    """Refuse more models than covariances from the rows can be held for."""
    if n_models > MOST_MODELS_FOR_ALL_PAIRS:
        raise ValueError(
            f"Tests on scores per row take at most {MOST_MODELS_FOR_ALL_PAIRS:,} "
            f"models or runs, and there are {n_models:,}. Compare fewer."
        )
