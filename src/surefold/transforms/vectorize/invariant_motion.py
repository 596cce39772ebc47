"""Loop-invariant code motion: what is the same in every vector step moves to before the first."""

from surefold.analysis.aliases import may_alias
from surefold.ir.nodes import Kind, Op, Region
from surefold.ir.walk import defined, ops, written_memories


def split_prologue(index: Op, body: Region) -> Region:
    """It runs only when a step is about to, so it may do whatever the top level of a step does."""
    changing = defined(body) | {index}
    written = written_memories(body)
    prologue: Region = []
    checks_left_behind = False
    for op in body:
        if not isinstance(op, Op):
            checks_left_behind |= any(map(_protects, ops([op])))
            continue
        movable = op.effects.stateless
        if op.code == "load":
            movable = not any(may_alias(op.args[0].attr, memory) for memory in written)
        if op.effects.guarded and checks_left_behind:
            movable = False
        if movable and changing.isdisjoint(op.args):
            changing.discard(op)
            prologue.append(op)
        elif _protects(op):
            checks_left_behind = True
    moved = set(prologue)
    body[:] = [node for node in body if node not in moved]
    return prologue


def _protects(op: Op) -> bool:
    """Whether later ops may rely on its having passed, though they do not use its value."""
    return op.effects.may_raise and op.kind is Kind.VOID
