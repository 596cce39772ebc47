"""The code for each processor, read as assembly whatever this machine is."""

import re

import numpy as np
import pytest

import surefold as sf
from surefold.driver import pipeline
from surefold.inputs.slots import Inputs
from surefold.ir.nodes import For
from surefold.ir.walk import walk
from surefold.runtime import jit

x = np.arange(100, dtype=np.int32)
CALLS = {
    "map": (sf.map, lambda v: 2 * v, x),
    "reduce": (sf.reduce, lambda a, b: a ^ b, x, 0),
    "sum": (sf.sum, x.astype(np.float32)),
    "scan": (sf.scan, lambda a, b: a + b, x),
    "filter": (sf.filter, lambda v: v % 2 == 0, x),
}
INSTRUCTIONS = {
    jit.NEON: {
        "map": r"(add|shl)\s+v\d+\.4s",
        "reduce": r"eor\s+v\d+\.16b",
        "sum": r"fadd\s+v\d+\.4s",
        "scan": r"add\w*\s+v\d+\.2d",
        "filter": r"tbl\s+v",
    },
    jit.AVX2: {
        "map": r"vpaddd\s.*ymm",
        "reduce": r"vp?xor\w*\s.*ymm",
        "sum": r"vaddps\s.*ymm",
        "scan": r"vpaddd\s.*ymm",
        "filter": r"vperm(d|ps)\s.*ymm",
    },
    jit.AVX512: {
        "map": r"vpaddd\s.*zmm",
        "reduce": r"vp?(xor|ternlog)\w*\s.*zmm",
        "sum": r"vaddps\s.*zmm",
        "scan": r"vpaddd\s.*zmm",
        "filter": r"vpcompressd\s.*zmm",
    },
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize("target", INSTRUCTIONS, ids=["neon", "avx2", "avx512"])
def test_primitives_use_lanes_and_threads(target, name):
    primitive, *args = CALLS[name]
    program, _ = pipeline.plan(Inputs(primitive.__self__.py_func, tuple(args), {}), target)
    assert any(isinstance(node, For) and node.schedule.threaded for node in walk(program.body))
    assembly = jit.assembly(pipeline.to_llvm(program, target)[0], target)
    assert re.search(INSTRUCTIONS[target][name], assembly) and "sf_launch" in assembly
    assert not re.search(r"__\w+ti3|fmadd|fmla", assembly)  # No library division; no fused rounding.
