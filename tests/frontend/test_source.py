import linecache
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from frontend.agreement import agree

import surefold as sf

X = np.arange(-3, 6)


def test_lambdas_on_one_line_and_over_several():
    # fmt: off
    pair = (lambda v: v + 1, lambda v: v + 2, (lambda k: lambda v: v * k)(3), lambda v: 7, lambda v: 8)
    long = (lambda v:
            v
            - 4, lambda v: -v)
    # fmt: on
    for function in (*pair, *long):
        assert sf.map(function, X).tolist() == [function(v) for v in X]


def test_an_edited_file_is_never_compiled(module_from):
    module = module_from(
        "def simple(v):\n    return v + 1\ndef looping(n):\n    for i in range(n): n += 1\n    return n\n"
    )
    path = Path(module.__file__)
    path.write_text(path.read_text().replace("1", "1000"))
    assert sf.kernel(module.simple)(1) == 2
    with pytest.raises(sf.CompileError, match="import it again"):
        sf.kernel(module.looping)(1)


def test_a_notebook_cell():
    text = "import numpy as np\ndef total(x):\n s = 0\n for v in x:\n  s += np.abs(v)\n return s\n"
    name = "<ipython-input-3-0a1b>"
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    cell = {"np": np}
    exec(
        compile(text.replace("import numpy as np", ""), name, "exec"), cell
    )  # Each statement is compiled alone.
    agree(cell["total"], X)


WITHOUT_SOURCE = [
    "f = lambda v, w: v * 2 if v > 0 and w != 3 or v == -2 else -w",
    "f = lambda v, w: (0 <= v < w <= 4, v or w, not v, v in (1, 2), max(v, w, 2), round(v / 3, ndigits=1))",
    "f = lambda v, w: math.sqrt(abs(v)) + (1 if v else 2) * (3 if w > 1 else 4)",
    "def f(v, w, k=None):\n if k is not None: return 0\n"
    " if v > w:\n  v, w = w, v\n elif v < 0:\n  return 1\n v += 2\n return v * w",
    "def f(v, w):\n a = np.arange(9)\n a[v] += w\n a[1:3] = 0\n b = a[::2] * 2\n return b.sum() + a[w:].size",
    "def f(v, w):\n assert v < 100, f'{v:3d} is large'\n if w > 100: raise ValueError('no')\n return v",
    "def f(v, w):\n" + "".join(f" if v > {k} and w < {k}: v -= 1\n" for k in range(-20, 20)) + " return v",
]


@pytest.mark.parametrize("text", WITHOUT_SOURCE, ids=range(len(WITHOUT_SOURCE)))
def test_a_function_without_source(text):
    names = {"math": math, "np": np}
    exec(text, names)
    kernel = sf.kernel(names["f"])
    for v in range(-3, 5):
        for w in range(5):
            assert kernel(v, w) == names["f"](v, w)


def run(*arguments, given=""):
    return subprocess.run(
        [sys.executable, *arguments], input=given, capture_output=True, text=True, check=False
    )


LOOPING = (
    "import surefold as sf\ndef f(n):\n    for i in range(3): n += i\n    return n\nprint(sf.kernel(f)(1))"
)


def test_python_dash_c():
    assert run("-c", LOOPING, "extra", "-c").stdout == "4\n"


def test_standard_input():
    done = run(given="import surefold as sf\nprint(sf.map(lambda v: v if v > 1 else -v, [1, 2]))\n" + LOOPING)
    assert done.stdout.startswith("[-1  2]\n")
    assert "its source is not available" in done.stderr and "a loop" in done.stderr
