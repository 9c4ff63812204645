"""Tests of whether one scikit-learn model is really better than another.

Start with `compare_estimators`, or with `compare_search` after a grid search.
"""

from foldwise._analysis.pairs import Pairs
from foldwise._anova import AnovaResult, AnovaRow, two_way_anova
from foldwise._compare import compare_estimators, compare_scores
from foldwise._comparison import Comparison
from foldwise._records import Pair, Probabilities, RankedModel
from foldwise._scorer import CorrectedTTestScorer
from foldwise._search.compare import compare_search
from foldwise._search.prefer_simplest import PreferSimplest
from foldwise._ttest import TTestResult, corrected_resampled_ttest
from foldwise._tukey import TukeyResult, paired_tukey_hsd
from foldwise._version import __version__
from foldwise._warnings import ComparisonWarning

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
