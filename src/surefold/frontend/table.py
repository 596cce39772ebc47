"""The functions and methods that the front end gives a meaning itself."""

from collections.abc import Callable
from typing import Any, TypeVar

from surefold.frontend.context import Context
from surefold.frontend.values.model import Value

Rule = Callable[..., Value | None]  # Of the context, and then the call's arguments as values.
R = TypeVar("R", bound=Rule)

_FUNCTIONS: dict[int | str, Rule] = {}
METHODS: dict[str, Rule] = {}  # Of arrays and NumPy's scalars; the receiver is the first argument.


def implements(*functions: Any) -> Callable[[R], R]:
    """A function is the object itself, or its full name if importing it would cost time."""

    def register(rule: R) -> R:
        _FUNCTIONS.update({f if isinstance(f, str) else id(f): rule for f in functions})
        return rule

    return register


def method(*names: str) -> Callable[[R], R]:
    def register(rule: R) -> R:
        METHODS.update(dict.fromkeys(names, rule))
        return rule

    return register


def rule_for(function: Any) -> Rule | None:
    name = f"{getattr(function, '__module__', '')}.{getattr(function, '__qualname__', '')}"
    return _FUNCTIONS.get(id(function)) or _FUNCTIONS.get(name)


def library_rule(name: str) -> Rule:
    def rule(cx: Context, /, *args: Value, **keywords: Value) -> Value:
        return cx.library(name, *args, **keywords)

    return rule
