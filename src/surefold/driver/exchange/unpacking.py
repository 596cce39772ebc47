"""Reads containers from the heap of a call that has just ended. It works a column at a time."""

import bisect
import collections
import ctypes
import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from surefold.driver.exchange.classes import may_change_class, restored
from surefold.driver.exchange.packing import HEADER_WORDS, Packer
from surefold.driver.exchange.types import ObjectType, Types, Words, gather, spread, window
from surefold.inputs.held import FACTORIES, FAMILIES, IMMUTABLE, UNKNOWN, columns_of, refill
from surefold.interop.tabular import scalars
from surefold.runtime.capi import word_at
from surefold.support import typed_containers
from surefold.support.abi import WORD
from surefold.support.heap_layout import HEADER_BYTES, IS_FLOAT, NOT_BOOL, Item
from surefold.support.lookups import MISSING
from surefold.support.memory_layout import address_of
from surefold.support.record_dtypes import dtype_from
from surefold.support.typed_containers import Typed

Owner = tuple[int, int, Callable[[], Any]]  # A range of addresses, and how to get what keeps it alive.
_TYPED = {"list": typed_containers.List, "dict": typed_containers.Dict}


class Packed:
    """A typed container's own copy of its storage, and the fields of its header."""

    def __init__(self, types: Types, kind: ObjectType, address: int, known: dict[int, Any]) -> None:
        self._types, self._kind = types, kind
        words = window(address, (kind.shape.size,)).tolist()
        self.header = {name: words[place] for name, (place,) in kind.places.items()}
        self.size = self.header["size"]
        self.buffers: dict[int, Any] = {}
        for name in kind.parts:
            if start := self.header[name]:
                count = HEADER_WORDS + int(window(start - HEADER_BYTES, (1,))[0]) // WORD
                buffer = known[start] if start in known else window(start - HEADER_BYTES, (count,)).copy()
                self.header[name] = start = address_of(buffer) + HEADER_BYTES
                self.buffers[start] = buffer
        self.description = Item("container", kind.name, True, _columns(kind))

    def suits(self, kind: ObjectType) -> bool:
        return kind.name == self._kind.name and kind.records.fields == self._kind.records.fields

    def unpacked(self) -> Any:
        header = {name: np.array([word]) for name, word in self.header.items()}
        return FAMILIES[self._kind.name].cls(
            Unpacker(Packer(self._types), list).contents(self._kind, header)[0]
        )


class Unpacker:
    """`owners` lists all the memory, besides the arguments' containers' own, that an array might show."""

    def __init__(self, packer: Packer, owners: Callable[[], list[Owner]]) -> None:
        self._packer, self._types = packer, packer.types
        self._other_owners = owners
        self._made = {kind: dict(known) for kind, known in packer.packed.items()}
        self._unfilled: list[tuple[ObjectType, Words, list[Any]]] = []
        self._refills: list[tuple[Any, str, Iterable[Any], tuple[Item, ...]]] = []

    def result(self, number: int, address: int) -> Any:
        item = self._types.results[number]
        return self.value(item, window(address, (len(item.words()),)))

    def value(self, item: Item, words: Words) -> Any:
        (found,) = self._column(item, np.asarray(words)[:, None])
        self._finish()
        return found

    def write_back(self) -> None:
        for kind, addresses, instances, before in self._packer.instances:
            if kind.is_changed:
                self._fill(kind, addresses, instances, before)
        for kind, containers in self._packer.packed.items():
            plain = {}
            for address, container in () if kind.cls else containers.items():
                if isinstance(container, Typed) and kind.is_flat and len(containers) == 1:
                    container.keep(Packed(self._types, kind, address, self._packer.buffers), kind.may_change)
                elif kind.may_change:
                    plain[address] = container
            if plain:
                found = self.contents(kind, _headers(kind, np.array(list(plain))), list(plain.values()))
                for container, items in zip(plain.values(), found, strict=True):
                    self._refills.append((container, kind.name, items, _columns(kind)))
        self._finish()

    def _finish(self) -> None:
        """Containers come last, since the hash of an instance may need its attributes."""
        while self._unfilled:
            self._fill(*self._unfilled.pop())
        while self._refills:
            refill(*self._refills.pop())

    def _fill(self, kind: ObjectType, addresses: Words, instances: list[Any], before: Any = None) -> None:
        """Assigns the attributes, or only those whose words differ from what they were `before`."""
        records = gather(addresses, kind.shape.size)
        for name, item in kind.fields.items():
            words, chosen = records[:, kind.places[name]], instances
            if before is not None:
                changed = np.flatnonzero((words != before[:, kind.places[name]]).any(axis=1))
                words, chosen = words[changed], [instances[k] for k in changed.tolist()]
            for instance, value in zip(chosen, self._column(item, words.T), strict=True):
                if value is not MISSING:
                    object.__setattr__(instance, name, value)

    def _make_instances(self, kind: ObjectType, addresses: list[int]) -> None:
        """With all that they refer to directly, so that a long chain is read in one step."""
        found: dict[ObjectType, dict[int, Any]] = collections.defaultdict(dict)
        pending = [(kind, address) for address in addresses]
        while pending:
            kind, address = pending.pop()
            if address and address not in (made := self._made.setdefault(kind, {})):
                made[address] = found[kind][address] = object.__new__(kind.cls)
                pending += [(inner, word_at(address + WORD * place).value) for place, inner in kind.links]
        self._unfilled += [(kind, np.array(list(new)), list(new.values())) for kind, new in found.items()]

    def _column(self, item: Item, words: Any) -> list[Any]:
        """`words` has a row for each word of the item, and a column for each value."""
        count = words.shape[1]
        match item.form:
            case "number":
                return _numbers(item, words)
            case "mixed":
                numbers = _numbers(item.items[0], words[:1])
                for place in np.flatnonzero(words[1] & IS_FLOAT == 0).tolist():
                    numbers[place] = (int if words[1, place] & NOT_BOOL else bool)(numbers[place])
                return numbers
            case "tuple":
                columns = [self._column(inner, part) for inner, part in _parts(item, words)]
                rows = zip(*columns, strict=True) if columns else [()] * count
                named = (
                    functools.partial(tuple.__new__, self._types.classes[item.detail])
                    if item.detail
                    else None
                )
                return list(map(named, rows) if named else rows)
            case "element" if item.detail[0] == "label":
                return list(map(self._packer.vocabulary.words().__getitem__, words[0].tolist()))
            case "element":
                return scalars.decoded(item.detail[0], item.detail[1], words)
            case "enum":
                return list(map(type(self._types.classes[item.detail]), _numbers(item.items[0], words)))
            case "records":
                (anchor,), kind = item.items, np.recarray if item.flag else np.ndarray
                typed = anchor._replace(detail=(dtype_from(item.detail), *anchor.detail[1:]))
                found = (a if type(a) is kind else a.view(kind) for a in self._column(typed, words))
                return [array if array.ndim else array[()] for array in found]
            case "string":
                return list(map(chr if item.flag else _string, *words.tolist()))
            case "member":
                return [self._types.classes[item.detail]] * count
            case "array":
                return [self._array(item, row) for row in words.T.tolist()]
            case "object":
                return self._objects(self._types.objects[item.detail], words[0])
            case "optional" | "choice":
                values: list[Any] = [MISSING if item.flag else None] * count
                for tag, (inner, part) in enumerate(_parts(item, words[1:]), item.form == "optional"):
                    places = np.flatnonzero(words[0] == tag)
                    for place, value in zip(
                        places.tolist(), self._column(inner, part[:, places]), strict=True
                    ):
                        values[place] = value
                return values
        return [FACTORIES[item.detail] if item.form == "builtin" else item.detail] * count

    def _objects(self, kind: ObjectType, addresses: Words) -> list[Any]:
        made, wanted = self._made.setdefault(kind, {}), addresses.tolist()
        new = [address for address in dict.fromkeys(wanted) if address not in made]
        if kind.cls:
            self._make_instances(kind, new)
        elif new and kind.is_typed and kind.is_flat:
            for address in new:
                made[address] = _TYPED[kind.name]()
                made[address].keep(Packed(self._types, kind, address, {}), True)
        elif new and kind.name in IMMUTABLE:
            found = self.contents(kind, _headers(kind, np.array(new)))
            while self._unfilled and kind.name == "frozenset":  # An instance's hash may need its attributes.
                self._fill(*self._unfilled.pop())
            for address, items in zip(new, found, strict=True):
                made.setdefault(address, FAMILIES[kind.name].cls(items))
        elif new:
            family, headers = FAMILIES[kind.name], _headers(kind, np.array(new))
            cls = _TYPED[kind.name] if kind.is_typed else family.cls
            if family.options:
                (option,) = family.options
                rows = gather(np.array(new), kind.shape.size)[:, kind.places[option]].T
                fresh: list[Any] = [
                    cls((), n) if cls is collections.deque else cls(n)
                    for n in self._column(kind.fields[option], rows)
                ]
            else:
                fresh = [cls() for _ in new]
            made.update(zip(new, fresh, strict=True))  # First, since a container may hold itself.
            for container, items in zip(fresh, self.contents(kind, headers), strict=True):
                self._refills.append((container, kind.name, items, _columns(kind)))
        return [made[address] for address in wanted]

    def contents(
        self, kind: ObjectType, headers: dict[str, Words], given: Sequence[Any] = ()
    ) -> list[Iterable[Any]]:
        """For each container, its items, or its pairs of key and value. `given` are the caller's own."""
        family, records, sizes = FAMILIES[kind.name], kind.records, headers["size"]
        if not np.count_nonzero(sizes):
            return [()] * len(sizes)
        rows = _live_records(kind, headers)
        columns = [
            self._column(records.fields[name], rows.T[records.places[name]]) for name in family.columns
        ]
        if given and not kind.is_typed and any(map(may_change_class, _columns(kind))):
            columns = list(map(restored, _columns(kind), columns_of(family, given), columns))
        if len(sizes) == 1:
            return [zip(*columns, strict=True) if columns[1:] else columns[0]]
        items = list(zip(*columns, strict=True)) if columns[1:] else columns[0]
        return [items[start:stop] for start, stop in itertools.pairwise([0, *np.cumsum(sizes).tolist()])]

    @functools.cached_property
    def _arrays(self) -> dict[Any, Any]:
        return {(address_of(a), a.shape, a.strides, a.dtype): a for a in self._packer.arrays}

    @functools.cached_property
    def _owners(self) -> list[Owner]:
        """In order of address. Of those that overlap, each reaches further than the one before."""
        given = [owning(array) for array in self._packer.arrays]
        found: list[Owner] = []
        for owner in sorted([*given, *self._other_owners()], key=lambda owner: (owner[0], -owner[1])):
            found += [owner] if not found or owner[1] > found[-1][1] else []
        return found

    def _array(self, item: Item, words: list[int]) -> Any:
        dtype, rank, contiguous = item.detail
        address, shape = words[0], tuple(words[1 : 1 + rank])
        if 0 in shape:
            return np.empty(shape, dtype)
        strides = None if contiguous else tuple(words[1 + rank : 1 + 2 * rank])
        key = address, shape, window(address, shape, dtype, strides=strides).strides, np.dtype(dtype)
        if key not in self._arrays:
            owner = self._owners[bisect.bisect_right(self._owners, address, key=lambda owner: owner[0]) - 1][
                2
            ]()
            read_only = (item.flag and words[-1]) or not owner.flags.writeable
            is_whole = key == (address_of(owner), owner.shape, owner.strides, owner.dtype) and not read_only
            made = window(address, shape, dtype, strides=strides, read_only=read_only, owner=owner)
            self._arrays[key] = owner if is_whole else made
        return self._arrays[key]


def _string(address: int, length: int) -> str:
    return ctypes.string_at(address, 4 * length).decode("utf-32-le", "surrogatepass") if length else ""


def _columns(kind: ObjectType) -> tuple[Item, ...]:
    return tuple(kind.records.fields.get(name, UNKNOWN) for name in FAMILIES[kind.name].columns)


def owning(array: Any) -> Owner:
    return (*byte_bounds(array), lambda: array)


def _parts(item: Item, words: Any) -> Iterable[tuple[Item, Any]]:
    start = 0
    for inner in item.items:
        yield inner, words[start : (start := start + len(inner.words()))]


def _headers(kind: ObjectType, addresses: Words) -> dict[str, Words]:
    rows = gather(addresses, kind.shape.size)
    return {name: rows[:, places[0]] for name, places in kind.places.items() if places}


def _live_records(kind: ObjectType, headers: dict[str, Words]) -> Words:
    """The words of each item of each container, as rows."""
    records, starts = kind.records, headers[FAMILIES[kind.name].storage]
    width, counts = records.shape.size, headers.get("used", headers["size"])
    if kind.name == "deque":
        places = spread(headers["head"], counts, 1) & np.repeat(headers["room"] - 1, counts)
        return gather(np.repeat(starts, counts) + places * width * WORD, width)
    if len(starts) == 1 and width:
        rows: Words = window(int(starts[0]), (int(counts[0]), width))
    else:
        rows = gather(spread(starts, counts, width * WORD), width)
    return (
        rows
        if "used" not in headers or len(rows) == headers["size"].sum()
        else rows[rows[:, records.places["code"][0]] >= 0]
    )


def _numbers(item: Item, words: Any) -> list[Any]:
    """As a kernel's other results: an integer is Python's, and a float keeps its dtype."""
    word = item.words()[0]
    if word == "float32":
        numbers = words.astype(np.uint32).view(np.float32)
    else:
        numbers = words != 0 if word == "bool" else words.view("int64" if word == "count" else word)
    numbers = np.ascontiguousarray(numbers.T).view(item.detail)[:, 0] if len(numbers) == 2 else numbers[0]
    return numbers.tolist() if item.flag or "int" in word else list(numbers)
