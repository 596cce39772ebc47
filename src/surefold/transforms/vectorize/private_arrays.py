"""Array privatisation: each lane gets its own scratch, laid out so that one element of each is a vector."""

from surefold.analysis.aliases import may_alias
from surefold.analysis.costs import byte_step
from surefold.analysis.uniformity import Uniformity
from surefold.ir.attributes import Lane
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Kind, Memory, Op, Region
from surefold.ir.operations import const, extents, indices, item_size, strides
from surefold.ir.walk import defined, ops, regions, users, written_memories
from surefold.transforms.vectorize.legality import Unsuitable
from surefold.transforms.vectorize.side_exits import REPLAY

_MOST_BYTES = 2**16  # For one lane. More would not stay in the cache.


class LaneArrays:
    """`room` is the size in bytes of the widest vector that a step can use."""

    def __init__(self, index: Op, body: Region, room: int) -> None:
        self._index, self._body, self._room = index, body, room
        self._top = Builder()
        self._lane = self._top.op(
            "assume", self._top.op("sub", index, self._top.op("lane", index, attr=Lane.FIRST)), attr=(0, room)
        )

    def spread_scratch(self) -> bool:
        """Give each lane its own copy of what an iteration allocates. Says whether there was any."""
        scratch = list(ops(self._body, "allocate"))
        using = users(self._body) if scratch else {}
        buffers = {user for op in scratch for user in using[op]}
        packed = any(op.args[0] in buffers for op in ops(self._body, "pack"))
        if packed or not all(isinstance(user, Op) and user.code == "buffer" for user in buffers):
            raise Unsuitable("an array that it allocates is kept in a variable, or filtered into")
        if scratch:
            self._spread(self._body, {*scratch, *buffers})
            self._body[:0] = self._top.region
        return bool(scratch)

    def _spread(self, region: Region, private: set[object]) -> None:
        build = Builder()
        for node in region:
            for part in regions(node):
                self._spread(part, private)
            if isinstance(node, Op) and node in private:
                size = item_size((node.attr.memory if node.code == "allocate" else node.attr).dtype)
                if node.code == "allocate":
                    build.check(build.op("le", node.args[0], _MOST_BYTES), REPLAY)
                    node.args = (build.op("mul", node.args[0], self._room // size),)
                else:
                    wider = [build.op("mul", stride, self._room // size) for stride in strides(node)]
                    node.args = (node.args[0], *extents(node), const(self._room // size), *wider, const(size))
            elif isinstance(node, Op) and node.code in ("load", "store") and node.args[0] in private:
                value = node.args[-1:] if node.code == "store" else ()
                node.args = (node.args[0], *indices(node), self._lane, *value)
            build.add(node)
        region[:] = build.region

    def transpose_rows(self) -> bool:
        """Where each lane reads its own row again for every trip of an inner loop, gather the rows once."""
        uniformity, build = Uniformity(self._index, self._body), Builder()
        stores = written_memories(self._body)
        copies: dict[tuple[object, ...], Op] = {}
        for outer in self._body:
            inside = defined([outer])
            for inner in (n for n in outer.body if isinstance(n, For)) if isinstance(outer, For) else ():
                bounds = inner.start, inner.stop
                if not (inside.isdisjoint(bounds) and all(map(uniformity.is_uniform, bounds))):
                    continue
                for load in ops(inner.body, "load"):
                    rest = [i for i in indices(load) if i is not inner.index and i is not self._index]
                    in_rows = indices(load).count(inner.index) == indices(load).count(self._index) == 1
                    fixed = inside.isdisjoint([load.args[0], *rest]) and all(map(uniformity.is_uniform, rest))
                    spread = in_rows and byte_step(load, uniformity) != item_size(load.args[0].attr.dtype)
                    if fixed and spread and not any(may_alias(load.args[0].attr, m) for m in stores):
                        key = tuple(repr(a) if a is not inner.index else "" for a in (*load.args, *bounds))
                        copies[key] = copies.get(key) or self._gathered(build, load, inner)
                        load.args = copies[key], inner.index, self._lane
            build.add(outer)
        if copies:
            self._body[:] = self._top.region + build.region
        return bool(copies)

    def _gathered(self, build: Builder, load: Op, loop: For) -> Op:
        buffer, size = load.args[0], item_size(load.args[0].attr.dtype)
        build.check(build.op("le", loop.stop, _MOST_BYTES // size), REPLAY)
        for position, extent in zip(indices(load), extents(buffer), strict=True):
            first, last = (loop.start, loop.stop) if position is loop.index else (position, position)
            fits = build.op("le" if position is loop.index else "lt", last, extent)
            build.check(build.op("and", build.op("le", 0, first), fits), REPLAY)
        memory = Memory(buffer.attr.name, buffer.attr.dtype, "fresh")
        length = build.op("max", loop.stop, 0)
        address = build.op("allocate", build.op("mul", length, self._room), attr=(memory, False))
        copy = build.op("buffer", address, length, self._room // size, self._room, size, attr=memory)
        filling = For(Op("index", Kind.INT), loop.start, loop.stop, [])
        with build.into(filling.body):
            value = build.op(
                "load", buffer, *(filling.index if i is loop.index else i for i in indices(load))
            )
            build.op("store", copy, filling.index, self._lane, value)
        build.add(filling)
        return copy
