"""Models' names for tables and sentences: short enough to show, and still distinct."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import takewhile

from foldwise._display.table import visible
from foldwise._utils.wording import elide, listing

# Text that can be wrapped is cut only beyond this length.
LONGEST = 240
_CONTEXT = 12


def distinct_labels(names: Iterable[str], roomy: int = LONGEST) -> dict[str, str]:
    """Return a label for each name.

    A name longer than `roomy` loses what all the names have in common. One that is
    still longer than LONGEST loses its middle.
    """
    labels = {name: visible(name) for name in names}
    if len(labels) > 1 and max(map(len, labels.values())) > roomy:
        parts = {name: label.split(", ") for name, label in labels.items()}
        common = set.intersection(*map(set, parts.values()))
        for name, own in parts.items():
            kept = [part for part in own if part not in common]
            if len(labels[name]) > roomy and 0 < len(kept) < len(own):
                labels[name] = ", ".join([*kept, "..."])
        labels |= _without_shared_ends(
            {n: x for n, x in labels.items() if len(x) > roomy}
        )
    labels = {name: elide(label, LONGEST) for name, label in labels.items()}
    totals = Counter(labels.values())
    return {
        name: label if totals[label] == 1 else f"{label} (#{position})"
        for position, (name, label) in enumerate(labels.items(), 1)
    }


def _without_shared_ends(labels: dict[str, str]) -> dict[str, str]:
    if len(labels) < 2:
        return labels
    start = _shared_length(labels.values())
    end = _shared_length(label[start:][::-1] for label in labels.values())
    most = 2 * _CONTEXT + 3
    # The name of the parameter that differs is shared, and must stay whole.
    head = next(iter(labels.values()))[:start]
    start -= min(len(re.split(r"[,( ]", head)[-1]), 3 * _CONTEXT)
    return {
        name: elide(label[:start], most)
        + label[start : len(label) - end]
        + elide(label[len(label) - end :], most)
        for name, label in labels.items()
    }


def _shared_length(texts: Iterable[str]) -> int:
    """Return the length of the start that all the texts have."""
    places = zip(*texts, strict=False)
    return sum(1 for _ in takewhile(lambda chars: len(set(chars)) == 1, places))


MOST_IN_DETAIL = 4


class Naming:
    """Labels for the models of one result, quoted always or where they are unclear."""

    def __init__(self, names: Iterable[str], always_quoted: bool = True) -> None:
        self.labels, self._always_quoted = distinct_labels(names), always_quoted

    def one(self, name: str) -> str:
        """Return one name."""
        label = self.labels[name]
        is_plain = not self._always_quoted and re.fullmatch(r"[\w.=+-]+", label)
        return label if is_plain else f'"{label}"'

    def some(self, names: Sequence[str]) -> str:
        """Return a few names in full, and many by their number."""
        if len(names) > MOST_IN_DETAIL:
            return f"{self.one(names[0])} and {len(names) - 1:,} other models"
        return listing(map(self.one, names))

    def subject(self, names: Sequence[str]) -> str:
        """Return the names with "is" or "are"."""
        return f"{self.some(names)} {'is' if len(names) == 1 else 'are'}"

    def against(
        self, anchor: str, better: Sequence[str], worse: Sequence[str]
    ) -> list[str]:
        """Return sentences on who beats the anchor, and whom it beats."""
        sentences = []
        if better:
            sentences.append(
                f"{self.subject(better)} significantly better than {self.one(anchor)}."
            )
        if worse:
            sentences.append(
                f"{self.one(anchor)} is significantly better than {self.some(worse)}."
            )
        return sentences

    def undecided(self, anchor: str, names: Sequence[str]) -> str:
        """Return a sentence on the models that do not differ significantly from it."""
        return (
            f"There is no significant difference between {self.one(anchor)} and "
            f"{'any of ' if len(names) > 1 else ''}{self.some(names)}."
        )
