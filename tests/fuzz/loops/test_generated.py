import numpy as np

from fuzz import loops
from fuzz.judge import Finding
from fuzz.loops import arguments
from fuzz.sampling import sample
from fuzz.shrinking import shrink


def test_generated_programs_agree_everywhere():
    tally = sample("loops", 33)
    # Otherwise the generator has drifted away from the code that it is meant to exercise.
    assert min(tally["lanes"], tally["threads"]) > 0.3 * tally["programs"]
    assert min(tally["completed"], tally["oracle"]) > 0.55 * tally["runs"]


def test_a_seed_gives_one_program_and_one_set_of_arguments():
    first, second = loops.generate(7), loops.generate(7)
    assert first.source == second.source != loops.generate(8).source
    made = (arguments.make(case.parameters, case.runs[0])[0] for case in (first, second))
    for ours, theirs in zip(*made, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_shrinking_keeps_only_what_the_failure_needs():
    cases = map(loops.generate, range(500))
    case = next(case for case in cases if ">>" in case.source and len(case.source) > 900)
    finding = Finding("has a shift", "scalar", case.runs[-1])
    shrink(loops, case, finding, lambda smaller: finding if ">>" in smaller.source else None, seconds=600)
    assert ">>" in case.source and len(case.source) < 300
    assert case.runs[0].n <= 1
