"""Runs the work of LLVM and of the solver on a thread of its own, one piece at a time.

Their bindings do not survive an exception at an arbitrary point: they keep a lock, lose it in a finaliser, or
turn it into another. Python raises Ctrl-C on the main thread alone, which therefore only waits here, and can
stop waiting at once. The new thread also has a whole stack, however little the caller has left.
"""

import _thread
import atexit
import functools
import os
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

_LOCK = threading.RLock()
_this_thread = threading.local()
_exiting = False


def start(work: Callable[[], T]) -> Callable[[], T]:
    """Begins the work. What it gives waits for the result, and may be called once."""
    if _exiting and threading.current_thread().daemon:
        raise SystemExit  # The libraries' destructors are about to run.
    outcome: list[Any] = []
    begun, ended = _closed_gate(), _closed_gate()

    def run() -> None:
        with _LOCK:
            begun.release()
            _this_thread.is_working = True
            try:
                outcome.append((work(), None))
            except BaseException as error:
                outcome.append((None, error))
            _this_thread.is_working = False
        ended.release()

    def wait() -> T:
        ended.acquire()
        result, error = outcome.pop()
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    try:
        _thread.start_new_thread(run, ())
    except RuntimeError:  # No thread can start, as when the interpreter is ending.
        run()
    begun.acquire()
    return wait


def sheltered(function: Callable[P, T]) -> Callable[P, T]:
    """The function, run by `start` and waited for."""

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if getattr(_this_thread, "is_working", False):
            return function(*args, **kwargs)
        return start(lambda: function(*args, **kwargs))()

    return call


def _closed_gate() -> _thread.LockType:
    gate = _thread.allocate_lock()
    gate.acquire()
    return gate


@atexit.register
def _finish() -> None:
    global _exiting
    _exiting = True
    with _LOCK:
        pass


def hold_across_forks(lock: Any) -> None:
    """So that a child never inherits half of the work that the lock covers. Later locks are taken first."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


hold_across_forks(_LOCK)
