"""Surefold compiles plain Python over arrays to multi-core SIMD code: the right answer, or an exception."""

import importlib as _importlib
from typing import TYPE_CHECKING

from surefold import random, thread_limits
from surefold.arrays import Array, array, asarray, close_device, full, zeros
from surefold.arrays.fused import fma
from surefold.arrays.narrowing import saturate, wrap
from surefold.errors import CompileError, DeviceError, OwnershipError, ProofError, RaceError, SerialWarning
from surefold.interop.calling import public as _public
from surefold.interop.tabular.like import like
from surefold.kernel import Kernel, kernel
from surefold.language.annotations import Shape, decreases
from surefold.language.wrapping import wrapping
from surefold.library.intrinsics import prange
from surefold.primitives import (
    all,
    any,
    argmax,
    argmin,
    bincount,
    cumsum,
    fill,
    filter,
    map,
    map_rows,
    max,
    mean,
    min,
    nanmax,
    nanmean,
    nanmin,
    nansum,
    prod,
    reduce,
    scan,
    sum,
)
from surefold.runtime.stats import stats
from surefold.settings import options

__version__ = "0.1.0"
thread_limits.register(__version__)

_IMPORTED_ON_USE = {  # Which spares kernels a part of their start-up.
    **dict.fromkeys(("DeadlockError", "Workflow", "WorkflowError", "stream"), "surefold.workflow"),
    **dict.fromkeys(("Gufunc", "Ufunc", "gufunc", "ufunc"), "surefold.ufuncs"),
}

if TYPE_CHECKING:
    from surefold.ufuncs import Gufunc, Ufunc, gufunc, ufunc
    from surefold.workflow import DeadlockError, Workflow, WorkflowError, stream
else:

    def __getattr__(name):
        if name not in _IMPORTED_ON_USE:
            raise AttributeError(f"module 'surefold' has no attribute {name!r}")
        return getattr(_importlib.import_module(_IMPORTED_ON_USE[name]), name)

    def __dir__():
        return [*__all__, "__version__"]


__all__ = [
    "Array",
    "CompileError",
    "DeadlockError",
    "DeviceError",
    "Gufunc",
    "Kernel",
    "OwnershipError",
    "ProofError",
    "RaceError",
    "SerialWarning",
    "Shape",
    "Ufunc",
    "Workflow",
    "WorkflowError",
    "all",
    "any",
    "argmax",
    "argmin",
    "array",
    "asarray",
    "bincount",
    "close_device",
    "cumsum",
    "decreases",
    "fill",
    "filter",
    "fma",
    "full",
    "gufunc",
    "kernel",
    "like",
    "map",
    "map_rows",
    "max",
    "mean",
    "min",
    "nanmax",
    "nanmean",
    "nanmin",
    "nansum",
    "options",
    "prange",
    "prod",
    "random",
    "reduce",
    "saturate",
    "scan",
    "stats",
    "stream",
    "sum",
    "ufunc",
    "wrap",
    "wrapping",
    "zeros",
]
vars(_public).update((name, value) for name, value in globals().items() if name in __all__)
