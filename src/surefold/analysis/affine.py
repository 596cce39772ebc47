"""Integers as polynomials in loop indices and symbolic invariants, such as `i * n + j - 1`.

A value that is no polynomial of its operands is an atom, which knows the loops in which it varies. The
prover's symbolic execution gives the same polynomials, but also follows variables and checks. This analysis
follows only operands, so it is cheap and can be asked again after any transformation.
"""

from functools import cached_property
from typing import Any

from surefold.analysis.arithmetic.atoms import Atoms
from surefold.analysis.arithmetic.semantics import constant_term, exact_term
from surefold.analysis.arithmetic.terms import Atom, Poly, Term, varies
from surefold.analysis.loops import LoopInfo
from surefold.ir.nodes import For, Kind, Loop, Op, Region
from surefold.ir.operations import memories

_MOST_TERMS = 16  # A longer sum becomes an atom, so that a chain of additions takes linear time.
_HAS_TERM = (Kind.INT, Kind.BOOL)


class AffineForms:
    """Computed on demand. Values from outside the region are invariant, outer indices included."""

    def __init__(self, region: Region) -> None:
        self._region = region
        self.atoms = Atoms()
        self._terms: dict[Op, Term] = {}

    @cached_property
    def info(self) -> LoopInfo:
        return LoopInfo(self._region)

    def of(self, op: Op) -> Poly:
        form: Poly = self.term(op)
        return form

    def index(self, loop: For) -> Atom:
        (atom,) = self.of(loop.index).atoms
        return atom

    def step(self, op: Op, loop: For) -> int | None:
        """The constant `c`, if the value is `c * index` plus something invariant in the loop."""
        return step_of(self.of(op), self.index(loop))

    def term(self, op: Op) -> Any:
        """A polynomial for an integer, a formula for a bool, and otherwise None."""
        if op.kind not in _HAS_TERM:
            return None
        pending = [op]  # Not recursion: a chain of operands may be as long as the program.
        while pending:
            last = pending[-1]
            missing = [arg for arg in last.args if arg.kind in _HAS_TERM and arg not in self._terms]
            if missing:
                pending += missing
            elif pending.pop() not in self._terms:
                self._terms[last] = self._from_operands(last)
        return self._terms[op]

    def _from_operands(self, op: Op) -> Term:
        if op.code == "index":
            own = self.info.enclosing.get(op, ())
            return self.atoms.new("index", frozenset(own), source=own[-1] if own else None).poly
        args = [self._terms.get(arg) for arg in op.args]
        term = constant_term(op) if op.code == "const" else exact_term(self.atoms, op, args)
        if term is not None and not (isinstance(term, Poly) and len(term.terms) > _MOST_TERMS):
            return term
        if op.kind is Kind.BOOL:
            return self.atoms.flag(self._varies_in(op), op)
        # No bounds are taken from the op: they hold only where it runs, and transformations move it.
        return self.atoms.new("unknown", self._varies_in(op), source=op).poly

    def _varies_in(self, op: Op) -> frozenset[object]:
        """As `LoopInfo.scope`, except that a read is invariant in a loop that cannot change what it reads."""
        loops = self.info.enclosing.get(op, ())
        found: set[object] = {loop for loop in loops if self._may_change(loop, op)}
        for arg in op.args if loops else ():
            if arg.kind in _HAS_TERM:
                found.update(*(atom.loops for atom in self._terms[arg].atoms))
            else:
                found |= self.info.scope(arg)
        return frozenset(found)

    def _may_change(self, loop: For | Loop, op: Op) -> bool:
        effects = op.effects
        if effects.writes_memory or effects.allocates or effects.in_order:
            return True
        if (effects.reads_cell or effects.reads_fold) and op.attr in self.info.assigned[loop]:
            return True
        read = memories(op) if effects.reads_memory else ()
        return any(self.info.may_alias(a, b) for a in read for b in self.info.written[loop])


def step_of(form: Poly, index: Atom) -> int | None:
    """The constant `c`, if the form is `c * index` plus something invariant in the index's loop."""
    step = form.terms.get((index,), 0)
    return None if varies(form - index.poly * step, index.source) else step
