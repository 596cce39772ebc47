"""A new array need not be zeroed if each element is plainly written before anything can read it."""

from surefold.ir.nodes import For, If, Node, Op, Region
from surefold.ir.operations import const, extents, indices, is_atomic, is_const, same
from surefold.ir.walk import operands, regions

Written = tuple[Op | None, ...]  # An index for each dimension, or None for the whole of it.
_MOST_REMEMBERED = 32


class _Observed(Exception):
    """Something may see an element that has not been written."""


def skip_needless_zeroing(region: Region) -> None:
    for k, node in enumerate(region):
        if not isinstance(node, Op):
            for inner in regions(node):
                skip_needless_zeroing(inner)
        elif (
            node.code == "buffer"
            and (made := node.args[0]).code == "allocate"
            and made.attr == (node.attr, True)
            and is_written_first(node, region[k + 1 :])
        ):
            made.attr = made.attr._replace(zeroed=False)


def is_written_first(buffer: Op, region: Region) -> bool:
    """Whether nothing in the region can see what the buffer held before it."""
    try:
        _Writes(buffer).follow(region, [])
    except _Observed:
        return False
    return True


class _Writes:
    def __init__(self, buffer: Op) -> None:
        self._buffer = buffer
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
        if isinstance(node, For) and is_const(node.start, 0):
            return [
                (*written[:d], None, *written[d + 1 :])
                for written in ends[0]
                for d, index in enumerate(written)
                if index is node.index
                and written.count(index) == 1
                and same(_plain(node.stop), self._extents[d])
            ]
        return []  # An Exit may skip the stores in a Block.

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
