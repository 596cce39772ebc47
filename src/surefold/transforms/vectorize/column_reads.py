"""Vector code takes decimals to fit in 64 bits, and a step to lie in one chunk. Scalar code does the rest."""

from surefold.analysis.intervals import INT64, bounds, width
from surefold.analysis.uniformity import Uniformity
from surefold.ir.attributes import Lane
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


def assume_one_chunk(index: Op, body: Region) -> bool:
    """Marks the reads of consecutive items of a column, after a test of each. Says whether there were any."""
    steps = Uniformity(index, body).steps if any(ops(body, "column_item")) else {}
    runs = {op for op in ops(body, "column_item") if steps.get(op.args[-1]) == 1}
    for region in list(all_regions(body)) if runs else ():
        build = Builder()
        for node in region:
            if isinstance(node, Op) and node in runs:
                first = build.op("lane", node.args[-1], attr=Lane.FIRST)
                layout = node.attr._replace(word=0, lo=None, hi=None)
                build.check(build.op("in_one_chunk", *node.args[:-1], first, attr=layout), REPLAY)
                node.attr = node.attr._replace(is_run=True)
            build.add(node)
        region[:] = build.region
    return bool(runs)
