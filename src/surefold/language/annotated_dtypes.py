"""The dtypes that annotations such as `NDArray[np.float32]` ask for."""

from collections.abc import Iterator
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import numpy as np

_WIDEST = (np.float64, np.int64, np.uint64, np.complex128)


def annotated_dtypes(hint: Any) -> list[type]:
    """The scalar types named inside `NDArray[...]`; none if it takes any."""
    if isinstance(hint, type) and issubclass(hint, np.generic):
        return [hint]
    origin = getattr(hint, "__origin__", None)
    if isinstance(origin, type) and issubclass(origin, np.generic):
        return [origin]
    return [dtype for inner in get_args(hint) for dtype in annotated_dtypes(inner)]


def mismatch(wanted: list[type], dtype: Any) -> tuple[str, str] | None:
    """What the annotation says and the cure, unless the dtype is one of those wanted."""
    if not wanted or any(np.issubdtype(dtype, each) for each in wanted):
        return None
    is_abstract = wanted[0] not in np.sctypeDict.values()
    target = next((t for t in _WIDEST if is_abstract and np.issubdtype(t, wanted[0])), wanted[0])
    cure = f"convert it with .astype(np.{target.__name__}), or change the annotation"
    if not np.can_cast(dtype, target, "same_kind"):
        cure = f"change the annotation, since .astype(np.{target.__name__}) may lose part of each value"
    return " or ".join(each.__name__ for each in wanted), cure


def plain_mismatch(hint: Any, given: Any) -> tuple[str, str] | None:
    """As `mismatch`, for any annotation. `given` is an array's dtype, a tuple of such, or None if neither."""
    options = [each for each in _options(hint) if each is not type(None)]
    if isinstance(given, tuple):
        items = get_args(options[0]) if len(options) == 1 and get_origin(options[0]) is tuple else ()
        items = items[:1] * len(given) if items[1:] == (...,) else items
        return next(filter(None, map(plain_mismatch, items, given)), None)
    arrays = [each for each in options if each not in (bool, int, float, complex)]
    if given is None or not all(_is_array(each) and annotated_dtypes(each) for each in arrays):
        return None  # Some other option may take this array.
    return mismatch([dtype for each in arrays for dtype in annotated_dtypes(each)], given)


def _options(hint: Any) -> Iterator[Any]:
    if get_origin(hint) is Annotated:
        yield from _options(get_args(hint)[0])
    elif get_origin(hint) in (Union, UnionType):
        for each in get_args(hint):
            yield from _options(each)
    else:
        yield hint


def _is_array(hint: Any) -> bool:
    return get_origin(hint) is np.ndarray or getattr(get_origin(hint), "__name__", "") == "NDArray"
