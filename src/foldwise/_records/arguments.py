"""Arguments once they are checked: the options, and values for each model or run."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple, get_args

import numpy as np

from foldwise._utils.checks import check_alpha, check_choice, check_same_rows, is_number
from foldwise._utils.messages import quoted
from foldwise._utils.typing import Adjustment, Alternative, Data, Ints, Margin, Method

MOST_MODELS_FOR_ALL_PAIRS = 2_000
MOST_PAIRS_FOR_MAX_T = 50_000


OPTIONS = ("reference", "alpha", "adjust", "alternative", "method", "margin")
OPPOSITE: dict[Alternative, Alternative] = {
    "greater": "less",
    "less": "greater",
    "two-sided": "two-sided",
}


@dataclass(frozen=True)
class Options:
    """How the scores are tested. Make one with `checked_options`.

    `margin` is for the judged metric. If a margin was given for each metric, `margins`
    holds them all, and `on_metric` picks one. The `method` "auto" stands for no choice,
    and `inference_for` turns it into a test.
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

    @property
    def arguments(self) -> dict[str, Any]:
        """The arguments from which `checked_options` makes these options."""
        values = {name: getattr(self, name) for name in OPTIONS}
        return values | {"margin": self.given_margin}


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


class PerModel:
    """Give each model its own ``X`` or its own ``params``.

    Parameters
    ----------
    values : dict
        Model name to value. Every model needs an ``X``, with the same rows in the same
        order. A model that is missing from ``params`` gets none.

    Notes
    -----
    Pipelines share their leading steps only if they are given the very same object.

    Examples
    --------
    Do the blood measurements help to predict diabetes?

    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import LinearRegression
    >>> from foldwise import PerModel, compare_estimators
    >>> X, y = load_diabetes(return_X_y=True)
    >>> models = {"basic": LinearRegression(), "with blood": LinearRegression()}
    >>> features = PerModel({"basic": X[:, :4], "with blood": X})
    >>> compare_estimators(models, features, y).pairs[0].winner
    'with blood'
    """

    def __init__(self, values: Mapping[str, Any]) -> None:
        if not isinstance(values, Mapping):
            raise TypeError(
                "PerModel takes a dict of model name to value; got "
                f"{type(values).__name__}."
            )
        self.values = {str(name): value for name, value in values.items()}

    def __repr__(self) -> str:
        return f"PerModel({{{', '.join(f'{name!r}: ...' for name in self.values)}}})"


def values_by_model(
    argument: str, given: Any, names: Collection[str]
) -> dict[str, Any]:
    """Return each model's value, which is None if a PerModel leaves it out."""
    if not isinstance(given, PerModel):
        return dict.fromkeys(names, given)
    if unknown := [name for name in given.values if name not in names]:
        raise ValueError(
            f"{argument} has an entry for {quoted(unknown)}, and no model has that "
            f"name. The names are {quoted(names, 10)}."
        )
    return {name: given.values.get(name) for name in names}


def features_by_model(X: Data, names: Collection[str]) -> dict[str, Any]:
    """Return each model's X, if all have one and their rows agree."""
    features = values_by_model("X", X, names)
    if isinstance(X, PerModel):
        if missing := [name for name, value in features.items() if value is None]:
            raise ValueError(f"X has no entry for {quoted(missing)}. Add one.")
        check_same_rows({f"X[{name!r}]": value for name, value in features.items()})
    return features


class Runs:
    """One method that was trained several times, usually with other seeds.

    It stands in place of one model in `compare_predictions`, `compare_fitted` or
    `compare_items`. The method's score is the mean over its runs, and the test allows
    both for the luck of the training runs and for that of the test rows.

    Parameters
    ----------
    runs : list
        Each run's predictions, fitted estimator or item scores. Methods may have
        different numbers of runs, and a plain model may stand beside them.

    Examples
    --------
    >>> import numpy as np
    >>> from foldwise import Runs, compare_items
    >>> rng = np.random.default_rng(0)
    >>> lucky, usual = rng.random((2, 1000)) < [[0.9], [0.8]]
    >>> old = rng.random(1000) < 0.8
    >>> compare_items({"new": lucky, "old": old}).pairs[0].winner
    'new'
    >>> print(compare_items({"new": Runs([lucky, usual]), "old": old}).pairs[0].winner)
    None
    """

    def __init__(self, runs: Iterable[Any]) -> None:
        is_one = hasattr(runs, "fit") or hasattr(runs, "columns")
        if is_one or isinstance(runs, str | Mapping) or not isinstance(runs, Iterable):
            raise TypeError(
                "Runs takes a list with an entry for each run; got "
                f"{type(runs).__name__}."
            )
        self.runs = tuple(runs)
        if not self.runs:
            raise ValueError("Runs is empty. Give it one or more runs.")

    def __repr__(self) -> str:
        return f"Runs([{', '.join('...' for _ in self.runs)}])"


class Lineup(NamedTuple):
    """Every single run under a label of its own, and the model that each belongs to."""

    names: tuple[str, ...]
    members: dict[str, Any]
    owners: Ints

    @classmethod
    def of(cls, models: Mapping[str, Any]) -> "Lineup":
        """Spell out the Runs among some models."""
        members, owners = {}, []
        for owner, (name, model) in enumerate(models.items()):
            runs = model.runs if isinstance(model, Runs) else (model,)
            for number, run in enumerate(runs):
                label = f"{name} (run {number})" if len(runs) > 1 else name
                while label != name and label in models:
                    label += "'"
                members[label] = run
                owners.append(owner)
        return cls(tuple(models), members, np.array(owners))

    def runs_of(self, name: str) -> list[str]:
        """Return the labels of one model's runs."""
        return list(compress(self.members, self.owners == self.names.index(name)))

    @property
    def has_runs(self) -> bool:
        """Whether some model has more than one run."""
        return len(self.members) > len(self.names)
