"""Loads of up to 16 bytes, for loops that only read runs of memory and may take their terms in any order.

A thread then takes several consecutive iterations. That would scatter a warp's stores, so there are none.
"""

from surefold.backend.cuda.context import KernelContext, address_of
from surefold.backend.llvm import memory
from surefold.backend.llvm.context import Context
from surefold.backend.llvm.writer import Value, constant
from surefold.ir.nodes import For, Kind, Op
from surefold.ir.operations import item_size
from surefold.transforms.gpu.nests import WIDEST_LOAD, leading_loads, position_ops


class WideLoads:
    def __init__(self, c: KernelContext, loop: For, width: int) -> None:
        self._c, self._loop, self.width = c, loop, width
        self._head, self._positions = leading_loads(loop), position_ops(loop)
        self._places = {op: c.f.stack(WIDEST_LOAD) for op in self._head if op.code == "load"}

    def are_aligned(self, index: Value) -> Value:
        f, misfit = self._c.f, constant(0)
        for load, address in self._addresses(index).items():
            low = f.binary("and", f.cast("ptrtoint", address, "i64"), self.width * _size(load) - 1)
            misfit = f.binary("or", misfit, low)
        return f.compare("eq", misfit, 0)

    def fetch(self, index: Value) -> None:
        """For `width` iterations. LLVM keeps the places on the stack in registers."""
        f = self._c.f
        for load, address in self._addresses(index).items():
            size, note = self.width * _size(load), self._c.unit.alias_notes.get(load.args[0].attr, "")
            bits = min(8 * size, max(32, 8 * _size(load)))
            vector = f"load <{8 * size // bits} x i{bits}>, {address}, align {size}{note}"
            f.store(self._places[load], f.new(vector, f"i{bits}", 8 * size // bits))

    def run_head(self, number: int) -> None:
        """The start of the body, for one of the iterations last fetched."""
        c = self._c
        for op in self._head:
            if op.code == "load":
                c.values[op] = load_from(c, op, c.f.offset(self._places[op], number * _size(op)))
            else:
                c.region([op])

    def _addresses(self, index: Value) -> dict[Op, Value]:
        self._c.values[self._loop.index] = index
        self._c.region(list(self._positions))
        return {load: address_of(self._c, load) for load in self._places}


def _size(load: Op) -> int:
    return item_size(load.args[0].attr.dtype)


def load_from(c: Context, load: Op, place: Value) -> Value:
    """A load's value, from a copy of its element."""
    address = Op("input", Kind.ADDRESS)
    c.values[address] = place
    copy = Op("load", load.kind, (Op("buffer", Kind.BUFFER, (address,), load.args[0].attr),))
    copy.lo, copy.hi = load.lo, load.hi
    return memory.load(c, copy)
