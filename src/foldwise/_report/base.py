"""The base classes of results: their printouts, frames, tables and saved files."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Protocol, Self, TypeVar

from foldwise._display import html, latex, markdown, text
from foldwise._display.cells import Page, Table
from foldwise._records.arguments import Options
from foldwise._utils import documents
from foldwise._utils.checks import check_choice, import_extra
from foldwise._utils.immutable import Immutable
from foldwise._utils.messages import Note
from foldwise._utils.typing import Adjustment
from foldwise._verdict.pairs import Roster

if TYPE_CHECKING:
    import pandas as pd


class Reportable:
    """A result says what is on its page and in its tables, and this sets them."""

    __slots__ = ()
    _KINDS: ClassVar[tuple[str, ...]]

    def _page(self) -> Page:
        raise NotImplementedError

    def _table(self, kind: str) -> Table:
        raise NotImplementedError

    def _columns(self, kind: str) -> Mapping[str, Any]:
        raise NotImplementedError

    def _kind(self, kind: str | None) -> str:
        if kind is None:
            return self._KINDS[0]
        check_choice("kind", kind, self._KINDS)
        return kind

    def __repr__(self) -> str:
        return text.render(self._page())

    def _repr_html_(self) -> str:
        return html.render(self._page())

    def to_frame(self, kind: str | None = None) -> "pd.DataFrame":
        """Return a tidy pandas frame, at full precision.

        Parameters
        ----------
        kind : str, optional
            Which table, by default the first that the class lists. A comparison has
            "ranking", "pairs", "scores" and "metrics", and a search also "searches".
        """
        kind = self._kind(kind)
        return import_extra("pandas", "to_frame").DataFrame(
            self._columns(kind), copy=True
        )

    def to_markdown(self, kind: str | None = None) -> str:
        """Return a Markdown table with a caption.

        Parameters
        ----------
        kind : str, optional
            Which table, as in `to_frame`.
        """
        return markdown.render(self._table(self._kind(kind)))

    def to_latex(
        self,
        kind: str | None = None,
        *,
        caption: str | None = None,
        label: str | None = None,
    ) -> str:
        """Return a LaTeX table with a caption. It needs the booktabs package.

        A table that is longer than a page needs longtable too, and one that has to be
        scaled down to the width of the page needs graphicx.

        Parameters
        ----------
        kind : str, optional
            Which table, as in `to_frame`.
        caption : str, optional
            Your own caption, as plain text. The sentences on the method then become a
            note below the table.
        label : str, optional
            A label to refer to the table by.
        """
        return latex.render(self._table(self._kind(kind)), caption, label)


class _Ranking(Protocol):
    """What the analysis of one data set and that of many both have."""

    metric: str
    greater_is_better: bool
    options: Options

    @property
    def sample(self) -> Roster: ...
    @property
    def best(self) -> str: ...
    @property
    def contenders(self) -> tuple[str, ...]: ...
    @property
    def notes(self) -> tuple[Note, ...]: ...


AnyAnalysis = TypeVar("AnyAnalysis", bound=_Ranking)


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
        return self._analysis.best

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
