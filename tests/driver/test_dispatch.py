import array
import collections
import enum
import gc
import itertools
import sys
import types
import warnings
import weakref

import numpy as np
import pytest
from runtime.handmade import INT, compiled, do_nothing, first_word, fixed, handmade

from surefold.errors import DeviceError, SerialWarning
from surefold.inputs.conversion import DTYPES
from surefold.inputs.slots import Inputs
from surefold.runtime.native.language import c
from surefold.settings import options
from surefold.support.abi import Result, Site, Span

SCALE = 2


def echo(context, inputs, results):
    results[0] = inputs[0]
    results[1] = inputs[1]


def echo_unsigned(context, inputs, results):
    results[0] = inputs[0]
    results[1] = 0


def echo_vector(context, inputs, results):
    results[0] = inputs[0] + inputs[2]
    results[1] = inputs[1] - 1
    results[2] = inputs[2]


def returning_number(inputs, slot):
    entry = echo if "complex" in slot.dtype else echo_unsigned if "uint" in slot.dtype else first_word
    return compiled(entry, Result("scalar", 0, "int" if slot.dtype == "uint" else slot.dtype))


def compiles(function):
    return function.__self__.compiles


@pytest.fixture
def native_only(monkeypatch):
    """Calls the function with the Python path shut."""

    def call(function, *args, **kwargs):
        with monkeypatch.context() as patch:
            patch.setattr(function.__self__, "_call", None)
            return function(*args, **kwargs)

    return call


def test_numbers_round_trip(native_only):
    identity = handmade(lambda inputs: returning_number(inputs, inputs.positional[0]))
    values = [True, False, 0, -(2**63), 2**63 - 1, 2**63, 2**64 - 1, -0.5, 1 - 2j]
    for dtype in DTYPES:
        limits = np.iinfo(dtype) if dtype.kind in "iu" else None
        samples = (limits.min, limits.max) if limits else (0, 0.1 - 3j if dtype.kind == "c" else 0.1)
        values += map(dtype.type, samples)
    for call in (identity, lambda value: native_only(identity, value)):
        assert [(type(got := call(v)), got) for v in values] == [(type(v), v) for v in values]
    assert compiles(identity) == 5 + len(DTYPES)
    for value in (2**64, -(2**63) - 1):
        with pytest.raises(OverflowError, match="does not fit"):
            identity(value)
    with pytest.raises(TypeError, match="float16"):
        identity(np.float16(1))


def test_wide_integers_and_structured_results():
    Point = collections.namedtuple("Point", "x y")
    assert fixed(echo, INT)(5, -3) == 5 - 3 * 2**64
    point = Result("tuple", detail=3, items=(INT, Result("none")))
    choose = fixed(echo, Result("choice", 1, items=(point, Result("input", detail=3))))
    assert choose(7, 0, Point) == Point(7, None) and type(choose(7, 0, Point)) is Point
    assert choose(7, 1, Point) is Point


def describing(written=()):
    """Each specialisation returns what its compile was told about the arrays."""
    seen = []

    def compiler(inputs):
        seen.append(description(inputs))
        slot = inputs.read(inputs.function, "keyword_default", str(len(seen) - 1))
        return compiled(do_nothing, Result("input", detail=slot.number), written=written)

    def function():
        pass

    function.__kwdefaults__ = {str(k): k for k in range(10_000)}
    dispatcher = handmade(compiler, function)
    return lambda *arrays: seen[dispatcher(*arrays)]


def description(inputs):
    return [
        (s.dtype, s.layout, [inputs.is_one(s, k) for k in range(s.value.ndim)], s.overlaps_itself)
        + (bool(s.same_as), bool(s.overlaps))
        for s in inputs.positional
    ]


def test_guards_agree_with_inputs_on_layouts():
    describe = describing(written=(1,))
    cuts = [slice(None), slice(None, None, 2), slice(None, None, -1), slice(1), slice(0), 1]
    bases = [np.zeros((4, 4, 4), dtype, order) for dtype in ("l", "q", "f", "i") for order in "CF"]
    views = [
        base[cut][...] for base in bases for cut in itertools.product(cuts, repeat=3) if cut != (1, 1, 1)
    ]
    windows = np.lib.stride_tricks.sliding_window_view(np.zeros(9), 3, writeable=True)
    for view in [*views, windows, windows[::3], windows[::2], windows[::4], np.zeros(())] * 2:
        assert describe(view) == description(Inputs(None, [view]))


def test_guards_agree_with_inputs_on_sharing():
    describe = describing(written=(1,))
    x = np.zeros(12)
    views = [x[:], x[:6], x[5:], x[6:], x[::2], x[1::2], x[::-1], x[:6:-1], x.view(np.int32), np.zeros(12)]
    for pair in list(itertools.product(views, repeat=2)) * 2:
        assert describe(*pair) == description(Inputs(None, pair))


def test_a_written_array_must_be_writable_and_not_a_copy():
    write = fixed(do_nothing, written=(1,))
    write(np.zeros(3))
    for given, error, cause in [
        (np.frombuffer(bytes(24)), ValueError, "read-only"),
        (np.zeros(3, ">f8"), ValueError, "byte-swapped"),
        ([1.0, 2.0], TypeError, "list"),
    ]:
        with pytest.raises(error, match=cause):
            write(given)


def test_each_kind_of_container_compiles_once(tmp_path):
    tail = fixed(echo_vector, Result("array", 0, "int64", 1))
    mapped = np.memmap(tmp_path / "data", np.int64, "w+", shape=3)
    mapped[:] = [1, 2, 3]
    for given in (
        np.array([1, 2, 3]),
        [1, 2, 3],
        array.array("q", [1, 2, 3]),
        mapped,
        mapped.astype(">i8"),
    ) * 2:
        assert tail(given).tolist() == [2, 3]
    assert compiles(tail) == 4  # The mapped file is NumPy's kind.
    with pytest.raises(TypeError):
        tail(np.ma.array([1, 2, 3], mask=[0, 1, 0]))
    assert fixed(do_nothing, Result("input", detail=1))(mapped) is mapped


def test_a_returned_view_keeps_its_input_and_its_protection():
    tail = fixed(echo_vector, Result("array", 0, "int64", 1))
    for writable in (True, False, True):
        x = np.arange(4)
        x.flags.writeable = writable
        view, alive = tail(x), weakref.ref(x)
        del x
        assert view.tolist() == [1, 2, 3] and view.flags.writeable == writable and alive() is not None
        del view
        assert alive() is None


def test_call_shapes_are_told_apart(native_only):
    last = handmade(lambda inputs: compiled(do_nothing, Result("input", detail=inputs.keywords["a"].number)))
    assert [last(a=1, b=2), last(b=1, a=2), last(0, a=3), last(a=4)] == [1, 2, 3, 4]
    assert native_only(last, **{"".join("b"): 5, "a": 6}) == 6 and compiles(last) == 4


def reading(*path):
    def compiler(inputs):
        slot = inputs.positional[0]
        for how, key in path:
            slot = inputs.read(slot, how, key)
        if slot.form == "missing":
            return compiled(do_nothing)
        return compiled(do_nothing, Result("input", detail=slot.number))

    return handmade(compiler)


def test_globals_are_read_at_each_call(monkeypatch, native_only):
    read = reading(("global", "SCALE"))
    assert read(reading) == 2
    monkeypatch.setitem(globals(), "SCALE", 5)
    assert native_only(read, reading) == 5
    for value in ("five", "six", 2**70, 2**71, (1, 2), None, np.dtype("f4"), np.dtype("f8"), len):
        monkeypatch.setitem(globals(), "SCALE", value)
        assert read(reading) is value and native_only(read, reading) is value
    monkeypatch.delitem(globals(), "SCALE")
    assert read(reading) is None and compiles(read) == 11


@pytest.mark.parametrize(
    ("path", "make"),
    [
        ([("cell", "v")], lambda v: lambda: v),
        ([("default", "a")], lambda v: lambda a=v, b=0: a),
        ([("keyword_default", "a")], lambda v: lambda *, a=v: a),
        ([("item", 1), ("item", 0)], lambda v: (0, (v,))),
        ([("attribute", "a")], lambda v: types.SimpleNamespace(a=v)),
    ],
)
def test_fresh_holders_hit_and_are_not_kept(path, make, native_only):
    read = reading(*path)
    for call in (read, lambda holder: native_only(read, holder)):
        x = np.zeros(3)
        assert call(make(x)) is x
        alive = weakref.ref(x)
        del x
        assert alive() is None
    assert compiles(read) == 1
    assert read(make([1.0, 2.0])).tolist() == [1, 2] and compiles(read) == 2


def test_constants_known_by_identity_are_not_kept_or_confused():
    class Thing:
        pass

    count = fixed(do_nothing)
    for _ in range(5):
        thing = Thing()
        count(thing), count(thing)
        alive = weakref.ref(thing)
        del thing
        assert alive() is None
    assert compiles(count) == 5


def test_pins(native_only):
    Axis = enum.IntEnum("Axis", "first")
    pinned = handmade(lambda inputs: (inputs.pin(inputs.positional[0]), compiled(first_word, INT))[1])
    values = [0, 1, -1, True, np.int8(-1), Axis.first]
    assert [pinned(v) for v in values] == [native_only(pinned, v) for v in values] == values
    assert compiles(pinned) == len(values)


def test_calls_leak_no_references():
    x = np.zeros(3)

    def holder():
        return x

    read = reading(("cell", "x"))
    read(holder)
    gc.collect()
    before = [sys.getrefcount(thing) for thing in (x, holder, read)]
    for _ in range(100):
        read(holder)
    assert [sys.getrefcount(thing) for thing in (x, holder, read)] == before


def test_a_failed_compile_fails_each_time_without_our_frames(monkeypatch):
    monkeypatch.delenv("SUREFOLD_TRACEBACK", raising=False)
    broken = handmade(lambda inputs: int("?"))
    for _ in range(3):
        with pytest.raises(ValueError) as caught:
            broken()
        assert {entry.path.name for entry in caught.traceback} == {"test_dispatch.py", "handmade.py"}


def test_devices():
    identity = fixed(first_word, INT)
    with options(device="auto"):
        assert identity(3) == 3
    with options(device="cuda:99"), pytest.raises(DeviceError):
        identity(3)


def fail_at_site(context, inputs, results):
    context[0] = inputs[0]
    context[2] = inputs[1]
    context[4] = 5
    context[5] = 0
    return 1


def report_thrice(context, inputs, results):
    for k in range(3):
        context[0] = inputs[0]
        context[2] = k
        context[3] = 0
        if c.sf_report(context):
            return 1
    return 0


HERE = Span(__file__, 1, 0, 6, "user")


def test_exceptions():
    sites = [
        Site("OverflowError", "{} is too large", HERE, ("float64", "int"), ("element",)),
        Site(3, "my {{own}} {}", HERE, ("float32", "int"), ("i",)),
    ]
    fail = fixed(fail_at_site, sites=sites)
    with pytest.raises(
        OverflowError, match=r"(?s)1.5 is too large, at element 5\n.*:1, in user.*import array"
    ):
        fail(0, 1.5, KeyError)
    with pytest.raises(KeyError) as caught:
        fail(1, 1.5, KeyError)
    assert caught.value.args == ("my {own} 1.5",) and "at i = 5" in caught.value.__notes__[0]


def test_a_loop_warns_once_though_the_filters_are_touched():
    sites = [Site("print", "", HERE, (), ()), Site("SerialWarning", "in order", HERE, (), ())]
    report = fixed(report_thrice, sites=sites)
    with warnings.catch_warnings(record=True, action="default") as caught:
        for _ in range(3):
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                report(1)
        assert len(caught) == 1
        with warnings.catch_warnings(action="error"), pytest.raises(SerialWarning):
            report(1)


def test_prints_and_warnings(capsys):
    sites = [Site("print", "{}\n", HERE, ("int",), ()), Site("SerialWarning", "in order", HERE, (), ())]
    report = fixed(report_thrice, sites=sites)
    report(0)
    assert capsys.readouterr().out == "0\n1\n2\n"
    with pytest.warns(SerialWarning) as caught:
        report(1)
    assert [(w.filename, w.lineno) for w in caught] == [(__file__, 1)]
    with warnings.catch_warnings(action="error"), pytest.raises(SerialWarning):
        report(1)
