"""`with sf.wrapping():`, and what the compiler and the "python" device both need to know of it."""

import operator
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import ast

# The functions that are operators under another spelling, with the operators' names.
FUNCTIONS = (
    *((np.add, "add"), (np.subtract, "sub"), (np.multiply, "mul"), (np.negative, "neg"), (np.power, "pow")),
    *((np.left_shift, "lshift"), (np.right_shift, "rshift"), (pow, "pow")),
    *((getattr(operator, name), name) for name in ("add", "sub", "mul", "neg", "pow", "lshift", "rshift")),
)


class wrapping(np.errstate):
    """A block in whose own text integers have NumPy's fixed widths, and wrap as NumPy's do.

    In a kernel, arithmetic on Python's ints alone wraps as int64. Indices stay checked. In plain Python,
    where NumPy wraps anyway, it only silences the warnings.
    """

    def __init__(self) -> None:
        super().__init__(over="ignore")


def is_literal(node: "ast.AST") -> bool:
    """Whether it is arithmetic on written numbers alone, such as `2**64 - 1`, which stays exact."""
    import ast

    parts = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)
    return all(isinstance(part, parts) for part in ast.walk(node))
