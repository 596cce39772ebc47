"""Arrays that came in another container, under the rules of `language.containers`."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from surefold.errors import CompileError
from surefold.interop.labels import require_paired
from surefold.language import containers as rules
from surefold.language.containers import Operand, Tag
from surefold.library import function_named
from surefold.oracle.arithmetic import ARITHMETIC, Weak, install_operators
from surefold.oracle.grids import Cast, Grid, same_tuple
from surefold.oracle.registered import RegisteredClass
from surefold.oracle.scalars import PYTHON_NUMBERS, TYPES, Function, Scalar, as_type, dtype_of, raw
from surefold.support.container_kinds import ContainerKind
from surefold.support.diagnostics import describe

_FORMS = {tuple: "tuple", list: "list", slice: "slice", bytes: "bytes", type(None): "none", type(...): "..."}
# What the device itself reads of any Grid.
_INTERNAL = frozenset(("data", "kind", "source", "kept", "over", "elements", "terms", "converted", "settled"))
_OWN = _INTERNAL | {"plain", "tag", "host", "named", "after_updating"}


class _Source:
    """An argument, which may not be hashable."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Device(rules.Host):
    def __init__(self, carried_in: Function) -> None:
        self._carried_in = carried_in

    def argument(self, grid: Grid, kind: ContainerKind) -> Grid:
        return Container(grid, rules.tag_for(kind, _Source(grid.source), grid.ndim), self)

    def opened(self, value: Any) -> tuple[Any, Tag | None]:
        return (value.plain, value.tag) if type(value) is Container else (value, None)

    def with_tag(self, array: Any, tag: Tag) -> Any:
        return Container(array, tag, self)

    def describe(self, value: Any) -> Operand:
        if isinstance(value, Grid):
            return Operand("array", value.kind.dtype, value.ndim)
        if isinstance(value, Scalar):
            return Operand("number", value.dtype)
        if type(value) in PYTHON_NUMBERS:
            return Operand("number", dtype_of(value), weak=True)
        return Operand(next((form for kind, form in _FORMS.items() if isinstance(value, kind)), "other"))

    def items(self, group: Any) -> Sequence[Any]:
        return tuple(group)

    def regrouped(self, group: Any, items: Sequence[Any]) -> Any:
        return same_tuple(group, items) if isinstance(group, tuple) else list(items)

    def literal(self, thing: Any) -> Any:
        return thing

    def constant(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self.constant, value))
        return value.original if isinstance(value, Cast | Callee | RegisteredClass) else raw(value)

    def call(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        found = function_named(f"containers.{function}") if isinstance(function, str) else function
        return self._carried_in(found)(*args, **keywords)

    def retyped(self, number: Any, weak: bool) -> Any:
        if weak or isinstance(number, Scalar):
            return raw(number) if weak else number
        return as_type(number, TYPES[dtype_of(number)])

    def copied(self, array: Any) -> Any:
        return array.over(array.data.copy())

    def selection(self, index: Any) -> object:
        if isinstance(index, Grid):
            return index.data.tobytes()
        bounds = raw(index.start), raw(index.stop), raw(index.step)
        return None if bounds == (None, None, None) else bounds

    def require_paired(self, first: tuple[Any, int], second: tuple[Any, int] | None) -> None:
        require_paired(first[0].value, first[1], *((second[0].value, second[1]) if second else (None, 0)))

    def error(self, problem: str, cure: str) -> Exception:
        return CompileError(describe(problem, None, cure))


class Container(Grid):
    """Code that does not know this class takes it for the plain array."""

    def __init__(self, plain: Grid, tag: Tag, host: Device) -> None:
        self.plain, self.tag, self.host = plain, tag, host
        self.data, self.kind, self.source, self.kept = plain.data, plain.kind, plain.source, plain.kept

    def __getattribute__(self, name: str) -> Any:
        if name in _OWN or name.startswith("_"):
            return object.__getattribute__(self, name)
        found = None if name in (*rules.PLAIN_MEMBERS, "iloc") else getattr(self.plain, name)
        if name != "to_numpy" and (isinstance(found, Cast) or not callable(found)):
            return rules.attribute(self.host, self, name, operator.attrgetter(name))

        def plainly(array: Grid, /, *args: Any, **keywords: Any) -> Any:
            return getattr(array, name)(*args, **keywords)

        return lambda *args, **keywords: rules.method(self.host, self, name, args, keywords, plainly)

    def named(self) -> Grid:
        plain = self.plain.named()
        return self if plain is self.plain else Container(plain, self.tag, self.host)

    def after_updating(self, target: Grid) -> Any:
        return rules.updated_array(self.host, target, self)

    def __len__(self) -> int:
        self.host.has(self.tag, "len", "len()")
        return len(self.plain)

    def __iter__(self) -> Iterator[Any]:
        return map(rules.item_rule(self.host, self), self.plain)

    def __getitem__(self, key: Any) -> Any:
        return rules.subscript(self.host, self, key, operator.getitem)

    def __setitem__(self, key: Any, value: Any) -> None:
        operator.setitem(*rules.stored(self.host, self, key, value))

    def __bool__(self) -> bool:
        return bool(rules.truth(self.host, self, bool))

    def __contains__(self, item: Any) -> bool:
        return bool(rules.contains(self.host, self, item))


def _operate(name: str, *operands: Any) -> Any:
    host = next(each.host for each in operands if type(each) is Container)
    return rules.operator(host, name, operands, getattr(operator, f"__{name}__"))


def _update(name: str) -> Function:
    def update(self: Container, other: Any) -> Any:
        operand = other.value if type(other) is Weak else other
        result = _operate(name, self, operand)
        if not rules.updates_in_place(self.host, name, self, operand, result):
            return result
        self.plain[...] = self.host.opened(result)[0]
        return self

    return update


install_operators(Container, _operate, _operate)
for _name in (*ARITHMETIC, "matmul"):
    setattr(Container, f"__i{_name}__", _update(_name))
setattr(Container, "__matmul__", lambda self, other: _operate("matmul", self, other))  # noqa: B010
setattr(Container, "__rmatmul__", lambda self, other: _operate("matmul", other, self))  # noqa: B010


class Callee:
    """The device's version of a function that knows nothing of containers."""

    def __init__(self, original: Any, version: Function, host: Device) -> None:
        self.original, self._version, self._host = original, version, host

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        host = self._host
        if any(type(each) is Callee for each in args):  # The library compares versions by `is`.
            args = tuple(each._version if type(each) is Callee and each._is_ufunc else each for each in args)
        if any(_holds_container(each) for each in (*args, *keywords.values())):
            result = rules.called(host, self.original, args, keywords, self._version)
            if result is not NotImplemented:
                return result
            if self.original is divmod:
                return args[0] // args[1], args[0] % args[1]
            if self.original is pow and len(args) == 2:
                return args[0] ** args[1]
            if self.original in rules.FOLDS and type(args[0]) is Container:
                args = (tuple(args[0]), *args[1:]) if len(args) == 1 or self.original is sum else args
        return self._version(*args, **keywords)

    @property
    def _is_ufunc(self) -> bool:
        return isinstance(self.original, np.ufunc)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._version, name)
        return Callee(getattr(self.original, name), found, self._host) if callable(found) else found


def _holds_container(value: Any) -> bool:
    return type(value) is Container or (isinstance(value, tuple | list) and any(map(_holds_container, value)))


def needs_rules(function: Any, version: Any) -> bool:
    """Whether a callee is one that `rules.called` knows."""
    package = str(getattr(function, "__module__", None)).partition(".")[0]
    if isinstance(function, np.ufunc) or any(
        function is each for each in (*rules.FOLDS, isinstance, divmod, pow)
    ):
        return True
    return package in ("numpy", "surefold") and not isinstance(version, type)
