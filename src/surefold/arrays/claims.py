"""Lets threads share storage: many may read it, or one may write it.

A claim takes all its storage at once, and waits only for claims that came before it, so claims cannot
deadlock and readers cannot starve a writer. Ctrl-C can strike anywhere, even as `__exit__` begins. So the
locks here are native ones, not conditions written in Python, and a claim lapses when it is collected.
"""

import threading
import weakref
from collections.abc import Set

from surefold.support import system

_PATIENCE = 0.05  # Seconds, before a waiter looks whether the claim in its way has lapsed.

_lock = threading.RLock()
_claims: list["weakref.ref[Claim]"] = []  # Held and waiting, in order of arrival.


class Claim:
    __slots__ = ("__weakref__", "_gates", "_held", "_read", "_thread", "_written")

    def __init__(self, read: Set[object], written: Set[object]) -> None:
        self._read = read
        self._written = written
        self._thread = threading.get_ident()
        self._held = False
        self._gates: dict[int, threading.Lock] = {}  # At which other threads wait for this to end.

    def __enter__(self) -> None:
        try:
            with _lock:
                _claims.append(weakref.ref(self))
                self._held = len(_claims) == 1
            while not self._held:
                self._take_or_wait()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        with _lock:
            if (entry := weakref.ref(self)) in _claims:
                _claims.remove(entry)
            while self._gates:
                self._gates.popitem()[1].release()

    def _take_or_wait(self) -> None:
        with _lock:
            blocker = self._blocker()
            if blocker is None:
                self._held = True
                return
            gate = threading.Lock()
            gate.acquire()
            blocker._gates[self._thread] = gate
        del blocker  # This reference would keep it from lapsing.
        gate.acquire(timeout=_PATIENCE)

    def _blocker(self) -> "Claim | None":
        claims = _live_claims()
        _claims[:] = map(weakref.ref, claims)
        # A thread that holds a claim already must not queue behind one that waits for it.
        queues = not any(other._held and other._thread == self._thread for other in claims)
        for other in claims:
            if other is self:
                queues = False
            elif other._thread != self._thread and (other._held or queues) and self._conflicts(other):
                return other
        return None

    def _conflicts(self, other: "Claim") -> bool:
        return bool(self._written & (other._read | other._written) or self._read & other._written)


def _live_claims() -> list[Claim]:
    return [claim for entry in _claims if (claim := entry())]


def _forget_other_threads() -> None:
    global _lock
    _lock = threading.RLock()
    _claims[:] = [weakref.ref(claim) for claim in _live_claims() if claim._thread == threading.get_ident()]


system.at_fork(after_in_child=_forget_other_threads)
