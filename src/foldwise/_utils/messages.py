"""Words for the user: phrases, notes beside the numbers, and warnings."""

import inspect
import math
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from foldwise._utils.metric_names import words_of


def count(n: int, noun: str) -> str:
    """Return "1 split" or "30 splits"."""
    return f"{n:,} {noun}" + ("" if n == 1 else "s")


def rounded(value: float) -> str:
    """Return three significant digits: "0.0357", or "1,890" rather than "1.89e+03"."""
    return f"{float(f'{value:.3g}'):,.12g}"


def amount_of_data(n_rows: int, rows_per_group: float | None) -> str:
    """Return "900 rows", or "90 groups (900 rows)" if groups are the units."""
    if rows_per_group is None:
        return count(n_rows, "row")
    return f"{count(math.ceil(n_rows / rows_per_group), 'group')} ({n_rows:,} rows)"


def listing(items: Iterable[str], most: int = 5) -> str:
    """Return "a, b and c", or "a, b and 7 more" when there are too many."""
    shown = list(items)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    if len(shown) < 2:
        return "".join(shown)
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def quoted(names: Iterable[object], most: int = 5) -> str:
    """Return a listing of names as Python would write them."""
    return listing(map(repr, names), most)


def elide(text: str, most: int) -> str:
    """Shorten a text in the middle, since names often differ only at the end."""
    if len(text) <= most:
        return text
    kept = most - 3
    return f"{text[: kept - kept // 2]}...{text[len(text) - kept // 2 :]}"


def capitalised(text: str) -> str:
    """Return a text with its first letter in upper case, and the others as they are."""
    return text[0].upper() + text[1:]


def short_keys(keys: Collection[str]) -> dict[str, str]:
    """Drop a pipeline step's prefix where the rest is unambiguous."""
    endings = {key: key.rpartition("__")[2] for key in keys}
    totals = Counter(endings.values())
    return {
        key: ending if totals[ending] == 1 else key for key, ending in endings.items()
    }


# The package's own context managers run within contextlib.
_INSIDE = ("foldwise._", "contextlib")


class ComparisonWarning(UserWarning):
    """Something about a comparison may make its verdict misleading or incomplete.

    A `Comparison` keeps the text of these warnings in its ``notes``.

    Examples
    --------
    Stop at the first caution, which for a doubtful design is before any fit:

    >>> import warnings
    >>> from foldwise import ComparisonWarning, corrected_resampled_ttest
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", ComparisonWarning)
    ...     corrected_resampled_ttest([2, 3, 4], [1, 2, 3], 80, 20)
    Traceback (most recent call last):
    foldwise.ComparisonWarning: The two models differ by the same amount ...
    """


def warn(message: str, category: type[Warning] = ComparisonWarning) -> None:
    """Warn from the nearest frame outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(_INSIDE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


NoteKind = Literal["caution", "correction", "by-row", "remark"]
# A finding puts the user's names of models and columns in quotes. A search for a
# metric or this pattern consumes each such name whole, and so finds no metric in it.
_QUOTED = r"(?<!\w)(?P<quote>['\"])(\\.|[^\\])*?(?P=quote)(?!\w)"


class Note(NamedTuple):
    """A finding in words fit for a paper, and advice to the user.

    A "caution" bears on the verdict, so summaries and captions repeat its finding. A
    "correction" is a caution that holds for the corrected t-test alone, and "by-row"
    marks one for the tests that use the rows. A "remark" concerns the reading or the
    running, and only the printout shows it.
    """

    kind: NoteKind
    finding: str
    advice: str = ""

    @classmethod
    def from_text(cls, text: str) -> "Note":
        """Return the note that prints as `text`."""
        finding, line_break, advice = text.partition("\n")
        return cls("caution" if line_break else "remark", finding, advice)

    def holds_for(self, test: str | None) -> bool:
        """Tell whether the note holds for the test of this name."""
        return {"correction": "corrected", "by-row": "by-row"}.get(
            self.kind, test
        ) == test

    def mentions(self, metric: str) -> bool:
        """Tell whether the finding has a metric's name between two other words."""
        pattern = rf"(?<= )(?P<metric>{re.escape(metric)}) |{_QUOTED}"
        return any(match["metric"] for match in re.finditer(pattern, self.finding))

    def renamed(self, metric: str, name: str) -> "Note":
        """Return the note with another name for its metric. Quoted names stay.

        Saved results hold their notes as sentences, so the name is found in the text.
        """
        pattern = rf"(?<!\S)(?P<metric>{re.escape(metric)})(?!\w)|{_QUOTED}"
        text = re.sub(pattern, lambda m: name if m["metric"] else m[0], self.finding)
        return self._replace(finding=text)

    def __str__(self) -> str:
        separator = " " if self.kind == "remark" else "\n"
        return f"{self.finding}{separator}{self.advice}".rstrip()


def warn_of(notes: Iterable[Note]) -> list[Note]:
    """Raise each note as a warning, and return them to be kept."""
    raised = list(notes)
    for note in raised:
        warn(str(note))
    return raised


def warn_of_cautions(notes: Iterable[Note]) -> None:
    """Raise the notes that bear on the verdict, once each."""
    warn_of(dict.fromkeys(note for note in notes if note.kind != "remark"))


class Notes:
    """The notes of a comparison, each raised as a warning when it is first found.

    `test` names the one test in use. With None, only the notes for any test are raised.
    `raised` are notes that the user has had already.
    """

    def __init__(self, test: str | None, raised: Iterable[Note] = ()) -> None:
        self.test, self._raised = test, set(raised)
        self.kept: list[Note] = []

    def add(self, notes: Iterable[Note]) -> None:
        """Keep notes that hold for all the metrics, and raise them."""
        for note in notes:
            if note not in self.kept:
                self.kept.append(note)
                self.warn_of([note])

    def warn_of(self, notes: Iterable[Note]) -> None:
        """Raise the notes that are new, and that apply to the test in use."""
        for note in notes:
            if note not in self._raised and note.holds_for(self.test):
                self._raised.update(warn_of([note]))


def advice_on_extremes(metric: str) -> str:
    """Return a metric that extreme values sway less than they sway this one."""
    words = set(words_of(metric))
    if {"log", "loss"} <= words or "logloss" in words:
        return "Try the Brier score, which one overconfident prediction sways less."
    if words & {"squared", "mse", "rmse", "r2"} and "log" not in words:
        return "Try the absolute error, or a target on the log scale."
    if words & {"absolute", "mae"} and "percentage" not in words:
        return "If relative errors matter more, try a target on the log scale."
    return "Try a metric that extreme values sway less."


def constant_difference(who: str, unit: str = "split") -> Note:
    """Return the caution for a non-zero difference that has no variance."""
    return Note(
        "caution",
        f"{who} differ by the same amount on every {unit}, so the test sees no "
        "variance and overstates its certainty.",
        f"Check that the {unit}s differ from each other, and use more {unit}s or a "
        "finer metric.",
    )
