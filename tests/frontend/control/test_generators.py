import itertools
import random
import threading
import types

import numpy as np
import pytest
from frontend.agreement import agree, same

import surefold as sf

X = np.array([3, 1, 4, 1, 5, 9, 2, 6])


def fibonacci():
    a, b = 0, 1
    while True:
        yield a
        a, b = b, a + b


def runs(x):
    """Views of the stretches in which it rises."""
    start = 0
    for i in range(1, len(x)):
        if x[i] < x[i - 1]:
            yield x[start:i]
            start = i
    yield x[start:]
    return start


def first_few(items, count):
    for _ in range(count):
        yield next(items)


def in_order(x, node):
    if node < len(x):
        yield from in_order(x, 2 * node + 1)
        yield x[node]
        for value in in_order(x, 2 * node + 2):  # noqa: UP028
            yield value


def windows(x):
    window = np.zeros(2)
    for value in x:
        window = np.append(window[1:], value)
        yield window


def looped(x):
    longest, count = x[:0], 0
    for run in runs(x):
        if len(run) == 1:
            continue
        run[0] = count = count + 1
        longest = run if len(run) > len(longest) else longest
    else:
        count += 100
    return longest, count


def stopped(limit):
    total = 0
    for value in fibonacci():
        if value > limit:
            break
        total += value
    return total, value


def delegated(x):
    def both():
        last = yield from runs(x)
        yield x[:last]

    return sum(len(run) for run in both()), max(run.sum() for run in runs(x))


def stepped(x):
    items = fibonacci()
    first, second = next(items), next(items)
    total = sum(k * a * b for k, (a, b) in enumerate(zip(x, items, strict=False), 1))
    pairs = [a - b for a, b in itertools.islice(zip(items, items, strict=False), 2)]
    return first, second, total, np.array(pairs), sum(first_few(items, 3))


def kept(x):
    items = windows(x)
    first, second = next(items), next(items)
    return first, second, sum(a @ b for a, b in zip(items, windows(x[::-1]), strict=False))


def walked(x):
    code = 0
    for value in in_order(x, 0):
        code = 10 * code + value
    return code, np.array(list(in_order(x, 1))), any(value > 8 for value in in_order(x, 0))


def failing(x):
    def picked():
        for k in range(20):
            yield x[k]

    total = 0
    try:
        for value in picked():
            total += value
    except IndexError:
        total = -total
    items = picked()
    try:
        while True:
            total += 2 * next(items)
    except IndexError:
        return total, next(items, -1)


def composed(x):
    low, high = filter(lambda value: value > 5, x)
    odd = filter(lambda value: value % 2, itertools.chain(x, fibonacci()))
    return low, high, sum(itertools.takewhile(lambda value: value < 50, odd))


@pytest.mark.parametrize("function", [looped, delegated, stepped, kept, walked, failing, composed])
def test_generators_mean_what_python_means(function):
    agree(function, X)


@pytest.mark.parametrize("device", ["cpu", "python", "emulator"])
def test_a_loop_may_leave_an_endless_generator(device):
    assert sf.kernel(stopped, device=device)(100) == stopped(100)


def test_running_out_inside_a_generator_is_an_error():
    with pytest.raises(RuntimeError, match="StopIteration"):
        sf.kernel(lambda x: sum(first_few(iter(x), 9)))(X)


def tidy(x):
    try:
        yield x[0]
    finally:
        x[0] = 0


def subsets(n):
    if n == 0:
        yield 0
    else:
        for rest in subsets(n - 1):
            yield 2 * rest
            yield 2 * rest + 1


def late(x):
    def scaled():
        for value in x:
            yield value * gain

    gain, items = 1, scaled()
    first = next(items)
    gain = 2
    return first + next(items)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: next(tidy(x)), "must run to its end"),
        (lambda x: sum(subsets(len(x))), "loops over itself"),
        (lambda x: sum(k for k, _ in enumerate(in_order(x, 0))), "one item at a time"),
        (late, "gain"),
    ],
)
def test_what_cannot_be_modelled_is_refused(function, words):
    with pytest.raises(sf.CompileError, match=words):
        sf.kernel(function)(X.copy())


def summaries(x):
    for i in range(len(x)):
        yield i, np.float32(x[0]), x[: i + 1] * 2, None if i else 1j
    return x[0]


@pytest.mark.parametrize("device", ["cpu", "python"])
def test_python_takes_items_in_step_with_its_own_writes(device):
    def taken(generator):
        x, items = X[:3].copy(), []
        with pytest.raises(StopIteration) as end:
            items.append(next(stream := generator(x)))
            while True:
                x[0] += 1
                items.append(next(stream))
        return tuple(items), end.value.value

    same(taken(sf.kernel(summaries, device=device)), taken(summaries))


def test_python_may_leave_an_endless_generator_and_gets_its_errors():
    kernel, before = sf.kernel(fibonacci), set(threading.enumerate())
    assert list(itertools.islice(kernel(), 7)) == [0, 1, 1, 2, 3, 5, 8]
    with pytest.raises(OverflowError):
        list(kernel())
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
        assert not thread.is_alive()


def test_python_is_not_given_a_copy_for_a_view():
    with pytest.raises(sf.CompileError, match="x.copy"):
        next(sf.kernel(runs)(X))


def test_a_sum_over_a_generator_that_never_ends_normally_raises():
    def taken(items):
        while True:
            yield next(items)

    with pytest.raises(RuntimeError, match="StopIteration"):
        sf.kernel(lambda x: sum(taken(iter(x))))(X)


def own_draws(rng):
    while True:
        yield rng.normal()


def shared_draws(rng):
    while True:
        yield random.random() + np.random.rand()


@pytest.mark.parametrize("function", [own_draws, shared_draws])
def test_python_draws_between_the_items_of_a_generator_that_draws(function):
    def drawn(version):
        rng = np.random.default_rng(1)
        random.seed(1)
        np.random.seed(1)
        items = version(rng)
        return [(next(items), rng.random(), random.random(), np.random.rand()) for _ in range(3)]

    kernel = sf.kernel(function)
    assert drawn(kernel) == drawn(kernel) == drawn(function)


def test_a_generator_does_not_go_on_with_an_attribute_that_has_changed():
    def ticks(settings):
        while settings.is_running:
            yield 1

    kernel = sf.kernel(ticks)
    for _ in range(2):  # The second call finds its code ready.
        settings = types.SimpleNamespace(is_running=True)
        items = kernel(settings)
        assert [next(items), next(items)] == [1, 1]
        settings.is_running = False
        with pytest.raises(RuntimeError, match="is_running"):
            next(items)
