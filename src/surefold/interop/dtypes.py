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

DECIMALS = "cast it to float64 if rounding is fine, or multiply it by 10**scale before casting it to int64"
STRINGS = (
    "turn the strings into codes with np.unique(x, return_inverse=True), or cast them if they are numbers"
)

_CURES = {
    "f": "convert it with np.asarray(x).astype(np.float64)",
    "c": "convert it with x.astype(np.complex128)",
    "O": "convert it with np.asarray(x).astype(np.float64), or to np.int64 if its objects are all integers",
    "V": "pass each field as its own array, such as x['name']; if it has none, use x.astype(np.float32)",
    **dict.fromkeys("SUT", STRINGS),
    **dict.fromkeys(
        "Mm",
        "pass its ticks, np.asarray(x, '{dtype}').view(np.int64), in which NaT is -2**63;"
        " this function does not take times as they are",
    ),
}


def require_supported(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype in native byte order."""
    native = dtype if dtype.isnative else dtype.newbyteorder("=")
    if native not in SUPPORTED:
        raise unsupported(str(dtype), _CURES.get(dtype.kind, _CURES["f"]).format(dtype=native))
    return native


def is_time_dtype(given: object) -> bool:
    """Of a dtype or its name."""
    names = ("datetime64", "timedelta64", "M8", "m8")
    if isinstance(given, str):
        return given.lstrip("<=").startswith(names)
    return isinstance(given, np.dtype) and given.kind in "Mm"


def unsupported(name: str, cure: str) -> TypeError:
    return TypeError(
        f"dtype {name} is not supported (only bool, integers, float32, float64, complex64 and complex128): "
        + cure
    )
