"""Any table as plain columns, and what their names say of roles and metrics."""

import math
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from numbers import Number
from typing import Any, Self

import numpy as np

from foldwise._utils.arrays import as_array
from foldwise._utils.checks import is_missing, row_labels
from foldwise._utils.messages import quoted
from foldwise._utils.metric_names import known_direction, words_of
from foldwise._utils.typing import Bools, Floats, Ints

_BLANKS = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a", "na", "nan", "none", "null"}
# Bold, italics, daggers and the like, in Markdown, LaTeX or HTML.
_MARKS = r"(?:[\s*_$†‡§¶{}^]|\\(?!pm)[a-z]+|</?[a-z]+>)*+"
# A number as papers print it: with marks, a percent sign, and a spread after it.
_CELL = re.compile(
    rf"{_MARKS}([-+\u2212]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?){_MARKS}(\\?%)?{_MARKS}"
    rf"(?:(?:±|\+/?-|\\pm){_MARKS}[\d.]+(?:e-?\d+)?|[(\[][-+±\d.,%\s\u2013]+[)\]])?"
    rf"{_MARKS}(?:\\?%)?{_MARKS}",
    re.IGNORECASE,
)
_NEARLY_A_NUMBER = re.compile(r"\W{0,2}\d*[.,]?\d[\d.,\s]*%?|\W*\d+[.,]\d++(?![.]).*")


@dataclass(frozen=True, eq=False)
class RawColumn:
    """A column's cells, with NaN among the `numbers` for blanks and for text.

    `argument` is what the user would call the column in a message.
    """

    name: str
    argument: str
    cells: Any
    numbers: Floats
    is_text: Bools
    is_percent: Bools
    is_single: bool

    @classmethod
    def read(cls, name: str, argument: str, values: Any) -> Self:
        """Read a list, an array, or a column of pandas, polars or Arrow."""
        kind = str(getattr(values, "dtype", "")).lower()
        try:
            cells = as_array(values)
        except ValueError:
            cells = np.empty((0, 0))
        if cells.ndim != 1:
            raise ValueError(
                f"{argument} must be one-dimensional, with one value per row; got "
                f"shape {cells.shape}."
            )
        if cells.dtype.kind in "biuf":
            numbers = np.ma.filled(cells.astype(np.float64), np.nan)
            flags = [np.zeros(len(cells))] * 2
        else:
            read_text = cache(_read_text)  # Labels repeat many times.
            parsed = [read_text(c) if isinstance(c, str) else _read(c) for c in cells]
            numbers, *flags = np.array(parsed, dtype=float).reshape(-1, 3).T
        is_single = cells.dtype == np.float32 or kind.startswith("float32")
        return cls(
            name, argument, cells, numbers, flags[0] > 0, flags[1] > 0, is_single
        )

    def on_rows(self, rows: Any) -> Self:
        """Return the column with these rows only."""
        parts = ("cells", "numbers", "is_text", "is_percent")
        return replace(self, **{part: getattr(self, part)[rows] for part in parts})

    @cached_property
    def title(self) -> str:
        """The name in lower-case words, without a prefix such as MLflow's "params"."""
        title = " ".join(words_of(self.name))
        return re.sub(r"^(params?|tags?|config|hparams|key) ", "", title)

    @property
    def is_blank(self) -> Bools:
        """Where a cell holds nothing."""
        return np.isnan(self.numbers) & ~self.is_text

    @cached_property
    def finite(self) -> Floats:
        """The finite numbers."""
        return self.numbers[np.isfinite(self.numbers)]

    @cached_property
    def is_fractional(self) -> bool:
        """Whether some number is not whole, as no counter, seed or flag is."""
        # A float this large cannot show its fraction, as when a model diverged.
        widest = 2 ** (23 if self.is_single else 52)
        is_huge = (
            self.cells.dtype.kind not in "iu" and (abs(self.finite) > widest).any()
        )
        return bool(is_huge or (self.finite % 1).any())

    @cached_property
    def factors(self) -> tuple[list[str], Ints]:
        """The distinct labels as they first appear, and each row's place among them."""
        raw = self.cells if self.cells.dtype.kind in "mM" else self.cells.tolist()
        places: dict[str, int] = {}
        # A model may well be called "None" or "007", so text stays as it is.
        texts = (c.strip() if isinstance(c, str) else _label(c) for c in raw)
        codes = [places.setdefault(text, len(places)) for text in texts]
        return list(places), np.array(codes, dtype=np.intp)

    @property
    def labels(self) -> list[str]:
        """The distinct labels, in which 1, 1.0 and "1" are one, and a blank is ""."""
        return self.factors[0]

    @property
    def repeats(self) -> bool:
        """Whether it has several labels, some of which stand more than once."""
        return 1 < len(self.labels) < len(self.cells)

    @cached_property
    def is_words(self) -> bool:
        """Whether it holds text or dates, and nothing that is meant as a number."""
        if self.finite.size or not self.is_text.any():
            return False
        return not any(map(_NEARLY_A_NUMBER.fullmatch, self.labels))

    def check_numbers(self) -> None:
        """Refuse a column that holds any text."""
        if self.is_text.any():
            row = int(np.argmax(self.is_text))
            raise ValueError(
                f"{self.argument} must hold real numbers only, and has "
                f"{str(self.cells[row])!r} in row {row}, counting from 0. Give one "
                "number per cell, with NaN for a failure. If the table came from a "
                "file, check its header row and its decimal mark. To leave the column "
                "out, name the others with columns=."
            )


Columns = Sequence[RawColumn]


def _read(cell: Any) -> tuple[float, bool, bool]:
    """Return a cell's number, whether it is text, and whether it is a percentage."""
    if is_missing(cell):
        return math.nan, False, False
    if not isinstance(cell, np.datetime64 | np.timedelta64 | complex | np.complex64):
        with suppress(TypeError, ValueError):
            if isinstance(cell, str | Number) or getattr(cell, "ndim", None) == 0:
                return float(cell), False, False
    return math.nan, True, False


def _read_text(cell: str) -> tuple[float, bool, bool]:
    if cell.strip().lower() in _BLANKS:
        return math.nan, False, False
    if match := _CELL.fullmatch(cell):
        return float(match[1].replace("\N{MINUS SIGN}", "-")), False, "%" in cell
    return _read(cell)


def _label(cell: Any) -> str:
    text = "" if is_missing(cell) else str(cell)
    return text.removesuffix(".0") if isinstance(cell, float) else text


def joint_codes(columns: Columns) -> Ints:
    """Number the rows' combinations of labels, from 0 with no gaps."""
    codes = columns[0].factors[1]
    for column in columns[1:]:
        joint = codes * len(column.labels) + column.factors[1]
        codes = np.unique(joint, return_inverse=True)[1]
    return codes


def n_distinct(*columns: RawColumn) -> int:
    """Count the rows' combinations of labels."""
    return int(joint_codes(columns).max()) + 1 if columns else 1


def are_distinct(columns: Columns) -> bool:
    """Tell whether no two rows have the same labels in all these columns."""
    return bool(columns) and n_distinct(*columns) == len(columns[0].cells)


def index_columns(table: Any) -> list[RawColumn]:
    """Return the levels of a pandas index."""
    if (index := row_labels(table)) is None:
        return []
    return [
        RawColumn.read(str(name or ""), "The index", index.get_level_values(level))
        for level, name in enumerate(index.names)
    ]


def _title(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"({pattern})s?( (id|idx|index|name|no|nr|num|number|type))?")


MODEL = _title(
    "model|estimator|classifier|regressor|method|algorithm|algo|learner|system|"
    "candidate|pipeline|approach|scheme|name"
)
DATA_SET = _title("data ?set|data|task|problem|benchmark")
SEED = _title(r"(?!(cv|split|fold) )(\w+ )?seed|random state|run")
SPLIT = _title(
    "((cv|outer|inner) )?(k?fold|split|repeat|repetition|rep|trial|iter|iteration|"
    f"resample|replicate|round|block|topic|query|cv)|{SEED.pattern}"
)
ITEM = _title("item|question|query|qid|example|prompt|doc|document|instance|topic|id")
METRIC = _title("metric|measure|scoring|scorer")
ROW_NUMBER = re.compile(
    r"|unnamed \d+( \d+)?|index( level \d+)?|level \d+|id|idx|row|no"
)
# What marks the repeated answers of one model to one item, which are averaged.
ANSWER = _title("sample|attempt|try|repeat|repetition|rep|replicate|trial")
ABOUT_A_ROW = _title(
    "(true |gold )?(label|target|class)|(ground )?truth|gold|y true|"
    "actual|difficulty|worker|annotator|rater|voter"
)
_BOOKKEEPING = re.compile(
    r"(n|num) (?!correct|right|solved)\w+|(train|test) size|"
    r"(is|has|use) (?!correct|right|pass|(re)?solved|success|match).*|"
    r".*\b(flag|seed|u?u?id)|converged|shuffled?|"
    r"stratified|attempt|year|month|date|timestamp"
)


def is_key(column: RawColumn) -> bool:
    """Tell whether a column is named like a split, a data set or an item."""
    if ROW_NUMBER.fullmatch(column.title):
        return False
    return any(kind.fullmatch(column.title) for kind in (SPLIT, DATA_SET, ITEM))


def is_label(column: RawColumn) -> bool:
    """Tell whether a column plainly holds no scores."""
    if column.title.endswith("version") and column.is_text.any():
        return True
    kinds = ROW_NUMBER, _BOOKKEEPING, ANSWER, ABOUT_A_ROW
    is_named = any(kind.fullmatch(column.title) for kind in kinds)
    return not column.is_fractional and (column.is_words or is_named or is_key(column))


def are_split_names(labels: Sequence[str]) -> bool:
    """Tell whether labels differ only in a number, as "fold 1" and "fold 2" do."""
    stems = {re.sub(r"\d+", "", label).strip(" _-").lower() for label in labels}
    return len(stems) == 1 and bool(
        re.fullmatch(rf"[fkrq]?|{SPLIT.pattern}", stems.pop())
    )


def names_a_metric(name: str) -> bool:
    """Tell whether a name is a metric's. "l1" and "l2" may well name models."""
    return known_direction(name) is not None and name.lower() not in ("l1", "l2")


_UNNAMED = re.compile(r"|values?|results?|perf(ormance)?|estimate|y")
_FILLERS = {"test", "metric", "metrics", "mean", "score", "scores", "roc", "cv"}
_INCIDENTAL = re.compile(
    r"\b((wall|run|fit|train)?time|cpu|seconds|secs?|ms|fit s|minutes|hours|duration|"
    r"elapsed|latency|train(ing)?|(?<= )trn?$|"
    r"in ?sample|std|stdd?ev|sd|sem|stderr|se$)\b"
)


def is_incidental(name: str) -> bool:
    """Tell whether a name is that of a time, a training score, a spread or a target."""
    text = " ".join(words_of(name))
    return bool(_INCIDENTAL.search(text) or ABOUT_A_ROW.fullmatch(text))


def is_unnamed(name: str) -> bool:
    """Tell whether a name such as "score" or "value" leaves the metric open."""
    return bool(_UNNAMED.fullmatch(_core(name)))


def are_one_metric(first: str, second: str) -> bool:
    """Tell whether two names, such as "AUC" and "roc_auc", spell the same metric."""
    return _core(first) == _core(second)


def _core(name: str) -> str:
    words = ("accuracy" if word == "acc" else word for word in words_of(name))
    return "".join(word for word in words if word not in _FILLERS)


def choose_metrics(
    tables: Mapping[str, Floats],
    is_clean: Mapping[str, bool],
    wanted: str | None,
    are_guessed: bool,
) -> dict[str, str]:
    """Return each metric's name with its table's, the one to judge first.

    `is_clean` says which tables hold no text. Unless `are_guessed`, all are metrics.
    """
    ranks = {
        name: _rank(name, t, is_clean[name]) * are_guessed for name, t in tables.items()
    }
    usable = sorted((name for name in tables if ranks[name] < 3), key=ranks.__getitem__)
    if wanted is None:
        usable = usable or [name for name in tables if ranks[name] == 3]
        if not usable or ranks[usable[0]] == 2:
            raise ValueError(
                f"None of {quoted(tables)} is clearly a test score. Choose one with "
                "metric=, or with the role 'score' in columns=."
            )
        judged, label = usable[0], usable[0].removeprefix("test_")
    else:
        same = [name for name in tables if wanted in (name, name.removeprefix("test_"))]
        same = same or [name for name in tables if are_one_metric(name, wanted)]
        if (
            not same
            and len(main := [n for n in usable if ranks[n] < 2] or list(tables)) == 1
        ):
            same = [name for name in main if is_unnamed(name)]
        if len(same) != 1:
            known = quoted((name.removeprefix("test_") for name in tables), 10)
            raise ValueError(f"metric must be one of {known}; got {wanted!r}.")
        judged = same[0]
        label = wanted.removeprefix("test_") if len(usable) > 1 else wanted
    others = {n.removeprefix("test_"): n for n in usable if n != judged and is_clean[n]}
    return {label: judged} | {key: name for key, name in others.items() if key != label}


def _rank(name: str, scores: Floats, is_clean: bool) -> int:
    """Return 0 for a test score, and more for what is less likely to be one.

    From 2 up a column is judged only on request, and from 3 up it is not even kept.
    """
    if name in ("fit_time", "score_time") or name.startswith("train_"):
        return 4
    if is_incidental(name):
        return 2
    if name.startswith("test_") or names_a_metric(name) or is_unnamed(name):
        return 0
    # A setting, such as a depth, is the same on all the splits of a model.
    if not (np.fmax.reduce(scores, 1) > np.fmin.reduce(scores, 1)).any():
        return 3
    return (
        0 if is_clean and (np.nan_to_num(scores, posinf=0, neginf=0) % 1).any() else 1
    )
