"""Operators and NumPy's ufuncs on Arrays. Those in the kernel language run as primitives."""

from typing import Any

import numpy as np

from surefold.arrays.handle import Array, adopt, arrays_among, borrowed, host
from surefold.arrays.methods import delivered
from surefold.interop.calling import compiled, primitive
from surefold.library.primitives.hosted import matrix_product

# NumPy's own versions of these wrap, or answer 0 for an integer fault.
_ARITHMETIC = frozenset(
    (
        *(np.add, np.subtract, np.multiply, np.negative, np.absolute, np.square, np.power),
        *(np.floor_divide, np.remainder, np.left_shift, np.right_shift),
    )
)
_MAY_WRAP = _ARITHMETIC | {np.matmul, np.vecdot, np.divmod, np.lcm}
_COMPILED = _ARITHMETIC | {
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.minimum, np.maximum),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.divide, np.sqrt, np.cbrt, np.hypot),
    *(np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p),
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.arctan2),
    *(np.sinh, np.cosh, np.tanh, np.arcsinh, np.arccosh, np.arctanh),
}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max"}


def apply(ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
    name = ufunc.__name__
    outputs = options.pop("out", ())
    options = {key: value for key, value in options.items() if value is not None or key == "axis"}
    if any(value is None for value in inputs):  # As in `x == None`.
        return _by_numpy(ufunc, method, inputs, outputs, options)
    out = outputs[0] if outputs else None
    operands: list[Any] = [list(value) if type(value) is tuple else value for value in inputs]
    if method == "__call__" and not options:
        if ufunc in _COMPILED:
            return primitive("map")(ufunc, *operands, out=out)
        if name == "divmod" and not outputs:
            return np.floor_divide(*operands), np.remainder(*operands)
        if name == "matmul":
            return delivered(compiled(matrix_product)(*operands), out)
    if isinstance(inputs[0], Array) and options.keys() <= {"axis", "keepdims", "dtype"}:
        along = {"axis": 0, **options}
        if method == "reduce" and name in _REDUCTIONS:
            return getattr(inputs[0], _REDUCTIONS[name])(out=out, **along)
        if method == "accumulate" and name == "add":
            return inputs[0].cumsum(out=out, **along)
    return _by_numpy(ufunc, method, inputs, outputs, options)


def _by_numpy(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], outputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    written = arrays_among((*outputs, inputs[0]) if method == "at" else outputs)
    read = arrays_among((*inputs, *options.values()))
    if ufunc in _MAY_WRAP and any(array.dtype.kind in "iu" for array in (written or read[:1])):
        call = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        raise TypeError(
            f"this use of np.{call} on an integer Array could wrap: write it in a kernel, "
            "or pass np.asarray(x) to accept NumPy's arithmetic"
        )
    with borrowed(read, written):
        plain = {key: _plain(value) for key, value in options.items()}
        if outputs:
            plain["out"] = tuple(map(_plain, outputs))
        result = getattr(ufunc, method)(*map(_plain, inputs), **plain)
    results = result if isinstance(result, tuple) else (result,)
    wrapped = tuple(
        given if given is not None else _owned(made)
        for made, given in zip(results, outputs or (None,) * len(results), strict=True)
    )
    return wrapped if isinstance(result, tuple) else wrapped[0]


def _plain(value: Any) -> Any:
    return host(value) if isinstance(value, Array) else value


def _owned(value: Any) -> Any:
    if type(value) is not np.ndarray:
        return value
    return adopt(value.astype(np.float32) if value.dtype == np.float16 else value)
