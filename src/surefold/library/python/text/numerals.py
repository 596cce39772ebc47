"""Between integers and strings."""

import operator
from typing import Any

from surefold.library.intrinsics import where
from surefold.library.python.text.letters import codes, letter, spelled
from surefold.library.python.text.strings import in_ascii, room_for

_PREFIXES = ((2, "b"), (8, "o"), (16, "x"))


def character(point: Any, /) -> Any:
    """`chr`."""
    if not 0 <= operator.index(point) <= 0x10FFFF:
        raise ValueError("chr() arg not in range(0x110000)")
    return letter(operator.index(point))


def ordinal(text: Any, /) -> int:
    """`ord`."""
    if len(codes(text)) != 1:
        raise TypeError(f"ord() expected a character, but string of length {len(codes(text))} found")
    return int(codes(text)[0])


def written(number: Any, base: int, width: int, fill: str, ten: str, prefix: str = "") -> Any:
    """`ten` is that digit. Zeros that fill come after the sign, and spaces before it."""
    value = operator.index(number)
    rest, count = abs(value), 1
    while rest >= base:
        rest, count = rest // base, count + 1
    used = (value < 0) + len(prefix) + count
    result = room_for(max(width, used))
    result[:] = ord(fill)
    start = 0 if fill == "0" else len(result) - used
    if value < 0:
        result[start] = ord("-")
    for k in range(len(prefix)):
        result[start + (value < 0) + k] = codes(prefix)[k]
    rest = abs(value)
    for k in range(count):
        rest, digit = divmod(rest, base)
        result[len(result) - 1 - k] = digit + where(digit < 10, ord("0"), ord(ten) - 10)
    return spelled(result)


def true_or_false(flag: Any) -> Any:
    return spelled(codes("TrueFalse")[where(flag != 0, 0, 4) : where(flag != 0, 4, 9)])


def binary(number: Any, /) -> Any:
    return written(number, 2, 0, " ", "a", "0b")


def octal(number: Any, /) -> Any:
    return written(number, 8, 0, " ", "a", "0o")


def hexadecimal(number: Any, /) -> Any:
    return written(number, 16, 0, " ", "a", "0x")


def _digit(point: Any) -> int:
    """Or 36, if it is none."""
    if ord("0") <= point <= ord("9"):
        return int(point) - ord("0")
    return int(point | 32) - ord("a") + 10 if ord("a") <= point | 32 <= ord("z") else 36


def _is_blank(point: Any) -> Any:
    return point == 32 or 9 <= point <= 13


def parsed(text: Any, base: Any = 10) -> int:
    """`int`."""
    if operator.index(base) == 0:
        raise ValueError("in a kernel, int() cannot take a base of 0: name the base")
    if not 2 <= base <= 36:
        raise ValueError("int() base must be >= 2 and <= 36, or 0")
    points = in_ascii(codes(text))
    start, stop = 0, len(points)
    while start < stop and _is_blank(points[start]):
        start += 1
    while start < stop and _is_blank(points[stop - 1]):
        stop -= 1
    is_negative = start < stop and points[start] == ord("-")
    start += is_negative or (start < stop and points[start] == ord("+"))
    may_group = False  # An underscore may come next.
    for own, mark in _PREFIXES:
        if (
            base == own
            and start + 1 < stop
            and points[start] == ord("0")
            and points[start + 1] | 32 == ord(mark)
        ):
            start, may_group = start + 2, True
    value, is_whole = 0, False
    for k in range(start, stop):
        digit = _digit(points[k])
        if digit >= base and not (may_group and points[k] == ord("_")):
            is_whole = False
            break
        is_whole = may_group = digit < base
        if is_whole:
            value = value * int(base) + digit
    if not is_whole:
        raise ValueError(f"invalid literal for int() with base {base}")
    return -value if is_negative else value
