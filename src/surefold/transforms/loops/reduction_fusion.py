"""Loop fusion for reductions: those that read the same array share one pass over it."""

from surefold.ir.nodes import Exit, For, Loop, Node, Op, Order, Region
from surefold.ir.operations import identity
from surefold.ir.walk import carried_cells, free_values, ops, regions, substitute, walk

_MOST_NODES = 200  # A larger loop would run short of registers.


def fuse_reductions(region: Region) -> None:
    for node in region:
        for part in regions(node):
            fuse_reductions(part)
    position, earlier = 0, None
    while position < len(region):
        node = region[position]
        if isinstance(node, For) and _only_reduces(node):
            if earlier is not None and _fuse(region, earlier, position):
                position = region.index(node)
            earlier = position
        elif not isinstance(node, Op) or (node.effects.has_effect and not _may_be_passed(node)):
            earlier = None
        position += 1


def _may_be_passed(op: Op) -> bool:
    """Whether it has an effect, but none that a loop which only reduces could notice."""
    return op.code == "open" or (op.effects.stateless and op.effects.may_raise)


def _only_reduces(loop: For) -> bool:
    """And has no check, whose exception might then come in another order."""
    nodes = list(walk(loop.body))
    plain = all(not isinstance(n, Op) or not n.effects.has_effect or n.code in ("fold", "set") for n in nodes)
    simple = len(nodes) < _MOST_NODES and not any(isinstance(n, For | Loop | Exit) for n in nodes)
    return loop.order is Order.TRUSTED and plain and simple and not carried_cells(loop.body)


def _fuse(region: Region, earlier: int, later: int) -> bool:
    """Move the earlier loop into the later, and what needs its totals to after both."""
    first, second = region[earlier], region[later]
    assert isinstance(first, For) and isinstance(second, For)
    reads = [{op.args[0] for op in ops(loop.body, "load")} for loop in (first, second)]
    if not (
        identity(first.start) == identity(second.start)
        and identity(first.stop) == identity(second.stop)
        and reads[0] & reads[1]
    ):
        return False
    folds = {op.attr for op in ops(first.body, "fold")}
    waiting: dict[Node, None] = {}
    between = list(ops(region[earlier + 1 : later]))
    for op in between:
        if (op.code == "total" and op.attr in folds) or any(a in waiting for a in op.args):
            waiting[op] = None
    needed = [*free_values([second]), *(op for op in between if _may_be_passed(op))]
    if any(op in waiting for op in needed):
        return False
    substitute(first.body, {first.index: second.index})
    second.body[:0] = first.body
    region[earlier : later + 1] = [*(op for op in between if op not in waiting), second, *waiting]
    return True
