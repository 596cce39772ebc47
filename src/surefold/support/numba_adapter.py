"""Reads declarations from real Numba's objects. It is imported only in programs that have imported Numba."""

import functools
from types import FunctionType
from typing import Any

from numba.core import errors, registry, types
from numba.core.typing.templates import builtin_registry
from numba.core.typing.typeof import typeof
from numba.np.ufunc.dufunc import DUFunc

from surefold.support.declarations import Declaration, Overload
from surefold.support.numba_types import Dialect, declaration_from, implementation

_DIALECT = Dialect(types, typeof, errors.NumbaError)
_templates: dict[int, list[Any]] = {}  # By the id of the overloaded function, which Numba keeps alive.
_scanned = 0


def declaration_of(thing: Any) -> Declaration | None:
    if isinstance(thing, DUFunc):
        inner = thing._dispatcher
        loops = [each.signature for each in inner.overloads.values()] if thing._frozen else []
        found = declaration_from(inner.py_func, inner.targetoptions, inner.locals, loops)
        return found._replace(error_model="numpy", is_elementwise=True)
    if isinstance(thing, registry.CPUDispatcher):
        if thing.targetoptions.get("forceobj"):
            return None
        # Otherwise its signatures only record the calls so far.
        fixed = [] if thing._can_compile else thing.nopython_signatures
        return declaration_from(thing.py_func, thing.targetoptions, thing.locals, fixed)
    templates = _templates_of(thing)
    if templates and _is_jitable(templates[0]):
        return declaration_from(thing, templates[0]._jit_options)
    overloads = tuple(map(_overload, templates))
    return Declaration(overloads=overloads) if overloads else None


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


def _is_jitable(template: Any) -> bool:
    chooser = getattr(template, "_overload_func", None)
    return getattr(chooser, "__qualname__", "").startswith("register_jitable.")


def _overload(template: Any) -> Overload:
    chooser = template._overload_func
    declaration = declaration_from(chooser, template._jit_options)
    return functools.partial(implementation, _DIALECT, chooser, declaration, template.prefer_literal)
