"""Calls whose arguments are more than one plain array each."""

from typing import Any


def route(dispatcher: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    return NotImplemented
