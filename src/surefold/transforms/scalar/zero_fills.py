"""A new array need not be zeroed if each element is plainly written before anything can read it.

If all but a thin margin is, as in a stencil, then only that is zeroed.
"""

from contextlib import suppress

from surefold.analysis.affine import AffineForms
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, If, Kind, Node, Op, Region
from surefold.ir.operations import const, extents, indices, is_atomic, is_const, kind_of, same
from surefold.ir.walk import operands, regions, walk

Written = tuple[Op | None, ...]  # An index for each dimension, or None for the whole of it.
_MOST_REMEMBERED = 32
_WIDEST_MARGIN, _MOST_AXES = 8, 3


class _Observed(Exception):
    """Something may see an element that has not been written."""


def skip_needless_zeroing(region: Region) -> None:
    for k, node in enumerate(region):
        if not isinstance(node, Op):
            for inner in regions(node):
                skip_needless_zeroing(inner)
        elif _is_zeroed(node) and is_written_first(node, region[k + 1 :]):
            node.args[0].attr = node.args[0].attr._replace(zeroed=False)


def _is_zeroed(op: Op) -> bool:
    return op.code == "buffer" and op.args[0].code == "allocate" and op.args[0].attr == (op.attr, True)


def zero_only_margins(region: Region) -> None:
    for node in list(region):
        if not isinstance(node, Op | For) or (isinstance(node, For) and not node.verdict.independent):
            for inner in regions(node):
                zero_only_margins(inner)
        if not (isinstance(node, Op) and _is_zeroed(node) and node.args[0] in region):
            continue
        if node.attr.dtype == "int128" or len(extents(node)) > _MOST_AXES:
            continue
        position, writes = region.index(node) + 1, _Writes(node, _WIDEST_MARGIN)
        if sum(node.args[0] in operands(each) for each in walk(region[:position])) > 1:
            continue
        with suppress(_Observed):
            writes.follow(region[position:], [])
            region[position:position] = _zeroed_margins(node, writes.margins)
            node.args[0].attr = node.args[0].attr._replace(zeroed=False)


def _zeroed_margins(buffer: Op, margins: dict[int, tuple[int, int]]) -> Region:
    build, kind = Builder(span=buffer.span), kind_of(buffer.attr.dtype)
    whole = build.region
    for axis, (first, last) in margins.items():
        build.region, places = whole, []
        for number, extent in enumerate(extents(buffer)):
            count = build.op("min", extent, first + last) if number == axis else extent
            skipped = build.op("sub", extent, count)
            loop = For(place := Op("index", Kind.INT), const(0), count, [], span=buffer.span)
            loop.schedule.cold = True  # It is too short to repay lanes.
            build.add(loop)
            build.region = loop.body
            if number == axis:
                place = build.op(
                    "select", build.op("lt", place, first), place, build.op("add", place, skipped)
                )
            places.append(place)
        build.op("store", buffer, *places, const({Kind.BOOL: False, Kind.INT: 0}.get(kind, 0.0), kind))
    return whole


def is_written_first(buffer: Op, region: Region) -> bool:
    """Whether nothing in the region can see what the buffer held before it."""
    try:
        _Writes(buffer).follow(region, [])
    except _Observed:
        return False
    return True


class _Writes:
    def __init__(self, buffer: Op, widest_margin: int = 0) -> None:
        self._buffer, self._widest_margin = buffer, widest_margin
        self.margins: dict[int, tuple[int, int]] = {}  # What it takes to be zeroed, at each end of an axis.
        self._extents = tuple(map(_plain, extents(buffer)))

    def follow(self, region: Region, before: list[Written]) -> list[Written]:
        """What is certainly written at the region's end."""
        known = list(before)
        for node in region:
            if any(all(index is None for index in written) for written in known):
                break
            for written in self._written_by(node, known):
                self._add(written, known)
        return known

    def _written_by(self, node: Node, known: list[Written]) -> list[Written]:
        if isinstance(node, Op) and node.code in ("load", "store") and node.args[0] is self._buffer:
            if (node.code == "load" or is_atomic(node)) and not _is_covered(indices(node), known):
                raise _Observed
            return [indices(node)] if node.code == "store" else []
        if self._buffer in operands(node) or self._buffer.args[0] in operands(node):
            raise _Observed
        ends = [self.follow(inner, known) for inner in regions(node)]
        if isinstance(node, If):
            return [written for written in ends[0] if _is_covered(written, ends[1])]
        if isinstance(node, For):
            return [
                (*written[:d], None, *written[d + 1 :])
                for written in ends[0]
                for d, index in enumerate(written)
                if index is node.index and written.count(index) == 1 and self._spans(node, d)
            ]
        return []  # An Exit may skip the stores in a Block.

    def _spans(self, loop: For, axis: int) -> bool:
        """Whether its range is the whole axis, or leaves margins that may be zeroed instead."""
        if is_const(loop.start, 0) and same(_plain(loop.stop), self._extents[axis]):
            return True
        if not self._widest_margin or loop.start.code != "const" or self._extents[axis].code == "const":
            return False
        forms = AffineForms([])
        gap = forms.of(self._extents[axis]) - forms.of(_plain(loop.stop))
        ends = loop.start.attr, gap.constant
        if gap.terms or not all(0 <= end <= self._widest_margin for end in ends):
            return False
        first, last = map(max, ends, self.margins.get(axis, ends))
        self.margins[axis] = first, last
        return True

    def _add(self, written: Written, known: list[Written]) -> None:
        if _is_covered(written, known) or len(known) >= _MOST_REMEMBERED:
            return
        known.append(written)
        for d, (index, extent) in enumerate(zip(written, self._extents, strict=True)):
            if index and index.code == extent.code == "const" and extent.attr <= _MOST_REMEMBERED:
                line = ((*written[:d], const(k), *written[d + 1 :]) for k in range(extent.attr))
                if all(_is_covered(each, known) for each in line):
                    self._add((*written[:d], None, *written[d + 1 :]), known)


def _plain(op: Op) -> Op:
    return _plain(op.args[0]) if op.code in ("assume", "fit") else op


def _is_covered(place: Written, known: list[Written]) -> bool:
    return any(
        all(a is None or (b is not None and same(a, b)) for a, b in zip(written, place, strict=True))
        for written in known
    )
