"""The judge outlives whatever happens to a case."""

import os
import signal
from types import SimpleNamespace

from fuzz import judge
from fuzz.judge import Disagreement, Judge


def misbehave(case, names, hearing):
    hearing.starting("eager", "second run")
    if case.fault == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    while case.fault == "hang":
        pass
    if case.fault == "difference":
        raise Disagreement("difference", "eager", "second run")
    if case.fault:
        raise KeyError(case.fault)


def test_a_crash_or_a_hang_is_a_finding_and_the_next_case_is_judged(monkeypatch):
    monkeypatch.setattr(judge, "_MOST_SECONDS", 0.2)
    with Judge(misbehave) as verdict:
        crash, hang, difference, slip, fine = (
            verdict(SimpleNamespace(fault=fault, runs=["first run"]), ["scalar"])
            for fault in ("crash", "hang", "difference", "slip", None)
        )
    assert [found[:3] for found in (crash, hang, difference)] == [
        (signature, "eager", "second run") for signature in ("crash", "hang", "difference")
    ]
    assert slip.signature == "the judge's own KeyError" and fine is None
