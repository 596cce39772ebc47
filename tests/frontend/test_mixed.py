"""A number that was promoted where paths met keeps its class wherever code could tell."""

import heapq
import warnings

import numpy as np
import pytest

import surefold as sf

NEGATIVE = np.array([-1.0, -2.0])


def same_text(function, make_arguments, devices=("cpu", "python")):
    """`repr` tells 1 from 1.0 and True. NumPy's floats are shown as Python's."""
    texts = []
    for version in (function, *(sf.kernel(function, device=device) for device in devices)):
        args = make_arguments()
        with np.errstate(all="ignore"), np.printoptions(legacy="1.25"):
            texts.append(repr((version(*args), args)))
    assert texts[1:] == [texts[0]] * len(devices)


def step(state):
    state["time"] += state["dt"]
    state["steps"] += 1


def ordered(items):
    heapq.heappush(items, 3)
    return sorted(items), {"count": len(items), "half": 0.5, "is_long": len(items) > 9}


def test_items_go_back_to_python_in_their_own_classes():
    same_text(step, lambda: [{"steps": 10, "dt": 0.5, "time": 0, "is_on": True}])
    same_text(ordered, lambda: [[True, 2.5, 7]])


def test_an_integer_among_floats_is_exact_or_raises():
    with pytest.raises(OverflowError, match="shares a type with floats"):
        sf.kernel(lambda items: items.append(items[0] * items[0]))([2**40 + 1, 0.5])


def mean_of_positives(x):
    total = weight = 0.0
    for i in sf.prange(len(x)):
        if x[i] > 0:
            total += x[i] * x[i]
            weight += x[i]
    try:
        return total / (weight - weight)
    except ZeroDivisionError:
        return -1.0


def inverses(x):
    try:
        return sum(x[x > 0]) / 0 + 1 / max(0.0, x[0])
    except ZeroDivisionError:
        return -1.0


@pytest.mark.parametrize("function", [mean_of_positives, inverses])
def test_a_float_raises_as_pythons_until_it_has_met_numpys(function):
    with warnings.catch_warnings(action="error", category=sf.SerialWarning):
        same_text(function, lambda: [NEGATIVE])
        same_text(function, lambda: [-NEGATIVE])


def position(x, wanted):
    found = False
    for i in range(len(x)):
        if x[i] == wanted:
            found = i
    return found is False, isinstance(found, bool)


def test_is_and_isinstance_see_the_class():
    for wanted in (-1.0, 5.0):
        same_text(position, lambda: [NEGATIVE, wanted])  # noqa: B023


def test_pythons_integer_has_no_width_to_invert():
    same_text(lambda x, n: ~(x[0] if n > 5 else n), lambda: [np.ones(1, np.uint8), 3])


def by_named_sum(x):
    either = (x > 0) + (x < -1)
    x[0] += either[0]
    return x[either]


def by_list(x):
    keep = [0] * 2
    for i in range(2):
        keep[i] = x[i] > 0
    return x[np.array(keep)]


@pytest.mark.parametrize("function", [lambda x: x[(x > 0) + (x < -1)], by_named_sum, by_list])
def test_a_mask_that_has_become_integers_is_no_index(function):
    with pytest.raises(sf.CompileError, match="join masks with"):
        sf.kernel(function)(NEGATIVE.copy())


def test_nor_is_it_on_an_array():
    x = sf.array(NEGATIVE)
    with pytest.raises(TypeError, match="join masks with"):
        x[(x > 0) + (x < -1)]
    assert x[(x > 0) | (x < -1)].tolist() == [-2]


def test_a_time_keeps_its_unit_where_its_ticks_are_counted():
    day, hour = np.datetime64("2024-05-31"), np.datetime64("2024-03-01T05")
    same_text(lambda a, b: max(a, b) + 1, lambda: [day, hour], devices=["cpu"])


def shown(k, items):
    found = k if k > 1 else False
    print(found, (found,), [found, 2.5], items[1], f"{items[1]:4} {items[1]:.1f}")
    return str(found), f"{found}|{found:3d}", "{}".format(k > 0)  # noqa: UP032


def test_a_number_is_shown_in_its_own_class(capsys):
    kernel = sf.kernel(shown)
    for k in (0, 2):
        expected = shown(k, [1.5, 2]), capsys.readouterr().out
        assert (kernel(k, [1.5, 2]), capsys.readouterr().out) == expected


def test_and_is_raised_in_it():
    def fail(k):
        raise ValueError(k if k > 1 else False, f"{k or 0.5}", k)

    with pytest.raises(ValueError) as caught:
        sf.kernel(fail)(1)
    assert repr(caught.value.args) == "(False, '1', 1)"


def test_the_integers_of_a_list_from_outside_stay_integers():
    same_text(lambda items: [-v * 2 for v in items], lambda: [[1.5, 2, 0]])


def test_a_bool_that_has_met_an_integer_is_stored_as_a_bool():
    same_text(lambda items: [v > 0 and v for v in items], lambda: [[6, -2]])
