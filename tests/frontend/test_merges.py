"""Variables whose type, or whose having a value at all, depends on the path taken."""

import copy

import numpy as np
import pytest
from frontend.agreement import same

import surefold as sf
from surefold.support.compiler_options import using

M = np.arange(12.0).reshape(4, 3)
V = np.arange(6.0)


@pytest.fixture(autouse=True)
def _quick_compiles():
    with using(optimise=False):
        yield


def first_set_in_the_loop(n):
    for i in range(n):
        z = 1.0 if i == 0 else z / 2  # noqa: F821
        if i == 0:
            last = (i, z)
            continue
        last = (last[0] + i, last[1] + z)
    return z, last


def none_until_the_second_step(x):
    before, total = None, 0.0
    for i in range(len(x)):
        for _ in range(2):
            if i:
                total += x[i] - before
        before = x[i]
    return total, before


def chosen_ranges(g):
    steps = range(g) if g > 0 else range(9, -g, g - 1)
    part = slice(g, None) if g > 1 else slice(None, None, -2)
    later = None
    if g:
        later = range(1, 20, g)
    return sum(steps), len(steps), steps.step, V[part], -1 if later is None else sum(later)


def optional_bounds(k):
    a, b, c = (k if k % 2 else None), (-k if k else None), (k - 3 if k != 3 else None)
    return V[a:b], V[a:b:c], V[:a:c], V[slice(b, a)]


def none_where_it_has_a_meaning(k):
    v = k * 1.5 if k else None
    return v == 3, v != 3, v in (None, 1.5), bool(v), isinstance(v, float), np.clip(V, v, 4.0), v


def none_as_a_number(k):
    v = None if k else 2.0
    return abs(v) if k < 2 else v.real if k == 2 else v < 3


def none_in_a_message(k):
    v = k if k else None
    raise ValueError(f"got {v}")


def total_of_rows(m):
    total = 0
    for row in m:
        total += row
    return total


def uses_a_total(m, n):
    total = total_of_rows(m)
    out = np.zeros(3)
    for i in range(n):
        out[i] = total[i]
    return out, np.sum(total_of_rows(m) * 2.0), sum(row for row in m)


def method_of_a_total(m):
    return total_of_rows(m).max()


def relaxed(state, steps):
    for _ in range(steps):
        state = state + 0.5 * (V - state)
    return state


def lagged(v, lags):
    block = v[lags:]
    for lag in range(1, lags + 1):
        block = np.vstack((block, v[lags - lag : len(v) - lag]))
    return block, block.ndim


def writes_through_a_choice(x, k):
    y = x if k else x.astype(np.float32)
    y[0] = 7
    y += 1
    a, *rest = (1, 2) if k else (3, 4, 5)
    return y, a, len(rest)


def chosen_functions_and_strings(k):
    f = np.sum if k == 0 else np.max if k == 1 else lambda x: x[1]
    mode = "low" if k < 2 else "high"
    return f(V), mode == "low"


def counts_with_nonlocal(x):
    count, best, kept = 0, None, np.zeros(1)

    def see(v):
        nonlocal count, best, kept
        if v < 2:
            return False
        count += 1
        if best is None or v > best:
            best, kept = v, np.full(count, v)
        return True

    def twice(v):
        return see(v) and see(v + 1)

    passed = sum(twice(v) for v in x)
    while count % 5:
        see(2.0)
    return count, best, kept, passed


def closures_keep_their_own_variables(n):
    def counter(step):
        def advance():
            nonlocal step
            step *= 2
            return step

        return advance

    a, b = counter(1), counter(3)
    for i in range(n):
        a() if i % 3 else b()
    return a(), b()


def generators_inside_iterators(x):
    total = 0.0
    for i, (a, b) in enumerate(zip((v * 2 for v in x), (k + 1 for k in range(4)), strict=False)):
        total += i * a + b
    return total


def chosen_iterators(k):
    order = range(6) if k > 1 else reversed(range(6))
    if k == 0:
        pairs = zip(V, V[1:], strict=False)
    elif k == 1:
        pairs = enumerate(V)
    else:
        pairs = ((v, k) for v in V)
    total = sum(a * b for a, b in pairs)
    for i in order:
        total = 2 * total + V[i]
    for i in reversed(range(k)) if k % 2 else range(k):
        total = 2 * total + i
    return total


def loses_axes(y):
    while y.size > 1:
        y = y.sum(axis=0)
    return y


CALLS = {
    chosen_iterators: [(k,) for k in range(4)],
    loses_axes: [(M,), (M[:1, :1],)],
    first_set_in_the_loop: [(0,), (1,), (4,)],
    none_until_the_second_step: [(V,), (V[:0],)],
    chosen_ranges: [(3,), (0,), (-2,), (1,)],
    optional_bounds: [(k,) for k in range(-2, 8)],
    none_where_it_has_a_meaning: [(0,), (1,), (2,)],
    none_as_a_number: [(0,), (1,), (2,), (3,)],
    total_of_rows: [(M,), (M[:0],)],
    uses_a_total: [(M, 3), (M[:0], 0), (M[:0], 1)],
    method_of_a_total: [(M,), (M[:0],)],
    relaxed: [(np.ones(6, np.float32), n) for n in (0, 1, 3)],
    lagged: [(V, n) for n in (0, 1, 3)],
    writes_through_a_choice: [(V, 0), (V, 1)],
    chosen_functions_and_strings: [(0,), (1,), (2,)],
    counts_with_nonlocal: [(V,), (V[:2],)],
    closures_keep_their_own_variables: [(0,), (7,)],
    generators_inside_iterators: [(V,), (V[:2],)],
}


@pytest.mark.parametrize("device", ["cpu", "python"])
@pytest.mark.parametrize("function", CALLS, ids=lambda function: function.__name__)
def test_each_path_gives_what_python_gives(function, device):
    kernel = sf.kernel(function, device=device)
    for args in CALLS[function]:
        ours, theirs = copy.deepcopy(args), copy.deepcopy(args)
        try:
            expected = function(*theirs)
        except (TypeError, AttributeError, UnboundLocalError) as error:
            with pytest.raises(type(error)):
                kernel(*ours)
        else:
            same((kernel(*ours), ours), (expected, theirs))


def test_a_message_shows_none():
    for k, shown in enumerate(("None", "1")):
        with pytest.raises(ValueError, match=f"got {shown}"):
            sf.kernel(none_in_a_message)(k)


def test_what_fails_on_every_path_is_refused_before_the_call():
    def never_set(n):
        for _ in range(n):
            z = z + 1  # noqa: F821, F841

    def wrong_in_both_cases(n):
        y = V if n else M
        return y[0, 0, 0] if n > 5 else 0.0

    def gains_axes_for_ever(n):
        y = V
        for _ in range(n):
            y = y[None]
        return y

    for function, words in (
        (never_set, "before it has a value"),
        (wrong_in_both_cases, "too many indices"),
        (gains_axes_for_ever, "on one path"),
    ):
        with pytest.raises(sf.CompileError, match=words):
            sf.kernel(function)(0)


def test_pythons_numbers_lack_the_attributes_of_arrays():
    for function in (lambda v: v.copy(), lambda v: v.shape, lambda v: v.dtype.itemsize):
        sf.kernel(function)(np.float64(3))
        with pytest.raises(AttributeError, match="Python's int has no attribute"):
            sf.kernel(function)(3)


def test_a_primitives_function_sees_shared_variables_as_they_were_and_cannot_change_them():
    def later(x):
        k = 2

        def bump():
            nonlocal k
            k += 1
            return k

        return (sf.map(lambda v: v * k, x) + bump()).sum()

    def counting(x):
        n = 0

        def note(v):
            nonlocal n
            n += 1
            return v

        return sf.map(note, x), n

    assert sf.kernel(later)(V) == (2 * V + 3).sum()
    with pytest.raises(sf.CompileError, match="may not change `n`"):
        sf.kernel(counting)(V)
