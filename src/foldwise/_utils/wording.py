"""Phrases for messages and reports."""

import math
from collections.abc import Iterable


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
