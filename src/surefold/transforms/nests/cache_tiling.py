"""Strip-mining with interchange: a parallel loop is cut into blocks, and each block runs the whole nest.

Both transformations give this form, in which the blocks are tasks:

    for block in blocks: for k in depth: for j in block: body

`sink` starts from `for j: for k`, and `lift` from `for k: for j`.
"""

import itertools
from collections.abc import Callable, Iterator

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_alias, overlaps_itself
from surefold.analysis.arithmetic.terms import varies
from surefold.analysis.costs import constant_trips
from surefold.analysis.dependences.subscripts import address_of, has_subscripts
from surefold.analysis.variance import backward_slice, forward_slice
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Memory, Node, Op, Order, Region
from surefold.ir.operations import const, indices, is_atomic, item_size, strides
from surefold.ir.walk import (
    carried_cells,
    clone,
    defined,
    is_innermost,
    memory_accesses,
    ops,
    walk,
    written_memories,
)
from surefold.support import compiler_options
from surefold.support.system import cache_sizes
from surefold.transforms.nests.building import NestBuilder, is_proved_parallel, outer_folds
from surefold.transforms.nests.expansion import CannotTransform, State, expanded, separate, shared_states
from surefold.transforms.nests.extremes import Extremes
from surefold.transforms.nests.interchange import can_be_repeated, inner_loops, keep_elements
from surefold.transforms.nests.locality import byte_step, goes_across, goes_along
from surefold.transforms.nests.versioning import Proposal

_FEW_ROWS = 12  # A processor fetches ahead along so many at once.
_NARROWEST = 64  # Of a block along a row.
_ROWS_AT_ONCE = 16  # Of a block across rows, whose cache lines must last until they are used up.
_TINY_BLOCK = 3


def _is_long(loop: For) -> bool:
    trips = constant_trips(loop)
    return trips is None or trips > _FEW_ROWS


def _is_alone(loop: For) -> bool:
    """Whether its iterations share nothing at all."""
    return is_proved_parallel(loop) and not carried_cells(loop.body) and not outer_folds(loop)


def _against_the_grain(forms: AffineForms, outer: For, inner: For) -> int:
    """How many more of the inner loop's accesses would go along rows if the outer loop were inside it."""
    accesses = list(ops(inner.body, "load", "store"))
    better = sum(goes_along(forms, op, outer) and goes_across(forms, op, inner) for op in accesses)
    return better - sum(goes_along(forms, op, inner) and goes_across(forms, op, outer) for op in accesses)


def _innermost(loop: For) -> list[For]:
    return [node for node in walk(loop.body) if isinstance(node, For) and is_innermost(node)]


def _along_a_row(build: NestBuilder, count: Op, arrays: int) -> tuple[Op, int]:
    """A block's width, and its bound. Each worker gets as many, and a row of each array fits in the cache."""
    if compiler_options.current().tiny_tiles:
        return const(_TINY_BLOCK), _TINY_BLOCK
    most = max(4 * _NARROWEST, cache_sizes()[0] // 16 // arrays // _NARROWEST * _NARROWEST)
    blocks = build.rounded_up(build.pieces(count, most), build.workers())
    return build.count("min", build.rounded_up(build.pieces(count, blocks), _NARROWEST), most), most


def may_sink(loop: For) -> bool:
    """A quick look: whether inner loops go down columns, while this parallel one goes along the rows."""
    inner = [each for each in _innermost(loop) if _is_long(each)] if inner_loops(loop) else []
    if not (inner and _is_long(loop) and _is_alone(loop)):
        return False
    forms = AffineForms([loop])
    return all(_against_the_grain(forms, loop, each) > 0 for each in inner)


def sink(proposal: Proposal) -> Region:
    """Moves a parallel loop inside its inner loops. Its variables become arrays of a block's width."""
    loop, build = proposal.loop, NestBuilder(span=proposal.loop.span)
    if not any(map(_can_pass(loop, loop.body), inner_loops(loop))):
        raise CannotTransform
    count = proposal.trips(loop.start, loop.stop, _NARROWEST)
    # While the columns stay in the cache, lanes across them are quicker, since they keep totals in registers.
    proposal.require_trips(cache_sizes()[1] // 16)
    proposal.require_trips(_FEW_ROWS, max(inner_loops(loop), key=lambda each: len(each.body)))
    width, most = _along_a_row(build, count, len({op.args[0] for op in memory_accesses(loop.body)}))
    with build.tasks(build.pieces(count, width), loop) as tasks:
        tasks.schedule.changes = (
            "interchanged with its inner loops, a block at a time, to go along the rows",
        )
        first, size = build.piece(tasks.index, width, count, most)
        _Sinker(build, loop, build.index_of(loop, loop.start, first), size, most).run(loop.body, {}, [])
    return build.region


def _can_pass(loop: For, body: Region) -> Callable[[Node], bool]:
    moving = forward_slice([loop.index, *(op for op in ops(body) if not op.effects.pure)], body)
    return lambda node: (
        isinstance(node, For) and _is_long(node) and moving.isdisjoint((node.start, node.stop))
    )


class _Sinker:
    def __init__(self, build: NestBuilder, loop: For, start: Op, count: Op, most: int) -> None:
        self._build, self._loop, self._start, self._count, self._most = build, loop, start, count, most
        self._written = written_memories(loop.body)
        self._scratch: dict[State, Op] = {}
        self._allocations = NestBuilder(span=build.span)

    def run(self, body: Region, values: dict[Op, Op], kept: list[State]) -> None:
        position = len(self._build.region)
        self._distribute(body, values, kept)
        self._build.region[position:position] = self._allocations.region

    def _distribute(self, body: Region, values: dict[Op, Op], kept: list[State]) -> None:
        build, can_pass = self._build, _can_pass(self._loop, body)
        parts: list[Region] = [[]]
        for node in body:
            if can_pass(node):
                parts += [[node], []]
            else:
                parts[-1].append(node)
        parts = separate(parts, self._written)
        kept = list(dict.fromkeys(kept + shared_states(parts)))
        for state in (state for state in kept if state not in self._scratch):
            self._scratch[state] = self._allocations.scratch(state.kind, [self._most], zeroed=True)
        for position, part in enumerate(parts):
            if position % 2:
                *front, inner = part
                assert isinstance(inner, For)
                needed, ends = backward_slice([inner.start, inner.stop], front), dict(values)
                build.region += clone([op for op in front if op in needed], ends)
                start, stop = (ends.get(end, end) for end in (inner.start, inner.stop))
                with build.loop(start, stop, like=inner) as made:
                    made.index.lo, made.index.hi = inner.index.lo, inner.index.hi
                    self._distribute(front + inner.body, values | {inner.index: made.index}, kept)
            elif part:
                self._along(part, values, kept)

    def _along(self, part: Region, values: dict[Op, Op], kept: list[State]) -> None:
        build, loop = self._build, self._loop
        with build.loop(0, self._count, independent=True, like=loop) as place:
            values = values | {loop.index: build.index_of(loop, self._start, place.index)}
            expanded(build, part, values, kept, lambda state: (self._scratch[state], place.index))


def may_lift(loop: For, has_threads: bool) -> bool:
    """A quick look: whether its body is parallel loops that cross rows, or that would gain from threads."""
    inner = inner_loops(loop)
    if not (inner and _is_long(loop) and all(_is_long(each) and _is_alone(each) for each in inner)):
        return False
    if not all(isinstance(node, Op | For) for node in loop.body) or carried_cells(loop.body):
        return False
    forms = AffineForms([loop])
    if not all(_may_keep_to_slices(forms, loop, memory) for memory in written_memories(loop.body)):
        return False
    return _crosses_rows(forms, loop) or not (has_threads or _is_alone(loop))


def _crosses_rows(forms: AffineForms, loop: For) -> bool:
    """Whether an innermost loop takes one element of a cache line, whose next the outer loop soon wants."""
    return any(
        goes_along(forms, op, loop) and goes_across(forms, op, inner) and goes_across(forms, op, blocked)
        for blocked in inner_loops(loop)
        for inner in _innermost(blocked) or [blocked]
        for op in ops(inner.body, "load", "store")
    )


def lift(proposal: Proposal) -> Region:
    """Moves the blocks of a loop's parallel inner loops outside it, if no two blocks touch one element."""
    loop, build = proposal.loop, NestBuilder(span=proposal.loop.span)
    inner, inside = inner_loops(loop), defined([loop])
    ends = [end for each in inner for end in (each.start, each.stop)]
    if not ends or not inside.isdisjoint(ends) or outer_folds(loop):  # Inner loops that did nothing are gone.
        raise CannotTransform
    start, stop = ends[:2]
    for end, first in zip(ends, itertools.cycle((start, stop))):
        proposal.require(proposal.build.op("eq", end, first))
    # Each block has its own part of a temporary, so one array serves all the trips.
    temporaries = [op for op in loop.body if isinstance(op, Op) and op.code == "allocate"]
    if any(op.attr.zeroed or op.args[0] in inside for op in temporaries):
        raise CannotTransform
    build.region += temporaries
    loop.body[:] = [node for node in loop.body if node not in temporaries]
    if not all(isinstance(node, For) or can_be_repeated(node, loop) for node in loop.body):
        raise CannotTransform
    forms = AffineForms([loop])
    for memory in dict.fromkeys(written_memories(loop.body)):
        _require_slices(proposal, forms, memory)

    if _crosses_rows(forms, loop):
        most = _ROWS_AT_ONCE if all(map(is_innermost, inner)) else 1
        most = min(most, _TINY_BLOCK) if compiler_options.current().tiny_tiles else most
        count, width = proposal.trips(start, stop, 4 * most), const(most)
        proposal.require_trips(cache_sizes()[0] // 4)
    else:
        count = proposal.trips(start, stop, 4 * _NARROWEST)
        width, most = _along_a_row(build, count, len({op.args[0] for op in memory_accesses(loop.body)}))
        proposal.require_trips(cache_sizes()[0])
    with build.tasks(build.pieces(count, width), inner[0]) as tasks:
        first, size = build.piece(tasks.index, width, count, most)
        begin = build.index_of(inner[0], start, first)
        end = build.index_of(inner[0], begin, size)
        for each in inner:
            each.start, each.stop = begin, end
            each.schedule.changes = ("cut into blocks, which run outside the loop around it",)
        keep_elements(loop)
        loop.order = Order.SERIAL
        loop.schedule.changes = ("tiled, to run whole for each block of its inner loops",)
        build.add(loop)
    return build.region


def _touching(loop: For, memory: Memory) -> Iterator[tuple[Op, For]]:
    """The accesses that may touch the array, each with the inner loop that holds it."""
    for inner in inner_loops(loop):
        if not any(op.attr.memory is memory for op in ops(inner.body, "allocate")):
            accesses = memory_accesses(inner.body)
            yield from (
                (op, inner) for op in accesses if not has_subscripts(op) or may_alias(op.args[0].attr, memory)
            )


def _has_own_subscript(forms: AffineForms, loop: For, memory: Memory) -> bool:
    """Whether, on some axis, every access has its loop's index plus one and the same invariant."""
    found = list(_touching(loop, memory))
    if not all(has_subscripts(op) and op.args[0].attr is memory for op, _ in found) or overlaps_itself(
        memory
    ):
        return False
    if memory.origin not in ("input", "fresh") and any(forms.info.scope(op.args[0]) for op, _ in found):
        return False
    shifts = ([forms.of(index) - forms.of(inner.index) for index in indices(op)] for op, inner in found)
    return not found or any(
        len(set(axis)) == 1 and not varies(axis[0], loop) for axis in zip(*shifts, strict=True)
    )


def _may_keep_to_slices(forms: AffineForms, loop: For, memory: Memory) -> bool:
    found = list(_touching(loop, memory))
    if not all(has_subscripts(op) and not is_atomic(op) for op, _ in found):
        return False
    return _has_own_subscript(forms, loop, memory) or any(forms.info.scope(op.args[0]) for op, _ in found)


def _require_slices(proposal: Proposal, forms: AffineForms, memory: Memory) -> None:
    """Each value of the inner index must have a part of the array to itself, whatever the outer index is.

    Views such as `a[:, :, k]` have no subscripts in common, so their addresses are compared at run time.
    """
    loop, build = proposal.loop, proposal.build
    if _has_own_subscript(forms, loop, memory):
        return
    found = list(_touching(loop, memory))
    if not all(has_subscripts(op) and _is_linear(forms, op, inner) for op, inner in found):
        raise CannotTransform
    steps = {byte_step(forms, op, inner) for op, inner in found}
    bases = {address_of(op, forms.term)[0] for op, _ in found}
    step = steps.pop()
    if steps or len(bases) > 1 or step is None or varies(step, loop) or forms.info.scope(bases.pop()):
        raise CannotTransform
    at_zero, at_one = (
        Extremes(build, loop, {inner.index: const(place) for inner in inner_loops(loop)}) for place in (0, 1)
    )
    spans = [_byte_span(build, at_zero, op) for op, _ in found]
    stride = build.op("sub", _byte_span(build, at_one, found[0][0])[0], spans[0][0])
    least, most = spans[0]
    for lo, hi in spans[1:]:
        least = build.op("select", build.at_most(least, lo), least, lo)
        most = build.op("select", build.at_most(hi, most), most, hi)
    proposal.require(build.at_most(most, build.op("add", least, stride)))


def _is_linear(forms: AffineForms, access: Op, inner: For) -> bool:
    """Whether its address depends on the loop only through a multiple of the index."""
    _, address = address_of(access, forms.term)
    deeper = {forms.index(node): node for node in walk(inner.body) if isinstance(node, For)}
    if address is None or any(
        varies(forms.of(end), inner) for n in deeper.values() for end in (n.start, n.stop)
    ):
        return False
    return all(
        inner not in atom.loops or atom in deeper or atom is forms.index(inner) for atom in address.atoms
    )


def _byte_span(build: Builder, extremes: Extremes, access: Op) -> tuple[Op, Op]:
    """From the base of its array, the first byte that it may touch, and the one after the last."""
    buffer = access.args[0]
    terms = [
        extremes.product(index, stride)
        for index, stride in zip(indices(access), strides(buffer), strict=True)
    ]
    base = buffer.args[0]
    while base.code == "offset":
        terms.append(extremes.of(base.args[1]))
        base = base.args[0]
    first, last = const(0), const(item_size(buffer.attr.dtype))
    for ends in terms:
        if ends is None:
            raise CannotTransform
        first, last = build.op("add", first, ends[0]), build.op("add", last, ends[1])
    return first, last
