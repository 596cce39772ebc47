"""`cfunc`, and the addresses of Cython's functions."""

import ctypes
import functools
import importlib
import math
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np

from surefold.numba import types
from surefold.numba.dispatcher import Dispatcher
from surefold.numba.templates import Pointer
from surefold.numba.typing import as_dtype
from surefold.runtime.capi import inherit_vectorcall

_UNKNOWN_SIZE = 2**40  # In bytes, of what a pointer points to.


class CFunc(Dispatcher):
    """A function that C can call, at `address`. Such a call takes the GIL."""

    @functools.cached_property
    def ctypes(self) -> Any:
        (signature,) = self.nopython_signatures
        assert signature.return_type
        failure = math.nan if isinstance(signature.return_type, types.Float) else 0

        def call(*args: Any) -> Any:
            try:
                return self(*map(_argument, signature.args, args))
            except Exception:  # C cannot take it, so it is printed, as Numba does.
                traceback.print_exc()
                return failure

        return ctypes.CFUNCTYPE(*map(_ctype, (signature.return_type, *signature.args)))(call)

    @property
    def address(self) -> int | None:
        return ctypes.cast(self.ctypes, ctypes.c_void_p).value


inherit_vectorcall(CFunc)


def _ctype(kind: types.Type) -> Any:
    if isinstance(kind, types.CPointer):
        return ctypes.POINTER(_ctype(kind.dtype))
    if kind in (types.none, types.voidptr):
        return ctypes.c_void_p if kind is types.voidptr else None
    return np.ctypeslib.as_ctypes_type(as_dtype(kind))


def _argument(kind: types.Type, value: Any) -> Any:
    if not isinstance(kind, types.CPointer | types.RawPointer):
        return value
    address = ctypes.cast(value, ctypes.c_void_p).value or 0
    memory = (ctypes.c_char * (_UNKNOWN_SIZE if address else 0)).from_address(address or 1)
    return Pointer(np.frombuffer(memoryview(memory), as_dtype(getattr(kind, "dtype", types.uint8))))


def cfunc(sig: Any, locals: Any = None, cache: bool = False, **options: Any) -> Callable[[Any], CFunc]:
    """Compiles a function with one signature, for kernels and for C."""

    def decorate(function: Any) -> CFunc:
        made = CFunc(function, [sig], {**options, "locals": dict(locals or {})})
        assert isinstance(made, CFunc)
        if made.nopython_signatures[0].return_type is None:
            raise TypeError("a C callback needs a result type, as in 'float64(float64)'")
        return made

    return decorate


def get_cython_function_address(module_name: str, function_name: str) -> int:
    capsule = vars(importlib.import_module(module_name)).get("__pyx_capi__", {}).get(function_name)
    if capsule is None:
        raise ValueError(f"No function '{function_name}' found in __pyx_capi__ of '{module_name}'")
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return int(pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule)))
