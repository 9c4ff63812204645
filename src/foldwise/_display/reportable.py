"""The printouts, frames and tables that every result makes in the same way."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from foldwise._display import html, latex, markdown, text
from foldwise._display.table import Page, Table
from foldwise._utils.checks import check_choice
from foldwise._utils.extras import import_extra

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
