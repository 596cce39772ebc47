"""Gives a table a skewed version, which is attempted first.

If that fails, by an overflow or a subscript from the data, its writes are undone and the original runs.
So the exception, and the arrays that it leaves, are those of a run in order.
"""

from collections.abc import Iterable

from surefold.analysis.aliases import roots
from surefold.analysis.costs import INSTRUCTIONS_PER_NANOSECOND, Vectors, constant_trips, scalar_work
from surefold.analysis.intervals import bounds, within
from surefold.ir.nodes import For, If, Kind, Op, Region
from surefold.ir.operations import extents, indices
from surefold.ir.versioning import can_retry
from surefold.ir.walk import carried_cells, memory_accesses, ops
from surefold.support import compiler_options
from surefold.transforms.loops.best_elements import keeps_a_best_element
from surefold.transforms.loops.pair_sums import find_pair_sums
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.checkpoints import Checkpoint, attempt_first
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.extremes import Extremes
from surefold.transforms.nests.integers import REACH, Int
from surefold.transforms.nests.skewing.bands import Band
from surefold.transforms.nests.skewing.branches import flatten_branches
from surefold.transforms.nests.skewing.diagonals import (
    Source,
    arithmetic,
    find_sources,
    gathers,
)
from surefold.transforms.nests.skewing.rows import shelves_for
from surefold.transforms.nests.skewing.swaps import unswap
from surefold.transforms.nests.skewing.tables import Table, as_table, columns_of, is_order_free
from surefold.transforms.nests.skewing.wavefronts import one_tile, wavefront
from surefold.transforms.nests.versioning import Proposal, may_fail, safe_version
from surefold.transforms.vectorize.pivots import find_pivots

_JAMMED_ROWS = 6  # More run out of registers.
_LONG_BODY = 40  # Operations, which repay lanes that gather all their operands.
_OPERATIONS_PER_GATHER = 3  # With fewer, an iteration spends its time filling the lanes.
_DIAGONAL_BYTES = 128  # A shorter one waits for its stores, and a longer one has larger corners.
_FEWEST_COLUMNS = 16


def may_be_table(rows: For, home: Region) -> bool:
    columns = columns_of(rows) if rows.user else None
    if not columns or any((constant_trips(loop) or REACH) < _FEWEST_COLUMNS for loop in (rows, columns)):
        return False
    if keeps_a_best_element(columns) or (find_pivots(columns) and not carried_cells(columns.body)):
        return False  # It has lanes as it is.
    if not all(isinstance(node, Op) for node in columns.body) and find_pair_sums(columns):
        return False  # Likewise, and overlapping its rows would leave its branches.
    return all(is_order_free(site, home) for site in ops(rows.body, "fold"))


def skew(home: Region, rows: For, vectors: Vectors, task: For | None, hides_a_failure: bool) -> None:
    """The `task` is the innermost loop around it that has threads."""
    plain = unswap(rows)
    version = safe_version(plain.rows, replays=True)
    columns = version and columns_of(version.loop)
    if not version or not columns:
        raise CannotTransform
    proposal = Proposal(version.loop)
    _require_in_bounds(proposal, flatten_branches(columns))
    table = as_table(version.loop)
    has_threads = table.is_rectangular and not task
    skewed, changes = _skewed(table, proposal, vectors, has_threads)
    skewed = plain.filling + skewed + plain.emptying
    tests, pays = proposal.build, proposal.pays
    tests.region[:0] = plain.prelude + version.build.region
    checkpoint = None
    if may_fail([*tests.region, If(pays, skewed, [])]):
        if not can_retry(home, rows) or any(loop.verdict.one_by_one for loop in (rows, columns)):
            raise CannotTransform
        if table.overwrites or not hides_a_failure:
            checkpoint = Checkpoint(tests, version.loop)
            pays = tests.all_of(pays, checkpoint.is_small)
            own = {op.attr.memory for op in ops([*task.body, *plain.prelude], "allocate")} if task else None
            if own is not None and not all(roots(box.buffer.attr) <= own for box in checkpoint.boxes):
                raise CannotTransform  # Other threads may write among the elements to be restored.
    attempt_first(
        home, rows, tests.region, tests.all_of(plain.holds, version.holds, pays), skewed, checkpoint
    )
    rows.schedule.changes += changes


def _require_in_bounds(proposal: Proposal, loads: Iterable[Op]) -> None:
    """Of loads that will run ahead of whatever guarded them."""
    build, extremes = proposal.build, Extremes(proposal.build, proposal.loop)
    for load in loads:
        for index, extent in zip(indices(load), extents(load.args[0]), strict=True):
            if (
                index in proposal.loop.body and within(bounds(index), (0, 1)) and extent.attr == 2
            ):  # A parity.
                continue
            places, sizes = extremes.of(index), extremes.of(extent)
            if not (places and sizes):
                raise CannotTransform
            proposal.require(build.all_of(Int(build, places[0]) >= 0, Int(build, places[1]) < sizes[0]))


def _skewed(
    table: Table, proposal: Proposal, vectors: Vectors, has_threads: bool
) -> tuple[Region, tuple[str, ...]]:
    rows, columns, sources = table.rows, table.columns, find_sources(table)
    work, (lanes, keeps_diagonals) = scalar_work(columns, 0), _lanes(table, sources, vectors)
    height = lanes or (_JAMMED_ROWS if work < 2 * _LONG_BODY else 2)
    if compiler_options.current().tiny_tiles:
        height = 4 if lanes else 2
    count = proposal.trips(rows.start, rows.stop, height)
    if table.is_rectangular:
        proposal.trips(columns.start, columns.stop, _FEWEST_COLUMNS + height * table.lag)
    extremes = Extremes(proposal.build, rows)
    for ends in map(extremes.of, (rows.start, rows.stop, columns.start, columns.stop)):
        if not ends:
            raise CannotTransform
        proposal.require(proposal.build.all_of(*(Int(proposal.build, end).is_moderate() for end in ends)))
    if keeps_diagonals and any(ops(rows.body, "check")):
        _require_in_bounds(proposal, sources)
    build, table.is_narrow = NestBuilder(span=rows.span), keeps_diagonals
    table.start, table.stop = (Int(build, end).within().op for end in (rows.start, rows.stop))
    shelves, bands = shelves_for(build, table, count), Int(build, count).divided_up(height)
    nanoseconds = work / INSTRUCTIONS_PER_NANOSECOND / (2 if lanes else 1)
    tiles = wavefront(build, table, height, bands, nanoseconds) if has_threads else one_tile(build, bands)
    with tiles as (number, left, right):
        band = Band(build, table, shelves, number * height + table.start, height, left, right)
        if keeps_diagonals:
            band.by_diagonals(sources)
        elif lanes:
            band.gathered()
        else:
            band.jammed()
    changes = [f"skewed, so that {height} rows {'run in lanes' if lanes else 'overlap'}"]
    changes += ["cut into tiles, which threads run as a wavefront"] * has_threads
    return build.region, tuple(changes)


def _lanes(table: Table, sources: dict[Op, Source], vectors: Vectors) -> tuple[int, bool]:
    """How many rows should run in lanes, if any, and whether their diagonals are kept in a history."""
    work, body = arithmetic(table), table.columns.body
    if table.is_rectangular and work >= _LONG_BODY + _OPERATIONS_PER_GATHER * len(
        list(memory_accesses(body))
    ):
        return 4 * vectors.bits // 64, False
    is_straight = table.is_rectangular and all(isinstance(node, Op) for node in body)
    if not is_straight or work < _OPERATIONS_PER_GATHER * (1 + gathers(table, sources)):
        return 0, False
    is_wide = any(op.kind is Kind.F64 for op in ops(body))
    return _DIAGONAL_BYTES // (8 if is_wide else 4), True
