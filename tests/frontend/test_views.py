"""What shares memory in NumPy shares it in a kernel, and what NumPy copies is a copy."""

import warnings

import numpy as np
import pytest
from fuzz.sharing import argument, disagreement, observed
from numpy.lib.stride_tricks import sliding_window_view as windows

import surefold as sf

pytestmark = pytest.mark.filterwarnings("ignore::surefold.SerialWarning")


def a_taken_row_is_a_copy(m):
    row = np.take(m, 1, axis=0)
    row += 9
    return m, row


def temporaries_take_the_writes(m):
    m.flatten().sort()
    m[::-1][np.array([0, 1])].sort()
    np.add.at(m[0].flatten(), np.array([0]), 5.0)
    np.fill_diagonal(m[np.array([1, 0])], -1.0)
    np.clip(m[0], 0, 1, out=m[0].flatten())
    return (m,)


def flat_writes_through(m):
    line = m.flat
    line[1] = -9
    line[2::7] += 100
    m.flat[np.array([3, 4, 5])] = np.array([-1.0, -2.0])
    m[-1].flat = -5
    return m, line[2:5]


def windows_see_later_writes(m):
    x = m[0]
    pairs = windows(x, 2)
    for i in range(len(x) - 2):
        x[i + 2] = pairs[i].sum()
    return m, pairs


def diagonals_see_later_writes(m):
    main, beyond = np.diag(m), m.diagonal(99)
    m[1, 1] = -1
    line = main.ravel()
    line[0] = -2
    return m, main, beyond, line, m.diagonal(-1)


def a_lazy_reshape_sees_a_later_write(m):
    line = m.T.reshape(-1)
    m[0, 0] = -1
    return (line * 1,)


def new_arrays_keep_the_order(m):
    made = (m + 1, np.zeros_like(m), m.astype(np.float32), np.array(m), m + m.copy(), (m + 1)[:, 1:])
    for each in made:
        each.ravel()[0] = -1
        each.T.reshape(-1)[1] = -2
    return made


def arrays_of_rank_0_are_arrays(m):
    point = np.array(m[0, 0])
    alias, copy, cast, inside = point, point.copy(), point.astype(np.int32), m[1, 1, ...]
    point += 1
    inside += 1
    return m, point, alias, copy, cast, inside, np.ascontiguousarray(point)


def one_expression_has_two_names(m):
    def bump(a, b):
        a += 1
        return b

    first = second = m + 1
    first *= 2
    pair = (m * 2,) * 2
    pair[0][0] = -1
    total = (m + 1).sum
    m += 1
    return second, pair[1], bump(*((m - 1,) * 2)), np.array(total())


def read_only_on_one_path(m):
    line = m[0]
    for k in range(2):
        line[0] = k + 50
        line = m.diagonal()
    return (m,)


def a_reshape_in_a_loop(m):
    for k in range(1, 3):
        m = m[:, ::k].reshape(2, -1)
        m[0, 1] += 100
    return (m,)


@pytest.mark.parametrize("device", ["cpu", "python"])
@pytest.mark.parametrize(
    ("function", "layouts"),
    [
        (a_taken_row_is_a_copy, ["matrix"]),
        (temporaries_take_the_writes, ["reversed matrix"]),
        (flat_writes_through, ["matrix", "F matrix", "reversed matrix"]),
        (windows_see_later_writes, ["matrix", "F matrix"]),
        (diagonals_see_later_writes, ["matrix", "reversed matrix"]),
        (a_lazy_reshape_sees_a_later_write, ["matrix", "F matrix", "column"]),
        (new_arrays_keep_the_order, ["F matrix", "reversed matrix"]),
        (arrays_of_rank_0_are_arrays, ["matrix"]),
        (one_expression_has_two_names, ["matrix"]),
        (read_only_on_one_path, ["matrix"]),
        (a_reshape_in_a_loop, ["matrix", "F matrix"]),
    ],
)
def test_sharing_is_numpys(function, layouts, device):
    for layout in layouts:
        expected = observed(function, argument(layout, float))
        with sf.options(device=device):
            assert observed(sf.kernel(function), argument(layout, float)) == expected, layout


@pytest.mark.parametrize(("device", "count"), [("cpu", 25), ("python", 150)])
def test_generated_chains(device, count):
    assert [problem for seed in range(count) if (problem := disagreement(seed, device))] == []


def test_reshape_decides_as_the_code_runs():
    def both(x, shape):
        return x.reshape(shape), x.ravel()

    kernel, rng, base = sf.kernel(both), np.random.default_rng(0), np.arange(6.0**3).reshape(6, 6, 6)
    shared = 0
    for _ in range(1500):
        parts = tuple(
            slice(None, rng.choice([0, 1, 2, 4, 6, 6, 6]), rng.choice([1, 1, 2, 3, -1])) for _ in "ijk"
        )
        x = base[parts].transpose(rng.permutation(3) if rng.random() < 0.4 else None)
        shape = [1, 1, 1]
        for extent in x.shape:
            for factor in {4: (2, 2), 6: (2, 3)}.get(extent, (extent,)):
                shape[rng.integers(3)] *= factor
        for found, expected in zip(kernel(x, tuple(shape)), both(x, tuple(shape)), strict=True):
            assert np.array_equal(found, expected)
            assert np.shares_memory(found, base) == np.shares_memory(expected, base), (
                x.shape,
                x.strides,
                shape,
            )
            shared += np.shares_memory(found, base)
    assert 100 < shared < 2000


def test_a_result_lies_as_a_ufuncs_does():
    add, rng = sf.kernel(lambda a, b: a + b), np.random.default_rng(1)
    base = np.arange(8.0**3).reshape(8, 8, 8)[:, :, ::2]

    def operand():
        parts = tuple(slice(1 if rng.random() < 0.3 else 3) for _ in "ijk")
        return np.broadcast_to(base[parts].transpose(rng.permutation(3)), (3, 3, 3))

    for _ in range(200):
        a, b = operand(), operand()
        assert add(a, b).strides == (a + b).strides, (a.strides, b.strides)


@pytest.mark.parametrize(
    "write",
    [
        lambda m: m.diagonal().fill(1),
        lambda m: np.broadcast_to(m[0] + 1, (0, len(m[0]))).fill(1),
        lambda m: np.negative(m[:, 1:], out=windows(m, 2, 1)[..., 0]),
        lambda m: m.imag.sort(),
    ],
)
def test_a_write_to_a_read_only_view_raises(write):
    m = argument("matrix", float)
    with pytest.raises(ValueError, match="read-only") as caught:
        sf.kernel(write)(m)
    assert not isinstance(caught.value, sf.CompileError)
    assert np.array_equal(m, argument("matrix", float))


def test_windows_take_no_memory():
    x = np.zeros(2_000_000)
    found = sf.kernel(lambda x: windows(x, 1_000_000))(x)
    assert found.strides == (8, 8) and np.shares_memory(found[5, :1], x[5:6])


def test_writes_that_overlapping_views_could_see_keep_their_order():
    def through_windows(x):
        pairs = windows(x, 2, writeable=True)
        for i in sf.prange(len(pairs)):
            pairs[i, 1] += pairs[i, 0]

    def beside_windows(x):
        pairs = windows(x, 2)
        for i in sf.prange(len(pairs)):
            x[i + 1] = pairs[i, 0] + pairs[i, 1]

    def beside_a_ravel(x):
        line = x[None].T[:, :1].ravel()
        for i in sf.prange(len(x) - 1):
            x[i + 1] += line[i]

    for function in (through_windows, beside_windows, beside_a_ravel):
        x = np.ones(50_000, np.int64)
        with warnings.catch_warnings(record=True) as caught, sf.options(workers=2, chunk_size=64):
            warnings.simplefilter("always")
            try:
                sf.kernel(function)(x)
            except sf.RaceError:
                continue
        assert np.array_equal(x, np.arange(1, 50_001)) and caught[0].category is sf.SerialWarning


@pytest.mark.parametrize("shape", [(2**62, 4), (2**32, 2**32), (0, 2**62)])
def test_a_shape_too_large_for_any_array_is_a_value_error(shape):
    with pytest.raises(ValueError, match="cannot reshape"):
        sf.kernel(lambda x, n, m: x.reshape(n, m))(np.zeros(0), *shape)


def test_copy_false_raises_where_a_copy_is_needed():
    kernel = sf.kernel(lambda m: np.asarray(m[:, :2], order="C", copy=False))
    m = np.zeros((1, 3))
    assert np.shares_memory(kernel(m), m)
    with pytest.raises(ValueError, match="copy=False"):
        kernel(np.zeros((2, 3)))


def test_is_tells_an_array_from_its_views():
    def same(m):
        others = (
            np.asarray(m),
            m.conj(),
            np.float64(m),
            m.real,
            np.atleast_2d(m),
            m.squeeze(),
            m[:],
            np.rot90(m, 0),
            +m,
        )
        return tuple(other is m for other in others)

    def chosen(m):
        other = m if m[0, 0] else m.copy()
        return other is m

    m = np.ones((2, 3))
    assert sf.kernel(same)(m) == same(m)
    with sf.options(device="python"):
        assert sf.kernel(lambda m: np.float64(m))(m) is m
    with pytest.raises(sf.CompileError, match="depends on the path"):
        sf.kernel(chosen)(m)


def test_no_write_may_depend_on_an_order_that_numpy_does_not_state():
    def through_a_ravel(m):
        result = np.sort(m, axis=0) + 1
        result.ravel()[0] = -1
        return result

    def cured(m):
        result = np.sort(m, axis=0).copy()
        result.ravel()[0] = -1
        return result, np.cumsum(m, 0).ravel()

    def plain(m):
        result = np.sort(m, axis=0)
        result.ravel()[0] = -1
        return (result,)

    for function, layout in ((plain, "matrix"), (cured, "F matrix")):
        x = argument(layout, float)
        assert observed(sf.kernel(function), x) == observed(function, x)
    with pytest.raises(sf.CompileError, match="in what order"):
        sf.kernel(lambda m: (columns := m[:, [0, 2]]).ravel().fill(0) or columns)(argument("matrix", float))
    with pytest.raises(sf.CompileError, match="in what order"):
        sf.kernel(through_a_ravel)(argument("F matrix", float))


def test_flat_is_used_up_by_a_loop():
    def once(m):
        items = m.flat
        for i, item in enumerate(items):
            m.flat[(i + 1) % m.size] += item
        return (m,)

    def twice(m):
        items = m.flat
        return sum(items) + sum(item for item in items)

    expected = observed(once, argument("F matrix", float))
    assert observed(sf.kernel(once), argument("F matrix", float)) == expected
    with pytest.raises(sf.CompileError, match="more than once"):
        sf.kernel(twice)(argument("matrix", float))


@pytest.mark.parametrize("layout", ["matrix", "F matrix", "reversed matrix"])
def test_a_copy_of_a_read_only_argument_can_be_written(layout):
    def transposed(m):
        line = m.T.reshape(-1)
        line[0] = -1
        return (line,)

    def ravelled(m):
        line = m.ravel()
        line[0] = -1
        return (line,)

    m = argument(layout, float)
    m.flags.writeable = False
    function = transposed if layout == "matrix" else ravelled
    assert observed(sf.kernel(function), m) == observed(function, m)


def test_squeeze_is_compiled_for_the_axes_of_length_one():
    kernel = sf.kernel(lambda x: x.squeeze())
    for shape in [(1, 3, 2), (2, 3, 2), (1, 1, 1), (2, 1, 2)]:
        x = np.zeros(shape)
        assert kernel(x).shape == x.squeeze().shape and np.shares_memory(kernel(x), x)


def test_no_sharing_between_results_may_depend_on_such_an_order():
    def both(m):
        joined = np.dstack((m, m))
        return joined, joined.ravel()

    with pytest.raises(sf.CompileError, match="in what order"):
        sf.kernel(both)(argument("F matrix", float))
    assert np.shares_memory(*sf.kernel(both)(argument("matrix", float)))


def test_an_empty_store_needs_a_writable_target():
    def clear_none(x):
        x[2:1] = 0

    with pytest.raises(ValueError, match="read-only"):
        sf.kernel(clear_none)(np.frombuffer(bytes(32)))
