"""Joins and running sums across the threads of a block, in the order of their iterations."""

from surefold.backend.cuda.context import KernelContext
from surefold.backend.llvm.launch import read_record, record_size, write_record
from surefold.backend.llvm.sums import accumulator
from surefold.backend.llvm.writer import Slot, Value, constant
from surefold.ir.nodes import Fold
from surefold.runtime.cuda.protocol import WARP
from surefold.support.sum_tree import PREFIX_LANES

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


def running_integers(c: KernelContext, term: Value, signed: bool, before: Slot) -> Value:
    """In a block of one warp: `before` plus the terms up to this thread's. `before` then gains them all."""
    f, own, start = c.f, _prefixes(c, "add", term, WARP), c.f.get(before)
    f.set(before, f.binary("add", start, f.resize(c.shuffle("idx", own, WARP - 1), start.bits, signed)))
    return f.binary("add", start, f.resize(own, start.bits, signed))


def running_floats(c: KernelContext, term: Value, before: Slot) -> Value:
    """Likewise, grouped as `support.sum_tree` says."""
    f, own, carry = c.f, _prefixes(c, "fadd", term, PREFIX_LANES), c.f.get(before)
    for end in range(PREFIX_LANES, WARP + 1, PREFIX_LANES):
        f.set(before, f.binary("fadd", f.get(before), c.shuffle("idx", own, end - 1)))
        carry = f.select(f.compare("uge", c.lane, end), f.get(before), carry)
    return f.binary("fadd", carry, own)


def _prefixes(c: KernelContext, add: str, term: Value, width: int) -> Value:
    f = c.f
    for level in range(width.bit_length() - 1):
        half = 1 << level
        left_total = c.shuffle("idx", term, f.binary("sub", f.binary("and", c.lane, -half), 1))
        is_right = f.compare("ne", f.binary("and", c.lane, half), 0)
        term = f.select(is_right, f.binary(add, term, left_total), term)
    return term


def rank_among_kept(c: KernelContext, kept: Value, cursor: Slot) -> Value:
    """In a block of one warp: the cursor plus the number of earlier threads that keep their value."""
    f, votes, start = c.f, c.ballot(kept), c.f.get(cursor)
    earlier = f.binary("and", votes, f.binary("sub", f.binary("shl", constant(1), c.lane), 1))
    f.set(cursor, f.binary("add", start, f.intrinsic("ctpop", votes)))
    return f.binary("add", start, f.intrinsic("ctpop", earlier))


def _get(c: KernelContext, slots: list[Slot]) -> Share:
    return [c.f.get(slot) for slot in slots]


def _set(c: KernelContext, slots: list[Slot], share: Share) -> None:
    for slot, value in zip(slots, share, strict=True):
        c.f.set(slot, value)
