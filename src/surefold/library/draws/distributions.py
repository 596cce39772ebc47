"""NumPy's distributions: their parameters, checks, broadcasting and `size`."""

import math
from typing import Any

import numpy as np

from surefold.library.draws import bits, variates

C_LONG = np.dtype("long").type
_LARGEST_MEAN = 2.0**63 - 10 * math.sqrt(2.0**63)


def is_number(value: Any) -> bool:
    return isinstance(value, (int, float, np.generic))


def _real(value: Any) -> Any:
    if isinstance(value, (complex, np.complexfloating)):
        raise TypeError("a distribution's parameters must be real")
    return np.float64(value) if is_number(value) else np.asarray(value, np.float64)


def _any(flags: Any) -> Any:
    return flags if is_number(flags) else np.any(flags)


def _not_negative(value: Any, name: str) -> Any:
    value = _real(value)
    if _any(np.signbit(value) & (value == value)):
        raise ValueError(f"{name} < 0")
    return value


def _positive(value: Any, name: str) -> Any:
    value = _real(value)
    if _any(value <= 0):
        raise ValueError(f"{name} <= 0")
    return value


def room_for(size: Any, dtype: Any) -> Any:
    """An array of that size, or of one element for None. The library's own `np.empty` trusts its shape."""
    if size is None:
        return np.empty(1, dtype)
    for extent in (size,) if is_number(size) else size:
        if extent < 0:
            raise ValueError("negative dimensions are not allowed")
    return np.empty(size, dtype)


def _spread(value: Any, shape: Any) -> Any:
    return value if is_number(value) else np.broadcast_to(value, shape).ravel()


def integer_type(source: Any) -> Any:
    """A RandomState's integers are C's `long`, which has 32 bits on Windows."""
    return C_LONG if source.style == "RandomState" else np.int64


def drawn(variate: Any, source: Any, size: Any, dtype: Any, *given: Any) -> Any:
    """One Python number, or an array that is filled in row-major order."""
    first, second, third = (*given, 0, 0, 0)[:3]
    if size is None and np.ndim(first) == 0 and np.ndim(second) == 0 and np.ndim(third) == 0:
        value = variate(source, *tuple(each if is_number(each) else each[()] for each in given))
        return float(value) if np.dtype(dtype).kind == "f" else int(value)
    out = room_for(
        np.shape((np.asarray(first) == np.asarray(second)) == np.asarray(third)) if size is None else size,
        dtype,
    )
    lines, flat = tuple(_spread(each, out.shape) for each in given), out.reshape(-1)
    for k in range(len(flat)):
        flat[k] = variate(source, *tuple(each if is_number(each) else each[k] for each in lines))
    return out


def _single_fraction(source: Any) -> Any:
    return np.float32((bits.next_32(source) >> 8) * 2.0**-24)


def _single_normal(source: Any) -> Any:
    if source.style == "stream":
        return np.float32(variates.standard_normal(source))
    return bits.in_numpy("random_standard_normal_f", np.float32, source)


def _by_dtype(double: Any, single: Any, source: Any, size: Any, dtype: Any) -> Any:
    if np.dtype(dtype).kind != "f":
        raise TypeError("the dtype must be float64 or float32")
    if np.dtype(dtype).itemsize == 8:
        return drawn(double, source, size, dtype)
    return drawn(single, source, size, dtype)


def random(source: Any, size: Any = None, dtype: Any = np.float64) -> Any:
    return _by_dtype(bits.fraction, _single_fraction, source, size, dtype)


def standard_normal(source: Any, size: Any = None, dtype: Any = np.float64) -> Any:
    return _by_dtype(variates.standard_normal, _single_normal, source, size, dtype)


def random_sample(source: Any, size: Any = None) -> Any:
    return random(source, size)


def legacy_standard_normal(source: Any, size: Any = None) -> Any:
    return standard_normal(source, size)


def rand(source: Any, *shape: Any) -> Any:
    return random(source, shape if len(shape) else None)


def randn(source: Any, *shape: Any) -> Any:
    return standard_normal(source, shape if len(shape) else None)


def legacy_uniform(source: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    low, high = _real(low), _real(high)
    if _any(~np.isfinite(high - low)):
        raise OverflowError("high - low range exceeds valid bounds")
    return drawn(variates.uniform, source, size, np.float64, low, high)


def uniform(source: Any, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
    width = _real(high) - _real(low)
    if not _any(~np.isfinite(width)):
        _not_negative(width, "high - low")
    return legacy_uniform(source, low, high, size)


def normal(source: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return drawn(variates.normal, source, size, np.float64, _real(loc), _not_negative(scale, "scale"))


def lognormal(source: Any, mean: Any = 0.0, sigma: Any = 1.0, size: Any = None) -> Any:
    return drawn(variates.lognormal, source, size, np.float64, _real(mean), _not_negative(sigma, "sigma"))


def laplace(source: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return drawn(variates.laplace, source, size, np.float64, _real(loc), _not_negative(scale, "scale"))


def logistic(source: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return drawn(variates.logistic, source, size, np.float64, _real(loc), _not_negative(scale, "scale"))


def gumbel(source: Any, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
    return drawn(variates.gumbel, source, size, np.float64, _real(loc), _not_negative(scale, "scale"))


def rayleigh(source: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return drawn(variates.rayleigh, source, size, np.float64, _not_negative(scale, "scale"))


def triangular(source: Any, left: Any, mode: Any, right: Any, size: Any = None) -> Any:
    left, mode, right = _real(left), _real(mode), _real(right)
    if _any((left > mode) | (mode > right) | (left == right)):
        raise ValueError("triangular needs left <= mode <= right, and left < right")
    return drawn(variates.triangular, source, size, np.float64, left, mode, right)


def _chance(p: Any) -> Any:
    p = _real(p)
    if _any(~((p > 0) & (p <= 1))):
        raise ValueError("p <= 0, p > 1 or p contains NaNs")
    return p


def geometric(source: Any, p: Any, size: Any = None) -> Any:
    return drawn(variates.geometric, source, size, integer_type(source), _chance(p))


def negative_binomial(source: Any, n: Any, p: Any, size: Any = None) -> Any:
    n, p = _positive(n, "n"), _chance(p)
    if _any(~((1 - p) / p * (n + 10 * np.sqrt(n)) <= _LARGEST_MEAN)):
        raise ValueError("n is too large or NaN, or p is too small")
    return drawn(variates.negative_binomial, source, size, integer_type(source), n, p)


def standard_cauchy(source: Any, size: Any = None) -> Any:
    return drawn(variates.standard_cauchy, source, size, np.float64)


def standard_t(source: Any, df: Any, size: Any = None) -> Any:
    return drawn(variates.standard_t, source, size, np.float64, _positive(df, "df"))


def exponential(source: Any, scale: Any = 1.0, size: Any = None) -> Any:
    return drawn(variates.exponential, source, size, np.float64, _not_negative(scale, "scale"))


def standard_exponential(source: Any, size: Any = None) -> Any:
    return exponential(source, 1.0, size)


def weibull(source: Any, a: Any, size: Any = None) -> Any:
    return drawn(variates.weibull, source, size, np.float64, _not_negative(a, "a"))


def pareto(source: Any, a: Any, size: Any = None) -> Any:
    return drawn(variates.pareto, source, size, np.float64, _positive(a, "a"))


def gamma(source: Any, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
    shape, scale = _not_negative(shape, "shape"), _not_negative(scale, "scale")
    return drawn(variates.gamma, source, size, np.float64, shape, scale)


def standard_gamma(source: Any, shape: Any, size: Any = None) -> Any:
    return gamma(source, shape, 1.0, size)


def chisquare(source: Any, df: Any, size: Any = None) -> Any:
    return drawn(variates.chisquare, source, size, np.float64, _positive(df, "df"))


def beta(source: Any, a: Any, b: Any, size: Any = None) -> Any:
    return drawn(variates.beta, source, size, np.float64, _positive(a, "a"), _positive(b, "b"))


def poisson(source: Any, lam: Any = 1.0, size: Any = None) -> Any:
    lam = _real(lam)
    if _any(~(lam >= 0)):
        raise ValueError("lam < 0 or lam is NaN")
    if _any(lam > _LARGEST_MEAN):
        raise ValueError("lam value too large")
    return drawn(variates.poisson, source, size, integer_type(source), lam)


def _whole(value: Any) -> Any:
    """NumPy truncates a float that stands for an integer, but not an array of them."""
    if is_number(value):
        return int(value)
    if np.asarray(value).dtype.kind not in "iub":
        raise TypeError("expected an array of integers: convert it with .astype(np.int64)")
    return np.asarray(value)


def binomial(source: Any, n: Any, p: Any, size: Any = None) -> Any:
    n, p = _whole(n), _real(p)
    if _any(~((p >= 0) & (p <= 1))):
        raise ValueError("p < 0, p > 1 or p is NaN")
    if _any(n < 0):
        raise ValueError("n < 0")
    return drawn(
        lambda s, n, p: variates.binomial(s, np.int64(n), p), source, size, integer_type(source), n, p
    )


def integers(
    source: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = np.int64, endpoint: Any = False
) -> Any:
    if np.dtype(dtype).kind not in "iu":
        raise TypeError("in a kernel, the dtype of random integers must be an integer's")
    least, limit = (0, _whole(low)) if high is None else (_whole(low), _whole(high))
    excluded = 0 if endpoint else 1
    if size is None or np.prod(np.asarray(size)) != 0:
        if _any(least < np.iinfo(dtype).min):
            raise ValueError("low is out of bounds for the dtype")
        if _any(limit > np.iinfo(dtype).max + excluded):
            raise ValueError("high is out of bounds for the dtype")
        if _any((least > limit) | ((least == limit) & (excluded == 1))):
            raise ValueError("low >= high" if not endpoint else "low > high")
    if np.dtype(dtype).itemsize < 4 and source.style != "stream":
        return _narrow(source, least, limit - excluded, size, dtype)

    def variate(source: Any, least: Any, limit: Any) -> Any:
        return int(least) + bits.up_to(source, (int(limit) - excluded - int(least)) & bits.LOW_64)

    found = drawn(variate, source, size, dtype, least, limit)
    return np.dtype(dtype).type(found) if is_number(found) else found


def _narrow(source: Any, least: Any, most: Any, size: Any, dtype: Any) -> Any:
    """NumPy cuts several of these from each word."""
    if not (is_number(least) and is_number(most)):
        raise TypeError("in a kernel, arrays of bounds need a dtype of 32 or 64 bits")
    out = room_for(size, dtype)
    mask = 255 if out.itemsize == 1 else 65535
    name = "random_bounded_uint8_fill" if out.itemsize == 1 else "random_bounded_uint16_fill"
    is_masked = int(source.style != "Generator")
    bits.in_numpy(name, np.int64, source, least & mask, (most - least) & mask, out.size, is_masked, out)
    return out[0] if size is None else out


def randint(source: Any, low: Any, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
    found = integers(source, low, high, size, integer_type(source) if dtype is int else dtype)
    return int(found) if dtype is int and is_number(found) else found
