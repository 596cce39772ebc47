"""The functions and methods that the front end gives a meaning itself."""

import importlib
from abc import ABCMeta
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any, TypeVar

from surefold.frontend.context import Context
from surefold.frontend.values.model import Described, Function, Local, Value
from surefold.support.diagnostics import named

Rule = Callable[..., Value | None]  # Of the context, and then the call's arguments as values.
R = TypeVar("R", bound=Rule)

_FUNCTIONS: dict[int, Rule] = {}
_BY_NAME: dict[str, dict[str, Rule]] = {}  # By module and name, since they may not be imported yet.
FINDERS: list[Callable[[Any], Rule | None]] = []  # For libraries that we never import.
METHODS: dict[str, Rule] = {}  # Of arrays and NumPy's scalars; the receiver is the first argument.
# The modules whose rules few kernels need, and where those are.
_ON_DEMAND = {
    "itertools": "standard.iterators",
    "functools": "standard.memos",
    "surefold.library.python.text.letters": "strings.making",
}


@dataclass(eq=False, repr=False)
class Closure(Local, Described):
    """A function that a rule has made, as a decorator does."""

    rule: Rule
    attributes: dict[str, Value] = field(default_factory=dict)

    def description(self) -> str:
        return "a wrapped function"


@dataclass(eq=False, repr=False, kw_only=True)
class Wrapped(Function):
    """A user's function with code around its body, which a recursion then compiles once.

    `around(expand, variables)` stands for `expand(variables)`. `extra` are more variables for it.
    """

    around: Callable[[Callable[[dict[str, Value]], Value], dict[str, Value]], Value]
    extra: dict[str, Value]


def implements(*functions: Any) -> Callable[[R], R]:
    """A function is the object itself, or its full name if importing it would cost time: "module.name", or
    "module:Class.name"."""

    def register(rule: R) -> R:
        for function in functions:
            if isinstance(function, str):
                module, _, name = function.rpartition(":" if ":" in function else ".")
                _BY_NAME.setdefault(module, {})[name] = rule
            else:
                _FUNCTIONS[id(function)] = rule
        return rule

    return register


def method(*names: str) -> Callable[[R], R]:
    def register(rule: R) -> R:
        METHODS.update(dict.fromkeys(names, rule))
        return rule

    return register


def rule_for(function: Any) -> Rule | None:
    """It goes by identity, so a function that has only copied another's name is not taken for it."""
    if rule := _FUNCTIONS.get(id(function)):
        return rule
    if type(function) not in (FunctionType, type, ABCMeta):
        return next(filter(None, (find(function) for find in FINDERS)), None)
    module, name = str(function.__module__), function.__qualname__
    if module in _ON_DEMAND:
        importlib.import_module(f"surefold.frontend.{_ON_DEMAND[module]}")
        del _ON_DEMAND[module]
        return rule_for(function)
    rule = _BY_NAME.get(module, {}).get(name)
    found = rule and named(module, name)
    return rule if getattr(found, "__func__", found) is function else None


def library_rule(name: str) -> Rule:
    def rule(cx: Context, /, *args: Value, **keywords: Value) -> Value:
        return cx.library(name, *args, **keywords)

    return rule
