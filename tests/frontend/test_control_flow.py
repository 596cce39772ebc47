import collections
import functools
import operator
import types

import numpy as np
import pytest
from frontend.agreement import agree

import surefold as sf

X = np.array([5, -3, 8, 0, 7, -3, 2, 9, 4])
F = np.array([0.5, -1.25, 3.0, 2.5, -0.75], np.float32)
Point = collections.namedtuple("Point", "x y weight", defaults=[1.5])


def search(x, wanted):
    for i, v in enumerate(x):
        if v < 0:
            continue
        if v == wanted:
            break
    else:
        return -1
    return i


def collatz(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
        if steps > 50:
            break
    else:
        steps = -steps
    return steps, n


def nested_exits(n):
    total = 0
    for i in range(n):
        for j in range(i, 0, -2):
            if (i + j) % 5 == 0:
                break
            if i * j > 60:
                return total, i, j
            total += j
        else:
            if i % 3 == 0:
                continue
            total += 100
        total += 1
    return total, -1, -1


def ranges(start, stop, step):
    total = count = 0
    for v in range(start, stop, step):
        total = total * 3 + v
    for v in reversed(range(start, stop, step)):
        count = count * 3 + v
    return total, count, len(range(start, stop, step))


def iterators(x, f):
    total = 0.0
    for k, (a, b, c) in enumerate(zip(x, reversed(f), (1, 2, 3, 4), strict=False), start=3):
        total += float(k * a * b * c)
    for i, j in np.ndindex(2, 3):
        total += i * 10 + j
    return total


def tuples(x, k):
    first, *middle, last = (x[0], x[1], x[2], x[3])
    both = (first, last) + (1, 2) * 2
    a, b = x[:2]
    a, b = b, a + b
    return (
        both[k],
        both[1:4],
        (*both[::-2], a, b),
        len(middle),
        8 in both,
        (a, b) < (a, 100),
        tuple(v * v for v in both),
    )


def optional(x, limit):
    best = None
    for v in x:
        if v > limit and (best is None or v < best):
            best = v
    return best


def first_above(x, limit):
    for v in x:
        if v > limit:
            return v
    return None


def uses_optional(x, limit):
    found = first_above(x, limit)
    return -1 if found is None else found + 1


def logic(a, b):
    return a and b, a or b, not a, 0 <= a < b <= 10, (c := a - b) > 0 and c % 2 == 0


def generators(x, f):
    return (
        sum(v * v for v in x if v > 0),
        sum(v for v in f),
        sum(i * j for i in range(4) for j in range(i) if j != 1),
        max(abs(v - 4) for v in x),
        min((v for v in x if v > 100), default=-7),
        max(range(len(x)), key=lambda i: x[i]),
        any(v == 7 for v in x),
        all(v > -3 for v in x),
        (max(x), min(f), sum(x), sum(x.shape), max(1, x[0], 3)),
    )


def scale(v, by=2, *more, shift=0):
    return v * by + shift + sum(more)


def calls(x, fn, dtype, flag=None):
    def shifted(v, k=x[1]):
        return fn(v, k) + offset

    offset = 10
    total = dtype(0)
    for v in x:
        total += shifted(v) + scale(v, shift=1) + scale(v, 3, 4, 5)
        offset += 1
    return total if flag is None else -total


def named(p):
    q = Point(p.y, y=p.x)
    for _ in range(3):
        q = q._replace(x=q.x + q.weight)
    return q


def swaps(u, steps):
    v = np.zeros_like(u)
    for _ in range(steps):
        v[1:-1] = u[:-2] + u[2:]
        u, v = v, u
    return u


def shrinks(x):
    while len(x) > 1:
        x = x[: len(x) // 2] + x[len(x) - len(x) // 2 :]
    return x


def slides_over_itself(x, steps):
    source = x.copy()
    for _ in range(steps):
        x[1:] = source[:-1]
        source = x


def chooses(a, b, flag):
    picked = a[::2] if flag else b
    picked[0] = 100
    if flag > 1:
        return picked
    return (a, b)[flag], picked.sum()


def accumulates(x):
    previous = None
    for i in range(3):
        current = x * i
        if previous is not None:
            current = current + previous
        previous = current
    return previous


def grows(x):
    found, count = np.empty(2, x.dtype), 0
    for v in x:
        if count == len(found):
            larger = np.empty(2 * count, x.dtype)
            larger[:count] = found
            found = larger
        found[count] = v
        count += 1
    return found[:count]


def closes_over_the_index(x):
    out = np.empty(len(x))
    for i in sf.prange(len(x)):

        def shifted(by, **keywords):
            return scale(x[i] + by, **keywords)  # noqa: B023

        out[i] = shifted(1) + shifted(2, shift=i)
    return out


@pytest.mark.filterwarnings("error::surefold.SerialWarning")
@pytest.mark.parametrize(
    ("function", "calls"),
    [
        (search, [(X, 7), (X, -3)]),
        (collatz, [(6,), (27,), (1,)]),
        (nested_exits, [(7,), (30,), (0,)]),
        (ranges, [(0, 10, 3), (10, -4, -5), (3, 3, 1), (5, 0, 2), (-7, 2, 1)]),
        (iterators, [(X, F)]),
        (tuples, [(X, 1), (X, -2)]),
        (optional, [(X, 4), (X, 100)]),
        (uses_optional, [(X, 6), (X, 100)]),
        (logic, [(0, 5), (3, 0), (3, 7), (9, 3)]),
        (generators, [(X, F)]),
        (calls, [(X, operator.add, np.float64), (X, max, np.int64, 1), (X, lambda a, b: a * b, int)]),
        (named, [(Point(1.0, 2.0),)]),
        (swaps, [(X, 0), (X, 3), (X, 4)]),
        (accumulates, [(X,)]),
        (grows, [(X,)]),
        (closes_over_the_index, [(X,)]),
        (shrinks, [(X,)]),
        (slides_over_itself, [(X, 3)]),
        (chooses, [(X, X + 1, 0), (X, X + 1, 1), (X, X + 1, 2)]),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_agrees_with_python(function, calls):
    for args in calls:
        agree(function, *args)


def test_a_python_number_updated_in_a_loop_holds_float64():
    @sf.kernel
    def totals(x):
        wide, narrow = 0, np.float32(0)
        for v in x:
            wide += v
            narrow += v
        return wide, narrow, 2.0 * x[0], x[0] if x[0] > 0 else 0.0

    x = np.full(1000, 0.1, np.float32)
    found = totals(x)
    assert [type(v) for v in found] == [np.float64, np.float32, np.float32, np.float32]
    assert found[:2] == (np.cumsum(x, dtype=np.float64)[-1], np.cumsum(x)[-1])


def test_an_integer_that_shares_a_variable_with_a_float_converts_exactly():
    @sf.kernel
    def either(n, flag):
        return n if flag else 0.5

    assert either(2**60, True) == 2**60
    assert either(2**60 + 1, False) == 0.5
    with pytest.raises(OverflowError, match=str(2**60 + 1)):
        either(2**60 + 1, True)


def test_a_variable_that_may_have_no_value_is_checked():
    @sf.kernel
    def last(x):
        for v in x:
            found = v
        return found

    assert last(X) == 4
    with pytest.raises(UnboundLocalError, match="found"):
        last(X[:0])


def test_using_none_as_a_number_raises():
    kernel = sf.kernel(lambda x, limit: first_above(x, limit) + 1)
    assert kernel(X, 8) == 10
    with pytest.raises(TypeError, match="None"):
        kernel(X, 9)


def test_deep_nests_that_widen_their_types_compile_quickly(module_from):
    depth = 14
    lines = ["def nest(x):"]
    for level in range(depth):
        lines += [" " * (level + 1) + text for text in (f"s{level} = 0", f"for i{level} in range(len(x)):")]
    lines.append(" " * (depth + 1) + f"s{depth - 1} += x[0]")
    lines += [" " * (level + 1) + f"s{level - 1} += s{level}" for level in range(depth - 1, 0, -1)]
    agree(module_from("\n".join([*lines, " return s0"])).nest, np.array([0.5]))


def test_objects_modules_and_partials_are_read_at_each_call():
    class Model:
        def apply(self, v):
            return v * self.rate

    model, settings = Model(), types.SimpleNamespace()
    add_three = functools.partial(operator.add, 3)
    kernel = sf.kernel(lambda v: add_three(model.apply(v)) + settings.shift)
    for model.rate, settings.shift in ((2, 10), (5, 20)):  # noqa: B020
        assert kernel(7) == 7 * model.rate + 3 + settings.shift


def test_print_and_messages(capsys):
    @sf.kernel
    def talk(x):
        for i in range(2):
            print("{x}", i, x[i] / 4, x.shape, f"{x[i] / 3:.2f}", x[i] > 0, sep="|", end=";")
        if x[0] > 0:
            raise KeyError(f"{x[0]} of {{{x.dtype}}}")

    with pytest.raises(KeyError) as caught:
        talk(X)
    assert caught.value.args == ("5 of {int64}",)
    assert capsys.readouterr().out == "{x}|0|1.25|(9,)|1.67|True;{x}|1|-0.75|(9,)|-1.00|False;"


def test_an_asserts_message_is_computed_only_when_it_fails():
    @sf.kernel
    def guarded(x, k):
        assert k >= len(x) or x[k] > 0, f"x[{k}] is {x[k]}"
        assert k < 100 and k != 50

    guarded(X, 20)
    with pytest.raises(AssertionError, match=r"x\[1\] is -3"):
        guarded(X, 1)
    with pytest.raises(AssertionError, match="k = 50"):
        guarded(X, 50)
