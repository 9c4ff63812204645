"""Pickles of earlier releases, which name modules that have since moved."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from foldwise._comparison.comparison import Comparison
from foldwise._records.options import Options
from foldwise._records.score_table import MetricScores, ScoreTable
from foldwise._utils.notes import Note
from foldwise._verdict.analysis import Analysis

# Each module that old pickles name, and the one that has its classes now.
_MOVED = {
    "_analysis.pairs": "foldwise",
    "_anova": "foldwise",
    "_compare": "foldwise",
    "_comparison": "foldwise",
    "_design.audit": "foldwise._splits.audit",
    "_immutable": "foldwise._utils.immutable",
    "_readers.holdout": "foldwise._evaluation.test_rows",
    "_records": "foldwise",
    "_score_table": "foldwise._records.score_table",
    "_scorer": "foldwise",
    "_search": "foldwise",
    "_search.compare": "foldwise",
    "_search.prefer_simplest": "foldwise",
    "_ttest": "foldwise",
    "_tukey": "foldwise",
    "_warnings": "foldwise",
}


def _restore(old: Any, metric: str, options: Options) -> Comparison:
    """Rebuild a Comparison from a ScoreTable that has the attributes of 0.1.0."""
    table = ScoreTable(
        names=old.names,
        metrics={
            name: MetricScores(
                scores,
                old.greater_is_better,
                errors=old.errors.get(name, {}),
                tie_order=old.tie_order.get(name),
            )
            for name, scores in old.scores.items()
        },
        design=old.design,
        eps=old.eps,
        fit_time=old.fit_time,
        candidate_params=old.candidate_params,
        notes=tuple(map(Note.from_text, old.notes)),
        versions=old.versions,
    )
    return Comparison(Analysis(table, metric, options))


def register_old_modules() -> None:
    """Let pickle find each class where an earlier release kept it."""
    for old, new in _MOVED.items():
        name, members = f"foldwise.{old}", vars(import_module(new))
        module = sys.modules.setdefault(name, ModuleType(name))
        classes = {key: own for key, own in members.items() if isinstance(own, type)}
        vars(module).update(classes, _restore=_restore, Options=Options)
