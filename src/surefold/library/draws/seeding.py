"""A generator's first state, from an integer."""

from typing import Any

import numpy as np

from surefold.library.draws.bits import LOW_32, LOW_64, stepped, stored
from surefold.support.generators import MT_WORDS

# The multipliers of a SeedSequence's two hashes, at each step.
_POOLING = tuple(0x43B0D7E5 * 0x931E8875**k & LOW_32 for k in range(17))
_DRAWING = tuple(0x8B51F9DD * 0x58F38DED**k & LOW_32 for k in range(9))


def address_of(array: Any) -> int:
    raise NotImplementedError


def _integer(seed: Any) -> Any:
    if not isinstance(seed, (int, np.integer)):
        raise TypeError("in a kernel, a seed is one integer: seed the generator outside, and pass it in")
    return int(seed)


def _hashed(value: Any, multipliers: Any, step: int) -> Any:
    value = (value ^ multipliers[step]) * multipliers[step + 1] & LOW_32
    return value ^ value >> 16


def new_pcg(seed: Any, model: Any) -> tuple[Any, Any, Any]:
    """The `handle`, `words` and `rest` of `default_rng(seed)`. `model` is another PCG64's handle."""
    seed = _integer(seed)
    if seed < 0:
        raise ValueError("expected non-negative integer")
    if seed >> 128:
        raise OverflowError("in a kernel, a seed has at most 128 bits: make the generator outside")
    pool = np.empty(4, np.uint32)
    for k in (0, 1, 2, 3):
        pool[k] = _hashed(seed >> 32 * k & LOW_32, _POOLING, k)
    step = 4
    for giver in range(4):
        for taker in range(4):
            if giver != taker:
                mixed = (
                    0xCA01F9DD * int(pool[taker]) - 0x4973F715 * _hashed(int(pool[giver]), _POOLING, step)
                ) & LOW_32
                pool[taker] = mixed ^ mixed >> 16
                step += 1

    def drawn(k: int) -> Any:
        return _hashed(int(pool[k % 4]), _DRAWING, k) | _hashed(int(pool[(k + 1) % 4]), _DRAWING, k + 1) << 32

    words, state, handle = np.empty(4, np.uint64), np.zeros(4, np.uint32), stored(model)
    words[2], words[3] = (drawn(6) << 1 | 1) & LOW_64, (drawn(4) << 1 | drawn(6) >> 63) & LOW_64
    words[0] = (int(words[2]) + drawn(2)) & LOW_64
    words[1] = (int(words[3]) + drawn(0) + (words[0] < words[2])) & LOW_64
    words[0], words[1] = stepped(words)
    state[0], state[1] = address_of(words) & LOW_32, address_of(words) >> 32
    handle[0] = address_of(state)
    return handle, words, state[2:]


def _twister(source: Any, seed: Any) -> None:
    for k in range(MT_WORDS):
        source.words[k] = seed
        seed = (1812433253 * (seed ^ seed >> 30) + k + 1) & LOW_32
    source.rest[0], source.has_spare[0], source.spare[0] = MT_WORDS, 0, 0.0


def legacy(source: Any, seed: Any) -> None:
    seed = _integer(seed)
    if source.style != "Numba" and not 0 <= seed <= LOW_32:
        raise ValueError("Seed must be between 0 and 2**32 - 1")
    _twister(source, seed & LOW_32)


def standard(source: Any, a: Any) -> None:
    """As Python's `random.seed`, which mixes in each 32-bit word of the seed."""
    if source.style == "Numba":
        return legacy(source, a)
    seed, words, at = abs(_integer(a)), source.words, 1
    if seed >> 64:
        raise OverflowError("in a kernel, this seed has at most 64 bits: seed it outside")
    _twister(source, 19650218)
    for k in range(2 * MT_WORDS - 1):
        earlier = int(words[at - 1]) ^ int(words[at - 1]) >> 30
        if k < MT_WORDS:
            which = k & 1 if seed > LOW_32 else 0
            words[at] = ((int(words[at]) ^ earlier * 1664525) + (seed >> 32 * which) + which) & LOW_32
        else:
            words[at] = ((int(words[at]) ^ earlier * 1566083941) - at) & LOW_32
        at += 1
        if at == MT_WORDS:
            words[0], at = words[MT_WORDS - 1], 1
    words[0] = 2**31
    return None
