"""The fixed groupings of float sums, written out plainly."""

import copy
import functools
import itertools
import math
import operator
import struct
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from surefold.oracle.scalars import (
    FLOAT64,
    NUMBERS,
    PYTHON_NUMBERS,
    TYPES,
    Function,
    as_type,
    common_type,
    double,
    raw,
    rounder,
    stored_dtype,
)

_LANES = 16
_LEAF = 256
_GROUP = 8
_BLOCK = 4096
_per_thread = threading.local()
_CHAIN = 512
_SLAB = 32  # Chains.


def in_order(values: Sequence[Any]) -> Any:
    return functools.reduce(operator.add, values)


def tree_sum(values: Sequence[Any]) -> Any:
    """Of one or more floats of one type."""
    body = len(values) - len(values) % _LANES
    level = [_leaf_sum(values[start : min(start + _LEAF, body)]) for start in range(0, body, _LEAF)]
    while len(level) > 1:
        level = [in_order(level[at : at + 2]) for at in range(0, len(level), 2)]
    tail = values[body:]
    return in_order([*level, in_order(tail)] if tail else level)


def _leaf_sum(values: Sequence[Any]) -> Any:
    lanes = [in_order(values[lane::_LANES]) for lane in range(_LANES)]
    while (half := len(lanes) // 2) > 0:
        lanes = [lanes[lane] + lanes[lane + half] for lane in range(half)]
    return lanes[0]


def fused(a: float, b: float, c: float, rounded: Function) -> float:
    """`a * b + c`, rounded once by `single` or `double`."""
    if not (a and b and math.isfinite(a) and math.isfinite(b)):
        return float(rounded(a * b + c))
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    nearest = double(exact)
    if rounded is not double and nearest != exact and not struct.pack("<d", nearest)[0] % 2:
        # Rounding to odd first keeps the second rounding correct.
        nearest = math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
    return float(rounded(nearest))


def product_sum(row: Sequence[Any], column: Sequence[Any], kind: type) -> Any:
    """An element of a product of float matrices."""
    rounded = rounder(stored_dtype(kind))
    pairs = [(rounded(raw(a)), rounded(raw(b))) for a, b in zip(row, column, strict=True)]
    chains = [
        kind(
            functools.reduce(
                lambda total, pair: fused(pair[0], pair[1], total, rounded), pairs[at : at + _CHAIN], 0.0
            )
        )
        for at in range(0, max(1, len(pairs)), _CHAIN)
    ]
    return in_order([in_order(chains[at : at + _SLAB]) for at in range(0, len(chains), _SLAB)])


def generated_sum(terms: Iterable[Any]) -> Any:
    """A term of None was filtered out, but keeps its position. None if all were."""
    listed = list(terms)
    present = [term for term in listed if term is not None]
    if not present:
        return None
    kind = common_type(*set(map(type, present))) if isinstance(present[0], NUMBERS) else int
    if stored_dtype(kind).kind not in "fc":
        return in_order([0, *present])
    return tree_sum([_nothing(kind) if term is None else as_type(term, kind) for term in listed])


def _nothing(kind: type) -> Any:
    """The zero that changes no sum, not even the sign of another zero."""
    return as_type(complex(-0.0, -0.0) if stored_dtype(kind).kind == "c" else -0.0, kind)


def running_sums(values: Sequence[Any]) -> list[Any]:
    """Of floats of one type. Adding -0.0 changes nothing, so the first group and block add no carry."""
    sums: list[Any] = []
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        within: list[Any] = []
        for at in range(0, len(block), _GROUP):
            within += _carried(within, _sklansky(block[at : at + _GROUP], _GROUP))
        sums += _carried(sums, within)
    return sums


def slabs(items: Sequence[Any], bins: int) -> list[Sequence[Any]]:
    """The stretches whose weights `bincount` adds up apart."""
    count = max(1, min(32, len(items) // max(12_000, 4 * bins)))
    size = max(1, -(-len(items) // count))
    return [items[start : start + size] for start in range(0, len(items), size)]


def _sklansky(values: Sequence[Any], width: int) -> list[Any]:
    if len(values) <= 1:
        return list(values)
    half = width // 2
    first = _sklansky(values[:half], half)
    return first + _carried(first, _sklansky(values[half:], half))


def _carried(before: list[Any], prefixes: list[Any]) -> list[Any]:
    return [before[-1] + prefix for prefix in prefixes] if before else prefixes


@dataclass
class Product:
    """Under `fastmath`, a product of floats on its way to a sum, which uses its factors."""

    value: Any
    first: Any
    second: Any

    def __neg__(self) -> "Product":
        return Product(-self.value, -self.first, self.second)


def _value(term: Any) -> Any:
    return term.value if type(term) is Product else term


def _plus(total: Any, term: Any) -> Any:
    """In the type of the total."""
    kind, dtype = type(total), stored_dtype(type(total))
    if type(term) is not Product or dtype.kind == "c":
        return total + as_type(_value(term), kind)
    if dtype.itemsize < stored_dtype(type(term.first)).itemsize:
        return total + as_type(term.value, kind)
    return kind(fused(raw(term.first), raw(term.second), raw(total), rounder(dtype)))


class Accumulator:
    """Stands in for a variable that the iterations of a `prange` only add to."""

    __array_ufunc__ = None

    def __init__(self, start: Any) -> None:
        self.start = start
        self.iterations: list[list[Any]] = []
        self.finish: Callable[[Any], Any] = lambda total: total  # A wrapping block reduces an integer.

    def __add__(self, term: Any) -> Any:
        if not isinstance(_value(term), NUMBERS):  # An array, so the variable is no longer a number.
            return self.total() + term
        self.iterations[-1].append(term)
        return self

    __radd__ = __add__

    def __sub__(self, term: Any) -> Any:
        return self.__add__(-term) if isinstance(_value(term), NUMBERS) else self.total() - term

    def __repr__(self) -> str:
        return repr(self._so_far())

    def __str__(self) -> str:
        return str(self._so_far())

    def __format__(self, spec: str) -> str:
        return format(self._so_far(), spec)

    def _so_far(self) -> Any:
        """For a debugger. `total` would add a term to an outer loop's accumulator."""
        alone = copy.copy(self)
        alone.start = self.start._so_far() if isinstance(self.start, Accumulator) else self.start
        return alone.total()

    def total(self) -> Any:
        terms = list(map(_value, itertools.chain.from_iterable(self.iterations)))
        start = self._first_start()
        kind = common_type(type(start), *set(map(type, terms)))
        if stored_dtype(kind).kind not in "fc" or not terms:
            return self.finish(in_order([self.start, *terms]))
        if type(start) in PYTHON_NUMBERS and kind not in PYTHON_NUMBERS:
            kind = common_type(kind, TYPES[FLOAT64])
        own_sums = [functools.reduce(_plus, own, _nothing(kind)) for own in self.iterations]
        return self.start + tree_sum(own_sums)

    def _first_start(self) -> Any:
        return self.start._first_start() if isinstance(self.start, Accumulator) else self.start


class Prange:
    """A `range` that tells its accumulators when each iteration starts."""

    def __init__(self, *bounds: int) -> None:
        self.indices: Any = range(*bounds)
        self.accumulators: list[Accumulator] = []
        # For `oracle.draws`, by bit generator: the loop's key, and this iteration's stream.
        self.index, self.keys, self.streams = 0, dict[Any, int](), dict[Any, Any]()
        self.sums_all = True

    @classmethod
    def over(cls, items: Any) -> "Prange":
        """Under `fastmath`, a plain loop that regroups some of its sums."""
        made = cls(0)
        made.indices, made.sums_all = items, False
        return made

    def __len__(self) -> int:
        return len(self.indices)

    def __iter__(self) -> Iterator[int]:
        self.keys, running = {}, running_pranges()
        running.append(self)
        try:
            for index in self.indices:
                self.index, self.streams = index, {}
                for accumulator in self.accumulators:
                    accumulator.iterations.append([])
                yield index
        finally:
            running.remove(self)


def running_pranges() -> list[Prange]:
    """This thread's, outermost first."""
    found: list[Prange] = vars(_per_thread).setdefault("pranges", [])
    return found


class Pndindex(Prange):
    """Numba's `pndindex`: a prange over the first axis, around ranges over the others."""

    def __init__(self, *shape: Any) -> None:
        extents = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
        self._extents = tuple(map(operator.index, extents))
        np.ndindex(self._extents)  # It refuses a negative one.
        super().__init__(*self._extents[:1] or [1])

    def __iter__(self) -> Iterator[Any]:
        for first in super().__iter__():
            for others in itertools.product(*map(range, self._extents[1:])):
                yield (first, *others)[: len(self._extents)]


def open_sum(loop: Any, variable: Any, is_regrouped: bool = False) -> Any:
    is_summed = isinstance(loop, Prange) and (loop.sums_all or is_regrouped)
    if not is_summed or not isinstance(variable, (Accumulator, *NUMBERS)):
        return variable
    loop.accumulators.append(Accumulator(variable))
    return loop.accumulators[-1]


def close_sum(loop: Any, variable: Any) -> Any:
    is_ours = isinstance(loop, Prange) and any(variable is each for each in loop.accumulators)
    return variable.total() if is_ours else variable
