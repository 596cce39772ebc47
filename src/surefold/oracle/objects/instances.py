"""Instances that the kernel makes or changes. A proxy holds the new attributes until the call ends."""

import dataclasses
import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from surefold.frontend.values.python_types import defined
from surefold.inputs.instances import is_plain_class
from surefold.oracle.heap.carrying import is_container
from surefold.oracle.objects.proxies import Carry, Proxy, original_of, proxy_for


class Instances:
    """For one call."""

    def __init__(self) -> None:
        self._given: dict[int, Proxy] = {}  # By the id of the caller's object.
        self._delivered: dict[int, Proxy] = {}
        self._containers: list[tuple[Any, str, Any]] = []

    def carried_in(self, original: Any, carry: Carry, carry_new: Carry) -> Proxy:
        made = proxy_for(original, carry, carry_new)
        object.__setattr__(made, "__dict__", vars(self._given.setdefault(id(original), made)))
        return made

    def carried_out(self, proxy: Proxy, result: Carry) -> Any:
        """Containers wait, since their keys may be objects whose hashes need their attributes."""
        pending = [proxy]
        while pending:
            if id(original := original_of(each := pending.pop())) in self._delivered:
                continue
            self._delivered[id(original)] = each
            for name, value in vars(each).items():
                is_proxy = issubclass(type(value), Proxy)
                pending += [value] * is_proxy
                self._containers += [(original, name, value)] * is_container(value)
                plain = original_of(value) if is_proxy or is_container(value) else result(value)
                object.__setattr__(original, name, plain)
        return original_of(proxy)

    def write_back(self, result: Carry) -> None:
        for proxy in list(self._given.values()):
            self.carried_out(proxy, result)
        while self._containers:
            original, name, value = self._containers.pop()
            object.__setattr__(original, name, result(value))


def callee(carry: Carry, carry_new: Carry, function: Any) -> Any:
    """What to call in place of a class of the user's, or of a method that was found through a class."""
    if function is type:
        return lambda value: value.__class__ if issubclass(type(value), Proxy) else type(value)
    if function is dataclasses.replace:
        return functools.partial(_replaced, functools.partial(callee, carry, carry_new))
    if type(function) is MethodType and _is_uncarried(function.__func__):
        return MethodType(carry(function.__func__), function.__self__)
    if (
        isinstance(function, type)
        and is_plain_class(function)
        and defined(function, "__new__") is object.__new__
    ):
        return _constructor(function, carry, carry_new)
    return carry(function) if _is_uncarried(function) else function


def _is_uncarried(function: Any) -> bool:
    if type(function) is not FunctionType or ".named" in function.__globals__:
        return False
    return not str(function.__globals__.get("__name__")).startswith("surefold.")


def _replaced(to_call: Carry, instance: Any, /, **changes: Any) -> Any:
    names = (each.name for each in dataclasses.fields(instance.__class__) if each.init)
    return to_call(instance.__class__)(**{name: getattr(instance, name) for name in names} | changes)


def _constructor(kind: type, carry: Carry, carry_new: Carry) -> Callable[..., Proxy]:
    def make(*args: Any, **keywords: Any) -> Proxy:
        made = proxy_for(object.__new__(kind), carry, carry_new)
        if (initialise := defined(kind, "__init__")) is not object.__init__:
            carry(initialise)(made, *args, **keywords)
        elif args or keywords:
            raise TypeError(f"{kind.__name__}() takes no arguments")
        return made

    return make
