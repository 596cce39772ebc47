"""NumPy's functions as the registry describes them: the same parameters and refusals as compiled code has."""

from collections.abc import Callable
from typing import Any

import numpy as np

from surefold.library.arrays.masked import reduced
from surefold.library.arrays.reducing import in_dtype
from surefold.library.registry.entry import Entry
from surefold.library.registry.ufunc_loops import chosen_loop
from surefold.oracle.grids import Cast, Grid, as_grid
from surefold.oracle.objects import columns, records
from surefold.oracle.primitives import delivered
from surefold.oracle.scalars import BOOL, INT64, PYTHON_NUMBERS, TYPES, UINT64, Function


def registered(entry: Entry, function: Function, carried_in: Callable[[Any], Any]) -> Function:
    """`function` takes its arguments as the entry's implementation does."""

    is_ufunc = isinstance(entry.function, np.ufunc) and not entry.implementation

    def call(*args: Any, **keywords: Any) -> Any:
        if any(map(records.is_structured, (*args, keywords.get("dtype")))):
            return records.called(entry.function, *args, **keywords)
        if columns.has_times(args):
            return function(*args, **keywords)
        given: dict[str, Any]
        given, extra = entry.bind(args, keywords, None)
        for position, name in enumerate(entry.parameters):
            is_sequence = position < entry.reads and isinstance(given.get(name), tuple | list | range)
            if is_sequence or (name in entry.array_parameters and given.get(name) is not None):
                given[name] = as_grid(given[name])
        out = given.pop("out", None) if entry.leaves("out") else None
        if "dtype" in entry.parameters and given.get("dtype") is None and isinstance(out, Grid):
            given["dtype"] = entry.accumulator(given[entry.parameters[0]].kind.dtype, out.kind.dtype)
        dtype = given.pop("dtype", None) if entry.leaves("dtype") else None
        values, options = entry.arranged(given, extra)
        if is_ufunc:
            values = _for_numpys_loop(entry.function, values, options.get("dtype"))
        if entry.is_masked(options):
            result = carried_in(reduced)(carried_in(entry.function), *values, dtype=dtype, **options)
        elif dtype is not None:
            result = carried_in(in_dtype)(
                carried_in(entry.function), Cast(np.dtype(dtype)), *values, **options
            )
        else:
            result = function(*values, **options)
        if entry.implementation and entry.takes_selection and type(result) is int:
            result = TYPES[UINT64 if entry.wraps and values[0].dtype.kind == "u" else INT64](result)
        return result if out is None else _stored(entry, as_grid(result), out)

    return RegisteredClass(entry.function, call) if isinstance(entry.function, type) else call


class RegisteredClass:
    """One that a kernel may call, and may also name in `isinstance`."""

    def __init__(self, original: type, call: Function) -> None:
        self.original, self._call = original, call

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        return self._call(*args, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.original, name)

    def __or__(self, other: Any) -> Any:
        return self.original | getattr(other, "original", other)

    __ror__ = __or__


def _for_numpys_loop(ufunc: np.ufunc, operands: list[Any], dtype: Any) -> list[Any]:
    operands = [TYPES[BOOL](v) if type(v) is bool else v for v in operands]
    types = [type(v) if type(v) in PYTHON_NUMBERS else as_grid(v).kind.dtype for v in operands]
    loop = chosen_loop(ufunc, types, None if dtype is None else np.dtype(dtype))
    return operands if loop is None else [Cast(wanted)(v) for v, wanted in zip(operands, loop, strict=False)]


def _stored(entry: Entry, result: Grid, out: Any) -> Grid:
    if not isinstance(out, Grid):
        raise TypeError("out= must be an array")
    if not entry.takes_out(result.kind.dtype, out.kind.dtype):
        raise ValueError(f"out= must hold {result.dtype}, not {out.dtype}")
    if result.shape != out.shape:
        raise ValueError(f"the result has shape {result.shape}, but out= has shape {out.shape}")
    return delivered(result, out=out)
