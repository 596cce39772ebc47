"""Decides for every loop whether its iterations are independent, and what a `prange` does if they are not."""

from typing import TYPE_CHECKING, NamedTuple

from surefold.analysis.aliases import overlaps_itself, roots
from surefold.analysis.arithmetic.terms import all_of, underlying
from surefold.errors import RaceError
from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, Fault, For, If, Kind, Op, Order, Region
from surefold.ir.versioning import fork, insert_before
from surefold.ir.walk import carried_cells, memory_accesses, ops
from surefold.prove.names import Names
from surefold.prove.obligations import Obligation, Witness
from surefold.prove.races.conflicts import Conflict, Pairs, memory_of
from surefold.prove.races.runtime_tests import Guards, Test, by_array
from surefold.prove.races.scatters import Combination, Combinations, as_scatter
from surefold.prove.symbolic.execution import Explorer
from surefold.prove.symbolic.invariants import limits_the_index
from surefold.prove.symbolic.paths import Access, Visit
from surefold.support.diagnostics import describe, excerpt

if TYPE_CHECKING:
    from surefold.prove.witnesses import Witnesses


class Obstacle(NamedTuple):
    reason: str
    cure: str
    conflict: Conflict | None = None


class Races:
    """`thorough` asks for witnesses. `forgiving` reports a certain race instead of raising it."""

    def __init__(self, explorer: Explorer, names: Names, thorough: bool, forgiving: bool) -> None:
        self._explorer, self._survey, self._names = explorer, explorer.survey, names
        self._thorough, self._forgiving = thorough, forgiving
        self._shortcuts: list[tuple[For, Region, Op]] = []

    def settle(self) -> list[Obligation]:
        loops = [loop for loop in self._survey.loops if isinstance(loop, For)]
        for loop in loops:
            loop.verdict.one_by_one = loop in self._explorer.visit_of and limits_the_index(
                self._explorer.visit_of[loop]
            )
            if loop.order is Order.SERIAL:
                loop.verdict.independent = self._is_plainly_independent(loop)
            elif loop.order is not Order.PRANGE:
                self._trust(loop)
        visits = [self._explorer.visit_of.get(loop) for loop in loops if loop.order is Order.PRANGE]
        obligations = [self._prange(visit) for visit in visits if visit]
        for loop, tests, passed in self._shortcuts:
            insert_before(self._survey.home[loop], loop, tests)
            fork(self._survey.home[loop], loop, passed)[1].verdict.scatters = []
        return obligations

    def _is_plainly_independent(self, loop: For) -> bool:
        if loop in self._survey.in_order and any(op.effects.in_order for op in memory_accesses(loop.body)):
            return False
        if all(self._survey.is_private(memory, loop) for memory in self._survey.written[loop]):
            return not self._carries_arrays(loop)
        visit = self._explorer.visit_of.get(loop)
        if not visit:
            packs_only = not any(ops(loop.body, "store"))
            return packs_only and not self._carries_arrays(loop)
        return not self._carries_arrays(loop) and not any(Pairs(self._explorer, visit).conflicts())

    def _carries_arrays(self, loop: For) -> bool:
        assigns = any(variable.kind is Kind.ADDRESS for variable in self._survey.assigned[loop])
        return assigns and any(cell.kind is Kind.ADDRESS for cell in carried_cells(loop.body))

    def _trust(self, loop: For) -> None:
        aliased = next(filter(overlaps_itself, self._survey.written[loop]), None)
        loop.verdict.independent = not (aliased or loop in self._survey.in_order)
        if aliased and loop.span:
            self._warn(loop, _overlap(aliased.name, aliased.name), None)

    def _is_nested(self, loop: For) -> bool:
        outer = self._survey.enclosing[loop]
        return any(
            isinstance(o, For) and o.order is not Order.SERIAL and o.verdict.independent for o in outer
        )

    def _prange(self, visit: Visit) -> Obligation:
        loop = visit.loop
        assert isinstance(loop, For)
        if loop in self._survey.escaping:
            cure = "search with sf.any, sf.argmax or sf.min over all iterations"
            return self._in_order(loop, Obstacle("it can leave early, by break or return", cure))
        pairs = Pairs(self._explorer, visit)
        conflicts = list(pairs.conflicts())
        scatters: list[Combination] = []
        scattered: list[list[Conflict]] = []
        open_groups: list[list[Conflict]] = []
        guards = Guards(self._explorer, visit) if conflicts else None
        for group in by_array(conflicts):
            assert guards
            combinations = Combinations(self._survey, loop, pairs.shared)
            accesses = [a for a in pairs.shared if self._survey.may_alias(memory_of(a), group[0].memory)]
            alone = all(memory_of(access) is group[0].memory for access in accesses)
            if alone and all(c.comparable for c in group) and (found := combinations.of_all(accesses)):
                if found[0].operator != "constant" and (obstacle := self._reshaped_inside(loop, accesses)):
                    return self._in_order(loop, obstacle)
                scatters += [combination for combination in found if combination.operator != "constant"]
                scattered += [group] if found[0].operator != "constant" else []
            elif remaining := [conflict for conflict in group if not self._is_excluded(conflict)]:
                for conflict in remaining:
                    if self._is_certain(conflict, pairs, guards, combinations):
                        return self._certain(conflict)
                open_groups.append(remaining)
        if obstacle := self._carried(loop):
            return self._in_order(loop, obstacle)
        nested = self._is_nested(loop)
        obligation = Obligation("race", "proved", loop.span)
        if open_groups:
            assert guards
            tests = [
                guards.tests(g) if all(c.comparable for c in g) and not nested else [] for g in open_groups
            ]
            if not all(tests):
                return self._in_order(loop, self._undecided(open_groups[tests.index([])], guards))
            obligation = self._guarded(loop, guards, tests, self._undecided(open_groups[0], guards))
        elif guards and scattered and not nested:
            # Ragged or strided sums are usually apart, and then need no private copies.
            tests = [guards.tests(group, exhaustive=False) for group in scattered]
            if all(tests):
                self._shortcuts.append((loop, *guards.guard(tests)))
        loop.verdict.independent = not (scatters and nested)
        if scatters and not nested:
            loop.verdict.scatters = [as_scatter(self._survey, combination) for combination in scatters]
        loop.reason = loop.reason or _parallel_reason(scatters, nested)
        return obligation

    def _is_excluded(self, conflict: Conflict) -> bool:
        explorer = self._explorer
        moving = (atom for atom in underlying([conflict.claim]) if conflict.loop in atom.loops)
        hopeless = any(atom.form == "load" for atom in moving)
        if hopeless or explorer.linear.possible(conflict.facts, conflict.claim):
            return False
        from surefold.prove import smt

        return smt.excludes(explorer.atoms, (*conflict.facts, conflict.claim))

    def _is_certain(
        self, conflict: Conflict, pairs: Pairs, guards: Guards, combinations: Combinations
    ) -> bool:
        for access in (conflict.write, conflict.other):
            combination = combinations.of_store(access.op) if access.writes else None
            if combination and combination.operator.startswith(("min", "max")):
                return False  # It changes its element only for some data, like a store under an `if`.
        certainty = pairs.certainty(conflict)
        if not certainty:
            return False
        given, happens = certainty
        if self._explorer.linear.possible(given, guards.condition(conflict) & all_of(given[-3:])):
            return False
        from surefold.prove import smt

        atoms = self._explorer.atoms
        return smt.example(atoms, given) is not None and any(
            smt.always_possible(atoms, given, case(happens), conflict.loop) for case in pairs.cases(conflict)
        )

    def _witnesses(self) -> "Witnesses":
        from surefold.prove.witnesses import Witnesses

        return Witnesses(self._explorer, self._names)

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
        if not self._forgiving:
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

    def _carried(self, loop: For) -> Obstacle | None:
        if loop in self._survey.in_order:
            return Obstacle("it prints, and lines come out in order", "print after the loop")
        for cell in carried_cells(loop.body):
            cure = (
                "only combine into it, with one of +=, min, max, &=, |= and ^=; or use sf.filter or a mask "
                "to keep some elements, sf.cumsum or sf.scan for a running value, and sf.argmin, sf.argmax, "
                "sf.prod or sf.reduce for one result"
            )
            return Obstacle(f"{cell.name or 'a variable'} carries a value between iterations", cure)
        return None

    def _reshaped_inside(self, loop: For, accesses: list[Access]) -> Obstacle | None:
        """Private copies are merged into the whole array, even if no iteration has checked its shape."""
        if all(self._survey.is_valid_before(access.op.args[0], loop) for access in accesses):
            return None
        name = memory_of(accesses[0]).name
        return Obstacle(f"{name} is reshaped inside the loop", "reshape it before the loop")

    def _undecided(self, conflicts: list[Conflict], guards: Guards) -> Obstacle:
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
            head: v.name
            for visit in self._explorer.visits
            for v, head in visit.heads.items()
            if isinstance(v, Cell)
        }
        for atom in underlying(conflict.write.indices):
            if counters.get(atom) and conflict.loop in atom.loops:
                loop = conflict.loop.name or ""
                cure = f"just before the store, assert where {counters[atom]} must stop, as in"
                cure += f" `assert {counters[atom]} < offsets[{loop if loop.isidentifier() else 'i'} + 1]`"
        for spacing in guards.spacings:
            step, width = map(self._names.expression, (spacing.step, spacing.width + 1))
            if step and width:
                cure = f"`assert {step} >= {width}` keeps them apart"
        instead = "combine into the element with +=, min or max (or use sf.bincount)"
        instead = instead if conflict.other.writes else f"read from a copy of {name}"
        reason = f"two iterations may touch the same element of {name} ({_lines(conflict)})"
        return Obstacle(reason, f"{cure}; otherwise {instead}", conflict)

    def _guarded(self, loop: For, guards: Guards, tests: list[list[Test]], obstacle: Obstacle) -> Obligation:
        region, loop.verdict.guard = guards.guard(tests)
        insert_before(self._survey.home[loop], loop, region)
        shown = " and ".join(dict.fromkeys(" or ".join(test.shows for test in group) for group in tests))
        self._warn(
            loop,
            obstacle._replace(reason=f"{obstacle.reason}, and a test at call time could not rule that out"),
            loop.verdict.guard,
        )
        loop.reason = f"parallel when a test at call time shows that {shown}"
        return self._unproved(loop, obstacle)

    def _in_order(self, loop: For, obstacle: Obstacle) -> Obligation:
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

    def _warn(self, loop: For, obstacle: Obstacle, unless: Op | None) -> None:
        if any(
            isinstance(outer, For) and outer.order is not Order.SERIAL
            for outer in self._survey.enclosing[loop]
        ):
            return  # The outer loop is parallel, or has its own warning.
        text = f"{_subject(loop)} ran in order: {obstacle.reason}."
        text += f" To make it parallel: {_or_range(loop, obstacle.cure)}"
        build = Builder(span=loop.span)
        build.op("report", attr=Fault("race", "SerialWarning", text.replace("{", "{{").replace("}", "}}")))
        insert_before(
            self._survey.home[loop], loop, [If(unless, [], build.region)] if unless else build.region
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


def _parallel_reason(scatters: list[Combination], nested: bool) -> str:
    if nested:
        return "it runs inside another parallel loop"
    names = ", ".join(dict.fromkeys(combination.store.args[0].attr.name for combination in scatters))
    return (
        f"iterations combine into private copies of {names}" if names else "iterations are proved independent"
    )
