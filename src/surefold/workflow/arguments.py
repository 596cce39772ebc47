"""Checking what callers pass, and finding the nodes among a task's arguments."""

import math
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from surefold.workflow.nodes import Node

CONTAINERS = (list, tuple, dict)


def seconds(timeout: float | None) -> float:
    if timeout is None:
        return math.inf
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real):
        raise TypeError(f"timeout must be a number of seconds or None, not {timeout!r}")
    if not float(timeout) >= 0:
        raise ValueError(f"timeout must be zero or more seconds, not {timeout!r}")
    return float(timeout)


def retry_count(retries: int) -> int:
    if isinstance(retries, bool) or not isinstance(retries, numbers.Integral):
        raise TypeError(f"retries must be an integer, not {retries!r}")
    if retries < 0:
        raise ValueError(f"retries must be zero or more, not {retries}")
    return int(retries)


def keywords(kwargs: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if kwargs is None:
        return {}
    if not isinstance(kwargs, Mapping) or not all(isinstance(name, str) for name in kwargs):
        raise TypeError('kwargs must map names to values or nodes, as in kwargs={"sep": ","}')
    return kwargs


def function_name(function: Callable[..., Any]) -> str:
    """What to call a user's function in messages. Raises if it is not one."""
    if not callable(function):
        raise TypeError(f"expected a function, not {function!r}: pass the function itself, uncalled")
    if isinstance(function, partial) and not hasattr(function, "__name__"):
        function = function.func
    return str(getattr(function, "__name__", type(function).__name__))


def nodes_in(parameter: str, nodes: Node | Iterable[Node]) -> list[Node]:
    found = list(nodes) if isinstance(nodes, (tuple, Iterable)) else [nodes]  # An ABC alone is slow to ask.
    for node in found:
        if not isinstance(node, Node):
            raise TypeError(f"{parameter} takes nodes, not {node!r}")
    return found


def members(value: Any) -> Collection[Any]:
    """The items of a plain list, tuple or dict, or else the value alone."""
    if type(value) not in CONTAINERS:
        return (value,)
    items: Collection[Any] = value.values() if type(value) is dict else value
    return items


def with_members(value: Any, items: Sequence[Any]) -> Any:
    """The inverse of `members`: something shaped like `value` that holds `items`."""
    if type(value) is dict:
        return dict(zip(value, items, strict=True))
    return type(value)(items) if type(value) in CONTAINERS else items[0]


def find_sources(args: tuple[Any, ...]) -> tuple[list[Node], Callable[[list[Any]], Sequence[Any]] | None]:
    """The nodes among `args`, and, unless they are all of it, how to put their values in their places."""
    sources: list[Node] = []
    plain, nested = [], []
    template = list(args)
    for position, arg in enumerate(args):
        if type(arg) is Node:
            plain.append((position, len(sources)))
            sources.append(arg)
        elif type(arg) in CONTAINERS and (inner := [item for item in members(arg) if type(item) is Node]):
            nested.append((position, len(sources)))
            sources += inner
            template[position] = with_members(arg, list(members(arg)))  # Later edits must not reach it.
    if not sources or len(plain) == len(args):
        return sources, None
    return sources, partial(_bind, template, plain, nested)


def _bind(
    template: list[Any], plain: list[tuple[int, int]], nested: list[tuple[int, int]], values: list[Any]
) -> list[Any]:
    args = template.copy()
    for position, source in plain:
        args[position] = values[source]
    for position, source in nested:
        items = list(members(args[position]))
        for place, item in enumerate(items):
            if type(item) is Node:
                items[place] = values[source]
                source += 1
        args[position] = with_members(args[position], items)
    return args
