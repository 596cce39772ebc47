"""`numba.core.errors`. Each way in which Numba fails to compile is a `CompileError` here."""

from surefold.errors import CompileError

NumbaError = TypingError = LoweringError = UnsupportedError = UnsupportedBytecodeError = CompileError
NumbaTypeError = NumbaValueError = NumbaNotImplementedError = RequireLiteralValue = CompileError


class NumbaWarning(Warning):
    """Surefold never gives these. They are here for the filters that name them."""


class NumbaPerformanceWarning(NumbaWarning):
    pass


class NumbaDeprecationWarning(NumbaWarning, DeprecationWarning):
    pass


class NumbaPendingDeprecationWarning(NumbaWarning, PendingDeprecationWarning):
    pass


class NumbaExperimentalFeatureWarning(NumbaWarning):
    pass


class NumbaTypeSafetyWarning(NumbaWarning):
    pass
