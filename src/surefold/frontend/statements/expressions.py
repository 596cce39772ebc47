"""The value of each kind of expression."""

import ast
import builtins
import functools
from collections.abc import Callable, Sequence
from types import GeneratorType
from typing import Any

from surefold.frontend.arrays.elements import is_unevaluated, spilled, traits_of
from surefold.frontend.arrays.fusion import named
from surefold.frontend.arrays.holding import hold, release
from surefold.frontend.arrays.readers import confirm_reader
from surefold.frontend.context import CompileUnboundError, Context
from surefold.frontend.declared import expressions as declared
from surefold.frontend.declared import library as declared_library
from surefold.frontend.declared.signatures import variable
from surefold.frontend.heap.methods import is_builtin
from surefold.frontend.heap.set_literals import set_contains
from surefold.frontend.source.fastmath import Mark, mark_of
from surefold.frontend.source.liveness import is_local, parameters
from surefold.frontend.source.syntax_trees import Definition
from surefold.frontend.statements.cases import each_case, present, with_nones
from surefold.frontend.statements.merges import branch
from surefold.frontend.unsupported import refuse
from surefold.frontend.values import fastmath, operators, state, subscripts, wrapping
from surefold.frontend.values.attributes import attribute, suggestion
from surefold.frontend.values.classes import is_users_callable
from surefold.frontend.values.conversions import integer_of
from surefold.frontend.values.identity import is_same_object
from surefold.frontend.values.model import (
    NONE,
    UNBOUND,
    Array,
    Choice,
    Constant,
    Container,
    Frame,
    Function,
    Generator,
    Keywords,
    Maybe,
    Method,
    Poison,
    Reference,
    Scalar,
    Slice,
    Suspended,
    Tuple,
    Value,
    boolean,
)
from surefold.frontend.values.objects import ABSENT, literal, read
from surefold.frontend.values.operators import truth
from surefold.frontend.values.text import verbatim
from surefold.frontend.values.unpacking import items_of, iterator, opened
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import const
from surefold.language.wrapping import is_literal

# Named, since `A | B` is built anew at each test, and these are the compiler's most frequent ones.
_UNSETTLED = Poison, Maybe, Choice
_MAY_SPLIT = *_UNSETTLED, Tuple


def evaluate_optional(cx: Context, node: ast.expr) -> Value:
    """The value, which may be one that is None on some paths."""
    rule = RULES.get(type(node), refuse)
    frame = cx.frames[-1]
    if frame.function.slot is None:
        return rule(cx, node)
    outer, cx.span = cx.span, frame.span(node)
    try:
        value = rule(cx, node)
        if cx.handlers and is_unevaluated(value) and traits_of(value).checked:
            value = spilled(cx, value)  # It fails here and now, before anything is written.
        return declared.as_numba_sees(cx, node, value) if frame.declaration else value
    finally:
        cx.span = outer


def evaluate(cx: Context, node: ast.expr, splits: bool = False) -> Value:
    """The value, which is not None on some paths only. It is a `Choice` only if the caller `splits` cases."""
    value = evaluate_optional(cx, node)
    if isinstance(value, _UNSETTLED):
        with cx.at(None if cx.trusted else cx.frame.span(node)):
            return present(cx, value, f"`{ast.unparse(node)}`", splits)
    return value


def evaluate_all(
    cx: Context, nodes: Sequence[ast.expr], optional: bool = False, splits: bool = False
) -> list[Value]:
    """In order, with starred ones spread; an array is read before a later one of them writes it."""
    held: list[Value] = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            held += [hold(cx, item) for item in _spread(cx, node)]
        else:
            value = evaluate_optional(cx, node) if optional else evaluate_sequence(cx, node, splits)
            held.append(hold(cx, value))
    return [release(cx, value) for value in held]


class Filling(ast.Starred):
    """Starred arguments, of which the function takes just `count`."""

    count: int


def _spread(cx: Context, node: ast.Starred) -> tuple[Value, ...]:
    value = evaluate(cx, node.value)
    if isinstance(node, Filling) and (is_builtin(value) or isinstance(value, Array | Container)):
        size = integer_of(cx, cx.call(Constant(len), value))
        problem = f"this call takes {node.count} starred arguments, not {{}}"
        cx.require(cx.op("eq", size, node.count), "raise", "TypeError", problem, size)
        return items_of(cx, value, node.count)
    return items_of(cx, value)


class Listed(ast.Tuple):
    pass


def _unlisted(node: ast.expr) -> ast.expr:
    """A list that is only read, as in `np.array([1, 2])`, is as good as a tuple."""
    if isinstance(node, ast.List):
        return ast.copy_location(Listed(node.elts, ast.Load()), node)
    return node


def evaluate_sequence(cx: Context, node: ast.expr, splits: bool = False) -> Value:
    return evaluate(cx, _unlisted(node), splits)


def _name(cx: Context, node: ast.Name) -> Value:
    name = node.id
    value = _variable(cx, name)
    if value is UNBOUND:
        raise cx.error(f"`{name}` {UNBOUND.problem}", UNBOUND.cure, CompileUnboundError)
    if isinstance(value, Poison):
        raise cx.error(f"`{name}` {value.problem}", value.cure)
    if isinstance(value, Maybe) and value.absent is UNBOUND:
        cx.require(value.present, "raise", "UnboundLocalError", f"the variable '{name}' has no value yet")
        return value.value
    return value


def _variable(cx: Context, name: str) -> Value:
    if cx.has_state and (sharer := state.holder(cx, name)):
        return state.load(cx, sharer.owner, name)
    frame: Frame | None = cx.frame
    while frame and name not in frame.variables:
        if not frame.is_generator and is_local(name, frame.function.node):
            return UNBOUND
        frame = frame.enclosing
    if frame and cx.detached and frame.born < cx.detached.since:
        cx.detached.reads[frame, name] = frame.variables[name]
    return release(cx, frame.variables[name]) if frame else _outer_name(cx, name)


def _outer_name(cx: Context, name: str) -> Value:
    function = cx.frame.function
    how = "cell" if name in function.home.__code__.co_freevars else "global"
    value = read(cx, function.home, function.slot, how, name)
    if value is ABSENT:
        known = [*cx.frame.variables, *function.home.__globals__, *dir(builtins)]
        raise cx.error(f"the name `{name}` is not defined", suggestion(name, known))
    return value


def _operator(cx: Context, node: ast.BinOp | ast.UnaryOp) -> Callable[..., Value]:
    is_exact = cx.frame.wraps and not cx.frame.declaration and is_literal(node)
    return functools.partial(operators.apply if is_exact else declared.apply, type(node.op), cx)


def _binary(cx: Context, node: ast.BinOp) -> Value:
    return _with_factors(cx, node)[0]


def evaluate_term(cx: Context, node: ast.expr, splits: bool = False) -> list[Value]:
    """The value, followed by its two factors if it is a product that `fastmath` fuses into a sum."""
    if isinstance(node, ast.BinOp) and mark_of(node) in (Mark.PRODUCT, Mark.SQUARE):
        value, *factors = _with_factors(cx, node)
        return [present(cx, value, "this product", splits), *factors]
    return [evaluate(cx, node, splits)]


def _with_factors(cx: Context, node: ast.BinOp) -> list[Value]:
    def result(link: ast.BinOp, *operands: Value) -> Value:
        return fastmath.rewritten(cx, link, _operator(cx, link)(*operands[:2]), *operands)

    chain = [node]  # A long sum nests to the left; walking it takes no stack.
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    term = [evaluate(cx, chain[-1].left, splits=True)]
    for link in reversed(chain):
        held = [hold(cx, value) for value in term]
        right, *factors = evaluate_term(cx, link.right, splits=True)
        with cx.at(None if cx.trusted else cx.frame.span(link)):
            left, *own = (release(cx, value) for value in held)
            term = [each_case(cx, (left, right, *own, *factors), functools.partial(result, link))]
        if (mark := mark_of(link)) and mark in (Mark.PRODUCT, Mark.SQUARE):
            term += [left, right if mark is Mark.PRODUCT else left]
    return term


def _unary(cx: Context, node: ast.UnaryOp) -> Value:
    if isinstance(node.op, ast.Not):
        return boolean(cx.op("not", condition(cx, node.operand)))
    operand = evaluate(cx, node.operand, splits=True)
    return each_case(cx, [operand], _operator(cx, node))


def condition(cx: Context, node: ast.expr) -> Op:
    if isinstance(node, ast.BoolOp):
        return truth(cx, _logical(cx, node, lambda part: boolean(condition(cx, part))))
    value = evaluate_optional(cx, node)
    with cx.at(None if cx.trusted else cx.frame.span(node)):
        return _truth(cx, present(cx, value, "this condition") if isinstance(value, Poison) else value)


def _truth(cx: Context, value: Value) -> Op:
    return truth(cx, each_case(cx, [value], lambda case: boolean(truth(cx, case))))


def conjuncts(test: ast.expr) -> list[ast.expr]:
    if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And):
        return [inner for part in test.values for inner in conjuncts(part)]
    return [test]


def _short_circuit(cx: Context, code: str, left: Value, right: Callable[[], Value]) -> Value:
    test = _truth(cx, left)
    is_bool = isinstance(left, Scalar) and left.op.kind is Kind.BOOL
    settled = Scalar(const(code == "or"), "bool", left.weak) if is_bool and isinstance(left, Scalar) else left
    if code == "or" and isinstance(settled, Maybe):
        settled = settled.value
    paths = (right, lambda: settled)
    result = branch(cx, test, *(paths if code == "and" else paths[::-1]))
    if is_bool and isinstance(result, Scalar) and result.op.code == "get" and result.op.kind is Kind.BOOL:
        # Says again what the cell implies, so that `i < n and x[i] > 0` shows the prover that `i < n`.
        return Scalar(cx.op(code, test, result.op), "bool", result.weak)
    return result


def _logical(cx: Context, node: ast.BoolOp, operand: Callable[[ast.expr], Value] | None = None) -> Value:
    code = "and" if isinstance(node.op, ast.And) else "or"
    compute = operand or (lambda part: evaluate_optional(cx, part))

    def starting_at(k: int) -> Value:
        left = compute(node.values[k])
        return (
            left if k + 1 == len(node.values) else _short_circuit(cx, code, left, lambda: starting_at(k + 1))
        )

    return starting_at(0)


def _compared(cx: Context, syntax: ast.cmpop, is_set: bool, left: Value, right: Value) -> Value:
    if isinstance(syntax, ast.Is | ast.IsNot):
        found = is_same_object(cx, left, right)
    elif isinstance(syntax, ast.In | ast.NotIn):
        found = (set_contains if is_set else operators.contains)(cx, right, left)
    else:
        return declared.apply(type(syntax), cx, left, right)
    return boolean(cx.op("not", found) if isinstance(syntax, ast.IsNot | ast.NotIn) else found)


def _searched(syntax: ast.cmpop, node: ast.expr) -> ast.expr:
    """A set that is only searched need not be built."""
    if isinstance(syntax, ast.In | ast.NotIn) and isinstance(node, ast.Set):
        return ast.copy_location(ast.Tuple(node.elts, ast.Load()), node)
    return node


def _compare(cx: Context, node: ast.Compare) -> Value:
    sides = [node.left, *map(_searched, node.ops, node.comparators)]

    def compared(k: int, *pair: Value) -> Value:
        compare = functools.partial(_compared, cx, node.ops[k], isinstance(node.comparators[k], ast.Set))
        if isinstance(node.ops[k], ast.Is | ast.IsNot):
            return compare(*pair) if NONE in pair else each_case(cx, pair, compare)
        return with_nones(cx, pair, compare, lambda n: f"`{ast.unparse(sides[k + n])}`")

    def starting_at(k: int, left: Value) -> Value:
        held = hold(cx, left)
        right = _argument(cx, sides[k + 1])
        result = compared(k, release(cx, held), right)
        if k + 1 == len(node.ops):
            return result
        return _short_circuit(cx, "and", result, lambda: starting_at(k + 1, right))

    return starting_at(0, _argument(cx, node.left))


def _argument(cx: Context, node: ast.expr) -> Value:
    value = evaluate_optional(cx, _unlisted(node))
    return present(cx, value, f"`{ast.unparse(node)}`") if isinstance(value, Poison) else value


def _conditional(cx: Context, node: ast.IfExp) -> Value:
    test = condition(cx, node.test)
    return branch(
        cx, test, lambda: evaluate_optional(cx, node.body), lambda: evaluate_optional(cx, node.orelse)
    )


def _call(cx: Context, node: ast.Call) -> Value:
    function = evaluate(cx, node.func, splits=True)
    receiver = hold(cx, function.receiver) if isinstance(function, Method) else None
    nodes = [*node.args, *(keyword.value for keyword in node.keywords)]
    if len(nodes) == 1 and isinstance(nodes[0], ast.GeneratorExp) and _consumes_at_once(function):
        with cx.at(None if cx.trusted else cx.frame.span(nodes[0])):
            values = [generator_of(cx, nodes[0], at_once=True)]
    else:
        is_users = isinstance(function, Function) and function.slot is not None
        is_users |= isinstance(function, Method) and is_builtin(function.receiver)
        values = evaluate_all(cx, nodes if is_users else list(map(_unlisted, nodes)), optional=True)
    confirm_reader(cx, node, function, values)
    if receiver and isinstance(function, Method):
        function = Method(release(cx, receiver), function.name)
    if not any(isinstance(value, _MAY_SPLIT) for value in (function, *values)):
        return _called(cx, node, function, *values)
    if is_users_callable(function):
        return _called(cx, node, function, *values)

    def subject(k: int) -> str:
        return f"`{ast.unparse(nodes[k - 1])}`" if len(nodes) == len(values) else "an argument"

    values = [present(cx, v, subject(k)) if isinstance(v, Poison) else v for k, v in enumerate(values, 1)]
    return with_nones(cx, [function, *values], functools.partial(_called, cx, node), subject)


def _called(cx: Context, node: ast.Call, function: Value, *given: Value) -> Value:
    values = list(given)
    split = len(values) - len(node.keywords)
    keywords: dict[str, Value] = {}
    for keyword, value in zip(node.keywords, values[split:], strict=True):
        if keyword.arg:
            more = {keyword.arg: value}
        elif isinstance(value, Keywords):
            more = value.items
        else:
            raise cx.error("a kernel cannot pass a dict as keywords", "name each argument")
        if repeated := more.keys() & keywords.keys():
            raise cx.type_error(f"this call has multiple values for the keyword '{min(repeated)}'")
        keywords |= more
    if cx.frame.wraps:
        return wrapping.call(cx, function, values[:split], keywords, functools.partial(_result, cx))
    return _result(cx, function, values[:split], keywords)


def _result(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
    if cx.frame.declaration:
        return declared_library.call(cx, function, args, keywords)
    result = cx.call(function, *args, **keywords)
    return result if cx.trusted else declared.received(cx, result)


def _consumes_at_once(function: Value) -> bool:
    return isinstance(function, Constant) and any(function.value is f for f in (sum, min, max, any, all))


def generator_of(cx: Context, node: ast.GeneratorExp, at_once: bool = False) -> Value:
    """Python evaluates the first iterable now. It may stay unevaluated only if it is consumed `at_once`."""
    first = opened(cx, evaluate_sequence(cx, node.generators[0].iter))
    if is_unevaluated(first) and not at_once and not cx.trusted:
        first = spilled(cx, first)
    return iterator(cx, Generator(node, cx.frame, first), GeneratorType)


def _attribute(cx: Context, node: ast.Attribute) -> Value:
    return each_case(cx, [receiver_of(cx, node)], lambda case: attribute(cx, case, node.attr))


def receiver_of(cx: Context, node: ast.Attribute) -> Value:
    value = evaluate_optional(cx, node.value)
    if not isinstance(value, Maybe | Poison):
        return value
    subject = f"`{ast.unparse(node.value)}`"
    if isinstance(value, Maybe):
        message = verbatim(f"{subject} is None here, and has no attribute '{node.attr}'").template
        cx.require(value.present, "raise", "AttributeError", message)
    return present(cx, value.value if isinstance(value, Maybe) else value, subject, splits=True)


def subject_of(cx: Context, node: ast.expr) -> str:
    """What messages call the array, as a template."""
    if isinstance(node, ast.Name):
        return node.id
    return "the array" if cx.trusted else verbatim(ast.unparse(node)).template


def base_and_index(cx: Context, node: ast.Subscript, splits: bool = False) -> list[Value]:
    """A dict's key may be None."""
    held = hold(cx, base := evaluate_sequence(cx, node.value, splits))
    if isinstance(base, Reference) and issubclass(base.type.cls, dict):
        key = _argument(cx, node.slice)
        return [base, key if isinstance(key, Maybe) else present(cx, key, "the key", splits)]
    index = hold(cx, evaluate_sequence(cx, node.slice, splits))
    return [release(cx, held), release(cx, index)]


def _subscript(cx: Context, node: ast.Subscript) -> Value:
    both = base_and_index(cx, node, splits=True)
    return each_case(cx, both, functools.partial(subscripts.subscript, cx, name=subject_of(cx, node.value)))


def _slice(cx: Context, node: ast.Slice) -> Value:
    return Slice(*(_argument(cx, bound) if bound else NONE for bound in (node.lower, node.upper, node.step)))


class Items(ast.Tuple):
    """What a container is made from. A list among them stays one."""


def tuple_of(cx: Context, node: ast.Tuple) -> Tuple:
    nodes = node.elts if isinstance(node, Items) else list(map(_unlisted, node.elts))
    items = evaluate_all(cx, nodes, optional=True)
    checked = (present(cx, item, "an item") if isinstance(item, Poison) else item for item in items)
    return Tuple(tuple(checked), listed=isinstance(node, Listed))


def closure(cx: Context, node: Definition) -> Function:
    given = node.args
    positional = parameters(node)[: len(given.posonlyargs) + len(given.args)]
    defaults = [
        *zip(positional[len(positional) - len(given.defaults) :], given.defaults, strict=True),
        *zip((parameter.arg for parameter in given.kwonlyargs), given.kw_defaults, strict=True),
    ]
    values = {
        name: named(cx, evaluate_optional(cx, default), name, ()) for name, default in defaults if default
    }
    outer = cx.frame.function
    return Function(node, outer.home, outer.slot, cx.frame, values)


def _walrus(cx: Context, node: ast.NamedExpr) -> Value:
    name = node.target.id
    value = named(cx, variable(cx, name, evaluate_optional(cx, node.value)), name, ())
    state.assign(cx, name, value)
    return value


def _yield(cx: Context, node: ast.Yield) -> Value:
    cx.frame.consumer.give(lambda: evaluate_optional(cx, node.value) if node.value else NONE)
    return NONE


def _yield_from(cx: Context, node: ast.YieldFrom) -> Value:
    source = opened(cx, evaluate_sequence(cx, node.value))
    source = source if isinstance(source, Suspended) else opened(cx, cx.library("generators.each", source))
    returned: Value = cx.frame.consumer.delegate(source)
    return returned


RULES: dict[type[ast.expr], Callable[[Context, Any], Value]] = {
    ast.Constant: lambda cx, node: literal(node.value),
    ast.Name: _name,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _logical,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.Call: _call,
    ast.Attribute: _attribute,
    ast.Subscript: _subscript,
    ast.Slice: _slice,
    ast.Tuple: tuple_of,
    Items: tuple_of,
    ast.Lambda: closure,
    ast.GeneratorExp: generator_of,
    ast.NamedExpr: _walrus,
    ast.Yield: _yield,
    ast.YieldFrom: _yield_from,
}
