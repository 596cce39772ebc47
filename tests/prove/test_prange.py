"""Each row of the table of what happens to a `prange`."""

import warnings

import numpy as np
import pytest

import surefold as sf

N = 600
SHUFFLED = np.random.default_rng(1).permutation(N)
OFFSETS = np.array([0, 3, 3, 10, 200, N])


def warnings_of(function, *arguments):
    """Runs it compiled and in plain Python, compares the two, and gives the warnings."""
    ours, theirs = ([np.array(a) if isinstance(a, np.ndarray) else a for a in arguments] for _ in range(2))
    with warnings.catch_warnings(record=True) as caught, sf.options(workers=3, chunk_size=2):
        warnings.simplefilter("always")
        result = kernel_of(function)(*ours)
    np.testing.assert_equal((result, ours), (function(*theirs), theirs))
    assert all(warning.category is sf.SerialWarning for warning in caught)
    return [str(warning.message) for warning in caught]


def kernel_of(function, made={}):  # noqa: B006
    return made.setdefault(function, sf.kernel(function))


def red_black(u, colour):
    for i in sf.prange(1, u.shape[0] - 1):
        for j in range(1, u.shape[1] - 1):
            if (i + j) % 2 == colour:
                u[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]


def transposed(a):
    for i in sf.prange(len(a)):
        for j in range(i):
            a[i, j], a[j, i] = a[j, i], a[i, j]


def reversed_in_place(x):
    for i in sf.prange(len(x) // 2):
        x[i], x[len(x) - 1 - i] = x[len(x) - 1 - i], x[i]


def blocks(x, size):
    assert size > 0
    for block in sf.prange((len(x) + size - 1) // size):
        for i in range(block * size, min((block + 1) * size, len(x))):
            x[i] = block


def scratch(x):
    for i in sf.prange(len(x)):
        powers = np.ones(3, np.int64)
        for k in range(1, 3):
            powers[k] = powers[k - 1] * x[i]
        x[i] = powers[2]


def marked(label, seen):
    for i in sf.prange(len(label)):
        seen[label[i] % 7] = True


def nested(a, out):
    for i in sf.prange(len(a)):
        for j in sf.prange(a.shape[1]):
            if a[i, j] % 5 == 0:
                out[i] = j


def reshaped_rows(a):
    assert a.shape[1] == 20
    for i in sf.prange(len(a)):
        tile = a[i].reshape(4, 5)
        tile[0, 1] = tile[3, 2] + a[i, 7]


GRID = SHUFFLED[:400].reshape(20, 20)


@pytest.mark.parametrize(
    "case",
    [
        (red_black, GRID, 1),
        (transposed, GRID),
        (reversed_in_place, SHUFFLED),
        (blocks, SHUFFLED, 7),
        (scratch, SHUFFLED),
        (marked, SHUFFLED, np.zeros(9, bool)),
        (nested, GRID, SHUFFLED),
        (reshaped_rows, GRID),
    ],
    ids=lambda case: case[0].__name__,
)
def test_proved_loops_are_parallel_with_no_test(case):
    assert warnings_of(*case) == []
    report = kernel_of(case[0]).explain(*(np.array(a) if np.ndim(a) else a for a in case[1:]))
    assert report.loops[0].parallel
    assert next(o for o in report.obligations if o.kind == "race").verdict == "proved"


def strided(out, count, stride):
    for i in sf.prange(count):
        out[i * stride] = i


def pitched(out, rows, width, pitch):
    for i in sf.prange(rows):
        for j in range(width):
            out[i * pitch + j] = i


def shifted(x, count, shift):
    for i in sf.prange(count):
        x[i] = x[i + shift] + 1


def ragged(out, offsets):
    for row in sf.prange(len(offsets) - 1):
        for k in range(offsets[row], offsets[row + 1]):
            out[k] = out[k] * 2 + row


def ragged_slices(out, offsets):
    for row in sf.prange(len(offsets) - 1):
        out[offsets[row] : offsets[row + 1]] = row


def filled_rows(out, a, offsets):
    for i in sf.prange(len(a)):
        k = offsets[i]
        for j in range(a.shape[1]):
            if a[i, j] % 2:
                assert k < offsets[i + 1]
                out[k] = j
                k += 1


def permuted(out, where):
    for i in sf.prange(len(where)):
        out[where[i]] = i


def permuted_rows(out, where):
    for i in sf.prange(len(where)):
        for j in range(out.shape[1]):
            out[where[i], j] = i + j


def compacted(out, x, position):
    for i in sf.prange(len(x)):
        if x[i] > 299.5:
            out[position[i]] = i


def grouped(out, members, offsets):
    for group in sf.prange(len(offsets) - 1):
        for k in range(offsets[group], offsets[group + 1]):
            out[members[k]] = group


def coloured(u, cells):
    for i in sf.prange(len(cells)):
        u[cells[i]] = u[cells[i] - 1] + u[cells[i] + 1]


def relaxed(d):
    for k in range(len(d)):
        for i in sf.prange(len(d)):
            for j in range(len(d)):
                d[i, j] = min(d[i, j], d[i, k] + d[k, j])


def relaxed_by_branch(d):
    for k in range(len(d)):
        for i in sf.prange(len(d)):
            for j in range(len(d)):
                if d[i, k] + d[k, j] < d[i, j]:
                    d[i, j] = d[i, k] + d[k, j]


ODD = np.concatenate([[0], np.cumsum((GRID % 2).sum(axis=1))])
KEPT = np.cumsum(SHUFFLED > 299.5) - 1


@pytest.mark.parametrize(
    ("function", "apart", "colliding"),
    [
        (strided, [(SHUFFLED, 100, 3), (SHUFFLED, 100, -2), (SHUFFLED, 1, 0)], (SHUFFLED, 100, 0)),
        (pitched, [(SHUFFLED, 30, 7, 7), (SHUFFLED, 30, 0, 0)], (SHUFFLED, 30, 8, 7)),
        (shifted, [(SHUFFLED, 300, 0), (SHUFFLED, 300, 300)], (SHUFFLED, 300, 299)),
        (
            ragged,
            [(SHUFFLED, OFFSETS), (SHUFFLED, np.array([-5, 0, 9]))],
            (SHUFFLED, np.array([0, 9, 4, 12])),
        ),
        (ragged_slices, [(SHUFFLED, OFFSETS)], (SHUFFLED, np.array([0, -1, 4, 12]))),
        (permuted, [(SHUFFLED, SHUFFLED), (SHUFFLED, SHUFFLED - 300)], (SHUFFLED, np.array([N - 1, 5, -1]))),
        (
            filled_rows,
            [(SHUFFLED, GRID, ODD)],
            (SHUFFLED, GRID[:3] * np.array([[1], [0], [1]]), np.array([0, 30, 0, 30])),
        ),
        (permuted_rows, [(GRID, np.array([4, 19, 0]))], (GRID, np.array([4, 19, 4]))),
        (compacted, [(SHUFFLED, SHUFFLED * 1.0, KEPT)], (SHUFFLED, SHUFFLED * 1.0, KEPT // 2)),
        (grouped, [(SHUFFLED, SHUFFLED, OFFSETS)], (SHUFFLED, SHUFFLED // 2, OFFSETS)),
        (coloured, [(SHUFFLED, np.arange(1, N - 1, 2))], (SHUFFLED, np.arange(1, N - 1))),
        (relaxed, [(GRID * 1.0,)], (GRID[:6, :6] - 400.0,)),
        (relaxed_by_branch, [(GRID,)], (GRID[:6, :6] - 400,)),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_test_at_call_time_decides(function, apart, colliding):
    for arguments in apart:
        assert warnings_of(function, *arguments) == []
    (warning,) = warnings_of(function, *colliding)
    assert "prange on line" in warning and "assert" in warning


def test_a_test_at_call_time_never_raises_first():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(IndexError, match=r"out\[1000000000000\]"):
            kernel_of(permuted)(SHUFFLED.copy(), np.array([1, 10**12, 2]))
        with pytest.raises(IndexError):
            kernel_of(ragged)(SHUFFLED.copy(), np.array([0, 5, 2**63 - 1]))


def running(x):
    for i in sf.prange(1, len(x)):
        x[i] = x[i - 1] + 1


def last_wins(x):
    for i in sf.prange(len(x)):
        x[0] = i


def halves(x):
    for i in sf.prange(len(x)):
        x[i // 2] = i


def far(x):
    for i in sf.prange(len(x) - 5000):
        x[i + 5000] = x[i]


def normalised(x):
    for i in sf.prange(len(x)):
        if i > 0:
            x[i] = x[i] - x[i - 1]


def shared_scratch(x):
    row = np.zeros(4, np.int64)
    for i in sf.prange(len(x)):
        for j in range(4):
            row[j] = x[i] + j
        x[i] = row[3]


def one_too_wide(x):
    width = x[0]
    for i in sf.prange(len(x) // 10):
        for j in range(width + 1):
            x[i * width + j] = i


def along_flat_rows(x):
    width = x[0]
    for i in sf.prange(1, width):
        for j in range(len(x) // width):
            x[j * width + i] += x[j * width + i - 1]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (running, r"(?s)iteration 1 writes x\[1\], which iteration 2 reads.*sf\.cumsum"),
        (last_wins, r"iteration 0 writes x\[0\], which iteration 1 also writes"),
        (halves, r"iteration 0 writes x\[0\], which iteration 1 also writes"),
        (far, r"iteration (\d+) writes x\[(\d+)\], which iteration \2 reads"),
        (normalised, r"iteration 1 writes x\[1\], which iteration 2 reads"),
        (shared_scratch, r"race on row"),
        (one_too_wide, r"iteration \d writes x\[\d\], which iteration \d also writes"),
        (along_flat_rows, "race on x"),  # Whether the solver finds an example depends on its version.
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_certain_collision_is_an_error_before_anything_runs(function, message):
    x = SHUFFLED.copy()
    with pytest.raises(sf.RaceError, match=message):
        kernel_of(function)(x)
    np.testing.assert_array_equal(x, SHUFFLED)


def searching(x):
    for i in sf.prange(len(x)):
        if x[i] == 7:
            break
        x[i] = 0


def filtering(x):
    out, k = np.zeros_like(x), 0
    for i in sf.prange(len(x)):
        if x[i] % 2:
            out[k] = x[i]
            k += 1
    return out


def chasing(x):
    for _ in range(3):
        for i in sf.prange(len(x)):
            x[i] = x[x[i]]


def reshaped_windows(x):
    for i in sf.prange(len(x) - 6):
        tile = x[i : i + 6].reshape(2, 3)
        tile[1, 1] = tile[0, 0]


def numbering(x):
    counts = np.zeros(4, np.int64)
    for i in sf.prange(len(x)):
        bucket = x[i] % 4
        counts[bucket] += 1
        x[i] = counts[bucket]


@pytest.mark.parametrize(
    ("function", "advice"),
    [
        (searching, "sf.argmax"),
        (filtering, "sf.filter"),
        (chasing, "copy of x"),
        (numbering, "counts"),
        (reshaped_windows, "reshaped"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_anything_else_runs_in_order_with_one_warning(function, advice):
    (warning,) = warnings_of(function, SHUFFLED)
    assert advice in warning


def test_prints_come_out_in_order(capfd):
    def counting(n):
        for i in sf.prange(n):
            print(i)

    assert "prints" in warnings_of(counting, 50)[0]
    assert capfd.readouterr().out.split() == [str(i) for i in range(50)] * 2


@sf.kernel
def smooth(x, out):
    assert len(out) == len(x)
    for i in sf.prange(1, len(x) - 1):
        out[i] = x[i - 1] + x[i] + x[i + 1]


def test_one_array_passed_twice_is_analysed_as_one():
    x = SHUFFLED.copy()
    with pytest.raises(
        sf.RaceError, match=r"(?s)1 writes x\[1\], which iteration 2 reads.*x and out are the same"
    ):
        smooth(x, x[:])


@pytest.mark.parametrize(
    "views",
    [lambda x: (x[:-1], x[1:]), lambda x: (x + 1, np.lib.stride_tricks.as_strided(x, strides=(0,)))],
    ids=["another", "itself"],
)
def test_other_overlaps_run_in_order(views):
    ours, theirs = SHUFFLED % 2 * 1.0, SHUFFLED % 2 * 1.0
    with pytest.warns(sf.SerialWarning, match="overlap"), sf.options(workers=3, chunk_size=2):
        smooth(*views(ours))
    smooth.py_func(*views(theirs))
    np.testing.assert_array_equal(ours, theirs)


def test_ragged_rows_that_are_indexed_by_their_own_data():
    def sorted_rows(offsets, x):
        for i in sf.prange(len(offsets) - 1):
            row = x[offsets[i] : offsets[i + 1]]
            row[:] = row[np.argsort(row)]

    assert not warnings_of(sorted_rows, OFFSETS, SHUFFLED)
    assert warnings_of(sorted_rows, np.array([0, 300, 100, N]), SHUFFLED)


def least_positive(x):
    least = x[0]
    for i in sf.prange(len(x)):
        if 0 < x[i] < least:
            least = x[i]
    return least


def greatest_in_range(x):
    greatest = x[1]
    for i in sf.prange(len(x)):
        if x[i] >= greatest and x[i] < 40 and x[i] != 39:
            greatest = x[i]
    return greatest


@pytest.mark.parametrize("function", [least_positive, greatest_in_range])
@pytest.mark.parametrize("dtype", [np.int16, np.int64, np.float32, np.float64])
def test_an_extreme_among_other_tests_is_parallel(function, dtype):
    x = np.concatenate([[500, -500], SHUFFLED - 50]).astype(dtype)
    if x.dtype.kind == "f":
        x[5::7] = np.nan
    assert warnings_of(function, x) == []
    assert kernel_of(function).explain(x).loops[0].parallel
