"""Which values a recursive call must save: liveness analysis on a stretch of LLVM text."""

import re
from collections.abc import Collection

from surefold.backend.llvm.writer import Function, Slot, Value

_NAME = re.compile(r"%v\d+")
_LABEL = re.compile(r"label %(\w+)")


def _written(line: str, variables: Collection[str]) -> str | None:
    """The value that the instruction defines, or the variable that it sets."""
    if line.startswith("%"):
        return line.partition(" ")[0]
    last = line.rpartition(" ")[2]
    return last if line.startswith("store") and last in variables else None


class Liveness:
    """Of the values and variables that the function's lines set, from `start` on."""

    def __init__(self, f: Function, start: int) -> None:
        self._f, self._start = f, start
        blocks: dict[str, list[str]] = {}
        block: list[str] = []
        for line in f.lines[start:]:
            if line.endswith(":"):
                block = blocks[line[:-1]] = []
            else:
                block.append(line)
        read: dict[str, set[str]] = {}
        written: dict[str, set[str]] = {}
        for label, block in blocks.items():
            read[label], written[label] = set(), set()
            for line in block:
                target = _written(line, f.variables)
                read[label] |= set(_NAME.findall(line)) - {target} - written[label]
                written[label].update([target] if target else [])
        own = set[str]().union(*written.values())
        following = {
            label: [to for line in block[-1:] for to in _LABEL.findall(line) if to in blocks]
            for label, block in blocks.items()
        }
        self.at = {label: names & own for label, names in read.items()}  # At each block's start.
        changed = True
        while changed:
            changed = False
            for label in reversed(blocks):
                after = set[str]().union(*(self.at[to] for to in following[label])) - written[label]
                changed |= not after <= self.at[label]
                self.at[label] |= after

    def demoted(self, names: Collection[str]) -> dict[str, Slot]:
        """Keeps each value in a variable, so that it can be set again. Variables stay as they are."""
        f = self._f
        slots = {name: f.slot(*f.types[name]) for name in sorted(names) if name not in f.variables}
        lines, f.lines[self._start :] = f.lines[self._start :], []
        with f.rewriting():
            for line in lines:
                target = _written(line, ())
                used = dict.fromkeys(name for name in _NAME.findall(line) if name != target and name in slots)
                loaded = {name: f.get(slots[name]).text for name in used}
                f.lines.append(_replaced(line, loaded) if loaded else line)
                if target in slots:
                    f.set(slots[target], Value(slots[target].element, target, slots[target].lanes))
        return {name: slots.get(name) or f.variables[name] for name in names}


def _replaced(line: str, names: dict[str, str]) -> str:
    return _NAME.sub(lambda found: names.get(found[0], found[0]), line)
