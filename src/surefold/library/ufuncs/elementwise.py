"""A function of numbers as a ufunc. `text` is that of its `Spec`."""

import math
from typing import Any

import numpy as np

from surefold.library.arrays import ufunc_methods
from surefold.library.axes import pinned, refuse
from surefold.library.intrinsics import converted, dtype_of, elements, is_array
from surefold.library.primitives.maps import map
from surefold.library.ufuncs.operands import cast, for_each, loop_of, separated, unboxed
from surefold.library.ufuncs.plans import check_method, check_output, reduced_axes, result_dtype, spec_of


def call(
    fn: Any,
    text: str,
    /,
    *args: Any,
    out: Any = None,
    where: Any = None,
    dtype: Any = None,
    casting: str = "same_kind",
) -> Any:
    spec = spec_of(text)
    inputs, (target,) = separated(spec, args, out)
    loop = loop_of(spec, inputs, (target,), dtype, casting)

    def compute(*numbers: Any) -> Any:
        value = fn(*(cast(number, loop[k]) for k, number in enumerate(numbers)))
        is_number = not (value is None or isinstance(value, tuple) or is_array(value))
        refuse("a ufunc's function must return one number: use sf.gufunc for more", unless=is_number)
        value = converted(value, result_dtype(spec, dtype_of(value), loop[-1], casting))
        if target is None:
            return value
        check_output(spec, dtype_of(value), target.dtype, casting)
        return converted(value, target.dtype)

    if where is not None and dtype_of(where) != np.bool_:
        raise TypeError("where= takes bools: compare it with zero")
    if target is None and where is None:
        return unboxed(map(compute, *inputs)) if _any_array(inputs) else compute(*inputs)
    if target is None:
        return unboxed(map(lambda wanted, *v: compute(*v) if wanted else False, np.asarray(where), *inputs))
    for x in (*inputs, where):
        if is_array(x) and x.ndim > target.ndim:
            raise ValueError(f"an operand of shape {x.shape} does not broadcast to the output's")
    if where is None:
        return map(lambda old, *v: compute(*v), target, *inputs, out=target)
    return map(lambda old, wanted, *v: compute(*v) if wanted else old, target, where, *inputs, out=target)


def _any_array(values: Any) -> bool:
    return any(is_array(x) for x in values)


def _delivered(result: Any, out: Any) -> Any:
    if out is None:
        return unboxed(result)
    (target,) = out if isinstance(out, tuple) else (out,)
    if target.shape != result.shape:
        raise ValueError(f"the result has shape {result.shape}, but out= has shape {target.shape}")
    target[...] = result
    return target


def _folding(fn: Any, text: str, method: str, array: Any, dtype: Any, out: Any) -> Any:
    """The array in the dtype of the running result, and the step that updates that."""
    spec, x = spec_of(text), np.asarray(array)
    check_method(spec, method, 2)
    (target,) = out if isinstance(out, tuple) else (out,)
    wanted = target.dtype if dtype is None and target is not None else dtype
    nothing = np.zeros(0, x.dtype)
    kind = call(fn, text, nothing, nothing, dtype=wanted, casting="unsafe").dtype
    if wanted is None:
        check_output(spec, x.dtype, kind, "same_kind")
    return converted(x, kind), lambda a, b: call(fn, text, a, b, dtype=kind)


def _fold(step: Any, line: Any, first: Any, keep: Any) -> Any:
    state = line[0] if first is None else first
    for i in elements(1 if first is None else 0, len(line), "exact"):
        if keep is None or keep[i]:
            state = step(state, line[i])
    return state


def reduce(
    fn: Any,
    text: str,
    identity: Any,
    /,
    array: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = ...,
    where: Any = None,
) -> Any:
    """From left to right."""
    x, step = _folding(fn, text, "reduce", array, dtype, out)
    stay, go = reduced_axes(spec_of(text), x.ndim, axis)
    shape, length = tuple(x.shape[a] for a in stay), math.prod(tuple(x.shape[a] for a in go))
    first = identity if initial is ... else initial
    if first is None and where is not None:
        raise ValueError("this reduction has no identity, so where= needs initial=")
    if first is None and length == 0:
        raise ValueError("this reduction has no identity, so a zero-size array needs initial=")
    if where is not None and dtype_of(where) != np.bool_:
        raise TypeError("where= takes bools: compare it with zero")

    def in_lines(values: Any) -> Any:
        moved = np.transpose(values, (*stay, *go))
        return moved if len(go) == 1 else moved.reshape((*shape, length))

    lines, keep = in_lines(x), None if where is None else in_lines(np.broadcast_to(where, x.shape))
    start = None if first is None else converted(first, x.dtype)
    result = np.empty(shape, x.dtype)

    def reduce_line(index: Any) -> None:
        result[index] = _fold(step, lines[index], start, None if keep is None else keep[index])

    for_each(shape, "prange", reduce_line)
    return _delivered(np.expand_dims(result, go) if pinned(keepdims) else result, out)


def accumulate(fn: Any, text: str, /, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    x, step = _folding(fn, text, "accumulate", array, dtype, out)
    return _delivered(ufunc_methods.accumulate(step, x, axis), out)


def reduceat(
    fn: Any, text: str, /, array: Any, indices: Any, axis: Any = 0, dtype: Any = None, out: Any = None
) -> Any:
    x, step = _folding(fn, text, "reduceat", array, dtype, out)
    lines, starts = np.moveaxis(x, axis, -1), np.asarray(indices)
    if starts.ndim != 1 or starts.dtype.kind not in "iu":
        raise TypeError("reduceat takes a line of integer indices")
    length, count = lines.shape[-1], len(starts)
    for start in starts:
        if not 0 <= start < length:
            raise IndexError(f"index {start} is outside 0..{length - 1}")
    result = np.empty((*lines.shape[:-1], count), x.dtype)

    def reduce_part(index: Any) -> None:
        k = index[-1]
        start, stop = int(starts[k]), int(starts[k + 1]) if k + 1 < count else length
        result[index] = _fold(step, lines[index[:-1]][start : max(stop, start + 1)], None, None)

    for_each(result.shape, "prange", reduce_part)
    return _delivered(np.moveaxis(result, -1, axis), out)


def outer(fn: Any, text: str, a: Any, b: Any, /, **options: Any) -> Any:
    check_method(spec_of(text), "outer", 2)
    return ufunc_methods.outer(lambda u, v: call(fn, text, u, v, **options), a, b)


def at(fn: Any, text: str, a: Any, indices: Any, b: Any = None, /) -> None:
    check_method(spec_of(text), "at", 1 if b is None else 2)
    if b is None or is_array(b):
        ufunc_methods.at(lambda *v: call(fn, text, *v), a, indices, b)
    else:  # One of Python's numbers stays one.
        ufunc_methods.at(lambda v: call(fn, text, v, b), a, indices)
