"""One number of each distribution, by the algorithm of the source's style. The parameters are valid.

NumPy exports a Generator's algorithms. A RandomState's are frozen but not exported, and streams share them.
"""

import math
from typing import Any

import numpy as np

from surefold.library.draws.bits import exp, fraction, in_libm, in_numpy, log, mul_add, power, tick, ziggurat
from surefold.library.numbers import random as counted

_LOG_4, _SQUEEZE = math.log(4.0), 1.0 + math.log(4.5)
BINOMIAL_WORDS = 18  # Room for NumPy's `binomial_t`.


def uniform(source: Any, low: Any, high: Any) -> Any:
    return mul_add(source, high - low, fraction(source), low)


def standard_normal(source: Any) -> Any:
    if source.style == "stream":
        return np.float64(counted.normal(source.key, source.index, tick(source)))
    if source.style == "Generator":
        return ziggurat(source, True)
    if source.has_spare[0]:
        kept = source.spare[0]
        source.has_spare[0], source.spare[0] = 0, 0.0
        return kept
    while True:  # Marsaglia's polar method.
        x = 2.0 * fraction(source) - 1.0
        y = 2.0 * fraction(source) - 1.0
        square = mul_add(source, x, x, y * y)
        if 0.0 < square < 1.0:
            scale = np.sqrt(-2.0 * log(source, square) / square)
            source.has_spare[0], source.spare[0] = 1, scale * x
            return scale * y


def normal(source: Any, loc: Any, scale: Any) -> Any:
    return mul_add(source, scale, standard_normal(source), loc)


def lognormal(source: Any, mean: Any, sigma: Any) -> Any:
    return exp(source, normal(source, mean, sigma))


def standard_cauchy(source: Any) -> Any:
    return standard_normal(source) / standard_normal(source)


def exponential(source: Any, scale: Any) -> Any:
    if source.style == "Generator":
        return scale * ziggurat(source, False)
    return scale * -log(source, 1.0 - fraction(source))


def weibull(source: Any, a: Any) -> Any:
    return np.float64(0) if a == 0 else power(source, exponential(source, 1.0), 1.0 / a)


def pareto(source: Any, a: Any) -> Any:
    if source.style == "Generator":
        return in_numpy("random_pareto", np.float64, source, a)
    return exp(source, exponential(source, 1.0) / a) - 1.0


def laplace(source: Any, loc: Any, scale: Any) -> Any:
    if source.style != "stream":
        return in_numpy("random_laplace", np.float64, source, loc, scale)
    return loc + scale * (exponential(source, 1.0) - exponential(source, 1.0))


def logistic(source: Any, loc: Any, scale: Any) -> Any:
    if source.style != "stream":
        return in_numpy("random_logistic", np.float64, source, loc, scale)
    return loc + scale * np.log(exponential(source, 1.0) / exponential(source, 1.0))


def gumbel(source: Any, loc: Any, scale: Any) -> Any:
    if source.style != "stream":
        return in_numpy("random_gumbel", np.float64, source, loc, scale)
    return loc - scale * np.log(exponential(source, 1.0))


def triangular(source: Any, left: Any, mode: Any, right: Any) -> Any:
    if source.style != "stream":
        return in_numpy("random_triangular", np.float64, source, left, mode, right)
    u, base = fraction(source), right - left
    if u * base <= mode - left:
        return left + np.sqrt(u * (mode - left) * base)
    return right - np.sqrt((1.0 - u) * (right - mode) * base)


def _old_exponential(source: Any) -> Any:
    """The one inside a RandomState's `rayleigh` and `geometric`."""
    return -in_libm("log1p", -fraction(source)) if source.style == "RandomState" else exponential(source, 1.0)


def rayleigh(source: Any, scale: Any) -> Any:
    return scale * np.sqrt(2.0 * _old_exponential(source))


def geometric(source: Any, p: Any) -> Any:
    if source.style == "Generator":
        return in_numpy("random_geometric", np.int64, source, p)
    if p < 1 / 3:
        rate = np.log1p(-p) if source.style == "stream" else log(source, 1.0 - p)
        return np.int64(np.ceil(-_old_exponential(source) / rate))
    count, mass, total, u = np.int64(1), p, p, fraction(source)
    while u > total:
        mass = mass * (1.0 - p)
        count, total = count + 1, total + mass
    return count


def negative_binomial(source: Any, n: Any, p: Any) -> Any:
    return poisson(source, gamma(source, n, (1.0 - p) / p))


def gamma(source: Any, shape: Any, scale: Any) -> Any:
    if source.style == "Generator" and (source.kind != "PCG64" or not shape > 1):
        return in_numpy("random_gamma", np.float64, source, shape, scale)
    if source.style == "Generator":
        return scale * _large_gamma(source, shape)
    if source.style == "Numba":
        return python_gamma(source, shape, scale)
    if shape == 0:
        return scale * np.float64(0)
    if shape == 1:
        return exponential(source, scale)
    return scale * (_small_gamma(source, shape) if shape < 1 else _large_gamma(source, shape))


def _small_gamma(source: Any, shape: Any) -> Any:
    while True:
        u = fraction(source)
        limit, base = exponential(source, 1.0), u
        if u > 1.0 - shape:
            tail = -log(source, (1.0 - u) / shape)
            limit, base = limit + tail, mul_add(source, shape, tail, 1.0 - shape)
        if (x := power(source, base, 1.0 / shape)) <= limit:
            return x


def _large_gamma(source: Any, shape: Any) -> Any:
    """Marsaglia and Tsang's method."""
    b = shape - 1.0 / 3.0
    c = 1.0 / np.sqrt(9.0 * b)
    while True:
        x = standard_normal(source)
        v = mul_add(source, c, x, 1.0)
        if not v <= 0:
            v, u = v * v * v, fraction(source)
            if u < mul_add(source, -0.0331 * (x * x), x * x, 1.0):
                return b * v
            if log(source, u) < mul_add(source, 0.5 * x, x, b * (1.0 - v + log(source, v))):
                return b * v


def python_gamma(source: Any, shape: Any, scale: Any) -> Any:
    """As Python's `random` and Numba draw it: by Cheng's method above one, and Ahrens and Dieter's below."""
    if not (shape > 0 and scale > 0):
        raise ValueError("gammavariate: alpha and beta must be > 0.0")
    if shape == 1:
        return exponential(source, scale)
    while shape > 1:
        root, u = np.sqrt(2.0 * shape - 1.0), fraction(source)
        if 1e-7 < u < 0.9999999:
            z, v = u * u * (1.0 - fraction(source)), log(source, u / (1.0 - u)) / root
            x = shape * exp(source, v)
            r = shape - _LOG_4 + (shape + root) * v - x
            if r + _SQUEEZE - 4.5 * z >= 0 or r >= log(source, z):
                return x * scale
    while True:
        reach = (math.e + shape) / math.e
        p = reach * fraction(source)
        x = power(source, p, 1.0 / shape) if p <= 1 else -log(source, (reach - p) / shape)
        if fraction(source) <= (exp(source, -x) if p <= 1 else power(source, x, shape - 1.0)):
            return x * scale


def python_beta(source: Any, a: Any, b: Any) -> Any:
    first = python_gamma(source, a, 1.0)
    return first / (first + python_gamma(source, b, 1.0)) if first else first


def chisquare(source: Any, df: Any) -> Any:
    return gamma(source, df / 2.0, 2.0)


def standard_t(source: Any, df: Any) -> Any:
    return np.sqrt(df / 2.0) * standard_normal(source) / np.sqrt(gamma(source, df / 2.0, 1.0))


def beta(source: Any, a: Any, b: Any) -> Any:
    if source.style == "Generator":
        return in_numpy("random_beta", np.float64, source, a, b)
    if source.style == "Numba":
        return python_beta(source, a, b)
    while a <= 1 and b <= 1:  # Jöhnk's method.
        u = fraction(source)
        v = fraction(source)
        x, y = power(source, u, 1.0 / a), power(source, v, 1.0 / b)
        if x + y == 0:
            x, y = log(source, u) / a, log(source, v) / b
            x, y = x - max(x, y), y - max(x, y)
            return exp(source, x - log(source, exp(source, x) + exp(source, y)))
        if x + y <= 1:
            return x / (x + y)
    first = total = np.float64(0)
    for k in range(2):  # A loop, so that the code for a gamma stands once.
        total += gamma(source, b if k else a, 1.0)
        first = first if k else total
    return first / total


def poisson(source: Any, lam: Any) -> Any:
    if source.style != "stream" and (source.kind == "other" or lam >= 10):
        return in_numpy("random_poisson", np.int64, source, lam)
    if source.style == "stream" and lam >= 10:
        return _large_poisson(source, lam)
    count, product, limit = np.int64(0), np.float64(1), exp(source, -lam)
    while lam:
        product *= fraction(source)
        if product <= limit:
            break
        count += 1
    return count


def _large_poisson(source: Any, lam: Any) -> Any:
    """Hörmann's transformed rejection."""
    b = 0.931 + 2.53 * np.sqrt(lam)
    a = -0.059 + 0.02483 * b
    while True:
        u = fraction(source) - 0.5
        v, edge = fraction(source), 0.5 - abs(u)
        k = np.floor((2.0 * a / edge + b) * u + lam + 0.43)
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2.0):
            return np.int64(k)
        if k >= 0 and (edge >= 0.013 or v <= edge):
            height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b)
            if np.log(height) <= k * np.log(lam) - lam - math.lgamma(k + 1.0):
                return np.int64(k)


def binomial(source: Any, n: Any, p: Any) -> Any:
    if source.style == "Generator":
        return in_numpy("random_binomial", np.int64, source, p, n, np.zeros(BINOMIAL_WORDS))
    chance = p if p <= 0.5 else 1.0 - p
    if source.style == "Numba" and chance == 0:
        count = np.int64(0)
    elif chance * n <= 30:
        count = _small_binomial(source, n, chance)
    elif source.style == "stream":
        count = _large_binomial(source, n, chance)
    else:  # A Generator's method for so large a mean is the old one.
        count = in_numpy("random_binomial", np.int64, source, chance, n, np.zeros(BINOMIAL_WORDS))
    return count if p <= 0.5 else n - count


def _small_binomial(source: Any, n: Any, p: Any) -> Any:
    """By inversion, which starts again if rounding takes it too far."""
    q = 1.0 - p
    first = exp(source, n * (np.log1p(-p) if source.style == "stream" else log(source, q)))
    most = min(np.float64(n), mul_add(source, 10.0, np.sqrt(mul_add(source, n * p, q, 1.0)), n * p))
    while True:
        count, mass, u = np.int64(0), first, fraction(source)
        while u > mass and count <= most:
            count += 1
            u -= mass
            mass = (n - count + 1) * p * mass / (count * q)
        if count <= most:
            return count


def _large_binomial(source: Any, n: Any, p: Any) -> Any:
    """Hörmann's transformed rejection."""
    spread, mode = np.sqrt(n * p * (1.0 - p)), np.floor((n + 1.0) * p)
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        u = fraction(source) - 0.5
        v, edge = fraction(source), 0.5 - abs(u)
        k = np.floor((2.0 * a / edge + b) * u + n * p + 0.5)
        if 0 <= k <= n:
            if edge >= 0.07 and v <= 0.92 - 4.2 / b:
                return np.int64(k)
            height = v * (2.83 + 5.1 / b) * spread / (a / (edge * edge) + b)
            ways = math.lgamma(mode + 1.0) + math.lgamma(n - mode + 1.0) - math.lgamma(k + 1.0)
            if np.log(height) <= ways - math.lgamma(n - k + 1.0) + (k - mode) * np.log(p / (1.0 - p)):
                return np.int64(k)
