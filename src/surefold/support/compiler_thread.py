"""Runs the work of LLVM and of the solver on a thread of its own, one piece at a time.

Their bindings do not survive an exception at an arbitrary point: they keep a lock, lose it in a finaliser, or
turn it into another. Python raises Ctrl-C on the main thread alone, which therefore only waits here, and can
stop waiting at once. The new thread also has a large stack, whatever `threading.stack_size` says.
"""

import _thread
import atexit
import contextvars
import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from surefold.support import system

P = ParamSpec("P")
T = TypeVar("T")

_STACK_SIZE, _LEAST_STACK_SIZE = 16 * 2**20, 4 * 2**20
_LOCK = threading.RLock()
_STARTING = threading.RLock()
_this_thread = threading.local()
_exiting = False


def start(work: Callable[[], T]) -> Callable[[], T]:
    """Begins the work. What it gives waits for the result, and may be called once."""
    if _exiting and threading.current_thread().daemon:
        raise SystemExit  # The libraries' destructors are about to run.
    begun = _closed_gate()

    def run() -> T:
        with _LOCK:
            begun.release()
            _this_thread.is_working = True
            try:
                return work()
            finally:
                _this_thread.is_working = False

    wait = _on_new_thread(run)
    system.acquire(begun)
    return wait


def _on_new_thread(work: Callable[[], T]) -> Callable[[], T]:
    jobs = [work]
    results: list[T] = []
    errors: list[BaseException] = []
    ended = _closed_gate()

    def run() -> None:
        try:
            results.append(jobs.pop()())  # Popped, since the thread outlives the wait.
        except BaseException as error:
            errors.append(error)
        ended.release()

    def wait() -> T:
        system.acquire(ended)
        if errors:
            raise errors.pop()
        return results.pop()

    try:
        with _STARTING:  # The size is the whole process's.
            usual = _thread.stack_size(_STACK_SIZE)
            try:
                _thread.start_new_thread(run, ())
            finally:
                _thread.stack_size(usual)
    except RuntimeError:  # No thread can start, as when the interpreter is ending.
        run()
    return wait


def on_large_stack(work: Callable[[], T]) -> T:
    """Does the work here, unless this thread's stack is too small for the compiler's recursion."""
    if not hasattr(_this_thread, "stack_size"):
        _this_thread.stack_size = _own_stack_size()
    if _this_thread.stack_size >= _LEAST_STACK_SIZE:
        return work()
    return _on_new_thread(functools.partial(contextvars.copy_context().run, work))()


def _own_stack_size() -> int:
    """The main thread always does its own work, so that Ctrl-C stops it."""
    is_main = threading.get_ident() == threading.main_thread().ident
    return _STACK_SIZE if is_main else system.stack_size() or _STACK_SIZE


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


system.hold_across_forks(_STARTING)
system.hold_across_forks(_LOCK)
