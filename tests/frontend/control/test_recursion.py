import signal
import threading

import numpy as np
import pytest
from frontend.agreement import agree

import surefold as sf
from surefold.support.abi import MAX_DEPTH


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def root_of(parent, i):
    if parent[i] != i:
        parent[i] = root_of(parent, parent[i])
    return parent[i]


def female(n):
    return 1 if n == 0 else n - male(female(n - 1))


def male(n):
    return 0 if n == 0 else n - female(male(n - 1))


def bezout(a, b):
    if b == 0:
        return a, 1, 0
    divisor, x, y = bezout(b, a % b)
    return divisor, y, x - a // b * y


def position(x, wanted, low, high):
    if low >= high:
        return None
    middle = (low + high) // 2
    if x[middle] == wanted:
        return middle
    return position(x, wanted, *((low, middle) if wanted < x[middle] else (middle + 1, high)))


def lattice_paths(n):
    count = 0

    def walk(i, j):
        nonlocal count
        if i == n or j == n:
            count += 1
        else:
            walk(i + 1, j)
            walk(i, j + 1)

    walk(0, 0)
    return count


def shared_scratch(given, depth):
    """Each call's array must outlive the calls that it makes, and the result may be any of them."""
    own = np.full(3, depth)
    if depth == 0:
        return given
    found = shared_scratch(own, depth - 1)
    found[0] += 10
    given[1] += own[0]
    return found


def halved(x, steps):
    return x if steps == 0 else halved(x / 2, steps - 1)


def flattened(items):
    return items[0] + flattened(items[1:]) if items else 0


@pytest.mark.parametrize(
    "call",
    [
        (root_of, np.array([0, 0, 1, 2], np.int32), 3),
        (female, 20),
        (bezout, 240, 46),
        (position, np.arange(9), 14, 0, 9),
        (lattice_paths, 6),
        (shared_scratch, np.zeros(3, np.int64), 4),
        (halved, 12, 3),
        (flattened, (1, 2.5, np.float32(3))),
    ],
    ids=lambda call: call[0].__name__,
)
def test_recursion_means_what_python_means(call):
    agree(*call)


def depth_of(n):
    return 1 if n == 1 else 1 + depth_of(n - 1)


def test_depth_is_limited_whatever_the_threads_stack():
    kernel, found = sf.kernel(depth_of), []
    with pytest.raises(RecursionError, match="100,000"):
        kernel(-1)
    usual = threading.stack_size(128 * 1024)
    try:
        thread = threading.Thread(target=lambda: found.append(kernel(MAX_DEPTH)))
        thread.start()
    finally:
        threading.stack_size(usual)
    thread.join()
    assert found == [MAX_DEPTH]


def test_the_python_device_goes_past_pythons_limit():
    assert sf.kernel(depth_of, device="python")(5000) == 5000


def test_each_iteration_of_a_prange_has_a_stack():
    @sf.kernel
    def depths(n):
        out = np.zeros(n, np.int64)
        for i in sf.prange(n):
            out[i] = depth_of(1000 * i + 1)
        return out

    with sf.options(workers=3, chunk_size=2):
        assert depths(20).tolist() == list(range(1, 20_000, 1000))
    assert any(loop.parallel for loop in depths.explain(20).loops)


def mark(out, i, steps):
    out[i] = steps
    if steps:
        mark(out, i + 1, steps - 1)


def test_a_race_in_a_deeper_call_is_seen():
    def marks(n):
        out = np.zeros(n + 3, np.int64)
        for i in sf.prange(n):
            mark(out, i, 3)
        return out

    with sf.options(workers=3, chunk_size=2), pytest.warns(sf.SerialWarning):
        agree(marks, 50)


def test_a_signal_stops_it():
    kernel = sf.kernel(fibonacci)
    kernel(2)
    timer = threading.Timer(0.05, signal.raise_signal, (signal.SIGINT,))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        kernel(90)
    timer.join()


def test_strict_wants_a_measure_that_falls():
    def divisor(a, b):
        sf.decreases(b)
        return a if b <= 0 else divisor(b, a % b)

    def collatz(n):
        sf.decreases(n)
        return 0 if n <= 1 else 1 + collatz(3 * n + 1 if n % 2 else n // 2)

    assert sf.kernel(divisor, strict=True)(12, 18) == 6
    with pytest.raises(sf.ProofError, match="ends"):
        sf.kernel(collatz, strict=True)(6)


def test_types_that_never_repeat_are_refused():
    def grown(items, n):
        return len(items) if n == 0 else grown((*items, n), n - 1)

    with pytest.raises(sf.CompileError, match="a new type each time"):
        sf.kernel(grown)((), 3)


def test_a_gpu_refuses_it():
    with pytest.raises(sf.CompileError, match="a GPU cannot run a recursive function"):
        sf.kernel(fibonacci, device="emulator")(3)


def quicksort(a, low, high):
    if low < high:
        pivot, i = a[high], low - 1
        for j in range(low, high):
            if a[j] <= pivot:
                i += 1
                a[i], a[j] = a[j], a[i]
        a[i + 1], a[high] = a[high], a[i + 1]
        quicksort(a, low, i)
        quicksort(a, i + 2, high)


def test_a_partition_that_runs_without_branches_keeps_its_checks():
    x = np.random.default_rng(0).integers(0, 50, 200)
    agree(quicksort, x, 0, 199)
    agree(quicksort, x, -200, -1)
    with pytest.raises(IndexError):
        sf.kernel(quicksort)(x, -201, -1)


def test_an_exception_unwinds_a_recursion_inside_a_mutual_one():
    def outer(depth, x):
        if depth <= 0:
            return 1
        try:
            found = inner(depth - 1, x[1:])
        except IndexError:
            found = 7
        return found + outer(depth - 2, x) + len(x)

    def inner(depth, x):
        if depth <= 0:
            return int(x[1])
        return inner(depth - 1, x) + 3 * outer(depth - 1, x[::-1]) + int(x[0])

    kernel = sf.kernel(outer)
    for depth in range(8):
        assert kernel(depth, np.arange(4)) == outer(depth, np.arange(4))


def test_a_generator_inside_a_mutual_recursion_must_run_out():
    def items(depth, total):
        if depth > 0:
            yield from items(depth - 1, total)
            yield total(depth - 1)
        yield 2

    def early(depth):
        for item in items(depth, early):
            if item > 2:
                return item + depth
        return 3

    def cured(depth):
        for item in list(items(depth, cured)):
            if item > 2:
                return item + depth
        return 3

    with pytest.raises(sf.CompileError, match="left early"):
        sf.kernel(early)(4)
    assert sf.kernel(cured)(4) == cured(4)
