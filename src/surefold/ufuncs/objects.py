"""Ufuncs as objects. Each method is a kernel of the library, which takes the user's function."""

import functools
import inspect
from collections.abc import Callable
from numbers import Number
from types import FunctionType
from typing import TYPE_CHECKING, Any, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from surefold.driver.calls.dispatch import Dispatcher
from surefold.kernel import Kernel, pickled
from surefold.library.ufuncs import elementwise, generalised
from surefold.library.ufuncs.plans import Spec, parsed
from surefold.support.declarations import python_function
from surefold.support.fastmath import unmarked
from surefold.support.lookups import MISSING
from surefold.ufuncs import protocol

Identity = complex | str | None


class BaseUfunc:
    """What both kinds share.

    `__call__` is a slot, so that a call on plain arrays goes to the native dispatcher and runs no Python.
    """

    __slots__ = ("__call__", "__dict__", "__weakref__")
    __name__: str
    __qualname__: str
    signature: str | None = None
    identity: Any = None
    _options: tuple[str, ...]  # The keywords of a call.

    if TYPE_CHECKING:

        def __call__(self, /, *args: Any, **options: Any) -> Any: ...

    def __init__(self, function: Callable[..., Any], device: str | None, fastmath: bool) -> None:
        if not isinstance(unmarked(python_function(function)), FunctionType):
            raise TypeError(f"a ufunc needs a function written with def or lambda, not {function!r}")
        kernel = Kernel(function, device, fastmath=fastmath)
        functools.update_wrapper(self, kernel.py_func, updated=())
        self.py_func, self.device, self.fastmath = kernel.py_func, kernel.device, kernel.fastmath
        self._builtins: dict[str, Callable[..., Any]] = {}

    def _adopt(self, spec: Spec) -> None:
        self._spec, self.nin, self.nout = spec, len(spec.inputs), len(spec.outputs)
        self.nargs = self.nin + self.nout

    def _offer(self, method: str, implementation: Callable[..., Any], *leading: Any) -> None:
        if method not in self._builtins:
            unusual = functools.partial(self._unusual, method, len(leading))
            self._builtins[method] = Dispatcher(implementation, self.device, intercept=unusual).builtin()
        setattr(self, method, functools.partial(self._builtins[method], *leading))
        self._in_kernels: Any = self.__call__

    def _unusual(self, method: str, leading: int, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """A call that no compiled code has taken. MISSING has it compiled as it stands."""
        if type(options.get("axes")) is list:  # The native dispatcher reads tuples.
            return self._builtins[method](*args, **options | {"axes": tuple(options["axes"])})
        given, named = protocol.arranged(self, method, args[leading:], options)
        if (answer := protocol.overridden(self, method, given, named)) is not MISSING:
            return answer
        inputs = self._plain_inputs(method, given)
        plain = protocol.plain_options(named)
        if method == "__call__":
            protocol.check(self.__name__, inputs, plain, self._options)
        is_changed = self._learn(method, inputs, plain)
        outs = named.get("out", ())
        pairs = zip((*given, *outs), (*inputs, *plain.get("out", ())), strict=True)
        is_same = all(a is b for a, b in pairs) and plain.keys() == named.keys()
        if is_same and not is_changed and plain.get("where") is named.get("where"):
            return MISSING
        return protocol.finished(self, method, getattr(self, method)(*inputs, **plain), given, outs)

    def _plain_inputs(self, method: str, given: list[Any]) -> list[Any]:
        inputs = [protocol.plain(value, bool(self._spec.loops)) for value in given[2 * (method == "at") :]]
        if method != "at" or len(given) < 2:
            return inputs
        target = np.asarray(given[0]) if isinstance(given[0], np.ndarray) else given[0]
        if not hasattr(target, "shape"):
            raise TypeError("the first operand of at must be an array")
        return [target, protocol.positions(target.shape, given[1]), *inputs]

    def _learn(self, method: str, inputs: list[Any], options: dict[str, Any]) -> bool:
        """Sees each new kind of call, and says whether that has changed the methods."""
        return False

    def __repr__(self) -> str:
        return (
            f"<ufunc {self.__module__}.{self.__qualname__}{' ' + self.signature if self.signature else ''}>"
        )

    def __reduce__(self) -> Any:
        return pickled(self)

    def __copy__(self) -> Any:
        return self

    def __deepcopy__(self, memo: object) -> Any:
        return self


def parameter_count(function: Callable[..., Any]) -> int:
    code = function.__code__
    if code.co_flags & inspect.CO_VARARGS or not code.co_argcount:
        raise TypeError(f"{function.__name__}() must name a parameter for each operand to become a ufunc")
    return code.co_argcount


class Ufunc(BaseUfunc):
    """A function of numbers, applied to each element of arrays as NumPy's ufuncs are."""

    _options = ("out", "where", "dtype", "casting")

    if TYPE_CHECKING:

        def __call__(
            self,
            /,
            *operands: Any,
            out: Any = None,
            where: ArrayLike = True,
            dtype: DTypeLike | None = None,
            casting: str = "same_kind",
        ) -> Any: ...
        def reduce(
            self,
            array: Any,
            axis: int | tuple[int, ...] | None = 0,
            dtype: DTypeLike | None = None,
            out: Any = None,
            keepdims: bool = False,
            initial: complex | None = ...,
            where: ArrayLike = True,
        ) -> Any: ...
        def accumulate(
            self, array: Any, axis: int = 0, dtype: DTypeLike | None = None, out: Any = None
        ) -> Any: ...
        def reduceat(
            self, array: Any, indices: Any, axis: int = 0, dtype: DTypeLike | None = None, out: Any = None
        ) -> Any: ...
        def outer(self, a: Any, b: Any, /, **options: Any) -> Any: ...
        def at(self, a: Any, indices: Any, b: Any = None, /) -> None: ...

    def __init__(
        self,
        function: Callable[..., Any],
        identity: Identity = None,
        device: str | None = None,
        fastmath: bool = False,
    ) -> None:
        super().__init__(function, device, fastmath)
        if not (isinstance(identity, (Number, np.bool_)) or identity in (None, "reorderable")):
            raise ValueError(f"identity= is a number, None or 'reorderable', not {identity!r}")
        self._identity, self.identity = identity, None if isinstance(identity, str) else identity
        inputs = ((),) * parameter_count(self.py_func)
        self._define(self.py_func, Spec(self.__name__, inputs, is_reorderable=identity is not None))

    def _define(self, core: Callable[..., Any], spec: Spec) -> None:
        self._adopt(spec)
        text = spec.text()
        self._offer("__call__", elementwise.call, core, text)
        self._offer("reduce", elementwise.reduce, core, text, self.identity)
        for method in (elementwise.accumulate, elementwise.reduceat, elementwise.outer, elementwise.at):
            self._offer(method.__name__, method, core, text)

    def as_made(self) -> tuple[Any, ...]:
        """The function and options that would make it again."""
        return unmarked(self.py_func), self._identity, self.device, self.fastmath


class Gufunc(BaseUfunc):
    """A function over core dimensions, applied across all the others as NumPy's generalised ufuncs are."""

    signature: str
    _options = ("out", "axis", "axes", "keepdims", "dtype", "casting")

    if TYPE_CHECKING:

        def __call__(
            self,
            /,
            *operands: Any,
            out: Any = None,
            axis: int | None = None,
            axes: Any = None,
            keepdims: bool = False,
            dtype: DTypeLike | None = None,
            casting: str = "same_kind",
        ) -> Any: ...

    def __init__(
        self,
        function: Callable[..., Any],
        signature: str,
        dtype: DTypeLike | None = None,
        device: str | None = None,
        fastmath: bool = False,
    ) -> None:
        super().__init__(function, device, fastmath)
        inputs, outputs = parsed(signature)
        self.signature, count = "".join(signature.split()), parameter_count(self.py_func)
        if count not in (len(inputs), len(inputs) + len(outputs)):
            raise TypeError(
                f"{self.__name__}() has {count} parameters, but {signature} needs {len(inputs)} to return its"
                f" results, or {len(inputs) + len(outputs)} to fill them"
            )
        fills = count == len(inputs) + len(outputs)
        if dtype is not None and not fills:
            raise TypeError(f"dtype= is for outputs that are filled, and {self.__name__}() returns its own")
        name = None if dtype is None else np.dtype(dtype).name
        self._define(self.py_func, Spec(self.__name__, inputs, outputs, fills=fills, dtype=name))

    def _define(self, core: Callable[..., Any], spec: Spec) -> None:
        self._adopt(spec)
        self._offer("__call__", generalised.call, core, spec.text())

    def as_made(self) -> tuple[Any, ...]:
        """The function and options that would make it again."""
        return unmarked(self.py_func), self.signature, self._spec.dtype, self.device, self.fastmath


@overload
def ufunc(
    function: Callable[..., Any],
    /,
    *,
    identity: Identity = None,
    device: str | None = None,
    fastmath: bool = False,
) -> Ufunc: ...
@overload
def ufunc(
    *, identity: Identity = None, device: str | None = None, fastmath: bool = False
) -> Callable[[Callable[..., Any]], Ufunc]: ...
def ufunc(
    function: Any = None, /, *, identity: Identity = None, device: str | None = None, fastmath: bool = False
) -> Any:
    """Make a function of numbers a ufunc: `@ufunc`, or `@ufunc(identity=..., device=..., fastmath=...)`.

    `reduce` starts from the `identity`. With one, or with "reorderable", it may take several axes.
    """
    make = functools.partial(Ufunc, identity=identity, device=device, fastmath=fastmath)
    return make if function is None else make(function)


def gufunc(
    signature: str, /, *, dtype: DTypeLike | None = None, device: str | None = None, fastmath: bool = False
) -> Callable[[Callable[..., Any]], Gufunc]:
    """Make a function over core dimensions a generalised ufunc: `@gufunc("(n),()->(n)")`.

    The function returns its results, or fills trailing parameters. Those are made with `dtype`, which by
    default is that of the inputs together.
    """
    parsed(signature)
    return functools.partial(Gufunc, signature=signature, dtype=dtype, device=device, fastmath=fastmath)
