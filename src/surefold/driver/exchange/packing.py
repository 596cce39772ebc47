"""Lays out a call's containers as heap objects, in memory that Python owns. It works a column at a time."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from surefold.driver.exchange.classes import require_restorable
from surefold.driver.exchange.types import ObjectType, Types, Words, spread
from surefold.inputs.held import FAMILIES, class_bits, columns_of, tuple_column
from surefold.inputs.instances import attributes_of, graph_of
from surefold.interop.tabular import scalars
from surefold.support.abi import WORD
from surefold.support.heap_layout import HEADER_BYTES, Item
from surefold.support.lookups import MISSING, code_points
from surefold.support.memory_layout import address_of

HEADER_WORDS = HEADER_BYTES // WORD
_EXACT_FLOATS = 2**53


class Image(np.ndarray[Any, Any]):
    """What the kernel is given for a container: its address, a count, and that many objects to adopt."""

    packer: "Packer"
    instance: Any  # Of a record of changes.


class Packer:
    def __init__(self, types: Types) -> None:
        self.types = types
        self.vocabulary: Any = None  # The call's, if it has labels.
        self.packed: defaultdict[ObjectType, dict[int, Any]] = defaultdict(dict)  # Containers, by address.
        self.arrays: list[Any] = []
        self.buffers: dict[int, Any] = {}  # All that the objects lie in, by the address of the first.
        self._addresses: defaultdict[ObjectType, dict[int, int]] = defaultdict(dict)  # By id.
        self._roots: list[Words] = []
        self._texts: list[Any] = []  # The code points that its strings refer to.
        self._graphs: dict[int, Any] = {}
        self._unfilled: list[tuple[ObjectType, Words, list[Any]]] = []
        self.instances: list[tuple[ObjectType, Words, list[Any], Words]] = []  # Also their records at first.

    def image(self, item: Item, container: Any, is_graph: bool) -> Image:
        graph = self._graphs.setdefault(id(container), graph_of(container)) if is_graph else container
        (root,) = self._column(item, [graph])
        while self._unfilled:
            self._fill(*self._unfilled.pop())
        roots, self._roots = self._roots, []
        made = np.concatenate([root, [sum(map(len, roots))], *roots]).view(Image)
        made.packer = self
        return made

    def _column(self, item: Item, values: Collection[Any]) -> list[Words]:
        """An array for each word of the item."""
        match item.form:
            case "number":
                return _numbers(item.words(), values)
            case "mixed":
                classes = np.array(list(map(class_bits, map(type, values))), np.int64)
                return [*self._column(item.items[0], values), classes]
            case "enum" | "records":
                return self._column(item.items[0], values)
            case "element" if item.detail[0] == "label":
                return [self.vocabulary.numbers(values)]
            case "element":
                words = [
                    scalars.words_of(number)
                    for number in scalars.encoded(item.detail[0], item.detail[1], values)
                ]
                return list(np.array(words, np.int64).reshape(-1, 2).T[-len(item.items) :])
            case "tuple":
                parts = (self._column(inner, tuple_column(values, k)) for k, inner in enumerate(item.items))
                return [words for part in parts for words in part]
            case "string":
                return self._strings(values, item.flag)
            case "array":
                return self._arrays(item, values)
            case "object":
                return [self._objects(self.types.objects[item.detail], list(values))]
            case "optional":
                absent = MISSING if item.flag else None
                tags = np.array([value is not absent for value in values], np.int64)
                return [tags, *self._where(item.items[0], values, tags == 1)]
            case "choice":
                tags = np.array([self._case_of(item, value) for value in values], np.int64)
                parts = (self._where(inner, values, tags == k) for k, inner in enumerate(item.items))
                return [tags, *(words for part in parts for words in part)]
        return []

    def _case_of(self, choice: Item, value: Any) -> int:
        for k, case in enumerate(choice.items):
            if type(value) is str and case.form == "constant" and case.detail == value:
                return k
            if type(value) is str and case.form == "string":
                return k
            if case.form == "object" and type(value) is self.types.objects[case.detail].cls:
                return k
            is_tuple = case.form == "tuple" and type(value) is self.types.classes.get(case.detail, tuple)
            if is_tuple and len(value) == len(case.items):
                return k
            if case.form == "member" and value is self.types.classes[case.detail]:
                return k
        raise TypeError("this kernel would put items of another type in a container that it is given")

    def _where(self, item: Item, values: Collection[Any], chosen: Any) -> list[Words]:
        whole = np.zeros((len(item.words()), len(values)), np.int64)
        if len(whole) and chosen.any():
            whole[:, chosen] = self._column(item, [v for v, keep in zip(values, chosen, strict=True) if keep])
        return list(whole)

    def _arrays(self, item: Item, arrays: Collection[Any]) -> list[Words]:
        self.arrays += arrays
        strided = not item.detail[2]
        rows = [
            (address_of(a), *a.shape, *a.strides * strided, *[not a.flags.writeable] * item.flag)
            for a in arrays
        ]
        return list(np.array(rows, np.int64).T)

    def _strings(self, texts: Collection[str], are_letters: bool) -> list[Words]:
        points = code_points("".join(texts))
        if are_letters:
            return [points.astype(np.int64)]
        self._texts.append(points)
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        return [address_of(points) + (np.cumsum(lengths) - lengths) * points.itemsize, lengths]

    def _objects(self, kind: ObjectType, containers: list[Any]) -> Words:
        known = self._addresses[kind]
        new = {id(each): each for each in containers if id(each) not in known}
        for other, theirs in self._addresses.items():
            if (
                other is not kind
                and (kind.may_change or other.may_change)
                and not theirs.keys().isdisjoint(new)
            ):
                raise TypeError(
                    "one container is in two places among the arguments, and the kernel may change it:"
                    " pass a copy in one of them"
                )
        if new:
            addresses = (self._instances if kind.cls else self._containers)(kind, list(new.values())).tolist()
            known.update(zip(new, addresses, strict=True))
            self.packed[kind].update(zip(addresses, new.values(), strict=True))
        return np.array([known[id(each)] for each in containers], np.int64)

    def _instances(self, kind: ObjectType, instances: list[Any]) -> Words:
        """They are filled in later, when all that they refer to have addresses."""
        ones = np.ones(len(instances), np.int64)
        self._unfilled.append((kind, addresses := self._allocate(kind, ones, ones, {}), instances))
        return addresses

    def _fill(self, kind: ObjectType, addresses: Words, instances: list[Any]) -> None:
        records = self.buffers[int(addresses[0])].reshape(len(instances), -1)[:, HEADER_WORDS:]
        rows = list(map(attributes_of, instances))
        for name, item in kind.fields.items():
            values = [row.get(name, MISSING) for row in rows]
            for place, column in zip(kind.places[name], self._column(item, values), strict=True):
                records[:, place] = column
        self.instances.append((kind, addresses, instances, records.copy()))

    def _containers(self, kind: ObjectType, containers: Sequence[Any]) -> Words:
        ones = np.ones(len(containers), np.int64)
        packed = getattr(containers[0], "packed", None) if len(containers) == 1 else None
        if packed and packed.suits(kind):
            self.buffers |= packed.buffers
            return self._allocate(
                kind, ones, ones, {name: [np.array([n])] for name, n in packed.header.items()}
            )
        family = FAMILIES[kind.name]
        sizes = rooms = np.array(list(map(len, containers)), np.int64)
        if kind.name == "deque":
            rooms = np.array([1 << (size - 1).bit_length() for size in sizes.tolist()], np.int64)
        columns = {}
        for name, column in zip(family.columns, columns_of(family, containers), strict=True):
            if len(column):
                if kind.may_change:
                    require_restorable(kind.records.fields[name], column)
                columns[name] = self._column(kind.records.fields[name], column)
        header = {"size": [sizes], "used": [sizes], "room": [rooms]}
        header[family.storage] = [self._allocate(kind.records, sizes, rooms, columns)]
        for name in family.options:
            header[name] = self._column(kind.fields[name], [getattr(each, name) for each in containers])
        return self._allocate(kind, ones, ones, header)

    def _allocate(
        self, kind: ObjectType, sizes: Words, rooms: Words, columns: dict[str, list[Words]]
    ) -> Words:
        """The addresses of objects with room for so many records. `columns` fill the first `sizes`."""
        width, is_single = kind.shape.size, len(rooms) == 1
        words: Any = (
            int(rooms[0]) * width if is_single else rooms * width
        )  # An int costs far less than an array.
        ends: Any = HEADER_WORDS + words if is_single else np.cumsum(HEADER_WORDS + words)
        starts = ends - words
        buffer = np.zeros(ends if is_single else int(ends[-1]), np.int64)
        buffer[starts - 2], buffer[starts - 1] = words * WORD, kind.shape.packed
        records = spread(starts, sizes, width) if len(sizes) > 1 else None
        for name, words in columns.items():
            for place, column in zip(kind.places.get(name, ()), words, strict=False):
                if records is None:
                    buffer[HEADER_WORDS + place :: width][: len(column)] = column
                else:
                    buffer[records + place] = column
        addresses: Words = np.array(address_of(buffer) + starts * WORD, ndmin=1)
        self.buffers[int(addresses[0])] = buffer
        if kind.shape.references or kind.shape.addresses:
            self._roots.append(addresses)
        return addresses


def _numbers(words: list[str], values: Collection[Any]) -> list[Words]:
    dtype = "int64" if words[0] in ("bool", "count") else words[0]
    try:
        numbers = np.fromiter(values, np.complex128 if words[1:] else dtype, len(values))
    except OverflowError:
        raise OverflowError(f"this container holds an integer that does not fit in {dtype}") from None
    if numbers.dtype.kind in "fc" and (np.abs(numbers) >= _EXACT_FLOATS).any():
        for value in values:
            if isinstance(value, int | np.integer) and float(value) != int(value):
                raise OverflowError(f"this container mixes floats with {value}, which a float cannot hold")
    parts = [np.ascontiguousarray(part, dtype) for part in (numbers.real, numbers.imag)[: len(words)]]
    return [
        part.view(np.uint32).astype(np.int64) if dtype == "float32" else part.view(np.int64) for part in parts
    ]
