"""The type of a value, and types as dtypes."""

import itertools
from typing import Any

import numpy as np

from surefold.numba import types
from surefold.support import typed_containers
from surefold.support.heap_layout import Item
from surefold.support.memory_layout import layout_of

_PYTHON = {
    bool: types.boolean,
    float: types.float64,
    complex: types.complex128,
    str: types.unicode_type,
    type(None): types.none,
    bytes: types.Bytes("bytes"),
    range: types.RangeType("range_state_int64"),
}


def from_dtype(dtype: Any) -> types.Type:
    dtype = np.dtype(dtype)
    if dtype.names:
        return types.Record(dtype)
    if dtype.kind in "Mm":
        return (types.NPDatetime if dtype.kind == "M" else types.NPTimedelta)(np.datetime_data(dtype)[0])
    if dtype.kind in "US":
        return (
            types.UnicodeCharSeq(dtype.itemsize // 4) if dtype.kind == "U" else types.CharSeq(dtype.itemsize)
        )
    found = vars(types).get("boolean" if dtype.kind == "b" else dtype.name)
    if not isinstance(found, types.Number | types.Boolean):
        raise NotImplementedError(f"the dtype {dtype} is not supported")
    return found


def as_dtype(kind: types.Type) -> np.dtype[Any]:
    if isinstance(kind, types.Record):
        return kind.dtype
    if isinstance(kind, types.DTypeSpec):
        return as_dtype(kind.dtype)
    if not isinstance(kind, types.Number | types.Boolean | types.NPDatetime | types.NPTimedelta):
        raise NotImplementedError(f"{kind!r} is not a dtype")
    return np.dtype(kind.name)


def is_nonelike(kind: Any) -> bool:
    return kind is None or isinstance(kind, types.NoneType | types.Omitted)


def typeof(value: Any) -> types.Type:
    if isinstance(value, np.generic) and not isinstance(value, str):
        return from_dtype(value.dtype)
    if found := next((kind for cls, kind in _PYTHON.items() if isinstance(value, cls)), None):
        return found
    if isinstance(value, int):
        return types.int64 if value < 2**63 else types.uint64
    if isinstance(value, slice):
        return types.slice2_type if value.step is None else types.slice3_type
    if isinstance(value, np.ndarray):
        layout = {"C": "C", "F": "F"}.get(layout_of(value), "A")
        return types.Array(from_dtype(value.dtype), value.ndim, layout, not value.flags.writeable)
    if isinstance(value, tuple):
        return types.BaseTuple.from_types(
            map(typeof, value), hasattr(value, "_fields") and type(value) or None
        )
    if isinstance(value, typed_containers.Typed | list | set):
        return _container_type(value)
    if isinstance(value, np.dtype):
        return types.DType(from_dtype(value))
    if isinstance(value, types.Type):
        return types.NumberClass(value)
    if isinstance(value, type) and issubclass(value, np.generic):
        return types.NumberClass(from_dtype(value))
    if found := getattr(value, "_numba_type_", None):
        return found  # type: ignore[no-any-return]
    if isinstance(value, np.random.Generator):
        return types.npy_rng
    raise ValueError(f"a {type(value).__name__} has no type in compiled code")


def _item_type(item: Item) -> types.Type:
    return types.BaseTuple.from_types(map(_item_type, item.items)) if item.items else from_dtype(item.detail)


def _container_type(container: Any) -> types.Type:
    is_dict = isinstance(container, typed_containers.Dict)
    given = getattr(container, "given_types", ())
    if given and all(isinstance(kind, types.Type) for kind in given):
        return (types.DictType if is_dict else types.ListType)(*given)
    declared = getattr(container, "columns", ()) or (None, None)
    first = [(key, container[key]) if is_dict else (key,) for key in itertools.islice(container, 1)]
    if not (first or all(declared)):
        raise ValueError(f"the items of this empty {type(container).__name__} have no known type")
    columns = [
        _item_type(item) if item else typeof(first[0][k]) for k, item in enumerate(declared[: 1 + is_dict])
    ]
    if is_dict:
        return types.DictType(*columns)
    if type(container) is list:
        return types.List(columns[0])
    return (types.Set if type(container) is set else types.ListType)(columns[0])
