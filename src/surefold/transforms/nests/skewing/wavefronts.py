"""Cuts a table into tiles, and runs those of each anti-diagonal on different threads."""

from collections.abc import Iterator
from contextlib import contextmanager

from surefold.support import compiler_options
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.integers import REACH, Int, chosen, counting
from surefold.transforms.nests.skewing.tables import Table

_TILE_NANOSECONDS = 8_000  # Several times what it costs the threads to meet after each diagonal.
_FEWEST_TILES = 4  # For each thread, down the table. Some threads are idle for the first and last diagonals.

Place = tuple[Int, Int, Int]  # A band's number, and the left and right of its part in one tile.


@contextmanager
def one_tile(build: NestBuilder, bands: Int) -> Iterator[Place]:
    """What is built in the block runs for each band."""
    with counting(build, 0, bands) as band:
        yield band, Int(build, -REACH // 2), Int(build, REACH // 2)


@contextmanager
def wavefront(
    build: NestBuilder, table: Table, height: int, bands: Int, nanoseconds: float
) -> Iterator[Place]:
    """As `one_tile`, for a rectangular table. An iteration takes about so many `nanoseconds`.

    A tile leans left by the table's slope. If it leans at all, it also waits for the tile above and to the
    right, so each row of tiles stays two behind the one above.
    """
    start, slope = Int(build, table.columns.start).within() - 1, table.slope
    columns, behind = (start.of(table.columns.stop).within() + 1 - start).at_least(1), 2 if slope else 1
    least_area = max(1, int(_TILE_NANOSECONDS / nanoseconds / height))  # In bands times columns.
    narrowest, fewest = behind * height * table.lag * 4, _FEWEST_TILES
    if compiler_options.current().tiny_tiles:
        least_area, narrowest, fewest = 1, behind * height * table.lag, 1
    area = bands.at_most(2**24) * columns.at_most(2**24)
    team = Int(build, build.workers()).at_most(columns // narrowest).at_most(bands // fewest)
    team = team.at_most(area // (least_area * fewest * 2)).at_least(1)
    width = columns.divided_up(team * behind)
    tall = start.of(least_area).divided_up(width).at_most(bands // (team * fewest))
    if slope:
        tall = tall.at_most(width // (slope * height))
    tall = tall.at_least(1)
    leaning = columns + tall * (height * slope)
    alone = team < 2
    tall, width, across = (
        chosen(alone, bands, tall),
        chosen(alone, start.of(REACH // 2), width),
        chosen(alone, start.of(1), leaning.divided_up(width)),
    )
    down = bands.divided_up(tall)
    with counting(build, 0, (down - 1) * behind + across) as diagonal:
        highest = (diagonal - across + 1).divided_up(behind).at_least(0)
        with counting(build, highest, (diagonal // behind + 1).at_most(down), parallel=True) as level:
            first, left = level * tall, start + (diagonal - level * behind) * width
            with counting(build, first, (first + tall).at_most(bands)) as band:
                shift = chosen(alone, start.of(0), ((band - first) * (height * slope)).within())
                yield band, left - shift, left + width - shift
