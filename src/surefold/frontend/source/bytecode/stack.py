"""Runs instructions on a stack of expressions, and writes down the statements that they make.

An expression waits on the stack until it is used. Before any statement, those that are waiting get names,
which keeps the order of evaluation.
"""

import ast
import dis
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from surefold.frontend.source.bytecode.flow import NeedsSource, Step
from surefold.frontend.source.syntax_trees import TEMPORARY

NULL = ast.Constant(None)  # What CPython pushes beside a callable, and a loop's iterator.
_BINARY: dict[str, Any] = dict(
    zip(
        ("+", "-", "*", "/", "//", "%", "**", "&", "|", "^", "<<", ">>", "@"),
        (
            *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow),
            *(ast.BitAnd, ast.BitOr, ast.BitXor, ast.LShift, ast.RShift, ast.MatMult),
        ),
        strict=True,
    )
)
_COMPARE = {"<": ast.Lt, "<=": ast.LtE, "==": ast.Eq, "!=": ast.NotEq, ">": ast.Gt, ">=": ast.GtE}
_UNARY = {"NEGATIVE": ast.USub, "POSITIVE": ast.UAdd, "INVERT": ast.Invert, "NOT": ast.Not}


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def stored(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


class Stack:
    def __init__(self, constants: Sequence[Any], line: int) -> None:
        self.items: list[Any] = []
        self.out: list[ast.stmt] = []
        self.line = line
        self.generators: dict[str, Callable[[ast.expr], ast.expr]] = {}  # What calling each of these means.
        self._constants = constants
        self._keywords: tuple[str, ...] = ()
        self._numbers = itertools.count()

    def temporary(self) -> str:
        return f"{TEMPORARY}{next(self._numbers)}"

    def pop(self, count: int) -> list[Any]:
        taken = self.items[len(self.items) - count :]
        del self.items[len(self.items) - count :]
        return taken

    def emit(self, statement: ast.stmt) -> None:
        changed = {n.id for n in ast.walk(statement) if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
        self.settle(changed)
        self.place(statement)

    def place(self, statement: ast.stmt) -> None:
        statement.lineno = statement.end_lineno = self.line
        statement.col_offset = statement.end_col_offset = 0
        self.out.append(statement)

    def settle(self, changed: Sequence[str] | set[str] = ()) -> None:
        """Evaluates what is waiting. A variable is copied only if it is about to be `changed`."""

        def settled(node: Any) -> Any:
            match node:
                case None | ast.Constant():
                    return node
                case ast.Name() if node.id not in changed:
                    return node
                case ast.Tuple() | ast.List():
                    return type(node)(list(map(settled, node.elts)), ast.Load())
                case ast.Slice():
                    return ast.Slice(*map(settled, (node.lower, node.upper, node.step)))
                case ast.Starred():
                    return ast.Starred(settled(node.value), ast.Load())
            self.place(ast.Assign([stored(name := self.temporary())], node))
            return load(name)

        self.items = list(map(settled, self.items))

    def run(self, step: Step, following: Sequence[Step]) -> int:
        """Gives how many of the following steps it has run too."""
        name, symbol = step.name, step.instruction.argrepr
        if name == "BINARY_OP" and symbol.endswith("="):
            return self._update(_BINARY[symbol[:-1]](), following)
        name = symbol if name == "CALL_INTRINSIC_1" else "BINARY_SUBSCR" if symbol == "[]" else name
        name = name.removeprefix("INTRINSIC_")
        if name in _EXPRESSIONS:
            arity, build = _EXPRESSIONS[name]
            operands = self.pop(step.number if arity is None else arity)
            self.items.append(build(step, *operands))
        else:
            self._other(name, step)
        return 0

    def _update(self, operator: ast.operator, following: Sequence[Step]) -> int:
        left, right = self.pop(2)
        if isinstance(left, ast.Name) and following[0][:2] == ("STORE", left.id):
            self.emit(ast.AugAssign(stored(left.id), operator, right))
            return 1
        if isinstance(left, ast.Subscript):  # Its parts are below it, to be swapped into place and stored.
            swaps = following[0].number - 1
            self.pop(swaps)
            self.emit(ast.AugAssign(ast.Subscript(left.value, left.slice, ast.Store()), operator, right))
            return swaps + 1
        self.emit(ast.Assign([stored(name := self.temporary())], left))
        self.emit(ast.AugAssign(stored(name), operator, right))
        self.items.append(load(name))
        return 0

    def _call(self, count: int, keywords: Sequence[str]) -> None:
        function, *args = (item for item in self.pop(count + 2) if item is not NULL)
        if isinstance(function, ast.Name) and function.id in self.generators:
            self.items.append(self.generators[function.id](*args))
        else:
            split = len(args) - len(keywords)
            self.items.append(
                ast.Call(function, args[:split], list(map(ast.keyword, keywords, args[split:])))
            )

    def _other(self, name: str, step: Step) -> None:
        value, count = step.value, step.number
        effect = dis.stack_effect(step.instruction.opcode, step.instruction.arg)
        match name:
            case "STORE":
                self.emit(ast.Assign([stored(value)], self.items.pop()))
            case "DELETE_FAST":
                self.emit(ast.Delete([ast.Name(value, ast.Del())]))
            case "LOAD_GLOBAL":
                self.items += [*[NULL] * (count & 1), load(value)]
            case "LOAD_COMMON_CONSTANT":
                self.items.append(load(value if isinstance(value, str) else step.instruction.argrepr))
            case "LOAD_ATTR" | "LOAD_METHOD":
                self.items += [ast.Attribute(self.items.pop(), value, ast.Load()), *[NULL] * effect]
            case "LOAD_SUPER_ATTR":
                function, *given = self.pop(3)
                owner = ast.Call(function, given if count & 2 else [], [])
                self.items += [ast.Attribute(owner, value, ast.Load()), *[NULL] * (count & 1)]
            case "KW_NAMES":
                self._keywords = self._constants[count]
            case "CALL" | "CALL_KW":
                self._call(count, ast.literal_eval(self.items.pop()) if name == "CALL_KW" else self._keywords)
                self._keywords = ()
            case "CALL_FUNCTION_EX" if not count & 1:
                function, args = (item for item in self.pop(1 - effect) if item is not NULL)
                self.items.append(ast.Call(function, _spread(args), []))
            case "STORE_SUBSCR" | "STORE_SLICE":
                given, base, *index = self.pop(-effect)
                place = ast.Subscript(base, ast.Slice(*index) if index[1:] else index[0], ast.Store())
                self.emit(ast.Assign([place], given))
            case "STORE_ATTR":
                given, base = self.pop(2)
                self.emit(ast.Assign([ast.Attribute(base, value, ast.Store())], given))
            case "UNPACK_SEQUENCE" | "UNPACK_EX":
                names = [self.temporary() for _ in range(effect + 1)]
                targets: list[ast.expr] = list(map(stored, names))
                if name == "UNPACK_EX":
                    targets[count & 255] = ast.Starred(targets[count & 255], ast.Store())
                self.emit(ast.Assign([ast.Tuple(targets, ast.Store())], self.items.pop()))
                self.items += map(load, names[::-1])
            case "FORMAT_VALUE" | "FORMAT_SIMPLE" | "FORMAT_WITH_SPEC":
                shown, *spec = self.pop(1 - effect)
                self.items.append(_formatted(step, shown, _joined(step, *spec) if spec else None))
            case "COPY":
                self.settle()
                self.items.append(self.items[-count])
            case "SWAP":
                self.settle()
                self.items[-1], self.items[-count] = self.items[-count], self.items[-1]
            case "POP_TOP" | "POP_ITER":
                if not isinstance(dropped := self.items.pop(), ast.Constant | ast.Name):
                    self.emit(ast.Expr(dropped))
            case "RETURN_VALUE" | "YIELD_VALUE":
                self.emit(ast.Return(self.items.pop()))
            case "RAISE_VARARGS" if count:
                self.emit(ast.Raise(*self.pop(count)))
            case _:
                raise NeedsSource(f"the instruction {name}")


def _constant(value: Any) -> ast.expr:
    if isinstance(value, slice):
        return ast.Slice(*map(_constant, (value.start, value.stop, value.step)))
    if isinstance(value, tuple | frozenset):
        return ast.Tuple(list(map(_constant, value)), ast.Load())
    return ast.Constant(value)


def _spread(items: ast.expr) -> list[ast.expr]:
    return items.elts if isinstance(items, ast.Tuple) else [ast.Starred(items, ast.Load())]


def _joined(step: Step, *pieces: ast.expr) -> ast.expr:
    plain = ast.Constant | ast.FormattedValue
    return ast.JoinedStr([p if isinstance(p, plain) else ast.FormattedValue(p, -1, None) for p in pieces])


def _formatted(step: Step, shown: ast.expr, spec: ast.expr | None = None) -> ast.expr:
    return _joined(step, ast.FormattedValue(shown, (-1, *b"sra")[step.number & 3], spec))


# The number of operands, if the instruction's argument does not give it, and the expression of them.
_EXPRESSIONS: dict[str, tuple[int | None, Callable[..., ast.expr]]] = {
    "LOAD": (0, lambda step: load(step.value)),
    "LOAD_CONST": (0, lambda step: _constant(step.value)),
    "LOAD_SMALL_INT": (0, lambda step: _constant(step.value)),
    "LOAD_ASSERTION_ERROR": (0, lambda step: load("AssertionError")),
    "PUSH_NULL": (0, lambda step: NULL),
    **{f"UNARY_{name}": (1, lambda step, a, op=op: ast.UnaryOp(op(), a)) for name, op in _UNARY.items()},
    "BINARY_OP": (2, lambda step, a, b: ast.BinOp(a, _BINARY[step.instruction.argrepr](), b)),
    "COMPARE_OP": (2, lambda step, a, b: ast.Compare(a, [_COMPARE[step.value]()], [b])),
    "IS_OP": (2, lambda step, a, b: ast.Compare(a, [ast.IsNot() if step.number else ast.Is()], [b])),
    "CONTAINS_OP": (2, lambda step, a, b: ast.Compare(a, [ast.NotIn() if step.number else ast.In()], [b])),
    "BINARY_SUBSCR": (2, lambda step, base, index: ast.Subscript(base, index, ast.Load())),
    "BINARY_SLICE": (3, lambda step, base, *bounds: ast.Subscript(base, ast.Slice(*bounds), ast.Load())),
    "BUILD_SLICE": (None, lambda step, *bounds: ast.Slice(*bounds)),
    "BUILD_TUPLE": (None, lambda step, *items: ast.Tuple(list(items), ast.Load())),
    "BUILD_LIST": (None, lambda step, *items: ast.List(list(items), ast.Load())),
    "LIST_APPEND": (2, lambda step, items, item: ast.List([*items.elts, item], ast.Load())),
    "LIST_EXTEND": (2, lambda step, items, more: ast.List(items.elts + _spread(more), ast.Load())),
    "LIST_TO_TUPLE": (1, lambda step, items: ast.Tuple(items.elts, ast.Load())),
    "BUILD_STRING": (None, _joined),
    "CONVERT_VALUE": (1, _formatted),
}
