"""Sample calls of an entry, for tests and benchmarks."""

import ast
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from surefold.library.registry.entry import Entry

LAYOUTS = ("C", "F", "strided", "reversed")
_SPECIAL = (math.nan, math.inf, -math.inf, 0.0, -0.0)


class Sample(NamedTuple):
    source: str  # An expression over `np` and the operands, such as "np.sum(mat, axis=0)".
    operands: dict[str, Any]


class Operands:
    """Makes the operands that an entry's `calls` name. The largest have about `size` elements.

    With `special`, some floats are NaN, infinite or zero. With `extreme`, some numbers lie near the
    limits of their dtype; otherwise they are small, so that few results overflow. `ties` is the share
    of float operands that hold only whole numbers.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        size: int = 12,
        dtype: DTypeLike = np.float64,
        layout: str = "C",
        special: bool = False,
        extreme: bool = False,
        ties: float = 0.2,
    ) -> None:
        self.rng, self.size, self.dtype = rng, size, np.dtype(dtype)
        self.layout, self.special, self.extreme, self.ties = layout, special, extreme, ties
        self.rows = math.isqrt(size)
        self.columns = self.rows + 1

    def make(self, name: str) -> Any:
        """A trailing digit asks for another of the same kind, as `vec2` does."""
        made = OPERANDS[name.rstrip("0123456789")](self)
        return laid_out(made, self.layout) if isinstance(made, np.ndarray) else made

    def values(self, *shape: int) -> NDArray[Any]:
        made = self._ordinary(shape)
        if self.extreme and self.dtype.kind != "b":
            np.copyto(made, self.rng.choice(_extremes(self.dtype), shape), where=self.rng.random(shape) < 0.4)
        return made

    def _ordinary(self, shape: tuple[int, ...]) -> NDArray[Any]:
        if self.dtype.kind in "biu":
            low, high = {"b": (0, 2), "i": (-4, 5), "u": (0, 6)}[self.dtype.kind]
            return np.array(self.integers(low, high, *shape), self.dtype)
        made = np.empty(shape, self.dtype)
        for part in (made.real, made.imag) if self.dtype.kind == "c" else (made,):
            part[...] = self.rng.uniform(-4, 4, shape)
            np.round(part, out=part, decimals=0 if self.rng.random() < self.ties else 6)
            if self.special:
                np.copyto(part, self.rng.choice(_SPECIAL, shape), where=self.rng.random(shape) < 0.25)
        return made

    def positive(self, *shape: int) -> NDArray[Any]:
        return (self.rng.uniform(1, 5, shape)).astype(self.dtype)

    def dominant(self, *shape: int) -> NDArray[Any]:
        """Well-conditioned matrices. Either triangle of a square one defines a positive definite matrix."""
        diagonal = np.eye(*shape[-2:], dtype=self.dtype)
        if self.dtype.kind == "b":
            return np.broadcast_to(diagonal, shape).copy()
        return np.asarray(self.values(*shape) + diagonal * np.asarray(6 * max(shape[-2:])).astype(self.dtype))

    def integers(self, low: int, high: int, *shape: int) -> NDArray[np.int64]:
        return self.rng.integers(low, max(high, low + 1), shape)


def _extremes(dtype: np.dtype[Any]) -> NDArray[Any]:
    if dtype.kind in "iu":
        low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        return np.array([low, low + 1, high // 2, high - 1, high], dtype)
    limits = np.finfo(dtype)
    sizes = np.array(
        [limits.max, limits.max / 3, limits.tiny, limits.smallest_subnormal, 1 / limits.eps, 0.5, 1]
    )
    return np.concatenate([sizes, -sizes]).astype(dtype)


OPERANDS: dict[str, Callable[[Operands], Any]] = {
    # Of the dtype under test.
    "num": lambda o: o.values()[()],
    "point": lambda o: o.values(),
    "vec": lambda o: o.values(o.size),
    "few": lambda o: o.values(3),
    "row": lambda o: o.values(o.columns),
    "col": lambda o: o.values(o.rows),
    "mat": lambda o: o.values(o.rows, o.columns),
    "tall": lambda o: o.values(o.columns, o.rows),
    "triples": lambda o: o.values(o.size // 3, 3),
    "cube": lambda o: o.values(2, (o.rows + 1) // 2, o.columns),
    "square": lambda o: o.dominant(o.rows, o.rows),
    "squares": lambda o: o.dominant(2, o.rows, o.rows),
    "upright": lambda o: o.dominant(o.columns, o.rows),
    "positive": lambda o: o.positive(o.size),
    "weights": lambda o: o.positive(o.columns),
    "ascending": lambda o: np.sort(o.values(o.size)),
    "knots": lambda o: (np.cumsum(o.rng.uniform(1, 2, o.columns)) - 1).astype(o.dtype),
    # Of a dtype of their own.
    "n": lambda o: o.size,
    "side": lambda o: o.rows,
    "reals": lambda o: o.rng.uniform(-4, 4, o.size),
    "mask": lambda o: o.rng.random(o.size) < 0.5,
    "places": lambda o: o.integers(-o.size, o.size, o.size),
    "columns": lambda o: o.integers(-o.columns, o.columns, o.rows, 2),
    "counts": lambda o: o.integers(0, 4, o.size),
    "shares": lambda o: o.rng.random(3),
}


def laid_out(array: NDArray[Any], layout: str) -> NDArray[Any]:
    """An equal array, with one of the `LAYOUTS`."""
    if layout in ("C", "F") or array.ndim == 0:
        return array.copy("F" if layout == "F" else "C")
    step = 2 if layout == "strided" else -1
    made = np.zeros([abs(step) * n for n in array.shape], array.dtype)[
        (slice(None, None, step),) * array.ndim
    ]
    made[...] = array
    return made


def sources(entry: Entry) -> list[str]:
    """Its sample calls. That of a method has the first argument as its receiver."""
    calls = [call.strip() for call in entry.calls.split(";")]
    if not entry.name.startswith(("ndarray.", "ufunc.")):
        return [f"np.{entry.name}({call})" for call in calls]
    return [as_method(entry, call) for call in calls]


def as_method(entry: Entry, arguments: str) -> str:
    receiver, _, rest = arguments.partition(",")
    return f"{receiver}.{entry.name.rpartition('.')[2]}({rest.strip()})"


def operand_names(source: str) -> list[str]:
    names = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    return sorted(name for name in names if name.rstrip("0123456789") in OPERANDS)


def samples(entry: Entry, operands: Operands) -> Iterator[Sample]:
    """The first is the commonest use, and the one to time."""
    for source in sources(entry):
        yield Sample(source, {name: operands.make(name) for name in operand_names(source)})
