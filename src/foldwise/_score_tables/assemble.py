"""A table whose roles are known, as scores by metric, and the direction of each."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer_names

from foldwise._score_tables.columns import (
    Columns,
    RawColumn,
    are_one_metric,
    choose_metrics,
    is_unnamed,
    joint_codes,
    names_a_metric,
)
from foldwise._score_tables.guess import models_and_metrics
from foldwise._score_tables.roles import Roles
from foldwise._stats.arithmetic import precision
from foldwise._utils.checks import check_flag, check_names, count_rows
from foldwise._utils.messages import Note, listing, quoted
from foldwise._utils.metric_names import known_direction, words_of
from foldwise._utils.typing import Bools, Floats, Ints


@dataclass(frozen=True)
class ScoreSheet:
    """Scores of shape (models, rows) by metric, with the metric to judge first.

    `kept` marks the rows of a wide table that are splits. `n_tried` and
    `greater_is_better` are known if the table is one that foldwise wrote. Results of
    ``cross_validate`` follow scikit-learn's convention that greater is better.
    """

    names: tuple[str, ...]
    metrics: Mapping[str, Floats]
    row_names: Sequence[str]
    eps: float
    notes: tuple[Note, ...]
    fit_time: Floats | None = None
    kept: Bools | None = None
    n_tried: Ints | None = None
    greater_is_better: bool | None = None
    follows_sklearn: bool = False

    def only(self, argument: str) -> Floats:
        """Return the scores, if there is no doubt which are meant."""
        if len(self.metrics) > 1:
            raise ValueError(
                f"{argument} holds several metrics: {quoted(self.metrics)}. Keep one."
            )
        return next(iter(self.metrics.values()))

    def sizes(self, given: Any) -> Any:
        """Return fold sizes without the entries for rows that were set aside."""
        if self.kept is None or count_rows(given) != len(self.kept):
            return given
        return np.asarray(given)[self.kept]


_MOST_EMPTY_CELLS = 10**7


class _Grid:
    """The place of each row of a table, in an array (metrics, models, splits).

    Without a column that names the metrics or the models, that axis has one place.
    """

    def __init__(self, roles: Roles, unit: str) -> None:
        n_rows = len(roles.scores[0].cells)
        in_order = bool(roles.model) and unit != "item"
        self.row_names, places = joint_labels(roles.keys, ", ", in_order)
        if not roles.keys:
            places = np.arange(n_rows)
            numbers = places if roles.kept is None else np.flatnonzero(roles.kept)
            self.row_names = list(map(str, numbers))
        self.models, owners = joint_labels(roles.model, ", ")
        self.metrics, metric_of_row = joint_labels(roles.metric, "_")
        shape = len(self.metrics) or 1, len(self.models) or 1, len(self.row_names)
        if np.prod(shape, dtype=float) > max(_MOST_EMPTY_CELLS, 10 * n_rows):
            raise ValueError(
                f"The table's {len(self.models):,} models share few of its "
                f"{shape[2]:,} {unit}s. Label the {unit}s alike for every model."
            )
        indices = np.broadcast_arrays(metric_of_row, owners, places)
        self._cells = np.ravel_multi_index(indices, shape)
        self.counts = np.bincount(self._cells, minlength=np.prod(shape)).reshape(shape)
        _check_spellings(self.metrics, self.counts > 0)
        _check_spellings(self.models, self.counts.swapaxes(0, 1) > 0)

    def means(self, column: RawColumn) -> Floats:
        """Return the mean over runs, with NaN where there is no row."""
        counts = self.counts
        totals = np.bincount(self._cells, column.numbers, counts.size)
        return totals.reshape(counts.shape) / np.where(counts, counts, np.nan)


def assemble(
    roles: Roles, unit: str, metric: str | None, are_guessed: bool
) -> ScoreSheet:
    """Follow the roles. The metric to judge comes first in the result."""
    grid = _Grid(roles, unit)
    by_metric: dict[str, Columns] = {c.name: [c] for c in roles.scores}
    names = grid.models
    if not roles.model:
        names, by_metric = _wide_columns(roles.scores, unit, metric)
    tables: dict[str, Floats] = {}
    sources: dict[str, Columns] = {}
    for prefix, columns in by_metric.items():
        cube = np.concatenate(list(map(grid.means, columns)), axis=1)
        prefix = "" if grid.metrics and len(by_metric) == 1 else prefix
        for kind, scores in zip(grid.metrics or [""], cube, strict=True):
            name = "_".join(filter(None, (kind, prefix))) or "score"
            tables[name], sources[name] = scores, columns
    is_clean = {
        name: not any(c.is_text.any() for c in some) for name, some in sources.items()
    }
    may_hold_others = bool(roles.model or grid.metrics or len(by_metric) > 1)
    chosen = choose_metrics(tables, is_clean, metric, are_guessed and may_hold_others)
    for name in chosen.values():
        _check_cells(sources[name])
    notes = [*roles.notes, *_set_aside(tables, chosen.values())]
    facts = {key: np.fmax.reduce(grid.means(c)) for key, c in roles.facts.items()}
    stated = facts.get("greater_is_better")
    has_row = np.asarray(grid.counts.any(axis=0))
    n_tried = has_row.sum(axis=1) if "stopped" in facts else None
    if n_tried is None and unit != "item":
        notes += _missing_rows(names, grid.row_names, has_row, unit)
    return ScoreSheet(
        check_names("The table", names),
        {label: tables[name] for label, name in chosen.items()},
        grid.row_names,
        precision(any(c.is_single for name in chosen.values() for c in sources[name])),
        tuple(notes),
        facts["fit_time"].mean(axis=1) if "fit_time" in facts else None,
        None if roles.model else roles.kept,
        n_tried,
        None if stated is None else bool(np.nanmax(stated)),
        roles.follows_sklearn,
    )


def _wide_columns(
    scores: Columns, unit: str, metric: str | None
) -> tuple[list[str], dict[str, Columns]]:
    """Return the models of a wide table, and their columns for each metric."""
    names, by_metric = models_and_metrics(scores)
    # Names such as "boost_mse" may only say how a model was trained.
    is_other = metric and not any(are_one_metric(metric, name) for name in by_metric)
    if is_other or (unit == "block" and len(by_metric) == 1):
        return [column.name for column in scores], {"": scores}
    return names, by_metric


def _set_aside(names: Iterable[str], chosen: Collection[str]) -> Iterator[Note]:
    others = (name for name in names if name not in (*chosen, "fit_time"))
    if aside := [name for name in others if not name.startswith("train_")]:
        yield Note("remark", f"Set aside as holding no test scores: {quoted(aside)}.")


def joint_labels(
    columns: Columns, joiner: str, in_order: bool = False
) -> tuple[list[str], Any]:
    """Return the distinct combinations of labels, and each row's place among them."""
    if not columns:
        return [], 0
    for column in columns:
        if "" in column.labels:
            row = np.argmax(column.factors[1] == column.labels.index(""))
            raise ValueError(
                f"{column.argument} is empty in row {row}, counting from 0. Fill it in "
                "for every row."
            )
    codes = joint_codes(columns)
    firsts = np.unique(codes, return_index=True)[1]
    parts = (
        [c.labels[code] for code in c.factors[1][firsts].tolist()] for c in columns
    )
    labels = list(map(joiner.join, zip(*parts, strict=True)))
    order = np.argsort(firsts).tolist()
    if in_order:
        order.sort(key=lambda i: _natural_order(labels[i]))
    return [labels[i] for i in order], np.argsort(order)[codes]


def _natural_order(label: str) -> list[Any]:
    parts = re.split(r"(\d+)", label)
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def _check_cells(columns: Columns) -> None:
    for column in columns:
        column.check_numbers()
    if any(column.is_percent.any() for column in columns):
        for column in columns:
            plain = column.numbers[np.isfinite(column.numbers) & ~column.is_percent]
            if plain.any() and np.abs(plain).max() <= 1:
                raise ValueError(
                    f"{column.argument} has fractions such as {plain[0]:g}, and other "
                    "scores are percentages. Put them all on one scale."
                )


def _check_spellings(labels: Sequence[str], has_row: Bools) -> None:
    """Refuse two labels that differ only in spelling, and never share a row."""
    first: dict[str, int] = {}
    for i, label in enumerate(labels):
        twin = first.setdefault("".join(words_of(label.lower())), i)
        if twin != i and not (has_row[i] & has_row[twin]).any():
            raise ValueError(
                f"The table has some rows for {labels[twin]!r} and the others for "
                f"{label!r}. Use one spelling in every row."
            )


def _missing_rows(
    names: Sequence[str], rows: Sequence[str], has_row: Bools, unit: str
) -> list[Note]:
    short = np.flatnonzero(~has_row.all(axis=1)).tolist()
    if not len(short):
        return []
    gaps = "; ".join(
        f"{names[i]!r} lacks {listing(np.array(rows)[~has_row[i]])}" for i in short[:3]
    )
    if len(names) - len(short) < 2:
        raise ValueError(
            f"The models' {unit}s do not match: {gaps}. Label them alike for every "
            "model, counting from the same number."
        )
    finding = f"The table lacks rows for {quoted(names[i] for i in short)}."
    return [Note("caution", finding, f"{gaps}. Check how the labels are spelt.")]


def directions_of(
    models: Sequence[str],
    metrics: Mapping[str, Floats],
    given: bool | None,
    follows_sklearn: bool = False,
) -> dict[str, tuple[bool | None, list[Note]]]:
    """Return whether greater is better for each metric, or None if it has no name.

    `given` is for the first metric, which is judged. Any other metric of an unknown
    direction is left out, with a note on the first.
    """
    judged, *others = metrics
    directions = {judged: _direction(judged, metrics[judged], given, follows_sklearn)}
    if directions[judged][0] is None and not is_unnamed(judged):
        raise ValueError(unknown_direction(judged))
    if (
        directions[judged][0] is None
        and len(odd := list(filter(_names_a_loss, models))) > 1
    ):
        raise ValueError(
            f"It is unclear whether {quoted(odd)} are models, or hold a loss. If each "
            "column is a model, pass metric or greater_is_better. If they hold several "
            "metrics, give every model a column for each, named like 'forest~RMSE'."
        )
    directions |= {n: _direction(n, metrics[n], None, follows_sklearn) for n in others}
    if unknown := [name for name in others if directions[name][0] is None]:
        finding = f"Set aside because their direction is unknown: {quoted(unknown)}."
        advice = "To judge one, pass it as metric, with greater_is_better."
        directions[judged][1].append(Note("remark", finding, advice))
    return {
        name: direction for name, direction in directions.items() if name not in unknown
    }


def _names_a_loss(model: str) -> bool:
    """Tell whether part of a column's name is a loss, as in "forest_rmse"."""
    words = filter(names_a_metric, words_of(model))
    return any(known_direction(word) is False for word in words)


def unknown_direction(metric: str) -> str:
    """Return the message that asks for a metric's direction."""
    return (
        f"It is unclear whether a higher {metric!r} is better. Pass "
        "greater_is_better=True if it is, and greater_is_better=False if not."
    )


def _direction(
    metric: str, scores: Floats, given: bool | None, follows_sklearn: bool
) -> tuple[bool | None, list[Note]]:
    named = known_direction(metric)
    # cross_val_score returns a loss as a negative number.
    is_negated = named is False and bool(np.any(scores < 0)) and not np.any(scores > 0)
    expected = True if is_negated else named
    if given is not None:
        given = check_flag("greater_is_better", given)
        if expected in (None, given):
            return given, []
        finding = (
            f"A {'higher' if given else 'lower'} {metric} counts as better here, which "
            "its name and values contradict, so the ranking may be upside down."
        )
        return given, [Note("caution", finding, "Check greater_is_better.")]
    if named is not False:
        is_scorer = follows_sklearn or metric in get_scorer_names()
        return expected or is_scorer or None, []
    finding = (
        f"No {metric} in the table is positive, so the scores were taken for negated "
        "losses."
        if is_negated
        else f"To judge by its name, a lower {metric} is better."
    )
    return expected, [
        Note("remark", finding, "Pass greater_is_better to overrule this.")
    ]
