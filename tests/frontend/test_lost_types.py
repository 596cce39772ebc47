"""What promotion would hide is kept, or the call raises."""

import math

import numpy as np
import pytest

import surefold as sf

SINGLES = np.array([1.5, -2.5, 7], np.float32)


def tiny(f, n):
    w = f[0] if n > 9 else 1e-60
    best = 1e300
    for v in f:
        if v > 99:
            best = min(best, v)
    return math.log(w), best, float(max(f[1], 1e-300))


def test_a_constant_outside_the_range_of_float32_keeps_its_value():
    with np.errstate(all="ignore"):
        assert sf.kernel(tiny)(SINGLES, 0) == pytest.approx(tiny(SINGLES, 0), rel=1e-14, abs=0)


def test_an_argument_or_an_item_outside_that_range_raises():
    kernel = sf.kernel(lambda f, other: f[0] if f[0] > 0 else other)
    for other in (1e300, -1e-60):
        with pytest.raises(OverflowError, match="use float"):
            sf.kernel(lambda f, table: [table.get(k, f[0]) for k in range(2)])(SINGLES, {1: other})
        with pytest.raises(OverflowError, match="use float"):
            kernel(-SINGLES, other)
    assert [kernel(-SINGLES, other) for other in (0.0, math.inf, 0.1)] == [0, math.inf, np.float32(0.1)]
    assert sf.map(lambda v: v if v > 0 else 0.1, SINGLES).dtype == np.float32


def by_slice(x, m, n):
    picks = [m[0], m[1], 1]
    return x[:2][picks[n : n + 2]]


def test_a_list_of_promoted_bools_is_no_index():
    kernel, mask = sf.kernel(by_slice), np.array([True, False])
    assert kernel(SINGLES, mask, 1).tolist() == by_slice(SINGLES, mask, 1).tolist()
    with pytest.raises(IndexError, match="is a mask to NumPy"):
        kernel(SINGLES, mask, 0)


def test_the_items_of_an_argument_keep_their_class():
    items = [(np.uint8(3), 0.5), (np.uint8(4), 1.5)]
    sf.kernel(lambda items, x: items.insert(0, (items[1][0], x[0])))(items, np.ones(1))
    assert repr(items) == repr([(np.uint8(4), 1.0), (np.uint8(3), 0.5), (np.uint8(4), 1.5)])
    with pytest.raises(TypeError, match="both float and float32"):
        sf.kernel(lambda items: items.reverse())([0.1, np.float32(0.2)])


def test_polars_does_not_widen_for_a_numpy_integer():
    pl = pytest.importorskip("polars")
    kernel = sf.kernel(lambda s, a: np.asarray(s * a[0]))
    assert kernel(pl.Series([3, 1]), np.array([3], np.int32)).tolist() == [9, 3]
    with pytest.raises(sf.CompileError, match="asarray"):
        kernel(pl.Series([3, 1], dtype=pl.Int32), np.array([3]))


def by_merge(x, n):
    return x[x[0] > 0 if n else 2]


def test_nor_is_one_promoted_bool():
    assert sf.kernel(by_merge)(SINGLES, 0) == 7
    with pytest.raises(IndexError, match="this index is a bool"):
        sf.kernel(by_merge)(SINGLES, 1)
    kernel = sf.kernel(lambda x, picks, k: x[[picks[k]] * 3])
    assert kernel(SINGLES, [True, 2], 1).tolist() == [7] * 3
    with pytest.raises(IndexError, match="mask"):
        kernel(SINGLES, [True, 2], 0)


def test_two_nans_in_tuples_raise():
    kernel = sf.kernel(lambda a, b, k: (k, a) == (0, b))
    assert (kernel(1.0, 1.0, 0), kernel(math.nan, 1.0, 0), kernel(math.nan, math.nan, 1)) == (
        True,
        False,
        False,
    )
    with pytest.raises(ValueError, match="no identity"):
        kernel(math.nan, math.nan, 0)


def show(x):
    print(f"x = {x}, {len(x)} long", "and %s" % (x + 1))  # noqa: UP031


def show_later(x):
    text = f"{x}"
    x[0] = 0
    print(text)


def test_an_array_in_a_printed_string_shows_its_elements(capsys):
    show(SINGLES)
    expected = capsys.readouterr().out
    sf.kernel(show)(SINGLES)
    assert capsys.readouterr().out == expected
    for function in (show_later, lambda x: print((x, 1)), lambda x: len(f"{x}")):
        with pytest.raises(sf.CompileError, match="a kernel cannot"):
            sf.kernel(function)(SINGLES.copy())


def test_the_bytes_of_a_swapped_array_are_not_reinterpreted():
    kernel = sf.kernel(lambda x: x.view(np.uint32)[0])
    native = SINGLES.copy()
    native.flags.writeable = False
    assert kernel(native) == SINGLES.view(np.uint32)[0]
    with pytest.raises(sf.CompileError, match="byte-swapped"):
        kernel(SINGLES.astype(SINGLES.dtype.newbyteorder()))
