"""From Python objects to values, and back where a constant is needed."""

from dataclasses import replace
from types import FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from surefold.errors import CompileError
from surefold.frontend.arrays import records
from surefold.frontend.arrays.elements import packed_strides, view_of
from surefold.frontend.context import Context, Retranslate
from surefold.frontend.source.syntax_trees import definition
from surefold.frontend.strings.model import String
from surefold.frontend.table import rule_for
from surefold.frontend.values.conversions import COMPLEX, FLOAT, as_kind, category, component
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import (
    NONE,
    Array,
    Constant,
    Container,
    Function,
    Index,
    Instance,
    Number,
    Origin,
    Records,
    Scalar,
    Slice,
    Tuple,
    Value,
    View,
    from_parts,
    parts,
)
from surefold.frontend.values.python_types import is_fixed, overridden, package_of
from surefold.inputs.conversion import DTYPES
from surefold.inputs.slots import Slot
from surefold.interop.tabular.opened import Opened
from surefold.ir.nodes import Kind, Memory, Op
from surefold.ir.operations import const, dtype_range, evaluate, kind_of
from surefold.language.containers import tag_for
from surefold.support.abi import MAX_EXTENT, SMALL_EXTENT
from surefold.support.container_kinds import BYTE_SWAPPED
from surefold.support.lookups import MISSING, fetch, is_library
from surefold.support.numba_types import is_type

ABSENT = Constant(MISSING)
FROZEN = "the globals of declared functions are compiled in"  # A lesson.
_PYTHON_DTYPES = {
    "bool": "bool",
    "int": "int64",
    "uint": "int64",
    "float": "float64",
    "complex": "complex128",
}
_STEADY_PACKAGES = ("numpy", "math", "cmath", "operator", "surefold")
_LONGEST_TUPLE = 4096
# A named tuple is taken apart while compiling, so it cannot have its own idea of these.
_FIXED = ("__new__", "__init__", "__getitem__", "__getattribute__", "__iter__", "__len__", "__contains__")


def literal(thing: Any, slot: Slot | None = None) -> Value:
    """The value of an object that never changes."""
    if thing is None or thing is MISSING:
        return NONE if thing is None else ABSENT
    if isinstance(thing, np.generic) and thing.dtype in DTYPES:
        return _constant_number(thing.item(), thing.dtype.name, weak=False)
    if type(thing) in (bool, int, float, complex):
        return _constant_number(thing, _PYTHON_DTYPES[type(thing).__name__], weak=True)
    if isinstance(thing, tuple) and not hasattr(thing, "n_fields"):
        return Tuple(tuple(map(literal, thing)), Constant(type(thing)) if hasattr(thing, "_fields") else None)
    if type(thing) is FunctionType and not rule_for(thing) and not runs_at_compile_time(thing):
        if is_library(thing):
            return Function(definition(thing), thing, None)
        if slot and not str(thing.__globals__.get("__name__")).startswith(
            ("numpy.", "surefold.", "numba.np.")
        ):
            return Function(definition(thing), thing, slot)
    return Constant(thing, slot)


def runs_at_compile_time(thing: Any) -> bool:
    return type(thing) is FunctionType and is_library(thing) and hasattr(thing, "at_compile_time")


def _constant_number(number: Any, dtype: str, weak: bool) -> Number:
    pieces = (number.real, number.imag) if category(dtype) == COMPLEX else (number,)
    return from_parts(tuple(const(piece, kind_of(component(dtype))) for piece in pieces), dtype, weak)


def read(cx: Context, thing: Any, slot: Slot | None, how: str, key: Any) -> Value:
    """Reads from an object as `Inputs.read` does, with a guard unless the answer cannot change."""
    steady = (
        issubclass(kind := type(thing), np.dtype)
        or kind is str
        or (issubclass(kind, ModuleType | type | np.ufunc) and package_of(thing) in _STEADY_PACKAGES)
    )
    if slot is None or steady:
        if how == "cell":
            key = thing.__code__.co_freevars.index(key)
        return literal(fetch(thing, how, key))
    return value_of(cx, cx.inputs.read(slot, how, key), str(key))


def value_of(cx: Context, slot: Slot, name: str) -> Value:
    if slot not in cx.values:
        if slot.held:  # It must join the heap before any other code runs.
            raise Retranslate(("held", slot.number))
        if slot.form in ("number", "array"):
            origin = _origin(cx, slot) if slot.form == "number" else None
            start = len(cx.prologue.region)
            with cx.into(cx.prologue.region):
                span, cx.span = cx.span, None
                cx.values[slot] = _number(cx, slot) if slot.form == "number" else _array(cx, slot, name)
                cx.span = span
            cx.everywhere.update(op for op in cx.prologue.region[start:] if isinstance(op, Op))
            if origin and isinstance(number := cx.values[slot], Scalar):
                cx.values[slot] = Instance(number.op, number.dtype, weak=True, origin=origin, slot=slot)
        elif slot.form == "tuple" and not hasattr(
            slot.value, "n_fields"
        ):  # `sys.float_info` is read by name.
            cx.values[slot] = _tuple(cx, slot, name)
        elif isinstance(slot.value, Opened) and (rule := rule_for(type(slot.value))):
            cx.values[slot] = rule(cx, slot, name) or NONE
        elif points := cx.inputs.code_points(slot):
            cx.values[slot] = String(cast(View, value_of(cx, points, name)), born=0)
        elif isinstance(slot.value, slice):
            bounds = (read(cx, slot.value, slot, "attribute", bound) for bound in ("start", "stop", "step"))
            cx.values[slot] = Slice(*bounds, born=0)
        else:
            try:
                cx.values[slot] = literal(slot.value, slot)
            except CompileError as error:
                raise cx.error(str(error)) from None
    return cx.values[slot]


def _origin(cx: Context, slot: Slot) -> Origin | None:
    """The class of a number, unless it is one of Python's or NumPy's own."""
    kind = type(slot.value)
    if kind in (bool, int, float, complex) or (
        issubclass(kind, np.generic) and kind is slot.value.dtype.type
    ):
        return None
    base = next(base for base in (np.generic, int, float, complex) if issubclass(kind, base))
    name = overridden(kind, base) if base in (int, float) else "scalar type"
    if name:
        cast = ".item()" if base is np.generic else f"{base.__name__}()"
        raise cx.error(
            f"a kernel cannot use a {kind.__name__}, a number that has its own {name}",
            f"convert it with {cast} outside the kernel, if plain arithmetic is what you want",
        )
    return Origin(kind, slot)


def _tuple(cx: Context, slot: Slot, name: str) -> Tuple:
    if len(slot.value) > _LONGEST_TUPLE:
        raise cx.error(f"the tuple `{name}` has more than {_LONGEST_TUPLE} items", "pass an array")
    items = (value_of(cx, cx.inputs.read(slot, "item", k), f"{name}[{k}]") for k in range(len(slot.value)))
    require_plain_tuple(cx, type(slot.value), made_here=False)
    named = type(slot.value) is not tuple
    cls = Constant(type(slot.value), cx.inputs.read(slot, "attribute", "__class__")) if named else None
    return Tuple(tuple(items), cls, slot=slot)


def require_plain_tuple(cx: Context, cls: type, made_here: bool) -> None:
    for base in cls.__mro__[: cls.__mro__.index(tuple)]:
        for name in _FIXED[0 if made_here else 2 :]:
            if name in vars(base) and not (name == "__new__" and "_fields" in vars(base)):
                raise cx.error(
                    f"a kernel cannot use {cls.__name__}, a tuple with its own {name}",
                    "use a plain named tuple",
                )


def _word(cx: Context, word: int, low: int, high: int) -> Op:
    return cx.op("input", kind=Kind.INT, attr=(word, low, high))


def _is_frozen(cx: Context, slot: Slot) -> bool:
    """Whether Numba would take it for a constant."""
    while slot.origin.how in ("attribute", "item"):
        slot = cx.inputs.slots[slot.origin.parent]
    is_outer = slot.origin.how in ("global", "cell", "default", "keyword_default")
    return is_outer and cx.inputs.slots[slot.origin.parent].declaration is not None


def _number(cx: Context, slot: Slot) -> Number:
    weak = slot.dtype in _PYTHON_DTYPES
    dtype = _PYTHON_DTYPES[slot.dtype] if weak else slot.dtype.removeprefix("numpy.")
    kind = kind_of(component(dtype))
    if FROZEN in cx.lessons and category(dtype) != COMPLEX and _is_frozen(cx, slot):
        return _constant_number(cx.inputs.pin(slot), dtype, weak)
    if kind in (Kind.F32, Kind.F64):
        words = range(slot.word, slot.word + (2 if category(dtype) == COMPLEX else 1))
        doubles = [cx.op("input", kind=Kind.F64, attr=(word,)) for word in words]
        return from_parts(tuple(as_kind(cx, op, kind) for op in doubles), dtype, weak)
    if kind is Kind.BOOL and cx.flags_are_fixed:
        return Scalar(const(bool(cx.inputs.pin(slot))), dtype, weak)
    limits = (0, 1) if kind is Kind.BOOL else dtype_range("uint64" if slot.dtype == "uint" else dtype)
    op = _word(cx, slot.word, *limits)
    cx.slots[op] = slot
    return Scalar(cx.op("ne", op, 0) if kind is Kind.BOOL else op, dtype, weak)


def _plain(value: Value) -> Value:
    value = value.anchor if isinstance(value, Records) else value
    return value.array if isinstance(value, Container) else value


def _records(cx: Context, slot: Slot, anchor: View, name: str) -> Records:
    twin, is_recarray = slot.same_as and value_of(cx, slot.same_as, name), type(slot.value) is np.recarray
    if isinstance(twin, Records):
        made = replace(twin, dtype=slot.value.dtype, is_recarray=is_recarray)
    else:
        made = records.over(cx, anchor, slot.value.dtype, is_recarray)
    if anchor.rank:
        cx.slots[made] = slot
    return made


def _array(cx: Context, slot: Slot, name: str) -> Value:
    if slot.same_as:
        twin = _plain(value_of(cx, slot.same_as, name))
        assert isinstance(twin, View)
        view = replace(twin)
    else:
        view = _new_array(cx, slot, name)
    if slot.value.dtype.names:
        return _records(cx, slot, view, name)
    cx.slots[view] = slot
    if not (slot.kind and view.rank) or slot.kind == BYTE_SWAPPED:
        return view
    return Container(view, tag_for(slot.kind, slot, view.rank))


def _new_array(cx: Context, slot: Slot, name: str) -> View:
    rank, size = slot.value.ndim, const(slot.value.itemsize)
    dtype = "uint8" if slot.value.dtype.names else slot.dtype
    others = [_plain(value_of(cx, other, name)) for other in slot.overlaps]
    overlapped = [other.storage.memory for other in others if isinstance(other, View)]
    memory = Memory(name, component(dtype), "input", overlapped, slot.number)
    memory.overlaps_itself = slot.overlaps_itself
    address = cx.op("input", kind=Kind.ADDRESS, attr=(slot.word,))
    small = {axis: const(size) for axis, size in slot.sizes.items() if size <= SMALL_EXTENT}
    shape = tuple(small.get(axis) or _word(cx, slot.word + 1 + axis, 0, MAX_EXTENT) for axis in range(rank))
    cx.input_extents.update({n: (slot, axis) for axis, n in enumerate(shape) if axis not in small})
    axes = tuple(range(rank))
    steps: Index
    if slot.layout == "C":
        return view_of(cx, memory, dtype, address, shape, packed_strides(cx, shape, size), axes)
    if slot.layout == "F":
        steps = packed_strides(cx, shape[::-1], size)[::-1]
        return view_of(cx, memory, dtype, address, shape, steps, axes[::-1])
    steps = tuple(
        size
        if slot.layout == "rows" and axis == rank - 1
        else _word(cx, slot.word + 1 + rank + axis, -MAX_EXTENT, MAX_EXTENT)
        for axis in axes
    )
    return view_of(cx, memory, dtype, address, shape, steps)


def can_pin(cx: Context, op: Op, depth: int = 8) -> bool:
    """Whether the op depends on constants and integer inputs alone."""
    if op.code == "const" or op in cx.slots:
        return True
    return depth > 0 and op.code in _PINNED_THROUGH and all(can_pin(cx, a, depth - 1) for a in op.args)


_PINNED_THROUGH = ("add", "sub", "mul", "neg", "ne", "eq", "lt", "le", "not", "from_bool", "fit")


def _pinned(cx: Context, op: Op) -> Any:
    if op.code == "const":
        return op.attr
    if op in cx.slots:
        return int(cx.inputs.pin(cx.slots[op]))
    values = [_pinned(cx, a) for a in op.args]
    return values[0] if op.code == "fit" else evaluate(op.code, values, op.attr)


def constant_of(cx: Context, value: Value, role: str = "an axis or other option") -> Any:
    """The Python object for a value, which is compiled in: another value compiles again."""
    if isinstance(value, Constant):
        if value.slot and not is_fixed(value.value) and not is_type(value.value):
            raise cx.type_error(f"{role} cannot be {kind_name(value)}", "pass a number, a string or a dtype")
        return value.value
    if isinstance(value, Function):
        return value.home
    if isinstance(value, Tuple):
        return tuple(constant_of(cx, item, role) for item in value.items)
    if isinstance(value, Number) and all(can_pin(cx, op) for op in parts(value)):
        pieces = [_pinned(cx, op) for op in parts(value)]
        number = complex(*pieces) if len(pieces) == 2 else pieces[0]
        return number if value.weak or value.dtype[0] in "iu" else np.dtype(value.dtype).type(number)
    if isinstance(value, Array) or (isinstance(value, Number) and category(value.dtype) >= FLOAT):
        raise cx.type_error(f"{role} cannot be {kind_name(value)}", "pass an integer")
    raise cx.type_error(
        f"{role} must be known while compiling, but is {kind_name(value)} computed as the code runs",
        "use a literal, a global or an argument",
    )


def dtype_named(cx: Context, value: Value, default: str = "float64") -> str:
    if value is NONE:
        return default
    if not isinstance(value, Constant):
        raise cx.type_error(
            f"{kind_name(value)} is not a dtype", "a shape is one tuple, as in np.zeros((n, m))"
        )
    given = constant_of(cx, value, "a dtype")
    if cx.trusted and isinstance(given, str) and given == "int128":
        return given
    try:
        dtype = np.dtype(str(given) if is_type(given) else given)
    except (TypeError, ValueError):
        raise cx.type_error(f"{given!r} is not a dtype", "use one such as np.float32") from None
    if dtype not in DTYPES:
        raise cx.type_error(
            f"the dtype {dtype} is not supported",
            "use bool, an integer dtype, float32, float64, complex64 or complex128",
        )
    return DTYPES[dtype]


def dtype_value(dtype: str) -> Constant:
    return Constant(dtype if dtype == "int128" else np.dtype(dtype))
