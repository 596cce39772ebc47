"""Chooses the loops whose iterations run side by side in vector lanes, and builds their vector forms."""

import math

from surefold.analysis.costs import USUAL_TRIPS, Vectors, byte_step, constant_trips, scalar_cost, scalar_work
from surefold.analysis.variance import from_index
from surefold.ir.nodes import Exit, For, If, Loop, Region
from surefold.ir.operations import indices, item_size, strides
from surefold.ir.walk import (
    carried_cells,
    escapes,
    height,
    memory_writes,
    ops,
    regions,
    walk,
)
from surefold.support import compiler_options
from surefold.support.sum_tree import TREE_LANES
from surefold.transforms.loops.collapsing import collapse_rows
from surefold.transforms.loops.pair_sums import find_pair_sums
from surefold.transforms.vectorize.distribution import distribute
from surefold.transforms.vectorize.lane_count import Lanes
from surefold.transforms.vectorize.legality import Unsuitable, owns
from surefold.transforms.vectorize.pivots import find_pivots
from surefold.transforms.vectorize.shifts import find_shifts
from surefold.transforms.vectorize.vector_form import SHORT_TRIPS, has_tree, vector_form

_TALLEST_NEST = 3
_TALLEST_SUM = 5  # Of inner loops that store nothing, and have no lanes of their own.
_MOST_ACCESSES = 128  # Each may become one for every lane, and LLVM's time grows as their square.
_LONGEST_WINDOW = 128  # Beyond this, a window is summed sooner in lanes of its own.
_LONGEST_ROW = 31  # Likewise, for rows that all meet one other, as in `np.dot(x[i], w)`.


def vectorise(region: Region, vectors: Vectors) -> None:
    _choose_within(region, vectors, None)
    _reshape_the_others(region, vectors, None)


def _worthwhile() -> float:
    """The most that a vector form may cost, as a share of the scalar code's cost."""
    return math.inf if compiler_options.current().always_vectorise else 0.85


def _choose_within(region: Region, vectors: Vectors, threaded: For | None) -> None:
    for node in region:
        enclosing = node if isinstance(node, For) and node.schedule.threaded else threaded
        for part in regions(node):
            _choose_within(part, vectors, enclosing)
        if isinstance(node, For):
            try:
                node.schedule.lanes = _choose(node, vectors, enclosing)
            except Unsuitable as why:
                node.reason = "; ".join(filter(None, (node.reason, f"not vectorised: {why}")))


def _reshape_the_others(region: Region, vectors: Vectors, threaded: For | None) -> None:
    """Loops that have no lanes as they stand."""
    made: Region = []
    for node in region:
        if isinstance(node, For) and node.schedule.lanes:
            made.append(node)
            continue
        enclosing = node if isinstance(node, For) and node.schedule.threaded else threaded
        for part in regions(node):
            _reshape_the_others(part, vectors, enclosing)
        try:
            reshaped = isinstance(node, For) and (
                _collapsed(node, vectors, enclosing) or _distributed(node, vectors)
            )
        except Unsuitable:
            reshaped = None
        made += reshaped or [node]
    region[:] = made


def _collapsed(loop: For, vectors: Vectors, threaded: For | None) -> Region | None:
    if not (joined := collapse_rows(loop)):
        return None
    flat = joined.flat
    is_owner = all(owns(threaded, store.args[0].attr) for store in ops(loop.body, "store"))
    flat.schedule.lanes = vector_form(flat, vectors, flat if is_owner else threaded, None)
    flat.body = joined.scalar_body
    return joined.replacement


def _distributed(loop: For, vectors: Vectors) -> Region | None:
    if not (split := distribute(loop)):
        return None
    lanes = split.ahead.schedule.lanes = vector_form(split.ahead, vectors, None, None)
    if lanes.cost + scalar_work(split.rest, 0) >= _worthwhile() * scalar_work(loop, 0):
        return None
    split.rest.reason += f"; the work that no earlier iteration affects runs ahead, in {lanes.width} lanes"
    return split.replacement


def _choose(loop: For, vectors: Vectors, threaded: For | None) -> Lanes:
    inner = [node for node in walk(loop.body) if isinstance(node, For | Loop) and not _is_cold(node)]
    _screen(loop, inner)
    if loop.schedule.width:
        return vector_form(loop, vectors, threaded, None)
    if any(isinstance(node, For) and node.schedule.width for node in inner):
        raise Unsuitable("its inner loops are vectorised instead")
    vectorised = [node for node in inner if isinstance(node, For) and node.schedule.lanes]
    sums = [node for node in vectorised if _reduces(node) and constant_trips(node) is None]
    searches = [node for node in vectorised if escapes(node.body)]
    innermost = [node for node in inner if height(node.body) == 0]
    well = [node for node in vectorised if node.schedule.lanes.cost * 2 < scalar_cost(node, USUAL_TRIPS)]
    # A search for a record is quick in lanes of its own, but not down a column.
    records = [node for node in well if carried_cells(node.body) and _goes_down_columns(node, loop)]
    covered = {below for node in well if node not in records for below in walk([node])}
    if innermost and not (sums or searches) and covered.issuperset(innermost):
        raise Unsuitable("its inner loops are vectorised instead")
    trees = [node for node in inner if has_tree(node)]
    in_columns = trees and all(_goes_down_columns(node, loop) for node in trees)
    if in_columns or not trees:
        lanes = vector_form(loop, vectors, threaded, None)
        if loop.user and _only_scatters(lanes):
            raise Unsuitable("scalar code would be as fast")
        if lanes.cost < _worthwhile() * scalar_cost(loop, USUAL_TRIPS) or in_columns or records:
            return lanes
    # Inner reductions and searches want their own lanes when they are long, but short ones cannot fill them.
    if sums or searches:
        lanes = vector_form(loop, vectors, threaded, _longest_short_sum(loop, trees, vectorised, vectors))
        if lanes.cost < _worthwhile() * scalar_cost(loop, SHORT_TRIPS):
            lanes.cost, lanes.own_cost = scalar_cost(loop, USUAL_TRIPS), scalar_cost(loop, 0)
            return lanes
    raise Unsuitable(
        "its inner loops are vectorised instead" if vectorised else "scalar code would be as fast"
    )


def _longest_short_sum(loop: For, trees: list[For | Loop], vectorised: list[For], vectors: Vectors) -> int:
    """The most terms for which the loop's lanes beat those of the reductions inside it."""
    if trees and all(_walks(node, loop) > 0 for node in trees):
        return _LONGEST_WINDOW
    moving = from_index(loop)
    meet_one_row = all(
        node in trees and any(moving.isdisjoint(load.args) for load in ops(node.body, "load"))
        for node in vectorised
    )
    return _LONGEST_ROW if loop.user and vectors.bits == 128 and meet_one_row else TREE_LANES - 1


def _only_scatters(lanes: Lanes) -> bool:
    """Whether it only stores one value at scattered places, each by an instruction of its own."""
    body, uniformity = lanes.body, lanes.uniformity
    is_idle = uniformity.varying.isdisjoint(ops(body)) and not any(ops(body, "fold", "pack"))
    return is_idle and all(byte_step(store, uniformity) is None for store in ops(body, "store"))


def _goes_down_columns(inner: For | Loop, loop: For) -> bool:
    """Whether the inner loop's loads cross rows that the outer loop follows."""
    return _walks(inner, loop) > 0 >= _walks(inner, inner)


def _walks(inner: For | Loop, loop: For | Loop) -> int:
    """How many more of the inner loop's loads follow the loop's index along a row than cross rows with it."""
    moving = from_index(loop) if isinstance(loop, For) else set()
    count = 0
    for load in ops(inner.body, "load"):
        steps = [step for i, step in zip(indices(load), strides(load.args[0]), strict=True) if i in moving]
        if steps:
            count += 1 if [step.attr for step in steps] == [item_size(load.args[0].attr.dtype)] else -1
    return count


def _reduces(loop: For) -> bool:
    own = {op.attr for op in ops(loop.body, "open")}
    return any(op.attr not in own for op in ops(loop.body, "fold"))


def _is_cold(loop: For | Loop) -> bool:
    return isinstance(loop, For) and loop.schedule.cold


def _screen(loop: For, inner: list[For | Loop]) -> None:
    """What can be refused without building anything."""
    if loop.schedule.cold:
        raise Unsuitable("this copy runs only to raise an error")
    if len(list(ops(loop.body, "load", "store"))) > _MOST_ACCESSES:
        raise Unsuitable("its body is too long")
    if loop.verdict.scatters or not (
        loop.verdict.independent
        or _stores_only_to_leave(loop)
        or any(find(loop) for find in (find_pivots, find_shifts, find_pair_sums))
    ):
        raise Unsuitable("an iteration may touch what another writes")
    has_other_lanes = any(isinstance(node, For) and node.schedule.lanes for node in inner)
    only_sums = not (has_other_lanes or any(memory_writes(list(inner))))
    if height(loop.body) >= (_TALLEST_SUM if only_sums else _TALLEST_NEST) or any(
        isinstance(node, For) and node.schedule.threaded for node in inner
    ):
        raise Unsuitable("too many loops are nested inside it")
    if loop.verdict.one_by_one or (inner and (carried_cells(loop.body) or escapes(loop.body))):
        raise Unsuitable("an iteration depends on the one before")


def _stores_only_to_leave(loop: For) -> bool:
    """As a search does. Scalar code runs the iteration that leaves, so the lanes store nothing."""
    outside = escapes(loop.body)
    arms = (arm for node in walk(loop.body) if isinstance(node, If) for arm in regions(node))
    leaving = [arm for arm in arms if arm and isinstance(arm[-1], Exit) and arm[-1].block in outside]
    return bool(leaving) and set(memory_writes(loop.body)) <= {
        op for arm in leaving for op in memory_writes(arm)
    }
