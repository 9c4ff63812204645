"""What the facts about a design mean for the tests."""

from collections.abc import Iterator

from foldwise._records.score_table import Design
from foldwise._splits.audit import SplitFacts
from foldwise._utils.notes import Note

_MOST_TEST_SIZE_RATIO = 3
_NOT_DERIVED = (
    "which the correction was not derived for, so the p-values may be too small."
)
_LEAVE_ONE_OUT = Note(
    "correction",
    f"The splits are leave-one-out, {_NOT_DERIVED}",
    "Use shuffle splits or repeated k-fold.",
)


def design_cautions(design: Design, facts: SplitFacts) -> Iterator[Note]:
    """Yield what is doubtful about some splits, once each."""
    yield from dict.fromkeys([*size_cautions(design), *split_cautions(facts)])


def split_cautions(facts: SplitFacts) -> Iterator[Note]:
    """Yield what is doubtful about the splits, as far as it is known."""
    m = facts.n_splits
    if facts.leaves_out == 1:
        yield _LEAVE_ONE_OUT
    elif facts.leaves_out:
        yield Note(
            "caution",
            f"The splits are leave-p-out, {_NOT_DERIVED}",
            "Leave cv out to use shuffle splits.",
        )
    if facts.n_leaking:
        yield Note(
            "caution",
            f"A group has rows in both the training and the test set in "
            f"{facts.n_leaking} of {m} splits, which flatters models that memorise "
            "groups.",
            "Leave cv out, or use a group splitter such as GroupKFold.",
        )
    if facts.n_overlapping:
        yield Note(
            "caution",
            f"Training and test rows overlap in {facts.n_overlapping} of {m} splits, "
            "which flatters models that overfit.",
            "Pass a cv that keeps them apart.",
        )
    if facts.repeats_training_rows:
        yield Note(
            "caution",
            f"The training sets repeat rows, as in a bootstrap, {_NOT_DERIVED}",
            "Leave cv out to use shuffle splits.",
        )
    if facts.is_forward:
        yield Note(
            "correction",
            f"The splits are time-series splits, {_NOT_DERIVED}",
            "By default, compare_estimators tests such forecasts in their order.",
        )
    if facts.looks_rolling:
        yield Note(
            "caution",
            f"The splits look like rolling origins in time, {_NOT_DERIVED}",
            "Pass each row's period as time= to compare_estimators.",
        )
    if facts.is_forward and facts.n_cutting_periods:
        yield Note(
            "caution",
            "A period has rows in both the training and the test set in "
            f"{facts.n_cutting_periods} of {m} splits, which flatters models that "
            "learn from that period's other rows.",
            "Split between periods, not within them.",
        )
    if facts.shuffles_dates:
        yield Note(
            "caution",
            "The rows have dates, and the splits shuffle them. If neighbours in time "
            "are alike, the scores are inflated and the p-values too small.",
            "For a time series, pass a cv that goes forward, such as "
            "TimeSeriesSplit(). If the rows are independent, leave the dates out.",
        )
    if facts.n_distinct == 1:
        yield Note(
            "caution",
            f"All {m} splits have the same test set, so their scores do not show the "
            "luck of its rows, and the corrected t-test alone is overconfident.",
            "Pass each method's predictions as Runs to compare_predictions.",
        )
    elif facts.n_distinct is not None and 2 * facts.n_distinct <= m:
        yield Note(
            "caution",
            f"The {m} splits have only {facts.n_distinct} distinct test sets, so the "
            "test counts more degrees of freedom than there are.",
            "Use each split once; with few groups, pass cv=LeaveOneGroupOut().",
        )


def size_cautions(design: Design) -> Iterator[Note]:
    """Yield the cautions that the fold sizes alone give grounds for."""
    if design.n_test is None:
        return
    least, most = design.n_test.min(), design.n_test.max()
    if most == 1 and design.horizon is None:
        yield _LEAVE_ONE_OUT
    elif most > _MOST_TEST_SIZE_RATIO * least:
        yield Note(
            "caution",
            f"Test sizes differ greatly, from {least:,} to {most:,} rows, and all "
            "splits are weighted equally.",
            "The small test sets add noise. GroupKFold balances the sizes of grouped "
            "splits.",
        )
