"""Arrays of those numbers. An integer temporary holds unbounded values until it is named or stored."""

import contextlib
import enum
import functools
import operator
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefold import arrays
from surefold.arrays.assigning import assign
from surefold.errors import OwnershipError
from surefold.oracle.arithmetic import ARITHMETIC, Weak, binary, install_operators, unary
from surefold.oracle.layouts import as_same_view, as_ufunc_result
from surefold.oracle.scalars import (
    NUMBERS,
    PYTHON_NUMBERS,
    TYPES,
    DType,
    Function,
    Scalar,
    as_type,
    common_type,
    convert,
    dtype_of,
    from_numpy,
    merged,
    raw,
    stored,
    stored_dtype,
)

METHODS: dict[str, Function] = {}  # Functions of a Grid that are also its methods. `library` fills this.


class Cast:
    """A dtype, or a type that names one. Calling it converts, and checks."""

    def __init__(self, original: Any) -> None:
        self.original = original
        self.dtype = np.dtype(original)

    def __call__(self, *values: Any) -> Any:
        if self.original is bool:
            return bool(*values)
        if any(self.original is kind for kind in PYTHON_NUMBERS):
            return self.original(*(v.item() if isinstance(v, Scalar | Grid) else v for v in values))
        value = values[0] if values else 0
        if isinstance(value, str):
            value = self.dtype.type(value).item()
        return (
            convert(value, self.dtype)
            if isinstance(value, NUMBERS)
            else as_grid(value).astype(self.dtype, copy=False)
        )

    @property
    def type(self) -> "Cast":
        return Cast(self.dtype.type)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def __eq__(self, other: Any) -> bool:
        return bool(self.dtype == getattr(other, "dtype", other))

    def __or__(self, other: Any) -> Any:
        return self.original | (other.original if isinstance(other, Cast) else other)

    def __ror__(self, other: Any) -> Any:
        return other | self.original

    def __hash__(self) -> int:
        return hash(self.dtype)

    def __repr__(self) -> str:
        return str(self.dtype)


class Grid:
    __array_ufunc__ = None
    __hash__ = None  # type: ignore[assignment]
    kept: NDArray[np.bool_] | None = None  # Of a selection not yet named: where its elements came from.

    def __init__(self, data: NDArray[Any], element: DType | None = None, source: Any = None) -> None:
        self.data = data  # Of Python ints, if it is an integer temporary.
        self.kind = TYPES[data.dtype if element is None else element]
        self.source = source  # The argument, or the Array, that this stands for.

    @property
    def dtype(self) -> Cast:
        return Cast(self.kind.dtype)

    @property
    def T(self) -> "Grid":
        return self.transpose()

    @property
    def real(self) -> "Grid":
        return Grid(self.data.real) if self.kind.dtype.kind == "c" else self

    @real.setter
    def real(self, value: Any) -> None:
        self.real[...] = value

    @property
    def imag(self) -> "Grid":
        return Grid(self.settled().imag)

    @imag.setter
    def imag(self, value: Any) -> None:
        self.imag[...] = value

    @property
    def mT(self) -> "Grid":
        return self.swapaxes(-1, -2)

    @property
    def flat(self) -> "Grid":
        return Flat(named(self))

    @flat.setter
    def flat(self, value: Any) -> None:
        self.flat[...] = value

    def view(self, dtype: Any) -> "Grid":
        return Grid(self.settled().view(np.dtype(dtype)))

    def __getattr__(self, name: str) -> Any:
        if name in ("shape", "size", "ndim"):
            return getattr(self.data, name)
        if name in ("itemsize", "nbytes", "strides", "flags"):
            return getattr(self.settled(), name)
        if name == "data":
            raise OwnershipError(f"this array was given away at {self.__dict__['ending']}")
        if name not in METHODS:
            raise AttributeError(f"arrays in a kernel have no attribute {name!r}")
        return functools.partial(METHODS[name], self)

    def __len__(self) -> int:
        return len(self.data)

    def __contains__(self, wanted: Any) -> bool:
        return bool((self == wanted).data.any())

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        found = self.data[plain_key(key)]
        if isinstance(found, np.ndarray):
            part = self.over(found)
            if isinstance(key, Grid) and key.data.dtype == bool and key.ndim == self.ndim:
                part.kept = key.data.ravel().copy()
                if self.kept is not None:
                    part.kept = self.kept.copy()
                    part.kept[self.kept] = key.data
            return part
        return self.kind(found.item() if isinstance(found, np.generic) else found)

    def __setitem__(self, key: Any, value: Any) -> None:
        dtype = self.kind.dtype
        if isinstance(value, NUMBERS):
            places = plain_key(key)
            is_list = isinstance(places, np.ndarray) and places.dtype != bool
            if self.data.flags.writeable:  # A bad first index comes before a bad value.
                self.data[places.flat[:1] if is_list else places]
            self.data[places] = stored(value, dtype)
            return
        grid, places = as_grid(value), plain_key(key)
        try:
            plain = grid.converted(dtype)
        except (OverflowError, ValueError):
            if isinstance(places, np.ndarray) and places.dtype != bool and places.shape == grid.shape:
                for place, element in zip(places.flat, grid.data.ravel().tolist(), strict=True):
                    self.data.take(place, axis=0)  # A bad index may come first.
                    stored(element, dtype)
            raise
        assign(self.data, places, plain)

    def __bool__(self) -> bool:
        return bool(self.data)

    def __str__(self) -> str:
        return str(self.settled())

    def __repr__(self) -> str:
        return f"array({np.array2string(self.data, separator=', ', prefix='array(')}, dtype={self.dtype})"

    def over(self, data: NDArray[Any]) -> "Grid":
        return Grid(data, self.kind.dtype)

    def elements(self) -> list[Scalar]:
        """In row-major order."""
        return list(map(self.kind, self.data.ravel().tolist()))

    def terms(self) -> list[Scalar]:
        """For a sum, in which a selected element keeps the position that it had."""
        if self.kept is None:
            return self.elements()
        spread = np.zeros(self.kept.shape, self.data.dtype)
        spread[self.kept] = self.data
        return self.over(spread).elements()

    def converted(self, dtype: DType) -> NDArray[Any]:
        if self.data.dtype == dtype:
            return self.data
        return np.array([stored(v, dtype) for v in self.data.ravel().tolist()], dtype).reshape(self.shape)

    def settled(self) -> NDArray[Any]:
        """The elements in their own dtype, which a temporary's must now fit."""
        values = self.converted(self.kind.dtype)
        return values if values is self.data else as_same_view(values, self.data)

    def after_updating(self, target: "Grid") -> "Grid":
        """The value of `target += self`."""
        return target

    def named(self) -> "Grid":
        return Grid(self.settled()) if self.data.dtype == object or self.kept is not None else self

    def item(self, *index: int) -> Any:
        return self.data.item(*index)

    def reshape(self, *shape: Any, **options: Any) -> "Grid":
        return self._whole(self.data.reshape(*shape, **options))

    def ravel(self, order: Any = "C") -> "Grid":
        return self._whole(self.data.ravel(order))

    def squeeze(self, axis: Any = None) -> "Grid":
        return self._whole(self.data.squeeze(axis))

    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> "Grid":
        return self.over(self.data.diagonal(offset, axis1, axis2))

    def transpose(self, *axes: Any) -> "Grid":
        return self._whole(self.data.transpose(*axes))

    def swapaxes(self, first: int, second: int) -> "Grid":
        return self._whole(self.data.swapaxes(first, second))

    def copy(self, order: Any = "C") -> "Grid":
        return Grid(self.settled().copy(order))

    def flatten(self, order: Any = "C") -> "Grid":
        return self.ravel(order).copy()

    def astype(self, dtype: Any, order: Any = "K", *, copy: bool = True) -> "Grid":
        if not copy and self.data.dtype == np.dtype(dtype):
            kept = self.data.astype(dtype, order, copy=False)
            return self if kept is self.data else Grid(kept)
        made = np.empty_like(self.data, np.dtype(dtype), order)
        made[...] = self.converted(made.dtype)
        return Grid(made)

    def move(self) -> "Grid":
        return self._give_away("move")

    def freeze(self) -> "Grid":
        return self._give_away("freeze")

    def discard(self) -> None:
        self._give_away("discard")

    def _whole(self, data: NDArray[Any]) -> "Grid":
        made = self.over(data)
        if isinstance(self.source, arrays.Array) and np.may_share_memory(data, self.data):
            made.source = arrays.adopt(data, [self.source])
        return made

    def _give_away(self, how: str) -> "Grid":
        caller = sys._getframe(2)
        where = f"{caller.f_code.co_filename}:{caller.f_lineno}"
        heir = Grid(self.settled().view())
        if isinstance(self.source, arrays.Array):
            heir.source = arrays.consumed(self.source, how, where)
        elif self.source is not None:
            raise OwnershipError(f"cannot {how} a borrowed array: pass one made by sf.array")
        if how == "freeze":
            heir.data.flags.writeable = False
        self.ending = where
        del self.data
        return heir


class Flat(Grid):
    """`whole.flat`. Its subscripts read copies, and write through in any layout."""

    def __init__(self, whole: Grid) -> None:
        self.whole, self.kind, self.source = whole, whole.kind, None
        self._items = (self[i] for i in range(whole.size))

    def __iter__(self) -> Iterator[Any]:
        return self._items  # It is an iterator, which a loop uses up.

    @property
    def data(self) -> NDArray[Any]:  # type: ignore[override]
        return self.whole.data.ravel()

    def __len__(self) -> int:
        return int(self.whole.size)

    def __getitem__(self, key: Any) -> Any:
        found = self.whole.data.flat[plain_key(key)]
        return Grid(found) if isinstance(found, np.ndarray) else self.kind(found.item())

    def __setitem__(self, key: Any, value: Any) -> None:
        self.whole.data.flat[plain_key(key)] = as_grid(value).converted(self.kind.dtype).copy()[()]


def plain_key(key: Any) -> Any:
    if type(key) is int and abs(key) < 2**63:  # Most keys, and most of this device's time.
        return key
    if isinstance(key, tuple):
        return tuple([plain_key(list(part) if isinstance(part, tuple) else part) for part in key])
    key = as_grid(key) if isinstance(key, list) and key else key
    plain = key.settled() if isinstance(key, Grid) else raw(key)
    largest = int(plain.max(initial=0)) if isinstance(key, Grid) and plain.dtype == np.uint64 else plain
    if isinstance(largest, int) and abs(largest) >= 2**63:  # NumPy would wrap it, or call it an overflow.
        raise IndexError(f"index {largest} is out of bounds")
    return plain


def as_grid(value: Any) -> Grid:
    if isinstance(value, Grid):
        return value
    value = from_numpy(value) if isinstance(value, np.bool_ | np.floating) else value  # From two times.
    if isinstance(value, NUMBERS):
        return gathered([value], ())
    if not isinstance(value, tuple | list | range):
        raise TypeError(f"expected an array or a number, not {type(value).__name__}")
    if all(isinstance(item, NUMBERS) for item in value):
        strong = [
            item if isinstance(item, Scalar) else as_type(item, TYPES[dtype_of(item)]) for item in value
        ]
        return gathered(strong, (len(value),), float)
    rows = [as_grid(item) for item in value]
    if len({row.shape for row in rows}) > 1:
        raise ValueError("the rows of this array differ in shape")
    kind = common_type(*(row.kind for row in rows))
    return gathered([v for row in rows for v in row.elements()], (len(rows), *rows[0].shape), kind)


def gathered(numbers: Sequence[Any], shape: tuple[int, ...], if_empty: type = int) -> Grid:
    """A temporary of the numbers' common type."""
    types = set(map(type, numbers)) or {if_empty}
    for found in types:
        if not issubclass(found, NUMBERS):
            raise TypeError(f"each element of an array must be one number, not a {found.__name__}")
    kind = common_type(*types)
    dtype = stored_dtype(kind)
    values = [raw(v if type(v) is kind else merged(v, kind)) for v in numbers]
    return Grid(np.array(values, object if dtype.kind in "iu" else dtype).reshape(shape), dtype)


def elementwise(function: Function, *given: Any) -> Any:
    """Of numbers, a number. Otherwise a temporary, with the arrays broadcast against each other."""
    operands = [as_grid(each) if isinstance(each, tuple | list | range) else each for each in given]
    shapes = [operand.shape for operand in operands if isinstance(operand, Grid)]
    if not shapes:
        return function(*operands)
    shape = np.broadcast_shapes(*shapes)
    if not shape:
        return function(*(operand[()] if isinstance(operand, Grid) else operand for operand in operands))
    count = int(np.prod(shape))
    if not count:
        return gathered([], shape, result_type(function, operands))
    columns = [
        v.over(np.broadcast_to(v.data, shape)).elements() if isinstance(v, Grid) else [v] * count
        for v in operands
    ]
    result = gathered([function(*row) for row in zip(*columns, strict=True)], shape)
    result.data = as_ufunc_result(result.data, [v.data for v in operands if isinstance(v, Grid)])
    first, *others = (operand.kept for operand in operands if isinstance(operand, Grid))
    if first is not None and all(other is not None and np.array_equal(first, other) for other in others):
        result.kept = first
    return result


def result_type(function: Function, operands: Sequence[Any]) -> type:
    """What the function would return, on any of several paths, for when there is no element to call it on."""
    found = []
    for number in (1, 0, 2, -1, 100):
        examples = [as_type(number, v.kind) if isinstance(v, Grid) else v for v in operands]
        with contextlib.suppress(ArithmeticError, AssertionError, LookupError, ValueError):
            found.append(type(function(*examples)))
    kinds = dict.fromkeys(found or map(type, examples))
    return common_type(*kinds) if len(kinds) > 1 else next(iter(kinds))


def named(value: Any) -> Any:
    """The value as a variable holds it: a temporary becomes an array of its dtype."""
    if isinstance(value, Grid):
        return value.named()
    return same_tuple(value, map(named, value)) if isinstance(value, tuple) else value


def same_tuple(model: tuple[Any, ...], items: Iterable[Any]) -> tuple[Any, ...]:
    if type(model) is tuple or isinstance(model, enum.Enum):
        return tuple(items) if type(model) is tuple else model
    made = tuple.__new__(type(model), items)
    getattr(made, "__dict__", {}).update(getattr(model, "__dict__", {}))
    return made


def operate(name: str, left: Any, right: Any) -> Any:
    def on_numbers(a: Any, b: Any) -> Any:
        result = binary(name, a, b)
        if result is NotImplemented:
            raise TypeError(f"the operator {name} does not take {type(a).__name__} and {type(b).__name__}")
        return result

    if any(isinstance(side, np.ndarray | np.generic) and side.dtype.kind in "Mm" for side in (left, right)):
        plain = (side.settled() if isinstance(side, Grid) else side for side in (left, right))
        return getattr(operator, f"__{name}__")(*plain)
    if not all(isinstance(side, (Grid, tuple, list, range, *NUMBERS)) for side in (left, right)):
        return NotImplemented
    return elementwise(on_numbers, left, right)


def _operator(name: str, left: Any, right: Any) -> Any:
    """NumPy takes `array ** 2` for `np.square`, which makes bools int8."""
    if (
        name == "pow"
        and isinstance(left, Grid)
        and left.data.dtype == bool
        and type(right) is int
        and right == 2
    ):
        return left.astype(np.int8)
    return operate(name, left, right)


def operate_on_one(name: str, operand: Any) -> Any:
    return elementwise(functools.partial(unary, name), operand)


def _in_place(name: str) -> Function:
    def update(self: Grid, other: Any) -> Grid:
        self[...] = operate(name, self, other.value if type(other) is Weak else other)
        return other.after_updating(self) if isinstance(other, Grid) else self

    return update


def _array_method(number: Scalar, name: str) -> Any:
    """NumPy's scalars have the methods of arrays."""
    if name not in METHODS:
        raise AttributeError(f"a {number.dtype} in a kernel has no attribute {name!r}")
    return getattr(as_grid(number), name)


setattr(Scalar, "__getattr__", _array_method)  # noqa: B010
install_operators(Grid, _operator, operate_on_one)
for _name in ARITHMETIC:
    setattr(Grid, f"__i{_name}__", _in_place(_name))
setattr(Grid, "__matmul__", lambda self, other: METHODS["matmul"](self, other))  # noqa: B010
