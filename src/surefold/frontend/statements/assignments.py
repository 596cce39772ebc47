"""Binding names, unpacking, and storing."""

import ast
import functools
from collections import deque
from collections.abc import Sequence

from surefold.frontend.arrays import records
from surefold.frontend.arrays.broadcasting import broadcast_to
from surefold.frontend.arrays.elements import (
    allocate,
    array_of,
    element,
    evaluated,
    ingredients,
    is_binding,
    is_unevaluated,
    store,
)
from surefold.frontend.arrays.fusion import named
from surefold.frontend.arrays.holding import hold, release
from surefold.frontend.arrays.indexing import assign, element_position, set_item
from surefold.frontend.columns import uses as columns
from surefold.frontend.columns.model import Column
from surefold.frontend.context import CompileValueError, Context
from surefold.frontend.declared import expressions as declared
from surefold.frontend.declared.signatures import variable
from surefold.frontend.heap import uses
from surefold.frontend.heap.methods import is_builtin, is_held_tuple, method_of
from surefold.frontend.heap.objects import is_light_list, require_on_heap, set_field
from surefold.frontend.instances import members, outside
from surefold.frontend.statements.cases import each_case, keep_apart, present
from surefold.frontend.statements.expressions import (
    base_and_index,
    evaluate,
    evaluate_all,
    evaluate_optional,
    evaluate_term,
    receiver_of,
    subject_of,
)
from surefold.frontend.unsupported import refuse
from surefold.frontend.values import containers, fastmath, operators, state, subscripts, wrapping
from surefold.frontend.values.attributes import attribute
from surefold.frontend.values.classes import is_instance, own_function, special_method
from surefold.frontend.values.conversions import FLOAT, category, number_of
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    Array,
    Choice,
    Constant,
    Container,
    Number,
    Poison,
    Records,
    Reference,
    Selection,
    Tuple,
    Value,
    View,
)
from surefold.frontend.values.objects import literal
from surefold.frontend.values.unpacking import by_length, items_of
from surefold.language import containers as rules


def assignment(cx: Context, node: ast.Assign | ast.AnnAssign, following: Sequence[ast.stmt]) -> None:
    if node.value is None:
        return
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    if isinstance(node.value, ast.List) and not isinstance(targets[0], ast.Name | ast.Attribute):
        (value,) = evaluate_all(cx, [node.value])
    else:
        value = evaluate_optional(cx, node.value)
    if isinstance(node, ast.Assign) and isinstance(node.value, ast.IfExp):
        keep_apart(cx, node, [value])
    if isinstance(value, Poison):
        present(cx, value, "this value")
    if len(targets) > 1 and not cx.trusted:
        value = evaluated(cx, value)
    for target in targets:
        bind(cx, target, value, following)


def bind(cx: Context, target: ast.expr, value: Value, following: Sequence[ast.stmt] = ()) -> None:
    if isinstance(target, ast.Name):
        value = variable(cx, target.id, value)
        value = named(cx, value, target.id, () if state.holder(cx, target.id) else following)
        state.assign(cx, target.id, value)
        if isinstance(value, View) and value.storage.memory.name == "a new array" and not cx.trusted:
            value.storage.memory.name = target.id
        return
    with cx.at(None if cx.trusted else cx.frame.span(target)):
        if isinstance(target, ast.Attribute):
            held, receiver = hold(cx, value), receiver_of(cx, target)
            each_case(cx, [receiver], lambda case: _set_attribute(cx, case, target, release(cx, held)))
            return
        if not isinstance(target, ast.Subscript):  # A container may hold None.
            value = present(cx, value, "the value", splits=True)
        if isinstance(target, ast.Tuple | ast.List) and isinstance(value, Choice):
            each_case(cx, [value], lambda case: _unpack(cx, target.elts, case))
        elif isinstance(target, ast.Tuple | ast.List):
            _unpack(cx, target.elts, value)
        elif isinstance(target, ast.Subscript):
            held = hold(cx, value)
            base, index = base_and_index(cx, target, splits=True)
            name = subject_of(cx, target.value)
            each_case(cx, [base, index, release(cx, held)], functools.partial(_store, cx, name=name))
        else:
            refuse(cx, target)


def _is_kept(cx: Context) -> bool:
    """Whether the list that is made here must be on the heap. One that derives from it has no site."""
    return not cx.trusted and not cx.lessons.isdisjoint({("list", cx.span), ("list", None)})


def _unpack(cx: Context, targets: list[ast.expr], value: Value) -> None:
    star = next((k for k, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if star is not None:
        others = literal(tuple(range(star))), literal(tuple(range(star + 1 - len(targets), 0)))
        listing = functools.partial(cx.library, "lists.unpacked", given := value, *others)
        if is_builtin(value) or _is_kept(cx):
            value, star = listing(), None
        else:
            value = by_length(cx, lambda: Tuple(items_of(cx, given), listed=True), listing)
            star = star if isinstance(value, Tuple) and value.listed else None
    items = list(items_of(cx, value, len(targets) if star is None else None))
    if star is not None:
        end = len(items) - (len(targets) - star - 1)
        if end < star:
            raise cx.error(f"cannot unpack {kind_name(value)} into these targets", kind=CompileValueError)
        items[star:end] = [Tuple(tuple(items[star:end]), listed=not cx.trusted, site=cx.span)]
    for target, held in zip(targets, [hold(cx, item) for item in items], strict=True):
        bind(cx, target.value if isinstance(target, ast.Starred) else target, release(cx, held))


def _is_container(cx: Context, base: Value, method: str) -> bool:
    if is_light_list(base) and not cx.trusted:
        require_on_heap(cx, base)
    if is_builtin(base) and not method_of(base, method):
        raise cx.type_error(f"cannot change an item of {kind_name(base)}")
    return is_builtin(base) or own_function(base, method) is not None


def delete_item(cx: Context, target: ast.Subscript) -> None:
    base, index = base_and_index(cx, target)
    if not _is_container(cx, base, "__delitem__"):
        raise cx.type_error(f"cannot delete an item of {kind_name(base)}", "use a list or a dict")
    special_method(cx, "__delitem__", base, index)


def _store(cx: Context, base: Value, index: Value, value: Value, name: str) -> None:
    if _is_container(cx, base, "__setitem__"):
        special_method(cx, "__setitem__", base, index, value)
        return
    if isinstance(base, Records) and is_held_tuple(value):
        raise cx.error("the length of a tuple that fills a record must be a constant", "unpack it")
    index, value = (
        uses.as_index(cx, base, index),
        uses.as_arrays(cx, present(cx, value, "the value", splits=True)),
    )
    if isinstance(value, Choice):
        each_case(cx, [value], lambda case: _store(cx, base, index, case, name))
        return
    if isinstance(base, Column):
        base, value = columns.stored(cx, base, index, value)
    if isinstance(base, Records):
        base, index = records.target(cx, base, containers.as_array(cx, index))
    if isinstance(base, Records):
        records.store(cx, base, index, value, name)
        return
    value = wrapping.for_store(cx, base, value)
    if containers.among((base, index, value)):
        base, index, value = rules.stored(containers.Compiler(cx), base, index, value)
    if (
        cx.handlers and not cx.trusted and any(ingredients(index))
    ):  # NumPy tests every index before it writes.
        target = _place(cx, base)
        set_item(cx, allocate(cx, target.shape, target.dtype), index, value, name)
    set_item(cx, _place(cx, base), index, value, name)


def _set_attribute(cx: Context, receiver: Value, target: ast.Attribute, value: Value) -> None:
    if is_instance(receiver) or outside.is_changeable(receiver):
        members.assign(cx, receiver, target.attr, value)
        return
    if isinstance(receiver, Reference) and cx.trusted:
        set_field(cx, receiver, target.attr, value)
        return
    index: Value = records.ELLIPSIS
    if isinstance(receiver, Records):
        records.require_field(cx, receiver, target.attr)
        index = Constant(target.attr)
    elif target.attr in ("real", "imag", "flat"):
        receiver = attribute(cx, receiver, target.attr)
    else:
        refuse(cx, target)
    given = [receiver, index, present(cx, value, "the value", splits=True)]
    each_case(cx, given, functools.partial(_store, cx, name=subject_of(cx, target)))


def _place(cx: Context, array: Value) -> Array:
    if not isinstance(array, Array):
        cure = "write to a named array, with all the indices in one pair of brackets"
        cure = "build a new tuple, or use an array" if isinstance(array, Tuple) else cure
        what = "a temporary array" if isinstance(array, Selection) else kind_name(array)
        raise cx.type_error(f"cannot assign to an item of {what}", cure)
    is_view = is_binding(array) and not cx.trusted
    return array_of(cx, evaluated(cx, array)) if is_view else array


def _yields_to(cx: Context, target: Value, name: str, operand: Value) -> bool:
    """A list's `+=` and `*=` come after the operand's reflected method, so `items += array` is a sum."""
    is_sequence = isinstance(target, Reference) and target.type.cls in (list, deque)
    if not is_sequence or name not in ("add", "mul") or cx.trusted or cx.frame.declaration:
        return False
    if isinstance(operand, Number):
        return not operand.weak and (name == "add" or category(operand.dtype) >= FLOAT)
    if isinstance(operand, Container):
        return name == "add" and hasattr(operand.tag.kind.cls, "__radd__")
    return isinstance(operand, Array | Selection) or bool(own_function(operand, f"__r{name}__"))


def _may_update(cx: Context, before: Array, after: Array) -> bool:
    """NumPy's "same_kind" rule, which Numba lacks for signs."""
    drops_sign = before.dtype[0] + after.dtype[0] == "ui" and not (cx.trusted or cx.frame.declaration)
    return category(after.dtype) <= category(before.dtype) and not drops_sign


def augmented(cx: Context, node: ast.AugAssign) -> None:
    target = node.target
    operands: list[Value] = []

    def combined(old: Value) -> Value:
        if is_light_list(old) and not cx.trusted:
            require_on_heap(cx, old)
        if isinstance(old, Column):
            raise cx.error(f"a kernel cannot update {kind_name(old)} in place", "write `a[...] = a + b`")
        held = hold(cx, old)
        operand, *factors = evaluate_term(cx, node.value)
        operands.append(given := operand)
        if isinstance(old, Array | Selection):
            operand = containers.as_array(cx, uses.as_arrays(cx, operand))
        if isinstance(old, View) and isinstance(operand, Array) and not isinstance(node.op, ast.MatMult):
            # Only the operand may stretch, so each element is plainly read where it is written.
            operand = broadcast_to(cx, operand, old.shape) if operand.rank <= old.rank else operand
        name = operators.name_of(type(node.op))
        own = None if _yields_to(cx, old, name, operand) else special_method(cx, f"__i{name}__", old, operand)
        left = release(cx, held)
        are_masks = isinstance(old, Array) and old.dtype == getattr(operand, "dtype", None) == "bool"
        syntax = ast.BitOr if are_masks and isinstance(node.op, ast.Add) else type(node.op)
        new = own or declared.apply(syntax, cx, left, operand, in_place=True)
        new = fastmath.rewritten(cx, node, new, left, given, *factors)
        if isinstance(old, Container) and not rules.updates_in_place(
            containers.Compiler(cx), name, old, operand, new
        ):
            return new
        new = wrapping.for_store(cx, old, new)
        plain = [v.array if isinstance(v, Container) else v for v in (old, new)]
        before, after = (v.values if isinstance(v, Selection) else v for v in plain)
        if isinstance(before, Array) and isinstance(after, Array) and not _may_update(cx, before, after):
            raise cx.type_error(
                f"cannot update {kind_name(old)} in place with {after.dtype} values",
                f"make a new array, as in `a = a + b`; `a[...] = a + b` casts the result to {before.dtype}",
            )
        if isinstance(old, Container) and isinstance(old.array, View):
            assign(cx, old.array, plain[1])
            return old
        return new

    def updated(old: Value) -> Value:
        if not isinstance(old, Array) or is_unevaluated(old):
            return combined(old)
        assign(cx, old, combined(old))
        result: Value = rules.updated_array(containers.Compiler(cx), old, operands[-1])
        return result

    def update_attribute(place: ast.Attribute, receiver: Value) -> None:
        old = present(cx, attribute(cx, receiver, place.attr), f"`{ast.unparse(place)}`", splits=True)
        new = each_case(cx, [old], updated)
        if not (isinstance(receiver, Records | Array) and new is old):
            _set_attribute(cx, receiver, place, new)

    if isinstance(target, ast.Attribute):
        each_case(cx, [receiver_of(cx, target)], functools.partial(update_attribute, target))
    elif isinstance(target, ast.Name):
        old = evaluate(cx, ast.copy_location(ast.Name(target.id, ast.Load()), target))
        if (new := updated(old)) is not old:
            bind(cx, target, new)
    elif isinstance(target, ast.Subscript):
        name = subject_of(cx, target.value)
        with cx.at(None if cx.trusted else cx.frame.span(target)):
            base, index = base_and_index(cx, target)
            if isinstance(base, Column) or _is_container(cx, base, "__setitem__"):
                old = present(
                    cx, subscripts.subscript(cx, base, index, name), f"the item of {name}", splits=True
                )
                each_case(cx, [old], lambda case: _store(cx, base, index, updated(case), name))
                return None
            if isinstance(base, Records):
                base, index = records.target(cx, base, index)
                index = Tuple(()) if isinstance(base, View) and not base.rank else index
            if isinstance(base, Container):
                return _store(cx, base, index, combined(subscripts.subscript(cx, base, index, name)), name)
            array, index = _place(cx, base), containers.as_array(cx, uses.as_index(cx, base, index))
            at = element_position(cx, array, index, name)
            old = subscripts.subscript(cx, array, index, name) if at is None else element(cx, array, at)
        if at is not None:
            store(
                cx,
                array,
                at,
                number_of(cx, wrapping.for_store(cx, array, combined(old)), "the value for one element"),
            )
        elif isinstance(old, View):
            assign(cx, old, combined(old))
        else:
            set_item(cx, array, index, combined(old), name)
    else:
        refuse(cx, target)
    return None
