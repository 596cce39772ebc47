"""Memory that Python fills and native code reads."""

from array import array
from collections.abc import Iterable
from typing import Any

_WORD_MASK = 2**64 - 1


class Arena:
    """Keeps records, and the objects that they point to, alive as long as itself."""

    def __init__(self) -> None:
        self._kept: list[Any] = []

    def pointer_to(self, thing: Any) -> int:
        self._kept.append(thing)
        return id(thing)

    def records(self, records: Iterable[list[int]]) -> tuple[int, int]:
        """The addresses of the start and end of these records, laid end to end."""
        words = array("Q", (word & _WORD_MASK for record in records for word in record))
        self._kept.append(words)
        start, count = words.buffer_info()
        return start, start + count * words.itemsize
