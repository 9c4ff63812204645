"""Tidy pandas frames, with numbers at full precision."""

from dataclasses import fields
from typing import TYPE_CHECKING, Any, get_args

from foldwise._analysis.analysis import Analysis
from foldwise._records import RankedModel
from foldwise._utils.checks import check_choice
from foldwise._utils.extras import import_extra
from foldwise._utils.typing import TableKind

if TYPE_CHECKING:
    import pandas as pd


def frame(analysis: Analysis, kind: TableKind) -> "pd.DataFrame":
    """Return a row per model, per pair, or per model and split."""
    check_choice("kind", kind, get_args(TableKind))
    pandas = import_extra("pandas", "to_frame")
    if kind == "ranking":
        columns = {
            field.name: [getattr(model, field.name) for model in analysis.ranking]
            for field in fields(RankedModel)
        }
    else:
        columns = (
            analysis.pair_tests.columns if kind == "pairs" else score_columns(analysis)
        )
    return pandas.DataFrame(columns, copy=True)


def score_columns(analysis: Analysis) -> dict[str, list[Any]]:
    """Return the judged scores in long form."""
    sample = analysis.sample
    k, n_splits = sample.scores.shape
    n_train, n_test = (
        [None] * n_splits if sizes is None else sizes.tolist()
        for sizes in (sample.design.n_train, sample.design.n_test)
    )
    return {
        "name": [name for name in sample.names for _ in range(n_splits)],
        "split": sample.splits.tolist() * k,
        "n_train": n_train * k,
        "n_test": n_test * k,
        "score": sample.scores.ravel().tolist(),
    }
