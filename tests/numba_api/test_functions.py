import pickle
import warnings

import numpy as np
import pytest

import surefold as sf
from surefold import numba as ours
from surefold.numba import njit, prange, types
from surefold.numba.extending import intrinsic, overload, register_jitable

numba = pytest.importorskip("numba")


@njit(["i4(i4)", types.float32(types.float64)], cache=True, nogil=True)
def halved(v):
    """Half."""
    return v / 2


def test_signatures_choose_and_convert():
    assert repr((halved(np.int16(5)), halved(0.2))) == repr((2, float(np.float32(0.1))))
    assert halved.signatures == [(types.int32,), (types.float64,)]
    assert (halved.py_func(5), halved.targetoptions["nogil"], halved.__doc__) == (2.5, True, "Half.")
    with pytest.raises(TypeError, match="matches none"):
        halved(np.ones(2))


@pytest.mark.parametrize(
    "value",
    [
        True,
        1,
        2**63,
        1j,
        None,
        np.float32(1),
        np.ones((2, 3), "u1").T,
        np.ones(4)[::2],
        np.broadcast_to(1, 1),
    ],
    ids=repr,
)
def test_a_value_has_the_type_that_numba_gives_it(value):
    assert str(ours.typeof(value)) == str(numba.typeof(value))
    assert pickle.loads(pickle.dumps(ours.typeof((value, 1)))) is ours.typeof((value, 1))


def test_a_signature_may_take_records_and_omit_arguments():
    bodies = np.ones(3, [("x", "f4"), ("n", "i8")])
    body = ours.from_dtype(bodies.dtype)
    weight = njit(types.int8(body))(lambda b: b.n)
    total = njit((body[::1], types.Omitted(2)))(lambda b, k=2: k * b.x.sum() + weight(b[0]))
    assert total(bodies) == 7
    with pytest.raises(TypeError, match="matches none"):
        total(bodies[::2])


def test_functions_are_arguments_record_their_calls_and_pickle():
    def adding(k):
        return njit(lambda v: v + k)

    apply = njit(lambda function, v: function(v))
    assert [apply(adding(1), 1), apply(adding(2), 1), apply(halved, np.int32(7))] == [2, 3, 3]
    copy = pickle.loads(pickle.dumps(adding(3)))
    assert (copy(np.float32(1)), copy.signatures) == (4, [(types.float32,)])
    assert pickle.loads(pickle.dumps(halved)) is halved


@pytest.mark.parametrize(
    ("args", "options", "kind", "message"),
    [
        ((), {"pipeline_class": object}, TypeError, "cannot honour the option pipeline_class="),
        ((), {"error_model": "c"}, ValueError, "'python' or 'numpy'"),
        (("float64",), {}, TypeError, "is not a signature"),
        ((), {"locals": {"v": float}}, TypeError, "is not one of Numba's types"),
    ],
)
def test_what_cannot_be_honoured_is_an_error(args, options, kind, message):
    with pytest.raises(kind, match=message):
        njit(*args, **options)(lambda v: v)


def size(v):
    raise NotImplementedError


@overload(size)
def _of_number(v):
    if not isinstance(v, types.Number):
        raise ours.TypingError("not a number")
    return lambda v: 1


@overload(size)
def _of_array(v):
    return (lambda v: v.size) if isinstance(v, types.Array) and v.dtype == types.float64 else None


@register_jitable
def doubled(v):
    return 2.0 * v


def test_overloads_choose_by_type_and_jitable_functions_have_numbas_arithmetic():
    third = np.float32(1 / 3)
    assert njit(lambda x, v: (size(x), size(v), doubled(v) / 3))(np.ones(4), third) == (
        4,
        1,
        2 * float(third) / 3,
    )
    with pytest.raises(sf.CompileError, match="no overload of size"):
        njit(lambda x: size(x))(np.ones(2, int))


def test_literally_has_an_overload_asked_again_with_the_value():
    def power(v, n):
        raise NotImplementedError

    @overload(power)
    def _(v, n):
        k = n.literal_value if isinstance(n, types.Literal) else None
        return (lambda v, n: ours.literally(n)) if k is None else (lambda v, n: ours.typeof(v)(v**k))

    both = njit(lambda v, n: (power(v, 3), power(v, n)))
    assert (both(2, 4), both(2, 5)) == ((8, 16), (8, 32))


def test_an_inlined_function_loses_its_signature():
    body = njit("i4(i4)", inline="always")(lambda v: v / 2)
    assert (body(5), njit(lambda v: body(v))(5)) == (2, 2.5)


def test_internals_import_and_fail_only_when_used():
    @intrinsic
    def bits(context, v):
        raise NotImplementedError

    for use in (njit(lambda v: bits(v)), bits):
        with pytest.raises(
            sf.CompileError, match="numba.extending.intrinsic is part of Numba's own compiler"
        ):
            use(1)


def test_each_thread_may_have_an_accumulator():
    @njit(parallel=True)
    def total(x):
        parts = np.zeros((ours.get_num_threads(), 2))
        for i in prange(len(x)):
            mine = parts[ours.get_thread_id()]
            mine[0] = x[i]
            mine[1] += mine[0]
        return len(parts), parts[:, 1].sum()

    for workers in (1, 3):
        with sf.options(workers=workers), warnings.catch_warnings(action="error"):
            assert total(np.arange(100.0)) == (workers, 4950)


def test_nditer_and_literal_unroll_visit_in_numbas_order():
    @njit
    def digits(arrays):
        number = 0
        for x in ours.literal_unroll(arrays):
            for v in np.nditer(x):
                number = 10 * number + v.item()
        return number

    x = np.arange(1, 5).reshape(2, 2)
    assert digits((x.T, x[0, ::-1])) == 123421
