"""Gives a table a skewed version, which is attempted first.

If that can fail, by an overflow or a subscript from the data, its writes are undone and the original runs.
So the exception, and the arrays that it leaves, are those of a run in order.
"""

from dataclasses import replace

from surefold.analysis.costs import INSTRUCTIONS_PER_NANOSECOND, Vectors, constant_trips, scalar_work
from surefold.ir.nodes import For, If, Region
from surefold.ir.operations import FLOATS
from surefold.ir.versioning import can_retry
from surefold.ir.walk import memory_accesses, ops
from surefold.support import compiler_options
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.checkpoints import Checkpoint, attempt_first
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.extremes import Extremes
from surefold.transforms.nests.integers import REACH, Int
from surefold.transforms.nests.skewing.bands import Band
from surefold.transforms.nests.skewing.rows import shelves_for
from surefold.transforms.nests.skewing.tables import Table, as_table, columns_of, is_order_free
from surefold.transforms.nests.skewing.wavefronts import one_tile, wavefront
from surefold.transforms.nests.versioning import Proposal, may_fail, safe_version

_JAMMED_ROWS = 4
_LONG_BODY = 60  # Instructions. The processor's window holds only two such iterations.
_OPERATIONS_PER_GATHER = 8  # With fewer, an iteration spends its time filling the lanes.
_MOST_LANES = 16
_FEWEST_COLUMNS = 16


def may_be_table(rows: For, home: Region) -> bool:
    columns = columns_of(rows) if rows.user else None
    if not columns or any((constant_trips(loop) or REACH) < _FEWEST_COLUMNS for loop in (rows, columns)):
        return False
    return all(is_order_free(site, home) for site in ops(rows.body, "fold"))


def skew(home: Region, rows: For, vectors: Vectors, is_in_task: bool, hides_a_failure: bool) -> None:
    version = safe_version(rows, replays=True)
    if not version:
        raise CannotTransform
    table, proposal = as_table(version.loop), Proposal(version.loop)
    has_threads = table.is_rectangular and not is_in_task
    skewed, changes = _skewed(table, proposal, vectors, has_threads)
    tests, pays = proposal.build, proposal.pays
    tests.region[:0] = version.build.region
    checkpoint = None
    if may_fail([*tests.region, If(pays, skewed, [])]):
        if not can_retry(home, rows) or any(loop.verdict.one_by_one for loop in (rows, table.columns)):
            raise CannotTransform
        if table.overwrites or not hides_a_failure:
            checkpoint = Checkpoint(tests, version.loop)
            pays = tests.all_of(pays, checkpoint.is_small)
    attempt_first(home, rows, tests.region, tests.all_of(version.holds, pays), skewed, checkpoint)
    rows.schedule.changes += changes


def _skewed(
    table: Table, proposal: Proposal, vectors: Vectors, has_threads: bool
) -> tuple[Region, tuple[str, ...]]:
    rows, columns = table.rows, table.columns
    work, lanes = scalar_work(columns, 0), _lanes(table, vectors)
    height = lanes or (_JAMMED_ROWS if work < _LONG_BODY else 2)
    if compiler_options.current().tiny_tiles:
        height = 4 if lanes else 2 + len(columns.body) % 2
    count = proposal.trips(rows.start, rows.stop, height)
    if table.is_rectangular:
        proposal.trips(columns.start, columns.stop, _FEWEST_COLUMNS + 2 * height * table.lag)
    extremes = Extremes(proposal.build, rows)
    for ends in map(extremes.of, (rows.start, rows.stop, columns.start, columns.stop)):
        if not ends:
            raise CannotTransform
        proposal.require(proposal.build.all_of(*(Int(proposal.build, end).is_moderate() for end in ends)))
    build = NestBuilder(span=rows.span)
    start, stop = (Int(build, end).within().op for end in (rows.start, rows.stop))
    table.rows = replace(rows, start=start, stop=stop)
    shelves, bands = shelves_for(build, table, count), Int(build, count).divided_up(height)
    nanoseconds = work / INSTRUCTIONS_PER_NANOSECOND
    tiles = wavefront(build, table, height, bands, nanoseconds) if has_threads else one_tile(build, bands)
    with tiles as (number, left, right):
        band = Band(build, table, shelves, number * height + start, height, left, right)
        band.in_lanes() if lanes else band.jammed()
    changes = [f"skewed, so that {height} rows {'run in lanes' if lanes else 'overlap'}"]
    changes += ["cut into tiles, which threads run as a wavefront"] * has_threads
    return build.region, tuple(changes)


def _lanes(table: Table, vectors: Vectors) -> int:
    """How many rows should run in lanes, if the arithmetic repays gathering its operands."""
    body = table.columns.body
    accesses = len(list(memory_accesses([*table.setup, *body]))) + 2 * len(table.state)
    if sum(op.kind in FLOATS for op in ops(body)) < _OPERATIONS_PER_GATHER * accesses:
        return 0
    return min(_MOST_LANES, 4 * vectors.bits // 64)
