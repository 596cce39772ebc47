"""`numba.extending`: `overload` and `register_jitable`. Its other names are internals."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from surefold.errors import CompileError
from surefold.numba import types
from surefold.numba.declaring import declaration_for
from surefold.numba.dispatcher import is_jitted as is_jitted
from surefold.numba.experimental import as_numba_type as as_numba_type
from surefold.numba.internals import internal
from surefold.numba.typing import typeof
from surefold.support.declarations import add_overload, declare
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


def register_jitable(function: FunctionType | None = None, /, **options: Any) -> Any:
    """The function stays plain for Python, and has Numba's arithmetic in compiled code."""
    if function is None:
        return functools.partial(register_jitable, **options)
    declare(function, declaration_for(function, options))
    return function


def __getattr__(name: str) -> Any:
    return internal(__name__, name)
