"""Loop versioning: a copy of an innermost loop runs without its index checks if they pass at both its ends.

The original stays as a cold copy, to raise the error.
"""

from surefold.analysis.variance import from_index
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, If, Kind, Op, Region
from surefold.ir.operations import COMPARISONS, EXACTLY, FLOATS, const
from surefold.ir.versioning import fork, insert_before
from surefold.ir.walk import defined, escapes, is_innermost, ops, regions, remove, substitute

_FIXED, _LINEAR, _MONOTONE = range(3)
_REBUILT = {"add", "sub", "neg", "mul", "and", "assume", *COMPARISONS}  # `limits` keeps these whole.


def version_loops(region: Region) -> None:
    for node in list(region):
        if isinstance(node, For) and is_innermost(node):
            if not node.schedule.cold and any(ops(node.body, "check")):
                _Versioner(node).hoist(region)
        else:
            for part in regions(node):
                version_loops(part)


class _Versioner:
    def __init__(self, loop: For) -> None:
        self._loop = loop
        self._inside = defined(loop.body)
        self._build = Builder(span=loop.span)
        self._ends: dict[Op, tuple[Op, Op, int] | None] = {}
        self._assumed: dict[Op, Op] = {}  # Each `likely` that holds, and each choice that it settles.
        self._cleared: list[Op] = []
        self._holds = const(True)
        self._positional = from_index(loop)

    def hoist(self, home: Region) -> None:
        loop = self._loop
        self._ends[loop.index] = loop.start, self._build.op("sub", loop.stop, 1), _LINEAR
        self._region(loop.body)
        if not self._cleared:
            return
        condition = self._build.op("likely", self._holds)
        insert_before(home, loop, self._build.region)
        _, quick = fork(home, loop, condition)
        twins = dict(zip(ops(loop.body), ops(quick.body), strict=True)) | {loop.index: quick.index}
        substitute(quick.body, {twins[op]: twins.get(value, value) for op, value in self._assumed.items()})
        remove(quick.body, (twins[op] for op in (*self._cleared, *self._assumed)))
        loop.schedule.cold = True

    def _region(self, region: Region) -> None:
        """Skips what a test of the index guards, since that is often there to keep it from the ends."""
        for node in region:
            if isinstance(node, Op):
                self._op(node)
            elif not (isinstance(node, If) and node.condition in self._positional):
                for part in regions(node):
                    self._region(part)
            elif escapes([node]):
                return

    def _op(self, op: Op) -> None:
        if op.code == "select" and op.args[0] in self._assumed:
            self._assumed[op] = self._assumed.get(op.args[1], op.args[1])
        elif op.code == "likely" and op in self._positional and self._require(op.args[0]):
            self._assumed[op] = const(True)
        elif op.code == "check" and op.attr.obligation != "raise" and self._require(op.args[0]):
            self._cleared.append(op)

    def _require(self, condition: Op) -> bool:
        ends = self._at_ends(condition)
        if ends is None or any(end.code == "const" and not end.attr for end in ends[:2]):
            return False
        self._holds = self._build.op("and", self._holds, self._build.op("and", *ends[:2]))
        return True

    def _at_ends(self, op: Op) -> tuple[Op, Op, int] | None:
        """The value in the first and last iterations, if it lies between those in all the others."""
        op = self._assumed.get(op, op)
        if op not in self._ends:
            self._ends[op] = self._rebuild(op) if op in self._inside else (op, op, _FIXED)
        return self._ends[op]

    def _rebuild(self, op: Op) -> tuple[Op, Op, int] | None:
        by_constant = op.code == "shr" and op.args[1].code == "const" and op.args[1].attr > 0
        if not (by_constant or op.code in _REBUILT) or any(a.kind in FLOATS for a in op.args):
            return None
        parts = [ends for ends in map(self._at_ends, op.args) if ends]
        if len(parts) < len(op.args):
            return None
        if op.code == "assume":
            return parts[0]
        degree = _degree(op, [part[2] for part in parts])
        if degree is None:
            return None
        attr = EXACTLY if op.code in COMPARISONS else op.attr
        first, last = (
            self._build.op(op.code, *(part[end] for part in parts), kind=op.kind, attr=attr) for end in (0, 1)
        )
        return first, last, degree


def _degree(op: Op, degrees: list[int]) -> int | None:
    """For a condition, anything but None means that it holds between two places where it holds."""
    moving = [degree for degree in degrees if degree != _FIXED]
    if not moving or op.code == "and":
        return max(degrees) if op.kind is Kind.BOOL or op.code != "and" else None
    if op.code in ("eq", "ne") or (len(moving) == 2 and (op.code == "mul" or _MONOTONE in moving)):
        return None
    return _MONOTONE if op.code == "shr" else max(moving)
