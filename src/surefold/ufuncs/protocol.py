"""NumPy's treatment of a ufunc's operands: overrides, conversions and subclasses. Plain calls skip it."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from surefold.interop.dtypes import SUPPORTED
from surefold.interop.views import loaded
from surefold.support.lookups import MISSING

Keywords = dict[str, Any]
_PARAMETERS = {
    "reduce": ("array", "axis", "dtype", "out", "keepdims", "initial", "where"),
    "accumulate": ("array", "axis", "dtype", "out"),
    "reduceat": ("array", "indices", "axis", "dtype", "out"),
}
_DEFAULTS = {"order": "K", "subok": True, "where": True}


def arranged(ufunc: Any, method: str, args: Sequence[Any], options: Keywords) -> tuple[list[Any], Keywords]:
    """As `__array_ufunc__` takes them: only inputs by position, and the outputs in a tuple."""
    options, inputs = dict(options), list(args)
    if (
        (names := _PARAMETERS.get(method))
        and len(args) <= len(names)
        and options.keys().isdisjoint(names[: len(args)])
    ):
        options |= dict(zip(names, args, strict=False))
        inputs = [options.pop(name) for name in names[: names.index("axis")] if name in options]
    elif method == "__call__" and ufunc.nin < len(args) <= ufunc.nargs and "out" not in options:
        inputs, options["out"] = (
            inputs[: ufunc.nin],
            (*args[ufunc.nin :], *[None] * (ufunc.nargs - len(args))),
        )
    out = options.pop("out", None)
    outs = out if type(out) is tuple else (out,)
    return inputs, options | {"out": outs} if any(each is not None for each in outs) else options


def overridden(ufunc: Any, method: str, inputs: Sequence[Any], options: Keywords) -> Any:
    """The answer of an operand's `__array_ufunc__`, or MISSING if none has its own."""
    others: dict[type, Any] = {}
    for value in (*inputs, *options.get("out", ()), options.get("where")):
        hook = getattr(kind := type(value), "__array_ufunc__", np.ndarray.__array_ufunc__)
        if hook is None:
            raise TypeError(f"operand {kind.__name__!r} does not support ufuncs (__array_ufunc__=None)")
        if hook is not np.ndarray.__array_ufunc__ and not hasattr(kind, "__surefold_host__"):
            others.setdefault(kind, value)
    if not others:
        return MISSING
    if not hasattr(ufunc, "types") and all(issubclass(kind, loaded("polars", "Series")) for kind in others):
        return _on_polars(getattr(ufunc, method), next(iter(others.values())), inputs, options)
    if type(options.get("axes")) is tuple:
        options = options | {"axes": list(options["axes"])}
    inputs = [np.asarray(each) if hasattr(type(each), "__surefold_host__") else each for each in inputs]
    waiting, name = list(others), ufunc.__name__
    offered = _Renamed(ufunc) if hasattr(np, name) or hasattr(operator, name) else ufunc
    while waiting:  # From left to right, but a subclass before its base.
        kind = next(k for k in waiting if not any(o is not k and issubclass(o, k) for o in waiting))
        waiting.remove(kind)
        answer = others[kind].__array_ufunc__(offered, method, *inputs, **options)
        if answer is not NotImplemented:
            return answer
    kinds = ", ".join(kind.__name__ for kind in others)
    raise TypeError(f"operand type(s) all returned NotImplemented from __array_ufunc__ for {name}(): {kinds}")


def _on_polars(method: Callable[..., Any], lead: Any, inputs: Sequence[Any], options: Keywords) -> Any:
    """Polars' own hook wants a list of loops, and would impose the operands' dtype on the result."""

    def opened(value: Any) -> Any:
        if not isinstance(value, loaded("polars", "Series")):
            return value
        if value.has_nulls():  # type: ignore[attr-defined]
            raise ValueError("a ufunc cannot take a Series with nulls: use fill_null(), or sf.map")
        return np.asarray(value)

    def wrapped(result: Any) -> Any:
        return type(lead)(lead.name, result) if np.ndim(result) == 1 and "out" not in options else result

    if any(opened(each) is not each for each in options.get("out", ())):
        raise TypeError("an output must be an array")
    result = method(*map(opened, inputs), **{name: opened(value) for name, value in options.items()})
    return tuple(map(wrapped, result)) if type(result) is tuple else wrapped(result)


class _Renamed:
    """pandas and Dask would take a ufunc with a name such as `add` for NumPy's own."""

    def __init__(self, ufunc: Any) -> None:
        self._ufunc, self.__name__ = ufunc, f"{ufunc.__name__}_ufunc"

    def __call__(self, *args: Any, **options: Any) -> Any:
        return self._ufunc(*args, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ufunc, name)

    def __reduce__(self) -> Any:
        return _Renamed, (self._ufunc,)


def plain(value: Any, has_loops: bool) -> Any:
    """An input as compiled code takes it. No loop is of float16, so that counts as float32."""
    if isinstance(value, (list, tuple, range, np.ndarray)) or (has_loops and type(value) is np.float16):
        value = np.asarray(value)
        if has_loops and value.dtype.type is np.float16:
            return value.astype(np.float32)
        if not (value.dtype.isnative and value.flags.aligned):
            return value.astype(value.dtype.newbyteorder("="))
    return value


def check(name: str, inputs: Sequence[Any], options: Keywords, allowed: Sequence[str]) -> None:
    """Refuses in the ufunc's name what the compiler would refuse in that of the library's function."""
    for option in options.keys() - allowed:
        raise TypeError(f"{name}() got an unexpected keyword argument {option!r}")
    for value in inputs:
        if value is None or isinstance(value, str):
            raise TypeError(f"{name}() takes arrays and numbers, not {value!r}")
        if isinstance(value, np.ndarray) and value.dtype not in SUPPORTED:
            raise TypeError(f"{name}() cannot take {value.dtype}: convert it to integers, float32 or float64")


def plain_options(options: Keywords) -> Keywords:
    found = {
        name: value
        for name, value in options.items()
        if not (type(value) is type(_DEFAULTS.get(name, MISSING)) and value == _DEFAULTS[name])
    }
    if "where" in found:
        found["where"] = plain(found["where"], False)
    if "out" in found:
        if any(isinstance(each, list) for each in found["out"]):
            raise TypeError("an output must be an array")
        found["out"] = tuple(
            np.asarray(each) if isinstance(each, np.ndarray) else each for each in found["out"]
        )
    return found


def positions(shape: tuple[int, ...], indices: Any) -> Any:
    """Any subscript as integer arrays, for `at`."""
    each = indices if isinstance(indices, tuple) else (indices,)
    if all(hasattr(index, "dtype") and index.dtype.kind in "iu" for index in each):
        return indices
    return tuple(np.asarray(np.broadcast_to(grid, shape)[indices]) for grid in np.indices(shape, sparse=True))


def wrapper(inputs: Sequence[Any]) -> Callable[..., Any] | None:
    """The `__array_wrap__` of the subclass with the highest priority, such as a masked array's."""
    subclassed = [each for each in inputs if isinstance(each, np.ndarray) and type(each) is not np.ndarray]
    return max(subclassed, key=lambda each: each.__array_priority__).__array_wrap__ if subclassed else None


def finished(ufunc: Any, method: str, result: Any, inputs: Sequence[Any], outs: Sequence[Any]) -> Any:
    """The caller's own outputs, and new ones in the class of the inputs."""
    wrap = wrapper(inputs)
    if result is None or not (wrap or outs):
        return result
    answers = list(result) if type(result) is tuple else [result]
    for k, answer in enumerate(answers):
        context = (ufunc, (*inputs, *outs), k) if method == "__call__" and not ufunc.signature else None
        if outs and outs[k] is not None:
            is_subclass = isinstance(outs[k], np.ndarray) and type(outs[k]) is not np.ndarray
            answers[k] = outs[k].__array_wrap__(outs[k], context, False) if is_subclass else outs[k]
        elif wrap:
            answers[k] = wrap(np.asarray(answer), context, np.ndim(answer) == 0)
    return tuple(answers) if type(result) is tuple else answers[0]
