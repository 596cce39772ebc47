"""What workflows and streams share: sleeping, stopping, and the count of busy threads."""

import contextvars
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from surefold import settings
from surefold.support.system import at_fork, busy_threads

# How long a stop that must be prompt waits for interrupted kernels to return.
GRACE_SECONDS = 0.1
# Not every platform lets Ctrl-C break a wait on a lock, so sleepers surface this often.
_SLICE_SECONDS = 0.05

_busy: set[int] = set()
_busy_lock = threading.RLock()  # Re-entrant, since collecting a stream can happen anywhere.


def set_busy(busy: bool) -> None:
    """Say whether this thread is using a core, which kernel launches then leave to it."""
    thread = threading.get_ident()
    if (thread in _busy) == busy:
        return
    with _busy_lock:
        (_busy.add if busy else _busy.discard)(thread)
        busy_threads.value = len(_busy)


def _forget_other_threads() -> None:
    global _busy_lock
    _busy_lock = threading.RLock()
    _busy.intersection_update({threading.get_ident()})
    busy_threads.value = len(_busy)


at_fork(after_in_child=_forget_other_threads)


class Bell:
    """Lets threads sleep until a condition holds, at no cost to those who find nobody asleep.

    A waker makes the condition true and then looks for sleepers; a sleeper enlists and then looks at the
    condition. So one of them sees the other. Unlike a contended lock, a bell hands nothing to a thread
    that has yet to get the GIL, so no convoy forms in which every item costs a thread switch.
    """

    def __init__(self) -> None:
        self.sleepers: deque[threading.Lock] = deque()

    def wait(self, condition: Callable[[], object], timeout: float = math.inf) -> bool:
        """Sleep until the condition holds, and say whether it did in time."""
        if condition():
            return True
        deadline = time.monotonic() + timeout
        was_busy = threading.get_ident() in _busy
        alarm = threading.Lock()
        try:
            if was_busy:
                set_busy(False)
            while True:
                if alarm.acquire(False):
                    self.sleepers.append(alarm)
                if condition():
                    return True
                left = deadline - time.monotonic()
                if left <= 0:
                    return False
                if alarm.acquire(True, min(left, _SLICE_SECONDS)):
                    alarm.release()
        finally:
            if was_busy:
                set_busy(True)
            with suppress(ValueError):  # It may have been rung.
                self.sleepers.remove(alarm)

    def ring(self) -> None:
        """Wake every sleeper to look at its condition."""
        while self.sleepers:
            self.ring_one()

    def ring_one(self) -> bool:
        try:
            self.sleepers.popleft().release()
        except IndexError:
            return False
        return True


class Scope:
    """The context in which a run or a stream calls user code, and the means of stopping that code."""

    def __init__(self) -> None:
        self.stopped = False
        self.context = contextvars.copy_context()
        self._flag = settings.StopFlag()
        self._process = os.getpid()
        self._inner: dict[Scope, Callable[[], object]] = {}
        self._outer = _SCOPE.get()
        self.context.run(settings.watch, self._flag)
        self.context.run(_SCOPE.set, self)

    def open(self, on_outer_stop: Callable[[], object]) -> None:
        """Until `close`, hear when the run or stream whose code started this one is stopped."""
        if self._outer is not None and not self._outer.forked:
            self._outer._inner[self] = on_outer_stop
            if self._outer.stopped:
                on_outer_stop()

    def close(self) -> None:
        if self._outer is not None:
            self._outer._inner.pop(self, None)

    def stop(self) -> None:
        self.stopped = True
        self._flag.set()
        for stop_inner in self._inner.copy().values():
            stop_inner()

    @property
    def forked(self) -> bool:
        """Whether this is a child process, where the scope's threads do not exist."""
        return os.getpid() != self._process

    def require_same_process(self) -> None:
        if self.forked:
            raise RuntimeError("this was started before a fork, and its threads exist only in the parent")


_SCOPE: contextvars.ContextVar[Scope | None] = contextvars.ContextVar("surefold.scope", default=None)


def current_scope() -> Scope:
    """That of the run or stream whose code is calling."""
    scope = _SCOPE.get()
    assert scope is not None
    return scope


def is_stopping() -> bool:
    """Whether the run or stream whose code is calling has been stopped."""
    scope = _SCOPE.get()  # A cluster's worker has none.
    return scope is not None and scope.stopped


def annotate(error: BaseException, note: str) -> None:
    # The same exception object may be raised by run after run.
    if note not in getattr(error, "__notes__", ()):
        BaseException.__setattr__(error, "__notes__", [*getattr(error, "__notes__", ()), note])
