"""Checks a kernel's arguments against their `Shape` annotations."""

import ast
import inspect
from types import FunctionType
from typing import Any

from surefold.frontend.statements.shape_checks import hints
from surefold.language.annotated_dtypes import annotated_dtypes, mismatch, plain_mismatch
from surefold.language.annotations import Shape
from surefold.oracle.grids import Grid
from surefold.oracle.scalars import raw
from surefold.support.declarations import declaration_of
from surefold.support.lookups import annotations_of, is_library


def check_arguments(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    written = annotations_of(function)
    if not written or is_library(function) or declaration_of(function):
        return
    annotated, signature = hints(function), inspect.signature(function)
    given = signature.bind(*args, **kwargs).arguments
    for name in (name for name in written if name in given):
        is_starred = signature.parameters[name].kind is inspect.Parameter.VAR_POSITIONAL
        for value in given[name] if is_starred else (given[name],):
            if found := plain_mismatch(written[name], _dtypes_in(value)):
                raise TypeError(
                    f"`{name}` is annotated as {found[0]}, but is {_dtypes_in(value)}: {found[1]}"
                )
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


def _dtypes_in(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_dtypes_in, value))
    return value.kind.dtype if isinstance(value, Grid) else None


def _of_right_dtype(name: str, value: Any, hint: Any) -> Grid:
    wanted = annotated_dtypes(hint)
    if not isinstance(value, Grid):
        raise TypeError(f"`{name}` is annotated as an array, but is {value!r}")
    if found := mismatch(wanted, value.kind.dtype):
        raise TypeError(f"`{name}` is annotated as {found[0]}, but is {value.dtype}: {found[1]}")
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
