"""Between Numba's types and our records. Real Numba's and those of `surefold.numba` are read alike."""

import fnmatch
import inspect
import sys
from collections.abc import Callable, Iterable, Mapping
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from surefold.support.declarations import Declaration, Signature, Type
from surefold.support.fastmath import rules_named
from surefold.support.record_dtypes import dtype_from, dtype_text

WRAPPING: list[str] = []  # Patterns for the qualified names of the functions whose integers wrap.


class Dialect(NamedTuple):
    types: Any  # The module.
    typeof: Callable[[Any], Any]
    refusal: type[Exception]  # What an overload raises to decline.


def _module_of(cls: type) -> Any:
    homes = (base.__module__ for base in cls.__mro__ if base.__name__ == "Type")
    names = {"numba.core.types.abstract": "numba.core.types", "surefold.numba.types": "surefold.numba.types"}
    return next((sys.modules[names[home]] for home in homes if home in names), None)


def is_type(thing: Any) -> bool:
    return _module_of(type(thing)) is not None


def makes_types(thing: Any) -> bool:
    """Whether it is a class of types, or converts between them and dtypes."""
    if type(thing) is FunctionType:
        homes = "numba.np.numpy_support", "surefold.numba.typing"
        return thing.__module__ in homes and thing.__name__ in ("from_dtype", "as_dtype")
    return issubclass(type(thing), type) and _module_of(thing) is not None


def dtype_name(thing: Any) -> str | None:
    """Of a type of numbers, such as `float32`."""
    types = _module_of(type(thing))
    return types.unliteral(thing).name if types and isinstance(thing, types.Number | types.Boolean) else None


def type_from(kind: Any) -> Type:
    if not (types := _module_of(type(kind))):
        raise TypeError(f"{kind!r} is not one of Numba's types, such as float64 or int32[:]")
    kind = types.unliteral(kind)
    if name := dtype_name(kind):
        return Type("number", name)
    if isinstance(kind, types.Array) and (name := dtype_name(kind.dtype)):
        return Type("array", name, kind.ndim, kind.layout)
    if isinstance(kind, types.Array) and isinstance(kind.dtype, types.Record):
        return Type("array", dtype_text(kind.dtype.dtype), kind.ndim, kind.layout)
    if isinstance(kind, types.Record):  # It is a view, like an array with no axes.
        return Type("array", dtype_text(kind.dtype))
    if isinstance(kind, types.Omitted) and type(kind.value) in (bool, int, float, complex, type(None)):
        return Type("none") if kind.value is None else Type("number", np.dtype(type(kind.value)).name)
    if isinstance(kind, types.BaseTuple):
        return Type("tuple", items=tuple(map(type_from, kind)))
    if isinstance(kind, types.Optional):
        return Type("optional", items=(type_from(kind.type),))
    if isinstance(kind, types.List | types.ListType | types.Set):
        return Type("set" if isinstance(kind, types.Set) else "list", items=(type_from(kind.dtype),))
    if isinstance(kind, types.DictType):
        return Type("dict", items=(type_from(kind.key_type), type_from(kind.value_type)))
    if isinstance(kind, types.ClassInstanceType | types.DeferredType | types.CPointer | types.RawPointer):
        return Type("instance")
    objects = types.UnicodeType, types.Callable, types.DTypeSpec, types.FunctionType, types.SliceType
    if isinstance(kind, (*objects, types.NumPyRandomGeneratorType)):
        return Type("object")
    return Type("none") if kind == types.none else Type("unknown", str(kind))


def signature_from(signature: Any) -> Signature:
    result = signature.return_type
    return Signature(tuple(map(type_from, signature.args)), None if result is None else type_from(result))


def qualified_name(function: Any) -> str:
    """A script is `__main__` in the workers of `multiprocessing` too."""
    module = "__main__" if function.__module__ == "__mp_main__" else function.__module__
    return f"{module}.{function.__qualname__}"


def _wraps(function: Any) -> bool:
    return any(fnmatch.fnmatchcase(qualified_name(function), pattern) for pattern in WRAPPING)


def declaration_from(
    function: Any, options: Mapping[str, Any], variables: Any = None, signatures: Iterable[Any] = ()
) -> Declaration:
    variables = variables or options.get("locals") or {}
    return Declaration(
        tuple(map(signature_from, signatures)),
        tuple(sorted((name, type_from(kind)) for name, kind in variables.items())),
        options.get("error_model"),
        is_inlined=options.get("inline") == "always",
        is_parallel=bool(options.get("parallel")),
        fastmath=rules_named(options["fastmath"]) if "fastmath" in options else None,
        wraps=_wraps(function),
    )


def implementation(
    dialect: Dialect,
    chooser: Callable[..., Any],
    declaration: Declaration,
    prefers_literals: bool,
    args: tuple[Type, ...],
    keywords: dict[str, Type],
) -> tuple[FunctionType, Declaration] | None:
    """As Numba does, offers an overload the types both with and without the values of literals.

    Code that calls `literally` is a request for those values.
    """
    try:
        inspect.signature(chooser).bind(*args, **keywords)
    except TypeError:  # Another overload may take this many arguments.
        return None
    for literal in (prefers_literals, not prefers_literals):
        given = [_theirs(dialect, kind, literal) for kind in args]
        try:
            found = chooser(*given, **{n: _theirs(dialect, k, literal) for n, k in keywords.items()})
        except dialect.refusal:
            continue
        if isinstance(found, tuple):  # Numba takes only the parameters from this signature.
            fixed = Signature(tuple(map(type_from, found[0].args)))
            found, declaration = found[1], declaration._replace(signatures=(fixed,))
        if isinstance(found, FunctionType) and (literal or "literally" not in found.__code__.co_names):
            return found, declaration._replace(wraps=declaration.wraps or _wraps(found))
    return None


def _theirs(dialect: Dialect, kind: Type, literal: bool) -> Any:
    types = dialect.types
    if literal and type(kind.constant) in (bool, int, str):
        return types.literal(kind.constant)
    if kind.kind == "array" and kind.dtype.startswith("{"):
        return dialect.typeof(np.empty((0,) * kind.rank, dtype_from(kind.dtype))[()])
    if kind.kind in ("number", "array"):
        number = getattr(types, "boolean" if kind.dtype == "bool" else kind.dtype)
        return number if kind.kind == "number" else types.Array(number, kind.rank, kind.layout)
    items = [_theirs(dialect, item, literal) for item in kind.items]
    if kind.kind == "tuple":
        return types.BaseTuple.from_types(items, kind.constant)
    if kind.kind == "optional":
        return types.Optional(*items)
    if items and kind.kind in ("list", "set", "dict"):  # The constant says whether it is a typed one.
        plain = types.List if kind.kind == "list" and not kind.constant else None
        return (plain or {"list": types.ListType, "set": types.Set, "dict": types.DictType}[kind.kind])(
            *items
        )
    if kind.kind not in ("object", "none") and kind.constant is None:
        raise TypeError(f"Numba has no type for {kind}")
    return (types.Dispatcher if isinstance(kind.constant, FunctionType) else dialect.typeof)(kind.constant)
