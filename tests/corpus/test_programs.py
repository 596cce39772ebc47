import linecache

import pytest

from corpus.programs import PROGRAMS
from corpus.registry import assert_same

each_program = pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
pytestmark = pytest.mark.filterwarnings("error::surefold.SerialWarning")


@each_program
def test_agrees_with_the_python_device_on_any_number_of_workers(program):
    alone = program.outcome(workers=1)
    assert_same(alone, program.outcome(device="python"), program.tolerance)
    for workers, chunk_size in ((2, 17), (5, 2)):
        assert_same(program.outcome(workers=workers, chunk_size=chunk_size), alone)


@each_program
def test_parallel_loops_are_parallel_and_affine_accesses_are_proved(program):
    report = program.kernel.explain(*program.arguments())

    def text(item):
        return linecache.getline(program.kernel.py_func.__code__.co_filename, item.line).strip()

    in_order = [
        (text(loop), loop.reason) for loop in report.loops if "prange" in text(loop) and not loop.parallel
    ]
    assert not in_order, in_order
    checked = {
        text(each) for each in report.obligations if each.kind == "bounds" and each.verdict != "proved"
    }
    affine = [line for line in checked if not any(part in line for part in program.indirect)]
    assert not affine, affine
