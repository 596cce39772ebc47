from typing import Annotated

import numpy as np
import pytest
from numpy.typing import NDArray

import surefold as sf

X = np.arange(6.0)

REFUSED = [
    ("return np.linalg.eig(x)", "numpy.linalg.eig", "np.linalg.eig(x)"),
    ("é = 1; return é + lenn(x)", "did you mean `len`", "lenn"),
    ("return x.shpae", "did you mean `shape`", "x.shpae"),
    ("return x[len(x) / 2]", "divide with //", "x[len(x) / 2]"),
    ("return x[0, 1]", "too many indices", "x[0, 1]"),
    ("x.shape[0] = 1", "build a new tuple", "x.shape[0]"),
    ("(x + 1)[0] = 2", "temporary", "(x + 1)[0]"),
    ("k = np.arange(3); k += x[:3]", "in place", "k += x[:3]"),
    ("return np.zeros(3, np.float16)", "float16 is not supported", "np.zeros(3, np.float16)"),
    ("return np.zeros(3, colour=1)", "unexpected keyword argument 'colour'", "np.zeros(3, colour=1)"),
    ("return math.sqrt(x)", "NumPy's function", "math.sqrt(x)"),
    ("return x[0] > 1 & x[1] < 2", "parentheses", "1 & x[1]"),
    ("return len(...)", "len() of", "len(...)"),
    ("return np.concatenate(x, x)", "one tuple", "np.concatenate(x, x)"),
    ("return x[1:].squeeze()", "needs an axis", "x[1:].squeeze()"),
    ("return x.shape()", "drop the parentheses", "x.shape()"),
    ("import os", "top of the file", "import os"),
]


@pytest.mark.parametrize(("line", "words", "marked"), REFUSED, ids=[case[0] for case in REFUSED])
def test_a_refusal_shows_the_place_and_the_cure(module_from, line, words, marked):
    module = module_from(f"import math, numpy as np\ndef f(x):\n    {line}\n")
    with pytest.raises(sf.CompileError) as caught:
        sf.kernel(module.f)(X)
    message = str(caught.value)
    assert words in message and f"{module.__file__}:3" in message
    shown, carets = (row for row in message.splitlines() if " | " in row)
    assert shown[carets.index("^") : len(carets)] == marked


def test_a_refusal_in_a_helper_names_its_callers():
    def helper(v):
        return v.shpae

    with pytest.raises(sf.CompileError, match=r"(?s)in helper.*called from .* in <lambda>"):
        sf.kernel(lambda x: helper(x[0]))(X)


def test_a_primitives_function_may_not_write_what_it_captures():
    seen = np.zeros(1)

    def note(v, *rest):
        seen[0] = v
        return v

    for primitive, args in [
        (sf.map, (X,)),
        (sf.reduce, (X, 0)),
        (sf.scan, (X,)),
        (sf.map_rows, (np.eye(2),)),
    ]:
        with pytest.raises(sf.CompileError, match=r"(?s)may not write to seen.*seen\[0\] = v"):
            primitive(note, *args)


def test_code_that_is_too_large_or_deep_is_refused(module_from):
    doubling = "def f0(v): return v * v\n" + "".join(
        f"def f{k + 1}(v): return f{k}(f{k}(v))\n" for k in range(40)
    )
    with pytest.raises(sf.CompileError, match="too large"):
        sf.kernel(module_from(doubling).f40)(1.0)
    chain = "def f0(v): return v\n" + "".join(f"def f{k + 1}(v): return f{k}(v)\n" for k in range(200))
    with pytest.raises(sf.CompileError, match="nest"):
        sf.kernel(module_from(chain).f200)(1.0)


def test_a_long_sum_is_not_deep(module_from):
    assert sf.kernel(module_from("def f(v): return v" + " + v" * 400).f)(0.5) == 200.5


def test_use_after_a_move_names_the_line():
    def moving(x, flag):
        head = x[:2]
        if flag:
            x.move()
        return head[0]

    def repeating(x):
        for _ in range(2):
            x.discard()

    def frozen(x):
        x.freeze()[0] = 1

    line = moving.__code__.co_firstlineno + 3
    with pytest.raises(sf.CompileError, match=f"`head` was moved on line {line}"):
        sf.kernel(moving)(sf.array(X), True)
    with pytest.raises(sf.CompileError, match="next iteration"):
        sf.kernel(repeating)(sf.array(X))
    with pytest.raises(sf.CompileError, match="frozen"):
        sf.kernel(frozen)(sf.array(X))


def test_a_moved_array_goes_on_under_its_new_name():
    @sf.kernel
    def twice(x):
        for _ in range(2):
            x = x.move()
            x *= 2
        return x.move().reshape(2, 3)

    assert np.array_equal(twice(sf.array(X)), X.reshape(2, 3) * 4)


Square = Annotated[NDArray[np.float64], sf.Shape("n * n")]
Pairs = Annotated[NDArray[np.floating], sf.Shape("n + 1, 2")]


def test_shape_annotations():
    def corner(pairs: Pairs) -> Annotated[NDArray, sf.Shape("2")]:
        return pairs[0, : int(pairs[0, 0])]

    @sf.kernel
    def both(square: Square, pairs: Pairs):
        return square[0] + corner(pairs).sum()

    assert both(np.ones(9), np.full((4, 2), 2, np.float32)) == 5
    with pytest.raises(TypeError, match="`square` is annotated as float64"):
        both(np.ones(9, int), np.ones((4, 2)))
    for square, pairs, message in [
        (np.ones(8), np.ones((4, 2)), r"`square` has the shape \(8,\)"),
        (np.ones(9), np.ones((5, 2)), "where n = 3"),
        (np.ones((3, 3)), np.ones((4, 2)), "2-d"),
        (np.ones(9), np.ones((4, 2)), r"the result has the shape \(1,\)"),
    ]:
        with pytest.raises(ValueError, match=message):
            both(square, pairs)


def test_annotations_that_are_local_strings_optional_or_starred():
    Line = Annotated[NDArray[np.float64], sf.Shape("n")]

    @sf.kernel
    def first(a: "Line", weights: None | Line, *others: Line):
        return a[0]

    assert first(X + 1, None) == first(X + 1, X, X, X) == 1
    for args in [(X[1:], X), (X, None, X, X[1:])]:
        with pytest.raises(ValueError, match="but is annotated"):
            first(*args)
