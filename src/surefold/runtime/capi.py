"""The few parts of CPython's C API that Python code uses, through ctypes."""

import ctypes
import sys
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

ONE_ARGUMENT, FAST_WITH_KEYWORDS = 0x8, 0x82  # METH_O, and METH_FASTCALL | METH_KEYWORDS.
_TP_ALLOC = 47
_TP_FLAGS, _HAVE_VECTORCALL = 168, 1 << 11

_Object, _Pointer = ctypes.py_object, ctypes.c_void_p


def _function(name: str, result: Any, *parameters: Any) -> Any:
    # A prototype of our own, since other libraries change those on `ctypes.pythonapi`.
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_add_reference = _function("Py_IncRef", None, _Object)
_new_builtin = _function("PyCMethod_New", _Object, _Pointer, _Object, _Object, _Pointer)
_type_slot = _function("PyType_GetSlot", _Pointer, _Object, ctypes.c_int)
new_capsule = _function("PyCapsule_New", _Object, _Pointer, ctypes.c_char_p, _Pointer)
capsule_pointer = _function("PyCapsule_GetPointer", _Pointer, _Object, ctypes.c_char_p)


def immortal(thing: T) -> T:
    """Keeps an object past the interpreter's shutdown, since a daemon thread's kernel may still use it."""
    _add_reference(thing)
    return thing


def word_at(address: int) -> ctypes.c_int64:
    return ctypes.c_int64.from_address(address)


def inherit_vectorcall(kind: type) -> None:
    """Lets a subclass be called as quickly as its base. From 3.12 on, Python does this itself."""
    flags = word_at(id(kind) + _TP_FLAGS)
    if sys.version_info < (3, 12) and flags.value == kind.__flags__:
        flags.value |= kind.__mro__[1].__flags__ & _HAVE_VECTORCALL


def allocator_of(kind: type) -> int:
    return int(_type_slot(kind, _TP_ALLOC))


class Method(ctypes.Structure):
    """A `PyMethodDef`. It must outlive the builtins made from it."""

    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", _Pointer),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )

    def bound(self, receiver: Any, module: str = "surefold") -> Callable[..., Any]:
        return _new_builtin(ctypes.addressof(self), receiver, module, None)  # type: ignore[no-any-return]
