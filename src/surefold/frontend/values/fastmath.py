"""`sf.fma`, and the arithmetic of the operators that `source.fastmath` has marked."""

import ast
from collections.abc import Callable

import numpy as np

from surefold.frontend.arrays.broadcasting import broadcast_to, elementwise
from surefold.frontend.context import Context
from surefold.frontend.source.fastmath import Mark, mark_of
from surefold.frontend.table import implements
from surefold.frontend.values.arithmetic import common, partwise
from surefold.frontend.values.conversions import FLOAT, as_kind, category, floating, real_of
from surefold.frontend.values.model import Array, Scalar, Selection, Value
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import FLOATS, const, kind_of


@implements("surefold.arrays.fused.fma", "surefold.library.intrinsics.fma")
def _fma(cx: Context, a: Value, b: Value, c: Value, /) -> Value:
    def on_numbers(*numbers: Value) -> Value:
        reals = common(cx, *(real_of(cx, number, "each operand of sf.fma") for number in numbers))
        return partwise(cx, "fma", *(floating(cx, number) for number in reals))

    return elementwise(cx, on_numbers, a, b, c)


def rewritten(cx: Context, node: ast.BinOp | ast.AugAssign, exact: Value, *operands: Value) -> Value:
    """In place of the `exact` result, which has made the checks and settled the type.

    The `operands` are the left and the right, and then the factors of the one that is a marked product.
    """
    mark = mark_of(node)
    if mark is None or not all(_dtype(cx, value) for value in (exact, *operands)):
        return exact
    if mark in (Mark.FUSES_LEFT, Mark.FUSES_RIGHT):
        return _fused(cx, isinstance(node.op, ast.Sub), mark is Mark.FUSES_LEFT, exact, *operands)
    if mark is Mark.BY_INVARIANT or (mark is Mark.DIVISION and not isinstance(operands[0], Scalar)):
        return _multiplied(cx, exact, *operands)
    return exact


def _dtype(cx: Context, value: Value) -> str:
    """Empty unless the rules apply to it. Numba's array expressions have roundings of their own."""
    value = value.values if isinstance(value, Selection) else value
    is_plain = isinstance(value, Scalar) or (isinstance(value, Array) and not cx.frame.declaration)
    return value.dtype if is_plain and isinstance(value, Scalar | Array) and value.dtype[0] != "c" else ""


def _float_kind(cx: Context, value: Value) -> Kind | None:
    return kind_of(dtype) if category(dtype := _dtype(cx, value)) == FLOAT else None


def _like(cx: Context, exact: Value, formula: Callable[..., Op], *operands: Value) -> Value:
    dtype, weak = _dtype(cx, exact), isinstance(exact, Scalar) and exact.weak
    if isinstance(exact, Array):
        operands = tuple(broadcast_to(cx, v, exact.shape) if isinstance(v, Array) else v for v in operands)
    return elementwise(cx, lambda *numbers: Scalar(formula(*(n.op for n in numbers)), dtype, weak), *operands)


def _fused(cx: Context, subtracts: bool, is_left: bool, exact: Value, *operands: Value) -> Value:
    product, addend = operands[:2] if is_left else operands[1::-1]
    own, kind = _float_kind(cx, product), _float_kind(cx, exact)
    if own is None or kind is None or (own, kind) == (Kind.F64, Kind.F32):
        return exact

    def formula(first: Op, second: Op, other: Op) -> Op:
        a, b = (as_kind(cx, as_kind(cx, factor, own), kind) for factor in (first, second))
        c = as_kind(cx, other, kind)
        if subtracts:
            a, c = (a, cx.op("neg", c)) if is_left else (cx.op("neg", a), c)
        return cx.op("fma", a, b, c, attr=True)

    return _like(cx, exact, formula, *operands[2:], addend)


def _multiplied(cx: Context, exact: Value, dividend: Value, divisor: Value) -> Value:
    """A subnormal divisor has no finite reciprocal, so both operands are first scaled by a power of two."""
    kind = _float_kind(cx, exact)
    if not (kind and isinstance(divisor, Scalar) and (_float_kind(cx, dividend) or _float_kind(cx, divisor))):
        return exact
    by, one, limits = as_kind(cx, divisor.op, kind), const(1.0, kind), np.finfo(kind.value)
    is_tiny = cx.op("lt", cx.op("abs", by), const(float(limits.smallest_normal), kind))
    scale = cx.select(is_tiny, const(2.0**limits.nmant, kind), one) if divisor.op.kind in FLOATS else one
    reciprocal = cx.op("div", one, cx.op("mul", by, scale))
    return _like(
        cx, exact, lambda x: cx.op("mul", cx.op("mul", as_kind(cx, x, kind), scale), reciprocal), dividend
    )
