"""The containers that a call holds on its heap, and the types of their items.

Items are examined a column at a time, so that Python's own loops do the work.
"""

import collections
import enum
import functools
import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from surefold.inputs.conversion import DTYPES
from surefold.inputs.instances import attributes_of, graph_of, is_plain_class
from surefold.interop.tabular import scalars
from surefold.support import typed_containers
from surefold.support.heap_layout import IS_FLOAT, IS_NUMPYS, NOT_BOOL, Item, mixed, text
from surefold.support.record_dtypes import dtype_text
from surefold.support.typed_containers import Typed

MOST_CASES = 8
MOST_NESTED = 16
UNKNOWN = Item("unknown")  # What an empty container holds.
CHANGES = Item("changes")  # An empty record, for what a kernel assigns to the attributes of an instance.
LABEL = Item("element", ("label", "None"))
FACTORIES = {kind.__name__: kind for kind in (bool, int, float, complex, list, dict, set, collections.deque)}
_WEAK = {bool: "bool", int: "int64", float: "float64", complex: "complex128"}


class Family(NamedTuple):
    """How one kind of container lies on the heap. See `library.python`."""

    cls: type
    storage: str  # The field that refers to its records.
    columns: tuple[str, ...]  # Their fields.
    options: tuple[str, ...] = ()  # Its attributes that are fields too.


FAMILIES = {
    family.cls.__name__: family
    for family in (
        Family(list, "items", ("item",)),
        Family(collections.deque, "items", ("item",), ("maxlen",)),
        Family(set, "entries", ("key",)),
        Family(frozenset, "entries", ("key",)),
        Family(tuple, "items", ("item",)),
        Family(collections.OrderedDict, "entries", ("key", "value")),
        Family(dict, "entries", ("key", "value")),
        Family(collections.Counter, "entries", ("key", "value")),
        Family(collections.defaultdict, "entries", ("key", "value"), ("default_factory",)),
    )
}
_NAMES: dict[type, str] = {family.cls: name for name, family in FAMILIES.items() if family.cls is not tuple}
IMMUTABLE = ("tuple", "frozenset")
_NAMES |= {typed_containers.List: "list", typed_containers.Dict: "dict"}
_NUMBAS = {"numba.typed.typedlist": "list", "numba.typed.typeddict": "dict"}


def family_name(kind: type) -> str | None:
    """None for any other class, subclasses too."""
    return _NAMES.get(kind) or _NUMBAS.get(kind.__module__)


def columns_of(family: Family, containers: Sequence[Any]) -> list[Collection[Any]]:
    """What the containers hold, end to end: their items, or their keys and then their values."""
    plain = [each.read() if isinstance(each, Typed) else each for each in containers]
    views = [plain, *([[each.values() for each in plain]] if family.columns[1:] else [])]
    return [parts[0] if type(parts[0]) is list and len(parts) == 1 else _joined(parts) for parts in views]


def _joined(parts: Iterable[Iterable[Any]]) -> list[Any]:
    return list(itertools.chain.from_iterable(parts))


def refill(container: Any, family: str, items: Iterable[Any], columns: Iterable[Item] = ()) -> None:
    """Replaces its contents. A mapping's items are pairs."""
    if isinstance(container, Typed):
        container.data = FAMILIES[family].cls(items)
        container.declare(columns)
        return
    container.clear()
    if type(container) is collections.Counter:
        dict.update(container, items)  # Its own would add.
    else:
        (container.extend if FAMILIES[family].storage == "items" else container.update)(items)


def tuple_column(tuples: Collection[Any], position: int) -> list[Any]:
    return [each[position] for each in tuples]


def describe(container: Any) -> Item:
    """Its form is "container": `detail` names the family, and `items` are its columns and then its options.

    A named tuple's `detail` is its class. Raises TypeError for what a kernel cannot hold.
    """
    if not (family_name(type(container)) or is_plain_class(type(container))):
        raise TypeError(f"a {type(container).__name__} is not a container")
    known = getattr(container.packed, "description", None) if isinstance(container, Typed) else None
    found = known or _column([container], 0)
    return _graph(container) if any(map(is_plain_class, classes_in(found))) else found


def _graph(root: Any) -> Item:
    """Its items describe `graph_of(root)`, and then each class, by its attributes."""
    graph = graph_of(root)
    return Item("graph", items=(_column([graph], 0), *map(_class, graph[0][:-1])))


def _class(instances: list[Any]) -> Item:
    rows, described = list(map(attributes_of, instances)), []
    for name in dict.fromkeys(itertools.chain.from_iterable(rows)):
        values = [row[name] for row in rows if name in row]
        try:
            item = _column(values, 0)
        except TypeError as error:  # Only code that uses it is refused.
            item = Item("foreign", str(error))
        described.append(Item("attribute", name, len(values) < len(rows), (item,)))
    return Item("class", type(instances[0]), items=tuple(described))


def _column(values: Collection[Any], depth: int) -> Item:
    if depth > MOST_NESTED:
        raise TypeError(f"containers may nest at most {MOST_NESTED} deep, and none may hold itself")
    kinds = set(map(type, values))
    if not kinds:
        return UNKNOWN
    if type(None) in kinds:
        rest = [value for value in values if value is not None]
        return Item("optional", items=(_column(rest, depth),)) if rest else Item("constant")
    if np.timedelta64 not in kinds and all(
        kind in _WEAK or issubclass(kind, np.number | np.bool_) for kind in kinds
    ):
        return _number(kinds)
    if kinds == {str}:
        texts = set(values)
        return LABEL if len(texts) > MOST_CASES else _one_of([Item("constant", t) for t in sorted(texts)])
    if family := _element_kind(kinds):
        return Item(
            "element", (family, str(scalars.detail_of(family, (v for v in values if type(v) is not int))))
        )
    if len(kinds) <= MOST_CASES and all(map(is_plain_class, kinds)):
        return _one_of([Item("instance", kind) for kind in sorted(kinds, key=lambda kind: kind.__qualname__)])
    if 1 < len(kinds) <= MOST_CASES and all(map(_is_tuple, kinds)):
        ordered = sorted(kinds, key=lambda kind: kind.__qualname__)
        return _one_of([_column([v for v in values if type(v) is kind], depth) for kind in ordered])
    first = next(iter(values))
    if len(kinds) == 1 and (found := _alike(type(first), values, depth + 1)):
        return found
    names = " and ".join(sorted(kind.__name__ for kind in kinds))
    raise TypeError(
        f"a kernel cannot take a container of {names}: its items must be numbers, tuples, arrays, objects or"
        " containers, all of one type"
    )


def _element_kind(kinds: set[type]) -> str | None:
    """Of times, or of decimals, which may have integers among them."""
    own = kinds - {int}
    found = scalars.kind_of(own.pop()) if len(own) == 1 else None
    return None if found == "time" and int in kinds else found


def _one_of(cases: list[Item]) -> Item:
    return Item("choice", items=tuple(cases)) if cases[1:] else cases[0]


def _number(kinds: set[type]) -> Item:
    dtype = np.result_type(*(_WEAK.get(kind, kind) for kind in kinds))
    if dtype not in DTYPES:
        raise TypeError(f"a {dtype} scalar is not supported")
    plain = Item("number", DTYPES[dtype], kinds <= _WEAK.keys())
    return (
        mixed(plain)
        if dtype.kind != "c" and len({class_bits(kind) | IS_NUMPYS for kind in kinds}) > 1
        else plain
    )


@functools.cache
def class_bits(kind: type) -> int:
    """Of a real number."""
    code = np.dtype(_WEAK.get(kind, kind)).kind
    return NOT_BOOL * (code != "b") | IS_FLOAT * (code == "f") | IS_NUMPYS * (kind not in _WEAK)


def _unmixed(item: Item) -> Item:
    return item.items[0] if item.form == "mixed" else item._replace(items=tuple(map(_unmixed, item.items)))


def _member(kind: type[enum.Enum]) -> Item | None:
    """One example stands for all that are integers. Others are cases."""
    cases = [Item("member", kind, items=(Item("constant", each.name),)) for each in kind]
    if issubclass(kind, int):
        return cases[0]
    return _one_of(cases) if len(cases) <= MOST_CASES and not issubclass(kind, enum.Flag) else None


def _is_tuple(kind: type) -> bool:
    return kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "_fields"))


def _alike(kind: type, values: Collection[Any], depth: int) -> Item | None:
    if _is_tuple(kind):
        if len(lengths := set(map(len, values))) > 1:
            return Item("container", "tuple", items=(_column(_joined(values), depth),))
        items = tuple(_column(tuple_column(values, k), depth) for k in range(lengths.pop()))
        return Item("tuple", None if kind is tuple else kind, items=items)
    if issubclass(kind, enum.Enum):
        return _member(kind)
    if kind in (np.ndarray, np.recarray):
        (dtype, rank), *others = {(array.dtype, array.ndim) for array in values}
        read_only = not all(array.flags.writeable for array in values)
        if not others and dtype.names and rank and not dtype.hasobject:
            anchor = Item("array", ("uint8", rank, False), read_only)
            return Item("records", dtype_text(dtype), kind is np.recarray, (anchor,))
        if others or dtype not in DTYPES:
            raise TypeError("the arrays in a container must have one rank, and one supported dtype")
        return Item("array", (DTYPES[dtype], rank, all(a.flags.c_contiguous for a in values)), read_only)
    if kind is type and len(set(values)) == 1 and next(iter(values)) in FACTORIES.values():
        return Item("builtin", next(iter(values)).__name__)
    if name := family_name(kind):
        family, containers = FAMILIES[name], list(values)
        options = [[getattr(each, option) for each in containers] for option in family.options]
        if name == "defaultdict" and not set(options[0]) <= {None, *FACTORIES.values()}:
            raise TypeError(
                f"a defaultdict from outside must have one of {', '.join(FACTORIES)} as its factory:"
                " pass dict(d), and read it with .get(key, default)"
            )
        items = tuple(_column(column, depth) for column in (*columns_of(family, containers), *options))
        if issubclass(kind, Typed) and len(declared := {each.columns for each in containers} - {()}) == 1:
            items = tuple(own or item for own, item in zip(declared.pop(), items, strict=True))
        found = Item("container", name, issubclass(kind, Typed), items)
        return _unmixed(found) if found.flag else found
    return None


def with_texts(item: Item) -> Item:
    """The description for a kernel that reads the letters of strings, and so serves any strings."""
    cases = item.items if item.form == "choice" else (item,)
    if item == LABEL or all(case.form == "constant" and type(case.detail) is str for case in cases):
        return text(item != LABEL and all(len(case.detail) == 1 for case in cases))
    return item if item.form == "member" else item._replace(items=tuple(map(with_texts, item.items)))


def classes_in(item: Item) -> list[type]:
    own = [item.detail] if isinstance(item.detail, type) else []
    return list(dict.fromkeys([*own, *(cls for inner in item.items for cls in classes_in(inner))]))


def may_be_array(container: Any) -> bool:
    """Not a list of arrays, which would be copied, nor of `(index, weight)`, which would all be floats."""
    if type(container) is not list:
        return False
    row = container[0] if container else None
    if type(row) is tuple and set(map(type, container)) == {tuple}:
        kinds = set(map(type, itertools.chain.from_iterable(container)))
        if len({_WEAK.get(kind, kind.__name__) for kind in kinds}) > 1:
            return False
    leaf: Any = row
    for _ in range(MOST_NESTED):  # A list may hold itself.
        leaf = leaf[0] if type(leaf) in (list, tuple) and leaf else leaf
    return not (type(leaf) is np.ndarray or hasattr(row, "_fields") or is_plain_class(type(row)))
