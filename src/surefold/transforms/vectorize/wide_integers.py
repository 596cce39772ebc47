"""Vector code takes integers of 128 bits to fit in 64, and leaves the others to scalar code."""

from surefold.analysis.intervals import INT64, bounds, width
from surefold.ir.builder import Builder
from surefold.ir.nodes import Kind, Op, Region
from surefold.ir.walk import all_regions, free_values, ops, substitute
from surefold.transforms.vectorize.side_exits import REPLAY


def narrow_wide_integers(body: Region) -> bool:
    """Whether there were any."""
    if not any(ops(body, "wide")):
        return False
    top, narrow = Builder(), {}
    for value in free_values(body):
        if value.kind is Kind.INT and value.code != "const" and width(bounds(value)) > 64:
            narrow[value] = top.op("fit", value, attr=(INT64, REPLAY))
    for region in list(all_regions(body)):
        build = Builder()
        for node in region:
            if isinstance(node, Op) and node.code == "wide":
                high, narrow[node] = node.args
                excess = build.op("xor", high, build.op("shr", narrow[node], 63))
                build.op("fit", excess, attr=((0, 0), REPLAY))
                continue
            if isinstance(node, Op) and node.limit and width(node.limit) > 64:
                node.limit = INT64
            build.add(node)
        region[:] = build.region
    substitute(body, narrow)
    body[:0] = top.region
    return True
