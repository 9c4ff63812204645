"""Arguments that hold several values: one for each model, or one for each run."""

from collections.abc import Collection, Iterable, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from foldwise._utils.checks import check_same_rows
from foldwise._utils.typing import Ints
from foldwise._utils.wording import quoted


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


def features_by_model(X: Any, names: Collection[str]) -> dict[str, Any]:
    """Return each model's X, if all have one and their rows agree."""
    features = values_by_model("X", X, names)
    if isinstance(X, PerModel):
        if missing := [name for name, own in features.items() if own is None]:
            raise ValueError(f"X has no entry for {quoted(missing)}. Add one.")
        check_same_rows({f"X[{name!r}]": own for name, own in features.items()})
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
