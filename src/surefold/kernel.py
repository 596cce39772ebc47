"""The `@kernel` decorator."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from surefold.driver.calls.dispatch import Dispatcher
from surefold.language.annotations import resolve_local_names
from surefold.runtime.capi import immortal, inherit_vectorcall
from surefold.runtime.yielding import generated
from surefold.settings import checked_device
from surefold.support.compiler_thread import on_large_stack
from surefold.support.declarations import copied, python_function
from surefold.support.diagnostics import named
from surefold.support.fastmath import mark_as_fast, unmarked

if TYPE_CHECKING:
    from surefold.driver.explain import Report
    from surefold.driver.profile import Profile

P = ParamSpec("P")
R = TypeVar("R")


def caller_of(table: Dispatcher) -> tuple[Any, ...]:
    """What a kernel is a `partial` of."""
    call = table.builtin()
    return (generated, call) if table.py_func.__code__.co_flags & inspect.CO_GENERATOR else (call,)


class Kernel(functools.partial[Any], Generic[P, R]):
    """A function that is compiled on its first call with each combination of argument types.

    It is a `partial` because that passes a call on without running any Python.
    """

    py_func: Any
    device: str | None
    strict: bool
    fastmath: bool
    __name__: str
    __qualname__: str

    if TYPE_CHECKING:

        def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R: ...

    def __new__(
        cls, function: Callable[P, R], device: str | None = None, strict: bool = False, fastmath: bool = False
    ) -> "Kernel[P, R]":
        function = unmarked(python_function(function))
        if not isinstance(function, FunctionType):
            raise TypeError(
                f"sf.kernel needs a function written with def or lambda, not {function!r};"
                " options are given by keyword, as in @sf.kernel(strict=True)"
            )
        resolve_local_names(function)
        device = None if device is None else checked_device(device)
        own = mark_as_fast(copied(function), function) if fastmath else function
        self = super().__new__(cls, *caller_of(Dispatcher(own, device, bool(strict))))
        functools.update_wrapper(self, function)
        self.py_func, self.device, self.strict, self.fastmath = own, device, bool(strict), bool(fastmath)
        return self

    def as_made(self) -> tuple[Any, str | None, bool, bool]:
        """The function and options that would make it again."""
        return unmarked(self.py_func), self.device, self.strict, self.fastmath

    def explain(self, /, *args: P.args, **kwargs: P.kwargs) -> "Report":
        """What would be proved, checked, threaded and vectorised for these arguments. Nothing runs."""
        from surefold.driver.calls.raising import hide_our_frames

        def report() -> "Report":
            from surefold.driver.explain import explain

            return explain(self, args, kwargs)

        try:
            return on_large_stack(report)
        except Exception as error:
            hide_our_frames(error)
            raise

    @contextlib.contextmanager
    def profile(self) -> "Iterator[Profile]":
        """Samples the calls made in a `with` block, which run on the CPU. Afterwards, print what it gave."""
        from surefold.driver.profile import LineDispatcher

        table, usual = LineDispatcher(self.py_func, self.strict), (super().func, *self.args)
        # A partial does not hold its function during a call, which another thread may still be making.
        sampled = immortal(caller_of(table))
        with table.profiling() as profile:
            try:
                self._call_through(*sampled)
                yield profile
            finally:
                self._call_through(*usual)

    def _call_through(self, function: Any, *arguments: Any) -> None:
        partial: Any = super()
        partial.__setstate__((function, arguments, {}, vars(self)))

    @property
    def func(self) -> Callable[..., Any]:
        """Dask looks inside a `partial` to name and hash it, and could do neither with our builtin."""
        return _Inside(self)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __repr__(self) -> str:
        options = f", device={self.device!r}" * (self.device is not None) + ", strict=True" * self.strict
        options += ", fastmath=True" * self.fastmath
        code = self.py_func.__code__  # From Python 3.13 on, this is all that `help` shows of the parameters.
        parameters = ", ".join(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        return f"<kernel {self.__module__}.{self.__qualname__}({parameters}){options}>"

    def __reduce__(self) -> Any:
        return pickled(self)

    def __copy__(self) -> "Kernel[P, R]":
        return self

    def __deepcopy__(self, memo: object) -> "Kernel[P, R]":
        return self


inherit_vectorcall(Kernel)


def pickled(compiled: Any) -> Any:
    """By name where a kernel or ufunc has replaced its function, and otherwise as that function with options.

    Its code and source go along if it has no name to be imported by, or in a program that sends code to
    other processes, as Dask does.
    """
    module, name = compiled.__module__, compiled.__qualname__
    is_named = named(module, name) is compiled
    plain = name if is_named else (type(compiled), compiled.as_made())
    is_importable = is_named or named(module, name) is unmarked(compiled.py_func)
    if is_importable and "cloudpickle" not in sys.modules:
        return plain
    from surefold.shipping import by_name_or_value, by_value

    return (by_name_or_value(module, name, compiled) if is_named else by_value(compiled)) or plain


class _Inside:
    def __init__(self, kernel: Kernel[Any, Any]) -> None:
        self.__wrapped__, self.__name__ = kernel, kernel.__name__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __dask_tokenize__(self) -> Any:
        kernel = self.__wrapped__
        return sys.modules["dask.tokenize"].normalize_token(kernel.as_made())


@overload
def kernel(
    function: Callable[P, R], /, *, device: str | None = None, strict: bool = False, fastmath: bool = False
) -> Kernel[P, R]: ...
@overload
def kernel(
    *, device: str | None = None, strict: bool = False, fastmath: bool = False
) -> Callable[[Callable[P, R]], Kernel[P, R]]: ...
def kernel(
    function: Any = None,
    /,
    *,
    device: str | None = None,
    strict: bool = False,
    fastmath: bool = False,
    **others: Any,
) -> Any:
    """Compile a function on its first call: `@kernel`, or `@kernel(device=..., strict=..., fastmath=...)`.

    `device` overrides the one in `sf.options`. With `strict`, anything unproved is a `ProofError`. With
    `fastmath`, floats are fused, regrouped and inverted, by rules that give the same bits on every device.
    """
    if others:
        raise TypeError(
            f"sf.kernel takes only device=, strict= and fastmath=, not {next(iter(others))}=. Numba's other"
            " options are not needed: kernels are always cached, release the GIL,"
            " and run each sf.prange in parallel"
        )
    if function is not None:
        return Kernel(function, device, strict, fastmath)
    if device is not None:
        checked_device(device)
    return functools.partial(Kernel, device=device, strict=strict, fastmath=fastmath)
