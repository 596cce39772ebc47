"""`stencil`."""

import ast
import functools
from collections.abc import Iterator
from types import FunctionType
from typing import Any

from surefold.errors import CompileError
from surefold.numba import templates
from surefold.numba.dispatcher import Dispatcher


def stencil(
    func_or_mode: Any = "constant", *, neighborhood: Any = None, cval: Any = None, standard_indexing: Any = ()
) -> Any:
    """Applies a function of relative indices wherever they stay in bounds. The border is `cval`, or zero."""
    if func_or_mode == "constant":
        return functools.partial(
            stencil, neighborhood=neighborhood, cval=cval, standard_indexing=standard_indexing
        )
    if not isinstance(kernel := func_or_mode, FunctionType):
        raise ValueError(f"a stencil's only mode is 'constant', not {func_or_mode!r}")
    names = kernel.__code__.co_varnames[: kernel.__code__.co_argcount]
    if not names or not set(standard_indexing) <= set(names[1:]):
        raise ValueError(f"standard_indexing may name only parameters after the first, of {names}")
    relative = [name for name in names if name not in standard_indexing]
    bounds = neighborhood or [
        (min(axis), max(axis)) for axis in zip(*_offsets(kernel, relative), strict=True)
    ]
    if not bounds:
        raise CompileError(f"the stencil {kernel.__name__} indexes no array: give it a neighborhood")
    roles = tuple("relative" if name in relative else "standard" for name in names)
    margins = tuple((max(-low, 0), max(high, 0)) for low, high in bounds)
    made: Any = Dispatcher(templates.stencil_of(Dispatcher(kernel), roles, margins, cval))
    made.__name__, made.__qualname__, made.__module__ = (
        kernel.__name__,
        kernel.__qualname__,
        kernel.__module__,
    )
    made.__doc__, made.neighborhood = kernel.__doc__, tuple(bounds)
    return made


def _offsets(kernel: FunctionType, names: list[str]) -> Iterator[tuple[int, ...]]:
    from surefold.frontend.source.syntax_trees import definition

    for node in ast.walk(definition(kernel)):
        if isinstance(node, ast.Subscript) and getattr(node.value, "id", None) in names:
            try:
                index = ast.literal_eval(node.slice)
            except ValueError:
                problem = f"the stencil {kernel.__name__} has the index `{ast.unparse(node)}`"
                raise CompileError(f"{problem}, which is not constant: give it a neighborhood") from None
            yield index if isinstance(index, tuple) else (index,)
