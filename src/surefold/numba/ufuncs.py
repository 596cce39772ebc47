"""Numba's `vectorize` and `guvectorize`: Surefold's ufuncs, with Numba's loops and arithmetic."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import numpy as np

from surefold.library.ufuncs.plans import Core, loops_taking
from surefold.numba.declaring import declaration_for, signature_of
from surefold.support.declarations import Declaration, Signature, Type, declared
from surefold.ufuncs.objects import BaseUfunc, Gufunc, Identity, Ufunc

_DEVICES = {"cpu": None, "parallel": None, "cuda": "cuda"}


class _Typed(BaseUfunc):
    """A ufunc with a list of loops, which grows with its calls until that is disabled."""

    _signatures: tuple[Signature, ...]
    is_dynamic: bool

    def _declare(self) -> None:
        """Makes the methods for the present signatures."""
        raise NotImplementedError

    def add(self, signature: Any) -> None:
        if not self.is_dynamic:
            raise RuntimeError(f"compilation disabled for {self!r}")
        self._signatures += (signature_of(signature),)
        self._declare()

    def disable_compile(self) -> None:
        if not self._signatures:
            raise RuntimeError(f"{self!r} has no loop yet")
        self.is_dynamic = False
        self._declare()

    # Libraries written before `add` and `disable_compile` were public use these.
    def _compile_for_argtys(self, argtys: Sequence[Any], return_type: Any = None) -> None:
        self.add(return_type(*argtys) if return_type else tuple(argtys))

    _frozen = property(lambda self: not self.is_dynamic, lambda self, value: value and self.disable_compile())

    def build_ufunc(self) -> Self:
        return self

    @property
    def ufunc(self) -> Self:
        return self

    @property
    def types(self) -> list[str]:
        return [self._spelled(loop) for loop in self._spec.loops]

    @property
    def ntypes(self) -> int:
        return len(self._spec.loops)

    def _spelled(self, loop: Sequence[str | None]) -> str:
        inputs = [np.dtype(name) for name in loop[: self.nin]]
        outputs = [
            np.dtype(name) if name else self(*(np.empty(0, dtype) for dtype in inputs)).dtype
            for name in loop[self.nin :]
        ]
        return "->".join("".join(dtype.char for dtype in side) for side in (inputs, outputs))


def _dtype_name(kind: Type, kinds: tuple[str, ...] = ("number",)) -> str:
    if kind.kind not in kinds:
        raise TypeError(f"a ufunc's signature cannot have the type {kind}")
    return kind.dtype


def _dtype_of(value: Any) -> np.dtype[Any]:
    return np.dtype(value.dtype) if hasattr(value, "dtype") else np.asarray(value).dtype


class DUFunc(_Typed, Ufunc):
    """What `vectorize` makes."""

    def __init__(
        self,
        function: Callable[..., Any],
        signatures: tuple[Signature, ...] = (),
        declaration: Declaration = Declaration(error_model="numpy"),  # noqa: B008
        identity: Identity = None,
        device: str | None = None,
        is_dynamic: bool = True,
    ) -> None:
        Ufunc.__init__(self, function, identity, device)
        self._signatures, self._declaration, self.is_dynamic = signatures, declaration, is_dynamic
        self._declare()

    def _declare(self) -> None:
        loops = []
        distinct: dict[Any, Any] = {}
        for signature in self._signatures:
            if len(signature.parameters) != self.nin:
                raise TypeError(f"a signature of {self.__name__}() needs {self.nin} types for its parameters")
            result = signature.result and _dtype_name(signature.result)
            loops.append((*map(_dtype_name, signature.parameters), result))
            distinct.setdefault(signature.parameters, signature)
        fixed = () if self.is_dynamic else tuple(distinct.values())
        core = declared(self.py_func, self._declaration._replace(signatures=fixed))
        self._define(core, self._spec._replace(loops=tuple(loops)))
        # Compiled code chooses among the loops by another rule than NumPy's.
        self._in_kernels = declared(
            self.py_func, self._declaration._replace(signatures=fixed, is_elementwise=True)
        )

    def _learn(self, method: str, inputs: list[Any], options: dict[str, Any]) -> bool:
        """As in Numba, a loop is added only if no earlier one takes the operands."""
        is_fold = method.startswith(("reduce", "accumulate"))
        values = inputs[:1] * 2 if is_fold else [inputs[0], *inputs[2:]] if method == "at" else inputs
        if not self.is_dynamic or len(values) != self.nin:
            return False
        operands = [(_dtype_of(value), type(value) in (int, float, complex)) for value in values]
        if any(dtype.kind not in "biufc" for dtype, _ in operands) or loops_taking(self._spec, operands):
            return False
        self._signatures += (Signature(tuple(Type("number", dtype.name) for dtype, _ in operands)),)
        self._declare()
        return True

    def as_made(self) -> tuple[Any, ...]:
        return self.py_func, self._signatures, self._declaration, self._identity, self.device, self.is_dynamic


class GUFunc(_Typed, Gufunc):
    """What `guvectorize` makes."""

    def __init__(
        self,
        function: Callable[..., Any],
        signature: str,
        signatures: tuple[Signature, ...] = (),
        declaration: Declaration = Declaration(error_model="numpy"),  # noqa: B008
        target: str = "cpu",
        writable_args: tuple[int, ...] = (),
        is_dynamic: bool = True,
    ) -> None:
        Gufunc.__init__(self, function, signature, device=_DEVICES[target])
        if not self._spec.fills:
            raise TypeError(f"{self.__name__}() needs a parameter for each output of {signature}")
        if not set(writable_args) <= set(range(self.nargs)):
            raise ValueError(f"writable_args must be positions among the {self.nargs} parameters")
        self._signatures, self._declaration, self.is_dynamic = signatures, declaration, is_dynamic
        self._target, self._core = target, declared(self.py_func, declaration)
        written = tuple(k for k in writable_args if k < self.nin)
        self._spec = self._spec._replace(written=written, is_parallel=target != "cpu", works_in_place=True)
        self._declare()

    def _declare(self) -> None:
        cores = (*self._spec.inputs, *self._spec.outputs)
        boxings = {self._boxed(signature, cores) for signature in self._signatures}
        if len(boxings) > 1:
            raise TypeError(f"the signatures of {self.__name__}() must agree on which inputs are arrays")
        loops = tuple(
            tuple(_dtype_name(kind, ("number", "array")) for kind in signature.parameters)
            for signature in self._signatures
        )
        self._define(self._core, self._spec._replace(loops=loops, boxed=next(iter(boxings), ())))

    def _boxed(self, signature: Signature, cores: Sequence[Core]) -> tuple[int, ...]:
        if signature.result and signature.result.kind != "none":
            raise TypeError(f"guvectorized functions cannot return values, and {self.__name__}() would")
        if len(signature.parameters) != len(cores):
            raise TypeError(f"a signature of {self.__name__}() needs {len(cores)} types for {self.signature}")
        for k, (kind, core) in enumerate(zip(signature.parameters, cores, strict=True)):
            if kind.rank not in (len(core), len(core) or 1):
                raise TypeError(f"type and shape signature mismatch for arg #{k + 1} of {self.__name__}()")
        return tuple(k for k in range(self.nin) if signature.parameters[k].rank > len(cores[k]))

    def _learn(self, method: str, inputs: list[Any], options: dict[str, Any]) -> bool:
        if not self.is_dynamic:
            return False
        operands = [*inputs, *options.get("out", ())]
        if len(operands) != self.nargs or any(value is None for value in operands):
            raise TypeError(
                f"Too few arguments for function {self.__name__!r}: with no signatures, it cannot know the"
                " dtypes of its outputs, so pass them too"
            )
        dtypes = tuple(_dtype_of(value).name for value in operands)
        if self._spec.loops.count(dtypes):
            return False
        ranks = [*map(len, self._spec.inputs), *(len(core) or 1 for core in self._spec.outputs)]
        kinds = (Type("array" if n else "number", name, n) for name, n in zip(dtypes, ranks, strict=True))
        self._signatures += (Signature(tuple(kinds)),)
        self._declare()
        return True

    def as_made(self) -> tuple[Any, ...]:
        options = self._declaration, self._target, self._spec.written, self.is_dynamic
        return self.py_func, self.signature, self._signatures, *options


def _signatures(given: Iterable[Any] | str | None) -> tuple[Signature, ...]:
    return tuple(map(signature_of, [given] if isinstance(given, str) else given or ()))


def _declaration(function: Any, target: str, options: dict[str, Any]) -> Declaration:
    if target not in _DEVICES:
        raise ValueError(f"Unsupported target: {target}")
    return declaration_for(function, options)._replace(error_model="numpy")


def vectorize(
    ftylist_or_function: Any = (), *, target: str = "cpu", identity: Identity = None, **options: Any
) -> Any:
    """Make a function of numbers a ufunc. With no signatures, each call may add a loop."""
    is_bare = callable(ftylist_or_function) and hasattr(ftylist_or_function, "__name__")

    def decorate(function: Callable[..., Any]) -> DUFunc:
        signatures = () if is_bare else _signatures(ftylist_or_function)
        declaration = _declaration(function, target, options)
        return DUFunc(function, signatures, declaration, identity, _DEVICES[target], not signatures)

    return decorate(ftylist_or_function) if is_bare else decorate


def guvectorize(
    *args: Any,
    target: str = "cpu",
    identity: Identity = None,
    writable_args: Sequence[int] = (),
    **options: Any,
) -> Callable[[Callable[..., Any]], GUFunc]:
    """Make a generalised ufunc: `guvectorize([signatures], "(n),()->(n)")`. It fills its outputs."""
    if len(args) not in (1, 2):
        raise TypeError("guvectorize() takes one or two positional arguments")
    options.pop("is_dynamic", None)

    def decorate(function: Callable[..., Any]) -> GUFunc:
        signatures = _signatures(args[0] if len(args) == 2 else ())
        declaration = _declaration(function, target, options)
        made = GUFunc(
            function, args[-1], signatures, declaration, target, tuple(writable_args), not signatures
        )
        made.identity = None if isinstance(identity, str) else identity
        return made

    return decorate
