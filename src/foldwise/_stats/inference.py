"""What every test provides."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from foldwise._stats.differences import Differences, Wider
from foldwise._utils.typing import Floats, Ints

FEW_ROWS_STEP = "an allowance for estimates that rest on few rows"


class Description(NamedTuple):
    """A test, as reports state it."""

    name: str  # As in Comparison.method.
    title: str
    short_title: str  # For the one line that a printout has.
    source: str
    df: float
    posterior: str = "Flat prior, with the test's standard error"
    widened_by: "Description | None" = None
    unpublished: tuple[str, ...] = ()  # The steps that rest on simulation alone.


class Inference(ABC):
    """The means of some models, and how sure their differences are.

    Models are given by position, and `a` and `b` are arrays of one length.
    """

    description: Description

    @abstractmethod
    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the tests of a minus b."""

    @property
    @abstractmethod
    def coordinates(self) -> Floats:
        """A point per model.

        The correlation between two pairs' differences is the cosine of the angle
        between the lines that join each pair's points.
        """

    def own(self, models: Ints) -> Differences | None:
        """Return the models' own means, or None if the test cannot bound them."""
        return None

    def limit_with_more_splits(self, a: Ints, b: Ints) -> Differences:
        """Return the tests with the standard errors of infinitely many splits."""
        return self.differences(a, b)

    def directions(self, a: Ints, b: Ints) -> Floats:
        """Return R, a row per pair, with R @ R.T proportional to their covariance."""
        return np.asarray(self.coordinates[a] - self.coordinates[b])


class Widened(Inference):
    """A named test, widened wherever a second test is less sure."""

    def __init__(self, named: Inference, second: Inference) -> None:
        self._named, self._second = named, second
        self.description = named.description._replace(widened_by=second.description)

    def differences(self, a: Ints, b: Ints) -> Differences:
        """Return the wider of the two tests of a minus b."""
        return Wider.of(self._named.differences(a, b), self._second.differences(a, b))

    def limit_with_more_splits(self, a: Ints, b: Ints) -> Differences:
        """Return the tests with the standard errors of infinitely many splits."""
        both = self._named, self._second
        return Wider.of(*(test.limit_with_more_splits(a, b) for test in both))

    def own(self, models: Ints) -> Differences | None:
        """Return the models' own means, by whichever of the tests can bound them."""
        named, second = self._named.own(models), self._second.own(models)
        return Wider.of(named, second) if named and second else named or second

    @property
    def coordinates(self) -> Floats:
        """The named test's point for each model."""
        return self._named.coordinates
