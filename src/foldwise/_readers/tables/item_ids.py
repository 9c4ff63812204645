"""Which columns say which item a row is from. Doubt gives fewer items, and warns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from foldwise._notes import Note
from foldwise._readers.tables.columns import RawColumn, are_distinct, joint_codes
from foldwise._readers.tables.roles import Roles
from foldwise._readers.tables.titles import DATA_SET, ITEM, ROW_NUMBER, SEED, SPLIT
from foldwise._utils.wording import count, quoted

_ID = re.compile(r"(\w+ )*u?u?id|idx|problem")
_FEW_ITEMS = 20
Columns = Sequence[RawColumn]


def is_item_title(title: str) -> bool:
    """Tell whether a column is named like the identifier of an item."""
    is_id = _ID.fullmatch(title) and not SPLIT.fullmatch(title)
    return bool(ITEM.fullmatch(title) or is_id)


def item_keys(labels: Columns, is_long: bool) -> list[RawColumn]:
    """Return the finest identifier that repeats, with the data sets that it is from."""
    named = [c for c in labels if is_item_title(c.title) and c.repeats]
    named = [c for c in named if len(c.labels) > 1 and (is_long or c.title != "topic")]
    if not named:
        return []
    finest = max(named, key=lambda c: len(c.labels))
    sets = [c for c in labels if DATA_SET.fullmatch(c.title) and c is not finest]
    return [finest, *(c for c in sets if not is_item_title(c.title))]


def item_cautions(roles: Roles, labels: Columns) -> Iterator[Note]:
    """Yield a caution if rows may have been merged or kept apart wrongly."""
    others = [c for c in labels if c not in roles.keys and c.repeats and c.labels[1:]]
    if not roles.keys:
        for column in others:
            title = column.title
            if ROW_NUMBER.fullmatch(title) or SEED.fullmatch(title):
                name = repr(column.name) if column.name else "the index"
                yield Note(
                    "caution",
                    f"Each row was taken for a new item, although {name} repeats. If "
                    "the rows repeat the same items, the p-values are too small.",
                    'In that case name a column of items with columns={"item": ...}.',
                )
        return
    fixed = [*roles.model, *roles.metric, *roles.keys]
    if are_distinct(fixed):
        return
    n_cells, n_items = joint_codes(fixed).max(), joint_codes(roles.keys).max() + 1
    varying = [c for c in others if joint_codes([*fixed, c]).max() > n_cells]
    if seeds := [c for c in varying if SEED.fullmatch(c.title)]:
        yield Note(
            "caution",
            f"The scores were averaged over {quoted(c.name for c in seeds)}. If those "
            "are separate trainings, the p-values are too small.",
            "In that case give it the role 'run': "
            f"{replace(roles, runs=seeds).as_argument('item')}.",
        )
    kinds = [c for c in varying if c.is_words and c not in seeds]
    rows_per_item = len(fixed[0].cells) / (n_cells + 1)
    if kinds or n_items < min(_FEW_ITEMS, rows_per_item):
        finer = replace(roles, keys=[*roles.keys, *kinds[:1]]).as_argument("item")
        yield Note(
            "caution",
            f"Rows with the same {quoted(c.name for c in roles.keys)} were averaged, "
            f"which leaves {count(int(n_items), 'item')}.",
            "If they are different items, name the columns that tell them apart, as "
            f"in {finer}.",
        )
