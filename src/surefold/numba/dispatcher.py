"""`jit` and `njit`."""

import contextlib
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any

from surefold.driver.calls import dispatch
from surefold.inputs.slots import Inputs
from surefold.kernel import Kernel, caller_of
from surefold.numba import config, types
from surefold.numba.declaring import declaration_for, parsed
from surefold.numba.typing import typeof
from surefold.runtime.capi import inherit_vectorcall
from surefold.support.abi import Compiled
from surefold.support.declarations import declare, declared


class _Recorder(dispatch.Dispatcher):
    """Notes the types of each call that needs new code."""

    seen: list[tuple[types.Type, ...]]

    def prepare(self, start: Callable[[], Inputs]) -> tuple[Inputs, Compiled]:
        inputs, compiled = super().prepare(start)
        with contextlib.suppress(ValueError, NotImplementedError):  # Kernels take more than Numba names.
            found = tuple(typeof(slot.original) for slot in (*inputs.positional, *inputs.keywords.values()))
            self.seen += [] if found in self.seen else [found]
        return inputs, compiled


class Dispatcher(Kernel[..., Any]):
    """A kernel with Numba's arithmetic, and the attributes of one of Numba's functions."""

    targetoptions: dict[str, Any]
    locals: dict[str, types.Type]
    _given: list[types.Signature]
    _seen: list[tuple[types.Type, ...]]

    def __new__(cls, function: Any, signatures: Any = (), options: Any = ()) -> "Dispatcher":
        if not isinstance(function, FunctionType):
            cure = "decorate its py_func" if isinstance(function, Kernel) else "write it with def or lambda"
            raise TypeError(f"{function!r} is not a plain function: {cure}")
        given, options = list(map(parsed, signatures)), dict(options)
        declaration = declaration_for(function, options, given)
        table = _Recorder(declared(function, declaration))
        table.seen = []
        self = functools.partial.__new__(cls, *caller_of(table))
        functools.update_wrapper(self, function)
        declare(self, declaration)
        self.py_func, self.device, self.strict, self.fastmath = function, None, False, False
        self.locals = options.pop("locals", {})
        self.targetoptions, self._given, self._seen = {"nopython": True, **options}, given, table.seen
        return self

    @property
    def signatures(self) -> list[tuple[types.Type, ...]]:
        """Those declared, or with none, the types of the calls from Python so far."""
        return [each.args for each in self._given] or list(self._seen)

    @property
    def nopython_signatures(self) -> list[types.Signature]:
        return self._given or [types.Signature(None, args) for args in self._seen]

    @property
    def _numba_type_(self) -> types.Type:
        return types.Dispatcher(f"type({self!r})")

    @property
    def __code__(self) -> Any:
        return self.py_func.__code__

    @property
    def __defaults__(self) -> Any:
        return self.py_func.__defaults__

    def compile(self, signature: Any) -> "Dispatcher":
        """Code is made on first use, so this only checks the signature."""
        parsed(signature)
        return self

    def recompile(self) -> None:
        """Globals are read at each call, so no code is out of date."""

    def as_made(self) -> Any:
        return self.py_func, self._given, {**self.targetoptions, "locals": self.locals}


inherit_vectorcall(Dispatcher)


def jit(signature_or_function: Any = None, locals: Any = None, cache: bool = False, **options: Any) -> Any:
    """Compiles a function on its first call, with Numba's signatures, options and arithmetic."""
    is_function = callable(signature_or_function) and not isinstance(signature_or_function, types.Type)
    given = [] if is_function or signature_or_function is None else signature_or_function
    signatures = list(map(parsed, given if isinstance(given, list) else [given]))
    stays_python = options.pop("forceobj", False) or config.DISABLE_JIT

    def decorate(function: Any) -> Any:
        if stays_python:  # Object mode has Python's meaning.
            function.py_func = function
            return function
        return Dispatcher(function, signatures, {**options, "locals": dict(locals or {})})

    return decorate(signature_or_function) if is_function else decorate


def njit(*args: Any, **options: Any) -> Any:
    return jit(*args, **{**options, "nopython": True, "forceobj": False})


def is_jitted(function: Any) -> bool:
    return isinstance(function, Dispatcher)
