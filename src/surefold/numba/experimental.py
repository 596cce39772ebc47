"""`numba.experimental`: `jitclass`."""

import functools
import typing
from collections.abc import Mapping
from types import FunctionType, NoneType, SimpleNamespace, UnionType
from typing import Any

from surefold.numba import config, templates, types
from surefold.numba.dispatcher import Dispatcher
from surefold.numba.typing import from_dtype
from surefold.support.declarations import Declaration, copied, declare

_CONTAINERS = {
    list: types.ListType,
    set: types.Set,
    dict: types.DictType,
    tuple: lambda *items: types.Tuple(items),
}


def jitclass(cls_or_spec: Any = None, spec: Any = None) -> Any:
    """Compiles a class's methods, and converts what is assigned to its fields to their declared types.

    `spec` has the fields' names and types. Annotations in the class give the rest.
    """
    if not isinstance(cls := cls_or_spec, type):
        return functools.partial(jitclass, spec=spec if cls_or_spec is None else cls_or_spec)
    if config.DISABLE_JIT:
        return cls
    fields = dict(spec.items() if isinstance(spec, Mapping) else spec or ())
    fields |= {
        name: as_numba_type(hint) for name, hint in typing.get_type_hints(cls).items() if name not in fields
    }
    members = {name: member for base in cls.__mro__[-2::-1] for name, member in vars(base).items()}
    for name, member in members.items():
        if isinstance(member, FunctionType | property | staticmethod):
            setattr(cls, name, _compiled(member))
    for name, kind in fields.items():
        setattr(cls, name, _field(f"_{name}_value", kind))
    kind = types.ClassInstanceType(f"instance.jitclass.{cls.__name__}")
    cls.class_type, cls._numba_type_ = SimpleNamespace(instance_type=kind), kind  # type: ignore[attr-defined]
    return cls


def _fronting(function: FunctionType) -> FunctionType:
    """Kernels call what it captures as `compiled`. A plain function is what they expect in a class."""
    declare(function, Declaration(forwards=True))
    return function


def _compiled(member: Any) -> Any:
    if isinstance(member, property):
        return property(_compiled(member.fget), _compiled(member.fset), doc=member.__doc__)
    if isinstance(member, staticmethod):
        return staticmethod(Dispatcher(member.__func__))
    if member is None:
        return None
    return _fronting(functools.wraps(member)(copied(templates.forwarding(Dispatcher(member)))))  # type: ignore[arg-type]


def _field(storage: str, kind: types.Type) -> property:
    get, put = (Dispatcher(each, (), {"locals": {"value": kind}}) for each in templates.accessors(storage))
    return property(_fronting(templates.reading(get, storage)), _fronting(templates.forwarding(put)))


def as_numba_type(hint: Any) -> types.Type:
    """The type that an annotation stands for."""
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if isinstance(hint, types.Type) or hasattr(hint, "class_type"):
        return getattr(hint, "_numba_type_", hint)  # type: ignore[no-any-return]
    if hint in (bool, int, float, complex, str, NoneType):
        return {str: types.unicode_type, NoneType: types.none}.get(hint) or from_dtype(hint)
    if origin in (typing.Union, UnionType) and len(args) == 2 and NoneType in args:
        return types.Optional(as_numba_type(args[args[0] is NoneType]))
    if origin in _CONTAINERS and args:
        return _CONTAINERS[origin](*map(as_numba_type, args))  # type: ignore[no-any-return,operator]
    raise TypeError(
        f"the annotation {hint!r} gives no type: name the field in the spec, as ('x', float64[:])"
    )
