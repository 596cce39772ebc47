import ast
import pickle

import pytest

import surefold as sf


@pytest.mark.parametrize(
    ("text", "dims"),
    [
        ("n, 7", ["n", "7"]),
        ("n*n", ["n * n"]),
        ("", []),
        (" (n + 1, m // 2) ", ["n + 1", "m // 2"]),
        ("n,", ["n"]),
    ],
)
def test_a_shape_is_a_tuple_of_expressions(text, dims):
    shape = sf.Shape(text)
    assert list(map(ast.unparse, shape.dims)) == dims
    assert pickle.loads(pickle.dumps(shape)) == shape


@pytest.mark.parametrize(
    "text", ["n m", "-1", "1.5", "f(n)", "n / 2", "n // 0", "n // m", "True", "...", "n ** 2"]
)
def test_a_malformed_shape_is_refused(text):
    with pytest.raises(ValueError, match="shape"):
        sf.Shape(text)


def test_a_shape_takes_a_string():
    with pytest.raises(TypeError, match="one string"):
        sf.Shape((3, 4))
