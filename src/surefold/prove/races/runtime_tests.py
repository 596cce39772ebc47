"""Run-time dependence tests, for a loop whose independence depends on its arguments or its data.

Each builds IR that falls through if the iterations are independent, and otherwise exits to a given block.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from typing import NamedTuple

from surefold.analysis.arithmetic.terms import (
    FALSE,
    Atom,
    Formula,
    Poly,
    all_atoms,
    all_of,
    any_of,
    at_most,
    below,
    equal,
    nonnegative,
    varies,
    within,
)
from surefold.ir.nodes import Attempt, Block, Cell, Exit, For, Kind, Memory, Op, Region
from surefold.ir.operations import FLOATS, const, extents, indices, item_size
from surefold.ir.walk import clone, free_values, ops, private_state, regions, walk
from surefold.prove.races.conflicts import Conflict, memory_of
from surefold.prove.races.footprints import Footprint, footprint
from surefold.prove.races.materialise import Materialiser, Unavailable
from surefold.prove.symbolic.execution import SymbolicExecution
from surefold.prove.symbolic.paths import Access, LoopSummary
from surefold.support.abi import MAX_EXTENT


class Test(NamedTuple):
    build: Callable[[Block], None]
    shows: str  # What passing it means, in the user's terms.


class Spacing(NamedTuple):
    """Iterations are disjoint if their `step` is more than the `width` that each covers."""

    step: Poly
    width: Poly


class RuntimeTests:
    def __init__(self, execution: SymbolicExecution, summary: LoopSummary) -> None:
        assert summary.index and isinstance(summary.loop, For)
        self._execution, self._summary, self._loop, self._index = (
            execution,
            summary,
            summary.loop,
            summary.index,
        )
        self._build = Materialiser(execution, summary)
        self._is_invariant = cache(
            lambda atom: self._loop not in atom.loops and self._build.can_build(atom.poly)
        )
        self.spacings: list[Spacing] = []

    def condition(self, conflict: Conflict) -> Formula:
        """A condition on loop invariants under which the conflict cannot happen."""
        pair = conflict.write, conflict.other
        options = [
            ~part
            for access in pair
            for part in self._conditions(access)
            if all(map(self._is_invariant, part.atoms))
        ]
        for axis in range(len(conflict.write.indices)):
            a, b = (footprint(self._execution, access, axis, self._is_invariant) for access in pair)
            if a and b and conflict.write is not conflict.other:
                options.append(a.valid & b.valid & (below(a.hi, b.lo) | below(b.hi, a.lo)))
            if a and b:
                options.append(a.valid & b.valid & self._strided_apart(pair, axis))
        return any_of([*options, self._without_wraparound(conflict)])

    def _without_wraparound(self, conflict: Conflict) -> Formula:
        """That no index is negative, if only counting from the end could make two accesses coincide."""
        ends = []
        for atom in all_atoms([*conflict.write.indices, *conflict.other.indices]):
            index = atom.args[1] if atom.form == "choice" else None
            parts = index.split(self._index) if isinstance(index, Poly) else None
            if parts and all(map(self._is_invariant, parts[0].atoms | parts[1].atoms)):
                ends += [parts[0] * end + parts[1] for end in (self._summary.start, self._summary.stop - 1)]
        assumption = all_of(map(nonnegative, ends))
        return (
            assumption
            if ends and self._execution.solver.excludes(conflict.facts, conflict.claim & assumption)
            else FALSE
        )

    def tests(self, conflicts: list[Conflict], exhaustive: bool = True) -> list[Test]:
        """For the conflicts on one array: tests of which any is enough, quickest first.

        Unless `exhaustive`, only those that are likely to pass and cost far less than the loop.
        """
        accesses = list({access.op: access for c in conflicts for access in (c.write, c.other)}.values())
        known = len(self.spacings)
        condition = all_of(map(self.condition, conflicts))
        spaced = any(spacing.step.terms for spacing in self.spacings[known:])
        found = []
        if spaced or (exhaustive and condition is not FALSE):
            found.append(
                Test(
                    partial(self._test_condition, condition),
                    "the strides and sizes make the index ranges disjoint",
                )
            )
        if exhaustive and (pivot := self._pivot_iteration(conflicts)) is not None:
            found.append(
                Test(
                    partial(self._test_silent_stores, pivot),
                    "the iteration that writes the shared elements leaves them unchanged",
                )
            )
        else:
            if not spaced and (axis := self._ragged_axis(accesses, exhaustive)) is not None:
                found.append(
                    Test(
                        partial(self._test_ascending, accesses, axis),
                        "the index ranges ascend without overlapping",
                    )
                )
            if exhaustive:
                found.append(
                    Test(partial(self._test_distinct, accesses), "no two iterations use the same index")
                )
        return list(filter(self._is_buildable, found))

    def guard(self, groups: list[list[Test]]) -> tuple[Region, Op]:
        """IR for a bool that is true if some test of every group passes, or the loop is too short to race."""
        build, passed, done = self._build, Cell(Kind.BOOL), Block([])
        with build.inside([]):
            region = build.region
            build.set(passed, False)
            with build.inside(done.body):
                with build.when(build.op("lt", build.op("add", self._loop.start, 1), self._loop.stop)):
                    for tests in groups:
                        self._any(tests, done)
                build.set(passed, True)
            build.add(Attempt([done], []))  # An overflow in a test only fails it.
            return region, build.get(passed)

    def _any(self, tests: list[Test], failed: Block) -> None:
        build, passed = self._build, Block([])
        build.add(passed)
        for test in tests:
            attempt = Block([])
            passed.body.append(attempt)
            with build.inside(attempt.body):
                test.build(attempt)
                build.add(Exit(passed))
        passed.body.append(Exit(failed))

    def _is_buildable(self, test: Test) -> bool:
        try:
            with self._build.inside([]):
                test.build(Block([]))
        except Unavailable:
            return False
        return True

    def _conditions(self, access: Access) -> tuple[Formula, ...]:
        return access.path.conditions[len(self._summary.before.conditions) :]

    def _known_conditions(self, access: Access) -> Formula:
        """The part of the access's path condition that can be computed at this point."""
        loop_runs = self._summary.inside.conditions
        return all_of(
            part for part in self._conditions(access) if part not in loop_runs and self._build.can_build(part)
        )

    def _fail_if(self, condition: Op, failed: Block) -> None:
        with self._build.when(condition):
            self._build.add(Exit(failed))

    def _test_condition(self, condition: Formula, failed: Block) -> None:
        self._fail_if(self._build.term(~condition), failed)

    def _strided_apart(self, pair: tuple[Access, Access], axis: int) -> Formula:
        """That both accesses move by one stride, which exceeds the width of their joint footprint."""
        if not all(map(self._is_invariant, self._summary.start.atoms | self._summary.stop.atoms)):
            return FALSE  # Then nothing shows that no index counts from the end.
        steps, ends = set(), []
        for access in pair:
            found = footprint(
                self._execution, access, axis, lambda atom: atom is self._index or self._is_invariant(atom)
            )
            for end in (found.lo, found.hi) if found else (None,):
                parts = end and end.split(self._index)
                if not parts or any(varies(part, self._loop) for part in parts):
                    return FALSE
                steps.add(parts[0])
                ends.append(parts[1])
        step = steps.pop()
        if steps or step == Poly(0):
            return FALSE
        width = self._execution.atoms.maximum(ends[1] - ends[2], ends[3] - ends[0])
        self.spacings.append(Spacing(step, width))
        return below(width, step) | below(width, -step)

    def _footprints(self, accesses: list[Access], axis: int) -> list[Footprint]:
        """Within one iteration. Call it in the body of a copy of the loop."""
        keep = cache(lambda atom: self._build.can_build(atom.poly))
        found = [footprint(self._execution, access, axis, keep) for access in accesses]
        if None in found:
            raise Unavailable
        return [one for one in found if one]

    def _ragged_axis(self, accesses: list[Access], exhaustive: bool) -> int | None:
        """An axis on which each iteration covers a computable range, as in a row of a sparse matrix."""
        for axis in range(len(accesses[0].indices)):
            try:
                with self._build.inside([]), self._build.repeating(self._summary):
                    found = self._footprints(accesses, axis)
            except Unavailable:
                continue
            moves = all(varies(one.lo, self._loop) and varies(one.hi, self._loop) for one in found)
            ragged = any(varies(one.hi - one.lo, self._loop) for one in found)
            from_data = any(atom.form == "load" for atom in all_atoms(one.lo for one in found))
            if moves and any(one.lo != one.hi for one in found) and (exhaustive or (ragged and from_data)):
                return axis
        return None

    def _test_ascending(self, accesses: list[Access], axis: int, failed: Block) -> None:
        """Fails unless each iteration's footprint starts past the end of all the earlier ones."""
        build, reached = self._build, Cell(Kind.INT)
        build.set(reached, -1)
        with build.repeating(self._summary):
            before = furthest = build.get(reached)
            covered = zip(
                map(self._known_conditions, accesses), self._footprints(accesses, axis), strict=True
            )
            for happens, (lo, hi, valid) in dict.fromkeys(covered):
                active = build.term(happens & (~valid | at_most(lo, hi)))
                clashes = build.op("or", build.term(~valid), build.op("le", build.term(lo), before))
                self._fail_if(build.op("and", active, clashes), failed)
                furthest = build.op("max", furthest, build.op("select", active, build.term(hi), -1))
            build.set(reached, furthest)

    def _inner_loops(self, where: list[Poly]) -> list[LoopSummary]:
        """The loops inside this one that the indices depend on, outermost first."""
        found: set[Atom] = set()
        while True:
            summaries = [self._execution.summary_of[atom.source] for atom in sorted(found)]
            atoms = all_atoms(
                [*where, *(end for summary in summaries for end in (summary.start, summary.stop))]
            )
            inner = {a for a in atoms if a.form == "index" and self._loop in a.loops and a is not self._index}
            if inner == found:
                return summaries
            found = inner

    def _enter(self, stack: ExitStack, where: list[Poly]) -> None:
        for summary in self._inner_loops(where):
            sized = all(
                atom.is_parameter and 0 <= atom.lo <= atom.hi <= MAX_EXTENT for atom in summary.stop.atoms
            )
            # It may exit long before its bound, which only an array's size keeps within reach.
            if summary.loop in self._execution.info.escaping and not (
                sized and summary.start.range()[0] >= 0
            ):
                raise Unavailable
            stack.enter_context(self._build.repeating(summary))

    def _distinguishing_axes(self, accesses: list[Access]) -> list[int]:
        """The axes whose indices can be computed early; only those with no inner loop, if they suffice."""
        computable = []
        for axis in range(len(accesses[0].indices)):
            try:
                for access in accesses:
                    with self._build.inside([]), self._build.repeating(self._summary), ExitStack() as stack:
                        self._enter(stack, [access.indices[axis]])
                        self._build.term(access.indices[axis])
                computable.append(axis)
            except Unavailable:
                pass
        outer = [k for k in computable if not self._inner_loops([access.indices[k] for access in accesses])]
        for axes in (outer, computable):
            if all(
                any(varies(access.indices[k], self._loop) for k in axes)
                for access in accesses
                if access.writes
            ):
                return axes
        raise Unavailable

    def _test_distinct(self, accesses: list[Access], failed: Block) -> None:
        """An inspector loop: marks each written element with its iteration, then tests the elements read."""
        build, axes = self._build, self._distinguishing_axes(accesses)
        sizes = [build.value(extents(accesses[0].op.args[0])[axis]) for axis in axes]
        places: dict[object, Access] = {}
        with build.inside([]), build.repeating(self._summary):
            for access in sorted(accesses, key=lambda access: not access.writes):
                where = [access.indices[axis] for axis in axes]
                conditions = (
                    self._conditions(access) if self._inner_loops(where) else self._known_conditions(access)
                )
                places.setdefault((*where, conditions), access)
        once = len(places) == 1 and not self._inner_loops([accesses[0].indices[axis] for axis in axes])
        marks = zeros(build, sizes, "bool" if once else "int64")
        for access in places.values():
            with build.repeating(self._summary) as index, ExitStack() as stack:
                owner = const(True) if once else build.op("add", build.op("sub", index, self._loop.start), 1)
                where = [access.indices[axis] for axis in axes]
                self._enter(stack, where)
                stack.enter_context(build.when(build.term(self._known_conditions(access))))
                element = [build.term(index) for index in where]
                inside = build.in_bounds(element, sizes)
                if self._inner_loops(where):  # A bound far out of range would make this test endless.
                    self._fail_if(build.op("not", inside), failed)
                stack.enter_context(build.when(inside))
                mark = build.op("load", marks, *element)
                taken = (
                    mark if once else build.op("and", build.op("ne", mark, 0), build.op("ne", mark, owner))
                )
                self._fail_if(taken, failed)
                if access.writes:
                    build.op("store", marks, *element, owner)

    def _pivot_iteration(self, conflicts: list[Conflict]) -> Poly | None:
        """The one iteration whose writes the others read, as with a pivot row, if nothing else conflicts."""
        if any(conflict.other.writes for conflict in conflicts):
            return None
        for written, read in zip(conflicts[0].write.indices, conflicts[0].other.indices, strict=True):
            pivot = read - written + self._index.poly
            if not varies(pivot, self._loop) and all(
                self._execution.solver.excludes(c.facts, c.claim & ~equal(c.iterations[0], pivot))
                for c in conflicts
            ):
                return pivot
        return None

    def _test_silent_stores(self, pivot: Poly, failed: Block) -> None:
        """Runs that iteration without its stores, and fails at the first that would change an element."""
        build, loop = self._build, self._loop
        with build.when(build.term(within(pivot, self._summary.start, self._summary.stop))):
            # The clamp changes nothing here, but lets range analysis see what it saw of the index.
            index = build.op(
                "max", loop.start, build.op("min", build.term(pivot), build.op("sub", loop.stop, 1))
            )
            values = {
                value: build.value(value) for value in free_values(loop.body) if value is not loop.index
            }
            body = clone(loop.body, {**values, loop.index: index}, private_state(loop.body))
            self._without_effects(body, {op.attr for op in ops(body, "open")}, failed)
            for inner in walk(body):
                if isinstance(inner, For):
                    inner.user = False

    def _without_effects(self, region: Region, own_folds: set[object], failed: Block) -> None:
        build = self._build
        for node in region:
            if not isinstance(node, Op):
                for inner in regions(node):
                    nodes, inner[:] = list(inner), []
                    with build.into(inner):
                        self._without_effects(nodes, own_folds, failed)
            elif node.code == "store" and not self._execution.info.is_private(node.args[0].attr, self._loop):
                values = [build.op("load", node.args[0], *indices(node)), node.args[-1]]
                if values[0].kind in FLOATS:
                    values = [build.op("bits", value) for value in values]
                self._fail_if(build.op("ne", *values), failed)
                continue
            elif node.code == "fold" and node.attr not in own_folds:
                continue
            build.add(node)


def zeros(build: Materialiser, sizes: list[Op], dtype: str) -> Op:
    memory, steps = Memory("marks", dtype, "fresh"), [const(item_size(dtype))]
    for size in reversed(sizes):
        steps.insert(0, build.op("mul", steps[0], size))
    address = build.op("allocate", steps[0], attr=(memory, True))
    return build.op("buffer", address, *sizes, *steps[1:], attr=memory)


def by_array(conflicts: list[Conflict]) -> Iterator[list[Conflict]]:
    for memory in dict.fromkeys(memory_of(conflict.write) for conflict in conflicts):
        yield [conflict for conflict in conflicts if conflict.memory is memory]
