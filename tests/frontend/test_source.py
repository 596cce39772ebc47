import ast
import linecache
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from corpus.programs import PROGRAMS
from frontend.agreement import agree

import surefold as sf
from surefold.frontend.source import syntax_trees
from surefold.frontend.source.bytecode import rebuild
from surefold.frontend.source.bytecode.equivalence import verify
from surefold.frontend.source.bytecode.flow import NeedsSource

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
        "def looping(n):\n    for i in range(n): n += 1\n    return n\ndef listing(n):\n    return {1: n}\n"
    )
    path = Path(module.__file__)
    path.write_text(path.read_text().replace("1", "1000"))
    assert sf.kernel(module.looping)(1) == 2
    with pytest.raises(sf.CompileError, match="import it again"):
        sf.kernel(module.listing)(1)


EDITS = {
    "is None": "is not None",
    "not k": "k",
    "k > 1 and": "k > 1 or",
    "continue": "break   ",
    "k < 9": "k < 0",
    "return 0": "return  ",
    "            n += 2": "        n += 2    ",
}
EDITED = """
def f(k, w=None):
    assert k < 9
    n = 0 if w is None else 100
    if k > 1 and k < 3:
        return 0
    for i in range(3):
        if not k:
            n += 1
            n += 2
        if i == 1: continue
        n += 10
    return n
"""


@pytest.mark.parametrize("old", EDITS)
def test_no_edit_is_too_small_to_notice(module_from, old):
    module = module_from(EDITED)
    Path(module.__file__).write_text(EDITED.replace(old, EDITS[old]))
    assert hasattr(syntax_trees.definition(module.f), "rebuilt")
    assert list(map(sf.kernel(module.f), range(4))) == list(map(module.f, range(4)))


def test_asserts_that_pytest_has_rewritten_are_read_from_the_source():
    def positive(v):
        assert v > 0, "not positive"
        return v

    assert not hasattr(syntax_trees.definition(positive), "rebuilt")
    with pytest.raises(AssertionError, match="not positive"):
        sf.kernel(positive)(0)


def test_asserts_are_left_out_as_python_leaves_them_out():
    text = "import surefold as sf\ndef f(n):\n assert n < 0\n return n + __debug__\nprint(sf.kernel(f)(1))"
    assert run("-O", "-c", text).stdout == "1\n"


def test_private_names_take_the_name_of_their_class(module_from):
    module = module_from(
        "from __future__ import annotations\n__rate, _Loan__rate = 1, 20\n"
        "class _Loan:\n def __init__(self): self.__fee, self._Other__fee = 300, 4000\n"
        " def cost(self, __years=2):\n  def __twice(v: Unknown): return 2 * v\n"
        "  return self._Other__fee + self.__fee + __twice(__rate) * __years\n"
    )
    assert not hasattr(syntax_trees.definition(module._Loan.cost), "rebuilt")
    assert sf.kernel(module._Loan.cost)(module._Loan()) == 4380


def test_a_notebook_cell():
    text = "import numpy as np\ndef total(x):\n s = 0\n for v in x:\n  s += np.abs(v)\n return s\n"
    name = "<ipython-input-3-0a1b>"
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    cell = {"np": np}
    exec(
        compile(text.replace("import numpy as np", ""), name, "exec"), cell
    )  # Each statement is compiled alone.
    assert not hasattr(syntax_trees.definition(cell["total"]), "rebuilt")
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
    "import numpy as np\nf = lambda v, w: np.abs(v) + np.array([1, 2, w])[[0, 2]].sum() + max(*(v, w), 1)",
    "def f(v, w):\n for i in range(w):\n  if i == v: break\n  if i % 2: continue\n"
    "  v += i\n else:\n  v = -v\n return v",
    "def f(v, w):\n while v < 9 and (w or v < 3):\n  v += 1\n  if v == 2: continue\n"
    "  if v == w: return -1\n  while True:\n   w //= 2\n   if w < 2: break\n return v, w",
    "def f(v, w):\n a = np.zeros((3, 4), int)\n for i, row in enumerate(a):\n  for j in range(4):\n"
    "   if j > w: break\n   a[i, j] += v if j else w\n"
    "   row[:j] *= 2\n b = a if v > 0 else a + 1\n return b.sum()",
    "def f(v, w):\n def g(a, k=w + 1): return a * k + v\n"
    " return sum(g(i) for i in range(w) if i != v), sf.map(lambda a: g(a, 2), np.arange(3)).sum()",
    "def f(v, w):\n a = np.arange(6)\n a[:-1] += a[1:]\n a[-2:] = v\n"
    " return a[:-3].sum() + any(k > v for k in range(w)), all(k < w for k in (1, 2))",
    "__name__ = 'typed'\nf = lambda v, w: B().g(v) - w\nclass A:\n def g(self, v): return v + 1\n"
    "class B(A):\n def g(self, v): return super().g(v) * super(B, self).g(v=2)",
]


@pytest.mark.parametrize("text", WITHOUT_SOURCE, ids=range(len(WITHOUT_SOURCE)))
def test_a_function_without_source(text):
    names = {"math": math, "np": np, "sf": sf}
    exec(text, names)
    kernel = sf.kernel(names["f"])
    for v in range(-3, 5):
        for w in range(5):
            assert kernel(v, w) == names["f"](v, w)


def mistakes(tree):
    """Makes each of several small changes to the tree in turn, and undoes it."""
    for node in list(ast.walk(tree)):
        changes = {
            ast.If: lambda n: {"body": n.orelse or [ast.Pass()], "orelse": n.body},
            ast.BinOp: lambda n: {"left": n.right, "right": n.left},
            ast.Compare: lambda n: {"ops": [ast.NotIn()]},
            ast.For: lambda n: {"body": [*n.body[:-1], ast.Break()]},
            ast.AugAssign: lambda n: {"op": ast.MatMult()},
        }.get(type(node), lambda n: {})(node)
        if changes:
            before = dict(vars(node))
            vars(node).update(changes)
            yield node
            vars(node).update(before)


@pytest.mark.parametrize("text", [WITHOUT_SOURCE[k] for k in (0, 3, 8, 9, 10)], ids=range(5))
def test_a_wrongly_rebuilt_function_is_refused(text):
    names = {}
    exec(text, names)
    code = names["f"].__code__
    tree = rebuild.__wrapped__(code, "")
    for _ in mistakes(tree):
        with pytest.raises(NeedsSource):
            verify(code, tree)
    verify(code, tree)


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
    assert done.stdout == "[-1  2]\n4\n", done.stderr


@pytest.mark.parametrize("program", PROGRAMS[::11], ids=lambda program: program.name)
def test_a_program_is_proved_and_planned_the_same_without_its_source(program, monkeypatch):
    def plan():
        report = program.kernel.explain(*program.arguments())
        unproved = {(each.kind, each.line) for each in report.obligations if each.verdict != "proved"}
        return [(loop.line, loop.parallel, loop.lanes) for loop in report.loops], unproved

    expected = plan()
    monkeypatch.setattr(syntax_trees, "_texts", lambda function: ())
    assert plan() == expected
