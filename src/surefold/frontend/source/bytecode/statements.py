"""Turns jumps back into `if`, `for` and `while`.

Paths that part at a jump join again at the first step that both must reach. A jump to the top of the
present loop is a `continue`, and any other that leaves it is a `break`. Each tree is verified before use.
"""

import ast
import functools
import inspect
from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, NamedTuple

from surefold.errors import CompileError
from surefold.frontend.source.bytecode.equivalence import verify
from surefold.frontend.source.bytecode.flow import ENDS, Flow, NeedsSource, Step, steps_of
from surefold.frontend.source.bytecode.stack import NULL, Stack, load, stored
from surefold.frontend.source.syntax_trees import TEMPORARY

_MOST_STEPS = 50_000
_ITEM = f"{TEMPORARY}item"
_DEFAULTS, _KEYWORD_DEFAULTS = 1, 2  # Among the flags of MAKE_FUNCTION.
_NOT_PLAIN = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR


@functools.lru_cache(maxsize=256)
def rebuild(code: CodeType, file: str) -> ast.FunctionDef:
    if code.co_flags & (_NOT_PLAIN & ~inspect.CO_GENERATOR):
        raise CompileError(f"a kernel cannot use async, as {code.co_name}() does\n  help: write a plain def")
    try:
        return ast.fix_missing_locations(_definition(code, code.co_name))
    except NeedsSource as feature:
        raise CompileError(
            f"cannot compile {code.co_name}(): its source is not available, or {file} has changed since it"
            f" was imported, and it uses {feature}, which needs it\n"
            "  help: define it in a file or a notebook cell; if you edited the file, import it again"
        ) from None


def _definition(code: CodeType, name: str) -> ast.FunctionDef:
    """That of a generator expression takes one item, and returns what it yields for it, or None."""
    is_generator = code.co_name == "<genexpr>"
    if not is_generator and (
        code.co_exceptiontable or code.co_flags & _NOT_PLAIN or ".0" in code.co_varnames
    ):
        raise NeedsSource("`try`, `with`, `yield` or a comprehension")
    names, count = (_ITEM,) if is_generator else code.co_varnames, code.co_argcount
    named = count + code.co_kwonlyargcount
    rest = iter(names[named:])
    tree: Any = ast.parse("def rebuilt(): pass").body[0]
    tree.args = ast.arguments(
        posonlyargs=[ast.arg(name) for name in names[: code.co_posonlyargcount]],
        args=[ast.arg(name) for name in names[code.co_posonlyargcount : count]],
        vararg=ast.arg(next(rest)) if code.co_flags & inspect.CO_VARARGS else None,
        kwonlyargs=[ast.arg(name) for name in names[count:named]],
        kw_defaults=[None] * code.co_kwonlyargcount,
        kwarg=ast.arg(next(rest)) if code.co_flags & inspect.CO_VARKEYWORDS else None,
        defaults=[],
    )
    tree.lineno = tree.end_lineno = code.co_firstlineno
    tree.name, tree.rebuilt = name, code
    try:
        rebuilder = _Rebuilder(code)
        tree.body = rebuilder.for_one_item() if is_generator else rebuilder.body()
        verify(code, tree, min(rebuilder.loops) if is_generator else None)
    except (LookupError, ValueError, TypeError, AttributeError, SyntaxError):  # The stack was not as assumed.
        raise NeedsSource("bytecode of an unusual form") from None
    return tree  # type: ignore[no-any-return]


class _Loop(NamedTuple):
    steps: range
    again: Callable[[], ast.stmt]
    breaks: list[tuple[list[ast.stmt], int]]  # The block that each ends, and where it goes.


class _Rebuilder:
    def __init__(self, code: CodeType) -> None:
        self._code = code
        self._flow = Flow(code)
        self._steps, self.loops = self._flow.steps, self._flow.loops
        self._stack = Stack(code.co_consts, code.co_firstlineno)
        self._loop = _Loop(range(-1, len(self._steps)), ast.Pass, [])
        self._function: Any = None  # The latest inner one.
        self._taken = 0

    def body(self) -> list[ast.stmt]:
        self._run(0, len(self._steps))
        return self._stack.out

    def for_one_item(self) -> list[ast.stmt]:
        if len(self._flow.loops) != 1:
            raise NeedsSource("a generator with more than one `for`")
        ((head, end),) = self._flow.loops.items()
        self._loop = _Loop(range(head, end), ast.Return, [])
        self._stack.items = [NULL, load(_ITEM)]
        self._run(head + 1, end)
        return self._stack.out

    def _run(self, at: int, stop: int, entering: bool = False) -> bool:
        """Whether the path reaches `stop`. If `entering`, it starts at the top of the present loop."""
        stack, loop = self._stack, self._loop
        while entering or (at in loop.steps and at != loop.steps.start):
            if at == stop:
                return True
            self._taken += 1
            if self._taken > _MOST_STEPS or at > stop:
                raise NeedsSource("a great many branches")
            step = self._steps[at]
            stack.line = (step.instruction.positions and step.instruction.positions.lineno) or stack.line
            if at in self._flow.loops and not entering:
                after = self._repeat(at, stop)
            elif step.target is None:
                after = self._plain(at)
            else:
                after = step.target if step.name == "GOTO" else self._test(step, at, stop)
            if after is None:
                return False
            at, entering = after, False
        if self._flow.destination(at) == loop.steps.start or at == loop.steps.start:
            stack.place(loop.again())
        else:
            loop.breaks.append((stack.out, at))
            stack.place(ast.Break())
        return False

    def _plain(self, at: int) -> int | None:
        step, stack = self._steps[at], self._stack
        if step.name == "STORE" and step.value in self._code.co_freevars:
            raise NeedsSource("`nonlocal`")
        if step.name == "MAKE_FUNCTION":
            self._define(stack.items.pop().value, step.number)
        elif step.name == "SET_FUNCTION_ATTRIBUTE":
            self._give(step.number, stack.items.pop(-2))
        else:
            at += stack.run(step, self._steps[at + 1 : at + 2])
        return None if step.name in (*ENDS, "YIELD_VALUE") else at + 1

    def _define(self, code: CodeType, flags: int) -> None:
        stack = self._stack
        name = f"{code.co_name}{stack.temporary()}"
        outer = {*self._code.co_varnames, *self._code.co_cellvars, *self._code.co_freevars}
        if any(step.name == "LOAD_GLOBAL" and step.value in outer for step in steps_of(code)):
            raise NeedsSource("`global` in an inner function")
        self._function = _definition(code, name)
        stack.emit(self._function)
        for flag in (8, 4, _KEYWORD_DEFAULTS, _DEFAULTS):
            if flags & flag:
                self._give(flag, stack.items.pop())
        stack.items.append(load(name))
        if code.co_name == "<genexpr>":
            stack.generators[name] = functools.partial(_generator, name, stack.temporary())

    def _give(self, flag: int, value: Any) -> None:
        if flag == _DEFAULTS:
            self._function.args.defaults = value.elts

    def _test(self, step: Step, at: int, stop: int) -> int | None:
        name, stack = step.name, self._stack
        if name.endswith("OR_POP"):
            stack.settle()
        test = stack.items.pop()
        stack.settle()
        stacks = [list(stack.items), [*stack.items, test] if name.endswith("OR_POP") else list(stack.items)]
        if name.endswith("NONE"):
            test = ast.Compare(test, [ast.Is()], [ast.Constant(None)])
        line = stack.line
        bodies, after = self._paths(self._flow.successors(at), stacks, range(at + 1, stop))
        then, otherwise = bodies if "FALSE" in name or "NOT_NONE" in name else bodies[::-1]
        stack.line = line
        stack.place(_choice(test, then, otherwise))
        return after

    def _paths(
        self, starts: Sequence[int], stacks: Sequence[list[Any]], within: range
    ) -> tuple[list[list[ast.stmt]], int | None]:
        """The statements on each path up to where they meet, and that step, unless none gets there."""
        stack, outer = self._stack, self._stack.out
        ahead = range(within.start, min(within.stop + 1, self._loop.steps.stop))
        meeting = min(self._flow.meeting(list(starts), ahead), within.stop)
        bodies: list[list[ast.stmt]] = []
        arrivals = []
        for start, items in zip(starts, stacks, strict=True):
            stack.items, stack.out = items, []
            if self._run(start, meeting):
                stack.settle()
                arrivals.append((stack.out, stack.items))
            bodies.append(stack.out)
        stack.items = []
        for slot in zip(*(items for _, items in arrivals), strict=True):
            if all(ast.dump(value) == ast.dump(slot[0]) for value in slot):
                stack.items.append(slot[0])
                continue
            stack.items.append(load(name := stack.temporary()))
            for (stack.out, _), value in zip(arrivals, slot, strict=True):
                stack.place(ast.Assign([stored(name)], value))
        stack.out = outer
        return bodies, meeting if arrivals else None

    def _repeat(self, head: int, stop: int) -> int | None:
        stack, end, first = self._stack, self._flow.loops[head], self._steps[head]
        source = stack.items.pop() if first.name == "FOR_ITER" else None
        if any(item is not NULL for item in stack.items):
            raise NeedsSource("a loop inside an expression")
        outer, around, below, line = stack.out, self._loop, list(stack.items), stack.line
        loop = self._loop = _Loop(range(head, end), ast.Continue, [])
        body = stack.out = []
        statement: ast.stmt = ast.While(ast.Constant(True), body, [])
        if source:
            is_named = self._steps[head + 1].name == "STORE"
            name = self._steps[head + 1].value if is_named else stack.temporary()
            statement = ast.For(stored(name), source, body, [])
            stack.items += [NULL] if is_named else [NULL, load(name)]
            self._run(head + 1 + is_named, end)
        else:
            self._run(head, end, entering=True)
        stack.out, self._loop, stack.items, stack.line = outer, around, below, line
        exits = [first.target or 0] * bool(source) + [target for _, target in loop.breaks]
        ways = list({self._flow.destination(target): target for target in reversed(exits)}.items())[::-1]
        if len(ways) > 1:
            return self._several_exits(statement, loop, dict(ways), exits[0], stop)
        stack.place(statement)
        return ways[0][1] if ways else None

    def _several_exits(
        self, statement: ast.stmt, loop: _Loop, ways: dict[int, int], usual: int, stop: int
    ) -> int | None:
        """A variable notes which way the loop was left, as when it has an `else`."""
        stack, way = self._stack, self._stack.temporary()

        def note(target: int) -> ast.stmt:
            assignment = ast.Assign([stored(way)], ast.Constant(self._flow.destination(target)))
            return ast.copy_location(assignment, statement)

        stack.place(note(usual))
        stack.place(statement)
        for block, target in loop.breaks:
            block.insert(len(block) - 1, note(target))
        stacks = [list(stack.items) for _ in ways]
        bodies, after = self._paths(list(ways.values()), stacks, range(loop.steps.stop, stop))
        rest = bodies[-1]
        for key, body in list(zip(ways, bodies, strict=True))[-2::-1]:
            test = ast.Compare(load(way), [ast.Eq()], [ast.Constant(key)])
            rest = [ast.copy_location(ast.If(test, body or [ast.Pass()], rest), statement)]
        stack.out += rest
        return after


def _choice(test: ast.expr, then: list[ast.stmt], otherwise: list[ast.stmt]) -> ast.stmt:
    match then, otherwise:
        case [], [ast.Raise(exc=ast.Name(id="AssertionError"))]:
            return ast.Assert(test)
        case [], [ast.Raise(exc=ast.Call(func=ast.Name(id="AssertionError"), args=[message]))]:
            return ast.Assert(test, message)
        case [ast.Raise()], []:
            return _choice(ast.UnaryOp(ast.Not(), test), [], then)
    return ast.If(test, then or [ast.Pass()], otherwise)


def _generator(function: str, name: str, source: ast.expr) -> ast.expr:
    value = ast.NamedExpr(stored(name), ast.Call(load(function), [load(_ITEM)], []))
    wanted = ast.Compare(value, [ast.IsNot()], [ast.Constant(None)])
    made = ast.GeneratorExp(load(name), [ast.comprehension(stored(_ITEM), source, [wanted], 0)])
    vars(made)["function"] = load(function)
    return made
