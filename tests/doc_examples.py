"""Run the python blocks of a Markdown page, and check the text blocks that follow.

It needs no test dependency, so it can also check an installed package:
python tests/doc_examples.py README.md
"""

import contextlib
import io
import math
import re
import sys
from pathlib import Path

EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```)?", re.DOTALL)
DECIMAL = re.compile(r"[-+]?\d+\.\d+")


def reads_the_same(printed, shown):
    """Allow for the last digits, which vary between releases of scikit-learn."""
    words = [DECIMAL.sub("#", text).split() for text in (printed, shown)]
    numbers = [map(float, DECIMAL.findall(text)) for text in (printed, shown)]
    return words[0] == words[1] and all(
        math.isclose(a, b, rel_tol=0.02, abs_tol=0.001)
        for a, b in zip(*numbers, strict=True)
    )


def check_page(path):
    """Return the number of examples that ran."""
    examples = EXAMPLE.findall(Path(path).read_text(encoding="utf-8"))
    namespace = {"__name__": "__main__"}
    for code, shown in examples:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(code, str(path), "exec"), namespace)
        printed = output.getvalue()
        assert reads_the_same(printed, shown), f"{code}\nprinted:\n{printed}"
    return len(examples)


if __name__ == "__main__":
    assert sum(map(check_page, sys.argv[1:])) > 0
