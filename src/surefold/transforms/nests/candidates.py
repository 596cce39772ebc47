"""The transformations that may suit a nest, best first."""

from collections.abc import Callable
from functools import partial

from surefold.analysis.costs import Vectors
from surefold.ir.nodes import For, Region
from surefold.transforms.nests.cache_tiling import lift, may_lift, may_sink, sink
from surefold.transforms.nests.contractions import distributed, find_contraction, may_hold_one
from surefold.transforms.nests.convolutions import gather_by_element, slides_a_window
from surefold.transforms.nests.counters import find_counter, substitute_counter
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.fission import distribute, may_distribute
from surefold.transforms.nests.interchange import keep_elements, updates_an_element
from surefold.transforms.nests.jamming import (
    around_shared_row,
    has_pivots,
    jam,
    may_jam_a_nest,
    may_run_rows_ahead,
    rows_ahead,
    shares_a_row,
)
from surefold.transforms.nests.lookahead import may_sum_ahead, sum_ahead
from surefold.transforms.nests.register_tiling import RegisterTiler
from surefold.transforms.nests.versioning import Candidates, Proposal
from surefold.transforms.parallel.threads import could_have_threads


def candidates_for(
    loop: For, vectors: Vectors, is_in_task: bool, has_idle_lanes: bool, is_distributed: bool
) -> Candidates:
    """`has_idle_lanes` says that no loop around it would take them."""
    contracts = may_hold_one(loop)
    found: list[Callable[[Proposal], Region]] = [partial(_tile_contraction, vectors)] * contracts
    if not loop.user:  # The library has put its own loops in a good order.
        return Candidates(found)
    ahead = [partial(sum_ahead, vectors)] * (has_idle_lanes and may_sum_ahead(loop))
    in_parts = [distribute] * ((contracts or has_idle_lanes) and not is_distributed and may_distribute(loop))
    tolerant: list[Callable[[Proposal], Region]] = [*in_parts * (not could_have_threads(loop)), *ahead]
    is_counted = find_counter(loop) is not None
    found += in_parts
    found += [jam] * has_pivots(loop) + [partial(rows_ahead, vectors)] * may_run_rows_ahead(loop)
    found += [around_shared_row] * (not is_in_task and shares_a_row(loop))
    found += [sink] * may_sink(loop) + [lift] * may_lift(loop, is_in_task)
    found += [jam] * (may_jam_a_nest(loop) and not has_pivots(loop))
    found += [gather_by_element] * slides_a_window(loop)
    found += [*ahead, *[_keep_elements] * updates_an_element(loop), *[_as_it_is] * is_counted]
    return Candidates(found, tolerant, substitute_counter if is_counted else None)


def _tile_contraction(vectors: Vectors, proposal: Proposal) -> Region:
    before, nest, after = distributed(proposal.loop)
    return [*before, *RegisterTiler(proposal, find_contraction(proposal, nest), vectors).run(), *after]


def _keep_elements(proposal: Proposal) -> Region:
    if not keep_elements(proposal.loop):
        raise CannotTransform
    return [proposal.loop]


def _as_it_is(proposal: Proposal) -> Region:
    return [proposal.loop]
