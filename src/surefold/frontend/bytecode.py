"""Rebuilds a syntax tree for a loop-free function that has no source, by running its bytecode on trees.

Each value is given a name as it is computed, which keeps the order of evaluation. Paths that part at a
jump join again at the first instruction that both must reach.
"""

import ast
import dis
import functools
import inspect
from collections.abc import Callable
from types import CodeType
from typing import Any

from surefold.errors import CompileError
from surefold.frontend.source import TEMPORARY

_MOST_STEPS = 20_000
_NULL = ast.Constant(None)  # What CPython pushes beside a callable.
_BINARY = dict(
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
_IGNORED = ("RESUME", "NOP", "PRECALL", "EXTENDED_ARG", "COPY_FREE_VARS", "MAKE_CELL", "NOT_TAKEN", "TO_BOOL")
_ENDS = ("RETURN_VALUE", "RETURN_CONST", "RAISE_VARARGS")


@functools.lru_cache(maxsize=256)
def rebuild(code: CodeType, file: str) -> ast.FunctionDef:
    names, count = code.co_varnames, code.co_argcount
    named = count + code.co_kwonlyargcount
    rest = iter(names[named:])
    spec = ast.arguments(
        posonlyargs=[ast.arg(name) for name in names[: code.co_posonlyargcount]],
        args=[ast.arg(name) for name in names[code.co_posonlyargcount : count]],
        vararg=ast.arg(next(rest)) if code.co_flags & inspect.CO_VARARGS else None,
        kwonlyargs=[ast.arg(name) for name in names[count:named]],
        kw_defaults=[None] * code.co_kwonlyargcount,
        kwarg=ast.arg(next(rest)) if code.co_flags & inspect.CO_VARKEYWORDS else None,
        defaults=[],
    )
    template: Any = ast.parse("def rebuilt(): pass").body[0]
    template.name, template.args, template.body = code.co_name, spec, _Rebuilder(code).body()
    template.lineno = template.end_lineno = code.co_firstlineno
    template.rebuilt = True
    tree: ast.FunctionDef = ast.fix_missing_locations(template)
    return tree


class _Rebuilder:
    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._steps = list(dis.get_instructions(code))
        self._numbers = {step.offset: number for number, step in enumerate(self._steps)}
        self._stack: list[Any] = []
        self._out: list[ast.stmt] = []
        self._keywords: tuple[str, ...] = ()
        self._line = code.co_firstlineno
        self._taken = 0

    def body(self) -> list[ast.stmt]:
        if self._code.co_exceptiontable and not self._code.co_flags & inspect.CO_GENERATOR:
            raise self._refusal("`try`, `with` or a comprehension")
        if any(
            step.opname == "GET_ITER" or (_jumps(step) and step.argval <= step.offset) for step in self._steps
        ):
            raise self._refusal("a loop")
        self._run(0, len(self._steps))
        return self._out

    def _refusal(self, feature: str) -> CompileError:
        code = self._code
        return CompileError(
            f"cannot compile {code.co_name}(): its source is not available, or {code.co_filename} has"
            f" changed since it was imported, and it uses {feature}, which needs it\n"
            "  help: define it in a file or a notebook cell; if you edited the file, import it again"
        )

    def _successors(self, number: int) -> list[int]:
        step = self._steps[number]
        falls = step.opname not in (*_ENDS, "JUMP_FORWARD")
        return [number + 1] * falls + ([self._numbers[step.argval]] if _jumps(step) else [])

    def _meeting(self, number: int, stop: int) -> int:
        """The first later step that every path which gets so far must pass."""
        reach = max(self._successors(number))
        for later in range(number + 1, stop):
            if later >= reach:
                return later
            reach = max([reach, *self._successors(later)])
        return stop

    def _run(self, number: int, stop: int) -> bool:
        """Whether the path reaches `stop`."""
        while number < stop:
            step = self._steps[number]
            self._line = (step.positions and step.positions.lineno) or self._line
            self._taken += 1
            if self._taken > _MOST_STEPS:
                raise self._refusal("a great many branches")
            if step.opname == "JUMP_FORWARD":
                number = self._numbers[step.argval]
            elif _jumps(step):
                meeting = self._meeting(number, stop)
                if not self._fork(step, number, meeting):
                    return False
                number = meeting
            else:
                self._step(step)
                if step.opname in _ENDS:
                    return False
                number += 1
        return True

    def _fork(self, step: dis.Instruction, number: int, meeting: int) -> bool:
        name, test = step.opname, self._stack.pop()
        stacks = [list(self._stack), [*self._stack, test] if name.endswith("OR_POP") else list(self._stack)]
        if name.endswith("NONE"):
            test = ast.Compare(test, [ast.Is()], [ast.Constant(None)])
        outer = self._out
        bodies: list[list[ast.stmt]] = []
        arrivals = []
        for start, stack in zip(self._successors(number), stacks, strict=True):
            self._stack, self._out = stack, []
            if self._run(start, meeting):
                arrivals.append((self._out, self._stack))
            bodies.append(self._out)
        self._stack = []
        for slot in zip(*(stack for _, stack in arrivals), strict=True):
            shared = slot[0] if all(value is slot[0] for value in slot) else self._temporary()
            for (self._out, _), value in zip(arrivals, slot, strict=True) if shared is not slot[0] else ():
                self._assign(ast.Name(shared.id, ast.Store()), value)
            self._stack.append(shared)
        self._out = outer
        then, otherwise = bodies if "FALSE" in name or "NOT_NONE" in name else bodies[::-1]
        self._emit(ast.If(test, then or [ast.Pass()], otherwise))
        return bool(arrivals)

    def _emit(self, statement: ast.stmt) -> None:
        statement.lineno = statement.end_lineno = self._line
        statement.col_offset = statement.end_col_offset = 0
        self._out.append(statement)

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        self._emit(ast.Assign([target], value))

    def _temporary(self) -> ast.Name:
        self._taken += 1
        return ast.Name(f"{TEMPORARY}{self._taken}", ast.Load())

    def _push(self, value: ast.expr) -> None:
        name = self._temporary()
        self._assign(ast.Name(name.id, ast.Store()), value)
        self._stack.append(name)

    def _pop(self, count: int) -> list[Any]:
        taken = self._stack[len(self._stack) - count :]
        del self._stack[len(self._stack) - count :]
        return taken

    def _step(self, step: dis.Instruction) -> None:
        name, value, count, stack = step.opname, step.argval, step.arg or 0, self._stack
        names = value if isinstance(value, tuple) else (value,)
        if name in _IGNORED:
            return
        if name.startswith(("LOAD_FAST", "LOAD_DEREF", "STORE_FAST", "STORE_DEREF")):
            for action, variable in zip(
                [w for w in name.split("_") if w in ("LOAD", "STORE")], names, strict=True
            ):
                self._variable(action, variable)
        elif name.startswith("UNARY_") or step.argrepr == "INTRINSIC_UNARY_POSITIVE":
            self._push(ast.UnaryOp(_UNARY[(step.argrepr or name).split("_")[-1]](), stack.pop()))
        elif name in _EXPRESSIONS:
            arity, build = _EXPRESSIONS[name]
            self._push(build(step, *self._pop(count if arity is None else arity)))
        else:
            self._other(step, name, value, count)

    def _variable(self, action: str, name: str) -> None:
        if action == "LOAD":
            self._stack.append(ast.Name(name, ast.Load()))
            return
        for k, pending in enumerate(self._stack[:-1]):
            if isinstance(pending, ast.Name) and pending.id == name:  # As in `a, b = b, a`.
                self._push(pending)
                self._stack[k] = self._stack.pop()
        self._assign(ast.Name(name, ast.Store()), self._stack.pop())

    def _other(self, step: dis.Instruction, name: str, value: Any, count: int) -> None:
        stack = self._stack
        match name:
            case "LOAD_CONST" | "LOAD_SMALL_INT" if not isinstance(value, CodeType):
                stack.append(_constant(value))
            case "LOAD_GLOBAL":
                stack += [ast.Name(value, ast.Load()), *[_NULL] * (count & 1)]
            case "LOAD_ASSERTION_ERROR":
                stack.append(ast.Name("AssertionError", ast.Load()))
            case "LOAD_COMMON_CONSTANT" if count < 2:
                stack.append(ast.Name(("AssertionError", "NotImplementedError")[count], ast.Load()))
            case "LOAD_ATTR" | "LOAD_METHOD":
                self._push(ast.Attribute(stack.pop(), value, ast.Load()))
                stack += [_NULL] * dis.stack_effect(step.opcode, count)
            case "PUSH_NULL":
                stack.append(_NULL)
            case "KW_NAMES":
                self._keywords = self._code.co_consts[count]
            case "CALL" | "CALL_KW":
                keywords = ast.literal_eval(stack.pop()) if name == "CALL_KW" else self._keywords
                function, *args = (item for item in self._pop(count + 2) if item is not _NULL)
                split, self._keywords = len(args) - len(keywords), ()
                self._push(ast.Call(function, args[:split], list(map(ast.keyword, keywords, args[split:]))))
            case "BINARY_OP" if step.argrepr.endswith("="):
                left, right = self._pop(2)
                self._push(left)
                self._emit(
                    ast.AugAssign(ast.Name(stack[-1].id, ast.Store()), _BINARY[step.argrepr[:-1]](), right)
                )
            case "BINARY_OP" if step.argrepr != "[]":
                left, right = self._pop(2)
                self._push(ast.BinOp(left, _BINARY[step.argrepr](), right))
            case "BINARY_OP" | "BINARY_SUBSCR":
                base, index = self._pop(2)
                self._push(ast.Subscript(base, index, ast.Load()))
            case "STORE_SUBSCR" | "STORE_SLICE":
                stored, base, *index = self._pop(3 if name == "STORE_SUBSCR" else 4)
                self._assign(
                    ast.Subscript(base, ast.Slice(*index) if index[1:] else index[0], ast.Store()), stored
                )
            case "UNPACK_SEQUENCE":
                items = [self._temporary() for _ in range(count)]
                self._assign(
                    ast.Tuple([ast.Name(item.id, ast.Store()) for item in items], ast.Store()), stack.pop()
                )
                stack += items[::-1]
            case "FORMAT_VALUE" | "FORMAT_SIMPLE" | "FORMAT_WITH_SPEC":
                spec = stack.pop() if name == "FORMAT_WITH_SPEC" or count & 4 else None
                stack.append(
                    ast.JoinedStr([ast.FormattedValue(stack.pop(), -1, spec and ast.JoinedStr([spec]))])
                )
            case "COPY":
                stack.append(stack[-count])
            case "SWAP":
                stack[-1], stack[-count] = stack[-count], stack[-1]
            case "POP_TOP":
                stack.pop()
            case "RETURN_VALUE" | "RETURN_CONST":
                self._emit(ast.Return(stack.pop() if name == "RETURN_VALUE" else _constant(value)))
            case "RAISE_VARARGS" if count == 1:
                self._emit(ast.Raise(stack.pop()))
            case _:
                inner = isinstance(value, CodeType) or name == "LOAD_CLOSURE"
                raise self._refusal(
                    "an inner function or a generator" if inner else f"the instruction {name}"
                )


def _jumps(step: dis.Instruction) -> bool:
    return step.opcode in dis.hasjrel


def _constant(value: Any) -> ast.expr:
    if isinstance(value, slice):
        return ast.Call(
            ast.Name("slice", ast.Load()), list(map(_constant, (value.start, value.stop, value.step))), []
        )
    if isinstance(value, tuple | frozenset):
        return ast.Tuple(list(map(_constant, value)), ast.Load())
    return ast.Constant(value)


def _slice(step: dis.Instruction, *bounds: ast.expr) -> ast.expr:
    return ast.Call(ast.Name("slice", ast.Load()), list(bounds), [])


# The number of operands, if the instruction's argument does not give it, and the expression of them.
_EXPRESSIONS: dict[str, tuple[int | None, Callable[..., ast.expr]]] = {
    "COMPARE_OP": (2, lambda step, a, b: ast.Compare(a, [_COMPARE[step.argval]()], [b])),
    "IS_OP": (2, lambda step, a, b: ast.Compare(a, [ast.IsNot() if step.arg else ast.Is()], [b])),
    "CONTAINS_OP": (2, lambda step, a, b: ast.Compare(a, [ast.NotIn() if step.arg else ast.In()], [b])),
    "BINARY_SLICE": (3, lambda step, base, *bounds: ast.Subscript(base, ast.Slice(*bounds), ast.Load())),
    "BUILD_SLICE": (None, _slice),
    "BUILD_TUPLE": (None, lambda step, *items: ast.Tuple(list(items), ast.Load())),
    "BUILD_STRING": (
        None,
        lambda step, *pieces: ast.JoinedStr([ast.FormattedValue(piece, -1, None) for piece in pieces]),
    ),
}
