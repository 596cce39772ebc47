"""NumPy's functions inside kernels, compiled and on the "python" device, against NumPy itself."""

import copy
import re

import numpy as np
import pytest
from frontend.agreement import same

import surefold as sf

RNG = np.random.default_rng(1)
VALUES = {
    **{name: RNG.normal(size=shape) for name, shape in dict(x=23, y=23, p=3, e=0, t=(3, 4, 5)).items()},
    **{name: RNG.normal(size=shape) for name, shape in dict(A=(4, 6), B=(6, 4), S=(5, 5)).items()},
    **dict(v=RNG.integers(-9, 9, 23), k=RNG.integers(0, 5, 23), M=RNG.integers(-9, 9, (4, 6))),
    **dict(f=RNG.random(23, np.float32), u=RNG.integers(0, 255, 23, np.uint8), b=RNG.random(23) > 0.5),
    **dict(z=RNG.normal(size=16).view(complex), w=np.array([2, np.nan, 0.5, 2, np.nan, -1]), n=5, s=2.5),
}
CALLS = """
np.append(x, 1); np.append(v, x); np.append(A, A, 0); np.append(A, [1, 2]); np.append(e, s)
np.delete(x, -1); np.delete(A, 1, 1); np.delete(x, b); np.delete(A, [0, 2], axis=0); np.delete(x, 23)
np.tile(x, 3); np.tile(x, (2, 1)); np.tile(A, 2); np.tile(A, (2, 1, n)); np.tile(s, 3); np.tile(e, 2)
np.tile(x, 0); np.tile(x, -n)
np.meshgrid(x, v); np.meshgrid(p, k, x, indexing="ij"); np.meshgrid(p, x, sparse=True); np.meshgrid(p)
np.indices((2, n)); np.indices(A.shape, dtype=np.int32)
A[:, :1].squeeze(1)
np.squeeze(t[:1, :, :1], (0, 2)); np.squeeze(x[:1], 0)
A.squeeze(0)
np.atleast_1d(s)
np.atleast_2d(x); np.atleast_2d(s)
np.atleast_1d(A)
np.convolve(x, y[:5]); np.convolve(x, y[:4], "same"); np.convolve(y[:4], x, "same")
np.convolve(v, k[:3], "valid"); np.convolve(p, f, "valid"); np.convolve(x, [1, -1]); np.convolve(f, f)
np.correlate(x, y[:5]); np.correlate(x, y[:4], "same"); np.correlate(y[:4], x, "same")
np.correlate(p, x, "same"); np.correlate(z, z[:3], "full"); np.correlate(p, x, "full"); np.correlate(p, x)
np.convolve(e, x)
np.histogram(f, 4); np.histogram(A, bins=5, range=(-1, 1)); np.histogram(x, np.linspace(-1, 1, 7))
np.histogram(x * 0, 3); np.histogram(x, 5, weights=y); np.histogram(x, 5, density=True)
np.histogram(w, 3, (0, 1)); np.histogram(w, 3)
np.percentile(v, [0, 33, 100])
np.quantile(A, 0.3, axis=1); np.quantile(t, np.array([0.1, 0.5]), 1)
np.percentile(f, 50)
np.nanmedian(w)
np.nanpercentile(w, 30)
np.percentile(x, 101)
np.partition(x, 3)[3]
np.cov(x, y); np.cov(A, rowvar=False); np.cov(v, k, ddof=0); np.cov(z, z * z)
np.corrcoef(x, y); np.corrcoef(A, rowvar=False)
np.trapezoid(y, x); np.trapezoid(v); np.trapezoid(A, dx=0.5, axis=0); np.trapezoid(A, x[:6])
np.trapezoid(e); np.trapezoid(f)
np.gradient(x); np.gradient(v, s); np.gradient(A); np.gradient(A, 1, 2.0); np.gradient(A, axis=1)
np.gradient(f); np.gradient(x[:2])
np.polyval(p, x); np.polyval(p, s); np.polyval([1, 2, 3], v); np.polyval(p, A); np.polyval(e, x)
np.pad(A, 1); np.pad(x, (1, 2), mode="edge"); np.pad(M, ((1, 0), (2, n)), constant_values=7)
np.pad(p, 8, "wrap"); np.pad(p, 8, "reflect"); np.pad(A, 9, "symmetric"); np.pad(x[:1], 2, "reflect")
np.pad(e, 1); np.pad(e, 1, "edge"); np.pad(x, -n)
np.flipud(A)
np.fliplr(A)
np.rot90(A); np.rot90(t, -1); np.rot90(A, 2)
np.flip(t, (0, 1)); np.flip(t)
np.kron(A, B); np.kron(p, v); np.kron(p, A)
np.diag(x, 1); np.diag(p, -2); np.diag(A, 3); np.diag(A, -n)
np.diagonal(S)
A.diagonal(-1)
np.diag(p)
np.fill_diagonal(S, 0); np.fill_diagonal(A, p)
np.triu_indices(4, 1)
np.tril_indices(n)
np.triu_indices(2, m=n)
np.isin(v, k); np.isin(M, [1, 2], invert=True); np.isin(w, w)
bool(np.isin(n, v))
np.unique(M, return_inverse=True); np.unique(w, True, True, True); np.unique(e, return_counts=True)
np.logspace(0, 2, 5)
np.linspace(0, 1, 5, retstep=True)
np.logspace(0, 3, n, base=2)
np.select([x > 0, x < -1], [x, y], 0.0); np.select([b], [v])
np.take_along_axis(A, np.argsort(A, 1), 1); np.take_along_axis(A, np.argmax(A, 0, keepdims=True), axis=0)
np.take_along_axis(A, M * 9, 1)
np.unravel_index(np.argmax(A), A.shape); np.unravel_index(k, (2, 3))
np.ravel_multi_index((1, 2), A.shape); np.ravel_multi_index((k, k), (n, n))
np.unravel_index(24, A.shape)
np.add.at(x, k, y); np.add.at(v, -k, 1)
np.maximum.at(y, k, x)
np.add.at(S, (k, k[::-1]), x)
np.subtract.at(A, k % 4, A[0])
np.add.at(M, (1, k), 2); np.add.at(x, v * 9, 1); np.add.at(x, [0, 0, 1], 1.0)
np.add.reduce(A)
np.maximum.reduce(A, axis=1)
np.logical_and.reduce(b)
np.bitwise_xor.reduce(v)
np.hypot.reduce(A, 1)
np.gcd.reduce(M, None)
np.logical_or.reduce((b, ~b))
np.maximum.accumulate(x)
np.minimum.accumulate(A, 1)
np.add.accumulate(u)
np.logical_or.accumulate(v)
np.maximum.accumulate(e)
np.multiply.accumulate(p)
np.subtract.outer(x, y)
np.add.outer(A, p)
np.equal.outer(k, k)
np.dstack((A, A)); np.dstack((x, y))
np.hstack((0, x))
np.vstack((s, 1))
np.hstack((A, A))
np.nancumsum(w)
np.diff(x, prepend=0); np.diff(A, axis=0, append=A[:1]); np.diff(v, 2, prepend=0, append=1.5)
np.divide(x, y, out=np.zeros_like(x), where=y > 0)
np.floor_divide(v, k, out=v, where=k != 0)
np.sqrt(x, x, where=x > 0)
np.sum(A, 0, np.float32)
np.roll(A, (1, 2), axis=(0, 1)); np.roll(A, 1, (0, 1)); np.roll(x, (1, 2))
np.float32(s).view(np.int32)
x[0].view(np.uint64)
v[0].view(np.uint64)
np.int32(-n).view(np.uint32)
np.uint32(1065353216 + n).view(np.float32)
(-f[0]).view("i4")
x.astype(np.float32, order="C")
A.astype(int, order="F").strides
np.asarray(A.T, order="C").strides
np.array(x, copy=True); np.array(x, copy=None)
np.asfortranarray(A).strides
np.array(A, order="F").strides
np.fromiter((a for a in x if a > -2), float); np.fromiter((i * i for i in range(99)), np.int32, n)
np.fromiter(range(0), int)
np.array(range(n)); np.array(range(9, 0, -2), float)
np.arange(stop=n)
np.fromiter(range(3), int, n)
A.reshape(6, 4, order="F")
A.ravel(order="F")
A.flatten("F")
A.mT
np.size(A, 1); np.size((1, 2))
np.shape([[1, 2]])
np.size(x[x > 0])
A[np.ix_(k[:2] % 4, k[:3])]; A[np.ix_([0, 1], A[0] > 0)]
swv(x, 3).mean(axis=1); swv(A, (2, 3)).max(axis=(2, 3)); swv(A, 2, axis=1); swv(x, 23); swv(x, 24)
np.array([p, (1, 2, 3)]); np.array([x[b], y[b]])
np.bool_(type(n) is int and x.dtype.type is np.float64)
np.cumprod(A, 0)
np.cross(A[:, :3], p)
A[[0, 2], 1:].clip(min=0)
np.kron(p, s); np.trace(S, 1); np.inner(s, A); np.dot(S, S, out=S); np.delete(x, b[:1])
np.bitwise_and.reduce(u[:0]); np.hypot.reduce(A[:0]); np.subtract.reduce(e)
"""


@pytest.mark.parametrize("call", re.split("; |\n", CALLS.strip()))
def test_a_call_gives_what_numpy_gives(call, module_from):
    names = [name for name in VALUES if re.search(rf"(?<![\w.]){name}\b", call)]
    header = "import numpy as np\nswv = np.lib.stride_tricks.sliding_window_view\n"
    function = module_from(f"{header}def call({', '.join(names)}):\n    return {call}\n").call

    def outcome(function):
        args = copy.deepcopy(tuple(VALUES[name] for name in names))
        try:
            with np.errstate(all="ignore"):
                return function(*args), args
        except (ValueError, IndexError) as error:
            return type(error).__name__

    expected = outcome(function)
    for device in ("cpu", "python"):
        same(outcome(sf.kernel(function, device=device)), expected, 1e-10)


def test_their_integers_do_not_wrap():
    small = np.array([100, 100], np.int8)
    for call in (
        lambda x: np.convolve(x, x),
        lambda x: np.polyval(x, x),
        lambda x: np.add.at(x, [0, 0], x),
        lambda x: np.add.outer(x, x),
    ):
        for device in ("cpu", "python"):
            with pytest.raises(OverflowError):
                sf.kernel(call, device=device)(small.copy())
