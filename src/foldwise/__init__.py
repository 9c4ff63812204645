"""Tests of whether one scikit-learn model is really better than another.

Start with `compare_estimators`, or with `compare_search` after a grid search.
"""

from foldwise._api.anova import two_way_anova
from foldwise._api.compare_datasets import compare_datasets
from foldwise._api.compare_estimators import compare_estimators
from foldwise._api.compare_fitted import compare_fitted
from foldwise._api.compare_items import compare_items
from foldwise._api.compare_predictions import compare_predictions
from foldwise._api.compare_scores import compare_scores
from foldwise._api.compare_search import compare_search
from foldwise._api.early_stopped import EarlyStopped
from foldwise._api.prefer_simplest import PreferSimplest
from foldwise._api.race_search import RaceSearchCV
from foldwise._api.scorer import CorrectedTTestScorer
from foldwise._api.ttest import TTestResult, corrected_resampled_ttest
from foldwise._api.tukey import paired_tukey_hsd
from foldwise._comparison.comparison import Comparison
from foldwise._comparison.predictions import Predictions
from foldwise._compat import register_old_modules as _register_old_modules
from foldwise._datasets.rank_tests import DatasetPair, Friedman, MeanRank
from foldwise._datasets.result import DatasetComparison
from foldwise._records.arguments import PerModel, Runs
from foldwise._records.public import (
    BreakdownRow,
    Interval,
    Pair,
    Plan,
    Probabilities,
    RankedModel,
)
from foldwise._search.choice import Optimism
from foldwise._subgroups.breakdown import Breakdown
from foldwise._two_way.analysis_of_variance import AnovaResult, AnovaRow
from foldwise._two_way.tukey_hsd import TukeyResult
from foldwise._utils.messages import ComparisonWarning
from foldwise._verdict.pairs import Pairs
from foldwise._version import __version__

__all__ = [
    "AnovaResult",
    "AnovaRow",
    "Breakdown",
    "BreakdownRow",
    "Comparison",
    "ComparisonWarning",
    "CorrectedTTestScorer",
    "DatasetComparison",
    "DatasetPair",
    "EarlyStopped",
    "Friedman",
    "Interval",
    "MeanRank",
    "Optimism",
    "Pair",
    "Pairs",
    "PerModel",
    "Plan",
    "Predictions",
    "PreferSimplest",
    "Probabilities",
    "RaceSearchCV",
    "RankedModel",
    "Runs",
    "TTestResult",
    "TukeyResult",
    "__version__",
    "compare_datasets",
    "compare_estimators",
    "compare_fitted",
    "compare_items",
    "compare_predictions",
    "compare_scores",
    "compare_search",
    "corrected_resampled_ttest",
    "paired_tukey_hsd",
    "two_way_anova",
]

_classes = {name: globals()[name] for name in __all__ if name[0].isupper()}
for _class in _classes.values():
    # Pickles then name the package, and the modules behind it are free to move.
    _class.__module__ = __name__
_register_old_modules(_classes)
