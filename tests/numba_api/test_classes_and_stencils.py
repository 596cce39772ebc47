import numpy as np
import pytest

import surefold as sf
from surefold.numba import deferred_type, float32, int32, njit, optional, stencil, typed, types
from surefold.numba.experimental import jitclass


@jitclass([("total", float32), ("count", int32), ("bins", float32[:]), ("seen", types.ListType(int32))])
class Tally:
    scale: float

    def __init__(self, n, scale=2):
        self.total, self.count, self.scale = 0, 0, scale
        self.bins = np.zeros(n, float32)
        self.seen = typed.List.empty_list(int32)

    def add(self, v):
        self.total += v
        self.count += 1
        self.bins[int(v)] += self.scale
        self.seen.append(self.count)

    @property
    def mean(self):
        return self.total / self.count


THIRD = float(np.float32(float(np.float32(0.1)) + 1.3))


def test_a_jitclass_converts_its_fields_in_python_and_in_kernels():
    @njit
    def tallied(x):
        tally = Tally(2)
        for v in x:
            tally.add(v)
        return tally

    made = Tally(2)
    made.add(0.1)
    made.add(1.3)
    for tally in (made, tallied(np.array([0.1, 1.3]))):
        assert repr((tally.total, tally.count, tally.scale)) == repr((THIRD, 2, 2.0))
        assert (tally.mean, tally.bins.tolist(), list(tally.seen)) == (THIRD / 2, [2, 2], [1, 2])
    with pytest.raises(OverflowError):
        made.count = 2**31


link = deferred_type()


@jitclass({"value": int32, "rest": optional(link)})
class Link:
    def __init__(self, value, rest):
        self.value, self.rest = value, rest


link.define(Link.class_type.instance_type)


def test_a_jitclass_may_link_to_its_own_kind():
    @njit
    def chained(n):
        head, total = None, 0
        for i in range(n):
            head = Link(i + 0.5, head)
        while head is not None:
            total, head = 10 * total + head.value, head.rest
        return total

    assert chained(4) == 3210


def test_a_stencil_infers_its_neighborhood_and_its_dtype():
    blur = stencil(lambda a: 0.5 * (a[0, 1] + a[-1, 0]))
    a = np.arange(12, dtype=np.int32).reshape(3, 4)
    expected = np.zeros((3, 4))
    expected[1:, :-1] = 0.5 * (a[1:, 1:] + a[:-1, :-1])
    np.testing.assert_array_equal(blur(a), expected, strict=True)
    np.testing.assert_array_equal(blur(a[:1]), expected[:1], strict=True)
    assert blur.neighborhood == ((-1, 0), (0, 1))


def test_a_stencil_takes_numbas_options_and_is_called_in_kernels():
    @stencil(neighborhood=((-2, 0),), cval=-1.0, standard_indexing=("weights",))
    def window(a, weights, shift):
        return np.sum(a[-2:1] * weights[:3]) + shift

    out = np.empty(5)
    njit(lambda a, out: window(a, a, 10, out=out))(np.arange(5.0), out)
    assert out.tolist() == [-1, -1, 15, 18, 21]
    with pytest.raises(sf.CompileError, match="not constant: give it a neighborhood"):
        stencil(lambda a, k: a[k])
