"""Exact rewrites of one operation into something cheaper or easier to recognise."""

import math
import operator

import numpy as np

from surefold.ir.builder import Builder
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import FLOATS, const, dtype_range, identity, is_sign_test


def rewritten(build: Builder, op: Op, late: bool) -> Op | None:
    if op.code == "select" and late and _counts_from_the_end(op):
        # The sum is used only when the index is negative, and then it cannot overflow.
        return build.op("select", *op.args[:2], build.op("wrap", op.args[2], attr=dtype_range("int64")))
    if op.code == "select":
        return _select(build, op.args[0], op.args[1], op.args[2])
    if op.code == "to_float" and op.args[0].code == "from_bool":
        return build.op("select", op.args[0].args[0], const(1.0, op.kind), const(0.0, op.kind))
    if late and op.code in ("lt", "le") and {a.code for a in op.args} == {"sqrt", "const"}:
        return _without_root(build, op)
    if len(op.args) != 2 or op.args[1].code != "const":
        return None
    value, constant = op.args[0], op.args[1].attr
    if op.kind in FLOATS:
        if (op.code, repr(constant)) in (("add", "-0.0"), ("sub", "0.0"), ("mul", "1.0")):
            return value
        if op.code == "div" and abs(math.frexp(constant)[0]) == 0.5 and 2**-100 < abs(constant) < 2**100:
            return build.op("mul", value, const(1 / constant, op.kind))
    elif late and op.code in ("mod", "floordiv") and constant > 0 and constant.bit_count() == 1:
        if op.code == "mod":
            return build.op("and", value, constant - 1)
        return build.op("shr", value, constant.bit_length() - 1)
    return None


def _without_root(build: Builder, comparison: Op) -> Op | None:
    """A rounded root never falls as its square rises, so the outcome changes at one square."""
    above = comparison.args[0].code == "const"
    bound, root = comparison.args[:: 1 if above else -1]
    if not 2**-30 < bound.attr < 2**30:
        return None
    number = np.dtype(root.kind.value).type
    limit, square = number(bound.attr), root.args[0]
    is_past = operator.gt if above == (comparison.code == "lt") else operator.ge
    first = limit * limit
    while is_past(np.sqrt(first), limit):
        first = np.nextafter(first, number(0))
    while not is_past(np.sqrt(first), limit):
        first = np.nextafter(first, number(np.inf))
    if above:
        return build.op("le", const(float(first), root.kind), square)
    below = build.op("lt", square, const(float(first), root.kind))
    return build.op("and", below, build.op("le", const(0.0, root.kind), square))


def _counts_from_the_end(select: Op) -> bool:
    condition, index, shifted = select.args
    if condition.code != "likely" or shifted.code != "add" or index not in shifted.args:
        return False
    return is_sign_test(condition.args[0], index)


def _select(build: Builder, condition: Op, then: Op, otherwise: Op) -> Op | None:
    if condition.code == "not":
        return build.op("select", condition.args[0], otherwise, then)
    if then.kind is Kind.BOOL:
        if then.code == "const":
            return build.op("or", condition, otherwise) if then.attr else _unless(build, condition, otherwise)
        if otherwise.code == "const" and not otherwise.attr:
            return build.op("and", condition, then)
        if otherwise.code == "const":
            return build.op("or", build.op("not", condition), then)
    if then.kind is Kind.INT and condition.code in ("lt", "le"):
        lesser, greater = condition.args
        if identity(lesser) == identity(then) and identity(greater) == identity(otherwise):
            return build.op("min", then, otherwise)
        if identity(greater) == identity(then) and identity(lesser) == identity(otherwise):
            return build.op("max", then, otherwise)
    return None


def _unless(build: Builder, condition: Op, value: Op) -> Op:
    return build.op("and", build.op("not", condition), value)
