"""The functions of `scipy.special` that follow from the elementary ones. Each takes and gives float64."""

import math
from typing import Any

import numpy as np

from surefold.library.intrinsics import rarely, where

_ROOT_TWO, _ROOT_PI = math.sqrt(2), math.sqrt(math.pi)
_LOG_ROOT_TAU = math.log(math.tau) / 2


def erf(x: Any) -> Any:
    return math.erf(x)


def erfc(x: Any) -> Any:
    return math.erfc(x)


def gamma(x: Any) -> Any:
    return math.gamma(x)


def gammaln(x: Any) -> Any:
    return where(x == -math.inf, x, math.lgamma(x))


def cbrt(x: Any) -> Any:
    return np.cbrt(x)


def exp2(x: Any) -> Any:
    return np.exp2(x)


def expm1(x: Any) -> Any:
    return np.expm1(x)


def log1p(x: Any) -> Any:
    return np.log1p(x)


def exprel(x: Any) -> Any:
    return where(abs(x) < 1e-16, 1.0, where(x == math.inf, x, np.expm1(x) / x))


def expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def log_expit(x: Any) -> Any:
    tail = np.log1p(np.exp(-abs(x)))
    return where(x < 0, x - tail, -tail)


def logit(p: Any) -> Any:
    """By its symmetry, so that the logarithm's argument is never near zero."""
    smaller = np.minimum(p, 1 - p)
    if rarely(not smaller > 1e-300):
        return np.log(p / (1 - p))
    return np.copysign(np.log1p(abs(2 * p - 1) / smaller), p - 0.5)


def xlogy(x: Any, y: Any) -> Any:
    return where((x == 0) & (y == y), 0.0, x * np.log(y))


def xlog1py(x: Any, y: Any) -> Any:
    return where((x == 0) & (y == y), 0.0, x * np.log1p(y))


def entr(x: Any) -> Any:
    return where(x == 0, 0.0, where(x < 0, -math.inf, -x * np.log(x)))


def rel_entr(x: Any, y: Any) -> Any:
    if not (x > 0 and y > 0):
        return where((x != x) | (y != y), math.nan, where((x == 0) & (y >= 0), 0.0, math.inf))
    ratio = x / y
    if 0.5 < ratio < 2:
        return x * np.log1p((x - y) / y)
    return x * (np.log(ratio) if 1e-300 < ratio < math.inf else np.log(x) - np.log(y))


def huber(delta: Any, r: Any) -> Any:
    return where(delta < 0, math.inf, where(abs(r) <= delta, 0.5 * r * r, delta * (abs(r) - 0.5 * delta)))


def ndtr(x: Any) -> Any:
    return 0.5 * math.erfc(-x * (_ROOT_TWO / 2))


def log_ndtr(x: Any) -> Any:
    if rarely(x < -30):
        series = np.float64(1)
        for k in range(8, 0, -1):
            series = 1 - series * (2 * k - 1) / (x * x)
        return -0.5 * x * x - np.log(-x / series) - _LOG_ROOT_TAU
    tail = ndtr(-abs(x))
    return np.log1p(-tail) if x > 0 else np.log(tail)


def _central_erfinv(y: Any) -> Any:
    """For `y` from -1/2 to 1/2, by Newton's method."""
    x = _ROOT_PI / 2 * y * (1 + y * y * (math.pi / 12 + 7 * math.pi**2 / 480 * y * y))
    for _ in range(3):
        x -= (math.erf(x) - y) * (_ROOT_PI / 2) * np.exp(x * x)
    return x


def _tail_ndtri(p: Any) -> Any:
    """For `p` up to 1/4: Hastings's estimate, and then Newton's method on the logarithm."""
    target = np.log(p)
    t = np.sqrt(-2 * target)
    x = (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308))) - t
    for _ in range(3):
        found = log_ndtr(x)
        x -= (found - target) * np.exp(found + 0.5 * x * x + _LOG_ROOT_TAU)
    return where(p == 0, -math.inf, x)


def ndtri(p: Any) -> Any:
    if abs(p - 0.5) <= 0.25:
        return _ROOT_TWO * _central_erfinv(2 * p - 1)
    return np.copysign(_tail_ndtri(np.minimum(p, 1 - p)), p - 0.5)


def erfinv(y: Any) -> Any:
    if abs(y) <= 0.5:
        return _central_erfinv(y)
    return np.copysign(_tail_ndtri((1 - abs(y)) / 2) / _ROOT_TWO, y)


def erfcinv(y: Any) -> Any:
    return -ndtri(y / 2) / _ROOT_TWO
