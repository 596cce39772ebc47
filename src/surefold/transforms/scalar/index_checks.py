"""In scalar code, lets one test pass an index that is in bounds and does not count from the end."""

from collections.abc import Mapping
from types import MappingProxyType

from surefold.ir.builder import Builder
from surefold.ir.nodes import Cell, If, Kind, Op, Region
from surefold.ir.operations import is_sign_test, range_test
from surefold.ir.walk import regions


def shorten_index_checks(region: Region, known: Mapping[Op, Op] = MappingProxyType({})) -> None:
    """Runs last, and so gives its new values their bounds itself."""
    build, places = Builder(), dict(known)
    for node in region:
        for part in regions(node):
            shorten_index_checks(part, places)
        if isinstance(node, Op) and node.code in ("load", "store"):
            node.args = tuple(places.get(value, value) for value in node.args)
        if isinstance(node, Op) and (tested := _tested_place(node)):
            places[tested[0]] = _passed(build, node, *tested)
        else:
            build.add(node)
    region[:] = build.region


def _tested_place(check: Op) -> tuple[Op, Op] | None:
    """With its extent, if the check is `0 <= place < extent` and the place is usually the index itself."""
    tested = range_test(check.args[0]) if check.code == "check" else None
    if not tested or tested[0].code != "select" or tested[0].limit:
        return None
    usual, index, _ = tested[0].args
    return tested if usual.code == "likely" and is_sign_test(usual.args[0], index) else None


def _passed(build: Builder, check: Op, place: Op, extent: Op) -> Op:
    index, cell = place.args[1], Cell(Kind.INT, "", 0, max(0, extent.hi - 1))
    inside = build.op("and", place.args[0].args[0], build.op("lt", index, extent))
    place.args = (place.args[0].args[0], *place.args[1:])
    branch = If(build.op("likely", inside), [], [check])
    for arm, value in zip(regions(branch), (index, place), strict=True):
        with build.into(arm):
            build.set(cell, value)
    build.add(branch)
    passed = build.get(cell)
    passed.lo, passed.hi = cell.lo, cell.hi
    return passed
