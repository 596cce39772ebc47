"""Checks a kernel's arguments against their `Shape` annotations."""

import ast
import inspect
from types import FunctionType
from typing import Any

import numpy as np

from surefold.frontend.statements.shape_checks import annotated_dtypes, hints
from surefold.language.annotations import Shape
from surefold.oracle.grids import Grid
from surefold.oracle.scalars import raw


def check_arguments(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    annotated = hints(function)
    if not annotated:
        return
    given = inspect.signature(function).bind(*args, **kwargs).arguments
    sizes = {name: raw(value) for name, value in given.items() if type(raw(value)) is int}
    claims: list[tuple[str, Grid, Shape]] = []
    for name in (name for name in annotated if name in given):
        for shape in getattr(annotated[name], "__metadata__", ()):
            if isinstance(shape, Shape):
                claims.append((name, _of_right_dtype(name, given[name], annotated[name]), shape))
    # Names that are a whole extent are known first, since other extents are built from them.
    extents = [
        (name, grid, shape, *pair) for name, grid, shape in claims for pair in _paired(name, grid, shape)
    ]
    for name, grid, shape, dim, extent in sorted(extents, key=lambda each: not isinstance(each[3], ast.Name)):
        if not _matches(dim, extent, sizes):
            raise _mismatch(name, grid, shape)


def _of_right_dtype(name: str, value: Any, hint: Any) -> Grid:
    wanted = annotated_dtypes(hint)
    if not isinstance(value, Grid):
        raise TypeError(f"`{name}` is annotated as an array, but is {value!r}")
    if wanted and not any(np.issubdtype(value.kind.dtype, dtype) for dtype in wanted):
        raise TypeError(f"`{name}` is annotated as {wanted[0].__name__}, but is {value.dtype}: use astype")
    return value


def _paired(name: str, grid: Grid, shape: Shape) -> list[tuple[ast.expr, int]]:
    if grid.ndim != len(shape.dims):
        raise _mismatch(name, grid, shape)
    return list(zip(shape.dims, grid.shape, strict=True))


def _matches(dim: ast.expr, extent: int, sizes: dict[str, int]) -> bool:
    """A name with no size yet takes the least one that gives this extent."""
    code = compile(ast.Expression(dim), "<shape>", "eval")  # `Shape` allows only arithmetic on names.
    unknown = [name for name in code.co_names if name not in sizes]
    if not unknown:
        return bool(eval(code, {}, sizes) == extent)
    constants = sum(ast.literal_eval(node) for node in ast.walk(dim) if isinstance(node, ast.Constant))
    guesses = range((extent + 1) * (constants + sum(sizes.values()) + 1))
    for guess in (extent,) if isinstance(dim, ast.Name) else guesses:
        sizes.update(dict.fromkeys(unknown, guess))
        if eval(code, {}, sizes) == extent:
            return True
    return False


def _mismatch(name: str, grid: Grid, shape: Shape) -> ValueError:
    return ValueError(f"`{name}` has the shape {grid.shape}, but is annotated ({shape.text})")
