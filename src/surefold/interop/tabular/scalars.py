"""Times and decimals to the integers that compiled code holds, and back."""

import datetime
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np

from surefold.interop.times import exact_scalar, in_unit
from surefold.interop.views import loaded

PYTHON_TIMES = (datetime.date, datetime.timedelta)
MOST_DIGITS = 38


def kind_of(cls: type) -> str | None:
    if cls in (np.datetime64, np.timedelta64):
        return "time"
    return "decimal" if cls in loaded("decimal", "Decimal") else None


def detail_of(kind: str, values: Iterable[Any]) -> Any:
    """The scale or the dtype that holds them all."""
    if kind == "time":
        return np.result_type(*{exact_scalar(value).dtype for value in values})
    exponents = {value.as_tuple().exponent for value in values}
    if not all(isinstance(exponent, int) for exponent in exponents):
        raise ValueError("a Decimal that is infinite or NaN has no fixed scale: use None for a missing one")
    if max(map(abs, exponents)) > 2 * MOST_DIGITS:
        raise OverflowError("this Decimal's exponent is too large for 128 bits: round it with quantize")
    return max(0, -min(exponents))


def encoded(kind: str, detail: Any, values: Collection[Any]) -> list[int]:
    if kind == "time":
        return [int(in_unit(exact_scalar(value), np.dtype(detail)).view(np.int64)) for value in values]
    found = []
    for value in values:
        numerator, denominator = (value.item() if isinstance(value, np.generic) else value).as_integer_ratio()
        found.append(numerator * 10 ** int(detail) // denominator)
        if not -(2**127) <= found[-1] < 2**127:
            raise OverflowError(f"{value} does not fit in 128 bits: round it with quantize")
    return found


def words_of(number: int) -> tuple[int, int]:
    """High and low, both signed."""
    return number >> 64, (number + 2**63) % 2**64 - 2**63


def decoded(kind: str, detail: Any, words: Any) -> list[Any]:
    """There is a row of ticks, or of high words and of low ones."""
    if kind == "time":
        return list(np.array(words[0]).view(detail))
    from decimal import Decimal

    numbers = ((high << 64) + low % 2**64 for high, low in zip(*words.tolist(), strict=True))
    return [Decimal(f"{number}E{-int(detail)}") for number in numbers]  # No context rounds what is parsed.
