"""The primitives and `sf.kernel`, for code that lies on their own call path and so cannot import them.

A column's sum, say, is taken apart into a sum of each chunk, and an Array's methods are primitives.
"""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

Function = Callable[..., Any]

public = SimpleNamespace()  # The package's public names. It puts them here as it is imported.


def primitive(name: str) -> Function:
    return getattr(public, name)  # type: ignore[no-any-return]


@functools.cache
def compiled(function: Function, device: str | None = None) -> Function:
    return public.kernel(function, device=device)  # type: ignore[no-any-return]
