"""What users write to tell the prover more: shapes of parameters, and measures of loops."""

import ast
import contextlib
import re
import sys
from types import FunctionType
from typing import Any

_OPERATORS = (ast.Add, ast.Sub, ast.Mult)


class Shape:
    """The extents of an array, as in `Annotated[NDArray[np.float32], Shape("n, 7")]`.

    Each extent is built from names and integers with `+`, `-`, `*`, and `//` by a positive integer.
    A name stands for the same size in every annotation of one function. `Shape("")` is rank 0.
    """

    __slots__ = ("dims", "text")

    def __init__(self, text: str) -> None:
        if not isinstance(text, str):
            raise TypeError(f'Shape takes one string, such as Shape("n, 7"), not {text!r}')
        try:
            parsed = ast.parse(text.strip() or "()", mode="eval").body
        except (SyntaxError, ValueError):
            raise ValueError(
                f'cannot read the shape {text!r}: separate its extents with commas, as in Shape("n, 7")'
            ) from None
        self.dims: tuple[ast.expr, ...] = tuple(parsed.elts) if isinstance(parsed, ast.Tuple) else (parsed,)
        for dim in self.dims:
            _validate(dim, text)
        self.text = ", ".join(map(ast.unparse, self.dims))

    def __repr__(self) -> str:
        return f"Shape({self.text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Shape) and self.text == other.text

    def __hash__(self) -> int:
        return hash(self.text)

    def __reduce__(self) -> tuple[type["Shape"], tuple[str]]:
        return Shape, (self.text,)


def _integer(node: ast.expr) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _validate(node: ast.expr, text: str) -> None:
    if isinstance(node, ast.Name) or _integer(node) is not None:
        return
    if not isinstance(node, ast.BinOp) or not (
        isinstance(node.op, _OPERATORS) or (isinstance(node.op, ast.FloorDiv) and _integer(node.right))
    ):
        raise ValueError(
            f"the shape {text!r} cannot contain {ast.unparse(node)!r}: build each extent from names and "
            "non-negative integers with +, -, *, and // by a positive integer"
        )
    _validate(node.left, text)
    _validate(node.right, text)


def resolve_local_names(function: FunctionType) -> None:
    """Evaluates string annotations that name variables of the defining function, while those still exist."""
    with contextlib.suppress(NameError):
        if not any(isinstance(text, str) for text in function.__annotations__.values()):
            return  # Reading a frame's variables makes a copy, which keeps their values alive.
    frame: Any = sys._getframe()
    while frame and not any(constant is function.__code__ for constant in frame.f_code.co_consts):
        frame = frame.f_back
    if frame is None or frame.f_locals is frame.f_globals:
        return
    with contextlib.suppress(NameError):
        for name, text in function.__annotations__.items():
            if isinstance(text, str) and any(word in frame.f_locals for word in re.findall(r"\w+", text)):
                with contextlib.suppress(Exception):
                    function.__annotations__[name] = eval(text, function.__globals__, dict(frame.f_locals))


def decreases(measure: object) -> None:
    """First in a `while` loop: an integer that falls in every iteration and is never negative.

    It only guides the proof that the loop ends, and does nothing at run time.
    """
