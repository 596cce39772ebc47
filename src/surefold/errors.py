"""The exceptions and warnings that are Surefold's own."""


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
