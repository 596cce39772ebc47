"""Which dtypes Surefold computes with, and what to do about the others."""

from typing import Any

import numpy as np

SUPPORTED = frozenset(
    np.dtype(name)
    for name in (
        *("bool", "float32", "float64", "complex64", "complex128"),
        *(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)),
    )
)

ONE_COLUMN = "a table is not an array: pass each column as its own argument, such as table['name']"
SPARSE = "a sparse matrix, which is not an array: pass x.toarray(), or its .data, .indices and .indptr"

_CURES = {
    "f": "convert it with x.astype(np.float32) or x.astype(np.float64)",
    "c": "convert it with x.astype(np.complex128)",
    "O": "convert its objects to numbers with x.astype(np.int64) or x.astype(np.float64)",
    "V": "pass each field as its own array, such as x['name'], or convert it with x.astype(np.float32)",
    **dict.fromkeys("SUT", "turn the strings into codes with np.unique(x, return_inverse=True)"),
    **dict.fromkeys(
        "Mm", "pass its ticks, x.view(np.int64); only primitives, called from Python, take times as they are"
    ),
}


def require_supported(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype in native byte order."""
    native = dtype if dtype.isnative else dtype.newbyteorder("=")
    if native not in SUPPORTED:
        raise unsupported(str(dtype), _CURES.get(dtype.kind, "convert it with x.astype(np.float64)"))
    return native


def unsupported(name: str, cure: str) -> TypeError:
    return TypeError(
        f"dtype {name} is not supported (only bool, integers, float32, float64, complex64 and complex128): "
        + cure
    )
