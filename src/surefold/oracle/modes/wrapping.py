"""`with sf.wrapping():`. Its text is rewritten to call these, which leave integer arithmetic to NumPy."""

import ast
import functools
import operator
from typing import Any

import numpy as np

from surefold.language.wrapping import FUNCTIONS, is_literal, wrapping
from surefold.oracle.arithmetic import Weak
from surefold.oracle.grids import Cast, Grid, elementwise, same_tuple
from surefold.oracle.objects.proxies import original_of
from surefold.oracle.scalars import INT64, TYPES, DType, Scalar, from_numpy, limits, raw
from surefold.oracle.sums import Accumulator

_NAMES = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.USub: "neg",
    ast.Invert: "invert",
    ast.Div: "truediv",
    ast.MatMult: "matmul",
}


def _is_integral(value: Any) -> bool:
    if isinstance(value, Scalar | Grid):
        return value.dtype.kind in "biu"
    return isinstance(value, int)


def _reduced(value: int, dtype: DType) -> int:
    low, high = limits(dtype)
    return (value - low) % (high - low + 1) + low


def _narrowed(value: Any, dtype: DType) -> Any:
    if isinstance(value, tuple):
        return same_tuple(value, (_narrowed(item, dtype) for item in value))
    if (
        dtype.kind not in "iu"
        or not _is_integral(value)
        or (isinstance(value, Grid) and value.data.dtype == dtype)
    ):
        return value
    return elementwise(lambda number: TYPES[dtype](_reduced(int(raw(number)), dtype)), value)


def _finished(value: Any) -> Any:
    return _narrowed(value, np.dtype(value.dtype)) if isinstance(value, Scalar | Grid) else value


def _on_integers(name: str, *numbers: Any) -> Any:
    function = getattr(operator, f"__{name}__")
    if name in ("floordiv", "mod") and not numbers[1]:
        raise ZeroDivisionError("integer division by zero")
    if not any(isinstance(number, Scalar) and number.dtype.kind != "b" for number in numbers):
        if any(isinstance(number, Scalar) for number in numbers) or all(type(n) is bool for n in numbers):
            return _finished(function(*numbers))
        if name == "pow" and numbers[1] >= 0:
            return _reduced(pow(*numbers, 2**64), INT64)  # type: ignore[call-overload]
        result = function(numbers[0], min(numbers[1], 64)) if name == "lshift" else function(*numbers)
        return _reduced(result, INT64) if isinstance(result, int) else result
    given = (n.dtype.type(_finished(n).value) if isinstance(n, Scalar) else int(n) for n in numbers)
    return from_numpy(function(*given))


def _operated(name: str, *given: Any) -> Any:
    operands = [each.value if type(each) is Weak else each for each in given]
    if name not in ("truediv", "matmul") and all(map(_is_integral, operands)):
        return elementwise(functools.partial(_on_integers, name), *operands)
    result = getattr(operator, f"__{name}__")(*given)
    if isinstance(result, Accumulator):
        result.finish = lambda total: _reduced(total, INT64) if type(total) is int else _finished(total)
    return result


def _updated(name: str, old: Any, operand: Any) -> Any:
    plain = operand.value if type(operand) is Weak else operand
    if isinstance(old, Grid) and name != "truediv" and _is_integral(old) and _is_integral(plain):
        old[...] = _narrowed(_operated(name, old, operand), np.dtype(old.dtype))
        return old
    is_number = isinstance(old, Scalar | int | Accumulator)
    return _operated(name, old, operand) if is_number else getattr(operator, f"__i{name}__")(old, operand)


class _Updating:
    """What `_Target` reads for `+=` and its kin."""

    def __init__(self, old: Any) -> None:
        self.old = old


for _name in _NAMES.values():
    setattr(_Updating, f"__i{_name}__", lambda self, other, name=_name: _updated(name, self.old, other))


class _Target:
    """Stands for an array or an object while an item or attribute of it is assigned."""

    def __init__(self, whole: Any) -> None:
        vars(self)[".whole"] = whole

    def __getitem__(self, key: Any) -> _Updating:
        return _Updating(vars(self)[".whole"][key])

    def __setitem__(self, key: Any, value: Any) -> None:
        whole = vars(self)[".whole"]
        whole[key] = _narrowed(value, np.dtype(whole.dtype)) if isinstance(whole, Grid) else value

    def __getattr__(self, name: str) -> _Updating:
        return _Updating(getattr(vars(self)[".whole"], name))

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(vars(self)[".whole"], name, value)


def _called(carry: Any, function: Any, /, *args: Any, **keywords: Any) -> Any:
    known, name = next(((known, name) for known, name in FUNCTIONS if carry(known) is function), (None, None))
    if name and not keywords and len(args) == 2 - (name == "neg") and all(map(_is_integral, args)):
        is_strong = isinstance(known, np.ufunc) and all(type(arg) is int for arg in args)
        return _operated(name, *(map(TYPES[INT64], args) if is_strong else args))
    owner = getattr(function, "__self__", None)
    if isinstance(function, Cast) and function.original is not int and len(args) == 1:
        args = (_narrowed(args[0], function.dtype),)
    elif isinstance(owner, Grid | Scalar) and function.__name__ == "astype":
        function = _narrowed(owner, np.dtype(args[0] if args else keywords["dtype"])).astype
    result = function(*args, **keywords)
    return _reduced(result, INT64) if function is carry(abs) and type(result) is int else _finished(result)


def hooks(carry: Any) -> dict[str, Any]:
    """`carry` gives the device's version of a function."""

    def require_wrapping(manager: Any) -> Any:
        if not isinstance(original_of(manager), wrapping):
            raise TypeError("a kernel can use only sf.wrapping() and np.errstate() in a `with`")
        return original_of(manager)

    return {
        ".wrapping": require_wrapping,
        ".operated": _operated,
        ".updated": _updated,
        ".target": _Target,
        ".called": functools.partial(_called, carry),
    }


def _hook(name: str, anchor: ast.AST, *args: ast.expr) -> ast.Call:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), list(args), []), anchor)


def _is_quiet(block: ast.With) -> bool:
    return all(ast.unparse(item.context_expr).partition("(")[0].endswith("errstate") for item in block.items)


class Rewriter(ast.NodeTransformer):
    """Make it before the tree gets its other rules, and run it afterwards."""

    def __init__(self, tree: ast.AST) -> None:
        blocks = [node for node in ast.walk(tree) if isinstance(node, ast.With) and not _is_quiet(node)]
        self._blocks = set(blocks)
        self._literals = {node for block in blocks for node in ast.walk(block) if is_literal(node)}
        self._is_inside = False

    def visit(self, node: ast.AST) -> Any:
        if isinstance(node, ast.With) and node in self._blocks:
            outer, self._is_inside = self._is_inside, True
            node.body = list(map(self.visit, node.body))
            self._is_inside = outer
            for item in node.items:
                item.context_expr = _hook(".wrapping", node, item.context_expr)
            return node
        self.generic_visit(node)
        return self._wrapped(node) if self._is_inside and node not in self._literals else node

    def _wrapped(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.BinOp(left, op, right):
                return _hook(".operated", node, ast.Constant(_NAMES[type(op)]), left, right)
            case ast.UnaryOp(ast.USub(), operand):
                return _hook(".operated", node, ast.Constant("neg"), operand)
            case ast.AugAssign(ast.Name(name) as target, op, value):
                old = ast.copy_location(ast.Name(name, ast.Load()), target)
                new = _hook(".updated", node, ast.Constant(_NAMES[type(op)]), old, value)
                return ast.copy_location(ast.Assign([target], new), node)
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                node.value = _hook(".target", node, node.value)
            case ast.Call(function) if not getattr(function, "id", "").startswith((".", "super")):
                node.func, node.args = ast.Name(".called", ast.Load()), [function, *node.args]
        return node
