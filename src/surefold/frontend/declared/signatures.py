"""Signatures, `locals=` and overloads."""

import ast
import functools
from collections.abc import Sequence
from dataclasses import replace

from surefold.frontend.context import Context, Unreachable
from surefold.frontend.declared.choosing import cheapest, conversion_cost, first_loop, numbas_loop, number
from surefold.frontend.declared.expressions import dtype_of, each_number, finished
from surefold.frontend.declared.layouts import layout_of, with_layout
from surefold.frontend.declared.numbers import cast, fitted, typed
from surefold.frontend.heap import fields
from surefold.frontend.heap.methods import is_builtin
from surefold.frontend.heap.objects import is_light_list
from surefold.frontend.source.fastmath import marked
from surefold.frontend.source.liveness import parameters
from surefold.frontend.source.syntax_trees import definition
from surefold.frontend.statements.merges import branch
from surefold.frontend.values.classes import is_instance
from surefold.frontend.values.conversions import category
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    FALSE,
    NONE,
    Array,
    Constant,
    Container,
    Function,
    Instance,
    Maybe,
    Number,
    Records,
    Reference,
    Scalar,
    Selection,
    Tuple,
    Value,
)
from surefold.frontend.values.objects import constant_of, literal
from surefold.inputs.held import FAMILIES
from surefold.inputs.instances import is_plain_class
from surefold.support.declarations import Declaration, Signature, Type
from surefold.support.heap_layout import Item
from surefold.support.record_dtypes import dtype_text


def type_of(cx: Context, value: Value) -> Type:
    if isinstance(value, Number):
        constant = value.op.attr if isinstance(value, Scalar) and _is_literal(value) else None
        return number(dtype_of(cx, value))._replace(constant=constant)
    if isinstance(value, Array | Selection):
        rank = value.rank if isinstance(value, Array) else 1
        return Type("array", dtype_of(cx, value), rank, layout_of(cx, value))
    if isinstance(value, Records):
        is_packed = value in cx.slots and cx.slots[value].layout in ("C", "F")
        return Type(
            "array", dtype_text(value.dtype), value.anchor.rank, cx.slots[value].layout if is_packed else "A"
        )
    if isinstance(value, Reference) and is_builtin(value):
        return _stored_type(cx, Item("object", value.type))
    if isinstance(value, Container) and is_light_list(value):
        found = type_of(cx, value.array)
        return functools.reduce(
            lambda item, _: Type("list", items=(item,)), range(found.rank), number(found.dtype)
        )
    if isinstance(value, Tuple) and value.listed:
        return Type(
            "list", items=tuple(type_of(cx, item)._replace(constant=None) for item in value.items[:1])
        )
    if isinstance(value, Tuple):
        items = tuple(type_of(cx, item) for item in value.items)
        return Type("tuple", items=items, constant=value.named.value if value.named else None)
    if is_instance(value) or (isinstance(value, Constant) and is_plain_class(type(value.value))):
        return Type("instance", constant=value.value if isinstance(value, Constant) else None)
    if isinstance(value, Maybe):
        return Type("optional", items=(type_of(cx, value.value),))
    if isinstance(value, Constant):
        return Type("none") if value is NONE else Type("object", constant=value.value)
    return (
        Type("object", constant=value.home)
        if isinstance(value, Function)
        else Type("unknown", kind_name(value))
    )


def _stored_type(cx: Context, item: Item) -> Type:
    if item.form == "number":
        return number(item.detail)
    if item.form == "array":
        return Type("array", item.detail[0], item.detail[1], "C" if item.detail[2] else "A")
    if item.form in ("tuple", "optional"):
        return Type(item.form, items=tuple(_stored_type(cx, each) for each in item.items))
    if item.form != "object" or item.detail.cls not in (list, set, dict):
        return Type(
            {"constant": "object", "object": "instance", "instance": "instance"}.get(item.form, "unknown")
        )
    kind, family = fields.settled(cx, item.detail), FAMILIES[item.detail.cls.__name__]
    records = fields.settled(cx, kind.fields[family.storage].type)
    records.used.update(family.columns)
    columns = (fields.field_item(records, name) for name in family.columns if name in records.fields)
    items = tuple(_stored_type(cx, column) for column in columns)
    return Type(family.cls.__name__, items=items, constant=kind.is_typed)


def _without_layout(kind: Type) -> Type:
    return kind._replace(layout="A", items=tuple(map(_without_layout, kind.items)))


def chosen(cx: Context, name: str, signatures: Sequence[Signature], args: Sequence[Value]) -> Signature:
    given = [type_of(cx, value) for value in args]
    best = cheapest([each.parameters for each in signatures], given)
    if not best and not any(
        value in cx.slots and kind.layout == "A" for value, kind in zip(args, given, strict=True)
    ):
        # Only the running code could tell whether a slice is contiguous, and no value depends on it.
        best = cheapest([tuple(map(_without_layout, each.parameters)) for each in signatures], given)
    if not best:
        raise _mismatch(cx, name, signatures, given, "matches none")
    if len(best) > 1 and not (cx.frames and cx.frame.declaration):  # Compiled code takes the first.
        raise _mismatch(cx, name, [signatures[k] for k in best], given, "is equally near to each")
    return signatures[best[0]]


def chosen_loop(cx: Context, name: str, loops: Sequence[Signature], args: Sequence[Value]) -> Signature:
    dtypes = [dtype_of(cx, value) for value in args]
    if not loops:
        return Signature(tuple(map(number, dtypes)))
    if cx.frames and cx.frame.declaration:
        loop = numbas_loop(loops, dtypes)
    else:  # NumPy chooses, and lets a Python number take the width of the rest.
        weak = [isinstance(value, Number) and value.weak for value in args]
        highest = max(
            (category(d) for d, is_weak in zip(dtypes, weak, strict=True) if not is_weak), default=-1
        )
        loop = first_loop(
            loops, dtypes, [w and category(d) <= highest for d, w in zip(dtypes, weak, strict=True)]
        )
    if not loop:
        raise _mismatch(cx, name, loops, list(map(number, dtypes)), "can be cast safely to none")
    return loop


def _mismatch(
    cx: Context, name: str, cases: Sequence[Signature], given: Sequence[Type], how: str
) -> Exception:
    listed = " and ".join(str(Type("tuple", items=each.parameters)) for each in cases)
    problem = (
        f"{name}() is given {Type('tuple', items=tuple(given))}, which {how} of its signatures: {listed}"
    )
    return cx.type_error(problem, "convert the arguments to those of a signature, or declare one for them")


def as_declared(cx: Context, value: Value, kind: Type, subject: str) -> Value:
    """Converts an argument, a result or a variable, raising where Numba would wrap unless the frame does."""
    if isinstance(value, Maybe) and kind.kind == "optional":
        inner = functools.partial(as_declared, cx, value.value, kind, subject)
        return branch(cx, value.present, inner, lambda: NONE)
    if kind.kind == "optional":
        return value if value is NONE else as_declared(cx, value, kind.items[0], subject)
    if isinstance(value, Maybe) or (value is NONE and kind.kind != "none"):
        message = f"{subject} is None, but is declared as {kind}"
        cx.require(value.present if isinstance(value, Maybe) else FALSE, "raise", "TypeError", message)
        if not isinstance(value, Maybe):
            raise Unreachable
        value = value.value
    if kind.kind == "tuple" and isinstance(value, Tuple) and len(value.items) == len(kind.items):
        pairs = zip(value.items, kind.items, strict=True)
        return replace(value, items=tuple(as_declared(cx, *pair, subject) for pair in pairs))
    if conversion_cost(type_of(cx, value), _without_layout(kind)) is None:
        raise cx.type_error(f"{subject} is declared as {kind}, but is {kind_name(value)}")
    if kind.kind == "array":
        return with_layout(cx, value, "" if kind.layout == "F" else kind.layout)
    wraps = bool(cx.frames) and cx.frame.wraps
    return cast(cx, typed(cx, value), kind.dtype, wraps) if isinstance(value, Number) else value


def variable(cx: Context, name: str, value: Value) -> Value:
    """What a variable of the function being translated holds, once it is given the value."""
    if not (declaration := cx.frame.declaration):
        return value
    kind = None if cx.frame.function.enclosing else dict(declaration.locals).get(name)
    if kind:
        return each_number(as_declared(cx, finished(value), kind, f"`{name}`"), functools.partial(fitted, cx))
    return each_number(finished(value), lambda n: n if isinstance(n, Instance) else typed(cx, n))


def implementation(
    cx: Context, name: str, declaration: Declaration, args: Sequence[Value], keywords: dict[str, Value]
) -> Function:
    """The function that the first willing overload gives for these arguments."""
    given = tuple(type_of(cx, value) for value in args)
    named = {key: type_of(cx, value) for key, value in keywords.items()}
    shown = Type("tuple", items=(*given, *named.values()))
    for overload in declaration.overloads:
        try:
            found = overload(given, named)
        except Exception as error:
            raise cx.type_error(f"an overload of {name}() fails for {shown}: {error!r}") from error
        if not found:
            continue
        tree = definition(found[0])
        places = dict(zip(parameters(tree), args, strict=False)) | keywords
        unknown = [places[n] for n in _wanted_literally(tree) if isinstance(places.get(n), Scalar)]
        if known := {v: literal(constant_of(cx, v, "a literal")) for v in unknown if not _is_literal(v)}:
            again = {key: known.get(value, value) for key, value in keywords.items()}
            return implementation(cx, name, declaration, [known.get(value, value) for value in args], again)
        slot = cx.inputs.fixed(*found)
        return Function(marked(tree, slot.fastmath) if slot.fastmath else tree, found[0], slot)
    raise cx.type_error(f"no overload of {name}() takes {shown}")


def _wanted_literally(tree: ast.AST) -> list[str]:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call) and len(node.args) == 1)
    return [ast.unparse(call.args[0]) for call in calls if ast.unparse(call.func).endswith("literally")]


def _is_literal(value: Value) -> bool:
    return isinstance(value, Scalar) and value.op.code == "const" and value.dtype in ("int64", "bool")
