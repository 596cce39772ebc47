"""The corpus gives the same bits with no lanes, and with the lanes of other processors."""

import pytest
from corpus.programs import PROGRAMS
from corpus.registry import assert_same

from surefold.analysis.costs import Vectors
from surefold.backend.llvm.cpu import Processor
from surefold.driver import pipeline
from surefold.driver.calls.dispatch import Dispatcher


class Uncached(Dispatcher):
    def prepare(self, start):
        inputs = start()
        return inputs, pipeline.compile_call(inputs)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("bits", [0, 256, 512])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_bits_do_not_depend_on_the_lanes(program, bits, monkeypatch):
    expected = program.outcome()
    if bits:
        monkeypatch.setattr(pipeline, "processor", lambda *_: Processor(Vectors(bits, 32, True), "plain"))
    else:
        monkeypatch.setattr(pipeline, "choose_lanes", lambda *_: None)
    recompiled = type(program)(Uncached(program.kernel.py_func).builtin(), program.make)
    assert_same(recompiled.outcome(workers=3, chunk_size=50), expected)
