"""Functions that Numba leaves to LAPACK and that kernels lack. NumPy runs them, in object mode."""

from typing import Any

import numpy as np

from surefold.numba import types
from surefold.numba.extending import overload
from surefold.numba.special import objmode

__name__ = "<surefold.numba>"  # As in `templates`.


def _in_domain(values: Any, given: Any, name: str) -> Any:
    """Numba's results have the dtype of the argument, so a real one must have real eigenvalues."""
    if given.dtype.kind == "c":
        return values.astype(given.dtype)
    if np.any(values.imag):
        raise ValueError(f"{name}() argument must not cause a domain change.")
    return values.real.astype(given.dtype if given.dtype.kind == "f" else np.float64)


def _is_inexact_matrix(a: Any) -> bool:
    return isinstance(a, types.Array) and a.ndim == 2 and isinstance(a.dtype, types.Float | types.Complex)


@overload(np.linalg.eig)
def _eig(a: Any) -> Any:
    if not _is_inexact_matrix(a):
        return None
    line, plane = a.dtype[::1], a.dtype[::1, :]

    def eig(a: Any) -> Any:
        with objmode(values=line, vectors=plane):
            values, vectors = (_in_domain(part, a, "eig") for part in np.linalg.eig(a))
        return values, vectors

    return eig


@overload(np.linalg.eigvals)
def _eigvals(a: Any) -> Any:
    if not _is_inexact_matrix(a):
        return None
    line = a.dtype[::1]

    def eigvals(a: Any) -> Any:
        with objmode(values=line):
            values = _in_domain(np.linalg.eigvals(a), a, "eigvals")
        return values  # noqa: RET504

    return eigvals


@overload(np.roots)
def _roots(p: Any) -> Any:
    if not isinstance(p, types.Array):
        return None
    line = (p.dtype if isinstance(p.dtype, types.Float | types.Complex) else types.float64)[::1]

    def roots(p: Any) -> Any:
        with objmode(values=line):
            values = _in_domain(np.roots(p), p, "eigvals")
        return values  # noqa: RET504

    return roots
