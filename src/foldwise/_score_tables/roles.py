"""The role of each column and row of a table, and roles that the user has named."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from foldwise._score_tables.columns import RawColumn
from foldwise._score_tables.metrics import is_incidental
from foldwise._utils.notes import Note
from foldwise._utils.typing import Bools
from foldwise._utils.wording import quoted

# For each kind of row, the roles that say which one it is, and those that are averaged.
KEY_ROLES = {"split": "split", "block": "split", "data set": "dataset", "item": "item"}
_RUN_ROLES = {"split": ["run"], "item": ["run"], "data set": ["split", "run"]}


@dataclass
class Roles:
    """What the readers follow. Several columns may share a role.

    Attributes
    ----------
    scores
        The metrics of a long table, or the models of a wide one.
    model
        What names each row's model. A wide table has none.
    keys
        What names each row's split or data set. A wide table needs none.
    runs
        What tells apart repeated scores of one model on one split.
    metric
        What names each row's metric.
    facts
        The columns "fit_time", "stopped" and "greater_is_better", where there are any.
    row_names
        What names the rows of a wide table, if anything does.
    kept
        The rows of the table that hold scores, if not all do.
    follows_sklearn
        Whether the scores are results of ``cross_validate``.
    """

    scores: list[RawColumn]
    model: list[RawColumn] = field(default_factory=list)
    keys: list[RawColumn] = field(default_factory=list)
    runs: list[RawColumn] = field(default_factory=list)
    metric: list[RawColumn] = field(default_factory=list)
    facts: dict[str, RawColumn] = field(default_factory=dict)
    row_names: RawColumn | None = None
    kept: Bools | None = None
    follows_sklearn: bool = False
    notes: list[Note] = field(default_factory=list)

    @property
    def identity(self) -> list[RawColumn]:
        """The columns that together should tell every row from the others."""
        return [*self.model, *self.keys, *self.runs, *self.metric]

    def others(self, columns: Iterable[RawColumn]) -> list[RawColumn]:
        """Return those of the columns that have no role."""
        used = {*self.scores, *self.identity}
        return [column for column in columns if column not in used]

    def as_argument(self, unit: str) -> str:
        """Return the ``columns=`` that names these roles."""
        scores = self.scores
        if self.model:  # The first score is judged, so times and the like are left out.
            scores = [c for c in scores if not is_incidental(c.name)] or scores
        roles = {"model": self.model, KEY_ROLES[unit]: self.keys, "run": self.runs}
        named: dict[str, Any] = {
            role: [c.name for c in some] if len(some) > 1 else some[0].name
            for role, some in (roles | {"metric": self.metric, "score": scores}).items()
            if some
        }
        return f"columns={named}"


def named_roles(
    given: Any, table: Mapping[str, RawColumn], unit: str, argument: str
) -> Roles:
    """Return the roles in ``columns=``. `table` has each column by its name."""
    key, averaged = KEY_ROLES[unit], _RUN_ROLES[unit]
    known = ["model", "score", key, *averaged, "metric"]
    if not isinstance(given, Mapping) or not set(given) <= set(known):
        raise ValueError(
            f"columns must be a dict of role to column name, with the roles "
            f"{quoted(known, 9)}; got {given!r}."
        )
    names = {
        role: list(map(str, some if isinstance(some, list | tuple) else [some]))
        for role, some in given.items()
    }
    listed = [name for some in names.values() for name in some]
    if unknown := [name for name in listed if name not in table]:
        raise ValueError(
            f"columns names {quoted(unknown)}, which {argument} does not have. Its "
            f"columns are {quoted(table, 20)}."
        )
    if len(set(listed)) < len(listed):
        raise ValueError(f"columns gives one column two roles: {given!r}.")
    is_wide = "model" not in names and len(names.get("score", ())) > 1
    needed = known[:3]
    if is_wide:
        needed = [key] if any(map(names.get, [*averaged, "metric"])) else []
    if missing := [role for role in needed if not names.get(role)]:
        raise ValueError(f"columns lacks the role {quoted(missing)}. Name its column.")

    def read(*roles: str) -> list[RawColumn]:
        return [table[name] for role in roles for name in names.get(role, [])]

    return Roles(
        read("score"), read("model"), read(key), read(*averaged), read("metric")
    )
