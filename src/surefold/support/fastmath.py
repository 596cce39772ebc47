"""Which of the rules of `fastmath` a function has asked for."""

from collections.abc import Collection
from types import FunctionType
from typing import Any, NamedTuple

_ATTRIBUTE = "__surefold_fastmath__"


class Rules(NamedTuple):
    fuses: bool = False  # A product is not rounded before it is added.
    regroups: bool = False  # A sum in a `range` loop is grouped as one in a `prange` is.
    inverts: bool = False  # A division by an invariant is a multiplication.

    def __bool__(self) -> bool:
        return any(self)


EXACT, FAST = Rules(), Rules(True, True, True)


def rules_named(option: Any) -> Rules:
    """For Numba's `fastmath=`, which is a bool or some of LLVM's flags."""
    option = getattr(option, "flags", option)
    if isinstance(option, dict):
        option = {flag for flag, is_set in option.items() if is_set}
    if not isinstance(option, Collection):
        return FAST if option else EXACT
    return FAST if "fast" in option else Rules(*(flag in option for flag in ("contract", "reassoc", "arcp")))


def mark_as_fast(copy: FunctionType, original: FunctionType) -> FunctionType:
    """The copy must have a code object of its own, by which guards tell the two apart."""
    vars(copy)[_ATTRIBUTE] = copy.__code__, original
    return copy


def unmarked(function: Any) -> Any:
    """The function that a marked one is a copy of; anything else as it is."""
    code, original = (
        vars(function).get(_ATTRIBUTE, (None, None)) if type(function) is FunctionType else (0, 0)
    )
    return original if original and code == function.__code__ else function  # `wraps` copies attributes.
