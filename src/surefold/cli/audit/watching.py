"""Sees the calls that Python makes to real Numba's compiled functions."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np
from numba.core.registry import CPUDispatcher
from numba.np.ufunc.dufunc import DUFunc
from numba.np.ufunc.gufunc import GUFunc
from numba.np.ufunc.parallel import ParallelGUFuncBuilder, ParallelUFuncBuilder

_METHODS = ("__call__", "reduce", "accumulate", "reduceat", "outer", "at")


class Call(NamedTuple):
    target: Any  # One of Numba's dispatchers or ufuncs, or a ParallelUfunc.
    method: str
    original: Callable[..., Any]  # It takes the target first, and is not watched.
    args: tuple[Any, ...]
    keywords: dict[str, Any]

    @property
    def function(self) -> FunctionType:
        holder = self.target if isinstance(self.target, CPUDispatcher) else self.target._dispatcher
        return holder.py_func  # type: ignore[no-any-return]


# It hears of each call before it runs. What it returns, if anything, is then given the result and the error.
Listener = Callable[[Call], Callable[[Any, Exception | None], None] | None]


class ParallelUfunc:
    """Stands for the bare NumPy ufunc that `target="parallel"` makes, whose calls nothing could watch."""

    __class__ = np.ufunc  # type: ignore[assignment]

    def __init__(self, builder: Any, ufunc: Any) -> None:
        self.gufunc_builder, self._dispatcher, self.ufunc = builder, builder.nb_func, ufunc
        self.__doc__ = ufunc.__doc__

    def __getattr__(self, name: str) -> Any:
        return getattr(self.ufunc, name)

    def __repr__(self) -> str:
        return repr(self.ufunc)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.ufunc.__reduce__()


def _forwarded(self: ParallelUfunc, method: str, /, *args: Any, **keywords: Any) -> Any:
    return getattr(self.ufunc, method)(*args, **keywords)


for _method in _METHODS:
    setattr(ParallelUfunc, _method, functools.partialmethod(_forwarded, _method))


def _watched(listener: Listener, method: str, original: Callable[..., Any]) -> Callable[..., Any]:
    def watched(self: Any, /, *args: Any, **keywords: Any) -> Any:
        finish = listener(Call(self, method, original, args, keywords))
        try:
            result = original(self, *args, **keywords)
        except Exception as error:
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next  # Without this frame.
            if finish:
                finish(None, error)
            raise
        if finish:
            finish(result, None)
        return result

    return watched


def _wrapped(build: Callable[[Any], Any]) -> Callable[[Any], ParallelUfunc]:
    return lambda builder: ParallelUfunc(builder, build(builder))


def watch(listener: Listener) -> Callable[[], None]:
    """Returns what ends the watch."""
    places = [(CPUDispatcher, "__call__"), (GUFunc, "__call__")]
    places += [(owner, method) for owner in (DUFunc, ParallelUfunc) for method in _METHODS]
    patches = {(owner, name): _watched(listener, name, getattr(owner, name)) for owner, name in places}
    for builder in (ParallelUFuncBuilder, ParallelGUFuncBuilder):
        patches[builder, "build_ufunc"] = _wrapped(builder.build_ufunc)
    before = {(owner, name): vars(owner).get(name) for owner, name in patches}
    for (owner, name), patch in patches.items():
        setattr(owner, name, patch)

    def end() -> None:
        for (owner, name), old in before.items():
            setattr(owner, name, old) if old else delattr(owner, name)

    return end


@contextmanager
def watching(listener: Listener) -> Iterator[None]:
    end = watch(listener)
    try:
        yield
    finally:
        end()
