"""An audit's summary as text for a terminal."""

import json
import statistics
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

from surefold.cli.audit.findings import FAULTS

_SECTIONS = {
    "faults": "Faults",
    "differences": "Differences",
    "refusals": "Refusals",
    "skipped": "Not repeated",
}
_GROUPS = {
    "with a fault": FAULTS,
    "with a difference": ("differs", "raises", "possible race", "unset"),
    "refused": ("refused",),
    "agreed": ("agrees",),
    "ran without a comparison": ("ran",),
    "not repeated": ("skipped",),
}


def text(summary: dict[str, Any]) -> str:
    functions = summary["functions"]
    if not functions:
        return "\nsurefold audit: the program called no function that Numba compiles."
    parts = ["\nsurefold audit\n=============="]
    for key, title in _SECTIONS.items():
        if summary[key]:
            parts += [_heading(f"{title} ({len(summary[key])})"), *map(_entry, summary[key])]
    if timed := {name: each for name, each in functions.items() if each["speedup"]}:
        parts += [_heading("Speed, on each function's longest sampled call"), "\n".join(_table(timed))]
    parts.append(_totals(summary))
    if summary["wrapping"]:
        names = "".join(f"    {json.dumps(name, ensure_ascii=False)},\n" for name in summary["wrapping"])
        advice = "Keep the functions that are meant to wrap, such as hashes, and paste into pyproject.toml:"
        parts += [advice, f"[tool.surefold]\nwrapping = [\n{names}]"]
    return "\n\n".join(parts)


def _heading(title: str) -> str:
    return f"{title}\n{'-' * len(title)}"


def _entry(finding: dict[str, Any]) -> str:
    lines = [f"{finding['kind']}: {finding['function']}", textwrap.indent(finding["message"], "  ")]
    return "\n".join(filter(None, [*lines, finding["excerpt"], f"  in the call {finding['call']}"]))


def _table(timed: dict[str, dict[str, Any]]) -> Iterator[str]:
    yield f"{'speed-up':>9}{'Numba':>11}{'Surefold':>11}"
    for name, each in sorted(timed.items(), key=lambda item: -item[1]["numba_seconds"]):
        times = "".join(f"{_duration(each[key]):>11}" for key in ("numba_seconds", "surefold_seconds"))
        yield f"{each['speedup']:>8.2f}x{times}  {name}"
    if len(timed) > 1:
        mean = statistics.geometric_mean(each["speedup"] for each in timed.values())
        yield f"{mean:>8.2f}x{'':22}  geometric mean"


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.1f} {unit}"


def _totals(summary: dict[str, Any]) -> str:
    statuses = Counter(each["status"] for each in summary["functions"].values())
    counts = {label: sum(statuses[kind] for kind in kinds) for label, kinds in _GROUPS.items()}
    total, groups = statuses.total(), ", ".join(f"{n} {label}" for label, n in counts.items() if n)
    verdict = "" if summary["faults"] else " No fault found."
    ending = f" The program ended with status {summary['status']}." if summary["status"] else ""
    return f"{total} function{'s' * (total != 1)}: {groups}.{verdict}{ending}"
