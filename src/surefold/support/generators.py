"""The state of NumPy's and Python's random generators, as arrays that compiled code changes in place."""

import ctypes
import functools
import operator
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from surefold.support.system import at_fork

MT_WORDS = 624
PCG_MULTIPLIER = 0x2360ED051FC65DA4_4385DF649FCCF645
# Byte offsets in a RandomState, after the object's header: the normal number that it keeps for later.
_HAS_SPARE, _SPARE = 64, 72
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.own: dict[str, Any] = {}  # By `whose`.
        self.held: tuple[ExitStack, Sequence[tuple[Any, str]]] | None = None  # By its latest call.


_per_thread = _PerThread()
at_fork(after_in_child=lambda: _per_thread.own.clear())


def is_generator(thing: Any) -> bool:
    module = sys.modules.get("numpy.random")  # NumPy imports it on first use.
    return module is not None and type(thing) in (module.Generator, module.RandomState)


def module_of(function: Any) -> str | None:
    """ "numpy.random" or "random", if it is one of that module's functions."""
    if type(function).__name__ in ("method", "builtin_function_or_method", "cython_function_or_method"):
        for name in ("numpy.random", "random"):
            if getattr(sys.modules.get(name), getattr(function, "__name__", ""), None) is function:
                return name
    return None


def generator_of(holder: Any, whose: str) -> Any:
    """The holder itself; or the generator behind a module's functions; or one that this thread owns."""
    if whose == "own":
        return holder
    if whose == "numpy.random":
        return np.random.mtrand._rand
    if whose == "random":
        return _stand_in()
    if whose not in _per_thread.own:
        _per_thread.own[whose] = np.random.default_rng() if whose == "entropy" else np.random.RandomState()
    return _per_thread.own[whose]


def lend_own() -> Callable[[], None]:
    """A function that makes another thread draw from the generators that this one owns."""
    return functools.partial(setattr, _per_thread, "own", _per_thread.own)


@functools.cache
def _stand_in() -> Any:
    """Holds the state of Python's `random` during a call. Both are Mersenne Twisters."""
    return np.random.RandomState()


class Holding:
    """Holds a bit generator's lock until it is dropped, as the native dispatcher does when a call ends."""

    __slots__ = ("_bits", "_release")
    __del__ = property(operator.attrgetter("_release"))  # It runs no bytecode, so no signal can skip it.

    def __init__(self, bits: Any = None) -> None:
        self._bits, self._release = bits, tuple
        if bits is not None:
            bits.lock.acquire()
            self._release = bits.lock.release


_NOT_HOLDING = Holding()


def can_hold_natively(uses: Collection[tuple[int, str]]) -> bool:
    """Whether the locks may be taken in any order, and no state has to be moved."""
    whose = [each for _, each in uses]
    return "random" not in whose and whose.count("own") + whose.count("numpy.random") <= 1


def finder(key: str) -> Callable[[Any], Any]:
    """`part`, for the native dispatcher. Finding the lock takes it."""
    whose, _, name = key.partition("/")

    def find(holder: Any) -> Any:
        generator = holder if whose == "own" else generator_of(holder, whose)
        bits = generator._bit_generator
        return Holding(bits) if name == "lock" else _parts(generator, bits).get(name)

    return find


def part(holder: Any, key: str) -> Any:
    """`key` is whose generator it is, a slash, and which part. None if the generator has no such part."""
    whose, _, name = key.partition("/")
    generator = generator_of(holder, whose)
    return _parts(generator, generator._bit_generator).get(name)


def _array_at(address: int, kind: Any, count: int) -> Any:
    return np.frombuffer((kind * count).from_address(address), kind)


@functools.lru_cache(maxsize=16)
def _parts(generator: Any, bits: Any) -> dict[str, Any]:
    _check_layouts()
    return _unchecked_parts(generator, bits)


def _handle(bits: Any) -> Any:
    return _array_at(_capsule_pointer(bits.capsule, b"BitGenerator"), ctypes.c_uint64, 5)


def _pcg_words(bits: Any) -> Any:
    return _array_at(ctypes.c_uint64.from_address(int(_handle(bits)[0])).value, ctypes.c_uint64, 4)


@functools.cache
def _has_low_words_first() -> bool:
    """Not if NumPy's compiler has no integers of 128 bits, as on Windows. Then NumPy makes every word."""
    bits: Any = np.random.PCG64(1)
    return bool(int(_pcg_words(bits)[0]) == bits.state["state"]["state"] % 2**64)


def _unchecked_parts(generator: Any, bits: Any) -> dict[str, Any]:
    handle = _handle(bits)
    state = int(handle[0])
    found: dict[str, Any] = {"kind": "other", "handle": handle, "lock": _NOT_HOLDING}
    if type(bits) is np.random.PCG64 and _has_low_words_first():  # Its state, increment and unused half word.
        found["kind"] = "PCG64"
        found["words"] = _pcg_words(bits)
        found["rest"] = _array_at(state + 8, ctypes.c_uint32, 2)
        found["layers"] = _ziggurats()
    elif type(bits) is np.random.MT19937:  # Its words, and the position of the next.
        found["kind"] = "MT19937"
        found["words"] = _array_at(state, ctypes.c_uint32, MT_WORDS)
        found["rest"] = _array_at(state + 4 * MT_WORDS, ctypes.c_uint32, 1)
    if type(generator) is np.random.RandomState:
        start = id(generator) + object.__basicsize__
        found["has_spare"] = _array_at(start + _HAS_SPARE, ctypes.c_int32, 1)
        found["spare"] = _array_at(start + _SPARE, ctypes.c_double, 1)
    return found


@functools.cache
def _check_layouts() -> None:
    """Reads sample generators as compiled code will, so that an unknown layout is refused, not misread."""
    legacy, modern = np.random.RandomState(1), np.random.default_rng(1)
    legacy.standard_normal()
    modern.integers(9)
    twister, pcg = (_unchecked_parts(each, each._bit_generator) for each in (legacy, modern))  # type: ignore[union-attr]
    found = [*twister["words"], *twister["rest"], *twister["has_spare"], *twister["spare"]]
    _, words, *rest = legacy.get_state()
    expected = [*words, *rest]
    if pcg["kind"] == "PCG64":
        state = modern.bit_generator.state
        halves = [whole >> shift & 2**64 - 1 for whole in state["state"].values() for shift in (0, 64)]
        found += [*pcg["words"].tolist(), *pcg["rest"]]
        expected += [*halves, 1, state["uinteger"]]
    if found != expected:
        raise RuntimeError("Surefold does not know how this NumPy lays out its random generators")


@functools.cache
def _ziggurats() -> Any:
    """For normal and then exponential numbers: each layer's scale, and a size below which NumPy accepts.

    NumPy does not export its tables, so each scale is what it makes of a word whose magnitude is one.
    """
    generator = np.random.Generator(np.random.PCG64(0))
    inverse = pow(PCG_MULTIPLIER, -1, 2**128)

    def made_of(word: int, draw: Any) -> float:
        # The second word is small, so that the one layer that always asks for it accepts too.
        increment = -word * PCG_MULTIPLIER % 2**128
        state = {"state": (word - increment) * inverse % 2**128, "inc": increment}
        generator.bit_generator.state = {**generator.bit_generator.state, "state": state}
        return float(draw())

    tables = []
    for draw, shift, bits in ((generator.standard_normal, 0, 52), (generator.standard_exponential, 3, 53)):
        scales = np.array([made_of(layer << shift | 1 << (11 if shift else 9), draw) for layer in range(256)])
        inner = np.roll(scales, 1) / scales  # The share of a layer that lies under the one above it.
        inner[1] = 0.0
        tables.append(np.stack([scales, inner * 2.0**bits * (1 - 2.0**-20)], axis=1))
    return np.concatenate(tables)


def c_functions(code: bytes) -> dict[str, int]:
    """The addresses of NumPy's C distributions that an object file names."""
    if not (names := {name.decode() for name in re.findall(rb"random_\w+(?=\0)", code)}):
        return {}
    library = ctypes.CDLL(np.random._generator.__file__)
    found = {name: getattr(library, name) for name in names if hasattr(library, name)}
    return {name: ctypes.cast(function, ctypes.c_void_p).value or 0 for name, function in found.items()}


@functools.cache
def fuses() -> bool:
    """Whether NumPy was built to round `a * b + c` once, as compilers for Arm64 do."""
    drawn = np.random.RandomState(0).uniform(0.1, 0.8, 64)
    return bool((drawn != 0.1 + (0.8 - 0.1) * np.random.RandomState(0).random_sample(64)).any())


@contextmanager
def held(uses: Sequence[tuple[Any, str]]) -> Iterator[None]:
    """Holds the lock of each generator, named as for `part`. One order serves all calls, so none deadlock."""
    outer = _per_thread.held
    try:
        with ExitStack() as ends:
            _per_thread.held = ends, uses
            _take(ends, uses)
            yield
    finally:
        _per_thread.held = outer


def _take(ends: ExitStack, uses: Sequence[tuple[Any, str]]) -> None:
    locks = {id(lock): lock for lock in (generator_of(*use)._bit_generator.lock for use in uses)}
    for key in sorted(locks):
        ends.enter_context(locks[key])
    ends.enter_context(standing_in(any(whose == "random" for _, whose in uses)))


@contextmanager
def let_go() -> Iterator[None]:
    """Others may draw while this thread's call waits. After an exception, it must draw no more."""
    ends, uses = _per_thread.held or (ExitStack(), ())
    ends.close()
    yield
    _take(ends, uses)


@contextmanager
def standing_in(is_needed: bool) -> Iterator[None]:
    """Moves the state of Python's `random` into its stand-in, and back."""
    if not is_needed:
        yield
        return
    import random

    version, state, spare = random.getstate()
    words, rest, has_spare, held = (
        part(None, f"random/{n}") for n in ("words", "rest", "has_spare", "spare")
    )
    words[:], rest[0], has_spare[0], held[0] = state[:-1], state[-1], spare is not None, spare or 0.0
    try:
        yield
    finally:
        random.setstate((version, (*words.tolist(), int(rest[0])), float(held[0]) if has_spare[0] else None))
