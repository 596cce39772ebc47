"""What stands for a table, a column or a scalar during one call. A compile reads only their attributes."""

import ctypes
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefold.interop.tabular.directory import directory
from surefold.interop.tabular.scalars import words_of
from surefold.support.memory_layout import address_of

COLUMN, TEXT = "column ", "text "  # The name of an attribute may be one of these, and then any string.
WHOLE = "whole"  # The attribute that gives the caller's object, to be taken as one array.
_NOTHING = np.zeros(2, np.int64)


class Opened:
    source: Any = None  # The caller's object.

    @property
    def library(self) -> str:
        return type(self.source).__module__.partition(".")[0]

    @property
    def whole(self) -> Any:
        return self.source

    def prepare(self, written: Iterable[tuple[str, NDArray[Any]]]) -> None:
        """Just before the call, which writes those arrays."""


class Buffer(NamedTuple):
    """One chunk's items."""

    owner: object
    address: int
    offset: int  # In items.
    length: int


class Strand:
    """Items of one dtype, "bit" among them, in any number of chunks. An item may be several `words` of it."""

    def __init__(self, buffers: Sequence[Buffer], dtype: str, words: int = 1) -> None:
        self.buffers = [each for each in buffers if each.length]
        chunks = self.buffers or [Buffer(None, address_of(_NOTHING), 0, 1)]
        self._bits = {"bit": 1, "base": 0}.get(dtype, -1)
        self._bits = 8 * words * np.dtype(dtype).itemsize if self._bits < 0 else self._bits
        ends = list(itertools.accumulate(each.length for each in chunks))
        unit, step = (8, 1) if dtype == "bit" else (1, self._bits // 8)
        bases = [
            unit * each.address + step * (each.offset - end + each.length)
            for each, end in zip(chunks, ends, strict=True)
        ]
        self._records: NDArray[Any] | None
        self._records, self.shift = directory(ends, bases) if chunks[1:] else (None, 0)
        self.place = bases[0] if self._records is None else address_of(self._records)
        self.last = ends[-1] - 1
        self.form = f"{dtype} {words} {len(chunks) > 1:d}"
        self._dtype, self._words = dtype, words

    def joined(self) -> NDArray[Any]:
        """A copy of the items. Those of several words make rows."""
        dtype = {"bit": "bool", "base": "int64"}.get(self._dtype, self._dtype)
        parts = [np.empty(0, dtype)]
        for each in self.buffers:
            if self._dtype == "base":
                parts.append(np.full(each.length, each.address, dtype))
                continue
            start, stop = self._span(each)
            raw = np.ctypeslib.as_array((ctypes.c_uint8 * (stop - start)).from_address(start))
            if self._dtype == "bit":
                raw = np.unpackbits(raw, bitorder="little")[each.offset % 8 :][: each.length]
            parts.append(raw.view(dtype))
        items = np.concatenate(parts)
        return items.reshape(-1, self._words) if self._words > 1 else items

    def spans(self) -> list[tuple[int, int]]:
        """Of addresses."""
        return [self._span(each) for each in self.buffers * bool(self._bits)]

    def _span(self, buffer: Buffer) -> tuple[int, int]:
        _, address, offset, length = buffer
        return address + offset * self._bits // 8, address + ((offset + length) * self._bits + 7) // 8


Items = Strand | NDArray[Any]


class Vocabulary(Opened):
    """Numbers the strings that one call meets, so that equal ones have equal numbers."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._words: list[str] = []
        self._order: NDArray[np.int64] | None = None

    def numbers(self, words: Iterable[str]) -> NDArray[np.int64]:
        known = self._numbers
        return np.array([known.setdefault(word, len(known)) for word in words], np.int64)

    def words(self) -> list[str]:
        if len(self._words) < len(self._numbers):
            self._words = list(self._numbers)
        return self._words

    @property
    def order(self) -> NDArray[np.int64]:
        """Will hold the place and the last row of a strand, which has each string's rank by its number."""
        self._order = np.zeros(2, np.int64) if self._order is None else self._order
        return self._order

    def prepare(self, written: Iterable[tuple[str, NDArray[Any]]]) -> None:
        if self._order is not None:
            words = self.words() or [""]
            self._ranks = np.argsort(sorted(range(len(words)), key=words.__getitem__)).astype(np.int64)
            self._order[:] = address_of(self._ranks), len(words) - 1

    def __getattr__(self, name: str) -> int:
        if not name.startswith(TEXT):
            raise AttributeError(name)
        return int(self.numbers([name.removeprefix(TEXT)])[0])


class Column(Opened):
    """`kind` is "number", "time", "decimal" or "label".

    `detail` is a time's dtype, a decimal's scale, or for labels whether no two codes mean the same.
    `present` has a bit for each row, and `absent` is a mask. A label's code, plus that chunk's entry in
    `starts` if there is one, is a position in `dictionary`.
    """

    present: Items | None = None
    absent: NDArray[np.bool_] | None = None
    starts: Items | None = None
    dictionary: Sequence[str] = ()
    vocabulary: Vocabulary
    has_python_numbers = False
    has_negative_codes = False  # Which stand for nulls.
    joined: Callable[[], NDArray[Any]] | None = None
    _copied: Sequence[Strand] = ()

    def __init__(self, kind: str, detail: object, values: Items, rows: int) -> None:
        self.kind, self.detail, self.values, self.rows = kind, detail, values, rows

    @property
    def has_nulls(self) -> bool:
        return self.present is not None or self.absent is not None or self.has_negative_codes

    @property
    def is_array(self) -> bool:
        """Whether it is numbers that are only cut into chunks or packed."""
        return self.kind == "number" and not self.has_nulls

    @property
    def form(self) -> str:
        """All that code which reads it depends on, beyond its attributes' own types."""
        return repr((self.kind, str(self.detail), self.has_python_numbers, self.has_negative_codes))

    @property
    def numbers(self) -> NDArray[np.int64]:
        """The vocabulary's, for each code."""
        return self.vocabulary.numbers(self.dictionary or [""])

    def __getattr__(self, name: str) -> int:
        """A string's code, or one that nothing has."""
        if not name.startswith(TEXT):
            raise AttributeError(name)
        text = name.removeprefix(TEXT)
        return self.dictionary.index(text) if text in self.dictionary else len(self.dictionary)

    def copy_strands(self) -> None:
        """Puts arrays in their place, since only arrays go to a GPU."""
        for name in ("values", "present", "starts"):
            if isinstance(strand := getattr(self, name), Strand):
                self._copied = *self._copied, strand
                setattr(self, name, strand.joined())

    def prepare(self, written: Iterable[tuple[str, NDArray[Any]]]) -> None:
        """No analysis sees that a strand and an array are the same memory."""
        strands = [each for each in (self.values, self.present, *self._copied) if isinstance(each, Strand)]
        for name, array in written:
            low, high = np.lib.array_utils.byte_bounds(array)
            if any(start < high and low < stop for each in strands for start, stop in each.spans()):
                raise ValueError(
                    f"`{name}`: the call writes to memory that a column shares: pass a copy, np.array({name})"
                )


class Table(Opened):
    def __init__(self, source: Any, names: Iterable[Any], is_matrix: bool = False) -> None:
        self.source, self.names, self.rows = source, list(names), len(source)
        self.width = len(self.names)
        self.is_matrix = is_matrix
        self._columns: dict[str, Any] = {}

    def __getattr__(self, attribute: str) -> Any:
        name = attribute.removeprefix(COLUMN)
        if name == attribute or self.names.count(name) != 1:
            raise AttributeError(attribute)
        if name not in self._columns:
            self._columns[name] = self.source[name]
        return self._columns[name]


class Scalar(Opened):
    """A time or a decimal, as an integer of two signed words."""

    def __init__(self, kind: str, detail: object, value: int) -> None:
        self.form = repr((kind, str(detail)))
        self.high, self.low = words_of(value)
