"""Structured dtypes as text, which slots, results and the disk cache can hold."""

import json
from typing import Any

import numpy as np

RECORD_CLASSES = (np.ndarray, np.recarray, np.void, np.record)


class OneRecord(np.ndarray[Any, Any]):
    """An element of a structured array, as the view of rank 0 that a kernel is given for it."""


def as_records(value: Any) -> Any:
    """A structured array, or a view of one element; None for anything else."""
    if type(value) not in RECORD_CLASSES or not value.dtype.names:
        return None
    if value.dtype.hasobject:
        raise TypeError("a structured array with a field of objects is not supported: pass the other fields")
    if isinstance(value, np.ndarray) and not value.ndim:
        raise TypeError("a structured array of rank 0 is not supported: pass its element, x[()]")
    return value if value.ndim else np.asarray(value).view(OneRecord)


def _described(dtype: np.dtype[Any]) -> Any:
    if dtype.subdtype:
        return [_described(dtype.base), dtype.shape]
    if dtype.fields is None or dtype.names is None:
        return dtype.str
    fields = [dtype.fields[name] for name in dtype.names]
    return {
        "names": dtype.names,
        "formats": [_described(field[0]) for field in fields],
        "offsets": [field[1] for field in fields],
        "titles": [str(field[2]) if len(field) > 2 else None for field in fields],
        "itemsize": dtype.itemsize,
        "aligned": dtype.isalignedstruct,
        "record": dtype.type is np.record,
    }


def _built(description: Any) -> np.dtype[Any]:
    if isinstance(description, list):
        return np.dtype((_built(description[0]), tuple(description[1])))
    if not isinstance(description, dict):
        return np.dtype(str(description))
    is_record = description.pop("record")
    fields: Any = description | {"formats": list(map(_built, description["formats"]))}
    made: np.dtype[Any] = np.dtype(fields)
    return np.dtype((np.record, made)) if is_record else made


def dtype_text(dtype: np.dtype[Any]) -> str:
    return json.dumps(_described(dtype))


def dtype_from(text: str) -> np.dtype[Any]:
    """Of a plain dtype's name too."""
    return _built(json.loads(text)) if text.startswith("{") else np.dtype(text)
