"""Operators and NumPy's ufuncs on Arrays. Those in the kernel language run as primitives."""

import functools
from typing import Any

import numpy as np

from surefold.arrays.handle import Array, adopt, arrays_among, borrowed, host
from surefold.arrays.methods import delivered
from surefold.interop.calling import compiled, primitive
from surefold.interop.casts import checked_cast, numbers_in
from surefold.library.primitives.hosted import matrix_product
from surefold.library.registry import entry_for
from surefold.library.registry.ufunc_loops import refuse_halves

# Beside those that could wrap, these run as kernels, so that their bits are the same on every device.
_REPEATABLE = {
    *(np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal, np.minimum, np.maximum),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.divide, np.sqrt, np.cbrt, np.hypot),
    *(np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p),
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.arctan2),
    *(np.sinh, np.cosh, np.tanh, np.arcsinh, np.arccosh, np.arctanh),
}
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert)
_OF_MASKS = (np.add, np.multiply, *_BITWISE)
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
        if _runs_as_map(ufunc):
            result = primitive("map")(ufunc, *operands, out=out)
            if ufunc in _OF_MASKS and isinstance(result, Array):
                result._is_added_mask = result.dtype != bool and all(map(_is_mask, operands))
            return result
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


def _is_mask(value: Any) -> bool:
    return getattr(value, "dtype", type(value)) in (bool, np.bool_) or getattr(value, "_is_added_mask", False)


@functools.lru_cache(maxsize=256)
def _runs_as_map(ufunc: np.ufunc) -> bool:
    entry = entry_for(ufunc)
    return ufunc in _REPEATABLE or (
        entry is not None and entry.wraps and ufunc.nout == 1 and not ufunc.signature
    )


def _refuse_wrapping(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], outputs: tuple[Any, ...], options: dict[str, Any]
) -> None:
    """Raises unless NumPy's integer results, and its casts to integers, will be exact."""
    data = (inputs[0], *inputs[2:]) if method in ("at", "reduceat") else inputs
    operands = [_dtype_of(value) for value in data]
    signature = options.get("signature", ())
    loop = signature if isinstance(signature, tuple) else signature.replace("->", "")
    asked = [np.dtype(each) for each in (options.get("dtype"), *loop) if each is not None]
    targets = [out.dtype for out in (inputs[:1] if method == "at" else outputs) if out is not None]
    kinds = {dtype.kind for dtype in asked or operands}
    counts = method in ("reduce", "accumulate", "reduceat") and any(dtype.kind in "iu" for dtype in targets)
    is_integral = kinds <= set("biu") and (kinds != {"b"} or counts or ufunc in (np.left_shift, np.power))
    entry = entry_for(ufunc)
    may_wrap = entry.wraps if entry else any(types[-1] in np.typecodes["AllInteger"] for types in ufunc.types)
    truncates = (
        not kinds <= set("biu") and any(dtype.kind in "iu" for dtype in targets) and _gives_floats(ufunc)
    )
    if (may_wrap and is_integral) or truncates:
        call = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        raise TypeError(
            f"this use of np.{call} on an integer Array could wrap: write it in a kernel, "
            "or pass np.asarray(x) to accept NumPy's arithmetic"
        )
    # What is left picks among its operands or their bits, so its result fits any dtype that they do.
    for dtype in (*asked, *targets) if _gives_floats(ufunc) or ufunc in _BITWISE else asked:
        for value in data if dtype.kind in "iu" else ():
            checked_cast(numbers_in(value), dtype)
        if ufunc is np.invert and dtype.kind in "iu" and dtype != operands[0]:
            checked_cast(np.invert(numbers_in(data[0])), dtype)


def _gives_floats(ufunc: np.ufunc) -> bool:
    return any(types.endswith("d") for types in ufunc.types)


def _dtype_of(value: Any) -> np.dtype[Any]:
    return value.dtype if isinstance(value, Array) else np.asarray(value).dtype


def _by_numpy(
    ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], outputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    written = arrays_among((*outputs, inputs[0]) if method == "at" else outputs)
    read = arrays_among((*inputs, *options.values()))
    with borrowed(read, written):
        _refuse_wrapping(ufunc, method, inputs, outputs, options)
        plain = {key: _plain(value) for key, value in options.items()}
        if outputs:
            plain["out"] = tuple(map(_plain, outputs))
        result = getattr(ufunc, method)(*map(_plain, inputs), **plain)
    results = result if isinstance(result, tuple) else (result,)
    wrapped = tuple(
        given if given is not None else _owned(ufunc, made)
        for made, given in zip(results, outputs or (None,) * len(results), strict=True)
    )
    return wrapped if isinstance(result, tuple) else wrapped[0]


def _plain(value: Any) -> Any:
    return host(value) if isinstance(value, Array) else value


def _owned(ufunc: np.ufunc, value: Any) -> Any:
    if type(value) is not np.ndarray:
        return value
    refuse_halves(ufunc.__name__, value.dtype)
    return adopt(value)
