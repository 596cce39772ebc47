"""What can be learned of a Python class without running any of its code."""

import enum
import types
from typing import Any

import numpy as np

from surefold.support.lookups import MISSING

MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}  # With operands swapped.
_ENUM_BASES = (enum.Enum, enum.ReprEnum, enum.IntEnum, enum.StrEnum, enum.Flag, enum.IntFlag)
# A subclass may define these and still compute as its base does.
_HARMLESS = frozenset(
    f"__{name}__"
    for name in (
        *("new", "init", "post_init", "init_subclass", "class_getitem", "del", "dir", "hash"),
        *("repr", "str", "format", "setattr", "delattr", "annotate", "annotate_func"),
        *("reduce", "reduce_ex", "getnewargs", "getnewargs_ex", "getstate", "setstate", "copy", "deepcopy"),
        "new_member",
    )
)
_SINGLETONS = (type(None), type(...), type(NotImplemented))
_IMMUTABLE = (*_SINGLETONS, str, np.str_, bytes, int, types.UnionType, types.BuiltinFunctionType, np.ufunc)


def package_of(thing: Any) -> str:
    name = thing.__name__ if isinstance(thing, types.ModuleType) else getattr(thing, "__module__", None)
    return str(name).partition(".")[0]


def definer(kind: type, name: str) -> type | None:
    """The class from which instances get that member."""
    for base in kind.__mro__:
        if name in vars(base):
            return base
    return None


def defined(kind: type, name: str) -> Any:
    """The member as it stands in the class, with no descriptor run, or MISSING."""
    base = definer(kind, name)
    return MISSING if base is None else vars(base)[name]


def overridden(kind: type, base: type) -> str | None:
    """A special method by which a subclass of a number or a string may compute differently from `base`."""
    for cls in kind.__mro__:
        for name, member in () if cls in base.__mro__ or cls in _ENUM_BASES else vars(cls).items():
            is_special = name.startswith("__") and name.endswith("__") and name not in _HARMLESS
            if is_special and callable(member) and member is not vars(enum.Flag).get(name):
                return name
    return None


def is_string(thing: Any) -> bool:
    """A `str`, or an instance of a subclass whose operators are those of `str`."""
    kind = type(thing)
    return kind in (str, np.str_) or (issubclass(kind, str) and not overridden(kind, str))


def is_fixed(thing: Any) -> bool:
    """Whether the object's guard settles its value, and comparing it runs no code of the user's."""
    kind = type(thing)
    if kind in _IMMUTABLE or issubclass(kind, np.dtype) or is_string(thing):
        return True
    by_identity = definer(kind, "__eq__") is object
    return by_identity and (
        issubclass(kind, (type, types.ModuleType, enum.Enum))
        or (package_of(kind) == "numpy" and callable(thing))
    )


def has_fixed_text(thing: Any) -> bool:
    """Whether `str`, `repr` and `format` of it run no code of the user's, and always give one answer."""
    kind = type(thing)
    methods = (defined(kind, name) for name in ("__str__", "__repr__", "__format__"))
    homes = (package_of(getattr(method, "__objclass__", method)) for method in methods)
    standard = all(home in ("builtins", "enum", "numpy") for home in homes)
    return standard and (is_fixed(thing) or issubclass(kind, enum.Enum))
