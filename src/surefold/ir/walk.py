"""Ways to visit, question and copy regions."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from surefold.ir.effects import Effects, combined
from surefold.ir.nodes import (
    Attempt,
    Block,
    Cell,
    Exit,
    Fold,
    For,
    If,
    Kind,
    Loop,
    Memory,
    Node,
    Op,
    Order,
    Region,
)
from surefold.ir.operations import always_fails, const, memories
from surefold.ir.registry import HEAP_OPERATIONS, OPERATIONS


def regions(node: Node) -> tuple[Region, ...]:
    if isinstance(node, _LEAVES):
        return ()
    if isinstance(node, If):
        return node.then, node.otherwise
    if isinstance(node, Attempt):
        return node.body, node.fallback
    return (node.body,)


def operands(node: Node) -> tuple[Op, ...]:
    if isinstance(node, Op):
        return node.args
    if isinstance(node, If):
        return (node.condition,)
    if isinstance(node, For):
        return tuple(
            value for value in (node.start, node.stop, node.verdict.guard, node.schedule.work) if value
        )
    return ()


def walk(region: Region) -> Iterator[Node]:
    """Every node, in program order, parents first."""
    stack = [iter(region)]
    while stack:
        for node in stack[-1]:
            yield node
            if type(node) is not Op:
                stack += map(iter, reversed(regions(node)))
                break
        else:
            stack.pop()


def ops(region: Region, *codes: str) -> Iterator[Op]:
    """Those with one of the codes, or all. To find what may have some effect, ask for that instead."""
    assert all(map(OPERATIONS.__contains__, codes)), f"unknown operation among {codes}"
    return (node for node in walk(region) if type(node) is Op and (not codes or node.code in codes))


def effects_of(region: Region) -> Effects:
    return combined(op.effects for op in ops(region))


def keeps_order(op: Op, loop: Node) -> bool:
    """Whether the op stops the iterations of a loop around it from running at once."""
    if op.code == "external" and isinstance(loop, For) and loop.order is Order.PRANGE:
        return not set(memories(op)) <= {each.attr.memory for each in ops(loop.body, "allocate")}
    return op.effects.in_order and not (op.code in HEAP_OPERATIONS and getattr(loop, "owns_objects", False))


def memory_writes(region: Region) -> Iterator[Op]:
    return (node for node in walk(region) if type(node) is Op and node.effects.writes_memory)


def memory_accesses(region: Region) -> Iterator[Op]:
    return (node for node in walk(region) if type(node) is Op and node.effects.touches_memory)


def read_memories(found: Iterable[Op]) -> list[Memory]:
    """Of arrays, and of the heap."""
    return [op.args[0].attr if op.code == "load" else op.attr.memory for op in found if op.code in _READS]


def written_memories(region: Region) -> list[Memory]:
    return [memory for op in memory_writes(region) for memory in memories(op)]


def all_regions(region: Region) -> list[Region]:
    """This one, and those within it at any depth."""
    return [region, *(part for node in walk(region) if type(node) is not Op for part in regions(node))]


def recursive_loops(region: Region) -> Iterator[Loop]:
    return (node for node in walk(region) if isinstance(node, Loop) and node.recursion)


def is_innermost(loop: For | Loop) -> bool:
    return not any(isinstance(node, For | Loop) for node in walk(loop.body))


def height(region: Region) -> int:
    """How deeply its loops are nested."""
    heights = (height(part) + isinstance(node, For | Loop) for node in region for part in regions(node))
    return max(heights, default=0)


def wrapped_in(loops: Sequence[For], region: Region) -> For:
    """A nest with their ranges and only this inside, for analyses. It shares its nodes with the program."""
    nest = For(Op("index", Kind.INT), const(0), const(1), region)
    for loop in reversed(loops):
        nest = For(loop.index, loop.start, loop.stop, [nest])
    return nest


def users(region: Region) -> defaultdict[Op, list[Node]]:
    found = defaultdict(list)
    for node in walk(region):
        for operand in operands(node):
            found[operand].append(node)
    return found


def defined(region: Region) -> set[Op]:
    return {n.index if isinstance(n, For) else n for n in walk(region) if isinstance(n, Op | For)}


def free_values(region: Region) -> list[Op]:
    """What the region uses but does not define, constants aside, in order of use."""
    inside = defined(region)
    used = (value for node in walk(region) for value in operands(node))
    return list(dict.fromkeys(v for v in used if v not in inside and v.code != "const"))


def escapes(region: Region) -> list[Block]:
    """The blocks outside the region that it can exit to."""
    nodes = list(walk(region))
    inside = {node for node in nodes if isinstance(node, Block)}
    return list(dict.fromkeys(n.block for n in nodes if isinstance(n, Exit) and n.block not in inside))


def carried_cells(body: Region) -> list[Cell]:
    """Cells through which one iteration of a loop passes a value to the next, or to what follows."""
    assigned: dict[Cell, None] = {}
    read: set[Cell] = set()
    exposed: set[Cell] = set()
    at_exits: defaultdict[Block, list[set[Cell]]] = defaultdict(list)

    def visit(region: Region, known: set[Cell]) -> list[set[Cell]]:
        """The cells certainly set at the region's end, in a list that is empty if that is never reached."""
        reached = True
        for node in region:
            if isinstance(node, Exit):
                at_exits[node.block].append(known)
                return []
            if not isinstance(node, Op):
                ends = [end for inner in regions(node) for end in visit(inner, set(known))]
                if isinstance(node, Block):
                    ends += at_exits[node]
                reached = isinstance(node, For) or (bool(ends) and not isinstance(node, Loop))
                if reached and not isinstance(node, For):
                    known = set.intersection(*ends)
                continue
            reached = not always_fails(node)
            if node.effects.reads_cell:
                read.add(node.attr)
                if node.attr not in known:
                    exposed.add(node.attr)
            if node.effects.writes_cell:
                assigned[node.attr] = None
                known.add(node.attr)
        return [known] if reached else []

    visit(body, set())
    return [cell for cell in assigned if cell in exposed or cell not in read]


def private_state(body: Region) -> dict[object, object]:
    """Copies of the cells and folds that live within one iteration, for `clone`."""
    shared = set(carried_cells(body))
    own = dict.fromkeys(op.attr for op in ops(body, "set", "open") if op.attr not in shared)
    return {state: dataclasses.replace(state) for state in own}


def substitute(region: Region, values: dict[Op, Op]) -> None:
    for node in walk(region):
        replace_operands(node, values)


def replace_operands(node: Node, values: dict[Op, Op]) -> None:
    if isinstance(node, Op):
        node.args = tuple([values.get(a, a) for a in node.args])
    elif isinstance(node, If):
        node.condition = values.get(node.condition, node.condition)
    elif isinstance(node, For):
        verdict, schedule = node.verdict, node.schedule
        node.start, node.stop = values.get(node.start, node.start), values.get(node.stop, node.stop)
        verdict.guard = verdict.guard and values.get(verdict.guard, verdict.guard)
        schedule.work = schedule.work and values.get(schedule.work, schedule.work)


def remove(region: Region, doomed: Iterable[Node]) -> None:
    gone = set(doomed)
    for inner in all_regions(region):
        inner[:] = [node for node in inner if node not in gone]


def clone(region: Region, values: dict[Op, Op], attrs: dict[object, object] | None = None) -> Region:
    """A copy. `values` maps outer values and gains the inner ones; `attrs` maps cells, folds and blocks."""
    renamed = {} if attrs is None else attrs

    def value(op: Op) -> Op:
        return values.get(op, op)

    def copy_op(op: Op) -> Op:
        attr = renamed.get(op.attr, op.attr) if isinstance(op.attr, _STATE) else op.attr
        made = values[op] = Op(op.code, op.kind, tuple(map(value, op.args)), attr, op.span)
        made.lo, made.hi, made.limit = op.lo, op.hi, op.limit
        return made

    def copy(node: Node) -> Node:
        if isinstance(node, Op):
            return copy_op(node)
        if isinstance(node, Exit):
            target = renamed.get(node.block, node.block)
            assert isinstance(target, Block)
            return Exit(target)
        if isinstance(node, Block):
            block = renamed[node] = Block([])
            block.body = copy_all(node.body)
            return block
        if isinstance(node, If):
            return If(value(node.condition), copy_all(node.then), copy_all(node.otherwise))
        if isinstance(node, Attempt):
            return Attempt(copy_all(node.body), copy_all(node.fallback))
        if isinstance(node, Loop):
            return dataclasses.replace(node, body=copy_all(node.body))
        index = copy_op(node.index)
        loop = dataclasses.replace(node, index=index, body=copy_all(node.body))
        replace_operands(loop, values)
        loop.verdict.scatters = [
            s._replace(store=value(s.store), operand=value(s.operand)) for s in node.verdict.scatters
        ]
        return loop

    def copy_all(nodes: Region) -> Region:
        return [copy(node) for node in nodes]

    return copy_all(region)


_LEAVES = Op, Exit
_STATE = Cell, Fold
_READS = "load", "fetch"
