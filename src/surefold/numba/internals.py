"""Stands in for the names of Numba's compiler, so that a library which extends it can be imported."""

from typing import Any, NoReturn

import numpy as np

from surefold.errors import CompileError


class Internal:
    """It can be named, subclassed and used to register things. Any use for a result is a `CompileError`."""

    def __init__(self, name: str, is_called: bool = False) -> None:
        self._name, self._is_called = name, is_called
        self._problem = f"{name} is part of Numba's own compiler, which Surefold does not have"

    def __repr__(self) -> str:
        return f"<{self._name}, which Surefold lacks>"

    def __getattr__(self, name: str) -> "Internal":
        if name == "py_func" or (name.startswith("_") and name != "_set_uuid"):  # Libraries probe for these.
            raise AttributeError(name)
        return Internal(f"{self._name}.{name}")

    def __call__(self, /, *args: Any, **keywords: Any) -> "Internal":
        """What a decorator has made may decorate again, but cannot run."""
        is_decorating = len(args) == 1 and callable(args[0])
        if (self._is_called and not is_decorating) or any(isinstance(arg, np.ndarray) for arg in args):
            self._refuse()
        return Internal(self._name, is_called=True)

    def __mro_entries__(self, bases: tuple[Any, ...]) -> tuple[type, ...]:
        return (type("Internal", (), {"__new__": lambda *_, **__: self._refuse()}),)

    def _refuse(self, *_: Any) -> NoReturn:
        raise CompileError(f"{self._problem}: write what uses it as a plain function")

    __bool__ = __getitem__ = __iter__ = __instancecheck__ = _refuse


def internal(module: str, name: str) -> Internal:
    if name.startswith("__"):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return Internal(f"{module.removeprefix('surefold.')}.{name}")
