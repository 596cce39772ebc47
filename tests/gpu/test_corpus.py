"""The kernel corpus has the CPU's bits, warnings and exceptions."""

import warnings

import pytest
from corpus.bugs import BUGS
from corpus.programs import PROGRAMS
from corpus.registry import assert_same

import surefold as sf
from gpu.devices import DEVICE, any_shape, assert_as_on_cpu


@pytest.mark.sampled(one_in=12)
@pytest.mark.parametrize("program", [p for p in PROGRAMS if p.on_gpu], ids=lambda program: program.name)
def test_a_program_has_the_cpus_bits_whichever_way_it_is_launched(program):
    expected = program.outcome(device="cpu")
    assert_same(program.outcome(device=DEVICE), expected)
    for seed in range(3):
        with any_shape(seed):
            assert_same(program.outcome(device=DEVICE), expected)


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("bug", BUGS, ids=lambda bug: bug.kernel.__name__)
def test_a_bug_is_reported_in_the_cpus_words(bug):
    def reported(device):
        with warnings.catch_warnings(action="error"), sf.options(device=device):
            with pytest.raises(bug.caught_by) as caught:
                bug.kernel(*bug.make())
        return str(caught.value), getattr(caught.value, "__notes__", None)

    assert reported(DEVICE) == reported("cpu")
    if issubclass(bug.caught_by, Warning):
        with warnings.catch_warnings(action="ignore"):
            assert_as_on_cpu(bug.kernel, *bug.make())
