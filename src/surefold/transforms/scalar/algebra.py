"""Exact rewrites of one operation into something cheaper or easier to recognise."""

import math
import operator

import numpy as np

from surefold.ir.builder import Builder
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import FLOATS, const, dtype_range, identity, is_sign_test
from surefold.ir.rewriting import Rewriter, pattern


@pattern("select")
def negated_condition(build: Builder, op: Op) -> Op | None:
    condition, then, otherwise = op.args
    return build.op("select", condition.args[0], otherwise, then) if condition.code == "not" else None


@pattern("select")
def select_as_logic(build: Builder, op: Op) -> Op | None:
    condition, then, otherwise = op.args
    if op.kind is not Kind.BOOL:
        return None
    if then.code == "const" and then.attr:
        return build.op("or", condition, otherwise)
    if then.code == "const":
        return build.op("and", build.op("not", condition), otherwise)
    if otherwise.code == "const" and otherwise.attr:
        return build.op("or", build.op("not", condition), then)
    return build.op("and", condition, then) if otherwise.code == "const" else None


@pattern("select")
def select_as_min_or_max(build: Builder, op: Op) -> Op | None:
    condition, *choices = op.args
    if op.kind is not Kind.INT or condition.code not in ("lt", "le"):
        return None
    compared, chosen = list(map(identity, condition.args)), list(map(identity, choices))
    if compared == chosen:
        return build.op("min", *choices)
    return build.op("max", *choices) if compared == chosen[::-1] else None


@pattern("to_float")
def float_of_bool(build: Builder, op: Op) -> Op | None:
    if op.args[0].code != "from_bool":
        return None
    return build.op("select", op.args[0].args[0], const(1.0, op.kind), const(0.0, op.kind))


@pattern("add", "sub", "mul")
def float_identity(build: Builder, op: Op) -> Op | None:
    if op.args[1].code != "const" or op.kind not in FLOATS:
        return None
    neutral = {"add": "-0.0", "sub": "0.0", "mul": "1.0"}[op.code]
    return op.args[0] if repr(op.args[1].attr) == neutral else None


@pattern("fma")
def nothing_to_add(build: Builder, op: Op) -> Op | None:
    first, second, addend = op.args
    return build.op("mul", first, second) if addend.code == "const" and repr(addend.attr) == "-0.0" else None


@pattern("div")
def exact_reciprocal(build: Builder, op: Op) -> Op | None:
    value, by = op.args
    if by.code == "const" and abs(math.frexp(by.attr)[0]) == 0.5 and 2**-100 < abs(by.attr) < 2**100:
        return build.op("mul", value, const(1 / by.attr, op.kind))
    return None


@pattern("floordiv", "mod")
def division_by_power_of_two(build: Builder, op: Op) -> Op | None:
    value, by = op.args
    if by.code != "const" or by.attr <= 0 or by.attr.bit_count() != 1:
        return None
    if op.code == "mod":
        return build.op("and", value, by.attr - 1)
    return build.op("shr", value, by.attr.bit_length() - 1)


@pattern("select")
def index_from_the_end(build: Builder, op: Op) -> Op | None:
    """The sum is used only when the index is negative, and then it cannot overflow."""
    condition, index, shifted = op.args
    if condition.code != "likely" or shifted.code != "add" or index not in shifted.args:
        return None
    if not is_sign_test(condition.args[0], index):
        return None
    return build.op("select", condition, index, build.op("wrap", shifted, attr=dtype_range("int64")))


@pattern("lt", "le")
def comparison_without_root(build: Builder, comparison: Op) -> Op | None:
    """A rounded root never falls as its square rises, so the outcome changes at one square."""
    if {a.code for a in comparison.args} != {"sqrt", "const"}:
        return None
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


@pattern("inlined")
def forget_call(build: Builder, op: Op) -> Op:
    """Vector code is hot, so it never wants the call back."""
    return op.args[0]


ALWAYS = Rewriter(
    negated_condition, select_as_logic, select_as_min_or_max, float_of_bool, float_identity, exact_reciprocal
)
# The others would hide indices and divisions from the prover.
AFTER_PROOFS = Rewriter(
    nothing_to_add, index_from_the_end, division_by_power_of_two, comparison_without_root, *ALWAYS.patterns
)
IN_LANES = Rewriter(forget_call, *AFTER_PROOFS.patterns)
