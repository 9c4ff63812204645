"""Which columns say which item a row is from. Doubt gives fewer items, and warns."""

import re
from collections.abc import Iterator

from foldwise._score_tables.columns import Columns, RawColumn, n_distinct
from foldwise._score_tables.roles import Roles
from foldwise._score_tables.titles import DATA_SET, ITEM, ROW_NUMBER, SEED, SPLIT
from foldwise._utils.notes import Note
from foldwise._utils.wording import count, quoted

_ID = re.compile(r"(\w+ )*u?u?id|idx|problem")
_FEW_ITEMS = 20


def is_item_title(title: str) -> bool:
    """Tell whether a column is named like the identifier of an item."""
    is_id = _ID.fullmatch(title) and not SPLIT.fullmatch(title)
    return bool(ITEM.fullmatch(title) or is_id)


def item_keys(labels: Columns, is_long: bool) -> list[RawColumn]:
    """Return the finest identifier that repeats, with the data sets that it is from."""
    named = [c for c in labels if is_item_title(c.title) and c.repeats]
    named = [c for c in named if is_long or c.title != "topic"]
    if not named:
        return []
    finest = max(named, key=lambda c: len(c.labels))
    sets = [c for c in labels if DATA_SET.fullmatch(c.title) and c is not finest]
    return [finest, *(c for c in sets if not is_item_title(c.title))]


def item_cautions(roles: Roles, labels: Columns) -> Iterator[Note]:
    """Yield a caution if rows may have been merged or kept apart wrongly."""
    if not roles.keys:
        for column in (c for c in labels if c.repeats):
            if ROW_NUMBER.fullmatch(column.title) or SEED.fullmatch(column.title):
                name = repr(column.name) if column.name else "the index"
                yield Note(
                    "caution",
                    f"Each row was taken for a new item, although {name} repeats. If "
                    "the rows repeat the same items, the p-values are too small.",
                    'In that case name a column of items with columns={"item": ...}.',
                )
        return
    n_items, n_rows = n_distinct(*roles.keys), len(roles.keys[0].cells)
    if n_items < min(_FEW_ITEMS, n_rows / n_distinct(*roles.identity)):
        yield Note(
            "caution",
            f"Rows with the same {quoted(c.name for c in roles.keys)} were averaged, "
            f"which leaves {count(n_items, 'item')}.",
            "If they are different items, add a column that tells them apart.",
        )
