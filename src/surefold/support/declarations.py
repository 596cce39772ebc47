"""What a function was declared with for Numba, as plain records that need no Numba."""

import functools
import sys
import weakref
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from surefold.support.fastmath import Rules

_ATTRIBUTE = "__surefold_declaration__"
_TEMPLATES = "numba.core.typing.templates"


class Type(NamedTuple):
    """A type in a signature, or that of an argument.

    `kind` is "number", "array", "tuple" (of `items`), "optional" (of one item), "none", "object" (a string,
    dtype or function), "list", "set" or "dict" (of `items`, unless nothing is ever stored), "instance"
    (of any class of the user's) or "unknown" (anything else, which matches nothing).
    """

    kind: str
    dtype: str = ""
    rank: int = 0
    layout: str = "A"  # Or "C" or "F", if it is contiguous in that order.
    items: tuple["Type", ...] = ()
    constant: Any = None  # An argument's value, where that is known while compiling.

    def __str__(self) -> str:
        if self.kind == "array":
            unit = {"C": self.rank - 1, "F": 0}.get(self.layout)
            return f"{self.dtype}[{', '.join('::1' if axis == unit else ':' for axis in range(self.rank))}]"
        inner = ", ".join(map(str, self.items))
        if self.kind in ("optional", "list", "set", "dict"):
            return f"{self.kind}({inner})"
        return f"({inner})" if self.kind == "tuple" else self.dtype or self.kind


class Signature(NamedTuple):
    parameters: tuple[Type, ...]
    result: Type | None = None  # None if it is inferred.


# From the types of a call's positional and keyword arguments, the function that serves it, if any.
Overload = Callable[[tuple[Type, ...], dict[str, Type]], tuple[FunctionType, "Declaration"] | None]


class Declaration(NamedTuple):
    """Its `repr` is part of the disk cache's key. Code that used an overload is not kept there."""

    signatures: tuple[Signature, ...] = ()  # If there are any, a call must match one.
    locals: tuple[tuple[str, Type], ...] = ()
    error_model: str | None = None  # "python" or "numpy"; None takes the caller's.
    is_parallel: bool = False
    is_elementwise: bool = False  # It is a ufunc, and its signatures are its loops.
    overloads: tuple[Overload, ...] = ()  # If there are any, the function's own body is never used.
    fastmath: Rules | None = None  # None takes the caller's.
    wraps: bool = False  # All its text is as if in `with sf.wrapping():`.
    is_inlined: bool = False  # Declared code that names it takes its body, without the rest of this.
    forwards: bool = False  # A kernel calls the function that it captures as `compiled`, in its place.


# By name, what stands for the methods and attributes that have been added to Numba's types.
ADDED_METHODS: dict[str, FunctionType] = {}
ADDED_ATTRIBUTES: dict[str, FunctionType] = {}
_overloaded: dict[int, tuple[Any, tuple[Overload, ...]]] = {}  # By the first's id.
_plain: weakref.WeakSet[FunctionType] = weakref.WeakSet()  # Compiled code may hold their bodies.


def copied(function: FunctionType) -> FunctionType:
    """Guards tell it from the original by its code."""
    code = function.__code__.replace()
    copy = FunctionType(code, function.__globals__, function.__name__, None, function.__closure__)
    for name in ("defaults", "kwdefaults", "annotations", "module", "qualname", "doc"):
        setattr(copy, f"__{name}__", getattr(function, f"__{name}__"))
    vars(copy).update(vars(function))
    return copy


def declared(function: FunctionType, declaration: Declaration) -> FunctionType:
    """A copy of the function that carries the declaration."""
    copy = copied(function)
    declare(copy, declaration)
    return copy


def declare(thing: Any, declaration: Declaration) -> None:
    """Has a function, or a kernel that stands for one, carry the declaration."""
    vars(thing)[_ATTRIBUTE] = _identity(thing), declaration


def _identity(thing: Any) -> Any:
    return thing.__code__ if type(thing) is FunctionType else id(thing)


def forget_callers(thing: Any) -> None:
    """Code that was compiled with a call of this function is not used again, since guards test its code."""
    if type(thing) is FunctionType:
        thing.__code__ = thing.__code__.replace()


def add_overload(thing: Any, overload: Overload) -> None:
    forget_callers(thing)
    _overloaded[id(thing)] = thing, (*_overloaded.get(id(thing), (thing, ()))[1], overload)


def declaration_of(thing: Any) -> Declaration | None:
    if id(thing) in _overloaded:
        return Declaration(overloads=_overloaded[id(thing)][1])
    if type(thing) is FunctionType or issubclass(type(thing), functools.partial):
        identity, found = vars(thing).get(_ATTRIBUTE, (None, None))
        if identity == _identity(thing):  # `functools.wraps` copies the attribute to other functions.
            return found  # type: ignore[no-any-return]
    adapter = loaded_adapter() if callable(thing) else None
    declaration: Declaration | None = adapter.declaration_of(thing) if adapter else None
    if not declaration and type(thing) is FunctionType:
        _plain.add(thing)
    return declaration


class _OverloadWatcher:
    """Has the real Numba's `@overload` and `@register_jitable` call `forget_callers`, as ours do.

    Numba has no event for them, so the function that records them is wrapped. It may be imported after a
    compile, so this is a finder too, which finds nothing but is asked as Numba's modules load.
    """

    def __init__(self) -> None:
        self._is_watching = False
        self._watch()

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name.startswith("numba.") and not self._is_watching:
            self._watch()

    def _watch(self) -> None:
        names = getattr(sys.modules.get(_TEMPLATES), "__dict__", {})
        if names.get("__name__") != _TEMPLATES or not (register := names.get("infer_global")):
            return

        def infer_global(val: Any = None, *args: Any, **keywords: Any) -> Any:
            if type(val) is FunctionType and val in _plain:
                forget_callers(val)
            return register(val, *args, **keywords)

        names["infer_global"], self._is_watching = infer_global, True


sys.meta_path.insert(0, _OverloadWatcher())


def loaded_adapter() -> Any:
    """`numba_adapter`, if the program has imported the real Numba."""
    if getattr(sys.modules.get("numba.core.extending"), "__name__", "") != "numba.core.extending":
        return None
    from surefold.support import numba_adapter

    return numba_adapter


def path_to_function(thing: Any) -> tuple[str, ...]:
    """The attributes that lead from a kernel, or one of Numba's functions, to its Python function."""
    classes = {(kind.__module__, kind.__name__) for kind in type(thing).__mro__}
    if ("numba.np.ufunc.dufunc", "DUFunc") in classes:
        return "_dispatcher", "py_func"
    if ("surefold.ufuncs.objects", "BaseUfunc") in classes:
        return ("_in_kernels",)
    wrappers = {("surefold.kernel", "Kernel"), ("numba.core.registry", "CPUDispatcher")}
    return ("py_func",) if classes & wrappers else ()


def python_function(thing: Any) -> Any:
    """The function behind such an object, with its declaration; anything else as it is."""
    function = thing
    for name in path_to_function(thing):
        function = getattr(function, name)
    declaration = None if function is thing else declaration_of(thing)
    return declared(function, declaration) if declaration else function
