"""Whether two array accesses can touch the same element, judged by their subscripts."""

import itertools
from collections.abc import Callable, Collection, Iterator
from fractions import Fraction
from typing import Any

from surefold.analysis.affine import AffineForms, step_of
from surefold.analysis.aliases import may_alias, overlaps_itself, roots
from surefold.analysis.arithmetic.atoms import Substitution
from surefold.analysis.arithmetic.terms import ONE, ZERO, Atom, Formula, Poly, all_of, below, equal, varies
from surefold.analysis.loops import LoopInfo
from surefold.ir.nodes import For, Memory, Op
from surefold.ir.operations import identity, indices, memories, strides
from surefold.ir.walk import memory_writes

Coordinates = list[tuple[Poly, Poly]]  # Two accesses touch one element only if each pair is equal.


class SubscriptTest:
    """For accesses that run in the same iteration of each `outer` loop, and in any iteration of the others.

    `term` gives an integer's polynomial, or None if it has none.
    """

    def __init__(self, info: LoopInfo, term: Callable[[Op], Any], outer: Collection[object]) -> None:
        self._info, self._term, self._outer = info, term, frozenset(outer)

    def may_alias(self, first: Op, second: Op) -> bool:
        """Of two buffers, or allocations.

        Arrays that a loop swaps are distinct at any one moment, but not from one iteration to the next.
        """
        a, b = (op.attr.memory if op.effects.allocates else op.attr for op in (first, second))
        if self._info.may_alias(a, b):
            return True
        if self._is_fixed(first) and self._is_fixed(second):
            return False
        return any(itertools.starmap(self._info.may_alias, itertools.product(roots(a), roots(b))))

    def comparable(self, first: Op, second: Op) -> bool:
        """Whether they touch the same element exactly when their subscripts are equal."""
        memory = first.args[0].attr
        if memory is not second.args[0].attr or overlaps_itself(memory):
            return False
        return memory.origin == "input" or (self._is_fixed(first.args[0]) and self._is_fixed(second.args[0]))

    def coordinates(self, first: Op, second: Op) -> Coordinates:
        """Their subscripts if they are comparable, or else their byte offsets in one array, or nothing."""
        if not (has_subscripts(first) and has_subscripts(second)):
            return []
        if self.comparable(first, second):
            return [
                (self._term(a), self._term(b)) for a, b in zip(indices(first), indices(second), strict=True)
            ]
        (base, a), (other_base, b) = address_of(first, self._term), address_of(second, self._term)
        same_base = base is other_base and first.args[0].attr.dtype == second.args[0].attr.dtype
        return [(a, b)] if a and b and same_base and self._is_fixed(base) else []

    def _is_fixed(self, op: Op) -> bool:
        return self._info.scope(op) <= self._outer


def address_of(access: Op, term: Callable[[Op], Any]) -> tuple[Op, Poly | None]:
    """The base of a load's or a store's array, and the element's distance from it in bytes."""
    buffer = access.args[0]
    base = buffer.args[0]
    parts = [*zip(map(term, indices(access)), map(term, strides(buffer)), strict=True)]
    while base.code == "offset":
        parts.append((ONE, term(base.args[1])))
        base = base.args[0]
    if any(step is None for _, step in parts) or overlaps_itself(buffer.attr):
        return base, None
    return base, sum((index * step for index, step in parts), ZERO)


def has_subscripts(access: Op) -> bool:
    return access.code in ("load", "store")


def same_element(coordinates: Coordinates, other_iteration: Substitution) -> Formula:
    """That the accesses coincide, when the second runs in the iteration that the substitution gives."""
    return all_of(equal(a, other_iteration(b)) for a, b in coordinates)


def product_cases(
    coordinates: Coordinates, other_iteration: Substitution, loop: object, index: Atom | None
) -> Iterator[Formula]:
    """Exhaustive cases for the solver: to tell `j * n + i` from `k * n + h`, it must compare j with k."""
    products = [m for a, b in coordinates for m in a.terms if len(m) > 1 and m in b.terms]
    inner = sorted({a for m in products for a in m if loop in a.loops and a is not index})
    pairs = [(atom.poly, other_iteration(atom.poly)) for atom in inner[:2]]
    return map(all_of, itertools.product(*((below(a, b), equal(a, b), below(b, a)) for a, b in pairs)))


# Tests that need no solver.


def always_differ(first: Poly, second: Poly) -> bool:
    """Whether they differ by a constant other than zero, as `k` and `k + 1` do."""
    return first.terms == second.terms and first.constant != second.constant


def constant_distance(first: Poly, second: Poly, index: Atom) -> Fraction | None:
    """How many iterations later `second` has the value of `first`, if both move by one constant step.

    This is the strong single-index test. A distance that is no whole number means that they never meet.
    """
    step = step_of(first, index) if first.terms == second.terms else None
    return Fraction(first.constant - second.constant, step) if step else None


def reuse_distance(forms: AffineForms, loop: For, first: Op, second: Op) -> Fraction | None:
    """How many iterations later the second access to a buffer certainly has the subscripts of the first."""
    pairs = [(forms.of(a), forms.of(b)) for a, b in zip(indices(first), indices(second), strict=True)]
    distances = {constant_distance(a, b, forms.index(loop)) for a, b in pairs if a != b or varies(a, loop)}
    return distances.pop() if len(distances) == 1 else None


def writes_own_elements(loop: For, memory: Memory) -> bool:
    """Whether no two iterations could write one element of the array, whichever branches they took.

    That is so if, on some axis, every store has the same subscript, which moves by a constant step.
    """
    stores = [op for op in memory_writes(loop.body) if any(may_alias(memory, m) for m in memories(op))]
    if not all(has_subscripts(op) and op.args[0].attr is memory for op in stores):
        return False
    axes, forms = [set(axis) for axis in zip(*map(indices, stores), strict=True)], AffineForms([loop])
    return {loop.index} in axes or any(
        len(set(map(forms.of, axis))) == 1 and forms.step(next(iter(axis)), loop) for axis in axes
    )


def may_overlap(forms: AffineForms, first: Op, second: Op) -> bool:
    """Whether two accesses can touch one element during one run of the region that `forms` describes."""
    memory = first.args[0].attr
    if memory is not second.args[0].attr or not (has_subscripts(first) and has_subscripts(second)):
        return may_alias(memory, second.args[0].attr)
    pairs = zip(indices(first), indices(second), strict=True)
    different = ((forms.of(a), forms.of(b)) for a, b in pairs if identity(a) != identity(b))
    apart = any(always_differ(a, b) and not any(atom.loops for atom in a.atoms) for a, b in different)
    return not (apart and SubscriptTest(forms.info, forms.term, ()).comparable(first, second))
