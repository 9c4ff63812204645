"""Tests of whether one scikit-learn model is really better than another.

Start with `compare_estimators`, or with `compare_search` after a grid search.
"""

from foldwise._analysis.pairs import Pairs
from foldwise._api.compare_estimators import compare_estimators, compare_scores
from foldwise._api.compare_search import compare_search
from foldwise._api.prefer_simplest import PreferSimplest
from foldwise._api.scorer import CorrectedTTestScorer
from foldwise._api.ttest import TTestResult, corrected_resampled_ttest
from foldwise._compat import register_old_modules
from foldwise._records import Pair, Probabilities, RankedModel
from foldwise._results.anova import AnovaResult, AnovaRow, two_way_anova
from foldwise._results.comparison import Comparison
from foldwise._results.tukey import TukeyResult, paired_tukey_hsd
from foldwise._utils.warnings import ComparisonWarning
from foldwise._version import __version__

__all__ = [
    "AnovaResult",
    "AnovaRow",
    "Comparison",
    "ComparisonWarning",
    "CorrectedTTestScorer",
    "Pair",
    "Pairs",
    "PreferSimplest",
    "Probabilities",
    "RankedModel",
    "TTestResult",
    "TukeyResult",
    "__version__",
    "compare_estimators",
    "compare_scores",
    "compare_search",
    "corrected_resampled_ttest",
    "paired_tukey_hsd",
    "two_way_anova",
]

register_old_modules()
