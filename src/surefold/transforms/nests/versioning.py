"""Nest versioning: a copy of a whole nest that cannot fail, and the test under which it may run.

Only that copy is reordered. The original raises any exception, and leaves its arrays as they should be then.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from surefold.analysis.costs import USUAL_TRIPS, scalar_work
from surefold.analysis.intervals import INT64, bounds, meet, within
from surefold.analysis.variance import backward_slice
from surefold.ir.builder import Operand
from surefold.ir.nodes import Attempt, For, If, Kind, Loop, Node, Op, Region
from surefold.ir.operations import COMPARISONS, EXACTLY, can_fail, const, identity
from surefold.ir.versioning import fork, insert_before
from surefold.ir.walk import (
    carried_cells,
    clone,
    defined,
    effects_of,
    escapes,
    free_values,
    ops,
    regions,
    remove,
    replace_operands,
    substitute,
    users,
    walk,
)
from surefold.support import compiler_options
from surefold.support.abi import MAX_EXTENT
from surefold.transforms.nests.building import NestBuilder, copy_of, outer_folds
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.extremes import Ends, Extremes
from surefold.transforms.scalar.dead_code import remove_dead
from surefold.transforms.scalar.overflow_limits import Limits

_SUBSCRIPT_ARITHMETIC = {
    "add",
    "sub",
    "mul",
    "neg",
    "min",
    "max",
    "select",
    "and",
    "likely",
    "fit",
    *COMPARISONS,
}
_FEW_TRIPS, _MANY_TRIPS = 8, 2**30
_EXACT_AT_THE_ENDS = {"add", "sub", "mul", "neg", "assume", "and", "lt", "le"}


class Proposal:
    """A copy for one transformation to rearrange, and the conditions under which that pays.

    Those are built with `build`, before the nest. Their arithmetic must end in `build.at_most`.
    """

    def __init__(self, loop: For) -> None:
        self.loop, self.build, self.pays = loop, NestBuilder(span=loop.span), const(True)
        self.unfinished: For | None = None  # A new loop whose inner nests are worth a look.
        self._extremes = Extremes(self.build, loop)

    def require(self, condition: Op) -> None:
        self.pays = self.build.op("and", self.pays, condition)

    def trips(self, start: Op, stop: Op, least: Operand) -> Op:
        """Requires a range to be so long, and gives its length. Its ends are computed before the nest."""
        build, least = self.build, 1 if compiler_options.current().tiny_tiles else least
        length = build.op("sub", stop, start)
        self.require(build.all_of(build.at_most(least, length), build.at_most(length, MAX_EXTENT)))
        return clamped(build, length, 0, MAX_EXTENT)

    def require_trips(self, least: int, loop: For | None = None) -> None:
        """Of the innermost bodies of the nest, or of one of its loops, roughly."""
        if not compiler_options.current().tiny_tiles:
            self.require(self.build.at_most(least, self._all_trips(loop or self.loop)))

    def work(self, loop: For | Loop) -> Op:
        """In scalar instructions, roughly, and on the low side where trips depend on the data."""
        return self.build.op("mul", self._own_trips(loop, _FEW_TRIPS), self.work_inside(loop))

    def work_inside(self, loop: For | Loop) -> Op:
        """Of one trip."""
        build, inner = self.build, map(self.work, _outermost_loops(loop.body))
        each = reduce(partial(build.op, "add"), inner, const(int(scalar_work(loop, 0))))
        return clamped(build, each, 0, _MANY_TRIPS)

    def _own_trips(self, loop: For | Loop, usual: int) -> Op:
        own = const(usual)
        if isinstance(loop, For):
            first, last = self._extremes.of(loop.start), self._extremes.of(loop.stop)
            own = self.build.op("sub", last[1], first[0]) if first and last else own
        return clamped(self.build, own, 0, _MANY_TRIPS)

    def _all_trips(self, loop: For | Loop) -> Op:
        build, own = self.build, self._own_trips(loop, USUAL_TRIPS)
        inner = [self._all_trips(node) for node in _outermost_loops(loop.body)]
        total = reduce(partial(build.op, "add"), inner) if inner else const(1)
        return build.op("mul", own, clamped(build, total, 0, _MANY_TRIPS))


class Candidates(NamedTuple):
    """Transformations to try in turn. Each gives what replaces the proposal's loop."""

    in_order: Sequence[Callable[[Proposal], Region]] = ()
    tolerant: Sequence[Callable[[Proposal], Region]] = ()  # These serve a nest that keeps its checks too.
    prepare: Callable[["Version"], None] | None = None  # See `safe_version`.


def _outermost_loops(region: Region) -> Iterator[For | Loop]:
    for node in region:
        if isinstance(node, For | Loop):
            yield node
        else:
            for part in regions(node):
                yield from _outermost_loops(part)


class Version:
    """`loop` is the copy. What is invariant in it has moved to `build.region`, which runs before the test.

    Nothing in the program changes until `install`, so a transformation may give up at any point.
    """

    def __init__(self, original: For) -> None:
        self.original, self.loop = original, copy_of(original)
        self.build = NestBuilder(span=original.span)
        self.entering = NestBuilder(span=original.span)  # It runs once the test has passed.
        self.known: dict[Op, Ends] = {}  # Bounds that its arithmetic does not show.
        self.holds = const(True)
        self.is_exact = True  # Whether the test fails only when the original is about to raise.
        self.is_quicker = False  # Whether the copy has had more done to it than losing its checks.

    def propose(self) -> Proposal:
        return Proposal(copy_of(self.loop))

    def install(self, home: Region, proposal: Proposal, transformed: Region) -> None:
        """Puts the tests and the transformed copy beside the original, in its region."""
        original, pays = self.original, proposal.pays
        tests = self.build.region + proposal.build.region
        if may_fail(tests) or (pays.code == "const" and not pays.attr):
            raise CannotTransform
        build, holds = NestBuilder(tests), self.holds
        is_cold = self.is_exact or self.holds.code == "const"
        if pays.code != "const":
            # Where it does not pay, the plain copy serves if that spares the original, or has threads.
            gains_threads = self.loop.schedule.wants_threads and not original.schedule.wants_threads
            if (is_cold or gains_threads or self.is_quicker) and not outer_folds(original):
                transformed = [If(pays, transformed, [self.loop])]
            else:
                holds, is_cold = build.op("and", holds, pays), False
        insert_before(home, original, tests)
        branch, twin = fork(home, original, holds)
        put_in_place_of_twin(branch.then, twin, original, self.entering.region + transformed)
        if holds.code == "const":
            _put_in_place_of(home, branch, branch.then)
        for node in walk([original]) if is_cold else ():
            if isinstance(node, For):
                node.schedule.cold = True


def put_in_place_of_twin(home: Region, twin: For, original: For, transformed: Region) -> None:
    """The twin is a copy of the original that `fork` made. What replaces it takes over its folds."""
    pairs = zip(ops(original.body, "fold"), ops(twin.body, "fold"), strict=True)
    folds = {old.attr: new.attr for old, new in pairs}
    for site in ops(transformed, "fold", "open", "total"):
        site.attr = folds.get(site.attr, site.attr)
    _put_in_place_of(home, twin, transformed)


def _put_in_place_of(home: Region, node: Node, nodes: Region) -> None:
    position = home.index(node)
    home[position : position + 1] = nodes


def safe_version(
    loop: For,
    replays: bool = False,
    keeps_checks: bool = False,
    prepare: Callable[[Version], None] | None = None,
) -> Version | None:
    """None if no test before the nest can show that it runs to its end. It needs the ranges of integers.

    A caller that undoes a failure and runs the original may pass `replays`. The copy then keeps its tests of
    the data. So it does with `keeps_checks`, and then raises just as the original would.
    `prepare` may change the copy just before its checks are moved.
    """
    effects = effects_of(loop.body)
    if effects.in_order or effects.returns or escapes(loop.body):
        return None
    if any(isinstance(node, Attempt) for node in walk(loop.body)):
        return None
    version = Version(loop)
    _narrow_sizes(version)
    _clear_wide_bounds(version)
    if not keeps_checks:
        _count_from_zero(version.loop)
    replays |= keeps_checks
    _test_sizes_exactly(version.loop)
    _hoist_invariants(version)
    if prepare:
        prepare(version)
    if not _clear_checks(version, replays):
        return None
    remove_dead([version.loop], carried_cells(version.loop.body))
    tested: Region = [] if replays else [version.loop]
    return None if may_fail([*version.build.region, If(version.holds, tested, [])]) else version


def may_fail(region: Region, only_in_loops: bool = False) -> bool:
    """Whether it has a check, or an integer that will be given a limit."""
    states = {op.attr: replace(op.attr) for op in ops(region, "set", "open", "fold")}
    trial = clone(region, {}, dict(states))
    Limits(trial, carried_cells(trial)).run(trial)
    return any(map(can_fail, ops([n for n in trial if isinstance(n, For) or not only_in_loops])))


def clamped(build: NestBuilder, value: Op, lo: int, hi: int) -> Op:
    """The value if it lies in the range, and otherwise something that does. It never raises."""
    made = build.op("min", build.op("max", build.op("wrap", value, attr=INT64), lo), hi)
    if made.code != "const":
        made.lo, made.hi = lo, hi
    return made


def _narrow_sizes(version: Version) -> None:
    """Tests that the integers behind bounds and subscripts are of an array's size, so `n - 1` is safe."""
    loop, build = version.loop, version.build
    seeds = [op.args[0] for op in ops(loop.body, "check")]
    seeds += [end for node in walk([loop]) if isinstance(node, For) for end in (node.start, node.stop)]
    behind = backward_slice(seeds, loop.body, lambda op: op.code in _SUBSCRIPT_ARITHMETIC)
    narrowed, most = {}, 2 * MAX_EXTENT
    for value in free_values([loop]):
        if value.kind is Kind.INT and value in behind and not within(bounds(value), (-4 * most, 4 * most)):
            narrowed[value] = clamped(build, value, -most, most)
            small = build.all_of(build.at_most(-most, value), build.at_most(value, most))
            version.holds = build.op("and", version.holds, small)
    substitute([loop], narrowed)


def _clear_wide_bounds(version: Version) -> None:
    """An inner `range(n - 1)` tests that its end fits in 64 bits. That moves into the version's test."""
    loop, build = version.loop, version.build
    extremes, plain = Extremes(build, loop), dict[Op, Op]()
    bounding = {end for node in walk(loop.body) if isinstance(node, For) for end in (node.start, node.stop)}
    for fit in (op for op in ops(loop.body, "fit") if op in bounding and op.attr.range == INT64):
        if ends := extremes.of(fit):
            fits = build.at_most(INT64[0], ends[0]), build.at_most(ends[1], INT64[1])
            version.holds, plain[fit] = (
                build.all_of(version.holds, *fits),
                plain.get(fit.args[0], fit.args[0]),
            )
    substitute(loop.body, plain)
    remove(loop.body, plain)


def _count_from_zero(nest: For) -> None:
    """An array statement's inner loop counts the elements of the whole array, for its errors to name."""
    inside = defined([nest])
    for loop in (node for node in walk(nest.body) if isinstance(node, For)):
        first, stop = loop.start, loop.stop
        if first in inside and stop.code == "add" and stop.args[0] is first and stop.args[1].lo >= 0:
            places = [op for op in ops(loop.body, "sub") if op.args == (loop.index, first)]
            element, build = loop.index, NestBuilder(span=loop.span)
            loop.index, loop.start, loop.stop = Op("index", Kind.INT), const(0), stop.args[1]
            loop.index.lo, loop.index.hi = 0, max(0, loop.stop.hi - 1)
            shifted = build.op(
                "assume", build.op("add", first, loop.index), attr=meet(bounds(element), INT64)
            )
            shifted.lo, shifted.hi = bounds(element)
            substitute(loop.body, {element: shifted} | dict.fromkeys(places, loop.index))
            loop.body[:0] = build.region


def _test_sizes_exactly(nest: For) -> None:
    """A new array's size is a product, which its check would otherwise limit. Too large a one still fails."""
    used = users(nest.body)
    for test in (op.args[0] for op in ops(nest.body, "check") if op.args[0].code == "le"):
        size, most = test.args
        is_size = size.code == "mul" and size.kind is Kind.INT and size.lo >= 0 and most.attr == MAX_EXTENT
        if (
            is_size
            and test in defined(nest.body)
            and all(getattr(n, "code", "") == "check" for n in used[test])
        ):
            test.attr = EXACTLY


def _hoist_invariants(version: Version) -> None:
    """Loop-invariant code motion, out of loops and not out of branches."""
    loop, build = version.loop, version.build
    changing, assigned = defined([loop]), {op.attr for op in ops(loop.body) if op.effects.writes_cell}
    moved: dict[Op, Op] = {}
    common: dict[object, Op] = {}

    def hoist(op: Op) -> Op | None:
        if op.code == "assume" and within(op.attr, INT64):  # Its claim may rest on a check in the nest.
            return clamped(build, op.args[0], *op.attr)
        by_constant = op.code in ("floordiv", "mod") and op.args[1].code == "const" and op.args[1].attr
        is_free = op.effects.speculatable and op.kind is not Kind.VOID and op.code != "likely"
        return (
            build.place(op)
            if is_free or by_constant or (op.code == "get" and op.attr not in assigned)
            else None
        )

    def visit(region: Region) -> None:
        for node in list(region):
            replace_operands(node, moved)
            if isinstance(node, For):
                visit(node.body)
            elif not isinstance(node, Op):
                substitute([node], moved)
            elif changing.isdisjoint(node.args):
                key = (node.code, node.kind, node.attr, *map(identity, node.args))
                if made := common.get(key) or hoist(node):
                    common[key] = moved[node] = made
                    changing.discard(node)
                    region.remove(node)

    visit(loop.body)


def _clear_checks(version: Version, replays: bool) -> bool:
    """Moves every check into the test, and with them the guesses that no index counts from the end."""
    loop, build = version.loop, version.build
    extremes, inside = Extremes(build, loop), defined([loop])
    extremes.know(version.known)
    settled: dict[Op, Op] = {}
    cleared: list[Op] = []
    tested: set[Op] = set()

    def require(condition: Op, is_exact: bool) -> bool:
        test = extremes.always(condition)
        if test is None or (test.code == "const" and not test.attr):
            return False
        if condition not in tested:
            tested.add(condition)
            version.holds = build.op("and", version.holds, test)
        parts = backward_slice([condition], loop.body) & inside
        moving = [op for op in parts if op.code != "index"]
        version.is_exact &= is_exact and all(op.code in _EXACT_AT_THE_ENDS for op in moving)
        return True

    def visit(region: Region, always_runs: bool) -> bool:
        for node in region:
            replace_operands(node, settled)
            if not isinstance(node, Op):
                whole = isinstance(node, For) and inside.isdisjoint((node.start, node.stop))
                if not all(visit(part, always_runs and whole) for part in regions(node)):
                    return False
            elif node.code == "likely" and _chooses_an_index(node, region) and require(node.args[0], False):
                settled[node] = const(True)
            elif node.code == "select" and node.args[0].code == "const":
                settled[node] = node.args[2 - node.args[0].attr]
            elif node.code == "check" and require(node.args[0], always_runs):
                cleared.append(node)
            elif node.effects.may_raise and not replays:
                return False
        return True

    if not visit(loop.body, not any(isinstance(node, Loop) or escapes([node]) for node in walk(loop.body))):
        return False
    remove(loop.body, [*cleared, *settled])
    return True


def _chooses_an_index(guess: Op, region: Region) -> bool:
    return any(op.args[0] is guess and op.kind is Kind.INT for op in ops(region, "select"))
