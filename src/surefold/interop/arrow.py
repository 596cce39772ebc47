"""Columns through Arrow's C data and stream interfaces, which PyArrow, Polars and others export."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefold.interop.columns import Chunk, Column, read_only
from surefold.interop.dtypes import DECIMALS, ONE_COLUMN, STRINGS, unsupported

_CURE = "replace them with fill_null(value), or remove them with drop_null() (drop_nulls() in Polars)"
_UNITS = {"s": "s", "m": "ms", "u": "us", "n": "ns"}
_DTYPES = {
    code: np.dtype(name)
    for code, name in {
        **dict(zip("bcCsSiIlLefg", "?bBhHiIqQefd", strict=True)),
        **{f"ts{code}": f"datetime64[{unit}]" for code, unit in _UNITS.items()},
        **{f"tD{code}": f"timedelta64[{unit}]" for code, unit in _UNITS.items()},
        "tdD": "datetime64[D]",
        "tdm": "datetime64[ms]",
    }.items()
}
_DAYS = np.dtype("datetime64[D]")
# By the first letter of a format: its name, and the cure.
_OTHERS = {
    "n": ("null", "cast it to a numeric type, and fill its nulls"),
    "d": ("decimal", DECIMALS),
    "t": ("time", "cast it to an integer type, which gives its ticks"),
    "+": ("list", "pass its flattened values and its offsets as two arrays"),
    **dict.fromkeys("uUvzZw", ("string", STRINGS)),
}

_Release = ctypes.CFUNCTYPE(None, c_void_p)
_Getter = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p)
_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Schema(ctypes.Structure):
    _fields_ = (
        ("format", c_char_p),
        ("name", c_char_p),
        ("metadata", c_void_p),
        ("flags", c_int64),
        ("n_children", c_int64),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", _Release),
        ("private_data", c_void_p),
    )


class _Array(ctypes.Structure):
    _fields_ = (
        ("length", c_int64),
        ("null_count", c_int64),
        ("offset", c_int64),
        ("n_buffers", c_int64),
        ("n_children", c_int64),
        ("buffers", POINTER(c_void_p)),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", _Release),
        ("private_data", c_void_p),
    )


class _Stream(ctypes.Structure):
    _fields_ = (
        ("get_schema", _Getter),
        ("get_next", _Getter),
        ("get_last_error", ctypes.CFUNCTYPE(c_char_p, c_void_p)),
        ("release", _Release),
        ("private_data", c_void_p),
    )


class _Received:
    """A structure that a stream filled in, and that the consumer must release."""

    def __init__(self, structure: _Schema | _Array) -> None:
        self.structure: Any = structure
        self.address = ctypes.addressof(structure)

    def __del__(self) -> None:
        if self.structure.release:
            self.structure.release(self.address)


class _Memory:
    """The base of a NumPy view of an Arrow buffer, which keeps the buffer's owner alive."""

    __slots__ = ("__array_interface__", "owner")

    def __init__(self, owner: object, address: int, count: int, dtype: np.dtype[Any]) -> None:
        self.owner = owner
        self.__array_interface__ = {
            "data": (address, True),
            "shape": (count,),
            "typestr": dtype.str,
            "version": 3,
        }


class Piece(NamedTuple):
    """One chunk, with the addresses of its buffers. It has no `validity` unless something is null."""

    owner: object
    length: int
    offset: int
    validity: int
    values: int

    def items(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        return np.asarray(_Memory(self.owner, self.values + self.offset * dtype.itemsize, self.length, dtype))


def exported(source: Any) -> tuple[str, list[Piece]]:
    """The column's format, and those of its chunks that are not empty."""
    if hasattr(type(source), "__arrow_c_array__"):
        schema, array = source.__arrow_c_array__()
        code = _format(_Schema.from_address(_pointer_in(schema, b"arrow_schema")))
        return code, _pieces(_Array.from_address(_pointer_in(array, b"arrow_array")), array)
    capsule = source.__arrow_c_stream__()
    address = _pointer_in(capsule, b"arrow_array_stream")
    stream = _Stream.from_address(address)

    def receive(getter: Any, structure: _Schema | _Array) -> _Received:
        received = _Received(structure)
        if code := getter(address, received.address):
            reason = stream.get_last_error(address) or b"no reason given"
            raise OSError(code, f"reading an Arrow stream failed: {reason.decode(errors='replace')}")
        return received

    schema = receive(stream.get_schema, _Schema())
    code, pieces = _format(schema.structure), []
    while (array := receive(stream.get_next, _Array())).structure.release:
        pieces += _pieces(array.structure, array)
    return code, pieces


def as_column(source: Any) -> Column:
    return column_of(*exported(source))


def column_of(code: str, pieces: list[Piece]) -> Column:
    dtype = dtype_of(code)
    return Column([_chunk(piece, dtype) for piece in pieces] or [Chunk(read_only(np.empty(0, dtype)))], _CURE)


def _format(schema: _Schema) -> str:
    """Raises unless its arrays are a validity bitmap and a buffer of items."""
    code: str = schema.format.decode(errors="replace")
    if schema.dictionary:
        raise unsupported("dictionary (categorical)", "pass its codes, or cast it to its values' type")
    if extension := _metadata(schema.metadata).get(b"ARROW:extension:name"):  # Its storage is something else.
        name = f"{extension.decode(errors='replace')} (an Arrow extension type)"
        raise unsupported(
            name, "cast it to a plain type, or pass its .storage if that holds the numbers meant"
        )
    if code == "+r":
        raise unsupported("run-end encoded", "decode it with pyarrow.compute.run_end_decode")
    if code == "+s":
        raise TypeError(ONE_COLUMN)
    if not code.startswith("d:"):
        dtype_of(code)
    return code


def dtype_of(code: str) -> np.dtype[Any]:
    dtype = _DTYPES.get(code.partition(":")[0])  # What follows is a time zone; the ticks are in UTC.
    if dtype is None:
        name, cure = _OTHERS.get(code[:1], ("other", "cast it to float64"))
        raise unsupported(f"{name} (Arrow format {code!r})", cure)
    return dtype


def _metadata(address: int | None) -> dict[bytes, bytes]:
    """A count of pairs, and then each key and value after its length."""
    if not address:
        return {}
    texts, at = [], address + 4
    for _ in range(2 * ctypes.c_int32.from_address(address).value):
        length = ctypes.c_int32.from_address(at).value
        texts.append(ctypes.string_at(at + 4, length))
        at += 4 + length
    return dict(zip(texts[::2], texts[1::2], strict=True))


def _pieces(array: _Array, owner: object) -> list[Piece]:
    if not array.length:
        return []
    validity, values = array.buffers[:2]
    has_nulls = validity and array.null_count
    if has_nulls and array.null_count < 0:  # The count is unknown.
        has_nulls = not _bits(owner, validity, array.offset, array.length).all()
    return [Piece(owner, array.length, array.offset, validity if has_nulls else 0, values)]


def _chunk(piece: Piece, dtype: np.dtype[Any]) -> Chunk:
    owner, length, offset, validity, address = piece
    if dtype.kind == "b":
        values = read_only(_bits(owner, address, offset, length))
    elif dtype.kind == "M" and dtype == _DAYS:  # Arrow's days have 32 bits, and NumPy's 64.
        values = read_only(piece.items(np.dtype("i4")).astype(dtype))
    else:
        values = piece.items(dtype)
    return Chunk(values, _bits(owner, validity, offset, length, inverted=True) if validity else None)


def _bits(owner: object, address: int, offset: int, length: int, inverted: bool = False) -> NDArray[np.bool_]:
    skipped, first = divmod(offset, 8)
    packed = np.asarray(_Memory(owner, address + skipped, (first + length + 7) // 8, np.dtype(np.uint8)))
    unpacked = np.unpackbits(~packed if inverted else packed, bitorder="little")
    return unpacked[first : first + length].view(np.bool_)
