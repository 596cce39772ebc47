"""Turns a region into a state machine, which can stop at given points and go on from there on its next run.

A run first seeks the point at which the last one stopped: it skips all code, and takes the branches and loops
that lead there. Values that may be needed across a stop are kept in cells.
"""

from collections.abc import Sequence
from itertools import groupby

from surefold.ir.builder import Builder
from surefold.ir.nodes import Block, Cell, Exit, For, If, Kind, Loop, Node, Op, Region
from surefold.ir.operations import dtype_range
from surefold.ir.walk import defined, free_values, substitute, walk

FINISHED = -1


def resumable(region: Region, stops: Sequence[Block], position: Cell) -> Region:
    """`stops` are empty blocks in it. `position` starts at 0, and is FINISHED unless a run stopped."""
    return _Machine(region, stops, position).region


class _Machine(Builder):
    def __init__(self, region: Region, stops: Sequence[Block], position: Cell) -> None:
        super().__init__()
        self._numbers = {node: k for k, node in enumerate((n for n in walk(region) if n in stops), 1)}
        self._position, self._sought, self._whole = position, Cell(Kind.INT, "sought"), Block([])
        self._homes: dict[Op, Region] = {}  # Where each value is made.
        self._cells: dict[Op, Cell] = {}
        self.set(self._sought, self.get(position))
        self.set(position, FINISHED)
        self.add(If(self.op("ne", self.get(self._sought), FINISHED), [self._whole], []))
        self._whole.body = self._converted(region)

    def _within(self, nodes: Region) -> list[int]:
        return [self._numbers[node] for node in walk(nodes) if node in self._numbers]

    def _is_running(self) -> Op:
        return self.op("eq", self.get(self._sought), 0)

    def _leads_into(self, nodes: Region) -> Op:
        """Stops are numbered in program order."""
        numbers, sought = self._within(nodes) or [1, 0], self.get(self._sought)
        return self.op("and", self.op("le", numbers[0], sought), self.op("le", sought, numbers[-1]))

    def _value(self, op: Op) -> Op:
        """The value, here."""
        if op not in self._homes:
            return op
        if op.kind is Kind.BUFFER:
            return self.op(op.code, *map(self._value, op.args), attr=op.attr)
        if op not in self._cells:
            home, self._cells[op] = self._homes[op], Cell(op.kind)
            home.insert(home.index(op) + 1, Op("set", Kind.VOID, (op,), self._cells[op]))
        return self.get(self._cells[op])

    def _converted(self, region: Region) -> Region:
        with self.into([]) as made:
            for stops, nodes in groupby(region, lambda node: bool(self._within([node]))):
                for group in [[node] for node in nodes] if stops else [list(nodes)]:
                    test = self.op("or", self._is_running(), self._leads_into(group))
                    with self.into([]) as arm:
                        self._stopping(group[0]) if stops else self._plain(group)
                    self.add(If(test, arm, []))
        return made

    def _plain(self, nodes: Region) -> None:
        substitute(nodes, {op: self._value(op) for op in free_values(nodes)})
        self.region += nodes
        self._homes.update(dict.fromkeys(defined(nodes), self.region))

    def _stopping(self, node: Node) -> None:
        if node in self._numbers:
            stop = Builder()
            stop.set(self._position, self._numbers[node])
            self.add(If(self._is_running(), [*stop.region, Exit(self._whole)], []))
            self.set(self._sought, 0)
        elif isinstance(node, If):
            chosen = self.op("and", self._is_running(), self._value(node.condition))
            test = self.op("or", chosen, self._leads_into(node.then))
            self.add(If(test, self._converted(node.then), self._converted(node.otherwise)))
        elif isinstance(node, For):
            self.region += self._converted(_as_open_loop(node))
        else:
            assert isinstance(node, Block | Loop)
            node.body = self._converted(node.body)
            self.add(node)


def _as_open_loop(loop: For) -> Region:
    build, counter, whole = Builder(span=loop.span), Cell(Kind.INT, loop.name or ""), Block([])
    build.set(counter, loop.start)
    build.add(whole)
    with build.into([]) as top:
        index = build.op("assume", build.get(counter), attr=dtype_range("int64"))
        build.add(If(build.op("le", loop.stop, index), [Exit(whole)], []))
        build.set(counter, build.op("add", index, 1))
    substitute(loop.body, {loop.index: index})
    whole.body.append(Loop(top + loop.body, loop.span, trusted=True))
    return build.region
