import numpy as np
import pytest
from corpus.records import CALLS, TRADE
from frontend.agreement import same
from fuzz.scripts.props import ALIGNED, PACKED, table

import surefold as sf
from surefold.support.compiler_options import using

devices = pytest.mark.parametrize("device", ["cpu", "python"])
pytestmark = pytest.mark.filterwarnings("error::surefold.SerialWarning")


@pytest.fixture(autouse=True)
def _quick_compiles():
    with using(optimise=False):
        yield


def agree(function, make, device="cpu"):
    ours, theirs = make(), make()
    same((sf.kernel(function, device=device)(*ours), ours), (function(*theirs), theirs))


@devices
@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("program", CALLS, ids=lambda program: program.__name__)
def test_programs_agree_with_numpy(program, device):
    agree(program, lambda: CALLS[program](np.random.default_rng(1), 70), device)


def elements(t):
    t[0], t[1] = t[1], t[0]  # Both end as the second, since an element is a view.
    kept = t[2].copy()
    t[2] = (7, 0.5, 1, (2, 3), (4, 1j))
    t[3]["pair"] *= 2
    n, x, *_ = t[4]
    best = None
    for row in t:
        if best is None or row["x"] > best["x"]:
            best = row
    best["n"] = -1
    return kept, best, n, x, t[1]["inner"].item(), len(kept), t["inner"][1:], t.shape, t[t["n"] > 0]


@devices
@pytest.mark.parametrize("dtype, kind", [(PACKED, np.ndarray), (ALIGNED, np.recarray)])
def test_elements_are_views(dtype, kind, device):
    agree(elements, lambda: (table(0, 12, dtype).view(kind)[::-2],), device)


@devices
def test_strings_are_copied_and_fields_break_ties(device):
    def run(people, pairs):
        people[0] = people[1]
        pairs.sort(order="f1")
        return people[[1, 0]], np.ones(2, [("a", np.int8), ("b", "f4", (2,))])

    people = np.array([("Ada", 36), ("Emmy", 53)], "U4,i2")
    agree(run, lambda: (people.copy(), np.array([(3, 1.0), (2, np.nan), (1, 1.0)], "i4,f8")), device)


def test_one_kernel_tells_dtypes_and_classes_apart():
    @sf.kernel
    def bumped(t):
        t["x"] += 1
        return t["x"], isinstance(t, np.recarray)

    for dtype in (PACKED, ALIGNED, [("y", "f8"), ("x", "f8")], [("x", "f8"), ("y", "f8")]) * 2:
        t = np.zeros(3, dtype)
        for given in (t, t.view(np.recarray), t[1]):
            x, is_recarray = bumped(given)
            assert np.array_equal(x, given["x"]) and is_recarray == isinstance(given, np.recarray)
        assert t["x"].tolist() == [2, 3, 2] and not t["y"].any()


def test_only_accesses_to_one_field_can_race():
    def shifted(t, source):
        for i in sf.prange(1, len(t)):
            t[i]["x"] = source[i - 1] + t[i - 1]["y"]

    def racing(t):
        for i in sf.prange(1, len(t)):
            t[i]["x"] = t["x"][i - 1]

    t = table(0, 50, PACKED)
    assert sf.kernel(shifted).explain(t, np.ones(50)).loops[0].parallel
    with pytest.warns(sf.SerialWarning):
        agree(shifted, lambda: (u := t.copy(), u["x"]))
    with pytest.raises(sf.RaceError):
        sf.kernel(racing)(t)


@devices
def test_stores_are_checked(device):
    @sf.kernel(device=device)
    def put(trades, k, side):
        trades[k] = (0, side, 1.0, 1)

    trades = np.zeros(2, TRADE)
    for args, error in (((2, 1), IndexError), ((0, 128), OverflowError)):
        with pytest.raises(error):
            put(trades, *args)
    trades.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        put(trades, 0, 1)


UNION = np.dtype({"names": ["a", "b"], "formats": ["f8", "f8"], "offsets": [0, 4]})


@pytest.mark.parametrize(
    "function, dtype, words",
    [
        (lambda t: t["cost"], TRADE, "no field named 'cost'"),
        (lambda t: t[0].price, TRADE, "only a record array"),
        (lambda t: t == t, TRADE, "cannot compare"),
        (lambda t: t["f0"], "U3,i4", "cannot use the field 'f0'"),
        (lambda t: t["a"], UNION, "fields overlap"),
        (lambda t: t["f1"], "O,i4", "field of objects"),
    ],
)
def test_what_is_not_modelled_is_refused(function, dtype, words):
    with pytest.raises((sf.CompileError, TypeError), match=words):
        sf.kernel(function)(np.zeros(2, dtype))
