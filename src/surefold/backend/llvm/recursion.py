"""A recursive loop, with a stack of its own.

"descend" pushes a frame: the values that its caller still needs, and the place to go on from. "ascend" jumps
to the place of the top frame. So depth does not depend on the thread's stack, what no call changes stays in
registers, and an error needs no unwinding. The stack starts as a small local array, and moves if it fills.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from surefold.analysis.costs import own_cost
from surefold.backend.liveness import Liveness
from surefold.backend.llvm.context import CONTEXT, Context
from surefold.backend.llvm.memory import Mark, iteration_mark, release
from surefold.backend.llvm.writer import Function, Slot, Value, bits_of, constant
from surefold.ir.nodes import Loop, Op
from surefold.ir.walk import ops
from surefold.support.abi import MAX_DEPTH, WORD

_LOCAL_BYTES = 4096


class _Stack:
    """Each call in progress takes one unit, so a test of the top also tests the depth."""

    def __init__(self, f: Function) -> None:
        self.f = f
        self.unit, self.most_calls = WORD, 1  # The largest frame, and the most units that one push takes.
        self.key = f.module.functions.index(f) << 32 | len(f.lines)
        # These stand in the text until their values are known.
        self._unit, self._most_calls = (Value("i64", f"{name}{self.key}.") for name in ("UNIT", "CALLS"))
        self.local = f.stack(_LOCAL_BYTES)
        self.top = f.variable(self.local)
        self.limit = f.variable(self.local_limit)  # At or below it, there is room for any one push.

    @property
    def margin(self) -> Value:
        return self.f.binary("mul", self._unit, self._most_calls)

    @property
    def local_limit(self) -> Value:
        return self.f.offset(self.local, self.f.binary("sub", constant(_LOCAL_BYTES), self.margin))

    def size(self, calls: int) -> Value:
        return self.f.binary("mul", self._unit, calls)

    def push(self, size: Value, place: str) -> None:
        f = self.f
        f.set(self.top, f.offset(f.get(self.top), size))
        f.store(f.offset(f.get(self.top), -WORD), Value("ptr", f"blockaddress({f.name}, %{place})"))

    def pop(self, size: Value) -> None:
        self.f.set(self.top, self.f.offset(self.f.get(self.top), self.f.binary("sub", constant(0), size)))

    def close(self, start: int) -> None:
        for name, value in ((self._unit, self.unit), (self._most_calls, self.most_calls)):
            self.f.lines[start:] = [line.replace(name.text, str(value)) for line in self.f.lines[start:]]


class _Site(NamedTuple):
    calls: int
    label: str  # Where the caller goes on.


@dataclass
class Procedure:
    loop: Loop
    stack: _Stack
    is_nested: bool  # It calls an enclosing one, and so shares its stack.
    top: str
    end: str  # Where the first call goes on from its "ascend".
    mark: Mark | None = None  # Of the allocations made before this call.
    sites: list[_Site] = field(default_factory=list)
    returns: bool = False

    @property
    def first_frame(self) -> Value:
        return self.stack.size(1) if self.is_nested else constant(WORD)


def _open(c: Context, recursion: object) -> Procedure:
    found: Procedure = next(p for p in reversed(c.f.procedures) if p.loop.recursion is recursion)
    return found


def repeat(c: Context, loop: Loop) -> None:
    f, start = c.f, len(c.f.lines)
    called = {op.attr.recursion for op in ops(loop.body, "descend")}
    outer = next((p for p in c.f.procedures if p.loop.recursion in called), None)
    stack = outer.stack if outer else _Stack(f)
    procedure = Procedure(loop, stack, bool(outer), f.label(), f.label())
    stack.push(procedure.first_frame, procedure.end)
    f.jump(procedure.top)
    first = len(f.lines)
    f.at(procedure.top)
    c.f.procedures.append(procedure)
    c.depth += 1
    procedure.mark = iteration_mark(c, loop.body)
    c.spend(own_cost(loop))
    c.region(loop.body)
    f.jump(procedure.top)
    c.depth -= 1
    c.f.procedures.pop()
    if not procedure.returns:
        f.at(procedure.end)
        f.end("unreachable")
    _link(c, procedure, first)
    if not outer:
        stack.close(start)
    f.at(f.label())


def has_room(c: Context, op: Op) -> Value:
    f, stack = c.f, _open(c, op.attr).stack

    def fits() -> Value:
        return f.compare("ule", f.get(stack.top), f.get(stack.limit))

    with (
        f.when(f.invert(fits()), usually=False),
        f.when(f.compare("eq", f.get(stack.limit), stack.local_limit)),
    ):
        used = f.binary("sub", *(f.cast("ptrtoint", p, "i64") for p in (f.get(stack.top), stack.local)))
        most = f.binary("add", stack.size(MAX_DEPTH - 1), WORD)
        given = [CONTEXT, constant(stack.key), f.binary("add", most, stack.margin), stack.local, used]
        moved = f.call("sf_move_stack", given, "ptr", traits="cold nounwind")
        f.leave_unless(f.compare("ne", moved, Value("ptr", "null")), c.failed, usually=True)
        f.set(stack.top, f.offset(moved, used))
        f.set(stack.limit, f.offset(moved, most))
    return fits()


def descend(c: Context, op: Op) -> Value:
    site = _Site(op.attr.calls, c.f.label())
    _open(c, op.attr.recursion).sites.append(site)
    c.f.at(site.label)
    return constant(False, "i1")


def ascend(c: Context, op: Op) -> None:
    procedure = _open(c, op.attr)
    assert not procedure.returns, "a recursive loop has one end"
    procedure.returns = True
    release(c, procedure.mark, [c.read(address) for address in op.args])
    c.f.at(procedure.end)
    procedure.stack.pop(procedure.first_frame)


def _link(c: Context, procedure: Procedure, start: int) -> None:
    """Fills in the saving and restoring, now that all uses are known."""
    f, stack, sites = c.f, procedure.stack, procedure.sites
    live = Liveness(f, start)
    shared = {op.attr for op in ops(procedure.loop.body, "forget")}
    cells = {slot.pointer.text: holder for holder, slot in c.slots.items()}
    # Whatever else a call reads before it sets it, such as the fuel, belongs to all the calls.
    common = {name for name in live.at[procedure.top] if name not in cells}
    common |= {name for name, holder in cells.items() if holder in shared}
    saved = [sorted(live.at[site.label] - common) for site in sites]
    slots = live.demoted({name for names in saved for name in names})
    for site, names in zip(sites, saved, strict=True):
        frame = _layout([slots[name] for name in names])
        stack.unit = max(stack.unit, WORD + sum(map(_size, frame.values())))
        stack.most_calls = max(stack.most_calls, site.calls)
        with _arriving_at(f, start, site.label):
            for offset, slot in frame.items():
                f.store(f.offset(f.get(stack.top), offset), f.get(slot))
            stack.push(stack.size(site.calls), site.label)
            f.jump(procedure.top)
            f.at(site.label)
            stack.pop(stack.size(site.calls))
            for offset, slot in frame.items():
                f.set(slot, f.load(f.offset(f.get(stack.top), offset), slot.element, slot.lanes))
    if procedure.returns:
        with _arriving_at(f, start, procedure.end):
            places = ", ".join(f"label %{label}" for label in (procedure.end, *(s.label for s in sites)))
            f.end(f"indirectbr {f.load(f.offset(f.get(stack.top), -WORD), 'ptr')}, [{places}]")
            f.at(procedure.end)


def _size(slot: Slot) -> int:
    return WORD * -(-bits_of(slot.element) * max(1, slot.lanes) // (8 * WORD))


def _layout(slots: list[Slot]) -> dict[int, Slot]:
    return {sum(map(_size, slots[:k])): slot for k, slot in enumerate(slots)}


@contextmanager
def _arriving_at(f: Function, start: int, label: str) -> Iterator[None]:
    """Writes code in place of the label, and of the jump that falls into it."""
    position = f.lines.index(f"{label}:", start)
    rest, falls = f.lines[position + 1 :], f.lines[position - 1] == f"br label %{label}"
    del f.lines[position - falls :]
    with f.rewriting():
        if not falls:
            f.lines.append(f"{f.label()}:")
        yield
    f.lines += rest
