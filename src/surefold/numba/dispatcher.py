"""`jit` and `njit`."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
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
            found = _parameter_types(self.py_func, inputs)
            self.seen += [] if found in self.seen else [found]
        return inputs, compiled


def _parameter_types(function: FunctionType, inputs: Inputs) -> tuple[types.Type, ...]:
    signature = inspect.signature(function, follow_wrapped=False)
    named = {name: slot.original for name, slot in inputs.keywords.items()}
    given = signature.bind(*(slot.original for slot in inputs.positional), **named).arguments
    return tuple(
        typeof(given.get(name, ()))
        if name in given or each.default is each.empty
        else types.Omitted(each.default)
        for name, each in signature.parameters.items()
    )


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
        options = dict(options)
        self = functools.partial.__new__(cls, function)
        functools.update_wrapper(self, function)
        self.py_func, self.device, self.strict, self.fastmath = function, None, False, False
        self.locals = options.pop("locals", {})
        self.targetoptions, self._seen = {"nopython": True, **options}, []
        self._fix(list(map(parsed, signatures)))
        return self

    def _fix(self, signatures: list[types.Signature]) -> None:
        """From now on, calls must match one of these, if there are any."""
        declaration = declaration_for(self.py_func, {**self.targetoptions, "locals": self.locals}, signatures)
        table = _Recorder(declared(self.py_func, declaration))
        table.seen, self._given = self._seen, signatures
        declare(self, declaration)
        self._tables = (*vars(self).get("_tables", ()), table)  # Another thread may be calling an old one.
        self._call_through(*caller_of(table))

    @property
    def signatures(self) -> list[tuple[types.Type, ...]]:
        """Those declared, or with none, the types of the calls from Python so far."""
        return [each.args for each in self._given] or list(self._seen)

    @property
    def nopython_signatures(self) -> list[types.Signature]:
        return self._given or [types.Signature(None, args) for args in self._seen]

    @property
    def _numba_type_(self) -> types.Type:
        return types.Dispatcher(self)

    @property
    def __code__(self) -> Any:
        return self.py_func.__code__

    @property
    def __defaults__(self) -> Any:
        return self.py_func.__defaults__

    def compile(self, signature: Any) -> "Dispatcher":
        """Gives the function with that one signature. Its code is made on first use."""
        wanted = parsed(signature)
        self._seen += [] if wanted.args in self._seen else [wanted.args]
        return Dispatcher(self.py_func, [wanted], self.as_made()[2])

    get_overload = compile

    @property
    def overloads(self) -> dict[tuple[types.Type, ...], SimpleNamespace]:
        return {
            each.args: SimpleNamespace(signature=each, entry_point=self.compile(each))
            for each in self.nopython_signatures
        }

    def disable_compile(self, val: bool = True) -> None:
        """Later calls are converted to the types of those so far."""
        if val and not self.signatures:
            raise RuntimeError("Cannot disable compilation with no signatures")
        if val != bool(self._given):
            self._seen[:] = self.signatures
            self._fix(self.nopython_signatures if val else [])

    def enable_caching(self) -> None:
        """Code is always cached."""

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


def jit_module(**options: Any) -> None:
    """Applies `jit` to each function that the calling module has defined so far."""
    names = sys._getframe(1).f_globals
    for name, value in list(names.items()):
        if isinstance(value, FunctionType) and value.__globals__ is names:
            names[name] = jit(value, **options)


def is_jitted(function: Any) -> bool:
    return isinstance(function, Dispatcher)
