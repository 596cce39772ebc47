"""`value.name`, for every kind of value."""

import collections
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from surefold.errors import CompileError
from surefold.frontend.arrays import records, sharing
from surefold.frontend.arrays.broadcasting import elementwise
from surefold.frontend.arrays.elements import array_of, placement, read_only, stored, viewed
from surefold.frontend.arrays.indexing import measured
from surefold.frontend.arrays.orders import depend_on_order
from surefold.frontend.arrays.reshaping import reversed_axes
from surefold.frontend.columns import uses as columns
from surefold.frontend.columns.model import Column, Element, Table
from surefold.frontend.context import CompileAttributeError, Context
from surefold.frontend.declared import foreign, overloads
from surefold.frontend.draws import calling as draws
from surefold.frontend.heap import namespaces, uses
from surefold.frontend.heap.methods import method_of
from surefold.frontend.heap.objects import is_light_list, require_on_heap
from surefold.frontend.instances import members, outside
from surefold.frontend.strings.model import String, as_string, is_label, is_text
from surefold.frontend.table import METHODS, Closure
from surefold.frontend.values import containers
from surefold.frontend.values.classes import NAMED_TUPLE, class_of, is_instance, member
from surefold.frontend.values.conversions import COMPLEX, category, component, widen, zero
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.mixed import Mixed
from surefold.frontend.values.model import (
    UNBOUND,
    Array,
    Complex,
    Constant,
    Container,
    Counted,
    Dim,
    Instance,
    Maybe,
    Method,
    Number,
    Records,
    Reference,
    Scalar,
    Selection,
    Slice,
    Tuple,
    Value,
    View,
    boolean,
    integer,
    integers,
    parts,
)
from surefold.frontend.values.objects import ABSENT, dtype_value
from surefold.frontend.values.python_types import defined, definer, is_string
from surefold.ir.operations import const, item_size
from surefold.support.declarations import ADDED_ATTRIBUTES, ADDED_METHODS


def complex_part(cx: Context, value: Value, which: int) -> Value:
    """The real (0) or imaginary (1) part."""

    def part(number: Number) -> Number:
        if isinstance(number, Complex):
            return Scalar(parts(number)[which], component(number.dtype), number.weak)
        if number.weak and number.dtype == "bool":  # Python's bools have the parts of ints.
            number = widen(cx, number, "int64", weak=True)
        return zero(number.dtype, number.weak) if which else number

    def make(view: View) -> View:
        return replace(view, dtype=component(view.dtype), dims=(*view.dims, Dim(const(which))))

    if not isinstance(value, Array):
        return elementwise(cx, part, value)
    if category(value.dtype) != COMPLEX and not which:
        return value
    if category(value.dtype) == COMPLEX and (isinstance(value, View) or not value.rank):
        return make(stored(cx, value))
    if not isinstance(result := elementwise(cx, part, value), Array):
        return read_only(array_of(cx, result))
    return viewed(result, value, make) if category(value.dtype) == COMPLEX else read_only(result)


def _strides(cx: Context, array: Array) -> Value:
    if not isinstance(array, View):
        raise cx.error("a temporary array has no strides", "give it a name first")
    depend_on_order(cx, array)
    return integers(placement(cx, array)[1])


def _flags(cx: Context, array: Array) -> Value:
    _strides(cx, array)
    views = stored(cx, array), stored(cx, reversed_axes(cx, array))
    by_rows, by_columns = (boolean(sharing.is_row_major(cx, view)) for view in views)
    return Tuple((by_rows, by_columns, by_rows), Constant(_Flags))


_OF_ARRAYS: dict[str, Callable[[Context, Array], Value]] = {
    "shape": lambda cx, array: integers(array.shape),
    "size": lambda cx, array: integer(cx.size(array.shape)),
    "nbytes": lambda cx, array: integer(cx.op("mul", cx.size(array.shape), item_size(array.dtype))),
    "strides": _strides,
    "flags": _flags,
    "T": reversed_axes,
    "mT": lambda cx, array: METHODS["swapaxes"](cx, array, integer(-1), integer(-2)) or array,
    "flat": lambda cx, array: replace(
        sharing.flat(cx, array), depth=None if cx.trusted else len(cx.loop_path)
    ),
}
# These need no elements, so a selection is not packed for them.
_OF_TYPES: dict[str, Callable[[Array], Value]] = {
    "dtype": lambda array: dtype_value(array.dtype),
    "ndim": lambda array: integer(array.rank),
    "itemsize": lambda array: integer(item_size(array.dtype)),
}


# All but `format` run while compiling. Those that give lists or bytes are left out.
_OF_STRINGS = {name for name in vars(str) if name[0] != "_" and "split" not in name} - {
    *("encode", "format_map", "maketrans", "translate")
}
_Flags = collections.namedtuple("flags", "c_contiguous f_contiguous contiguous")  # type: ignore[name-match]
_OF_TUPLES = {"index": "tuples.position", "count": "tuples.occurrences"}
_BOUNDS = ("start", "stop", "step")


def _require_attribute(cx: Context, number: Number, name: str) -> None:
    """Python's numbers lack most of what NumPy's have."""
    kind = int if isinstance(number, Instance) and not number.origin.kind else class_of(cx, number)
    if definer(kind, name) is None and (name in METHODS or name in _OF_ARRAYS or name in _OF_TYPES):
        is_new = name == "is_integer"  # `int` has it from Python 3.12 on.
        cure = "convert it with float()" if is_new else f"make it NumPy's first, as in np.{number.dtype}(v)"
        raise cx.error(f"Python's {kind.__name__} has no attribute `{name}`", cure, CompileAttributeError)


def _needs_letters(text: Value, name: str) -> bool:
    if isinstance(text, Constant):
        return name not in _OF_STRINGS and definer(type(text.value), name) is str
    return name in vars(str)


def _of_string(cx: Context, text: String, name: str) -> Value:
    if not method_of(text, name):
        raise cx.error(f"a kernel cannot use .{name} of a string", "call it outside, and pass the result in")
    return Method(text, name)


def attribute(cx: Context, value: Value, name: str) -> Value:
    if drawing := draws.attribute(cx, value, name):
        return drawing
    if (is_text(value) or is_label(value)) and name[0] != "_" and _needs_letters(value, name):
        return _of_string(cx, as_string(cx, value), name)
    if isinstance(value, Closure) and name in value.attributes:
        return value.attributes[name]
    if entries := namespaces.attribute(cx, value, name):
        return entries
    if isinstance(value, Table | Column | Element):
        return columns.attribute(cx, value, name)
    if is_instance(value) or isinstance(value, members.Super):
        return members.attribute(cx, value, name)
    if isinstance(value, Reference):
        return uses.attribute(cx, value, name)
    if is_light_list(value) and name in vars(list):
        require_on_heap(cx, value)
    kind = value.origin.kind if isinstance(value, Instance) else None
    if kind and definer(kind, name) not in (int, float) and (found := member(cx, value, name)) is not ABSENT:
        return found
    if isinstance(value, Number) and value.weak and not cx.trusted and not cx.frame.declaration:
        _require_attribute(cx, value, name)
    if isinstance(value, Counted) and value.bounds and name in _BOUNDS:
        return integer(value.bounds[_BOUNDS.index(name)])
    if isinstance(value, Slice) and name in _BOUNDS:
        return (value.start, value.stop, value.step)[_BOUNDS.index(name)]
    if isinstance(value, Records):
        return records.attribute(cx, value, name)
    if isinstance(value, Container):
        if name in METHODS or name == "to_numpy":
            return Method(value, name)
        return containers.attribute(cx, value, name, lambda array: attribute(cx, array, name))
    if isinstance(value, Number | Array | Selection):
        if name in ("real", "imag"):
            return complex_part(cx, value, int(name == "imag"))
        if isinstance(value, Array) and name in (*_OF_TYPES, "shape", "size", "nbytes"):
            measured(cx, value)
        if isinstance(value, Array) and name in (*_OF_TYPES, "shape", "size", "nbytes"):
            measured(cx, value)
        if name in _OF_TYPES:
            return _OF_TYPES[name](value.values if isinstance(value, Selection) else array_of(cx, value))
        if name == "size" and isinstance(value, Selection):
            return cx.call(Constant(len), value)
        if name in _OF_ARRAYS:
            return _OF_ARRAYS[name](cx, array_of(cx, value))
        if name in METHODS:
            return Method(value, name)
    elif isinstance(value, Tuple) and name in _OF_TUPLES and definer(class_of(cx, value), name) is tuple:
        return Closure(lambda cx, *args: cx.library(_OF_TUPLES[name], value, *args))
    elif isinstance(value, Tuple) and value.named:
        own = defined(value.named.value, name)
        if type(own) is type(NAMED_TUPLE.field):
            item: Value = value.items[own.__reduce__()[1][0]]
            return item
        is_own = definer(value.named.value, name) not in (tuple, object)
        if is_own and (found := member(cx, value, name)) is not ABSENT:
            return found
    elif isinstance(value, Constant):
        if name in _OF_STRINGS and is_string(value.value) and definer(type(value.value), name) is str:
            return Method(value, name)
        if isinstance(found := outside.attribute(cx, value, name), Maybe) and found.absent is UNBOUND:
            cx.require(found.present, "raise", "AttributeError", f"this object has no attribute '{name}' yet")
            return found.value
        if found is not ABSENT:
            return found
        raise cx.error(
            f"{kind_name(value)} has no attribute `{name}`",
            suggestion(name, _names_in(value.value)),
            CompileAttributeError,
        )
    if cx.frames and cx.frame.declaration and (added := _for_numba(cx, value, name)):
        return added
    cure = suggestion(name, [*METHODS, *_OF_ARRAYS, *_OF_TYPES]) or _CURES.get(name, "")
    is_absent = type(value) in (Scalar, Mixed) and not any(
        hasattr(kind, name) for kind in (int, float, np.float64)
    )
    raise cx.error(
        f"a kernel cannot use .{name} of {kind_name(value)}",
        cure,
        CompileAttributeError if is_absent else CompileError,
    )


def _for_numba(cx: Context, value: Value, name: str) -> Value | None:
    if name == "ctypes" and isinstance(value, Array):
        return foreign.address_of(cx, value)
    if name == "data" and isinstance(value, foreign.Address):
        return value
    if name in ADDED_ATTRIBUTES:
        return cx.call(overloads.member(cx, ADDED_ATTRIBUTES[name]), value)
    return Method(value, name) if name in ADDED_METHODS and name not in METHODS else None


def _names_in(thing: object) -> list[str]:
    return [*object.__dir__(thing), *(type.__dir__(thing) if isinstance(thing, type) else ())]


_CURES = {
    "append": "collect the items in a list, and call np.array on that",
}


def suggestion(name: str, known: list[str]) -> str:
    import difflib

    close = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
    return f"did you mean `{close[0]}`?" if close else ""
