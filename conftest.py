"""Set-up for the tests and for the examples in docstrings and docs."""

import os

# Test processes and their workers already fill the cores. This must precede NumPy.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ["MPLBACKEND"] = "Agg"

import doctest
import sys
from importlib import import_module
from importlib.util import find_spec

import pytest
from hypothesis import settings

OPTIONAL = {
    "catboost",
    "distributed",
    "lightgbm",
    "matplotlib",
    "optuna",
    "optuna_integration",
    "pandas",
    "statsmodels",
    "tqdm",
    "xgboost",
    "xlsxwriter",
}

# The pinned programs hold no doctests, and import optional libraries.
collect_ignore_glob = ["tests/released/program_*.py"]

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=25
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """Run the files in parallel if pytest-xdist is installed, unless -n is given."""
    is_worker = hasattr(config, "workerinput")
    if getattr(config.option, "numprocesses", 0) is None and not is_worker:
        config.option.numprocesses, config.option.maxprocesses = "auto", 4
        config.option.dist = "loadfile"
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    """Skip a test that turns out to need an optional library, as plot() does."""
    try:
        return (yield)
    except Exception as error:
        if library := _missing_library(error):
            pytest.skip(f"needs {library}")
        raise


def _missing_library(error):
    if isinstance(error, doctest.UnexpectedException):
        error = error.exc_info[1]
    while error and not getattr(error, "name", None):
        error = error.__cause__
    library = error.name.partition(".")[0] if isinstance(error, ImportError) else ""
    return library if library in OPTIONAL and not find_spec(library) else ""


@pytest.fixture(autouse=True, scope="session")
def _let_missing_libraries_skip():
    """Run before the fixtures of any module, since those use optional libraries too."""
    import_module("optional").is_in_a_test = True


@pytest.fixture(autouse=True)
def _work_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
