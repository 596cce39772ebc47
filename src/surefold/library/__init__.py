"""The library, written in the kernel language. Its indexing and its `prange`s are trusted."""

import functools
import importlib
import os
from typing import Any

_GROUPS = (
    "primitives",
    "arrays",
    "linalg",
    "numbers",
    "python",
    "python.standard",
    "python.text",
    "elements",
)


@functools.cache
def _modules() -> dict[str, str]:
    """The full name of each module. No two share a file name."""
    (root,) = __path__
    found = {name.removesuffix(".py"): f"{__name__}.{name.removesuffix('.py')}" for name in os.listdir(root)}
    for group in _GROUPS:
        stems = (name.removesuffix(".py") for name in os.listdir(os.path.join(root, *group.split("."))))
        found.update({stem: f"{__name__}.{group}.{stem}" for stem in stems})
    return found


def function_named(name: str) -> Any:
    """A function such as "maps.copied". Its module is imported on first use."""
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(_modules()[module]), attribute)
