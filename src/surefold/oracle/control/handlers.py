"""What `except` sees: Python's arithmetic errors if it awaits them, and none that Python would not raise."""

import contextvars
import os
import sys
import traceback
from typing import Any

from surefold.oracle.scalars import Function
from surefold.support.diagnostics import OWN_LIMIT

_awaited: contextvars.ContextVar[tuple[Any, ...]] = contextvars.ContextVar("awaited", default=())


no_longer_awaiting = _awaited.reset


def awaiting(*classes: Any) -> contextvars.Token[tuple[Any, ...]]:
    return _awaited.set((*_awaited.get(), *classes))


def raise_if_awaited(function: Function, *numbers: Any) -> None:
    """Raises what CPython's function does, if some clause would catch that."""
    if awaited := _awaited.get():
        try:
            function(*numbers)
        except (ArithmeticError, ValueError) as error:
            if isinstance(error, awaited):
                raise


def uncatchable() -> tuple[type[BaseException], ...]:
    """The class of the exception in flight, if it comes from the device's own limits and rules."""
    error = sys.exception()
    assert error
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    folder, name = os.path.split(frame.f_code.co_filename)
    is_arithmetic = isinstance(error, ArithmeticError) or name == "arithmetic.py"
    is_own = folder == os.path.dirname(os.path.dirname(__file__))
    is_limit = frame.f_globals.get("__name__", "").startswith("surefold.") and str(error).startswith(
        OWN_LIMIT
    )
    return (type(error),) if is_limit or (is_own and is_arithmetic) else ()
