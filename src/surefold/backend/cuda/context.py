"""The state of one kernel's emission, and what the threads of a block do together."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from surefold.backend.llvm.context import CONTEXT, Context, Unit
from surefold.backend.llvm.writer import Function, Value, constant
from surefold.ir.nodes import For, Op
from surefold.ir.operations import indices, strides
from surefold.runtime.cuda import protocol
from surefold.runtime.cuda.protocol import NONE, WARP, Header
from surefold.support.abi import CONTEXT_RESERVED, CONTEXT_SITE, WORD

PARAMETERS = Value("ptr", "%parameters")
BODY = "body"
_SCRATCH = 2048  # Bytes of shared memory in which a collective step may leave something for each warp.
_FUEL = 100_000  # Instructions between polls.
_ALL_LANES = constant(-1, "i32")


def register(f: Function, name: str) -> Value:
    return f.resize(f.call(f"llvm.nvvm.read.ptx.sreg.{name}.x", [], "i32"), 64, False)


def header(f: Function, name: str, element: str = "i64") -> Value:
    value = f.load(f.offset(PARAMETERS, WORD * Header._fields.index(name)), element)
    return in_global_memory(f, value) if element == "ptr" else value


def in_global_memory(f: Function, pointer: Value) -> Value:
    """Tells LLVM so, which then need not use generic addressing."""
    return f.cast("addrspacecast", f.cast("addrspacecast", pointer, "ptr addrspace(1)"), "ptr")


def address_of(c: Context, access: Op) -> Value:
    f, buffer = c.f, access.args[0]
    address = c.read(buffer.args[0])
    for index, stride in zip(indices(access), strides(buffer), strict=True):
        address = f.offset(address, f.binary("mul", c.word(index), c.word(stride)))
    return address


def atomic(f: Function, operator: str, pointer: Value, value: Value) -> Value:
    """Relaxed. What it wrote is read only after a barrier or the kernel's end, or else as a hint."""
    return f.new(f"atomicrmw {operator} {pointer}, {value} monotonic, align {value.bits // 8}", value.element)


def peek(f: Function, pointer: Value) -> Value:
    return f.new(f"load volatile i64, {pointer}, align {WORD}", "i64")


def copy_context(f: Function, target: Value, source: Value) -> None:
    """Volatile, or ptxas would load it all at once, and every thread would need the registers for that."""
    with f.count(constant(0), constant(CONTEXT_RESERVED // WORD)) as word:
        place = f.binary("mul", word, WORD)
        f.store(f.offset(target, place), peek(f, f.offset(source, place)))


class KernelContext(Context):
    """While `together`, every thread of the block runs the same code on the same values.

    In a loop that is `spread`, each has an iteration of its own, at `position`.
    """

    def __init__(self, unit: Unit, spread: frozenset[For], can_fail: bool, together: bool) -> None:
        super().__init__(
            unit, f"internal i64 @{BODY}({CONTEXT}, {PARAMETERS}) alwaysinline convergent nounwind"
        )
        f = self.f
        unit.module.globals[BODY] = ""
        unit.module.globals[protocol.SHARED] = (
            f"@{protocol.SHARED} = external addrspace(3) global [0 x i8], align 16"
        )
        self.spread, self.can_fail, self.together = spread, can_fail, together
        self.position: Value | None = None
        self.packs: dict[Op, Callable[[], None]] = {}  # Those that the spread loop completes.
        self.counters: dict[Op, Callable[[Value, Value], Value]] = {}  # `Counters.add`, by table.
        self.allocates = False
        self.in_whole_batch = False  # The thread is known to have an iteration.
        self.store_targets: dict[Op, Value] = {}  # For the stores that a batch puts off.
        self.most_threads, self.longest_batch = protocol.MOST_THREADS, 1
        self.thread, self.threads, self.block = (register(f, name) for name in ("tid", "ntid", "ctaid"))
        self.lane, self.warp = f.binary("and", self.thread, WARP - 1), f.binary("udiv", self.thread, WARP)
        self.warps = f.binary("udiv", self.threads, WARP)
        self.is_first = f.compare("eq", self.thread, 0)
        self.mailbox = header(f, "mailbox", "ptr")
        self.shared_bytes = 0
        self._shared = f.cast("addrspacecast", Value("ptr addrspace(3)", f"@{protocol.SHARED}"), "ptr")
        self.scratch = self.shared(_SCRATCH)  # Whoever uses it meets at a barrier before leaving it.
        self.lowest = self.shared(WORD)  # The first position at which the spread loop has stopped.
        # Threads that are together must poll together, whatever each has done alone.
        self._fuels = {state: f.variable(constant(_FUEL)) for state in (False, True)}
        with f.when(self.is_first):
            f.store(self.lowest, constant(NONE))

    def shared(self, size: int) -> Value:
        place = self.f.offset(self._shared, self.shared_bytes)
        self.shared_bytes += size + -size % 16
        return place

    def barrier(self) -> None:
        self.f.call("llvm.nvvm.barrier.cta.sync.aligned.all", [constant(0, "i32")], "void")

    def meet_in_warp(self) -> None:
        """A barrier for its threads alone."""
        self.f.call("llvm.nvvm.bar.warp.sync", [_ALL_LANES], "void")

    def pin_loads(self) -> None:
        """ptxas would put loads off until after a check, but not past a store. This one never happens."""
        if self.can_fail:
            with self.f.when(self.f.compare("eq", header(self.f, "grain"), 0)):
                self.f.store(self.mailbox, constant(0))

    @contextmanager
    def once(self) -> Iterator[None]:
        """Writes that the block makes once, after all its reads so far and before any that follow."""
        if not self.together:
            yield
            return
        self.barrier()
        with self.f.when(self.is_first):
            yield
        self.barrier()

    def shuffle(self, mode: str, value: Value, lane: Value | int) -> Value:
        """The value in that lane ("idx"), so many lanes "down", or in this lane xor that ("bfly")."""
        f, is_float = self.f, value.element in ("float", "double")
        source = f.resize(lane, 32, False) if isinstance(lane, Value) else constant(lane, "i32")
        whole = f.cast("bitcast", value, f"i{value.bits}") if is_float else value
        whole = f.resize(whole, max(32, whole.bits), False)
        result = constant(0, whole.element)
        for shift in range(0, whole.bits, 32):
            word = f.resize(f.binary("lshr", whole, shift), 32, False)
            arguments = [_ALL_LANES, word, source, constant(WARP - 1, "i32")]
            word = f.call(f"llvm.nvvm.shfl.sync.{mode}.i32", arguments, "i32")
            result = f.binary("or", result, f.binary("shl", f.resize(word, whole.bits, False), shift))
        result = f.resize(result, value.bits, False)
        return f.cast("bitcast", result, value.element) if is_float else result

    def ballot(self, condition: Value) -> Value:
        return self.f.resize(
            self.f.call("llvm.nvvm.vote.ballot.sync", [_ALL_LANES, condition], "i32"), 64, False
        )

    def spend(self, instructions: Value | float, poll: bool = True) -> None:
        """Gives up an iteration that comes after a failed one, since it might never end."""
        if not self.can_fail:
            return
        f, fuel = self.f, self._fuels[self.together]
        spent = instructions if isinstance(instructions, Value) else 1 + int(instructions)
        f.set(fuel, f.binary("sub", f.get(fuel), spent))
        if not poll:
            return
        with f.when(f.compare("slt", f.get(fuel), 0), usually=False):
            f.set(fuel, _FUEL)
            f.call("llvm.nvvm.nanosleep", [constant(0, "i32")], "void")  # Lets the warp's other lanes on.
            with f.when(self._is_abandoned(), usually=False):
                f.store(f.offset(CONTEXT, CONTEXT_SITE), constant(protocol.ABANDONED))
                f.jump(self.failed)

    def _is_abandoned(self) -> Value:
        f = self.f
        later = f.compare("ult", peek(f, f.offset(self.mailbox, protocol.FAILED_BLOCK)), self.block)
        if self.position:
            return f.binary("or", later, f.compare("ult", peek(f, self.lowest), self.position))
        if self.together:
            with self.once():
                f.store(self.scratch, later)
            later = f.load(self.scratch, "i1")
            self.barrier()
        return later
