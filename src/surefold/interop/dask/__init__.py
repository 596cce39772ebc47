"""The primitives over Dask arrays: lazy, and with the local result's bits however the array is chunked.

Each builds a graph of ordinary tasks, which call the local primitives on blocks. Dask schedules them.
"""

import dis
import functools
import importlib
import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any

from surefold.interop.dask.layouts import as_operand
from surefold.interop.views import is_lazy
from surefold.library.registry.primitives import Primitive
from surefold.support.lookups import fetch


def _lazy_form(entry: Primitive) -> Callable[..., Any]:
    module, _, name = entry.on_dask.partition(".")
    found: Callable[..., Any] = getattr(importlib.import_module(f"{__name__}.{module}"), name)
    return found if name == entry.name else functools.partial(found, entry.name)


def call(
    entry: Primitive, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Calls the lazy form of a primitive, whose local form is `function`."""
    try:
        fn = inspect.signature(function).bind(*args, **kwargs).arguments.get("fn")
    except TypeError as error:
        raise TypeError(f"{function.__name__}(): {error}") from None
    if isinstance(fn := getattr(fn, "py_func", fn), FunctionType):
        _refuse_lazy_captures(fn)
    return _lazy_form(entry)(*map(as_operand, args), **{k: as_operand(v) for k, v in kwargs.items()})


def _refuse_lazy_captures(fn: FunctionType) -> None:
    """Every task would compute them again."""
    code = fn.__code__
    loaded = (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    captured = {name: fetch(fn, "global", name) for name in loaded}
    captured |= {name: fetch(fn, "cell", at) for at, name in enumerate(code.co_freevars)}
    for name, value in captured.items():
        if is_lazy(value):
            cure = "compute() it first, or give it to sf.map as another operand"
            raise TypeError(f"the function captures `{name}`, which is lazy: {cure}")
