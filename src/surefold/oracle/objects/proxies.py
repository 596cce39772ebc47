"""Objects, whose attributes, methods and operators are carried onto the device as they are used."""

import copy
import functools
from collections.abc import Callable, Iterator
from types import FunctionType, MemberDescriptorType, MethodType
from typing import Any

from surefold.frontend.values.python_types import defined
from surefold.inputs.instances import is_plain_class
from surefold.oracle.arithmetic import ARITHMETIC, COMPARISONS, UNARY, Weak
from surefold.oracle.grids import named
from surefold.support.lookups import MISSING

Carry = Callable[[Any], Any]
_OPERATORS = (*ARITHMETIC, "matmul")
_SPECIAL = (
    *(f"__{prefix}{name}__" for name in _OPERATORS for prefix in ("", "r", "i")),
    *(
        f"__{name}__"
        for name in (
            *COMPARISONS,
            *UNARY,
            "bool",
            "len",
            "getitem",
            "setitem",
            "delitem",
            "contains",
            "call",
            "next",
        )
    ),
)


class Proxy:
    """Stands for a module or another object. `proxy_for` adds the special methods of its class."""

    __slots__ = ("__dict__", "_parts")  # The dict has the attributes that the kernel has assigned.
    _parts: tuple[Any, Carry, Carry]

    def __init__(self, original: Any, carry: Carry, carry_new: Carry) -> None:
        object.__setattr__(self, "_parts", (original, carry, carry_new))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._parts[0])

    def __getattr__(self, name: str) -> Any:
        original, carry, _ = self._parts
        member, fallback = (defined(type(original), each) for each in (name, "__getattr__"))
        if type(member) is property and _is_carried(member.fget, carry):
            return carry(member.fget)(self)
        if (
            member is MISSING
            and name not in getattr(original, "__dict__", ())
            and _is_carried(fallback, carry)
        ):
            return carry(fallback)(self, name)
        if name not in getattr(original, "__dict__", ()) and _is_carried(member, carry):
            return MethodType(carry(member), self)
        return carry(getattr(original, name))

    def __setattr__(self, name: str, value: Any) -> None:
        original, carry, _ = self._parts
        member, own = (defined(type(original), each) for each in (name, "__setattr__"))
        if _is_carried(own, carry):
            carry(own)(self, name, value)
        elif type(member) is property and member.fset:
            carry(member.fset)(self, value)
        elif type(member) is MemberDescriptorType or (
            type(member) is not property and hasattr(original, "__dict__")
        ):
            vars(self)[name] = named(value)
        else:
            raise AttributeError(f"cannot assign .{name} of a {type(original).__name__}")

    def __iter__(self) -> Iterator[Any]:
        original, carry, carry_new = self._parts
        own = defined(type(original), "__iter__")
        return carry(own)(self) if _is_carried(own, carry) else map(carry_new, original)

    def __hash__(self) -> int:
        original, carry, _ = self._parts
        own = defined(type(original), "__hash__")
        return int(carry(own)(self)) if _is_carried(own, carry) else hash(original)

    def __copy__(self) -> Any:
        original, carry, carry_new = self._parts
        if _is_carried(own := defined(type(original), "__copy__"), carry):
            return carry(own)(self)
        made = proxy_for(copy.copy(original), carry, carry_new)
        vars(made).update(vars(self))
        return made

    def __repr__(self) -> str:
        return repr(self._parts[0])


def original_of(value: Any) -> Any:
    return value._parts[0] if issubclass(type(value), Proxy) else value


def _is_carried(function: Any, carry: Carry) -> bool:
    """Whether the device runs the function under its own rules."""
    return (
        type(function) is FunctionType
        and type(made := carry(function)) is FunctionType
        and made is not function
    )


def _special(name: str) -> Callable[..., Any]:
    def method(self: Proxy, /, *args: Any, **keywords: Any) -> Any:
        original, carry, carry_new = self._parts
        args = tuple(arg.value if type(arg) is Weak else arg for arg in args)
        function = defined(type(original), name)
        if _is_carried(function, carry) or (
            type(function) is FunctionType and is_plain_class(type(original))
        ):
            return carry(function)(self, *args, **keywords)
        result = getattr(original, name)(*map(original_of, args), **keywords)
        return result if result is NotImplemented else carry(result)

    return method


@functools.cache
def _proxy_class(names: tuple[str, ...]) -> type[Proxy]:
    return type("Proxy", (Proxy,), {"__hash__": Proxy.__hash__, **{name: _special(name) for name in names}})


def proxy_for(original: Any, carry: Carry, carry_new: Carry) -> Proxy:
    """`carry` brings an object onto the device once, and `carry_new` one that need not be remembered."""
    kind = type(original)
    names = tuple(name for name in _SPECIAL if defined(kind, name) is not defined(object, name))
    return _proxy_class(names)(original, carry, carry_new)


def carried_callable(value: Any, carry: Carry, carry_new: Carry) -> Any:
    """A bound method, a partial or a callable object, made to run under the device's rules."""
    if type(value) is MethodType:
        is_own = _is_carried(value.__func__, carry)
        return MethodType(carry(value.__func__), carry(value.__self__)) if is_own else value
    if type(value) is type(functools.cache(abs)):  # With a table of its own, for this call.
        return functools.lru_cache(**value.cache_parameters())(lambda *args: carry(value.__wrapped__)(*args))
    call = defined(type(value), "__call__")
    if call is defined(functools.partial, "__call__"):
        keywords = {name: carry(given) for name, given in value.keywords.items()}
        return functools.partial(carry(value.func), *map(carry, value.args), **keywords)
    return (
        proxy_for(value, carry, carry_new)
        if not isinstance(value, type) and _is_carried(call, carry)
        else value
    )
