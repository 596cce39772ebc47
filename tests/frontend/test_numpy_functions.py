"""Uses of NumPy's functions that the registry's samples do not reach, against NumPy itself."""

import copy
import re

import numpy as np
import pytest
from frontend.agreement import same

import surefold as sf

RNG = np.random.default_rng(1)
VALUES = {
    **{name: RNG.normal(size=shape) for name, shape in dict(x=23, y=23, p=3, e=0).items()},
    **{name: RNG.normal(size=shape) for name, shape in dict(A=(4, 6), S=(5, 5)).items()},
    **dict(v=RNG.integers(-9, 9, 23), k=RNG.integers(0, 5, 23), M=RNG.integers(-9, 9, (4, 6))),
    **dict(f=RNG.random(23, np.float32), u=RNG.integers(0, 255, 23, np.uint8), b=RNG.random(23) > 0.5),
    **dict(n=5, s=2.5),
}
CALLS = """
np.delete(x, 23); np.tile(s, 3); np.indices(A.shape, dtype=np.int32); np.pad(e, 1, "edge"); np.pad(e, 1)
np.histogram(x * 0, 3); np.histogram(x, np.linspace(-1, 1, 7)); np.partition(x, 3)[3]; np.polyval(e, x)
np.take_along_axis(A, np.argmax(A, 0, keepdims=True), axis=0); np.unravel_index(np.argmax(A), A.shape)
np.add.at(S, (k, k[::-1]), x); np.add.at(M, (1, k), 2); np.add.at(x, [0, 0, 1], 1.0)
np.hypot.reduce(A, 1); np.gcd.reduce(M, None); np.logical_or.reduce((b, ~b))
np.bitwise_and.reduce(u[:0]); np.hypot.reduce(A[:0]); np.subtract.reduce(e)
np.divide(x, y, out=np.zeros_like(x), where=y > 0); np.floor_divide(v, k, out=v, where=k != 0)
np.sqrt(x, x, where=x > 0); np.dot(S, S, out=S); np.delete(x, b[:1])
np.float32(s).view(np.int32); x[0].view(np.uint64); v[0].view(np.uint64); np.int32(-n).view(np.uint32)
np.uint32(1065353216 + n).view(np.float32); (-f[0]).view("i4")
A.astype(int, order="F").strides; np.asarray(A.T, order="C").strides; np.asfortranarray(A).strides
np.array(A, order="F").strides; A.mT; np.size(x[x > 0])
np.fromiter((a for a in x if a > -2), float); np.fromiter((i * i for i in range(99)), np.int32, n)
np.fromiter(range(0), int); np.fromiter(range(3), int, n); np.arange(stop=n)
A[np.ix_(k[:2] % 4, k[:3])]; A[np.ix_([0, 1], A[0] > 0)]
swv(x, 3).mean(axis=1); swv(A, (2, 3)).max(axis=(2, 3))
np.array([p, (1, 2, 3)]); np.array([x[b], y[b]]); A[[0, 2], 1:].clip(min=0)
np.bool_(type(n) is int and x.dtype.type is np.float64)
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
