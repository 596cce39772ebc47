"""Each of the judge's rules is seen to fail, on a fault that is planted in one variant's outcomes."""

import re

import pytest

from fuzz.judge import Hearing
from fuzz.loops import claims, examine, tracing
from fuzz.loops.arguments import Parameter, Run, make
from fuzz.loops.cases import Case
from fuzz.outcomes import Outcome
from fuzz.trees import statement, tree
from fuzz.variants import Variant

PARAMETERS = [
    Parameter("n", "int"),
    Parameter("x", "int64", "n"),
    Parameter("out", "int64", "n", "output"),
    Parameter("bins", "uint8", "k", "output"),
]
RUN = Run(seed=1, n=40, m=2, temper="calm")
FIRST = 9  # The line on which a program's body starts.

COPY = "for i in sf.prange(n):\n    out[i] = x[i] * x[i]"
RACE = "for i in sf.prange(1, n):\n    out[i] = out[i - 1] + 1"
FAILING = "for i in sf.prange(n):\n    out[i] = 1000 + i + x[i] // (i - 20) * 0"
WIDE = "for i in range(n):\n    out[i] = (x[i] | 4) * 2**62 * 8 // 2**65"


def program(text):
    return Case(0, [], tree("block", "", statement(text)), PARAMETERS, [], [RUN], exact=True, portable=True)


def fault(error, words, line):
    return lambda outcome: outcome._replace(
        error=error, message=f"{words}\n  --> generated_0.py:{line}, in kernel"
    )


def written(position, value):
    def plant(outcome):
        outcome.storage[position][30] = value
        return outcome

    return plant


def reworded(pattern, replacement):
    return lambda outcome: outcome._replace(message=re.sub(pattern, replacement, outcome.message))


@pytest.fixture
def verdict(tmp_path, monkeypatch):
    def judge(text, variant="scalar", plant=lambda outcome: outcome):
        def outcome(self, *args, **options):
            found = honest(self, *args, **options)
            return plant(found) if self.name == variant else found

        monkeypatch.setattr(Variant, "outcome", outcome)
        finding = Hearing(tmp_path / "generated_0.py").verdict(examine, program(text), [variant])
        return finding and finding.signature

    honest = Variant.outcome
    return judge


@pytest.mark.parametrize("text", [COPY, RACE, FAILING, WIDE])
def test_what_is_right_passes(text, verdict):
    assert verdict(text) is None


def test_a_wrong_value(verdict):
    assert (
        verdict(COPY, "scalar", written(1, -1)) == verdict(COPY, "eager", written(1, -1)) == "None for None"
    )


def test_a_fault_on_the_wrong_line(verdict):
    moved = reworded(rf"py:{FIRST + 1}", f"py:{FIRST}")
    assert verdict(FAILING, "scalar", moved) == "ZeroDivisionError for ZeroDivisionError"


def test_a_race_that_does_not_happen(verdict):
    words = f"the prange on line {FIRST} has a race on out: so it says (written on line {FIRST + 1})"
    assert verdict(COPY, "scalar", fault("RaceError", words, FIRST + 1)) == "a RaceError with no race"
    assert verdict(RACE, "scalar", reworded(" and read on line .*\\)", ")")) == "a RaceError with no race"


@pytest.mark.parametrize("sketch", ["a sum", "3 << 2", "abs(-5)", f"{2**62} * 4"])
def test_an_overflow_that_does_not_happen(sketch, verdict):
    plant = fault("OverflowError", f"{sketch} does not fit in 64 bits", FIRST + 1)
    assert verdict(COPY, "scalar", plant) == "an overflow of 64 bits with no such value"


def test_what_a_failed_kernel_leaves(verdict):
    assert verdict(FAILING, "scalar", written(1, 1030)) is None  # Another thread may have got that far.
    for plant in (written(1, 1031), written(0, 1030)):
        assert verdict(FAILING, "scalar", plant) == "a failed kernel leaves a value that it never computed"


def test_a_check_that_fails_though_it_was_proved(verdict):
    text = f"assert len(x) == len(out) == n\n{COPY}"
    assert verdict(text, "strict") is None
    plant = fault("IndexError", "x[40] is outside 0..39", FIRST + 2)
    assert verdict(text, "strict", plant) == "strict=True accepts a kernel that indexes out of bounds"
    late, early = (fault("AssertionError", "", line)(Outcome([], [])) for line in (FIRST + 2, FIRST))
    assert claims.broken_proof(late, program(text).source) and not claims.broken_proof(
        early, program(text).source
    )


def test_a_gpu_may_leave_out_a_short_loop_s_index_but_not_a_sum(verdict):
    text = "for i in sf.prange(3):\n    bins[i] += 300"
    assert verdict(text, "emulator", reworded(", at i = 0", "")) is None
    assert verdict(text, "emulator", reworded(r"^\d+", "999")) == "OverflowError for OverflowError"


@pytest.mark.parametrize(
    ("target", "raised", "is_excused"),
    [
        ("bins[0]", ("ZeroDivisionError", FIRST + 2), True),
        ("bins[0]", ("IndexError", FIRST + 2), False),  # That never happens.
        ("bins[0]", ("KeyError", FIRST + 3), False),  # It comes after the sum's end.
        (
            "bins[i]",
            ("ZeroDivisionError", FIRST + 2),
            False,
        ),  # No element is shared, so nothing is regrouped.
    ],
)
def test_only_the_next_fault_may_come_before_a_shared_sum_s_overflow(target, raised, is_excused, tmp_path):
    case = program(f"for i in sf.prange(3):\n    {target} += 300\n    out[i] = 1 // (i - 2)\nraise KeyError")
    stepwise = Outcome([], [], "OverflowError", "", f"generated_0.py:{FIRST + 1}")
    regrouped = fault(raised[0], "", raised[1])(Outcome([], []))
    trace = tracing.stores_and_faults(case.source, make(case.parameters, RUN), tmp_path / "generated_0.py")
    assert claims.is_another_fault_of_several(regrouped, stepwise, case.source, lambda: trace) == is_excused
