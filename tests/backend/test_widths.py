"""The corpus gives the same bits with no lanes, and with the lanes of other processors."""

import pytest
from corpus.programs import PROGRAMS
from corpus.registry import assert_same

import surefold as sf
from surefold.support import compiler_options


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("bits", [0, 256, 512])
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_bits_do_not_depend_on_the_lanes(program, bits):
    expected = program.outcome()
    recompiled = type(program)(sf.kernel(program.kernel.py_func), program.make)
    with compiler_options.using(**({"vector_bits": bits} if bits else {"skip": {"vectorise"}})):
        assert_same(recompiled.outcome(workers=3, chunk_size=50), expected)
