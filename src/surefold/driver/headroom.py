"""Room in the interpreter for the compiler, which recurses deeply and makes many small objects."""

import contextlib
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar

from surefold.errors import CompileError
from surefold.runtime.jit import COMPILE_LOCK

P = ParamSpec("P")
T = TypeVar("T")

_FRAMES = 4000  # Enough for the deepest calls and loops that the front end allows.
_OBJECTS = 1_000_000  # Between two collections. Nearly all that a compile makes lives until its end.


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Holds the compile lock, and spaces out the garbage collections of the whole process."""
    with COMPILE_LOCK:
        usual, *older = gc.get_threshold()
        is_raised = 0 < usual < _OBJECTS
        try:
            if is_raised:
                gc.set_threshold(_OBJECTS, *older)
            yield
        finally:
            if is_raised and gc.get_threshold()[0] == _OBJECTS:  # Unless another thread has set its own.
                gc.set_threshold(usual, *older)


def with_room(compiler: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(compiler)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with compiling():  # The limit is the whole process's.
            usual = sys.getrecursionlimit()
            try:
                sys.setrecursionlimit(min(usual + _FRAMES, 2**31 - 1))
                return _in_one_chunk(lambda: compiler(*args, **kwargs))
            except RecursionError:
                raise CompileError("this code nests too deeply: name some of its inner values") from None
            finally:
                sys.setrecursionlimit(usual)

    return call


def _in_one_chunk(work: Callable[[], T]) -> T:
    return work()


# CPython keeps frames in chunks of 16 KiB, and maps and unmaps one each time that the depth crosses an edge.
# This frame claims just over 1 MiB, which it never touches, and so gets a chunk with as much to spare.
_in_one_chunk.__code__ = _in_one_chunk.__code__.replace(co_stacksize=2**17)
