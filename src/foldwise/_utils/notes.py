"""What a reader should know about a result beside its numbers: notes and warnings."""

import inspect
import warnings
from collections.abc import Iterable
from typing import Literal, NamedTuple

from foldwise._utils.metric_names import words_of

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
