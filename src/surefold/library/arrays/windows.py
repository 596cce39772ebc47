"""NumPy's window functions, and the Bessel function that Kaiser's needs."""

from typing import Any

import numpy as np

from surefold.library.intrinsics import prange

_SERIES_BELOW = 24.0  # From here up, the asymptotic series falls below a rounding error before it diverges.


def _positions(M: Any) -> Any:
    """Evenly spaced from -1 to 1. A window of one point has its middle."""
    count = 0.0 if M < 1 else float(M)
    return np.arange(1 - count, count, 2.0) / (count - 1 if count > 1 else 1.0)


def hanning(M: Any) -> Any:
    return 0.5 + 0.5 * np.cos(np.pi * _positions(M))


def hamming(M: Any) -> Any:
    return 0.54 + 0.46 * np.cos(np.pi * _positions(M))


def blackman(M: Any) -> Any:
    angles = np.pi * _positions(M)
    return np.ones(1) if M == 1 else 0.42 + 0.5 * np.cos(angles) + 0.08 * np.cos(2 * angles)


def bartlett(M: Any) -> Any:
    return 1 - np.abs(_positions(M))


def _bessel_i0(x: Any) -> Any:
    size, total = abs(float(x)), 1.0
    if size < _SERIES_BELOW:
        for k in range(44, 0, -1):
            total = 1 + total * (size * size / (4.0 * k * k))
        return total
    for k in range(24, 0, -1):
        total = 1 + total * ((2.0 * k - 1) * (2.0 * k - 1) / (8.0 * k * size))
    return np.exp(size) * (total / np.sqrt(2 * np.pi * size))


def i0(x: Any) -> Any:
    if x.dtype.kind == "c":
        raise TypeError("i0 not supported for complex values")
    values = x.ravel()
    result = np.empty(len(values), x.dtype if x.dtype.kind == "f" else np.float64)
    for i in prange(len(values)):
        result[i] = _bessel_i0(values[i])
    return result.reshape(x.shape)


def kaiser(M: Any, beta: Any) -> Any:
    if M == 1:
        return np.ones(1)
    middle = (float(M) - 1) / 2
    places = (np.arange(0.0, float(M)) - middle) / middle
    return i0(float(beta) * np.sqrt(1 - places * places)) / _bessel_i0(beta)
