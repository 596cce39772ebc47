import itertools

import numpy as np
import pytest
from frontend.agreement import agree, same

import surefold as sf
from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.ir.walk import ops

RNG = np.random.default_rng(5)
V = RNG.integers(-20, 20, 41)
W = RNG.normal(size=41)
M = RNG.integers(-9, 9, (4, 6))
A = RNG.normal(size=(4, 6))
T = RNG.integers(0, 99, (3, 4, 5))
K = np.array([3, -1, 0, 3])

EXPRESSIONS = {
    "views": (
        lambda t: (t[1], t[:, -1], t[..., 2], t[None, 1:, ::-2, None], t.T[1], t[1][2][3], t[-1, -2, -3]),
        T,
    ),
    "slices": (
        lambda v: (v[2:], v[1:-1], v[:-50], v[50:], v[::3], v[-5:], v[5:1:-1], v[::-1][3:7], v[:3]),
        V,
    ),
    "attributes": (lambda t: (t.shape, t.size, t.ndim, len(t), t.itemsize, t[:, ::2].strides, t.nbytes), T),
    "reshapes": (
        lambda t: (
            t.reshape(-1, 5),
            t[1].ravel(),
            t.T.ravel(),
            t[:, 1:].reshape((5, 9)),
            (t + 1).reshape(6, 10)[2],
        ),
        T,
    ),
    "axes": (lambda t: (t.transpose(1, 2, 0), np.swapaxes(t, 0, -1), np.expand_dims(t, 1), t.flatten()), T),
    "broadcasts": (lambda m, a: (m + a[0], m[:, :1] * a[:1], m[:, None, :] - a, m[1:2] + m[1:], 2 - m), M, A),
    "masks": (
        lambda v, w: (v[v > 0], (v[w > 0] * 2).sum(), len(v[v % 2 == 0]), v[v > 0][1], v[v > 99]),
        V,
        W,
    ),
    "masks of matrices": (lambda m: (m[m > 0], m[m[:, 0] > 0], m[:, m[0] < 0], m.T[m.T > 2]), M),
    "index arrays": (
        lambda t, k: (t[0, k], t[:, k, k], t[k % 3, :, k], t[1, :, k], t[[0, 2]], t[0][k[:, None], k]),
        T,
        K,
    ),
    "creation": (
        lambda m: (
            np.zeros((2, 3), np.int8),
            np.ones(3),
            np.full(m.shape, 7),
            np.full_like(m, 2.5),
            np.eye(3, 4, 1),
        ),
        M,
    ),
    "literals": (
        lambda v: (np.array([[1, v[0]], [2, 3]]), np.array((1.5, 2), np.float32), np.asarray(v), np.array(v)),
        V,
    ),
    "sequences": (
        lambda n: (
            np.arange(n),
            np.arange(2, n, 3, np.int16),
            np.arange(0.5, n, 0.7),
            np.linspace(0, 1, n),
            np.arange(-n),
        ),
        9,
    ),
    "casts": (
        lambda w: (w.astype(np.int16), w.astype("float32"), (w > 0).astype(w.dtype), w.astype(bool)),
        W * 9,
    ),
    "where": (
        lambda v, w: (np.where(v > 0, w, 0), np.where(w > 0, 1, -1), np.where(v > 5), v.clip(-3, 4)),
        V,
        W,
    ),
    "nonzero": (lambda m: (np.nonzero(m), np.flatnonzero(m > 0), np.argwhere(m < 0), np.count_nonzero(m)), M),
    "reductions": (
        lambda a: (a.sum(0), np.max(a, axis=1), a.mean(), a.argmin(), a.std(ddof=1), (a > 0).any()),
        A,
    ),
    "running": (
        lambda m: (m.cumsum(), np.cumsum(m, axis=0), np.cumprod(m[0]), np.cumprod(m, 1), np.diff(m, 2)),
        M,
    ),
    "products": (
        lambda a, m: (a @ a.T, a[0] @ a[1], np.dot(m, m[0]), m[:, 0] @ m, np.outer(m[0], a[0])),
        A,
        M,
    ),
    "other products": (lambda a, t: (np.cross(a[:, :3], a[0, 3:]), np.trace(a), t @ t[0].T, np.ptp(a)), A, T),
    "sorting": (lambda v, w: (np.sort(w), np.argsort(v, kind="stable"), np.median(w), np.unique(v)), V, W),
    "sorting with nan": (lambda w: np.sort(np.where(w > 1, np.nan, w)), W),
    "sorting along axes": (lambda a: (np.sort(a, axis=0), a.argsort(), np.median(a, axis=1)), A),
    "searching": (
        lambda s, v: (
            np.searchsorted(s, v),
            np.searchsorted(s, 3, side="right"),
            np.interp(v / 2, s + 0.5, s * s),
        ),
        np.unique(V),
        V,
    ),
    "joining": (
        lambda m, a: (np.concatenate((m, a)), np.stack((m[0], m[1]), 1), np.hstack((m, m[:, :2]))),
        M,
        A,
    ),
    "moving": (
        lambda m: (np.roll(m, 2), np.roll(m, -1, 0), np.flip(m, 1), np.repeat(m[0], 2), np.take(m, K)),
        M,
    ),
    "skipping nan": (
        lambda a: (np.nanstd(a), np.nanvar(a, 1, ddof=1), np.nanprod(a), np.nanargmax(a), np.nanargmin(a, 0)),
        np.where(M > 5, np.nan, A),
    ),
    "pairs and triangles": (lambda a: (np.modf(a), np.frexp(a), np.triu(a, 1), np.tril(a)), A),
    "given shapes": (lambda t, shape, step: (t.reshape(shape), t[0, 0, ::step]), T, (2, -1, 3), 2**62),
    "rank zero": (lambda z: (z + 1, z[()], z.shape, z[None]), np.array(3.0)),
    "nothing": (lambda v: (v[::-1] * 2, np.sort(v), v[v > 0], v @ v, np.diff(v), np.roll(v, 1)), W[:0]),
    "closeness": (
        lambda a: (np.allclose(a, a + 1e-12), np.isclose(a, 0, atol=0.5), np.array_equal(a, a.T)),
        A,
    ),
    "methods of primitives": (lambda v: sf.sum(sf.map(lambda e: e * e, sf.filter(lambda e: e > 0, v))), V),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_expressions_agree_with_numpy(name):
    agree(*EXPRESSIONS[name])


def overlapping(v):
    v[1:] = v[:-1] + 1
    v[::-1] = v
    v[2:] += v[:-2]
    v -= v[0]


def rows(m):
    m[0], m[1] = m[1] + 0, m[0] * 2
    m[2] += m[3]
    m[:, 0] = m[0, :4]
    m[3, :3] = 7, 8, 9
    m[1:3, 2:4] = m[0, 0]
    m.T[5].fill(1)
    m.reshape(-1)[7] = 99


def masked(v, w):
    v[v < 0] = 0
    v[w > 0] += 5
    keep = v % 2 == 0
    w[keep] = v[keep] / 2
    w[~keep] = np.arange(len(w) - keep.sum())
    v[v[::-1] > 9] = -1


def gathered(m, k):
    m[k] += 1
    m[k, k] = np.arange(4)
    m[m[:, 1] > 0, 2:4] = -5
    k[k] = k + 1


def bump(v):
    v += 1
    return 0


def reads_come_before_writes(v):
    doubled = v * 2.0
    v[0] = 1000
    first = doubled.sum()
    return first, (v + 1) * 2 + bump(v), v


def in_place(a):
    np.multiply(a, 2, out=a)
    np.sqrt(np.abs(a[0]), a[1])
    a[2].sort()
    copy = a.copy()
    copy[0] = 0
    return copy


def complex_parts(a):
    z = a[:2] + 1j * a[2:]
    z.real[0] = 2
    z[1, 1] *= 1j
    return z, z.imag, np.abs(z), z.conj().sum(), z[z.real > 0]


@pytest.mark.parametrize(
    "call",
    [
        (overlapping, V),
        (rows, M),
        (masked, V, W),
        (gathered, M, K),
        (reads_come_before_writes, V),
        (in_place, A),
        (complex_parts, A),
    ],
    ids=lambda call: call[0].__name__,
)
def test_writes_agree_with_numpy(call):
    agree(*call)


def test_slices_with_any_bounds():
    def cut(v, a, b, step):
        return v[a:b:step], v[a:b], v[a::step], v[:b:-2]

    kernel = sf.kernel(cut)
    for args in itertools.product((-9, -5, -1, 0, 2, 5, 9), (-9, -5, -2, 0, 3, 5, 9), (-3, -1, 1, 2)):
        same(kernel(V[:5], *args), cut(V[:5], *args))


def test_broadcasting_that_is_known_only_at_run_time():
    def add(m, a, b):
        return m[:a] + m[:b]

    kernel = sf.kernel(add)
    for a, b in ((3, 3), (1, 4), (4, 1), (1, 0)):
        same(kernel(M, a, b), add(M, a, b))
    with pytest.raises(ValueError, match=r"\(2, 6\) and \(3, 6\)"):
        kernel(M, 2, 3)


def test_every_layout():
    def work(t):
        t[1] += t[0]
        return (t * 2).ravel(), t[t > 50], t[:, 1:3].sum()

    kernel = sf.kernel(work)
    for arrange in (
        np.asfortranarray,
        lambda t: t[:, ::-1],
        lambda t: t[:, :, ::2],
        lambda t: t.transpose(1, 0, 2),
    ):
        same(kernel(arrange(T.copy())), work(arrange(T.copy())))


def test_temporaries_are_exact_and_names_must_fit():
    @sf.kernel
    def middle(a, b):
        return (a + b)[a > 0] // 2, (a + b)[::-1] // 2

    @sf.kernel
    def named(a, b):
        total = a + b
        return (total // 2).sum()

    a = np.array([200, 0, 255], np.uint8)
    same(middle(a, a), (a[a > 0], a[::-1]))
    with pytest.raises(OverflowError, match="400 does not fit in uint8"):
        named(a, a)


def test_elements_that_are_left_out_still_raise():
    with pytest.raises(ZeroDivisionError):
        sf.kernel(lambda v: (10 // v)[0])(np.array([1, 0]))
    assert sf.kernel(lambda v: (10 // v[v != 0]).sum())(np.array([1, 0, 5])) == 12


def test_names_that_are_only_read_fuse():
    def fused(x, y):
        keep = x > 0
        gap = x - y
        return (gap * gap)[keep].sum() / len(gap)

    program, _ = pipeline.analyse(Inputs(fused, (W, W + 1)))
    assert not list(ops(program.body, "allocate"))
    agree(fused, W, W * 3)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda m: m[0, 6], IndexError, r"m\[0, 6\] is outside 0..5 on axis 1"),
        (lambda m: m[-5], IndexError, r"m\[-5\] is outside 0..3"),
        (lambda m: m[0][m[1] + 20], IndexError, "outside 0..5"),
        (lambda m: m[0][m[:, 0] > 0], IndexError, r"mask of shape \(4,\)"),
        (lambda m: m.reshape(5, -1), ValueError, "cannot reshape an array of 24 elements"),
        (lambda m: m @ m, ValueError, "not aligned"),
        (lambda m: np.zeros(len(m) - 5), ValueError, "negative dimensions"),
        (lambda m: np.zeros((2**30, len(m) * 2**20)), MemoryError, "cannot allocate"),
        (lambda m: 1 if m > 0 else 0, ValueError, "ambiguous"),
        (lambda m: m[:: len(m) - 4], ValueError, "step"),
    ],
)
def test_faults(function, error, message):
    with pytest.raises(error, match=message):
        sf.kernel(function)(M)
