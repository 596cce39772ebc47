"""Calls that NumPy rejects, or reads in another way, raise."""

import numpy as np
import pytest

import surefold as sf
from surefold.language.containers.families import VIEWING
from surefold.library import registry


def test_a_dtype_is_not_callable_but_its_scalar_type_is():
    x = np.ones(2, np.float32)
    with pytest.raises(TypeError, match="not callable"):
        sf.kernel(lambda x: x.dtype(0.1))(x)

    def casts(x):
        return x.dtype.type(0.1), type(x[0])(0.1), np.result_type(x, x).type(0.1)

    assert repr(sf.kernel(casts)(x)) == repr(casts(x))


def test_copyto_writes_only_to_an_array():
    x = np.arange(2)
    with pytest.raises(TypeError, match="only to an array"):
        sf.kernel(lambda x: np.copyto((1, 2), x))(x)
    sf.kernel(lambda x: np.copyto(x[::-1], (5, 6)))(x)
    assert x.tolist() == [6, 5]


def test_an_arrays_reduction_does_not_take_a_dtype_for_keepdims():
    x = sf.array([1, 2])
    with pytest.raises(TypeError, match="by keyword"):
        x.mean(0, np.float32)
    assert x.sum(0, True).tolist() == [3]
    assert x.sum(0, dtype=float) == 3.0


@pytest.mark.parametrize("function", [np.sqrt, np.fabs, np.round, np.angle, lambda v: np.arctan2(v, 1)])
def test_what_would_be_a_float16_is_refused(function):
    flags = np.array([True, False])
    if function(flags).dtype != np.float16:
        flags = flags.astype(np.uint8)
    with pytest.raises(TypeError, match="float16"):
        sf.kernel(lambda x: function(x))(flags)
    assert sf.kernel(lambda x: function(np.float32(x)))(flags).dtype == np.float32


@pytest.mark.parametrize("function", [np.sqrt, np.fabs])
def test_an_array_gives_no_float16(function):
    with pytest.raises(TypeError, match="float16"):
        function(sf.array([4], np.uint8))


def test_the_parts_of_a_python_bool_are_ints():
    assert repr(sf.kernel(lambda flag: (flag.real, np.imag(flag)))(True)) == "(1, 0)"


def test_an_empty_polynomial_has_the_dtype_of_its_points_or_raises():
    polyval = sf.kernel(lambda p, x: np.polyval(p, x))
    assert polyval(np.zeros(0), np.ones(2)).tolist() == [0, 0]
    with pytest.raises(ValueError, match="coefficient"):
        polyval(np.zeros(0), np.arange(2))


@pytest.mark.parametrize("device", ["cpu", "python"])
@pytest.mark.parametrize("values", [[3, 1], range(3, 0, -2)])
def test_each_array_made_from_a_list_is_new(values, device):
    def changes(values):
        first, second, third = np.asarray(values), np.reshape(values, (2, 1)), np.asarray(values)
        first += 1
        second[0] = 9
        return first, second, third, values[0]

    np.testing.assert_equal(sf.kernel(changes, device=device)(values), changes(values))


def test_the_containers_know_which_functions_give_views():
    viewing = {entry.name.rpartition(".")[2] for entry in registry.entries() if entry.view}
    viewing_no_list = {"around", "astype", "conj", "conjugate", "histogram", "histogram2d"}
    assert viewing - VIEWING <= viewing_no_list


def test_a_strict_zip_raises_only_when_it_runs_out():
    @sf.kernel
    def copy_until(source, target, stop):
        for k, (value, _) in enumerate(zip(source, target, strict=True)):
            if value == stop:
                return k
            target[k] = value
        return -1

    source, target = np.arange(1, 4), np.zeros(5, int)
    assert copy_until(source, target, 2) == 1
    with pytest.raises(ValueError, match="lengths 3 and 5"):
        copy_until(source, target, 9)
    assert target.tolist() == [1, 2, 3, 0, 0]
    with pytest.raises(ValueError, match="lengths"):
        sf.kernel(lambda x, y: sum(a * b for a, b in zip(x, y, strict=True)))(source, target)


def test_an_empty_range_is_floats_or_raises():
    assert sf.kernel(lambda: np.array(range(0)))().dtype == np.array(range(0)).dtype
    made = sf.kernel(lambda n: np.array(range(n)))
    assert made(2).tolist() == [0, 1]
    with pytest.raises(ValueError, match="dtype="):
        made(0)
    assert sf.kernel(lambda n: len(np.array(range(n), int)) + np.sum(range(n)))(0) == 0


@pytest.mark.parametrize("measure", [np.zeros_like, np.shape, np.shape, len])
def test_a_fault_is_raised_though_only_the_shape_is_used(measure):
    kernel, x = sf.kernel(lambda x, places: measure(x[places])), np.ones(2)
    np.testing.assert_equal(kernel(x, np.array([1])), measure(x[:1]))
    with pytest.raises(IndexError):
        kernel(x, np.array([2]))


def test_an_attribute_that_becomes_a_property_runs_at_each_use():
    class Box:
        def __init__(self):
            self.x, self.head = np.zeros(1), 0.0

    @sf.kernel
    def bump(box):
        box.x[0] += 1
        return box.head

    box = Box()
    assert bump(box) == bump(box) == 0
    Box.head = property(lambda self: float(self.x[0]))
    assert bump(box) == 3
