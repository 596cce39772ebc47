import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

from fuzz import arguments
from fuzz.cases import generate
from fuzz.judge import Finding
from fuzz.shrinking import shrink

_PROGRAMS = 50


def test_generated_programs_agree_everywhere():
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    done = subprocess.run(
        [sys.executable, "-m", "fuzz", "--count", str(_PROGRAMS), "--shrink", "10"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    programs, _, lanes, threads, _, completed, runs = map(int, re.findall(r"\d+", done.stdout))
    assert programs == _PROGRAMS
    # Otherwise the generator has drifted away from the code that it is meant to exercise.
    assert lanes > 0.3 * programs and threads > 0.3 * programs and completed > 0.7 * runs


def test_a_seed_gives_one_program_and_one_set_of_arguments():
    first, second = generate(7), generate(7)
    assert first.source == second.source != generate(8).source
    made = (arguments.make(case.parameters, case.runs[0])[0] for case in (first, second))
    for ours, theirs in zip(*made, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_shrinking_keeps_only_what_the_failure_needs():
    case = next(case for case in map(generate, range(500)) if ">>" in case.source and len(case.source) > 900)
    finding = Finding("has a shift", "scalar", case.runs[-1])
    shrink(case, finding, lambda smaller: finding if ">>" in smaller.source else None, seconds=600)
    assert ">>" in case.source and len(case.source) < 300
    assert case.runs[0].n <= 1
