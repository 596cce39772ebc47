"""Compiled functions, found when they are first needed, since their own call path uses this package."""

import functools
from collections.abc import Callable
from typing import Any

import surefold

Function = Callable[..., Any]


def primitive(name: str) -> Function:
    return getattr(surefold, name)  # type: ignore[no-any-return]


@functools.cache
def compiled(function: Function, device: str | None = None) -> Function:
    return surefold.kernel(function, device=device)
