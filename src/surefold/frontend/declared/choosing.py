"""How Numba chooses among signatures, and among the loops of a ufunc."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from surefold.inputs.conversion import DTYPES
from surefold.library.ufuncs.plans import suits
from surefold.support.declarations import Signature, Type


class Cost(NamedTuple):
    """Counts of conversions. The lowest wins."""

    unsafe: int = 0
    safe: int = 0
    promotions: int = 0


def number(dtype: str) -> Type:
    return Type("number", dtype)


def cheapest(cases: Sequence[Sequence[Type]], given: Sequence[Type]) -> list[int]:
    """The positions of the cases that suit these arguments best."""
    costs = {k: cost for k, case in enumerate(cases) if (cost := _total(given, case)) is not None}
    return [k for k, cost in costs.items() if cost == min(costs.values())]


@functools.cache
def resolved(cases: tuple[tuple[str, ...], ...], *given: str) -> tuple[str, ...] | None:
    """The first of the cheapest cases, where all are numbers."""
    found = cheapest([tuple(map(number, case)) for case in cases], tuple(map(number, given)))
    return cases[found[0]] if found else None


def _total(given: Sequence[Type], wanted: Sequence[Type]) -> Cost | None:
    costs = [cost for cost in map(conversion_cost, given, wanted) if cost is not None]
    is_possible = len(costs) == len(given) == len(wanted)
    return Cost(*map(sum, zip(*costs, strict=True))) if is_possible else None


def conversion_cost(given: Type, wanted: Type) -> Cost | None:
    """None if there is no such conversion."""
    if "optional" in (given.kind, wanted.kind):
        inner = (kind.items[0] if kind.kind == "optional" else kind for kind in (given, wanted))
        cost = Cost() if given.kind == "none" else conversion_cost(*inner)
        if cost is None or given.kind == wanted.kind:
            return cost
        return max(cost, Cost(safe=1) if wanted.kind == "optional" else Cost(unsafe=1))
    if given.kind != wanted.kind or given.kind == "unknown":
        return None
    if given.kind == "tuple":
        costs = list(map(conversion_cost, given.items, wanted.items))
        is_possible = len(given.items) == len(wanted.items) and None not in costs
        return max(filter(None, costs), default=Cost()) if is_possible else None
    if given.kind in ("list", "set", "dict"):
        return Cost() if all(map(_holds, given.items, wanted.items)) else None
    if given.kind == "array":
        is_either = given.rank < 2 and given.layout != "A"
        if given[:3] != wanted[:3] or (wanted.layout not in ("A", given.layout) and not is_either):
            return None
        return Cost(safe=given.layout != wanted.layout)
    return Cost() if given.dtype == wanted.dtype else _between_numbers(given.dtype, wanted.dtype)


def _holds(given: Type, wanted: Type) -> bool:
    """The items of a container are never converted, and no value depends on their layout."""
    return given[:3] == wanted[:3] and all(map(_holds, given.items, wanted.items))


def _between_numbers(given: str, wanted: str) -> Cost | None:
    if given.startswith("complex") and not wanted.startswith("complex"):
        return None
    # Numba's chain of rules leads from uint16 to floats through int32.
    if not np.can_cast("int32" if given == "uint16" and wanted[0] in "fc" else given, wanted):
        return Cost(unsafe=1)
    return Cost(promotions=1) if given[0] == wanted[0] else Cost(safe=1)


@functools.cache
def loops_of(ufunc: np.ufunc) -> tuple[Signature, ...]:
    found = []
    for loop in ufunc.types:
        dtypes = [np.dtype(letter) for letter in loop.replace("->", "")]
        if all(dtype in DTYPES for dtype in dtypes):
            *parameters, result = (number(DTYPES[dtype]) for dtype in dtypes)
            found.append(Signature(tuple(parameters), result))
    return tuple(found)


def first_loop(loops: Sequence[Signature], given: Sequence[str], lenient: Sequence[bool]) -> Signature | None:
    """The first that takes these dtypes safely."""
    for loop in loops:
        wanted = [parameter.dtype for parameter in loop.parameters]
        if len(wanted) == len(given) and all(map(suits, given, wanted, lenient)):
            return loop
    return None


def numbas_loop(loops: Sequence[Signature], given: Sequence[str]) -> Signature | None:
    """In compiled code, an integer beside a float takes that float's width."""
    is_mixed = any(dtype[0] in "fc" for dtype in given)
    return first_loop(
        loops, ["int8" if is_mixed and d[0] in "iu" else d for d in given], [False] * len(given)
    )
