"""The records that a comparison returns, and the options of its tests."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, get_args

from foldwise._utils.checks import check_alpha, check_choice
from foldwise._utils.typing import Adjustment, Alternative
from foldwise._utils.wording import quoted

MOST_MODELS_FOR_ALL_PAIRS = 2_000
MOST_PAIRS_FOR_MAX_T = 50_000


@dataclass(frozen=True, slots=True)
class RankedModel:
    """One model's place in `Comparison.ranking`.

    Attributes
    ----------
    name : str
        The model's name.
    mean, std : float
        The mean and the sample standard deviation of its scores over the splits.
    gap : float
        Its mean minus the best model's mean.
    gap_low, gap_high : float
        The two-sided interval of the gap at level ``1 - alpha / (k - 1)``, for k
        models. It excludes zero exactly when ``p_vs_best < alpha``.
    p_vs_best : float
        The two-sided corrected p-value of the gap times k - 1, at most 1.
    fit_time : float or None
        The mean seconds that one fit takes alone, where that is known.
    candidate_params : mapping or None
        The parameters of a search's candidate. None for other models.

    Examples
    --------
    >>> from foldwise import compare_scores
    >>> scores = {"a": [0.8, 0.9, 0.7], "b": [0.7, 0.6, 0.5]}
    >>> last = compare_scores(scores, n_train=80, n_test=20).ranking[-1]
    >>> last.name, round(last.gap, 3)
    ('b', -0.2)
    """

    name: str
    mean: float
    std: float
    gap: float
    gap_low: float
    gap_high: float
    p_vs_best: float
    fit_time: float | None
    candidate_params: Mapping[str, Any] | None


@dataclass(frozen=True, slots=True)
class Pair:
    """The corrected t-test of model `a` minus model `b`.

    Attributes
    ----------
    a, b : str
        The models' names.
    difference, std_error : float
        The mean of a minus b, and its corrected standard error.
    ci_low, ci_high : float
        The ``1 - alpha`` interval of the difference. It is for this pair alone, not
        adjusted for the others, and open-ended if the test is one-sided.
    t_stat : float
        The difference divided by its standard error.
    df : int
        The number of splits minus one.
    p_value, p_adjusted : float
        The p-value before and after adjustment for the family of pairs.
    significant : bool
        Whether ``p_adjusted < alpha``.
    winner : str or None
        The better model if the difference is significant, else None.

    Examples
    --------
    >>> from foldwise import compare_scores
    >>> scores = {"a": [0.8, 0.9, 0.7], "b": [0.7, 0.6, 0.5]}
    >>> pair = compare_scores(scores, n_train=80, n_test=20).pair("a", "b")
    >>> round(pair.p_value, 3), pair.significant, pair.winner
    (0.12, False, None)
    """

    a: str
    b: str
    difference: float
    std_error: float
    ci_low: float
    ci_high: float
    t_stat: float
    df: int
    p_value: float
    p_adjusted: float
    significant: bool
    winner: str | None


@dataclass(frozen=True, slots=True)
class Probabilities:
    """The chances that one model is better than, as good as or worse than another.

    Attributes
    ----------
    better, equivalent, worse : float
        Posterior probabilities that sum to 1. `equivalent` is the probability that
        the difference lies within the region of practical equivalence.

    Examples
    --------
    >>> from foldwise import compare_scores
    >>> scores = {"a": [0.8, 0.9, 0.7], "b": [0.7, 0.6, 0.5]}
    >>> result = compare_scores(scores, n_train=80, n_test=20)
    >>> round(result.probabilities("a", "b", rope=0.05).better, 2)
    0.91
    """

    better: float
    equivalent: float
    worse: float


@dataclass(frozen=True)
class Options:
    """How the scores are tested. Make one with `checked_options`."""

    reference: str | None
    alpha: float
    alternative: Alternative
    adjust: Adjustment


def checked_options(
    names: Collection[str],
    reference: str | None,
    alpha: float,
    alternative: Alternative,
    adjust: Adjustment,
) -> Options:
    """Return the options, if they make sense for these models."""
    check_choice("alternative", alternative, get_args(Alternative))
    check_choice("adjust", adjust, get_args(Adjustment))
    k = len(names)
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
    return Options(reference, check_alpha(alpha), alternative, adjust)


def check_all_pairs_fit(n_models: int) -> None:
    """Refuse more models than all pairs can be held for."""
    if n_models > MOST_MODELS_FOR_ALL_PAIRS:
        raise ValueError(
            f"All pairs can be tested for at most {MOST_MODELS_FOR_ALL_PAIRS:,} "
            f"models, and there are {n_models:,}. Test each model against one, with "
            "reference= or Comparison.with_options(reference=...), or read contenders."
        )
