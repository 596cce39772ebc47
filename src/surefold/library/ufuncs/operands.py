"""The operands of a ufunc, and the loop over their leading dimensions."""

from typing import Any

import numpy as np

from surefold.library.intrinsics import converted, dtype_of, elements, is_array
from surefold.library.ufuncs.plans import check_count, loop_for


def separated(spec: Any, args: Any, out: Any) -> Any:
    """The inputs, and for each output an array or None."""
    count = len(spec.inputs)
    named = out if out is None or isinstance(out, tuple) else (out,)
    check_count(spec, len(args), None if named is None else len(named))
    outs = (*args[count:], *(None,) * (count + len(spec.outputs) - len(args))) if named is None else named
    for each in outs:
        if each is not None and not is_array(each):
            raise TypeError("an output must be an array")
    return tuple(np.asarray(x) if isinstance(x, (tuple, list)) else x for x in args[:count]), outs


def loop_of(spec: Any, inputs: Any, outs: Any, dtype: Any, casting: Any) -> Any:
    operands = tuple((dtype_of(x), not (is_array(x) or isinstance(x, np.generic))) for x in inputs)
    return loop_for(spec, operands, tuple(None if x is None else x.dtype for x in outs), dtype, casting)


def cast(value: Any, dtype: Any) -> Any:
    return value if dtype is None else converted(value, dtype)


def unboxed(result: Any) -> Any:
    """As in NumPy, a new result with no dimensions is a scalar."""
    return result[()] if is_array(result) and result.ndim == 0 else result


def for_each(shape: Any, order: Any, function: Any, *index: Any) -> None:
    """Calls `function(index)` for each index of the shape. `order` is as for `elements`."""
    if len(shape) == 0:
        function(index)
    else:
        for i in elements(0, shape[0], order):
            for_each(shape[1:], order, function, *index, i)
