"""Lets a program's host code, which runs holding the GIL, call the methods of its `Session`.

A method's exception stays set while the code unwinds, and comes out of the call to the entry.
"""

import ctypes
import functools
from collections.abc import Callable

from surefold.runtime import jit
from surefold.runtime.cuda.protocol import HOST_FUNCTIONS, RAISED
from surefold.support.abi import CONTEXT_RESERVED, CONTEXT_SITE, ENTRY

_Entry = ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 3)

_DECLARATIONS = """
declare ptr @PyErr_Occurred() nonlazybind
declare ptr @PyObject_CallMethod(ptr, ptr, ptr, ...) nonlazybind
declare i64 @PyLong_AsLongLong(ptr) nonlazybind
declare void @Py_DecRef(ptr) nonlazybind
"""
_FUNCTION = """
@{name}.name = private constant [{name_size} x i8] c"{name}\\00"
@{name}.format = private constant [{format_size} x i8] c"{format}\\00"
define i64 @{name}(ptr %context{words}) nounwind {{
  %pending = call ptr @PyErr_Occurred()
  %clear = icmp eq ptr %pending, null
  br i1 %clear, label %call, label %raised
call:
  %field = getelementptr i8, ptr %context, i64 {session}
  %session = load ptr, ptr %field
  %answer = call ptr (ptr, ptr, ptr, ...) @PyObject_CallMethod(
      ptr %session, ptr @{name}.name, ptr @{name}.format{words})
  %none = icmp eq ptr %answer, null
  br i1 %none, label %raised, label %answered
answered:
  %word = call i64 @PyLong_AsLongLong(ptr %answer)
  call void @Py_DecRef(ptr %answer)
  ret i64 %word
raised:
  %site = getelementptr i8, ptr %context, i64 {site}
  store i64 {raised}, ptr %site
  ret i64 {failure}
}}
"""


@functools.cache
def _functions() -> dict[str, int]:
    definitions = (
        _FUNCTION.format(
            name=name,
            name_size=len(name) + 1,
            format="L" * count,
            format_size=count + 1,
            words="".join(f", i64 %word{k}" for k in range(count)),
            session=CONTEXT_RESERVED,
            site=CONTEXT_SITE,
            raised=RAISED,
            failure=int(name != "sf_allocate"),
        )
        for name, count in HOST_FUNCTIONS.items()
    )
    return jit.load(jit.compile_object(_DECLARATIONS + "".join(definitions), loops=False), HOST_FUNCTIONS, {})


@functools.cache
def entry_of(code: bytes) -> Callable[[int, int, int], int]:
    return _Entry(jit.load(code, [ENTRY], _functions())[ENTRY])
