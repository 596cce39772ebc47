"""Reads declarations from real Numba's objects. It is imported only in programs that have imported Numba."""

import functools
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numpy as np
from numba.core import errors, registry, types
from numba.core.typing.templates import builtin_registry
from numba.core.typing.typeof import typeof
from numba.np.numpy_support import as_dtype, from_dtype
from numba.np.ufunc.dufunc import DUFunc

from surefold.support.declarations import Declaration, Signature, Type
from surefold.support.fastmath import rules_named

_templates: dict[int, list[Any]] = {}  # By the id of the overloaded function, which Numba keeps alive.
_scanned = 0


def declaration_of(thing: Any) -> Declaration | None:
    if isinstance(thing, DUFunc):
        inner = thing._dispatcher
        loops = [each.signature for each in inner.overloads.values()] if thing._frozen else []
        found = _declaration(inner.targetoptions, inner.locals, loops)
        return found._replace(error_model="numpy", is_elementwise=True)
    if isinstance(thing, registry.CPUDispatcher):
        if thing.targetoptions.get("forceobj"):
            return None
        # Otherwise its signatures only record the calls so far.
        fixed = [] if thing._can_compile else thing.nopython_signatures
        return _declaration(thing.targetoptions, thing.locals, fixed)
    templates = _templates_of(thing)
    if templates and _is_jitable(templates[0]):
        return _declaration(templates[0]._jit_options)
    overloads = tuple(functools.partial(_implementation, template) for template in templates)
    return Declaration(overloads=overloads) if overloads else None


def _declaration(options: Mapping[str, Any], variables: Any = None, signatures: Any = ()) -> Declaration:
    variables = variables or options.get("locals") or {}
    return Declaration(
        tuple(Signature(tuple(map(_ours, each.args)), _ours(each.return_type)) for each in signatures),
        tuple(sorted((name, _ours(kind)) for name, kind in variables.items())),
        options.get("error_model"),
        is_parallel=bool(options.get("parallel")),
        fastmath=rules_named(options["fastmath"]) if "fastmath" in options else None,
    )


def _templates_of(function: Any) -> list[Any]:
    """What `@overload` and `@register_jitable` have recorded of it, apart from Numba's own library."""
    global _scanned
    new, _scanned = builtin_registry.globals[_scanned:], len(builtin_registry.globals)
    for key, kind in new:
        for template in getattr(kind, "templates", ()):
            author = key if _is_jitable(template) else getattr(template, "_overload_func", None)
            module = getattr(author, "__module__", None)
            if module is None and not isinstance(key, FunctionType):
                continue  # Numba writes its overloads of `len` and the like for jitclasses with `exec`.
            if author and str(module).partition(".")[0] != "numba":
                _templates.setdefault(id(key), []).append(template)
    return _templates.get(id(function), [])


class Registrations:
    """Its count changes when `@overload` or `@register_jitable` is used."""

    @property
    def count(self) -> int:
        _templates_of(None)
        return sum(map(len, _templates.values()))


REGISTRATIONS = Registrations()


def registrations() -> Registrations:
    """A guard reaches the count through this function's globals."""
    return REGISTRATIONS


def _is_jitable(template: Any) -> bool:
    chooser = getattr(template, "_overload_func", None)
    return getattr(chooser, "__qualname__", "").startswith("register_jitable.")


def _implementation(
    template: Any, args: tuple[Type, ...], keywords: dict[str, Type]
) -> tuple[FunctionType, Declaration] | None:
    """As Numba does, offers the types both with and without the values of literals."""
    for literal in (template.prefer_literal, not template.prefer_literal):
        given = [_theirs(kind, literal) for kind in args]
        try:
            found = template._overload_func(*given, **{n: _theirs(k, literal) for n, k in keywords.items()})
        except errors.NumbaError:
            continue
        declaration = _declaration(template._jit_options)
        if isinstance(found, tuple):  # Numba takes only the parameters from this signature.
            fixed = Signature(tuple(map(_ours, found[0].args)))
            found, declaration = found[1], declaration._replace(signatures=(fixed,))
        if isinstance(found, FunctionType):
            return found, declaration
    return None


def _ours(kind: Any) -> Type:
    kind = types.unliteral(kind)
    if isinstance(kind, types.Number | types.Boolean):
        return Type("number", as_dtype(kind).name)
    if isinstance(kind, types.Array) and isinstance(kind.dtype, types.Number | types.Boolean):
        return Type("array", as_dtype(kind.dtype).name, kind.ndim, kind.layout)
    if isinstance(kind, types.BaseTuple):
        return Type("tuple", items=tuple(map(_ours, kind)))
    if isinstance(kind, types.Optional):
        return Type("optional", items=(_ours(kind.type),))
    if isinstance(kind, types.UnicodeType | types.Callable | types.DTypeSpec | types.FunctionType):
        return Type("object")
    return Type("none") if kind == types.none else Type("unknown", str(kind))


def _theirs(kind: Type, literal: bool) -> Any:
    if literal and type(kind.constant) in (bool, int, str):
        return types.literal(kind.constant)
    if kind.kind == "number":
        return from_dtype(np.dtype(kind.dtype))
    if kind.kind == "array":
        return types.Array(from_dtype(np.dtype(kind.dtype)), kind.rank, kind.layout)
    items = [_theirs(item, literal) for item in kind.items]
    if kind.kind == "tuple":
        return types.BaseTuple.from_types(items, kind.constant)
    if kind.kind == "optional":
        return types.Optional(*items)
    if kind.kind == "unknown":
        raise TypeError(f"Numba has no type for {kind}")
    return typeof(kind.constant)
