"""Words, fractions and bounded integers from a source."""

from typing import Any

import numpy as np

from surefold.library.intrinsics import bounded, float_bits, fma, from_bits
from surefold.library.numbers import random as counted
from surefold.support.generators import MT_WORDS, PCG_MULTIPLIER

LOW_32, LOW_64 = 2**32 - 1, 2**64 - 1
_TIMES_HIGH, _TIMES_LOW = divmod(PCG_MULTIPLIER, 2**64)
_UNIT_53 = 2.0**-53


def in_numpy(name: str, dtype: Any, source: Any, *args: Any) -> Any:
    """What one of NumPy's C functions returns for the source's `bitgen_t`, and numbers or arrays."""
    raise NotImplementedError


def in_libm(name: str, *args: Any) -> Any:
    """A function of the system's C library, which NumPy's draws use. Ours may differ in the last bit."""
    raise NotImplementedError


def tick(stream: Any, step: int = 1) -> Any:
    """How many numbers a stream has given so far. It then counts `step` more."""
    stream.count += step
    return stream.count - step


def stored(array: Any) -> Any:
    """A copy that is made now. The library's own variables may hold unevaluated arrays."""
    out = np.empty(array.shape, array.dtype)
    out[...] = array
    return out


def log(source: Any, x: Any) -> Any:
    return np.log(x) if source.kind == "stream" else in_libm("log", x)


def exp(source: Any, x: Any) -> Any:
    return np.exp(x) if source.kind == "stream" else in_libm("exp", x)


def power(source: Any, x: Any, y: Any) -> Any:
    return np.power(x, y) if source.kind == "stream" else in_libm("pow", x, y)


def mul_add(source: Any, a: Any, b: Any, c: Any) -> Any:
    return fma(a, b, c) if source.fuses else a * b + c


def stepped(words: Any) -> tuple[Any, Any]:
    """The low and high words of a PCG64's next state."""
    low, high = int(words[0]), int(words[1])
    new_low = (low * _TIMES_LOW + int(words[2])) & LOW_64
    carried = (low * _TIMES_LOW >> 64) + low * _TIMES_HIGH + int(words[3]) + (new_low < words[2])
    return new_low, int((high * _TIMES_LOW + carried) & LOW_64)


def _output(low: Any, high: Any) -> Any:
    mixed, turn = low ^ high, high >> 58
    return (mixed >> turn | mixed << (-turn & 63)) & LOW_64


def _refill(source: Any) -> None:
    """Has NumPy renew a twister's words, which it does when it is asked for one and has none."""
    if source.rest[0] >= MT_WORDS:
        source.rest[0] = MT_WORDS
        in_numpy("random_positive_int32", np.int64, source)
        source.rest[0] = 0


def _tempered(word: Any) -> Any:
    word = int(word)
    word ^= word >> 11
    word ^= word << 7 & 0x9D2C5680
    word ^= word << 15 & 0xEFC60000
    return word ^ word >> 18


def next_32(source: Any) -> Any:
    if source.kind == "stream":
        return next_64(source) >> 32
    if source.kind == "MT19937":
        _refill(source)
        at = bounded(source.rest[0], 0, MT_WORDS - 1)
        source.rest[0] = at + 1
        return _tempered(source.words[at])
    if source.kind == "other":
        return int(in_numpy("random_bounded_uint64", np.uint64, source, 0, LOW_32, 0, 0)) & LOW_32
    if source.rest[0]:
        source.rest[0] = 0
        return int(source.rest[1])
    word = next_64(source)
    source.rest[0], source.rest[1] = 1, word >> 32
    return word & LOW_32


def _two_words(source: Any) -> tuple[Any, Any]:
    at = int(source.rest[0])
    if at < MT_WORDS - 1:
        source.rest[0] = at + 2
        return _tempered(source.words[at]), _tempered(source.words[at + 1])
    first = next_32(source)
    return first, next_32(source)


def next_64(source: Any) -> Any:
    if source.kind == "stream":
        high, low = counted.halves(source.key, source.index, tick(source))
        return high << 32 | low
    if source.kind == "MT19937":
        high, low = _two_words(source)
        return high << 32 | low
    if source.kind == "other":
        return int(in_numpy("random_bounded_uint64", np.uint64, source, 0, LOW_64, 0, 0))
    low, high = stepped(source.words)
    source.words[0], source.words[1] = low, high
    return _output(low, high)


def fraction(source: Any) -> Any:
    """A multiple of 2**-53 in [0, 1)."""
    if source.kind == "other":
        return in_numpy("random_standard_uniform", np.float64, source)
    if source.kind == "MT19937":
        high, low = _two_words(source)
        return np.float64(high >> 5 << 26 | low >> 6) * _UNIT_53
    return np.float64(next_64(source) >> 11) * _UNIT_53


def ziggurat(source: Any, is_normal: bool) -> Any:
    """A Generator's normal or exponential number. NumPy redoes the few words that are not plainly kept."""
    if source.kind == "PCG64":
        low, high = stepped(source.words)
        word = _output(low, high)
        layer = word & 255 if is_normal else 256 + (word >> 3 & 255)
        size = float(word >> 9 & 2**52 - 1 if is_normal else word >> 11)
        if size < source.layers[layer, 1]:
            source.words[0], source.words[1] = low, high
            value = size * source.layers[layer, 0]
            return from_bits(float_bits(value) | (word & 256) << 55, np.float64) if is_normal else value
    name = "random_standard_normal" if is_normal else "random_standard_exponential"
    return in_numpy(name, np.float64, source)


def all_ones(most: Any) -> Any:
    """The least 2**k - 1 that is no less."""
    for shift in (1, 2, 4, 8, 16, 32):
        most |= most >> shift
    return most


def masked(source: Any, most: Any) -> Any:
    """An integer from 0 to `most`, by rejecting the words whose low bits are more."""
    if source.kind == "stream":
        return up_to(source, most)
    mask, found = all_ones(most), 0
    while most:
        found = (next_32(source) if most <= LOW_32 else next_64(source)) & mask
        if found <= most:
            break
    return found


def up_to(source: Any, most: Any) -> Any:
    """An integer from 0 to `most`, as the source's own `integers` or `randint` draws it."""
    if source.kind == "stream":
        return counted.offset((most + 1) & LOW_64, source.key, source.index, tick(source))
    if source.style != "Generator":
        return masked(source, most)
    if most > LOW_32:
        return int(in_numpy("random_bounded_uint64", np.uint64, source, 0, most, 0, 0))
    count, product = (most & LOW_32) + 1, 0
    while most:  # Lemire's method.
        product = next_32(source) * count & LOW_64
        if product & LOW_32 >= count or product & LOW_32 >= 2**32 % count:
            break
    return product >> 32


def take_key(source: Any) -> tuple[Any, Any]:
    """The key of a prange's streams, and what `put_back` needs if no iteration draws."""
    if source.kind == "stream":
        return next_64(source), None
    if source.kind == "PCG64":
        before = source.words[0], source.words[1]
        return next_64(source), before
    _refill(source)
    at = bounded(source.rest[0], 0, MT_WORDS - 1)
    source.rest[0] = at + 1
    return int(source.words[at]) << 32 | int(source.words[at - 1 if at else MT_WORDS - 1]), at


def put_back(source: Any, before: Any, was_used: Any) -> None:
    if not was_used:
        if source.kind == "stream":
            tick(source, -1)
        elif source.kind == "PCG64":
            source.words[0], source.words[1] = before
        else:
            source.rest[0] = before
