"""Takes a caller's containers onto the device, and their changes and the kernel's own containers back."""

import copy
import operator
from collections.abc import Callable, Iterable
from typing import Any

from surefold.inputs.held import FAMILIES, family_name, refill
from surefold.oracle.arithmetic import ARITHMETIC, UNARY, Weak
from surefold.oracle.grids import Grid
from surefold.oracle.heap.sets import FrozenSet, Set
from surefold.oracle.scalars import Function, Scalar

Convert = Callable[[Any], Any]


class ListArgument(list[Any]):
    """A list from outside. What a list lacks, such as `.shape` or `x[i, j]`, is that of the array."""

    as_array: Convert

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.as_array(self), name)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, tuple | list | Grid) or index is None or index is ...:
            return self.as_array(self)[index]
        found = super().__getitem__(index)
        return self.like(found) if isinstance(index, slice) else found

    def __copy__(self) -> Any:
        return self.like(list(self))

    def __deepcopy__(self, memo: Any) -> Any:
        return self.like([copy.deepcopy(item, memo) for item in self])

    def like(self, result: Any) -> Any:
        """A new list that is made from this one."""
        if type(result) is list:
            result = ListArgument(result)
            result.as_array = self.as_array
        return result

    def __iadd__(self, items: Any) -> Any:  # type: ignore[misc]
        return NotImplemented if isinstance(items, Grid | Scalar) else super().__iadd__(items)

    def __imul__(self, times: Any) -> Any:  # type: ignore[misc]
        return NotImplemented if isinstance(times, Grid) else super().__imul__(times)


def _operator(name: str, is_reflected: bool = False) -> Function:
    own = getattr(list, f"__{'r' * is_reflected}{name}__", None)

    def method(self: ListArgument, *others: Any) -> Any:
        others = tuple(other.value if type(other) is Weak else other for other in others)
        is_integer = name == "mul" and isinstance(getattr(others[0], "value", others[0]), int)
        if is_integer or (name != "mul" and others and isinstance(others[0], list) and name in _OF_LISTS):
            return self.like(own(self, *others)) if own else NotImplemented
        operands = (self.as_array(self), *others)
        return getattr(operator, f"__{name}__")(*operands[:: -1 if is_reflected else 1])

    return method


_OF_LISTS = ("add", "lt", "le", "gt", "ge")
for _name in {*ARITHMETIC, "matmul", *UNARY, *_OF_LISTS}:
    setattr(ListArgument, f"__{_name}__", _operator(_name))
for _name in (*ARITHMETIC, "matmul"):
    setattr(ListArgument, f"__r{_name}__", _operator(_name, is_reflected=True))


def is_container(value: Any) -> bool:
    return type(value) in (Set, FrozenSet, ListArgument) or family_name(type(value)) is not None


def _family(container: Any) -> str:
    return family_name(type(container)) or {Set: "set", FrozenSet: "frozenset"}.get(type(container), "list")


def _contents(container: Any, convert: Convert) -> Iterable[Any]:
    """Its items, or its pairs of key and value."""
    if FAMILIES[_family(container)].columns[1:]:
        return [(convert(key), convert(value)) for key, value in container.items()]
    return list(map(convert, container))


def _empty_like(container: Any) -> Any:
    family = FAMILIES[_family(container)]
    if family.options:
        (made := copy.copy(container)).clear()
        return made
    return family.cls()


class Carrier:
    """For one call. Each container crosses once, so that its aliases stay aliases."""

    def __init__(self, as_array: Convert) -> None:
        self._as_array = as_array
        self._inside: dict[int, Any] = {}  # By the id of the caller's container.
        self._outside: dict[int, tuple[Any, Any]] = {}  # By the id of the device's, which it keeps alive.
        self._given: list[tuple[Any, Any, list[Any]]] = []  # Both, and what the device's held at first.

    def carried_in(self, container: Any, carry: Convert) -> Any:
        if type(container) is frozenset:
            return FrozenSet(map(carry, container))
        if id(container) not in self._inside:
            family = _family(container)
            made: Any = (
                ListArgument() if family == "list" else Set() if family == "set" else _empty_like(container)
            )
            if family == "list":
                made.as_array = self._as_array
            if family == "defaultdict":
                made.default_factory = carry(container.default_factory)
            self._inside[id(container)], self._outside[id(made)] = made, (made, container)
            refill(made, family, _contents(container, carry))
            self._given.append((container, made, _held(made)))
        return self._inside[id(container)]

    def carried_out(self, container: Any, result: Convert) -> Any:
        if type(container) is FrozenSet:
            return frozenset(map(result, container))
        if id(container) not in self._outside:
            is_typed = type(container).__module__ == "surefold.support.typed_containers"
            made = type(container)() if is_typed else _empty_like(container)
            if factory := getattr(made, "default_factory", None):
                made.default_factory = set if factory is Set else result(factory)
            self._outside[id(container)] = container, made
            refill(made, _family(container), _contents(container, result))
        return self._outside[id(container)][1]

    def write_back(self, result: Convert) -> None:
        for container, made, before in self._given:
            now = _held(made)
            if len(now) != len(before) or not all(map(operator.is_, now, before)):
                refill(container, _family(container), _contents(made, result))


def _held(container: Any) -> list[Any]:
    return [*container, *(container.values() if isinstance(container, dict) else ())]
