"""Room for the compiler's recursion, which follows the nesting of the code that it compiles."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from surefold.errors import CompileError
from surefold.runtime.jit import COMPILE_LOCK

P = ParamSpec("P")
T = TypeVar("T")

_FRAMES = 4000  # Enough for the deepest calls and loops that the front end allows.


def with_room(compiler: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(compiler)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with COMPILE_LOCK:  # The limit is the whole process's.
            usual = sys.getrecursionlimit()
            try:
                sys.setrecursionlimit(min(usual + _FRAMES, 2**31 - 1))
                return compiler(*args, **kwargs)
            except RecursionError:
                raise CompileError("this code nests too deeply: name some of its inner values") from None
            finally:
                sys.setrecursionlimit(usual)

    return call
