"""NumPy's functions on Arrays, none of which may wrap an integer.

One that is not known to leave integers alone is run a second time on floats, which cannot wrap. A wrap moves
a result by the whole range of its dtype, so the two answers then differ.
"""

import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from surefold.arrays.handle import Array
from surefold.interop.calling import compiled
from surefold.interop.casts import checked_cast, numbers_in
from surefold.library.primitives.hosted import call_method
from surefold.library.registry import entry_for


def _named(text: str) -> frozenset[Any]:
    return frozenset(getattr(np, name) for name in text.split() if hasattr(np, name))


# These call the Array's own method, and the second kind computes by itself if that raises TypeError.
_BY_METHOD = _named("sum prod mean min max amin amax any all var std argmin argmax")
_MOSTLY_BY_METHOD = _named("cumsum cumprod round around clip")
_SHAPE_ONLY = _named("empty_like zeros_like ones_like")
# These move, compare or count elements, and compute no new integer from them.
_REARRANGING = _named(
    "shape ndim size copy reshape ravel transpose matrix_transpose swapaxes moveaxis rollaxis expand_dims"
    " squeeze atleast_1d atleast_2d atleast_3d broadcast_to broadcast_arrays flip flipud fliplr rot90 roll"
    " diag diagflat diagonal triu tril concatenate stack vstack hstack dstack column_stack unstack block"
    " split array_split hsplit vsplit dsplit append delete repeat tile resize trim_zeros take"
    " take_along_axis compress extract sort argsort lexsort partition argpartition searchsorted digitize"
    " unique unique_all unique_counts unique_inverse unique_values isin in1d intersect1d union1d setdiff1d"
    " setxor1d nonzero flatnonzero argwhere count_nonzero bincount nanmin nanmax nanargmin nanargmax ix_"
    " meshgrid unravel_index ravel_multi_index packbits unpackbits array_equal array_equiv real imag isreal"
    " iscomplex isrealobj iscomplexobj result_type can_cast common_type min_scalar_type shares_memory"
    " may_share_memory array2string array_repr array_str save savez savez_compressed savetxt"
) | {np.lib.stride_tricks.sliding_window_view}
# These cast the named argument to the dtype of their first.
_STORING = {
    np.copyto: (1, "src"),
    np.put: (2, "v"),
    np.place: (2, "vals"),
    np.putmask: (2, "values"),
    np.put_along_axis: (2, "values"),
    np.fill_diagonal: (1, "val"),
    np.insert: (2, "values"),
}
_LARGEST_INDEX = 2**31  # A greater Python integer is taken for data.
_TOLERANCE = 1e-6  # Far above rounding, and far below a wrap.


def apply(function: Any, types: tuple[type, ...], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not all(issubclass(each, Array | np.ndarray) for each in types):
        return function(*_mapped(_exported, args), **_mapped(_exported, kwargs))
    is_own = bool(args) and isinstance(args[0], Array)
    is_exact = function in _SHAPE_ONLY or (is_own and function in _BY_METHOD)
    if function in _STORING:
        position, name = _STORING[function]
        values = args[position] if len(args) > position else kwargs.get(name, 0)
        target = args[0] if args else next(iter(_by_name(function, args, kwargs).values()))
        if any(map(_is_integral, _leaves((args, kwargs)))):
            checked_cast(numbers_in(values), np.asarray(target).dtype)
        return function(*_mapped(_exported, args), **_mapped(_exported, kwargs))
    if is_exact or not any(map(_is_integral, _leaves((args, kwargs)))):
        return _numpy_s(function, args, kwargs)
    out = _by_name(function, args, kwargs).get("out")
    if out is None and function in _REARRANGING and not any(map(_is_integer_type, _leaves((args, kwargs)))):
        return _numpy_s(function, args, kwargs)
    has_method = out is None and is_own and function in _MOSTLY_BY_METHOD
    if has_method and isinstance(result := _numpy_s(function, args, kwargs), Array):
        return result
    return _verified(function, args, kwargs, out)


def _numpy_s(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NumPy's own implementation, which exports each Array that it converts."""
    return np.empty(0).__array_function__(function, (np.ndarray,), args, kwargs)


def _verified(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], out: Any) -> Any:
    def run(change: Callable[[Any], Any]) -> Any:
        def operand(value: Any) -> Any:  # Nothing is written until it is known to be right.
            return change(np.array(value) if out is not None and value is out else _exported(value))

        kept = int(function is np.choose)  # Its first argument is made of positions.
        return function(
            *_mapped(_exported, args[:kept]), *_mapped(operand, args[kept:]), **_mapped(operand, kwargs)
        )

    result = run(lambda value: value)
    entry, name = entry_for(function), f"np.{function.__name__}"
    try:
        with np.errstate(all="ignore"):
            is_right = _agree(result, run(_as_floats))
    except (TypeError, ValueError, IndexError) as error:
        if entry is None or not entry.wraps:
            raise TypeError(
                f"this use of {name} on an integer Array could wrap: write it in a kernel, "
                "or pass np.asarray(x) to accept NumPy's arithmetic"
            ) from error
        is_right = False
    if not is_right:
        if entry is None or not entry.wraps or out is not None or not args:
            raise OverflowError(
                f"{name} would wrap an integer here: convert the Array to a wider dtype, or a float"
            )
        first, *others = _mapped(_exported, args)
        return compiled(call_method)(first, function, *others, **_mapped(_exported, kwargs))
    if out is None:
        return result
    out[...] = result
    return out


def _agree(result: Any, in_floats: Any) -> bool:
    if isinstance(result, tuple | list):
        return len(result) == len(in_floats) and all(map(_agree, result, in_floats))
    found, expected = np.asarray(result), np.asarray(in_floats)
    if found.dtype.kind not in "biufc":
        return True
    if found.shape != expected.shape:
        return False
    if found.dtype.kind in "iu":  # A cast may have dropped a fraction.
        return bool(
            np.all(np.abs(found - expected.astype(float)) < 1 + _TOLERANCE * np.abs(found.astype(float)))
        )
    rounding = max(_TOLERANCE, 16 * float(np.finfo(found.dtype).eps)) if found.dtype.kind != "b" else 0
    return bool(np.allclose(found, expected, rtol=rounding, atol=rounding, equal_nan=True))


def _as_floats(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "iu":
        return value.astype(np.float64)
    if isinstance(value, int | np.integer) and not -_LARGEST_INDEX < value < _LARGEST_INDEX:
        return float(value)
    return np.float64 if _is_integer_type(value) else value


def _is_integer_type(value: Any) -> bool:
    if not isinstance(value, np.dtype | type | str):
        return False
    try:
        return np.dtype(value).kind in "iu"
    except (TypeError, ValueError, SyntaxError):  # Some other option.
        return False


def _is_integral(value: Any) -> bool:
    """Bools count too, since they become integers beside a list of them."""
    return value.dtype.kind in "biu" if isinstance(value, Array | np.ndarray) else _is_integer_type(value)


def _by_name(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    return dict(zip(_positional_names(function), args, strict=False)) | kwargs


@functools.cache
def _positional_names(function: Any) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # Older releases of NumPy describe few of their compiled functions.
        return {np.dot: ["a", "b", "out"], np.concatenate: ["arrays", "axis", "out"]}.get(function, [])
    return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]


def _exported(value: Any) -> Any:
    return np.asarray(value) if isinstance(value, Array) else value


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if type(value) is dict:
        return {key: _mapped(change, item) for key, item in value.items()}
    return (
        type(value)(_mapped(change, item) for item in value)
        if type(value) in (tuple, list)
        else change(value)
    )


def _leaves(value: Any) -> Iterator[Any]:
    if type(value) in (tuple, list, dict):
        for item in value.values() if type(value) is dict else value:
            yield from _leaves(item)
    else:
        yield value
