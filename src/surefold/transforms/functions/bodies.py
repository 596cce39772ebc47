"""Prepares a function that stays a function for the back end: its scalar body, and its vector form."""

from typing import NamedTuple

from surefold.analysis import ranges
from surefold.analysis.costs import Vectors
from surefold.ir.builder import Builder
from surefold.ir.functions import expand
from surefold.ir.nodes import For, Function, Kind, Memory, Op, Order, Region, Verdict
from surefold.ir.operations import can_fail, const, item_size
from surefold.ir.walk import ops
from surefold.support.abi import MAX_EXTENT
from surefold.transforms.functions.inlining import inline_calls
from surefold.transforms.scalar.overflow_limits import place_limits
from surefold.transforms.scalar.simplify import simplify
from surefold.transforms.vectorize.lane_count import Lanes
from surefold.transforms.vectorize.vectoriser import vectorise


class VectorBody(NamedTuple):
    """The vector form of `out[i] = function(a[i], b[i], ...)`."""

    lanes: Lanes
    arguments: list[Op]  # The arrays' addresses.
    out: Op


def scalar_body(callee: Function) -> tuple[Region, Op]:
    """A copy with its integers bounded, and the value that it gives."""
    build = Builder()
    build.op("result", expand(build, callee, callee.parameters), attr=(0, False))
    _prepare(build.region, callee)
    *body, delivery = build.region
    assert isinstance(delivery, Op)
    return body, delivery.args[0]


def vector_body(callee: Function, vectors: Vectors) -> VectorBody | None:
    """For a function of floats. None if lanes do not suit it."""
    build = Builder()
    *arguments, out = buffers = [_array(build, kind) for kind in (*callee.takes, callee.kind)]
    index = Op("index", Kind.INT)
    loop = For(index, const(0), const(MAX_EXTENT), [], Order.TRUSTED, verdict=Verdict(independent=True))
    build.add(loop)
    with build.into(loop.body):
        values = [build.op("load", buffer, index) for buffer in arguments]
        build.op("store", out, index, expand(build, callee, values))
    _prepare(build.region, callee)
    vectorise(build.region, vectors)
    *addresses, target = (buffer.args[0] for buffer in buffers)
    return VectorBody(loop.schedule.lanes, addresses, target) if loop.schedule.lanes else None


def _array(build: Builder, kind: Kind) -> Op:
    address, memory = Op("parameter", Kind.ADDRESS), Memory("lanes", kind.value, "fresh")
    return build.op("buffer", address, MAX_EXTENT, item_size(memory.dtype), attr=memory)


def _prepare(region: Region, callee: Function) -> None:
    inline_calls(region)
    for _ in range(2):
        simplify(region, late=True)
        ranges.prune(region)
    place_limits(region)
    assert not any(map(can_fail, ops(region))), f"{callee.name} was said never to raise"
