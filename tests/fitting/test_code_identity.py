"""Any edit of the user's code that can change a score changes its cache key."""

from types import ModuleType

import numpy as np
import pytest
import scipy.special

from foldwise._fitting import cache_keys
from foldwise._fitting.cache_keys import describe_code
from foldwise._fitting.fingerprint import UnkeyableError, fingerprint

from optional import pd

HELPERS = """
LIMIT = 11
def clip(x):
    return min(x, LIMIT) + 12
def unused():
    return 99
"""
SOURCE = """
import dataclasses, enum, functools, logging, re
from sklearn.base import BaseEstimator, TransformerMixin

COLUMNS = {"a", 13}
PATTERN = re.compile("14")
log = logging.getLogger("user")

class Mode(enum.Enum):
    FAST = 15

@dataclasses.dataclass
class Config:
    depth: int = 16

@functools.lru_cache
def cached(x):
    return x * 17

def recursive(n, base=18):
    return base if n == 0 else recursive(n - 1)

def make(k):
    return lambda x: x + k

class Base(TransformerMixin, BaseEstimator):
    factor = 19
    def fit(self, X, y=None, sample_weight=None):
        import math
        log.debug(PATTERN)
        return [helpers.clip(cached(c)) + math.e + 20 for c in COLUMNS]
    @property
    def size(self):
        return Mode.FAST, Config(), 21
    @functools.cached_property
    def slow(self):
        return 22
    @staticmethod
    def fixed():
        return recursive(23)

class Step(Base):
    def __init__(self, function):
        super().__init__()
        self.function = function
    def transform(self, X):
        return X + 24

step = Step(functools.partial(make(25), 26))
"""


def key(value):
    return fingerprint(value, describe_code)


def key_after(old="", new=""):
    helpers = ModuleType("helpers")
    exec(HELPERS.replace(old, new), vars(helpers))
    namespace = {"__name__": "__main__", "helpers": helpers}
    exec(SOURCE.replace(old, new), namespace)
    return key(namespace["step"])


@pytest.mark.parametrize("number", range(11, 27))
def test_an_edit_anywhere_in_reach_changes_the_key(number):
    assert key_after(str(number), "100") != key_after()


@pytest.mark.parametrize(
    ("old", "new"), [("", ""), ("99", "100"), ("\nclass", "\n# hi\n\nclass")]
)
def test_comments_and_unused_code_do_not(old, new):
    assert key_after(old, new) == key_after()


def test_an_import_of_own_code_inside_a_function_cannot_be_followed():
    with pytest.raises(UnkeyableError, match="imports your own code"):
        key_after("import math", "import support")


def test_look_alikes_differ():
    values = [
        *(1, 1.0, True, "1", b"1", [1], (1,), {1}, {1: 1}, np.int64(1), None),
        *(["a", "b"], ["ab"], [["a"], "b"], {"a": 1, "b": 2}, {"b": 2, "a": 1}),
        *(
            np.eye(2),
            np.eye(2, order="F"),
            np.eye(2).ravel(),
            np.ma.masked_less(np.eye(2), 1),
        ),
        *(np.log1p, scipy.special.log1p, np.mean, np.median, abs, int),
        *(np.random.RandomState(0), np.random.RandomState(1)),
    ]
    assert len({key(value) for value in values}) == len(values)


def test_a_library_is_known_by_its_release(monkeypatch):
    import lightgbm

    assert cache_keys.library_release("lightgbm.sklearn")[0][1] == lightgbm.__version__
    before = key(lightgbm.LGBMClassifier())
    monkeypatch.setattr(cache_keys, "_installed_release", lambda package: "another")
    assert key(lightgbm.LGBMClassifier()) != before


INDIRECT = {
    "as an argument": "def f(X): return (lambda c: c.K)(conf)",
    "returned": "def get(): return conf\ndef f(X): return get().K",
    "stored": "class H:\n def __init__(s): s.c = conf\ndef f(X): return H().c.K",
    "in a closure": "f = (lambda c: lambda X: vars(c)['K'])(conf)",
    "by getattr": "def f(X): return getattr(conf, 'K')",
    "by its dict": "def f(X): return conf.__dict__['K']",
    "by its __getattr__": "def f(X): return conf.missing",
    "as a submodule": "def f(X): return vars(conf.inner)['K']",
    "by globals": "def f(X): return globals()['conf'].K",
    "by an alias of globals": "g = globals\ndef f(X): return g()['conf'].K",
    "by eval": "def f(X): return eval('conf.K')",
    "by sys.modules": "import sys\ndef f(X): return sys.modules['conf'].K",
    "by importlib": "def f(X):\n import importlib as i\n return i.import_module(X)",
    "by a function's globals": "def f(X): return f.__globals__['conf'].K",
    "by a relative import": "def f(X):\n from .statistics import w\n return w",
    "in a query": "def f(X): return X.query('a > @conf.K')",
}


def function_with_conf(source, K):
    conf = ModuleType("conf")
    vars(conf).update(K=K, inner=ModuleType("inner"))
    namespace = {"__name__": "__main__", "conf": conf, "LIMIT": K}
    exec(source, namespace)
    return namespace["f"]


@pytest.mark.parametrize("way", INDIRECT)
def test_code_that_cannot_be_shown_to_be_covered_has_no_key(way):
    with pytest.raises(UnkeyableError):
        key(function_with_conf(INDIRECT[way], 1))


@pytest.mark.parametrize(
    "source",
    [
        "def f(X): return [conf.K for _ in X]",
        "f = (lambda c: lambda X: c.K)(conf)",
        "def f(X): return X.query('a > @LIMIT')",
    ],
)
def test_plain_reads_are_keyed(source):
    first, same, edited = (key(function_with_conf(source, K)) for K in (1, 1, 2))
    assert first == same != edited


@pytest.mark.parametrize(
    "dtype", ["Float64", "Int8", "boolean", "category", "Sparse[float]"]
)
def test_extension_columns_are_keyed_without_becoming_objects(dtype, monkeypatch):
    frames = [
        pd.DataFrame({"x": values}).astype(dtype)
        for values in ([1, 0, None], [1, None, 0], [1, 0, 0], [1, 0, None])
    ]
    monkeypatch.setattr(pd.Series, "astype", None)
    keys = list(map(key, frames))
    assert (len(set(keys)), keys[0]) == (3, keys[3])
