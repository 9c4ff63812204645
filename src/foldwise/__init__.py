"""Is one scikit-learn model really better than another, or is the gap noise?"""

from foldwise._ttest import TTestResult, corrected_resampled_ttest
from foldwise._warnings import ComparisonWarning

__all__ = ["ComparisonWarning", "TTestResult", "corrected_resampled_ttest"]
