"""Checks the `Shape` annotations of a function's parameters and result, and a kernel's dtypes."""

import ast
from types import GenericAlias
from typing import Any, get_args

from surefold.frontend.arrays.elements import array_of, shape_template
from surefold.frontend.arrays.holding import release
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.values.conversions import integer_of
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    Array,
    Container,
    Frame,
    Scalar,
    Selection,
    Tuple,
    Value,
    integer,
)
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import const
from surefold.language.annotated_dtypes import annotated_dtypes, mismatch, plain_mismatch
from surefold.language.annotations import Shape
from surefold.support.abi import MAX_EXTENT
from surefold.support.lookups import annotations_of

_CODES = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "floordiv"}


class Refinements:
    def __init__(self, cx: Context, frame: Frame) -> None:
        self._cx = cx
        self._frame = frame
        self._sizes: dict[str, Op] = {}
        function = frame.function
        self._hints = {} if function.enclosing else hints(function.home)
        if (rest := function.node.args.vararg) and rest.arg in self._hints:
            self._hints = self._hints | {rest.arg: GenericAlias(tuple, (self._hints[rest.arg], ...))}

    def check_parameters(self) -> None:
        cx, frame = self._cx, self._frame
        if len(cx.frames) == 1 and not frame.declaration:  # Numba ignores annotations.
            self._check_dtypes()
        if not self._hints:
            return
        # An integer parameter may be named as a size.
        self._sizes = {
            n: v.op for n, v in frame.variables.items() if isinstance(v, Scalar) and v.op.kind is Kind.INT
        }
        places = {node.arg: node for node in ast.walk(frame.function.node.args) if isinstance(node, ast.arg)}
        claims = [
            (name, array, shape, frame.span(places[name]))
            for name, hint in self._hints.items()
            if name in frame.variables
            for array, shape in self._claims(name, release(cx, frame.variables[name]), hint, places[name])
        ]
        obligation = "shape" if len(cx.frames) > 1 else "annotation"
        for _, array, shape, _ in claims:
            self._learn_plain(array, shape)
        for name, array, shape, span in claims:
            with cx.at(span):
                self._check(f"`{name}`", array, shape, obligation)

    def _check_dtypes(self) -> None:
        cx, frame = self._cx, self._frame
        written, spec = annotations_of(frame.function.home), frame.function.node.args
        for node in (node for node in ast.walk(spec) if isinstance(node, ast.arg) and node.arg in written):
            value, hint = frame.variables[node.arg], written[node.arg]
            hint = GenericAlias(tuple, (hint, ...)) if node is spec.vararg else hint
            if found := plain_mismatch(hint, _dtypes_in(value)):
                with cx.at(frame.span(node)):
                    problem = f"`{node.arg}` is annotated as {found[0]}, but is {kind_name(value)}"
                    raise cx.type_error(problem, found[1])

    def check_result(self, value: Value) -> None:
        if "return" in self._hints:
            outer, self._sizes = self._sizes, dict(self._sizes)
            for array, shape in self._claims("the result", value, self._hints["return"], None):
                self._learn_plain(array, shape)
                self._check("the result", array, shape, "shape")
            self._sizes = outer

    def _claims(self, name: str, value: Value, hint: Any, node: Any) -> list[tuple[Array, Shape]]:
        cx = self._cx
        value = value.array if isinstance(value, Container) else value
        shape = next((extra for extra in getattr(hint, "__metadata__", ()) if isinstance(extra, Shape)), None)
        if shape is None:
            inner = get_args(hint)
            if isinstance(value, Tuple) and inner[1:] == (...,):
                inner = inner[:1] * len(value.items)
            if isinstance(value, Tuple) and len(inner) == len(value.items):
                return [
                    c for v, h in zip(value.items, inner, strict=True) for c in self._claims(name, v, h, node)
                ]
            others = [each for each in inner if each is not type(None)]
            is_optional = len(inner) == 2 and len(others) == 1
            return self._claims(name, value, others[0], node) if is_optional and value is not NONE else []
        subject = name if node is None else f"`{name}`"
        with cx.at(node and self._frame.span(node)):
            wanted = annotated_dtypes(hint)
            if not isinstance(value, Array | Selection):
                raise cx.type_error(f"{subject} is annotated as an array, but is {kind_name(value)}")
            array = array_of(cx, value)
            if found := mismatch(wanted, array.dtype):
                raise cx.type_error(
                    f"{subject} is annotated as {found[0]}, but is {kind_name(array)}", found[1]
                )
            if array.rank != len(shape.dims):
                problem = f"{subject} is annotated with the shape ({shape.text}), but is {kind_name(array)}"
                raise cx.error(problem, "reshape or index it, or change the annotation", CompileValueError)
        return [(array, shape)]

    def _learn_plain(self, array: Array, shape: Shape) -> None:
        for dim, extent in zip(shape.dims, array.shape, strict=True):
            if isinstance(dim, ast.Name):
                self._sizes.setdefault(dim.id, extent)

    def _check(self, subject: str, array: Array, shape: Shape, obligation: str) -> None:
        cx = self._cx
        for dim, extent in zip(shape.dims, array.shape, strict=True):
            self._solve(dim, extent)
        names = list(dict.fromkeys(name for dim in shape.dims for name in _names(dim)))
        agree = cx.every(
            *(
                cx.op("eq", extent, self._size(dim))
                for dim, extent in zip(shape.dims, array.shape, strict=True)
            )
        )
        message = f"{subject} has the shape {shape_template(array.rank)}, but is annotated ({shape.text})"
        message += "".join(f"{', and' if k else ', where'} {name} = {{}}" for k, name in enumerate(names))
        cx.require(
            agree, obligation, "ValueError", message, *array.shape, *(self._sizes[name] for name in names)
        )

    def _size(self, dim: ast.expr) -> Op:
        if isinstance(dim, ast.BinOp):
            return self._cx.op(_CODES[type(dim.op)], self._size(dim.left), self._size(dim.right))
        return self._sizes[dim.id] if isinstance(dim, ast.Name) else const(ast.literal_eval(dim))

    def _unknown(self, dim: ast.expr) -> list[str]:
        return [name for name in _names(dim) if name not in self._sizes]

    def _solve(self, dim: ast.expr, extent: Op) -> None:
        """Gives a name that no extent states plainly the value that makes `dim` this extent, if any does."""
        cx, unknown = self._cx, self._unknown(dim)
        if not unknown:
            return None
        if isinstance(dim, ast.Name):
            self._sizes[dim.id] = cx.extent(cx.op("min", cx.at_least_zero(extent), MAX_EXTENT))
            return None
        assert isinstance(dim, ast.BinOp)
        left, right = self._unknown(dim.left), self._unknown(dim.right)
        if left and right:
            if isinstance(dim.op, ast.Mult) and ast.dump(dim.left) == ast.dump(dim.right):
                root = cx.library("powers.integer_sqrt", integer(cx.at_least_zero(extent)))
                return self._solve(dim.left, integer_of(cx, root))
            raise cx.error(
                f"cannot work out {' and '.join(dict.fromkeys(unknown))} from `{ast.unparse(dim)}`",
                "make it an integer parameter, or a whole extent of another parameter",
            )
        known = self._size(dim.right if left else dim.left)
        if isinstance(dim.op, ast.Mult):
            value = cx.op("floordiv", extent, cx.op("max", known, 1))
        elif isinstance(dim.op, ast.Sub):
            value = cx.op("add", extent, known) if left else cx.op("sub", known, extent)
        else:
            value = cx.op("sub" if isinstance(dim.op, ast.Add) else "mul", extent, known)
        return self._solve(dim.left if left else dim.right, value)


def _names(dim: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(dim) if isinstance(node, ast.Name)]


def hints(function: Any) -> dict[str, Any]:
    """The annotations that hold a Shape."""
    written = annotations_of(function)
    for name, hint in written.items():
        if isinstance(hint, str) and "Shape(" in hint:
            raise TypeError(f"cannot read the annotation of {name} in {function.__name__}(): {hint}")
    return {name: hint for name, hint in written.items() if _has_shape(hint)}


def _has_shape(hint: Any) -> bool:
    return isinstance(hint, Shape) or any(map(_has_shape, get_args(hint)))


def _dtypes_in(value: Value) -> Any:
    if isinstance(value, Tuple):
        return tuple(map(_dtypes_in, value.items))
    value = value.array if isinstance(value, Container) else value
    return value.dtype if isinstance(value, Array) else None
