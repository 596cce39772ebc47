"""`str`."""

import operator
from typing import Any

import numpy as np

from surefold.library.intrinsics import extent, uninitialised, where
from surefold.library.python.lists import clamped, slice_of
from surefold.library.python.storage import checked, refuse
from surefold.library.python.text.letters import as_string, codes, letter, spelled
from surefold.support.diagnostics import LETTER_BITS, LETTER_WORDS, WORD_LETTERS

_CASE_BIT = 32
_WORD = 2**64 - 1


def digest(points: Any) -> Any:
    """For a hash table. The compiler runs it too, on a constant's code points."""
    word = 0
    for point in points:
        word = ((word + int(point) + 1) * 0x9E3779B97F4A7C15) & _WORD
    return word ^ (word >> 32)


def room_for(count: Any) -> Any:
    if count > 2**46:
        raise MemoryError("a string cannot be so long")
    return uninitialised(extent(count), np.uint32)


def _put(target: Any, at: int, points: Any) -> int:
    """Gives the position after them."""
    for k in range(len(points)):
        target[at + k] = points[k]
    return extent(at + len(points))


def any_of(choice: Any) -> Any:
    """One string, for a value that is one of several constants."""
    return as_string(choice)


def in_memory(point: Any) -> Any:
    points = room_for(1)
    points[0] = point
    return points


def excerpt(text: Any) -> Any:
    """Its length and its first letters, as numbers for an exception's message."""
    points, words = codes(text), np.zeros(LETTER_WORDS, np.int64)
    for k in range(min(len(points), LETTER_WORDS * WORD_LETTERS)):
        words[k // WORD_LETTERS] |= (int(points[k]) & 2**LETTER_BITS - 1) << LETTER_BITS * (k % WORD_LETTERS)
    return len(points), *tuple(words[k] for k in range(LETTER_WORDS))


def concatenated(*texts: Any) -> Any:
    return _joined(texts, None)


def _joined(texts: Any, gap: Any) -> Any:
    total = 0 if gap is None or not len(texts) else len(gap) * (len(texts) - 1)
    for text in texts:
        total += len(codes(text))
    result, at, is_first = room_for(total), 0, True
    for text in texts:
        if gap is not None and not is_first:
            at = _put(result, at, gap)
        at, is_first = _put(result, at, codes(text)), False
    return spelled(result)


def _occurs_at(points: Any, start: int, wanted: Any) -> Any:
    if len(wanted) == 1:
        return bool(points[start] == wanted[0])
    for k in range(len(wanted)):  # noqa: SIM110
        if points[start + k] != wanted[k]:
            return False
    return True


def _search(points: Any, wanted: Any, start: int, stop: int) -> int:
    if not len(wanted):
        return start if start <= stop else -1
    end = stop - len(wanted) + 1
    while (at := _candidate(points, wanted, start, end)) >= 0 and not _occurs_at(points, at, wanted):
        start = at + 1
    return at


def _candidate(points: Any, wanted: Any, start: int, end: int) -> int:
    """Where three of the letters next match. Even in DNA that is rare, so the branch is predicted."""
    middle, last = len(wanted) // 2, len(wanted) - 1
    a, b, c = wanted[0], wanted[middle], wanted[last]
    for at in range(start, end):
        if (points[at] == a) & (points[at + middle] == b) & (points[at + last] == c):
            return at
    return -1


def _window(size: int, start: Any, stop: Any) -> tuple[int, int]:
    """Unlike a slice's, the start may lie past the end, and then not even an empty string is found."""
    low = 0 if start is None else clamped(start, size, 0, size + 1)
    return low, size if stop is None else clamped(stop, size, 0, size)


def _found(at: int) -> int:
    if at < 0:
        raise ValueError("substring not found")
    return at


def is_space(point: Any) -> Any:
    if point < 128:
        return bool(9 <= point <= 13 or 28 <= point <= 32)
    return 0x2000 <= point <= 0x200A or point in (0x85, 0xA0, 0x1680, 0x2028, 0x2029, 0x202F, 0x205F, 0x3000)


def in_ascii(points: Any) -> Any:
    """For what needs Unicode's tables."""
    bits = 0
    for k in range(len(points)):
        bits |= points[k]
    if bits > 127:
        raise ValueError("in a kernel, only ASCII letters have a case or a class: convert the string outside")
    return points


def _is_upper(point: Any) -> Any:
    return (point >= ord("A")) & (point <= ord("Z"))


def _is_lower(point: Any) -> Any:
    return (point >= ord("a")) & (point <= ord("z"))


def _is_digit(point: Any) -> Any:
    return (point >= ord("0")) & (point <= ord("9"))


def _is_alpha(point: Any) -> Any:
    return _is_lower(point | _CASE_BIT)


def _count(points: Any, holds: Any) -> int:
    total = 0
    for k in range(len(points)):
        total += bool(holds(points[k]))
    return total


def _all(points: Any, holds: Any) -> Any:
    return 0 < _count(points, holds) == len(points)


def _with_case_swapped(points: Any, holds: Any) -> Any:
    result = room_for(len(points))
    for k in range(len(points)):
        result[k] = points[k] ^ (_CASE_BIT * holds(points[k]))
    return spelled(result)


def _stripped(text: Any, unwanted: Any, at_start: bool, at_end: bool) -> Any:
    def goes(point: Any) -> Any:
        return is_space(point) if unwanted is None else letter(point) in as_string(unwanted)

    points = codes(text)
    start, stop = 0, len(points)
    while at_start and start < stop and goes(points[start]):
        start += 1
    while at_end and start < stop and goes(points[stop - 1]):
        stop -= 1
    return spelled(points[start:stop])


def _words(points: Any, most: int) -> Any:
    words: list[Any] = []
    at, size = 0, len(points)
    while at < size:
        start = at
        while at < size and (len(words) == most and at > start or not is_space(points[at])):
            at += 1
        if at > start:
            words.append(spelled(points[start:at]))
        at += 1
    return words


def _order(first: Any, second: Any) -> int:
    """Negative, zero or positive."""
    for k in range(min(len(first), len(second))):
        if first[k] != second[k]:
            return int(first[k]) - int(second[k])
    return len(first) - len(second)


def _compared(text: Any, other: Any, holds: Any) -> Any:
    return holds(_order(codes(text), codes(other)), 0) if isinstance(other, str) else NotImplemented


def _has_affix(text: Any, affixes: Any, start: Any, stop: Any, at_end: bool) -> Any:
    points = codes(text)
    low, high = _window(len(points), start, stop)
    for affix in affixes if isinstance(affixes, tuple) else (affixes,):
        wanted = codes(affix)
        if len(wanted) <= high - low and _occurs_at(points, high - len(wanted) if at_end else low, wanted):
            return True
    return False


def _padding(text: Any, width: Any, fill: Any) -> Any:
    if len(codes(fill)) != 1:
        raise TypeError("The fill character must be exactly one character long")
    return as_string(fill) * (operator.index(width) - len(text))


def translation(old: Any, new: Any, dropped: Any = "", /) -> Any:
    """`str.maketrans`."""
    if len(codes(old)) != len(codes(new)):
        raise ValueError("the first two maketrans arguments must have equal length")
    table: dict[int, Any] = {int(a): int(b) for a, b in zip(codes(old), codes(new), strict=False)}
    for point in codes(dropped):
        table[int(point)] = None
    return table


class Str:
    def __len__(self: Any) -> int:
        return len(codes(self))

    def __bool__(self: Any) -> bool:
        return len(codes(self)) != 0

    def __hash__(self: Any) -> Any:
        return digest(codes(self))

    def __getitem__(self: Any, index: Any) -> Any:
        points = codes(self)
        if not isinstance(index, slice):
            return letter(points[checked(index, len(points), "the string's index")])
        start, step, count = slice_of(index, len(points))
        if index.step is None:
            return spelled(points[start : start + count])
        result = room_for(count)
        for k in range(count):
            result[k] = points[start + k * step]
        return spelled(result)

    def __contains__(self: Any, part: Any) -> Any:
        return _search(codes(self), codes(part), 0, len(self)) >= 0

    def __eq__(self: Any, other: Any) -> Any:
        if not isinstance(other, str):
            return NotImplemented
        return len(self) == len(codes(other)) and _occurs_at(codes(self), 0, codes(other))

    def __ne__(self: Any, other: Any) -> Any:
        return not self == other if isinstance(other, str) else NotImplemented

    def __lt__(self: Any, other: Any) -> Any:
        return _compared(self, other, operator.lt)

    def __le__(self: Any, other: Any) -> Any:
        return _compared(self, other, operator.le)

    def __gt__(self: Any, other: Any) -> Any:
        return _compared(self, other, operator.gt)

    def __ge__(self: Any, other: Any) -> Any:
        return _compared(self, other, operator.ge)

    def __add__(self: Any, other: Any) -> Any:
        return concatenated(self, other) if isinstance(other, str) else NotImplemented

    def __mul__(self: Any, times: Any) -> Any:
        if not isinstance(times, (int, np.integer)):
            return NotImplemented
        points = codes(self)
        count = max(int(times), 0) if len(points) else 0
        result = room_for(min(count, 2**47) * min(len(points), 2**47))
        for turn in range(count):
            _put(result, turn * len(points), points)
        return spelled(result)

    __rmul__ = __mul__

    def find(self: Any, part: Any, start: Any = None, stop: Any = None, /) -> int:
        return _search(codes(self), codes(part), *_window(len(self), start, stop))

    def rfind(self: Any, part: Any, start: Any = None, stop: Any = None, /) -> int:
        low, high = _window(len(self), start, stop)
        for at in range(high - len(codes(part)), low - 1, -1):
            if _occurs_at(codes(self), at, codes(part)):
                return at
        return -1

    def index(self: Any, part: Any, start: Any = None, stop: Any = None, /) -> int:
        return _found(self.find(part, start, stop))

    def rindex(self: Any, part: Any, start: Any = None, stop: Any = None, /) -> int:
        return _found(self.rfind(part, start, stop))

    def count(self: Any, part: Any, start: Any = None, stop: Any = None, /) -> int:
        points, wanted = codes(self), codes(part)
        low, high = _window(len(points), start, stop)
        if len(wanted) == 1:
            return _count(points[min(low, high) : high], lambda point: point == wanted[0])
        total = 0
        while (at := _search(points, wanted, low, high)) >= 0:
            total, low = total + 1, at + max(len(wanted), 1)
        return total

    def startswith(self: Any, prefix: Any, start: Any = None, stop: Any = None, /) -> Any:
        return _has_affix(self, prefix, start, stop, False)

    def endswith(self: Any, suffix: Any, start: Any = None, stop: Any = None, /) -> Any:
        return _has_affix(self, suffix, start, stop, True)

    def removeprefix(self: Any, prefix: Any, /) -> Any:
        return self[where(self.startswith(as_string(prefix)), len(codes(prefix)), 0) :]

    def removesuffix(self: Any, suffix: Any, /) -> Any:
        return self[: len(self) - where(self.endswith(as_string(suffix)), len(codes(suffix)), 0)]

    def strip(self: Any, unwanted: Any = None, /) -> Any:
        return _stripped(self, unwanted, True, True)

    def lstrip(self: Any, unwanted: Any = None, /) -> Any:
        return _stripped(self, unwanted, True, False)

    def rstrip(self: Any, unwanted: Any = None, /) -> Any:
        return _stripped(self, unwanted, False, True)

    def split(self: Any, sep: Any = None, maxsplit: Any = -1) -> Any:
        points, most = codes(self), operator.index(maxsplit)
        if sep is None:
            return _words(points, most)
        if not len(gap := codes(sep)):
            raise ValueError("empty separator")
        parts: list[Any] = []
        start = 0
        while len(parts) != most and (at := _search(points, gap, start, len(points))) >= 0:
            parts.append(spelled(points[start:at]))
            start = at + len(gap)
        parts.append(spelled(points[start:]))
        return parts

    def partition(self: Any, sep: Any, /) -> Any:
        if not len(codes(sep)):
            raise ValueError("empty separator")
        at = self.find(sep)
        start, stop = where(at < 0, (len(self), len(self)), (at, at + len(codes(sep))))
        return self[:start], self[start:stop], self[stop:]

    def join(self: Any, texts: Any, /) -> Any:
        return _joined(texts if isinstance(texts, (list, tuple, str)) else list(texts), codes(self))

    def replace(self: Any, old: Any, new: Any, count: Any = -1, /) -> Any:
        points, before, after = codes(self), codes(old), codes(new)
        times = self.count(old) if count < 0 else min(operator.index(count), self.count(old))
        result = room_for(len(points) + times * (len(after) - len(before)))
        start = filled = 0
        for turn in range(times):
            at = _search(points, before, start, len(points)) if len(before) else turn
            filled = _put(result, _put(result, filled, points[start:at]), after)
            start = at + len(before)
        _put(result, filled, points[start:])
        return spelled(result)

    def translate(self: Any, table: Any, /) -> Any:
        if type(table) is not dict:
            refuse("in a kernel, translate() takes a dict of code points", "make it with str.maketrans")
        points = codes(self)
        result, filled = room_for(len(points)), 0
        for k in range(len(points)):
            if (new := table.get(int(points[k]), int(points[k]))) is not None:
                result[filled] = ord(chr(new))
                filled += 1
        return spelled(result[:filled])

    def ljust(self: Any, width: Any, fill: Any = " ", /) -> Any:
        return self + _padding(self, width, fill)

    def rjust(self: Any, width: Any, fill: Any = " ", /) -> Any:
        return _padding(self, width, fill) + self

    def zfill(self: Any, width: Any, /) -> Any:
        signs = int(self.startswith(("+", "-")))
        return concatenated(self[:signs], _padding(self, width, "0"), self[signs:])

    def lower(self: Any) -> Any:
        return _with_case_swapped(in_ascii(codes(self)), _is_upper)

    def upper(self: Any) -> Any:
        return _with_case_swapped(in_ascii(codes(self)), _is_lower)

    def swapcase(self: Any) -> Any:
        return _with_case_swapped(in_ascii(codes(self)), _is_alpha)

    def isascii(self: Any) -> Any:
        return _count(codes(self), lambda point: point > 127) == 0

    def isspace(self: Any) -> Any:
        return _all(codes(self), is_space)

    def isalpha(self: Any) -> Any:
        return _all(in_ascii(codes(self)), _is_alpha)

    def isdigit(self: Any) -> Any:
        return _all(in_ascii(codes(self)), _is_digit)

    isdecimal = isnumeric = isdigit

    def isalnum(self: Any) -> Any:
        return _all(in_ascii(codes(self)), lambda point: _is_alpha(point) | _is_digit(point))

    def islower(self: Any) -> Any:
        return _count(in_ascii(codes(self)), _is_upper) == 0 < _count(codes(self), _is_lower)

    def isupper(self: Any) -> Any:
        return _count(in_ascii(codes(self)), _is_lower) == 0 < _count(codes(self), _is_upper)
