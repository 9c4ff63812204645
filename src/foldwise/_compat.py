"""Pickles of foldwise 0.1.0, which name modules and layouts that have since changed."""

import sys
from importlib import import_module
from types import ModuleType
from typing import Any

from foldwise import _records
from foldwise._analysis.analysis import Analysis
from foldwise._comparison.comparison import Comparison
from foldwise._records.options import Options
from foldwise._records.score_table import MetricScores, ScoreTable
from foldwise._utils.notes import Note

# Each of these modules held public names, which the package itself still has.
_GONE = (
    "_anova",
    "_compare",
    "_comparison",
    "_scorer",
    "_search",
    "_search.compare",
    "_search.prefer_simplest",
    "_ttest",
    "_tukey",
    "_warnings",
)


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


def register_old_modules(public: dict[str, Any]) -> None:
    """Let pickle find each name where 0.1.0 kept it."""
    for name in _GONE:
        module = sys.modules[f"foldwise.{name}"] = ModuleType(f"foldwise.{name}")
        vars(module).update(public, _restore=_restore, __path__=[])
    sys.modules["foldwise._immutable"] = import_module("foldwise._utils.immutable")
    sys.modules["foldwise._score_table"] = _records.score_table
    vars(_records).update(public, Options=Options)
