"""What the name of a column suggests. Values confirm it wherever they can."""

import re
from collections.abc import Sequence

from foldwise._score_tables.columns import RawColumn
from foldwise._utils.metric_names import known_direction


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
