"""The subset of Python in which the native runtime is written. `translator` turns it into LLVM.

Every value is a signed 64-bit word. `p[i]` is the word at `p + 8 * i`. `p.name` is the field of that name
in whichever `Record` declares it, so field names are unique. A function's name is its address, and calling
any other value calls that address. `c.name(...)` calls C or CPython. Module-level integers are constants.
Statements are assignments, `if`, `while`, `for` over a rising `range`, `break`, `continue` and `return`.
`//` and `%` are for values that are not negative, and `and`, `or` and `not` give 0 or 1.
A function that returns nothing gives 0. Of an `if` on a constant, only the branch that runs is translated.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar

from surefold.support.abi import WORD

Word: TypeAlias = Any
F = TypeVar("F", bound=Callable[..., Any])

CACHE_LINE = 128


class Field(NamedTuple):
    offset: int
    bits: int


FIELDS: dict[str, Field] = {}


def field(*, size: int = WORD, at: int | None = None, aligned: int = 1) -> Word:
    """A field of `size` bytes, placed `at` an offset or after the one before. Small ones are signed."""
    return size, at, aligned


class Record:
    """A layout in memory. Its annotated names are its fields: consecutive words, unless `field` says more."""

    SIZE: int
    NAMES: tuple[str, ...]

    def __init_subclass__(cls, start: int = 0) -> None:
        cls.NAMES = tuple(cls.__annotations__)
        for name in cls.NAMES:
            size, at, aligned = vars(cls).get(name) or field()
            start = (start + -start % aligned) if at is None else at
            placed = Field(start, 8 * min(size, WORD))
            known = FIELDS.setdefault(name, placed)  # It is there already if Ctrl-C broke off an import.
            assert known == placed, f"two records have a field called {name}"
            start += size
        cls.SIZE = start

    @classmethod
    def words(cls, **values: int) -> list[int]:
        """The contents of a record that is made of words alone. Fields that are not given are zero."""
        contents = [values.pop(name, 0) for name in cls.NAMES]
        assert not values, f"{cls.__name__} has no {list(values)}"
        return contents


class Static(NamedTuple):
    name: str
    size: int


def static(name: str, size: int) -> Word:
    """The address of zeroed memory that lasts as long as the process, and starts a cache line."""
    return Static(name, size)


def inline(function: F) -> F:
    vars(function)["attributes"] = "alwaysinline"
    return function


def unhurried(function: F) -> F:
    """Not optimised, which halves its share of a cold start. For code that is rare, or that waits."""
    vars(function)["attributes"] = "noinline optnone"
    return function


class Intrinsic(NamedTuple):
    name: str


def _intrinsic(name: str) -> Word:
    return Intrinsic(name)


c = _intrinsic("c")
on_windows = _intrinsic("on_windows")  # A constant, for an `if` to test.
stack = _intrinsic("stack")  # (bytes): memory that lasts until the function returns.
int32 = _intrinsic("int32")  # (word): the C `int` in its low half.
double = _intrinsic("double")  # (bits): passes them to C as a `double`.
widen = _intrinsic("widen")  # (bits of a float32 in the low half): the bits of that double.
narrow = _intrinsic("narrow")  # The reverse.
leading_zeros = _intrinsic("leading_zeros")
prefetch = _intrinsic("prefetch")  # (address, 1 if it will be written). Any address is harmless.
relax = _intrinsic("relax")  # A pause in a spin.
float_mode = _intrinsic("float_mode")  # Zero if the thread rounds and keeps subnormals as IEEE 754 asks.
set_float_mode = _intrinsic("set_float_mode")

# The first argument of these is a place: a field or a subscript. Atomics are sequentially consistent.
address = _intrinsic("address")
atomic_load = _intrinsic("atomic_load")
atomic_store = _intrinsic("atomic_store")
atomic_add = _intrinsic("atomic_add")  # Gives the old value.
atomic_replace = _intrinsic("atomic_replace")  # (place, old, new): whether it held `old`.
