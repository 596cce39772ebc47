"""`numba.extending`: overloads and `register_jitable`. Its other names are internals."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from surefold.errors import CompileError
from surefold.numba import templates, types
from surefold.numba.declaring import declaration_for
from surefold.numba.dispatcher import is_jitted as is_jitted
from surefold.numba.experimental import as_numba_type as as_numba_type
from surefold.numba.foreign import get_cython_function_address as get_cython_function_address
from surefold.numba.internals import internal
from surefold.numba.typing import typeof
from surefold.support.declarations import (
    ADDED_ATTRIBUTES,
    ADDED_METHODS,
    add_overload,
    copied,
    declare,
    forget_callers,
)
from surefold.support.numba_types import Dialect, implementation

_DIALECT = Dialect(types, typeof, CompileError)


def overload(
    func: Any,
    jit_options: Any = None,
    strict: bool = True,
    inline: Any = "never",
    prefer_literal: bool = False,
    target: str = "generic",
) -> Callable[[Any], Any]:
    """The decorated function is given the types of a call of `func`, and returns the code for it or None."""

    def register(chooser: Any) -> Any:
        if target in ("generic", "cpu"):
            declaration = declaration_for(chooser, jit_options or {})
            add_overload(
                func, functools.partial(implementation, _DIALECT, chooser, declaration, prefer_literal)
            )
        return chooser

    return register


def _overload_member(table: dict[str, FunctionType], typ: Any, attr: str, **options: Any) -> Any:
    def register(chooser: Any) -> Any:
        @functools.wraps(chooser)
        def choose(receiver: types.Type, /, *args: Any, **keywords: Any) -> Any:
            is_own = isinstance(receiver, typ) if isinstance(typ, type) else receiver == typ
            return chooser(receiver, *args, **keywords) if is_own else None

        stub = table.setdefault(attr, copied(templates.stub))  # type: ignore[arg-type]
        stub.__name__ = attr
        overload(stub, **options)(choose)
        return chooser

    return register


# Each takes a type or a class of types, and a name. The decorated function chooses as for `overload`.
overload_method = functools.partial(_overload_member, ADDED_METHODS)
overload_attribute = functools.partial(_overload_member, ADDED_ATTRIBUTES)


def register_jitable(function: FunctionType | None = None, /, **options: Any) -> Any:
    """The function stays plain for Python, and has Numba's arithmetic in compiled code."""
    if function is None:
        return functools.partial(register_jitable, **options)
    forget_callers(function)
    declare(function, declaration_for(function, options))
    return function


def __getattr__(name: str) -> Any:
    return internal(__name__, name)
