"""A block's own counters, in shared memory, for the first entries of the tables that its loop adds to.

They have 32 bits, since wider atomics on shared memory are loops. A carry goes straight to the table.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from surefold.backend.cuda.block_loops import ceiling, trip_count
from surefold.backend.cuda.context import KernelContext, atomic
from surefold.backend.llvm.writer import Value, constant
from surefold.ir.nodes import For, Op
from surefold.ir.operations import extents
from surefold.ir.walk import free_values, ops
from surefold.runtime.cuda.protocol import COUNTERS
from surefold.support.abi import WORD

_BITS = 32
_SIZE = _BITS // 8


class Counters:
    def __init__(self, c: KernelContext, table: Op, most: int) -> None:
        self._c, self._table, self._shared = c, c.read(table.args[0]), c.shared(most * _SIZE)
        size = constant(1)
        for extent in extents(table):
            size = c.f.binary("mul", size, c.word(extent))
        self._count = c.f.intrinsic("umin", size, most)
        with self._each() as entry:
            c.f.store(self._counter(entry), constant(0, f"i{_BITS}"))

    def add(self, address: Value, term: Value) -> Value:
        """Gives what is left to add to the table itself."""
        f = self._c.f
        offset = f.binary("sub", *(f.cast("ptrtoint", each, "i64") for each in (address, self._table)))
        entry, left = f.binary("udiv", offset, WORD), f.variable(term)
        with f.when(f.compare("ult", entry, self._count)):
            low = f.resize(term, _BITS, False)
            before = atomic(f, "add", self._counter(entry), low)
            total = f.binary("add", f.resize(before, 64, False), term)
            f.set(left, f.binary("and", total, -(2**_BITS)))
        return f.get(left)

    def flush(self) -> None:
        f = self._c.f
        with self._each() as entry:
            count = f.resize(f.load(self._counter(entry), f"i{_BITS}"), 64, False)
            with f.when(f.compare("ne", count, 0)):
                atomic(f, "add", f.offset(self._table, f.binary("mul", entry, WORD)), count)

    def _counter(self, entry: Value) -> Value:
        return self._c.f.offset(self._shared, self._c.f.binary("mul", entry, _SIZE))

    @contextmanager
    def _each(self) -> Iterator[Value]:
        c, f = self._c, self._c.f
        with f.count(constant(0), ceiling(f, trip_count(f, c.thread, self._count), c.threads)) as step:
            yield f.binary("add", c.thread, f.binary("mul", step, c.threads))


@contextmanager
def counting_in_shared_memory(c: KernelContext, loop: For) -> Iterator[None]:
    """Around a block's part of the loop. Nothing reads such a table before the launch has ended."""
    outside = set(free_values([loop]))
    added_to = (store.args[0] for store in ops(loop.body, "store") if store.attr.atomic == "add")
    tables = [table for table in dict.fromkeys(added_to) if table in outside and table.attr.dtype == "int64"]
    counters = {table: Counters(c, table, COUNTERS // len(tables)) for table in tables}
    c.counters = {table: each.add for table, each in counters.items()}
    if counters:
        c.barrier()
    yield
    if counters:
        c.barrier()
    for each in counters.values():
        each.flush()
