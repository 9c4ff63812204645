"""Pickles of earlier releases, which name modules that have since moved."""

import sys
from types import ModuleType
from typing import Any

from foldwise._comparison.comparison import Comparison
from foldwise._records.arguments import Lineup, Options
from foldwise._records.score_table import Design, MetricScores, ScoreTable
from foldwise._utils.immutable import FrozenDict
from foldwise._utils.messages import Note
from foldwise._verdict.analysis import Analysis


class _Fields:
    """Holds the fields of a pickled object whose class is gone, for a migration."""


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
    return Comparison(Analysis(table, options, metric))


def register_old_modules(public: dict[str, Any]) -> None:
    """Let pickle find each class where an earlier release kept it."""
    # Each module that old pickles name, with the classes that they take from it. Those
    # of 0.5.0 also name _utils.immutable, _evaluation.held_out and
    # _records.score_table, which need an entry here if they ever move.
    moved: dict[str, dict[str, Any]] = {
        "_analysis.pairs": public,
        "_anova": public,
        "_compare": public,
        "_comparison": public | {"_restore": _restore},
        "_design.audit": {"SplitFacts": _Fields},
        "_evaluation.by_row": {"RowLayout": _Fields},
        "_immutable": {"FrozenDict": FrozenDict},
        "_readers.holdout": {"Holdout": _Fields},
        "_records": public | {"Options": Options},
        "_records.notes": {"Note": Note},
        "_records.per_model": {"Lineup": Lineup},
        "_score_table": {"Design": Design, "ScoreTable": _Fields},
        "_scorer": public,
        "_search": public,
        "_search.compare": public,
        "_search.prefer_simplest": public,
        "_stats.units": {"Units": _Fields},
        "_ttest": public,
        "_tukey": public,
        "_warnings": public,
    }
    for old, classes in moved.items():
        name = f"foldwise.{old}"
        module = sys.modules.setdefault(name, ModuleType(name))
        vars(module).update(classes | vars(module))
