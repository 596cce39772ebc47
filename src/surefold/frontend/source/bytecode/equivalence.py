"""Checks a rebuilt tree against the bytecode that it came from, by translation validation.

The tree is compiled, and both programs are run symbolically, in step, along every path. Moving values about
and building tuples is silent. All else is an event: an operator, a call, a test, a store or a return. The two
must have the same events, in the same order, on the same operands.
"""

import ast
import dis
from types import CodeType
from typing import Any, NamedTuple

from surefold.frontend.source.bytecode.flow import ENDS, NeedsSource, Step, steps_of
from surefold.frontend.source.syntax_trees import TEMPORARY

# A value is a number, for the result of an event, or a tuple of a tag and its parts.
Term = Any
_NULL, _NONE = ("null",), ("constant", "None")
_MOST_STEPS = 1_000_000
_BUILT = {"BUILD_TUPLE": "tuple", "BUILD_LIST": "list"}


class _State(NamedTuple):
    at: int
    stack: tuple[Term, ...]
    temporaries: tuple[tuple[str, Term], ...] = ()


class _Event(NamedTuple):
    action: tuple[Any, ...]  # With its operands.
    outcomes: list[_State]  # For a test, where it is true and where it is false.


def verify(code: CodeType, tree: ast.FunctionDef, loop_head: int | None = None) -> None:
    """Raises NeedsSource unless the two agree. Of a generator expression, the tree is the loop's body."""
    theirs = _Machine(code, loop_head)
    ours = _Machine(_compiled(tree, code.co_freevars), None)
    start = _State(0, ())
    if loop_head is not None:
        start = _State(loop_head + 1, (_NULL, ("temporary", tree.args.args[0].arg)))
    item = () if loop_head is None else ((tree.args.args[0].arg, start.stack[1]),)
    pending, seen = [(start, _State(0, (), item))], set()
    while pending:
        pair = pending.pop()
        if pair in seen:
            continue
        seen.add(pair)
        first, second = theirs.advance(pair[0]), ours.advance(pair[1])
        if first.action != second.action:
            raise NeedsSource(f"a construct on line {theirs.line}")
        stale = ("variable", first.action[1]) if first.action[0] in ("STORE", "DELETE_FAST") else None
        pending += [_renumbered(*both, stale) for both in zip(first.outcomes, second.outcomes, strict=True)]


def _renumbered(first: _State, second: _State, stale: Term) -> tuple[_State, _State]:
    """Numbers results from zero, so that states repeat. A variable's old value becomes a result too."""
    numbers: dict[Term, int] = {}

    def term(value: Term) -> Term:
        if type(value) is int or value == stale:
            return numbers.setdefault(value, len(numbers))
        return tuple(map(term, value)) if type(value) is tuple else value

    one, other = (_State(each.at, term(each.stack), term(each.temporaries)) for each in (first, second))
    return one, other


class _Flattener(ast.NodeTransformer):
    """Inner functions are verified on their own, so here each is a constant with its defaults."""

    def visit_FunctionDef(self, node: Any) -> ast.stmt:
        made = ast.Tuple([ast.Constant(_label(node.rebuilt)), *node.args.defaults], ast.Load())
        return ast.copy_location(ast.Assign([ast.Name(node.name, ast.Store())], made), node)

    def visit_GeneratorExp(self, node: Any) -> ast.expr:
        return ast.Call(node.function, [self.visit(node.generators[0].iter)], [])


def _label(code: CodeType) -> str:
    return f"{TEMPORARY}code at {id(code)}"


def _copied(node: Any) -> Any:
    if isinstance(node, list):
        return list(map(_copied, node))
    if not isinstance(node, ast.AST):
        return node
    copy = type(node).__new__(type(node))
    vars(copy).update({name: _copied(value) for name, value in vars(node).items()})
    return copy


def _compiled(tree: ast.FunctionDef, captured: tuple[str, ...]) -> CodeType:
    module: Any = ast.parse(f"def enclosing({', '.join(captured)}):\n def rebuilt(): pass")
    function = module.body[0].body[0]
    function.args = _copied(tree.args)
    function.body = [_Flattener().visit(_copied(statement)) for statement in tree.body] or function.body
    for node in ast.walk(module):
        vars(node).update(lineno=1, end_lineno=1, col_offset=0, end_col_offset=0)
    code = compile(module, "", "exec", dont_inherit=True, optimize=0)
    for _ in range(2):
        code = next(constant for constant in code.co_consts if isinstance(constant, CodeType))
    return code


def _constant(value: Any) -> Term:
    if isinstance(value, tuple | frozenset):
        return "tuple", *map(_constant, value)
    if isinstance(value, slice):
        return "slice", *map(_constant, (value.start, value.stop, value.step))
    if isinstance(value, str | CodeType):
        return "string", value if isinstance(value, str) else _label(value)
    return ("integer", hex(value)) if type(value) is int else ("constant", repr(value))


def _slice(start: Term, stop: Term, step: Term = _NONE) -> Term:
    return "slice", start, stop, step


def _is(value: Term, *tags: str) -> bool:
    return type(value) is tuple and value[0] in tags


def _spread(value: Term) -> tuple[Term, ...]:
    return value[1:] if _is(value, "tuple") else (("starred", value),)


def _text(*pieces: Term) -> Term:
    flat = (part for piece in pieces for part in (piece[1:] if _is(piece, "text") else (piece,)))
    return "text", *flat


class _Machine:
    def __init__(self, code: CodeType, loop_head: int | None) -> None:
        self._code, self._loop_head = code, loop_head
        self._steps = steps_of(code)
        self._live = _live_temporaries(self._steps)
        self._taken = 0
        self.line = code.co_firstlineno

    def advance(self, state: _State) -> _Event:
        """Runs to the next event. Its results have negative numbers."""
        at, stack, temporaries = state.at, list(state.stack), dict(state.temporaries)

        def going(to: int, items: list[Term]) -> _State:
            kept = sorted((name, value) for name, value in temporaries.items() if name in self._live[to])
            return _State(to, tuple(items), tuple(kept))

        while at != self._loop_head:
            step = self._steps[at]
            self.line = (step.instruction.positions and step.instruction.positions.lineno) or self.line
            self._taken += 1
            if self._taken > _MOST_STEPS:
                raise NeedsSource("a great many branches")
            if step.target is None:
                if not _silently(step, stack, temporaries):
                    action = self._act(at, stack)
                    ends = step.name in (*ENDS, "YIELD_VALUE")
                    return _Event(action, [] if ends else [going(at + 1, stack)])
                at += 1
            elif step.name == "GOTO":
                at = step.target
            elif step.name == "FOR_ITER":
                source = stack.pop()
                return _Event(("next", source), [going(at + 1, [*stack, -1, -2]), going(step.target, stack)])
            else:
                test, ways = _branch(step, at, stack)
                if not _is(test, "integer") and test not in (_constant(True), _constant(False), _NONE):
                    return _Event(("test", test), [going(*way) for way in ways])
                at, stack = ways[test in (_constant(0), _constant(False), _NONE)]
        return _Event(("RETURN_VALUE", _NONE), [])

    def _act(self, at: int, stack: list[Term]) -> tuple[Any, ...]:
        step = self._steps[at]
        name, effect = step.name, dis.stack_effect(step.instruction.opcode, step.instruction.arg)
        if name.startswith("CALL") and "INTRINSIC" not in name:
            return self._call(at, stack, effect)
        if name in ("RETURN_VALUE", "YIELD_VALUE"):
            return "RETURN_VALUE", stack.pop()
        if name in ("LOAD_ATTR", "LOAD_METHOD"):
            owner = stack.pop()
            stack += [-1, *[_NULL] * effect]
            return "attribute", step.value, owner
        if name == "LOAD_SUPER_ATTR":
            operands = _popped(stack, 3)
            stack += [-1, *[_NULL] * (step.number & 1)]
            return name, step.value, bool(step.number & 2), *operands
        if name in ("BINARY_SLICE", "STORE_SLICE"):  # With constant bounds, 3.14 makes these subscripts.
            stack.append(_slice(*_popped(stack, 2)))
            name, effect = name.replace("SLICE", "SUBSCR"), effect + 1
        if name == "BINARY_SUBSCR" or (name == "BINARY_OP" and step.instruction.argrepr == "[]"):
            operands = _popped(stack, 2)
            stack.append(-1)
            return "item", *operands
        if name == "CONTAINS_OP":
            operands = _popped(stack, 2)
            stack.append(("not", -1) if step.number else -1)
            return name, *operands
        effect = -1 if name == "STORE" else effect
        is_statement = name.startswith(("STORE", "DELETE", "RAISE"))
        results = effect + 1 if name.startswith("UNPACK") else int(not is_statement)
        operands = _popped(stack, results - effect)
        stack += range(-results, 0)
        return name, step.value, *operands

    def _call(self, at: int, stack: list[Term], effect: int) -> tuple[Any, ...]:
        step, before = self._steps[at], self._steps[at - 1]
        names = _constant(self._code.co_consts[before.number] if before.name == "KW_NAMES" else ())
        names = stack.pop() if step.name == "CALL_KW" else names
        is_starred = step.name == "CALL_FUNCTION_EX"
        given = [v for v in _popped(stack, 1 - effect if is_starred else step.number + 2) if v != _NULL]
        stack.append(-1)
        return "call", names, *((given[0], *_spread(given[1]), *given[2:]) if is_starred else given)


def _popped(stack: list[Term], count: int) -> list[Term]:
    return [stack.pop() for _ in range(count)][::-1]


def _branch(step: Step, at: int, stack: list[Term]) -> tuple[Term, list[tuple[int, list[Term]]]]:
    """What a jump tests, and the step and stack that follow if that is true, and if it is false."""
    test = stack.pop()
    ways = [(step.target or 0, [*stack, test] if step.name.endswith("OR_POP") else stack), (at + 1, stack)]
    test = ("is", test, _NONE) if step.name.endswith("NONE") else test
    test = ("not", test) if "FALSE" in step.name or "NOT_NONE" in step.name else test
    while _is(test, "not"):
        test, ways = test[1], ways[::-1]
    return test, ways


def _silently(step: Step, stack: list[Term], temporaries: dict[str, Term]) -> bool:
    """Takes the step, unless it is an event."""
    name, count = step.name, step.number
    name = step.instruction.argrepr.removeprefix("INTRINSIC_") if name == "CALL_INTRINSIC_1" else name
    match name:
        case "LOAD":
            stack.append(temporaries.get(step.value, ("variable", step.value)))
        case "STORE" if TEMPORARY in step.value:
            temporaries[step.value] = stack.pop()
        case "LOAD_CONST" | "LOAD_SMALL_INT":
            stack.append(_constant(step.value))
        case "LOAD_GLOBAL":
            stack += [*[_NULL] * (count & 1), ("global", step.value)]
        case "LOAD_ASSERTION_ERROR" | "LOAD_COMMON_CONSTANT":
            stack.append(("global", step.instruction.argrepr or "AssertionError"))
        case "PUSH_NULL":
            stack.append(_NULL)
        case "POP_TOP" | "POP_ITER":
            stack.pop()
        case "COPY" if not _is(stack[-count], "list"):  # One list is not two equal ones.
            stack.append(stack[-count])
        case "SWAP":
            stack[-1], stack[-count] = stack[-count], stack[-1]
        case "KW_NAMES":
            pass
        case "BUILD_SLICE":
            stack.append(_slice(*_popped(stack, count)))
        case "BUILD_TUPLE" | "BUILD_LIST":
            stack.append((_BUILT[name], *_popped(stack, count)))
        case "LIST_APPEND" | "LIST_EXTEND":
            more = stack.pop()
            stack[-count] += (more,) if name == "LIST_APPEND" else _spread(more)
        case "LIST_TO_TUPLE":
            stack.append(("tuple", *stack.pop()[1:]))
        case "UNPACK_SEQUENCE" if _is_tuple_of(stack[-1], count):
            stack += stack.pop()[:0:-1]
        case "UNARY_NOT":
            stack.append(("not", stack.pop()))
        case "IS_OP":
            test = "is", *_popped(stack, 2)
            stack.append(("not", test) if count else test)
        case "COMPARE_OP" if step.value == "==" and all(_is(value, "integer") for value in stack[-2:]):
            stack.append(_constant(stack.pop() == stack.pop()))
        case "MAKE_FUNCTION":
            stack.append(("tuple", stack.pop()))
            for flag in (8, 4, 2, 1):
                if count & flag:
                    _give(flag, stack)
        case "SET_FUNCTION_ATTRIBUTE":
            _give(count, stack)
        case _:
            return _formats(name, step, stack)
    return True


def _is_tuple_of(value: Term, count: int) -> bool:
    return _is(value, "tuple") and len(value) == count + 1 and not any(_is(v, "starred") for v in value[1:])


def _give(flag: int, stack: list[Term]) -> None:
    """Gives a function its defaults. Its cells and annotations mean nothing to a kernel."""
    given = stack.pop(-2)
    if flag < 4:
        stack[-1] += _spread(given) if flag == 1 else (("keywords", given),)


def _formats(name: str, step: Step, stack: list[Term]) -> bool:
    if name == "BUILD_STRING":
        stack.append(_text(*_popped(stack, step.number)))
    elif name == "CONVERT_VALUE":
        stack.append(("converted", str(step.number), stack.pop()))
    elif name.startswith("FORMAT_"):
        shown, *spec = _popped(stack, 1 - dis.stack_effect(step.instruction.opcode, step.instruction.arg))
        shown = ("converted", str(step.number & 3), shown) if step.number & 3 else shown
        stack.append(_text(shown if _is(shown, "text") and not spec else ("shown", shown, _text(*spec))))
    else:
        return False
    return True


def _live_temporaries(steps: list[Step]) -> list[frozenset[str]]:
    """For each step, those that may be read from there on."""
    live = [frozenset[str]()] * (len(steps) + 1)
    before: list[frozenset[str]] = []
    while live != before:
        before = live.copy()
        for at, step in reversed(list(enumerate(steps))):
            found = frozenset() if step.name in (*ENDS, "GOTO") else live[at + 1]
            found |= frozenset() if step.target is None else live[step.target]
            if step.name in ("LOAD", "STORE") and TEMPORARY in step.value:
                found = found | {step.value} if step.name == "LOAD" else found - {step.value}
            live[at] = found
    return live
