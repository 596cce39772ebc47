"""Numba's public names, compiled by Surefold. It does not need Numba."""

from collections import namedtuple

from surefold.library.intrinsics import prange
from surefold.numba import config, errors, experimental, extending, modules, typed, types
from surefold.numba import lapack as lapack  # It registers overloads.
from surefold.numba.dispatcher import jit, jit_module, njit
from surefold.numba.foreign import cfunc
from surefold.numba.installing import install
from surefold.numba.internals import Internal
from surefold.numba.special import (
    get_num_threads,
    get_parallel_chunksize,
    get_thread_id,
    literal_unroll,
    literally,
    objmode,
    parallel_chunksize,
    pndindex,
    set_num_threads,
    set_parallel_chunksize,
    threading_layer,
)
from surefold.numba.stencils import stencil
from surefold.numba.templates import carray, farray
from surefold.numba.typing import from_dtype, typeof
from surefold.numba.ufuncs import guvectorize, vectorize

_Version = namedtuple("_Version", "major minor patch short full string tuple git_revision")
__version__ = "0.68.1"  # The release of Numba whose rules these are. Libraries compare it.
version_info = _Version(0, 68, 1, (0, 68), (0, 68, 1), __version__, ("0", "68", "1"), None)

_OTHERS = {
    **{
        name: value for name, value in vars(types).items() if isinstance(value, types.Type) and name.islower()
    },
    **{name: value for name, value in vars(errors).items() if name.endswith(("Error", "Warning"))},
    **{name: Internal(f"numba.{name}") for name in ("gdb", "gdb_init", "gdb_breakpoint")},
    "optional": types.optional,
    "deferred_type": types.deferred_type,
}
globals().update(_OTHERS)
modules.publish()

__all__ = [
    "carray",
    "cfunc",
    "config",
    "experimental",
    "extending",
    "farray",
    "from_dtype",
    "get_num_threads",
    "get_parallel_chunksize",
    "get_thread_id",
    "guvectorize",
    "install",
    "jit",
    "jit_module",
    "literal_unroll",
    "literally",
    "njit",
    "objmode",
    "parallel_chunksize",
    "pndindex",
    "prange",
    "set_num_threads",
    "set_parallel_chunksize",
    "stencil",
    "threading_layer",
    "typed",
    "typeof",
    "types",
    "vectorize",
    *_OTHERS,
]
