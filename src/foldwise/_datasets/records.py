"""What the layers hand each other for a comparison over many data sets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from foldwise._records.options import Options
from foldwise._records.score_table import library_versions
from foldwise._records.verdict import leading
from foldwise._utils.immutable import Record
from foldwise._utils.notes import Note
from foldwise._utils.typing import Bools, Floats, Ints

RankTest = Literal["wilcoxon", "nemenyi"]


@dataclass(frozen=True)
class DatasetTable:
    """Scores of shape (models, data sets), with NaN where one is missing.

    ``own_wins[i, j]`` counts the data sets whose own test has i beat j.
    """

    names: tuple[str, ...]
    datasets: tuple[str, ...]
    scores: Floats
    metric: str
    greater_is_better: bool
    eps: float
    own_wins: Ints | None = None
    notes: tuple[Note, ...] = ()
    versions: Mapping[str, str] = field(default_factory=library_versions)


@dataclass(frozen=True, repr=False)
class MeanRank(Record):
    """One model's place in `DatasetComparison.ranking`.

    Attributes
    ----------
    name : str
        The model's name.
    mean_rank : float
        Its mean rank over the data sets. The best is 1, and ties share their ranks.
    """

    name: str
    mean_rank: float


@dataclass(frozen=True, repr=False)
class DatasetPair(Record):
    """The test of model `a` against model `b` over the data sets.

    Attributes
    ----------
    a, b : str
        The models' names.
    wins, ties, losses : int
        The data sets on which a's score is better than, equal to and worse than b's.
    p_value, p_adjusted : float
        The two-sided p-value, before and after adjustment for the family of pairs.
        Nemenyi's allows for all pairs by itself, so there the two are equal.
    significant : bool
        Whether ``p_adjusted < alpha``.
    winner : str or None
        The better model if the difference is significant, else None.
    significant_wins, significant_losses : int or None
        The data sets whose own test finds a better, and worse, than b. None unless
        the results were `Comparison` objects.
    """

    a: str
    b: str
    wins: int
    ties: int
    losses: int
    p_value: float
    p_adjusted: float
    significant: bool
    winner: str | None
    significant_wins: int | None
    significant_losses: int | None


@dataclass(frozen=True, repr=False)
class Friedman(Record):
    """The test of whether any of the models differ in rank.

    Attributes
    ----------
    chi2 : float
        Friedman's statistic, corrected for ties.
    f_stat, p_value : float
        Iman and Davenport's F from it, and the p-value of that.
    """

    chi2: float
    f_stat: float
    p_value: float


@dataclass(frozen=True)
class DatasetVerdict:
    """All that a report may say of a comparison over data sets.

    `scores` and `is_best` have a row per model of `names`. `versus_anchor` sets every
    other model against the reference, or else against the best.
    """

    names: tuple[str, ...]
    datasets: tuple[str, ...]
    scores: Floats
    is_best: Bools
    metric: str
    greater_is_better: bool
    options: Options
    test: RankTest
    version: str
    ranking: tuple[MeanRank, ...]
    pairs: tuple[DatasetPair, ...]
    anchor: str
    versus_anchor: Mapping[str, DatasetPair]
    friedman: Friedman
    critical_difference: float | None
    notes: tuple[Note, ...]

    def leading(self, most: int) -> list[MeanRank]:
        """Return the best `most` models, with the anchor always among them."""
        return leading(self.ranking, self.anchor, most)
