"""The labels of pandas' and xarray's axes. Surefold pairs elements by position, so those must be equal."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from surefold.interop.views import loaded

_CURE = "align them first, or pass np.asarray(x) to go by position"


def mismatch(first: Any, first_axis: int, second: Any, second_axis: int) -> str:
    """Why two axes cannot be paired by position, if so. With no `second`, the labels must be 0, 1, ..."""
    name, index = _axis(first, first_axis)
    if second is None:
        is_default = index.equals(loaded("pandas", "RangeIndex")[0](len(index)))
        return (
            ""
            if is_default
            else "an array of integers selects by label here, and the labels are not 0, 1, ..."
        )
    other_name, other = _axis(second, second_axis)
    if name is not None and other_name is not None and name != other_name:
        return f"the dimensions {name!r} and {other_name!r} would be combined element by element"
    if index is None or other is None:
        is_equal = first.shape[first_axis] == second.shape[second_axis]
    else:
        is_equal = index.is_(other) or index.equals(other)
    return "" if is_equal else "two arguments that are combined element by element have different labels"


def require_paired(first: Any, first_axis: int, second: Any, second_axis: int) -> None:
    if problem := mismatch(first, first_axis, second, second_axis):
        raise ValueError(f"{problem}: {_CURE}")


def require_equal_labels(operands: Sequence[Any]) -> None:
    """For a primitive that broadcasts its operands, some of which may be in a tuple."""
    if not _may_have_labels(tuple(map(type, operands))):
        return
    labelled = []
    for operand in operands:
        for each in operand if type(operand) is tuple else (operand,):
            cls: Any = type(each)
            if _is_labelled(cls):
                labelled.append(each)
    for first, second in itertools.combinations(labelled, 2):
        for axis in range(-min(first.ndim, second.ndim), 0):
            require_paired(first, axis, second, axis)


@functools.lru_cache(maxsize=256)
def _may_have_labels(classes: tuple[Any, ...]) -> bool:
    return tuple in classes or sum(map(_is_labelled, classes)) > 1


@functools.lru_cache(maxsize=256)
def _is_labelled(cls: type) -> bool:
    return issubclass(
        cls, (*loaded("pandas", "Series", "DataFrame"), *loaded("xarray", "DataArray", "Variable"))
    )


@functools.lru_cache(maxsize=256)
def _has_one_index(cls: Any) -> bool:
    return issubclass(cls, loaded("pandas", "Series"))


def _axis(container: Any, axis: int) -> tuple[Any, Any]:
    """Its name and its index, either of which may be None."""
    cls: Any = type(container)
    if _has_one_index(cls):
        return None, container.index
    if hasattr(cls, "dims"):
        name = container.dims[axis]
        return name, getattr(container, "indexes", {}).get(name)
    index = container.columns if axis % container.ndim else container.index
    return None, index.compute() if hasattr(type(index), "__dask_graph__") else index
