"""What the audited processes tell the auditing one, and its sum for each function."""

import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

PLAN = "SUREFOLD_AUDIT"  # The variable of the environment that holds a Plan.
FAULTS = ("overflow", "out of bounds", "race")
# From worst to best. A function's status is that of its worst call, unless that was only skipped.
KINDS = (*FAULTS, "differs", "raises", "possible race", "unset", "refused", "agrees", "ran", "skipped")


class Plan(NamedTuple):
    log: str  # A file, to which each process appends its findings.
    kinds: int  # The most kinds of call that are repeated for one function.
    wrapping: list[str]


class Finding(NamedTuple):
    """One outcome of one repeated call."""

    kind: str
    message: str = ""
    file: str | None = None
    line: int | None = None
    excerpt: str = ""  # The source, and the calls that led there.
    wrapping: str | None = None  # Of an overflow: the name to list if it is meant.
    numba_seconds: float | None = None
    surefold_seconds: float | None = None
    function: str = ""  # The one that Python called.
    call: str = ""


def append(log: str, finding: Finding) -> None:
    """One write, so that the lines of several processes do not mix."""
    with contextlib.suppress(FileNotFoundError):  # This process has outlived the audit.
        descriptor = os.open(log, os.O_WRONLY | os.O_APPEND)
        try:
            os.write(descriptor, json.dumps(finding).encode() + b"\n")
        finally:
            os.close(descriptor)


def read_log(lines: Iterable[str]) -> list[Finding]:
    """A finding of the kind "withdrawn" cancels an earlier "out of bounds"."""
    findings = [Finding(*json.loads(line)) for line in lines if line.endswith("\n")]
    for withdrawn in [each for each in findings if each.kind == "withdrawn"]:
        findings.remove(withdrawn._replace(kind="out of bounds"))
    return [each for each in findings if each.kind != "withdrawn"]


def summarised(findings: list[Finding], wrapping: list[str], status: int) -> dict[str, Any]:
    """The report as plain data, which is what `--json` saves."""
    findings = sorted(findings, key=lambda each: (KINDS.index(each.kind), each.function))
    by_function = defaultdict(list)
    for finding in findings:
        by_function[finding.function].append(finding)
    never_run = [own[0] for own in by_function.values() if own[0].kind == "skipped"]

    def listed(found: Iterable[Finding], *kinds: str) -> list[dict[str, Any]]:
        """A fault is given once for its line, and anything else once for its function."""
        first: dict[object, Finding] = {}
        for each in found:
            if each.kind in kinds:
                first.setdefault(
                    (each.kind, each.file, each.line, each.kind in FAULTS or each.function), each
                )
        shown = ("kind", "function", "call", "message", "file", "line", "excerpt")
        return [{name: getattr(each, name) for name in shown} for each in first.values()]

    return {
        "status": status,
        "faults": listed(findings, *FAULTS),
        "differences": listed(findings, "differs", "raises", "possible race", "unset"),
        "refusals": listed(findings, "refused"),
        "skipped": listed(never_run, "skipped"),
        "functions": {name: _function(own) for name, own in sorted(by_function.items())},
        "wrapping": [*wrapping, *sorted({each.wrapping for each in findings if each.wrapping} - {*wrapping})],
    }


def _function(findings: list[Finding]) -> dict[str, Any]:
    """Its times are those of the call that took Numba longest."""
    longest = max(findings, key=lambda each: each.numba_seconds or 0)
    theirs, ours = longest.numba_seconds, longest.surefold_seconds
    return {
        "status": findings[0].kind,
        "numba_seconds": theirs,
        "surefold_seconds": ours,
        "speedup": theirs / ours if theirs and ours else None,
    }
