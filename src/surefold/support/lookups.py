"""Reads of a function's globals, cells, defaults and annotations, and of other objects' parts."""

import contextlib
from typing import Any

import numpy as np

from surefold.support import generators

MISSING = object()
# A way to read a string, as an array. Its key is empty; or else it is this mark, and then the string itself.
CODES, OF_LITERAL = "codes", "="


def code_points(text: str) -> Any:
    return np.frombuffer(str.encode(text, "utf-32-le", "surrogatepass"), np.uint32)


def is_library(function: Any) -> bool:
    return str(function.__globals__.get("__name__")).startswith("surefold.library.")


def annotations_of(function: Any) -> dict[str, Any]:
    """With strings evaluated where they can be, since one may name an alias whose meaning has changed."""
    try:
        found = dict(function.__annotations__)
    except NameError:
        return {}
    for name, annotation in found.items():
        if isinstance(annotation, str):
            with contextlib.suppress(Exception):
                found[name] = eval(annotation, function.__globals__)
    return found


def fetch(parent: Any, how: str, key: Any) -> Any:
    """The object that a read finds now, or MISSING."""
    if how == "global":
        found = parent.__globals__.get(key, MISSING)
        return parent.__builtins__.get(key, MISSING) if found is MISSING else found
    if how == "attribute":
        return getattr(parent, key, MISSING)
    if how in ("changes", "opened"):
        return parent
    if how == CODES:
        return code_points(key.removeprefix(OF_LITERAL) if key else parent)
    if how == "generator":
        return generators.part(parent, key)
    if how == "member_type":  # Of what the object's class has by that name.
        return next((type(vars(base)[key]) for base in type(parent).__mro__ if key in vars(base)), MISSING)
    if how == "item":
        return tuple.__getitem__(parent, key)
    if how == "entry":
        return dict.get(parent, key, MISSING)
    if how == "keyword_default":
        return (parent.__kwdefaults__ or {}).get(key, MISSING)
    if how == "default":
        return parent.__defaults__[key] if len(parent.__defaults__ or ()) >= -key else MISSING
    try:
        return parent.__closure__[key].cell_contents
    except ValueError:
        return MISSING
