"""The exceptions and warnings that are Surefold's own."""

import importlib


class CompileError(Exception):
    """The code is outside the kernel language, or cannot be right."""


class RaceError(CompileError):
    """Two iterations of a parallel loop certainly collide."""


class ProofError(CompileError):
    """A strict kernel has an obligation that is not proved."""


class OwnershipError(Exception):
    """An array was used after a move, or given away by something that does not own it."""


class DeviceError(Exception):
    """The requested device is missing or has failed."""


class SerialWarning(UserWarning):
    """A parallel loop ran in order, because its iterations may depend on each other."""


class Interrupted(BaseException):
    """A kernel stopped early, because the workflow or stream that ran it was stopped."""


def exception_named(name: str) -> type[BaseException]:
    """One of ours, Python's or NumPy's by its name alone, or any other as "module:name"."""
    module, _, name = name.rpartition(":")
    homes = map(importlib.import_module, [module] if module else [__name__, "builtins", "numpy.exceptions"])
    found: type[BaseException] = next(getattr(home, name) for home in homes if hasattr(home, name))
    return found
