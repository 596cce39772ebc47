"""`fastmath`. The operators that are marked in a function's tree are rewritten to call these."""

import ast
import operator
from typing import Any

import numpy as np

from surefold.frontend.source.fastmath import Mark, mark_of
from surefold.oracle.arithmetic import Weak, binary
from surefold.oracle.grids import Flat, Grid, elementwise
from surefold.oracle.scalars import NUMBERS, Scalar, as_type, common_type, raw, rounder, stored_dtype, widened
from surefold.oracle.sums import Accumulator, Prange, Product, fused

_NAMES = {ast.Add: "add", ast.Sub: "sub", ast.Div: "truediv"}


def _kind(value: Any) -> type | None:
    """The type of a real number, or of the elements of a plain array of them."""
    if type(value) in (Grid, Flat) or isinstance(value, Scalar):
        kind = value.kind if isinstance(value, Grid) else type(value)
        return None if kind.dtype.kind == "c" else kind
    return float if isinstance(value, float) else int if isinstance(value, int) else None


def _is_float(value: Any) -> bool:
    kind = _kind(value)
    return kind is not None and stored_dtype(kind).kind == "f"


def _product(first: Any, second: Any, is_square: bool, is_wide: bool) -> Any:
    """The plain value, unless it is one that may be fused."""
    value = first**second if is_square else first * second
    factors = first, first if is_square else _plain(second)
    if not (_is_float(value) and all(map(_kind, factors))):
        return widened(is_wide, value)
    kind = _kind(value)
    assert kind
    return Product(widened(is_wide, value), *(elementwise(lambda v: as_type(v, kind), f) for f in factors))


def _plain(value: Any) -> Any:
    return value.value if type(value) in (Weak, Product) else value


def _sum(name: str, left: Any, right: Any) -> Any:
    add = getattr(operator, name)
    if Accumulator in map(type, (left, right)):
        if all(isinstance(_plain(side), (Accumulator, *NUMBERS)) for side in (left, right)):
            return add(left, right)
        left, right = (side.total() if type(side) is Accumulator else side for side in (left, right))
    exact, is_left = add(_plain(left), _plain(right)), type(left) is Product
    product, addend = (left, right) if is_left else (right, left)
    kind = _kind(exact)
    if type(product) is not Product or kind is None or not _kind(addend):
        return exact
    if stored_dtype(kind).itemsize < stored_dtype(_kind(product.value) or kind).itemsize:
        return exact
    rounded = rounder(stored_dtype(kind))
    signs = (1, 1) if name == "add" else (1, -1) if is_left else (-1, 1)

    def on_numbers(a: Any, b: Any, c: Any) -> Any:
        return kind(fused(signs[0] * raw(a), raw(b), signs[1] * rounded(raw(c)), rounded))

    return elementwise(on_numbers, product.first, product.second, addend)


def fma(a: Any, b: Any, c: Any, /) -> Any:
    def on_numbers(*numbers: Any) -> Any:
        if not all(map(_kind, numbers)):
            raise TypeError("the operands of sf.fma must be real numbers or arrays of them")
        kind = common_type(*map(type, numbers), float)
        first, second, third = (raw(as_type(number, kind)) for number in numbers)
        return kind(fused(first, second, third, rounder(stored_dtype(kind))))

    return elementwise(on_numbers, a, b, c)


def _quotient(is_invariant: bool, left: Any, right: Any) -> Any:
    exact, divisor = left / right, _plain(right)
    kind = _kind(exact)
    is_repeated = isinstance(divisor, NUMBERS) and (is_invariant or isinstance(left, Grid))
    if not (kind and is_repeated and _kind(left) and (_is_float(left) or _is_float(divisor))):
        return exact
    by, limits = as_type(divisor, kind), np.finfo(stored_dtype(kind))
    scale = kind(2.0**limits.nmant if abs(raw(by)) < limits.smallest_normal else 1.0)
    reciprocal = binary("truediv", 1.0, by * scale)
    return elementwise(lambda x: as_type(x, kind) * scale * reciprocal, left)


def _operated(name: str, is_invariant: bool, left: Any, right: Any) -> Any:
    return _quotient(is_invariant, left, right) if name == "truediv" else _sum(name, left, right)


def _updated(name: str, is_invariant: bool, old: Any, operand: Any) -> Any:
    if isinstance(old, (Accumulator, *NUMBERS)):
        return _operated(name, is_invariant, old, operand)
    if not (_kind(old) and _kind(_plain(operand))):
        return getattr(operator, f"i{name}")(old, _plain(operand))
    old[...] = _operated(name, is_invariant, old, operand)
    return old


class _Target:
    """Stands for an array while an item of it is updated, and then for that item."""

    def __init__(self, name: str, is_invariant: bool, value: Any) -> None:
        self._rule, self._value = (name, is_invariant), value

    def __getitem__(self, key: Any) -> "_Target":
        return _Target(*self._rule, self._value[key])

    def __setitem__(self, key: Any, item: Any) -> None:
        self._value[key] = item

    def __iadd__(self, operand: Any) -> Any:
        return _updated(*self._rule, self._value, operand)

    __isub__ = __itruediv__ = __iadd__


def _regrouped(items: Any) -> Any:
    return Prange.over(items) if type(items) in (range, Grid) else items


HOOKS = {
    ".product": _product,
    ".fast": _operated,
    ".fast_update": _updated,
    ".fast_target": _Target,
    ".regrouped": _regrouped,
}


def _hook(name: str, anchor: ast.AST, *args: Any) -> ast.Call:
    given = [arg if isinstance(arg, ast.expr) else ast.Constant(arg) for arg in args]
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), given, []), anchor)


class Rewriter(ast.NodeTransformer):
    """Run it after the tree has its other rules."""

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(ast.Name(".widened"), [flag, ast.Call(ast.Name(".product")) as product]):
                product.args[-1] = flag
                return product
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        mark = mark_of(node)
        if mark in (Mark.PRODUCT, Mark.SQUARE):
            return _hook(".product", node, node.left, node.right, mark is Mark.SQUARE, False)
        return _hook(".fast", node, *_rule(node), node.left, node.right) if mark else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self.generic_visit(node)
        target = node.target
        if mark_of(node) and isinstance(target, ast.Name):
            old = ast.copy_location(ast.Name(target.id, ast.Load()), target)
            new = _hook(".fast_update", node, *_rule(node), old, node.value)
            return ast.copy_location(ast.Assign([target], new), node)
        if mark_of(node) and isinstance(target, ast.Subscript):
            target.value = _hook(".fast_target", target, *_rule(node), target.value)
        return node


def _rule(node: ast.BinOp | ast.AugAssign) -> tuple[str, bool]:
    return _NAMES[type(node.op)], mark_of(node) is Mark.BY_INVARIANT
