"""Room in the interpreter for the compiler, which recurses deeply and makes many small objects."""

import functools
import gc
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from surefold.errors import CompileError
from surefold.runtime.jit import COMPILE_LOCK

P = ParamSpec("P")
T = TypeVar("T")

_FRAMES = 4000  # Enough for the deepest calls and loops that the front end allows.
_OBJECTS = 1_000_000  # Between two collections. Nearly all that a compile makes lives until its end.
_is_inside = False  # Read and written under the lock.


def with_room(compiler: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(compiler)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        global _is_inside
        with COMPILE_LOCK:  # The limits are the whole process's.
            if _is_inside:
                return compiler(*args, **kwargs)
            depth, (objects, *older) = sys.getrecursionlimit(), gc.get_threshold()
            try:
                _is_inside = True
                sys.setrecursionlimit(min(depth + _FRAMES, 2**31 - 1))
                if 0 < objects < _OBJECTS:
                    gc.set_threshold(_OBJECTS, *older)
                return _in_one_chunk(lambda: compiler(*args, **kwargs))
            except RecursionError:
                raise CompileError("this code nests too deeply: name some of its inner values") from None
            finally:
                _is_inside = False
                sys.setrecursionlimit(depth)
                if gc.get_threshold()[0] == _OBJECTS:  # Unless another thread has set its own.
                    gc.set_threshold(objects, *older)

    return call


def _in_one_chunk(work: Callable[[], T]) -> T:
    return work()


# CPython keeps frames in chunks of 16 KiB, and maps and unmaps one each time that the depth crosses an edge.
# This frame claims just over 1 MiB, which it never touches, and so gets a chunk with as much to spare.
_in_one_chunk.__code__ = _in_one_chunk.__code__.replace(co_stacksize=2**17)
