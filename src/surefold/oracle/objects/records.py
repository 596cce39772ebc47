"""Structured arrays and their elements, whose fields are the device's arrays and numbers."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np

from surefold.oracle.grids import Cast, Grid, plain_key
from surefold.oracle.scalars import Scalar, from_numpy, to_numpy

_SIZES = ("shape", "size", "ndim", "itemsize", "nbytes")


def is_structured(value: Any) -> bool:
    """Whether an argument is, or holds, a structured array or dtype."""
    if type(value) in (list, tuple):
        return bool(value) and (type(value[0]) is Table or all(map(_is_field, value)))
    return type(value) is Table or (type(value) is Cast and value.dtype.names is not None) or _is_code(value)


def _is_field(item: Any) -> bool:
    return type(item) is tuple and len(item) > 1 and type(item[0]) is str


def _is_code(value: Any) -> bool:
    return type(value) is str and "," in value and "->" not in value


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, Table | Cast):
        return value.original
    return (
        value.settled()
        if isinstance(value, Grid)
        else to_numpy(value)
        if isinstance(value, Scalar)
        else value
    )


def _carried(found: Any) -> Any:
    if isinstance(found, np.ndarray | np.void) and found.dtype.names:
        return Table(found)
    if isinstance(found, np.ndarray):
        return Grid(np.asarray(found))
    return from_numpy(found) if isinstance(found, np.generic) else found


def called(function: Any, /, *args: Any, **keywords: Any) -> Any:
    """By NumPy itself, since none of these computes."""
    function = np.zeros if function is np.empty else np.zeros_like if function is np.empty_like else function
    if function.__name__ in ("sort", "argsort"):
        keywords["kind"] = "stable"
    return _carried(function(*map(_plain, args), **{name: _plain(v) for name, v in keywords.items()}))


class Table:
    def __init__(self, original: Any) -> None:
        vars(self)["original"] = original

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.original)

    def __len__(self) -> int:
        return len(self.original)

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return _carried(self.original[plain_key(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        """Field by field, so that each store is checked."""
        data = np.asarray(self.original)
        names = data.dtype.names or ()
        if not data.ndim and not isinstance(key, str) and key is not ...:
            key = names[key]
        if isinstance(key, str):
            _carried(data[key])[...] = value
            return
        if type(value) is Table:
            source = np.array(value.original)
            if source.dtype == data.dtype:
                data[plain_key(key)] = source
                return
            value = tuple(_carried(source[name]) for name in source.dtype.names or ())
        places = plain_key(key.copy() if isinstance(key, Grid) else key)
        parts = value if isinstance(value, tuple) else [value] * len(names)
        for name, part in list(zip(names, parts, strict=True)):
            _carried(data[name])[places] = part

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.original, name)
        if callable(found):
            return functools.partial(called, found)
        return found if name in _SIZES else Cast(found) if name == "dtype" else _carried(found)

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self.original, name)  # Only a record array has its fields as attributes.
        self[name] = value

    def __repr__(self) -> str:
        return repr(self.original)
