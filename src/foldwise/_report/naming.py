"""Models as a sentence names them."""

from collections.abc import Iterable, Sequence

from foldwise._report.labels import distinct_labels
from foldwise._utils.wording import listing

MOST_IN_DETAIL = 4


class Naming:
    """Quoted labels for the models of one result."""

    def __init__(self, names: Iterable[str]) -> None:
        self.labels = distinct_labels(names)

    def one(self, name: str) -> str:
        """Return one name."""
        return f'"{self.labels[name]}"'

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
            f"{'any of ' * (len(names) > 1)}{self.some(names)}."
        )
