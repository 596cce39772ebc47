import numpy as np
import pytest

import surefold as sf
from surefold.driver.passes import FROM_FRONT_END, passes_for
from surefold.ir.nodes import For, Kind
from surefold.ir.printer import show
from surefold.ir.verifier import verify
from surefold.ir.walk import ops, walk
from surefold.support import compiler_options
from surefold.transforms.passes import check_order

X = np.arange(100, dtype=np.float32)


def triple(x, out):
    for i in sf.prange(len(x)):
        out[i] = 3 * x[i]


def program_of(function, *args, **options):
    seen = []
    with compiler_options.using(observer=seen.append, optimise=False, **options):
        sf.kernel(function)(*args)
    return seen[0]


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_each_pass_has_what_it_needs(device):
    check_order(passes_for(device), FROM_FRONT_END)


@pytest.mark.parametrize("late", ["simplify_late", "prove"])
def test_a_pass_out_of_place_is_refused(late):
    passes = passes_for("cpu")
    with pytest.raises(ValueError, match=f"the pass {late} needs"):
        check_order([*passes, next(each for each in passes if each.name == late)], FROM_FRONT_END)


def test_the_verifier_and_printer_enter_vector_forms():
    program = program_of(triple, X, X.copy())
    assert "vector form, with" in show(program.body)
    lanes = next(n.schedule.lanes for n in walk(program.body) if isinstance(n, For) and n.schedule.lanes)
    next(ops(lanes.body, "mul")).kind = Kind.F64
    with pytest.raises(AssertionError):
        verify(program.body)


def test_a_pass_can_be_skipped():
    assert "vector form" not in show(program_of(triple, X, X.copy(), skip={"vectorise"}).body)


def test_a_dump_times_every_pass_and_shows_those_named(capsys):
    program_of(triple, X, X.copy(), dump={"speculate"})
    text = capsys.readouterr().err
    parts = {part.split()[0]: part for part in text.split("== ")[1:]}
    assert {"translate", "emit", "llvm", *(each.name for each in passes_for("cpu"))} <= set(parts)
    assert "= mul" in parts["speculate"] and "= mul" not in parts["prove"]


def test_a_report_gives_the_code_for_any_processor():
    report = sf.kernel(triple).explain(X, X.copy())
    assert "in prange" in report.ir() and "fmul" in report.llvm()
    assert "ymm" in report.assembly("avx2") and ".4s" in report.assembly("neon")
    with pytest.raises(ValueError, match="unknown target 'sse'"):
        report.assembly("sse")
