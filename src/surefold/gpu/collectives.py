"""Joins and running sums across the threads of a block, in the order of their iterations."""

from surefold.codegen.launch import read_record, record_size, write_record
from surefold.codegen.llvm import Slot, Value, constant
from surefold.codegen.sums import accumulator
from surefold.gpu.context import KernelContext
from surefold.ir.nodes import Fold
from surefold.plan.lanes import PREFIX_LANES
from surefold.runtime.cuda.protocol import WARP

Share = list[Value]


def identity(c: KernelContext, fold: Fold) -> Share:
    empty = accumulator(c, fold)
    empty.open(None)
    return empty.share()


def joined(c: KernelContext, fold: Fold, earlier: Share, later: Share) -> Share:
    if fold.operator == "tree":  # Sibling subtrees, of which at most one has a tail.
        return [c.f.binary("fadd", a, b) for a, b in zip(earlier, later, strict=True)]
    both = accumulator(c, fold)
    both.open(None)
    both.merge(earlier)
    both.merge(later)
    return both.share()


def join_lanes(c: KernelContext, fold: Fold, share: Share, nearest: int, width: int) -> Share:
    """Joins adjacent pairs, level by level. The first lane of each `width` gets the result."""
    f, slots = c.f, [c.f.variable(value) for value in share]
    with f.count(constant(nearest.bit_length() - 1), constant(width.bit_length() - 1)) as level:
        own, distance = _get(c, slots), f.binary("shl", constant(1), level)
        _set(c, slots, joined(c, fold, own, [c.shuffle("down", value, distance) for value in own]))
    return _get(c, slots)


def join_block(c: KernelContext, fold: Fold, share: Share, nearest: int = 1) -> Share:
    """Every thread gets the join of the shares of each `nearest`-th thread."""
    f, size = c.f, record_size(share)
    slots = [f.variable(value) for value in join_lanes(c, fold, share, nearest, WARP)]
    with f.when(f.compare("ugt", c.warps, 1)):
        with f.when(f.compare("eq", c.lane, 0)):
            write_record(f, f.offset(c.scratch, f.binary("mul", c.warp, size)), _get(c, slots))
        c.barrier()
        _set(c, slots, identity(c, fold))
        with f.when(f.compare("ult", c.lane, c.warps)):
            _set(c, slots, read_record(f, f.offset(c.scratch, f.binary("mul", c.lane, size)), share))
        c.barrier()
        _set(c, slots, join_lanes(c, fold, _get(c, slots), 1, WARP))
    return [c.shuffle("idx", value, 0) for value in _get(c, slots)]


def running_sum(c: KernelContext, term: Value, before: Slot) -> Value:
    """`before` plus the terms up to this thread's; `before` then gains them all. Floats go as `sums` says."""
    f, is_float = c.f, term.element in ("float", "double")
    add, width = ("fadd", PREFIX_LANES) if is_float else ("add", WARP)
    for level in range(width.bit_length() - 1):
        half = 1 << level
        left_total = c.shuffle("idx", term, f.binary("sub", f.binary("and", c.lane, -half), 1))
        is_right = f.compare("ne", f.binary("and", c.lane, half), 0)
        term = f.select(is_right, f.binary(add, term, left_total), term)
    return f.binary(add, _carry(c, add, term, width, before), term)


def rank_among_kept(c: KernelContext, kept: Value, cursor: Slot) -> Value:
    """The cursor plus the number of earlier threads that keep their value; it then passes all of them."""
    f, votes = c.f, c.ballot(kept)
    earlier = f.binary("and", votes, f.binary("sub", f.binary("shl", constant(1), c.lane), 1))
    carry = _carry(c, "add", f.intrinsic("ctpop", votes), WARP, cursor)
    return f.binary("add", carry, f.intrinsic("ctpop", earlier))


def _carry(c: KernelContext, add: str, total: Value, width: int, before: Slot) -> Value:
    """Adds the groups' totals, which their last lanes have, in order. Gives the sum before this group."""
    f, size = c.f, record_size([total])
    own, carry = f.binary("udiv", c.thread, width), f.variable(f.get(before))
    with f.when(f.compare("eq", f.binary("and", c.thread, width - 1), width - 1)):
        f.store(f.offset(c.scratch, f.binary("mul", own, size)), total)
    c.barrier()
    with f.count(constant(0), f.binary("udiv", c.threads, width)) as group:
        f.set(carry, f.select(f.compare("eq", group, own), f.get(before), f.get(carry)))
        term = f.load(f.offset(c.scratch, f.binary("mul", group, size)), total.element)
        f.set(before, f.binary(add, f.get(before), term))
    c.barrier()
    return f.get(carry)


def _get(c: KernelContext, slots: list[Slot]) -> Share:
    return [c.f.get(slot) for slot in slots]


def _set(c: KernelContext, slots: list[Slot], share: Share) -> None:
    for slot, value in zip(slots, share, strict=True):
        c.f.set(slot, value)
