"""How an index moves from one iteration of a loop to the next."""

from collections import Counter
from collections.abc import Sequence

from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Kind, Op
from surefold.ir.walk import clone, ops

Form = Counter[Op | None]  # The factor of each term; None stands for the number one.
_MOST_TERMS = 8


class Affine:
    def __init__(self, loop: For) -> None:
        self.index = loop.index
        self.moving = {loop.index}  # Values that may differ between iterations.
        self._forms: dict[Op, Form] = {}
        for op in ops(loop.body):
            steady = op.effects.speculatable or op.code == "assume"
            if not steady or not self.moving.isdisjoint(op.args):
                self.moving.add(op)
            if op.kind is Kind.INT:
                self._forms[op] = self._expanded(op)

    def form(self, op: Op) -> Form | None:
        """None unless the index is the only term that moves. The loop must hold no other loop."""
        found = self._known(op)
        return found if all(term is self.index or term not in self.moving for term in found) else None

    def _known(self, op: Op) -> Form:
        return self._forms.get(op) or Counter({None: op.attr} if op.code == "const" else {op: 1})

    def _expanded(self, op: Op) -> Form:
        if op.code == "assume":
            return self._known(op.args[0])
        if op.attr is None and op.code in ("add", "sub"):
            factors = [1, 1 if op.code == "add" else -1]
        elif op.attr is None and (op.code == "neg" or (op.code == "mul" and op.args[1].code == "const")):
            factors = [-1 if op.code == "neg" else op.args[1].attr]
        else:
            return Counter({op: 1})
        total: Form = Counter()
        for operand, factor in zip(op.args, factors, strict=False):
            total.update({term: factor * count for term, count in self._known(operand).items()})
        return total if len(total) <= _MOST_TERMS else Counter({op: 1})


def recomputed(build: Builder, loop: For, values: Sequence[Op], index: Op) -> list[Op]:
    """Copies of values that depend on nothing in the loop but its index, made elsewhere and for this one."""
    needed, steps = set(values), list(ops(loop.body))
    for op in reversed(steps):
        if op in needed:
            needed.update(op.args)
    copies = {loop.index: index}
    for op in (op for op in steps if op in needed):
        if op.code in ("assume", "likely"):  # What it claims may hold only where it stands.
            copies[op] = copies.get(op.args[0], op.args[0])
        else:
            build.region += clone([op], copies)
    return [copies.get(op, op) for op in values]
