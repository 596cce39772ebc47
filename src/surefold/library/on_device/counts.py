"""`bincount` by atomics. It first supposes few bins and ordinary weights, which saves passes."""

from typing import Any

import numpy as np

from surefold.library.axes import is_integral
from surefold.library.intrinsics import (
    bounded,
    elements,
    extent,
    float_bits,
    keeps_to_dtype,
    may_fault,
    prange,
    tally,
    uninitialised,
    where,
    wrap,
)
from surefold.library.on_device.extremes import one_launch
from surefold.library.primitives import counts
from surefold.library.primitives.counts import bins_between, bins_for, cleared

_FEW_BINS = 4096  # As many as a block counts in its shared memory.
_WORD = 2**64 - 1
# A float's bin is a count, and then a number with a fixed point, in limbs that have room for their carries.
_LIMB, _LIMBS, _LOWEST_BIT = 32, 5, -114
_MANTISSA_BITS, _BIAS = 52, 1023
_FEWEST_FLOATS, _MOST_FLOATS = 2**16, 2**30  # Fewer are added as on the CPU.


def one_table(x: Any, add: Any, minlength: Any, dtype: Any, may_fail: bool) -> Any:
    """As a scatter."""
    if add is counts.one_more and not may_fault(x):
        return _counts(x, minlength)
    bins = bins_for(x)
    table = cleared(max(bins, minlength), dtype)
    for i in elements(0, len(x), "prange"):
        table[min(x[i] & _WORD, extent(bins - 1))] += add(0, i)
    return table


def _counts(x: Any, minlength: Any) -> Any:
    table = np.zeros(max(_FEW_BINS, minlength), np.int64)
    bins = _tally_into(table, x, lambda i: 1)[0]
    if bins <= len(table):
        return table[: max(bins, minlength)]
    table = np.zeros(bins, np.int64)
    for i in elements(0, len(x), "trusted"):
        tally(table, extent(x[i]), 1)
    return table


def _tally_into(table: Any, x: Any, weight: Any) -> Any:
    """Adds the terms whose value has a bin. Gives the number of bins needed, and a bound on any sum."""
    least, most, mass = 0, -1, 0
    for i in elements(0, len(x), "trusted"):
        value, term = int(x[i]), int(weight(i))
        least, most, mass = min(least, value), max(most, value), mass + (abs(term) >> _LIMB) + 1
        has_bin = (value >= 0) & (value < len(table))
        tally(table, extent(where(has_bin, value, 0)), where(has_bin, wrap(term, np.int64), 0))
    return bins_between(least, most), mass < 2 ** (63 - _LIMB)


def weighted(x: Any, weights: Any, minlength: Any) -> Any:
    if is_integral(weights.dtype) and keeps_to_dtype(weights) and not may_fault(x):
        table = np.zeros(max(_FEW_BINS, minlength), np.int64)
        bins, fits = _tally_into(table, x, lambda i: weights[i])
        if fits and bins <= len(table):
            return table[: max(bins, minlength)]
    if weights.dtype.kind == "f" and not (may_fault(x) or may_fault(weights)):
        count = where(_FEWEST_FLOATS <= len(x) <= _MOST_FLOATS, len(x), 0)
        sums, bins = _float_sums(x[:count], weights, extent(min(count, 1) * max(_FEW_BINS, minlength)))
        if 0 < bins <= len(sums):
            return sums[: max(bins, minlength)]
    return counts.weighted(x, weights, minlength)


def _float_sums(x: Any, weights: Any, room: Any) -> Any:
    """Exact until each is rounded. One more bin takes any value or weight that does not fit."""
    table = np.zeros(extent((room + 1) * (1 + _LIMBS)), np.int64)
    for i in elements(0, len(x), "trusted"):
        value, bits = int(x[i]), int(float_bits(np.float64(weights[i])))
        size = bits & 2**63 - 1
        place = where(size == 0, 0, (size >> _MANTISSA_BITS) - _BIAS - _MANTISSA_BITS - _LOWEST_BIT)
        fits = (value >= 0) & (value < room) & (place >= 0) & (place + _MANTISSA_BITS < _LIMB * _LIMBS)
        first, place = extent(where(fits, value, room) * (1 + _LIMBS)), bounded(where(fits, place, 0), 0, 255)
        mantissa = where(size == 0, 0, size & 2**_MANTISSA_BITS - 1 | 2**_MANTISSA_BITS)
        low = (mantissa & 2**_LIMB - 1) << place % _LIMB
        high = (mantissa >> _LIMB << place % _LIMB) + (low >> _LIMB)
        tally(table, first, 1)
        for k, limb in ((0, low & 2**_LIMB - 1), (1, high & 2**_LIMB - 1), (2, high >> _LIMB)):
            at = first + 1 + min(place // _LIMB + k, _LIMBS - 1)  # A limb beyond the last is zero.
            tally(table, extent(at), where(bits == size, limb, -limb))
    sums, bins = uninitialised(room + 1, np.float64), 0
    for _ in one_launch(len(x)):
        for number in prange(len(sums)):
            first = extent(number * (1 + _LIMBS))
            sums[number] = _rounded(table[first + 1 :])
            bins = max(bins, where(table[first] != 0, number + 1, 0))
    return sums[:room], bins


def _rounded(limbs: Any) -> Any:
    """Each limb is first brought near zero, so that no large ones cancel."""
    total, carry = 0.0, 0
    for k in tuple(range(_LIMBS)):
        limb = bounded(limbs[k], -(2**62), 2**62) + carry
        carry = limb + 2 ** (_LIMB - 1) >> _LIMB if k < _LIMBS - 1 else 0
        total += float(limb - (carry << _LIMB)) * 2.0 ** (_LOWEST_BIT + _LIMB * k)
    return total
