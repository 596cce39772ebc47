"""Lets the user's functions recurse as deep as compiled ones may, whatever Python's own limit is."""

import contextvars
import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from surefold.oracle.scalars import Function
from surefold.support.abi import MAX_DEPTH, TOO_DEEP

_CALLS_PER_THREAD = 64  # Each thread has its own stack, and its own count against Python's limit.
_depth = contextvars.ContextVar("depth", default=0)
_stop: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("stop", default=None)


def counted(function: Function) -> Function:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if (stop := _stop.get()) and stop.is_set():
            raise KeyboardInterrupt
        depth = _depth.get() + 1
        if depth > MAX_DEPTH:
            raise RecursionError(TOO_DEEP)
        token = _depth.set(depth)
        try:
            if depth % _CALLS_PER_THREAD:
                return function(*args, **kwargs)
            return _on_a_new_thread(functools.partial(function, *args, **kwargs))
        finally:
            _depth.reset(token)

    return call


def _on_a_new_thread(call: Function) -> Any:
    context, stop = contextvars.copy_context(), _stop.get() or threading.Event()
    context.run(_stop.set, stop)
    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(context.run, call).result()
        except KeyboardInterrupt:
            stop.set()
            raise
