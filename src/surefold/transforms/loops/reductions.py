"""Reduction recognition: a variable that a loop only combines into becomes a `Fold`, and may be regrouped."""

from collections import defaultdict
from typing import NamedTuple

from surefold.ir.builder import Builder
from surefold.ir.nodes import Block, Cell, Exit, Fold, For, If, Kind, Loop, Node, Op, Order, Region
from surefold.ir.operations import FLOATS, const
from surefold.ir.walk import carried_cells, escapes, operands, ops, regions, walk

Holders = set[Op | Cell]


class _Step(NamedTuple):
    operator: str
    operand: Op
    negated: bool = False
    strict: bool = True


class _NotAFold(Exception):
    pass


def recognise_folds(region: Region) -> None:
    made: Region = []
    for node in region:
        before, after = Builder(made), Builder()
        if isinstance(node, For) and not escapes(node.body):
            before.span = after.span = node.span
            carried = carried_cells(node.body)
            for cell in carried:
                _try_cell(node, cell, carried, before, after)
        made += [node, *after.region]
        for part in regions(node):
            recognise_folds(part)
    region[:] = made


def _try_cell(loop: For, cell: Cell, carried: list[Cell], before: Builder, after: Builder) -> None:
    chain = _Chain(cell)
    try:
        chain.follow_loop(loop.body, {cell})
    except _NotAFold:
        return
    kinds = {(step.operator, step.strict) for step in chain.steps.values()}
    if len(kinds) != 1 or chain.members & chain.foreign or len(chain.members.intersection(carried)) > 1:
        return
    operator, strict = kinds.pop()
    if operator == "add" and cell.kind in FLOATS:
        regroups = loop.order in (Order.PRANGE, Order.TRUSTED) or cell.name in loop.regrouped
        operator = "tree" if regroups else "ordered"
    is_fused = any(step.code == "fma" for step in chain.steps)
    if operator == "ordered" and (is_fused or any(isinstance(node, For | Loop) for node in walk(loop.body))):
        return
    if operator.startswith("becomes"):
        fold = Fold("or", Kind.BOOL)
        before.op("open", False, attr=fold)
        constant = next(a for a in next(iter(chain.steps)).args[1:] if a.code == "const")
        after.set(cell, after.op("select", after.op("total", attr=fold), constant, after.get(cell)))
    else:
        fold = Fold(operator, cell.kind, strict)
        before.op("open", before.get(cell), attr=fold)
        after.set(cell, after.op("total", attr=fold))
    if operator == "tree":
        _sum_each_iteration(loop, cell, fold)
        if loop.order is Order.SERIAL:
            loop.schedule.changes += (f"its sum into {cell.name} is regrouped, as fastmath allows",)
    else:
        _replace_steps(loop.body, chain, fold)


def _sum_each_iteration(loop: For, cell: Cell, fold: Fold) -> None:
    """An iteration adds its own terms in order, and the tree gets their sum."""
    own = Cell(cell.kind, cell.name)
    for op in ops(loop.body, "get", "set"):
        if op.attr is cell:
            op.attr = own
    build = Builder(span=loop.span)
    build.set(own, const(-0.0, cell.kind))
    build.region += loop.body
    build.op("fold", build.get(own), attr=fold)
    loop.body = build.region


def _replace_steps(region: Region, chain: "_Chain", fold: Fold) -> None:
    build = Builder()
    for node in region:
        if isinstance(node, Op) and node in chain.steps:
            step, build.span = chain.steps[node], node.span
            negation = "not" if fold.kind is Kind.BOOL else "neg"
            build.op("fold", build.op(negation, step.operand) if step.negated else step.operand, attr=fold)
        elif node not in chain.plumbing:
            build.add(node)
            for part in regions(node):
                _replace_steps(part, chain, fold)
    region[:] = build.region


class _Chain:
    """Follows a variable through a loop's body. Each step must start from the one before it."""

    def __init__(self, cell: Cell) -> None:
        self.members: Holders = {cell}  # Whatever has held the variable.
        self.foreign: Holders = set()  # Cells that are given anything else.
        self.steps: dict[Op, _Step] = {}
        self.plumbing: set[Node] = set()
        self._comparisons: set[Op] = set()
        self._at_exits: defaultdict[Block, list[Holders]] = defaultdict(list)

    def follow_loop(self, body: Region, holders: Holders) -> Holders:
        while True:
            ends = self._follow(body, set(holders))
            if all(holders <= end for end in ends):
                return holders
            holders = holders.intersection(*ends)
            if not holders:
                raise _NotAFold

    def _follow(self, region: Region, holders: Holders) -> list[Holders]:
        """What holds the current value at the region's end, if that is reached."""
        for node in region:
            if isinstance(node, Op):
                holders = self._op(node, holders)
                continue
            if isinstance(node, Exit):
                self._at_exits[node.block].append(holders)
                return []
            if any(value in self.members or value in self._comparisons for value in operands(node)):
                raise _NotAFold
            if isinstance(node, For | Loop):
                holders = self.follow_loop(node.body, holders)
                if isinstance(node, Loop):
                    return []  # Only an exit leaves it.
                continue
            if not isinstance(node, If | Block):
                self._pass_over(node)
                continue
            ends = [end for part in regions(node) for end in self._follow(part, set(holders))]
            ends += self._at_exits.pop(node, []) if isinstance(node, Block) else []
            if not ends:
                return []
            holders = set.intersection(*ends)
        return [holders]

    def _pass_over(self, attempt: Node) -> None:
        """It may be broken off and redone, so it must have nothing to do with the variable."""
        cells: Holders = {op.attr for op in ops([attempt]) if isinstance(op.attr, Cell)}
        used = cells.union(*map(operands, walk([attempt])))
        if escapes([attempt]) or used & (self.members | self._comparisons):
            raise _NotAFold
        self.foreign |= cells

    def _op(self, op: Op, holders: Holders) -> Holders:
        used: list[Op | Cell] = [op.attr] if op.effects.reads_cell else list(op.args)
        held = [value for value in used if value in self.members]
        compared = any(value in self._comparisons for value in op.args)
        if not held and not compared:
            if op.code == "set":
                self.foreign.add(op.attr)
                holders.discard(op.attr)
            return holders
        if len(held) != 1 or held[0] not in holders:
            raise _NotAFold
        if op.code in ("get", "set"):
            holder = op.attr if op.code == "set" else op
            self.plumbing.add(op)
            self.members.add(holder)
            return holders | {holder}
        if op.code in ("lt", "le"):
            self.plumbing.add(op)
            self._comparisons.add(op)
            return holders
        step = _step(op, held[0], compared)
        if step is None:
            raise _NotAFold
        self.steps[op] = step
        self.members.add(op)
        return {op}


def _step(op: Op, state: Op | Cell, compared: bool) -> _Step | None:
    if op.code == "select" and op.args[0] is not state:
        condition, kept_if_true = op.args[0], op.args[1] is state
        other = op.args[2 if kept_if_true else 1]
        if not compared and other.code == "const":
            return _Step(f"becomes {other.attr!r}", condition, negated=kept_if_true)
        if not compared or op.kind not in FLOATS or set(condition.args) != {state, other}:
            return None
        best = "min" if condition.args[0] is op.args[1] else "max"
        return _Step(f"{best}_{'last' if kept_if_true else 'first'}", other, strict=condition.code == "lt")
    if compared:
        return None
    if op.code == "fma" and op.attr and op.args[2] is state:
        return _Step("add", op)  # Only a tree takes it, and that leaves its steps as they are.
    if op.code == "sub" and op.args[0] is state:
        return _Step("add", op.args[1], negated=True)
    if op.code in ("add", "min", "max", "and", "or", "xor"):
        return _Step(op.code, op.args[op.args[0] is state])
    return None
