"""Skewing and interchange, for a window that slides as it is updated: `y[i + j] += x[i] * w[j]`.

With `i + j` as the outer loop, its trips are independent, and each keeps its element in a register.
The inner loop runs backwards, so that the element takes its terms in the written order.
"""

from collections.abc import Sequence

from surefold.analysis.affine import AffineForms
from surefold.analysis.aliases import may_alias, overlaps_itself
from surefold.analysis.arithmetic.terms import varies
from surefold.analysis.variance import backward_slice
from surefold.ir.nodes import For, Op, Region
from surefold.ir.operations import indices
from surefold.ir.walk import (
    carried_cells,
    clone,
    defined,
    is_innermost,
    memory_accesses,
    memory_writes,
    ops,
    private_state,
)
from surefold.transforms.nests.building import NestBuilder
from surefold.transforms.nests.expansion import CannotTransform
from surefold.transforms.nests.integers import Int, chosen
from surefold.transforms.nests.versioning import Proposal

_FEWEST_TRIPS = 64
_FEWEST_WINDOWS = 8  # In the outer range. Its ends, where the window overhangs, are slower.


def slides_a_window(loop: For) -> bool:
    """A quick look: whether its one store's last subscript is the sum of two indices and an invariant."""
    inner, stores = loop.body[-1] if loop.body else None, list(memory_writes(loop.body))
    if not isinstance(inner, For) or not is_innermost(inner) or [op.code for op in stores] != ["store"]:
        return False
    if not (indices(stores[0]) and all(isinstance(node, Op) for node in loop.body[:-1])):
        return False
    forms = AffineForms([loop])
    *others, last = map(forms.of, indices(stores[0]))
    rest = last - forms.of(loop.index) - forms.of(inner.index)
    return not any(varies(form, loop) for form in (*others, rest))


def gather_by_element(proposal: Proposal) -> Region:
    outer = proposal.loop
    inner, accesses = _inner_loop(outer), _updates(outer)
    window = proposal.trips(inner.start, inner.stop, 1)
    count = proposal.trips(outer.start, outer.stop, _FEWEST_TRIPS)
    proposal.trips(outer.start, outer.stop, proposal.build.op("mul", window, _FEWEST_WINDOWS))
    proposal.require(proposal.build.at_most(window, count))
    build = NestBuilder(span=outer.span)
    rows, width = Int(build, count), Int(build, window)

    def element(k: Int, since: Int, until: Int) -> None:
        """The `k`th element, from those trips of the window, which is counted from its end."""
        first = k.at_most(rows - 1)
        where = _iteration(build, outer, inner, first, k - first, indices(accesses[0]))
        with build.loop(since.within(0).op, until.within(0).op, like=inner) as terms:
            column = width - 1 - terms.index
            for access in _iteration(build, outer, inner, k - column, column, accesses, whole=True):
                access.args = (access.args[0], *where, *access.args[1 + len(where) :])

    with build.loop((width - 1).within(0).op, count, independent=True, like=outer) as middle:
        middle.schedule.changes = ("skewed and interchanged, so that each element is summed in a register",)
        middle.schedule.wants_threads = True
        element(Int(build, middle.index), rows.of(0), width)
    with build.loop(0, ((width - 1) * 2).within(0).op) as ends:
        place = Int(build, ends.index)
        k = chosen(place < width - 1, place, place + rows - (width - 1))
        element(k, (width - 1 - k).at_least(0), (rows + width - 1 - k).at_most(width))
    return build.region


def _iteration(
    build: NestBuilder,
    outer: For,
    inner: For,
    row: Int,
    column: Int,
    wanted: Sequence[Op],
    whole: bool = False,
) -> list[Op]:
    """Copies of the wanted values, in the iteration so many trips into each loop."""
    values = {
        loop.index: build.index_of(loop, loop.start, trips.op)
        for loop, trips in ((outer, row), (inner, column))
    }
    body, needed = [*outer.body[:-1], *inner.body], backward_slice(wanted, outer.body)
    build.region += clone(
        [node for node in body if whole or node in needed], values, private_state(outer.body)
    )
    return [values.get(op, op) for op in wanted]


def _inner_loop(outer: For) -> For:
    inner = outer.body[-1]
    if not slides_a_window(outer) or not isinstance(inner, For):
        raise CannotTransform
    has_state = carried_cells(outer.body) or carried_cells(inner.body) or any(ops(outer.body, "fold", "get"))
    is_straight = all(isinstance(node, Op) for node in inner.body)
    if has_state or not is_straight or not defined([outer]).isdisjoint((inner.start, inner.stop)):
        raise CannotTransform
    return inner


def _updates(outer: For) -> list[Op]:
    """The accesses to the array that is written, which must all be to the iteration's own element."""
    (store,), forms = memory_writes(outer.body), AffineForms([outer])
    buffer, place = store.args[0], [*map(forms.of, indices(store))]
    if (
        buffer in defined([outer])
        or overlaps_itself(buffer.attr)
        or any(op.code not in ("load", "store") for op in memory_accesses(outer.body))
    ):
        raise CannotTransform
    found = [op for op in memory_accesses(outer.body) if may_alias(op.args[0].attr, buffer.attr)]
    if any(op.args[0] is not buffer or [*map(forms.of, indices(op))] != place for op in found):
        raise CannotTransform
    return found
