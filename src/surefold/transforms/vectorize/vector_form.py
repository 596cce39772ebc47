"""Builds one loop's vector form, by running a list of steps on a copy of its body."""

from contextlib import suppress
from dataclasses import dataclass

from surefold.analysis.costs import USUAL_TRIPS, Vectors
from surefold.analysis.speculative_uniformity import SpeculativeUniformity
from surefold.analysis.uniformity import Uniformity
from surefold.ir.builder import Builder
from surefold.ir.nodes import For, Kind, Loop, Memory, Op, Region
from surefold.ir.operations import const
from surefold.ir.printer import show
from surefold.ir.verifier import lanes_of, verify
from surefold.ir.walk import (
    carried_cells,
    clone,
    defined,
    escapes,
    free_values,
    private_state,
    regions,
    substitute,
    walk,
)
from surefold.support.sum_tree import TREE_LANES
from surefold.transforms.loops.pair_sums import add_in_turn, find_pair_sums
from surefold.transforms.passes import Has, Pass, run_passes
from surefold.transforms.scalar.dead_code import remove_dead
from surefold.transforms.scalar.overflow_limits import Limits
from surefold.transforms.scalar.simplify import simplify
from surefold.transforms.vectorize.column_reads import assume_one_chunk, narrow_wide_integers
from surefold.transforms.vectorize.inner_bounds import align_inner_loops
from surefold.transforms.vectorize.inner_loops import crosses_rows, for_other_lanes, only_maps, stores_runs
from surefold.transforms.vectorize.lane_count import REGISTERS, Lanes, with_lane_count
from surefold.transforms.vectorize.legality import Unsuitable, check_control, owns
from surefold.transforms.vectorize.pivots import find_pivots, watch_pivots
from surefold.transforms.vectorize.private_arrays import LaneArrays
from surefold.transforms.vectorize.replay import is_replayable, sink_stores, stores_before_leaving
from surefold.transforms.vectorize.scalar_replacement import replace_with_scalars
from surefold.transforms.vectorize.shifts import find_shifts, watch_shifts
from surefold.transforms.vectorize.side_exits import REPLAY, cut_side_exits
from surefold.transforms.vectorize.speculation import Speculation

SHORT_TRIPS = 4


class _NotReplayable(Unsuitable):
    """A form that assumes less may still be."""


@dataclass
class Draft:
    """A vector form in the making. Any step may give up, by raising `Unsuitable`."""

    loop: For
    index: Op
    body: Region
    vectors: Vectors
    threaded: For | None  # The loop around it, or itself, that runs on the pool.
    short: int | None  # If set, it serves only inner reductions and searches of at most so many terms.
    speculative: bool  # It may add checks where the scalar code has none.
    leaves_late: bool = False  # A store comes before a test that leaves the loop.
    runs_once: bool = False  # An iteration may overwrite what another read, so none may be redone.
    lanes: Lanes | None = None

    def title(self) -> str:
        return (
            f"the vector form of a loop on line {self.loop.span.line}" if self.loop.span else "a vector form"
        )

    def verify(self) -> None:
        nodes = self._nodes()
        outside = set(free_values(nodes)) - defined([self.loop])  # The whole program's check sees to these.
        for loop in walk(nodes):
            if isinstance(loop, For) and (lanes := lanes_of(loop, in_lanes=True)):
                outside |= set(free_values(lanes.prologue + lanes.body)) - defined([self.loop, *nodes])
        verify(nodes, frozenset((*outside, *escapes(self.loop.body))), in_lanes=True)

    def text(self) -> str:
        return show(self._nodes())

    def owns(self, memory: Memory) -> bool:
        return owns(self.threaded, memory)

    def lane_arrays(self) -> LaneArrays:
        return LaneArrays(self.index, self.body, REGISTERS * self.vectors.bits // 8)

    def tidy(self) -> None:
        """Restores the ranges and limits after a change."""
        body = self.body
        simplify(body, late=True, speculative=True)
        shared = carried_cells(body)
        for _ in range(2):  # The first pass bounds what is new, and the second knows every mask.
            limits = Limits(body, shared)
            limits.run(body)
        limits.apply_decisions(body)
        remove_dead(body, shared)

    def _nodes(self) -> Region:
        return self.lanes.prologue + self.body if self.lanes else self.body


def vector_form(loop: For, vectors: Vectors, threaded: For | None, short: int | None) -> Lanes:
    with suppress(_NotReplayable):
        return _build(loop, vectors, threaded, short, speculative=True)
    return _build(loop, vectors, threaded, short, speculative=False)


def _build(loop: For, vectors: Vectors, threaded: For | None, short: int | None, speculative: bool) -> Lanes:
    index = Op("index", Kind.INT)
    index.lo, index.hi = loop.index.lo, loop.index.hi
    body = clone(loop.body, {loop.index: index}, private_state(loop.body))
    draft = Draft(loop, index, body, vectors, threaded, short, speculative)
    run_passes(STEPS, draft)
    assert draft.lanes
    return draft.lanes


def has_tree(loop: For | Loop) -> bool:
    return any(isinstance(n, Op) and n.code == "fold" and n.attr.operator == "tree" for n in loop.body)


def _add_in_turn(draft: Draft) -> None:
    if draft.loop.verdict.independent or not (found := find_pair_sums(draft.loop)):
        return
    if not all(draft.owns(each.store.args[0].attr) for each in found.sums):
        raise Unsuitable("another thread may write the element that it adds to")
    add_in_turn(draft.body, draft.index, draft.loop, found)
    draft.runs_once = True
    draft.tidy()


def _assume_short_sums(draft: Draft) -> None:
    if draft.short:
        _limit_inner_loops(draft.body, draft.short)
        Limits(draft.body, carried_cells(draft.body)).run(draft.body)


def _limit_inner_loops(region: Region, most: int) -> None:
    """Below one vector, the fixed tree is a plain sum from left to right."""
    build = Builder()
    starts: dict[object, Op] = {}
    totals: dict[Op, Op] = {}
    for node in region:
        if isinstance(node, For) and (node.schedule.lanes or has_tree(node)):
            build.check(build.op("le", node.stop, build.op("add", node.start, most)), REPLAY)
        if (
            isinstance(node, Op)
            and node.code == "open"
            and node.attr.operator == "tree"
            and most < TREE_LANES
        ):
            starts[node.attr], node.args = node.args[0], (const(-0.0, node.attr.kind),)
            node.attr.operator = "ordered"
        build.add(node)
        if isinstance(node, Op) and node.code == "total" and node.attr in starts:
            totals[node] = build.op("add", starts[node.attr], build.op("total", attr=node.attr))
        for part in regions(node):
            _limit_inner_loops(part, most)
    region[:] = build.region
    substitute(region, totals)


def _cut_side_exits(draft: Draft) -> None:
    cut_side_exits(draft.index, draft.body)
    draft.leaves_late = stores_before_leaving(draft.body)
    draft.tidy()
    check_control(Uniformity(draft.index, draft.body), draft.body)


def _narrow_wide_integers(draft: Draft) -> None:
    if draft.speculative and narrow_wide_integers(draft.body):
        draft.tidy()


def _replace_with_scalars(draft: Draft) -> None:
    if replace_with_scalars(draft.index, draft.body, draft.owns):
        draft.tidy()


def _align_inner_loops(draft: Draft) -> None:
    if draft.speculative and align_inner_loops(
        draft.body, SpeculativeUniformity(draft.index, draft.body, True)
    ):
        draft.tidy()


def _spread_scratch(draft: Draft) -> None:
    if draft.lane_arrays().spread_scratch():
        draft.tidy()


def _transpose_rows(draft: Draft) -> None:
    if draft.lane_arrays().transpose_rows():
        draft.tidy()


def _speculate(draft: Draft) -> None:
    Speculation(draft.index, draft.body, draft.speculative, draft.owns, draft.vectors.converts_64).apply()
    draft.tidy()


def _assume_one_chunk(draft: Draft) -> None:
    if draft.speculative and assume_one_chunk(draft.index, draft.body):
        draft.tidy()


def _watch_pivots(draft: Draft) -> None:
    if not draft.loop.verdict.independent and (pivots := find_pivots(draft.loop)):
        watch_pivots(draft.body, draft.loop, pivots)
        draft.tidy()
    elif not draft.loop.verdict.independent and (shifts := find_shifts(draft.loop)):
        watch_shifts(draft.body, shifts)
        draft.leaves_late = draft.runs_once = True
        draft.tidy()


def _make_replayable(draft: Draft) -> None:
    sink_stores(draft.body)
    if not is_replayable(draft.body, draft.leaves_late):
        raise _NotReplayable("it may raise after overwriting an element that it read")


def _revectorise_inner_loops(draft: Draft) -> None:
    """An inner loop that only maps each lane's row is better run along the rows than across them."""
    nested = (inner for node in draft.body if isinstance(node, For) for inner in node.body)
    for loop in (*draft.body, *nested):
        if (
            isinstance(loop, For)
            and only_maps(loop)
            and crosses_rows(loop, Uniformity(draft.index, draft.body))
        ):
            with suppress(Unsuitable):
                lanes = vector_form(for_other_lanes(loop), draft.vectors, draft.threaded, None)
                if stores_runs(lanes.body, lanes.uniformity):
                    loop.schedule.lanes, loop.schedule.lane_by_lane = lanes, True


def _choose_width(draft: Draft) -> None:
    trips = SHORT_TRIPS if draft.short else USUAL_TRIPS
    wanted = draft.loop.schedule.width
    draft.lanes = with_lane_count(draft.index, draft.body, draft.vectors, trips, wanted, draft.runs_once)


# A step that adds a check, or moves a store, breaks REPLAYABLE.
STEPS: tuple[Pass[Draft], ...] = (
    Pass("add_in_turn", _add_in_turn, needs=Has.VERDICTS | Has.RANGES, breaks=Has.REPLAYABLE),
    Pass("assume_short_sums", _assume_short_sums, needs=Has.LIMITS, breaks=Has.REPLAYABLE),
    Pass("cut_side_exits", _cut_side_exits, needs=Has.RANGES, gives=Has.ONE_PATH, breaks=Has.REPLAYABLE),
    Pass("narrow_wide_integers", _narrow_wide_integers, needs=Has.ONE_PATH, breaks=Has.REPLAYABLE),
    Pass("scalar_replacement", _replace_with_scalars, needs=Has.ONE_PATH, breaks=Has.REPLAYABLE),
    Pass("align_inner_loops", _align_inner_loops, needs=Has.ONE_PATH, breaks=Has.REPLAYABLE),
    Pass("spread_scratch", _spread_scratch, needs=Has.ONE_PATH, breaks=Has.REPLAYABLE),
    Pass("transpose_rows", _transpose_rows, needs=Has.ONE_PATH, breaks=Has.REPLAYABLE),
    Pass("speculate", _speculate, needs=Has.ONE_PATH | Has.RANGES | Has.LIMITS, breaks=Has.REPLAYABLE),
    Pass("assume_one_chunk", _assume_one_chunk, needs=Has.ONE_PATH, breaks=Has.REPLAYABLE),
    Pass("watch_pivots", _watch_pivots, needs=Has.ONE_PATH | Has.VERDICTS, breaks=Has.REPLAYABLE),
    Pass("make_replayable", _make_replayable, needs=Has.ONE_PATH, gives=Has.REPLAYABLE),
    Pass("revectorise_inner_loops", _revectorise_inner_loops, needs=Has.REPLAYABLE),
    Pass("choose_width", _choose_width, needs=Has.REPLAYABLE | Has.RANGES),
)
