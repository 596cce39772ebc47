"""Decides for every loop whether its iterations are independent, and what a `prange` does if they are not."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from surefold.analysis.aliases import overlaps_itself, roots
from surefold.analysis.arithmetic.terms import all_atoms, all_of
from surefold.errors import RaceError
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, Fault, For, If, Kind, Op, Order, Region
from surefold.ir.versioning import can_retry, fork, insert_before, try_first
from surefold.ir.walk import carried_cells, memory_accesses, ops
from surefold.prove.names import Names
from surefold.prove.obligations import Obligation, Witness
from surefold.prove.races.conflicts import Conflict, ConflictFinder, memory_of
from surefold.prove.races.runtime_tests import RuntimeTests, Test, by_array
from surefold.prove.races.scatters import Update, UpdateMatcher, as_scatter
from surefold.prove.symbolic.execution import SymbolicExecution
from surefold.prove.symbolic.invariants import bounds_the_index
from surefold.prove.symbolic.paths import Access, LoopSummary
from surefold.support.diagnostics import describe, excerpt

if TYPE_CHECKING:
    from surefold.analysis.carried import Selection
    from surefold.prove.races.fences import Fence
    from surefold.prove.witnesses import Witnesses


class Obstacle(NamedTuple):
    """Why a `prange` cannot run in parallel, in the user's terms."""

    reason: str
    cure: str
    conflict: Conflict | None = None


class RaceChecker:
    """`thorough` asks for witnesses. `report_only` reports a certain race instead of raising it."""

    def __init__(
        self, execution: SymbolicExecution, names: Names, thorough: bool, report_only: bool, on_cpu: bool
    ) -> None:
        self._execution, self._info, self._names = execution, execution.info, names
        self._thorough, self._report_only, self._on_cpu = thorough, report_only, on_cpu
        self._rewrites: list[Callable[[], None]] = []  # These copy loops, so they wait for every verdict.

    def run(self) -> list[Obligation]:
        loops = [loop for loop in self._info.loops if isinstance(loop, For)]
        for loop in loops:
            loop.verdict.one_by_one = loop in self._execution.summary_of and bounds_the_index(
                self._execution.summary_of[loop]
            )
            if loop.order is Order.SERIAL:
                loop.verdict.independent = self._is_independent(loop)
            elif loop.order is not Order.PRANGE:
                self._accept_library_loop(loop)
        summaries = [self._execution.summary_of.get(loop) for loop in loops if loop.order is Order.PRANGE]
        obligations = [self._prange(summary) for summary in summaries if summary]
        for rewrite in reversed(self._rewrites):
            rewrite()
        return obligations

    def _version_without_scatters(self, loop: For, tests: Region, passed: Op) -> None:
        insert_before(self._info.home[loop], loop, tests)
        fork(self._info.home[loop], loop, passed)[1].verdict.scatters = []

    def _is_independent(self, loop: For) -> bool:
        if loop in self._info.in_order and any(op.effects.heap for op in ops(loop.body)):
            return False
        if loop in self._info.in_order and any(op.effects.in_order for op in memory_accesses(loop.body)):
            return False
        if all(self._info.is_private(memory, loop) for memory in self._info.written[loop]):
            return not self._carries_arrays(loop)
        summary = self._execution.summary_of.get(loop)
        if not summary:
            packs_only = not any(ops(loop.body, "store"))
            return packs_only and not self._carries_arrays(loop)
        return not self._carries_arrays(loop) and not any(
            ConflictFinder(self._execution, summary).conflicts()
        )

    def _carries_arrays(self, loop: For) -> bool:
        assigns = any(variable.kind is Kind.ADDRESS for variable in self._info.assigned[loop])
        return assigns and any(cell.kind is Kind.ADDRESS for cell in carried_cells(loop.body))

    def _accept_library_loop(self, loop: For) -> None:
        aliased = next(filter(overlaps_itself, self._info.written[loop]), None)
        loop.verdict.independent = not (aliased or loop in self._info.in_order)
        if aliased and loop.span:
            self._warn(loop, _overlap(aliased.name, aliased.name), None)

    def _is_nested(self, loop: For) -> bool:
        outer = self._info.enclosing[loop]
        return any(
            isinstance(o, For) and o.order is not Order.SERIAL and o.verdict.independent for o in outer
        )

    def _prange(self, summary: LoopSummary) -> Obligation:
        loop = summary.loop
        assert isinstance(loop, For)
        if loop in self._info.escaping:
            cure = "search with sf.any, sf.argmax or sf.min over all iterations"
            return self._serialise(
                loop,
                Obstacle("it can leave early, by break or return, for a handler or a recursive call", cure),
            )
        finder = ConflictFinder(self._execution, summary)
        conflicts = list(finder.conflicts())
        scatters: list[Update] = []
        scattered: list[list[Conflict]] = []
        open_groups: list[list[Conflict]] = []
        runtime = RuntimeTests(self._execution, summary) if conflicts else None
        for group in by_array(conflicts):
            assert runtime
            matcher = UpdateMatcher(self._info, loop, finder.shared)
            accesses = [a for a in finder.shared if self._info.may_alias(memory_of(a), group[0].memory)]
            alone = all(memory_of(access) is group[0].memory for access in accesses)
            if alone and all(c.comparable for c in group) and (found := matcher.of_all(accesses)):
                if found[0].operator != "constant" and (obstacle := self._reshaped_inside(loop, accesses)):
                    return self._serialise(loop, obstacle)
                scatters += [update for update in found if update.operator != "constant"]
                scattered += [group] if found[0].operator != "constant" else []
            elif remaining := [conflict for conflict in group if not self._is_excluded(conflict)]:
                for conflict in remaining:
                    if not loop.is_optional and self._is_certain(conflict, finder, runtime, matcher):
                        return self._certain(conflict)
                open_groups.append(remaining)
        nested = self._is_nested(loop)
        may_rewrite = not (
            nested or scatters
        )  # On any device, since blocks limit their variables to 64 bits.
        selections = self._untie(summary, may_rewrite)
        if isinstance(selections, Obstacle):
            return self._serialise(loop, selections)
        obligation = Obligation("race", "proved", loop.span)
        may_fence = self._on_cpu and may_rewrite and not selections
        fences = self._fences(summary, finder, open_groups) if may_fence else {}
        fenced = [open_groups[position] for position in fences]
        open_groups = [group for position, group in enumerate(open_groups) if position not in fences]
        if open_groups:
            assert runtime
            tests = [
                runtime.tests(g) if all(c.comparable for c in g) and not nested else [] for g in open_groups
            ]
            if not all(tests):
                return self._serialise(loop, self._undecided(open_groups[tests.index([])], runtime))
            obligation = self._guarded(loop, runtime, tests, self._undecided(open_groups[0], runtime))
        elif runtime and scattered and not nested:
            # Sums into ragged or strided rows are usually disjoint, and then need no private copies.
            tests = [runtime.tests(group, exhaustive=False) for group in scattered]
            if all(tests):
                self._rewrites.append(partial(self._version_without_scatters, loop, *runtime.guard(tests)))
        if fenced:
            obligation = self._fenced(summary, list(fences.values()), fenced[0][0])
        if selections:
            self._rewrites.append(partial(self._split, loop, selections))
        loop.verdict.independent = not (scatters and nested)
        if scatters and not nested:
            loop.verdict.scatters = [as_scatter(self._info, update) for update in scatters]
        loop.reason = loop.reason or _parallel_reason(scatters, nested)
        return obligation

    def _is_excluded(self, conflict: Conflict) -> bool:
        execution = self._execution
        varying = (atom for atom in all_atoms([conflict.claim]) if conflict.loop in atom.loops)
        depends_on_data = any(atom.form == "load" for atom in varying)
        if depends_on_data or execution.solver.possible(conflict.facts, conflict.claim):
            return False
        from surefold.prove import smt

        return smt.excludes(execution.atoms, (*conflict.facts, conflict.claim), execution.smt_budget)

    def _is_certain(
        self, conflict: Conflict, finder: ConflictFinder, runtime: RuntimeTests, matcher: UpdateMatcher
    ) -> bool:
        for access in (conflict.write, conflict.other):
            update = matcher.of_store(access.op) if access.writes else None
            if update and update.operator.startswith(("min", "max")):
                return False  # It changes its element only for some data, like a store under an `if`.
        certainty = finder.certainty(conflict)
        if not certainty:
            return False
        given, happens = certainty
        if self._execution.solver.possible(given, runtime.condition(conflict) & all_of(given[-3:])):
            return False
        from surefold.prove import smt

        atoms, budget = self._execution.atoms, self._execution.smt_budget
        return smt.example(atoms, given, budget) is not None and any(
            smt.always_possible(atoms, given, case(happens), conflict.loop, budget)
            for case in finder.cases(conflict)
        )

    def _witnesses(self) -> "Witnesses":
        from surefold.prove.witnesses import Witnesses

        return Witnesses(self._execution, self._names)

    def _certain(self, conflict: Conflict) -> Obligation:
        loop, name = conflict.loop, conflict.memory.name
        collision = self._witnesses().collision(conflict)
        sharing = self._names.sharing(conflict.memory)
        if len(sharing) > 1:
            cure = f"{' and '.join(sharing)} are the same array: pass a copy as one of them"
        elif conflict.other.writes:
            cure = "give each iteration its own element, or only combine with +=, min or max"
        else:
            cure = f"read from a copy of {name}, or use sf.cumsum or sf.scan for a running value"
        cure = _or_range(loop, cure)
        if not self._report_only:
            verb = "also written" if conflict.other.writes else "read"
            other = f"  {verb} here:\n{excerpt(conflict.other.op.span)}"
            problem = f"{_subject(loop)} has a race on {name}: {collision} ({_lines(conflict)})"
            message = describe(problem, conflict.write.op.span)
            raise RaceError(
                "\n".join([message, *[other] * (conflict.other is not conflict.write), f"  help: {cure}"])
            )
        loop.reason = f"{collision} ({_lines(conflict)})"
        witness = self._witnesses().of_conflict(conflict) or Witness(collision)
        return Obligation("race", "refuted", loop.span, witness, _lines(conflict), cure)

    def _untie(self, summary: LoopSummary, may_split: bool) -> "list[Selection] | Obstacle":
        """Frees the iterations of variables that they only seem to pass on, or says what stops it."""
        loop, info = summary.loop, self._info
        assert isinstance(loop, For)
        if loop in self._info.in_order and not loop.owns_objects:
            cure = "make the container inside the loop, or write to an array"
            return Obstacle("it changes a container or object that iterations share", cure)
        if loop in self._info.in_order:
            return Obstacle("it prints, and lines come out in order", "print after the loop")
        if not carried_cells(loop.body):
            return []
        from surefold.prove.races import carried

        found, tied = carried.selections(info, loop)
        private = [s for s in found if not (s.rule or carried.is_read_afterwards(info, loop, s.cells[0]))]
        found = [selection for selection in found if selection not in private]
        tied += [s.cells[0] for s in found if not (may_split and self._may_split(summary, s))]
        for cell in tied:
            cure = (
                "only combine into it, with one of +=, min, max, &=, |= and ^=; or use sf.filter or a mask "
                "to keep some elements, sf.cumsum or sf.scan for a running value, and sf.argmin, sf.argmax, "
                "sf.prod or sf.reduce for one result"
            )
            return Obstacle(f"{cell.name or 'a variable'} carries a value between iterations", cure)
        for selection in private:
            carried.reset_each_iteration(info.home[loop], loop, selection.cells[0])
        return found

    def _may_split(self, summary: LoopSummary, selection: "Selection") -> bool:
        loop, info = summary.loop, self._info
        assert isinstance(loop, For)
        own = {op.attr for op in ops(loop.body, "open")}
        if loop.verdict.one_by_one or any(
            op.attr.by_position and op.attr not in own for op in ops(loop.body, "fold")
        ):
            return False
        if not selection.guarded:
            return True
        # A block starts from a worse key than the loop would have there, so it runs more of the guarded code.
        key = summary.phis.get(selection.cells[0])
        if key is not None and key in summary.invariant.atoms and summary.index in summary.invariant.atoms:
            return False
        writes = any(not info.is_private(memory, loop) for memory in info.written[loop])
        return not writes and can_retry(info.home[loop], loop)

    def _split(self, loop: For, selections: "list[Selection]") -> None:
        from surefold.prove.races.carried import split_into_blocks

        home, copy = self._info.home[loop], loop
        if any(selection.guarded for selection in selections):
            home, copy, _ = try_first(home, loop)
            loop.schedule.cold = True
        split_into_blocks(home, copy, selections)

    def _fences(
        self, summary: LoopSummary, finder: ConflictFinder, groups: list[list[Conflict]]
    ) -> "dict[int, Fence]":
        """By position, for the groups of conflicts that are due to a cursor."""
        loop, info = summary.loop, self._info
        assert isinstance(loop, For)
        if not groups or not can_retry(info.home[loop], loop):
            return {}
        read = {memory_of(access) for access in finder.shared if not access.writes}
        if any(itertools.starmap(info.may_alias, itertools.product(read, info.written[loop]))):
            return {}
        from surefold.prove.races.fences import fence

        return {
            k: found for k, group in enumerate(groups) if (found := fence(self._execution, summary, group))
        }

    def _fenced(self, summary: LoopSummary, fences: "list[Fence]", conflict: Conflict) -> Obligation:
        from surefold.prove.races.fences import enforce, find_starts

        loop, name = conflict.loop, conflict.memory.name
        reason = (
            f"an iteration may write {name} past the place where the next one starts ({_lines(conflict)})"
        )
        obstacle = Obstacle(
            reason, "give the rows ascending starts, with room for all that each stores", conflict
        )
        listed = {found.start: find_starts(self._execution, summary, found) for found in fences}

        def rewrite() -> None:
            trial, copy, fallback = try_first(self._info.home[loop], loop)
            twins = dict(zip(ops(loop.body), ops(copy.body), strict=True))
            insert_before(trial, copy, [node for region, _ in listed.values() for node in region])
            for found in fences:
                enforce(copy, found, listed[found.start][1], twins)
            loop.verdict.independent, loop.user = False, False
            self._warn(loop, obstacle, None, fallback)

        self._rewrites.append(rewrite)
        loop.reason = "parallel while each iteration stays short of where the next one starts"
        return self._unproved(loop, obstacle)

    def _reshaped_inside(self, loop: For, accesses: list[Access]) -> Obstacle | None:
        """The merge of private copies writes the whole view, even if no iteration has checked its shape."""
        if all(self._info.is_valid_before(access.op.args[0], loop) for access in accesses):
            return None
        name = memory_of(accesses[0]).name
        return Obstacle(f"{name} is reshaped inside the loop", "reshape it before the loop")

    def _undecided(self, conflicts: list[Conflict], runtime: RuntimeTests) -> Obstacle:
        conflict = next((c for c in conflicts if not c.comparable), conflicts[0])
        name = conflict.memory.name
        if not conflict.comparable:
            other = memory_of(conflict.other)
            if roots(conflict.memory) & roots(other) and not overlaps_itself(conflict.memory):
                reason = (
                    f"{name} is reshaped or rebound, which hides the elements touched ({_lines(conflict)})"
                )
                return Obstacle(reason, "index the original array directly")
            return _overlap(name, other.name)
        cure = "assert the bounds that keep each iteration's indices apart"
        counters = {
            phi: v.name
            for summary in self._execution.summaries
            for v, phi in summary.phis.items()
            if isinstance(v, Cell)
        }
        for atom in all_atoms(conflict.write.indices):
            if counters.get(atom) and conflict.loop in atom.loops:
                loop = conflict.loop.name or ""
                cure = f"just before the store, assert where {counters[atom]} must stop, as in"
                cure += f" `assert {counters[atom]} < offsets[{loop if loop.isidentifier() else 'i'} + 1]`"
        for spacing in runtime.spacings:
            step, width = map(self._names.expression, (spacing.step, spacing.width + 1))
            if step and width:
                cure = f"`assert {step} >= {width}` keeps them apart"
        instead = "combine into the element with +=, min or max (or use sf.bincount)"
        instead = instead if conflict.other.writes else f"read from a copy of {name}"
        reason = f"two iterations may touch the same element of {name} ({_lines(conflict)})"
        return Obstacle(reason, f"{cure}; otherwise {instead}", conflict)

    def _guarded(
        self, loop: For, runtime: RuntimeTests, tests: list[list[Test]], obstacle: Obstacle
    ) -> Obligation:
        region, loop.verdict.guard = runtime.guard(tests)
        insert_before(self._info.home[loop], loop, region)
        shown = " and ".join(dict.fromkeys(" or ".join(test.shows for test in group) for group in tests))
        self._warn(
            loop,
            obstacle._replace(reason=f"{obstacle.reason}, and a test at call time could not rule that out"),
            loop.verdict.guard,
        )
        loop.reason = f"parallel when a test at call time shows that {shown}"
        return self._unproved(loop, obstacle)

    def _serialise(self, loop: For, obstacle: Obstacle) -> Obligation:
        loop.reason = obstacle.reason
        self._warn(loop, obstacle, None)
        return self._unproved(loop, obstacle)

    def _unproved(self, loop: For, obstacle: Obstacle) -> Obligation:
        witness = (
            self._witnesses().of_conflict(obstacle.conflict) if self._thorough and obstacle.conflict else None
        )
        return Obligation(
            "race", "checked", loop.span, witness, obstacle.reason, _or_range(loop, obstacle.cure)
        )

    def _warn(self, loop: For, obstacle: Obstacle, unless: Op | None, home: Region | None = None) -> None:
        if loop.is_optional:
            return
        if any(
            isinstance(outer, For) and outer.order is not Order.SERIAL for outer in self._info.enclosing[loop]
        ):
            return  # The outer loop is parallel, or has its own warning.
        text = f"{_subject(loop)} ran in order: {obstacle.reason}."
        text += f" To make it parallel: {_or_range(loop, obstacle.cure)}"
        build = Builder(span=loop.span)
        build.op("report", attr=Fault("race", "SerialWarning", text.replace("{", "{{").replace("}", "}}")))
        insert_before(
            home or self._info.home[loop], loop, [If(unless, [], build.region)] if unless else build.region
        )


def _subject(loop: For) -> str:
    library = "sf.map_rows" if loop.order is Order.PRANGE else "the array operation"
    return ("the prange" if loop.user else library) + _on_line(loop)


def _or_range(loop: For, cure: str) -> str:
    return f"{cure}; or write range instead of prange to keep the order" if loop.user else cure


def _overlap(name: str, other: str) -> Obstacle:
    reason = f"{name} may overlap {'itself' if name == other else other} in memory"
    return Obstacle(reason, f"write to an array that shares no memory, such as a copy of {name}")


def _on_line(thing: For | Op) -> str:
    return f" on line {thing.span.line}" if thing.span else ""


def _lines(conflict: Conflict) -> str:
    def said(access: Access) -> str:
        return ("written" if access.writes else "read") + _on_line(access.op)

    return " and ".join(dict.fromkeys(map(said, (conflict.write, conflict.other))))


def _parallel_reason(scatters: list[Update], nested: bool) -> str:
    if nested:
        return "it runs inside another parallel loop"
    names = ", ".join(dict.fromkeys(update.store.args[0].attr.name for update in scatters))
    return (
        f"it is a reduction into {names}, so iterations update private copies"
        if names
        else "iterations are proved independent"
    )
