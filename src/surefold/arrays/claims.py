"""Lets threads share storage: many may read it, or one may write it.

A claim takes all its storage at once, and waits only for claims that came before it, so claims cannot
deadlock and readers cannot starve a writer.
"""

import os
import threading
from collections.abc import Set

_changed = threading.Condition(threading.Lock())
_claims: list["Claim"] = []  # Held and waiting, in order of arrival.


class Claim:
    __slots__ = ("_held", "_read", "_thread", "_written")

    def __init__(self, read: Set[object], written: Set[object]) -> None:
        self._read = read
        self._written = written
        self._thread = threading.get_ident()
        self._held = False

    def __enter__(self) -> None:
        try:
            with _changed:
                _claims.append(self)
                while len(_claims) > 1 and self._blocked():
                    _changed.wait()
                self._held = True
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        with _changed:
            if self in _claims:
                _claims.remove(self)
            if _claims:
                _changed.notify_all()

    def _blocked(self) -> bool:
        # A thread that holds a claim already must not queue behind one that waits for it.
        queues = not any(other._held and other._thread == self._thread for other in _claims)
        for other in _claims:
            if other is self:
                queues = False
            elif other._thread != self._thread and (other._held or queues) and self._conflicts(other):
                return True
        return False

    def _conflicts(self, other: "Claim") -> bool:
        return bool(self._written & (other._read | other._written) or self._read & other._written)


def _forget_other_threads() -> None:
    global _changed
    _changed = threading.Condition(threading.Lock())
    _claims[:] = [claim for claim in _claims if claim._thread == threading.get_ident()]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
