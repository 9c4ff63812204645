"""An argument that differs from model to model."""

from collections.abc import Collection, Mapping
from typing import Any

from foldwise._utils.checks import check_same_rows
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
