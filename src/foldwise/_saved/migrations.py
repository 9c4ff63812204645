"""Comparisons of format version 1, brought up to version 2."""

from foldwise._notes import Note
from foldwise._saved.documents import Document, entry, items


def upgraded(document: Document) -> Document:
    """Return the document with the entries that version 2 adds."""
    per_metric: Document = {
        "greater_is_better": entry(document, "greater_is_better", bool),
        "is_negated": False,
        "rows": None,
        "notes": [],
    }
    unknown = dict.fromkeys(("n_rows", "n_groups", "n_positives", "horizon"))
    has_params = document["candidate_params"] is not None
    return document | {
        "metrics": [metric | per_metric for metric in items(document, "metrics", dict)],
        "design": entry(document, "design", dict) | unknown,
        "run_notes": [
            Note.from_text(text)._asdict() for text in items(document, "run_notes", str)
        ],
        "n_run": None,
        # Version 1 kept these as text, with nothing to tell them from real text.
        "non_finite_params": [
            [row, key]
            for row, params in enumerate(
                items(document, "candidate_params", dict) if has_params else []
            )
            for key, value in params.items()
            if value in ("inf", "-inf")
        ],
    }
