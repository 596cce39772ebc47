"""Lists as NumPy takes them, and arrays as lists."""

from typing import Any

import numpy as np

from surefold.library.intrinsics import dtype_of, is_array, python_number, uninitialised
from surefold.library.python.storage import is_held, item_example


def _leaf(value: Any) -> Any:
    """A zero of the dtype that NumPy would give the whole."""
    if value is None:
        return 0.0
    if is_held(value):
        return _leaf(item_example(value))
    if isinstance(value, tuple):
        return np.zeros((), np.result_type(*tuple(dtype_of(_leaf(part)) for part in value)))
    return value


def was_bool(item: Any) -> bool:
    """Whether it is a bool that has been promoted. The front end gives this its meaning."""
    raise NotImplementedError


def require_no_mask(index: Any) -> None:
    if index and all(was_bool(item) for item in index):
        raise IndexError(
            "this list is a mask to NumPy, but its bools have become integers: use np.array(mask, bool)"
        )


def _no_shape(example: Any) -> Any:
    if is_held(example):
        return (0, *_no_shape(item_example(example)))
    if isinstance(example, tuple):
        return (len(example), *_no_shape(example[0]))
    return example.shape if is_array(example) else ()


def _present(item: Any) -> Any:
    if item is None:
        raise TypeError("in a kernel, a list that holds None cannot be an array: use NaN in place of None")
    return item


def _shape(value: Any) -> Any:
    if is_held(value):
        return (len(value), *_shape(_present(value[0]))) if len(value) else _no_shape(value)
    if isinstance(value, tuple):
        return (len(value), *_shape(value[0]))
    return value.shape if is_array(value) else ()


def _fill(target: Any, values: Any) -> None:
    if (values.shape != target.shape) if is_array(values) else (len(values) != len(target)):
        raise ValueError("cannot make an array of rows that differ in length")
    if is_array(values):
        target[...] = values
        return
    for k, item in enumerate(values):
        if target.ndim > 1:
            _fill(target[k], _present(item))
        else:
            target[k] = _present(item)


def as_array(values: Any, dtype: Any = None) -> Any:
    """With the dtype and rank that its type of item gives, even if it is empty."""
    array = uninitialised(_shape(values), dtype_of(_leaf(values)) if dtype is None else dtype)
    _fill(array, values)
    return array


def exact_array(values: Any, dtype: Any = None) -> Any:
    """NumPy knows nothing of the items of an empty list."""
    if len(values):
        return as_array(values, dtype)
    return uninitialised(0, np.float64 if dtype is None else dtype)


def concatenate(arrays: Any, axis: Any = 0, shaped: Any = np.asarray) -> Any:
    if not len(arrays):
        raise ValueError("need at least one array to concatenate")
    first = np.moveaxis(shaped(arrays[0]), axis, 0)
    total = 0
    for array in arrays:
        part = np.moveaxis(shaped(array), axis, 0)
        if part.shape[1:] != first.shape[1:]:
            raise ValueError("the arrays must have the same shape, except along the axis that joins them")
        total += len(part)
    at = axis % first.ndim
    result = uninitialised((*first.shape[1 : at + 1], total, *first.shape[at + 1 :]), first.dtype)
    target, start = np.moveaxis(result, axis, 0), 0
    for array in arrays:
        part = np.moveaxis(shaped(array), axis, 0)
        target[start : start + len(part)] = part
        start += len(part)
    return result


def stack(arrays: Any, axis: Any = 0) -> Any:
    return concatenate(arrays, axis, lambda array: np.expand_dims(np.asarray(array), axis))


def vstack(tup: Any) -> Any:
    return concatenate(tup, 0, np.atleast_2d)


def hstack(tup: Any) -> Any:
    return concatenate(tup, 1 if len(_no_shape(tup)) > 2 else 0, np.atleast_1d)


def column_stack(tup: Any) -> Any:
    return stack(tup, 1) if len(_no_shape(tup)) == 2 else concatenate(tup, 1, np.atleast_2d)


def as_list(array: Any) -> Any:
    if not is_array(array):
        return python_number(array)
    return [as_list(row) for row in array] if array.ndim else python_number(array[()])
