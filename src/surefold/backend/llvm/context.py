"""The state of one function's emission. A value is one for all lanes, evenly spaced, or a vector."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from surefold.analysis.intervals import Interval, width
from surefold.backend import line_tables
from surefold.backend.llvm.cpu import Processor
from surefold.backend.llvm.masks import WideMaskFunction
from surefold.backend.llvm.writer import Function, Module, Slot, Value, constant, constants
from surefold.ir.attributes import Callee
from surefold.ir.nodes import Block, Cell, Fault, Fold, If, Kind, Memory, Node, Op, Region
from surefold.ir.operations import const
from surefold.support import compiler_options
from surefold.support.abi import CONTEXT_SITE, CONTEXT_VALUES, MAX_REPORTED, WORD, Site, Span
from surefold.transforms.vectorize.lane_count import Lanes

CONTEXT = Value("ptr", "%context")
_FUEL = 300_000  # Instructions between polls.
ELEMENTS = {Kind.BOOL: "i1", Kind.F32: "float", Kind.F64: "double", Kind.ADDRESS: "ptr"}


class Spaced(NamedTuple):
    """Lane k holds `first + k * step`, modulo 2**64."""

    first: Value
    step: Value


@dataclass
class Unit:
    """What the functions of one module share."""

    module: Module
    processor: Processor
    region: "Callable[[Context, Region], None]"  # Emits one.
    alias_notes: dict[Memory, str]
    on_stack: set[Op]  # Allocations.
    sites: dict[Site, int] = field(default_factory=dict)
    stacked_if_small: frozenset[Op] = frozenset()
    functions: dict[tuple[Callee, int], str] = field(default_factory=dict)  # Names, by lane width.


@dataclass
class Step:
    """The vector step that is being emitted."""

    lanes: Lanes
    width: int
    abandon: str  # The label at which scalar code takes over.
    part: int = 0  # Which of a granule's, if it is wider than the step.
    mask: Value | None = None  # None when every lane is active.
    staying: dict[Block, Slot] = field(default_factory=dict)  # The lanes that have not left it.
    sites: dict[Op, Callable[[], Value | None]] = field(default_factory=dict)  # Emit the loop's own folds.
    unblended: set[Op] = field(default_factory=set)
    # Evidence of overflow, gathered by an operator and tested later against a bound, by element type.
    doubts: dict[tuple[str, str, int], Slot] = field(default_factory=dict)
    settlements: int = 0
    # Values that are zero outside a mask.
    cleared: dict[Value, Value | None] = field(default_factory=dict)
    # Whether a record was loaded, and one field.
    fields: dict[Op, tuple[Value, Slot]] = field(default_factory=dict)
    tiles: dict[Op, list[Value]] = field(default_factory=dict)  # What a load gives on the coming trips.
    idle_exits: dict[int, str] = field(default_factory=dict)  # By a loop body's id: the label after it.


class Context:
    def __init__(self, unit: Unit, header: str) -> None:
        self.unit = unit
        if unit.processor.family == "neon":
            # Scheduled as for an in-order core, the registers of a vector take turns, which hides latency.
            header += ' "tune-cpu"="cortex-a55"'
        wide_masks = unit.processor.family in ("neon", "avx2", "ssse3")
        bits = unit.processor.vectors.bits
        self.f = WideMaskFunction(unit.module, header, bits) if wide_masks else Function(unit.module, header)
        self.values: dict[Op, Value] = {}
        self.spaced: dict[Op, Spaced] = {}
        self.slots: dict[Cell | Fold, Slot] = {}
        self.accumulators: dict[Fold, Any] = {}
        self.labels: dict[Block, str] = {}
        self.named_loops: list[tuple[str, Op]] = []
        self.depth = 0
        self._marks_lines = compiler_options.current().line_tables
        self.step: Step | None = None
        self.predicate: Value | None = None  # In scalar code, whether a branch-free arm is the one taken.
        self.outer_divisions: set[Op] = set()  # Those that stand beside an inner loop.
        self.column_loads: dict[Op, Op] = {}  # Scalar loads to prefetch, with their strides.
        self.converted: list[If] = []  # Branches to predicate.
        self.histories: dict[If, Slot] = {}  # Of the branches that are being sampled.
        self.failed = self._returns_failure = self.f.label()
        self._fuel = self.f.variable(constant(_FUEL))

    def region(self, region: Region) -> None:
        place = self.f.place
        self.unit.region(self, region)
        self.f.place = place

    def locate(self, node: Node) -> None:
        """What is emitted next belongs to this node's line of the source, if it has one."""
        if self._marks_lines and (span := getattr(node, "span", None)):
            self.f.place = line_tables.mark(span)

    def finish(self) -> None:
        self.f.end("ret i64 0")
        self.f.at(self._returns_failure)
        self.f.end("ret i64 1")

    # Values

    def lanes(self, thing: object) -> int:
        """How many lanes a value, cell or fold has: zero unless it varies."""
        return self.step.width if self.step and thing in self.step.lanes.uniformity.varying else 0

    def bits(self, bounds: Interval, lanes: int) -> int:
        """Only vectors gain from being narrow."""
        return width(bounds) if lanes else max(64, width(bounds))

    def element(self, thing: Op | Cell | Fold, lanes: int) -> str:
        return ELEMENTS.get(thing.kind) or f"i{self.bits((thing.lo, thing.hi), lanes)}"

    def read(self, op: Op, lanes: int = 0, bits: int | None = None) -> Value:
        """The value in so many lanes; an integer in so many bits, which may cut it."""
        f = self.f
        element = f"i{bits}" if bits and op.kind is Kind.INT else self.element(op, lanes)
        if op.code == "const":
            return constant(op.attr, element, lanes)
        if op in self.spaced:
            first, step = (
                f.splat(f.resize(v, min(64, int(element[1:])), True), lanes) for v in self.spaced[op]
            )
            value = f.binary("add", first, f.binary("mul", step, constants(range(lanes), first.element)))
        else:
            value = self.values[op]
        return f.splat(f.resize(value, int(element[1:]), op.lo < 0) if op.kind is Kind.INT else value, lanes)

    def read_for(self, op: Op, holder: Op | Cell | Fold, lanes: int) -> Value:
        return self.read(op, lanes, self.bits((holder.lo, holder.hi), lanes) if op.kind is Kind.INT else None)

    def held_bits(self, op: Op, least: int) -> int:
        """A width for an operation on vectors: narrowing them first would cost more than it saves."""
        held = [self.values[a].bits for a in op.args if self.lanes(a) and a.kind is Kind.INT]
        return max(least, min(held, default=0))

    def word(self, op: Op) -> Value:
        return self.read(op, 0, 64)

    def spacing(self, op: Op) -> Spaced:
        return self.spaced.get(op) or Spaced(self.word(op), constant(0))

    def is_consecutive(self, op: Op) -> bool:
        return self.step is not None and self.step.lanes.uniformity.steps.get(op) == 1

    def slot(self, holder: Cell | Fold) -> Slot:
        if holder not in self.slots:
            lanes = self.lanes(holder)
            self.slots[holder] = self.f.slot(self.element(holder, lanes), lanes)
        return self.slots[holder]

    # Masks

    @property
    def mask(self) -> Value | None:
        return self.step.mask if self.step else None

    def active(self, condition: Value) -> Value:
        return self.f.select(self.mask, condition, 0) if self.mask else condition

    def blend(self, value: Value, idle: Value | float) -> Value:
        if not (self.mask and value.lanes) or (idle == 0 and self.is_cleared(value)):
            return value
        return self.f.select(self.mask, value, idle)

    def cleared(self, value: Value, is_so: bool) -> Value:
        """Note that the value is zero in the lanes that are now idle."""
        if self.step and is_so:
            self.step.cleared[value] = self.mask
        return value

    def is_cleared(self, value: Value) -> bool:
        return bool(self.step and self.mask and self.step.cleared.get(value) == self.mask)

    @contextmanager
    def unmasked(self, really: bool) -> Iterator[None]:
        mask = self.mask
        if self.step and really:
            self.step.mask = None
        yield
        if self.step:
            self.step.mask = mask

    def any(self, mask: Value) -> Value:
        return self.f.reduce("or", mask)

    # Leaving

    def fail_if(self, bad: Value, fault: Fault, span: Span | None, reported: Sequence[Op]) -> None:
        f = self.f
        if self.step:
            bad = self.any(self.active(bad)) if bad.lanes else bad
            f.leave_unless(f.invert(bad), self.step.abandon, usually=True)
            return
        with f.when(bad, usually=False), ExitStack() as taken:
            if self.predicate:  # Frozen, or LLVM would branch on the predicate first.
                taken.enter_context(f.when(f.new(f"freeze {self.predicate}", "i1")))
            unrolled = [(name, const(index)) for name, index in getattr(span, "trips", ())]
            self.describe(fault, span, reported, self.named_loops + unrolled)
            f.jump(self.failed)

    def doubt(self, evidence: Value, operator: str, most: int) -> None:
        """Abandon the step, at the next `settle`, if an active lane's evidence exceeds `most`."""
        assert self.step
        f, lanes = self.f, min(evidence.lanes, self.unit.processor.vectors.bits // evidence.bits)
        key = operator, f"<{lanes} x {evidence.element}>", most
        slot = self.step.doubts[key] = self.step.doubts.get(key) or f.zeroed(evidence.element, lanes)
        parts = [*f.split(self.blend(evidence, 0), lanes), f.get(slot)]
        while len(parts) > 1:
            a, b, *rest = parts
            parts = [*rest, f.binary("or", a, b) if operator == "or" else f.intrinsic(operator, a, b)]
        f.set(slot, parts[0])

    def settle(self) -> None:
        """Must come before whatever a wrong value could make unsafe, endless or visible."""
        if self.step:
            self.step.settlements += 1
            for (operator, _, most), slot in self.step.doubts.items():
                fine = self._is_at_most(self.f.get(slot), operator, most)
                self.f.set(slot, 0)
                self.f.leave_unless(fine, self.step.abandon, usually=True)

    def _is_at_most(self, evidence: Value, operator: str, most: int) -> Value:
        f, bits, size = self.f, evidence.bits, evidence.bits * evidence.lanes
        if operator != "or" or size < 128 or not most:
            return f.compare("ule", f.reduce(operator, evidence), most)
        excess = sum((2**bits - 1 - most) << shift for shift in range(0, 64, bits))
        words = f.cast("bitcast", evidence, "i64", size // 64)
        if self.unit.processor.family == "neon":
            return f.compare("eq", f.binary("and", f.reduce("or", words), excess), 0)
        return f.compare("eq", f.cast("bitcast", f.binary("and", words, excess), f"i{size}", 0), 0)

    @contextmanager
    def trip(self) -> Iterator[None]:
        """One trip of an inner loop: if it settles at all, it must settle what it leaves for the next."""
        before = self.step.settlements if self.step else 0
        yield
        if self.step and self.step.settlements != before:
            self.settle()

    def describe(
        self, fault: Fault, span: Span | None, reported: Sequence[Op], loops: list[tuple[str, Op]]
    ) -> None:
        """Put a site and its values in the context."""
        f = self.f
        loops = loops[max(0, len(loops) + len(reported) - MAX_REPORTED) :]
        values = [*reported, *(index for _, index in loops)]
        site = Site(
            fault.action, fault.message, span, tuple(v.kind.value for v in values), tuple(n for n, _ in loops)
        )
        f.store(
            f.offset(CONTEXT, CONTEXT_SITE), constant(self.unit.sites.setdefault(site, len(self.unit.sites)))
        )
        for position, value in enumerate(values):
            f.store(f.offset(CONTEXT, CONTEXT_VALUES + 2 * WORD * position), self.boxed(value))

    def boxed(self, op: Op) -> Value:
        value = self.read(op, 0, 128)
        if op.kind is Kind.F32:
            return self.f.cast("fpext", value, "double")
        return self.f.resize(value, 128, False) if op.kind is Kind.BOOL else value

    def call_runtime(self, name: str, *args: Value, traits: str = "") -> None:
        """Call a function that may fail."""
        status = self.f.call(name, [CONTEXT, *args], "i64", traits=traits)
        self.f.leave_unless(self.f.compare("eq", status, 0), self.failed, usually=True)

    def spend(self, instructions: Value | float, poll: bool = True) -> None:
        """Count work done, and look for signals once there has been enough."""
        f = self.f
        spent = instructions if isinstance(instructions, Value) else constant(1 + int(instructions))
        left = f.binary("sub", f.get(self._fuel), spent)
        f.set(self._fuel, left)
        if poll:
            # Frozen, or LLVM compares before it subtracts, and so cannot use the subtraction's flags.
            with f.when(f.compare("slt", f.new(f"freeze {left}", "i64"), 0), usually=False):
                self.call_runtime(
                    "sf_poll", traits="cold nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)"
                )
                f.set(self._fuel, _FUEL)
