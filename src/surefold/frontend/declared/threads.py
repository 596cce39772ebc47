"""`get_num_threads` and `get_thread_id`, which only a declared function may call."""

import sys
from types import FunctionType
from typing import Any

from surefold import settings
from surefold.frontend.context import Context
from surefold.frontend.values.model import Value, integer
from surefold.frontend.values.objects import value_of
from surefold.ir.nodes import Memory
from surefold.support.declarations import Declaration

IN_ORDER = "the order of iterations"  # A prange that writes a memory of this name runs on one thread.
_REAL, _OURS = "numba.np.ufunc.parallel", "surefold.numba.special"


class _Counts:
    """A guard reads one at each call."""

    @property
    def ours(self) -> int:
        return settings.CURRENT.get().workers

    @property
    def real(self) -> int:
        return int(sys.modules[_REAL].get_num_threads())


COUNTS = _Counts()


def _counts() -> _Counts:
    """A guard reaches them through this function's globals."""
    return COUNTS


def keep_in_order(cx: Context) -> None:
    """Has each `prange` around this point run as a `range`."""
    cx.writes.append(Memory(IN_ORDER, "int64", "fresh"))


def called(cx: Context, thing: Any) -> Value | None:
    if type(thing) is not FunctionType or thing.__module__ not in (_REAL, _OURS):
        return None
    if thing.__name__ == "get_thread_id":
        keep_in_order(cx)
        return integer(0)
    if thing.__name__ != "get_num_threads":
        return None
    # Like any code that depends on overloads, this is not kept in the disk cache.
    home = cx.inputs.fixed(_counts, Declaration(overloads=(_counts,)))  # type: ignore[arg-type]
    which = "real" if thing.__module__ == _REAL else "ours"
    return value_of(cx, cx.inputs.read(cx.inputs.read(home, "global", "COUNTS"), "attribute", which), which)
