import doctest
import inspect
import re
from pathlib import Path

import pytest

import foldwise
from foldwise._display import html
from foldwise._stats import paired_rows

from doc_examples import check_page, reads_the_same

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_resolve(page):
    text = page.read_text(encoding="utf-8")
    assert check_page(page) == text.count("```python")
    for target in re.findall(r"\]\(([\w./-]+)[#)]", text):
        assert (page.parent / target).exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_line_of_a_code_block_is_too_long(page):
    blocks = page.read_text(encoding="utf-8").split("```")[1::2]
    assert [line for b in blocks for line in b.splitlines() if len(line) > 88] == []


def test_a_wrong_output_is_noticed():
    assert reads_the_same("p  0.3001", "p 0.3002")
    assert not reads_the_same("p 0.30", "p 0.35")
    assert not reads_the_same("better 0.30", "worse 0.30")


PUBLIC = {name: getattr(foldwise, name) for name in foldwise.__all__ if name[0] != "_"}
WITH_EXAMPLES = [name for name, item in PUBLIC.items() if ">>> " in item.__doc__]


def test_every_function_and_estimator_has_an_example():
    called = [
        name
        for name, item in PUBLIC.items()
        if inspect.isfunction(item) or hasattr(item, "get_params")
    ]
    assert len(called) > 10
    assert set(called) <= set(WITH_EXAMPLES)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in WITH_EXAMPLES if name[0].isupper()])
def test_the_examples_of_a_public_class(name):
    # doctest passes over a class that reports another module than its file's.
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    cls, runner = getattr(foldwise, name), doctest.DebugRunner(optionflags=flags)
    assert cls.__module__ == "foldwise"
    for owner in (c for c in cls.__mro__ if c.__module__ == "foldwise"):
        for example in doctest.DocTestFinder().find(owner, module=False, globs={}):
            runner.run(example)
    assert runner.failures == 0 < runner.tries


def test_the_reference_has_every_public_name():
    listed = re.findall(r"(?m)^   (\w+)$", (ROOT / "docs" / "api.md").read_text())
    assert {*listed, "__version__"} == set(foldwise.__all__)


def test_the_citation_has_the_current_version():
    citation = (ROOT / "CITATION.cff").read_text()
    assert f"\nversion: {foldwise.__version__}\n" in citation


def test_the_glossary_has_every_verdict_and_every_test():
    glossary = (ROOT / "docs" / "glossary.md").read_text(encoding="utf-8").lower()
    tests = [title for title, _ in paired_rows._DESCRIPTIONS.values()]
    words = [*html._TONES, "stopped early", "corrected t-test", "by-row t-test", *tests]
    defined = re.findall(r"(?m)^(?:## |\| )([^|\n]+?)(?: \||$)", glossary)
    assert [word for word in words if word.lower() not in defined] == []


def test_ci_runs_the_readmes_test_command():
    command = re.search(
        r"^python3 .*pytest$", PAGES[0].read_text("utf-8"), re.MULTILINE
    )
    assert command[0] in (ROOT / ".ci" / "run").read_text()
