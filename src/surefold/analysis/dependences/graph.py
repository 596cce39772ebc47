"""The dependences of a loop nest, through arrays, variables and output, with their distance vectors.

Every dependence that can occur is listed, and some that cannot may be. Checks and exits are no part of the
graph, which therefore holds whether or not they are taken: `legality` considers them.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import NamedTuple

from surefold.analysis.affine import AffineForms
from surefold.analysis.arithmetic.atoms import Substitution
from surefold.analysis.arithmetic.linear import Facts, LinearSolver
from surefold.analysis.arithmetic.terms import (
    TRUE,
    Atom,
    Formula,
    Poly,
    all_atoms,
    all_of,
    below,
    equal,
    within,
)
from surefold.analysis.dependences.subscripts import (
    Coordinates,
    SubscriptTest,
    has_subscripts,
    product_cases,
    same_element,
)
from surefold.analysis.intervals import EVERYTHING, Interval
from surefold.analysis.loops import Loops, Variable
from surefold.ir.nodes import Cell, Fold, For, If, Kind, Loop, Memory, Node, Op, Region
from surefold.ir.operations import indices, memories
from surefold.ir.walk import carried_cells, ops

_SAME: Interval = (0, 0)
_LATER: Interval = (1, math.inf)
_REACH = 4  # The solver looks for bounds on a distance up to this size.


class Access(NamedTuple):
    op: Op
    target: Memory | Variable | None  # None is the outside world: what is printed or returned.
    reads: bool
    writes: bool
    subscripts: tuple[Poly, ...] | None  # None unless it touches one known element of an array.
    loops: Loops

    @property
    def buffer(self) -> Op:
        """Through which it touches an array. An allocation stands for its own buffer."""
        return next((arg for arg in self.op.args if arg.attr is self.target), self.op)


class Dependence(NamedTuple):
    """`sink` may touch what `source` touched before it, and at least one of them writes."""

    source: Access
    sink: Access
    loops: Loops  # Those that enclose both.
    distances: tuple[Interval, ...]  # For each loop, bounds on the sink's index less the source's.

    @property
    def kind(self) -> str:
        if self.source.writes and self.sink.reads:
            return "flow"
        return "anti" if self.source.reads and self.sink.writes else "output"

    @property
    def carrier(self) -> For | Loop | None:
        """The outermost loop in which the two run in different iterations. Its distance is positive."""
        return next((loop for loop, d in zip(self.loops, self.distances, strict=True) if d != _SAME), None)

    @property
    def directions(self) -> tuple[str, ...]:
        """For each loop, how the source's index may compare with the sink's: "<", "<=", "=", ... or "*"."""
        signs = ("<" * (hi > 0) + ">" * (lo < 0) + "=" * (lo <= 0 <= hi) for lo, hi in self.distances)
        return tuple("*" if sign == "<>=" else sign for sign in signs)

    @property
    def reduction(self) -> Fold | None:
        """The fold, if both only combine values into one."""
        both = self.source.op.code == self.sink.op.code == "fold"
        return self.source.target if both and isinstance(self.source.target, Fold) else None


class DependenceGraph:
    """For a region like `[loop]`. Queries are answered on demand, so the region must not change meanwhile.

    A variable or array that each iteration makes anew is private to the loop, which carries nothing by it.
    """

    def __init__(self, region: Region) -> None:
        self.forms = AffineForms(region)
        self.info = self.forms.info
        self.accesses = [access for op in ops(region) for access in self._accesses_of(op)]
        self._solver = cache(lambda cheap: LinearSolver(self.forms.atoms, cheap))
        self._carried_cells = cache(lambda loop: set(carried_cells(loop.body)))
        self._test = cache(lambda outer: SubscriptTest(self.info, self.forms.term, outer))
        self._shift = cache(self._later_iteration)
        self._facts = cache(self._facts_at)
        self.carried_by = cache(self._carried_by)

    @cached_property
    def dependences(self) -> list[Dependence]:
        """One for each ordered pair of accesses and each loop that carries it, and one if none need."""
        return [
            *self.loop_independent,
            *(found for loop in self.info.loops for found in self.carried_by(loop)),
        ]

    @cached_property
    def loop_independent(self) -> list[Dependence]:
        """Those within one iteration of all the loops that enclose both accesses."""
        found = []
        for position, source in enumerate(self.accesses):
            for sink in self.accesses[position + 1 :]:
                if self.may_conflict(source, sink):
                    loops = _common(source, sink)
                    found.append(Dependence(source, sink, loops, (_SAME,) * len(loops)))
        return found

    def inside(self, loop: For | Loop) -> list[Access]:
        return [access for access in self.accesses if loop in access.loops]

    def may_conflict(self, first: Access, second: Access, given: Formula = TRUE) -> bool:
        """Whether they can, in one iteration of all the loops that enclose both, while `given` holds."""
        outer = _common(first, second)
        if not self._may_share(first, second, outer):
            return False
        claim = all_of(equal(a, b) for a, b in self._coordinates(first, second, outer)) & given
        facts = tuple(dict.fromkeys(self._facts(first.op) + self._facts(second.op)))
        return not self._excludes(facts, claim)

    def is_private(self, target: Memory | Variable | None, loop: For | Loop) -> bool:
        """Whether no value in it outlives an iteration of the loop."""
        if isinstance(target, Cell):
            return target in self.info.assigned[loop] and target not in self._carried_cells(loop)
        if isinstance(target, Fold):
            return any(
                op.attr is target and loop in self.info.enclosing[op] for op in self.info.with_code["open"]
            )
        if target is None or not self.info.is_private(target, loop):
            return False
        return not any(cell.kind is Kind.ADDRESS for cell in self._carried_cells(loop))

    def _accesses_of(self, op: Op) -> Iterator[Access]:
        loops, effects = self.info.enclosing[op], op.effects
        if effects.touches_memory:
            subscripts = tuple(map(self.forms.of, indices(op))) if has_subscripts(op) else None
            reads = effects.reads_memory or (subscripts is not None and bool(op.attr.atomic))
            for memory in memories(op):
                yield Access(op, memory, reads, effects.writes_memory, subscripts, loops)
        reads, writes = effects.reads_cell or effects.reads_fold, effects.writes_cell or effects.writes_fold
        if reads or writes:
            yield Access(op, op.attr, reads, writes, None, loops)
        if effects.allocates:
            yield Access(op, op.attr.memory, False, True, None, loops)
        if effects.in_order or effects.returns:
            yield Access(op, None, False, True, None, loops)

    def _may_share(self, first: Access, second: Access, outer: Loops) -> bool:
        if not (first.writes or second.writes):
            return False
        if not (isinstance(first.target, Memory) and isinstance(second.target, Memory)):
            return first.target is second.target
        return self._test(outer).may_alias(first.buffer, second.buffer)

    def _coordinates(self, first: Access, second: Access, outer: Loops) -> Coordinates:
        return self._test(outer).coordinates(first.op, second.op)

    def _excludes(self, facts: Facts, claim: Formula) -> bool:
        """Only a product, as in `x[i * n + j]`, is worth the solver's full budget."""
        is_linear = all(poly.degree < 2 for poly in claim.literals())
        return self._solver(is_linear).excludes(facts, claim)

    def _facts_at(self, node: Node) -> Facts:
        """The bounds of the loops around the node, and the conditions of the branches."""
        parent, forms = self.info.parent[node], self.forms
        if parent is None:
            return ()
        fact = TRUE
        if isinstance(parent, For):
            fact = within(forms.of(parent.index), forms.of(parent.start), forms.of(parent.stop))
        elif isinstance(parent, If):
            fact = forms.term(parent.condition)
            fact = fact if self.info.home[node] is parent.then else ~fact
        return self._facts(parent) + fact.conjuncts()

    def _carried_by(self, loop: For | Loop) -> list[Dependence]:
        outer, found = self.info.enclosing[loop], []
        shared = [access for access in self.inside(loop) if not self.is_private(access.target, loop)]
        for source in shared:
            for sink in shared:
                if self._may_share(source, sink, outer):
                    loops = _common(source, sink)
                    if distances := self._distances(source, sink, outer, loops[len(outer) :]):
                        found.append(Dependence(source, sink, loops, (_SAME,) * len(outer) + distances))
        return found

    def _later_iteration(self, loops: Loops) -> tuple[list[Atom], Substitution]:
        """A distance for each loop, and the renaming that moves by them to a later iteration of the first."""
        atoms = self.forms.atoms
        distances = [
            atoms.new("unknown", frozenset(), EVERYTHING if k else _LATER) for k in range(len(loops))
        ]
        moved = {
            self.forms.index(loop): self.forms.of(loop.index) + distance.poly
            for loop, distance in zip(loops, distances, strict=True)
            if isinstance(loop, For)
        }
        return distances, Substitution(atoms, moved, loops[0])

    def _distances(
        self, source: Access, sink: Access, outer: Loops, loops: Loops
    ) -> tuple[Interval, ...] | None:
        """In `loops`, of which the first carries the dependence. None if there is no such dependence."""
        distances, later = self._shift(loops)
        coordinates = self._coordinates(source, sink, outer)
        exact, rest = self._solve([later(b) - a for a, b in coordinates], distances)
        if any(not d.lo <= value <= d.hi for d, value in exact.items()) or not all(gap.terms for gap in rest):
            return None
        known = all_of(equal(d.poly, Poly(value)) for d, value in exact.items())
        claim = same_element(coordinates, later) & known
        facts = tuple(
            dict.fromkeys(self._facts(source.op) + all_of(map(later, self._facts(sink.op))).conjuncts())
        )
        index = self.forms.index(loops[0]) if isinstance(loops[0], For) else None
        cases = [claim & case for case in product_cases(coordinates, later, loops[0], index)]
        cases = [case for case in cases if not self._excludes(facts, case)]
        if not cases:
            return None

        def excludes(formula: Formula) -> bool:
            return all(self._excludes(facts, case & formula) for case in cases)

        found: list[Interval] = []
        for d in distances:
            if d in exact or d not in all_atoms(rest):  # The subscripts fix it, or say nothing of it.
                found.append((exact[d], exact[d]) if d in exact else (d.lo, d.hi))
                continue
            lo, hi = max(d.lo, _least(d.poly, excludes)), -_least(-d.poly, excludes)
            found.append((lo, hi))
            if lo == hi:  # That may fix the others, as it does in `x[i * n + j]`.
                more, rest = self._solve([d.poly - int(lo), *rest], distances)
                exact |= more
        return tuple(found) if all(lo <= hi for lo, hi in found) else None

    def _solve(self, gaps: list[Poly], distances: list[Atom]) -> tuple[dict[Atom, int], list[Poly]]:
        """The distances that `gap == 0` fixes, as for `a[i, j]` and `a[i - 1, j]`, and the gaps left."""
        exact: dict[Atom, int] = {}
        while True:
            single = ((gap, d) for gap in gaps if len(gap.terms) == 1 for d in distances if (d,) in gap.terms)
            if not (found := next(single, None)):
                return exact, [gap for gap in gaps if gap.terms or gap.constant]
            gap, d = found
            exact[d] = -gap.constant // gap.terms[(d,)]  # A remainder leaves a gap that cannot close.
            gaps = list(map(Substitution(self.forms.atoms, {d: Poly(exact[d])}), gaps))


def _common(first: Access, second: Access) -> Loops:
    return tuple(loop for loop in first.loops if loop in second.loops)


def _least(value: Poly, excludes: Callable[[Formula], bool]) -> float:
    """A lower bound that the solver proves, found by bisection."""
    if not excludes(below(value, Poly(-_REACH))):
        return -math.inf
    proved, most = -_REACH, _REACH
    while proved < most:
        middle = (proved + most + 1) // 2
        proved, most = (middle, most) if excludes(below(value, Poly(middle))) else (proved, middle - 1)
    return proved
