"""Finds contractions: nests that, like a matrix product, combine each row with each column along a depth."""

from dataclasses import dataclass, replace

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_alias
from surefold.analysis.costs import instructions
from surefold.analysis.dependences.graph import DependenceGraph
from surefold.analysis.dependences.legality import is_parallel
from surefold.analysis.variance import backward_slice, forward_slice
from surefold.ir.nodes import For, Op, Region
from surefold.ir.operations import FLOATS
from surefold.ir.walk import (
    carried_cells,
    defined,
    free_values,
    is_innermost,
    memory_writes,
    ops,
    walk,
    written_memories,
)
from surefold.transforms.nests.building import copy_of, is_long, is_proved_parallel, outer_folds
from surefold.transforms.nests.depths import chain_from, coalesce, hoist_invariant_totals
from surefold.transforms.nests.expansion import (
    CannotTransform,
    State,
    can_be_stored,
    changed_states,
    separate,
    shared_states,
    states,
)
from surefold.transforms.nests.interchange import (
    can_be_repeated,
    inner_loops,
    interchange,
    keep_in_variables,
    only_inner_loop,
    stays_in_place,
)
from surefold.transforms.nests.versioning import Proposal

_MOST_WORK = 16  # Instructions for one term. A longer formula waits for arithmetic, and not for its loads.
_MOST_TOTALS = 4
FEWEST_TRIPS = 8


@dataclass
class Contraction:
    """A nest of this form, in which the rows are independent:

    for i in rows:
        before
        for j in columns:
            prologue
            for k in depth: term
            epilogue
        after

    The parts share only cells and folds. The term uses each row operand with many columns, and vice versa.
    """

    tables: Region  # It runs first, and computes the totals that need only a row or a column.
    rows: For
    columns: For
    depth: For
    before: Region
    prologue: Region
    term: Region
    epilogue: Region
    after: Region
    kept: list[State]  # What passes between the prologue, the term and the epilogue.
    core: list[Op]  # The part of the term that depends on both indices, or on the totals.
    row_operands: list[Op]
    column_operands: list[Op]
    slopes: tuple[int, int]  # By how much the start and the stop of the columns move with each row.
    in_order: bool  # A row's epilogues must run in the order of the columns.


def may_hold_one(loop: For) -> bool:
    """A quick look: whether three loops are nested, around a straight line of arithmetic on floats."""

    def accumulates(loop: For) -> bool:
        return all(isinstance(node, Op) for node in loop.body) and any(
            op.args[-1].kind in FLOATS and not (op.code == "fold" and op.attr.by_position)
            for op in ops(loop.body, "fold", "set", "store")
        )

    nests = ((middle, chain_from(inner)) for middle in inner_loops(loop) for inner in inner_loops(middle))
    return any(
        is_long(loop) and is_long(middle) and any(map(is_long, depth)) and accumulates(depth[-1])
        for middle, depth in nests
    )


def find_contraction(proposal: Proposal, nest: For) -> Contraction:
    """Rearranges a copy of a nest that cannot fail."""
    _move_depth_inwards(nest)
    columns = _columns(nest)
    if len(chain := chain_from(columns)) > 2:
        coalesce(proposal, nest, chain[1])
    depths = [loop for loop in inner_loops(columns) if is_innermost(loop)]
    if not depths or not (is_proved_parallel(nest) or is_parallel(DependenceGraph([nest]), nest)):
        raise CannotTransform
    depth = max(depths, key=lambda loop: len(loop.body))
    if not defined([nest]).isdisjoint((depth.start, depth.stop)) or carried_cells(nest.body):
        raise CannotTransform
    if outer_folds(nest):
        raise CannotTransform
    keep_in_variables(columns.body, depth, nest)
    tables = hoist_invariant_totals(proposal, nest, columns, depth)
    slopes, in_order = _slopes(nest, columns), _must_keep_order(nest, columns, depth)

    written = written_memories(nest.body)
    place = nest.body.index(columns)
    before, middle, after = separate([nest.body[:place], [columns], nest.body[place + 1 :]], written)
    nest.body = before + middle + after
    body = middle[:-1] + columns.body
    place = body.index(depth)
    prologue, term, epilogue = separate([body[:place], [depth], body[place + 1 :]], written)
    term = term[:-1] + depth.body
    kept = shared_states([prologue, term, epilogue])
    # The prologue and the term run ahead, so they may not use what a row's own code computes.
    if not changed_states(before + after).isdisjoint(states(prologue + term)) or (
        (before or after) and not in_order
    ):
        raise CannotTransform
    carried = (set(carried_cells(columns.body)) | outer_folds(columns)) & set(states(prologue + term))
    if carried or not all(map(can_be_stored, outer_folds(columns))):
        raise CannotTransform
    core, by_row, by_column = _classify(term, nest, columns, kept)
    parts = before, prologue, term, epilogue, after
    return Contraction(tables, nest, columns, depth, *parts, kept, core, by_row, by_column, slopes, in_order)


def distributed(nest: For) -> tuple[Region, For, Region]:
    """Gives loops of their own to what a parallel loop stores before and after its inner nest, if it can."""
    place = nest.body.index(_columns(nest))
    parts = [nest.body[:place], nest.body[place : place + 1], nest.body[place + 1 :]]
    stores_around = any(memory_writes(parts[0] + parts[2]))
    if not (stores_around and is_proved_parallel(nest)) or carried_cells(nest.body) or outer_folds(nest):
        return [], nest, []
    trial = copy_of(nest)
    parts = [trial.body[:place], trial.body[place : place + 1], trial.body[place + 1 :]]
    parts = separate(parts, written_memories(nest.body))
    if shared_states(parts):
        return [], nest, []
    before, middle, after = (copy_of(replace(trial, body=part)) for part in parts)
    before.schedule.wants_threads = after.schedule.wants_threads = True
    middle.schedule.changes = before.schedule.changes = ("distributed over its statements",)
    return [before] * bool(before.body), middle, [after] * bool(after.body)


def _columns(nest: For) -> For:
    found = [loop for loop in inner_loops(nest) if inner_loops(loop)]
    if len(found) != 1:
        raise CannotTransform
    return found[0]


def _move_depth_inwards(nest: For) -> None:
    """In a perfect nest that updates elements, the depth is the loop in which they stay in place."""
    middle = _columns(nest)
    inner = only_inner_loop(middle)
    stores = list(memory_writes(middle.body))
    if not (inner and stores and is_innermost(inner)):
        return

    def is_depth(loop: For) -> bool:
        moving = forward_slice([loop.index], nest.body)
        return all(op.code == "store" and moving.isdisjoint(op.args[:-1]) for op in stores)

    if is_depth(nest):
        interchange(nest)
    if is_depth(middle):
        interchange(middle)
    if not all(stays_in_place(store, inner) for store in stores):
        raise CannotTransform


def _slopes(nest: For, columns: For) -> tuple[int, int]:
    """A rectangle or a triangle: at most one end of the columns moves, by one with each row."""
    forms = AffineForms([nest])
    first, last = forms.step(columns.start, nest), forms.step(columns.stop, nest)
    needed = backward_slice([columns.start, columns.stop], nest.body) & defined(nest.body)
    if first is None or last is None or abs(first) + abs(last) > 1:
        raise CannotTransform
    if not all(op.code in ("add", "sub", "neg", "assume") for op in needed):
        raise CannotTransform
    return first, last


def _must_keep_order(nest: For, columns: For, depth: For) -> bool:
    """Whether the columns depend on each other. Then only the epilogue may write, or read what is written."""
    graph = DependenceGraph([nest])
    place = columns.body.index(depth)
    early = set(walk(columns.body[: place + 1]))
    ahead = [
        access for access in graph.inside(columns) if access.op in early and access.op.effects.touches_memory
    ]
    has_own_code = not all(node is columns or can_be_repeated(node, nest) for node in nest.body)
    has_state = has_own_code or bool(carried_cells(columns.body) or outer_folds(columns))
    if not has_state and (is_proved_parallel(columns) or is_parallel(graph, columns)):
        read = [access for access in ahead if depth in access.loops]
        if any(graph.may_conflict(store, load) for store in ahead if store.writes for load in read):
            raise CannotTransform
        return False
    written = written_memories(nest.body)
    if any(may_alias(access.op.args[0].attr, memory) for access in ahead for memory in written):
        raise CannotTransform
    return True


def _classify(
    term: Region, rows: For, columns: For, kept: list[State]
) -> tuple[list[Op], list[Op], list[Op]]:
    """The core, and the values that it takes from rows and from columns."""
    work = [node for node in term if isinstance(node, Op)]
    if len(work) < len(term) or any(memory_writes(term)):
        raise CannotTransform
    totals = [state for state in states(term) if state in kept]
    own = changed_states(term).union(totals)
    with_row, with_column = (forward_slice([loop.index], term) for loop in (rows, columns))
    inner = forward_slice([op for op in work if op.attr in own if isinstance(op.attr, State)], term)
    core = [op for op in work if op in inner or (op in with_row and op in with_column)]
    taken = free_values(list(core))
    by_row, by_column = ([op for op in taken if op in moving] for moving in (with_row, with_column))
    if not (by_row and by_column and 0 < len(totals) <= _MOST_TOTALS):
        raise CannotTransform
    if any(value.kind not in FLOATS for value in (*by_row, *by_column, *totals)):
        raise CannotTransform
    # The core also runs on padding, beyond the last row and column.
    harmless = all(op.effects.speculatable or isinstance(op.attr, State) for op in core)
    if not harmless or sum(map(instructions, core)) > _MOST_WORK:
        raise CannotTransform
    return core, by_row, by_column
