"""Calls of C functions: those of `ctypes`, and objects with Numba's wrapper address protocol."""

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefold.frontend.arrays.elements import placement, stored
from surefold.frontend.arrays.orders import depend_on_order
from surefold.frontend.context import Context
from surefold.frontend.declared import threads
from surefold.frontend.declared.numbers import cast, fitted, typed
from surefold.frontend.values.conversions import real_of
from surefold.frontend.values.descriptions import kind_name
from surefold.frontend.values.model import NONE, Array, Constant, Described, Scalar, Value, View
from surefold.frontend.values.python_types import definer
from surefold.ir.attributes import External
from surefold.ir.nodes import Kind, Op
from surefold.ir.operations import dtype_range, kind_of
from surefold.support.numba_types import dtype_name

_FUNCTION: Any = ctypes.CFUNCTYPE(None).__mro__[1]
_POINTER: Any = ctypes.POINTER(ctypes.c_int).__mro__[1]
_NEEDS_THE_GIL = 4  # A flag of a ctypes function.


@dataclass(eq=False, repr=False)
class Address(Described):
    """`array.ctypes`, or its `.data`. It is never a number, so that every use of the array stays in sight."""

    view: View
    cure = "pass it straight to a C function"

    def description(self) -> str:
        return "an array's address"


def address_of(cx: Context, array: Array) -> Address:
    view = stored(cx, array)
    depend_on_order(cx, view)
    return Address(view)


def called(cx: Context, function: Value, args: list[Value], keywords: dict[str, Value]) -> Value | None:
    """None unless it is a C function. A guard tests its identity, so this code is never kept on disk."""
    if not isinstance(function, Constant) or not (prototype := _prototype(cx, function.value)):
        return None
    address, result, *parameters = prototype
    if keywords or len(args) != len(parameters):
        raise cx.type_error(f"this C function takes {len(parameters)} arguments, by position")
    operands = [_operand(cx, value, wanted) for value, wanted in zip(args, parameters, strict=True)]
    views = [value.view for value in args if isinstance(value, Address)]
    cx.writes += [view.storage.memory for view in views]
    if not any(frame.declaration and frame.declaration.is_parallel for frame in cx.frames):
        threads.keep_in_order(cx)
    kind = kind_of(result or "int64")
    low, high = dtype_range("int64") if kind is Kind.INT else (None, None)
    attribute = External("a C function", len(args), low, high, address)
    op = cx.op("external", *operands, *(view.storage.buffer for view in views), kind=kind, attr=attribute)
    if result and kind is Kind.INT:  # The upper bits of a narrow result are arbitrary.
        op = cx.op("wrap", op, attr=dtype_range(result))
    return Scalar(op, result) if result else NONE


def _prototype(cx: Context, thing: Any) -> tuple[Any, ...] | None:
    """Its address, and then its result's and parameters' dtypes. A pointer's has a `*` after it."""
    if isinstance(thing, _FUNCTION):
        if thing.argtypes is None or thing._flags_ & _NEEDS_THE_GIL or thing.errcheck:
            raise cx.type_error("a kernel can call only a plain C function whose argtypes are set")
        address, kinds = ctypes.cast(thing, ctypes.c_void_p).value, (thing.restype, *thing.argtypes)
        names = [kind and _of_ctype(kind) for kind in kinds]
    elif definer(type(thing), "__wrapper_address__"):
        address, signature = thing.__wrapper_address__(), thing.signature()
        kinds = signature.return_type, *signature.args
        names = [None if str(kind) == "none" else dtype_name(kind) or str(kind) for kind in kinds]
    else:
        return None
    for position, (kind, name) in enumerate(zip(kinds, names, strict=True)):
        is_number = name and name.removeprefix("u").rstrip("123468") in ("int", "float") and name != "float16"
        if not (is_number or (name.endswith("*") if name and position else not (name or position))):
            cure = "use one that takes real numbers and pointers, and gives a real number or nothing"
            raise cx.error(f"a kernel cannot call a C function with the type {kind}", cure)
    if not address:
        raise cx.error("this C function is a null pointer")
    return address, *names


def _of_ctype(kind: Any) -> str:
    if not isinstance(kind, type):
        return repr(kind)
    if kind is ctypes.c_void_p or issubclass(kind, _POINTER):
        return "void*" if kind is ctypes.c_void_p else f"{_of_ctype(vars(kind).get('_type_'))}*"
    return np.dtype(kind).name if getattr(kind, "_type_", "?") in tuple("bBhHiIlLqQfd") else kind.__name__


def _operand(cx: Context, value: Value, wanted: str) -> Op:
    if not wanted.endswith("*"):
        number = typed(cx, real_of(cx, value, "an argument of a C function"))
        return real_of(cx, fitted(cx, cast(cx, number, wanted, cx.frame.wraps))).op
    if not isinstance(value, Address) or wanted not in ("void*", f"{value.view.dtype}*"):
        given = f"the address of {kind_name(value.view)}" if isinstance(value, Address) else kind_name(value)
        raise cx.type_error(f"this C function takes a {wanted}, not {given}", "pass array.ctypes")
    return placement(cx, value.view)[0]
