"""What a comparison on one data set and one over many data sets have in common."""

import os
from collections.abc import Mapping
from typing import Any, ClassVar, Generic, Self, TypeVar

from foldwise._datasets.rank_tests import DatasetAnalysis
from foldwise._display.reportable import Reportable
from foldwise._utils import documents
from foldwise._utils.immutable import Immutable
from foldwise._utils.typing import Adjustment
from foldwise._verdict.analysis import Analysis

AnyAnalysis = TypeVar("AnyAnalysis", Analysis, DatasetAnalysis)


class Ranked(Reportable, Immutable, Generic[AnyAnalysis]):
    """A result that ranks models. It is saved as its scores and its options."""

    _KINDS: ClassVar[tuple[str, ...]] = ("ranking", "pairs", "scores")
    _FORMAT: ClassVar[str]
    _analysis: AnyAnalysis

    def __init__(self, analysis: AnyAnalysis) -> None:
        object.__setattr__(self, "_analysis", analysis)

    def _document(self) -> documents.Document:
        raise NotImplementedError

    @staticmethod
    def _analyse(document: documents.Document) -> Any:
        raise NotImplementedError

    @property
    def names(self) -> tuple[str, ...]:
        """The tested models, in input order. Those in `failures` are left out."""
        return self._analysis.sample.names

    @property
    def metric(self) -> str:
        """The metric that is judged."""
        return self._analysis.metric

    @property
    def greater_is_better(self) -> bool:
        """Whether a higher score is a better one."""
        return self._analysis.greater_is_better

    @property
    def reference(self) -> str | None:
        """The model that `pairs` sets the others against, or None for all pairs."""
        return self._analysis.options.reference

    @property
    def alpha(self) -> float:
        """The significance level."""
        return self._analysis.options.alpha

    @property
    def adjust(self) -> Adjustment:
        """How the tests of `pairs` are adjusted for each other."""
        return self._analysis.options.adjust

    @property
    def best(self) -> str:
        """The first model of `ranking`, whether or not its lead is significant."""
        return self._analysis.ranking[0].name

    @property
    def contenders(self) -> tuple[str, ...]:
        """The models that cannot be ruled out as the best, in order of `ranking`."""
        return self._analysis.contenders

    @property
    def failures(self) -> Mapping[str, str]:
        """The models that lack a score and so are not ranked, each with the reason."""
        return self._analysis.sample.failures

    @property
    def notes(self) -> tuple[str, ...]:
        """Every caution from making, reading and judging the scores."""
        return tuple(map(str, self._analysis.notes))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to one JSON file, atomically.

        Parameters
        ----------
        path : str or path-like
            The file. One that exists is replaced. Candidate parameters that JSON
            cannot hold are stored as their repr.
        """
        # These are for other programs that read the file. Loading derives them again.
        derived = {"notes": self.notes, "failures": self.failures}
        documents.write(self._document() | derived, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a file that `save` wrote. No code in the file is run.

        Parameters
        ----------
        path : str or path-like
            The file.

        Raises
        ------
        ValueError
            If the file is damaged, is something else, or has a newer format.
        """
        return cls(documents.read(path, cls._FORMAT, cls._analyse))
