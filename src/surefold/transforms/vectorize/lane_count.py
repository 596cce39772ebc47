"""Decides how many lanes a vector form has, and what it costs."""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from surefold.analysis.costs import VectorCost, Vectors, byte_step, lane_bits
from surefold.analysis.uniformity import Uniformity
from surefold.ir.nodes import For, Kind, Op, Region
from surefold.ir.operations import can_fail, item_size, needs_no_mask
from surefold.ir.walk import ops, users
from surefold.support.sum_tree import PREFIX_LANES, TREE_LANES
from surefold.transforms.vectorize.check_merging import merge_checks
from surefold.transforms.vectorize.interleaved_accesses import InterleavedGroup, find_interleaved
from surefold.transforms.vectorize.invariant_motion import split_prologue
from surefold.transforms.vectorize.legality import Unsuitable, check_data
from surefold.transforms.vectorize.replay import is_repeatable
from surefold.transforms.vectorize.transposed_loads import find_transposed_loads

_MOST_LANES = 64
_FEWEST_TREE_LANES = 4
_SMALL_BODY = 24  # Varying operations; a larger body gets fewer registers of lanes.
_TINY_BODY = 5
REGISTERS = 4
_CUMULATIVE = {"add", "xor", "ordered", "tree", "prefix", "pack"}  # Taking a value twice would show.


@dataclass
class Lanes:
    """A loop's vector form. A step that fails a check is abandoned, and scalar code redoes it."""

    index: Op
    prologue: Region
    body: Region
    uniformity: Uniformity
    interleaved: dict[Op, InterleavedGroup]
    transposed: dict[For, list[Op]]
    widths: tuple[int, ...]  # The narrower ones take what is left over.
    bits: int  # Of its widest lanes.
    granule: int  # A step must start at a multiple of this from the loop's start.
    can_fail: bool
    overlaps: bool  # Whether a last step may redo some iterations, so as to leave none over.
    cost: float  # Of one iteration.
    own_cost: float  # The same, without inner loops.

    @property
    def width(self) -> int:
        return self.widths[0]

    @cached_property
    def streams(self) -> bool:
        """Whether it does little but go through memory."""
        plain = len(list(ops(self.body))) <= _SMALL_BODY and not any(self.uniformity.depths.values())
        return plain and len(list(ops(self.body, "load"))) <= 2

    @cached_property
    def runs_backwards(self) -> bool:
        """Whether it only goes down its arrays, so that its lanes may lie as they do in memory."""
        uniformity = self.uniformity

        def is_indifferent(op: Op) -> bool:
            if op.code == "store" or (op.code == "load" and not uniformity.is_uniform(op)):
                is_whole = op not in uniformity.masked or needs_no_mask(op)
                is_run = byte_step(op, uniformity) == -item_size(op.args[0].attr.dtype)
                return is_whole and is_run and (op.code == "load" or op.args[-1] not in uniformity.steps)
            if op.code == "load" or op.effects.stateless or op.code in ("get", "set", "check", "fit"):
                takes_a_place = any(arg in uniformity.steps for arg in op.args)
                return not takes_a_place or op in uniformity.steps or op.code == "lane"
            return False

        return not any(uniformity.depths.values()) and all(map(is_indifferent, ops(self.body)))

    @cached_property
    def arrays_read(self) -> int:
        return len({load.args[0] for load in ops(self.body, "load")})


def summand(site: Op) -> tuple[Op, int]:
    """What the lanes of an integer sum add up, and the constant by which their total is then multiplied."""
    term = site.args[0]
    is_scaled = term.code == "mul" and term.args[1].code == "const" and not (term.limit or term.attr)
    return (term.args[0], term.args[1].attr) if is_scaled else (term, 1)


def _widest(work: list[Op], sites: list[Op], body: Region, uniformity: Uniformity) -> int:
    scaled = [s for s in sites if s.code == "fold" and s.attr.operator == "add" and summand(s)[1] != 1]
    used = users(body) if scaled else {}
    unneeded = {op for site in scaled if used[site.args[0]] == [site] for op in (site, site.args[0])}
    widths = (8 if op in unneeded or uniformity.compares_position(op) else lane_bits(op) for op in work)
    return min(64, max(widths, default=8))


def _only_reduces(work: list[Op], sites: list[Op]) -> bool:
    return len(sites) == 1 and not any(op.code in ("store", "pack", "mark") for op in work)


def _waits_for_one_fold(work: list[Op], sites: list[Op], bits: int) -> bool:
    """Whether it does so little else that a few registers would not hide the fold's latency."""
    plain = _only_reduces(work, sites)
    return (
        plain and len(work) <= _TINY_BODY and (bits == 32 or (bits == 64 and sites[0].attr.operator != "add"))
    )


def _stores_half_a_register(work: list[Op], bits: int) -> bool:
    """As a test of doubles does, whose results are bytes."""
    return any(op.code == "store" and lane_bits(op) * REGISTERS < bits for op in work)


def with_lane_count(
    index: Op, body: Region, vectors: Vectors, trips: int, wanted: int | None, runs_once: bool
) -> Lanes:
    uniformity = Uniformity(index, body)
    check_data(uniformity, body)
    uniformity = Uniformity(index, body) if merge_checks(body, uniformity) else uniformity
    sites = [op for op in ops(body, "fold", "pack") if op.attr not in uniformity.varying]
    operators = {"pack" if op.code == "pack" else op.attr.operator for op in sites}
    fails = any(map(can_fail, ops(body))) or "prefix" in operators
    prologue = split_prologue(index, body)
    work = [op for op in ops(body) if op in uniformity.varying or op.code in ("store", "pack")]
    bits = _widest(work, sites, body, uniformity)
    nest, scratch = any(uniformity.depths.values()), any(ops(body, "allocate"))
    small = len(work) <= _SMALL_BODY
    registers, most = REGISTERS if small or vectors.registers >= 32 else REGISTERS // 2, _MOST_LANES
    waits = (
        vectors.bits == 128
        and vectors.registers >= 32
        and not nest
        and _waits_for_one_fold(work, sites, bits)
    )
    if len(work) <= _TINY_BODY and vectors.bits == 128 and not sites and any(map(can_fail, work)):
        registers *= 2  # To spread the cost of asking whether any lane failed.
        most *= 1 + (bits == 8 and not nest and not scratch)
    elif small and vectors.bits == 128 and any(ops(body, "mark", "marked")):
        registers *= 2  # To spread the cost of moving between lanes and bits.
    elif small and vectors.bits == 128 and any(op.kind is Kind.INT for op in ops(body, "in_turn")):
        registers *= 2  # To spread the cost of testing the shared element, and of adding up the lanes.
    elif len(work) <= _TINY_BODY and not (nest or sites) and _stores_half_a_register(work, bits):
        registers, most = 2 * registers, most // 2
    elif waits or (small and vectors.bits == 128 and fails and not nest and _only_reduces(work, sites)):
        registers *= 2
    if scratch or any(op.attr.words > 1 for op in ops(body, "column_item")):  # A decimal fills two lanes.
        registers = min(registers, REGISTERS)  # `transforms.vectorize.private_arrays` made room for no more.
    lanes = wanted or min(most, registers * vectors.bits // bits)
    floats = {op.attr.operator for op in sites if op.code == "fold" and op.attr.kind is not Kind.INT}
    granule = TREE_LANES if "tree" in floats else PREFIX_LANES if "prefix" in floats else 1
    if scratch and granule > lanes:
        raise Unsuitable("its scratch arrays are too wide")
    overlaps = not runs_once and operators.isdisjoint(_CUMULATIVE) and is_repeatable(body)
    widths: tuple[int, ...] = (granule,) if granule > 1 else (lanes,)
    trees = sum(lane_bits(op) for op in sites if op.code == "fold" and op.attr.operator == "tree")
    if operators.isdisjoint(("ordered", "pack")) and not fails and granule == TREE_LANES:
        while widths[0] > _FEWEST_TREE_LANES and trees * widths[0] > 0.7 * vectors.bits * vectors.registers:
            widths = (widths[0] // 2,)  # So that the sums stay in registers.
    if (
        granule == 1
        and small
        and not (nest or wanted)
        and lanes >= (32 if (overlaps or sites) and not waits else 8)
    ):
        widths += (min(lanes, _MOST_LANES) // 4,)
    elif granule == 1 and small and nest and not (wanted or scratch) and lanes * bits >= 4 * vectors.bits:
        widths += (lanes // 4,)  # A trip that is left to scalar code takes as long as a step.
    interleaved, transposed = find_interleaved(body, uniformity), find_transposed_loads(body, uniformity)
    cost = VectorCost(uniformity, widths[0], vectors, {*interleaved, *chain(*transposed.values())})
    costs = cost.iteration(body, trips), cost.iteration(body, 0)
    return Lanes(
        index,
        prologue,
        body,
        uniformity,
        interleaved,
        transposed,
        widths,
        bits,
        granule,
        fails,
        overlaps,
        *costs,
    )
