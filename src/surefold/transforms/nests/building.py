"""What the transformations of nests build their new loops from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from surefold.analysis.costs import constant_trips
from surefold.analysis.intervals import INT64, bounds, meet
from surefold.ir.builder import Builder, Operand
from surefold.ir.nodes import Fault, Fold, For, If, Kind, Memory, Op, Order, Region, Verdict
from surefold.ir.operations import EXACTLY, const, item_size
from surefold.ir.walk import clone, ops, private_state
from surefold.support import compiler_options
from surefold.support.abi import MAX_EXTENT

# Of a test that only decides whether a new version may run. An `Attempt` catches it.
DECLINED = Fault("raise", "AssertionError", "the transformed nest cannot run")


def as_op(value: Operand) -> Op:
    return value if isinstance(value, Op) else const(value)


def copy_of(loop: For, values: dict[Op, Op] | None = None) -> For:
    """With variables of its own. `values` maps outer values, and gains the inner ones."""
    (made,) = clone([loop], {} if values is None else values, private_state(loop.body))
    assert isinstance(made, For)
    return made


def is_proved_parallel(loop: For) -> bool:
    """By the prover, with no test at run time. Cells and folds are another matter."""
    verdict = loop.verdict
    return verdict.independent and not (verdict.guard or verdict.scatters or verdict.one_by_one)


def is_long(loop: For, least: int = 8) -> bool:
    """Unless its trips are known to be fewer."""
    trips = constant_trips(loop)
    return trips is None or trips >= least or compiler_options.current().tiny_tiles


def outer_folds(loop: For) -> set[Fold]:
    """Those that it feeds, and that are opened outside it."""
    return {op.attr for op in ops(loop.body, "fold")} - {op.attr for op in ops(loop.body, "open")}


class NestBuilder(Builder):
    """Its arithmetic is on counts, which lie from 0 to `MAX_EXTENT`, and so never gets a limit."""

    def count(self, code: str, first: Operand, second: Operand, most: int = MAX_EXTENT) -> Op:
        """An operation whose result is known to lie from 0 to `most`."""
        return self.op("assume", self.op(code, first, second), attr=(0, most))

    def pieces(self, count: Operand, size: Operand) -> Op:
        """How many of that size, which is positive, cover the count."""
        size = self.op("max", size, 1)
        return self.count("floordiv", self.op("add", count, self.op("sub", size, 1)), size)

    def rounded_up(self, count: Operand, multiple: Operand) -> Op:
        return self.count("mul", self.pieces(count, multiple), multiple)

    def piece(self, number: Op, size: Operand, count: Operand, most: int) -> tuple[Op, Op]:
        """The start and length of one of the `pieces`, whose size is at `most` so much."""
        first = self.count("mul", number, size)
        return first, self.count("min", self.op("sub", count, first), size, most)

    def index_of(self, loop: For, start: Op, offset: Operand) -> Op:
        """A value of the loop's index, or the end of its range."""
        lo, hi = meet(bounds(loop.index), INT64)
        return self.op("assume", self.op("add", start, offset), attr=(lo, min(hi + 1, INT64[1])))

    def workers(self) -> Op:
        return self.op("workers", kind=Kind.INT, attr=(1, 2**16))

    def at_most(self, first: Operand, second: Operand) -> Op:
        """A comparison that cannot overflow, whatever its operands."""
        return self.op("le", first, second, attr=EXACTLY)

    def all_of(self, *conditions: Op) -> Op:
        holds = const(True)
        for condition in conditions:
            holds = self.op("and", holds, condition)
        return holds

    @contextmanager
    def loop(
        self, start: Operand, stop: Operand, independent: bool = False, like: For | None = None
    ) -> Iterator[For]:
        """Builds its body. `explain` takes it for a version of the loop that it is `like`."""
        made = For(
            Op("index", Kind.INT), as_op(start), as_op(stop), [], span=self.span, verdict=Verdict(independent)
        )
        if like:
            made.span, made.user, made.reason = like.span, like.user, like.reason
        self.add(made)
        with self.into(made.body):
            yield made

    @contextmanager
    def blocks(self, loop: For, size: Operand) -> Iterator[tuple[Op, Op]]:
        """Builds the body of a loop over blocks of its trips. Gives the start and the end of one."""
        padded = self.op("add", self.op("sub", loop.stop, loop.start), self.op("sub", size, 1))
        with self.loop(0, self.op("floordiv", padded, self.op("max", size, 1))) as made:
            begin = self.index_of(loop, loop.start, self.op("mul", made.index, size))
            length = self.count("min", self.op("sub", loop.stop, begin), size, 2**16)
            yield begin, self.index_of(loop, begin, length)

    @contextmanager
    def tasks(self, count: Op, like: For) -> Iterator[For]:
        """A loop for the pool. Inside another it has the workers only when that one is a single task."""
        with self.loop(0, count, independent=True, like=like) as made:
            made.order, made.schedule.wants_threads = Order.EXACT, True
            yield made

    @contextmanager
    def when(self, condition: Op) -> Iterator[Region]:
        branch = If(condition, [], [])
        self.add(branch)
        with self.into(branch.then):
            yield branch.then

    def scratch(
        self, kind: Kind | str, shape: Sequence[Operand], nesting: Sequence[int] = (), zeroed: bool = False
    ) -> Op:
        """A new buffer of a kind or dtype. `nesting` lists its axes from the outermost in memory."""
        dtype = kind if isinstance(kind, str) else "int64" if kind is Kind.INT else kind.value
        memory = Memory("scratch", dtype, "fresh")
        size, strides = const(item_size(memory.dtype)), {}
        for axis in reversed(nesting or range(len(shape))):
            strides[axis], size = size, self.count("mul", size, shape[axis], INT64[1])
        address = self.op("allocate", size, attr=(memory, zeroed))
        return self.op("buffer", address, *shape, *(strides[axis] for axis in sorted(strides)), attr=memory)
