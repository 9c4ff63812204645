"""Names from optional libraries. If a library is missing, using its name skips a test.

A module that imported the library itself would skip all its other tests too.
"""

from importlib.util import find_spec
from pkgutil import resolve_name

import pytest

# conftest.py sets this, so that importing a module skips nothing.
is_in_a_test = False

SOURCES = {
    "baycomp": "baycomp",
    "dask": "dask",
    "Client": "distributed:Client",
    "LocalCluster": "distributed:LocalCluster",
    "RandomOverSampler": "imblearn.over_sampling:RandomOverSampler",
    "SMOTE": "imblearn.over_sampling:SMOTE",
    "sampling_pipeline": "imblearn.pipeline:make_pipeline",
    "LGBMClassifier": "lightgbm:LGBMClassifier",
    "LGBMRanker": "lightgbm:LGBMRanker",
    "LGBMRegressor": "lightgbm:LGBMRegressor",
    "early_stopping": "lightgbm:early_stopping",
    "MarkdownIt": "markdown_it:MarkdownIt",
    "plt": "matplotlib.pyplot",
    "pd": "pandas",
    "assert_frame_equal": "pandas.testing:assert_frame_equal",
    "pl": "polars",
    "pa": "pyarrow",
    "pq": "pyarrow.parquet",
    "sm": "statsmodels.api",
    "mcnemar": "statsmodels.stats.contingency_tables:mcnemar",
    "multipletests": "statsmodels.stats.multitest:multipletests",
    "anova_oneway": "statsmodels.stats.oneway:anova_oneway",
    "TTestPower": "statsmodels.stats.power:TTestPower",
    "proportion_confint": "statsmodels.stats.proportion:proportion_confint",
    "durbin_watson": "statsmodels.stats.stattools:durbin_watson",
    "ttost_paired": "statsmodels.stats.weightstats:ttost_paired",
    "EarlyStopping": "xgboost.callback:EarlyStopping",
    "XGBClassifier": "xgboost:XGBClassifier",
    "XGBRanker": "xgboost:XGBRanker",
    "XGBRegressor": "xgboost:XGBRegressor",
}


class Missing:
    """A name from a missing library, or whatever a module builds from it on import."""

    def __init__(self, library):
        self._library = library

    def __call__(self, *args, **kwargs):
        if is_in_a_test:
            pytest.skip(f"needs {self._library}")
        return self

    __getitem__ = __call__

    def __getattr__(self, name):
        if name.startswith(("_", "pytest")):  # pytest inspects a module's globals.
            raise AttributeError(name)
        return self()

    def __iter__(self):
        pytest.skip(f"needs {self._library}", allow_module_level=True)


def __getattr__(name):
    if name not in SOURCES:
        raise AttributeError(name)
    library = SOURCES[name].replace(":", ".").partition(".")[0]
    return resolve_name(SOURCES[name]) if find_spec(library) else Missing(library)
